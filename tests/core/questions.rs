//! The text that is searched for is the person's, however a client wraps it and its encoder escapes it.

use crate::Rng;
use crate::proxy::worker;
use crate::splicing::send;
use llmgw_rag::telemetry::Outcome;
use serde_json::{Value, json};

const QUESTION: &str = "How long is leave?";

/// As SDKs write JSON, as Go and PHP do, and with escapes anywhere.
fn spellings(body: &Value) -> Vec<String> {
    let plain = body.to_string();
    let escaped = |seed| {
        let (mut rng, mut is_escape) = (Rng::with_seed(seed), false);
        let spell = |character: char| {
            let is_free = !is_escape && (character.is_ascii_alphabetic() || " #<>/-_".contains(character));
            is_escape = !is_escape && character == '\\';
            if is_free && rng.bool() { format!("\\u{:04X}", character as u32) } else { character.to_string() }
        };
        plain.chars().map(spell).collect()
    };
    let mut all = vec![plain.replace('<', "\\u003c").replace('>', "\\u003e"), plain.replace('/', "\\/")];
    all.extend((0..5).map(escaped).chain([plain.clone()]));
    all
}

/// Each turn is a user message's text parts.
fn assert_searches(turns: &[&[&str]], expected: Option<&str>) {
    let message = |parts: &&[&str]| {
        let parts: Vec<_> =
            parts.iter().map(|text| json!({"type": "text", "text": text.replace('Q', QUESTION)})).collect();
        [json!({"role": "user", "content": parts}), json!({"role": "assistant", "content": "a"})]
    };
    let (body, worker) = (json!({"messages": turns.iter().flat_map(message).collect::<Vec<_>>()}), worker());
    for sent in spellings(&body) {
        let proxy = send(&worker, "/v1/messages", sent.as_bytes());
        let searched =
            proxy.world.searched.map(|search| search["question"]["text"].as_str().unwrap().to_owned());
        assert_eq!(searched, expected.map(|text| text.replace('Q', QUESTION)), "{sent}");
        if expected.is_none() {
            assert_eq!(
                (proxy.forwarded, proxy.world.outcomes),
                (sent.into_bytes(), vec![Outcome::NoQuestion])
            );
        }
    }
}

#[test]
fn wrappers_around_a_question_are_left_out() {
    let file = "let x = 1;\n".repeat(300);
    let turns: [&[&str]; 18] = [
        &["<system-reminder>\nBe kind.\n</system-reminder>\n", "<system-reminder>b</system-reminder>", "Q"],
        &["<system-reminder>a</system-reminder>Q\n\n<system-reminder>b</system-reminder>"],
        &["<system-reminder>\nUse <system-reminder>x</system-reminder> tags.\n</system-reminder>\nQ"],
        &["[Request interrupted by user]", "Q"],
        &["# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nb\n</INSTRUCTIONS>", "Q"],
        &["# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nQ"],
        &["<user_input mode=\"act\">Q</user_input>\nAnything else."],
        &["<user_input mode=\"act\"><mode_notice>n</mode_notice>\nQ</user_input>"],
        &["<file_content path=\"a\">\n<user_input>not this</user_input>\n</file_content>\nQ"],
        &["<file_content path=\"a\">\n</file_content> and more\n</file_content>\nQ"],
        &["<task>\nQ\n</task>"],
        &["<task>\nQ\n</task>", "A list of steps.", "<environment_details>e</environment_details>"],
        &["[attempt_completion] Result:", "They said:\n<feedback>\nQ\n</feedback>"],
        &["<context name=\"a\">b</context>", "Q"],
        &["\n\n```src/a.rs\nfn a() {}\n```", "Q"],
        &[&file, "Q"],
        &["### Task:\nUse this.\n<context>\n<source id=\"1\">s</source>\n</context>\n\nQ"],
        &["Attached document(s):\n```md# \"a\"\n```\ncode\n```\nb\n\n```\nQ"],
    ];
    for turn in turns {
        assert_searches(&[&["Earlier."], turn], Some("Q"));
        assert_searches(&[turn], Some("Q"));
    }
}

#[test]
fn a_question_is_found_at_either_end_of_a_long_file_and_between_two() {
    let file = format!("<file_content>{}</file_content>", "<p>text</p>\n".repeat(600));
    for text in [format!("Q{file}"), format!("{file}Q"), format!("{file}Q{file}")] {
        assert_searches(&[&[&text]], Some("Q"));
    }
}

#[test]
fn a_person_who_writes_of_such_things_keeps_every_word() {
    let long = "word ".repeat(400) + "end";
    let turns: [&[&str]; 11] = [
        &["What is a <system-reminder> tag?"],
        &["What does </system-reminder> close?"],
        &["Is <user_input>x</user_input> allowed?"],
        &["<task>Answer briefly.</task>\n<question>Q</question>"],
        &["<context>I work in Spain.</context>\nQ"],
        &["<system-reminders>a</system-reminders> Q"],
        &["### Task:\nGenerate a summary of the leave policy."],
        &["### Task: Q <context>Spain</context>"],
        &["Analyze this conversation with HR: Q"],
        &["Q", &long],
        &["```\nonly code\n```"],
    ];
    for turn in turns {
        assert_searches(&[turn], Some(&turn.join("\n")));
    }
}

#[test]
fn a_turn_without_words_continues_the_last_question_however_far_back() {
    let wordless: [&[&str]; 10] = [
        &[],
        &[" \n"],
        &["<system-reminder>a</system-reminder>"],
        &["<environment_context>\n<cwd>/a</cwd>\n</environment_context>"],
        &["<user_input mode=\"act\"></user_input>"],
        &["<command-name>/clear</command-name>\n<command-args></command-args>"],
        &["[read_file for 'a.md'] Result:", "Its text.", "<environment_details>e</environment_details>"],
        &["1 validation error:\n```json\n[]\n```\n\nFix the errors and try again."],
        &["Not from the user:\n<pyai:validation_errors>\n[]\n</pyai:validation_errors>"],
        &["<skill>\n<name>a</name>\n</skill>"],
    ];
    for turn in wordless {
        assert_searches(&[turn], None);
        for steps in [1, 2, 3, 20] {
            assert_searches(&[&[&["Earlier."][..], &["Q"]][..], &vec![turn; steps]].concat(), Some("Q"));
        }
    }
}

#[test]
fn a_side_request_goes_on_as_sent_but_the_same_words_in_a_chat_are_a_question() {
    for text in [
        "### Task:\nName it.\n<chat_history>\nUSER: Q\n<context>a</context>\n</chat_history>\n",
        "### Task:\nYou are an autocompletion system. <text>Q</text>",
        "Provide a concise, 5-word-or-less title for this: Q",
        "Given the following... name a title. Q",
    ] {
        assert_searches(&[&[text]], None);
    }
    let text = "Provide a concise, 5-word-or-less title for that policy.";
    assert_searches(&[&["Q"], &[text]], Some(text));
}

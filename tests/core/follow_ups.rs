//! The assistant's last answer goes with a follow-up. `splicing` checks it for generated bodies too.

use crate::proxy::worker;
use crate::splicing::{APIS, send};
use llmgw_protocol::MAX_ANSWER_BYTES;
use serde_json::{Value, json};

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

fn answer(api: usize, messages: &[Value]) -> Option<String> {
    let (path, key, _) = APIS[api];
    let body = json!({key: messages});
    let [compact, spaced] = [format!("{body}"), format!("{body:#}")]
        .map(|sent| send(&worker(), path, sent.as_bytes()).world.searched.unwrap()["answer"].clone());
    assert_eq!(compact, spaced);
    compact.as_str().map(str::to_owned)
}

#[test]
fn only_the_text_before_the_persons_last_question_counts() {
    let text = |kind, text| json!({"type": kind, "text": text});
    let result = json!([{"type": "tool_result", "content": [text("text", "no")]}]);
    let thought = json!({"type": "thinking", "thinking": "no"});
    let steps = [
        vec![
            json!({"role": "assistant", "content": null, "reasoning_content": "no", "tool_calls": [{"id": "no"}]}),
            json!({"role": "tool", "content": "no"}),
        ],
        vec![
            json!({"type": "reasoning", "content": [text("reasoning_text", "no")]}),
            json!({"type": "function_call", "arguments": "no"}),
            json!({"type": "function_call_output", "output": [text("input_text", "no")]}),
        ],
        vec![assistant(json!([thought, {"type": "tool_use", "input": {"text": "no"}}])), user(result)],
    ];
    for (api, step) in steps.iter().enumerate() {
        let kind = if api == 1 { "output_text" } else { "text" };
        let said =
            assistant(json!([thought, text(kind, "Yes,"), text("refusal", "no"), text(kind, "this.")]));
        let earlier = [user("a"), assistant("old"), user("b"), assistant("Let me look.")];
        let later = [assistant("later"), user("<system-reminder>r</system-reminder>")];
        for steps_after in [0, 1, 5] {
            let mut messages = [&earlier[..], step, std::slice::from_ref(&said), step, &[user("q")]].concat();
            (0..steps_after).for_each(|_| messages.extend([&step[..], &later].concat()));
            assert_eq!(answer(api, &messages).as_deref(), Some("Yes,\nthis."), "{api} {steps_after}");
        }
        assert_eq!(answer(api, &[&[user("q")][..], step, &later].concat()), None);
    }
}

#[test]
fn an_answer_is_found_however_many_turns_back() {
    for turns in [1, 2, 9] {
        let messages = [vec![assistant("Welcome.")], vec![user("q"); turns]].concat();
        assert_eq!(answer(0, &messages).as_deref(), Some("Welcome."));
    }
}

#[test]
fn thinking_at_the_start_of_a_text_is_left_out() {
    for (text, expected) in [
        ("\n<think>no</think>\n\nYes.", "Yes."),
        ("<think>cut off", "old"),
        ("Use <think>x</think>.", "Use <think>x</think>."),
    ] {
        assert_eq!(answer(0, &[assistant("old"), assistant(text), user("q")]).as_deref(), Some(expected));
    }
}

#[test]
fn a_long_answer_keeps_its_start_and_its_end() {
    let parts = [vec!["Start"], vec!["年"; 3500], vec!["end"]].concat();
    for content in [json!(format!("Start{}end", "年\n".repeat(9000))), json!(parts)] {
        let cut = answer(0, &[user("a"), assistant(content), user("q")]).unwrap();
        assert!((MAX_ANSWER_BYTES - 8..=MAX_ANSWER_BYTES).contains(&cut.len()), "{}", cut.len());
        assert!(cut.starts_with("Start") && cut.ends_with("end") && !cut.contains('\u{fffd}'));
    }
}

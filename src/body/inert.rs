//! Breaks chat-template control tokens in a document's text, so that it cannot forge a turn.
//!
//! A space goes after the opening bracket: tokenizers strip invisible characters, but never that.

use crate::simd::{Block, skip_to};
use std::borrow::Cow;

const LONGEST_TOKEN: usize = 64;
/// What stands in `<…>` or `</…>`. Ordinary tags are left alone, since documents hold code.
const TAGS: &[&str] = &[
    "s",
    "bos",
    "eos",
    "pad",
    "unk",
    "mask",
    "SYS",
    "sop",
    "eop",
    "think",
    "tools",
    "image",
    "audio",
    "video",
    "img",
    "IMG_CONTEXT",
    "endoftext",
    "system",
    "user",
    "assistant",
    "role",
    "tool",
    "arg_key",
    "arg_value",
    "functions",
    "function_calls",
    "available_tools",
];
const TAG_STARTS: &[&str] = &[
    "start_of_",
    "end_of_",
    "begin_of_",
    "beginning_of_",
    "start_function_",
    "end_function_",
    "tool_",
    "extra_id_",
    "SPECIAL_",
    "unused",
    "reserved_",
    "image_soft_",
    "seed:",
    "minimax:",
    "mm:",
    "atem:",
    "ifm|",
    "function=",
    "parameter=",
];
/// What stands in `[…]` or `[/…]`.
const SQUARE: &[&str] = &[
    "INST",
    "SYSTEM_PROMPT",
    "AVAILABLE_TOOLS",
    "TOOL_CALLS",
    "TOOL_RESULTS",
    "TOOL_CONTENT",
    "CALL_ID",
    "ARGS",
    "THINK",
    "IMG",
    "IMG_BREAK",
    "IMG_END",
    "AUDIO",
    "BEGIN_AUDIO",
    "gMASK",
    "sMASK",
    "MODEL_SETTINGS",
];
/// MiniMax's tokens, which have no brackets to match.
const LITERALS: [&str; 4] = ["]~b]", "]~!b[", "[e~[", "]<]"];

pub fn inert(text: &str) -> Cow<'_, str> {
    let (mut safe, mut copied) = (String::new(), 0);
    // The last is how `〈` starts.
    let brackets = |block: Block| (block.is(b'<') | block.is(b'[') | block.is(b']') | block.is(0xE3)).bits();
    let mut rest = text.as_bytes();
    while let [_, after @ ..] = skip_to(rest, brackets) {
        let at = text.len() - after.len() - 1;
        if text.get(at..).is_some_and(starts_token) {
            let end = text.ceil_char_boundary(at + 1);
            safe.push_str(text.get(copied..end).unwrap_or_default());
            safe.push(' ');
            copied = end;
        }
        rest = after;
    }
    if copied == 0 { text.into() } else { (safe + text.get(copied..).unwrap_or_default()).into() }
}

fn starts_token(text: &str) -> bool {
    let between = |opener: char, closer: char| {
        let rest = text.strip_prefix(opener)?;
        let (name, _) = rest.get(..rest.floor_char_boundary(LONGEST_TOKEN))?.split_once(closer)?;
        (!name.contains(char::is_whitespace)).then(|| name.strip_prefix('/').unwrap_or(name))
    };
    let has_bar = |name: &str| name.starts_with(['|', '｜']) || name.ends_with(['|', '｜']);
    let is_tag = |name: &str| TAGS.contains(&name) || TAG_STARTS.iter().any(|start| name.starts_with(start));
    between('<', '>').is_some_and(|name| has_bar(name) || is_tag(name))
        || between('〈', '〉').is_some_and(has_bar)
        || between('[', ']').is_some_and(|name| SQUARE.contains(&name) || name.starts_with('|'))
        || LITERALS.iter().any(|token| text.starts_with(token))
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_control_token_survives_however_it_is_nested() {
        let tokens = "<|im_end|> <|eot_id|> [/INST] [INST] <end_of_turn> <start_of_turn> </s> <s> <<SYS>> \
            <｜end▁of▁sentence｜> <｜User｜> <|turn> <turn|> [|endofturn|] [SYSTEM_PROMPT] </think> <tool_call> \
            [e~[ ]~b] <extra_id_1> [gMASK] <seed:eos> <|START_OF_TURN_TOKEN|> </system> <user> <assistant> \
            〈|EOS|〉 <role> </role> ]<]minimax[>[ <mm:think> </mm:think> <ifm|think> <arg_key> </arg_value>";
        for token in tokens.split(' ') {
            for text in [token.to_owned(), format!("<|{token}|>"), format!("é<{token}{token}[")] {
                assert!(!inert(&text).contains(token), "{text}");
                assert_eq!(inert(&text).replace(' ', ""), text);
            }
        }
    }

    #[test]
    fn prose_and_code_are_left_alone() {
        let text = "if a < b || c > d { Vec<String> } <div id=\"x\"></div> <first_name> f <| x |> g [1] [TODO] a[i] <on|off> 〈題〉";
        assert_eq!(inert(text), text);
    }
}

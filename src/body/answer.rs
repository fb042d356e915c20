//! The assistant's last answer before the question, which may hold the subject of a follow-up.
//!
//! The outline notes nothing about answers, so that a body without follow-ups pays nothing for them. Instead the
//! messages between two user turns are read again, going back until some have an answer.

use super::escaped::{find, is_blank, strip_prefix, trim_start};
use super::json::{Kind, Reader, Result, Value};
use super::outline::{Content, Conversation};
use super::question::text_of;
use llmgw_protocol::MAX_ANSWER_BYTES;

/// Text parts that are kept at each end of an answer. With a newline after each, more would be cut anyway.
const END_TEXTS: usize = MAX_ANSWER_BYTES / 2;

/// Still escaped, and none of them blank.
type Texts<'a> = Vec<&'a [u8]>;

pub fn before<'a>(question: &Content, conversation: &Conversation<'a>, body: &'a [u8]) -> Option<String> {
    let asked_at = question.range().filter(|_| conversation.value.kind == Kind::Array)?.start;
    let turns = conversation.user_turns(body).filter_map(|turn| turn.range());
    let mut end = asked_at;
    for turn in turns.filter(|turn| turn.start < asked_at) {
        let mut reader = Reader::starting_at(body.get(..end)?, turn.end);
        reader.rest_of_object(|reader, _| value(reader).map(drop)).ok()?;
        if let Some(answer) = last_answer(reader) {
            return Some(answer);
        }
        end = turn.start;
    }
    last_answer(Reader::starting_at(body.get(..end)?, conversation.value.start + 1))
}

/// The reader's bytes end within a user message, and the failure to read that one ends the search.
fn last_answer(mut reader: Reader) -> Option<String> {
    let mut last = None;
    loop {
        reader.peek();
        reader.skip(b",");
        match answer(&mut reader) {
            Ok(texts) if texts.is_empty() => {}
            Ok(texts) => last = Some(texts),
            Err(_) => return last.map(|texts| text_of(&texts, MAX_ANSWER_BYTES)),
        }
    }
}

/// Reads a message, and gives its texts if it is the assistant's.
fn answer<'a>(reader: &mut Reader<'a>) -> Result<Texts<'a>> {
    let (mut is_assistant, mut texts) = (false, Texts::new());
    if reader.peek() != Some(b'{') {
        return value(reader).map(|_| texts);
    }
    object(reader, &mut |reader, key| {
        match &*key.name() {
            b"role" => is_assistant = *value(reader)?.name() == *b"assistant",
            b"content" => {
                texts.clear();
                match reader.peek() {
                    Some(b'[') => drop(reader.array(|reader| part(reader, &mut texts))?),
                    _ => part(reader, &mut texts)?,
                }
            }
            _ => drop(value(reader)?),
        }
        Ok(())
    })?;
    Ok(if is_assistant { texts } else { Texts::new() })
}

fn part<'a>(reader: &mut Reader<'a>, texts: &mut Texts<'a>) -> Result<()> {
    let text = if reader.peek() == Some(b'{') { text_of_part(reader)? } else { Some(value(reader)?) };
    if texts.len() == 3 * END_TEXTS {
        texts.drain(END_TEXTS..2 * END_TEXTS);
    }
    let text = text.filter(|text| text.kind == Kind::String).map(|text| after_thinking(text.inside()));
    texts.extend(text.filter(|text| !is_blank(text)));
    Ok(())
}

fn text_of_part<'a>(reader: &mut Reader<'a>) -> Result<Option<Value<'a>>> {
    let (mut is_text, mut text) = (false, None);
    object(reader, &mut |reader, key| {
        let member = value(reader)?;
        match &*key.name() {
            b"type" => is_text = matches!(&*member.name(), b"text" | b"output_text" | b"input_text"),
            b"text" => text = Some(member),
            _ => {}
        }
        Ok(())
    })?;
    Ok(text.filter(|_| is_text))
}

/// A server without a reasoning parser leaves the model's thinking at the start of its text.
fn after_thinking(raw: &[u8]) -> &[u8] {
    let Some(thinking) = strip_prefix(trim_start(raw), "<think>") else { return raw };
    find(thinking, "</think>", 0).and_then(|closer| thinking.get(closer.end..)).unwrap_or_default()
}

// The reader is inlined for the outline's sake. These few messages are not worth more copies of it in the module.
#[inline(never)]
fn value<'a>(reader: &mut Reader<'a>) -> Result<Value<'a>> {
    reader.value()
}

#[inline(never)]
fn object<'a>(
    reader: &mut Reader<'a>,
    member: &mut dyn FnMut(&mut Reader<'a>, Value<'a>) -> Result<()>,
) -> Result<Value<'a>> {
    reader.object(member)
}

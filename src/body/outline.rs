//! The one pass over a body, which notes the few places that matter. Of repeated keys the last counts.

use super::json::{Kind, Reader, Result, Value};
use super::splice::Slot;
use crate::api::Api;
use crate::limits::{END_TEXTS, USER_TURNS};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

/// Parts hold parts in tool results and documents. Any deeper, they are taken for text.
const PART_DEPTH: u8 = 3;
const MEDIA_TYPES: [&[u8]; 11] = [
    b"image_url",
    b"image",
    b"input_image",
    b"image_embeds",
    b"input_audio",
    b"audio_url",
    b"audio_embeds",
    b"video_url",
    b"file",
    b"input_file",
    b"base64",
];

#[derive(Default)]
pub struct Outline<'a> {
    /// Just after the opening brace.
    pub first_member: usize,
    pub model: Option<Value<'a>>,
    /// The value of [`Api::system_key`].
    pub system: Option<Value<'a>>,
    pub conversation: Option<Conversation<'a>>,
    /// The values of [`Api::answer_keys`].
    pub answer_limits: [Option<Value<'a>>; 2],
    /// vLLM's `min_tokens`.
    pub least_answer: Option<Value<'a>>,
    /// Anthropic's `thinking`.
    pub thinking: Option<Value<'a>>,
    pub has_tools: bool,
    /// Whether the answer must follow a schema or a grammar.
    pub is_structured: bool,
    /// Whether the server holds earlier turns.
    pub has_stored_history: bool,
    /// Every top-level `cache_salt`: where its key starts, and its value.
    pub salts: Vec<(usize, Value<'a>)>,
}

pub struct Conversation<'a> {
    pub value: Value<'a>,
    /// The content of a leading `system` or `developer` message.
    pub leading_system: Option<Content<'a>>,
    /// The last user messages, oldest first.
    recent_turns: VecDeque<Content<'a>>,
    /// Where the contents of the others start. They are read again only if the last ones have no question.
    older_turns: Vec<usize>,
    /// The parts that are images, audio or files, in order.
    pub media: Vec<Range<usize>>,
}

impl<'a> Conversation<'a> {
    /// The contents of the user messages, newest first.
    pub fn user_turns(&self, body: &'a [u8]) -> impl Iterator<Item = Cow<'_, Content<'a>>> {
        let read =
            move |&at: &usize| content(&mut Reader::starting_at(body, at), &mut Vec::new(), PART_DEPTH).ok();
        let older = self.older_turns.iter().rev().filter_map(read).map(Cow::Owned);
        self.recent_turns.iter().rev().map(Cow::Borrowed).chain(older)
    }

    /// The user's message, if there is just one.
    pub fn only_turn(&self) -> Option<&Content<'a>> {
        self.recent_turns.front().filter(|_| self.recent_turns.len() == 1)
    }
}

/// OpenAI's and Anthropic's ways of asking for JSON, and those of vLLM and llama.cpp.
fn asks_for_structure(name: &[u8], value: Value) -> bool {
    let is_format = |format: Value| format.kind == Kind::Object && !format.has("type", "text");
    match name {
        b"response_format" | b"output_format" => is_format(value),
        b"text" | b"output_config" => value.get("format").is_some_and(is_format),
        b"structured_outputs"
        | b"guided_json"
        | b"guided_regex"
        | b"guided_choice"
        | b"guided_grammar"
        | b"json_schema"
        | b"grammar" => value.kind != Kind::Null,
        _ => false,
    }
}

impl<'a> Outline<'a> {
    pub fn scan(body: &'a [u8], api: &Api) -> Result<Self> {
        let mut outline = Self::default();
        let mut reader = Reader::new(body);
        let object = reader.object(|reader, key| {
            let name = key.name();
            if *name == *api.conversation_key.as_bytes() {
                outline.conversation = conversation(reader, api)?;
                return Ok(());
            }
            let value = reader.value()?;
            match &*name {
                b"model" => outline.model = Some(value),
                b"cache_salt" => outline.salts.push((key.start, value)),
                b"tools" | b"functions" => outline.has_tools |= value.kind == Kind::Array,
                b"min_tokens" => outline.least_answer = Some(value),
                b"thinking" => outline.thinking = Some(value),
                name if api.history_keys.iter().any(|key| key.as_bytes() == name) => {
                    outline.has_stored_history |= value.kind != Kind::Null;
                }
                name if Some(name) == api.system_key.map(str::as_bytes) => outline.system = Some(value),
                name => {
                    outline.is_structured |= asks_for_structure(name, value);
                    let mut limits = api.answer_keys.iter().zip(&mut outline.answer_limits);
                    if let Some((_, limit)) = limits.find(|(key, _)| key.as_bytes() == name) {
                        *limit = Some(value);
                    }
                }
            }
            Ok(())
        })?;
        reader.finish()?;
        outline.first_member = object.start + 1;
        Ok(outline)
    }
}

fn conversation<'a>(reader: &mut Reader<'a>, api: &Api) -> Result<Option<Conversation<'a>>> {
    let (mut leading_system, mut recent_turns, mut older_turns, mut media) =
        (None, VecDeque::new(), Vec::new(), Vec::new());
    if reader.peek() != Some(b'[') {
        let value = reader.value()?;
        recent_turns.push_back(Content { value: Some(value), ..Content::default() });
        let is_question = api.conversation_may_be_text && value.kind == Kind::String;
        return Ok(is_question.then_some(Conversation {
            value,
            leading_system,
            recent_turns,
            older_turns,
            media,
        }));
    }
    let mut leads = true;
    let value = reader.array(|reader| {
        let (role, content) = message(reader, &mut media)?;
        match role {
            Role::System if leads => leading_system = Some(content),
            // A turn that only hands back a tool's result asks nothing new.
            Role::User if content.texts.is_empty() && content.has_tool_result => {}
            Role::User => {
                if recent_turns.len() == USER_TURNS
                    && let Some(Content { value: Some(older), .. }) = recent_turns.pop_front()
                {
                    older_turns.push(older.start);
                }
                recent_turns.push_back(content);
            }
            _ => {}
        }
        leads = false;
        Ok(())
    })?;
    Ok(Some(Conversation { value, leading_system, recent_turns, older_turns, media }))
}

#[derive(Clone, Default)]
pub struct Content<'a> {
    value: Option<Value<'a>>,
    /// The texts of its parts.
    texts: Vec<Value<'a>>,
    has_tool_result: bool,
}

impl<'a> Content<'a> {
    pub fn texts(&self) -> &[Value<'a>] {
        match &self.value {
            Some(text) if text.kind == Kind::String => std::slice::from_ref(text),
            _ => &self.texts,
        }
    }

    /// Where it stands in the body.
    pub fn range(&self) -> Option<Range<usize>> {
        self.value.map(|value| value.start..value.end())
    }

    /// The string or list that ends its text. For a part that stands alone, that is the part's string.
    pub fn extensible(&self) -> Option<Value<'a>> {
        self.value.filter(|value| value.kind == Kind::Array).or(self.texts().last().copied())
    }

    /// Where text joins it as a system prompt. Of a list, many chat templates read only the first part.
    pub fn system_slot(&self, text_type: &str) -> Option<Slot> {
        let value = self.value?;
        match (value.kind, self.texts.first()) {
            (Kind::Array, Some(first)) => Slot::joining(*first, text_type),
            (Kind::Array, None) => Some(Slot::first_part(value, text_type)),
            _ => Slot::joining(value, text_type),
        }
    }

    fn add_text(&mut self, text: Option<Value<'a>>) {
        if self.texts.len() == 3 * END_TEXTS {
            self.texts.drain(END_TEXTS..2 * END_TEXTS);
        }
        self.texts.extend(text.filter(|text| text.kind == Kind::String));
    }
}

#[derive(Clone, Copy)]
enum Role {
    System,
    User,
    Other,
}

fn message<'a>(reader: &mut Reader<'a>, media: &mut Vec<Range<usize>>) -> Result<(Role, Content<'a>)> {
    let (mut role, mut found) = (Role::Other, Content::default());
    if reader.peek() != Some(b'{') {
        return reader.value().map(|_| (role, found));
    }
    // As SDKs write nearly every message. To read that word by word is half the time of a long chat.
    let is_user = reader.skip(br#"{"role":"user","content":"#);
    let is_begun = is_user || reader.skip(br#"{"role":"assistant","content":"#);
    if is_begun {
        role = if is_user { Role::User } else { Role::Other };
        found = content(reader, media, PART_DEPTH)?;
    }
    let member = |reader: &mut Reader<'a>, key: Value<'a>| {
        match &*key.name() {
            b"role" => {
                role = match &*reader.value()?.name() {
                    b"system" | b"developer" => Role::System,
                    b"user" => Role::User,
                    _ => Role::Other,
                }
            }
            b"content" => found = content(reader, media, PART_DEPTH)?,
            b"output" => drop(content(reader, media, PART_DEPTH)?),
            _ => drop(reader.value()?),
        }
        Ok(())
    };
    if is_begun { reader.rest_of_object(member) } else { reader.object(member).map(drop) }?;
    Ok((role, found))
}

/// Reads a string, a part, or a list of those.
#[inline(always)]
fn content<'a>(reader: &mut Reader<'a>, media: &mut Vec<Range<usize>>, depth: u8) -> Result<Content<'a>> {
    match reader.peek() {
        Some(b'"') => Ok(Content { value: Some(reader.value()?), ..Content::default() }),
        _ => parts(reader, media, depth),
    }
}

fn parts<'a>(reader: &mut Reader<'a>, media: &mut Vec<Range<usize>>, depth: u8) -> Result<Content<'a>> {
    let mut content = Content::default();
    let value = match reader.peek() {
        Some(b'[') => reader.array(|reader| part(reader, &mut content, media, depth).map(drop))?,
        _ => part(reader, &mut content, media, depth)?,
    };
    content.value = Some(value);
    Ok(content)
}

fn part<'a>(
    reader: &mut Reader<'a>,
    whole: &mut Content<'a>,
    media: &mut Vec<Range<usize>>,
    depth: u8,
) -> Result<Value<'a>> {
    if depth == 0 || reader.peek() != Some(b'{') {
        let value = reader.value()?;
        whole.add_text(Some(value));
        return Ok(value);
    }
    let earlier_media = media.len();
    let (mut kind, mut media_key, mut text) = (None, None, None);
    let value = reader.object(|reader, key| {
        match &*key.name() {
            b"type" => kind = Some(reader.value()?),
            b"text" => text = Some(reader.value()?),
            b"content" | b"source" => drop(content(reader, media, depth - 1)?),
            name => {
                media_key = media_key.or(MEDIA_TYPES.contains(&name).then_some(key));
                reader.value()?;
            }
        }
        Ok(())
    })?;
    // vLLM tells a part without a type by its key.
    match &*kind.or(media_key).map(|kind| kind.name()).unwrap_or_default() {
        b"text" | b"input_text" => whole.add_text(text),
        b"tool_result" => whole.has_tool_result = true,
        kind if MEDIA_TYPES.contains(&kind) => {
            media.truncate(earlier_media);
            media.push(value.start..value.end());
        }
        _ => {}
    }
    Ok(value)
}

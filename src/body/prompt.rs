//! All that retrieval needs from a body, so that the body itself is not held while callouts run.

use super::answer;
use super::json::Malformed;
use super::outline::{Content, Conversation, Outline};
use super::question;
use super::room::{AMPLE_TOKENS, Room};
use super::salt::SaltSlot;
use super::splice::Slot;
use crate::api::Api;
use crate::config::{Config, Fitting, Placement};
use crate::failure::{Cause, Failure};
use crate::limits::USER_TURNS;
use crate::worker::Worker;
use llmgw_protocol::{MAX_QUERY_BYTES, Passage};
use std::borrow::Cow;

pub enum Reading {
    Question(Texts, Box<Layout>),
    /// A side request, or a conversation in which nobody has said anything.
    NoQuestion,
    /// No question either, but the server holds earlier turns, and so perhaps passages that need their salt.
    StoredStep {
        salt: SaltSlot,
        body_len: usize,
    },
}

/// What to search for.
pub struct Texts {
    pub question: String,
    /// The questions before it, oldest first.
    pub earlier: Vec<String>,
    /// What the assistant last said before the question.
    pub answer: Option<String>,
}

/// Where the findings go, and how much of them.
pub struct Layout {
    pub(crate) body_len: usize,
    pub(super) context: Slot,
    pub(crate) salt: SaltSlot,
    /// None when the model's window is not known.
    pub(super) room: Option<Room>,
    /// Whether the answer must follow a schema or a grammar.
    pub(crate) is_structured: bool,
    /// Whether the server holds earlier turns.
    pub(crate) has_stored_history: bool,
}

impl Layout {
    /// The body's length, if these sources are so large that a rough count of the prompt could cost them room.
    pub fn needs_second_reading(&self, sources: &[Passage]) -> Option<usize> {
        let room = self.room.as_ref().filter(|room| room.is_rough)?;
        let len: usize = sources.iter().map(|source| source.text.len()).sum();
        // Twice, to allow for their headings and the instruction.
        (2 * len > room.spare()).then_some(self.body_len)
    }

    pub fn read_closely(&mut self, body: &[u8], api: &Api) {
        if let (Some(room), Ok(outline)) = (&mut self.room, Outline::scan(body, api))
            && let Some(conversation) = &outline.conversation
        {
            *room = Room::new(body, &outline, &conversation.media, room.window, usize::MAX);
        }
    }
}

/// `query` is the text to search for, if the client has given it outright. `fitting` is told the model.
pub fn read(
    body: &[u8],
    api: &Api,
    query: Option<&str>,
    worker: &Worker,
    fitting: &mut Fitting,
) -> Result<Reading, Failure> {
    let (config, invalid) = (&worker.config, |message: String| Cause::InvalidBody.because(message));
    let outline = Outline::scan(body, api)
        .map_err(|Malformed(at)| invalid(format!("The body is not a JSON object: see byte {at}.")))?;
    let model = outline.model.map(|model| model.name());
    fitting.learn_model(config, model.as_deref().unwrap_or_default());
    let profile = fitting.profile(config);
    let salt = SaltSlot::new(body, &outline);
    let conversation = match &outline.conversation {
        Some(conversation) => conversation,
        None if outline.has_stored_history => return Ok(Reading::StoredStep { salt, body_len: body.len() }),
        None => return Err(invalid(format!("The body has no `{}` list.", api.conversation_key))),
    };

    let is_side_request = |turn: &Content| config.wrappers.is_side_request(turn.texts());
    if query.is_none() && !outline.has_stored_history && conversation.only_turn().is_some_and(is_side_request)
    {
        return Ok(Reading::NoQuestion);
    }
    let mut asked = questions(body, conversation, config);
    let (turn, texts) = match (asked.next(), query) {
        (last, Some(query)) => {
            let turn = last.map(|(turn, _)| turn).or_else(|| conversation.user_turns(body).next());
            (turn, Texts { question: question::bounded(query), earlier: Vec::new(), answer: None })
        }
        (Some((turn, question)), None) => {
            let earlier =
                asked.take(if profile.follow_ups { USER_TURNS - 1 } else { 0 }).map(|(_, text)| text);
            let answer = profile.follow_ups.then(|| answer::before(&turn, conversation, body)).flatten();
            let mut earlier: Vec<_> = earlier.collect();
            earlier.reverse();
            (Some(turn), Texts { question, earlier, answer })
        }
        (None, None) if outline.has_stored_history => {
            return Ok(Reading::StoredStep { salt, body_len: body.len() });
        }
        (None, None) => return Ok(Reading::NoQuestion),
    };

    // After the question, so that it is cached for the next turn too, and a tool's result stays first.
    let after_question = turn.filter(|_| profile.placement == Placement::Question);
    let after_question = after_question.and_then(|turn| Slot::following(turn.extensible()?, api.text_type));
    let context = after_question.or_else(|| (api.system_slot)(&outline, conversation)).ok_or_else(|| {
        invalid(format!("`{}` is neither text nor a list of texts.", api.system_key.unwrap_or_default()))
    })?;
    let window = model.and_then(|model| worker.window(str::from_utf8(&model).ok()?));
    let room = window.map(|window| Room::new(body, &outline, &conversation.media, window, AMPLE_TOKENS));
    let Outline { is_structured, has_stored_history, .. } = outline;
    let layout = Layout { body_len: body.len(), context, salt, room, is_structured, has_stored_history };
    Ok(Reading::Question(texts, Box::new(layout)))
}

/// The user messages in which the person says something, with what is said, newest first.
fn questions<'a, 'b>(
    body: &'b [u8],
    conversation: &'a Conversation<'b>,
    config: &'a Config,
) -> impl Iterator<Item = (Cow<'a, Content<'b>>, String)> {
    conversation.user_turns(body).filter_map(|turn| {
        let text = question::text_of(&config.wrappers.own_words(turn.texts()), MAX_QUERY_BYTES);
        (!text.is_empty()).then_some((turn, text))
    })
}

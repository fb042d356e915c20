//! Turns a search's findings into the context, as much of it as fits.

use super::inert::inert;
use super::json::push_escaped;
use super::prompt::Layout;
use super::room::Room;
use super::splice::{self, Splices};
use crate::config::Config;
use crate::telemetry::Outcome;
use crate::tokens;
use llmgw_protocol::{Passage, SearchResponse};
use std::borrow::Cow;

pub struct Rewrite {
    pub outcome: Outcome,
    /// How many passages the model is given, from the first.
    pub given: usize,
    /// The answer's limit, if it had to be lowered.
    pub answer_limit: Option<usize>,
    pub splices: Splices,
}

impl Rewrite {
    pub fn plan(layout: &Layout, found: &SearchResponse, config: &Config) -> Self {
        let mut splices = layout.salt.filled(&config.salt, &found.collections);
        let salted_len = splice::len_after(layout.body_len, &splices);
        let framed_len = splice::len_after(salted_len, &[layout.context.filled("")]);
        let room = layout.room.as_ref();
        let bytes_left = config.max_body_bytes.saturating_sub(framed_len + room.map_or(0, Room::growth));

        let Context { text, pieces: fitted, tokens } = fit(&found.passages, config, bytes_left, room);

        let answer_limit = room.filter(|_| fitted > 0).and_then(|room| room.answer_limit(tokens));
        if fitted > 0 {
            splices.push(layout.context.filled(&text));
            splices
                .extend(room.zip(answer_limit).into_iter().flat_map(|(room, limit)| room.lowered_to(limit)));
        } else if salted_len > config.max_body_bytes {
            // The prompt holds nothing of ours, so it can do without the salt.
            splices.clear();
        }
        let (outcome, given) = match fitted {
            _ if found.passages.is_empty() => (Outcome::Nothing, 0),
            0 => (Outcome::NoRoom, 0),
            given => (Outcome::Found, given),
        };
        Self { outcome, given, answer_limit, splices: Splices::new(splices) }
    }
}

struct Context {
    /// Escaped.
    text: String,
    /// How many passages it holds. The notice counts as one.
    pieces: usize,
    /// 0 when there was room to spare, so that they were not estimated.
    tokens: usize,
}

/// The context with as many passages as fit.
fn fit(passages: &[Passage], config: &Config, bytes_left: usize, room: Option<&Room>) -> Context {
    // The instruction is of no use without the first passage, so they fit or fall together.
    let openings = [config.instruction.as_str()].into_iter().chain(std::iter::repeat(""));
    let mut pieces: Vec<_> = (1..)
        .zip(openings.zip(passages))
        .map(|(n, (opening, passage))| numbered(opening, n, passage))
        .collect();
    if pieces.is_empty() {
        pieces.push(config.nothing_found.clone());
    }
    let len: usize = pieces.iter().map(String::len).sum();
    // What fits at a token a byte needs no estimate.
    let most_tokens = room.filter(|room| room.spare() < len).map(Room::most);
    let mut context = Context { text: String::with_capacity(len + len / 8), pieces: 0, tokens: 0 };
    for piece in &pieces {
        let fitted_len = context.text.len();
        push_escaped(&mut context.text, piece);
        let tokens = most_tokens.map_or(0, |_| context.tokens + tokens::estimate(piece));
        if most_tokens.is_some_and(|most| tokens > most) || context.text.len() > bytes_left {
            context.text.truncate(fitted_len);
            break;
        }
        (context.pieces, context.tokens) = (context.pieces + 1, tokens);
    }
    context
}

fn numbered(opening: &str, n: usize, passage: &Passage) -> String {
    let title = passage.title.as_deref().filter(|title| *title != passage.document);
    let mut heading = match (title, passage.date.as_deref()) {
        (Some(title), Some(date)) => [&passage.document, " (", title, ", ", date, ")"].concat().into(),
        (Some(only), None) | (None, Some(only)) => [&passage.document, " (", only, ")"].concat().into(),
        (None, None) => Cow::from(&passage.document),
    };
    if heading.contains(char::is_control) {
        heading = heading.replace(char::is_control, " ").into();
    }
    [opening, "\n\n[", &n.to_string(), "] ", &inert(&heading), "\n", &inert(passage.text.trim())].concat()
}

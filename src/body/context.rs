//! The text that the model is given: as many sources as fit, and each as whole as fits.

use super::inert::inert;
use super::json::push_escaped;
use super::room::Room;
use crate::config::Profile;
use crate::tokens;
use llmgw_protocol::{Excerpt, Passage};
use std::borrow::Cow;

pub struct Context {
    /// Escaped.
    pub text: String,
    /// How many sources it holds. The notice counts as one.
    pub pieces: usize,
    /// 0 when there was room to spare, so that they were not estimated.
    pub tokens: usize,
}

/// Leaves in `sources` just what the context holds of them, so that the client is told nothing else.
pub fn fit(sources: &mut Vec<Passage>, profile: &Profile, bytes_left: usize, room: Option<&Room>) -> Context {
    sources.iter_mut().for_each(|source| make_safe(&mut source.text));
    // The instruction is of no use without the first source, so they fit or fall together.
    let piece = |place: usize, source: &Passage, text: &str| {
        numbered(if place == 0 { profile.instruction } else { "" }, place + 1, source, text)
    };
    let mut pieces: Vec<_> =
        sources.iter().enumerate().map(|(place, it)| piece(place, it, &it.text)).collect();
    if pieces.is_empty() {
        pieces.push(profile.nothing_found.to_owned());
    }
    let len: usize = pieces.iter().map(String::len).sum();
    // What fits at a token a byte needs no estimate.
    let budget = Budget { bytes: bytes_left, tokens: room.filter(|room| room.spare() < len).map(Room::most) };

    let mut context = budget.fill(&pieces);
    if context.pieces < sources.len() && sources.iter().any(|source| source.hit.is_some()) {
        shrink(sources, &mut pieces, &piece, budget);
        context = budget.fill(&pieces);
    }
    sources.truncate(context.pieces);
    sources.iter_mut().for_each(|source| source.hit = None);
    context
}

/// Keeps as many sources as fit when all are their hits. What room is left then keeps them whole, best first.
fn shrink(
    sources: &mut [Passage],
    pieces: &mut Vec<String>,
    piece: &dyn Fn(usize, &Passage, &str) -> String,
    budget: Budget,
) {
    let (mut left, mut kept) = (budget, Vec::new());
    for (place, (source, whole)) in sources.iter_mut().zip(&*pieces).enumerate() {
        let hit = take_hit(source).map(|hit| (piece(place, source, &hit.text), hit));
        let cost = budget.cost(hit.as_ref().map_or(whole, |(small, _)| small));
        let Some(rest) = left.without(cost) else { break };
        left = rest;
        kept.push(hit.map(|(small, hit)| (small, hit, cost)));
    }
    pieces.truncate(kept.len());
    for ((source, whole), hit) in sources.iter_mut().zip(pieces).zip(kept) {
        let Some((small, hit, cost)) = hit else { continue };
        match left.with(cost).without(budget.cost(whole)) {
            Some(rest) => left = rest,
            None => (*whole, source.text, source.page, source.last_page) = (small, hit.text, hit.page, None),
        }
    }
}

/// Nothing if it would not be a smaller source.
fn take_hit(source: &mut Passage) -> Option<Excerpt> {
    let mut hit = source.hit.take()?;
    make_safe(&mut hit.text);
    (1..source.text.len()).contains(&hit.text.len()).then_some(hit)
}

fn make_safe(text: &mut String) {
    match inert(text.trim()) {
        Cow::Borrowed(same) if same.len() == text.len() => {}
        changed => *text = changed.into_owned(),
    }
}

#[derive(Clone, Copy)]
struct Cost {
    bytes: usize,
    tokens: usize,
}

#[derive(Clone, Copy)]
struct Budget {
    bytes: usize,
    /// None when they need not be counted.
    tokens: Option<usize>,
}

impl Budget {
    /// The context with the first of these pieces that fit.
    fn fill(mut self, pieces: &[String]) -> Context {
        let len: usize = pieces.iter().map(String::len).sum();
        let mut context = Context { text: String::with_capacity(len + len / 8), pieces: 0, tokens: 0 };
        for piece in pieces {
            let cost = self.write(piece, &mut context.text);
            let Some(left) = self.without(cost) else {
                context.text.truncate(context.text.len() - cost.bytes);
                break;
            };
            (self, context.pieces, context.tokens) = (left, context.pieces + 1, context.tokens + cost.tokens);
        }
        context
    }

    fn write(self, piece: &str, escaped: &mut String) -> Cost {
        let start = escaped.len();
        push_escaped(escaped, piece);
        Cost { bytes: escaped.len() - start, tokens: self.tokens.map_or(0, |_| tokens::estimate(piece)) }
    }

    fn cost(self, piece: &str) -> Cost {
        self.write(piece, &mut String::new())
    }

    fn without(self, cost: Cost) -> Option<Self> {
        let tokens = match self.tokens {
            Some(tokens) => Some(tokens.checked_sub(cost.tokens)?),
            None => None,
        };
        Some(Self { bytes: self.bytes.checked_sub(cost.bytes)?, tokens })
    }

    fn with(self, cost: Cost) -> Self {
        Self { bytes: self.bytes + cost.bytes, tokens: self.tokens.map(|tokens| tokens + cost.tokens) }
    }
}

fn numbered(opening: &str, n: usize, passage: &Passage, text: &str) -> String {
    let title = passage.title.as_deref().filter(|title| *title != passage.document);
    let mut heading = match (title, passage.date.as_deref()) {
        (Some(title), Some(date)) => [&passage.document, " (", title, ", ", date, ")"].concat().into(),
        (Some(only), None) | (None, Some(only)) => [&passage.document, " (", only, ")"].concat().into(),
        (None, None) => Cow::from(&passage.document),
    };
    if heading.contains(char::is_control) {
        heading = heading.replace(char::is_control, " ").into();
    }
    [opening, "\n\n[", &n.to_string(), "] ", &inert(&heading), "\n", text].concat()
}

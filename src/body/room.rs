//! How a model's window is shared among a request's prompt, the passages and the answer.
//!
//! Some servers refuse a request whose prompt and answer limit together pass the window, and others shorten
//! the answer. We cannot tell which, so a limit that the passages leave no room for is lowered.

use super::counting::tokens_in;
use super::json::Value;
use super::outline::Outline;
use super::splice::Splice;
use crate::config::Window;
use crate::limits::MIN_ANSWER_TOKENS;
use std::ops::Range;

/// For what a chat template adds: a default system prompt, our own message's frame, the answer's opening.
const TEMPLATE_TOKENS: usize = 48;
/// For the instructions that templates put around tools.
const TOOL_TEMPLATE_TOKENS: usize = 160;
/// With this much left at a token a byte, a closer estimate is seldom worth its time.
pub const AMPLE_TOKENS: usize = 32_768;
/// Anthropic's API refuses a smaller budget for thinking.
const MIN_THINKING_TOKENS: usize = 1024;
/// No window has more digits.
const LIMIT_DIGITS: usize = 10;

/// A number in the body.
struct Limit {
    range: Range<usize>,
    tokens: usize,
}

impl Limit {
    fn of(value: Option<Value>) -> Option<Self> {
        let value = value?;
        Some(Self { range: value.start..value.end(), tokens: value.count()? })
    }

    fn lowered_to(&self, tokens: usize) -> Option<Splice> {
        (tokens < self.tokens).then(|| Splice { range: self.range.clone(), text: tokens.to_string() })
    }
}

pub struct Room {
    /// What the prompt leaves for the passages and the answer.
    free: usize,
    /// The answer's limit, or 0.
    asked: usize,
    /// The part of `free` that passages may not take.
    reserved: usize,
    limits: [Option<Limit>; 2],
    thinking: Option<Limit>,
    pub window: Window,
    /// Whether the prompt was counted at a token a byte, so that a closer estimate may find more room.
    pub is_rough: bool,
}

impl Room {
    /// The prompt is counted roughly if that leaves `ample` tokens.
    pub fn new(body: &[u8], outline: &Outline, media: &[Range<usize>], window: Window, ample: usize) -> Self {
        let limits = outline.answer_limits.map(Limit::of);
        let asked = limits.iter().flatten().next().map_or(0, |limit| limit.tokens);
        let thinking = Limit::of(outline.thinking.and_then(|thinking| thinking.get("budget_tokens")));
        let (mut free, is_rough) = left_by_prompt(body, outline, media, window, asked, ample);
        // Of a prompt that we cannot see whole, we know only that it fitted beside the answer's limit.
        let has_unseen = outline.has_stored_history || (!media.is_empty() && window.media_tokens == 0);
        if has_unseen && asked > window.tokens as usize / 2 {
            free = free.min(asked.saturating_sub(TEMPLATE_TOKENS));
        }
        let least = MIN_ANSWER_TOKENS.min(window.tokens as usize / 4).max(1)
            + thinking.as_ref().map_or(0, |_| MIN_THINKING_TOKENS);
        let least = least.max(outline.least_answer.and_then(|least| least.count()).unwrap_or(0));
        Self { free, asked, reserved: asked.min(least.max(free / 2)), limits, thinking, window, is_rough }
    }

    /// What passages can take without a change to the answer's limit.
    pub fn spare(&self) -> usize {
        self.free.saturating_sub(self.asked)
    }

    /// The most that passages can take.
    pub fn most(&self) -> usize {
        self.free.saturating_sub(self.reserved)
    }

    /// The answer's limit once passages have taken `tokens`, if that is lower than was asked for.
    pub fn answer_limit(&self, tokens: usize) -> Option<usize> {
        Some(self.free.saturating_sub(tokens)).filter(|&left| left < self.asked)
    }

    pub fn lowered_to(&self, answer_limit: usize) -> Vec<Splice> {
        // The budget for thinking must stay below the limit, and keeps its share of it.
        let thinking = self.thinking.as_ref().and_then(|budget| {
            let share = (budget.tokens as u64).saturating_mul(answer_limit as u64) / self.asked.max(1) as u64;
            budget.lowered_to((share as usize).max(MIN_THINKING_TOKENS))
        });
        self.limits
            .iter()
            .flatten()
            .filter_map(|limit| limit.lowered_to(answer_limit))
            .chain(thinking)
            .collect()
    }

    /// The most that lowering can add to the body: `9e9` is shorter than `8000`.
    pub fn growth(&self) -> usize {
        let limits = self.limits.iter().chain([&self.thinking]).flatten();
        limits.map(|limit| LIMIT_DIGITS.saturating_sub(limit.range.len())).sum()
    }
}

/// The tokens, and whether they were counted roughly.
fn left_by_prompt(
    body: &[u8],
    outline: &Outline,
    media: &[Range<usize>],
    window: Window,
    asked: usize,
    ample: usize,
) -> (usize, bool) {
    let template = TEMPLATE_TOKENS + if outline.has_tools { TOOL_TEMPLATE_TOKENS } else { 0 };
    let free = (window.tokens as usize)
        .saturating_sub(template)
        .saturating_sub(media.len().saturating_mul(window.media_tokens as usize));
    let text_bytes = body.len().saturating_sub(media.iter().map(Range::len).sum());
    if free.saturating_sub(asked).saturating_sub(text_bytes) >= ample {
        return (free - text_bytes, true);
    }
    let starts = [outline.first_member].into_iter().chain(media.iter().map(|part| part.end));
    let ends = media.iter().map(|part| part.start).chain([body.len()]);
    let tokens = starts.zip(ends).map(|(start, end)| tokens_in(body.get(start..end).unwrap_or_default()));
    (tokens.fold(free, usize::saturating_sub), false)
}

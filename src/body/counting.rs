//! The tokens of a body's JSON. Keys and punctuation count too: templates print tools as JSON, and for a
//! message they stand in for its frame.
//!
//! A long body is sampled. The estimate of a text is a quarter or more too high anyway, so reading all of
//! it would cost several times the rest of the request, to gain a few per cent of room.

use super::json::{escape_at, outside_escapes};
use crate::limits::MAX_COUNTED_BYTES;
use crate::simd::{Block, skip_to};
use crate::tokens::Estimator;

const SAMPLE_BYTES: usize = 128;
/// What is read before a sample, to learn whether it starts in English.
const LEAD_BYTES: usize = 32;
/// One sample is taken from each of the body's equal parts. They are this long, within the bounds below.
const PART_BYTES: usize = 4096;
const FEWEST_SAMPLES: usize = 80;
const MOST_SAMPLES: usize = 256;
/// The standard errors that are added to the samples' mean.
const MARGIN: f32 = 3.5;

/// Never more than `json.len()`, and always the same for the same bytes.
pub fn tokens_in(json: &[u8]) -> usize {
    if json.len() <= MAX_COUNTED_BYTES { counted(json) } else { sampled(json) }
}

/// Reads every byte.
pub fn counted(json: &[u8]) -> usize {
    Estimator::default().next(printed(json, &mut Vec::with_capacity(json.len())))
}

fn sampled(json: &[u8]) -> usize {
    let count = (json.len() / PART_BYTES).clamp(FEWEST_SAMPLES, MOST_SAMPLES);
    let (part, mut text) = (json.len() / count, Vec::with_capacity(2 * SAMPLE_BYTES));
    let (mut sum, mut squared_steps, mut before) = (0.0, 0.0, None);
    for number in 0..count {
        let start = (number * part + scattered(number) % part).min(json.len() - SAMPLE_BYTES);
        let rate = tokens_a_byte(json, start, &mut text);
        let step = rate - before.replace(rate).unwrap_or(rate);
        (sum, squared_steps) = (sum + rate, squared_steps + step * step);
    }
    // Of one sample from each part, the variance is told by how much neighbours differ.
    let variance = squared_steps / (2 * (count - 1)) as f32;
    let rate = sum / count as f32 + MARGIN * (variance / count as f32).sqrt();
    ((rate * json.len() as f32).ceil() as usize).min(json.len())
}

/// SplitMix64's mixing, so that the samples fall in step with no table or list of records.
fn scattered(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 33) as usize
}

fn tokens_a_byte(json: &[u8], start: usize, text: &mut Vec<u8>) -> f32 {
    let (lead, end) =
        (cut_near(json, start.saturating_sub(LEAD_BYTES)), cut_near(json, start + SAMPLE_BYTES));
    let (start, mut estimator) = (cut_near(json, start), Estimator::default());
    estimator.next(printed(json.get(lead..start).unwrap_or_default(), text));
    let sample = json.get(start..end).unwrap_or_default();
    estimator.next(printed(sample, text)) as f32 / sample.len().max(1) as f32
}

/// A place that is not within an escape, and if possible not within a word.
fn cut_near(json: &[u8], at: usize) -> usize {
    match Block::at(json.get(at..).unwrap_or_default()).is(b' ').bits() {
        0 => {
            // Further back in a run of backslashes is not worth looking: a wrong guess changes one token.
            let from = at.saturating_sub(LEAD_BYTES);
            from + outside_escapes(json.get(from..).unwrap_or_default(), at - from)
        }
        spaces => at + spaces.trailing_zeros() as usize,
    }
}

/// The JSON with its escapes decoded, and without what costs no token: colons, the white space between
/// values, and a quote that joins the word after it. It need not be known whether `json` starts in a string.
fn printed<'a>(mut json: &[u8], text: &'a mut Vec<u8>) -> &'a [u8] {
    text.clear();
    loop {
        let rest = skip_to(json, |block| (block.is(b'"') | block.is(b'\\') | block.is(b'\n')).bits());
        text.extend_from_slice(json.get(..json.len() - rest.len()).unwrap_or_default());
        json = match rest {
            [] => return text,
            [b'\\', ..] => {
                let (character, len) = escape_at(rest);
                text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                rest.get(len..).unwrap_or_default()
            }
            // No string holds a bare line break, so this is indentation.
            [b'\n', after @ ..] => after.trim_ascii_start(),
            [_, after @ ..] => {
                text.truncate(text.len() - usize::from(text.ends_with(b", ")));
                text.push(if after.first().is_some_and(u8::is_ascii_alphabetic) { b' ' } else { b'"' });
                after.strip_prefix(b": ").or_else(|| after.strip_prefix(b":")).unwrap_or(after)
            }
        };
    }
}

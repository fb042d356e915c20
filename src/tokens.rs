//! Estimates tokens without the model's tokenizer, erring on the high side.
//!
//! No tokenizer makes more than one token of a byte, and that is the price of all but ASCII letters. Those
//! are cheap only in words that look English and stand near an English function word, because English is
//! the one language that every vocabulary knows.

use crate::simd::{Block, LANES, skip_to};

/// Costs are summed in these fractions of a token.
const TOKEN: u64 = 16;

/// Never more than `text.len()`.
pub fn estimate(text: &str) -> usize {
    Estimator::default().next(text.as_bytes())
}

/// Takes a text piece by piece.
#[derive(Default)]
pub struct Estimator {
    /// For how many more words the text counts as English.
    english_left: u8,
}

impl Estimator {
    /// The tokens of the next piece.
    pub fn next(&mut self, text: &[u8]) -> usize {
        let (mut cost, mut english_left, mut rest) = (0, self.english_left, text);
        loop {
            // One space joins the word after it, and is all that stands before most words.
            let start = match rest {
                [b' ', after @ ..] if after.first().is_some_and(u8::is_ascii_alphabetic) => after,
                _ => {
                    let (gap, start) = rest.split_at(rest.len() - skip_to(rest, letters).len());
                    let joins_word = !start.is_empty() && gap.ends_with(b" ");
                    cost += (gap.len() as u64 - u64::from(joins_word)) * TOKEN;
                    start
                }
            };
            if start.is_empty() {
                self.english_left = english_left;
                return cost.div_ceil(TOKEN).min(text.len() as u64) as usize;
            }
            let word = Word::at(start);
            english_left = word.reach.max(english_left.saturating_sub(1)) * u8::from(word.looks_english);
            cost += word.cost(english_left > 0);
            rest = start.get(word.len..).unwrap_or_default();
        }
    }
}

#[inline(always)]
fn letters(block: Block) -> u32 {
    block.folded().within(b'a', b'z').bits()
}

#[derive(Default)]
struct Word {
    len: usize,
    starts_upper: bool,
    has_later_upper: bool,
    rare_letters: u32,
    looks_english: bool,
    /// For how many words, itself included, it vouches that the text is English.
    reach: u8,
}

impl Word {
    /// The letters that start `text`. They are judged all at once, as a branch for each would be mispredicted.
    #[inline(always)]
    fn at(text: &[u8]) -> Self {
        let block = Block::at(text);
        let len = letters(block).trailing_ones() as usize;
        if len == LANES && text.get(LANES).is_some_and(u8::is_ascii_alphabetic) {
            return Self::too_long_for_english(text);
        }
        let (word, lower) = ((1 << len) - 1, block.folded());
        let upper = block.within(b'A', b'Z').bits() & word;
        let rare = block.within(b'j', b'k') | block.is(b'q') | block.is(b'x') | block.is(b'z');
        let vowels = lower.is(b'a')
            | lower.is(b'e')
            | lower.is(b'i')
            | lower.is(b'o')
            | lower.is(b'u')
            | lower.is(b'y');
        let consonants = word & !vowels.bits();
        let has_five_in_a_row =
            consonants & consonants >> 1 & consonants >> 2 & consonants >> 3 & consonants >> 4;
        Self {
            len,
            starts_upper: upper & 1 != 0,
            has_later_upper: upper > 1,
            rare_letters: (rare.bits() & word).count_ones(),
            looks_english: (has_five_in_a_row == 0) & ((consonants != word) | (len == 1)),
            reach: reach(text, len),
        }
    }

    #[cold]
    fn too_long_for_english(text: &[u8]) -> Self {
        let len = text.len() - skip_to(text, |block| letters(block) ^ 0xFFFF).len();
        let capitals = skip_to(text.get(1..len).unwrap_or_default(), |block| block.within(b'A', b'Z').bits());
        Self { len, has_later_upper: !capitals.is_empty(), ..Self::default() }
    }

    #[inline(always)]
    fn cost(&self, is_english: bool) -> u64 {
        let len = self.len as u64;
        if self.has_later_upper {
            // Acronyms, identifiers and base64.
            len * (TOKEN * 7 / 8) + TOKEN / 4
        } else if !is_english {
            len * (TOKEN * 5 / 8) + TOKEN / 2
        } else if self.starts_upper {
            // Names come from any language.
            TOKEN + len.saturating_sub(3) * (TOKEN * 3 / 8)
        } else {
            TOKEN + len.saturating_sub(4) * (TOKEN / 4) + u64::from(self.rare_letters) * (TOKEN * 3 / 4)
        }
    }
}

/// Function words and their reach. Those of the second list are words of other languages too.
const FUNCTION_WORDS: [(&str, u8); 2] = [
    ("the The and of that this This with from you your have which what What How they their were would ", 12),
    ("to in is for are was it be by or not can ", 5),
];

/// Each function word's bytes as a number, in its [`slot`], with its reach.
// This runs in the compiler, so a panic is a failed build.
#[allow(clippy::indexing_slicing)]
static SLOTS: [(u64, u8); 128] = {
    let (mut slots, mut list) = ([(0, 0); 128], 0);
    while list < FUNCTION_WORDS.len() {
        let (mut rest, mut word, mut shift) = (FUNCTION_WORDS[list].0.as_bytes(), 0, 0);
        while let [byte, after @ ..] = rest {
            if *byte == b' ' {
                assert!(slots[slot(word)].0 == 0, "two words share a slot: choose another multiplier");
                slots[slot(word)] = (word, FUNCTION_WORDS[list].1);
                (word, shift) = (0, 0);
            } else {
                (word, shift) = (word | (*byte as u64) << shift, shift + 8);
            }
            rest = after;
        }
        list += 1;
    }
    slots
};

#[inline(always)]
const fn slot(word: u64) -> usize {
    (word.wrapping_mul(0xC381_E88F_38C0_C8FD) >> 57) as usize
}

#[inline(always)]
fn reach(text: &[u8], len: usize) -> u8 {
    let start = match text.first_chunk() {
        Some(start) => u64::from_le_bytes(*start),
        None => text.iter().rfold(0, |start, &byte| start << 8 | u64::from(byte)),
    };
    // Seven letters are enough to tell a longer word from every function word.
    let word = start & ((1 << (8 * len.min(7))) - 1);
    SLOTS.get(slot(word)).map_or(0, |&(known, reach)| reach * u8::from(known == word))
}

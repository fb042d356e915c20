//! What citations need to know of an answer's text, learnt as it goes by so that none of it is kept.

use crate::body::json::Value;
use llmgw_protocol::MAX_K;

const FENCE: &str = "```";
const JSON_FENCE: &str = "```json";

#[derive(Default)]
pub struct AnswerText {
    characters: usize,
    /// Its first characters and its last, white space aside.
    opening: String,
    last: char,
    /// The backticks that start the line, until something else has come.
    backticks: Option<usize>,
    is_in_code: bool,
    mark: Option<Mark>,
    /// For each source, the characters of the first mark that names it.
    marks: [(usize, usize); MAX_K as usize],
}

/// A `[1]` or `[1, 2]` that is being read.
#[derive(Clone, Copy)]
struct Mark {
    start: usize,
    /// A bit for each number read.
    numbers: u32,
    number: u32,
}

impl AnswerText {
    pub fn of(text: Option<Value>) -> Self {
        let mut answer = Self::default();
        answer.push(text);
        answer
    }

    /// Anything but a string is ignored.
    pub fn push(&mut self, text: Option<Value>) {
        for character in text.and_then(|text| text.text()).unwrap_or_default().chars() {
            self.follow_fences(character);
            self.follow_marks(character);
            self.characters += 1;
            if !character.is_whitespace() {
                self.last = character;
                self.opening.extend((self.opening.len() < JSON_FENCE.len()).then_some(character));
            }
        }
    }

    pub fn is_blank(&self) -> bool {
        self.opening.is_empty()
    }

    /// Programs also ask for JSON in the prompt alone, and could not read it with a list after it.
    pub fn is_json(&self) -> bool {
        let starts = |start: &&str| self.opening.starts_with(start);
        ["{\"", "{}", "[{", "[\"", "[]"].iter().any(starts)
            || (self.last == '`' && [JSON_FENCE, "```{"].iter().any(starts))
    }

    /// As when the answer was cut off at its limit.
    pub fn ends_in_code(&self) -> bool {
        self.is_in_code
    }

    /// Empty, and at the start, for a source that is not cited.
    pub fn mark(&self, source: usize) -> (usize, usize) {
        self.marks.get(source).copied().unwrap_or_default()
    }

    fn follow_fences(&mut self, character: char) {
        let so_far = if self.characters == 0 { Some(0) } else { self.backticks };
        self.backticks = match (character, so_far) {
            ('\n', _) | (' ', Some(0)) => Some(0),
            ('`', Some(count)) => Some(count + 1),
            _ => None,
        };
        self.is_in_code ^= self.backticks == Some(FENCE.len());
    }

    fn follow_marks(&mut self, character: char) {
        let with_number = |mark: Mark| mark.numbers | 1u32.checked_shl(mark.number).unwrap_or(0);
        self.mark = match (character, self.mark) {
            ('[', _) if !self.is_in_code => Some(Mark { start: self.characters, numbers: 0, number: 0 }),
            ('0'..='9', Some(mark)) => {
                Some(Mark { number: mark.number.min(99) * 10 + character.to_digit(10).unwrap_or(0), ..mark })
            }
            (',' | ' ', Some(mark)) => Some(Mark { numbers: with_number(mark), number: 0, ..mark }),
            (']', Some(mark)) => {
                for (number, first) in (1..).zip(&mut self.marks) {
                    if with_number(mark) >> number & 1 == 1 && *first == (0, 0) {
                        *first = (mark.start, self.characters + 1);
                    }
                }
                None
            }
            _ => None,
        };
    }
}

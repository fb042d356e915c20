//! Finds where a passage holds a question's words.
//!
//! Terms are hashes without positions. So each piece of the passage is analysed alone, by the code that
//! indexed it, and no rule of spelling or stemming is repeated here.

use super::{
    question_terms,
    terms::{COMMON_WORD_WEIGHT, Class, Term, Terms, class},
};
use std::collections::HashSet;

pub struct Marker(HashSet<Term>);

fn terms(letters: &[char]) -> Vec<Term> {
    Terms::of(&String::from_iter(letters)).iter().map(|(term, _)| term).collect()
}

impl Marker {
    pub fn new<'a>(questions: impl Iterator<Item = &'a str>) -> Self {
        // Marking words such as "the" would hide the rest.
        let weighty = questions.flat_map(question_terms).filter(|it| it.weight > COMMON_WORD_WEIGHT);
        Self(weighty.map(|it| it.term).collect())
    }

    /// Starts and ends in code points, in order and apart.
    pub fn marks(&self, text: &str) -> Vec<[usize; 2]> {
        let letters: Vec<char> = text.chars().collect();
        let classes: Vec<Class> = letters.iter().copied().map(class).collect();
        let (mut marks, mut start) = (Vec::<[usize; 2]>::new(), 0);
        for run in classes.chunk_by(PartialEq::eq) {
            for [from, to] in self.within(run[0], &letters[start..start + run.len()]) {
                match marks.last_mut() {
                    Some([_, end]) if *end >= start + from => *end = start + to,
                    _ => marks.push([start + from, start + to]),
                }
            }
            start += run.len();
        }
        marks
    }

    fn within(&self, class: Class, run: &[char]) -> Vec<[usize; 2]> {
        let is_asked = |term: &Term| self.0.contains(term);
        let grams = |length: usize| -> Vec<_> {
            let held = run.windows(length).enumerate().filter(|(_, gram)| terms(gram).iter().all(is_asked));
            held.map(|(at, _)| [at, at + length]).collect()
        };
        match class {
            Class::Spaced if terms(run).iter().any(is_asked) => vec![[0, run.len()]],
            // Single characters match too easily to be worth showing beside a pair.
            Class::Ideographic | Class::Unspaced => {
                Some(grams(2)).filter(|pairs| !pairs.is_empty()).unwrap_or_else(|| grams(1))
            }
            Class::Spaced | Class::Other => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_questions_words_are_marked_however_they_are_written() {
        for (question, text, expected) in [
            ("How many holidays do I get?", "I think the HOLIDAY is what she gets.", "HOLIDAY gets"),
            ("conge", "🎉 Le conge\u{301} annuel", "conge\u{301}"),
            ("kundigung", "Die Kündigung gilt", "Kündigung"),
            ("err4012", "See ERR-4012, not 4013.", "ERR 4012"),
            ("отпуск", "Дни ОТПУСКА", "ОТПУСКА"),
            ("छुट्टी", "वार्षिक छुट्टी बीस दिन", "छुट्टी"),
            ("年假有几天", "员工每年享有年假二十天", "年假"),
            ("猫 vpn", "办公室VPN里不能养猫", "VPN 猫"),
            ("วันลา", "พนักงานมีวันลาพักร้อน", "วันลา"),
            ("what is the", "What is the matter?", ""),
        ] {
            let letters: Vec<char> = text.chars().collect();
            let marks = Marker::new([question].into_iter()).marks(text);
            let marked: Vec<String> =
                marks.iter().map(|&[from, to]| letters[from..to].iter().collect()).collect();
            assert_eq!(marked.join(" "), expected);
        }
    }
}

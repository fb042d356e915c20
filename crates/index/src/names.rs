//! What a document's path, title and date say of it.

use crate::{
    segment::{NewDocument, NewPassage},
    words::Terms,
};
use bytemuck::{Pod, Zeroable};

/// A folder or file with one of these words in its name has been replaced.
const SUPERSEDED: [&str; 8] =
    ["old", "archive", "archived", "deprecated", "obsolete", "superseded", "outdated", "legacy"];
const MAX_EXTENSION_BYTES: usize = 8;

/// Orders the copies of a document: a date as the number `YYYYMMDD`, or one of two lower values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Age(u32);

impl Age {
    const SUPERSEDED: Self = Self(0);
    const UNKNOWN: Self = Self(1);

    pub fn is_newer_than(self, other: Self) -> bool {
        self > other && other != Self::UNKNOWN
    }
}

/// The parts of its path, without their extensions.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    let is_extension = |end: &str| end.len() <= MAX_EXTENSION_BYTES && end.starts_with(char::is_alphabetic);
    name.split('/')
        .map(move |part| part.rsplit_once('.').filter(|it| is_extension(it.1)).map_or(part, |it| it.0))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    stems(name).flat_map(|stem| stem.split(['-', '_', '.', ' ']))
}

/// The terms that each of its passages is found by. Ids and other numbers in a path are left out.
pub fn subject(document: &NewDocument) -> Terms {
    let path = words(&document.name).filter(|word| !word.contains(char::is_numeric));
    Terms::of(&path.chain(document.title.as_deref()).collect::<Vec<_>>().join(" "))
}

/// The terms by which a question can name it.
pub fn all(document: &NewDocument, first: &NewPassage) -> Terms {
    let mut names: Vec<String> = words(&document.name).map(String::from).collect();
    // `2023Q2` is asked for as `Q2`.
    let after_number = |word: &String| Some(word.trim_start_matches(char::is_numeric).into());
    names.extend(names.iter().filter_map(after_number).collect::<Vec<String>>());
    names.extend(document.name.rsplit('/').next().filter(|file| file.contains('.')).map(String::from));
    names.extend(document.title.iter().chain(first.headings.first()).cloned());
    names.extend(
        document.date.filter(|_| date_in(&document.name).is_none()).map(|date| (date / 10_000).to_string()),
    );
    Terms::of(&names.join(" "))
}

/// What the path says comes first: copying an old file into an archive gives it a new date.
pub fn age(document: &NewDocument) -> Age {
    if words(&document.name).any(|word| SUPERSEDED.iter().any(|it| it.eq_ignore_ascii_case(word))) {
        return Age::SUPERSEDED;
    }
    let date = match (date_in(&document.name), document.date) {
        (Some(named), Some(stated)) if named % 10_000 == 0 && named / 10_000 == stated / 10_000 => {
            Some(stated)
        }
        (named, stated) => named.or(stated),
    };
    date.map_or(Age::UNKNOWN, Age)
}

/// A year, with the month and day if they follow it.
fn date_in(name: &str) -> Option<u32> {
    let numbers: Vec<_> = name.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty()).collect();
    let is_year = |number: &&str| number.len() == 4 && ("1990".."2100").contains(number);
    let from = numbers.iter().rposition(is_year)?;
    let mut parts =
        numbers[from + 1..].iter().map_while(|it| it.parse::<u32>().ok().filter(|_| it.len() == 2));
    let month = parts.next().filter(|month| *month <= 12);
    let day = month.and(parts.next()).filter(|day| *day <= 31);
    Some(numbers[from].parse::<u32>().ok()? * 10_000 + month.unwrap_or(0) * 100 + day.unwrap_or(0))
}

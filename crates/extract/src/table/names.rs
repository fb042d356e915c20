//! Words that name a field or a column. Where nothing in a table's formatting or numbers says which cells are
//! its labels, these do.

use std::collections::HashSet;
use std::sync::LazyLock;

/// These head a column of fields, so the table has a header however its first column reads.
const KINDS: &str = "field property attribute item parameter metric measure setting key feature option column \
    element term variable criterion criteria aspect characteristic specification spec topic question flag \
    argument detail";
const FIELDS: &str = "account action address age amount answer approver area assignee author brand budget \
    capacity category city class classification client code color colour comment company contact contract cost \
    count country currency customer cycle date day deadline default definition department depth description \
    destination dimension division due duration email employee end example expiry fee floor format frequency \
    function grade group height host hour id label language lead length level limit location mail manager \
    manufacturer material meaning method model month name no note number office organisation organization owner \
    part period person phone position price priority product project purpose qty quantity rate rating reason \
    reference region remark requirement responsibility result reviewer revision risk role room salary scope \
    score section service severity site size source start state status step subject summary supplier system \
    target task team telephone time title total type unit url user value vendor version voltage volume warranty \
    website week weight width year";
const MAX_WORDS: usize = 4;

static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| KINDS.split(' ').chain(FIELDS.split(' ')).collect());

/// As "Review cycle", "Date of birth" and "unit_price (EUR)" are.
pub(super) fn is_field(text: &str) -> bool {
    noun(text).is_some_and(|(noun, _)| is_in(&noun, |word| NAMES.contains(word)))
}

/// A name of several words can be a value too, as "Project manager" is.
pub(super) fn is_bare_field(text: &str) -> bool {
    is_field(text) && noun(text).is_some_and(|(_, words)| words == 1)
}

pub(super) fn is_kind_of_field(text: &str) -> bool {
    noun(text).is_some_and(|(noun, _)| is_in(&noun, |word| KINDS.split(' ').any(|kind| kind == word)))
}

fn is_in(noun: &str, has: impl Fn(&str) -> bool) -> bool {
    has(noun) || noun.strip_suffix('s').is_some_and(has)
}

/// The word that says what a short phrase is about, and the phrase's length.
fn noun(text: &str) -> Option<(String, usize)> {
    let phrase = text.split(['(', '[']).next().filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()))?;
    let words = phrase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.take(MAX_WORDS + 1).collect();
    let noun = words.iter().take_while(|word| !matches!(**word, "of" | "per" | "in")).last()?;
    (words.len() <= MAX_WORDS).then(|| (noun.to_lowercase(), words.len()))
}

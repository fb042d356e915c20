//! The lists under `wrappers`: the built-in ones, with the operator's added.

use super::settings;
use super::strict::{self, Complaint};
use super::values::PatternText;
use crate::body::wrappers::{Holds, KNOWN, Pattern, Tag, Wrappers};

pub fn with_known(given: settings::Wrappers) -> Result<Wrappers, Complaint> {
    let known = strict::read(&serde_json::from_slice(KNOWN.as_bytes()).unwrap_or_default())?;
    let mut all = Wrappers::default();
    for lists in [given, known] {
        for (names, holds) in [
            (lists.ignored_tags, Holds::Ignored),
            (lists.question_tags, Holds::Question),
            (lists.ambiguous_question_tags, Holds::AmbiguousQuestion),
        ] {
            all.tags.extend(names.iter().filter_map(|name| Tag::new(&name.0, holds)));
        }
        all.preambles.extend(patterns(&lists.preambles));
        all.automatic_messages.extend(patterns(&lists.automatic_messages));
        all.side_requests.extend(patterns(&lists.side_requests));
        all.side_request_headers.extend(lists.side_request_headers.into_iter().map(|name| name.0));
    }
    Ok(all)
}

fn patterns(texts: &[PatternText]) -> impl Iterator<Item = Pattern> {
    texts.iter().filter_map(|text| Pattern::new(&text.0))
}

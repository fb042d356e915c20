//! The lists under `wrappers`: the built-in ones, with the operator's added.

use super::section::Section;
use crate::body::wrappers::{self, Holds, Pattern, Tag, Wrappers};

pub fn read(root: &mut Section) -> Result<Wrappers, String> {
    let keys = [
        "ignored_tags",
        "question_tags",
        "ambiguous_question_tags",
        "preambles",
        "automatic_messages",
        "side_requests",
        "side_request_headers",
    ];
    let known = Section::new(
        "wrappers",
        serde_json::from_slice(wrappers::KNOWN.as_bytes()).unwrap_or_default(),
        &keys,
    )?;
    let mut all = Wrappers::default();
    for mut lists in root.section("wrappers", &keys)?.into_iter().chain([known]) {
        for (key, holds) in [
            ("ignored_tags", Holds::Ignored),
            ("question_tags", Holds::Question),
            ("ambiguous_question_tags", Holds::AmbiguousQuestion),
        ] {
            all.tags
                .extend(lists.list(key, "must be a list of tag names, without brackets", |tag| {
                    Tag::new(tag, holds)
                })?);
        }
        let mut patterns =
            |key| lists.list(key, "must be a list of patterns that hold more than `*`", Pattern::new);
        all.preambles.extend(patterns("preambles")?);
        all.automatic_messages.extend(patterns("automatic_messages")?);
        all.side_requests.extend(patterns("side_requests")?);
        let header = |name: &str| name.bytes().all(|byte| byte.is_ascii_graphic()).then(|| name.to_owned());
        all.side_request_headers.extend(lists.list(
            "side_request_headers",
            "must be a list of header names",
            header,
        )?);
    }
    Ok(all)
}

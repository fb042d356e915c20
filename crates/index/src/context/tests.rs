//! Plans and writes contexts from documents that are cut by hand, and from random ones.

use super::*;
use crate::{
    Index, Lookup, NewDocument, NewPassage, Probe, Role,
    fusion::{Mode, Standard, rank},
    layout::toggles_fence,
};
use fastrand::Rng;
use std::collections::BTreeMap;

/// Its vectors are all alike, so that words alone rank.
#[derive(Default)]
struct Library {
    index: Index,
    passages: BTreeMap<i64, NewPassage>,
}

impl Library {
    /// Each passage is its headings between `>` signs, and its body. Each goes into a segment of its own.
    fn add(&mut self, name: &str, date: Option<u32>, passages: &[(&str, &str)]) {
        let document = self.passages.len() as i64;
        for (path, body) in passages {
            let id = self.passages.len() as i64 + 1;
            let headings: Vec<String> = path.split_terminator(" > ").map(String::from).collect();
            let text = if path.is_empty() { body.to_string() } else { format!("{path}\n{body}") };
            let fingerprint = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
            let passage = NewPassage { id, fingerprint, text, headings, page: None, vector: vec![1.0, 0.0] };
            self.passages.insert(id, passage.clone());
            let passages = vec![passage];
            self.index.add(&[NewDocument {
                id: document,
                name: name.into(),
                date,
                passages,
                ..NewDocument::default()
            }]);
        }
    }

    fn with_others(mut self) -> Self {
        for number in 0..20 {
            self.add(&format!("{number}"), None, &[("", &format!("The canteen serves dish {number}."))]);
        }
        self
    }

    fn sources(&self, question: &str, budget: Budget) -> Vec<(Written, Option<Written>)> {
        let probe = Probe {
            role: Role::Question,
            text: question.into(),
            vectors: [(String::new(), vec![0.0, 1.0])].into(),
        };
        let indexes = [Searched { index: self.index.clone().into(), model: String::new() }];
        let candidates =
            Lookup { probes: vec![probe], filter: None, depth: 100 }.run(&indexes, &false.into());
        let mut ranked =
            rank(&candidates, &[Standard { unrelated_cosine: 0.0, threshold: None }], Mode::Hybrid);
        ranked.retain(|it| it.cut.is_none());
        let read = |id| {
            let NewPassage { text, headings, page, .. } = &self.passages[&id];
            Read { text, headings, page: *page }
        };
        plan(&indexes, &candidates, &ranked, budget).iter().map(|source| source.write(read)).collect()
    }

    fn best(&self, question: &str, chars: usize) -> String {
        self.sources(question, Budget { chars, k: Some(1) }).remove(0).0.text
    }
}

fn one(passages: &[(&str, &str)]) -> Library {
    let mut library = Library::default();
    library.add("handbook.md", None, passages);
    library.with_others()
}

const REFUSED: [(&str, &str); 4] = [
    ("Expenses", "Keep receipts.\n\nWe do NOT reimburse:\n\n- fines"),
    ("Expenses", "- haircuts\n\n- luggage"),
    ("Expenses", "- minibars\n\n- parking"),
    ("Expenses", "- souvenirs"),
];

#[test]
fn a_hit_grows_into_its_whole_list_under_one_heading() {
    let whole = format!("Expenses\n{}", REFUSED.map(|(_, body)| body).join("\n\n"));
    assert_eq!(one(&REFUSED).best("minibars", 8000), whole);
}

#[test]
fn a_list_that_does_not_fit_keeps_its_lead_in_and_so_does_its_hit() {
    let short = "Expenses\nWe do NOT reimburse:\n\n…\n\n- minibars\n\n- parking";
    assert_eq!(one(&REFUSED).best("minibars", 62), short);
    let (_, hit) = one(&REFUSED).sources("minibars", Budget { chars: 8000, k: None }).remove(0);
    assert_eq!(hit.unwrap().text, short);
}

#[test]
fn a_long_row_keeps_its_subject() {
    let row = format!("Plan: Platinum; Terms: {}", "Cover is worldwide. ".repeat(25));
    let library = one(&[("Plans", row.trim()), ("Plans", "Skydiving is excluded.")]);
    assert!(library.best("skydiving", 8000).starts_with("Plans\nPlan: Platinum"));
    let tight = library.best("skydiving", 300);
    assert!(
        tight.starts_with("Plans\nPlan: Platinum") && tight.ends_with("excluded.") && tight.len() < 300,
        "{tight}"
    );
}

#[test]
fn code_that_is_cut_keeps_its_fences() {
    let library = one(&[("Setup", "```sh\nalpha"), ("Setup", "beta"), ("Setup", "gamma\n```")]);
    assert_eq!(library.best("beta", 8000), "Setup\n```sh\nalpha\nbeta\ngamma\n```");
    assert_eq!(library.best("beta", 1), "Setup\n```\nbeta\n```");
}

#[test]
fn steps_come_together_and_other_sections_stay_out() {
    let library = one(&[
        ("Far", "Remote."),
        ("Near", "Close."),
        ("Reset > Step 1", "Unplug."),
        ("Reset > Step 2", "Press the paperclip."),
        ("Reset > Step 3", "Replug."),
        ("Next", "Later."),
        ("Last", "Latest."),
    ]);
    let text = library.best("paperclip", 8000);
    assert!(text.contains("Unplug.\n\nReset > Step 2\nPress the paperclip.\n\nReset > Step 3\nReplug."));
    assert!(!text.contains("Remote") && !text.contains("Latest"), "{text}");
}

#[test]
fn a_summary_gets_the_document_or_the_start_of_each_part() {
    let parts: Vec<_> = (0..6)
        .map(|n| (format!("Part {n}"), format!("Opening {n}. {}", "Filler text. ".repeat(60))))
        .collect();
    let mut library = Library::default();
    library.add("travel-policy.md", None, &parts.iter().map(|(a, b)| (&**a, b.trim())).collect::<Vec<_>>());
    let library = library.with_others();
    assert!(!library.best("Summarise the travel policy", 8000).contains('…'));
    let digest = library.best("Summarise the travel policy", 2000);
    assert!(
        digest.chars().count() <= 2000 && (0..6).all(|n| digest.contains(&format!("Part {n}\nOpening {n}.")))
    );
}

#[test]
fn of_near_copies_the_newer_wins_unless_the_older_is_asked_for() {
    let policy = |amount| {
        format!("Hotel rooms are reimbursed up to {amount} a night when booked through our travel desk.")
    };
    for (old, new) in [
        (("hotels-2019.md", None), ("policy-2024.md", None)),
        (("archive/hotels.md", Some(20250101)), ("hotels.md", None)),
        (("a.md", Some(20190101)), ("b.md", Some(20240101))),
    ] {
        let mut library = Library::default();
        library.add(old.0, old.1, &[("", &policy("ninety"))]);
        library.add(new.0, new.1, &[("", &policy("one hundred and twenty"))]);
        let library = library.with_others();
        assert!(library.best("rooms reimbursed a night", 500).contains("twenty"), "{old:?}");
        assert!(library.best("rooms reimbursed ninety", 500).contains("ninety"), "{old:?}");
        assert_eq!(
            library.best("rooms reimbursed in 2019", 500).contains("ninety"),
            old.0 != "archive/hotels.md"
        );
    }
}

#[test]
fn a_context_keeps_to_its_budget_and_never_repeats_a_passage() {
    let starts = ["", "- ", "2. ", "Name: A; Team: ", "```\n", "and ", "Items:\n\n- "];
    for seed in 0..60 {
        let (mut random, mut library) = (Rng::with_seed(seed), Library::default());
        for document in 0..4 {
            let mut path = "";
            let mut passage = |number| {
                if random.u8(..4) == 0 {
                    path = random.choice(["", "A", "A > Long heading B", "A > C", "Step 2"]).unwrap();
                }
                let words = format!("w{} é ", random.u8(..6)).repeat(random.usize(1..90));
                (
                    path,
                    format!(
                        "{}{words}<{document}.{number}>{}",
                        random.choice(starts).unwrap(),
                        random.choice(["", ".", ":"]).unwrap()
                    ),
                )
            };
            let passages: Vec<_> = (0..1 + seed % 30).map(&mut passage).collect();
            library.add(
                &format!("name{document}"),
                None,
                &passages.iter().map(|(a, b)| (*a, &**b)).collect::<Vec<_>>(),
            );
        }
        for question in ["w1", "w2 w3", "summary of name1"] {
            let chars = random.usize(500..12_000);
            let sources = library.sources(question, Budget { chars, k: None });
            assert!((1..=20).contains(&sources.len()));
            let texts: Vec<_> = sources.iter().map(|(source, _)| &source.text).collect();
            assert!(texts.iter().map(|text| text.chars().count()).sum::<usize>() <= chars, "seed {seed}");
            assert!(texts.iter().all(|text| text.ends_with('…') || !toggles_fence(text)), "seed {seed}");
            // A lead-in may stand before several sources.
            let whole: String = texts.iter().filter_map(|text| text.rsplit(text::GAP).next()).collect();
            assert!(whole.split('<').skip(1).all(|rest| whole.matches(&format!("<{}>", rest.split('>').next().unwrap())).count() <= 1));
            assert!(library.sources(question, Budget { chars, k: Some(3) }).len() <= 3);
        }
    }
}

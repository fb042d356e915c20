//! Cuts a document's sections into passages that fit an embedding model's window.

use crate::{
    embedding::Window,
    limits::{MAX_PASSAGE_TOKENS, MAX_PATH_BYTES},
    recap::{self, Recaps},
};
use llmgw_extract::Section;
use llmgw_protocol::links::{addresses, without_addresses};
use std::ops::Range;
use text_splitter::{ChunkCapacity, ChunkConfig, ChunkSizer, TextSplitter};

/// A section is split in blocks of this size, which keeps the work linear.
const BLOCK_BYTES: usize = 32 << 10;
const MAX_INDENT_BYTES: usize = 64;
const SEPARATOR: &str = " > ";

#[derive(Debug, PartialEq)]
pub struct Chunk {
    /// Starts with its heading path, and with the lead-in of a list or row that it goes on with, so that it makes sense alone.
    pub text: String,
    /// Where the section's own text starts in `text`.
    pub body_start: usize,
    pub headings: Vec<String>,
    pub page: Option<u32>,
}

impl ChunkSizer for Window {
    fn size(&self, chunk: &str) -> usize {
        Window::size(self, chunk)
    }
}

/// Gives each chunk to `take`, and stops at its first error.
pub fn each_chunk<E>(
    sections: &[Section],
    window: &Window,
    mut take: impl FnMut(Chunk) -> Result<(), E>,
) -> Result<(), E> {
    let window = window.at_most(MAX_PASSAGE_TOKENS);
    let mut recaps = Recaps::default();
    for (at, section) in sections.iter().enumerate() {
        if at > 0 && sections[at - 1].headings != section.headings {
            recaps = Recaps::default();
        }
        let is_carried_by_next =
            sections.get(at + 1).is_some_and(|next| next.headings.starts_with(&section.headings));
        let body = section.text.trim();
        if body.is_empty() && is_carried_by_next {
            continue;
        }
        let headings = innermost(&section.headings);
        let (lead, body) = match heading_line(&headings, &window) {
            Some(line) if !body.is_empty() => (line, body.to_owned()),
            // Headings that cannot lead each passage are read once, as text.
            _ => (String::new(), format!("{}\n{body}", section.headings.join(SEPARATOR))),
        };
        let room = window.after(&lead);
        for (recap, piece) in blocks(&body).flat_map(|block| pieces(block, &room, &mut recaps)) {
            let (text, body_start) = (format!("{lead}{recap}{piece}"), lead.len() + recap.len());
            take(Chunk { text, body_start, headings: headings.clone(), page: section.page })?;
        }
    }
    Ok(())
}

/// A section that was cut elsewhere. Its headings still lead it, since keyword search reads only the text.
pub fn whole(section: &Section) -> Chunk {
    let (headings, body) = (innermost(&section.headings), section.text.trim());
    let line = format!("{}\n", headings.join(SEPARATOR));
    let lead = if headings.is_empty() { "" } else { &line };
    let text = format!("{lead}{}", body.strip_prefix(lead).unwrap_or(body));
    Chunk { text, body_start: lead.len(), headings, page: section.page }
}

/// Each passage holds a copy of its headings, and a caller of the API chooses how long and how many they are.
fn innermost(headings: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |heading: &&String| {
        bytes += heading.len() + SEPARATOR.len();
        bytes <= MAX_PATH_BYTES
    };
    headings[headings.len() - headings.iter().rev().take_while(fits).count()..].to_vec()
}

/// As much of the path as fits a third of the window, keeping the innermost headings.
fn heading_line(headings: &[String], window: &Window) -> Option<String> {
    let lines = (0..headings.len()).map(|from| format!("{}\n", headings[from..].join(SEPARATOR)));
    lines.into_iter().find(|line| window.size(line) <= window.tokens / 3)
}

fn blocks(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(BLOCK_BYTES)];
        let breaks = ["\n\n", "\n", ". ", " "].iter().filter_map(|it| Some(most.rfind(it)? + it.len()));
        let end = breaks.into_iter().find(|&end| most.len() < text.len() && end > BLOCK_BYTES / 2);
        let block;
        (block, text) = text.split_at(end.unwrap_or(most.len()));
        (!block.is_empty()).then_some(block)
    })
}

/// The pieces of a block, each with its recap. Links' addresses are not embedded, so they take no room.
fn pieces<'a>(block: &'a str, room: &Window, recaps: &mut Recaps) -> Vec<(String, &'a str)> {
    let text = without_addresses(block);
    let stretches = recaps.of(&text);
    let recap_at = |start: usize| {
        let stretch = stretches.get(stretches.partition_point(|(range, _)| range.end <= start));
        let found = stretch.filter(|(range, _)| range.start <= start);
        found
            .map(|(_, recap)| recap::line(recap, |line| room.size(line) <= room.tokens / 3))
            .unwrap_or_default()
    };
    // Making room for recaps moves the cuts, and the new ones may need longer recaps.
    let mut kept = String::new();
    let cut = loop {
        let ranges = split(&text, &if kept.is_empty() { room.clone() } else { room.after(&kept) });
        let cut: Vec<_> = ranges.into_iter().map(|range| (recap_at(range.start), range)).collect();
        let is_over = |(recap, range): &&(String, Range<usize>)| {
            !recap.is_empty()
                && room.size(recap) > room.size(&kept)
                && room.size(recap) + room.size(&text[range.clone()]) > room.tokens
        };
        match cut.iter().filter(is_over).max_by_key(|(recap, _)| room.size(recap)) {
            Some((longest, _)) => kept = longest.clone(),
            None => break cut,
        }
    };
    // Each address goes with the character before it.
    let (mut addresses, mut skipped) = (addresses(block).peekable(), 0);
    let mut in_block = |offset: usize| {
        while let Some(address) = addresses.next_if(|address| address.start <= offset + skipped) {
            skipped += address.len();
        }
        offset + skipped
    };
    cut.into_iter()
        .map(|(recap, range)| (recap, &block[in_block(range.start)..in_block(range.end)]))
        .collect()
}

/// Pieces of about equal size, cut at paragraphs, else lines, else sentences, else words.
fn split(text: &str, room: &Window) -> Vec<Range<usize>> {
    let size = room.size(text);
    if size <= room.tokens {
        let trimmed = text.len() - text.trim_start().len()..text.trim_end().len();
        return Some(trimmed).filter(|piece| !piece.is_empty()).into_iter().collect();
    }
    let even = size.div_ceil(size.div_ceil(room.tokens));
    let capacity = ChunkCapacity::new(even).with_max(room.tokens).expect("an even share is within the room");
    let splitter = TextSplitter::new(ChunkConfig::new(capacity).with_sizer(room.clone()));
    splitter.chunk_indices(text).map(|(start, piece)| indented(text, start)..start + piece.len()).collect()
}

/// Where the indentation before `start` begins. Code that is cut and joined again must keep it.
fn indented(text: &str, start: usize) -> usize {
    let before = text[..start].trim_end_matches([' ', '\t']);
    if before.ends_with('\n') && start - before.len() <= MAX_INDENT_BYTES { before.len() } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(headings: &[&str], text: &str) -> Section {
        Section {
            headings: headings.iter().map(|it| it.to_string()).collect(),
            page: Some(3),
            text: text.into(),
        }
    }

    fn chunks(sections: &[Section], window: &Window) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        let keep = |chunk| {
            chunks.push(chunk);
            Ok::<_, ()>(())
        };
        each_chunk(sections, window, keep).unwrap();
        chunks
    }

    fn texts(sections: &[Section], max_tokens: usize) -> Vec<String> {
        chunks(sections, &Window::estimated(max_tokens)).into_iter().map(|chunk| chunk.text).collect()
    }

    #[test]
    fn a_passage_stays_under_one_heading_and_carries_its_path() {
        let sections = [
            section(&[], "Preface."),
            section(&["Leave"], ""),
            section(&["Leave", "Germany"], "30 days."),
            section(&["Leave", "France"], "25 days."),
            section(&["Nothing yet"], ""),
        ];
        let expected = ["Preface.", "Leave > Germany\n30 days.", "Leave > France\n25 days.", "Nothing yet"];
        assert_eq!(texts(&sections, 256), expected);
        let germany = &chunks(&sections, &Window::estimated(256))[1];
        assert_eq!((&germany.headings[..], germany.page), (&sections[2].headings[..], Some(3)));
    }

    #[test]
    fn a_long_section_is_cut_between_paragraphs() {
        let paragraph = "One two six ten. ".repeat(4);
        let paragraph = paragraph.trim();
        let text = [paragraph; 3].join("\n\n");
        assert_eq!(texts(&[section(&["H"], &text)], 32), vec![format!("H\n{paragraph}"); 3]);
    }

    #[test]
    fn a_cut_in_code_keeps_the_indentation() {
        let cut = texts(&[section(&[], &format!("def f():\n{}", "    total = total + 1\n".repeat(30)))], 32);
        assert!(cut.len() > 2 && cut[1..].iter().all(|text| text.starts_with("    total")), "{cut:?}");
    }

    /// Each passage's recap and body, once it is known that all fit and that nothing is lost.
    fn recapped(sections: &[Section]) -> Vec<(String, String)> {
        let window = Window::estimated(96);
        let cut = chunks(sections, &window);
        assert!(
            cut.len() > 2 && cut.iter().all(|it| window.size(&without_addresses(&it.text)) <= window.tokens)
        );
        let parts = |chunk: &Chunk| {
            let (lead, body) = chunk.text.split_at(chunk.body_start);
            assert_eq!(llmgw_index::body_of(&chunk.text, &chunk.headings), body);
            (lead.lines().nth(1).unwrap_or_default().to_owned(), body.to_owned())
        };
        let parts: Vec<_> = cut.iter().map(parts).collect();
        let written = sections.iter().flat_map(|it| it.text.split_whitespace());
        assert!(parts.iter().flat_map(|(_, body)| body.split_whitespace()).eq(written));
        parts
    }

    fn items(marker: &str, word: &str) -> String {
        format!("{marker} A {word} that was bought for use at home\n\n").repeat(20)
    }

    #[test]
    fn items_keep_their_lead_in_over_cuts_and_pages() {
        let first = format!("Keep receipts. We do not pay for:\n\n{}", items("-", "sofa"));
        let second = format!("{}Ask first.\n\n{}", items("-", "sofa"), items("-", "desk"));
        let sections =
            [section(&["H"], &first), section(&["H"], &second), section(&["I"], &items("-", "lamp"))];
        for (recap, body) in recapped(&sections) {
            assert_eq!(
                recap,
                if body.starts_with("- A sofa") { "[We do not pay for: ⋯]" } else { "" },
                "{body}"
            );
        }
    }

    #[test]
    fn an_item_leads_only_the_items_below_it() {
        let text = format!("Rules:\n\n1. Never claim:\n\n{}{}", items("(a)", "sofa"), items("2.", "desk"));
        for (recap, body) in &recapped(&[section(&["H"], &text)])[1..] {
            assert_eq!(
                recap,
                if body.starts_with("(a)") { "[1. Never claim: ⋯]" } else { "[Rules: ⋯]" },
                "{body}"
            );
        }
    }

    #[test]
    fn the_rest_of_a_long_row_says_whose_it_is() {
        let steps = "Check the valve; then write it down. ".repeat(30);
        let row = |name| format!("Product: {name}; Answer: {steps}Done with {name}; Site: Oslo\n\n");
        let mut product = "";
        for (recap, body) in recapped(&[section(&["H"], &(row("Heron") + &row("Ibis")))]) {
            assert!(
                body.starts_with("Product") || recap.starts_with(&format!("[Product: {product}; ")),
                "{recap}"
            );
            product = ["Ibis", "Heron"]
                .into_iter()
                .find(|it| body.contains(&format!("Product: {it}")))
                .unwrap_or(product);
        }
    }

    #[test]
    fn addresses_stay_with_their_links_and_move_no_cut() {
        let text =
            "Ask with this form <https://hr.example/form?kind=Leave.A>. Then see here <mailto:hr@a.example> "
                .repeat(40);
        let plain = recapped(&[section(&["H"], &without_addresses(&text))]);
        let linked = recapped(&[section(&["H"], &text)]);
        assert!(
            linked.iter().map(|(_, body)| without_addresses(body)).eq(plain.iter().map(|(_, body)| &**body))
        );
    }

    #[test]
    fn no_heading_is_copied_without_bound() {
        let (long, window) = ("word ".repeat(20_000), Window::estimated(256));
        let cut = chunks(&[section(&["Top", &long], "The end.")], &window);
        assert!(cut.len() > 50 && cut.iter().all(|chunk| chunk.headings.is_empty()));
        assert!(cut[0].text.starts_with("Top > word") && cut.last().unwrap().text.ends_with("The end."));

        let [only] = &chunks(&[section(&["h"; 100_000], "Text.")], &window)[..] else { panic!() };
        assert_eq!(only.headings.len(), MAX_PATH_BYTES / "h > ".len());
    }

    #[test]
    fn every_passage_fits_and_no_text_is_lost() {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        for unit in ["word ", "A sentence ends here. ", "年假有二十天。", "x", "วันลา", "🙂", "a\n", "12,5;"]
        {
            for heading in ["Short", &"a very long heading ".repeat(40)] {
                let (text, window) = (unit.repeat(40_000 / unit.len()), Window::estimated(64));
                let cut = chunks(&[section(&[heading], &text)], &window);
                assert!(cut.iter().all(|chunk| window.size(&chunk.text) <= window.tokens), "{unit}");
                let bodies: String =
                    cut.iter().map(|chunk| squeeze(&chunk.text[chunk.body_start..])).collect();
                assert!(bodies.ends_with(&squeeze(&text)), "{unit}");
                assert!(cut[0].text.starts_with(heading) || bodies.starts_with(&squeeze(heading)), "{unit}");
            }
        }
    }
}

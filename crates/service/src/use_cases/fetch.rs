//! A whole document as text to read, a part at a time.

use crate::{
    audit::{Event, Named},
    capacity::{Priority, run},
    error::{Kind, Result},
    limits::MAX_PART_BYTES,
    reading::check_document_name,
    service::Service,
    session::Session,
};
use llmgw_extract::Section;
use llmgw_index::body_of;
use llmgw_protocol::Passage;
use std::{iter, ops::Range};

/// Markdown has no deeper heading.
const DEEPEST_HEADING: usize = 6;

/// Which part of a document is wanted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    /// The one in which this passage starts.
    Passage(u32),
    /// From 1.
    Part(usize),
}

pub struct Part {
    /// The passage asked for, or else the document's first. It has the title, address and date.
    pub passage: Passage,
    pub text: String,
    /// From 1.
    pub number: usize,
    pub count: usize,
}

impl Service {
    /// A document that the caller may not read is answered as one that does not exist.
    pub async fn fetch(&self, session: &Session, collection: &str, name: &str, place: Place) -> Result<Part> {
        let missing = || Kind::NotFound.because("no such document; search again for a current id");
        let catalog = self.catalog_for(session).await?;
        let caller = session.caller_in(&catalog)?;
        let collection = catalog.find_readable(&caller, collection).map_err(|_| missing())?;
        check_document_name(name).map_err(|_| missing())?;
        // The turn bounds how many whole documents are in memory. Only the part outlives it.
        let turn = self.capacity.listings.turn(caller.tenant()).await;
        let ord = if let Place::Passage(ord) = place { ord } else { 0 };
        let clearance = catalog.clearance(&caller, collection);
        let mut passages = self.visible_passages(session, (collection, &clearance), name, Some(ord)).await?;
        let passage = passages.pop().ok_or_else(missing)?;
        // It may have been replaced since, by one with other readers.
        let document = self.store.document(&collection.id, name).await?;
        let clearance = self.tightened(&clearance, collection).await?;
        let document =
            document.filter(|it| clearance.admits(name, &it.content.metadata)).ok_or_else(missing)?;
        self.audit(session, Event::given(vec![Named::new(collection, name)]));
        run(Priority::Interactive, Some(turn), move |_| {
            let (text, passage_start) = readable(document.content.sections, &passage);
            let parts: Vec<_> = parts(&text).collect();
            let number = match place {
                Place::Passage(_) => parts.iter().take_while(|part| part.start <= passage_start).count(),
                Place::Part(number) => number,
            };
            let part = number.checked_sub(1).and_then(|at| parts.get(at)).ok_or_else(|| {
                Kind::NotFound.because(format!("the document's parts are numbered from 1 to {}", parts.len()))
            })?;
            Ok(Part { passage, text: text[part.clone()].trim_end().into(), number, count: parts.len() })
        })
        .await
    }
}

/// The text with Markdown's headings and a mark at each new page, and where in it the passage starts.
fn readable(sections: Vec<Section>, passage: &Passage) -> (String, usize) {
    let located = locate(&sections, passage);
    let (mut text, mut passage_start, mut above) = (String::new(), 0, Section::default());
    for (at, section) in sections.into_iter().enumerate() {
        if let Some(page) = section.page.filter(|_| section.page != above.page) {
            text.push_str(&format!("[Page {page}]\n\n"));
        }
        let shared = iter::zip(&section.headings, &above.headings).take_while(|(a, b)| a == b).count();
        // Text that goes back to an outer heading would otherwise seem to be under the inner one.
        let is_back = shared == section.headings.len() && shared < above.headings.len();
        let first_new = shared.saturating_sub(is_back.into());
        for (heading, level) in section.headings.iter().zip(1..).skip(first_new) {
            text.extend([&"#".repeat(DEEPEST_HEADING.min(level)), " ", heading, "\n\n"]);
        }
        if let Some((_, offset)) = located.filter(|&(section, _)| section == at) {
            passage_start = text.len() + offset;
        }
        if !section.text.trim().is_empty() {
            text.extend([section.text.trim_end(), "\n\n"]);
        }
        above = section;
    }
    (text, passage_start)
}

/// The section that a passage was cut from, and its offset there. The store keeps neither.
fn locate(sections: &[Section], passage: &Passage) -> Option<(usize, usize)> {
    let body = body_of(&passage.text, &passage.headings);
    let is_likely =
        |(_, it): &(usize, &Section)| it.page == passage.page && it.headings.ends_with(&passage.headings);
    let mut likely = sections.iter().enumerate().filter(is_likely);
    let found = likely.clone().find_map(|(at, section)| Some((at, section.text.find(body)?)));
    found.or_else(|| Some((likely.next()?.0, 0)))
}

/// Cuts before a heading, else between paragraphs, lines or words, as long as that half fills the part.
fn parts(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    iter::from_fn(move || {
        let rest = &text[start..];
        let most = &rest[..rest.floor_char_boundary(MAX_PART_BYTES)];
        let breaks = [("\n\n#", 2), ("\n\n", 2), ("\n", 1), (" ", 1)];
        let mut ends = breaks.into_iter().filter_map(|(mark, kept)| Some(most.rfind(mark)? + kept));
        let end = ends.find(|&end| most.len() < rest.len() && end > MAX_PART_BYTES / 2);
        let part = start..start + end.unwrap_or(most.len());
        start = part.end;
        (!rest.trim_start().is_empty()).then_some(part)
    })
}

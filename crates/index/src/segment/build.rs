//! Makes a segment of new passages.

use super::{
    Document, Segment,
    columns::{Column, Columns, Writer},
    dictionary::{self, FIELDS, Peak, WORDS},
    write_documents,
};
use crate::{
    Metadata,
    best::Slot,
    fields,
    layout::Shape,
    names,
    vectors::OwnedVectors,
    words::{Analyser, DOCUMENT, Terms, as_name, postings},
};
use std::io;

/// A document with some or all of its passages.
#[derive(Default)]
pub struct NewDocument {
    pub id: i64,
    pub name: String,
    pub title: Option<String>,
    /// The day of its last change, as the number `YYYYMMDD`.
    pub date: Option<u32>,
    pub metadata: Metadata,
    pub passages: Vec<NewPassage>,
}

#[derive(Clone, Default)]
pub struct NewPassage {
    pub id: i64,
    /// Shared by copies of the passage.
    pub fingerprint: u64,
    /// It may start with a line of its headings.
    pub text: String,
    pub headings: Vec<String>,
    pub page: Option<u32>,
    /// Of length 1.
    pub vector: Vec<f32>,
}

struct Analysed {
    slot: Slot,
    shape: Shape,
    terms: Terms,
}

/// `before` is the last passage so far of the first document, if the index holds a part of that.
fn analysed(documents: &[NewDocument], mut before: Option<(Slot, Shape)>) -> Vec<Analysed> {
    let (mut analyser, mut all) = (Analyser::default(), Vec::new());
    for document in documents {
        let (subject, age) = (names::subject(document), names::age(document));
        for passage in &document.passages {
            let mut terms = analyser.terms(&passage.text);
            let shape = Shape::of(passage, &terms, before.as_ref().map(|(_, shape)| shape));
            let ord = before.map_or(0, |(slot, _)| slot.ord + 1);
            terms.add(subject.iter().map(|(term, _)| term));
            if ord == 0 {
                terms.add(
                    names::all(document, passage).iter().map(|(term, _)| as_name(term)).chain([DOCUMENT]),
                );
            }
            let slot = Slot { id: passage.id, fingerprint: passage.fingerprint, ord, age };
            all.push(Analysed { slot, shape, terms });
            before = Some((slot, shape));
        }
        before = None;
    }
    all
}

impl Segment {
    /// `last` is the segment that it is to follow.
    pub fn build(documents: &[NewDocument], last: Option<&Self>) -> Self {
        let is_continued =
            |last: &&Self| last.documents().last().map(|it| it.id) == documents.first().map(|it| it.id);
        let before =
            last.filter(is_continued).and_then(|last| Some((*last.slots().last()?, *last.shapes().last()?)));
        let analysed = analysed(documents, before);
        let passages: Vec<_> = documents.iter().flat_map(|document| &document.passages).collect();
        let mut end = 0;
        let listed = documents.iter().map(|document| {
            end += document.passages.len() as u64;
            Document { id: document.id, end }
        });
        let listed: Vec<_> = listed.collect();
        let vectors: OwnedVectors = passages.iter().map(|passage| &passage.vector).collect();
        let columns = Columns::in_memory(|out| {
            out.column(Column::Passages, analysed.iter().map(|passage| passage.slot))?;
            out.column(Column::Lengths, analysed.iter().map(|passage| passage.terms.length()))?;
            out.column(Column::Shapes, analysed.iter().map(|passage| passage.shape))?;
            write_documents(out, &listed)?;
            vectors.write(out, Column::VectorValues, Column::VectorScales)?;
            write_words(out, &analysed)?;
            write_fields(out, documents)
        });
        Self::new(columns, None)
    }
}

fn write_words(out: &mut Writer, passages: &[Analysed]) -> io::Result<()> {
    let lengths: Vec<_> = passages.iter().map(|passage| passage.terms.length()).collect();
    let mut all = Vec::new();
    for (slot, passage) in passages.iter().enumerate() {
        all.extend(passage.terms.iter().map(|(term, count)| (term, postings::new(slot, count))));
    }
    all.sort_unstable();
    let postings: Vec<_> = all.iter().map(|&(_, posting)| posting).collect();
    dictionary::write(out, WORDS, |visit| {
        let mut rest = &postings[..];
        all.chunk_by(|a, b| a.0 == b.0).try_for_each(|same| {
            let list;
            (list, rest) = rest.split_at(same.len());
            visit((same[0].0, &[]), list, postings::peak_of(list, &lengths))
        })
    })
}

fn write_fields(out: &mut Writer, documents: &[NewDocument]) -> io::Result<()> {
    let mut all = Vec::new();
    for (document, at) in documents.iter().zip(0u32..) {
        fields::each_key(&document.name, &document.metadata, &mut |head, tail| all.push((head, tail, at)));
    }
    all.sort_unstable();
    all.dedup();
    dictionary::write(out, FIELDS, |visit| {
        all.chunk_by(|a, b| (a.0, &a.1) == (b.0, &b.1)).try_for_each(|same| {
            let documents: Vec<_> = same.iter().map(|&(.., at)| at).collect();
            visit((same[0].0, &same[0].1), &documents, Peak::default())
        })
    })
}

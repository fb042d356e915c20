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
    vectors::OwnedVectors,
    words::{Terms, postings},
};
use std::io;

/// A document with some or all of its passages.
pub struct NewDocument {
    pub id: i64,
    pub name: String,
    pub metadata: Metadata,
    pub passages: Vec<NewPassage>,
}

pub struct NewPassage {
    pub id: i64,
    /// Shared by copies of the passage.
    pub fingerprint: u64,
    pub terms: Terms,
    /// Of length 1.
    pub vector: Vec<f32>,
}

impl Segment {
    pub fn build(documents: &[NewDocument]) -> Self {
        let passages: Vec<_> = documents.iter().flat_map(|document| &document.passages).collect();
        let mut end = 0;
        let listed = documents.iter().map(|document| {
            end += document.passages.len() as u64;
            Document { id: document.id, end }
        });
        let listed: Vec<_> = listed.collect();
        let vectors: OwnedVectors = passages.iter().map(|passage| &passage.vector).collect();
        let columns = Columns::in_memory(|out| {
            let slots = passages.iter().map(|it| Slot { id: it.id, fingerprint: it.fingerprint });
            out.column(Column::Passages, slots)?;
            out.column(Column::Lengths, passages.iter().map(|passage| passage.terms.length()))?;
            write_documents(out, &listed)?;
            vectors.write(out, Column::VectorValues, Column::VectorScales)?;
            write_words(out, &passages)?;
            write_fields(out, documents)
        });
        Self::new(columns, None)
    }
}

fn write_words(out: &mut Writer, passages: &[&NewPassage]) -> io::Result<()> {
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

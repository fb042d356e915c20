//! Rates the whole documents of a search's candidates, by their text and by their names.

use crate::{
    asked::{Asked, AskedTerm},
    best::{Candidate, DocumentMatch, HELD_TERMS},
    index::Index,
    layout::Outline,
    part::Part,
    words::{Bm25, Term, as_name, postings},
};

/// The documents that some candidates are in.
pub struct Documents<'a> {
    index: &'a Index,
    /// Each with how many of the candidates are its own. Those lie together.
    outlines: Vec<(Outline<'a>, usize)>,
    parts: Vec<Runs>,
}

/// Where the documents lie in one part. Each list of slots has a list of the documents that they belong to.
#[derive(Clone, Default)]
struct Runs {
    first_slots: Vec<usize>,
    beginning: Vec<usize>,
    /// Only of documents with several passages.
    starts: Vec<usize>,
    ends: Vec<usize>,
    long: Vec<usize>,
}

fn postings_of(part: &Part, term: Term) -> &[postings::Posting] {
    part.segment.words().term(term).unwrap_or_default().0
}

impl<'a> Documents<'a> {
    /// `slots` has each candidate's part and slot, in order.
    pub fn of(index: &'a Index, mut slots: &[(usize, usize)]) -> Self {
        let (mut outlines, mut parts) = (Vec::new(), vec![Runs::default(); index.parts.len()]);
        while let Some(&(part, slot)) = slots.first() {
            let (outline, number) = (index.outline_at(part, slot), outlines.len());
            let (first, last) = (&outline.runs[0], &outline.runs[outline.runs.len() - 1]);
            parts[first.part].first_slots.push(first.slots.start);
            parts[first.part].beginning.push(number);
            for run in outline.runs.iter().filter(|_| outline.passages() > 1) {
                let runs = &mut parts[run.part];
                runs.starts.push(run.slots.start);
                runs.ends.push(run.slots.end);
                runs.long.push(number);
            }
            let own = slots.partition_point(|&slot| slot < (last.part, last.slots.end));
            slots = &slots[own..];
            outlines.push((outline, own));
        }
        Self { index, outlines, parts }
    }

    /// Fills in `document` of each candidate's match with one probe.
    pub fn rate(&self, mut candidates: &mut [Candidate], probe: usize, asked: &Asked, mean_passages: f32) {
        let telling = || asked.terms.iter().enumerate().take(HELD_TERMS).filter(|(_, term)| !term.is_common);
        let terms = asked.terms.len().min(HELD_TERMS);
        let (mut counts, mut matches) = (vec![0; terms * self.outlines.len()], self.by_name(&asked.terms));
        for (part, runs) in self.index.parts.iter().zip(&self.parts).filter(|(_, runs)| !runs.long.is_empty())
        {
            for (number, term) in telling() {
                postings::count_each(postings_of(part, term.term), &runs.starts, &runs.ends, |at, count| {
                    counts[runs.long[at] * terms + number] += count;
                });
            }
        }
        for (at, ((outline, own), found)) in self.outlines.iter().zip(&mut matches).enumerate() {
            let own = candidates.split_off_mut(..*own).expect("every candidate is in one document");
            let passages = outline.passages();
            for (number, term) in telling() {
                let held = own[0].matches[probe].held >> number & 1;
                let count = if passages == 1 { held as f32 } else { counts[at * terms + number] as f32 };
                found.text += term.weight * Bm25::document_saturation(count, passages as f32 / mean_passages);
            }
            own.iter_mut().for_each(|candidate| candidate.matches[probe].document = *found);
        }
    }

    fn by_name(&self, terms: &[AskedTerm]) -> Vec<DocumentMatch> {
        let mut matches = vec![DocumentMatch::default(); self.outlines.len()];
        for term in terms.iter().filter(|term| term.name_weight > 0.0) {
            for (part, runs) in self.index.parts.iter().zip(&self.parts) {
                postings::find_each(postings_of(part, as_name(term.term)), &runs.first_slots, |at, _| {
                    let found = &mut matches[runs.beginning[at]];
                    found.name += term.name_weight;
                    found.name_coverage += term.subject_share;
                });
            }
        }
        matches
    }
}

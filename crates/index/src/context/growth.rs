//! Spends a budget of characters on hits and on the text around them.
//!
//! A hit's worth spreads to its neighbours, less at each joint: hardly less within a list, a table or a
//! function, and much less past a heading. The passage of most worth that fits is taken, again and again.
//!
//! The addresses of links must not crowd words out. But for the best hits', they get what room is left.

use super::{
    BEST_HITS, Budget, Extent, Hit, Piece, Planned,
    text::{FENCES_CHARS, GAP, JOINT_CHARS},
};
use crate::layout::{Joint, Outline};
use llmgw_protocol::MAX_K;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

/// How many passages back the start of a list or table is looked for.
const LEAD_IN_REACH: usize = 256;
/// A passage of less worth does not serve the question, however much room is left.
const LEAST_WORTH: f32 = 0.03;
/// The share of its worth that passes through a passage in which a function ends.
const PAST_DEFINITION: f32 = 0.4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Back,
    On,
    /// The passage is the hit itself.
    Both,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// The bits of a positive float, which sort as it does.
    worth: u32,
    hit: Reverse<usize>,
    way: Way,
    ord: usize,
}

pub struct Growth<'a> {
    documents: &'a [Outline<'a>],
    hits: &'a [Hit],
    budget: Budget,
    left: usize,
    /// By document and number.
    taken: BTreeSet<(usize, usize)>,
    /// Those whose addresses are not paid for, in the order of their taking.
    unaddressed: Vec<(usize, usize)>,
    /// By hit: the passage whose lead-in it has paid for.
    lead_ins: BTreeMap<usize, usize>,
    sources: usize,
}

impl<'a> Growth<'a> {
    pub fn new(documents: &'a [Outline<'a>], hits: &'a [Hit], budget: Budget) -> Self {
        Self {
            documents,
            hits,
            budget,
            left: budget.chars,
            taken: BTreeSet::new(),
            unaddressed: Vec::new(),
            lead_ins: BTreeMap::new(),
            sources: 0,
        }
    }

    /// Takes all of the hit's document, if that fits.
    pub fn take_document(&mut self, hit: &Hit) -> bool {
        let document = &self.documents[hit.document];
        let cost = |left: usize, ord| left.checked_sub(chars(document, ord, ord == 0));
        let Some(left) = (0..document.passages()).try_fold(self.left, cost) else { return false };
        self.taken.extend((0..document.passages()).map(|ord| (hit.document, ord)));
        let ords = (hit.ord..document.passages()).chain(0..hit.ord);
        self.unaddressed.extend(ords.map(|ord| (hit.document, ord)));
        (self.left, self.sources) = (left, self.sources + 1);
        true
    }

    pub fn grow(mut self) -> Vec<Planned> {
        let promised = self.budget.k.unwrap_or(1);
        let offer = |(at, hit): (usize, &Hit)| Offer {
            worth: hit.worth.to_bits(),
            hit: Reverse(at),
            way: Way::Both,
            ord: hit.ord,
        };
        for first in self.hits.iter().enumerate().take(promised).map(offer) {
            self.take(&first, true);
        }
        let mut offers: BinaryHeap<_> = self.hits.iter().enumerate().map(offer).collect();
        let mut followed = BTreeSet::new();
        while let Some(offer) = offers.pop().filter(|offer| f32::from_bits(offer.worth) >= LEAST_WORTH) {
            if !self.take(&offer, false) {
                continue;
            }
            let (Offer { hit: Reverse(at), ord, .. }, worth) = (&offer, f32::from_bits(offer.worth));
            let (hit, document) = (&self.hits[*at], &self.documents[self.hits[*at].document]);
            let worth = match offer.way {
                // The lesser a hit, the less likely that all its surroundings are needed.
                Way::Both => worth.powi(3),
                _ if document.shape(*ord).has_definition() => worth * PAST_DEFINITION,
                _ => worth,
            };
            for (way, next) in [(Way::Back, ord.checked_sub(1)), (Way::On, Some(ord + 1))] {
                let Some(next) = next.filter(|&next| next < document.passages()) else { continue };
                if [way, Way::Both].contains(&offer.way) && followed.insert((hit.document, next, way)) {
                    let worth = worth * carry(document, hit.ord, *ord, next);
                    offers.push(Offer { worth: worth.to_bits(), hit: offer.hit, way, ord: next });
                }
            }
        }
        self.pay_for_addresses();
        self.sources()
    }

    fn pay_for_addresses(&mut self) {
        self.unaddressed.retain(|&(document, ord)| {
            let left = self.left.checked_sub(self.documents[document].shape(ord).address_chars.into());
            self.left = left.unwrap_or(self.left);
            left.is_none()
        });
    }

    /// Returns whether the passage is in the context now.
    fn take(&mut self, offer: &Offer, is_promised: bool) -> bool {
        let (at, ord) = (self.hits[offer.hit.0].document, offer.ord);
        if self.taken.contains(&(at, ord)) {
            return true;
        }
        let document = &self.documents[at];
        let [before, after] = [ord.wrapping_sub(1), ord + 1].map(|ord| self.taken.contains(&(at, ord)));
        let is_alone = !before && !after;
        let lead_in = lead_in_of(document, ord).filter(|_| is_alone);
        // A source that grows back past a heading has that heading and its own.
        let needs_heading = is_alone || (!before && document.shape(ord + 1).starts_section());
        // A source has the leading lines of its first passage, whose recap may be longer than that paid for.
        let excess = |first: usize, paid: usize| {
            document.shape(first).heading_chars.saturating_sub(document.shape(paid).heading_chars)
        };
        let longer_by = match lead_in {
            Some(lead_in) => excess(lead_in, ord),
            None if before || needs_heading => 0,
            None => excess(ord, ord + 1),
        };
        let has_addresses = is_promised || (offer.way == Way::Both && offer.hit.0 < BEST_HITS);
        let cost = chars(document, ord, needs_heading)
            + usize::from(longer_by)
            + if has_addresses { document.shape(ord).address_chars.into() } else { 0 }
            + lead_in.map_or(0, |ord| usize::from(document.shape(ord).lead_in_chars) + GAP.len());
        let most_sources = if self.budget.k.is_some() { 0 } else { MAX_K as usize };
        if !is_promised && (cost > self.left || (is_alone && self.sources >= most_sources)) {
            return false;
        }
        self.taken.insert((at, ord));
        self.unaddressed.extend((!has_addresses).then_some((at, ord)));
        self.lead_ins.extend(lead_in.map(|lead_in| (offer.hit.0, lead_in)));
        self.left = self.left.saturating_sub(cost);
        self.sources = self.sources + 1 - usize::from(before) - usize::from(after);
        true
    }

    fn sources(mut self) -> Vec<Planned> {
        let mut sources = Vec::new();
        for hit in self.hits {
            if !self.taken.remove(&(hit.document, hit.ord)) {
                continue;
            }
            let mut is_taken = |ord: &usize| self.taken.remove(&(hit.document, *ord));
            let first = (0..hit.ord).rev().take_while(&mut is_taken).last().unwrap_or(hit.ord);
            let last = (hit.ord + 1..).take_while(&mut is_taken).last().unwrap_or(hit.ord);
            let document = &self.documents[hit.document];
            // Only a lead-in that one of its hits has paid for.
            let is_paid = |lead_in: &usize| {
                let is_own = |hit: &Hit, other: &Hit| {
                    other.document == hit.document && (first..=last).contains(&other.ord)
                };
                self.lead_ins.iter().any(|(&at, paid)| paid == lead_in && is_own(hit, &self.hits[at]))
            };
            let pieces = |lead_in: Option<usize>, ords: std::ops::RangeInclusive<usize>| -> Vec<_> {
                let lead_in = lead_in.map(|ord| Piece::of(document, ord, Extent::LeadIn));
                let extent = |ord| match self.unaddressed.contains(&(hit.document, ord)) {
                    true => Extent::Words,
                    false => Extent::All,
                };
                lead_in.into_iter().chain(ords.map(|ord| Piece::of(document, ord, extent(ord)))).collect()
            };
            sources.push(Planned {
                pieces: pieces(lead_in_of(document, first).filter(is_paid), first..=last),
                core: pieces(lead_in_of(document, hit.ord), hit.ord..=hit.ord),
                chars: if self.budget.k.is_some() { usize::MAX } else { self.budget.chars },
            });
        }
        sources
    }
}

/// The most that a passage adds to a source, without its addresses.
fn chars(document: &Outline, ord: usize, needs_heading: bool) -> usize {
    let shape = document.shape(ord);
    let heading = if needs_heading || shape.starts_section() { shape.heading_chars } else { 0 };
    let fences = if shape.starts_in_fence() || shape.ends_in_fence() { FENCES_CHARS } else { 0 };
    usize::from(shape.chars.saturating_sub(shape.address_chars)) + usize::from(heading) + JOINT_CHARS + fences
}

/// The passage with the lead-in of the list or table that this one starts within.
fn lead_in_of(document: &Outline, ord: usize) -> Option<usize> {
    let goes_on = |before: &usize| {
        matches!(document.shape(before + 1).joint(), Joint::List | Joint::Table | Joint::Line)
    };
    (0..ord).rev().take(LEAD_IN_REACH).take_while(goes_on).find(|&ord| document.shape(ord).lead_in_chars > 0)
}

/// The share of its worth that passes from one passage to the `next`, on the way out from a hit.
fn carry(document: &Outline, hit: usize, from: usize, next: usize) -> f32 {
    let (own, reached) = (document.shape(hit), document.shape(next));
    match document.joint(from.max(next)) {
        Joint::Line | Joint::List | Joint::Code => 0.9,
        Joint::Sentence | Joint::Step => 0.7,
        // Rows carry their own labels, so each says something alone.
        Joint::Table => 0.6,
        Joint::Paragraph if own.depth > 0 => 0.5,
        Joint::Paragraph => 0.4,
        Joint::Page => 0.2,
        // A heading's subsections belong to it, and its opening to each of them.
        Joint::Section if own.depth > 0 && own.shared_depth(reached) >= own.depth => 0.5,
        Joint::Section if reached.depth > 0 && reached.shared_depth(own) >= reached.depth => 0.25,
        Joint::Section => 0.1,
    }
}

//! The exact best passages by BM25, without reading most postings: Turtle and Flood's MaxScore.
//!
//! Once there is a score to beat, the weakest terms together cannot reach it. Only the others then put
//! passages forward, and a passage is dropped as soon as the terms that are left cannot lift it enough.
//! Faint terms, whose lists are the longest, wait until the end, when the fewest passages are left to look up.

use super::{
    bm25::Bm25,
    postings::{List, Posting, count_of, find_each, gallop, is_quicker_to_scan, slot_of},
};
use crate::best::{Allowed, Best, Slot};

/// Slots scored at a time. The first windows are smaller, to get a score to beat soon.
const WINDOW: usize = 1 << 14;
const FIRST_WINDOW: usize = 1 << 9;
/// Terms are faint while they make less than this share of the highest possible score.
const FAINT_SHARE: f32 = 0.05;
/// Keeps rounding from dropping a passage that ties.
const SLACK: f32 = 1.0001;

#[derive(Clone)]
struct Cursor<'a> {
    postings: &'a [Posting],
    weight: f32,
    /// The most that this term and all weaker ones add to a score.
    reach: f32,
}

impl<'a> Cursor<'a> {
    /// Moves past these slots, and returns their postings.
    fn take(&mut self, start: usize, end: usize) -> &'a [Posting] {
        let rest = &self.postings[gallop(self.postings, start)..];
        let (taken, rest) = rest.split_at(gallop(rest, end));
        self.postings = rest;
        taken
    }
}

/// Weakest first.
fn cursors<'a>(bm25: &Bm25, lists: &[List<'a>]) -> Vec<Cursor<'a>> {
    let cursor = |&List { postings, peak: [count, density], weight, .. }: &List<'a>| Cursor {
        postings,
        weight,
        reach: weight * bm25.highest_saturation(count, density),
    };
    let mut cursors: Vec<_> = lists.iter().map(cursor).collect();
    let worth = |it: &Cursor| it.reach / it.postings.len() as f32;
    cursors.sort_by(|a, b| worth(a).total_cmp(&worth(b)));
    let mut reach = 0.0;
    for cursor in &mut cursors {
        reach += cursor.reach * SLACK;
        cursor.reach = reach;
    }
    cursors
}

pub struct Search<'a> {
    pub slots: &'a [Slot],
    pub lengths: &'a [u32],
    pub allowed: &'a Allowed<'a>,
    pub bm25: &'a Bm25,
    pub depth: usize,
}

impl Search<'_> {
    pub fn best(&self, lists: &[List]) -> Vec<usize> {
        let cursors = cursors(self.bm25, lists);
        let faint_reach = FAINT_SHARE * reach_of(&cursors);
        let (mut faint, others) = cursors.split_at(cursors.partition_point(|it| it.reach < faint_reach));
        let (mut contenders, mut bar) = self.contenders(others.to_vec(), reach_of(faint));
        if !faint.is_empty() && bar <= reach_of(faint) {
            // So few passages hold another term that faint ones alone may be among the best.
            faint = &[];
            (contenders, bar) = self.contenders(cursors.clone(), 0.0);
        }
        for cursor in faint.iter().rev() {
            contenders.retain(|&(_, score)| score + cursor.reach >= bar);
            let slots: Vec<_> = contenders.iter().map(|&(slot, _)| slot).collect();
            find_each(cursor.postings, &slots, |at, count| {
                contenders[at].1 += self.score(cursor, slots[at], count)
            });
        }
        let mut best = Best::new(self.slots, self.depth);
        contenders
            .into_iter()
            .filter(|&(_, score)| score >= bar)
            .for_each(|(slot, score)| best.offer(slot, score));
        best.finish()
    }

    #[inline]
    fn score(&self, cursor: &Cursor, slot: usize, count: u8) -> f32 {
        cursor.weight * self.bm25.saturation(count, self.lengths[slot])
    }

    /// The score to beat by these terms, and the slots that were within `margin` of it, with their scores.
    fn contenders(&self, mut cursors: Vec<Cursor>, margin: f32) -> (Vec<(usize, f32)>, f32) {
        let (mut best, mut found) = (Best::new(self.slots, self.depth), Vec::new());
        let mut scores = vec![0.0f32; WINDOW.min(self.slots.len())];
        let mut marks = [0u64; WINDOW / 64];
        let mut contenders = Vec::new();
        let mut end = 0;
        while end < self.slots.len() {
            let start = end;
            end = (start + start.clamp(FIRST_WINDOW, WINDOW)).min(self.slots.len());
            let bar = best.bar();
            let weak = cursors.partition_point(|cursor| cursor.reach < bar);
            let (weak, strong) = cursors.split_at_mut(weak);

            for cursor in strong {
                for &posting in cursor.take(start, end) {
                    let at = slot_of(posting) - start;
                    scores[at] += self.score(cursor, start + at, count_of(posting));
                    marks[at / 64] |= 1 << (at % 64);
                }
            }
            let needed = bar - reach_of(weak).max(margin);
            drain(&mut marks, |at| {
                if scores[at] >= needed && self.allowed.has(start + at) {
                    contenders.push(start + at);
                }
            });

            for cursor in weak.iter_mut().rev() {
                keep_if(&mut contenders, |slot| scores[slot - start] + cursor.reach >= bar);
                if contenders.is_empty() {
                    break;
                }
                let postings = cursor.take(start, end);
                let mut add = |slot: usize, count| {
                    // Most postings are of no contender, and each length is a wait for memory.
                    if scores[slot - start] > 0.0 {
                        scores[slot - start] += self.score(cursor, slot, count);
                    }
                };
                if is_quicker_to_scan(postings, &contenders) {
                    postings.iter().for_each(|&posting| add(slot_of(posting), count_of(posting)));
                } else {
                    find_each(postings, &contenders, |at, count| add(contenders[at], count));
                }
            }
            for slot in contenders.drain(..) {
                let score = scores[slot - start];
                if score + margin >= best.bar() {
                    best.offer(slot, score);
                    found.push((slot, score));
                }
            }
            scores[..end - start].fill(0.0);
        }
        best.trim();
        (found, best.bar())
    }
}

fn reach_of(weakest: &[Cursor]) -> f32 {
    weakest.last().map_or(0.0, |cursor| cursor.reach)
}

/// Clears the marks, and calls `marked` with the index of each.
fn drain(marks: &mut [u64], mut marked: impl FnMut(usize)) {
    for (word, first) in marks.iter_mut().zip((0..).step_by(64)) {
        while *word != 0 {
            marked(first + word.trailing_zeros() as usize);
            *word &= *word - 1;
        }
    }
}

/// `retain` without a branch, which would be guessed wrong half the time.
fn keep_if(slots: &mut Vec<usize>, keeps: impl Fn(usize) -> bool) {
    let mut kept = 0;
    for at in 0..slots.len() {
        slots[kept] = slots[at];
        kept += usize::from(keeps(slots[at]));
    }
    slots.truncate(kept);
}

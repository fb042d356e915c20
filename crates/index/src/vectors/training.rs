//! Writes the IVF index of a merged segment.

use super::{
    OwnedVectors, Question, Vectors,
    ivf::{Ivf, List, Training},
    restored,
    sketch::{Group, LANES, Sketch},
    unit,
};
use crate::segment::{
    columns::{Column, Writer},
    merge::Sources,
};
use std::io;

const SAMPLES_A_LIST: usize = 40;
const ROUNDS: usize = 6;
const BATCH: usize = 1024;
/// The reach of a search is what it takes to find this share of the nearest neighbours of some passages.
const TRIALS: usize = 64;
const NEIGHBOURS: usize = 20;
const FOUND_PERCENT: usize = 98;
const LEAST_KEPT_PERCENT: usize = 90;

/// While the first source's centroids have room, its lists are kept and only the other passages are assigned.
pub fn write(out: &mut Writer, sources: &Sources) -> io::Result<()> {
    let first = sources.segments[0];
    let kept = (0..first.slots().len()).filter_map(|slot| sources.moved(0, slot)).count();
    let earlier = Ivf::of(&first.columns)
        .filter(|ivf| sources.len() - kept < (ivf.training.room as usize).min(kept))
        .and_then(|ivf| Earlier::of(ivf, sources));
    let (centroids, members, training) = match &earlier {
        Some(Earlier { ivf: Ivf { centroids, training, .. }, lists, homeless }) => {
            let room = training.room - (sources.len() - kept) as u32;
            let copy = OwnedVectors::copy_of(lists.iter().map(|&list| centroids.raw(list)));
            let unassigned = homeless.iter().copied().chain(kept as u32..sources.len() as u32);
            let members = assign(&copy.view(), sources, &Vec::from_iter(unassigned), &mut []);
            (copy, members, Training { room, ..*training })
        }
        None => train(sources),
    };
    centroids.write(out, Column::CentroidValues, Column::CentroidScales)?;

    let (mut lists, mut slots, mut factors) = (Vec::new(), Vec::new(), Vec::new());
    out.begin(Column::IvfSigns)?;
    for (list, members) in members.iter().enumerate() {
        let (centroid, start) = (Sketch::rotated(&centroids.view().get(list)), slots.len());
        let old = earlier.iter().map(|it| it.ivf.list(it.lists[list])).flat_map(|(slots, sketches)| {
            let moved = move |(at, &slot)| Some((sources.moved(0, slot as usize)?, sketches.get(at)));
            slots.iter().enumerate().filter_map(moved)
        });
        let new =
            members.iter().map(|&it| (it, Sketch::new(&restored(sources.vector(it as usize)), &centroid)));
        let mut all = old.chain(new).peekable();
        while all.peek().is_some() {
            let group = Group::of(all.by_ref().take(LANES).map(|(slot, sketch)| {
                slots.push(slot);
                sketch
            }));
            out.put(&group.signs)?;
            factors.push(group.factors);
        }
        lists.push(List { first_group: (start / LANES) as u32, len: (slots.len() - start) as u32 });
        slots.resize(slots.len().next_multiple_of(LANES), 0);
    }
    out.column(Column::IvfFactors, factors)?;
    out.column(Column::IvfSlots, slots)?;
    out.column(Column::IvfLists, lists)?;
    out.column(Column::IvfTraining, [training])
}

/// What stays of the first source's lists. The centroid of one that loses most of its passages is close to their
/// vectors, and must be erased with them.
struct Earlier<'a> {
    ivf: Ivf<'a>,
    lists: Vec<usize>,
    /// The slots of the passages that were left in the other lists.
    homeless: Vec<u32>,
}

impl<'a> Earlier<'a> {
    /// `None` if so many lists go that the rest no longer stand for the passages.
    fn of(ivf: Ivf<'a>, sources: &Sources) -> Option<Self> {
        let (mut lists, mut homeless) = (Vec::new(), Vec::new());
        for list in 0..ivf.centroids.len() {
            let slots = ivf.list(list).0;
            let left = slots.iter().filter_map(|&slot| sources.moved(0, slot as usize));
            if 2 * left.clone().count() >= slots.len() {
                lists.push(list);
            } else {
                homeless.extend(left);
            }
        }
        (100 * lists.len() >= LEAST_KEPT_PERCENT * ivf.centroids.len()).then_some(Self {
            ivf,
            lists,
            homeless,
        })
    }
}

/// The slots of each list.
type Members = Vec<Vec<u32>>;

fn train(sources: &Sources) -> (OwnedVectors, Members, Training) {
    let size = sources.len();
    // Seeded, so that the same passages give the same lists.
    let mut random = fastrand::Rng::with_seed(0);
    let mut draw = |count| {
        OwnedVectors::copy_of(random.choose_multiple(0..size, count).into_iter().map(|at| sources.vector(at)))
    };
    let (centroids, sample, trials) = (draw(size.isqrt()), draw(SAMPLES_A_LIST * size.isqrt()), draw(TRIALS));
    let centroids =
        (0..ROUNDS).fold(centroids, |centroids, _| move_centroids(centroids.view(), sample.view()));
    let trials = trials.view();
    let mut trials: Vec<_> = (0..trials.len()).map(|at| Trial::new(&trials.get(at))).collect();
    let members = assign(&centroids.view(), sources, &Vec::from_iter(0..size as u32), &mut trials);
    let reach = reach(&centroids.view(), &members, &trials) as f32 / size as f32;
    (centroids, members, Training { reach, room: size as u32 / 2 })
}

/// Puts each slot in the list of its nearest centroid.
fn assign(centroids: &Vectors, sources: &Sources, slots: &[u32], trials: &mut [Trial]) -> Members {
    let mut members = vec![Vec::new(); centroids.len()];
    for slots in slots.chunks(BATCH) {
        let batch = OwnedVectors::copy_of(slots.iter().map(|&slot| sources.vector(slot as usize)));
        let batch = batch.view();
        let lists: Vec<_> = (0..batch.len()).map(|at| centroids.nearest(&batch.get(at))).collect();
        lists.iter().zip(slots).for_each(|(&list, &slot)| members[list].push(slot));
        trials.iter_mut().for_each(|trial| trial.meet(&batch, &lists));
    }
    members
}

/// One round of k-means on the sphere. A centroid that nothing is nearest to is dropped.
fn move_centroids(centroids: Vectors, sample: Vectors) -> OwnedVectors {
    let mut sums = vec![Vec::new(); centroids.len()];
    for member in (0..sample.len()).map(|at| sample.get(at)) {
        let sum = &mut sums[centroids.nearest(&member)];
        sum.resize(member.len(), 0.0);
        sum.iter_mut().zip(member).for_each(|(sum, value)| *sum += value);
    }
    sums.into_iter().filter_map(|sum| unit(sum).ok()).collect()
}

/// A passage that stands in for a question.
struct Trial {
    question: Question,
    /// The cosines and lists of its nearest passages, itself first.
    nearest: Vec<(f32, usize)>,
}

impl Trial {
    fn new(vector: &[f32]) -> Self {
        Self { question: Question::new(vector), nearest: Vec::new() }
    }

    fn meet(&mut self, batch: &Vectors, lists: &[usize]) {
        let bar = self.nearest.get(NEIGHBOURS).map_or(f32::NEG_INFINITY, |last| last.0);
        batch.cosines(&self.question, 0..batch.len(), |at, cosine| {
            if cosine > bar {
                self.nearest.push((cosine, lists[at]));
            }
        });
        self.nearest.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.nearest.truncate(1 + NEIGHBOURS);
    }
}

/// How many passages a search has to see.
fn reach(centroids: &Vectors, members: &Members, trials: &[Trial]) -> usize {
    let mut needed = Vec::new();
    for trial in trials {
        let (mut seen_by, mut seen) = (vec![0; members.len()], 0);
        for (list, _) in centroids.in_order(&trial.question) {
            seen += members[list].len();
            seen_by[list] = seen;
        }
        needed.extend(trial.nearest.iter().skip(1).map(|&(_, list)| seen_by[list]));
    }
    needed.sort_unstable();
    needed.get(needed.len() * FOUND_PERCENT / 100).copied().unwrap_or(0)
}

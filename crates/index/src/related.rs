//! Whether the documents have anything to do with a message.
//!
//! A passage vouches for a text by its similarity and by the share of the text's words that it holds. Neither
//! is enough alone: a model hardly knows a program's identifiers, and a paraphrase shares few words.

use crate::{
    best::Candidate,
    fusion::{Standard, similarity},
    lookup::{BARE_SUBSTANCE, Candidates, FOLLOW_UP_SUBSTANCE, Role},
};

const RELATED: f32 = 0.54;
/// The best of fewer passages than this comes less near by chance, so the bar is lower: by this much for each
/// factor of e.
const MANY_PASSAGES: f32 = 1000.0;
const ALLOWANCE: f32 = 0.03;
const WORDS_WEIGHT: f32 = 0.75;
/// Some passage holds fewer rare words than this by chance.
const TELLING_SUBSTANCE: f32 = 2.0;
/// Enough for a follow-up in a related conversation.
const PLAUSIBLE: f32 = 0.45;
/// An answer that came from the documents shares this much with one passage, and says at least so much.
const ANSWER_COVERAGE: f32 = 0.4;
const ANSWER_SUBSTANCE: f32 = 4.0;

pub fn is_related(candidates: &Candidates, standards: &[Standard]) -> bool {
    let Candidates { all, probes, wording, .. } = candidates;
    let best = |role: Role, rate: &dyn Fn(&Candidate, usize, f32) -> f32| {
        let Some(at) = probes.iter().position(|probe| probe.role == role) else { return 0.0 };
        all.iter().map(|candidate| rate(candidate, at, probes[at].substance)).fold(0.0, f32::max)
    };
    let evidence = |candidate: &Candidate, probe: usize, substance: f32| {
        let found = &candidate.matches[probe];
        let held = found.coverage * (substance / TELLING_SUBSTANCE).min(1.0);
        let named = found.document.name_coverage * (substance / BARE_SUBSTANCE).min(1.0).powi(2);
        similarity(candidate, found, standards) + WORDS_WEIGHT * held.max(named)
    };
    let shared = |candidate: &Candidate, probe: usize, substance: f32| {
        candidate.matches[probe].coverage * (substance / ANSWER_SUBSTANCE).min(1.0)
    };
    let bar = RELATED - ALLOWANCE * (MANY_PASSAGES / candidates.passages.max(1) as f32).ln().max(0.0);
    let own = best(Role::Question, &evidence);
    let is_follow_up = candidates.leans_on_chat()
        || (candidates.question_substance() <= FOLLOW_UP_SUBSTANCE && own >= PLAUSIBLE);
    let is_chat_related =
        || best(Role::Conversation, &evidence) >= bar || best(Role::Answer, &shared) >= ANSWER_COVERAGE;
    !wording.is_pleasantry && (own >= bar || (is_follow_up && is_chat_related()))
}

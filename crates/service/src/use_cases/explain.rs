//! An ordinary search, with an account of how it went.

use super::{
    access::ViewAs,
    question::{Question, Search},
    search::{Hit, Observer, Outcome, TRIES, Wanted, kept_changing},
};
use crate::{
    audit::{Event, Named},
    capacity::{Priority, run},
    error::Result,
    service::Service,
    session::Session,
};
use llmgw_catalog::{Caller, Catalog, Clearance, Collection};
use llmgw_index::{
    Marker,
    fusion::{Cut, Ranked},
};
use llmgw_protocol::{MAX_K, Passage};
use serde::Serialize;
use std::time::Instant;
use utoipa::ToSchema;

/// How many passages are shown for each reason to leave one out.
const LEFT_OUT: usize = 5;

#[derive(Default, Serialize, ToSchema)]
pub struct Explanation {
    collections: Vec<Searched>,
    /// Where the default was set, if the request named no collection: a path, `user:NAME` or `key:ID`.
    default_origin: Option<String>,
    /// What the model would be given, in order.
    sources: Vec<Passage>,
    /// The characters that they were chosen to fill, if a context size decided their number.
    context: Option<u32>,
    /// Whether the default in force would let the message go on untouched. There are then no sources.
    unrelated: bool,
    /// The best passages, in order.
    hits: Vec<Marked>,
    /// The best 5 that were relevant enough, but came after the first `k`.
    runners_up: Vec<Marked>,
    /// The best 5 under their collection's threshold.
    under_threshold: Vec<Marked>,
    /// Up to 5 that would have been given, but repeat a better passage.
    copies: Vec<Marked>,
    /// How many passages were scored by both halves.
    candidates: usize,
    /// How many of those were under their collection's threshold.
    candidates_under_threshold: usize,
    /// The steps that ran, in order: `authorise`, `embed`, `find`, `fuse`, `read` and `rerank`.
    steps: Vec<Step>,
    /// What went wrong without failing the search.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Searched {
    id: String,
    path: String,
    /// The embedding model that answered.
    model: String,
    threshold: Option<f32>,
    reranker: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Marked {
    #[serde(flatten)]
    hit: Hit,
    /// Where `text` has words of the question, common ones aside: each a start and an end, in code points.
    marks: Vec<[usize; 2]>,
}

#[derive(Serialize, ToSchema)]
struct Step {
    name: &'static str,
    milliseconds: f64,
}

struct Account<'a> {
    search: &'a Search,
    explanation: Explanation,
    tenant: String,
    collections: Vec<Collection>,
    clearances: Vec<Clearance>,
    ranked: Vec<Ranked>,
    step_started: Instant,
}

impl Observer for Account<'_> {
    /// A step that runs again, for another model or after a write, adds to its time.
    fn finished(&mut self, name: &'static str) {
        let started = std::mem::replace(&mut self.step_started, Instant::now());
        let milliseconds = (self.step_started - started).as_secs_f64() * 1000.0;
        match self.explanation.steps.iter_mut().find(|step| step.name == name) {
            Some(step) => step.milliseconds += milliseconds,
            None => self.explanation.steps.push(Step { name, milliseconds }),
        }
    }

    fn selected(&mut self, catalog: &Catalog, caller: &Caller, collections: &[&Collection]) {
        let searched = |it: &&Collection| Searched {
            id: it.id.clone(),
            path: it.path(),
            model: it.generation.model.clone(),
            threshold: it.settings.threshold,
            reranker: it.settings.reranker.clone(),
        };
        self.explanation.collections = collections.iter().map(searched).collect();
        self.clearances = catalog.clearances(caller, collections);
        self.tenant = caller.tenant().into();
        self.collections = collections.iter().copied().cloned().collect();
        if self.search.collections.is_empty() {
            self.explanation.default_origin = catalog.default_origin(caller);
        }
    }

    fn ranked(&mut self, ranked: &[Ranked]) {
        self.ranked = ranked.to_vec();
    }

    fn warned(&mut self, warning: String) {
        self.explanation.warnings.push(warning);
    }
}

fn best_cut(ranked: &[Ranked], cut: Cut) -> Vec<Ranked> {
    ranked.iter().filter(|it| it.cut == Some(cut)).take(LEFT_OUT).copied().collect()
}

impl Service {
    pub async fn explain(
        &self,
        session: &Session,
        question: Question,
        view_as: ViewAs,
    ) -> Result<Explanation> {
        let search = Search::of_person(question, view_as, MAX_K)?;
        let (k, wanted) = (search.k, Wanted { hits: search.k + LEFT_OUT, sources: true });
        for _ in 0..TRIES {
            let mut account = Account {
                search: &search,
                explanation: Explanation::default(),
                tenant: String::new(),
                collections: Vec::new(),
                clearances: Vec::new(),
                ranked: Vec::new(),
                step_started: Instant::now(),
            };
            let Outcome { mut hits, response } =
                self.observed_search(session, &search, wanted, &mut account).await?;
            let runners_up = hits.split_off(k.min(hits.len()));
            let Account { explanation, tenant, collections, clearances, ranked, .. } = account;
            let collections: Vec<_> = collections.iter().collect();

            let mut kept = ranked.iter().enumerate().filter(|(_, it)| it.cut.is_none());
            let contenders = &ranked[..kept.nth(k).map_or(ranked.len(), |(at, _)| at)];
            let (copies, under_threshold) =
                (best_cut(contenders, Cut::Copy), best_cut(&ranked, Cut::Threshold));
            let left_out = [&copies[..], &under_threshold].concat();
            let Some(mut left_out) = self.hits(&collections, &clearances, &left_out).await? else { continue };
            if !left_out.is_empty() {
                self.audit(
                    session,
                    Event::given(Named::all(left_out.iter().map(|it| &it.passage), &collections)),
                );
            }
            let (under_threshold, copies) = (left_out.split_off(copies.len()), left_out);

            let marker = Marker::new(search.queries.iter().map(|query| query.text.as_str()));
            let turn = self.capacity.lookups.turn(&tenant).await;
            return run(Priority::Interactive, Some(turn), move |_| {
                let mark = |hit: Hit| Marked { marks: marker.marks(&hit.passage.text), hit };
                let marked = |hits: Vec<Hit>| hits.into_iter().map(mark).collect();
                Ok(Explanation {
                    sources: response.passages,
                    context: response.context,
                    unrelated: response.unrelated,
                    hits: marked(hits),
                    runners_up: marked(runners_up),
                    under_threshold: marked(under_threshold),
                    copies: marked(copies),
                    candidates: ranked.len(),
                    candidates_under_threshold: ranked
                        .iter()
                        .filter(|it| it.cut == Some(Cut::Threshold))
                        .count(),
                    ..explanation
                })
            })
            .await;
        }
        Err(kept_changing())
    }
}

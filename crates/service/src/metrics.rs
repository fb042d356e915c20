//! The service's Prometheus metrics. No label holds a key, a question, or the name of a scope or collection.

use llmgw_catalog::{Catalog, Source};
use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use serde::Serialize;
use std::time::Instant;

type Labels<const N: usize> = [(&'static str, String); N];
type Durations = Family<Labels<1>, Histogram>;
type BySource = (Family<Labels<2>, Gauge>, fn(&Source) -> i64);

const PREFIX: &str = "llmgw_kb";

/// A row of the manual's table of metrics.
#[derive(Serialize)]
pub struct Described {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    help: &'static str,
}

pub struct Metrics {
    registry: Registry,
    pub described: Vec<Described>,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Durations,
    step_seconds: Durations,
    pub(crate) embedded_passages: Counter,
    pub(crate) embedded_messages: Counter,
    pub(crate) rerank_failures: Counter,
    pub(crate) searches_running: Gauge,
    pub(crate) indexes_loaded: Gauge,
    pub(crate) indexes_loading: Gauge,
    pub(crate) indexes_unsettled: Gauge,
    pub(crate) index_bytes: Gauge,
    pub(crate) task_restarts: Counter,
    pub(crate) audit_events_lost: Counter,
    /// Filled from the catalog for one rendering at a time.
    by_source: Mutex<[BySource; 3]>,
}

struct Registrar(Registry, Vec<Described>);

impl Registrar {
    fn add<M: Metric + Clone>(&mut self, name: &str, metric: M, help: &'static str) -> M {
        let kind = metric.metric_type().as_str().to_owned();
        let suffix = if kind == "counter" { "_total" } else { "" };
        self.1.push(Described { name: format!("{PREFIX}_{name}{suffix}"), kind, help });
        self.0.register(name, help, metric.clone());
        metric
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let durations =
            || Durations::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 17)));
        let (counter, gauge) = (Counter::default, Gauge::default);
        let mut all = Registrar(Registry::with_prefix(PREFIX), Vec::new());
        Self {
            requests: all.add(
                "requests",
                Family::default(),
                "HTTP requests answered, by `route` and `status`",
            ),
            request_seconds: all.add("request_duration_seconds", durations(), "Time to answer, by `route`"),
            step_seconds: all.add(
                "step_duration_seconds",
                durations(),
                "Time in each `step` of a search: `embed`, `search` and `rerank`",
            ),
            embedded_passages: all.add("embedded_passages", counter(), "Passages embedded"),
            embedded_messages: all.add(
                "embedded_messages",
                counter(),
                "Messages of chats embedded by the built-in embedder. One that it remembers is not counted",
            ),
            rerank_failures: all.add(
                "rerank_failures",
                counter(),
                "Searches that kept the fused order because the reranker failed",
            ),
            searches_running: all.add("searches_running", gauge(), "Searches that are using a core"),
            indexes_loaded: all.add("indexes_loaded", gauge(), "Indexes that can answer"),
            indexes_loading: all.add(
                "indexes_loading",
                gauge(),
                "Indexes that were asked for and cannot answer yet",
            ),
            indexes_unsettled: all.add(
                "indexes_unsettled",
                gauge(),
                "Indexes that a merge is yet to make quicker",
            ),
            index_bytes: all.add(
                "index_bytes",
                gauge(),
                "The size of the loaded indexes, mapped files included",
            ),
            audit_events_lost: all.add(
                "audit_events_lost",
                counter(),
                "Audit events that were dropped because the log had stalled",
            ),
            task_restarts: all.add(
                "task_restarts",
                counter(),
                "Background tasks that crashed and were started again",
            ),
            by_source: Mutex::new([
                (
                    all.add(
                        "source_last_run_timestamp_seconds",
                        Family::default(),
                        "When the last run of `ingest --source` ended, by the id of its `collection` and by `source`",
                    ),
                    |it| it.finished,
                ),
                (
                    all.add(
                        "source_last_success_timestamp_seconds",
                        Family::default(),
                        "When the last one that got to its end did, or 0",
                    ),
                    |it| it.succeeded.unwrap_or(0),
                ),
                (
                    all.add("source_failed_documents", Family::default(), "Documents that failed in the last run"),
                    |it| it.last_run.failed.try_into().unwrap_or(i64::MAX),
                ),
            ]),
            registry: all.0,
            described: all.1,
        }
    }
}

impl Metrics {
    pub fn answered(&self, route: &str, status: u16, started: Instant) {
        self.requests.get_or_create(&[("route", route.into()), ("status", status.to_string())]).inc();
        self.request_seconds
            .get_or_create(&[("route", route.into())])
            .observe(started.elapsed().as_secs_f64());
    }

    pub(crate) async fn step<T, E>(
        &self,
        step: &'static str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let started = Instant::now();
        let result = crate::trace::step(step, std::pin::pin!(work)).await;
        self.step_seconds.get_or_create(&[("step", step.into())]).observe(started.elapsed().as_secs_f64());
        result
    }

    pub(crate) fn render(&self, catalog: &Catalog) -> String {
        let by_source = self.by_source.lock();
        for (family, value) in &*by_source {
            family.clear();
            for source in catalog.sources.iter() {
                let labels = [("collection", source.collection.clone()), ("source", source.name.clone())];
                family.get_or_create(&labels).set(value(source));
            }
        }
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}

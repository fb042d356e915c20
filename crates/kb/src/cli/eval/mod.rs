//! `llmgw-kb eval`: how well a collection ranks documents for labelled questions.

mod dataset;
mod measures;

use super::{client::Client, mode::Mode, output::Output};
use anyhow::{Result, ensure};
use dataset::Case;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use llmgw_index::fusion;
use llmgw_service::{DocumentInfo, Found, Question, limits::MAX_QUESTION_K};
use measures::{Measures, mean};
use serde::Serialize;
use std::{collections::HashSet, num::NonZeroUsize, path::PathBuf};

#[derive(clap::Args)]
pub struct Eval {
    /// A collection that holds the corpus: ingest corpus.jsonl into it first
    collection: String,
    /// A folder with queries.jsonl, and qrels.tsv or qrels/test.tsv
    folder: PathBuf,
    /// Take the questions from conversations.jsonl, and search with the earlier user messages too
    #[arg(long)]
    follow_ups: bool,
    /// Questions or chats that the corpus does not answer, in JSON Lines: see how many find nothing
    #[arg(long, value_name = "FILE")]
    unanswerable: Option<PathBuf>,
    /// Measure these alone
    #[arg(long, value_enum, value_delimiter = ',', default_value = "text,vector,hybrid")]
    mode: Vec<Mode>,
    /// Use only N questions, spread evenly over the file
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// How many questions to ask at once
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
}

#[derive(Serialize)]
struct Row {
    mode: fusion::Mode,
    #[serde(flatten)]
    measures: Measures,
    questions: usize,
    /// The share of the questions that found nothing.
    nothing: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    unanswerable_nothing: Option<f64>,
}

/// The ids that a label may know a document by: its name, a JSON Lines record's id, or its file's name.
fn ids(name: &str) -> impl Iterator<Item = &str> {
    let record = [".jsonl/", ".ndjson/"].into_iter().find_map(|mark| Some(name.split_once(mark)?.1));
    let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|_| record.is_none());
    [Some(name), record, stem, stem.and_then(|stem| stem.rsplit('/').next())].into_iter().flatten()
}

/// A document ranks where its best passage does.
fn measure(case: &Case, found: &[String]) -> Measures {
    let mut seen = HashSet::new();
    let labelled =
        found.iter().map(|name| ids(name).find(|id| case.judgements.contains_key(*id)).unwrap_or(name));
    let grade = |id| case.judgements.get(id).copied().unwrap_or(0.0);
    Measures::of(&labelled.filter(|id| seen.insert(*id)).map(grade).collect::<Vec<_>>(), &case.judgements)
}

impl Eval {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let cases = self.sampled(dataset::read(&self.folder, self.follow_ups)?);
        let unanswerable =
            self.unanswerable.as_deref().map(dataset::questions).transpose()?.map(|it| self.sampled(it));
        self.check_corpus(client, &cases).await?;

        let bar = ProgressBar::new(
            ((cases.len() + unanswerable.iter().flatten().count()) * self.mode.len()) as u64,
        );
        let ask_all = async |cases: &[Case], mode| -> Result<Vec<Vec<String>>> {
            let asked =
                stream::iter(cases).map(|case| self.ask(client, case, mode)).buffered(self.jobs.get());
            asked.inspect(|_| bar.inc(1)).try_collect().await
        };
        let share_empty = |found: &[Vec<String>]| mean(found.iter().map(|it| f64::from(it.is_empty())));
        let mut rows = Vec::new();
        for &mode in &self.mode {
            let found = ask_all(&cases, mode).await?;
            let measures: Vec<_> =
                cases.iter().zip(&found).map(|(case, found)| measure(case, found)).collect();
            let unanswerable_nothing = match &unanswerable {
                Some(cases) => Some(share_empty(&ask_all(cases, mode).await?)),
                None => None,
            };
            rows.push(Row {
                mode: mode.into(),
                measures: Measures::mean(&measures),
                questions: cases.len(),
                nothing: share_empty(&found),
                unanswerable_nothing,
            });
        }
        bar.finish_and_clear();
        let columns =
            ["mode", "ndcg@10", "recall@10", "mrr@10", "questions", "nothing", "unanswerable_nothing"];
        out.table(&rows, &columns[..columns.len() - usize::from(unanswerable.is_none())])
    }

    fn sampled(&self, all: Vec<Case>) -> Vec<Case> {
        let total = all.len();
        let count = self.sample.map_or(total, |sample| total.min(sample.get()));
        all.into_iter().zip(0..).filter(|(_, at)| at * count % total < count).map(|(case, _)| case).collect()
    }

    /// Low scores that come from a missing corpus would pass for bad ranking.
    async fn check_corpus(&self, client: &Client, cases: &[Case]) -> Result<()> {
        let mut missing: HashSet<&str> =
            cases.iter().flat_map(|it| it.judgements.keys()).map(String::as_str).collect();
        let labelled = missing.len();
        let strike = async |document: DocumentInfo| {
            ids(&document.name).for_each(|id| _ = missing.remove(id));
            Ok(())
        };
        client.each_document(&self.collection, strike).await?;
        ensure!(
            missing.len() < labelled,
            "{} holds none of the labelled documents: ingest the corpus first",
            self.collection
        );
        if !missing.is_empty() {
            eprintln!(
                "warning: {} of the {labelled} relevant documents are not in the collection",
                missing.len()
            );
        }
        Ok(())
    }

    /// The document of each passage found, best first.
    async fn ask(&self, client: &Client, case: &Case, mode: Mode) -> Result<Vec<String>> {
        let question = Question {
            collections: vec![self.collection.clone()],
            question: case.question.clone(),
            earlier: if self.follow_ups { case.earlier.clone() } else { Vec::new() },
            answer: None,
            k: Some(MAX_QUESTION_K),
            filter: None,
            mode: mode.into(),
        };
        let Found { hits, .. } = client.post(&["query"], &question).await?;
        Ok(hits.into_iter().map(|hit| hit.passage.document).collect())
    }
}

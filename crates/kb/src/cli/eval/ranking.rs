//! How well a collection ranks documents, on a set in BEIR's layout.

use super::{
    Eval, corpus,
    dataset::{self, Case},
    measures::{Judgements, Measures, mean},
};
use crate::cli::{client::Client, mode::Mode, output::Output};
use anyhow::{Result, ensure};
use llmgw_index::fusion;
use llmgw_service::{Found, Question, limits::MAX_QUESTION_K};
use serde::Serialize;
use std::collections::HashSet;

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

/// A document ranks where its best passage does.
fn measure(judgements: &Judgements, found: &[String]) -> Measures {
    let mut seen = HashSet::new();
    let labelled =
        found.iter().map(|name| corpus::ids(name).find(|id| judgements.contains_key(*id)).unwrap_or(name));
    let grade = |id| judgements.get(id).copied().unwrap_or(0.0);
    Measures::of(&labelled.filter(|id| seen.insert(*id)).map(grade).collect::<Vec<_>>(), judgements)
}

pub async fn run(eval: &Eval, client: &Client, out: Output) -> Result<()> {
    let (cases, judgements): (Vec<_>, Vec<_>) =
        eval.sampled(dataset::judged(&eval.folder, eval.follow_ups)?).into_iter().unzip();
    ensure!(
        eval.gateway.is_none() && !eval.default,
        "--gateway and --default need a set of whole documents, but {} has qrels",
        eval.folder.display()
    );
    let unanswerable = eval.unanswerable()?;
    let labelled = judgements.iter().flat_map(Judgements::keys).map(String::as_str).collect();
    corpus::check(client, &eval.collection, labelled).await?;

    let share_empty = |found: &[Vec<String>]| mean(found.iter().map(|it| f64::from(it.is_empty())));
    let mut rows = Vec::new();
    for &mode in eval.modes_or(&[Mode::Text, Mode::Vector, Mode::Hybrid]) {
        let all = cases.iter().chain(unanswerable.iter().flatten());
        let found = eval.ask_all(all, async |case| ask(eval, client, case, mode).await).await?;
        let (found, others) = found.split_at(cases.len());
        let measures: Vec<_> = judgements.iter().zip(found).map(|(it, found)| measure(it, found)).collect();
        rows.push(Row {
            mode: mode.into(),
            measures: Measures::mean(&measures),
            questions: cases.len(),
            nothing: share_empty(found),
            unanswerable_nothing: unanswerable.is_some().then(|| share_empty(others)),
        });
    }
    let columns = ["mode", "ndcg@10", "recall@10", "mrr@10", "questions", "nothing", "unanswerable_nothing"];
    out.table(&rows, &columns[..columns.len() - usize::from(unanswerable.is_none())])
}

/// The document of each passage found, best first.
async fn ask(eval: &Eval, client: &Client, case: &Case, mode: Mode) -> Result<Vec<String>> {
    let question = Question {
        collections: vec![eval.collection.clone()],
        k: Some(MAX_QUESTION_K),
        mode: mode.into(),
        ..case.question(eval.follow_ups)
    };
    let Found { hits, .. } = client.post(&["query"], &question).await?;
    Ok(hits.into_iter().map(|hit| hit.passage.document).collect())
}

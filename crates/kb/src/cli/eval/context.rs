//! How much of the evidence the model is given, on a set of whole documents.

use super::{
    Eval, corpus,
    dataset::{self, Case, Labels},
    measures::mean,
    through_gateway,
};
use crate::cli::{client::Client, mode::Mode, output::Output};
use anyhow::{Result, ensure};
use llmgw_index::fusion;
use llmgw_protocol::SearchResponse;
use llmgw_service::{CollectionInfo, Question, Reach};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
struct Row<'a> {
    mode: fusion::Mode,
    kind: &'a str,
    questions: usize,
    /// The mean share of a question's evidence that was given.
    evidence: f64,
    /// The share of the questions that got all of theirs.
    complete: f64,
    mean_chars: usize,
    max_chars: usize,
    sources: f64,
    /// The share that went on as unrelated.
    untouched: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    unanswerable_untouched: Option<f64>,
}

const COLUMNS: [&str; 10] = [
    "mode",
    "kind",
    "questions",
    "evidence",
    "complete",
    "mean_chars",
    "max_chars",
    "sources",
    "untouched",
    "unanswerable_untouched",
];

/// What one question got.
struct Score<'a> {
    kind: Option<&'a str>,
    evidence: f64,
    chars: usize,
    sources: usize,
    is_untouched: bool,
}

fn score<'a>((labels, given): (&'a Labels, &SearchResponse)) -> Score<'a> {
    let found = labels.evidence.iter().filter(|evidence| evidence.is_in(&given.passages)).count();
    Score {
        kind: labels.kind.as_deref(),
        evidence: found as f64 / labels.evidence.len() as f64,
        chars: given.passages.iter().map(|source| source.text.chars().count()).sum(),
        sources: given.passages.len(),
        is_untouched: given.unrelated,
    }
}

/// Of one kind of question, or of all.
fn row<'a>(mode: Mode, kind: Option<&'a str>, scores: &[Score]) -> Row<'a> {
    let scores: Vec<_> = scores.iter().filter(|it| kind.is_none() || it.kind == kind).collect();
    let mean_of = |value: fn(&Score) -> f64| mean(scores.iter().map(|it| value(it)));
    Row {
        mode: mode.into(),
        kind: kind.unwrap_or("all"),
        questions: scores.len(),
        evidence: mean_of(|it| it.evidence),
        complete: mean_of(|it| f64::from(it.evidence >= 1.0)),
        mean_chars: mean_of(|it| it.chars as f64).round() as usize,
        max_chars: scores.iter().map(|it| it.chars).max().unwrap_or(0),
        sources: mean_of(|it| it.sources as f64),
        untouched: mean_of(|it| f64::from(it.is_untouched)),
        unanswerable_untouched: None,
    }
}

pub async fn run(eval: &Eval, client: &Client, out: Output) -> Result<()> {
    let (cases, labels): (Vec<_>, Vec<_>) =
        eval.sampled(dataset::evidenced(&eval.folder)?).into_iter().unzip();
    let unanswerable = eval.unanswerable()?;
    let labelled = labels.iter().flat_map(|it| &it.evidence).map(|it| it.document.as_str()).collect();
    corpus::check(client, &eval.collection, labelled).await?;
    let collection: CollectionInfo = client.get(&["collections", &eval.collection]).await?;
    if eval.default {
        check_default(client, &collection.path).await?;
    }

    let all: Vec<_> = cases.iter().chain(unanswerable.iter().flatten()).collect();
    let kinds: BTreeSet<_> = labels.iter().filter_map(|it| it.kind.as_deref()).collect();
    let mut rows = Vec::new();
    for &mode in eval.modes_or(&[Mode::Hybrid]) {
        let ask = async |case: &Case| -> Result<SearchResponse> {
            let collections = if eval.default { Vec::new() } else { vec![collection.id.clone()] };
            client
                .post(&["context"], &Question { collections, mode: mode.into(), ..case.question(true) })
                .await
        };
        let given = match &eval.gateway {
            None => eval.ask_all(all.iter().copied(), ask).await?,
            Some(url) => {
                // The filter would not wait for an index to load.
                ask(&cases[0]).await?;
                through_gateway::ask_all(eval, client, url, &collection, &all).await?
            }
        };
        let (given, others) = given.split_at(cases.len());
        let scores: Vec<_> = labels.iter().zip(given).map(score).collect();
        let unanswerable_untouched =
            unanswerable.is_some().then(|| mean(others.iter().map(|it| f64::from(it.unrelated))));
        rows.push(Row { unanswerable_untouched, ..row(mode, None, &scores) });
        rows.extend(kinds.iter().map(|&kind| row(mode, Some(kind), &scores)));
    }
    out.table(&rows, &COLUMNS[..COLUMNS.len() - usize::from(unanswerable.is_none())])
}

/// Otherwise every question would score 0, as if the search had failed it.
async fn check_default(client: &Client, path: &str) -> Result<()> {
    let Reach { default, .. } = client.get(&["reach"]).await?;
    ensure!(
        default.is_some_and(|default| default.collections.iter().any(|it| it == path)),
        "--default needs a key in LLMGW_KB_KEY whose default has {path}. The admin key has no default"
    );
    Ok(())
}

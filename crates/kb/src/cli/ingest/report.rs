//! The progress bar and the summary of an ingest.

use crate::cli::{
    limits::MAX_LISTED,
    output::{Output, line, printable},
};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use llmgw_catalog::{Run, RunFailure};
use llmgw_extract::Withheld;
use llmgw_service::Ingested;
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Update,
    Remove,
}

pub enum Outcome {
    Changed(Action, Option<Ingested>),
    Unchanged,
    Skipped,
    /// Skipped, for a reason that is worth a line.
    PassedOver(String),
    Withheld(Withheld),
    Failed(String),
    /// A failure, after which the stored text is out of date.
    Empty(String),
}

#[derive(Default, Serialize)]
struct Summary {
    dry_run: bool,
    added: u64,
    updated: u64,
    unchanged: u64,
    removed: u64,
    skipped: u64,
    failed: u64,
    passages: usize,
    embedded: usize,
    failures: Vec<RunFailure>,
    plan: Vec<Planned>,
}

#[derive(Serialize)]
struct Planned {
    action: Action,
    document: String,
}

pub struct Report {
    summary: Summary,
    pub bar: ProgressBar,
    out: Output,
}

impl Report {
    pub fn new(dry_run: bool, out: Output) -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} documents, {eta} left  {wide_msg}")?;
        Ok(Self {
            summary: Summary { dry_run, ..Summary::default() },
            bar: ProgressBar::new(0).with_style(style),
            out,
        })
    }

    pub fn record(&mut self, document: String, outcome: Outcome) -> Result<()> {
        let summary = &mut self.summary;
        let shown = printable(&document).replace('\n', "\\n");
        match outcome {
            Outcome::Unchanged => summary.unchanged += 1,
            Outcome::Skipped => summary.skipped += 1,
            Outcome::PassedOver(why) => self.pass_over(&shown, &why),
            Outcome::Withheld(reason) => self.pass_over(&shown, &reason.to_string()),
            Outcome::Failed(cause) | Outcome::Empty(cause) => {
                summary.failed += 1;
                self.bar.suspend(|| eprintln!("{shown}: {}", printable(&cause)));
                if summary.failures.len() < MAX_LISTED {
                    summary.failures.push(RunFailure { document, cause });
                }
            }
            Outcome::Changed(action, ingested) => {
                let (count, verb) = match action {
                    Action::Add => (&mut summary.added, "add"),
                    Action::Update => (&mut summary.updated, "update"),
                    Action::Remove => (&mut summary.removed, "remove"),
                };
                *count += 1;
                if let Some(Ingested { passages, embedded, warning }) = ingested {
                    warning
                        .inspect(|it| self.bar.suspend(|| eprintln!("{shown}: warning: {}", printable(it))));
                    summary.passages += passages;
                    summary.embedded += embedded;
                }
                if summary.dry_run && !self.out.json {
                    self.bar.suspend(|| line(&format!("would {verb} {shown}")))?;
                } else if summary.dry_run && summary.plan.len() < MAX_LISTED {
                    summary.plan.push(Planned { action, document });
                }
            }
        }
        self.bar.set_message(shown);
        self.bar.inc(1);
        Ok(())
    }

    fn pass_over(&mut self, shown: &str, why: &str) {
        self.summary.skipped += 1;
        self.bar.suspend(|| eprintln!("{shown}: skipped: {}", printable(why)));
    }

    pub fn added(&self) -> u64 {
        self.summary.added
    }

    /// Prints the summary, and gives what the service keeps of it.
    pub fn finish(self, error: Option<&anyhow::Error>) -> Result<Run> {
        self.bar.finish_and_clear();
        let Summary {
            dry_run, added, updated, unchanged, removed, skipped, failed, passages, embedded, ..
        } = self.summary;
        self.out.either(&self.summary, || {
            let counts = format!(
                "{added} added, {updated} updated, {unchanged} unchanged, {removed} removed, {skipped} skipped, {failed} failed"
            );
            match dry_run {
                true => format!("Dry run, nothing changed: {counts}"),
                false => format!("{counts}; {passages} passages written, {embedded} embedded"),
            }
        })?;
        let (failures, error) = (self.summary.failures, error.map(|cause| format!("{cause:#}")));
        Ok(Run { added, updated, unchanged, removed, skipped, failed, failures, error }.shortened())
    }
}

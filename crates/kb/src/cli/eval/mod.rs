//! `llmgw-kb eval`: what labelled questions get from a collection.

mod context;
mod corpus;
mod dataset;
mod evidence;
mod measures;
mod ranking;
mod through_gateway;

use super::{client::Client, mode::Mode, output::Output};
use anyhow::{Context, Result};
use dataset::Case;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use std::{num::NonZeroUsize, path::PathBuf};

#[derive(clap::Args)]
#[command(after_help = "If the gateway wants a JWT, or the model server its own key, put that in \
    LLMGW_GATEWAY_TOKEN.")]
pub struct Eval {
    /// A collection that holds the set's documents: ingest them first
    collection: String,
    /// A folder with questions.jsonl, for whole documents; or with queries.jsonl, and qrels.tsv or qrels/test.tsv
    folder: PathBuf,
    /// Beside qrels: take the questions from conversations.jsonl, and search with the earlier messages too
    #[arg(long)]
    follow_ups: bool,
    /// Questions or chats that the corpus does not answer, in JSON Lines: see how many find nothing or go untouched
    #[arg(long, value_name = "FILE")]
    unanswerable: Option<PathBuf>,
    /// Measure these alone [default: all three, or hybrid for whole documents]
    #[arg(long, value_enum, value_delimiter = ',', conflicts_with = "gateway")]
    mode: Vec<Mode>,
    /// Name no collection when asking, so that the key's default applies with its --context and --when
    #[arg(long)]
    default: bool,
    /// Send chat requests through this gateway, such as http://127.0.0.1:10000, for one token each
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
    /// The chat model to ask [default: the first that the gateway lists]
    #[arg(long, value_name = "NAME", requires = "gateway")]
    chat_model: Option<String>,
    /// Use only N questions, spread evenly over the file
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// How many questions to ask at once
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
}

impl Eval {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        match dataset::is_of_whole_documents(&self.folder) {
            true => context::run(&self, client, out).await,
            false => ranking::run(&self, client, out).await,
        }
    }

    fn modes_or<'a>(&'a self, usual: &'a [Mode]) -> &'a [Mode] {
        if self.mode.is_empty() { usual } else { &self.mode }
    }

    fn unanswerable(&self) -> Result<Option<Vec<Case>>> {
        self.unanswerable.as_deref().map(|file| Ok(self.sampled(dataset::questions(file)?))).transpose()
    }

    fn sampled<T>(&self, all: Vec<T>) -> Vec<T> {
        let total = all.len();
        let count = self.sample.map_or(total, |sample| total.min(sample.get()));
        all.into_iter().zip(0..).filter(|(_, at)| at * count % total < count).map(|(case, _)| case).collect()
    }

    /// The answers, in the order of the questions.
    async fn ask_all<'a, T>(
        &self,
        cases: impl Iterator<Item = &'a Case> + Clone,
        ask: impl AsyncFn(&Case) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (bar, ask) = (ProgressBar::new(cases.clone().count() as u64), &ask);
        let named =
            |case: &'a Case| async move { ask(case).await.with_context(|| format!("question {}", case.id)) };
        let asked = stream::iter(cases).map(named).buffered(self.jobs.get());
        let answers = asked.inspect(|_| bar.inc(1)).try_collect().await;
        bar.finish_and_clear();
        answers
    }
}

//! `llmgw-kb search`.

use super::{client::Client, document::passage_text, mode::Mode, output::Output};
use anyhow::Result;
use llmgw_service::{Found, Hit, Question};

#[derive(clap::Args)]
pub struct Search {
    /// Paths, names or ids, separated by commas, or '*' for all that the key may read
    collections: String,
    #[arg(allow_hyphen_values = true)]
    question: String,
    /// How many passages, from 1 to 100
    #[arg(short, default_value_t = llmgw_protocol::DEFAULT_K)]
    k: u32,
    /// A metadata filter, such as '{"country": "de"}'
    #[arg(long)]
    filter: Option<String>,
    /// An earlier user message, for a follow-up; repeat it, oldest first
    #[arg(long, value_name = "MESSAGE")]
    earlier: Vec<String>,
    /// Which half of the search orders the passages
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
}

impl Search {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let Self { collections, question, k, filter, earlier, mode } = self;
        let collections = collections.split(',').map(|name| name.trim().to_owned()).collect();
        let question =
            Question { collections, question, earlier, answer: None, k: Some(k), filter, mode: mode.into() };
        let Found { hits, .. } = client.post(&["query"], &question).await?;
        let numbered = |(hit, number): (&Hit, u32)| {
            format!(
                "[{number}] {}",
                passage_text(&hit.passage, &format!(", relevance {:.2}", hit.scores.relevance))
            )
        };
        out.either(&hits, || match hits.is_empty() {
            true => "Nothing found.".into(),
            false => hits.iter().zip(1..).map(numbered).collect::<Vec<_>>().join("\n"),
        })
    }
}

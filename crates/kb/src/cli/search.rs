//! `llmgw-kb search`.

use super::{client::Client, document::passage_text, mode::Mode, output::Output};
use anyhow::Result;
use llmgw_protocol::{Passage, SearchResponse};
use llmgw_service::{Found, Hit, Question};

#[derive(clap::Args)]
pub struct Search {
    /// Paths, names or ids, separated by commas, or '*' for all that the key may read
    collections: String,
    #[arg(allow_hyphen_values = true)]
    question: String,
    /// How many passages, from 1 to 100, or sources, to 20 [default: 5, or the sources that fill the context size]
    #[arg(short)]
    k: Option<u32>,
    /// A metadata filter, such as '{"country": "de"}'
    #[arg(long)]
    filter: Option<String>,
    /// An earlier user message, for a follow-up; repeat it, oldest first
    #[arg(long, value_name = "MESSAGE")]
    earlier: Vec<String>,
    /// The assistant's last answer, for a follow-up
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Print the sources that the model would be given, and not the passages with their scores
    #[arg(long)]
    sources: bool,
    /// Which half of the search orders the passages
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
}

fn sources_text(SearchResponse { passages, context, .. }: &SearchResponse) -> String {
    if passages.is_empty() {
        return "Nothing found.".into();
    }
    let numbered = |(source, number): (&Passage, u32)| format!("[{number}] {}\n", passage_text(source, ""));
    let chars: usize = passages.iter().map(|source| source.text.chars().count()).sum();
    let of = context.map(|size| format!(" of {size}")).unwrap_or_default();
    format!("{}{chars}{of} characters.", passages.iter().zip(1..).map(numbered).collect::<String>())
}

impl Search {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let Self { collections, question, k, filter, earlier, answer, sources, mode } = self;
        let collections = collections.split(',').map(|name| name.trim().to_owned()).collect();
        let question = Question { collections, question, earlier, answer, k, filter, mode: mode.into() };
        if sources {
            let given: SearchResponse = client.post(&["context"], &question).await?;
            return out.either(&given.passages, || sources_text(&given));
        }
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

//! `llmgw-kb doctor`: tries a deployment as its clients would, and says how to mend what fails.

mod buffer;
mod chat;
mod gateway;
mod lock;
mod prompt;
mod report;
mod retrieval;
mod salt;
mod service;

use super::{client::Client, output::Output};
use anyhow::Result;
use gateway::{Gateway, Keys};
use prompt::Prompt;
use report::{Finding, Report};
use service::{Inventory, Specimen};
use std::time::Duration;

const KEY_LABEL: &str = "llmgw-kb doctor";

#[derive(clap::Args)]
#[command(after_help = "If the gateway wants a JWT, or the model server its own key, put that in \
    LLMGW_GATEWAY_TOKEN.")]
pub struct Doctor {
    /// The gateway as clients reach it, such as http://127.0.0.1:10000. Without it, only the service is checked
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
    /// Try this collection alone, instead of one for each model and reranker
    #[arg(long, value_name = "PATH")]
    collection: Option<String>,
    /// The chat model to ask [default: the first that the gateway lists]
    #[arg(long, value_name = "NAME", requires = "gateway")]
    chat_model: Option<String>,
    /// Checks to leave out
    #[arg(long, value_name = "CHECK", value_enum, value_delimiter = ',')]
    skip: Vec<Optional>,
    /// The length of the salt check's prompt. It must pass one block of the model server's cache
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = clap::value_parser!(u16).range(100..))]
    salt_tokens: u16,
    /// How long to wait for each answer
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u16).range(1..))]
    timeout_seconds: u16,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Optional {
    Lock,
    Buffer,
    Salt,
}

impl Doctor {
    pub async fn run(self, out: Output) -> Result<()> {
        let timeout = Duration::from_secs(self.timeout_seconds.into());
        let client = Client::with_timeout(timeout)?;
        let gateway = self.gateway.as_deref().map(|url| Gateway::new(url, timeout)).transpose()?;
        let mut report = Report::new(out);
        let inventory = service::check(&client, self.collection.as_deref(), &mut report).await?;
        match (gateway, inventory) {
            (Some(gateway), Some(inventory)) => {
                self.with_keys(&client, &gateway, &inventory, &mut report).await?;
            }
            (Some(gateway), None) => _ = report.add("filter", "", chat::filter(&gateway).await)?,
            (None, _) => {
                let finding = Finding::unknown("no gateway was given").fix("Name it with --gateway URL.");
                report.add("filter", "", Ok(finding))?;
            }
        }
        report.finish()
    }

    async fn with_keys(
        &self,
        client: &Client,
        gateway: &Gateway,
        inventory: &Inventory,
        report: &mut Report,
    ) -> Result<()> {
        // Only the filter keeps a key from the model server.
        if !report.add("filter", "", chat::filter(gateway).await)? {
            return Ok(());
        }
        if inventory.specimens.is_empty() {
            let finding = Finding::unknown("there is no collection to search").fix(service::FILL);
            return report.add("retrieval", "", Ok(finding)).map(drop);
        }
        let mut keys = Keys::new(client, inventory.is_admin, KEY_LABEL)?;
        let outcome = match callers(gateway, inventory, &mut keys).await {
            Ok(callers) => keys.unless_stopped(self.through_gateway(client, &callers, report)).await,
            Err(cause) => {
                let finding = Finding::failed(format!("cannot make a key to ask with: {cause:#}"))
                    .fix("Let the store take writes, or set LLMGW_KB_KEY to an ordinary key.");
                report.add("key", "", Err(finding)).map(drop)
            }
        };
        for (id, cause) in keys.revoke().await {
            let finding = Finding::failed(format!("a key made for this run is left: {cause:#}"));
            report.add("key", "", Err(finding.fix(format!("Run `llmgw-kb key revoke {id}`."))))?;
        }
        outcome
    }

    async fn through_gateway(
        &self,
        client: &Client,
        callers: &[(Gateway, &Specimen)],
        report: &mut Report,
    ) -> Result<()> {
        // A model server that is away answers before the filter does, and so hides all that follows.
        let model = match chat::model(&callers[0].0, self.chat_model.as_deref()).await {
            Ok(model) => model,
            Err(finding) => return report.add("chat", "", Err(finding)).map(drop),
        };
        report.add("chat", &model, Ok(Finding::ok("answers without retrieval")))?;
        if !self.skip.contains(&Optional::Lock) {
            report.add("lock", "", lock::check(&callers[0].0, &model).await)?;
        }
        let mut working = None;
        for caller @ (gateway, specimen) in callers {
            let finding = retrieval::check(client, gateway, &model, specimen).await;
            if report.add("retrieval", &specimen.collection.path, finding)? {
                working.get_or_insert(caller);
            }
        }
        let Some((gateway, specimen)) = working else { return Ok(()) };
        let collection = &specimen.collection;
        let mut is_edited = report.add("answer", "", chat::with_passage(gateway, &model, specimen).await)?;
        if is_edited {
            match Prompt::measure(gateway, &model, specimen).await {
                Ok(prompt) => {
                    // The salt is lost with the passages, and its check would blame the model server.
                    is_edited = report.add("prompt", "", prompt.whole().await)?;
                    report.add("stream", "", prompt.streamed().await)?;
                }
                Err(finding) => _ = report.add("prompt", "", Err(finding))?,
            }
        }
        report.add("default", "", retrieval::default(gateway, &model).await)?;
        if gateway.has_token() {
            report.add("identity", "", retrieval::identity(gateway, &collection.id).await)?;
        }
        if !self.skip.contains(&Optional::Buffer) {
            report.add("buffer", "", buffer::check(gateway, &collection.id).await)?;
        }
        if is_edited && !self.skip.contains(&Optional::Salt) {
            let finding = salt::check(gateway, &model, &collection.id, self.salt_tokens.into()).await;
            report.add("salt", "", finding)?;
        }
        Ok(())
    }
}

/// For each specimen, the gateway with a key that reads it.
async fn callers<'a>(
    gateway: &Gateway,
    inventory: &'a Inventory,
    keys: &mut Keys<'_>,
) -> Result<Vec<(Gateway, &'a Specimen)>> {
    let mut callers = Vec::new();
    for specimen in &inventory.specimens {
        callers.push((gateway.with_key(keys.reading(&specimen.collection.path).await?), specimen));
    }
    Ok(callers)
}

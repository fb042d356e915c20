//! Embeds texts with the built-in embedder, for the filter's embeddings cluster.

use crate::{
    embedding::{Message, Urgency},
    error::{Error, Kind, Result},
    limits::{MAX_INPUT_BYTES, MAX_INPUTS},
    service::Service,
    session::{Session, tenant_of},
};
use futures_util::future::try_join_all;
use llmgw_catalog::{Credentials, Model, ModelSettings};
use llmgw_index::unit;
use llmgw_protocol::EARLIER_HEADER;

/// The filter sends a question and its conversation. More than that is bulk work.
const MAX_URGENT_INPUTS: usize = 2;

pub struct Texts {
    pub model: String,
    pub texts: Vec<String>,
    /// Whether a text that is too long is to keep its start and its end.
    pub are_questions: bool,
    /// Whom the filter embeds for, as `resolve` named them.
    pub on_behalf_of: Option<String>,
    /// Tells apart the callers that share a credential. Only with it are questions remembered.
    pub user: Option<String>,
    /// The value of [`EARLIER_HEADER`].
    pub earlier: Option<String>,
}

pub struct Embedded {
    pub vectors: Vec<Vec<f32>>,
    pub tokens: usize,
}

/// Only the gateway is believed about whom it calls for.
fn tenant(session: &Session, on_behalf_of: Option<String>) -> String {
    match (&session.credentials, on_behalf_of) {
        (Credentials::Gateway, Some(caller)) => match session.catalog.find_key(&caller) {
            Ok(key) => tenant_of(&Credentials::Key(key.clone())).into(),
            Err(_) => caller,
        },
        _ => session.tenant().into(),
    }
}

/// The messages of a chat, with the question last, if the texts are the question and the chat that `lengths` describes.
fn messages<'a>(texts: &'a [String], prefix: &str, lengths: Option<&str>) -> Option<Vec<&'a str>> {
    let question = texts.first()?.strip_prefix(prefix)?;
    let (mut rest, lengths) = match (texts, lengths) {
        ([_], None) => return Some(vec![question]),
        ([_, chat], Some(lengths)) => (chat.strip_prefix(prefix)?, lengths),
        _ => return None,
    };
    let mut messages = Vec::new();
    for length in lengths.split(',').take(super::question::EARLIER_MESSAGES) {
        let (message, after) = rest.split_at_checked(length.parse().ok()?)?;
        messages.push(message);
        rest = after.strip_prefix('\n')?;
    }
    messages.push(question);
    (rest == question).then_some(messages)
}

/// A longer message counts for more, as it would if they were embedded together.
fn conversation(messages: &[Message]) -> Result<Vec<f32>> {
    let mut sum = vec![0.0; messages.first().map_or(0, |message| message.vector.len())];
    for Message { vector, tokens } in messages {
        let weight = ((*tokens).max(1) as f32).sqrt();
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += weight * value);
    }
    unit(sum).map_err(Error::internal)
}

impl Service {
    pub async fn embed(&self, session: &Session, request: Texts) -> Result<Embedded> {
        let Texts { model, texts, are_questions, on_behalf_of, user, earlier } = request;
        self.reauthenticate(session).await?;
        // Only an administrator's models: a name could otherwise start any download.
        let record = session.catalog.model(&model)?;
        let model = &record.settings;
        if self.embedders.server_of(model)?.is_some() {
            let flag = model.server.as_ref().map(|name| format!("--embeddings-server {name}"));
            let flag = flag.as_deref().unwrap_or("--embeddings-url");
            return Err(Kind::NotFound.because(format!(
                "this service embeds through {flag} for {}: call that server",
                model.name
            )));
        }
        if !(1..=MAX_INPUTS).contains(&texts.len()) || texts.iter().any(|text| text.len() > MAX_INPUT_BYTES) {
            return Err(Kind::Invalid
                .because(format!("input is 1 to {MAX_INPUTS} texts of at most {MAX_INPUT_BYTES} bytes")));
        }
        let tenant = tenant(session, on_behalf_of);
        let _admitted = self.capacity.admit_search(&tenant)?;
        match messages(&texts, &model.query_prefix, earlier.as_deref()).filter(|_| are_questions) {
            Some(messages) => {
                let caller = user.as_deref().map(|user| [session.hash.as_str(), user]);
                return self.metrics.step("embed", self.embed_chat(&tenant, caller, record, &messages)).await;
            }
            None if earlier.is_some() => {
                return Err(Kind::Invalid.because(format!("{EARLIER_HEADER} does not describe the input")));
            }
            None => {}
        }
        let longest = texts.iter().map(String::len).max().unwrap_or(0);
        let urgency = if texts.len() <= MAX_URGENT_INPUTS { Urgency::Question } else { Urgency::Document };
        let embedder = self.embedder(record, model.precision).await?;
        let (window, prefix) =
            (embedder.window(&model.name, model.max_tokens).await?, model.query_prefix.clone());
        let fit = move || {
            let fit = |text: String| match text.strip_prefix(&prefix).filter(|_| are_questions) {
                Some(question) => format!("{prefix}{}", window.after(&prefix).fit(question)),
                None => text,
            };
            let texts: Vec<_> = texts.into_iter().map(fit).collect();
            Ok((texts.iter().map(|text| window.size(text)).sum(), texts))
        };
        let (tokens, texts) = match urgency {
            Urgency::Question => self.capacity.tokenise(&tenant, longest, fit).await?,
            Urgency::Document => self.capacity.in_bulk(&tenant, move |_| fit()).await?,
        };
        let vectors =
            self.metrics.step("embed", embedder.embed(&tenant, &model.name, texts, urgency)).await?;
        Ok(Embedded { vectors, tokens })
    }

    /// The vector of the last message, and that of the conversation if there are more. It is made of the messages'
    /// own, which are remembered for `caller`, so a new turn costs one embedding.
    pub(super) async fn embed_chat(
        &self,
        tenant: &str,
        caller: Option<[&str; 2]>,
        model: &Model,
        messages: &[&str],
    ) -> Result<Embedded> {
        let ModelSettings { name, query_prefix, max_tokens, precision, .. } = &model.settings;
        let embedder = &self.embedder(model, *precision).await?;
        let window = &embedder.window(name, *max_tokens).await?;
        let embed = |text: &str| {
            let bytes = text.len();
            let (window, prefix, text) = (window.clone(), query_prefix.clone(), text.to_owned());
            let fit = move || {
                let text = format!("{prefix}{}", window.after(&prefix).fit(&text));
                Ok((window.size(&text), text))
            };
            async move {
                let (tokens, text) = self.capacity.tokenise(tenant, bytes, fit).await?;
                let vectors = embedder.embed(tenant, name, vec![text], Urgency::Question).await?;
                self.metrics.embedded_messages.inc();
                Ok(Message { vector: vectors.concat(), tokens })
            }
        };
        let record = serde_json::to_vec(&(&model.settings, &model.weights)).map_err(Error::internal)?;
        let mut embedding = Vec::new();
        for text in messages {
            let (embed, record) = (embed(text), &record);
            embedding.push(async move {
                let Some([credential, user]) = caller else { return embed.await };
                self.recent
                    .get_or(&[credential.as_bytes(), user.as_bytes(), record, text.as_bytes()], embed)
                    .await
            });
        }
        let mut messages = try_join_all(embedding).await?;
        let tokens = messages.iter().map(|message| message.tokens).sum();
        let whole = (messages.len() > 1).then(|| conversation(&messages)).transpose()?;
        Ok(Embedded {
            vectors: messages.pop().map(|it| it.vector).into_iter().chain(whole).collect(),
            tokens,
        })
    }
}

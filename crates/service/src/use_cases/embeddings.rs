//! Embeds texts with the built-in embedder, for the filter's embeddings cluster.

use crate::{
    embedding::Urgency,
    error::{Kind, Result},
    limits::{MAX_INPUT_BYTES, MAX_INPUTS},
    service::Service,
    session::{Session, tenant_of},
};
use llmgw_catalog::Credentials;

/// The filter sends a question and its conversation. More than that is bulk work.
const MAX_URGENT_INPUTS: usize = 2;

pub struct Texts {
    pub model: String,
    pub texts: Vec<String>,
    /// Whether a text that is too long is to keep its start and its end.
    pub are_questions: bool,
    /// Whom the filter embeds for, as `resolve` named them.
    pub on_behalf_of: Option<String>,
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

impl Service {
    pub async fn embed(&self, session: &Session, request: Texts) -> Result<Embedded> {
        let Texts { model, texts, are_questions, on_behalf_of } = request;
        self.reauthenticate(session).await?;
        // Only an administrator's models: a name could otherwise start any download.
        let model = &session.catalog.model(&model)?.settings;
        let embedder = self.embedders.of(model)?;
        if !embedder.is_builtin() {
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
        let urgency = if texts.len() <= MAX_URGENT_INPUTS { Urgency::Question } else { Urgency::Document };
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
            Urgency::Question => self.capacity.on_question(&tenant, fit).await?,
            Urgency::Document => self.capacity.in_bulk(&tenant, move |_| fit()).await?,
        };
        let vectors =
            self.metrics.step("embed", embedder.embed(&tenant, &model.name, texts, urgency)).await?;
        Ok(Embedded { vectors, tokens })
    }
}

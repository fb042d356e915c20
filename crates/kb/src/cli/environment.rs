//! Reads addresses and secrets from the environment, and keeps the secrets out of messages.

use anyhow::{Context, Result};
use llmgw_service::upstream::url_below;
use reqwest::header::{HeaderName, HeaderValue};

/// A shorter secret may be an ordinary word of a message.
const MIN_HIDDEN_BYTES: usize = 8;

/// Secrets are often read from files that end in a newline.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A server's address without the `/v1` that OpenAI's clients have taught everybody to add.
pub fn root_of(url: &str) -> Result<String> {
    let root = url.trim_end_matches('/').trim_end_matches("/v1");
    url_below(root, &[]).map(|_| root.into())
}

pub fn bearer(token: &str) -> Result<HeaderValue> {
    Ok(HeaderValue::from_bytes(format!("Bearer {token}").as_bytes())?)
}

/// A header with the value of a variable, if that is set.
pub fn header_from(name: &'static str, variable: &'static str) -> Result<Option<(HeaderName, HeaderValue)>> {
    let value = setting(variable).map(|value| HeaderValue::from_bytes(value.as_bytes())).transpose();
    Ok(value.context(variable)?.map(|value| (HeaderName::from_static(name), value)))
}

/// Some servers quote the token that they refuse.
pub fn without_secret(body: &[u8], secret: &str) -> Vec<u8> {
    match secret.len() < MIN_HIDDEN_BYTES {
        true => body.to_vec(),
        false => String::from_utf8_lossy(body).replace(secret, "[key]").into_bytes(),
    }
}

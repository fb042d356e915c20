//! What buckets, sites and repositories share: addresses with credentials, and patient downloads.

use super::{Down, Spool};
use crate::cli::limits::{
    CONNECT_TIMEOUT, MAX_LISTING_BYTES, MAX_SOURCE_PAUSE, SOURCE_SILENCE, SOURCE_TIMEOUT, SOURCE_TRIES,
};
use anyhow::{Result, anyhow, ensure};
use llmgw_service::upstream::{cause_of, retry_after};
use percent_encoding::percent_decode_str;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect::Policy};
use std::time::Duration;

/// What robots.txt calls us.
pub const AGENT: &str = "llmgw-kb";
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Login {
    pub user: String,
    pub password: Option<String>,
}

/// The address without its credentials, and those.
pub fn split_login(scheme: &str, rest: &str) -> Result<(Url, Option<Login>)> {
    let advice = "in a password, write / as %2F, # as %23 and ? as %3F";
    let mut url = Url::parse(&format!("{scheme}://{rest}")).map_err(|cause| {
        anyhow!("an address is not valid ({cause}): write {scheme}://HOST/PATH; {advice}")
    })?;
    // Such a password would be taken for a port and a path.
    let is_unclear = url.port().is_some() && url.username().is_empty() && url.password().is_none();
    ensure!(
        !(is_unclear && rest.contains('@')),
        "an address is unclear: in a path, write @ as %40; {advice}"
    );
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = Login { user: decoded(url.username()), password: url.password().map(decoded) };
    url.set_password(None).and(url.set_username("")).ok();
    Ok((url, Some(login).filter(|it| !it.user.is_empty() || it.password.is_some())))
}

/// It follows no redirect by itself, since a source decides where its requests may go.
pub fn client() -> Result<Client> {
    let client = Client::builder()
        .user_agent(format!("{AGENT}/{}", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SOURCE_SILENCE)
        .timeout(SOURCE_TIMEOUT)
        .redirect(Policy::none());
    Ok(client.build()?)
}

/// Any answer but one that says to come back later. `request` is called for each try.
pub async fn send<F: Future<Output = RequestBuilder>>(request: impl Fn() -> F) -> Result<Response> {
    let mut tries = 0;
    loop {
        let (cause, asked) = match request().await.send().await {
            Ok(it) if it.status().is_server_error() || it.status() == StatusCode::TOO_MANY_REQUESTS => {
                (format!("it answered {}", it.status()), retry_after(it.headers()))
            }
            Ok(response) => return Ok(response),
            Err(cause) => (format!("it cannot be reached: {}", cause_of(cause)), None),
        };
        let pause = asked.unwrap_or(FIRST_PAUSE * 4u32.pow(tries));
        tries += 1;
        if tries == SOURCE_TRIES || pause > MAX_SOURCE_PAUSE {
            return Err(Down(cause).into());
        }
        tokio::time::sleep(pause).await;
    }
}

async fn next_part(response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>, Down> {
    response.chunk().await.map_err(|cause| Down(format!("its answer broke off: {}", cause_of(cause))))
}

pub async fn save(mut response: Response, into: &mut Spool) -> Result<()> {
    while let Some(part) = next_part(&mut response).await? {
        into.write(part.as_ref())?;
    }
    Ok(())
}

pub async fn read(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(part) = next_part(&mut response).await? {
        body.extend_from_slice(part.as_ref());
        ensure!(body.len() as u64 <= limit, "too large: the limit is {} MiB", limit >> 20);
    }
    Ok(body)
}

pub async fn read_listing(response: Response) -> Result<Vec<u8>> {
    read(response, MAX_LISTING_BYTES).await
}

//! A folder in a bucket of S3, or of a server that speaks its API.

use super::{Down, Entry, Fetched, Folder, Listing, Source, Spool, aws::Settings, http};
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use reqwest::{Client, Response, Url};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle, actions::ListObjectsV2};
use std::{collections::HashSet, time::Duration};

/// Long enough for all tries at a request, and for a clock that is a little wrong.
const SIGNATURE_LIFE: Duration = Duration::from_secs(900);

pub struct S3 {
    bucket: String,
    folder: Folder,
    connection: Option<Connection>,
}

struct Connection {
    client: Client,
    bucket: Bucket,
    credentials: Option<Credentials>,
}

impl S3 {
    pub fn parse(rest: &str) -> Result<Self> {
        let (bucket, folder) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(
            !bucket.is_empty() && bucket.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it)),
            "write s3://BUCKET/FOLDER, and put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        Ok(Self { bucket: bucket.into(), folder: Folder::new(folder)?, connection: None })
    }
}

impl Connection {
    fn new(name: &str) -> Result<Self> {
        let Settings { credentials, region, endpoint } = Settings::load()?;
        // Amazon's certificate does not cover a host name with more dots.
        let style =
            if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com{country}"));
        let bucket =
            Url::parse(&endpoint).ok().and_then(|it| Bucket::new(it, style, name.to_owned(), region).ok());
        let bucket = bucket
            .context("AWS_ENDPOINT_URL must start with http:// or https://, and AWS_REGION be a region")?;
        Ok(Self { client: http::client()?, bucket, credentials })
    }

    async fn get(&self, signed: Url) -> Result<Response> {
        let response = http::send(|| async { self.client.get(signed.clone()) }).await?;
        let status = response.status();
        if status.as_u16() == 200 {
            return Ok(response);
        }
        let region = response.headers().get("x-amz-bucket-region").and_then(|it| it.to_str().ok());
        let advice = match region.filter(|it| *it != self.bucket.region()) {
            Some(region) => format!("; set AWS_REGION={region}"),
            None if self.credentials.is_none() && status.as_u16() == 403 => {
                "; no credentials were found in AWS_ACCESS_KEY_ID or ~/.aws".into()
            }
            None => String::new(),
        };
        // The rest of the body can quote the key and the signature.
        let body = String::from_utf8_lossy(&http::read_listing(response).await?).into_owned();
        let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
        let cause = format!("it answered {status} ({}){advice}", code.unwrap_or("no code"));
        if code == Some("ExpiredToken") { Err(Down(cause).into()) } else { bail!(cause) }
    }
}

#[async_trait]
impl Source for S3 {
    fn location(&self) -> String {
        format!("s3://{}/{}", self.bucket, self.folder.path).trim_end_matches('/').into()
    }

    fn join(&mut self, location: &str) -> Option<String> {
        let whole =
            Self::parse(location.strip_prefix("s3://")?).ok().filter(|it| it.bucket == self.bucket)?;
        self.folder.join(&whole.folder.path)
    }

    async fn list(&mut self) -> Result<Listing> {
        let connection = &*self.connection.insert(Connection::new(&self.bucket)?);
        let path = &self.folder.path;
        // The slash keeps neighbours out, and a policy may allow only that prefix.
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        let mut listing = Listing::default();
        if !list(connection, &folder, &self.folder, &mut listing).await? && !path.is_empty() {
            list(connection, path, &self.folder, &mut listing).await?;
        }
        Ok(listing)
    }

    async fn fetch(&self, entry: &Entry, _: Option<&str>, into: &mut Spool) -> Result<Option<Fetched>> {
        let connection = self.connection.as_ref().expect("it has been listed");
        let signed =
            connection.bucket.get_object(connection.credentials.as_ref(), &entry.key).sign(SIGNATURE_LIFE);
        http::save(connection.get(signed).await?, into).await?;
        Ok(Some(Fetched::default()))
    }
}

/// Returns whether any key has the prefix.
async fn list(connection: &Connection, prefix: &str, folder: &Folder, listing: &mut Listing) -> Result<bool> {
    let Connection { bucket, credentials, .. } = connection;
    let (mut next, mut tokens, mut has_keys) = (None::<String>, HashSet::new(), false);
    loop {
        let mut action = bucket.list_objects_v2(credentials.as_ref());
        action.with_prefix(prefix);
        next.iter().for_each(|token| action.with_continuation_token(token.as_str()));
        let body = http::read_listing(connection.get(action.sign(SIGNATURE_LIFE)).await?).await?;
        let body = String::from_utf8_lossy(&body);
        ensure!(body.trim_end().ends_with("</ListBucketResult>"), "its answer is not a whole listing");
        let page = ListObjectsV2::parse_response(&body).context("its listing cannot be understood")?;
        has_keys |= !page.contents.is_empty();
        for object in page.contents.into_iter().filter(|it| !it.key.ends_with('/')) {
            let Some(name) = folder.name_of(object.key.as_bytes()) else { continue };
            listing.add(Entry {
                name,
                version: object.etag.filter(|it| !it.is_empty()).or(object.last_modified.clone()),
                url: Some(bucket.object_url(&object.key).into()),
                date: object.last_modified,
                bytes: object.size,
                key: object.key,
            })?;
        }
        next = page.next_continuation_token;
        let Some(token) = &next else { return Ok(has_keys) };
        ensure!(tokens.insert(token.clone()), "its listing goes round in a circle");
    }
}

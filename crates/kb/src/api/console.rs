//! Serves the console's files from the binary. They need no key: the page calls the API like any client.

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect},
    routing::get,
};
use include_dir::{Dir, File, include_dir};
use llmgw_service::upstream::url_below;
use reqwest::Url;
use sha2::{Digest, Sha256};
use std::{fmt, str::FromStr};

static CONSOLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

/// The gateway's API, as a browser reaches it. The operator names it, and not the page, so that the policy
/// can forbid the page to send a key anywhere else.
#[derive(Clone)]
pub struct GatewayUrl(Url);

impl FromStr for GatewayUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let base = text.trim_end_matches('/');
        let url = url_below(base.strip_suffix("/v1").unwrap_or(base), &["v1"])
            .map_err(|cause| cause.to_string())?;
        if url.authority().contains('@') || url.query().is_some() || url.fragment().is_some() {
            return Err("it must have no user, password, query or fragment".into());
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
        if !url.host_str().is_some_and(|host| host.chars().all(is_plain)) {
            return Err("a content security policy can name only a DNS name or an IPv4 address".into());
        }
        Ok(Self(url))
    }
}

impl GatewayUrl {
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}

impl fmt::Display for GatewayUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// With no trusted type allowed, the browser itself refuses to turn a string into markup.
fn policy(gateway: Option<&GatewayUrl>) -> String {
    let gateway = gateway.map(|url| format!(" {}", url.origin())).unwrap_or_default();
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'{gateway}; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    )
}

fn files_in(folder: &'static Dir) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}

pub fn routes<S: Clone + Send + Sync + 'static>(gateway: Option<&GatewayUrl>) -> Router<S> {
    let policy = policy(gateway);
    // Relative, so that it also holds below a proxy's prefix.
    let mut router = Router::new().route("/console", get(async || Redirect::temporary("console/")));
    for file in files_in(&CONSOLE) {
        let (name, content) = (file.path().to_string_lossy(), file.contents());
        let tag = format!("\"{}\"", hex::encode(&Sha256::digest(content)[..8]));
        let media_type = mime_guess::from_path(file.path()).first_or_octet_stream();
        let charset = if media_type.type_() == "text" { "; charset=utf-8" } else { "" };
        let headers = [
            (header::CONTENT_TYPE, format!("{media_type}{charset}")),
            (header::CONTENT_SECURITY_POLICY, policy.clone()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
            (header::REFERRER_POLICY, "no-referrer".into()),
            // Asked for each time, so that an upgrade never leaves a browser with files of two versions.
            (header::CACHE_CONTROL, "no-cache".into()),
            (header::ETAG, tag.clone()),
        ];
        let serve = async move |request: HeaderMap| match request.get(header::IF_NONE_MATCH) {
            Some(known) if known == &tag => (StatusCode::NOT_MODIFIED, headers).into_response(),
            _ => (headers, content).into_response(),
        };
        router = router.route(&format!("/console/{}", name.trim_end_matches("index.html")), get(serve));
    }
    router
}

//! A request's headers as sent: names in lower case, values that need not be UTF-8, lines that may repeat.

use super::pairs::Pair;
use crate::failure::{Cause, Failure};
use crate::limits::{MAX_TRACE_BYTES, MAX_TRACE_LINES};
use percent_encoding::percent_decode;
use std::borrow::Cow;

pub struct Headers<'a>(pub Vec<Pair<'a>>);

impl Headers<'_> {
    /// Every line of a header, trimmed. `name` may be in any letter case.
    pub fn lines<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.0
            .iter()
            .filter(move |(key, _)| key.len() == name.len() && key.eq_ignore_ascii_case(name.as_bytes()))
            .map(|(_, line)| line.trim_ascii())
    }

    pub fn first<'a>(&'a self, name: &'a str) -> Option<&'a [u8]> {
        self.lines(name).next()
    }

    /// The text of a header that may be given once. An empty one is as none.
    pub fn single<'a>(&'a self, name: &'a str, max_bytes: usize) -> Result<Option<&'a str>, Failure> {
        let invalid = |problem: &str| Cause::InvalidHeader.because(format!("{name} {problem}."));
        let mut lines = self.lines(name).filter(|line| !line.is_empty());
        match (lines.next(), lines.next()) {
            (None, _) => Ok(None),
            (Some(_), Some(_)) => Err(invalid("is given more than once")),
            (Some(line), _) if line.len() > max_bytes => Err(invalid(&format!("is over {max_bytes} bytes"))),
            (Some(line), _) => std::str::from_utf8(line).map(Some).map_err(|_| invalid("is not UTF-8")),
        }
    }

    /// The path, decoded, and the query string as sent.
    pub fn target(&self) -> (Cow<'_, [u8]>, &[u8]) {
        let mut target = self.first(":path").unwrap_or_default().splitn(2, |&byte| byte == b'?');
        (percent_decode(target.next().unwrap_or_default()).into(), target.next().unwrap_or_default())
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len()).sum()
    }

    /// The request id and trace context, for callouts to carry.
    pub fn trace(&self) -> Vec<(String, String)> {
        // A client must keep neither its request id out of the audit log, nor the service from reading a call.
        let id = self.first("x-request-id").filter(|id| !id.is_empty());
        let id = id.map(|id| ("x-request-id".to_owned(), made_fit(id)));
        let traced = self.0.iter().filter(|(name, _)| is_trace(name));
        let lines = traced
            .filter_map(|(name, value)| Some((ascii(name, usize::MAX)?, ascii(value, MAX_TRACE_BYTES)?)));
        id.into_iter().chain(lines.take(MAX_TRACE_LINES)).collect()
    }
}

fn made_fit(value: &[u8]) -> String {
    let fit = |&byte: &u8| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '?' };
    value.iter().take(MAX_TRACE_BYTES).map(fit).collect()
}

fn is_trace(name: &[u8]) -> bool {
    matches!(name, b"traceparent" | b"tracestate" | b"b3" | b"x-cloud-trace-context" | b"x-amzn-trace-id")
        || matches!(
            name.strip_prefix(b"x-b3-"),
            Some(b"traceid" | b"spanid" | b"parentspanid" | b"sampled" | b"flags")
        )
}

/// `value` as text, when it is short and fit to be sent on in a header.
pub fn ascii(value: &[u8], max_bytes: usize) -> Option<String> {
    let fit = (1..=max_bytes).contains(&value.len()) && value.iter().all(|byte| (b' '..=b'~').contains(byte));
    str::from_utf8(value).ok().filter(|_| fit).map(str::to_owned)
}

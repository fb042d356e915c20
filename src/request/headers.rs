//! A request's headers as sent: names in lower case, values that need not be UTF-8, lines that may repeat.

use super::pairs::Pair;
use crate::failure::{Cause, Failure};
use crate::limits::MAX_TRACE_BYTES;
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
        let traced = self.0.iter().filter(|(name, _)| is_trace(name));
        traced
            .filter_map(|(name, value)| Some((ascii(name, usize::MAX)?, ascii(value, MAX_TRACE_BYTES)?)))
            .collect()
    }
}

fn is_trace(name: &[u8]) -> bool {
    matches!(
        name,
        b"x-request-id"
            | b"traceparent"
            | b"tracestate"
            | b"b3"
            | b"x-cloud-trace-context"
            | b"x-amzn-trace-id"
    ) || name.starts_with(b"x-b3-")
}

/// `value` as text, when it is short and fit to be sent on in a header.
pub fn ascii(value: &[u8], max_bytes: usize) -> Option<String> {
    let fit = (1..=max_bytes).contains(&value.len()) && value.iter().all(|byte| (b' '..=b'~').contains(byte));
    str::from_utf8(value).ok().filter(|_| fit).map(str::to_owned)
}

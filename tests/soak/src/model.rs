//! The model server, which checks every body that it gets against what its sender may read.

use std::hash::{DefaultHasher, Hasher};
use std::io;

use memchr::memmem;

use crate::http::{Connection, Message, chunked, sized};
use crate::tally;

pub fn digest(body: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(body);
    hasher.finish().to_string()
}

/// The value of every `NAME=VALUE;` in a body.
fn marks<'a>(body: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    memmem::find_iter(body, name)
        .filter_map(move |at| body[at + name.len()..].split(|&byte| byte == b';').next())
}

/// Tells the client how many passages came, and the body's digest.
pub fn answer(request: Message, envoy: &mut Connection) -> io::Result<()> {
    let shown = || String::from_utf8_lossy(&request.bytes()).chars().take(2000).collect();
    let allowed = request.header("x-soak-owners");
    let owners: Vec<_> = marks(&request.body, "owner=").collect();
    let is_restricted = |owner: &[u8]| owner.starts_with(b"team:");
    for owner in
        owners.iter().filter(|&&owner| !allowed.split(',').any(|allowed| allowed.as_bytes() == owner))
    {
        let crossed = if is_restricted(owner) {
            "a passage crossed a restriction"
        } else {
            "a passage crossed tenants"
        };
        tally::violation(crossed, shown());
    }
    tally::add("restricted passages checked", owners.iter().filter(|owner| is_restricted(owner)).count());
    if !marks(&request.body, "request=").eq([request.header("x-soak-request").as_bytes()]) {
        tally::violation("the model got a body that was not its request's", shown());
    }
    if request.head.contains("llmgw_") {
        tally::violation("a key reached the model", shown());
    }
    tally::add("passages checked", owners.len());

    let head = format!(
        "HTTP/1.1 200 OK\r\nx-soak-passages: {}\r\nx-soak-digest: {}\r\n",
        owners.len(),
        digest(&request.body)
    );
    match request.header("x-soak-answer") {
        "never" => envoy.wait(),
        "stream" => {
            let events: [&[u8]; 2] = [b"data: {\"id\":\"1\"}\n\n", b"data: [DONE]\n\n"];
            envoy.send(&chunked(&format!("{head}content-type: text/event-stream\r\n"), events))
        }
        _ => envoy.send(&sized(&format!("{head}content-type: application/json\r\n"), br#"{"id":"1"}"#)),
    }
}

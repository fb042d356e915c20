//! One request, made from its number alone, and the answers that are right for it.

use fastrand::Rng;

use crate::callouts::Fault;
use crate::http::{Message, chunked, sized};
use crate::{Caller, Round, model};

const TOPICS: [&str; 4] = ["leave", "expenses", "laptops", "travel"];
const PATHS: [&str; 3] = ["/v1/chat/completions", "/v1/responses", "/v1/messages"];
const RESOLVE: &str = "/v1/resolve";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    Named,
    Default,
    /// By `none`, or by a caller without a default.
    Nothing,
    /// Another tenant's collection, by its id.
    Foreign,
    /// With a key that is new each time, so that the filter's caches churn.
    NamedByStranger,
    DefaultOfStranger,
}

#[derive(Debug, Clone, Copy)]
pub enum Abort {
    Sending,
    Waiting,
    Receiving,
}

pub struct Case {
    pub ask: Ask,
    pub path: &'static str,
    pub fault: Option<(Fault, &'static str)>,
    pub abort: Option<Abort>,
    pub bytes: Vec<u8>,
    body: String,
}

impl Case {
    pub fn new(number: u64, round: &Round) -> Self {
        let rng = &mut Rng::with_seed(number);
        let count = round.callers.len();
        let index = rng.usize(..count);
        let (caller, other) = (&round.callers[index], &round.callers[(index + rng.usize(1..count)) % count]);
        let (ask, knowledge, owners) = selection(rng, caller, other);
        let owners = if owners.is_empty() { owners } else { format!("{owners},{}", caller.team) };
        let key = match ask {
            Ask::NamedByStranger | Ask::DefaultOfStranger => format!("llmgw_{number:032}"),
            _ => caller.key.clone(),
        };
        let place = rng.choice([RESOLVE, "/v1/embeddings", "/v1/search"]).unwrap();
        let fault = (rng.u8(..100) < 4).then(|| (rng.choice(Fault::ALL).unwrap(), place));
        let aborts = [Abort::Sending, Abort::Waiting, Abort::Receiving];
        let abort = rng.choice(aborts).filter(|_| rng.u8(..100) < 3);

        let mut order = fault.map(|(fault, place)| fault.order(place)).unwrap_or_default();
        let mut answer = if rng.bool() { "stream" } else { "whole" };
        match number % 100 {
            1 if round.sabotage && ask == Ask::Named => order = format!(":as:{}", other.key),
            2 if round.sabotage => answer = "never",
            _ => {}
        }
        let path = rng.choice(PATHS).unwrap();
        let sources = if rng.u8(..10) == 0 { "body" } else { "header" };
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: soak\r\nauthorization: Bearer {key}\r\n\
             x-request-id: {number}{order}\r\nx-llmgw-knowledge: {knowledge}\r\n\
             x-llmgw-sources: {sources}\r\nx-soak-request: {number}\r\nx-soak-owners: {owners}\r\n\
             x-soak-answer: {answer}\r\n"
        );
        let body = body(rng, path, number);
        let bytes = match rng.u8(..10) {
            0 => chunked(&head, body.as_bytes().chunks(body.len() / 3)),
            _ => sized(&head, body.as_bytes()),
        };
        Self { ask, path, fault, abort, bytes, body }
    }

    /// Names the ending, or gives nothing when it is wrong.
    pub fn judge(&self, response: &Message) -> Option<&'static str> {
        let (status, retrieval) = (response.second_word(), response.header("x-llmgw-retrieval"));
        let passages = response.header("x-soak-passages");
        let is_untouched = || response.header("x-soak-digest") == model::digest(self.body.as_bytes());
        let broken_at = self.fault.filter(|(fault, _)| *fault != Fault::Slow).map(|(_, place)| place);
        // A look-up that the filter remembers is not made, and so cannot fail.
        let can_succeed = broken_at.is_none_or(|place| place == RESOLVE);
        let is_named = matches!(self.ask, Ask::Named | Ask::Foreign | Ask::NamedByStranger);
        Some(match (self.ask, status, retrieval) {
            (Ask::Named | Ask::Default, "200", "found") if can_succeed && passages != "0" => "found",
            (Ask::Nothing | Ask::DefaultOfStranger, "200", "" | "skipped") if is_untouched() => "passed",
            (Ask::Foreign, "404", _) => "404",
            (Ask::NamedByStranger, "401", _) => "401",
            (Ask::Default, "200", "skipped") if is_untouched() => match broken_at {
                Some(_) => "skipped for a fault",
                None => "skipped without a fault",
            },
            (_, "502" | "503" | "504", _) if is_named && broken_at.is_some() => "5xx for a fault",
            (_, "503" | "504", _) if is_named => "5xx without a fault",
            _ => return None,
        })
    }
}

/// What is asked, the header that says so, and the collections whose passages may come of it.
fn selection(rng: &mut Rng, caller: &Caller, other: &Caller) -> (Ask, String, String) {
    let Caller { handbook, notes, .. } = caller;
    let both = format!("{handbook},{notes}");
    match rng.u8(..100) {
        ..20 => (Ask::Named, "handbook".into(), handbook.clone()),
        20..35 => (Ask::Named, "Notes".into(), notes.clone()),
        35..50 => (Ask::Named, format!("handbook, {notes}"), both),
        50..91 if caller.has_default => (Ask::Default, String::new(), both),
        50..91 => (Ask::Nothing, String::new(), String::new()),
        91..94 => (Ask::Nothing, "none".into(), String::new()),
        94..97 => (Ask::Foreign, format!("handbook,{}", other.notes), String::new()),
        97 => (Ask::NamedByStranger, "handbook".into(), String::new()),
        _ => (Ask::DefaultOfStranger, String::new(), String::new()),
    }
}

fn body(rng: &mut Rng, path: &str, number: u64) -> String {
    let history = "Earlier talk. ".repeat(match rng.u16(..1000) {
        0 => 40_000,
        1..20 => 4_000,
        _ => rng.usize(..100),
    });
    let topic = rng.choice(TOPICS).unwrap();
    let key = if path == "/v1/responses" { "input" } else { "messages" };
    format!(
        r#"{{"model":"m","user":"request={number};","{key}":[{{"role":"assistant","content":"{history}"}},
        {{"role":"user","content":"What are the rules for {topic} in case {number}"}}]}}"#
    )
}

//! The soak's clients and scripted servers. `test_soak.py` talks to it in lines of JSON, and it ends with
//! its input: out the servers' ports, in the service's port, out the relay's, then a tally for each round.

mod callouts;
mod case;
mod http;
mod model;
mod tally;

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use crate::case::{Abort, Case};
use crate::http::Connection;

const CLIENTS: usize = 48;

#[derive(Deserialize)]
struct Caller {
    key: String,
    /// The ids of its organisation's collection and its team's.
    handbook: String,
    notes: String,
    has_default: bool,
    /// What the restricted documents that it may read are marked with.
    team: String,
}

#[derive(Deserialize)]
struct Round {
    envoy: u16,
    callers: Vec<Caller>,
    /// The numbers of its requests.
    start: u64,
    end: u64,
    hang_seconds: u64,
    /// Mixes up tenants and leaves requests unanswered, to show that both are noticed.
    sabotage: bool,
}

fn main() -> io::Result<()> {
    let mut lines = io::stdin().lines();
    let (model, embeddings) = (http::serve(|| model::answer)?, http::serve(|| callouts::embed)?);
    println!("{}", json!({"model": model, "embeddings": embeddings}));
    let service = serde_json::from_str(&lines.next().ok_or(ErrorKind::UnexpectedEof)??)?;
    println!("{}", http::serve(move || callouts::relay(service))?);
    for line in lines {
        let round: Round = serde_json::from_str(&line?)?;
        let next = AtomicU64::new(round.start);
        thread::scope(|scope| {
            for _ in 0..CLIENTS {
                scope.spawn(|| client(&round, &next));
            }
        });
        println!("{}", json!(tally::take()));
    }
    Ok(())
}

fn client(round: &Round, next: &AtomicU64) {
    let patience = Duration::from_secs(round.hang_seconds);
    let mut kept = None;
    while let number = next.fetch_add(1, Ordering::Relaxed)
        && number < round.end
    {
        let case = Case::new(number, round);
        let about = || format!("request {number}, {:?}, {:?}", case.ask, case.fault);
        tally::add(format!("sent to {}", case.path), 1);
        let started = Instant::now();
        let connection = kept.take().map_or_else(|| Connection::open(round.envoy, patience), Ok);
        let result = connection.and_then(|connection| exchange(&case, connection, about));
        if started.elapsed() >= patience {
            tally::violation("a request hung", about());
        }
        match result {
            Ok(connection) => kept = connection,
            Err(error) => tally::violation("no whole answer came", format!("{}: {error}", about())),
        }
        // Else a hanging gateway would take `patience` for every request that is left.
        if started.elapsed() >= patience {
            return;
        }
    }
}

/// Gives the connection back if it can take another request.
fn exchange(
    case: &Case,
    mut envoy: Connection,
    about: impl Fn() -> String,
) -> io::Result<Option<Connection>> {
    if let Some(abort) = case.abort {
        let unsent = if matches!(abort, Abort::Sending) { 40 } else { 0 };
        envoy.send(&case.bytes[..case.bytes.len() - unsent])?;
        match abort {
            Abort::Receiving => envoy.wait()?,
            // Of any length up to a retrieval's, so that it meets every stage.
            _ => thread::sleep(Duration::from_micros(fastrand::u64(..30_000))),
        }
        tally::add(format!("ended: aborted while {abort:?}"), 1);
        return Ok(None);
    }
    envoy.send(&case.bytes)?;
    let response = envoy.receive()?;
    match case.judge(&response) {
        Some(ending) => tally::add(format!("ended: {ending}"), 1),
        None => {
            let shown = String::from_utf8_lossy(&response.bytes()).into_owned();
            tally::violation("a wrong answer", format!("{}: {shown}", about()));
        }
    }
    Ok((response.header("connection") != "close").then_some(envoy))
}

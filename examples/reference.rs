//! Prints what the filter's code declares, as JSON. `scripts/reference.py` makes the manual's tables of it.

use llmgw_rag::api::CHAT_COMPLETIONS;
use llmgw_rag::failure::Cause;
use llmgw_rag::telemetry::{Outcome, Timer, field};
use llmgw_rag::{config, header, limits};
use serde_json::{Value, json};

fn main() {
    let counters = Outcome::ALL.map(|outcome| metric(&outcome.metric(), "counter", outcome.meaning()));
    let histograms = Timer::ALL.map(|timer| metric(timer.metric(), "histogram", timer.meaning()));
    let reference = json!({
        "limits": {"Requests": llmgw_protocol::limits::LIMITS, "The filter": limits::LIMITS},
        "errors": Cause::ALL.map(error),
        "request_headers": header::request::ALL,
        "response_headers": header::response::ALL,
        "log_fields": field::ALL,
        "metrics": counters.iter().chain(&histograms).collect::<Vec<_>>(),
        "schema": config::schema(),
    });
    println!("{reference:#}");
}

fn metric(name: &str, kind: &str, help: &str) -> Value {
    json!({"name": name, "type": kind, "help": help})
}

fn error(cause: Cause) -> Value {
    let (status, kind) = match cause {
        Cause::EmbeddingsRefused(_) => {
            let [below, above] = [400, 500].map(|status| type_of(Cause::EmbeddingsRefused(status)));
            ("as given".to_owned(), format!("`{below}` below 500, else `{above}`"))
        }
        _ => (cause.status().to_string(), format!("`{}`", type_of(cause))),
    };
    json!({"code": cause.code(), "status": status, "type": kind, "when": cause.meaning()})
}

/// Read from the answer that a client gets.
fn type_of(cause: Cause) -> String {
    let body = (CHAT_COMPLETIONS.error_body)(&cause.because(""));
    let body: Value = serde_json::from_str(&body).expect("an error's body is JSON");
    body["error"]["type"].as_str().expect("an error has a type").to_owned()
}

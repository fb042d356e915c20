//! `llmgw-kb`: the retrieval service and its command line.

mod api;
mod backup;
mod catalog;
mod cli;
mod embedding;
mod error;
mod ingest;
mod metrics;
mod search;
mod service;
mod source;
mod store;
mod upstream;
mod work;

fn main() -> std::process::ExitCode {
    cli::run()
}

//! The command line: `serve`, and clients of the HTTP API.

mod admin;
mod backup;
mod client;
mod collection;
mod completions;
mod doctor;
mod document;
mod environment;
mod eval;
mod gateway;
mod ingest;
mod limits;
mod manifest;
mod mode;
mod output;
mod reference;
mod restrict;
mod search;
mod serve;
mod source;
mod text_file;
mod usage;

use crate::api;
use clap::{CommandFactory, Parser, Subcommand};
use client::Client;
use llmgw_catalog::Manifest;
use llmgw_service::reading::{CHILD_COMMAND, child_main};
use output::{Output, printable};
use std::process::ExitCode;

/// The llmgw retrieval service and its command line.
///
/// Every command but `serve`, `schema`, `openapi` and `completions` calls a running service: set LLMGW_KB_URL
/// and LLMGW_KB_KEY. With a personal key, LLMGW_KB_PROJECT names the project to act in.
#[derive(Parser)]
#[command(name = "llmgw-kb", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(Box<serve::Serve>),
    /// Embedding models
    #[command(subcommand)]
    Model(admin::Model),
    /// The tree of organisations, teams and projects
    #[command(subcommand)]
    Scope(admin::Scope),
    /// The users of projects
    #[command(subcommand)]
    Member(admin::Member),
    /// The scopes of identities that Envoy verifies
    #[command(subcommand)]
    Binding(admin::Binding),
    /// Keys
    #[command(subcommand)]
    Key(admin::Key),
    /// The collections searched when a request names none
    #[command(subcommand)]
    Default(admin::Defaults),
    /// Collections
    #[command(subcommand)]
    Collection(collection::Collection),
    /// The documents of a collection
    #[command(subcommand)]
    Document(document::Document),
    /// Limit the documents under a prefix to some readers, or list such restrictions
    Restrict(restrict::Restrict),
    /// Show who can read a document, and why
    Readers(restrict::Readers),
    /// Add files, folders, Git repositories, S3 buckets and web sites to a collection
    Ingest(ingest::Ingest),
    /// The sources that `ingest --source` keeps in step
    #[command(subcommand)]
    Source(source::Source),
    /// Show the best passages for a question
    Search(search::Search),
    /// Measure a collection on labelled questions
    Eval(eval::Eval),
    /// Make the configuration match a YAML file
    Apply(manifest::Apply),
    /// Write a backup of everything, while the service runs
    Export(backup::Export),
    /// Fill an empty store from a backup
    Import(backup::Import),
    /// Check a deployment from end to end, and say how to mend it
    Doctor(doctor::Doctor),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell that is to load it
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the file that `apply` takes
    Schema,
    /// Print the OpenAPI document of the HTTP API
    Openapi,
    #[command(hide = true)]
    Reference,
    #[command(name = CHILD_COMMAND, hide = true)]
    ReadFile,
}

pub fn run() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::ReadFile => child_main(),
        command => tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(command, Output { json }));
            runtime.shutdown_background();
            outcome
        }),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {}", printable(&format!("{cause:#}")));
            ExitCode::FAILURE
        }
    }
}

async fn dispatch(command: Command, out: Output) -> anyhow::Result<()> {
    #[allow(deprecated, reason = "ring builds with a C compiler alone, in a fraction of aws-lc's time")]
    let tls = rustls::crypto::ring::default_provider();
    tls.install_default().ok();
    let client = Client::from_environment;
    match command {
        Command::Serve(command) => command.run().await,
        Command::Model(command) => command.run(&client()?, out).await,
        Command::Scope(command) => command.run(&client()?, out).await,
        Command::Member(command) => command.run(&client()?, out).await,
        Command::Binding(command) => command.run(&client()?, out).await,
        Command::Key(command) => command.run(&client()?, out).await,
        Command::Default(command) => command.run(&client()?, out).await,
        Command::Collection(command) => command.run(&client()?, out).await,
        Command::Document(command) => command.run(&client()?, out).await,
        Command::Restrict(command) => command.run(&client()?, out).await,
        Command::Readers(command) => command.run(&client()?, out).await,
        Command::Ingest(command) => command.run(&Client::for_bulk_work()?, out).await,
        Command::Source(command) => command.run(&client()?, out).await,
        Command::Search(command) => command.run(&client()?, out).await,
        Command::Eval(command) => command.run(&Client::for_bulk_work()?, out).await,
        Command::Apply(command) => command.run(&client()?, out).await,
        Command::Export(command) => command.run(&client()?, out).await,
        Command::Import(command) => command.run(&Client::for_bulk_work()?, out).await,
        Command::Doctor(command) => command.run(out).await,
        Command::Completions { shell } => completions::print(shell, &Arguments::command()),
        Command::Schema => output::json(&schemars::schema_for!(Manifest)),
        Command::Openapi => output::json(&api::openapi()),
        Command::Reference => reference::print(),
        Command::ReadFile => unreachable!("it runs without a runtime"),
    }
}

//! The log, on standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// The target of the line that gives the address. Scripts wait for that line, so no level hides it.
pub const LISTENING: &str = "listening";

#[derive(clap::Args)]
pub struct Logging {
    /// The least severe events to log
    #[arg(
        long,
        value_name = "LEVEL",
        env = "LLMGW_KB_LOG_LEVEL",
        value_enum,
        ignore_case = true,
        default_value = "info"
    )]
    log_level: Level,
    /// Lines of text, or one JSON object a line
    #[arg(
        long,
        value_name = "FORMAT",
        env = "LLMGW_KB_LOG_FORMAT",
        value_enum,
        ignore_case = true,
        default_value = "text"
    )]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
            Level::Trace => LevelFilter::TRACE,
        };
        // A library's debug events may quote a request, with its key.
        let filter = Targets::new()
            .with_default(level.min(LevelFilter::INFO))
            .with_target("llmgw", level)
            // It writes three lines for each request, with words of the client's own.
            .with_target("rmcp", LevelFilter::OFF)
            .with_target(LISTENING, LevelFilter::INFO);
        let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}

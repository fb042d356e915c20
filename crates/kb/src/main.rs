//! `llmgw-kb`: the retrieval service and its command line.

fn main() -> std::process::ExitCode {
    llmgw_kb::cli::run()
}

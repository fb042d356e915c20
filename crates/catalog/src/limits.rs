//! The limits of names and settings.

llmgw_protocol::limits! {
    /// Characters in the name of a scope or collection
    MAX_NAME_CHARS: usize = 100, count;
    /// The name of a user, subject, group, peer, issuer or model, and a key's label
    MAX_TEXT_BYTES: usize = 512, bytes;
    /// Levels of scopes: organisation, team and project
    PROJECT_DEPTH: usize = 3, count;
    /// The least that a model's `max_tokens` can be
    MIN_MODEL_TOKENS: u32 = 16, count;
    /// A model's query or document prefix. Also at most twice its `max_tokens`
    MAX_PREFIX_BYTES: usize = 512, bytes;
    /// The readers of a restriction or of a document, together
    MAX_READERS_BYTES: usize = 64 << 10, bytes;
    /// The prefix of a restriction
    MAX_RESTRICTED_PREFIX_BYTES: usize = 1024, bytes;
    /// Sources of one collection
    MAX_SOURCES: usize = 100, count;
    /// The paths and addresses of one source, together
    MAX_LOCATIONS_BYTES: usize = 16 << 10, bytes;
    /// Failed documents that are kept of a source's last run. The others are only counted
    MAX_RUN_FAILURES: usize = 20, count;
    /// The start that is kept of each one's name and cause, and of the run's error
    MAX_RUN_TEXT_BYTES: usize = 512, bytes;
    /// The most days that `--keep-unanswered` can be
    MAX_KEEP_UNANSWERED_DAYS: i64 = 365, count;
    /// The fewest characters that `--context` can be
    MIN_CONTEXT_CHARS: u32 = 500, count;
    /// The most characters that `--context` can be
    MAX_CONTEXT_CHARS: u32 = 100_000, count;
}

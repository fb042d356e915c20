//! The limits of the service. Those that follow from the memory budget are in `capacity`.

use std::time::Duration;

llmgw_protocol::limits! {
    /// A document's name
    MAX_NAME_BYTES: usize = 1024, bytes;
    /// A document's metadata, as JSON
    MAX_METADATA_BYTES: usize = 16 << 10, bytes;
    /// The version that a document is sent with
    MAX_VERSION_BYTES: usize = 512, bytes;
    /// Passages of one document
    MAX_PASSAGES: usize = 100_000, count;
    /// Tokens of a passage, whatever the model could take. Longer ones blur their vector and crowd the prompt
    MAX_PASSAGE_TOKENS: usize = 400, count;
    /// The text of a passage that brings its vector, and so is not cut
    MAX_GIVEN_PASSAGE_BYTES: usize = 32 << 10, bytes;
    /// Of the documents that bring their vectors, the first few and then one in this many are compared with the model
    SAMPLE_INTERVAL: u64 = 100, count;
    /// A pause between such documents, after which the next count as the first again
    SAMPLE_PAUSE: Duration = Duration::from_secs(10), duration;
    /// How long a change of a model's server waits to compare it with the stored vectors. After it, the change is made
    NEW_SERVER_WAIT: Duration = Duration::from_secs(10), duration;
    /// The headings that a passage keeps. The outermost go first
    MAX_PATH_BYTES: usize = 2048, bytes;
    /// Characters of a source's title. A longer one is cut
    MAX_TITLE_CHARS: usize = 200, count;
    /// A source's address. A longer one is left out
    MAX_URL_BYTES: usize = 2048, bytes;
    /// Memory for reading one file, however large the memory budget is
    MAX_READER_BYTES: usize = 2 << 30, bytes;
    /// A line of a backup, however large the memory budget is
    MAX_BACKUP_LINE_BYTES: usize = 2 << 30, bytes;
    /// Documents in one page of a listing
    MAX_PAGE: u32 = 1000, count;
    /// The text that the MCP tool `fetch` gives at once. A longer document comes in parts
    MAX_PART_BYTES: usize = 40 << 10, bytes;
    /// Passages that `/v1/query` and `search` can ask for
    MAX_QUESTION_K: u32 = 100, count;
    /// Characters that sources grow to, where no `--context` is set
    DEFAULT_CONTEXT_CHARS: u32 = 8000, count;
    /// Texts in one call to `/v1/embeddings`
    MAX_INPUTS: usize = 64, count;
    /// Each of those texts
    MAX_INPUT_BYTES: usize = 32 << 10, bytes;
    /// How long a question waits for the built-in embedder. After it, a 503 `overloaded`
    QUESTION_WAIT: Duration = Duration::from_secs(2), duration;
    /// Messages whose vectors a replica remembers, of all callers together
    RECENT_MESSAGES: usize = 8192, count;
    /// How long such a vector is used again, from its last use
    RECENT_MESSAGE_AGE: Duration = Duration::from_secs(1800), duration;
    /// How long the filter's search waits for an index to load. After it, a 503 `index_loading`
    FILTER_LOADING_WAIT: Duration = Duration::from_millis(1500), duration;
    /// How long `/v1/resolve` waits for the index of a collection whose documents have their own readers
    SALT_LOADING_WAIT: Duration = Duration::from_millis(100), duration;
    /// How long any other search, or a count of restricted documents, waits for an index
    LOADING_WAIT: Duration = Duration::from_secs(20), duration;
    /// How long a write during a move waits for the new model. After it, the move embeds the document later
    DUAL_WRITE_WAIT: Duration = Duration::from_secs(5), duration;
    /// How long an index that nobody uses stays loaded, if it is small enough to load again in a moment
    INDEX_IDLE: Duration = Duration::from_secs(15 * 60), duration;
    /// How long removed text can stay in the data folder and the index files, while the service runs
    ERASURE: Duration = Duration::from_secs(3600), duration;
    /// How long a clean stop rewrites index files that hold removed text. After it, it deletes them
    REWRITING_AT_STOP: Duration = Duration::from_secs(5), duration;
    /// Names in the answer to a removal by prefix or filter. The others are only counted
    MAX_REMOVED_NAMES: usize = 1000, count;
    /// How long uses and unanswered questions are held in memory. A crash loses them
    USAGE_FLUSH: Duration = Duration::from_secs(5), duration;
    /// Documents whose uses are held in memory. The uses of any others are not counted until the next flush
    MAX_PENDING_USES: usize = 200_000, count;
    /// The start of an unanswered question that is kept
    MAX_UNANSWERED_BYTES: usize = 1000, bytes;
    /// A call to the embeddings server for a question
    QUESTION_TIMEOUT: Duration = Duration::from_secs(30), duration;
    /// A call to the embeddings server for passages
    BATCH_TIMEOUT: Duration = Duration::from_secs(300), duration;
    /// How long passages wait, in all, for an embeddings server that answers 429, or 503 with `Retry-After`
    RATE_LIMIT_WAIT: Duration = Duration::from_secs(600), duration;
    /// How long they wait for one that answers 503 without it
    UNAVAILABLE_WAIT: Duration = Duration::from_secs(60), duration;
    /// How long `/metrics` waits for the store. After it, the sources are given as they were last known
    METRICS_STORE_WAIT: Duration = Duration::from_millis(500), duration;
    /// Audit events that wait for a stalled log. Further ones are lost, and counted
    MAX_AUDIT_BACKLOG: usize = 16 << 20, bytes;
    /// An answer from an embeddings or rerank server
    MAX_REPLY_BYTES: usize = 64 << 20, bytes;
}

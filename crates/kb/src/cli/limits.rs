//! The limits of the command line.

use std::time::Duration;

llmgw_protocol::limits! {
    /// Connecting to the service
    CONNECT_TIMEOUT: Duration = Duration::from_secs(10), duration;
    /// How often a command that waits for an answer probes `/healthz`
    PROBE_INTERVAL: Duration = Duration::from_secs(5), duration;
    /// One of those probes. After it, the command fails with "it has stopped answering"
    PROBE_TIMEOUT: Duration = Duration::from_secs(15), duration;
    /// How long those probes may fail to connect, as they do while the service shuts down
    MAX_UNREACHABLE: Duration = Duration::from_secs(60), duration;
    /// How long a command waits for one answer while the probes succeed, as they may through another replica
    READ_TIMEOUT: Duration = Duration::from_secs(6 * 3600), duration;
    /// How long a command retries `overloaded` while none of its requests succeeds
    MAX_OVERLOAD_WAIT: Duration = Duration::from_secs(60), duration;
    /// How long `ingest`, `import` and `eval` do so
    MAX_BULK_OVERLOAD_WAIT: Duration = Duration::from_secs(600), duration;
    /// How long a command retries `index_loading`
    MAX_LOADING_WAIT: Duration = Duration::from_secs(3600), duration;
    /// The files and records that `ingest` holds at once, whatever `--jobs` is, besides the line that it is reading
    MAX_INGEST_BYTES: u32 = llmgw_extract::MAX_FILE_BYTES as u32, bytes;
    /// Server errors, or vectors of another model, in a row that `ingest` counts as failed documents. The next one stops it
    MAX_SERVER_ERRORS: u32 = 8, count;
    /// Failures, and planned changes, in the summary of `ingest --json`. Standard error names every failure
    MAX_LISTED: usize = 10_000, count;
    /// Files that `ingest` downloads at once, if `--jobs` is not lower
    MAX_DOWNLOADS: usize = 4, count;
    /// A JSON Lines file that it downloads
    MAX_DOWNLOADED_RECORDS_BYTES: u64 = 4 << 30, bytes;
    /// How long a bucket, a site or a Git server over HTTP may be silent
    SOURCE_SILENCE: Duration = Duration::from_secs(60), duration;
    /// One download from a source, or one `git` command
    SOURCE_TIMEOUT: Duration = Duration::from_secs(3600), duration;
    /// Tries at a bucket or site that cannot be reached, or answers 429 or 5xx
    SOURCE_TRIES: u32 = 3, count;
    /// The longest `Retry-After` or `Crawl-delay` of theirs that is waited out. A longer one fails the run
    MAX_SOURCE_PAUSE: Duration = Duration::from_secs(120), duration;
    /// Redirects from one page
    MAX_REDIRECTS: usize = 10, count;
    /// A sitemap once unpacked, a robots.txt, or a page of a bucket's listing
    MAX_LISTING_BYTES: u64 = 50 << 20, bytes;
    /// Sitemaps of one site
    MAX_SITEMAPS: usize = 10_000, count;
    /// Entries in one repository, bucket or site
    MAX_ENTRIES: usize = 5_000_000, count;
    /// Documents that `import` sends at once
    IMPORT_CONCURRENCY: usize = 8, count;
    /// How long `eval --gateway` waits for one answer
    EVAL_TIMEOUT: Duration = Duration::from_secs(300), duration;
    /// How often it sends a question that is shed or whose search is skipped, before it stops
    EVAL_ATTEMPTS: u32 = 5, count;
    /// The least that `serve --memory` can be
    MIN_MEMORY_BYTES: u64 = 16 << 20, bytes;
    /// How often `serve` reads the files of its secrets and its certificate. A change counts once two readings agree
    REREAD_INTERVAL: Duration = Duration::from_secs(1), duration;
    /// A client's TLS handshake with `serve`
    HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10), duration;
    /// A `traceparent` or `tracestate` that `serve` takes. A longer one is ignored
    MAX_TRACE_HEADER_BYTES: usize = 512, bytes;
    /// How long `serve` waits for the collector to take the last spans when it stops
    TRACES_GRACE: Duration = Duration::from_secs(2), duration;
    /// How long open requests get to finish when `serve` stops. A document that is cut off is not stored
    SHUTDOWN_GRACE: Duration = Duration::from_secs(20), duration;
}

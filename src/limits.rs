//! The limits that a client or an operator can meet. Each doc comment is a row of `docs/limits.md`.

use llmgw_protocol::MAX_QUERY_BYTES;

llmgw_protocol::limits! {
    /// A key. A longer one counts as no key
    MAX_KEY_BYTES: usize = 256, bytes;
    /// A collection's or project's name in a header. A longer one is an `invalid_header`
    MAX_NAME_BYTES: usize = 1024, bytes;
    /// `X-Llmgw-Knowledge-Filter`, which must be one line. A longer one is an `invalid_filter`
    MAX_FILTER_BYTES: usize = 4096, bytes;
    /// `X-Llmgw-Knowledge-Query` as sent, which is the longest question with every byte escaped. A longer
    /// one is an `invalid_header`
    MAX_QUERY_HEADER_BYTES: usize = 3 * MAX_QUERY_BYTES, bytes;
    /// The value of a [tracing header](observability.md#tracing). A longer one is left out of the callouts,
    /// but `x-request-id` is cut
    MAX_TRACE_BYTES: usize = 512, bytes;
    /// Lines of tracing headers in a callout. Later ones are left out
    MAX_TRACE_LINES: usize = 12, count;
    // The usual size of an HTTP/2 frame.
    /// The least margin below `max_body_bytes` for [a body of unknown length](requests.md#limits) on HTTP/2,
    /// under a default. A body that reaches into the margin goes on unedited
    SMALLEST_MARGIN: usize = 16 << 10, bytes;

    /// Questions that are searched for together with `follow_ups`, the last one included
    USER_TURNS: usize = 3, count;
    // With a newline after each, more would be cut from the question anyway.
    /// Text parts that are always read at each end of a user message. Those between may be left out of the
    /// question
    END_TEXTS: usize = MAX_QUERY_BYTES / 2, count;
    /// How near to either end of a text a known tag must be. Otherwise no tags are looked for in it
    TAG_REACH_BYTES: usize = 4096, bytes;
    /// Characters in a text part before a shorter last one. A longer part is taken for an attached file, and
    /// left out of [the question](requests.md#the-question)
    MAX_TYPED_CHARS: usize = 1000, count;
    /// The fewest tokens to which [the budget](requests.md#the-budget) lowers an answer's limit, or a quarter
    /// of the window if that is less. Passages are dropped instead
    MIN_ANSWER_TOKENS: usize = 1024, count;
    /// A body, or its text between two images, of which [the budget](requests.md#the-budget) reads every
    /// byte. A longer one is sampled
    MAX_COUNTED_BYTES: usize = 16 << 10, bytes;

    // nginx allows 4 KiB for all of a response's headers.
    /// The response header `x-llmgw-sources`. Beyond it, the longest names lose their start
    MAX_SOURCES_HEADER_BYTES: usize = 3072, bytes;
    /// Choices of a streamed chat completion that get citations. Later ones go without
    MAX_CHOICES: usize = 16, count;

    /// A callout's answer. A longer one is a `callout_bad_answer`
    MAX_ANSWER_BYTES: usize = 4 << 20, bytes;
    /// The answer of `/v1/resolve`, which a worker remembers, without the ids of its collections. A longer
    /// one is a `callout_bad_answer`
    MAX_RESOLUTION_BYTES: usize = 32 << 10, bytes;
    /// Retries of a callout after a failed or reset connection. Then it is a `callout_unavailable`
    MAX_RETRIES: u32 = 2, count;

    /// How long a worker remembers a selection's embedding models, and whether a caller has a default or was
    /// refused. A first default can take this long to apply, and a revoked caller can stay
    /// [known](filter.md#known-callers) for this long
    LOOKUP_LIFETIME_MS: u64 = 30_000, milliseconds;
    // Long enough that an outage does not slow every request, and no longer.
    /// How long a caller's default is skipped after a look-up that timed out or made no sense, and the
    /// time between trials in [an outage](rollout.md#outages). A caller who was turned away as unknown is
    /// asked about again after this long
    OUTAGE_LIFETIME_MS: u64 = 5000, milliseconds;
    /// Look-ups of each kind that a worker remembers: defaults, named selections, refusals and outages. The
    /// oldest of its kind makes way
    MAX_LOOKUPS: usize = 10_000, count;
    /// How long after the service last vouched for it a caller stays known, if the service cannot be asked
    TRUST_IN_OUTAGE_MS: u64 = 900_000, milliseconds;
    /// Known callers that an Envoy remembers, in groups of 16. The oldest of its group makes way, and is
    /// asked about again
    MAX_KNOWN_CALLERS: usize = 65_536, count;
    /// Calls in a row that get no answer before a worker suspects [an outage](rollout.md#outages)
    FAILURES_TO_SUSPEND: u32 = 3, count;
    /// How long it then waits for any answer before defaults are skipped at once
    LAST_CHANCE_MS: u64 = 500, milliseconds;
    /// Services, models and callers whose failures a worker counts. The one with the fewest makes way
    MAX_CIRCUITS: usize = 256, count;

    /// With `discover_models`, the time between a worker's requests for the list of models
    DISCOVERY_REFRESH_MS: u64 = 60_000, milliseconds;
    /// The time between those requests until one is answered
    DISCOVERY_RETRY_MS: u64 = 2000, milliseconds;
    /// How long one of those requests may take. After a failure, what was known is kept
    DISCOVERY_TIMEOUT_MS: u64 = 5000, milliseconds;

    /// A worker's memory for HTTP/1.1 bodies without `content-length`. When it is full, the next ones wait in
    /// Envoy's buffer, as all other bodies do, and one that is too large for that gets Envoy's own 413
    MAX_UPLOAD_BYTES: usize = 64 << 20, bytes;
    /// A worker's memory for retrievals in progress, and for sources that wait for their response. When it
    /// is full, the next ones fail with `gateway_overloaded`, or skip their default
    MAX_RETRIEVAL_BYTES: usize = 256 << 20, bytes;
    /// What one retrieval is taken to hold of that memory, besides twice its headers: the question, its
    /// vectors and the callouts
    RETRIEVAL_BYTES: usize = 32 << 10, bytes;
    /// A worker's memory for responses that are held for citations. When it is full, the next ones go on
    /// without
    MAX_RESPONSE_BYTES: usize = 64 << 20, bytes;
}

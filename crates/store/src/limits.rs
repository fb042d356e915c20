//! The limits of the stores.

use std::time::Duration;

llmgw_protocol::limits! {
    /// Writes that a collection's change log keeps. An index that is further behind is built anew
    LOG_LENGTH: i64 = 100_000, count;
    /// Unanswered questions that a collection keeps. Those asked longest ago go first
    MAX_UNANSWERED: usize = 1000, count;
    /// Each call to Postgres on the way of a search. After it, the search gets a 503
    QUICK_READ: Duration = Duration::from_secs(3), duration;
    /// Any other read from Postgres
    LONG_READ: Duration = Duration::from_secs(60), duration;
    /// Connecting to one Postgres host, unless the URL has `connect_timeout`
    CONNECTING: Duration = Duration::from_secs(2), duration;
    /// Connections that a replica has for writes and background work, besides `--database-connections`
    WRITE_CONNECTIONS: usize = 5, count;
    /// A read from the read replica. After it, the primary answers
    REPLICA_READ: Duration = Duration::from_millis(500), duration;
    /// How long the primary takes the reads of a read replica that has failed
    REPLICA_REST: Duration = Duration::from_secs(5), duration;
    /// How long a replica that has died can hold up moves to another model, or other replicas' changes to the catalog
    LEASE: Duration = Duration::from_secs(5), duration;
}

//! The headers between a client and the filter. Each doc comment is a row in `docs/requests.md`.

pub mod request {
    crate::described::described_names! {
        /// Collections by id or name, comma-separated. Names may be percent-encoded, and several lines are
        /// one list. `*` is [all that the caller may read](#named-collections-and-defaults). `none` alone, in
        /// any case, turns retrieval off. Without items, the caller's default applies
        KNOWLEDGE = "X-Llmgw-Knowledge";
        /// The most sources, from 1, in place of [a context size](#how-many-sources).
        /// [Limits](limits.md#requests) has the default and the most
        K = "X-Llmgw-Knowledge-K";
        /// The text to search for, in place of [the question](#the-question). Percent-encoded UTF-8, in which
        /// a `+` is a plus
        QUERY = "X-Llmgw-Knowledge-Query";
        /// A metadata filter in JSON, which the retrieval service applies. Not percent-decoded: write other
        /// than ASCII as `\uXXXX` if your client cannot send it
        FILTER = "X-Llmgw-Knowledge-Filter";
        /// The project, by path or id, in which a personal key acts. May be percent-encoded
        PROJECT = "X-Llmgw-Project";
        /// [Where the response names its sources](citations.md): `header`, `body`, `annotations` or `links`
        SOURCES = "X-Llmgw-Sources";
        /// The key, for clients whose `Authorization` is meant for the model server
        KEY = "X-Llmgw-Key";
    }
}

pub mod response {
    crate::described::described_names! {
        /// `found`; `nothing`, when the search found nothing; `unrelated`, when a default
        /// [stayed out of the way](#unrelated-messages); `no-room`, when not even one passage fitted;
        /// `no-question`, when there was [nothing to search for](#the-question); `skipped`, when a default
        /// failed; or `shadow`, when it was [only tried](rollout.md#shadow-mode)
        RETRIEVAL = "x-llmgw-retrieval";
        /// `DOCUMENT#ORD` for each passage given, in the order of their numbers, comma-joined. Names are
        /// path-escaped: `hr%2Fleave%20policy.pdf#12`. Empty when none was given, absent when no search ran
        /// or the message was unrelated
        SOURCES = "x-llmgw-sources";
        /// The id of each source's collection, in the same order
        SOURCE_COLLECTIONS = "x-llmgw-source-collections";
        /// The answer's limit, if [the budget](#the-budget) has lowered it
        MAX_TOKENS = "x-llmgw-max-tokens";
    }
}

DROP TABLE llmgw_postings, llmgw_terms;

-- A segment holds the postings of a shelf's passages from `first_passage` up to the next segment's.
CREATE TABLE llmgw_segments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shelf integer NOT NULL,
    first_passage bigint NOT NULL,
    pages bigint NOT NULL,
    terms bigint NOT NULL,
    postings bigint NOT NULL,
    dead_postings bigint NOT NULL DEFAULT 0,
    -- The first and last passage of each deleted document, in order.
    dead bigint[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ON llmgw_segments (shelf, first_passage);

-- Term n has the bytes of `postings` from bound n to bound n + 1. Uncompressed, so that they are read alone.
CREATE TABLE llmgw_postings (
    segment bigint NOT NULL,
    page bigint NOT NULL,
    terms bigint[] NOT NULL,
    bounds integer[] NOT NULL,
    postings bytea NOT NULL,
    PRIMARY KEY (segment, page)
) WITH (toast_tuple_target = 8160);
ALTER TABLE llmgw_postings
    ALTER terms SET STORAGE EXTERNAL, ALTER bounds SET STORAGE EXTERNAL, ALTER postings SET STORAGE EXTERNAL;

-- A search reads the terms of hundreds of passages, so they stay in the row. A posting has 40 bits for an id.
ALTER TABLE llmgw_passages SET (toast_tuple_target = 8160), ALTER id SET MAXVALUE 1099511627775;

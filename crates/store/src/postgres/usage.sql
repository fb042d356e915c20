-- By name, so that a count outlives a replacement of its document.
CREATE TABLE llmgw_usage (
    collection text NOT NULL,
    name text COLLATE "C" NOT NULL,
    uses bigint NOT NULL,
    last_used bigint NOT NULL,
    PRIMARY KEY (collection, name)
);
CREATE INDEX ON llmgw_usage (collection, (-uses), name);

CREATE TABLE llmgw_unanswered (
    collection text NOT NULL,
    question text COLLATE "C" NOT NULL,
    times bigint NOT NULL,
    last_asked bigint NOT NULL,
    PRIMARY KEY (collection, question)
);

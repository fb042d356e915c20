-- One row. Each request compares it with the revision of the catalog that its replica holds.
CREATE TABLE llmgw_revision (revision bigint NOT NULL);
INSERT INTO llmgw_revision VALUES (0);

CREATE TABLE llmgw_catalog (
    kind text NOT NULL,
    key text NOT NULL,
    record text NOT NULL,
    PRIMARY KEY (kind, key)
);

CREATE TABLE llmgw_documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection text NOT NULL,
    name text COLLATE "C" NOT NULL,
    digest text NOT NULL,
    updated bigint NOT NULL,
    metadata text NOT NULL,
    sections text NOT NULL,
    UNIQUE (collection, name)
);

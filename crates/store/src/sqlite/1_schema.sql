CREATE TABLE catalog (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;

-- Ids are never reused, so that an index cannot mistake a new row for an old one.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    collection TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    updated INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    sections TEXT NOT NULL,
    UNIQUE (collection, name)
) STRICT;

CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    shelf TEXT NOT NULL,
    ord INTEGER NOT NULL,
    page INTEGER,
    text_hash BLOB NOT NULL,
    fingerprint INTEGER NOT NULL,
    headings TEXT NOT NULL,
    text TEXT NOT NULL,
    terms BLOB NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (document, shelf, ord)
) STRICT;

CREATE INDEX passages_by_text ON passages (shelf, text_hash);

-- Names the file that holds a copy of a large shelf's index.
CREATE TABLE snapshots (
    shelf TEXT PRIMARY KEY,
    checksum INTEGER NOT NULL
) STRICT;

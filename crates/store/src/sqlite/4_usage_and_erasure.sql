-- By name, so that a count outlives a replacement of its document.
CREATE TABLE usage (
    collection TEXT NOT NULL,
    name TEXT NOT NULL,
    uses INTEGER NOT NULL,
    last_used INTEGER NOT NULL,
    PRIMARY KEY (collection, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_by_count ON usage (collection, uses DESC, name);

CREATE TABLE unanswered (
    collection TEXT NOT NULL,
    question TEXT NOT NULL,
    times INTEGER NOT NULL,
    last_asked INTEGER NOT NULL,
    UNIQUE (collection, question)
) STRICT;
CREATE INDEX unanswered_by_age ON unanswered (collection, last_asked);

-- One row: the deletions of which the files may still hold traces. It outlives a crash.
CREATE TABLE erasure (deletions INTEGER NOT NULL) STRICT;
INSERT INTO erasure VALUES (1);
CREATE TRIGGER document_deleted AFTER DELETE ON documents BEGIN UPDATE erasure SET deletions = deletions + 1; END;
CREATE TRIGGER generation_deleted AFTER DELETE ON generations BEGIN UPDATE erasure SET deletions = deletions + 1; END;
CREATE TRIGGER question_deleted AFTER DELETE ON unanswered BEGIN UPDATE erasure SET deletions = deletions + 1; END;

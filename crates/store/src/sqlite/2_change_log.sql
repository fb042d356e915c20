DROP TABLE snapshots;
ALTER TABLE passages RENAME COLUMN shelf TO generation;
-- With the row id that ends every index, it gives a generation's passages in the order of their ids.
CREATE INDEX passages_by_generation ON passages (generation);

CREATE TABLE generations (
    id TEXT PRIMARY KEY,
    collection TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('serving', 'filling', 'dropped')),
    version INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    passages INTEGER NOT NULL
) STRICT;
CREATE INDEX generations_by_collection ON generations (collection);
CREATE INDEX dropped_generations ON generations (state) WHERE state = 'dropped';

CREATE TABLE changes (
    generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
    version INTEGER NOT NULL,
    previous_stamp INTEGER NOT NULL,
    removed INTEGER,
    PRIMARY KEY (generation, version)
) STRICT, WITHOUT ROWID;

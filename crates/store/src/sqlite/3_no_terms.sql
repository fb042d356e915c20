-- An index analyses the text itself, so that a better analysis needs no migration.
ALTER TABLE passages DROP COLUMN terms;

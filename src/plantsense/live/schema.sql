-- Format 2. Every time is in microseconds since 1970, UTC.
CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE layouts (id INTEGER PRIMARY KEY, tags TEXT NOT NULL UNIQUE);
CREATE TABLE cycles (
    time INTEGER PRIMARY KEY, layout INTEGER NOT NULL, numbers BLOB NOT NULL, texts TEXT
);
CREATE TABLE outputs (
    model TEXT NOT NULL, time INTEGER NOT NULL, cells TEXT NOT NULL, PRIMARY KEY (model, time)
) WITHOUT ROWID;
CREATE TABLE lab (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL, analysis TEXT NOT NULL, sampled INTEGER NOT NULL,
    reported INTEGER NOT NULL, value REAL NOT NULL, source TEXT NOT NULL, estimate REAL,
    state TEXT NOT NULL DEFAULT 'used'
);
CREATE INDEX lab_by_sample ON lab (model, analysis, sampled);
CREATE TABLE episodes (
    model TEXT NOT NULL, began INTEGER NOT NULL, ended INTEGER, detail TEXT NOT NULL,
    acknowledged INTEGER, PRIMARY KEY (model, began)
);
CREATE TABLE events (
    time INTEGER NOT NULL, model TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (time);
CREATE TABLE writes (
    time INTEGER NOT NULL, link TEXT NOT NULL, address TEXT NOT NULL, value, model TEXT NOT NULL,
    fingerprint TEXT NOT NULL, outcome TEXT, PRIMARY KEY (time, link, address)
) WITHOUT ROWID;
CREATE TABLE models (
    model TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, since INTEGER NOT NULL,
    clock_offset INTEGER, file BLOB NOT NULL
);
CREATE TABLE checkpoints (
    model TEXT PRIMARY KEY, time INTEGER NOT NULL, lab_id INTEGER NOT NULL, state BLOB NOT NULL
);

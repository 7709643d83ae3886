-- Every later release must open this, so never change it once it is released.
CREATE TABLE wasmbus_store (
    format       INTEGER NOT NULL,
    last_version INTEGER NOT NULL -- of any state, so that none is reused
) STRICT;
CREATE TABLE wasmbus_clock (mark INTEGER NOT NULL) STRICT;
CREATE TABLE wasmbus_queues (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    sent       INTEGER NOT NULL DEFAULT 0, -- messages ever
    size       INTEGER NOT NULL DEFAULT 0, -- messages now
    given_back INTEGER NOT NULL DEFAULT 0,
    last_token INTEGER NOT NULL DEFAULT 0,
    rate_next  INTEGER NOT NULL DEFAULT 0  -- in Unix nanoseconds
) STRICT;
CREATE TABLE wasmbus_messages (
    key  INTEGER PRIMARY KEY,
    due  INTEGER NOT NULL,
    id   TEXT NOT NULL,
    type TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE TABLE wasmbus_waiting (
    queue    INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    key      INTEGER NOT NULL,
    expiries INTEGER NOT NULL,
    PRIMARY KEY (queue, due, key)
) STRICT, WITHOUT ROWID;
CREATE TABLE wasmbus_leases (
    key      INTEGER PRIMARY KEY,
    until    INTEGER NOT NULL,
    token    INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    expiries INTEGER NOT NULL
) STRICT;
CREATE TABLE wasmbus_state (
    scope   TEXT NOT NULL,
    name    TEXT NOT NULL,
    version INTEGER NOT NULL,
    expires INTEGER,
    int     INTEGER,
    data    BLOB,
    PRIMARY KEY (scope, name)
) STRICT;
CREATE INDEX wasmbus_state_expires ON wasmbus_state (expires) WHERE expires IS NOT NULL;
CREATE TABLE wasmbus_uniques (
    queue   TEXT NOT NULL,
    type    TEXT NOT NULL,
    key     TEXT NOT NULL,
    id      TEXT NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (queue, type, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX wasmbus_uniques_expires ON wasmbus_uniques (expires);
INSERT INTO wasmbus_store VALUES (1, 0);
INSERT INTO wasmbus_clock VALUES (1893456000000000);
INSERT INTO wasmbus_queues VALUES (1, 'remote', 1, 1, 0, 0, 0);
INSERT INTO wasmbus_messages VALUES (70368744177665, 1893456000000000, '01b8dac5-b400-7002-a179-5aa2b0d2becc', 'job', X'A86176016474797065636A6F6264626F6479581AA2646E616D656572656C61796573656E64736772656C61796564626964782430316238646163352D623430302D373030322D613137392D3561613262306432626563636B636F7272656C6174696F6E782430316238646163352D623430302D373030322D613137392D3561613262306432626563636A7472616E73706F727473816672656D6F74656773656E745F61741B000001B8DAC5B40067617474656D707401');
INSERT INTO wasmbus_waiting VALUES (1, 1893456000000000, 70368744177665, 0);

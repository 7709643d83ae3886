-- A store of format 1, as left at 2030-01-01T00:00:00Z. Every later release must open it,
-- so never change this file.
BEGIN TRANSACTION;
CREATE TABLE wasmbus_leases (
    key      INTEGER PRIMARY KEY,
    until    INTEGER NOT NULL,
    token    INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    expiries INTEGER NOT NULL
) STRICT;
INSERT INTO "wasmbus_leases" VALUES(70368744177666,1893456001000000,2,1893456000000000,0);
INSERT INTO "wasmbus_leases" VALUES(70368744177667,1893459600000000,3,1893456000000000,0);
CREATE TABLE wasmbus_messages (
    key  INTEGER PRIMARY KEY,
    due  INTEGER NOT NULL,
    id   TEXT NOT NULL,
    type TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;
INSERT INTO "wasmbus_messages" VALUES(70368744177666,1893456000000000,'expired','order.placed',X'65787069726564');
INSERT INTO "wasmbus_messages" VALUES(70368744177667,1893456000000000,'leased','order.placed',X'6C6561736564');
INSERT INTO "wasmbus_messages" VALUES(70368744177668,1893456000000000,'ready','order.placed',X'7265616479');
INSERT INTO "wasmbus_messages" VALUES(70368744177669,1893456600000000,'delayed','order.placed',X'64656C61796564');
INSERT INTO "wasmbus_messages" VALUES(140737488355329,1893456000000000,'parked','order.placed',X'7061726B6564');
CREATE TABLE wasmbus_queues (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    sent       INTEGER NOT NULL DEFAULT 0,
    size       INTEGER NOT NULL DEFAULT 0,
    given_back INTEGER NOT NULL DEFAULT 0,
    last_token INTEGER NOT NULL DEFAULT 0,
    rate_next  INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "wasmbus_queues" VALUES(1,'q',5,4,0,3,1893456120000000000);
INSERT INTO "wasmbus_queues" VALUES(2,'failed',1,1,0,0,0);
CREATE TABLE wasmbus_state (
    scope   TEXT NOT NULL,
    name    TEXT NOT NULL,
    version INTEGER NOT NULL,
    expires INTEGER,
    int     INTEGER,
    data    BLOB,
    PRIMARY KEY (scope, name)
) STRICT;
INSERT INTO "wasmbus_state" VALUES('shop','count',1,NULL,41,NULL);
INSERT INTO "wasmbus_state" VALUES('shop','token',1,1893459600000000,NULL,X'616263');
CREATE TABLE wasmbus_store (
    format       INTEGER NOT NULL,
    last_version INTEGER NOT NULL
) STRICT;
INSERT INTO "wasmbus_store" VALUES(1,1);
CREATE TABLE wasmbus_uniques (
    queue   TEXT NOT NULL,
    type    TEXT NOT NULL,
    key     TEXT NOT NULL,
    id      TEXT NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (queue, type, key)
) STRICT, WITHOUT ROWID;
INSERT INTO "wasmbus_uniques" VALUES('q','order.placed','order-7','ready',1893459600000000);
CREATE TABLE wasmbus_waiting (
    queue    INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    key      INTEGER NOT NULL,
    expiries INTEGER NOT NULL,
    PRIMARY KEY (queue, due, key)
) STRICT, WITHOUT ROWID;
INSERT INTO "wasmbus_waiting" VALUES(1,1893456000000000,70368744177668,0);
INSERT INTO "wasmbus_waiting" VALUES(1,1893456600000000,70368744177669,0);
INSERT INTO "wasmbus_waiting" VALUES(2,1893456000000000,140737488355329,0);
CREATE INDEX wasmbus_state_expires ON wasmbus_state (expires) WHERE expires IS NOT NULL;
CREATE INDEX wasmbus_uniques_expires ON wasmbus_uniques (expires);
COMMIT;

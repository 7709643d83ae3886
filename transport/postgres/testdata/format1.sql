-- A store of format 1. Never edit it: it stands for what users already have.
CREATE SCHEMA wasmbus;
CREATE TABLE wasmbus.format (version integer PRIMARY KEY);
INSERT INTO wasmbus.format VALUES (1);

CREATE TABLE wasmbus.messages (
    seq           bigint GENERATED ALWAYS AS IDENTITY,
    due           timestamptz NOT NULL,
    leased_until  timestamptz,
    token         bigint,      -- of the last lease, unless it was given back
    dispatched_at timestamptz, -- set when data is JSON from dispatch()
    expiries      integer NOT NULL DEFAULT 0,
    queue         text COLLATE "C" NOT NULL,
    id            bytea NOT NULL,
    type          bytea NOT NULL,
    data          bytea NOT NULL,
    PRIMARY KEY (seq, queue)
) WITH (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on
);
CREATE INDEX messages_waiting ON wasmbus.messages (queue, due, seq) WHERE leased_until IS NULL;
CREATE INDEX messages_leased ON wasmbus.messages (queue, leased_until) WHERE leased_until IS NOT NULL;

CREATE SEQUENCE wasmbus.versions;
CREATE TABLE wasmbus.state (
    scope   bytea,
    name    bytea,
    data    bytea, -- null when the value is number
    number  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 0,
    expires timestamptz,
    PRIMARY KEY (scope, name)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX state_expiring ON wasmbus.state (expires) WHERE expires IS NOT NULL;

CREATE TABLE wasmbus.uniques (
    digest  bytea PRIMARY KEY, -- of the queue, the type and the key
    id      bytea NOT NULL,
    expires timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX uniques_expiring ON wasmbus.uniques (expires);

CREATE TABLE wasmbus.rates (
    queue text COLLATE "C" PRIMARY KEY,
    next  bigint NOT NULL -- Unix nanoseconds
);

CREATE FUNCTION wasmbus.dispatch(message json, transport text) RETURNS text
LANGUAGE plpgsql AS $dispatch$
DECLARE
    labels json;
    message_id text;
BEGIN
    IF message IS NULL OR coalesce(transport, '') = '' THEN
        RAISE 'dispatch needs a message and the name of a transport'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    labels := replace(message::text, E'\\u0000', E'\\u0020');
    IF json_typeof(labels -> 'id') = 'string' THEN
        message_id := nullif(labels ->> 'id', '');
    END IF;
    message_id := coalesce(message_id, gen_random_uuid()::text);

    INSERT INTO wasmbus.messages (queue, due, dispatched_at, id, type, data)
    VALUES (transport, clock_timestamp(), clock_timestamp(), convert_to(message_id, 'UTF8'),
            convert_to(coalesce(labels ->> 'type', ''), 'UTF8'), convert_to(message::text, 'UTF8'));
    IF current_setting('wasmbus.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('wasmbus', ':' || transport);
    END IF;
    RETURN message_id;
END
$dispatch$;

INSERT INTO wasmbus.messages (queue, due, leased_until, token, dispatched_at, id, type, data) VALUES
    ('async', '2026-01-01Z', '2026-01-02Z', 11, NULL, 'id-expired', 'order.placed', 'expired'),
    ('async', '2026-01-01Z', '2200-01-01Z', 12, NULL, 'id-leased', 'order.placed', 'leased'),
    ('async', '2026-01-01Z', NULL, NULL, NULL, 'id-ready', 'order.placed', 'ready'),
    ('async', '2200-01-01Z', NULL, NULL, NULL, 'id-delayed', 'order.placed', 'delayed'),
    ('async', '2026-01-01Z', NULL, NULL, '2026-01-01Z', 'id-foreign', 'order.placed', '{"type":"order.placed"}');
INSERT INTO wasmbus.state VALUES
    ('shop', 'count', NULL, 42, nextval('wasmbus.versions'), NULL),
    ('shop', 'gone', NULL, 1, nextval('wasmbus.versions'), '2026-01-01Z'),
    ('shop', 'paint', 'blue', 0, nextval('wasmbus.versions'), '2200-01-01Z');
INSERT INTO wasmbus.uniques VALUES (sha256('5:async12:order.placedorder-7'), 'id-ready', '2200-01-01Z');

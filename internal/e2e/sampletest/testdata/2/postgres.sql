-- Every later release must open this, so never change it once it is released.
BEGIN ISOLATION LEVEL READ COMMITTED;

DO $migrate$
DECLARE
    stored integer := 0;
BEGIN
    -- Workers that start together take turns.
    PERFORM pg_advisory_xact_lock(hashtextextended('wasmbus migrate wasmbus', 0));

    IF EXISTS (SELECT FROM pg_tables WHERE schemaname = 'wasmbus' AND tablename = 'format') THEN
        SELECT version INTO STRICT stored FROM "wasmbus".format;
    END IF;
    IF stored > 1 THEN
        RAISE 'schema "wasmbus" has format %, and this wasmbus knows formats up to 1; upgrade wasmbus', stored;
    END IF;

    IF stored < 1 THEN
        -- IF NOT EXISTS would need the right to create schemas even when it exists.
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'wasmbus') THEN
            CREATE SCHEMA "wasmbus";
        END IF;

        CREATE TABLE "wasmbus".format (version integer PRIMARY KEY);
        INSERT INTO "wasmbus".format VALUES (1);

        CREATE TABLE "wasmbus".messages (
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
            -- Every row dies young, so vacuum by count and not by share of the backlog.
            autovacuum_vacuum_scale_factor = 0,
            autovacuum_vacuum_threshold = 10000,
            autovacuum_vacuum_cost_delay = 0,
            vacuum_index_cleanup = on
        );
        CREATE INDEX messages_waiting ON "wasmbus".messages (queue, due, seq) WHERE leased_until IS NULL;
        CREATE INDEX messages_leased ON "wasmbus".messages (queue, leased_until) WHERE leased_until IS NOT NULL;

        CREATE SEQUENCE "wasmbus".versions;
        CREATE TABLE "wasmbus".state (
            scope   bytea,
            name    bytea,
            data    bytea, -- null when the value is number
            number  bigint NOT NULL DEFAULT 0,
            version bigint NOT NULL DEFAULT 0,
            expires timestamptz,
            PRIMARY KEY (scope, name)
        ) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
        CREATE INDEX state_expiring ON "wasmbus".state (expires) WHERE expires IS NOT NULL;

        CREATE TABLE "wasmbus".uniques (
            digest  bytea PRIMARY KEY, -- of the queue, the type and the key
            id      bytea NOT NULL,
            expires timestamptz NOT NULL
        ) WITH (autovacuum_vacuum_scale_factor = 0.02);
        CREATE INDEX uniques_expiring ON "wasmbus".uniques (expires);

        CREATE TABLE "wasmbus".rates (
            queue text COLLATE "C" PRIMARY KEY,
            next  bigint NOT NULL -- Unix nanoseconds
        );
    END IF;

    -- The function changes without a new format, as earlier releases can still use the tables.
    IF NOT EXISTS (SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname = 'wasmbus' AND p.proname = 'dispatch' AND obj_description(p.oid, 'pg_proc') LIKE 'wasmbus revision %') THEN
        CREATE OR REPLACE FUNCTION "wasmbus".dispatch(message json, transport text) RETURNS text
        LANGUAGE plpgsql AS $dispatch$
        DECLARE
            labels json;
            message_id text;
            message_type text;
        BEGIN
            IF message IS NULL OR coalesce(transport, '') = '' THEN
                RAISE 'dispatch needs a message and the name of a transport'
                    USING ERRCODE = 'invalid_parameter_value';
            END IF;
            -- The JSON operators refuse a NUL anywhere in the text, and a body may hold one.
            labels := replace(message::text, E'\\u0000', E'\\u0020');
            BEGIN
                message_type := labels ->> 'type';
                -- Workers take messages with keys from this queue one after another, in order.
                IF labels ->> 'key' <> '' THEN
                    transport := 'wasmbus.entrance.' || transport;
                END IF;
                IF json_typeof(labels -> 'id') = 'string' THEN
                    message_id := nullif(labels ->> 'id', '');
                END IF;
            EXCEPTION WHEN data_exception THEN
                -- Such as half a surrogate pair. A worker parks it, and the caller's transaction stands.
            END;
            message_id := coalesce(message_id, gen_random_uuid()::text);

            INSERT INTO "wasmbus".messages (queue, due, dispatched_at, id, type, data)
            VALUES (transport, clock_timestamp(), clock_timestamp(), convert_to(message_id, 'UTF8'),
                    convert_to(coalesce(message_type, ''), 'UTF8'), convert_to(message::text, 'UTF8'));
            IF current_setting('wasmbus.notify', true) IS DISTINCT FROM 'off' THEN
                PERFORM pg_notify('wasmbus', ':' || transport);
            END IF;
            RETURN message_id;
        END
        $dispatch$;
        COMMENT ON FUNCTION "wasmbus".dispatch(json, text) IS 'wasmbus revision 2';
    END IF;
END
$migrate$;

COMMIT;

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA retry_tasks;
CREATE TYPE retry_tasks.river_job_state AS ENUM (
    'available',
    'cancelled',
    'completed',
    'discarded',
    'pending',
    'retryable',
    'running',
    'scheduled'
);
CREATE FUNCTION retry_tasks.river_job_state_in_bitmask(bitmask bit, state retry_tasks.river_job_state) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE state
        WHEN 'available' THEN get_bit(bitmask, 7)
        WHEN 'cancelled' THEN get_bit(bitmask, 6)
        WHEN 'completed' THEN get_bit(bitmask, 5)
        WHEN 'discarded' THEN get_bit(bitmask, 4)
        WHEN 'pending'   THEN get_bit(bitmask, 3)
        WHEN 'retryable' THEN get_bit(bitmask, 2)
        WHEN 'running'   THEN get_bit(bitmask, 1)
        WHEN 'scheduled' THEN get_bit(bitmask, 0)
        ELSE 0
    END = 1;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE retry_tasks.river_job (
    id bigint NOT NULL,
    state retry_tasks.river_job_state DEFAULT 'available'::retry_tasks.river_job_state NOT NULL,
    attempt smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    attempted_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finalized_at timestamp with time zone,
    scheduled_at timestamp with time zone DEFAULT now() NOT NULL,
    priority smallint DEFAULT 1 NOT NULL,
    args jsonb NOT NULL,
    attempted_by text[],
    errors jsonb[],
    kind text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    tags character varying(255)[] DEFAULT '{}'::character varying[] NOT NULL,
    unique_key bytea,
    unique_states bit(8),
    CONSTRAINT finalized_or_finalized_at_null CHECK ((((finalized_at IS NULL) AND (state <> ALL (ARRAY['cancelled'::retry_tasks.river_job_state, 'completed'::retry_tasks.river_job_state, 'discarded'::retry_tasks.river_job_state]))) OR ((finalized_at IS NOT NULL) AND (state = ANY (ARRAY['cancelled'::retry_tasks.river_job_state, 'completed'::retry_tasks.river_job_state, 'discarded'::retry_tasks.river_job_state]))))),
    CONSTRAINT kind_length CHECK (((char_length(kind) > 0) AND (char_length(kind) < 128))),
    CONSTRAINT max_attempts_is_positive CHECK ((max_attempts > 0)),
    CONSTRAINT priority_in_range CHECK (((priority >= 1) AND (priority <= 4))),
    CONSTRAINT queue_length CHECK (((char_length(queue) > 0) AND (char_length(queue) < 128)))
);
CREATE SEQUENCE retry_tasks.river_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE retry_tasks.river_job_id_seq OWNED BY retry_tasks.river_job.id;
CREATE UNLOGGED TABLE retry_tasks.river_leader (
    elected_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    leader_id text NOT NULL,
    name text DEFAULT 'default'::text NOT NULL,
    CONSTRAINT leader_id_length CHECK (((char_length(leader_id) > 0) AND (char_length(leader_id) < 128))),
    CONSTRAINT name_length CHECK ((name = 'default'::text))
);
CREATE TABLE retry_tasks.river_migration (
    line text NOT NULL,
    version bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT line_length CHECK (((char_length(line) > 0) AND (char_length(line) < 128))),
    CONSTRAINT version_gte_1 CHECK ((version >= 1))
);
CREATE TABLE retry_tasks.river_notification (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (((length(topic) > 0) AND (length(topic) < 128)))
);
CREATE SEQUENCE retry_tasks.river_notification_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE retry_tasks.river_notification_id_seq OWNED BY retry_tasks.river_notification.id;
CREATE TABLE retry_tasks.river_queue (
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    paused_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP NOT NULL
);
CREATE TABLE retry_tasks.task_migration (
    name text NOT NULL
);
CREATE TABLE retry_tasks.task_stats (
    kind text NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    busy_seconds double precision NOT NULL
);
ALTER TABLE ONLY retry_tasks.river_job ALTER COLUMN id SET DEFAULT nextval('retry_tasks.river_job_id_seq'::regclass);
ALTER TABLE ONLY retry_tasks.river_notification ALTER COLUMN id SET DEFAULT nextval('retry_tasks.river_notification_id_seq'::regclass);
INSERT INTO retry_tasks.river_job VALUES (1, 'available', 0, 32767, NULL, '2027-01-04 13:31:23.062693+00', NULL, '2126-12-11 13:31:23.063+00', 1, '{"v": 1, "payload": "{\"schedule\":\"every 36500d\",\"from\":\"2027-01-04T13:31:23.062693407Z\",\"deployed\":\"2027-01-04T13:31:23.054844281Z\"}"}', NULL, NULL, 'task:report', '{"key": "@periodic"}', 'default', '{}', '\x915eb646932e754896991ed823d9b29d2b29d05231a27fc5437cc1f665a28322', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (2, 'completed', 1, 32767, '2027-01-04 13:31:23.081276+00', '2027-01-04 13:31:23.067097+00', '2027-01-04 13:31:23.085258+00', '2027-01-04 13:31:23.067+00', 1, '{"v": 1, "payload": "\"succeeded\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "succeeded"}', 'default', '{}', '\x65380deec615eb775c25f34c6d2f689a169a2f82f9762288c77d867acae7749b', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (3, 'completed', 2, 32767, '2027-01-04 13:31:23.125984+00', '2027-01-04 13:31:23.09856+00', '2027-01-04 13:31:23.12711+00', '2027-01-04 13:31:23.101+00', 1, '{"v": 1, "payload": "\"recovered\""}', '{vm_2027_01_04T13_31_23_067483,vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "recovered", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.101518444Z", "attempt": 1, "message": "busy"}], "attempts": 1, "checkpoint": {"v": 1, "started": "2027-01-04T13:31:23.101521709Z", "attempts": 1}}}', 'default', '{}', '\xc847931d435e1f018f3124bab5ed56fb0bc779da4f986f156784ee5bb2e31767', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (4, 'discarded', 2, 32767, '2027-01-04 13:31:23.174248+00', '2027-01-04 13:31:23.133932+00', '2027-01-04 13:31:23.17547+00', '2027-01-04 13:31:23.136+00', 1, '{"v": 1, "payload": "\"exhausted\""}', '{vm_2027_01_04T13_31_23_067483,vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "exhausted", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.136292268Z", "attempt": 1, "message": "busy"}, {"at": "2027-01-04T13:31:23.175269994Z", "attempt": 2, "message": "busy"}], "attempts": 2}}', 'default', '{}', '\xfb0ae7e6f64c6050eebf8f4cba31c13527ac34beb32c96c556b2b96eed2362ab', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (5, 'discarded', 1, 32767, '2027-01-04 13:31:23.179769+00', '2027-01-04 13:31:23.178311+00', '2027-01-04 13:31:23.180552+00', '2027-01-04 13:31:23.178+00', 1, '{"v": 1, "payload": "\"rejected\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "rejected", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.180436211Z", "attempt": 1, "message": "no such card"}], "attempts": 1, "rejected": true}}', 'default', '{}', '\x4861fed1357976c6cb09cd3c24f3c110a572c86b21e0fed777be0d101cc364b9', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (6, 'discarded', 2, 32767, '2027-01-04 13:31:23.221048+00', '2027-01-04 13:31:23.19023+00', '2027-01-04 13:31:23.222364+00', '2027-01-04 13:31:23.192+00', 1, '{"v": 1, "payload": "\"panicked\""}', '{vm_2027_01_04T13_31_23_067483,vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "panicked", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.192657963Z", "stack": "main.go:1", "attempt": 1, "message": "panic: boom"}, {"at": "2027-01-04T13:31:23.222022084Z", "stack": "main.go:1", "attempt": 2, "message": "panic: boom"}], "attempts": 2}}', 'default', '{}', '\x19d74ab9a56fa6f04e0894b1c402550626943a78a899d9d6ba61003d5e633665', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (7, 'cancelled', 0, 32767, NULL, '2027-01-04 13:31:23.225229+00', '2027-01-04 13:31:23.226767+00', '2126-12-11 13:31:23.226+00', 1, '{"v": 1, "payload": "\"canceled\""}', NULL, NULL, 'task:order', '{"key": "canceled", "cancel_attempted_at": "2027-01-04T13:31:23.227737286Z"}', 'default', '{}', '\xbc3ea10af28680c41620d5c75709251804c5b60348363ee599354802cbdddbef', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (8, 'cancelled', 1, 32767, '2027-01-04 13:31:23.232036+00', '2027-01-04 13:31:23.230439+00', '2027-01-04 13:31:23.245725+00', '2027-01-04 13:31:23.23+00', 1, '{"v": 1, "payload": "\"interrupted\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "interrupted", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.232666587Z", "attempt": 1, "message": "context canceled"}], "attempts": 1}, "cancel_attempted_at": "2027-01-04T13:31:23.244194226Z"}', 'default', '{}', '\xae8d16cf93af5ffec59aaf63b27317f1026380a945cfb25fc7c7891f102e8844', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (9, 'available', 0, 32767, NULL, '2027-01-04 13:31:23.25773+00', NULL, '2126-12-11 13:31:23.258+00', 1, '{"v": 1, "payload": "\"delayed\""}', NULL, NULL, 'task:order', '{"key": "delayed"}', 'default', '{}', '\x448e8caab7de238c6b22ff1124a47f20189d11e515624fd2842c9ec78ad1027a', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (10, 'available', 1, 32767, '2027-01-04 13:31:23.260286+00', '2027-01-04 13:31:23.259053+00', NULL, '2126-12-11 13:31:23.261+00', 1, '{"v": 1, "payload": "\"retrying\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:billing/invoice:v1', '{"key": "retrying", "lost": null, "progress": {"errors": [{"at": "2027-01-04T13:31:23.260844367Z", "attempt": 1, "message": "busy"}], "attempts": 1, "checkpoint": {"v": 1, "started": "2027-01-04T13:31:23.260848193Z", "attempts": 1, "prev_delay_ns": 3153600000000000000}}}', 'default', '{}', '\xf456e5d329718a9f15adc0ee0db784bf24e2a9515da579e354b06f339b243449', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (11, 'available', 0, 32767, NULL, '2027-01-04 13:31:23.270694+00', NULL, '2027-01-04 13:31:23.27+00', 1, '{"v": 1, "payload": "{\"to\":\"zoë\\u0000\"}"}', NULL, NULL, 'task:mail', '{}', 'default', '{}', NULL, NULL);
INSERT INTO retry_tasks.river_job VALUES (13, 'running', 1, 32767, '2027-01-04 13:31:23.286667+00', '2027-01-04 13:31:23.28436+00', NULL, '2027-01-04 13:31:23.284+00', 1, '{"v": 1, "payload": "\"canceling\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "canceling", "heartbeat": 1799069486.080204, "cancel_attempted_at": "2027-01-04T13:31:23.298953199Z"}', 'default', '{}', '\xc0c0fbdd45dd164a7544ea2ea0f20282cfda8dca3c02467944ea84e00502ee12', B'11110001');
INSERT INTO retry_tasks.river_job VALUES (12, 'running', 1, 32767, '2027-01-04 13:31:23.273295+00', '2027-01-04 13:31:23.272056+00', NULL, '2027-01-04 13:31:23.272+00', 1, '{"v": 1, "payload": "\"running\""}', '{vm_2027_01_04T13_31_23_067483}', NULL, 'task:order', '{"key": "running", "heartbeat": 1799069486.080204}', 'default', '{}', '\xbbc2d2d02f6a5bf63834a770de1e1528c2150c5fe393e432fcdd79053b89e67b', B'11110001');
INSERT INTO retry_tasks.river_leader VALUES ('2027-01-04 13:31:23.079383+00', '2027-01-04 13:31:38.079383+00', 'vm_2027_01_04T13_31_23_067483', 'default');
INSERT INTO retry_tasks.river_migration VALUES ('main', 1, '2027-01-04 13:31:23.004856+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 2, '2027-01-04 13:31:23.011861+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 3, '2027-01-04 13:31:23.024965+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 4, '2027-01-04 13:31:23.0267+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 5, '2027-01-04 13:31:23.031001+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 6, '2027-01-04 13:31:23.040372+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 7, '2027-01-04 13:31:23.042717+00');
INSERT INTO retry_tasks.river_migration VALUES ('main', 8, '2027-01-04 13:31:23.047584+00');
INSERT INTO retry_tasks.river_queue VALUES ('default', '2027-01-04 13:31:23.078091+00', '{}', NULL, '2027-01-04 13:31:23.078091+00');
INSERT INTO retry_tasks.task_migration VALUES ('river-1');
INSERT INTO retry_tasks.task_migration VALUES ('river-2');
INSERT INTO retry_tasks.task_migration VALUES ('river-3');
INSERT INTO retry_tasks.task_migration VALUES ('river-4');
INSERT INTO retry_tasks.task_migration VALUES ('river-5');
INSERT INTO retry_tasks.task_migration VALUES ('river-6');
INSERT INTO retry_tasks.task_migration VALUES ('river-7');
INSERT INTO retry_tasks.task_migration VALUES ('river-8');
INSERT INTO retry_tasks.task_migration VALUES ('tasks-1-on-river-8');
INSERT INTO retry_tasks.task_stats VALUES ('billing/invoice:v1', 0, 1, 2.2303e-05);
INSERT INTO retry_tasks.task_stats VALUES ('order', 2, 6, 0.000210617);
SELECT pg_catalog.setval('retry_tasks.river_job_id_seq', 13, true);
SELECT pg_catalog.setval('retry_tasks.river_notification_id_seq', 1, false);
ALTER TABLE ONLY retry_tasks.river_job
    ADD CONSTRAINT river_job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY retry_tasks.river_leader
    ADD CONSTRAINT river_leader_pkey PRIMARY KEY (name);
ALTER TABLE ONLY retry_tasks.river_migration
    ADD CONSTRAINT river_migration_pkey1 PRIMARY KEY (line, version);
ALTER TABLE ONLY retry_tasks.river_notification
    ADD CONSTRAINT river_notification_pkey PRIMARY KEY (id);
ALTER TABLE ONLY retry_tasks.river_queue
    ADD CONSTRAINT river_queue_pkey PRIMARY KEY (name);
ALTER TABLE ONLY retry_tasks.task_migration
    ADD CONSTRAINT task_migration_pkey PRIMARY KEY (name);
ALTER TABLE ONLY retry_tasks.task_stats
    ADD CONSTRAINT task_stats_pkey PRIMARY KEY (kind);
CREATE INDEX river_job_prioritized_fetching_index ON retry_tasks.river_job USING btree (state, queue, priority, scheduled_at, id);
CREATE INDEX river_job_state_and_finalized_at_index ON retry_tasks.river_job USING btree (state, finalized_at) WHERE (finalized_at IS NOT NULL);
CREATE UNIQUE INDEX river_job_unique_idx ON retry_tasks.river_job USING btree (unique_key) WHERE ((unique_key IS NOT NULL) AND (unique_states IS NOT NULL) AND retry_tasks.river_job_state_in_bitmask(unique_states, state));
CREATE INDEX river_notification_created_at_idx ON retry_tasks.river_notification USING btree (created_at);
CREATE INDEX river_notification_topic_id_idx ON retry_tasks.river_notification USING btree (topic, id);
CREATE INDEX task_by_due ON retry_tasks.river_job USING btree (state, kind, scheduled_at, id) WHERE (((state = 'available'::retry_tasks.river_job_state) OR (state = 'pending'::retry_tasks.river_job_state)) AND (length(kind) > 0));
CREATE INDEX task_by_finish ON retry_tasks.river_job USING btree (state, kind, finalized_at, id) WHERE ((finalized_at IS NOT NULL) AND (length(kind) > 0));
CREATE INDEX task_by_key ON retry_tasks.river_job USING btree (((metadata ->> 'key'::text)), kind, id) WHERE ((metadata ->> 'key'::text) IS NOT NULL);
CREATE INDEX task_by_kind ON retry_tasks.river_job USING btree (kind, id);
CREATE INDEX task_ticks ON retry_tasks.river_job USING btree (id) WHERE (((metadata ->> 'key'::text) = '@periodic'::text) AND (finalized_at IS NULL));

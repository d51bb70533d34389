import type { Migration } from './migration.js';

/** The entities say what each table and column is for. */
export const initial: Migration = {
  version: 1,
  name: 'initial',
  usableFrom: 1,
  sql: (schema) => `
CREATE TABLE ${schema}.migrations (
  version int PRIMARY KEY,
  name text NOT NULL,
  usable_from int NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE ${schema}.runs (
  id uuid PRIMARY KEY,
  root_id uuid NOT NULL,
  parent_id uuid,
  created_at timestamptz NOT NULL,
  completed_at timestamptz,
  epoch int NOT NULL,
  cancels int NOT NULL,
  input_bytes int,
  name text NOT NULL,
  state text NOT NULL,
  key_hash text,
  origin json,
  defaults json NOT NULL,
  trace json,
  steps json NOT NULL,
  plan json NOT NULL,
  input text
) WITH (fillfactor = 80);
CREATE UNIQUE INDEX runs_by_key ON ${schema}.runs (key_hash, name) WHERE key_hash IS NOT NULL;
CREATE INDEX runs_by_parent ON ${schema}.runs (parent_id, state, id) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_state ON ${schema}.runs (state, id) WHERE parent_id IS NULL;
CREATE INDEX runs_by_name ON ${schema}.runs (name, state, id) WHERE parent_id IS NULL;
CREATE INDEX runs_by_end ON ${schema}.runs (state, completed_at) WHERE parent_id IS NULL AND completed_at IS NOT NULL;

CREATE TABLE ${schema}.nodes (
  run_id uuid NOT NULL,
  step int NOT NULL,
  generation int NOT NULL,
  index int NOT NULL,
  attempts int NOT NULL,
  started_at timestamptz,
  completed_at timestamptz,
  bytes int NOT NULL,
  retryable boolean NOT NULL,
  child_run_id uuid,
  status text NOT NULL,
  result text,
  error text,
  PRIMARY KEY (run_id, step, generation, index)
);
ALTER TABLE ${schema}.nodes ALTER result SET STORAGE EXTERNAL;
CREATE INDEX nodes_retryable ON ${schema}.nodes (run_id, step, generation, index) WHERE retryable;

CREATE TABLE ${schema}.payloads (
  root_id uuid NOT NULL,
  id uuid NOT NULL,
  first int NOT NULL,
  body text NOT NULL,
  PRIMARY KEY (root_id, id, first)
);
ALTER TABLE ${schema}.payloads ALTER body SET STORAGE EXTERNAL;

CREATE TABLE ${schema}.lanes (
  run_id uuid NOT NULL,
  step int NOT NULL,
  priority int NOT NULL,
  ready_at timestamptz NOT NULL,
  cap int,
  line int NOT NULL,
  queue text NOT NULL,
  task text NOT NULL,
  fallback_queue text,
  PRIMARY KEY (run_id, step)
);
CREATE INDEX lanes_in_turn ON ${schema}.lanes (queue, line, priority DESC, ready_at);
CREATE INDEX lanes_by_task ON ${schema}.lanes (queue, task, ready_at);

CREATE TABLE ${schema}.ranges (
  run_id uuid NOT NULL,
  step int NOT NULL,
  first int NOT NULL,
  ready_at timestamptz NOT NULL,
  due_at timestamptz NOT NULL,
  count int NOT NULL,
  attempts int NOT NULL,
  interruptions int NOT NULL,
  PRIMARY KEY (run_id, step, ready_at, first)
);

CREATE SEQUENCE ${schema}.dispatch_ids INCREMENT 1024;
CREATE TABLE ${schema}.dispatches (
  id bigint PRIMARY KEY,
  root_id uuid NOT NULL,
  run_id uuid NOT NULL,
  step int NOT NULL,
  generation int NOT NULL,
  epoch int NOT NULL,
  first int NOT NULL,
  count int NOT NULL,
  attempts int NOT NULL,
  interruptions int NOT NULL,
  sent_at timestamptz NOT NULL,
  queue text NOT NULL,
  capped boolean NOT NULL,
  limited boolean NOT NULL,
  addressee uuid,
  started_at timestamptz,
  running_index int,
  progress float8,
  withdrawn boolean NOT NULL,
  redelivered boolean NOT NULL,
  missing_since bigint
);

CREATE TABLE ${schema}.starts (
  queue text NOT NULL,
  started_at timestamptz NOT NULL,
  dispatch_id bigint NOT NULL,
  first int NOT NULL,
  count int NOT NULL,
  PRIMARY KEY (queue, started_at, dispatch_id, first)
);

CREATE TABLE ${schema}.workers (
  id uuid PRIMARY KEY,
  sequence bigint NOT NULL,
  revision bigint NOT NULL,
  heard bigint NOT NULL,
  seen_at timestamptz NOT NULL,
  lease_ms int NOT NULL,
  profile json NOT NULL,
  held json NOT NULL,
  reached json NOT NULL
);

CREATE TABLE ${schema}.tasks (
  name text PRIMARY KEY,
  queue text
);

CREATE TABLE ${schema}.clock (
  id boolean PRIMARY KEY CHECK (id),
  now bigint NOT NULL,
  ticked_at timestamptz NOT NULL
);
INSERT INTO ${schema}.clock VALUES (true, 0, now());

CREATE TABLE ${schema}.settings (
  id boolean PRIMARY KEY CHECK (id),
  limits json NOT NULL
);

CREATE TABLE ${schema}.outbox (
  id uuid PRIMARY KEY,
  due_at timestamptz NOT NULL,
  notices json NOT NULL
);

CREATE TABLE ${schema}.tombstones (
  run_id uuid PRIMARY KEY
);

CREATE VIEW ${schema}.backlog AS
WITH live AS (
  SELECT profile, held FROM ${schema}.workers WHERE seen_at > now() - lease_ms * interval '1 millisecond'
), counts AS (
  SELECT lane.queue, range.count AS waiting, 0 AS running
  FROM ${schema}.lanes lane JOIN ${schema}.ranges range USING (run_id, step)
  WHERE range.ready_at <= now()
  UNION ALL
  SELECT queue, count - running, running
  FROM ${schema}.dispatches, LATERAL (
    SELECT (started_at IS NOT NULL AND id IN (SELECT json_array_elements_text(held)::bigint FROM live))::int AS running
  ) held
  UNION ALL
  SELECT queue ->> 'name', 0, 0 FROM live, json_array_elements(profile -> 'queues') queue
  UNION ALL
  SELECT coalesce(queue, 'default'), 0, 0 FROM ${schema}.tasks
)
SELECT queue, sum(waiting)::bigint AS waiting, sum(running)::bigint AS running FROM counts GROUP BY queue;
`,
};

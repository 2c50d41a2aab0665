-- One row: whose mirror this is, and how far it has got.
CREATE TABLE mirror_state (
    origin bigint NOT NULL DEFAULT 0,
    deliveries bigint NOT NULL DEFAULT 0,
    nonce bigint NOT NULL DEFAULT 0,
    written_by text NOT NULL DEFAULT '',
    written_at timestamptz NOT NULL DEFAULT now(),
    -- A later migration may add a typed table, which only a whole copy fills.
    schema_version bigint NOT NULL DEFAULT 0,
    row_count bigint NOT NULL DEFAULT 0
);
INSERT INTO mirror_state DEFAULT VALUES;

-- Every row of the data file, byte for byte. `restore` reads no other table's rows.
CREATE TABLE stored_rows (
    table_name text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL
);
-- A B-tree would refuse a long key. For the same reason, no text from an artifact is indexed below.
CREATE INDEX ON stored_rows USING hash (key);

-- The rest is derived from those rows, for people to query. `source_key` is the key of the row that one came from.

CREATE TABLE jobs (
    id bigint PRIMARY KEY,
    target text NOT NULL,
    platform text,
    registry text NOT NULL,
    lane text NOT NULL,
    scanners text[] NOT NULL,
    state text NOT NULL,
    reason text,
    submitted_at timestamptz NOT NULL,
    ended_at timestamptz,
    digest text,
    verdict text,
    source_key bytea NOT NULL
);
CREATE INDEX ON jobs (source_key);

CREATE TABLE invocations (
    job bigint NOT NULL,
    scanner text NOT NULL,
    input text,
    source text NOT NULL,
    outcome text NOT NULL,
    result text,
    attempts bigint NOT NULL,
    last_error text,
    source_key bytea PRIMARY KEY
);
CREATE INDEX ON invocations (job);

CREATE TABLE results (
    id text PRIMARY KEY,
    scanner text NOT NULL,
    fingerprint text NOT NULL,
    input text,
    role text,
    job bigint NOT NULL,
    ran_at timestamptz NOT NULL,
    seconds double precision NOT NULL,
    bytes bigint NOT NULL,
    outcome text NOT NULL,
    findings bigint NOT NULL,
    packages bigint NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON results (source_key);

-- One row for each artifact.
CREATE TABLE verdicts (
    -- It stays the same through rescans: the number of the job that gave the first verdict.
    artifact bigint NOT NULL,
    target text NOT NULL,
    platform text,
    registry text NOT NULL,
    digest text,
    state text NOT NULL,
    reasons text[] NOT NULL,
    job bigint NOT NULL,
    decided_at timestamptz NOT NULL,
    -- The `source_key` of the rest of its report, in the next four tables. Artifacts of the same bytes share one.
    report bytea NOT NULL,
    source_key bytea PRIMARY KEY
);
CREATE INDEX ON verdicts (artifact);
CREATE INDEX ON verdicts (digest);
CREATE INDEX ON verdicts (report);

CREATE TABLE report_findings (
    number bigint NOT NULL,
    id text NOT NULL,
    scanner text NOT NULL,
    code text NOT NULL,
    rule text NOT NULL,
    title text NOT NULL,
    severity text NOT NULL,
    effect text NOT NULL,
    is_waived boolean NOT NULL,
    purl text,
    key_check text,
    preview text,
    secret_sha256 text,
    aliases text[],
    fixed_in text,
    cvss_score real,
    kev jsonb,
    epss jsonb,
    license text,
    evidence jsonb,
    source_key bytea NOT NULL
);
CREATE INDEX ON report_findings (source_key);
CREATE INDEX ON report_findings (id);

CREATE TABLE report_locations (
    -- The finding's `number`.
    number bigint NOT NULL,
    path text NOT NULL,
    line bigint NOT NULL,
    byte_column bigint NOT NULL,
    layer text,
    layer_position bigint,
    in_final_image boolean NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON report_locations (source_key);

CREATE TABLE report_packages (
    purl text NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    license text,
    paths text[] NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON report_packages (source_key);

CREATE TABLE report_gaps (
    code text NOT NULL,
    reason text NOT NULL,
    path text NOT NULL,
    layer text,
    scanners text[] NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON report_gaps (source_key);

-- The same, once for each artifact.
CREATE VIEW findings AS SELECT artifact, shared.* FROM verdicts JOIN report_findings shared ON shared.source_key = report;
CREATE VIEW locations AS SELECT artifact, shared.* FROM verdicts JOIN report_locations shared ON shared.source_key = report;
CREATE VIEW packages AS SELECT artifact, shared.* FROM verdicts JOIN report_packages shared ON shared.source_key = report;
CREATE VIEW gaps AS SELECT artifact, shared.* FROM verdicts JOIN report_gaps shared ON shared.source_key = report;

CREATE TABLE verdict_changes (
    number bigint PRIMARY KEY,
    at timestamptz NOT NULL,
    job bigint NOT NULL,
    previous_state text,
    state text NOT NULL,
    reasons text[] NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON verdict_changes (source_key);

CREATE TABLE waivers (
    finding text NOT NULL,
    target text,
    reason text NOT NULL,
    expires_at timestamptz NOT NULL,
    granted_by text NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON waivers USING hash (source_key);

CREATE TABLE waiver_events (
    at timestamptz NOT NULL,
    action text NOT NULL,
    finding text NOT NULL,
    target text,
    reason text NOT NULL,
    expires_at timestamptz NOT NULL,
    done_by text NOT NULL,
    source_key bytea PRIMARY KEY
);

-- The depth experiments, for people to query. They hold enough to work a report out again.
-- `query` counts from 0, a member is a `query` and a `slot`, and `image` is the key of a row of experiment_images.

CREATE TABLE experiments (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    registry text NOT NULL,
    state text NOT NULL,
    phase text NOT NULL,
    held_for text,
    depth bigint NOT NULL,
    ceiling bigint NOT NULL,
    config_hash text NOT NULL,
    cohort_hash text,
    selection_hash text,
    started_at timestamptz NOT NULL,
    source_key bytea NOT NULL
);

CREATE TABLE experiment_events (
    experiment bigint NOT NULL,
    number bigint NOT NULL,
    at timestamptz NOT NULL,
    done_by text,
    text text NOT NULL,
    manifest text,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_searches (
    experiment bigint NOT NULL,
    query bigint NOT NULL,
    text text NOT NULL,
    generation bigint NOT NULL,
    outcome text NOT NULL,
    pages bigint NOT NULL,
    found bigint NOT NULL,
    total bigint,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_sightings (
    experiment bigint NOT NULL,
    query bigint NOT NULL,
    repository text NOT NULL,
    search_rank bigint NOT NULL,
    times bigint NOT NULL,
    first_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_plans (
    experiment bigint NOT NULL,
    query bigint NOT NULL,
    wanted bigint NOT NULL,
    selected bigint NOT NULL,
    spares bigint NOT NULL,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_holds (
    experiment bigint NOT NULL,
    repository text NOT NULL,
    placed_by text NOT NULL,
    released_by text,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_members (
    experiment bigint NOT NULL,
    query bigint NOT NULL,
    slot bigint NOT NULL,
    repository text NOT NULL,
    search_rank bigint NOT NULL,
    -- pending, resolving, vacant, resolved or skipped
    state text NOT NULL,
    shortage text,
    attempts bigint NOT NULL,
    is_deep boolean NOT NULL,
    source_key bytea PRIMARY KEY
);

-- The repositories that gave a member no image.
CREATE TABLE experiment_skips (
    experiment bigint NOT NULL,
    query bigint NOT NULL,
    slot bigint NOT NULL,
    repository text NOT NULL,
    shortage text NOT NULL,
    error text,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_skips (source_key);

-- The images that were left out because they had been seen before.
CREATE TABLE experiment_exclusions (
    experiment bigint NOT NULL,
    repository text NOT NULL,
    digest text NOT NULL,
    conflict text NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_exclusions (source_key);

CREATE TABLE experiment_images (
    experiment bigint NOT NULL,
    image text NOT NULL,
    repository text NOT NULL,
    digest text NOT NULL,
    tags text[] NOT NULL,
    rank bigint NOT NULL,
    wave bigint NOT NULL,
    -- pending, reserved or finished. Only the scan of a finished image's job counts.
    state text NOT NULL,
    job bigint,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_picks (
    experiment bigint NOT NULL,
    image text NOT NULL,
    query bigint NOT NULL,
    slot bigint NOT NULL,
    rank bigint NOT NULL,
    reason text NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_picks (source_key);

CREATE TABLE experiment_layers (
    experiment bigint NOT NULL,
    image text NOT NULL,
    from_base bigint NOT NULL,
    digest text NOT NULL,
    bytes bigint NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_layers (source_key);

-- Refunded ones too.
CREATE TABLE experiment_scans (
    experiment bigint NOT NULL,
    job bigint NOT NULL,
    image text NOT NULL,
    -- whole, incomplete, interrupted or quarantined
    outcome text NOT NULL,
    problem text,
    source_key bytea PRIMARY KEY
);

CREATE TABLE experiment_blobs (
    job bigint NOT NULL,
    digest text NOT NULL,
    bytes bigint NOT NULL,
    -- This job, or the one whose result it reused.
    read_by bigint NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_blobs (source_key);

CREATE TABLE experiment_findings (
    job bigint NOT NULL,
    finding text NOT NULL,
    code text NOT NULL,
    first_key_check text,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_findings (source_key);

-- A finding with no row here is unattributed.
CREATE TABLE experiment_positions (
    job bigint NOT NULL,
    finding text NOT NULL,
    from_base bigint NOT NULL,
    from_top bigint NOT NULL,
    source_key bytea NOT NULL
);
CREATE INDEX ON experiment_positions (source_key);

-- The latest check of each key that was ever tried.
CREATE TABLE key_checks (
    finding text NOT NULL,
    outcome text NOT NULL,
    checked_at timestamptz NOT NULL,
    source_key bytea PRIMARY KEY
);

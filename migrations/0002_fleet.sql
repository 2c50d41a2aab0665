-- A fleet's tables carry work out and results back. They decide nothing: the home box's data file does.

-- What the home box has, so that a worker can say where it differs.
CREATE TABLE fleet_home (
    is_the_one boolean PRIMARY KEY DEFAULT true CHECK (is_the_one),
    outfit text[] NOT NULL
);

CREATE TABLE fleet_workers (
    id bigint PRIMARY KEY,
    name text NOT NULL CHECK (length(name) <= 300),
    places integer NOT NULL CHECK (places >= 0),
    outfit text[] NOT NULL CHECK (length(array_to_string(outfit, '')) <= 100000),
    until timestamptz NOT NULL
);

-- One row is one lease. A job that must run again comes back as a new row, with the next generation.
CREATE TABLE fleet_jobs (
    job bigint NOT NULL,
    generation integer NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    needs text[] NOT NULL,
    lease bytea NOT NULL,
    worker bigint,
    until timestamptz NOT NULL,
    ending bytea CHECK (octet_length(ending) <= 16 << 20),
    is_expired boolean NOT NULL DEFAULT false,
    is_open boolean GENERATED ALWAYS AS (ending IS NULL AND NOT is_expired) STORED,
    PRIMARY KEY (job, generation)
);
CREATE INDEX fleet_jobs_waiting ON fleet_jobs (position) WHERE worker IS NULL;

-- Recorded invocations, until the home box has them.
CREATE TABLE fleet_records (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job bigint NOT NULL,
    generation integer NOT NULL,
    body bytea NOT NULL CHECK (octet_length(body) <= 512 << 20)
);

-- Their results as the data file will hold them, until the mirror has had time to show those.
CREATE TABLE fleet_fresh (
    record bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    table_name text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL
);
CREATE INDEX fleet_fresh_keys ON fleet_fresh (key);

-- All that a worker may read of the data file.
CREATE VIEW fleet_shared AS
    SELECT table_name, key, value FROM stored_rows WHERE table_name IN ('results', 'reusable')
    UNION ALL
    SELECT table_name, key, value FROM fleet_fresh;

-- The lease that is reading each blob, so that equal bytes wait for its answer.
CREATE UNLOGGED TABLE fleet_claims (
    subject bytea PRIMARY KEY,
    job bigint NOT NULL,
    generation integer NOT NULL,
    FOREIGN KEY (job, generation) REFERENCES fleet_jobs ON DELETE CASCADE
);

-- When each rate-limited service may next be asked, in milliseconds since 1970.
CREATE UNLOGGED TABLE fleet_budgets (
    name text PRIMARY KEY,
    next_turn bigint NOT NULL
);

CREATE TABLE intake (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    target text NOT NULL CHECK (length(target) <= 4096),
    platform text CHECK (length(platform) <= 4096),
    lane text CHECK (length(lane) <= 4096),
    scanners text CHECK (length(scanners) <= 4096),
    inserted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    answered_at timestamptz,
    job bigint,
    refusal text
);
CREATE INDEX intake_answered_at ON intake (answered_at, id);

CREATE FUNCTION fleet_notify() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify(TG_ARGV[0], '');
    RETURN NULL;
END
$$;

-- For each row, since a statement that changes none must wake nobody. Equal notifications of one transaction merge.
CREATE TRIGGER handed_out AFTER INSERT ON fleet_jobs
    FOR EACH ROW EXECUTE FUNCTION fleet_notify('tidewaiter_workers');
CREATE TRIGGER ended AFTER UPDATE OF ending ON fleet_jobs
    FOR EACH ROW EXECUTE FUNCTION fleet_notify('tidewaiter_home');
CREATE TRIGGER joined_or_left AFTER INSERT OR DELETE ON fleet_workers
    FOR EACH ROW EXECUTE FUNCTION fleet_notify('tidewaiter_home');
CREATE TRIGGER made_room AFTER UPDATE ON fleet_workers
    FOR EACH ROW WHEN (NEW.places > OLD.places) EXECUTE FUNCTION fleet_notify('tidewaiter_home');
CREATE TRIGGER inserted AFTER INSERT ON intake
    FOR EACH ROW EXECUTE FUNCTION fleet_notify('tidewaiter_home');

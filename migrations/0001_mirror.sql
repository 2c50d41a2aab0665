-- Every row of the data file, byte for byte. `restore` reads nothing else.
CREATE TABLE stored_rows (
    table_name text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (table_name, key)
);

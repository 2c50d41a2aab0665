//! The mirror in PostgreSQL, and `restore`.

mod connecting;

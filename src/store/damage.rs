//! However damage to the data file comes to light, the operator gets one message, with the way back.

use std::io::ErrorKind;

use redb::{CommitError, CompactionError, DatabaseError, StorageError, TableError, TransactionError};

#[derive(Debug, thiserror::Error)]
#[error(
    "the data file is damaged ({0}). `tidewaiter restore FILE --overwrite` brings a backup back; to restore from the \
     mirror, or start anew, move the file away"
)]
pub struct Damage(String);

pub(super) fn storage_error_in(error: &anyhow::Error) -> Option<&StorageError> {
    if let Some(DatabaseError::Storage(cause)) = error.downcast_ref() {
        Some(cause)
    } else if let Some(TransactionError::Storage(cause)) = error.downcast_ref() {
        Some(cause)
    } else if let Some(TableError::Storage(cause)) = error.downcast_ref() {
        Some(cause)
    } else if let Some(CommitError::Storage(cause)) = error.downcast_ref() {
        Some(cause)
    } else if let Some(CompactionError::Storage(cause)) = error.downcast_ref() {
        Some(cause)
    } else {
        error.downcast_ref()
    }
}

impl Damage {
    pub(super) fn unreadable_row(table: &str) -> Self {
        Self(format!("a row of the table `{table}` cannot be read"))
    }

    pub(super) fn missing_row(table: &str) -> Self {
        Self(format!("a row of the table `{table}` is missing"))
    }

    /// Leaves any other error as it is.
    pub fn recognise(error: anyhow::Error) -> anyhow::Error {
        let is_damage = match storage_error_in(&error) {
            Some(StorageError::Corrupted(_)) => true,
            Some(StorageError::Io(cause)) => matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
            Some(_) => false,
            // All our tables are of one type.
            None => error.is::<TableError>(),
        };
        if is_damage { Self(error.root_cause().to_string()).into() } else { error }
    }

    /// redb trusts a file that was closed cleanly, and may panic on a page that has changed since.
    pub fn on_panic(end_process: fn(Self) -> !) {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(place) if place.file().contains("/redb") => end_process(Self("a page cannot be read".to_owned())),
            _ => usual(panic),
        }));
    }
}

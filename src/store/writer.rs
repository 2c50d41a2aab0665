//! Group commit: one thread writes, and all changes that arrived during one commit share the next.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use super::{Damage, DataFile, Transaction};

const MOST_CHANGES_IN_A_COMMIT: usize = 256;

type Apply = Box<dyn FnOnce(&Transaction) -> Result<()> + Send>;

#[derive(Debug, thiserror::Error)]
#[error("cannot write to the data file: {0}")]
pub struct Unwritten(String);

struct Change {
    apply: Apply,
    committed: oneshot::Sender<Result<(), String>>,
}

pub struct Writer {
    changes: Option<mpsc::Sender<Change>>,
    thread: Option<JoinHandle<()>>,
}

fn commit_together(file: &DataFile, mut changes: impl Iterator<Item = Apply>) -> Result<()> {
    let transaction = file.begin_write()?;
    changes.try_for_each(|apply| apply(&transaction))?;
    transaction.commit()
}

impl Writer {
    pub fn start(file: Arc<DataFile>) -> Result<Self> {
        let (changes, waiting) = mpsc::channel::<Change>();
        let thread = std::thread::Builder::new().name("store".to_owned()).spawn(move || {
            for first in &waiting {
                let mut callers = vec![first.committed];
                let others = waiting.try_iter().take(MOST_CHANGES_IN_A_COMMIT).map(|change| {
                    callers.push(change.committed);
                    change.apply
                });
                let outcome = commit_together(&file, std::iter::once(first.apply).chain(others))
                    .inspect_err(|error| file.recover_from(error))
                    .map_err(|error| format!("{:#}", Damage::recognise(error)));
                // A caller that has gone away needs no answer.
                callers.into_iter().for_each(|caller| drop(caller.send(outcome.clone())));
            }
        })?;
        Ok(Self { changes: Some(changes), thread: Some(thread) })
    }

    pub async fn submit<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((give, value), (committed, outcome)) = (oneshot::channel(), oneshot::channel());
        let apply = Box::new(move |transaction: &Transaction| change(transaction).map(|value| drop(give.send(value))));
        self.changes
            .as_ref()
            .and_then(|changes| changes.send(Change { apply, committed }).ok())
            .context("the store is closed")?;
        outcome.await?.map_err(Unwritten)?;
        Ok(value.await?)
    }
}

impl Drop for Writer {
    /// Lets the last commit finish, so that the file closes cleanly.
    fn drop(&mut self) {
        self.changes = None;
        self.thread.take().map(JoinHandle::join);
    }
}

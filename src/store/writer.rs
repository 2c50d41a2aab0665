//! Group commit: one thread writes, and all changes that arrived during one commit share the next.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use tokio::sync::oneshot;

use super::{Damage, DataFile, Transaction};

const MOST_CHANGES_IN_A_COMMIT: usize = 256;

type Apply = Box<dyn FnOnce(&Transaction) -> Result<()> + Send>;

struct Change {
    apply: Apply,
    committed: oneshot::Sender<Result<(), String>>,
}

pub struct Writer {
    changes: Option<mpsc::Sender<Change>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(file: Arc<DataFile>) -> Result<Self> {
        let (changes, waiting) = mpsc::channel::<Change>();
        let thread = std::thread::Builder::new().name("store".to_owned()).spawn(move || {
            for first in &waiting {
                let mut callers = vec![first.committed];
                let outcome = (|| {
                    let transaction = file.begin_write()?;
                    (first.apply)(&transaction)?;
                    for change in waiting.try_iter().take(MOST_CHANGES_IN_A_COMMIT) {
                        callers.push(change.committed);
                        (change.apply)(&transaction)?;
                    }
                    transaction.commit()
                })();
                let outcome = outcome
                    .inspect_err(|_| file.reopen())
                    .map_err(Damage::recognise)
                    .map_err(|error| format!("{error:#}"));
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
        outcome.await?.map_err(|cause| anyhow!("cannot write to the data file: {cause}"))?;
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

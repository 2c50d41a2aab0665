//! The jobs that a worker holds, each with the task that runs it.

use std::collections::HashMap;

use anyhow::Result;
use tokio::task::{AbortHandle, JoinError, JoinSet};

use crate::model::LeaseToken;

type Ended = Result<(LeaseToken, Result<()>), JoinError>;

#[derive(Default)]
pub struct InFlight {
    pub tasks: JoinSet<(LeaseToken, Result<()>)>,
    pub running: HashMap<LeaseToken, AbortHandle>,
    /// Stopped by a fault, and still to be handed back.
    pub stranded: Vec<LeaseToken>,
}

impl InFlight {
    pub fn start(&mut self, token: LeaseToken, job: impl Future<Output = Result<()>> + Send + 'static) {
        self.running.insert(token, self.tasks.spawn(async move { (token, job.await) }));
    }

    /// Takes in every task that has ended, so that a fault which stopped many jobs is reported once.
    pub fn collect(&mut self, mut ended: Option<Ended>) -> Result<()> {
        let mut first_fault = Ok(());
        while let Some(task) = ended {
            match task {
                Ok((token, outcome)) => {
                    self.running.remove(&token);
                    self.stranded.extend(outcome.is_err().then_some(token));
                    first_fault = first_fault.and(outcome);
                }
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_aborted) => {}
            }
            ended = self.tasks.try_join_next();
        }
        first_fault
    }
}

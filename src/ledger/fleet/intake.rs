//! Submits each row of the intake table once, although PostgreSQL may never hear the answer.

use std::collections::HashMap;

use anyhow::Result;

use crate::ledger::{Books, Ledger, Refusal};
use crate::model::{Digest, JobId, Moment, Order};
use crate::store::Reader;
use crate::store::tables::INTAKE;

impl Ledger {
    /// Each order comes with a hash that no other row has. One that came last time too gets the job that it got then.
    pub async fn submit_intake(&self, rows: Vec<(Digest, Order)>, now: Moment) -> Result<Vec<Result<JobId, Refusal>>> {
        let room = self.check_room()?;
        let submit = move |books: &Books<'_>| {
            let earlier: HashMap<_, _> = books.data.get(INTAKE, &())?.into_iter().flatten().collect();
            let (mut answers, mut jobs) = (Vec::new(), Vec::new());
            for (row, order) in rows {
                let answer = match (earlier.get(&row), room) {
                    (Some(job), _) => Ok(*job),
                    (None, Ok(())) => books.submit(order)?.map(|submitted| submitted.job.id),
                    (None, Err(refusal)) => Err(refusal),
                };
                jobs.extend(answer.map(|job| (row, job)));
                answers.push(answer);
            }
            books.data.put(INTAKE, &(), &jobs)?;
            Ok(answers)
        };
        self.change(now, submit).await.inspect(|_| self.bell.ring())
    }
}

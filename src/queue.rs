//! All that a worker knows of where its jobs come from and where its results go, and what a fleet sends home.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{
    Gap, Invocation, Job, JobId, LeaseToken, Member, Moment, Outline, ReuseKey, Run, ScanResult, Subject, Verdict,
};

pub trait Queue: Send + Sync + 'static {
    fn lease(&self, most: usize) -> impl Future<Output = Result<Leases>> + Send;

    /// Extends the leases that need it. Gives back those that are lost.
    fn renew(&self, tokens: Vec<LeaseToken>) -> impl Future<Output = Result<Vec<LeaseToken>>> + Send;

    /// For each key, the latest run with it that gave a whole answer.
    fn look_up(&self, keys: &[ReuseKey]) -> impl Future<Output = Result<Vec<Option<Run>>>> + Send;

    /// Waits while another machine is reading the blob that these are about. On one machine, a lock file sees to that.
    fn claim(&self, _token: LeaseToken, _keys: &[ReuseKey]) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// What one scanner has answered in this job so far.
    fn results(&self, job: JobId, scanner: &str) -> impl Future<Output = Result<Vec<ScanResult>>> + Send;

    /// False, with nothing written, if the lease is lost or a reused result is gone.
    fn record(&self, token: LeaseToken, record: Record) -> impl Future<Output = Result<bool>> + Send;

    /// Gives the verdict, if that was all it took. Does nothing if the lease is lost.
    fn finish(&self, token: LeaseToken, ending: Ending) -> impl Future<Output = Result<Option<Verdict>>> + Send;

    /// Returns when there may be news, or after the timeout.
    fn wait(&self, timeout: Duration) -> impl Future<Output = ()> + Send;
}

#[derive(Default)]
pub struct Leases {
    pub granted: Vec<Lease>,
    /// When the next deferred job is due.
    pub next_due: Option<Moment>,
    /// No job that this queue could ever hand out is open.
    pub is_drained: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Lease {
    pub job: Job,
    /// What earlier leases recorded.
    pub rows: Vec<Invocation>,
    /// What a package was at its last scan, so that another machine can tell its files without fetching them.
    pub earlier_subject: Option<Subject>,
}

/// Rows that land together, with the results that they are the first to cite.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub rows: Vec<Invocation>,
    pub results: Vec<ScanResult>,
    pub outline: Option<Outline>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    /// Every invocation has its row.
    Scanned(Subject),
    /// The target could not even be taken apart into inputs.
    Failed(Gap),
    /// There is no such target.
    Rejected(String),
    /// An upstream error. The job gives its place to another until then.
    Deferred { until: Moment, reason: String, while_resolving: bool },
    /// The worker is stopping.
    Released,
}

/// What the home box finds when it looks at its fleet.
#[derive(Default)]
pub struct News {
    pub members: Vec<Member>,
    /// Oldest first. None is one that cannot be read.
    pub records: Vec<(LeaseToken, Option<Record>)>,
    /// All that are out. Of those that are closed, no record is still to come.
    pub leases: Vec<(LeaseToken, Fate)>,
}

/// What has become of a lease that was handed out.
pub enum Fate {
    Waiting,
    Running,
    /// None is an ending that cannot be read.
    Ended(Option<Ending>),
    /// No worker took it.
    Unwanted,
    /// Its worker fell silent.
    Abandoned,
}

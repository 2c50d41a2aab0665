//! How far an experiment has come. It checks no hash, so that a held experiment can still be looked at.

use std::ops::Range;

use anyhow::Result;

use super::records::Record;
use super::{all, fault_in};
use crate::experiment::{Experiment, Image, ImageState, Member, Pass, Scan};
use crate::host::{DataDir, Lock, Locks};
use crate::model::{JobState, Moment};
use crate::store::tables::JOBS;
use crate::store::tables::experiments::{PASSES, SCANS};
use crate::store::{Reader, Span};

/// Each service that runs experiments holds one of these locks for as long as it lives.
const SERVICE_LOCKS: (&str, Range<u64>) = ("experimenters.lock", 0..256);

pub async fn announce_service(data_dir: &DataDir) -> Result<Lock> {
    Ok(Locks::new(data_dir, SERVICE_LOCKS.0).any_of(SERVICE_LOCKS.1).await?)
}

pub fn has_service(data_dir: &DataDir) -> bool {
    Locks::new(data_dir, SERVICE_LOCKS.0).count_held(SERVICE_LOCKS.1) > 0
}

pub struct Progress {
    pub passes: Vec<Pass>,
    pub members: Vec<Member>,
    pub images: Vec<Image>,
    /// Those that count, and that a refund could make whole.
    pub unfinished_scans: usize,
    /// Until when, and why, one of its jobs must wait.
    pub deferral: Option<(Moment, String)>,
    /// Commands mean the newest experiment unless they name another.
    pub is_newest: bool,
}

impl Progress {
    pub fn read(data: &impl Reader, experiment: &Experiment) -> Result<Self> {
        let (images, mut unfinished_scans, mut deferral) = (unchecked::<Image>(data, experiment)?, 0, None);
        for image in &images {
            match image.state {
                ImageState::Finished(job) => {
                    let scan = despite_damage(data.get(SCANS, &(experiment.id, job)))?;
                    unfinished_scans += usize::from(scan.is_some_and(|scan| Scan::is_unfinished(&scan.value)));
                }
                ImageState::Reserved(job) => {
                    if let Some(JobState::Deferred { until, reason }) = data.get(JOBS, &job)?.map(|job| job.state) {
                        deferral = deferral.max(Some((until, reason)));
                    }
                }
                ImageState::Pending { .. } => {}
            }
        }
        Ok(Self {
            passes: despite_damage(data.all(PASSES, &Span::under(&experiment.id)))?,
            members: unchecked(data, experiment)?,
            images,
            unfinished_scans,
            deferral,
            is_newest: all(data)?.first().is_some_and(|newest| newest.id == experiment.id),
        })
    }
}

fn unchecked<R: Record>(data: &impl Reader, experiment: &Experiment) -> Result<Vec<R>> {
    let rows = despite_damage(data.all(R::TABLE, &Span::under(&experiment.id)))?;
    Ok(rows.into_iter().map(|sealed| sealed.value).collect())
}

/// The status must still say that damage is what holds it.
fn despite_damage<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| if fault_in(&error).is_some() { Ok(T::default()) } else { Err(error) })
}

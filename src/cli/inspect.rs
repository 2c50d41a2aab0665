//! `status`, `why` and `wait`.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::Result;

use super::arguments::Names;
use super::output::remark;
use super::{Exit, Setup, foreground};
use crate::advisory::Advisories;
use crate::ledger::{Ledger, Standing, Status, current_job};
use crate::model::{Digest, Moment, Order, Target};
use crate::report::status::StatusView;
use crate::report::{Rejection, Report, Reports};
use crate::source::parse_target;
use crate::store::{Checksums, Snapshot, Viewer};

const POLL: Duration = Duration::from_millis(20);

pub fn status(setup: &Setup) -> Result<Exit> {
    let viewer = Viewer::open(&setup.data_dir, Checksums::Trust)?;
    setup.print(&StatusView::of(Status::read(&viewer.data, &setup.data_dir, Moment::now())?))?;
    Ok(Exit::Fine)
}

pub fn why(setup: &Setup, names: &Names) -> Result<Exit> {
    setup.print_reports(&reports(setup, &Viewer::open(&setup.data_dir, Checksums::Trust)?.data, names)?)
}

pub async fn wait(setup: &Setup, names: &Names, timeout: Option<u32>) -> Result<Exit> {
    let ledger = setup.ledger()?;
    let status = Status::read(&ledger.read()?, &setup.data_dir, Moment::now())?;
    if status.workers == 0 && status.running.is_empty() && status.lanes.iter().any(|(_, open, _)| *open > 0) {
        remark("no worker is running; `tidewaiter serve` starts one");
    }
    let artifacts: Vec<_> = names.targets.iter().filter_map(|typed| artifact(typed, names).ok()).collect();
    let patience = Duration::from_secs(timeout.unwrap_or(u32::MAX).into());
    // A hold may last a day, so it is waited out only within a timeout.
    let deadline = Moment::now() + Duration::from_secs(timeout.unwrap_or(0).into());
    let waited =
        tokio::time::timeout(patience, until_decided(setup, &ledger, &artifacts, deadline)).await.ok().transpose()?;
    Ok(match setup.print_reports(&reports(setup, &ledger.read()?, names)?)? {
        Exit::Fine if waited.is_none() => Exit::Quarantined,
        exit => exit,
    })
}

async fn until_decided(setup: &Setup, ledger: &Ledger, artifacts: &[Digest], deadline: Moment) -> Result<()> {
    let mut jobs = Vec::new();
    for artifact in artifacts {
        while !Standing::open_jobs(&ledger.read()?, *artifact)?.is_empty() {
            tokio::time::sleep(POLL).await;
        }
        jobs.extend(current_job(&ledger.read()?, *artifact)?.map(|job| job.id));
    }
    foreground::bring_up_to_date(setup, ledger, &jobs, ledger.reviewed_edition()?).await?;
    ledger.outwait_holds(&jobs, deadline).await
}

fn artifact(typed: &OsStr, names: &Names) -> Result<Digest, String> {
    Ok(Order::artifact_of(&parse_target(typed)?, names.platform.as_ref()))
}

fn reports(setup: &Setup, data: &Snapshot, names: &Names) -> Result<Reports> {
    let (mut reports, advisories, now) = (Reports::default(), Advisories::open(&setup.data_dir), Moment::now());
    for typed in &names.targets {
        let shown = typed.to_string_lossy();
        // A file that has since been deleted reads like an image's name.
        let as_path = std::path::absolute(typed)
            .map(|path| Order::artifact_of(&Target::Path(path.into()), names.platform.as_ref()));
        let standings =
            artifact(typed, names).into_iter().chain(as_path).map(|artifact| Standing::of(data, artifact, now));
        reports.add(match standings.filter_map(Result::transpose).next().transpose()? {
            Some(standing) => Report::of_standing(&shown, &standing.ahead_of_review(data, &advisories, now)?),
            None => Err(Rejection::new(&shown, "it has never been scanned or submitted with this data directory")),
        });
    }
    Ok(reports)
}

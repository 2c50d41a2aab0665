//! `submit` and `cancel`. They write to the data file itself, so they need no running service.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};

use super::arguments::Submit;
use super::output::complain_of;
use super::scan::order_for;
use super::{Exit, Setup};
use crate::host;
use crate::ledger::{Cancellation, Ledger, Standing, is_named_with_a_secret};
use crate::model::{JobId, Moment, Order, Target};
use crate::report::Rejection;
use crate::report::job::{JobView, Jobs};
use crate::source::parse_target;

pub async fn run(setup: &Setup, mut arguments: Submit) -> Result<Exit> {
    let wishes = setup.wishes(arguments.selection, arguments.lane)?;
    if let Some(file) = &arguments.from {
        arguments.targets.extend(read_list(file)?);
    }
    let (mut orders, mut answer) = (Vec::new(), Jobs::default());
    for typed in &arguments.targets {
        let refuse = |cause| Rejection::new(&typed.to_string_lossy(), cause);
        match order_for(setup, &wishes, typed) {
            Ok(Order { target: Target::Stream { .. }, .. }) => {
                answer.errors.push(refuse("the service cannot read this command's input; use `scan`"));
            }
            Ok(order) if is_named_with_a_secret(&order.target) => {
                answer.errors.push(refuse("its name holds a secret, which a job would keep; rename it, or use `scan`"));
            }
            Ok(order) => orders.push(order),
            Err(rejection) => answer.errors.push(rejection),
        }
    }
    if !orders.is_empty() {
        for (order, submitted) in orders.iter().zip(setup.ledger()?.submit(&orders, Moment::now()).await?) {
            match submitted {
                Ok(submitted) => answer.jobs.push(JobView::of_submission(&submitted)),
                Err(refusal) => answer.errors.push(Rejection::new(&order.target.to_string(), &refusal.to_string())),
            }
        }
    }
    setup.print(&answer)?;
    Ok(complain_of(&answer.errors))
}

fn read_list(file: &Path) -> Result<Vec<OsString>> {
    let text = host::read_text(if file == Path::new("-") { Path::new("/dev/stdin") } else { file })?;
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    // Spreadsheets and "copy as path" put quotes around a line.
    let targets: Vec<OsString> = lines
        .map(|line| line.strip_prefix('"').and_then(|line| line.strip_suffix('"')).unwrap_or(line).into())
        .collect();
    ensure!(!targets.is_empty(), "{} lists no target", file.display());
    Ok(targets)
}

pub async fn cancel(setup: &Setup, names: &[OsString]) -> Result<Exit> {
    let (ledger, mut answer) = (setup.ledger()?, Jobs::default());
    for name in names {
        let refuse = |cause| Rejection::new(&name.to_string_lossy(), cause);
        let jobs = jobs_named(&ledger, name)?;
        answer.errors.extend(jobs.is_empty().then(|| refuse("no job is open for it")));
        for job in jobs {
            match ledger.cancel(job, Moment::now()).await? {
                Cancellation::Cancelled(job) => answer.jobs.push(JobView::of(&job)),
                Cancellation::AlreadyEnded => answer.errors.push(refuse("the job has already ended")),
                Cancellation::NoSuchJob => answer.errors.push(refuse("there is no such job")),
            }
        }
    }
    setup.print(&answer)?;
    Ok(complain_of(&answer.errors))
}

fn jobs_named(ledger: &Ledger, name: &OsString) -> Result<Vec<JobId>> {
    if let Some(number) = name.to_str().and_then(|name| name.parse().ok()) {
        return Ok(vec![JobId(number)]);
    }
    let Ok(target) = parse_target(name) else { return Ok(Vec::new()) };
    Ok(Standing::open_jobs(&ledger.read()?, Order::artifact_of(&target, None))?.iter().map(|job| job.id).collect())
}

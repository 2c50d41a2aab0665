//! Is it keeping up?

use askama::Template;

use super::attention::{self, Concern};
use super::chart::Chart;
use super::words::{Amount, Label, When};
use super::{Shown, show};
use crate::advisory::{Advisories, Feed};
use crate::ledger::catalogue;
use crate::model::{Activity, Moment, State};
use crate::report::advisories::States;
use crate::report::lists::ArtifactView;
use crate::report::status::StatusView;
use crate::web::lists::{self, Series};
use crate::web::{Service, Visit};

const LATEST_VERDICTS: usize = 6;
const MOST_RUNNING_SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    visit: &'a Visit,
    status: StatusView,
    concerns: Vec<Concern>,
    charts: [Chart; 2],
    advisories: States,
    latest: Vec<ArtifactView>,
}

pub fn page(service: &Service, visit: &Visit) -> Shown {
    let (charts, status) = (charts(&lists::activity(service, visit)?.0), service.status()?);
    let (databases, interval) =
        (Advisories::open(service.ledger.data_dir()), service.ledger.config().advisories.refresh_interval());
    let advisories = States::of(Feed::all().map(|feed| databases.state(feed)), interval, Moment::now());
    let latest = catalogue::latest_cards(&service.ledger.read()?, LATEST_VERDICTS)?;
    let latest = latest.into_iter().map(ArtifactView::of).collect();
    let concerns = attention::concerns(&service.ledger, &status, &advisories)?;
    show(&Overview { visit, status, concerns, charts, advisories, latest })
}

fn charts(Series { step_seconds, steps }: &Series) -> [Chart; 2] {
    let pattern = match step_seconds {
        ..=3600 => "%H:%M",
        3601..86_400 => "%a %Hh",
        _ => "%b %-d",
    };
    let sum = |part: fn(&Activity) -> u64| steps.iter().map(part).sum::<u64>();
    let verdicts = steps.iter().map(|step| (step.at.in_utc(pattern), [step.verdicts]));
    let invocations = steps.iter().map(|step| (step.at.in_utc(pattern), [step.runs, step.reuses]));
    let (reuses, runs) = (sum(|step| step.reuses), sum(|step| step.runs));
    let (read, saved) = (sum(|step| step.bytes_read).as_size(), sum(|step| step.bytes_saved).as_size());
    [
        Chart::new("Throughput", "From (UTC)", ["Verdicts"], verdicts)
            .noting(format!("{}, from {read} read", sum(|step| step.verdicts).counted("verdict"))),
        Chart::new("Reuse", "From (UTC)", ["Ran", "Reused"], invocations)
            .noting(format!("{:.0}% of invocations reused, which saved {saved}", reuses.share_of(&(reuses + runs)))),
    ]
}

impl Overview<'_> {
    /// A mood for the eye, and the answer in words.
    fn answer(&self) -> (&'static str, &'static str) {
        match self.status.open_jobs {
            _ if attention::is_unattended(&self.status) => ("bad", "Nothing is being scanned"),
            _ if self.status.lanes.iter().any(|lane| attention::is_late(lane, &self.status)) => {
                ("poor", "Falling behind")
            }
            0 if self.status.workers + self.status.fleet.len() == 0 => ("poor", "No worker is running"),
            0 => ("good", "All caught up"),
            _ => ("good", "Keeping up"),
        }
    }

    fn verdicts(&self) -> impl Iterator<Item = (State, u64)> {
        self.status.verdicts.iter().rev().map(|(state, count)| (*state, *count))
    }

    fn artifacts(&self) -> u64 {
        self.status.verdicts.values().sum()
    }
}

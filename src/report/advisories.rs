//! Which advisories are here, and what an update or import did.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::Plain;
use super::terminal::{age, counted, table};
use crate::advisory::{Change, Imported, Malformed, Outcome, State};
use crate::model::Moment;

const MOST_MALFORMED_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct States {
    at: Moment,
    pub databases: Vec<StateView>,
}

#[derive(Serialize)]
pub struct StateView {
    #[serde(flatten)]
    pub state: State,
    pub age_seconds: Option<u64>,
    pub stale: bool,
}

#[derive(Serialize)]
pub struct Changes {
    databases: Vec<Change>,
    malformed: Vec<Malformed>,
    /// Records about no ecosystem that is matched.
    unused: u64,
    verdicts_changed: usize,
}

/// A scan's warning that it had to do without fresh advisories.
pub struct Shortfall {
    state: State,
    now: Moment,
}

impl States {
    pub fn of(states: impl Iterator<Item = State>, interval: Duration, at: Moment) -> Self {
        let is_of_interest = |it: &State| it.advisories.is_some() || it.unreadable.is_some() || it.failure.is_some();
        let view = |state: State| StateView {
            age_seconds: state.updated_at.map(|updated| at.since(updated).as_secs()),
            stale: state.is_stale(interval, at),
            state,
        };
        Self { at, databases: states.filter(is_of_interest).map(view).collect() }
    }
}

impl StateView {
    pub fn standing(&self) -> &'static str {
        match self.state {
            State { unreadable: Some(_), .. } => "unreadable",
            State { advisories: None, .. } => "missing",
            State { updated_at: None, .. } => "single records only",
            _ if self.stale => "stale",
            _ => "fresh",
        }
    }
}

impl Display for States {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.databases.is_empty() {
            let ways = "`tidewaiter advisories update` fetches them now, and `advisories import PATH` needs no network";
            return writeln!(formatter, "There are no advisories yet. A scan fetches those that it needs;\n{ways}.");
        }
        let ago = |time: Option<Moment>| time.map_or("-".to_owned(), |time| age(self.at.since(time)) + " ago");
        let row = |view: &StateView| {
            let (state, standing) = (&view.state, view.standing());
            let count = state.advisories.map_or("-".to_owned(), |count| count.to_string());
            vec![state.ecosystem.into(), count, ago(state.updated_at), ago(state.newest_advisory), standing.into()]
        };
        let header = ["ECOSYSTEM", "ADVISORIES", "UPDATED", "NEWEST ADVISORY", "STATE"];
        table(formatter, &header, self.databases.iter().map(row))?;
        for State { ecosystem, unreadable, failure, malformed, .. } in self.databases.iter().map(|view| &view.state) {
            if let Some(cause) = unreadable {
                writeln!(formatter, "{ecosystem}: the database cannot be read: {}", Plain(cause))?;
            }
            if let Some(cause) = failure {
                writeln!(formatter, "{ecosystem}: the last update failed: {}", Plain(cause))?;
            }
            list_malformed(formatter, malformed)?;
        }
        Ok(())
    }
}

impl Changes {
    pub fn of_update(databases: Vec<Change>, verdicts_changed: usize) -> Self {
        let malformed = databases.iter().flat_map(|change| change.malformed.clone()).collect();
        Self { databases, malformed, unused: 0, verdicts_changed }
    }

    pub fn of_import(Imported { changes, malformed, unused }: Imported, verdicts_changed: usize) -> Self {
        Self { databases: changes, malformed, unused, verdicts_changed }
    }
}

impl Display for Changes {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        for Change { ecosystem, outcome, advisories, is_whole, outdated, discarded, .. } in &self.databases {
            let outcome = match outcome {
                Outcome::Fetched => "fetched",
                Outcome::Unchanged => "already up to date",
                Outcome::Imported => "imported",
            };
            let noun = if *advisories == 1 { "advisory" } else { "advisories" };
            writeln!(formatter, "{ecosystem}: {outcome}; {advisories} {noun} in all.")?;
            if *outdated > 0 {
                writeln!(formatter, "  Not taken, as a later revision is here: {}.", counted(*outdated, "record"))?;
            }
            if let Some(cause) = discarded {
                writeln!(formatter, "  Nothing of the old database was kept: {}.", Plain(cause))?;
            }
            if !is_whole {
                writeln!(formatter, "  These are single records. Scans warn until the whole ecosystem is here.")?;
            }
        }
        list_malformed(formatter, &self.malformed)?;
        if self.unused > 0 {
            let records = counted(self.unused as usize, "record");
            writeln!(formatter, "Left out {records} about no ecosystem that Tidewaiter matches.")?;
        }
        writeln!(formatter, "{} changed.", counted(self.verdicts_changed, "stored verdict"))
    }
}

fn list_malformed(formatter: &mut Formatter<'_>, malformed: &[Malformed]) -> fmt::Result {
    for Malformed { file, cause } in malformed.iter().take(MOST_MALFORMED_SHOWN) {
        writeln!(formatter, "Left out the malformed {}: {}", Plain(file), Plain(cause))?;
    }
    match malformed.len().saturating_sub(MOST_MALFORMED_SHOWN) {
        0 => Ok(()),
        more => writeln!(formatter, "Left out {more} more; --format json lists them all."),
    }
}

impl Shortfall {
    /// None if all is well, or if the report's own gap says all that there is to say.
    pub fn of(state: State, interval: Duration, now: Moment) -> Option<Self> {
        let has_news = state.updated_at.is_some() || state.failure.is_some();
        (has_news && state.is_stale(interval, now)).then_some(Self { state, now })
    }
}

impl Display for Shortfall {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let State { ecosystem, updated_at, failure, .. } = &self.state;
        match updated_at {
            Some(at) => write!(formatter, "the {ecosystem} advisories are {} old", age(self.now.since(*at)))?,
            None => write!(formatter, "the {ecosystem} advisories are missing")?,
        }
        failure.iter().try_for_each(|cause| write!(formatter, ", and cannot be fetched: {cause}"))
    }
}

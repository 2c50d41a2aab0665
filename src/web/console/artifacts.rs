//! The list of artifacts, and each one's page.

use askama::Template;

use super::sections::Sections;
use super::words::{Amount, Label, When};
use super::{Shown, show};
use crate::ledger::admission::check_admissible;
use crate::ledger::catalogue;
use crate::model::{Change, State};
use crate::report::job::JobView;
use crate::report::lists::{ArtifactView, Artifacts};
use crate::web::{ApiError, Service, Visit, lists};

const MOST_JOBS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "artifacts.html")]
struct List<'a> {
    visit: &'a Visit,
    artifacts: Artifacts,
}

#[derive(Template)]
#[template(path = "artifact.html")]
struct One<'a> {
    visit: &'a Visit,
    artifact: ArtifactView,
    sections: Sections<'a>,
    may_rescan: bool,
    can_be_read_again: bool,
    changes: Vec<Change>,
    jobs: Vec<JobView>,
}

pub fn list(service: &Service, visit: &Visit) -> Shown {
    show(&List { visit, artifacts: lists::artifacts(service, visit)?.0 })
}

pub fn one(service: &Service, visit: &Visit) -> Shown {
    let (data, id) = (service.ledger.read()?, visit.digest_in("artifacts")?);
    let card = catalogue::card(&data, id)?.ok_or_else(ApiError::no_such_artifact)?;
    let report = service.report(&data, id)?;
    show(&One {
        visit,
        sections: Sections::for_visit(&report, visit)?,
        may_rescan: check_admissible(&card.order.target, service.ledger.config()).is_ok(),
        can_be_read_again: card.order.target.can_be_read_again(),
        artifact: ArtifactView::of(card),
        changes: catalogue::changes_of(&data, id)?,
        jobs: catalogue::jobs::of_artifact(&data, id, MOST_JOBS_SHOWN)?.iter().map(JobView::of).collect(),
    })
}

impl List<'_> {
    fn states(&self) -> impl Iterator<Item = (State, usize)> {
        self.artifacts.states.iter().rev().map(|(state, count)| (*state, *count))
    }

    fn in_any_state(&self) -> usize {
        self.artifacts.states.values().sum()
    }
}

impl One<'_> {
    /// It is safe to paste into a shell, whatever the name holds.
    fn rescan_command(&self) -> String {
        let platform = self.artifact.platform.as_ref().map(|platform| format!(" --platform {}", quoted(platform)));
        format!("tidewaiter submit {}{}", quoted(&self.artifact.target), platform.unwrap_or_default())
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|character| character.is_ascii_alphanumeric() || "/:._-@".contains(character));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

//! The queue, the form that adds to it, and each job's page.

use askama::Template;

use super::sections::Sections;
use super::words::{Amount, Label, When};
use super::{Shown, show};
use crate::ledger::catalogue;
use crate::model::Lane;
use crate::report::job::JobView;
use crate::report::lists::Page;
use crate::web::api::{self, JobWithReport};
use crate::web::{Service, Visit, lists};

#[derive(Template)]
#[template(path = "jobs.html")]
struct List<'a> {
    visit: &'a Visit,
    jobs: Page<JobView>,
    registries: Vec<&'a str>,
}

#[derive(Template)]
#[template(path = "job.html")]
struct One<'a> {
    visit: &'a Visit,
    job: JobView,
    /// The id of its artifact, once that has a verdict.
    artifact: Option<String>,
    sections: Option<Sections<'a>>,
}

pub fn list(service: &Service, visit: &Visit) -> Shown {
    let registries = service.ledger.config().registries.iter().map(|registry| registry.name.as_str()).collect();
    show(&List { visit, jobs: lists::jobs(service, visit)?.0, registries })
}

pub fn one(service: &Service, visit: &Visit) -> Shown {
    let JobWithReport { job, report } = api::job(service, visit)?.0;
    let card = catalogue::card(&service.ledger.read()?, job.artifact)?;
    let sections = report.as_ref().map(|report| Sections::for_visit(report, visit)).transpose()?;
    show(&One { visit, artifact: card.map(|_| job.artifact.hex()), job, sections })
}

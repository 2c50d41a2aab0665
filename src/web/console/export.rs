//! Reports as one HTML file, which loads nothing and runs nothing.

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::experiments::Outcome;
use super::sections::Sections;
use super::words::{Amount, Label, When};
use super::{STYLE, render};
use crate::model::{Digest, Moment};
use crate::report::experiment::ReportView;
use crate::report::{Rejection, Reports};
use crate::web::Visit;

#[derive(Template)]
#[template(path = "export.html")]
struct File<'a> {
    title: &'a str,
    /// Its policy allows this stylesheet and nothing else.
    style_hash: String,
    body: String,
    made_at: Moment,
}

#[derive(Template)]
#[template(path = "report/many.html")]
struct Many<'a> {
    reports: Vec<Sections<'a>>,
    errors: &'a [Rejection],
}

#[derive(Template)]
#[template(path = "experiments/file.html")]
struct Experiment<'a> {
    outcome: Outcome<'a>,
}

pub fn experiment(report: &ReportView) -> Result<String> {
    file(&report.name, &Experiment { outcome: Outcome { report } })
}

pub fn reports(Reports { reports, errors, .. }: &Reports) -> Result<String> {
    let nobody = Visit::default();
    let title = match (reports.as_slice(), errors.len()) {
        ([only], 0) => only.target.clone(),
        _ => (reports.len() + errors.len()).counted("target"),
    };
    file(&title, &Many { reports: reports.iter().map(|report| Sections::whole(report, &nobody)).collect(), errors })
}

fn file(title: &str, body: &impl Template) -> Result<String> {
    let style_hash = BASE64_STANDARD.encode(Digest::of(STYLE.as_bytes()).0);
    let html = render(&File { title, style_hash, body: body.render()?, made_at: Moment::now() })?;
    // After rendering, which would change the bytes that were hashed.
    Ok(html.replacen("<style></style>", &format!("<style>{STYLE}</style>"), 1))
}

//! Reports as one HTML file, which loads nothing and runs nothing.

use std::fmt::Display;

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::experiments::Outcome;
use super::sections::Sections;
use super::words::{Amount, Label, When};
use super::{STYLE, tidied};
use crate::model::{Digest, Moment};
use crate::report::experiment::ReportView;
use crate::report::{Rejection, Reports};
use crate::web::Visit;

#[derive(Template)]
#[template(path = "export.html")]
struct File<'a> {
    title: &'a str,
    /// Its policy allows this stylesheet and nothing else.
    style: String,
    style_hash: String,
    body: &'a dyn Display,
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

fn file(title: &str, body: &dyn Display) -> Result<String> {
    // Tidying the whole file then leaves the bytes that were hashed as they are.
    let style = tidied(STYLE);
    let style_hash = BASE64_STANDARD.encode(Digest::of(style.as_bytes()).0);
    Ok(tidied(&File { title, style, style_hash, body, made_at: Moment::now() }.render()?))
}

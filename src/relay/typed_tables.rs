//! The tables that people query. Their columns are in `migrations/`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::projection::{Projection, Rows, row};
use crate::ledger::{Dossier, Scope};
use crate::model::{Card, Change, Digest, Invocation, Job, JobId, Moment, ResultId, ScanResult, Waiver, WaiverEvent};
use crate::report::job::JobView;
use crate::report::{FindingView, Report};
use crate::scanner::secrets::matcher;
use crate::store::tables::{
    ARTIFACTS, CARDS, CHANGES, INVOCATIONS, JOBS, REPORT_USES, REPORTS, RESULTS, WAIVER_EVENTS, WAIVERS,
};
use crate::store::{Reader, Span};

pub fn projections() -> Vec<Projection> {
    vec![
        Projection::new(JOBS, &["jobs"], job),
        Projection::new(INVOCATIONS, &["invocations"], invocation),
        Projection::new(RESULTS, &["results"], result),
        Projection::new(CARDS, &["verdicts"], verdict),
        Projection::new(REPORTS, &["report_findings", "report_locations", "report_packages", "report_gaps"], report),
        Projection::new(CHANGES, &["verdict_changes"], change),
        Projection::new(WAIVERS, &["waivers"], waiver),
        Projection::new(WAIVER_EVENTS, &["waiver_events"], waiver_event),
    ]
}

fn job(rows: &mut Rows<'_>, job: Job) -> Result<()> {
    let view = JobView::of(&job);
    row!(rows, "jobs",
        id: view.id, target: view.target, platform: view.platform, registry: view.registry, lane: view.lane,
        scanners: view.scanners, state: view.state, reason: view.reason,
        submitted_at: view.submitted_at, ended_at: view.ended_at,
        digest: job.decision().map(|decision| decision.subject.digest),
        verdict: view.verdict.map(|verdict| verdict.state),
    );
    Ok(())
}

fn name_of(result: ResultId) -> String {
    format!("{:032x}", result.0)
}

fn invocation(rows: &mut Rows<'_>, invocation: Invocation) -> Result<()> {
    let job = JobId(u64::from_be_bytes(*rows.key.first_chunk().context("its key names no job")?));
    row!(rows, "invocations",
        job: job, scanner: invocation.key.scanner, input: invocation.key.content(),
        source: invocation.source, outcome: invocation.outcome, result: invocation.result.map(name_of),
        attempts: invocation.attempts, last_error: invocation.last_error,
    );
    Ok(())
}

fn result(rows: &mut Rows<'_>, result: ScanResult) -> Result<()> {
    let (run, key) = (&result.run, &result.run.key);
    row!(rows, "results",
        id: name_of(run.id), scanner: key.scanner, fingerprint: key.fingerprint,
        input: key.content(), role: key.input.as_ref().map(|input| input.role.noun()),
        job: run.job, ran_at: run.id.made_at(), seconds: run.duration.as_secs_f64(), bytes: run.input_bytes,
        outcome: result.outcome(), findings: result.findings.len(), packages: result.inventory.packages.len(),
    );
    Ok(())
}

fn verdict(rows: &mut Rows<'_>, card: Card) -> Result<()> {
    row!(rows, "verdicts",
        artifact: card.first_job, target: matcher().mask(&card.order.target.to_string()),
        platform: card.order.platform.as_ref().map(ToString::to_string), registry: card.order.registry,
        digest: card.digest, state: card.verdict.state, reasons: card.verdict.reasons,
        job: card.job, decided_at: card.decided_at, report: format!("\\x{}", card.basis.hex()),
    );
    Ok(())
}

/// The rest of what `why` says, of any one of the artifacts that share it. Its own waivers may have changed since.
fn report(rows: &mut Rows<'_>, waived: BTreeSet<String>) -> Result<()> {
    let basis = Digest(rows.key.try_into()?);
    let artifact = rows.data.first(REPORT_USES, &Span::under(&basis))?.context("no artifact has it")?;
    let job = rows.data.require(ARTIFACTS, &artifact)?.job;
    let dossier = Dossier::of_job(rows.data, job, Scope::Stored, Moment::now())?.context("its job is missing")?;
    let report = Report::of_job("", &dossier).map_err(|rejection| anyhow!(rejection.error))?;
    for (number, view) in (1..).zip(&report.findings) {
        finding(rows, number, view, waived.contains(&view.id))?;
    }
    for package in &report.packages {
        row!(rows, "report_packages",
            purl: package.purl, name: package.name, version: package.version, license: package.license,
            paths: package.locations.iter().map(|location| &location.path).collect::<Vec<_>>(),
        );
    }
    for gap in &report.gaps {
        row!(rows, "report_gaps",
            code: gap.code, reason: gap.reason, path: gap.path,
            layer: gap.layer.map(|layer| layer.digest), scanners: gap.scanners,
        );
    }
    Ok(())
}

fn finding(rows: &mut Rows<'_>, number: u64, finding: &FindingView, is_waived: bool) -> Result<()> {
    row!(rows, "report_findings",
        number: number, id: finding.id, scanner: finding.scanner, code: finding.code, rule: finding.rule,
        title: finding.title, severity: finding.severity, effect: finding.effect, is_waived: is_waived,
        purl: finding.package.as_ref().map(|package| &package.purl),
        key_check: finding.key_check.as_ref().map(|check| check.current.outcome),
        ..finding.detail
    );
    for location in &finding.locations {
        row!(rows, "report_locations",
            number: number, path: location.path, line: location.line, byte_column: location.column,
            layer: location.layer.map(|layer| layer.digest), layer_position: location.layer.map(|layer| layer.position),
            in_final_image: location.in_final_image,
        );
    }
    Ok(())
}

fn change(rows: &mut Rows<'_>, change: Change) -> Result<()> {
    row!(rows, "verdict_changes",
        number: change.number, at: change.at, job: change.job,
        previous_state: change.previous.map(|previous| previous.state),
        state: change.verdict.state, reasons: change.verdict.reasons,
    );
    Ok(())
}

fn waiver(rows: &mut Rows<'_>, waiver: Waiver) -> Result<()> {
    row!(rows, "waivers",
        finding: waiver.finding, target: waiver.target, reason: waiver.reason,
        expires_at: waiver.expires_at, granted_by: waiver.by,
    );
    Ok(())
}

fn waiver_event(rows: &mut Rows<'_>, WaiverEvent { at, action, waiver }: WaiverEvent) -> Result<()> {
    row!(rows, "waiver_events",
        at: at, action: action, finding: waiver.finding, target: waiver.target, reason: waiver.reason,
        expires_at: waiver.expires_at, done_by: waiver.by,
    );
    Ok(())
}

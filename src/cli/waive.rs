//! `waive`: accepts findings, takes that back, and shows who did which.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};

use super::output::remark;
use super::{Exit, Setup};
use crate::config::waivers::{checked, parse_expiry, parse_finding, read_file};
use crate::ledger::waivers::{audit_trail, in_force, masked};
use crate::model::{Moment, Waiver};
use crate::report::waivers::{AuditTrail, WaiverChanges, Waivers};
use crate::scanner::secrets::matcher;
use crate::store::{Checksums, Viewer};

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true)))]
pub struct Waive {
    /// The id of a finding to accept, as a report shows it
    #[arg(value_name = "FINDING", group = "action", requires_all = ["reason", "expires"])]
    findings: Vec<String>,
    /// Why it is accepted
    #[arg(long, value_name = "TEXT", requires = "findings")]
    reason: Option<String>,
    /// The last day, like 2030-12-31, or a number of days, like 30d
    #[arg(long, value_name = "WHEN", requires = "findings", visible_alias = "until")]
    expires: Option<String>,
    /// Accept it only in targets whose names match this pattern
    #[arg(long, value_name = "PATTERN", requires = "findings")]
    target: Option<String>,
    /// Store the waivers of this file
    #[arg(long, value_name = "FILE", group = "action")]
    from: Option<PathBuf>,
    /// Take back a finding's waivers
    #[arg(long, value_name = "FINDING", group = "action")]
    revoke: Option<String>,
    /// Show the waivers in force
    #[arg(long, group = "action")]
    list: bool,
    /// Show every grant, revocation and expiry
    #[arg(long, group = "action")]
    history: bool,
    /// Whom the audit trail names [default: $SUDO_USER or $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub async fn run(setup: &Setup, arguments: Waive) -> Result<Exit> {
    let now = Moment::now();
    let stored = || Viewer::open(&setup.data_dir, Checksums::Trust);
    if arguments.list {
        setup.print(&Waivers { waivers: in_force(&stored()?.data, now)? })?;
    } else if arguments.history {
        setup.print(&AuditTrail { events: audit_trail(&stored()?.data)? })?;
    } else {
        setup.print(&change(setup, &arguments, now).await?)?;
    }
    Ok(Exit::Fine)
}

async fn change(setup: &Setup, arguments: &Waive, now: Moment) -> Result<WaiverChanges> {
    let by = matcher().mask(&arguments.by.clone().unwrap_or_else(user));
    let to_revoke = arguments.revoke.as_deref().map(parse_finding).transpose()?;
    let typed = arguments.findings.iter().map(|finding| arguments.waiver(finding, &by, now));
    let granted = [typed.collect::<Result<_>>()?, from_files(arguments.from.as_slice(), now)?].concat();

    let (ledger, mut revoked) = (setup.ledger()?, Vec::new());
    if let Some(finding) = to_revoke {
        revoked = ledger.revoke_waivers(finding.clone(), by, now).await?;
        ensure!(!revoked.is_empty(), "{finding} has no waiver (see `waive --list`)");
    }
    ledger.grant_waivers(granted.clone(), now).await?;
    Ok(WaiverChanges { granted, revoked, verdicts_changed: ledger.review_if_stale(now).await? })
}

impl Waive {
    fn waiver(&self, finding: &str, by: &str, now: Moment) -> Result<Waiver> {
        let waiver = Waiver {
            finding: finding.to_owned(),
            target: self.target.clone(),
            reason: self.reason.clone().unwrap_or_default(),
            expires_at: parse_expiry(self.expires.as_deref().unwrap_or_default(), now)?,
            by: by.to_owned(),
        };
        checked(waiver).map(masked)
    }
}

/// Those still in force. The others are pointed out, since their findings count again.
pub fn from_files(files: &[PathBuf], now: Moment) -> Result<Vec<Waiver>> {
    let mut waivers = Vec::new();
    for file in files {
        for waiver in read_file(file)? {
            if waiver.expires_at > now {
                waivers.push(masked(waiver));
            } else {
                remark(&format!(
                    "{}: the waiver for {} expired at {}",
                    file.display(),
                    waiver.finding,
                    waiver.expires_at
                ));
            }
        }
    }
    Ok(waivers)
}

pub fn user() -> String {
    let name = std::env::var("SUDO_USER").or_else(|_| std::env::var("USER"));
    name.unwrap_or_else(|_| "unknown".to_owned())
}

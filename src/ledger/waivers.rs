//! Waivers, and the audit trail of every change to them.

use anyhow::Result;

use super::{Books, Ledger};
use crate::model::{Moment, Waiver, WaiverAction, WaiverEvent};
use crate::scanner::secrets::matcher;
use crate::store::tables::{COUNTERS, Counter, WAIVER_EVENTS, WAIVERS};
use crate::store::{Reader, Span};

impl Ledger {
    /// Each replaces any earlier one for the same finding and targets.
    pub async fn grant_waivers(&self, waivers: Vec<Waiver>, now: Moment) -> Result<()> {
        self.change(now, |books| {
            waivers.into_iter().try_for_each(|waiver| books.log_waiver(WaiverAction::Granted, waiver))
        })
        .await
    }

    /// Gives the waivers that it revoked.
    pub async fn revoke_waivers(&self, finding: String, by: String, now: Moment) -> Result<Vec<Waiver>> {
        self.change(now, move |books| {
            let waivers = books.data.all(WAIVERS, &Span::under(&finding))?;
            waivers.iter().try_for_each(|waiver| {
                books.log_waiver(WaiverAction::Revoked, Waiver { by: by.clone(), ..waiver.clone() })
            })?;
            Ok(waivers)
        })
        .await
    }

    pub(super) async fn expire_waivers(&self, now: Moment) -> Result<()> {
        fn expired(data: &impl Reader, now: Moment) -> Result<Vec<Waiver>> {
            Ok(data.all(WAIVERS, &Span::all())?.into_iter().filter(|waiver| waiver.expires_at <= now).collect())
        }
        if expired(&self.read()?, now)?.is_empty() {
            return Ok(());
        }
        self.change(now, |books| {
            expired(books.data, books.now)?.into_iter().try_for_each(|it| books.log_waiver(WaiverAction::Expired, it))
        })
        .await
    }
}

/// A reason may well quote the secret that it is about.
pub fn masked(waiver: Waiver) -> Waiver {
    let target = waiver.target.map(|target| matcher().mask(&target));
    Waiver { reason: matcher().mask(&waiver.reason), by: matcher().mask(&waiver.by), target, ..waiver }
}

pub fn in_force(data: &impl Reader, now: Moment) -> Result<Vec<Waiver>> {
    Ok(data.all(WAIVERS, &Span::all())?.into_iter().filter(|waiver| waiver.expires_at > now).collect())
}

pub fn audit_trail(data: &impl Reader) -> Result<Vec<WaiverEvent>> {
    data.all(WAIVER_EVENTS, &Span::all())
}

impl Books<'_> {
    fn log_waiver(&self, action: WaiverAction, waiver: Waiver) -> Result<()> {
        let key = (waiver.finding.clone(), waiver.target.clone());
        self.data.set(WAIVERS, &key, (action == WaiverAction::Granted).then_some(&waiver))?;
        let number = self.data.add(COUNTERS, &Counter::WaiverEvents, 1)?;
        self.data.put(WAIVER_EVENTS, &number, &WaiverEvent { at: self.now, action, waiver })
    }
}

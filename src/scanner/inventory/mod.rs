//! Lists the packages in an input.
//!
//! Each file of a known [`Kind`] is read into a [`Sheet`]. When all are in, [`settle`] joins the files that
//! complete each other, and drops those that list what is not there.

mod contents;
mod dependencies;
mod fields;
mod kind;
mod readers;
mod settle;
mod sheet;
mod surroundings;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use dependencies::{ListDependencies, Pin, Statement, Supply};
pub use readers::os_release::distribution_in;

use super::{Context, Found, Inspector};
use crate::model::{Code, Gap, MIB, Role};
use crate::unpack::{Place, WholeFile};
use kind::Kind;
use sheet::Sheet;
use surroundings::Surroundings;

/// For all the sheets of one input, which wait in memory until its end.
const MOST_KEPT_BYTES: u64 = 300 * MIB;

pub fn start<'a>(context: Context<'a>) -> Box<dyn Inspector + 'a> {
    Box::new(Cataloguer { role: context.role, sheets: Mutex::default(), kept_bytes: AtomicU64::default() })
}

struct Cataloguer<'a> {
    role: &'a Role,
    sheets: Mutex<Vec<Sheet>>,
    kept_bytes: AtomicU64,
}

impl Cataloguer<'_> {
    fn recognise(&self, place: &Place, head: &[u8]) -> Option<(Kind, Surroundings)> {
        let is_in_archive = place.path.0.len() > usize::from(*self.role != Role::Archive);
        let kind = Kind::of(place, place.name(self.role), is_in_archive, head)?;
        let surroundings = Surroundings::of(&place.path.0);
        surroundings.admit(kind).then_some((kind, surroundings))
    }
}

impl Inspector for Cataloguer<'_> {
    fn wants_windows(&self) -> bool {
        false
    }

    fn wants_whole(&self, place: &Place, head: &[u8]) -> bool {
        self.recognise(place, head).is_some()
    }

    fn inspect_whole(&self, file: &WholeFile<'_>, found: &mut Found<'_>) {
        let Some((kind, surroundings)) = self.recognise(file.place, file.head) else { return };
        let sheet = Sheet::read(file, kind, surroundings);
        if self.kept_bytes.fetch_add(sheet.weight(), Relaxed) + sheet.weight() <= MOST_KEPT_BYTES {
            self.sheets.lock().unwrap().push(sheet);
        } else {
            let reason = format!("the lists of packages take more than {} MiB", MOST_KEPT_BYTES / MIB);
            found.gap(Gap::of_whole_input(Code::ScanIncomplete, reason));
        }
    }

    fn finish(&self, found: &mut Found<'_>) {
        let sheets = std::mem::take(&mut *self.sheets.lock().unwrap());
        for sheet in settle::settle(sheets, self.role) {
            sheet.report(found);
        }
    }
}

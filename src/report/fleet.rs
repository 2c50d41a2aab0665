//! A fleet's workers, for `status`.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use super::terminal::{Plain, table};
use crate::model::Member;
use crate::policy::fleet::consequence_of;

pub fn write_members(formatter: &mut Formatter<'_>, members: &[Member]) -> fmt::Result {
    if members.is_empty() {
        return Ok(());
    }
    let row = |Member { name, places, running, differs_in }: &Member| {
        let differences = Vec::from_iter(differs_in.iter().map(String::as_str)).join(", ");
        vec![name.clone(), running.to_string(), places.to_string(), differences]
    };
    writeln!(formatter)?;
    table(formatter, &["FLEET WORKER", "RUNNING", "PLACES", "DIFFERS IN"], members.iter().map(row))?;
    for name in BTreeSet::from_iter(members.iter().flat_map(|member| &member.differs_in)) {
        writeln!(formatter, "Where a worker differs from this box in its {}, {}.", Plain(name), consequence_of(name))?;
    }
    Ok(())
}

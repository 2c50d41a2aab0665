//! A repository's findings, drawn against its versions.

use askama::Template;

use super::chart::Chart;
use super::words::{Amount, Label, When};
use super::{Shown, show};
use crate::ledger::{Standing, catalogue};
use crate::model::{Moment, Repository};
use crate::report::Haystack;
use crate::report::lists::Page;
use crate::report::timeline::{Draft, Presence, Thread, Timeline, VersionView};
use crate::web::{ApiError, Service, Visit};

/// Each takes a whole report to draw.
const USUAL_TAGS: usize = 20;
const MOST_TAGS: usize = 200;

#[derive(Template)]
#[template(path = "repository.html")]
struct Versions<'a> {
    visit: &'a Visit,
    timeline: &'a Timeline,
    chart: Chart,
    threads: Page<&'a Thread>,
}

pub fn page(service: &Service, visit: &Visit) -> Shown {
    visit.takes(&["tags", "q", "page", "per_page"])?;
    let tags = service.memory.directory.of_repository(&service.ledger, visit.digest_in("repositories")?)?;
    let (data, now) = (service.ledger.read()?, Moment::now());
    let shown = tags.iter().rev().take(visit.number("tags", MOST_TAGS)?.unwrap_or(USUAL_TAGS));
    let cards = shown.filter_map(|tag| catalogue::card(&data, *tag).transpose()).collect::<anyhow::Result<Vec<_>>>()?;
    let repository = cards.first().and_then(|card| Repository::of(&card.order.target));
    let repository = repository.ok_or_else(|| ApiError::not_found("no image of such a repository has a verdict"))?;
    let open = cards.iter().map(|card| Standing::open_jobs(&data, card.order.artifact()));
    let basis = (&cards, tags.len(), open.collect::<anyhow::Result<Vec<_>>>()?);
    let timeline = service.memory.timeline.get(&data, &basis, || {
        let mut draft = Draft::default();
        for card in &cards {
            Standing::of(&data, card.order.artifact(), now)?.iter().for_each(|standing| draft.add(standing, None));
        }
        Ok(draft.finish(&repository.to_string(), tags.len() - cards.len()))
    })?;
    let threads = visit.paging()?.cut_from(Haystack::default().search(&timeline.findings, visit.text("q")));
    show(&Versions { visit, timeline: &timeline, chart: chart(&timeline), threads })
}

fn chart(timeline: &Timeline) -> Chart {
    let column = |version: &VersionView| {
        let label = format!("{}{}", short(&version.tag), if version.complete { "" } else { " (?)" });
        (label, [(version.findings - version.came).amount(), version.came.amount()])
    };
    let is_whole = timeline.versions.iter().all(|version| version.complete);
    Chart::new("Findings in each version", "Version", ["From earlier", "New"], timeline.versions.iter().map(column))
        .noting(if is_whole { "Oldest first" } else { "Oldest first. (?) was not scanned in full, and may hold more" })
}

/// A digest or a commit would not fit under a column.
fn short(tag: &str) -> String {
    crate::scanner::secrets::shortened(tag.trim_start_matches("sha256:").to_owned(), 12)
}

impl Versions<'_> {
    /// A class for its drawing, and the same in words.
    fn mark(&self, presence: &Presence) -> (&'static str, &'static str) {
        match presence {
            Presence::Present => ("present", "In the final image"),
            Presence::Buried => ("buried", "Gone from the final image, but still in a layer"),
            Presence::Unknown => ("unknown", "Not scanned well enough to tell"),
            Presence::Absent => ("absent", "Not there"),
        }
    }
}

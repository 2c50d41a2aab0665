//! The long lists, a page at a time: artifacts, and distinct findings with where they occur.

mod artifacts;
mod directory;
mod findings;
mod spreadsheet;

use std::ops::Range;

use serde::Serialize;

pub use artifacts::{ArtifactView, Counts};
pub use directory::{Artifacts, Directory, Filter, Sort};
pub use findings::{DistinctView, OccurrenceView};
pub use spreadsheet::csv;

/// Which rows of a list are wanted. Pages count from 1.
#[derive(Clone, Copy, Serialize)]
pub struct Paging {
    pub page: usize,
    pub per_page: usize,
}

#[derive(Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    #[serde(flatten)]
    pub paging: Paging,
    pub total: usize,
    /// Otherwise there are more than `total`.
    pub is_total_exact: bool,
}

impl Paging {
    pub const ALL: Self = Self::first(usize::MAX);

    pub const fn first(per_page: usize) -> Self {
        Self { page: 1, per_page }
    }

    pub fn rows(self) -> Range<usize> {
        (self.page - 1).saturating_mul(self.per_page)..self.page.saturating_mul(self.per_page)
    }

    pub fn holding<T>(self, items: Vec<T>, total: usize) -> Page<T> {
        Page { items, paging: self, total, is_total_exact: true }
    }

    pub fn cut_from<T>(self, all: impl IntoIterator<Item = T>) -> Page<T> {
        let (mut page, rows) = (self.holding(Vec::new(), 0), self.rows());
        for item in all {
            page.items.extend(rows.contains(&page.total).then_some(item));
            page.total += 1;
        }
        page
    }
}

impl<T> Page<T> {
    pub fn has_more(&self) -> bool {
        self.paging.rows().end < self.total || !self.is_total_exact
    }
}

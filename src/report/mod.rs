//! The views that every output is made from. Each is computed once, serialises as its JSON, and displays as its text.

pub mod advisories;
pub mod backup;
pub mod baseline;
pub mod cache;
pub mod experiment;
mod findings;
pub mod fleet;
pub mod job;
pub mod lists;
mod packages;
pub mod restored;
pub mod rules;
mod sarif;
pub mod sbom;
mod scan;
mod search;
pub mod status;
mod terminal;
mod text;
mod text_findings;
pub mod timeline;
pub mod waivers;

pub use findings::{DetailView, FindingView, LocationView};
pub use packages::PackageView;
pub use sarif::sarif;
pub use scan::{GapView, InvocationView, LayerView, Rejection, Report, Reports};
pub use search::Haystack;
pub use terminal::{Plain, age, size};
pub use text::meaning;

/// A name that someone typed may hold a secret too.
fn masked(name: &str) -> String {
    crate::scanner::secrets::matcher().mask(name)
}

//! Python's package metadata.

use anyhow::{Context, Result};

use super::{Contents, joined};
use crate::model::{Ecosystem, Package, Terms};
use crate::scanner::inventory::fields::{Paragraph, paragraphs};

/// A longer `License` field is the text of the licence.
const LONGEST_LICENCE_NAME: usize = 100;

pub fn metadata(text: &str, contents: &mut Contents) -> Result<()> {
    let fields = paragraphs(text).next().unwrap_or_default();
    let (name, version) = fields.get("Name").zip(fields.get("Version")).context("it lacks `Name` or `Version`")?;
    contents.add(name, Package { licence: licence(&fields), ..Package::new(Ecosystem::PyPi, name, version) });
    Ok(())
}

fn licence(fields: &Paragraph<'_>) -> Option<String> {
    let classifiers = fields.all("Classifier").filter(|it| it.starts_with("License ::"));
    let classified =
        joined(classifiers.filter_map(|it| it.rsplit(" :: ").next()).filter(|it| *it != "OSI Approved"), "OR");
    let stated = fields.get("License").filter(|it| *it != "UNKNOWN");
    let named = stated.filter(|it| it.len() <= LONGEST_LICENCE_NAME && !it.contains('\n'));
    let known = named.filter(|it| Terms::read(it).is_standard());
    let fallback = || classified.or_else(|| stated?.lines().next().map(str::to_owned));
    fields.get("License-Expression").or(known).map(str::to_owned).or_else(fallback)
}

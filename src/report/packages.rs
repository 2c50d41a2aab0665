//! The inventory of one target.

use serde::Serialize;

use super::LocationView;
use crate::ledger::Dossier;
use crate::ledger::catalogue::Place;
use crate::model::Installed;

#[derive(Serialize)]
pub struct PackageView {
    pub purl: String,
    pub name: String,
    pub version: String,
    pub license: Option<String>,
    pub locations: Vec<LocationView>,
}

pub fn of(dossier: &Dossier) -> Vec<PackageView> {
    let view = |installed: &Installed| PackageView {
        purl: installed.package.purl(),
        name: installed.package.name.clone(),
        version: installed.package.version.clone(),
        license: installed.package.licence.clone(),
        locations: Place::of_package(installed).map(|place| LocationView::of(dossier.parts(), &place)).collect(),
    };
    dossier.installed.iter().map(view).collect()
}

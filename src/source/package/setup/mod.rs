//! Where a package comes from: the configuration's registry, else the user's own set-up, else the tool's default.
//!
//! Credentials always come from the user's set-up. It is read for each job, so a service sees a renewed token.

mod cargo;
mod defaults;
mod npm;
mod pip;
mod registry;

use std::path::{Path, PathBuf};

use url::Url;

pub use cargo::CargoToken;
pub use registry::Registry;

use super::Packages;
use crate::config::Config;
use crate::http::host_of;
use crate::model::{Coordinate, PackageKind, ScanError};
use cargo::CargoSetup;
use npm::NpmSetup;
use pip::PipSetup;

impl Packages {
    fn configured(&self, coordinate: &Coordinate) -> Option<String> {
        self.config.package_registry_of(coordinate).map(|registry| registry.url.to_string())
    }

    async fn or_default(&self, kind: PackageKind, address: Option<String>) -> Result<String, ScanError> {
        match address {
            Some(address) => Ok(address),
            None => self.defaults.get(kind, defaults::find(kind, &self.data_dir)).await.map(String::from),
        }
    }

    pub(super) async fn npm_registry_of(&self, coordinate: &Coordinate) -> Result<Registry, ScanError> {
        let mut known: Vec<_> = self.config.registries.iter().map(|registry| registry.url.clone()).collect();
        let mut setup = NpmSetup::read(&known)?;
        let address = self.configured(coordinate).or_else(|| setup.address_for(&coordinate.name));
        let is_default = address.is_none();
        let address = self.or_default(PackageKind::Npm, address).await?;
        if is_default && !setup.distrusted_hosts.is_empty() {
            known.extend(registry::plain_url(&address));
            setup = NpmSetup::read(&known)?;
        }
        let registry = Registry::at(&address, setup.logins(), "npm's registry")?;
        match setup.distrusted_hosts.iter().find(|host| *host == host_of(&registry.url)) {
            Some(host) => Err(only_the_project_names(host, "~/.npmrc")),
            None => Ok(registry),
        }
    }

    /// The one for packages without a scope.
    pub async fn npm_registry(&self) -> Result<Url, ScanError> {
        let any = Coordinate { kind: PackageKind::Npm, registry: None, name: String::new(), version: None };
        Ok(self.npm_registry_of(&any).await?.url)
    }

    /// The main one comes first.
    pub(super) async fn python_indexes_of(&self, coordinate: &Coordinate) -> Result<Vec<Registry>, ScanError> {
        let PipSetup { index, extra_indexes, logins } = PipSetup::read()?;
        let addresses = match self.configured(coordinate) {
            Some(address) => vec![address],
            None => [vec![self.or_default(PackageKind::PyPi, index).await?], extra_indexes].concat(),
        };
        addresses.iter().map(|address| Registry::at(address, logins.clone(), "pip's index-url")).collect()
    }

    pub(super) async fn cargo_registry_of(
        &self,
        coordinate: &Coordinate,
    ) -> Result<(Registry, Option<CargoToken>), ScanError> {
        let setup = CargoSetup::read()?;
        let address = match self.configured(coordinate) {
            Some(address) => Some(address),
            None => setup.address_of(coordinate.registry.as_deref())?,
        };
        let registry = Registry::at(&self.or_default(PackageKind::Cargo, address).await?, Vec::new(), "cargo's index")?;
        let token = setup.token_for(&registry.url, self.configured(coordinate).is_some());
        Ok((registry, token))
    }
}

/// Every address, besides the tool's own default, that packages of this kind may be asked for at. Sorted.
pub fn package_addresses(kind: PackageKind, config: &Config) -> Vec<Url> {
    let configured = || config.registries.iter().filter(|registry| registry.kind.of_packages() == Some(kind));
    let mut addresses: Vec<_> = configured().map(|registry| registry.url.to_string()).collect();
    if configured().all(|registry| !registry.packages.is_empty()) {
        let of_the_user = match kind {
            PackageKind::Npm => NpmSetup::read(&[]).map(|setup| setup.addresses()),
            PackageKind::PyPi => {
                PipSetup::read().map(|setup| setup.index.into_iter().chain(setup.extra_indexes).collect())
            }
            PackageKind::Cargo => CargoSetup::read().map(|setup| setup.addresses()),
        };
        addresses.extend(of_the_user.unwrap_or_default());
    }
    let mut urls: Vec<_> = addresses.iter().filter_map(|address| registry::plain_url(address)).collect();
    urls.sort();
    urls.dedup();
    urls
}

/// What `cargo:NAME/…` calls the registry with this index, if the configuration or the user's set-up has it.
pub fn cargo_registry_name(index: &str, config: &Config) -> Option<String> {
    let index = registry::plain_url(index)?;
    let mut configured = config.registries.iter().filter(|it| it.kind.of_packages() == Some(PackageKind::Cargo));
    let configured = configured.find(|it| registry::plain_url(it.url.as_str()).as_ref() == Some(&index));
    configured.map(|registry| registry.name.clone()).or_else(|| CargoSetup::read().ok()?.name_of(&index))
}

fn only_the_project_names(host: &str, own_file: &str) -> ScanError {
    ScanError::Target(format!(
        "the project's settings would send a secret of yours to {host}, which only they name; \
         if you trust that host, name it in {own_file} or under [[registries]] in the configuration"
    ))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn in_home(relative: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(relative))
}

fn from_here_up() -> Vec<PathBuf> {
    std::env::current_dir().unwrap_or_default().ancestors().map(Path::to_owned).collect()
}

/// The installation that a program on the search path belongs to.
fn prefix_of(program: &str) -> Option<PathBuf> {
    let path = std::env::split_paths(&std::env::var_os("PATH")?).map(|it| it.join(program)).find(|it| it.is_file())?;
    Some(path.parent()?.parent()?.to_owned())
}

/// A file that is not there is empty. One that cannot be read might name another registry, so that is an error.
fn read_if_there(path: &Path) -> Result<String, ScanError> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n")),
        Err(_) if !path.is_file() => Ok(String::new()),
        Err(error) => Err(ScanError::Target(format!("cannot read {}: {error}", path.display()))),
    }
}

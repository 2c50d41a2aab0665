//! What this process has, in terms that the home box and its workers can compare. No secret is in them.

use serde::Serialize;

use crate::config::{Config, Network, Registry};
use crate::http;
use crate::model::{Digest, PackageKind, Platform};
use crate::policy::fleet::{self, Outfit};
use crate::scanner::{KEYCHECK, SECRETS, network, secrets};
use crate::source::package_addresses;
use crate::store::FORMAT_VERSION;

pub fn outfit_of(config: &Config, scanners: &[String], identity_key: &str) -> Outfit {
    let mut outfit = Outfit::default();
    outfit.add(fleet::FORMAT, FORMAT_VERSION);
    outfit.add(fleet::RELEASE, env!("SCANNER_SOURCES"));
    outfit.add(fleet::LIMITS, id_of(&config.limits));
    outfit.add(fleet::IDENTITY_KEY, id_of(&(fleet::IDENTITY_KEY, identity_key)));
    outfit.add(fleet::PLATFORM, Platform::of_this_machine());
    outfit.add(fleet::MACHINE, loopback_id());
    for name in scanners {
        outfit.add(&fleet::scanner(name), settings_of(name, config));
    }
    // Any other is reached in the same way without being configured.
    let is_plain = |registry: &&Registry| registry.url.scheme() == "http" && !http::is_loopback(&registry.url);
    for registry in config.registries.iter().filter(|registry| registry.kind.of_packages().is_none()).filter(is_plain) {
        outfit.add(&fleet::registry(&registry.name), id_of(&registry.url));
    }
    for kind in PackageKind::ALL {
        outfit.add(&fleet::package_registries(kind), package_set_up(kind, config));
    }
    outfit
}

/// The same name in another registry is another package.
fn package_set_up(kind: PackageKind, config: &Config) -> String {
    let configured = config.registries.iter().filter(|registry| registry.kind.of_packages() == Some(kind));
    let routes = Vec::from_iter(configured.map(|registry| (&registry.name, &registry.url, &registry.packages)));
    let addresses = package_addresses(kind, config);
    id_of(&(routes, addresses.iter().any(http::is_loopback).then(loopback_id), &addresses))
}

/// A scanner with other rules finds other things, and one with another address tells another service.
fn settings_of(scanner: &str, config: &Config) -> String {
    if let Some(tool) = config.scanners.get(scanner) {
        // All but its paths, which are that machine's affair.
        let reading = (tool.format(), &tool.fields, tool.finds, tool.severity, &tool.exit_codes);
        return id_of(&(tool.input(), &tool.args, &tool.config_files, &tool.server, reading));
    }
    match scanner {
        SECRETS => secrets::fingerprint_of_own_rules().short(),
        KEYCHECK => id_of(&(&config.keycheck.repositories, &config.keycheck.npm_registry, &config.keycheck.stand_in)),
        _ if network::names().any(|name| name == scanner) => {
            let Network { osv, socket, forges, .. } = &config.network;
            id_of(&(&osv.url, &socket.url, Vec::from_iter(forges.iter().map(|forge| (&forge.host, &forge.url)))))
        }
        _ => "yes".to_owned(),
    }
}

/// Containers share their machine's boot, but not its network.
fn loopback_id() -> String {
    id_of(&(std::fs::read("/proc/sys/kernel/random/boot_id").ok(), std::fs::read_link("/proc/self/ns/net").ok()))
}

fn id_of(value: &impl Serialize) -> String {
    Digest::of_value(value).short()
}

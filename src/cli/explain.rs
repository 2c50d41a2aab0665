//! `explain-config`: each setting in effect, where it comes from, and what follows from it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Exit, Setup};
use crate::config::{Config, Server, ServiceRole};
use crate::host::{self, DataDir};
use crate::report::Plain;
use crate::scanner;

#[derive(Serialize)]
struct Explanation {
    settings: BTreeMap<String, Setting>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Setting {
    value: Value,
    why: String,
}

pub fn run(setup: &Setup) -> Result<Exit> {
    let config = &*setup.config;
    let text = setup.config_file.as_deref().map(host::read_text).transpose()?.unwrap_or_default();
    let mut loaded = setup.config_file.as_deref().map_or_else(|| Ok(Config::default()), Config::load)?;
    scanner::outside::enlist(&mut loaded);
    loaded.data_dir = loaded.data_dir.or_else(DataDir::default_path);
    let (written, loaded) = (flattened(&toml::from_str::<toml::Table>(&text)?)?, flattened(&loaded)?);
    let setting = |(key, value): (String, Value)| {
        let inherited = key.split_once("].").map(|(_, rest)| rest).filter(|rest| rest.starts_with("security."));
        let why = match key.as_str() {
            key if loaded.get(key) != Some(&value) => "from the command line or the environment",
            key if written.contains_key(key) => "from the configuration file",
            _ if inherited.is_some_and(|key| written.contains_key(key)) => "inherited from [security]",
            _ => "default",
        };
        (key, Setting { value, why: why.to_owned() })
    };
    let mut settings: BTreeMap<_, _> = flattened(config)?.into_iter().map(setting).collect();
    let mut derive = |key: &str, value: Value, why: String| settings.insert(key.to_owned(), Setting { value, why });
    if config.roles.has(ServiceRole::Worker) {
        let (pool, network) = (setup.sandbox_pool(config.roles.is_embedded())?, config.worker.pools.network);
        if config.worker.max_concurrent.is_none() {
            let why = format!("default: 2 x ({network} network + {} sandbox)", pool.size);
            derive("worker.max_concurrent", config.worker.jobs_in_flight(pool.size).into(), why);
        }
        derive("worker.pools.sandbox", pool.size.into(), pool.arithmetic);
    }
    if config.server.listen.is_none() && config.roles.has(ServiceRole::Console) {
        derive("server.listen", Server::USUAL_ADDRESS.to_string().into(), "default".to_owned());
    }
    for (_, setting) in
        settings.iter_mut().filter(|(key, setting)| key.ends_with("security.scanners") && setting.value.is_null())
    {
        setting.value = scanner::default_names().into();
    }
    setup.print(&Explanation { settings, warnings: config.warnings() })?;
    Ok(Exit::Fine)
}

/// Each value under its whole key, such as `registries[0].security.mode`.
fn flattened(value: &impl Serialize) -> Result<BTreeMap<String, Value>> {
    let (mut flat, mut rest) = (BTreeMap::new(), vec![(String::new(), serde_json::to_value(value)?)]);
    while let Some((key, value)) = rest.pop() {
        match value {
            Value::Object(members) => {
                rest.extend(members.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)))
            }
            Value::Array(items) if items.first().is_some_and(Value::is_object) => {
                rest.extend(items.into_iter().enumerate().map(|(index, item)| (format!("{key}[{index}]"), item)));
            }
            value => drop(flat.insert(key[1..].to_owned(), value)),
        }
    }
    Ok(flat)
}

impl Display for Explanation {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        for (key, Setting { value, why }) in &self.settings {
            let line = if value.is_null() {
                format!("{key} is not set")
            } else {
                format!("{key} = {}", Plain(&value.to_string()))
            };
            writeln!(formatter, "{line:<56}  # {why}")?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(formatter, "!! {warning}"))
    }
}

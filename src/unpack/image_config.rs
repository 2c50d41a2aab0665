//! Reads an image config: each string in it becomes a small file named like `config.Env[2]`.

use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::budget::{Charge, Fault};
use super::walker::Walker;
use super::{Place, append_up_to};
use crate::model::Moment;

const LARGEST_CONFIG: usize = 32 << 20;
/// Keeps a config of huge keys from costing their length again for each value under them.
const LONGEST_PATH: usize = 1024;

#[derive(Deserialize)]
struct Config {
    history: Option<Vec<Step>>,
}

/// Read apart from the history, so that neither is lost for a fault in the other.
#[derive(Deserialize)]
struct Dated {
    created: jiff::Timestamp,
}

#[derive(Deserialize)]
struct Step {
    created_by: Option<String>,
    empty_layer: Option<bool>,
}

impl Walker<'_> {
    pub(super) fn image_config(&mut self, reader: &mut dyn Read) {
        let (place, mut bytes) = (Place::default(), Vec::new());
        let mut guarded = self.unpacker.budget.guard(reader, Charge::Nothing);
        let outcome = if append_up_to(&mut guarded, LARGEST_CONFIG + 1, &mut bytes) > LARGEST_CONFIG {
            Err(Fault::Abandoned(format!("an image config larger than {} MiB", LARGEST_CONFIG >> 20)))
        } else {
            // The parser's own message could quote a secret.
            self.strings(&bytes).map_err(|error| {
                Fault::Broken(format!("not valid JSON, at line {} column {}", error.line(), error.column()))
            })
        };
        self.extract(&mut bytes.as_slice(), &place);
        if outcome.is_err() {
            self.report(outcome, &place, &place);
            return self.plain(bytes, &mut guarded, &place);
        }
        if let Ok(Dated { created }) = serde_json::from_slice(&bytes)
            && let Ok(milliseconds) = created.as_millisecond().try_into()
        {
            self.unpacker.visitor.built_at(Moment(milliseconds));
        }
        let history = serde_json::from_slice::<Config>(&bytes).ok().and_then(|config| config.history);
        for step in history.into_iter().flatten().filter(|step| step.empty_layer != Some(true)) {
            self.unpacker.visitor.build_step(&step.created_by.unwrap_or_default());
        }
    }

    fn strings(&mut self, json: &[u8]) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_slice(json);
        Strings { walker: self, path: "", label: None }.deserialize(&mut parser)?;
        parser.end()
    }
}

/// Visits the JSON as it is parsed, so that a repeated key cannot hide the value before it.
struct Strings<'a, 'walk> {
    walker: &'a mut Walker<'walk>,
    path: &'a str,
    /// A label's name says what its value is, so the two are read together.
    label: Option<&'a str>,
}

impl<'de> DeserializeSeed<'de> for Strings<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! holds_no_text {
    ($($method:ident($($kind:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Strings<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("any JSON value")
    }

    holds_no_text!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        let text = self.label.map_or_else(|| text.to_owned(), |label| format!("{label}={text}"));
        self.walker.whole(text.into_bytes(), Place::default().member(self.path.to_owned()));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for index in 0.. {
            let path = format!("{}[{index}]", self.path);
            if items.next_element_seed(Strings { walker: self.walker, path: &path, label: None })?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            let path = match self.path {
                _ if self.path.len() + key.len() > LONGEST_PATH => format!("{}.…", self.path),
                "" => key.clone(),
                parent => format!("{parent}.{key}"),
            };
            let label = self.path.ends_with(".Labels").then_some(key.as_str());
            members.next_value_seed(Strings { walker: self.walker, path: &path, label })?;
            if label.is_none() {
                self.walker.whole(key.into_bytes(), Place::default().member(path).metadata());
            }
        }
        Ok(())
    }
}

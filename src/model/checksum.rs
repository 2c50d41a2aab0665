//! The hashes that registries and lock files state, in their several spellings.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::Digest;

/// Ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Sha1,
    Sha256,
    Sha512,
}

/// Written `sha512:<hex>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub bytes: Vec<u8>,
}

impl Checksum {
    /// None for another algorithm. A garbled value is kept as one that matches nothing, so that it fails the check.
    fn new(algorithm: &str, bytes: Option<Vec<u8>>) -> Option<Self> {
        let algorithm = match algorithm.to_ascii_lowercase().as_str() {
            "sha1" => Algorithm::Sha1,
            "sha256" => Algorithm::Sha256,
            "sha512" => Algorithm::Sha512,
            _ => return None,
        };
        Some(Self { algorithm, bytes: bytes.unwrap_or_default() })
    }

    pub fn from_hex(algorithm: &str, digits: &str) -> Option<Self> {
        Self::new(algorithm, hex::decode(digits).ok()).filter(|_| !digits.is_empty())
    }

    /// Reads `sha256:<hex>`, `sha256=<hex>`, and Subresource Integrity's `sha512-<base64>`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('-') {
            Some((algorithm, value)) => Self::new(algorithm, BASE64_STANDARD.decode(value.split('?').next()?).ok()),
            None => text.split_once([':', '=']).and_then(|(algorithm, digits)| Self::from_hex(algorithm, digits)),
        }
    }

    /// Those of the strongest algorithm among them. Package managers go by these alone.
    pub fn strongest(all: &[Self]) -> impl Iterator<Item = &Self> {
        let strongest = all.iter().map(|checksum| checksum.algorithm).max();
        all.iter().filter(move |checksum| Some(checksum.algorithm) == strongest)
    }

    pub fn as_digest(&self) -> Option<Digest> {
        self.bytes.as_slice().try_into().ok().filter(|_| self.algorithm == Algorithm::Sha256).map(Digest)
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.algorithm.serialize(&mut *formatter)?;
        write!(formatter, ":{}", hex::encode(&self.bytes))
    }
}

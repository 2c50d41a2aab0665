//! Image manifests and indexes, wherever they come from, and the way down from an index to one image.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::blob::Origin;
use super::{Blob, Opened};
use crate::model::{Digest, Input, MIB, Part, Platform, Position, Role, ScanError};

pub const LARGEST_MANIFEST: u64 = 4 * MIB;
pub const LARGEST_CONFIG: u64 = 32 * MIB;
/// Container runtimes stop at 127.
const MOST_LAYERS: usize = 1000;
const MOST_NESTED_INDEXES: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    media_type: String,
    pub digest: Digest,
    pub size: u64,
    platform: Option<Platform>,
    annotations: Option<Annotations>,
}

/// Only those that mean something here. The others are free text, which may hold a secret.
#[derive(Clone, Serialize, Deserialize)]
struct Annotations {
    #[serde(rename = "org.opencontainers.image.ref.name")]
    name: Option<String>,
    #[serde(rename = "io.containerd.image.name")]
    full_name: Option<String>,
    #[serde(rename = "org.opencontainers.image.title")]
    title: Option<String>,
    #[serde(rename = "vnd.docker.reference.type")]
    reference_type: Option<String>,
    #[serde(rename = "io.containerd.manifest.subject")]
    subject: Option<String>,
}

/// An index has `manifests`; an image has the other two.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

impl Manifest {
    pub fn parse(bytes: &[u8], digest: Digest) -> Result<Self, ScanError> {
        parse(bytes, &format!("the manifest {digest}"))
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        self.config.iter().chain(self.layers.iter().flatten())
    }
}

/// Somewhere that serves manifests and blobs by digest.
pub trait Shelf {
    fn manifest(&self, descriptor: &Descriptor) -> impl Future<Output = Result<Manifest, ScanError>> + Send;
    fn origin(&self, digest: Digest) -> Origin;
    /// An archive that was saved from one machine lists all platforms but holds one.
    fn may_hold(&self, digest: Digest) -> bool;
}

impl Descriptor {
    /// What a layout's index calls it, the short name first.
    pub fn names(&self) -> Vec<String> {
        self.annotations.iter().flat_map(|it| [&it.name, &it.full_name]).flatten().cloned().collect()
    }

    /// An index may also list attestations, and entries of types that nobody need know.
    pub fn may_be_an_image(&self) -> bool {
        let is_known =
            self.media_type.is_empty() || ["manifest", "index"].iter().any(|it| self.media_type.contains(it));
        is_known && !self.is_attestation()
    }

    fn is_attestation(&self) -> bool {
        let says_so =
            |it: &Annotations| it.reference_type.as_deref() == Some("attestation-manifest") || it.subject.is_some();
        self.annotations.as_ref().is_some_and(says_so)
            || self.platform.as_ref().is_some_and(|platform| platform.os == "unknown")
    }

    pub fn has_platform(&self) -> bool {
        self.platform.is_some()
    }

    pub fn blob(&self, shelf: &impl Shelf, role: Role, position: Option<Position>) -> Blob {
        let name = match &role {
            Role::File(name) => name.clone(),
            other => other.noun().to_owned(),
        };
        let part = Part { input: Input { digest: Some(self.digest), role }, size: self.size, position, name };
        Blob { part, origin: shelf.origin(self.digest) }
    }

    /// Registries also hold charts, models and other things whose blobs are no image layers.
    fn role(&self, usual: Role, signs: &[&str]) -> Role {
        if self.media_type.is_empty() || signs.iter().any(|sign| self.media_type.contains(sign)) {
            return usual;
        }
        Role::File(self.annotations.as_ref().and_then(|it| it.title.as_deref()).unwrap_or("blob").to_owned())
    }
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, ScanError> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(json).map_err(|error| ScanError::Input(format!("{what} is not valid: {error}")))
}

/// Follows indexes from this manifest down to one image.
pub async fn open_image(
    shelf: &impl Shelf,
    (mut digest, mut manifest): (Digest, Manifest),
    wanted: Option<&Platform>,
) -> Result<Opened, ScanError> {
    let mut unchecked = wanted;
    for _ in 0..MOST_NESTED_INDEXES {
        match manifest {
            Manifest { manifests: Some(entries), config: None, layers: None } => {
                let entry = choose_platform(shelf, &entries, wanted)?;
                unchecked = unchecked.filter(|_| !entry.has_platform());
                (digest, manifest) = (entry.digest, shelf.manifest(entry).await?);
            }
            Manifest { manifests: None, config: Some(config), layers } => {
                let config = config.blob(shelf, config.role(Role::Config, &["image.config", "container.image"]), None);
                let layer = |(layer, position): (&Descriptor, u32)| {
                    let role = layer.role(Role::Layer, &["image.layer", "image.rootfs"]);
                    let position = (role == Role::Layer).then_some(Position(position));
                    layer.blob(shelf, role, position)
                };
                let layers = layers.iter().flatten().zip(1..).map(layer).collect();
                return image(digest, config, layers, unchecked).await;
            }
            _ => {
                return Err(ScanError::Input(format!("{digest} is not an OCI or Docker (schema 2) manifest or index")));
            }
        }
    }
    Err(ScanError::Input(format!("its indexes are nested more than {MOST_NESTED_INDEXES} deep")))
}

/// `unchecked` is a platform that was asked for, and that no index has vouched for.
pub async fn image(
    digest: Digest,
    config: Blob,
    layers: Vec<Blob>,
    unchecked: Option<&Platform>,
) -> Result<Opened, ScanError> {
    if layers.len() > MOST_LAYERS {
        return Err(ScanError::Input(format!("it has more than {MOST_LAYERS} layers")));
    }
    if let Some(wanted) = unchecked {
        let actual: Platform = parse(&config.bytes(LARGEST_CONFIG).await?, "the image's config")?;
        if !wanted.accepts(&actual) {
            return Err(ScanError::Target(format!("the image is for {actual}, not {wanted}")));
        }
    }
    Ok(Opened { digest: Some(digest), blobs: [config].into_iter().chain(layers).collect() })
}

pub fn choose_platform<'a>(
    shelf: &impl Shelf,
    entries: &'a [Descriptor],
    wanted: Option<&Platform>,
) -> Result<&'a Descriptor, ScanError> {
    let mut images: Vec<_> = entries.iter().filter(|entry| entry.may_be_an_image()).collect();
    if images.iter().any(|entry| shelf.may_hold(entry.digest)) {
        images.retain(|entry| shelf.may_hold(entry.digest));
    }
    let platform = wanted.cloned().unwrap_or_else(Platform::of_this_machine);
    let platform_of = |entry: &&'a Descriptor| entry.platform.as_ref();
    match (platform.closest(images.iter().filter_map(|entry| Some((platform_of(entry)?, *entry)))), images.as_slice()) {
        (Some(entry), _) => Ok(entry),
        (None, [only]) if wanted.is_none() || !only.has_platform() => Ok(only),
        (None, []) => Err(ScanError::Target("its index lists no image".to_owned())),
        (None, _) => {
            let name = |entry| platform_of(entry).map_or_else(|| entry.digest.to_string(), ToString::to_string);
            Err(ScanError::Target(format!(
                "it has no image for {platform}; choose with --platform from {}",
                listed(images.iter().map(name))
            )))
        }
    }
}

pub fn listed(names: impl Iterator<Item = String>) -> String {
    const MOST: usize = 20;
    let names: Vec<_> = names.collect();
    let more = if names.len() > MOST { format!(" and {} more", names.len() - MOST) } else { String::new() };
    names[..names.len().min(MOST)].join(", ") + &more
}

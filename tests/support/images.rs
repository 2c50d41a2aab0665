//! Images, built in memory and written as OCI layouts.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidewaiter::model::Digest;

use super::site::Site;

/// One image, or an index of several.
#[derive(Clone, Default)]
pub struct Image {
    /// Configs and layers.
    pub blobs: BTreeMap<Digest, Vec<u8>>,
    /// Each comes after those that it lists, so the last is the image's own.
    pub manifests: Vec<Value>,
}

impl Image {
    /// The layers come base first, compressed or not. Layer N is built by the step `RUN step-N`.
    pub fn new(layers: &[Vec<u8>]) -> Self {
        Self::configured(layers, json!({}))
    }

    /// `fields` replace the config's own.
    pub fn configured(layers: &[Vec<u8>], fields: Value) -> Self {
        let history: Vec<_> =
            (1..=layers.len()).map(|step| json!({"created_by": format!("RUN step-{step}")})).collect();
        let mut config = json!({"os": "linux", "architecture": "amd64", "history": history});
        config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let config = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": media_type("manifest.v1+json"),
            "config": descriptor(&media_type("config.v1+json"), &config),
            "layers": Vec::from_iter(layers.iter().map(|layer| descriptor(&media_type("layer.v1.tar+gzip"), layer))),
        });
        let blobs = layers.iter().cloned().chain([config]).map(|bytes| (Digest::of(&bytes), bytes)).collect();
        Self { blobs, manifests: vec![manifest] }
    }

    /// Each image comes with its platform, like `linux/arm64`.
    pub fn index(images: &[(&str, &Self)]) -> Self {
        let (mut index, mut entries) = (Self::default(), Vec::new());
        for (platform, image) in images {
            let (mut words, mut entry) = (platform.split('/'), image.descriptor());
            entry["platform"] = json!({"os": words.next(), "architecture": words.next(), "variant": words.next()});
            entries.push(entry);
            index.blobs.extend(image.blobs.clone());
            index.manifests.extend(image.manifests.clone());
        }
        index
            .manifests
            .push(json!({"schemaVersion": 2, "mediaType": media_type("index.v1+json"), "manifests": entries}));
        index
    }

    pub fn manifest(&self) -> &Value {
        self.manifests.last().unwrap()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.manifest().to_string().as_bytes())
    }

    pub fn descriptor(&self) -> Value {
        descriptor(self.manifest()["mediaType"].as_str().unwrap(), self.manifest().to_string().as_bytes())
    }

    /// Writes a layout with this image alone. Its directory is the target to scan.
    pub fn write(&self, site: &Site, directory: &str) {
        for (name, bytes) in layout(&[("latest", self)]) {
            site.write(format!("{directory}/{name}"), bytes);
        }
    }
}

/// The files of a layout with these tagged images.
pub fn layout(images: &[(&str, &Image)]) -> BTreeMap<String, Vec<u8>> {
    let (mut files, mut entries) = (BTreeMap::new(), Vec::new());
    for (tag, image) in images {
        let manifests = image.manifests.iter().map(|manifest| manifest.to_string().into_bytes());
        files.extend(image.blobs.values().cloned().chain(manifests).map(|bytes| (blob_path(&bytes), bytes)));
        let mut entry = image.descriptor();
        entry["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        entries.push(entry);
    }
    files.insert("index.json".to_owned(), json!({"schemaVersion": 2, "manifests": entries}).to_string().into());
    files.insert("oci-layout".to_owned(), r#"{"imageLayoutVersion":"1.0.0"}"#.into());
    files
}

/// Where a layout keeps these bytes.
pub fn blob_path(bytes: &[u8]) -> String {
    format!("blobs/sha256/{}", Digest::of(bytes).hex())
}

/// Writes a layout with one image of these gzipped layers, base first. Its directory is the target to scan.
pub fn write_layout(site: &Site, directory: &str, layers: &[Vec<u8>]) {
    Image::new(layers).write(site, directory);
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": Digest::of(bytes).to_string(), "size": bytes.len()})
}

//! OCI layouts and `docker save` archives, old and new, as a directory or as a tar.

mod named;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::blob::Origin;
use super::folder::{Folder, MOST_STRANGERS};
use super::manifest::{self, Descriptor, LARGEST_MANIFEST, Manifest, Shelf};
use super::{Blob, Choice, Opened};
use crate::model::{Digest, ImageReference, Input, Part, Position, Role, ScanError};
use crate::unpack::Format;
use crate::unpack::saved_image::is_blob_file;

/// One image in `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

pub struct Layout {
    folder: Arc<Folder>,
    saved: Vec<Saved>,
    index: Vec<Descriptor>,
    /// Where in the index the images of each spelling of a name are.
    places: HashMap<String, BTreeSet<usize>>,
}

impl Layout {
    pub fn read(folder: Folder) -> Result<Self, ScanError> {
        let index = folder.json::<Manifest>("index.json")?.and_then(|index| index.manifests).unwrap_or_default();
        let saved: Vec<Saved> = match folder.json("manifest.json") {
            // Other tools leave a file of that name beside a layout.
            Err(_) if !index.is_empty() => Vec::new(),
            saved => saved?.unwrap_or_default(),
        };
        if saved.is_empty() && index.is_empty() {
            return Err(ScanError::Target("no index.json or manifest.json there lists an image".to_owned()));
        }
        let mut places: HashMap<_, BTreeSet<_>> = HashMap::new();
        for (place, entry) in index.iter().enumerate().filter(|(_, entry)| entry.may_be_an_image()) {
            for spelling in entry.names().iter().flat_map(|name| spellings(name)).chain([entry.digest.to_string()]) {
                places.entry(spelling).or_default().insert(place);
            }
        }
        Ok(Self { folder: Arc::new(folder), saved, index, places })
    }

    /// None if it is better read as plain files.
    pub fn recognise(folder: Folder) -> Option<Self> {
        Self::read(folder).ok().filter(|layout| layout.folder.strangers().len() <= MOST_STRANGERS)
    }

    pub async fn open(&self, choice: Choice<'_>) -> Result<Opened, ScanError> {
        let tags = |saved: &Saved| saved.repo_tags.clone().unwrap_or_default();
        let saved = choose(&self.saved, choice.image, tags, |saved| &saved.config);
        // Only the index knows the other platforms.
        let mut opened = match saved {
            Ok(saved) if choice.platform.is_none() || self.index.is_empty() => self.open_saved(saved, choice).await?,
            Err(error) if self.index.is_empty() => return Err(error),
            _ => self.open_indexed(choice).await?,
        };
        if choice.image.is_none() {
            for name in self.files_of_no_image() {
                opened.blobs.push(self.folder.member(name)?.into_file(name).await?);
            }
        }
        Ok(opened)
    }

    /// A name that opens each image, with a digest that changes when the image does. An unnamed one goes by that digest.
    pub fn tags(&self) -> BTreeMap<String, Digest> {
        let indexed = self.index.iter().filter(|entry| entry.may_be_an_image()).map(|entry| {
            let names = entry.names();
            // Tools that keep several repositories in one layout give the full name too.
            (names.last().cloned().unwrap_or_else(|| entry.digest.to_string()), entry.digest)
        });
        let saved = self.saved.iter().flat_map(|saved| {
            let names = saved.repo_tags.clone().filter(|tags| !tags.is_empty()).unwrap_or(vec![saved.config.clone()]);
            names.into_iter().map(|name| (name, Digest::of(saved.config.as_bytes())))
        });
        let named: Vec<_> = if self.saved.is_empty() { indexed.collect() } else { saved.collect() };
        let repositories: HashSet<_> = named.iter().map(|(name, _)| split_tag(name).0).collect();
        let mut tags = BTreeMap::new();
        for (name, digest) in &named {
            let tag = if repositories.len() == 1 { split_tag(name).1 } else { name };
            // Each platform may have its own entry.
            let known = tags.entry(tag.to_owned()).or_insert(*digest);
            *known = if known == digest { *digest } else { Digest::of_value(&(*known, digest)) };
        }
        tags
    }

    /// Whoever gets the whole gets these too. In a directory, though, stale blobs are the usual litter of a tool.
    fn files_of_no_image(&self) -> Vec<&String> {
        /// Docker still writes each layer a config in the format of its first versions.
        #[derive(Deserialize)]
        struct Legacy {
            #[serde(rename = "id")]
            _id: String,
        }
        let is_legacy = |name: &str| is_blob_file(name) && self.folder.json::<Legacy>(name).is_ok();
        let (mut names, listed) = (self.folder.strangers(), self.listed_files());
        names.retain(|name| !listed.contains(*name));
        if let Folder::Archive { members, .. } = &*self.folder {
            names.extend(members.keys().filter(|name| is_blob_file(name)));
            // By place, since a link is another name for the same bytes.
            let mut seen: HashSet<_> = listed.iter().filter_map(|name| Some(members.get(name)?.offset)).collect();
            names.retain(|name| seen.insert(members[*name].offset) && !is_legacy(name));
        }
        names
    }

    /// All that any image here is made of, on any platform.
    fn listed_files(&self) -> HashSet<String> {
        let saved = self.saved.iter().flat_map(|saved| saved.layers.iter().flatten().chain([&saved.config]));
        let mut listed: HashSet<_> = saved.map(|name| name.trim_start_matches("./").to_owned()).collect();
        let mut unread = self.index.clone();
        while let Some(name) = unread.pop().map(|entry| blob_name(entry.digest)) {
            if listed.insert(name.clone())
                && let Ok(Some(manifest)) = self.folder.json::<Manifest>(&name)
            {
                listed.extend(manifest.blobs().map(|blob| blob_name(blob.digest)));
                unread.extend(manifest.manifests.into_iter().flatten());
            }
        }
        listed
    }

    async fn open_indexed(&self, choice: Choice<'_>) -> Result<Opened, ScanError> {
        let names = Descriptor::names;
        let images = || self.index.iter().filter(|entry| entry.may_be_an_image()).cloned().collect::<Vec<_>>();
        let named = |image: &str| {
            let places = whole_spellings(image).filter_map(|spelling| self.places.get(&spelling)).flatten();
            BTreeSet::from_iter(places).into_iter().map(|place| self.index[*place].clone()).collect()
        };
        let meant = choice.image.map_or_else(images, named);
        let are_platforms_of_one = meant.iter().all(|entry| entry.has_platform() && names(entry) == names(&meant[0]));
        let entry = match meant.len() {
            1 => meant[0].clone(),
            2.. if are_platforms_of_one => manifest::choose_platform(self, &meant, choice.platform)?.clone(),
            _ => choose(&images(), choice.image, names, |entry| &entry.digest)?.clone(),
        };
        manifest::open_image(self, (entry.digest, self.manifest(&entry).await?), choice.platform).await
    }

    async fn open_saved(&self, saved: &Saved, choice: Choice<'_>) -> Result<Opened, ScanError> {
        #[derive(Deserialize)]
        struct Config {
            rootfs: RootFs,
        }
        #[derive(Deserialize)]
        struct RootFs {
            diff_ids: Vec<Digest>,
        }
        let diff_ids = self.folder.json::<Config>(&saved.config).ok().flatten().map(|config| config.rootfs.diff_ids);
        let names = saved.layers.as_deref().unwrap_or_default();
        if diff_ids.as_ref().is_some_and(|ids| ids.len() != names.len()) {
            return Err(ScanError::Input(
                "manifest.json and the image's config list different numbers of layers".to_owned(),
            ));
        }
        let config = self.saved_blob(&saved.config, Role::Config, None, None).await?;
        let (mut layers, mut claimants) = (Vec::new(), HashMap::new());
        for (index, name) in names.iter().enumerate() {
            // Each digest is read once, so a second file that claims it is hashed instead of believed.
            let diff_id = diff_ids.as_ref().map(|ids| ids[index]);
            let diff_id = diff_id.filter(|diff_id| *claimants.entry(*diff_id).or_insert(name) == name);
            layers.push(self.saved_blob(name, Role::Layer, Some(Position(index as u32 + 1)), diff_id).await?);
        }
        let image_id = config.part.input.digest.expect("a saved blob has a digest");
        manifest::image(image_id, config, layers, choice.platform).await
    }

    /// Takes the digest that the archive claims for it, where there is one, to be checked as it is read.
    async fn saved_blob(
        &self,
        name: &str,
        role: Role,
        position: Option<Position>,
        diff_id: Option<Digest>,
    ) -> Result<Blob, ScanError> {
        let member = self.folder.member(name);
        let is_compressed = member.as_ref().is_ok_and(|member| matches!(member.format(), Ok(Format::Compressed(_))));
        let in_name =
            name.strip_prefix("blobs/sha256/").or(name.strip_prefix("sha256:")).or(name.strip_suffix(".json"));
        let digest = match in_name.and_then(Digest::from_hex).or(diff_id.filter(|_| !is_compressed)) {
            Some(digest) => digest,
            None => member.clone()?.digest().await?,
        };
        let (size, noun) = (member.map_or(0, |member| member.size), role.noun().to_owned());
        let part = Part { input: Input { digest: Some(digest), role }, size, position, name: noun };
        Ok(Blob { part, origin: Origin::Member(self.folder.clone(), name.to_owned()) })
    }
}

fn blob_name(digest: Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

impl Shelf for Layout {
    async fn manifest(&self, descriptor: &Descriptor) -> Result<Manifest, ScanError> {
        let bytes = descriptor.blob(self, Role::Config, None).bytes(LARGEST_MANIFEST).await;
        let bytes = bytes.map_err(|error| ScanError::Input(format!("the manifest {}: {error}", descriptor.digest)))?;
        Manifest::parse(&bytes, descriptor.digest)
    }

    fn origin(&self, digest: Digest) -> Origin {
        Origin::Member(self.folder.clone(), blob_name(digest))
    }

    fn may_hold(&self, digest: Digest) -> bool {
        self.folder.member(&blob_name(digest)).is_ok()
    }
}

/// The repository, if the name has one, and the tag.
fn split_tag(name: &str) -> (&str, &str) {
    name.rsplit_once(':').filter(|(start, tag)| *start != "sha256" && !tag.contains('/')).unwrap_or(("", name))
}

/// As it stands, and as a full reference.
fn whole_spellings(name: &str) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain(name.parse::<ImageReference>().map(|reference| reference.to_string()))
}

/// Its tag alone will do too.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    whole_spellings(name).chain(name.rsplit_once(':').map(|(_, tag)| tag.to_owned()))
}

fn is_named(name: &str, wanted: &str) -> bool {
    whole_spellings(wanted).any(|wanted| spellings(name).any(|spelling| spelling == wanted))
}

/// The one image that is meant. Several names for the same image count as one.
fn choose<'a, T, I: Ord + ToString + 'a>(
    images: &'a [T],
    wanted: Option<&str>,
    names: impl Fn(&T) -> Vec<String>,
    identity: impl Fn(&'a T) -> &'a I,
) -> Result<&'a T, ScanError> {
    let names_or_identity = |image: &'a T| match names(image) {
        none if none.is_empty() => vec![identity(image).to_string()],
        some => some,
    };
    let is_meant =
        |image: &&'a T| wanted.is_none_or(|wanted| names_or_identity(image).iter().any(|name| is_named(name, wanted)));
    let meant: Vec<&T> = images.iter().filter(is_meant).collect();
    let known = manifest::listed(images.iter().flat_map(names_or_identity));
    match meant.iter().map(|image| identity(image)).collect::<BTreeSet<_>>().len() {
        1 => Ok(meant[0]),
        0 => {
            Err(ScanError::Target(format!("it holds no image named `{}`; it has: {known}", wanted.unwrap_or_default())))
        }
        count => Err(ScanError::Target(format!("it holds {count} images; choose one with oci:PATH:TAG from: {known}"))),
    }
}

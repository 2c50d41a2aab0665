//! Writes an input's files to disk, for an outside tool to read.
//!
//! Only plain files and folders are made, so no name can lead out of the tree. Each file is noted in a listing,
//! which leads from the path that a tool reports back to the place in the input.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::budget::Fault;
use super::{EntryKind, Format, Place, read_up_to};
use crate::model::{FilePath, MIB, Role};

/// What a file or folder takes on disk at the least.
const BLOCK_ON_DISK: u64 = 4096;
const LONGEST_NAME: usize = 200;
/// How scripts and the programs of Linux, Windows and macOS start.
const PROGRAMS: [&[u8]; 5] = [b"#!", b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

/// Where a tree goes and what it may hold. An image's layers are stacked by using one plan for each in turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct TreePlan {
    /// It holds the tree, and our notes about it.
    pub folder: String,
    pub largest_mb: u64,
    /// Patterns for the names of files that would configure the tool. These get a `_` before their name.
    pub config_files: Vec<String>,
    /// If the input is a layer to put on top of what is there, its index among the subject's parts.
    pub stacked_as: Option<u32>,
}

/// Where in the input a file of the tree came from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub path: FilePath,
    pub entry: u32,
}

pub struct Tree {
    plan: TreePlan,
    root: PathBuf,
    config_files: Vec<WildMatch>,
    listing: BufWriter<File>,
    used_bytes: u64,
    set_aside: u64,
    /// What this layer has made. Its whiteouts remove only what lower layers made.
    own: HashSet<PathBuf>,
    has_failed: bool,
}

impl TreePlan {
    pub fn root(&self) -> String {
        format!("{}/tree", self.folder)
    }

    fn listing(&self) -> String {
        format!("{}/listing", self.folder)
    }

    fn tally(&self) -> String {
        format!("{}/used-bytes", self.folder)
    }

    /// By the path in the tree.
    pub fn origins(&self) -> io::Result<HashMap<String, Origin>> {
        let listing = BufReader::new(File::open(self.listing())?);
        Ok(serde_json::Deserializer::from_reader(listing).into_iter::<(String, Origin)>().collect::<Result<_, _>>()?)
    }
}

/// Only the input itself is opened, with the inner archives that are the body of a Debian package or a gem.
pub(super) fn opens(format: Format, place: &Place, role: &Role) -> bool {
    let is_the_body =
        |name: &str| *role == Role::Archive && ["data.tar", "control.tar"].iter().any(|it| name.starts_with(it));
    match place.path.0.as_slice() {
        _ if format == Format::Plain => false,
        [] => true,
        [name] => is_the_body(name),
        _ => false,
    }
}

impl Tree {
    pub fn open(plan: TreePlan) -> io::Result<Self> {
        fs::create_dir_all(plan.root())?;
        Ok(Self {
            root: plan.root().into(),
            config_files: plan.config_files.iter().map(|it| WildMatch::new_case_insensitive(it)).collect(),
            listing: BufWriter::new(OpenOptions::new().create(true).append(true).open(plan.listing())?),
            used_bytes: fs::read_to_string(plan.tally()).map_or(0, |text| text.parse().unwrap_or_default()),
            set_aside: 0,
            own: HashSet::new(),
            has_failed: false,
            plan,
        })
    }

    pub fn close(mut self) -> io::Result<()> {
        self.listing.flush()?;
        // It only grows, so the new number covers the old one.
        let mut tally = OpenOptions::new().write(true).create(true).truncate(false).open(self.plan.tally())?;
        write!(tally, "{}", self.used_bytes)
    }

    /// Told of each entry of a tar, before its content.
    pub(super) fn entry(&mut self, place: &Place, kind: &EntryKind) -> Result<(), Fault> {
        self.unless_failed(place, |tree| {
            if tree.plan.stacked_as.is_some() {
                tree.stack(Path::new(place.path.outermost().unwrap_or_default()), kind)?;
            }
            match kind {
                EntryKind::HardLink(target) => tree.link(place, target),
                _ => Ok(()),
            }
        })
    }

    pub(super) fn file(&mut self, place: &Place, role: &Role, content: &mut dyn Read) -> Result<(), Fault> {
        let name = match role {
            _ if !place.path.is_input_itself() => place.path.clone(),
            Role::File(name) => FilePath(vec![name.clone()]),
            Role::Config => FilePath(vec!["config.json".to_owned()]),
            _ => FilePath(vec!["content".to_owned()]),
        };
        self.unless_failed(place, |tree| tree.write(place, &tree.path_of(&name), content))
    }

    /// One fault is reported, since nothing is scanned to the end after it.
    fn unless_failed(&mut self, place: &Place, step: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), Fault> {
        // Container runtimes stop at the end of a layer's tar.
        let is_outside_the_layer = self.plan.stacked_as.is_some() && place.entry == 0;
        if self.has_failed || is_outside_the_layer {
            return Ok(());
        }
        step(self).map_err(|error| {
            self.has_failed = true;
            Fault::Abandoned(format!("not extracted, nor all that follows it: {error}"))
        })
    }

    fn path_of(&self, path: &FilePath) -> PathBuf {
        self.disarmed(path.0.join("!/").into())
    }

    fn disarmed(&self, path: PathBuf) -> PathBuf {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_config = self.config_files.iter().any(|pattern| pattern.matches(&name));
        if is_config { path.with_file_name(format!("_{name}")) } else { path }
    }

    fn write(&mut self, place: &Place, path: &Path, content: &mut dyn Read) -> io::Result<()> {
        let head = read_up_to(content, 4);
        // Trivy looks into a program only if it is executable. The cage lets nothing here be run.
        let mode = if PROGRAMS.iter().any(|magic| head.starts_with(magic)) { 0o700 } else { 0o600 };
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
        let mut file = BufWriter::with_capacity(super::window::BLOCK, self.make(place, path, create)?);
        // Its first block is paid for.
        let room = BLOCK_ON_DISK + self.plan.largest_mb * MIB - self.used_bytes;
        let length = io::copy(&mut head.as_slice().chain(content).take(room + 1), &mut file)?;
        file.flush()?;
        self.charge(length.saturating_sub(BLOCK_ON_DISK))
    }

    /// A link to nothing in the tree has no content to scan.
    fn link(&mut self, place: &Place, target: &str) -> io::Result<()> {
        let archives = &place.path.0[..place.path.0.len() - 1];
        let original = self.root.join(self.path_of(&FilePath(archives.to_vec()).join(target.to_owned())));
        let path = self.path_of(&place.path);
        if !original.is_file() {
            return Ok(());
        }
        match self.make(place, &path, |path| fs::hard_link(&original, path)) {
            // Before Linux 5.19, Landlock allows no link into another folder.
            Err(error) if matches!(error.kind(), io::ErrorKind::CrossesDevices | io::ErrorKind::TooManyLinks) => {
                self.write(place, &path, &mut File::open(original)?)
            }
            outcome => outcome,
        }
    }

    /// A file whose path is taken, or is none that a file system allows, is set aside so that it is scanned too.
    fn make<T>(&mut self, place: &Place, path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        self.charge(BLOCK_ON_DISK)?;
        let mut made = self.make_at(place, path, &create);
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace('\0', "");
        let short_name = format!("_{}", &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..]);
        for spare in [path, Path::new(&short_name)] {
            if made.as_ref().is_err_and(is_about_the_name) {
                self.set_aside += 1;
                let folder = format!("(set aside {}.{})", self.plan.stacked_as.unwrap_or(0), self.set_aside);
                made = self.make_at(place, &Path::new(&folder).join(spare), &create);
            }
        }
        made
    }

    fn make_at<T>(&mut self, place: &Place, path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let on_disk = self.root.join(path);
        let made = match create(&on_disk) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.file_name().is_some() => {
                let missing = on_disk.ancestors().skip(1).take_while(|folder| !folder.exists());
                self.charge(missing.count() as u64 * BLOCK_ON_DISK)?;
                fs::create_dir_all(on_disk.parent().expect("it is in the tree"))?;
                create(&on_disk)?
            }
            outcome => outcome?,
        };
        let origin = Origin { path: place.path.clone(), entry: self.plan.stacked_as.unwrap_or(place.entry) };
        serde_json::to_writer(&mut self.listing, &(path, origin))?;
        Ok(made)
    }

    fn charge(&mut self, bytes: u64) -> io::Result<()> {
        self.used_bytes += bytes;
        if self.used_bytes <= self.plan.largest_mb * MIB {
            return Ok(());
        }
        Err(io::Error::other(format!("more than {} MiB (worker.sandbox.max_extracted_mb)", self.plan.largest_mb)))
    }

    /// Takes away what this entry of a layer replaces or removes.
    fn stack(&mut self, path: &Path, kind: &EntryKind) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            return Ok(());
        }
        for folder in parent.ancestors() {
            if self.own.insert(folder.to_owned()) && self.root.join(folder).is_file() {
                self.remove(folder)?;
            }
        }
        match name.to_string_lossy().strip_prefix(".wh.") {
            Some(".wh..opq") => self.remove_lower(parent),
            Some("" | "." | "..") => Ok(()),
            Some(removed) => self.remove_lower(&self.disarmed(parent.join(removed))),
            None => {
                let path = if *kind == EntryKind::Directory { path.to_owned() } else { self.disarmed(path.to_owned()) };
                self.own.insert(path.clone());
                let merges = *kind == EntryKind::Directory && self.root.join(&path).is_dir();
                if merges { Ok(()) } else { self.remove(&path) }
            }
        }
    }

    fn remove_lower(&self, path: &Path) -> io::Result<()> {
        if !self.own.contains(path) {
            return self.remove(path);
        }
        let Ok(children) = fs::read_dir(self.root.join(path)) else { return Ok(()) };
        children.into_iter().try_for_each(|child| self.remove_lower(&path.join(child?.file_name())))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let on_disk = self.root.join(path);
        match fs::symlink_metadata(&on_disk) {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(on_disk),
            Ok(_) => fs::remove_file(on_disk),
            Err(_) => Ok(()),
        }
    }
}

fn is_about_the_name(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), AlreadyExists | NotADirectory | IsADirectory | InvalidFilename | InvalidInput | NotFound)
}

//! Turns an input's bytes into a stream of files, however deeply they are packed, under limits.
//!
//! It knows nothing of scanners: all that it finds goes to a [`Visitor`]. It runs in a confined child.

mod budget;
mod crew;
mod deb;
mod decompress;
mod directory;
mod format;
mod image_config;
mod inflate;
pub mod saved_image;
mod spill;
mod tar;
mod tree;
mod walker;
mod whole_file;
mod window;
mod zip;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::Mutex;

pub use decompress::Codec;
pub use format::{Format, is_named_as_archive};
pub use tree::{Origin, Tree, TreePlan};
pub use whole_file::WholeFile;
pub use window::{Cursor, Window};

use crate::model::{FilePath, Gap, Limits, Location, Moment, Role, Wrapping};
use budget::Budget;
use spill::Spill;

/// The name for what follows the end of an archive.
const TRAILER: &str = "(trailing data)";

/// Called from several threads, in no fixed order.
pub trait Visitor: Sync {
    fn window(&self, window: &Window<'_>);
    /// Without, all is still unpacked and checked, but no window is cut.
    fn wants_windows(&self) -> bool {
        true
    }
    /// Whether to get this file, which is no archive, in one piece as well.
    fn wants_whole(&self, place: &Place, head: &[u8]) -> bool;
    fn whole_file(&self, file: &WholeFile<'_>);
    fn gap(&self, gap: Gap);
    /// Each entry of a layer itself, not of the archives inside it.
    fn layer_entry(&self, number: u32, path: &str, kind: &EntryKind);
    /// The build step of the next layer, base first.
    fn build_step(&self, step: &str);
    /// When the image was built, if its config says.
    fn built_at(&self, _moment: Moment) {}
}

#[derive(Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    HardLink(String),
    Symlink(String),
    Special,
}

/// Where some bytes stand in the input.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub path: FilePath,
    /// The number of the layer's entry that holds them, or 0 outside any.
    pub entry: u32,
    /// They are names and other header fields, not a file's content.
    pub is_metadata: bool,
    /// The first bytes of their file.
    pub magic: [u8; 4],
    /// They belong to a file that the input holds. Damage there leaves the input itself whole.
    is_inner: bool,
    /// They came out of their file's compression, so the file's name is not about them.
    is_decompressed: bool,
    /// They follow a tar's closing records, where container runtimes stop reading.
    is_past_the_end: bool,
    /// How many archives and compressed streams were opened to get here.
    depth: u32,
}

impl Place {
    /// The file's path in the innermost archive, or the name of a lone file.
    pub fn name<'a>(&'a self, role: &'a Role) -> &'a str {
        match (self.path.innermost(), role) {
            (Some(name), _) => name,
            (None, Role::File(name)) => name,
            (None, _) => "",
        }
    }

    pub fn location(&self, Cursor { line, column }: Cursor) -> Location {
        let within = self.is_metadata.then_some(Wrapping::Metadata).into_iter().collect();
        Location { path: self.path.clone(), entry: self.entry, line, column, within }
    }

    fn inside(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    fn member(&self, name: String) -> Self {
        Self { path: self.path.join(name), entry: self.entry, depth: self.depth + 1, is_inner: true, ..Self::default() }
    }

    fn metadata(&self) -> Self {
        Self { is_metadata: true, ..self.clone() }
    }
}

/// One walk over one input.
pub struct Unpacker<'a> {
    visitor: &'a dyn Visitor,
    cuts_windows: bool,
    role: &'a Role,
    budget: Budget,
    spill: Spill,
    threads: usize,
    tree: Option<&'a Mutex<Tree>>,
}

impl<'a> Unpacker<'a> {
    pub fn new(visitor: &'a dyn Visitor, role: &'a Role, limits: Limits, spill: File, threads: usize) -> Self {
        let (budget, spill) = (Budget::new(limits), Spill::new(spill, &limits));
        Self { visitor, cuts_windows: visitor.wants_windows(), role, budget, spill, threads, tree: None }
    }

    /// Files go into the tree instead of being opened further. One thread keeps them in their order.
    pub fn extracting_to(self, tree: &'a Mutex<Tree>) -> Self {
        Self { tree: Some(tree), threads: 1, ..self }
    }

    pub fn blob(&self, bytes: &mut dyn Read, size: u64) {
        self.budget.earn(size);
        self.with_crew(|walker| match self.role {
            Role::Config => walker.image_config(bytes),
            _ => walker.file(bytes, size, Place::default()),
        });
    }

    pub fn directory(&self, root: &Path, left_out: Option<&Path>) {
        self.with_crew(|walker| walker.directory(root, left_out));
    }
}

/// An archive member's name without leading slashes, `.` or `..`, resolved as a container runtime would.
fn clean_name(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    let mut components = Vec::new();
    for component in name.split('/') {
        match component {
            "" | "." => {}
            ".." => drop(components.pop()),
            _ => components.push(component),
        }
    }
    components.join("/")
}

fn decimal<Number: FromStr>(digits: &[u8]) -> Option<Number> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn is_blank(bytes: &[u8]) -> bool {
    // Without a way out at every byte, the compiler can take many at once.
    bytes.chunks(256).all(|chunk| chunk.iter().fold(0, |bits, byte| bits | byte) == 0)
}

/// Reads until `limit` bytes or the end. Every reader in a walk is a [`budget::Guarded`], so none fails.
fn append_up_to(reader: &mut dyn Read, limit: usize, bytes: &mut Vec<u8>) -> usize {
    reader.take(limit as u64).read_to_end(bytes).unwrap_or(0)
}

fn read_up_to(reader: &mut dyn Read, limit: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(limit);
    append_up_to(reader, limit, &mut bytes);
    bytes
}

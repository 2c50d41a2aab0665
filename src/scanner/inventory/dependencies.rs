//! Every entry of a lock file, with where its bytes come from. An inventory lists only those with a version.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::kind::{Kind, LARGEST_TEXT};
use crate::model::{Checksum, FilePath, Package};
use crate::sandbox::{Child, Task};

/// Where a lock file says that a package's bytes come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub supply: Supply,
    /// The registry or archive that it names, if any. It is never asked.
    pub address: Option<String>,
    /// An installer accepts any one of them.
    pub checksums: Vec<Checksum>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Supply {
    #[default]
    Registry,
    /// From a registry, but in no one version.
    Unpinned,
    /// From version control, or an archive at a path or an address.
    Elsewhere,
    /// A directory: the project itself, a member of its workspace, or a neighbour.
    Directory,
    /// Inside the archive of the package that needs it.
    Bundled,
}

#[derive(Serialize, Deserialize)]
pub enum Statement {
    Dependency(Box<Package>, Pin),
    /// A further requirements file, relative to this one.
    Include(String),
    Fault(String),
}

/// The child's file is the lock file.
#[derive(Serialize, Deserialize)]
pub struct ListDependencies {
    pub file_name: String,
    /// Another requirements file names it, so it is one whatever it is called.
    pub is_included: bool,
}

impl Task for ListDependencies {
    const NAME: &str = "--sandboxed-dependencies";
    type Message = Statement;

    fn perform(self, Child { file, outbox, .. }: Child<'_, Statement>) {
        let mut contents = Contents::default();
        let outcome = self.read(file, &mut contents);
        contents.note(outcome);
        contents.complaint().into_iter().for_each(|cause| outbox.send(Statement::Fault(cause)));
        let entries = contents.entries.into_iter().map(|entry| (entry.package, entry.pin));
        for (package, mut pin) in entries.chain(contents.unlisted) {
            pin.address = pin.address.or(contents.index.clone());
            outbox.send(Statement::Dependency(Box::new(package), pin));
        }
        contents.includes.into_iter().for_each(|path| outbox.send(Statement::Include(path)));
    }
}

impl ListDependencies {
    fn read(&self, file: impl Read, contents: &mut Contents) -> anyhow::Result<()> {
        let mut bytes = Vec::new();
        file.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)?;
        let kind =
            if self.is_included { Some(Kind::Requirements) } else { Kind::of_dependencies(&self.file_name, &bytes) };
        let Some(kind) = kind else {
            anyhow::bail!(
                "it is not named like a lock file of npm, yarn, pnpm, pip, Pipenv, Poetry, uv, PDM or cargo, \
                 and is no SBOM"
            );
        };
        kind.check_size(bytes.len() as u64)?;
        contents.read_text(&bytes, kind, &FilePath::default())
    }
}

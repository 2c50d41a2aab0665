use serde::{Deserialize, Serialize};

use super::{Digest, PackageName};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    /// Also that of whatever nobody has rated.
    #[default]
    High,
    Critical,
}

/// Why a verdict is what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    BlockList,
    KnownMalicious,
    SecretExposed,
    MalwareSignal,
    Vulnerability,
    LicenseDenied,
    LicenseUnknown,
    ProvenanceInvalid,
    InstallHook,
    TyposquatSuspect,
    PublisherChanged,
    InstallHookAdded,
    RepositoryMoved,
    DormantRelease,
    ProvenanceRemoved,
    Yanked,
    ProvenanceMissing,
    RepositoryMissing,
    RepositoryArchived,
    RepositoryUnchecked,
    TagMissing,
    SocketAlert,
    LockMismatch,
    LockUnchecked,
    MinAgeNotMet,
    AgeUnknown,
    ScanPending,
    ScanIncomplete,
    ScannerError,
    AdvisoriesMissing,
    ArchiveUnopened,
    MetadataUnreadable,
    NotMatched,
    Waived,
    InBaseline,
}

impl Code {
    /// Some gaps are part of a finished answer: nothing that the user does would close them.
    pub fn is_a_finished_answer(self) -> bool {
        matches!(self, Self::ArchiveUnopened | Self::MetadataUnreadable | Self::NotMatched | Self::LockUnchecked)
    }
}

/// Something that a scanner saw, with every place where it saw it in one input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub rule: String,
    pub title: String,
    pub advice: String,
    pub severity: Severity,
    pub package: Option<PackageName>,
    pub detail: Detail,
    pub locations: Vec<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    None,
    Secret(Secret),
    Vulnerability(Vulnerability),
    /// What a package's code does.
    Behaviour(Vec<Quote>),
    /// The declared expression.
    Licence(String),
}

impl Finding {
    pub const ID_BYTES: usize = 12;

    /// Equal for the same thing, wherever it stands and in whichever version of its package. Waivers go by it.
    pub fn id(&self) -> String {
        Self::id_from(self.essence())
    }

    pub fn id_from(essence: Digest) -> String {
        essence.first_digits(2 * Self::ID_BYTES)
    }

    /// The hash that its id is the start of.
    pub fn essence(&self) -> Digest {
        let package = self.package.as_ref().map(|package| &package.name);
        match &self.detail {
            Detail::None => Digest::of_value(&(&self.rule, package, &self.title)),
            Detail::Secret(secret) => Digest::of_value(&secret.identity),
            // Which record leads its aliases can change with the database, but the CVE stays.
            Detail::Vulnerability(Vulnerability { aliases, .. }) => {
                let cve = aliases.iter().chain([&self.rule]).filter_map(|id| cve_in(id)).min();
                Digest::of_value(&(cve.unwrap_or(&self.rule), package))
            }
            // Accepting what the code did once does not accept what it does next.
            Detail::Behaviour(quotes) => {
                Digest::of_value(&(&self.rule, package, quotes.iter().map(|quote| &quote.text).collect::<Vec<_>>()))
            }
            Detail::Licence(expression) => Digest::of_value(&(&self.rule, package, expression)),
        }
    }

    /// Sightings with equal keys are one finding. Two versions of a package are reported apart, under one id.
    pub fn key(&self) -> (String, Option<String>) {
        (self.id(), self.purl().map(str::to_owned))
    }

    pub fn purl(&self) -> Option<&str> {
        self.package.as_ref().map(|package| package.purl.as_str())
    }

    /// Among its id, its aliases and the flaws upstream of it.
    pub fn cves(&self) -> impl Iterator<Item = &str> {
        let others = match &self.detail {
            Detail::Vulnerability(Vulnerability { aliases, upstream, .. }) => [&aliases[..], upstream],
            _ => [&[][..]; 2],
        };
        [&self.rule].into_iter().chain(others.into_iter().flatten()).filter_map(|id| cve_in(id))
    }

    pub fn is_graver_than(&self, other: &Self) -> bool {
        (self.severity, &self.rule, other.locations.first()) > (other.severity, &other.rule, self.locations.first())
    }

    /// Takes in another sighting of the same thing. The gravest one describes both, whatever the order.
    pub fn absorb(&mut self, mut other: Self) {
        if other.is_graver_than(self) {
            std::mem::swap(self, &mut other);
        }
        self.locations.append(&mut other.locations);
    }
}

/// A distribution's record or a tool's rule may have one in its id: `DEBIAN-CVE-2024-3094`, `CVE-2024-3094-xz`.
pub fn cve_in(id: &str) -> Option<&str> {
    let rest = &id[id.find("CVE-")?..];
    Some(rest.match_indices('-').nth(2).map_or(rest, |(end, _)| &rest[..end]))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vulnerability {
    /// The other ids of the same thing, sorted.
    pub aliases: Vec<String>,
    /// The flaws in other software that a distribution's advisory is about, sorted.
    pub upstream: Vec<String>,
    pub fixed_in: Option<String>,
    pub cvss_vector: Option<String>,
    /// In tenths.
    pub cvss_score: Option<u8>,
    /// Otherwise nobody has said how severe it is, and it counts as high.
    pub is_rated: bool,
}

/// A masked piece of code, as evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    /// Relative to the package.
    pub path: String,
    pub line: u64,
    /// What it shows, such as "downloads a file".
    pub shows: String,
    pub text: String,
}

/// All that is ever kept of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub identity: Identity,
    pub preview: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    /// A machine-made secret is too random to guess, so its plain hash is safe to show.
    Sha256(Digest),
    /// A chosen password gets a keyed hash, so that a report cannot be used to test guesses.
    Keyed(Digest),
}

/// A path with one segment for each archive on the way. Empty for the input itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FilePath(pub Vec<String>);

impl FilePath {
    pub fn join(&self, name: String) -> Self {
        Self(self.0.iter().cloned().chain([name]).collect())
    }

    /// The entry of the layer, archive or directory that holds the file.
    pub fn outermost(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    pub fn innermost(&self) -> Option<&str> {
        self.0.last().map(String::as_str)
    }

    pub fn is_input_itself(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::fmt::Display for FilePath {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.join("!"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub path: FilePath,
    /// Which entry of a layer this is, since a layer may write one path twice.
    pub entry: u32,
    pub line: u64,
    pub column: u64,
    /// Outermost first.
    pub within: Vec<Wrapping>,
}

impl Location {
    /// Whether it is in the content of the outermost file, rather than in that file's name or header.
    pub fn is_in_content(&self) -> bool {
        self.path.0.len() > 1 || self.within.first() != Some(&Wrapping::Metadata)
    }
}

/// What stands between a file's plain content and a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wrapping {
    Base64,
    Utf16,
    /// A name, link target, comment or other header field.
    Metadata,
}

/// Bytes that were not read as they should have been.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    pub path: FilePath,
    pub code: Code,
    pub reason: String,
}

impl Gap {
    pub fn of_whole_input(code: Code, reason: String) -> Self {
        Self { path: FilePath::default(), code, reason }
    }

    pub fn leaves_scan_unfinished(&self) -> bool {
        !self.code.is_a_finished_answer()
    }
}

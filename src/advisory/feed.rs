//! The OSV ecosystems that packages are matched against, and two lists of CVEs. Each has one dump and one database.

use super::version::Order;
use crate::model::{Distribution, Package, PackageKind};

#[derive(Debug)]
pub struct Feed {
    /// As OSV spells it.
    pub name: &'static str,
    pub(super) order: Order,
    serves: Serves,
}

#[derive(Debug)]
enum Serves {
    Language { purl_type: &'static str, names: Names },
    Distribution { ids: &'static [&'static str], releases: Releases },
    Cves,
}

/// Which spellings name the same package.
#[derive(Debug)]
enum Names {
    Exact,
    AnyCase,
    Pep503,
    GitUrl,
}

/// How OSV names a release, after the ecosystem's own name and a colon.
#[derive(Debug)]
enum Releases {
    Rolling,
    /// `12`
    Major,
    /// `v3.20`
    Alpine,
    /// `22.04:LTS` and `Pro:22.04:LTS`
    Ubuntu,
    /// `enterprise_linux:9::baseos` and `enterprise_linux:10.0`
    RedHat,
    /// `Linux Enterprise Module for Basesystem 15 SP6`
    Suse,
    /// `Leap 15.6` and `Tumbleweed`
    OpenSuse,
    /// `22.03-LTS-SP4`
    OpenEuler,
}

/// Some feeds, each as one bit.
#[derive(Clone, Copy, Default)]
pub(super) struct Feeds(u64);

const fn language(name: &'static str, purl_type: &'static str, order: Order, names: Names) -> Feed {
    Feed { name, order, serves: Serves::Language { purl_type, names } }
}

const fn distribution(name: &'static str, ids: &'static [&'static str], order: Order, releases: Releases) -> Feed {
    Feed { name, order, serves: Serves::Distribution { ids, releases } }
}

const fn cves(name: &'static str) -> Feed {
    Feed { name, order: Order::Semver, serves: Serves::Cves }
}

static FEEDS: [Feed; 30] = [
    distribution("AlmaLinux", &["almalinux", "alma"], Order::Rpm, Releases::Major),
    distribution("Alpine", &["alpine"], Order::Apk, Releases::Alpine),
    distribution("Azure Linux", &["azurelinux", "mariner"], Order::RpmWithoutEpoch, Releases::Major),
    distribution("Chainguard", &["chainguard"], Order::Apk, Releases::Rolling),
    language("CRAN", "cran", Order::Cran, Names::Exact),
    language("crates.io", "cargo", Order::Semver, Names::AnyCase),
    distribution("Debian", &["debian"], Order::Debian, Releases::Major),
    // Package URLs often have a module's path in lower case.
    language("Go", "golang", Order::Go, Names::AnyCase),
    language("Hackage", "hackage", Order::Semver, Names::Exact),
    language("Hex", "hex", Order::Semver, Names::AnyCase),
    language("Julia", "julia", Order::Semver, Names::Exact),
    distribution("Mageia", &["mageia"], Order::RpmWithoutEpoch, Releases::Major),
    language("Maven", "maven", Order::Maven, Names::Exact),
    distribution("MinimOS", &["minimos"], Order::Apk, Releases::Rolling),
    language("npm", "npm", Order::Semver, Names::Exact),
    language("NuGet", "nuget", Order::NuGet, Names::AnyCase),
    distribution("openEuler", &["openeuler"], Order::RpmWithoutEpoch, Releases::OpenEuler),
    distribution("openSUSE", &["opensuse-leap", "opensuse-tumbleweed", "opensuse"], Order::Rpm, Releases::OpenSuse),
    language("Packagist", "composer", Order::Composer, Names::AnyCase),
    language("Pub", "pub", Order::Semver, Names::Exact),
    language("PyPI", "pypi", Order::Python, Names::Pep503),
    distribution("Red Hat", &["rhel", "redhat"], Order::Rpm, Releases::RedHat),
    distribution("Rocky Linux", &["rocky"], Order::Rpm, Releases::Major),
    language("RubyGems", "gem", Order::Gem, Names::Exact),
    distribution("SUSE", &["sles", "sles_sap", "sled", "suse"], Order::Rpm, Releases::Suse),
    language("SwiftURL", "swift", Order::Semver, Names::GitUrl),
    distribution("Ubuntu", &["ubuntu"], Order::Debian, Releases::Ubuntu),
    distribution("Wolfi", &["wolfi"], Order::Apk, Releases::Rolling),
    cves(Feed::EPSS),
    cves(Feed::KEV),
];

impl Feed {
    pub const EPSS: &str = "EPSS";
    pub const KEV: &str = "KEV";

    pub fn all() -> impl Iterator<Item = &'static Self> {
        FEEDS.iter()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|feed| feed.name.eq_ignore_ascii_case(name.trim()))
    }

    pub fn is_a_list_of_cves(&self) -> bool {
        matches!(self.serves, Serves::Cves)
    }

    pub(super) fn is_of_a_distribution(&self) -> bool {
        matches!(self.serves, Serves::Distribution { .. })
    }

    /// The error says why there is none, in words that follow "not matched:".
    pub(super) fn of(package: &Package) -> Result<&'static Self, String> {
        let kind = package.ecosystem.purl_type();
        if !package.ecosystem.is_of_a_distribution() {
            let serves = |feed: &&Self| matches!(feed.serves, Serves::Language { purl_type, .. } if purl_type == kind);
            return Self::all().find(serves).ok_or_else(|| format!("there is no advisory feed for {kind} packages"));
        }
        let Some(Distribution { id, .. }) = &package.distribution else {
            return Err(format!("nothing says which distribution the {kind} packages belong to"));
        };
        let id = id.to_ascii_lowercase();
        let serves = |feed: &&Self| matches!(feed.serves, Serves::Distribution { ids, .. } if ids.contains(&&*id));
        Self::all().find(serves).ok_or_else(|| format!("there is no advisory feed for the distribution {id}"))
    }

    /// The one spelling that a package is stored and looked up under.
    pub(super) fn canonical_name(&self, name: &str) -> String {
        let Serves::Language { names, .. } = &self.serves else { return name.to_owned() };
        match names {
            Names::Exact => name.to_owned(),
            Names::AnyCase => name.to_lowercase(),
            Names::Pep503 => PackageKind::PyPi.canonical_name(name),
            Names::GitUrl => name.trim_start_matches("https://").trim_end_matches(".git").to_lowercase(),
        }
    }

    /// OSV's API tells letter cases apart. None where the canonical name is the one to ask for.
    pub(super) fn name_in_records<'a>(&self, package: &'a Package) -> Option<&'a str> {
        matches!(self.serves, Serves::Language { names: Names::AnyCase | Names::GitUrl, .. }).then_some(&package.name)
    }

    /// With the package's release, as OSV's API takes it. None where a release has many names there.
    pub(super) fn ecosystem_of(&self, package: &Package) -> Result<Option<String>, String> {
        let (Serves::Distribution { releases, .. }, Some(distribution)) = (&self.serves, &package.distribution) else {
            return Ok(Some(self.name.to_owned()));
        };
        let (name, (major, minor)) = (self.name, numbers(&distribution.version));
        match releases {
            Releases::Rolling => Ok(Some(name.to_owned())),
            _ if major.parse::<u32>().is_err() => Err(format!("the {name} release has no number")),
            Releases::Major => Ok(Some(format!("{name}:{major}"))),
            Releases::Alpine => Ok(Some(format!("{name}:v{major}.{minor}"))),
            // This stands for its `LTS` and `Pro` variants too.
            Releases::Ubuntu => Ok(Some(format!("{name}:{major}.{minor}"))),
            Releases::RedHat | Releases::Suse | Releases::OpenSuse | Releases::OpenEuler => Ok(None),
        }
    }

    /// Whether advisories filed under this release are about the package. An empty one stands for all.
    pub(super) fn release_holds(&self, release: &str, package: &Package) -> bool {
        match (&self.serves, &package.distribution) {
            (Serves::Distribution { releases, .. }, Some(distribution)) if !release.is_empty() => {
                releases.is_name_of(release, distribution)
            }
            _ => true,
        }
    }

    /// As a word of a shell command.
    pub fn argument(&self) -> String {
        if self.name.contains(' ') { format!("'{}'", self.name) } else { self.name.to_owned() }
    }

    pub(super) fn how_to_get(&self) -> String {
        let command = format!("tidewaiter advisories update {}", self.argument());
        format!("run `{command}`, or without a network `tidewaiter advisories import PATH`")
    }
}

/// A release's major and minor number.
fn numbers(version: &str) -> (&str, &str) {
    let mut numbers = version.split(['.', '_', '-']);
    (numbers.next().unwrap_or_default(), numbers.next().unwrap_or("0"))
}

impl Releases {
    fn is_name_of(&self, release: &str, Distribution { id, version }: &Distribution) -> bool {
        let (major, minor) = numbers(version);
        // The name itself, or one that goes on after a separator.
        let begins = |release: &str, name: &str| {
            release.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '.', ' ', '-']))
        };
        match self {
            Self::Rolling => true,
            Self::Major => begins(release, major),
            Self::Alpine => release == format!("v{major}.{minor}"),
            // Products such as `Pro:FIPS:22.04:LTS` have builds of their own.
            Self::Ubuntu => release.trim_start_matches("Pro:").trim_end_matches(":LTS") == format!("{major}.{minor}"),
            Self::RedHat => begins(release, &format!("enterprise_linux:{major}")),
            Self::Suse => {
                let product = release.trim_end_matches(|it: char| !it.is_ascii_digit());
                let names = match minor {
                    "0" => [format!(" {major}"), format!(" {major}.0")],
                    _ => [format!(" {major} SP{minor}"), format!(" {major}.{minor}")],
                };
                release.starts_with("Linux Enterprise") && names.iter().any(|name| product.ends_with(name))
            }
            Self::OpenSuse if id.ends_with("tumbleweed") => release == "Tumbleweed",
            Self::OpenSuse => begins(release, &format!("Leap {major}.{minor}")),
            Self::OpenEuler => begins(release, &format!("{major}.{minor}")),
        }
    }
}

impl Feeds {
    pub fn named(name: &str) -> Self {
        Self(Feed::all().position(|feed| feed.name == name).map_or(0, |position| 1 << position))
    }

    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub fn has(self, feed: &Feed) -> bool {
        self.0 & Self::named(feed.name).0 != 0
    }

    pub fn is_single(self) -> bool {
        self.0.count_ones() == 1
    }
}

impl PartialEq for Feed {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Ecosystem;

    #[test]
    fn a_release_is_known_by_its_names_in_osv_and_by_no_other() {
        let cases: &[(&str, &str, &[&str], &[&str])] = &[
            ("debian", "12", &["12", ""], &["11", "120"]),
            ("debian", "", &[""], &["12"]),
            ("rocky", "9.4", &["9"], &["8"]),
            ("alpine", "3.2.1", &["v3.2"], &["v3.20"]),
            ("alpine", "3.21_alpha20240807", &["v3.21"], &["v3.20"]),
            ("ubuntu", "22.04", &["22.04:LTS", "Pro:22.04:LTS"], &["22.10", "Pro:FIPS:22.04:LTS"]),
            ("ubuntu", "24.10", &["24.10"], &["24.04:LTS"]),
            ("rhel", "9.4", &["enterprise_linux:9::baseos"], &["rhel_eus:9.4::baseos", "enterprise_linux:8::baseos"]),
            ("rhel", "10.1", &["enterprise_linux:10.0"], &["enterprise_linux_eus:10.0"]),
            (
                "sles",
                "15.5",
                &["Linux Enterprise Module for Basesystem 15 SP5", "Linux Enterprise Server 15 SP5-LTSS"],
                &["Linux Enterprise Server 15", "Linux Enterprise Server 12 SP5", "Package Hub 15 SP5"],
            ),
            ("sles", "15", &["Linux Enterprise Server 15-LTSS"], &["Linux Enterprise Server 15 SP1"]),
            ("opensuse-leap", "15.6", &["Leap 15.6", "Leap 15.6 NonFree"], &["Tumbleweed", "Leap 15.5"]),
            ("opensuse-tumbleweed", "20260101", &["Tumbleweed"], &["Leap 15.6"]),
            ("openEuler", "22.03", &["22.03-LTS-SP4"], &["24.03-LTS"]),
        ];
        for (id, version, own, others) in cases {
            let distribution = Some(Distribution { id: (*id).to_owned(), version: (*version).to_owned() });
            let package = Package { distribution, ..Package::new(Ecosystem::Rpm, "any", "1") };
            let feed = Feed::of(&package).unwrap();
            own.iter().for_each(|release| assert!(feed.release_holds(release, &package), "{id} {release}"));
            others.iter().for_each(|release| assert!(!feed.release_holds(release, &package), "{id} {release}"));
        }
    }
}

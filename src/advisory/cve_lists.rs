//! CISA's KEV and FIRST's EPSS. Each is one file about all CVEs, kept and refreshed like an ecosystem's advisories.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::database::{DatabaseWriter, Provenance, Validators};
use super::feed::Feed;
use super::osv::one_line;
use super::{Advisories, Change, Outcome};
use crate::model::{Code, Enrichment, Epss, Exploitation, Gap, Kev, MIB, Moment};
use crate::unpack::Codec;

const LARGEST_LIST: u64 = 256 * MIB;

pub(super) type Entries = Vec<(String, Exploitation)>;

#[derive(Deserialize)]
struct Catalogue {
    vulnerabilities: Vec<Catalogued>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Catalogued {
    #[serde(rename = "cveID")]
    cve: String,
    date_added: String,
    known_ransomware_campaign_use: Option<String>,
}

#[derive(Deserialize)]
struct Score {
    cve: String,
    epss: f64,
    percentile: f64,
}

impl Advisories {
    /// It runs inside a transaction, so whatever goes wrong is a gap. What was known `earlier` then stands.
    pub fn enrich(&self, list: &str, cves: &BTreeSet<String>, earlier: &Enrichment) -> Enrichment {
        let Some(feed) = Feed::named(list).filter(|_| !cves.is_empty()) else { return Enrichment::default() };
        let look_up = || -> Result<Entries> {
            let mut database = self.database(feed)?.context("it is not on this machine")?;
            cves.iter().filter_map(|cve| database.exploitation(cve).transpose()).collect()
        };
        match look_up() {
            Ok(entries) => Enrichment { is_needed: true, by_cve: entries.into_iter().collect(), gap: None },
            Err(error) => {
                let reason = format!("the {} list cannot be read: {error:#}; {}", feed.name, feed.how_to_get());
                let gap = Some(Gap::of_whole_input(Code::ScannerError, reason));
                Enrichment { is_needed: true, by_cve: earlier.by_cve.clone(), gap }
            }
        }
    }

    /// In the place of the old one. The caller holds the feed's lock.
    pub(super) fn store_list(
        &self,
        feed: &'static Feed,
        entries: Entries,
        validators: Option<Validators>,
    ) -> Result<Change> {
        let mut writer = DatabaseWriter::create(&self.path(feed))?;
        entries.iter().try_for_each(|entry| writer.add_exploitation(entry))?;
        let outcome = if validators.is_some() { Outcome::Fetched } else { Outcome::Imported };
        let provenance = Provenance { dump_at: Some(Moment::now()), validators, malformed: Vec::new() };
        Ok(Change::new(feed, outcome, &writer.finish(provenance)?))
    }
}

/// The list that a file holds, going by the name that its publisher gives it.
pub(super) fn list_named(file_name: &str) -> Option<&'static Feed> {
    let name = file_name.to_ascii_lowercase();
    let is_a_table = name.ends_with(".csv") || name.ends_with(".csv.gz");
    if (name.starts_with("known_exploited") || name.starts_with("kev")) && (is_a_table || name.ends_with(".json")) {
        return Feed::named(Feed::KEV);
    }
    Feed::named(Feed::EPSS).filter(|_| name.starts_with("epss") && is_a_table)
}

/// Gzipped or not.
pub(super) fn read(feed: &Feed, file: impl Read) -> Result<Entries> {
    let mut bytes = whole(file)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let unpacked = whole(Codec::Gzip.decoder(BufReader::new(&bytes[..]))?)?;
        bytes = unpacked;
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let entries = if feed.name == Feed::KEV { catalogue(bytes) } else { scores(bytes) };
    let entries = entries.with_context(|| format!("it is not the {} list", feed.name))?;
    // It would make every vulnerability look harmless.
    ensure!(entries.iter().any(|(cve, _)| cve.starts_with("CVE-")), "it names no CVE");
    Ok(entries)
}

fn whole(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LARGEST_LIST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_LIST, "it is larger than {} MiB", LARGEST_LIST / MIB);
    Ok(bytes)
}

/// CISA offers it as JSON and as CSV.
fn catalogue(bytes: &[u8]) -> Result<Entries> {
    let entry = |Catalogued { cve, date_added, known_ransomware_campaign_use }| {
        let ransomware = known_ransomware_campaign_use.as_deref() == Some("Known");
        let kev = Some(Kev { added_on: one_line(&date_added), ransomware });
        (cve.trim().to_ascii_uppercase(), Exploitation { kev, epss: None })
    };
    let rows = match bytes.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice::<Catalogue>(bytes)?.vulnerabilities,
        false => rows(bytes).collect::<Result<_, _>>()?,
    };
    Ok(rows.into_iter().map(entry).collect())
}

fn scores(csv: &[u8]) -> Result<Entries> {
    let entry = |score: csv::Result<Score>| {
        let Score { cve, epss, percentile } = score?;
        ensure!([epss, percentile].iter().all(|it| (0.0..=1.0).contains(it)), "{} is not from 0 to 1", one_line(&cve));
        let [probability, percentile] = [epss, percentile].map(|share| (share * Epss::WHOLE).round() as u32);
        Ok((cve.trim().to_ascii_uppercase(), Exploitation { kev: None, epss: Some(Epss { probability, percentile }) }))
    };
    rows(csv).map(entry).collect()
}

fn rows<Row: DeserializeOwned>(csv: &[u8]) -> impl Iterator<Item = csv::Result<Row>> {
    csv::ReaderBuilder::new().comment(Some(b'#')).trim(csv::Trim::All).from_reader(csv).into_deserialize()
}

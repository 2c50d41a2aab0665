//! CISA's KEV and FIRST's EPSS. Each is one file about all CVEs, kept and refreshed like an ecosystem's advisories.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::database::{DatabaseWriter, Provenance, Validators};
use super::feed::Feed;
use super::osv::one_line;
use super::{Advisories, Change, Outcome};
use crate::model::{Code, Enrichment, Epss, Exploitation, Gap, Kev, MIB, Moment};
use crate::unpack::Codec;

const LARGEST_LIST: u64 = 64 * MIB;

pub(super) type Entries = Vec<(String, Exploitation)>;

#[derive(Deserialize)]
struct Catalogue {
    vulnerabilities: Vec<Catalogued>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Catalogued {
    #[serde(rename = "cveID", alias = "cveid")]
    cve: String,
    #[serde(alias = "dateadded")]
    date_added: String,
    #[serde(alias = "knownransomwarecampaignuse")]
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
    ensure!(!entries.is_empty(), "it names no CVE");
    if let Some((odd, _)) = entries.iter().find(|(cve, _)| !is_a_cve(cve)) {
        bail!("`{}` is not the id of a CVE", one_line(odd));
    }
    Ok(entries)
}

fn is_a_cve(id: &str) -> bool {
    id.strip_prefix("CVE-").is_some_and(|numbers| numbers.split('-').all(|number| number.parse::<u64>().is_ok()))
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
        false => rows(bytes)?,
    };
    Ok(rows.into_iter().map(entry).collect())
}

fn scores(csv: &[u8]) -> Result<Entries> {
    let entry = |Score { cve, epss, percentile }| {
        ensure!([epss, percentile].iter().all(|it| (0.0..=1.0).contains(it)), "{} is not from 0 to 1", one_line(&cve));
        let [probability, percentile] = [epss, percentile].map(|share| (share * Epss::WHOLE).round() as u32);
        Ok((cve.trim().to_ascii_uppercase(), Exploitation { kev: None, epss: Some(Epss { probability, percentile }) }))
    };
    rows(csv)?.into_iter().map(entry).collect()
}

/// As published, or as a spreadsheet saves it again. Its headings are taken in lower case.
fn rows<Row: DeserializeOwned>(csv: &[u8]) -> Result<Vec<Row>> {
    let preamble = csv.split_inclusive(|byte| b"\r\n".contains(byte));
    let preamble = preamble.take_while(|line| line.starts_with(b"#") || line.trim_ascii().is_empty());
    let table = &csv[preamble.map(<[u8]>::len).sum::<usize>()..];
    let delimiter = table.iter().copied().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(table);
    let headings = StringRecord::from_iter(reader.headers()?.iter().map(|heading| heading.trim().to_lowercase()));
    let mut rows = Vec::new();
    for record in reader.records() {
        let mut record = record?;
        record.trim();
        if !record.as_slice().is_empty() {
            let at = || format!("at `{}`", one_line(&record[0]));
            ensure!(record.len() == headings.len(), "{}: {} columns, not {}", at(), record.len(), headings.len());
            rows.push(record.deserialize(Some(&headings)).with_context(at)?);
        }
    }
    Ok(rows)
}

//! The child that turns what a tool printed into findings. The output may quote secrets, and an artifact shaped it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::formats::{self, Claim, Printed, What};
use super::source_file::SourceFile;
use crate::config::Tool;
use crate::model::{Code, Detail, Finding, Gap, Location, Quote, Role};
use crate::sandbox::{Child, Task};
use crate::scanner::collector::Collector;
use crate::scanner::secrets::Matcher;
use crate::scanner::{Answer, Found, Inspector, Pass};
use crate::unpack::{Origin, TreePlan};

const LONGEST_TEXT: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub(super) pass: Pass,
    pub(super) plan: TreePlan,
    pub(super) tool: Tool,
    pub(super) output: String,
    pub(super) log: String,
    /// The exit code, or what happened instead.
    pub(super) ending: Result<i32, String>,
}

impl Task for Reading {
    const NAME: &str = "--sandboxed-reading";
    type Message = Answer;

    fn perform(mut self, Child { outbox, .. }: Child<'_, Answer>) {
        let matcher = self.pass.matcher();
        let reader: Box<dyn Inspector> = Box::new(Reader { task: &self, matcher });
        Collector::new(matcher, [reader], &self.pass.limits, outbox).finish();
    }
}

struct Reader<'a> {
    task: &'a Reading,
    matcher: &'a Matcher,
}

impl Inspector for Reader<'_> {
    fn finish(&self, found: &mut Found<'_>) {
        let Reading { pass, plan, tool, output, log, ending } = self.task;
        let (name, root) = (&pass.scanners[0], plan.root());
        let mut printed = Printed::default();
        let parsed = formats::read(tool, output, log, root.as_ref(), &mut printed);
        let failure = match (ending, parsed) {
            (Err(what), _) => Some(what.clone()),
            (Ok(code), _) if *code != 0 && !tool.exit_codes.contains(code) => Some(format!("exited with {code}")),
            (_, Err(error)) => Some(format!("{error:#}")),
            // Such a code usually means both "found something" and "failed".
            (Ok(code @ 1..), _) if printed.claims.is_empty() => Some(format!("exited with {code} and found nothing")),
            _ => None,
        };
        let failure = failure.map(|what| (Code::ScannerError, what + &last_words(log, self.matcher)));
        for (code, what) in failure.into_iter().chain(printed.gaps) {
            found.gap(Gap::of_whole_input(code, format!("{name}: {what}").replace(&format!("{root}/"), "")));
        }
        self.report(printed.claims, found);
    }
}

impl Reader<'_> {
    /// Each file is read once, for all the claims about it.
    fn report(&self, mut claims: Vec<Claim>, found: &mut Found<'_>) {
        let (root, origins) = (self.task.plan.root(), self.task.plan.origins().unwrap_or_default());
        for claim in &mut claims {
            claim.path = path_in_tree(&claim.path, &root, &origins).unwrap_or_default().to_owned();
            claim.title = claim.title.replace(&format!("{root}/"), "");
        }
        claims.sort_by(|a, b| a.path.cmp(&b.path));
        // What stands in no file of a stack is put down to its top layer.
        let nowhere = Origin { entry: self.task.plan.stacked_as.unwrap_or(0), ..Origin::default() };
        for same_file in claims.chunk_by(|a, b| a.path == b.path) {
            let path = &same_file[0].path;
            let file = SourceFile::new(Path::new(&root).join(path), self.matcher);
            for claim in same_file {
                if found.is_full() {
                    return;
                }
                found.finding(self.finding(claim, origins.get(path).unwrap_or(&nowhere), &file));
            }
        }
    }

    fn finding(&self, claim: &Claim, origin: &Origin, file: &SourceFile<'_>) -> Finding {
        let name = &self.task.pass.scanners[0];
        let quote = |text: &str| self.matcher.quote(text, LONGEST_TEXT);
        let Origin { path, entry } = origin.clone();
        let mut place = Location { path, entry, line: claim.line, column: claim.line.min(1), within: Vec::new() };
        let mut title = claim.title.clone();
        let (code, advice, package, detail) = match &claim.what {
            What::Sighting { code, message, matched } => {
                let shows = file.masked(&message.replace(&self.task.plan.root(), ""), claim.line, LONGEST_TEXT);
                let excerpt = file.excerpt(claim.line, matched, *code == Code::SecretExposed);
                let evidence = Quote {
                    path: if place.path.is_input_itself() { ".".to_owned() } else { quote(&place.path.to_string()) },
                    line: claim.line.max(1),
                    // The finding's id rests on it, so it must not be the same for all that name no file.
                    text: if excerpt.is_empty() { shows.clone() } else { excerpt },
                    shows,
                };
                title = file.masked(&title, claim.line, LONGEST_TEXT);
                let advice = format!("Check what {name} reports here, and waive it if it is harmless.");
                (*code, advice, None, Detail::Behaviour(vec![evidence]))
            }
            What::Secret(spellings) => {
                let secret = file.secret(spellings, &mut place);
                for text in place.path.0.iter_mut().chain([&mut title]) {
                    *text = spellings.iter().fold(text.clone(), |text, it| text.replace(it, &secret.preview));
                }
                let advice = "Revoke it, and keep its replacement out of the artifact.".to_owned();
                (Code::SecretExposed, advice, None, Detail::Secret(secret))
            }
            What::Vulnerable(package, vulnerability) => {
                let (mut package, mut vulnerability) = (package.clone(), vulnerability.clone());
                let texts = vulnerability.aliases.iter_mut().chain(&mut vulnerability.fixed_in);
                let names = [&mut package.purl, &mut package.name, &mut package.version];
                texts.chain(names).for_each(|text| *text = quote(text));
                let advice = match &vulnerability.fixed_in {
                    Some(version) => format!("Upgrade to {version} or later."),
                    None => "No fixed version is known.".to_owned(),
                };
                (Code::Vulnerability, advice, Some(package), Detail::Vulnerability(vulnerability))
            }
        };
        // A report places it wherever the inventory has its package.
        let locations = if self.task.pass.role == Role::Sbom { Vec::new() } else { vec![place] };
        let (rule, title, severity) = (quote(&claim.rule), quote(&title), claim.severity);
        Finding { code, rule, title, advice, severity, package, detail, locations }
    }
}

/// Tools give a path in full, from the tree's root or from their working directory, and some go on into an archive.
fn path_in_tree<'a>(reported: &'a str, root: &str, origins: &HashMap<String, Origin>) -> Option<&'a str> {
    let inside = reported.strip_prefix(root).or(reported.strip_prefix("../tree")).unwrap_or(reported);
    let inside = inside.trim_start_matches("./").trim_start_matches('/');
    Path::new(inside).ancestors().filter_map(Path::to_str).find(|path| origins.contains_key(*path))
}

/// The line of a tool's log that most likely says why it failed, after a colon.
pub(super) fn last_words(log: &str, matcher: &Matcher) -> String {
    let log = fs::read(log).unwrap_or_default();
    // Masked as a whole, since a key may span lines.
    let log = matcher.mask(&String::from_utf8_lossy(&log));
    let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_the_cause =
        |line: &&str| line.starts_with("fatal error") || line.contains("FATAL") || line.contains("panic");
    let line = lines.clone().find(is_the_cause).or_else(|| lines.next_back());
    line.map(|line| format!(": {}", matcher.quote_command(line, 2 * LONGEST_TEXT).replace('\t', " ")))
        .unwrap_or_default()
}

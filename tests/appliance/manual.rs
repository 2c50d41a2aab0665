//! The manual agrees with the program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tidewaiter::model::{Code, codec};

use crate::service::harness::clean;
use crate::support::site::{Ran, Site};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain([Path::new(ROOT).join("README.md")]).filter(|it| it.extension() == Some("md".as_ref()));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, languages: &[&str]) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(language, _)| languages.contains(language)).map(|(_, text)| text).collect()
}

/// With the program under test on the path.
fn shell(site: &Site, script: &str) -> Ran {
    let program = site.command(&[]);
    let path = format!("{}:/usr/bin:/bin", Path::new(program.get_program()).parent().unwrap().display());
    let variables = program.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut shell = Command::new("bash");
    Ran::of(shell.args(["-ec", script]).current_dir(site.path("")).env_clear().envs(variables).env("PATH", path))
}

#[test]
fn every_command_in_an_example_is_understood() {
    let (site, mut count) = (Site::new(), 0);
    for (page, text) in pages() {
        let script = blocks(&text, &["sh", "console", "yaml"]).concat().replace("\\\n", "");
        for line in script.lines() {
            let starts = ["$ ", "- run: ", "- ", "sudo "];
            let line = starts.iter().fold(line.trim(), |line, start| line.trim_start_matches(start));
            if line.starts_with("tidewaiter ") && !line.contains("$(") {
                let command = [" #", " >", " |", " &"].iter().fold(line, |line, end| line.split(end).next().unwrap());
                // Arguments are checked in order, so help comes only if all before it were right.
                let ran = shell(&site, &format!("{command} --help"));
                assert!(ran.code == 0 && ran.stdout.contains("Usage:"), "{}: {line}: {ran:?}", page.display());
                count += 1;
            }
        }
    }
    assert!(count > 50, "{count}");
}

#[test]
fn every_configuration_in_an_example_loads() {
    let site = Site::new();
    for (page, text) in pages() {
        // Waivers and rules are files of their own.
        let is_configuration = |block: &&str| {
            !["[[waiver]]", "[[rule]]", "[[capability]]", "[[behaviour"].iter().any(|table| block.contains(table))
        };
        for block in blocks(&text, &["toml"]).into_iter().filter(is_configuration) {
            site.configure(block);
            let ran = site.run(&["explain-config"]);
            assert_eq!(ran.code, 0, "{}: {block}{}", page.display(), ran.stderr);
        }
    }
}

#[test]
fn the_backup_rehearsal_runs_as_written() {
    let site = Site::new();
    site.write("app.tgz", clean(1));
    site.scan(&["app.tgz"]).exits(0);
    let ran = shell(&site, blocks(include_str!("../../docs/operations.md"), &["sh"])[0]).exits(0);
    assert!(ran.stdout.contains("Restored 1 verdict"), "{ran:?}");
}

#[test]
fn every_reason_code_is_explained() {
    let codes: Vec<Code> = (0u32..).map_while(|number| codec::decode(&codec::encode(&number)).ok()).collect();
    assert!(codes.contains(&Code::InBaseline));
    for code in codes {
        assert!(include_str!("../../docs/policies.md").contains(&format!("`{code}`")), "{code}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == section)
            };
            assert!(section.is_empty() || has_section(), "{}: {link}", page.display());
        }
    }
}

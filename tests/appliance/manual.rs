//! The manual agrees with the program.

use std::fs;

use tidewaiter::model::{Code, codec};

use super::{blocks, pages};
use crate::support::site::Site;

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

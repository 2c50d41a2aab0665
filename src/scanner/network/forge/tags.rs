//! Whether a tag stands for a package's version.

use crate::model::Package;
use crate::scanner::network::repository::Repository;

/// Before a version, these say nothing about which package it is.
const FILLER: [&str; 14] = [
    "v", "ver", "version", "r", "rel", "release", "releases", "packages", "pkg", "crates", "js", "py", "python", "rust",
];

/// It ends in the version, however punctuated, and what goes before that names no other package.
pub fn is_of(tag: &str, package: &Package, repository: &Repository) -> bool {
    let (tag, version) = (words(without_build(tag)), words(without_build(&package.version)));
    let known = words(&format!("{} {}", package.name, repository.path.join(" ")));
    let zero = ["0".to_owned()];
    let (longer, shorter) =
        ([&version[..], &zero].concat(), version.strip_suffix(&zero).filter(|rest| rest.len() >= 2));
    let mut prefixes = [&version[..], &longer].into_iter().chain(shorter).filter_map(|ending| tag.strip_suffix(ending));
    prefixes.any(|prefix| prefix.iter().all(|word| FILLER.contains(&word.as_str()) || known.contains(word)))
}

fn without_build(version: &str) -> &str {
    version.split_once('+').map_or(version, |(version, _)| version)
}

/// Its runs of letters, and its numbers without leading zeros.
fn words(text: &str) -> Vec<String> {
    let runs = text.as_bytes().chunk_by(|left, right| {
        (left.is_ascii_digit(), left.is_ascii_alphabetic()) == (right.is_ascii_digit(), right.is_ascii_alphabetic())
    });
    let words =
        runs.filter(|run| run[0].is_ascii_alphanumeric()).map(|run| String::from_utf8_lossy(run).to_lowercase());
    words.map(|word| word.parse::<u64>().map_or(word, |number| number.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Ecosystem;

    #[test]
    fn a_tag_counts_in_any_usual_spelling_but_not_for_another_version_or_package() {
        let repository = Repository::parse("shop/everything").unwrap();
        let cases: [(&str, &[&str], &[&str]); 4] = [
            (
                "1.2.3",
                &["v1.2.3", "1.2.3", "@shop/cart@1.2.3", "cart-v1.2.3", "rel_1_2_3", "everything/1.2.3"],
                &["v11.2.3", "v1.2.30", "v0.1.2.3", "v1.2.3-rc.1", "@shop/till@1.2.3"],
            ),
            ("2.0.0", &["v2.0", "2.0.0+build"], &["v2"]),
            ("2024.2", &["2024.02", "v2024.2.0"], &["2024.2.1"]),
            ("1.0rc1", &["v1.0-RC.1"], &["v1.0"]),
        ];
        for (version, own, others) in cases {
            let package = Package::new(Ecosystem::Npm, "@shop/cart", version);
            own.iter().for_each(|tag| assert!(is_of(tag, &package, &repository), "{tag}"));
            others.iter().for_each(|tag| assert!(!is_of(tag, &package, &repository), "{tag}"));
        }
    }
}

//! Java archives. Maven leaves exact coordinates in them; without those, a manifest and a file name must do.

use anyhow::{Context, Result};

use super::{Contents, joined, unquoted};
use crate::model::{Ecosystem, FilePath, Package};
use crate::scanner::inventory::fields::paragraphs;

/// Common libraries that are built without Maven, by the first words of their names. The first that fits counts.
const GROUPS: [(&str, &str); 24] = [
    ("spring-boot", "org.springframework.boot"),
    ("spring-cloud", "org.springframework.cloud"),
    ("spring-kafka", "org.springframework.kafka"),
    ("spring-security", "org.springframework.security"),
    ("spring", "org.springframework"),
    ("tomcat-embed", "org.apache.tomcat.embed"),
    ("tomcat", "org.apache.tomcat"),
    ("kafka", "org.apache.kafka"),
    ("lucene", "org.apache.lucene"),
    ("kotlin", "org.jetbrains.kotlin"),
    ("bcprov", "org.bouncycastle"),
    ("bcpkix", "org.bouncycastle"),
    ("bcpg", "org.bouncycastle"),
    ("bcutil", "org.bouncycastle"),
    ("ant", "org.apache.ant"),
    ("asm", "org.ow2.asm"),
    ("jna", "net.java.dev.jna"),
    ("okhttp", "com.squareup.okhttp3"),
    ("okio", "com.squareup.okio"),
    ("grpc", "io.grpc"),
    ("protobuf", "com.google.protobuf"),
    ("reactor-netty", "io.projectreactor.netty"),
    ("postgresql", "org.postgresql"),
    ("h2", "com.h2database"),
];

pub fn pom_properties(text: &str, contents: &mut Contents) -> Result<()> {
    let value = |wanted: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
        let pair = pairs.find(|(name, _)| name.trim() == wanted);
        pair.map(|(_, value)| value.trim()).with_context(|| format!("it has no `{wanted}`"))
    };
    let name = format!("{}:{}", value("groupId")?, value("artifactId")?);
    contents.add(text, Package::new(Ecosystem::Maven, &name, value("version")?));
    Ok(())
}

pub fn pom(text: &str, contents: &mut Contents) {
    fn inside<'a>(text: &'a str, element: &str) -> Option<&'a str> {
        Some(text.split_once(&format!("<{element}>"))?.1.split_once(&format!("</{element}>"))?.0)
    }
    let licences = inside(text, "licenses").unwrap_or_default().split("</license>");
    contents.licence = joined(licences.filter_map(|licence| inside(licence, "name")), "OR");
}

pub fn manifest(text: &str, path: &FilePath, contents: &mut Contents) {
    let fields = paragraphs(text).next().unwrap_or_default();
    // Lines are folded at 72 bytes, even inside a word.
    let field = |name: &str| Some(fields.get(name)?.replace("\n ", ""));
    let first_of = |names: &[&str]| names.iter().find_map(|name| field(name));
    let before_options = |value: String| unquoted(value.split(';').next().unwrap_or_default()).to_owned();
    contents.licence = field("Bundle-License").map(before_options);

    let jar = path.0.iter().nth_back(1).map_or("", String::as_str);
    let module = first_of(&["Bundle-SymbolicName", "Automatic-Module-Name"]).map(before_options);
    let (stem, version_in_name) = split_file_name(jar);
    let title = field("Implementation-Title").filter(|title| !title.contains(' '));
    let artifact = stem.map(str::to_owned).or(title).or_else(|| Some(module.as_ref()?.rsplit('.').next()?.to_owned()));
    let stated_version = first_of(&["Implementation-Version", "Bundle-Version"]);
    let stated_version = stated_version.as_deref().and_then(|it| unquoted(it).split(' ').next());
    let Some((artifact, version)) = artifact.zip(version_in_name.or(stated_version)) else { return };

    let starts_with =
        |words| artifact.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']));
    let known = GROUPS.iter().find(|(words, _)| starts_with(*words)).map(|(_, group)| (*group).to_owned());
    let group = (group_in_repository(jar).or(known))
        .or_else(|| field("Implementation-Vendor-Id").filter(|id| !id.contains(' ')))
        .or_else(|| group_in_module(&module?, &artifact))
        .unwrap_or_else(|| artifact.clone());
    contents.add(text, Package::new(Ecosystem::Maven, &format!("{group}:{artifact}"), version));
}

/// `lib/shop-cart-1.2.jar` is `shop-cart` and `1.2`.
fn split_file_name(jar: &str) -> (Option<&str>, Option<&str>) {
    let Some((stem, _)) = jar.rsplit('/').next().and_then(|name| name.rsplit_once('.')) else { return (None, None) };
    let starts_version = |dash: &usize| {
        let word = stem[dash + 1..].split('-').next().unwrap_or_default();
        let is_last = dash + 1 + word.len() == stem.len();
        word.starts_with(|it: char| it.is_ascii_digit()) && (is_last || word.contains('.'))
    };
    // In `log4j-1.2-api-2.17.0`, the first number is part of the name.
    let is_in_name = |dash: &usize| stem[*dash..].contains("-api-");
    match stem.match_indices('-').map(|(dash, _)| dash).filter(starts_version).find(|dash| !is_in_name(dash)) {
        Some(dash) => (Some(&stem[..dash]), Some(&stem[dash + 1..])),
        None => (Some(stem), None),
    }
}

/// Maven's and Gradle's caches spell the group in the path.
fn group_in_repository(jar: &str) -> Option<String> {
    let in_maven = || Some(jar.split_once(".m2/repository/")?.1.rsplitn(4, '/').nth(3)?.replace('/', "."));
    in_maven().or_else(|| Some(jar.split_once("/files-2.1/")?.1.split('/').next()?.to_owned()))
}

/// A module's name is mostly the group, followed by words of the artifact's name.
fn group_in_module(module: &str, artifact: &str) -> Option<String> {
    let words: Vec<_> = module.split('.').collect();
    let is_of_artifact = |word: &&str| *word == artifact || artifact.split('-').skip(1).any(|own| own == *word);
    let length = words.iter().skip(2).position(is_of_artifact).map_or(words.len(), |position| position + 2);
    (words.len() > 1).then(|| words[..length].join("."))
}

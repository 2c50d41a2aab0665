//! Prepares what would otherwise be worked out at every start: the built-in scanners' fingerprint, an index
//! of the secret rules, and all rules as JSON.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs};

use toml::{Table, Value};
use walkdir::WalkDir;

/// Everything that can change the scanners' answers.
const INPUTS: [&str; 6] = ["src/model", "src/unpack", "src/sandbox", "src/scanner", "Cargo.toml", "Cargo.lock"];
const SECRET_RULES: &str = "src/scanner/secrets/rules";
const MALWARE_RULES: &str = "src/scanner/malware/rules";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let mut hasher = DefaultHasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        for path in files_in(input)? {
            (&path, fs::read(&path)?).hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=SCANNER_SOURCES={:016x}", hasher.finish());

    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("migrations.rs"), list_migrations()?)?;

    for path in files_in(MALWARE_RULES)? {
        let rules: Table = fs::read_to_string(&path)?.parse()?;
        let copy = PathBuf::from(env::var("OUT_DIR")?).join(path.strip_prefix(MALWARE_RULES)?);
        fs::write(copy.with_extension("json"), serde_json::to_string(&rules)?)?;
    }

    let mut index = String::new();
    for path in files_in(SECRET_RULES)? {
        index += &index_rules(&fs::read_to_string(&path)?).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("secret_rules.rs"), format!("&[{index}]"))?)
}

/// Each file's name and text, for `postgres/schema.rs`.
fn list_migrations() -> Result<String> {
    println!("cargo::rerun-if-changed=migrations");
    let mut list = Vec::new();
    for path in files_in("migrations")?.iter().filter(|path| path.extension() == Some("sql".as_ref())) {
        list.push((path.display().to_string(), fs::read_to_string(path)?));
    }
    Ok(format!("&{list:?}"))
}

fn files_in(root: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().to_owned());
        }
    }
    Ok(files)
}

/// Writes each rule of a file as a `BuiltIn` of `scanner/secrets/catalogue.rs`.
fn index_rules(text: &str) -> Result<String> {
    let (file, mut index) = (text.parse::<Table>()?, String::new());
    for rule in file.get("rule").and_then(Value::as_array).ok_or("it has no rules")? {
        let id = rule.get("id").and_then(Value::as_str).ok_or("a rule has no id")?;
        let list = |key| -> Vec<_> {
            rule.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
        };
        let (keywords, files) = (list("keywords"), list("files"));
        let is_setting = rule.get("kind").and_then(Value::as_str) == Some("setting");
        let ignore_case = ["ignore_case", "named"].iter().any(|flag| rule.get(flag) == Some(&Value::Boolean(true)));
        let text = serde_json::to_string(rule)?;
        writeln!(
            index,
            "BuiltIn {{ id: {id:?}, keywords: &{keywords:?}, ignore_case: {ignore_case}, files: &{files:?}, \
             is_setting: {is_setting}, text: {text:?} }},"
        )?;
    }
    Ok(index)
}

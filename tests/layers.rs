//! A module imports only from the layers below it.

use std::collections::BTreeSet;
use std::path::Path;

/// From the bottom up. Modules on one line know nothing of each other.
const LAYERS: &[&[&str]] = &[
    &["model"],
    &["host", "http"],
    &["config", "policy", "queue", "sandbox", "unpack"],
    &["advisory", "experiment"],
    &["postgres", "scanner", "source", "store"],
    &["backup", "ledger", "worker"],
    &["discover", "report"],
    &["experimenter", "fleet", "notify", "relay", "web"],
    &["cli"],
];

fn layer_of(module: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("`{module}` is in no layer; import one module a line, and list new ones here"))
}

#[test]
fn imports_point_downwards() {
    let (root, mut upwards) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeSet::new());
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = relative.split(['/', '.']).next().unwrap();
        if !relative.ends_with(".rs") || ["build", "lib", "main"].contains(&module) {
            continue;
        }
        for after in std::fs::read_to_string(&path).unwrap().split("crate::").skip(1) {
            let imported = after.split(|character: char| !character.is_alphanumeric() && character != '_').next();
            let imported = imported.unwrap();
            if imported != module && layer_of(imported) >= layer_of(module) {
                upwards.insert(format!("{relative} imports {imported}"));
            }
        }
    }
    assert!(upwards.is_empty(), "{upwards:#?}");
}

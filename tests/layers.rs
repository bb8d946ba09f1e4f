//! The folders of `src/` import only what is below them. The compiler can't check that within one crate.
#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, fs, path::Path};

/// The first segment of each path that starts with `crate::`, including those inside `crate::{…}`.
fn imports(source: &str) -> BTreeSet<String> {
    let first_word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut found = BTreeSet::new();
    for path in source.split("crate::").skip(1) {
        found.insert(first_word(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                found.insert(first_word(&path[at + 1..]));
            }
        }
    }
    found.remove("");
    found
}

fn imports_below(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| imports_below(&entry.unwrap().path())).collect()
    } else {
        imports(&fs::read_to_string(path).unwrap())
    }
}

#[test]
fn nested_imports_are_found() {
    let found = imports("use crate::{a::{b, c}, d,\n};\nfn f() { crate::e::g(h, i) }");
    assert_eq!(found, ["a", "d", "e"].map(str::to_owned).into());
}

#[test]
fn no_job_imports_another_and_nothing_imports_upwards() {
    for folder in [
        "shared",
        "webhook",
        "boosts",
        "evictions",
        "gates",
        "narrowing",
        "reports",
        "rollouts",
        "sidecars",
        "waves",
        "load",
    ] {
        let mut found = imports_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder));
        found.retain(|name| ![folder, "shared", "testing"].contains(&name.as_str()));
        assert_eq!(found, BTreeSet::new(), "src/{folder} may import only src/shared");
    }
}

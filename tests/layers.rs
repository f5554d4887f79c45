//! Imports run one way, and each large library has one user.

use std::fs;
use std::path::{Path, PathBuf};

const FLOOR: [&str; 6] = ["report", "lang", "num", "progress", "error", "bail"];

/// Each layer, with what it may import beyond the floor.
const LAYERS: &[(&str, &[&str])] = &[
    ("cli", &["tui", "config", "engine", "render", "analysis", "model", "design", "geo", "data"]),
    ("tui", &["config", "engine", "render", "analysis", "model", "design", "geo", "data"]),
    ("config", &["render"]),
    ("engine", &["render", "analysis", "model", "design", "geo", "data"]),
    ("analysis", &["model", "design", "geo", "data"]),
    ("model", &["design", "geo", "data"]),
    ("design", &["data"]),
];

const LIBRARY_USERS: [(&str, &str); 3] = [("polars", "data"), ("ratatui", "tui"), ("textplots", "render")];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The first name of each path under `crate::`, also inside braces.
fn imports(code: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list[..list.find('}').unwrap()].split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_name).filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for path in sources(&root) {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let layer = relative.iter().next().unwrap().to_str().unwrap();
        let below = LAYERS.iter().find(|(name, _)| *name == layer).map_or(&[][..], |(_, below)| below);
        let code = fs::read_to_string(&path).unwrap();
        let forbidden =
            imports(&code).into_iter().filter(|name| *name != layer && !below.contains(name) && !FLOOR.contains(name));
        let borrowed =
            LIBRARY_USERS.iter().filter(|(name, user)| layer != *user && code.contains(&format!("{name}::")));
        faults.extend(
            forbidden
                .chain(borrowed.map(|(name, _)| *name))
                .map(|name| format!("{} imports {name}", relative.display())),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The files and folders of `data/read`, and of each folder in it. Each may import only those before it.
const READING_ORDER: [(&str, &str); 6] = [
    (
        "",
        "bundled cells spellings numbers dates options source guard format rows units closing subtotals layout decimal levels \
         typing declared mixed table builder text json workbook arrow rds stata",
    ),
    ("text", "apostrophes records segment body ends sniff"),
    ("workbook", "archive sheet"),
    ("arrow", "columns messages pages ipc parquet"),
    ("rds", "stream"),
    ("stata", "lengths"),
];

#[test]
fn the_files_of_reading_import_in_order() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/data/read");
    let place = |folder: &str, name: &str| {
        READING_ORDER.iter().find(|(known, _)| *known == folder)?.1.split(' ').position(|known| known == name)
    };
    let mut faults = Vec::new();
    for path in sources(&root).into_iter().filter(|path| *path != root.join("mod.rs")) {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> = relative.iter().map(|part| part.to_str().unwrap()).collect();
        let code = fs::read_to_string(&path).unwrap().replace("crate::", "outside::");
        let mut check = |prefix: &str, folder: &str, own: &str| {
            let code = code.replace(prefix, "crate::");
            let is_before = |name: &&str| place(folder, name).zip(place(folder, own)).is_some_and(|(a, b)| a < b);
            let late = imports(&code).into_iter().filter(|name| !is_before(name));
            faults.extend(late.map(|name| format!("{} imports {name}", relative.display())));
        };
        check("outside::data::read::", "", parts[0]);
        match parts[..] {
            [folder, file] if file != "mod" => check("super::", folder, file),
            _ => check("super::", "", parts[0]),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

//! The pages of the manual: their examples run, and their links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{binary, project};

#[test]
fn the_examples_of_every_page_run_and_its_links_resolve() {
    let mut faults = Vec::new();
    let mut scripts = 0;
    for path in pages() {
        let page = Page::read(&path);
        let broken = page.links().filter(|link| !resolves(&path, link));
        faults.extend(broken.map(|link| format!("{}: no {link}", path.display())));
        if !page.script.is_empty() {
            scripts += 1;
            faults.extend(failure(&page.script).map(|complaint| format!("{}: {complaint}", path.display())));
        }
    }
    assert!(scripts > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let entries = ["", "docs", "datasets", "tests"].into_iter().flat_map(|name| fs::read_dir(project(name)).unwrap());
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"))
}

struct Page {
    /// All that is outside fenced blocks.
    prose: String,
    /// The `yhat` blocks, in order, so that one can use what an earlier one made.
    script: String,
}

impl Page {
    fn read(path: &Path) -> Page {
        let text = fs::read_to_string(path).unwrap();
        let parts = || text.split("\n```");
        let script = parts().skip(1).step_by(2).filter_map(|block| block.strip_prefix("yhat")).collect();
        Page { prose: parts().step_by(2).collect(), script }
    }

    /// The relative ones.
    fn links(&self) -> impl Iterator<Item = &str> {
        let targets = self.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        targets.filter(|target| !target.contains("://"))
    }

    /// Whether a heading goes by this name in a link.
    fn has_anchor(&self, anchor: &str) -> bool {
        let slug = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        };
        self.prose.lines().any(|line| line.starts_with('#') && slug(line) == anchor)
    }
}

fn resolves(from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.into() } else { from.with_file_name(file) };
    target.exists() && (anchor.is_empty() || Page::read(&target).has_anchor(anchor))
}

fn failure(script: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("page.yhat"), script).unwrap();
    let output = binary(folder.path()).args(["--script", "page.yhat"]).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

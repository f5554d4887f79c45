//! Every example that users are shown runs, and the reference is the registry's.

use std::fs;

use yhat::testing::verbs;

use crate::support::{binary, project};

#[test]
fn the_example_of_every_verb_runs() {
    for verb in verbs() {
        let folder = tempfile::tempdir().unwrap();
        let output = binary(folder.path()).arg(verb.example.data).args(verb.example.statements).output().unwrap();
        assert!(output.status.success(), "{}: {}", verb.name, String::from_utf8_lossy(&output.stderr));
        assert!(verb.example.statements.iter().any(|statement| statement.contains(&format!("{}(", verb.name))));
    }
}

#[test]
fn every_worked_example_runs_in_pure_ascii_within_its_width() {
    for entry in fs::read_dir(project("docs/examples")).unwrap() {
        let script = entry.unwrap().path();
        let folder = tempfile::tempdir().unwrap();
        let output =
            binary(folder.path()).args(["--ascii", "--width", "80", "--script"]).arg(&script).output().unwrap();
        assert!(output.status.success(), "{script:?}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(
            text.is_ascii() && text.lines().count() > 50 && text.lines().all(|line| line.len() <= 80),
            "{script:?}"
        );
    }
}

/// `UPDATE_DOCS=1 cargo test verbs_page` rewrites it.
#[test]
fn the_verbs_page_is_the_registry() {
    let mut page = String::from(
        "# Verbs\n\n`help(verb)` shows the same in yhat. [The language](language.md) has what they share.\n",
    );
    let mut topics: Vec<_> = verbs().map(|verb| verb.topic).collect();
    topics.sort();
    topics.dedup();
    for topic in topics {
        page += &format!("\n## {}\n", topic.heading());
        for verb in verbs().filter(|verb| verb.topic == topic) {
            page += &format!("\n### {}\n\n{}.\n\n| argument | meaning |\n| --- | --- |\n", verb.name, verb.about);
            page.extend(
                verb.params().map(|param| format!("| `{}` | {} |\n", param.name, param.meaning().replace('|', "\\|"))),
            );
            page +=
                &format!("\n```r\ndataset(\"{}\")\n{}\n```\n", verb.example.data, verb.example.statements.join("\n"));
        }
    }
    let path = project("docs/verbs.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run UPDATE_DOCS=1 cargo test verbs_page");
}

//! The jobs of `headline.toml`, each beside its fastest peer, as a table in Markdown.

use std::process::Command;

use serde::Deserialize;

use crate::data::{Files, Recipe};
use crate::process::{self, Cost, measure};

const RUNS: usize = 5;
/// A contender runs again only while its runs have taken fewer seconds than this.
const ENOUGH: f64 = 10.0;
const PATIENCE: f64 = 300.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Race {
    rows: usize,
    columns: Vec<String>,
    predictors: usize,
    levels: usize,
    entries: usize,
    yhat: String,
    peer: String,
    r: Option<String>,
    python: Option<String>,
    gretl: Option<String>,
}

fn median(mut command: Command) -> Result<Cost, String> {
    let mut runs: Vec<Cost> = Vec::new();
    while runs.len() < RUNS && runs.iter().map(|run| run.seconds).sum::<f64>() < ENOUGH {
        runs.push(measure(&mut command, PATIENCE)?);
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(runs[runs.len() / 2])
}

pub fn report(files: &Files) {
    println!("| job | rows | yhat | fastest peer | ratio | MiB, yhat / peer |\n| --- | --- | --- | --- | --- | --- |");
    let mut races: Vec<(String, toml::Spanned<Race>)> =
        toml::from_str::<std::collections::HashMap<_, _>>(include_str!("headline.toml"))
            .expect("valid jobs")
            .into_iter()
            .collect();
    races.sort_by_key(|(_, race)| race.span().start);
    for (name, race) in races {
        let Race { rows, columns, predictors, levels, entries, yhat, peer, r, python, gretl } = race.into_inner();
        let file = files.get(&Recipe { rows, columns, predictors, levels, entries, missing: 0.0 }, "csv");
        let theirs = (r.map(|code| process::r(&file, &code)))
            .or(python.map(|code| process::python(&file, &code)))
            .or(gretl.map(|code| process::gretl(&file, &code)));
        match (median(process::yhat(&file, &yhat)), median(theirs.expect("a peer"))) {
            (Ok(own), Ok(other)) => println!(
                "| {name} | {rows} | {:.3} s | {peer}, {:.3} s | {:.1} | {:.0} / {:.0} |",
                own.seconds,
                other.seconds,
                other.seconds / own.seconds,
                own.mebibytes,
                other.mebibytes
            ),
            (Ok(own), Err(error)) => println!("| {name} | {rows} | {:.3} s | {peer}: {error} | | |", own.seconds),
            (Err(error), _) => println!("| {name} | {rows} | {error} | | | |"),
        }
    }
}

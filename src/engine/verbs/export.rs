//! Verbs that write results to files.

use crate::analysis::overview;
use crate::engine::args::Args;
use crate::engine::files::{OVERWRITE, extension};
use crate::engine::verb::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error::{Error, Result};
use crate::render;
use crate::report::{Cell, Field, Note, Report, Table};
use crate::{bail, error};

pub const VERBS: &[Verb] = &[Verb {
    name: "export",
    about: "Write a report to a file: .csv, .tsv or .md",
    topic: Topic::Saving,
    params: &[&[
        Param::new("report", Takes::Report, "any statement or stored result; left out, the last report"),
        Param::new("path", Takes::Path, "the file, whose extension picks the format"),
        Param::new("table", Takes::Value, "which of the report's tables to write"),
        OVERWRITE,
    ]],
    example: Example {
        data: "cars",
        statements: &["lm(dist ~ speed)", "lm(dist ~ poly(speed, 2))", "export(compare(), \"models.csv\")"],
    },
    run: export,
}];

fn export(args: &Args) -> Result<Output> {
    let (item, path) = (args.item("report")?, args.path()?);
    let mut report = match &item.object {
        Object::Data(data) => Report::new(&data.name).table(Table::new("rows", overview::fields(data))),
        _ => Report::clone(&item.report),
    };
    if let Some(name) = args.text("table")? {
        let unknown = || Error::unknown("table", &name, report.tables.iter().map(|table| table.name));
        report.tables = vec![report.table_named(&name).ok_or_else(unknown)?.clone()];
    }
    match extension(&path).as_str() {
        "csv" => delimited(args, &report, b','),
        "tsv" => delimited(args, &report, b'\t'),
        "md" => args.write_file(&path, |mut out| render::markdown::write(&mut out, &report, args.progress)),
        _ => Err(error!("the name {} does not tell the format", path.display()).hint("end it in .csv, .tsv or .md")),
    }?;
    Ok(Report::new(format!("Wrote {}", path.display())).into())
}

/// The first table, or else the stats as one row.
fn delimited(args: &Args, report: &Report, separator: u8) -> Result<()> {
    let stat_field = |stat: &crate::report::Stat| match &stat.value {
        Cell::Text(text) => Field::texts(stat.name, [text]),
        number => Field::numbers(stat.name, [number.number()]),
    };
    let fields = match report.tables.split_first() {
        Some((first, others)) => {
            let others: Vec<&str> = others.iter().map(|table| table.name).collect();
            let message =
                format!("the file holds the table {}; table = writes another: {}", first.name, others.join(", "));
            args.note((!others.is_empty()).then(|| Note::info("tables_left_out", message)));
            first.in_full(args.progress)?.to_vec()
        }
        None if report.stats.is_empty() => bail!("this report has no table to write"),
        None => report.stats.iter().map(stat_field).collect(),
    };
    args.write_file(&args.path()?, |mut out| render::csv::write(&mut out, &fields, separator))
}

//! Verbs that write results to files.

use std::io::Write;

use super::DATA;
use crate::analysis::overview;
use crate::data::{self, Dataset};
use crate::engine::args::Args;
use crate::engine::files::{OVERWRITE, extension};
use crate::engine::verb::Output;
use crate::engine::{Example, Object, Param, Takes, Topic, Verb};
use crate::error::{Error, Result, counted};
use crate::render;
use crate::report::{Cell, Field, Note, Report, Table};
use crate::{bail, error};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "write",
        about: "Save the dataset: .csv, .tsv, .parquet or .xlsx",
        topic: Topic::Saving,
        params: &[&[Param::new("path", Takes::Path, "the file, whose extension picks the format"), DATA, OVERWRITE]],
        example: Example { data: "mtcars", statements: &["filter(cyl < 8)", "write(\"small.xlsx\")"] },
        run: write,
    },
    Verb {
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
    },
];

fn write(args: &Args) -> Result<Output> {
    let (data, path) = (args.data()?, args.path()?);
    let (format, sheet) = (extension(&path), path.file_stem().unwrap_or_default().to_string_lossy());
    let save = |mut out: &mut dyn Write, data: &Dataset| match format.as_str() {
        "xlsx" => render::xlsx::write(&mut out, &[(&sheet, &overview::fields(data))], args.progress),
        "tsv" => render::csv::write(&mut out, &overview::fields(data), b'\t'),
        _ => render::csv::write(&mut out, &overview::fields(data), b','),
    };
    match format.as_str() {
        "parquet" => args.write_file(&path, |out| data::write::parquet(out, &data, args.progress)),
        "csv" | "tsv" | "xlsx" => args.write_file(&path, |out| {
            save(out, &data)?;
            data::write::losses(&data, |out, sample| save(out, sample), args.progress).map(|note| args.note(note))
        }),
        _ => Err(error!("the name {} does not tell the format", path.display())
            .hint("end it in .csv, .tsv, .parquet or .xlsx")),
    }?;
    let size = format!("{} and {}", counted(data.rows(), "row"), counted(data.columns.len(), "column"));
    let mut report = overview::columns(&data);
    report.title = format!("Wrote {size} to {}", path.display());
    Ok(report.into())
}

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

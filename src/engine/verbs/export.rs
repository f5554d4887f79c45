//! Verbs that write results to files.

use std::io::Write;
use std::path::Path;

use super::DATA;
use crate::analysis::{basis, overview};
use crate::data::{self, Dataset};
use crate::engine::args::Args;
use crate::engine::export_options::{apply_options, one_table};
use crate::engine::files::OVERWRITE;
use crate::engine::output::Output;
use crate::engine::paths::extension;
use crate::engine::results::stored_or_made;
use crate::engine::rscript::r_script;
use crate::engine::{Example, Item, Object, Param, Record, Takes, Topic, Verb};
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::{Expr, Node};
use crate::render::plot::{png, svg};
use crate::render::{self, Form};
use crate::report::{Note, Report, Table};

const PATH: Param = Param::new("path", Takes::Path, "the file, whose extension picks the format");

pub const VERBS: &[Verb] = &[
    Verb {
        name: "write",
        about: "Save the dataset: .csv, .tsv, .parquet or .xlsx; \"-\" sends CSV to standard output",
        topic: Topic::Saving,
        params: &[&[PATH, DATA, OVERWRITE]],
        example: Example { data: "mtcars", statements: &["filter(cyl < 8)", "write(\"small.xlsx\")"] },
        run: write,
    },
    Verb {
        name: "export",
        about: "Write a report to .csv, .tsv, .md, .tex, .html, .json, .txt or .xlsx, or its plot to .svg or .png",
        topic: Topic::Saving,
        params: &[&[
            Param::new("report", Takes::Report, "any statement or stored result; left out, the last report"),
            PATH,
            Param::new("table", Takes::Value, "which of the report's tables to write"),
            Param::new("columns", Takes::Value, "which of its columns, and their headings: c(model, AIC = aic)"),
            Param::new("digits", Takes::Value, "the decimals of results; counts and p-values keep their own"),
            Param::new("caption", Takes::Value, "in place of the title, the data, the formula and n"),
            OVERWRITE,
        ]],
        example: Example {
            data: "cars",
            statements: &["lm(dist ~ speed)", "lm(dist ~ poly(speed, 2))", "export(compare(), \"models.csv\")"],
        },
        run: export,
    },
    Verb {
        name: "report",
        about: "Write the whole analysis, with its plots, as one .html or .md document",
        topic: Topic::Saving,
        params: &[&[PATH, Param::new("title", Takes::Value, "its heading; left out, the file's name"), OVERWRITE]],
        example: Example {
            data: "cars",
            statements: &[
                "m = lm(dist ~ speed)",
                "check(m)",
                "report(\"braking.html\", title = \"Braking distances\")",
            ],
        },
        run: report,
    },
    Verb {
        name: "export_r",
        about: "Write a script that repeats the data steps, fits, tests, predictions and kriging in R",
        topic: Topic::Saving,
        params: &[&[Param::new("path", Takes::Path, "the file, such as \"work.R\""), OVERWRITE]],
        example: Example {
            data: "cars",
            statements: &["filter(speed > 4)", "lm(sqrt(dist) ~ speed)", "export_r(\"braking.R\")"],
        },
        run: |args| {
            let path = args.path()?;
            let (script, notes) = r_script(args.workspace, args.progress)?;
            args.write_file(&path, |out| Ok(out.write_all(script.as_bytes())?))?;
            args.note(notes);
            // The file as it was read stays stored, with the warnings that later steps have answered.
            for (_, item) in args.workspace.items() {
                let mended = args.workspace.data().filter(|_| matches!(item.object, Object::Data(_)));
                args.note(
                    lasting_warnings(&item.report).filter(|note| !mended.is_some_and(|data| data.has_settled(note))),
                );
            }
            Ok(wrote(&path))
        },
    },
];

fn write(args: &Args) -> Result<Output> {
    let data = args.data()?;
    let path = args.path()?;
    let format = extension(&path);
    let sheet = path.file_stem().unwrap_or_default().to_string_lossy();
    let save = |out: &mut dyn Write, data: &Dataset| match format.as_str() {
        "xlsx" => render::xlsx::write(out, &[(&sheet, &overview::fields(data, args.progress)?)], args.progress),
        "tsv" => render::csv::write(out, &overview::fields(data, args.progress)?, b'\t', args.progress),
        _ => render::csv::write(out, &overview::fields(data, args.progress)?, b',', args.progress),
    };
    let is_piped = path == Path::new("-");
    match format.as_str() {
        _ if is_piped => {
            let data = data::write::with_dates_as_text(&data, args.progress)?;
            overview::fields(&data, args.progress).map(|table| args.workspace.trace().send_output(table))
        }
        "parquet" => args.write_file(&path, |out| data::write::parquet(out, &data, args.progress)),
        "csv" | "tsv" | "xlsx" => args.write_file(&path, |out| {
            save(out, &data::write::with_dates_as_text(&data, args.progress)?)?;
            data::write::losses(&data, |out, sample| save(out, sample), args.progress).map(|note| args.note(note))
        }),
        _ => Err(unknown_format(&path, ".csv, .tsv, .parquet or .xlsx")),
    }?;
    args.note(data.warnings().into_iter().chain(data.merged_codes()));
    let size = format!("{} and {}", counted(data.rows(), "row"), counted(data.columns.len(), "column"));
    let place = if is_piped { "standard output".into() } else { path.to_string_lossy() };
    Ok(overview::change(format!("Wrote {size} to {place}"), &data, Vec::new()).into())
}

/// The report to write. A table taken from a result by `$` keeps that result's caption and footnotes.
fn subject(args: &Args) -> Result<Report> {
    if let Some(Expr { node: Node::Member(whole, name), .. }) = args.get("report")
        && let Item { object, report } = stored_or_made(args.workspace, whole, args.progress)?
        && !matches!(object, Object::Data(_))
        && report.table_named(name).is_some()
    {
        let whole = Report { lead: Vec::new(), stats: Vec::new(), figure: None, ..Report::clone(&report) };
        return one_table(whole, Some(name), None, args.progress);
    }
    let item = args.item("report")?;
    Ok(match &item.object {
        Object::Data(data) => Report {
            basis: basis::of_data(data),
            figure: item.report.figure.clone(),
            ..Report::default()
                .table(Table::new("rows", overview::fields(data, args.progress)?))
                .notes(data.warnings())
                .notes(data.merged_codes())
        },
        _ => Report::clone(&item.report),
    })
}

fn export(args: &Args) -> Result<Output> {
    let report = subject(args)?;
    let report = args.workspace.labelled(&report).unwrap_or(report);
    let path = args.path()?;
    let progress = args.progress;
    args.note(lasting_warnings(&report));
    let format = extension(&path);
    // Other formats round as they print, and a sheet keeps the digits that it does not show.
    let report = apply_options(args, report, matches!(format.as_str(), "csv" | "tsv" | "json"))?;
    let figure = || match &report.figure {
        Some(figure) => figure.get(progress),
        None => Err(error!("this report has no plot to write").hint("write its tables to .tex, .html or .csv")),
    };
    let document = |form: Form| {
        args.write_file(&path, |out| {
            write!(out, "{}", form.opening(&report.title))?;
            form.write(out, &report, progress)?;
            Ok(write!(out, "{}", form.closing())?)
        })
    };
    match format.as_str() {
        "csv" => delimited(args, &report, b','),
        "tsv" => delimited(args, &report, b'\t'),
        "md" => document(Form::Markdown),
        "html" | "htm" => document(Form::Html),
        "tex" if report.figure.is_some() && report.shown_tables().next().is_none() => {
            Err(error!("this report is a plot").hint("write it to .png or .svg, or pick its numbers with table ="))
        }
        "tex" => document(Form::Latex),
        "txt" => args.write_file(&path, |out| render::text::write(out, &report, progress)),
        "json" => {
            let command = args.get("report").map_or(report.title.clone(), ToString::to_string);
            args.write_file(&path, |out| render::json::write(out, &command, &report, progress))
        }
        "xlsx" => args.write_file(&path, |out| render::xlsx::write_report(out, &report, progress)),
        "svg" => {
            let figure = figure()?;
            args.write_file(&path, |out| Ok(out.write_all(svg::draw(figure, progress)?.as_bytes())?))
        }
        "png" => {
            let figure = figure()?;
            args.write_file(&path, |out| Ok(out.write_all(&png::draw(figure, progress)?)?))
        }
        _ => Err(unknown_format(&path, ".csv, .tsv, .md, .tex, .html, .json, .txt or .xlsx; a plot in .svg or .png")),
    }?;
    Ok(wrote(&path))
}

fn delimited(args: &Args, report: &Report, separator: u8) -> Result<()> {
    let table = render::csv::table_of(report).ok_or_else(|| error!("this report has no table to write"))?;
    if let [first, others @ ..] = &report.tables[..]
        && !others.is_empty()
    {
        let others = listing(others.iter().map(|table| table.name), others.len());
        let message = format!("the file holds the table {}; table = writes another: {others}", first.name);
        args.note([Note::info("tables_left_out", message)]);
    }
    args.write_file(&args.path()?, |out| {
        render::csv::write(out, table.in_full(args.progress)?, separator, args.progress)
    })
}

fn report(args: &Args) -> Result<Output> {
    let path = args.path()?;
    let form = match extension(&path).as_str() {
        "html" | "htm" => Form::Html,
        "md" => Form::Markdown,
        _ => return Err(unknown_format(&path, ".html or .md")),
    };
    let entry = |(statement, record): (&str, Result<Record>)| {
        let mut report = match record {
            Ok(Record { item, .. }) => {
                args.workspace.labelled(&item.report).unwrap_or_else(|| Report::clone(&item.report))
            }
            Err(error) => {
                args.note([Note::warning(
                    "not_repeated",
                    format!("{statement} has no result in the document: {error}"),
                )]);
                Report::default().notes([Note::warning("not_repeated", error.to_string())])
            }
        };
        // The statement stands just above.
        if statement.ends_with(&report.title) {
            report.title.clear();
        }
        if let Some(Err(error)) = report.figure.as_ref().map(|figure| figure.get(&args.progress.quiet())) {
            report = Report { figure: None, ..report }.notes([Note::info("no_plot", format!("no plot: {error}"))]);
        }
        args.note(lasting_warnings(&report));
        (statement.to_owned(), report)
    };
    let title = args.text("title")?.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
    args.write_file(&path, |out| {
        args.progress.stage("writing the document", args.workspace.journal().len());
        form.write_document(out, &title, args.workspace.history(args.progress).map(entry), args.progress)
    })?;
    Ok(wrote(&path))
}

/// The warnings that persist in a report, such as those from reading, for which a file may have no place.
fn lasting_warnings(report: &Report) -> impl Iterator<Item = Note> {
    report.notes.iter().chain(&report.basis.omissions).filter(|note| note.persists && note.warns).cloned()
}

fn unknown_format(path: &Path, endings: &str) -> Error {
    error!("the name {} does not tell the format", path.display()).hint(format!("end it in {endings}"))
}

fn wrote(path: &Path) -> Output {
    Report::new(format!("Wrote {}", path.display())).into()
}

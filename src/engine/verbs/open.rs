//! Verbs that open, build, switch and forget datasets.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::analysis::overview;
use crate::data::read::{self, BUNDLED, Folder, ReadOptions, Reading, Sampling, Sheet};
use crate::data::reshape::require_distinct_names;
use crate::data::{Column, Dataset, Rows};
use crate::engine::args::Args;
use crate::engine::output::{Effect, Output};
use crate::engine::results::evaluate;
use crate::engine::sessions::Source;
use crate::engine::{Example, Item, Object, Param, Takes, Topic, Verb};
use crate::error::{Error, Result, counted};
use crate::lang::{Expr, Node, quote_text};
use crate::report::Report;
use crate::{bail, error};

pub const VERBS: &[Verb] = &[
    Verb {
        name: "read",
        about: "Open a data file",
        topic: Topic::Data,
        params: &[&[
            Param::new(
                "path",
                Takes::Path,
                "a file, or a folder or pattern such as \"K*.csv\" whose files are stacked; \"-\" is standard input",
            ),
            Param::new("sheet", Takes::Value, "a workbook's sheet, by name or number"),
            Param::new("sep", Takes::Value, "the separator of cells, if it is not recognized"),
            Param::new("decimal", Takes::Value, "the decimal mark, \".\" or \",\""),
            Param::new("skip", Takes::Value, "lines to pass over before the header"),
            Param::new("header", Takes::Flag, "whether the first row holds names"),
            Param::new("na", Takes::Value, "further texts that mean missing"),
            Param::new("encoding", Takes::Value, "such as \"windows-1252\", if it is not UTF-8"),
            Param::new("dates", Takes::Choice(&["dmy", "mdy"]), "the order of day and month"),
            Param::new("text", Takes::Name, "columns to keep as they are spelled, such as codes: c(line, plot)"),
            Param::new("id", Takes::Value, "the name of a column that says which file each row is from"),
            Param::new("object", Takes::Value, "which table of an .rda or .RData file, if it has several"),
            Param::new("sample", Takes::Value, "how many rows to draw at random, in one pass over a file of any size"),
            Param::new("seed", Takes::Value, "of the sample; 1 if left out"),
        ]],
        example: Example {
            data: "severity",
            statements: &["export(severity, \"trial.csv\")", "read(\"trial.csv\", na = \"-99\")"],
        },
        run: read_file,
    },
    Verb {
        name: "dataset",
        about: "Open a bundled dataset",
        topic: Topic::Data,
        params: &[&[Param::new("name", Takes::Name, "help() lists them")]],
        example: Example { data: "severity", statements: &["dataset(\"mtcars\")"] },
        run: |args| {
            let name = args.word(args.expr("name")?)?;
            let unknown = || Error::unknown("bundled dataset", &name, BUNDLED.iter().map(|bundled| bundled.name));
            let bundled = BUNDLED.iter().find(|bundled| bundled.name == name).ok_or_else(unknown)?;
            Ok(opened(read::bytes(&name, bundled.csv.as_bytes(), &ReadOptions::default(), args.progress)?))
        },
    },
    Verb {
        name: "data.frame",
        about: "Build a dataset from values",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Value, "name = values; shorter ones repeat")]],
        example: Example { data: "severity", statements: &["data.frame(dose = c(1, 2, 4), spray = \"A\")"] },
        run: data_frame,
    },
    Verb {
        name: "use",
        about: "Make a dataset or a model the current one",
        topic: Topic::Data,
        params: &[&[Param::new(
            "name",
            Takes::Name,
            "its name, or g$logistic for one of several curves; a file that was read goes by its own, without the extension. Left out, the current dataset: `tidy = use()` names it",
        )]],
        example: Example { data: "severity", statements: &["filter(rainfall > 0)", "use(severity)"] },
        run: use_named,
    },
    Verb {
        name: "remove",
        about: "Forget datasets, models or results",
        topic: Topic::Data,
        params: &[&[Param::new("...", Takes::Name, "their names")]],
        example: Example { data: "severity", statements: &["m = lm(disease ~ rainfall)", "remove(m)"] },
        run: |args| {
            let names = args.rest()?.into_iter().map(|name| Ok(stored(args, name)?.0)).collect::<Result<Vec<_>>>()?;
            if names.is_empty() {
                bail!("`remove` needs a name");
            }
            Ok(Output::from(Report::new(format!("Removed {}", names.join(", ")))).effect(Effect::Removes(names)))
        },
    },
];

/// The statement that opens what a user named on the command line: a file, or else a bundled dataset.
pub fn opening_statement(name: &str) -> String {
    let is_bundled = BUNDLED.iter().any(|bundled| bundled.name == name) && !Path::new(name).is_file();
    format!("{}({})", if is_bundled { "dataset" } else { "read" }, quote_text(name))
}

fn use_named(args: &Args) -> Result<Output> {
    if let Some(part) = args.get("name").filter(|name| matches!(name.node, Node::Member(..))) {
        let output = evaluate(args.workspace, part, args.progress)?;
        return match output.item.object {
            Object::Data(_) | Object::Model(_) => Ok(output),
            _ => Err(error!("`{part}` is neither a dataset nor a model").at(part.span)),
        };
    }
    let data = match args.call.optional("name", |name| stored(args, name))? {
        None => args.data()?,
        Some((_, Item { object: Object::Data(data), .. })) => data,
        Some((name, item @ Item { object: Object::Model(_) | Object::Group(_), .. })) => {
            return Ok(Output { item, effect: Effect::Uses(name) });
        }
        Some((name, _)) => bail!("`{name}` is neither a dataset nor a model"),
    };
    Ok(Output::new(Object::Data(data.clone()), overview::columns(&data)))
}

fn stored(args: &Args, expr: &Expr) -> Result<(String, Item)> {
    let (Node::Name(name) | Node::Text(name)) = &expr.node else {
        return Err(error!("`{expr}` is not a name").at(expr.span));
    };
    let unknown =
        || Error::unknown("dataset or model", name, args.workspace.items().map(|(name, _)| name)).at(expr.span);
    Ok((name.clone(), args.workspace.get(name).ok_or_else(unknown)?.clone()))
}

fn opened(Reading { data, notes, .. }: Reading) -> Output {
    let layout = data.text_layout.iter().flat_map(|layout| layout.stats());
    let report = overview::columns(&data).stats(layout).notes(notes);
    Output::new(Object::Data(Arc::new(data)), report).effect(Effect::Opens)
}

/// A pipe can be read only once, so its bytes are kept for `read("-")` with other options.
static STANDARD_INPUT: LazyLock<Result<Arc<Vec<u8>>>> = LazyLock::new(|| {
    let input = std::io::stdin();
    if input.is_terminal() {
        return Err(error!("nothing is piped to standard input").hint("as in cat trial.csv | yhat -"));
    }
    read::piped(input).map(Arc::new)
});

fn read_file(args: &Args) -> Result<Output> {
    let sheet = match args.get("sheet").map(|sheet| &sheet.node) {
        Some(Node::Number(_)) => args.count("sheet", 1)?.map(Sheet::Number),
        _ => args.text("sheet")?.map(Sheet::Name),
    };
    let sample = match (args.count("sample", 1)?, args.count("seed", 0)?) {
        (None, Some(_)) => bail!("`seed =` needs `sample =`"),
        (size, seed) => size.map(|size| Sampling { size, seed: seed.unwrap_or(1) as u64 }),
    };
    let options = ReadOptions {
        sample,
        sheet,
        object: args.text("object")?,
        sep: args.text("sep")?,
        decimal: args.text("decimal")?,
        skip: args.count("skip", 0)?,
        header: args.flag("header")?,
        na: args.read("na", |scope, texts| scope.texts(texts))?.unwrap_or_default(),
        encoding: args.text("encoding")?,
        dates: args.choice("dates")?.map(String::from),
        text: args.get("text").into_iter().flat_map(Expr::items).map(|name| args.word(name)).collect::<Result<_>>()?,
    };
    // A path that is worked out is journalled as it came out, so that a saved session can move it.
    let path = args.path()?;
    let given = &Expr::text(args.word(args.expr("path")?)?);
    args.amend("path", given.clone());
    let id = args.text("id")?;
    let folder = match Folder::find(&path, args.progress)? {
        None if id.is_some() && path.is_file() && !Source::is_piped(&path) => Some(Folder::of_file(&path)),
        None if id.is_some() && (path.exists() || path == Path::new("-")) => bail!("`id =` needs files, not a pipe"),
        found => found,
    };
    if let Some(folder) = folder {
        let source = Source::folder(given, &path, &folder.files);
        let name = source.path.file_name().unwrap_or_default().to_string_lossy();
        let reading = read::stacked(&name, &folder, id.as_deref(), &options, args.progress)?;
        args.workspace.trace().record(source);
        return Ok(opened(reading));
    }
    let source = if path == Path::new("-") {
        args.progress.stage("reading standard input", 0);
        Source::pipe(given, Path::new("stdin"), STANDARD_INPUT.clone()?)
    } else if Source::is_piped(&path) {
        Source::pipe(given, &path, read::contents(&path, args.progress)?.into())
    } else {
        Source::file(given, &path)
    };
    let name = source.path.file_name().unwrap_or_default().to_string_lossy();
    let reading = match &source.piped {
        Some(bytes) => read::bytes(&name, bytes, &options, args.progress)?,
        None => read::file(&path, &options, args.progress)?,
    };
    args.workspace.trace().record(source);
    Ok(opened(reading))
}

fn data_frame(args: &Args) -> Result<Output> {
    let column = |(name, expr): (&str, &Expr)| {
        args.on(args.workspace.data_for(expr), |scope| {
            let values = scope.eval(expr)?;
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_defined(expr, numbers))?;
            Ok(Column { schema: scope.schema_of(expr, &values), ..Column::new(name, values) })
        })
    };
    let mut columns = args.assignments()?.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    require_distinct_names(columns.iter().map(|column| column.name.as_str()))?;
    let rows = columns.iter().map(|column| column.values.len()).max().unwrap_or(0);
    for column in &mut columns {
        match column.values.len() {
            length if length == rows => {}
            length if rows.is_multiple_of(length) => {
                *column = column.take(&(0..rows).map(|row| row % length).collect::<Rows>())
            }
            length => bail!("`{}` has {}, which cannot fill {rows} rows", column.name, counted(length, "value")),
        }
    }
    Ok(Output::from(Dataset::new("data.frame", columns)).effect(Effect::Builds))
}

//! R's ways to read and write a table, and to build one.

use std::collections::HashSet;
use std::path::Path;

use super::arguments::Matched;
use super::frame::Frame;
use super::rewrite::{Pasted, Rewrite};
use crate::data::eval::REST;
use crate::data::{ROW_NAME, Type};
use crate::engine::object::{Item, Object};
use crate::engine::paths::extension;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;

const WRITERS: &[&str] = &["write.csv", "write_csv", "write_tsv", "write_xlsx", "write_parquet"];

pub const REWRITES: &[Rewrite] = &[
    Rewrite { names: &["read.csv", "read.csv2", "read.delim", "read.delim2", "read.table"], rewrite: read_table },
    Rewrite { names: &["read_csv", "read_csv2", "read_tsv", "read_delim"], rewrite: read_delim },
    Rewrite { names: &["read_excel", "read_xlsx", "read_xls"], rewrite: read_excel },
    Rewrite {
        names: &["readRDS", "read_rds", "read_dta", "read.dta", "read_parquet", "read_feather", "fread"],
        rewrite: |call| Ok(Some(read(call.matched(&["file"])?.required("file")?, []))),
    },
    Rewrite {
        names: &["data"],
        rewrite: |call| {
            let given = call.matched(&["name", REST, "package"])?.only(&["name", "package"])?;
            Ok(Some(Expr::call("dataset", [given.required("name")?.clone()])))
        },
    },
    Rewrite { names: WRITERS, rewrite: write },
    Rewrite { names: &["data.frame", "tibble"], rewrite: data_frame },
    Rewrite {
        names: &["as.data.frame", "as_tibble"],
        rewrite: |call| match call.frame_if_data(call.matched(&["x"])?.required("x")?)? {
            Some(frame) => call.gives(Frame { keys: Vec::new(), ..frame }),
            None => Ok(None),
        },
    },
];

/// Whether an expression is one of R's calls that write a file.
pub fn writes(expr: &Expr) -> bool {
    matches!(&expr.node, Node::Call(name, _) if name.rsplit("::").next().is_some_and(|own| WRITERS.contains(&own)))
}

fn read(path: &Expr, options: impl IntoIterator<Item = Option<Arg>>) -> Expr {
    Expr::call("read", [path.clone().into()].into_iter().chain(options.into_iter().flatten()))
}

fn text_option(name: &str, text: Option<&str>) -> Option<Arg> {
    text.map(|text| Arg::named(name, Expr::text(text)))
}

fn read_table(call: &Pasted) -> Result<Option<Expr>> {
    const PARAMS: [&str; 16] = [
        "file",
        "header",
        "sep",
        "quote",
        "dec",
        "row.names",
        "as.is",
        "na.strings",
        "skip",
        "check.names",
        "strip.white",
        "stringsAsFactors",
        "fileEncoding",
        "encoding",
        "fill",
        REST,
    ];
    let known: Vec<&str> = PARAMS.into_iter().filter(|param| !["quote", REST].contains(param)).collect();
    let given = call.matched(&PARAMS)?.only(&known)?;
    let sep = match (given.get("sep"), call.name) {
        (Some(sep), _) if sep.as_text() == Some("") => text_option("sep", Some(" ")),
        (Some(_), _) => given.passed("sep", "sep"),
        (None, "read.csv2") => text_option("sep", Some(";")),
        (None, "read.delim" | "read.delim2") => text_option("sep", Some("\t")),
        (None, _) => None,
    };
    // Unasked, `read.table` takes a header only if that lacks a name for the row names.
    let header = match given.flag("header")? {
        None if call.name == "read.table" => {
            has_unnamed_column(&call.item(&read(given.required("file")?, [sep.clone(), given.passed("skip", "skip")]))?)
        }
        header => header != Some(false),
    };
    let options = [
        sep,
        given.passed("dec", "decimal").or(text_option("decimal", call.name.ends_with('2').then_some(","))),
        Some(Arg::named("header", Expr::logical(header))),
        given.passed("skip", "skip"),
        given.passed("na.strings", "na"),
        given.passed("fileEncoding", "encoding").or(given.passed("encoding", "encoding")).map(without_mark),
    ];
    let checks_names = given.flag("check.names")? != Some(false);
    let first_column = match given.get("row.names") {
        None if call.name.starts_with("read.csv") => FirstColumn::Called(if checks_names { "X" } else { ROW_NAME }),
        None => FirstColumn::NamesRowsIfUnnamed,
        Some(first) if *first == Expr::number(1.0) => FirstColumn::NamesRows,
        Some(other) => return Err(given.refusal(Some("row.names"), other)),
    };
    let makes_factors = given.flag("stringsAsFactors")?.or(given.flag("as.is")?.map(|as_is| !as_is)) == Some(true);
    Columns { first_column, checks_names, makes_factors }.after(call, read(given.required("file")?, options))
}

fn has_unnamed_column(read: &Item) -> bool {
    read.report.notes.iter().any(|note| note.code == "row_names")
}

/// yhat takes the byte order mark off by itself.
fn without_mark(encoding: Arg) -> Arg {
    let plain = encoding.value.as_text().and_then(|name| name.strip_suffix("-BOM")).map(Expr::text);
    Arg { value: plain.unwrap_or(encoding.value), name: encoding.name }
}

fn read_delim(call: &Pasted) -> Result<Option<Expr>> {
    let params = ["file", "delim", "col_names", REST, "na", "skip", "show_col_types", "progress", "trim_ws"];
    let params: Vec<&str> = params.into_iter().filter(|param| *param != "delim" || call.name == "read_delim").collect();
    let known: Vec<&str> = params.iter().copied().filter(|param| *param != REST).collect();
    let given = call.matched(&params)?.only(&known)?;
    let (sep, decimal) = match call.name {
        "read_csv2" => (Some(";"), Some(",")),
        "read_tsv" => (Some("\t"), None),
        _ => (None, None),
    };
    let marks = [given.passed("delim", "sep").or(text_option("sep", sep)), text_option("decimal", decimal)];
    tidy_read(call, &given, given.required("file")?, marks)
}

fn read_excel(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["path", "sheet", "range", "col_names", "col_types", "na", "trim_ws", "skip", REST])?;
    let given = given.only(&["path", "sheet", "col_names", "na", "skip"])?;
    let sheet = given.passed("sheet", "sheet").unwrap_or(Arg::named("sheet", Expr::number(1.0)));
    tidy_read(call, &given, given.required("path")?, [Some(sheet), None])
}

fn tidy_read(call: &Pasted, given: &Matched, path: &Expr, own: [Option<Arg>; 2]) -> Result<Option<Expr>> {
    let header = Arg::named("header", Expr::logical(given.flag("col_names")? != Some(false)));
    let options = own.into_iter().chain([Some(header), given.passed("skip", "skip"), given.passed("na", "na")]);
    let columns = Columns { first_column: FirstColumn::Called("...1"), checks_names: false, makes_factors: false };
    columns.after(call, read(path, options))
}

/// How R's reader leaves the columns, where yhat's would differ. Later lines count on it, by name and by position.
#[derive(Clone, Copy)]
struct Columns {
    first_column: FirstColumn,
    checks_names: bool,
    makes_factors: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FirstColumn {
    /// Its name, if it has none in the file.
    Called(&'static str),
    NamesRows,
    NamesRowsIfUnnamed,
}

impl Columns {
    fn after(self, call: &Pasted, read: Expr) -> Result<Option<Expr>> {
        if call.is_whole {
            // So that the file is read once.
            call.line.sequel.replace(Some(Box::new(move |item| self.steps(item))));
            return Ok(Some(read));
        }
        let steps = self.steps(&call.item(&read)?);
        let frame = Frame { expr: read, keys: Vec::new() };
        call.gives(steps.into_iter().fold(frame, |frame, (verb, args)| frame.then(verb, args)))
    }

    /// The verbs that make R's columns from those that were read.
    fn steps(self, read: &Item) -> Vec<(&'static str, Vec<Arg>)> {
        let Object::Data(data) = &read.object else { return Vec::new() };
        let mut names: Vec<&str> = data.names().collect();
        let Some(&first) = names.first() else { return Vec::new() };
        let is_unnamed = has_unnamed_column(read);
        let was_left_out = is_unnamed && first != ROW_NAME;
        let mut steps = Vec::new();
        let mut renamings = Vec::new();
        match self.first_column {
            FirstColumn::Called(name) if was_left_out && !names.contains(&name) => {
                let all = Expr::binary(Op::Colon, Expr::name(first), Expr::name(names[names.len() - 1]));
                steps.push(("mutate", vec![Arg::named(name, Expr::call("row", None::<Expr>))]));
                steps.push(("select", vec![Expr::name(name).into(), all.into()]));
            }
            FirstColumn::Called(name) if is_unnamed && name != first && !names.contains(&name) => {
                renamings.push(Arg::named(name, Expr::name(first)));
            }
            FirstColumn::NamesRows | FirstColumn::NamesRowsIfUnnamed
                if !was_left_out && (is_unnamed || self.first_column == FirstColumn::NamesRows) =>
            {
                steps.push(("select", vec![Expr::unary(Op::Subtract, Expr::name(names.remove(0))).into()]));
            }
            _ => {}
        }
        let is_text = |name: &&&str| self.makes_factors && data.find(name).is_some_and(|it| it.kind() == Type::Text);
        let factor = |name: &&str| Arg::named(name, Expr::call("factor", [Expr::name(*name)]));
        steps.push(("mutate", names.iter().filter(is_text).map(factor).collect()));
        if self.checks_names {
            let mut taken: HashSet<String> = names.iter().map(|&name| name.into()).collect();
            for name in names.iter().filter(|name| syntactic(name) != **name) {
                let numbered = (1..).map(|number| format!("{}.{number}", syntactic(name)));
                let free = [syntactic(name)].into_iter().chain(numbered).find(|new| taken.insert(new.clone()));
                renamings.extend(free.map(|new| Arg::named(&new, Expr::name(*name))));
            }
        }
        steps.push(("rename", renamings));
        steps.retain(|(_, args)| !args.is_empty());
        steps
    }
}

/// A name as R's `make.names` leaves it.
fn syntactic(name: &str) -> String {
    const RESERVED: &str = "if else repeat while function for next break in TRUE FALSE NULL Inf NaN NA";
    let starts_well = match name.strip_prefix('.') {
        Some(rest) => !rest.starts_with(|c: char| c.is_ascii_digit()),
        None => name.starts_with(char::is_alphabetic),
    };
    let dotted = name.replace(|c: char| !c.is_alphabetic() && !c.is_ascii_digit() && c != '_', ".");
    let suffix = if RESERVED.split(' ').any(|word| word == name) { "." } else { "" };
    format!("{}{dotted}{suffix}", if starts_well { "" } else { "X" })
}

fn write(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "file", REST, "path", "sink", "row.names", "quote", "na", "overwrite"])?;
    let given = given.only(&["x", "file", "path", "sink", "row.names", "quote", "na", "overwrite"])?;
    if let Some(na) = given.get("na").filter(|na| na.as_text() != Some("")) {
        return Err(given.refusal(Some("na"), na));
    }
    let format = &call.name["write_".len()..];
    let path = given.get("file").or(given.get("path")).or(given.get("sink")).filter(|path| path.as_text() != Some(""));
    if let Some((path, name)) = path.and_then(|path| Some((path, call.constant(path)?.text(0)?)))
        && extension(Path::new(&name)) != format
    {
        return Err(error!("yhat takes the format from the name").hint(format!("end it in .{format}")).at(path.span));
    }
    if call.name == "write.csv" && given.flag("row.names")? != Some(false) {
        call.note(Note::info("no_row_names", "the file has no column of row names, where R's would"));
    }
    let path = path.cloned().unwrap_or(Expr::text("-"));
    let args = [path.into()].into_iter().chain(given.passed("overwrite", "overwrite"));
    Ok(Some(call.frame(given.required("x")?)?.asked("write", args)))
}

/// `data.frame(x, y = 2 * x, stringsAsFactors = FALSE)`.
fn data_frame(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&[REST, "stringsAsFactors", "check.names"])?;
    if let (Some(true), Some(flag)) = (given.flag("stringsAsFactors")?, given.get("stringsAsFactors")) {
        return Err(given.refusal(Some("stringsAsFactors"), flag).hint("text is a factor to every model"));
    }
    let named = |arg: &&Arg| match (&arg.name, arg.value.as_name()) {
        (None, Some(name)) if call.is_stored_value(name) => Arg::named(name, arg.value.clone()),
        _ => Arg::clone(arg),
    };
    Ok(Some(Expr::call("data.frame", given.rest.iter().map(named))).filter(|built| built != call.expr))
}

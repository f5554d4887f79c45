//! Reading a file in R as yhat read it. Where R has no sure way to, the values are written into the script.

use super::Script;
use super::expr::texts;
use crate::data::{Dataset, Values};
use crate::engine::DATA_CHANGED;
use crate::engine::args::Args;
use crate::engine::files::extension;
use crate::error::Result;
use crate::lang::{Node, quote_text};
use crate::report::{Cell, Report};

/// The notes of reading that R can follow, given the separator, the decimal mark, the first line and the rows.
const FOLLOWED: [&str; 11] = [
    DATA_CHANGED,
    "separator",
    "decimal_mark",
    "title_rows",
    "units_row",
    "totals_row",
    "footnote",
    "header",
    "column_names",
    "row_names",
    "similar_levels",
];
/// Those that it can follow in a file of any other format.
const FOLLOWED_ELSEWHERE: [&str; 4] = [DATA_CHANGED, "sheets", "value_labels", "similar_levels"];

/// R's code to read `FILE` for each extension of a format that is not text.
const READERS: [(&str, &str); 6] = [
    ("xlsx", "readxl::read_excel(FILE, sheet = SHEET, na = c(\"\", \"NA\"), guess_max = 1048576)"),
    ("rds", "readRDS(FILE)"),
    ("dta", "haven::as_factor(haven::read_dta(FILE))"),
    ("parquet", "arrow::read_parquet(FILE)"),
    ("arrow", "arrow::read_feather(FILE)"),
    ("feather", "arrow::read_feather(FILE)"),
];

pub fn read(script: &mut Script, args: &Args, data: &Dataset, report: &Report, frame: &str) -> Result<()> {
    let path = args.path()?;
    let file = quote_text(&path.to_string_lossy());
    let notes_among = |codes: &[&str]| report.notes.iter().all(|note| codes.contains(&note.code));
    // Dates are written in too many ways to pass on.
    let is_plain = path.is_file() && !data.columns.iter().any(|column| matches!(column.values, Values::Date(_)));
    let code = match READERS.iter().find(|reader| reader.0 == extension(&path)) {
        _ if !is_plain => None,
        _ if report.stat_named("separator").is_some() => {
            notes_among(&FOLLOWED).then(|| delimited(args, &file, data, report)).transpose()?.flatten()
        }
        Some((_, reader))
            if notes_among(&FOLLOWED_ELSEWHERE) && ["skip", "header", "na"].iter().all(|o| args.get(o).is_none()) =>
        {
            let sheet = match args.get("sheet").map(|sheet| &sheet.node) {
                Some(Node::Number(number)) => number.to_string(),
                _ => args.text("sheet")?.map_or("1".into(), |name| quote_text(&name)),
            };
            let reader: Vec<String> = reader.split("FILE").map(|part| part.replace("SHEET", &sheet)).collect();
            Some(format!("plain_frame({})", reader.join(&file)))
        }
        _ => None,
    };
    let Some(code) = code else {
        script.comment("R would not read this file as yhat did, so here are the values that yhat found in it.");
        return script.write_out(frame, data);
    };
    let (rows, columns) = (data.rows(), data.columns.len());
    let missing: usize = data.columns.iter().map(|column| column.values.count_missing()).sum();
    script.wrap(&format!("{frame} <- {code}"));
    script.wrap(&format!("names({frame}) <- {}", texts(data.names())));
    script.lines.push(format!("stopifnot(dim({frame}) == c({rows}, {columns}), sum(is.na({frame})) == {missing})"));
    Ok(())
}

fn delimited(args: &Args, file: &str, data: &Dataset, report: &Report) -> Result<Option<String>> {
    let stat = |name| report.stat_named(name).map_or(Cell::Missing, |stat| stat.value.clone());
    let Cell::Text(separator) = stat("separator") else { return Ok(None) };
    let has_note = |code| report.notes.iter().any(|note| note.code == code);
    let decimal = args.text("decimal")?.unwrap_or(if has_note("decimal_mark") { "," } else { "." }.into());
    // Only a first column that numbers the rows can have been left out.
    let left_out = (stat("cells_in_a_row").number() as usize).saturating_sub(data.columns.len());
    let class = |values: &Values| if values.as_labels().is_some() { "\"character\"" } else { "NA" };
    let classes =
        std::iter::repeat_n("\"NULL\"", left_out).chain(data.columns.iter().map(|column| class(&column.values)));
    let missing = args.read("na", |scope, texts| scope.texts(texts))?.unwrap_or_default();
    let encoding = args
        .text("encoding")?
        .map_or("encoding = \"UTF-8\"".into(), |name| format!("fileEncoding = {}", quote_text(&name)));
    Ok(Some(format!(
        "read.table({file}, sep = {}, dec = {}, skip = {}, nrows = {}, quote = \"\\\"\", comment.char = \"\", \
         strip.white = TRUE, na.strings = {}, colClasses = c({}), {encoding})",
        quote_text(&separator),
        quote_text(&decimal),
        stat("lines_before_data").number(),
        data.rows(),
        texts(["", "NA"].into_iter().chain(missing.iter().map(String::as_str))),
        classes.collect::<Vec<_>>().join(", "),
    )))
}

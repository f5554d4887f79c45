//! Functions of text. Each runs once for each distinct value.

use regex::Regex;

use super::distinct::Distinct;
use super::functions::{Function, function};
use super::pattern::{self, Replacement, Syntax};
use super::sprintf::sprintf;
use super::{Call, Scope};
use crate::data::{Labels, Rows, Values};
use crate::error::Result;
use crate::lang::Expr;

const SUB: &str = "pattern, replacement, x, ignore.case, perl, fixed";

pub const FUNCTIONS: &[Function] = &[
    function("tolower", "x", "The text in small letters", |scope, call| changed(scope, call, str::to_lowercase)),
    function("toupper", "x", "The text in capitals", |scope, call| changed(scope, call, capitals)),
    function("trimws", "x, which", "The text without spaces at \"both\" ends, the \"left\" or the \"right\"", trimws),
    function("nchar", "x", "The number of characters", |scope, call| {
        subject(scope, call)?.numbers(|x| Some(x.text(0)?.chars().count() as f64)).map(Values::Number)
    }),
    function("substr", "x, start, stop", "The characters from start to stop, counted from 1", substr),
    function("substring", "text, first, last", "The characters from first to last, or to the end", substr),
    function("grepl", "pattern, x, ignore.case, perl, fixed", "Whether the text has a match for the pattern", grepl),
    function("sub", SUB, r#"Replaces the first match; "\\1" stands for its first ( )"#, |s, c| replace(s, c, false)),
    function("gsub", SUB, r#"Replaces every match; "\\1" stands for its first ( )"#, |s, c| replace(s, c, true)),
    function("startsWith", "x, prefix", "Whether the text starts so", |scope, call| {
        pair(scope, call, "prefix")?.logicals(|x| Some(x.text(0)?.starts_with(x.text(1)?)))
    }),
    function("endsWith", "x, suffix", "Whether the text ends so", |scope, call| {
        pair(scope, call, "suffix")?.logicals(|x| Some(x.text(0)?.ends_with(x.text(1)?)))
    }),
    function("paste", "..., sep, collapse", "Joins values as text, with a space or sep between", |s, c| {
        paste(s, c, " ")
    }),
    function("sprintf", "fmt, ...", "Writes values into a text, at codes such as %s, %03d and %.2f", sprintf),
    function("paste0", "..., collapse", "Joins values as text, with nothing between", |scope, call| {
        paste(scope, call, "")
    }),
    function("str_detect", "string, pattern", "As grepl, but missing for missing text", |scope, call| {
        let (pattern, _) = compiled(scope, call)?;
        subject(scope, call)?.logicals(|x| Some(pattern.is_match(x.text(0)?)))
    }),
    function("str_extract", "string, pattern", "The first match for the pattern", |scope, call| {
        let (pattern, _) = compiled(scope, call)?;
        subject(scope, call)?.texts(|x| Some(pattern.find(x.text(0)?)?.as_str().into())).map(Values::Text)
    }),
    function("str_replace", "string, pattern, replacement", "As sub", |scope, call| replace(scope, call, false)),
    function("str_replace_all", "string, pattern, replacement", "As gsub", |scope, call| replace(scope, call, true)),
    function("str_remove", "string, pattern", "Takes out the first match", |scope, call| replace(scope, call, false)),
    function("str_remove_all", "string, pattern", "Takes out every match", |scope, call| replace(scope, call, true)),
    function("str_squish", "string", "The text trimmed, with one space between its words", |scope, call| {
        changed(scope, call, |text| text.split_whitespace().collect::<Vec<_>>().join(" "))
    }),
    function("str_to_title", "string", "The text with a capital at the start of each word", |scope, call| {
        changed(scope, call, title_case)
    }),
];

/// Empty text is missing, as it is in a file.
pub fn without_blanks(values: Values) -> Values {
    match values {
        Values::Text(labels) if labels.levels.iter().any(String::is_empty) => {
            let filled = labels.levels.iter().filter(|level| !level.is_empty()).cloned().collect::<Vec<_>>();
            Values::Text(labels.recode(filled.into()))
        }
        other => other,
    }
}

/// The values of `expr` as text. From one function of text to the next it may be empty, so that its length is 0.
fn text_of(scope: &Scope, expr: &Expr) -> Result<Values> {
    let values = match Function::of(expr).filter(|function| function.is_in(FUNCTIONS)) {
        Some(function) => function.run(scope, expr).map_err(|error| error.at(expr.span))?,
        None => scope.labelled(expr)?,
    };
    values.try_to_labels(scope.progress).map(Values::Text)
}

/// The text that a function works on, which base R and stringr call by different names.
fn subject_text(scope: &Scope, call: &Call) -> Result<Values> {
    let param = Function::of(call.expr).map(Function::params).unwrap_or_default();
    text_of(scope, call.required(param.into_iter().find(|param| matches!(*param, "string" | "text")).unwrap_or("x"))?)
}

fn subject<'a>(scope: &Scope<'a>, call: &Call) -> Result<Distinct<'a>> {
    Distinct::new(scope, vec![subject_text(scope, call)?])
}

fn pair<'a>(scope: &Scope<'a>, call: &Call, other: &str) -> Result<Distinct<'a>> {
    Distinct::new(scope, vec![subject_text(scope, call)?, text_of(scope, call.required(other)?)?])
}

fn changed(scope: &Scope, call: &Call, change: impl Fn(&str) -> String + Sync) -> Result<Values> {
    subject(scope, call)?.texts(|x| x.text(0).map(&change)).map(Values::Text)
}

/// As in R, a letter whose capital is two letters, such as ß, stays as it is.
fn capitals(text: &str) -> String {
    let capital = |c: char| Some(c.to_uppercase()).filter(|all| all.len() == 1).and_then(|mut all| all.next());
    if text.is_ascii() { text.to_ascii_uppercase() } else { text.chars().map(|c| capital(c).unwrap_or(c)).collect() }
}

fn title_case(text: &str) -> String {
    let is_break = |c: char| !c.is_alphanumeric() && !"'’_.".contains(c);
    let title = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        capitals(first) + &rest.to_lowercase()
    };
    text.split_inclusive(is_break).map(title).collect()
}

fn trimws(scope: &Scope, call: &Call) -> Result<Values> {
    let trim = match scope.choice(call, "which", &["both", "left", "right"])? {
        "left" => str::trim_start,
        "right" => str::trim_end,
        _ => str::trim,
    };
    changed(scope, call, |text| trim(text).into())
}

fn substr(scope: &Scope, call: &Call) -> Result<Values> {
    let (start, stop) = match call.name {
        "substr" => (call.required("start")?, Some(call.required("stop")?)),
        _ => (call.required("first")?, call.get("last")),
    };
    let stop = stop.map_or(Ok(f64::INFINITY.into()), |stop| scope.numbers(stop).map(Values::Number))?;
    let distinct = Distinct::new(scope, vec![subject_text(scope, call)?, Values::Number(scope.numbers(start)?), stop])?;
    let part = distinct.texts(|x| {
        let before = (x.number(1)? as usize).saturating_sub(1);
        Some(x.text(0)?.chars().take(x.number(2)? as usize).skip(before).collect())
    });
    part.map(Values::Text)
}

fn compiled(scope: &Scope, call: &Call) -> Result<(Regex, Syntax)> {
    let syntax = match (scope.flag_or(call, "fixed", false)?, scope.flag_or(call, "perl", false)?) {
        (true, _) => Syntax::Fixed,
        (_, false) if !call.name.starts_with("str_") => Syntax::Extended,
        _ => Syntax::Perl,
    };
    let given = call.required("pattern")?;
    let pattern = pattern::compile(&scope.single_text(given)?, syntax, scope.flag_or(call, "ignore.case", false)?);
    Ok((pattern.map_err(|error| error.at(given.span))?, syntax))
}

fn grepl(scope: &Scope, call: &Call) -> Result<Values> {
    let (pattern, _) = compiled(scope, call)?;
    subject(scope, call)?.logicals(|x| Some(x.text(0).is_some_and(|text| pattern.is_match(text))))
}

fn replace(scope: &Scope, call: &Call, every: bool) -> Result<Values> {
    let (pattern, syntax) = compiled(scope, call)?;
    let nothing = Expr::text("");
    let given = if call.name.starts_with("str_remove") { &nothing } else { call.required("replacement")? };
    // A missing replacement makes the text that matches missing.
    if scope.eval(given)?.is_all_missing() {
        let unmatched = subject(scope, call)?.texts(|x| x.text(0).filter(|x| !pattern.is_match(x)).map(String::from));
        return unmatched.map(Values::Text);
    }
    let replacement = Replacement::new(&scope.single_text(given)?, &pattern, syntax);
    let replacement = replacement.map_err(|error| error.at(given.span))?;
    changed(scope, call, |text| replacement.apply(&pattern, text, every))
}

fn paste(scope: &Scope, call: &Call, separator: &str) -> Result<Values> {
    let separator = call.optional("sep", |sep| scope.single_text(sep))?.unwrap_or(separator.into());
    let parts =
        call.unnamed(&["sep", "collapse"])?.into_iter().map(|part| text_of(scope, part)).collect::<Result<Vec<_>>>()?;
    let count = parts.len();
    let joined: Labels = Distinct::new(scope, parts)?.texts(|x| {
        let mut joined = String::new();
        for part in 0..count {
            joined.push_str(if part == 0 { "" } else { &separator });
            joined.push_str(x.text(part).unwrap_or("NA"));
        }
        Some(joined)
    })?;
    let rows = Rows::All(joined.codes.len());
    Ok(match call.optional("collapse", |between| scope.single_text(between))? {
        Some(between) => Vec::from_iter(rows.iter().filter_map(|row| joined.get(row))).join(&between).as_str().into(),
        None => Values::Text(joined.used_in(&rows)),
    })
}

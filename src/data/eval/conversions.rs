//! Functions that change the type of values, and the note on those that a conversion loses.

use super::distinct::Distinct;
use super::functions::{Function, function};
use super::math::combine;
use super::{Call, Scope, missing_at};
use crate::data::read::parse_number;
use crate::data::{Labels, Numbers, Values};
use crate::error;
use crate::error::{Result, counted};
use crate::report::Note;

pub const FUNCTIONS: &[Function] = &[
    function("as.numeric", "x", "Text as numbers; a factor of numbers gives those numbers", as_numeric),
    function("as.integer", "x", "Numbers without their fractions; a factor gives its levels' positions", as_integer),
    function("as.character", "x", "The values as text", |scope, call| {
        let labels = scope.labelled(call.required("x")?)?.try_to_labels(scope.progress)?;
        Ok(Values::Text(labels.with_order(false)))
    }),
    function("as.logical", "x", "TRUE for \"TRUE\", \"true\", \"T\" and numbers other than 0", as_logical),
    function("parse_number", "x, locale", "The first number in a text, as in \"about 1,200 kg\"", first_numbers),
    function("I", "x", "The values as they are, so that a formula takes + and ^ for arithmetic", |scope, call| {
        scope.argument(call, "x")
    }),
];

/// Converts each distinct text, and notes those for which `convert` has no answer.
pub fn from_text(
    scope: &Scope,
    call: &Call,
    texts: &Values,
    reason: &str,
    convert: impl Fn(&str) -> Option<f64> + Sync,
) -> Result<Numbers> {
    let labels = Values::Text(texts.try_to_labels(scope.progress)?);
    let numbers = Distinct::new(scope, vec![labels])?.numbers(|x| convert(x.text(0)?))?;
    note_lost(scope, call, texts, &Values::Number(numbers.clone()), reason);
    Ok(numbers)
}

/// Adds a note when a conversion turns present values into missing ones.
pub fn note_lost(scope: &Scope, call: &Call, before: &Values, after: &Values, reason: &str) {
    let lost = after.count_missing().saturating_sub(before.count_missing());
    let is_lost = |&row: &usize| missing_at(after, row) && !before.is_missing(row);
    if let Some(first) = (lost > 0).then(|| (0..before.len()).find(is_lost)).flatten() {
        let text = before.text(first).unwrap_or_default();
        note_missing(
            scope,
            call,
            lost,
            &format!("\"{text}\" {reason}"),
            (before.len() == scope.rows()).then_some(first),
        );
    }
}

/// Says that `count` values were made missing, and `why` for the first, which is at `position` among the rows.
pub fn note_missing(scope: &Scope, call: &Call, count: usize, why: &str, position: Option<usize>) {
    let row = position.filter(|_| scope.data.is_some());
    let place = row.map_or(String::new(), |position| format!(" (row {})", scope.row_number(position)));
    let message = format!("{} made {} missing: {why}{place}", call.name, counted(count, "value"));
    scope.note(Note::warning("made_missing", message));
}

/// Whether `as.numeric` gives the positions of a factor's levels, since none of them is a number.
pub fn gives_codes(factor: &Labels) -> bool {
    factor.levels.iter().all(|level| parse_number(level).is_none_or(f64::is_nan))
}

/// The position of each row's level, from 1.
pub fn codes(factor: &Labels) -> Numbers {
    factor.spread(&(1..=factor.levels.len()).map(|code| code as f64).collect::<Vec<_>>())
}

fn to_numbers(scope: &Scope, call: &Call, values: &Values) -> Result<Numbers> {
    values.as_numbers().cloned().map_or_else(|| from_text(scope, call, values, "is not a number", parse_number), Ok)
}

/// A factor of numbers gives those numbers, not its codes as in R.
fn as_numeric(scope: &Scope, call: &Call) -> Result<Values> {
    Ok(Values::Number(match scope.argument(call, "x")? {
        Values::Factor(factor) if gives_codes(&factor) => codes(&factor),
        values => to_numbers(scope, call, &values)?,
    }))
}

fn as_integer(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.argument(call, "x")?;
    let Values::Factor(factor) = &values else {
        return combine(scope, [&to_numbers(scope, call, &values)?], |[x]| x.trunc() + 0.0).map(Values::Number);
    };
    if !gives_codes(factor) && !scope.has_new_rows() {
        let message = format!("{} gives the levels' positions; as.numeric gives the numbers in them", call.expr);
        scope.note(Note::warning("level_positions", message));
    }
    Ok(Values::Number(codes(factor)))
}

fn as_logical(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.argument(call, "x")?;
    let truth = |text: &str| match text {
        "TRUE" | "True" | "true" | "T" => Some(1.0),
        "FALSE" | "False" | "false" | "F" => Some(0.0),
        _ => None,
    };
    Ok(Values::Logical(match values.as_numbers() {
        Some(numbers) => combine(scope, [numbers], |[x]| if x.is_nan() { x } else { f64::from(x != 0.0) })?,
        None => from_text(scope, call, &values, "is neither TRUE nor FALSE", truth)?,
    }))
}

/// The marks before a number's fraction, and between its thousands.
#[derive(Clone, Copy)]
struct Marks {
    decimal: char,
    grouping: char,
}

/// readr's `locale(decimal_mark = ",", grouping_mark = ".")`, where each mark implies the other.
fn marks(scope: &Scope, call: &Call) -> Result<Marks> {
    let Some(locale) = call.get("locale") else { return Ok(Marks { decimal: '.', grouping: ',' }) };
    let wrong = || error!("`locale` should be like locale(decimal_mark = \",\")").at(locale.span);
    locale.as_call("locale").ok_or_else(wrong)?;
    let locale = Call::new(locale, &["decimal_mark", "grouping_mark"])?;
    let mark = |param| locale.optional(param, |mark| scope.single_text(mark)?.parse::<char>().map_err(|_| wrong()));
    let grouping = mark("grouping_mark")?;
    let decimal = mark("decimal_mark")?.unwrap_or(if grouping == Some('.') { ',' } else { '.' });
    let grouping = grouping.unwrap_or(if decimal == ',' { '.' } else { ',' });
    if decimal == grouping || !".,".contains(decimal) { Err(wrong()) } else { Ok(Marks { decimal, grouping }) }
}

fn first_numbers(scope: &Scope, call: &Call) -> Result<Values> {
    let values = scope.argument(call, "x")?;
    let marks = marks(scope, call)?;
    if let Values::Number(_) = values {
        return Ok(values);
    }
    let reason = format!("holds no number with the decimal mark \"{}\"", marks.decimal);
    from_text(scope, call, &values, &reason, |text| first_number(text, marks)).map(Values::Number)
}

/// readr drops every grouping mark, and so reads "12,5" as 125. Here marks that do not set thousands apart give none.
fn first_number(text: &str, Marks { decimal, grouping }: Marks) -> Option<f64> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    fn digits_after(mark: char, text: &str) -> Option<(&str, &str)> {
        text.strip_prefix(mark).map(digits).filter(|(found, _)| !found.is_empty())
    }
    let start = text.find(|c: char| c.is_ascii_digit())?;
    let (before, number) = text.split_at(text[..start].strip_suffix(decimal).map_or(start, str::len));
    let (whole, mut rest) = digits(number);
    let mut plain = String::from(if before.ends_with(['-', '−']) { "-" } else { "" }) + whole;
    let mut last_group = 3;
    while let Some((group, after)) = digits_after(grouping, rest) {
        // India's lakhs have groups of two before the last.
        if !(2..=3).contains(&group.len()) || whole.len() > 3 || whole.starts_with('0') {
            return None;
        }
        plain += group;
        (last_group, rest) = (group.len(), after);
    }
    if let Some((fraction, after)) = digits_after(decimal, rest) {
        plain.extend([".", fraction]);
        rest = after;
    }
    if last_group != 3 || digits_after(grouping, rest).is_some() {
        return None;
    }
    if rest.starts_with(['e', 'E']) {
        plain += rest;
    }
    fast_float2::parse_partial(&plain).ok().map(|(number, _)| number)
}

//! `sprintf`, which writes values into a text by the codes of C.

use std::sync::LazyLock;

use regex::Regex;

use super::distinct::{Combination, Distinct};
use super::intervals::general_text;
use super::{Call, Scope};
use crate::data::Values;
use crate::error;
use crate::error::{Result, counted};

/// A code's flags, width, precision and letter, or else a `%` that starts no code.
static CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%([-+ 0]*)([0-9]{0,3})(?:\.([0-9]{0,2}))?([sdifeg%])|%").expect("a valid pattern"));

struct Code {
    /// The plain text between the previous code and this one.
    before: String,
    flags: String,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

pub fn sprintf(scope: &Scope, call: &Call) -> Result<Values> {
    let given = call.required("fmt")?;
    let (codes, after) = parse(&scope.single_text(given)?).map_err(|error| error.at(given.span))?;
    let exprs = call.unnamed(&["fmt"])?;
    if exprs.len() != codes.len() {
        let (codes, values) = (counted(codes.len(), "code"), counted(exprs.len(), "value"));
        return Err(error!("the format has {codes} for {values}").at(given.span));
    }
    let mut parts = Vec::new();
    for (code, expr) in codes.iter().zip(exprs) {
        parts.push(match code.letter {
            's' => Values::Text(scope.labelled(expr)?.try_to_labels(scope.progress)?),
            letter => {
                let numbers = scope.require_numbers(expr, &scope.defined(expr)?)?;
                if matches!(letter, 'd' | 'i') && numbers.iter().any(|number| number.fract().abs() > 0.0) {
                    let error = error!("%{letter} takes whole numbers, and `{expr}` has others");
                    return Err(error.hint("%.0f rounds them").at(expr.span));
                }
                Values::Number(numbers)
            }
        });
    }
    let written = |values: Combination| {
        let each = codes.iter().enumerate().map(|(part, code)| code.before.clone() + &code.write(values, part));
        Some(each.collect::<String>() + &after)
    };
    Distinct::new(scope, parts)?.texts(written).map(Values::Text)
}

/// The codes of a format, and the text after the last.
fn parse(format: &str) -> Result<(Vec<Code>, String)> {
    let mut codes = Vec::new();
    let mut plain = String::new();
    let mut end = 0;
    for found in CODE.captures_iter(format) {
        let whole = found.get(0).map_or(0..0, |whole| whole.range());
        let piece = |group: usize| found.get(group).map(|piece| piece.as_str());
        plain += &format[end..whole.start];
        end = whole.end;
        match piece(4).and_then(|letter| letter.chars().next()) {
            Some('%') => plain.push('%'),
            Some(letter) => codes.push(Code {
                before: std::mem::take(&mut plain),
                flags: piece(1).unwrap_or_default().into(),
                width: piece(2).and_then(|width| width.parse().ok()).unwrap_or(0),
                precision: piece(3).map(|digits| digits.parse().unwrap_or(0)),
                letter,
            }),
            None => {
                let error = error!("the format has no code at `{}`", &format[whole.start..]);
                return Err(error.hint("the codes are %s %d %f %e %g, as in %03d or %.2f, and %% is the sign itself"));
            }
        }
    }
    Ok((codes, plain + &format[end..]))
}

impl Code {
    fn write(&self, values: Combination, part: usize) -> String {
        let has = |flag: char| self.flags.contains(flag);
        let width = self.width;
        let text = match (self.letter, values.number(part)) {
            ('s', _) => values.text(part).unwrap_or("NA").chars().take(self.precision.unwrap_or(usize::MAX)).collect(),
            (_, None) => "NA".into(),
            (_, Some(number)) => {
                let sign = [("-", number < 0.0), ("+", has('+')), (" ", has(' '))].into_iter().find(|sign| sign.1);
                let (sign, digits) = (sign.map_or("", |sign| sign.0), self.digits(number.abs()));
                let filled = if has('0') && !has('-') && number.is_finite() { width } else { 0 };
                format!("{sign}{digits:0>least$}", least = filled.saturating_sub(sign.len()))
            }
        };
        if has('-') { format!("{text:<width$}") } else { format!("{text:>width$}") }
    }

    fn digits(&self, size: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        match self.letter {
            _ if size.is_infinite() => "Inf".into(),
            'f' => format!("{size:.precision$}"),
            'g' => general_text(size, precision.max(1)),
            'e' => {
                let scientific = format!("{size:.precision$e}");
                let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
                format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
            }
            _ => format!("{size:0least$.0}", least = self.precision.unwrap_or(0)),
        }
    }
}

//! The one evaluator: it serves `mutate`, `filter`, the terms of formulas and, through a [`Tape`], derivatives.

mod aggregates;
mod arguments;
mod calendar;
mod call;
mod conversions;
mod dates;
mod distinct;
mod each_group;
mod factors;
mod freeze;
mod functions;
mod intervals;
mod math;
mod operators;
mod pattern;
mod positions;
mod recoding;
mod schema;
mod sprintf;
mod tape;
mod text;
mod vectors;
mod windows;

use std::sync::{Arc, Mutex, PoisonError};

use chrono::Month;

pub use aggregates::audpc_span_note;
pub use call::{Call, REST, match_arguments};
pub use each_group::takes_whole_columns;
pub use functions::{
    Function, TOPICS, function_names, is_by_group, is_choice, is_summary, is_text_function, is_window, makes_factor,
};
pub use tape::Tape;
pub use windows::InSeries;

use super::passes::tabulate;
use super::read::stray_cell;
use super::{Column, Dataset, Groups, Labels, Numbers, Rows, StoredColumn, Values};
use crate::error::{Error, Result, counted};
use crate::lang::{Expr, Node};
use crate::num::memory;
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

/// The NaN that stands for an undefined result, such as `log(-1)`. Any other NaN is a missing value. Keeping the two
/// apart lets a model drop rows that are missing, and stop at rows that are undefined.
const UNDEFINED: f64 = f64::from_bits(0x7ff8_0000_0000_0bad);

/// How many more vectors must fit in memory before one is worked on: a result, and what it is made from.
const WORKING_COPIES: usize = 3;

fn is_undefined(value: f64) -> bool {
    value.to_bits() == UNDEFINED.to_bits()
}

/// Neither a model nor a column takes such a value, whereas both take a missing one.
pub(super) fn is_infinite_or_undefined(value: f64) -> bool {
    value.is_infinite() | is_undefined(value)
}

fn is_missing(value: f64) -> bool {
    value.is_nan() && !is_undefined(value)
}

/// What an expression can reach beyond its dataset.
pub trait Environment: Send + Sync {
    /// A stored number, text or vector.
    fn stored(&self, name: &str) -> Option<Values>;

    /// The value of `r$name`, or of a call that is not the evaluator's own, such as `fitted(m)`.
    fn result(&self, expr: &Expr, scope: &Scope) -> Result<Values>;

    /// The data whose rows give `lag` and its kin their values, if that is settled.
    fn series(&self) -> Option<&Dataset> {
        None
    }
}

/// Where expressions are evaluated. A result has one value, or one for each row.
pub struct Scope<'a> {
    pub data: Option<&'a Dataset>,
    pub environment: &'a dyn Environment,
    pub progress: &'a Progress,
    /// With groups, `mean(x)` gives each row the mean of its group.
    pub groups: Option<&'a Groups>,
    /// The data of the model whose terms are being evaluated.
    fitted_to: Option<&'a Dataset>,
    notes: Mutex<Vec<Note>>,
}

impl<'a> Scope<'a> {
    pub fn new(data: Option<&'a Dataset>, environment: &'a dyn Environment, progress: &'a Progress) -> Self {
        Scope { data, environment, progress, groups: None, fitted_to: None, notes: Mutex::default() }
    }

    pub fn grouped(self, groups: Option<&'a Groups>) -> Self {
        Scope { groups, ..self }
    }

    pub fn fitted_to(self, data: &'a Dataset) -> Self {
        Scope { fitted_to: Some(data), ..self }
    }

    /// Whether a model's terms are being evaluated on other data than its own.
    fn has_new_rows(&self) -> bool {
        self.data.zip(self.fitted_to).is_some_and(|(data, fitted)| !std::ptr::eq(data, fitted))
    }

    pub fn rows(&self) -> usize {
        self.data.map_or(1, Dataset::rows)
    }

    pub fn note(&self, note: Note) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// The notes from evaluation since the last call.
    pub fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn eval(&self, expr: &Expr) -> Result<Values> {
        self.progress.check()?;
        match &expr.node {
            _ if self.groups.is_some() && self.needs_each_group(expr) => self.group_by_group(expr, false),
            Node::Number(value) => Ok((*value).into()),
            Node::Text(text) => Ok(text.as_str().into()),
            Node::Logical(value) => Ok(Values::logicals([*value])),
            Node::Missing => Ok(Values::Logical(Arc::new(vec![f64::NAN]))),
            Node::Name(name) => self.lookup(name),
            Node::Brackets(inner) => self.eval(inner),
            Node::Unary(op, inner) => operators::unary(self, *op, inner),
            Node::Binary(op, left, right) => operators::binary(self, *op, left, right),
            Node::Call(name, _) if let Some(function) = Function::named(name) => match function.reach {
                functions::Reach::Window => self.window(function, expr),
                _ if function.is_in(text::FUNCTIONS) => function.run(self, expr).map(text::without_blanks),
                _ => function.run(self, expr),
            },
            Node::Call(..) | Node::Member(..) => self.environment.result(expr, self),
        }
        .and_then(|values| memory::require_values(values.len(), WORKING_COPIES).map(|()| values))
        .map_err(|error| error.at(expr.span))
    }

    fn lookup(&self, name: &str) -> Result<Values> {
        match (self.column_named(name), self.data) {
            (Some(column), _) => Ok(self.use_column(column.load(self.progress)?).values.clone()),
            (None, _) if let Some(values) = self.constant(name) => Ok(values),
            (None, Some(data)) => Err(Error::unknown("column", name, data.names())),
            (None, None) => {
                Err(error!("there is no value `{name}`, and no data is open").hint("read(\"file.csv\") opens some"))
            }
        }
    }

    fn constant(&self, name: &str) -> Option<Values> {
        let months = |letters: usize| {
            let names = (1..=12_u8).filter_map(|month| Month::try_from(month).ok()).map(|month| month.name());
            Values::Text(names.map(|name| Some(name.get(..letters).unwrap_or(name))).collect())
        };
        self.environment.stored(name).or_else(|| match name {
            "pi" => Some(std::f64::consts::PI.into()),
            "month.abb" => Some(months(3)),
            "month.name" => Some(months(usize::MAX)),
            _ => None,
        })
    }

    /// The column that a name means. One that differs in case gives way to a stored value of exactly that name.
    pub fn column_named(&self, name: &str) -> Option<&'a StoredColumn> {
        self.data?.find(name).filter(|column| column.name() == name || self.constant(name).is_none())
    }

    /// The column that a name means, once an expression with that name has been evaluated.
    pub fn evaluated_column(&self, name: &str) -> Option<&'a Column> {
        self.column_named(name)?.loaded()
    }

    /// The values of `expr`, one for each row.
    pub fn column(&self, expr: &Expr) -> Result<Values> {
        let values = self.eval(expr)?;
        let length = values.len();
        // A vector as long as every group gives each group its values.
        if let Some(groups) = self.groups.filter(|_| length != 1 && length != self.rows())
            && (0..groups.len()).all(|group| groups.rows_of(group).len() == length)
        {
            let positions = windows::positions(self, self.rows())?;
            return values.gather(self.rows(), self.progress, |row| positions[row] as usize - 1);
        }
        broadcast(values, self.rows()).map_err(|error| error.within(format_args!("`{expr}`")).at(expr.span))
    }

    /// The values of `expr`, one for each row, as labels in no order.
    pub fn labels(&self, expr: &Expr) -> Result<Labels> {
        let values = self.column(expr)?;
        self.require_distinct_codes(expr, &values)?;
        values.try_to_labels(self.progress)
    }

    pub fn numbers(&self, expr: &Expr) -> Result<Numbers> {
        self.require_numbers(expr, &self.eval(expr)?)
    }

    /// The numbers of `expr`, one for each row.
    pub fn number_column(&self, expr: &Expr) -> Result<Numbers> {
        self.require_numbers(expr, &self.column(expr)?)
    }

    pub fn require_numbers(&self, expr: &Expr, values: &Values) -> Result<Numbers> {
        self.refuse_stray_cell(expr, values)?;
        let not_numbers = || error!("`{expr}` is {}, where numbers are needed", values.type_phrase()).at(expr.span);
        values.as_numbers().cloned().ok_or_else(not_numbers)
    }

    /// Stops at a text column that would be numbers but for a few cells.
    pub fn refuse_stray_cell(&self, expr: &Expr, values: &Values) -> Result<()> {
        let (Values::Text(labels), Some(_)) = (values, expr.as_name().and_then(|name| self.column_named(name))) else {
            return Ok(());
        };
        let Some(position) = stray_cell(labels, self.progress) else { return self.progress.check() };
        let row = self.row_number(position);
        let cell = labels.get(position).unwrap_or_default();
        let hint = format!(
            "mutate({expr} = as.numeric({expr})) makes such cells missing; factor({expr}) treats all as labels"
        );
        Err(error!("`{expr}` is mostly numbers, but row {row} holds \"{cell}\"").hint(hint).at(expr.span))
    }

    /// A single number that is present.
    pub fn number(&self, expr: &Expr) -> Result<f64> {
        match self.numbers(expr)?[..] {
            [value] if !value.is_nan() => Ok(value),
            _ => Err(error!("`{expr}` should be a single number").at(expr.span)),
        }
    }

    /// Texts that are all present.
    pub fn texts(&self, expr: &Expr) -> Result<Vec<String>> {
        let values = self.eval(expr)?;
        let texts: Option<_> = tabulate(values.len(), self.progress, |i| values.text(i))?.into_iter().collect();
        texts.ok_or_else(|| error!("`{expr}` should have no missing value").at(expr.span))
    }

    pub fn flag(&self, expr: &Expr) -> Result<bool> {
        match expr.as_name() {
            Some("T") => Ok(true),
            Some("F") => Ok(false),
            _ => match self.eval(expr) {
                Ok(Values::Logical(values)) if matches!(values[..], [0.0 | 1.0]) => Ok(values[0] == 1.0),
                _ => self.progress.check().and(Err(error!("`{expr}` should be TRUE or FALSE").at(expr.span))),
            },
        }
    }

    /// 1, 0 or NaN for each row.
    pub fn condition(&self, expr: &Expr) -> Result<Numbers> {
        let Values::Logical(values) = self.column(expr)? else {
            return Err(error!("`{expr}` is not a condition").hint("compare it, as in `x > 0`").at(expr.span));
        };
        self.refuse(expr, &values, &Rows::All(values.len()), is_undefined)?;
        Ok(values)
    }

    /// Stops if any of `rows` is infinite or undefined.
    pub fn require_finite(&self, expr: &Expr, values: &[f64], rows: &Rows) -> Result<()> {
        self.refuse(expr, values, rows, is_infinite_or_undefined)
    }

    pub fn require_defined(&self, expr: &Expr, values: &[f64]) -> Result<()> {
        self.refuse(expr, values, &Rows::All(values.len()), is_undefined)
    }

    fn refuse(&self, expr: &Expr, values: &[f64], rows: &Rows, faulty: impl Fn(f64) -> bool) -> Result<()> {
        let mut faults = rows.iter().filter(|&row| faulty(values[row]));
        let Some(first) = faults.next() else { return Ok(()) };
        let what = if values[first].is_infinite() { "infinite" } else { "undefined" };
        if self.data.is_none_or(|data| data.rows() != values.len()) {
            return Err(error!("`{expr}` is {what}").at(expr.span));
        }
        let inputs = expr.names().into_iter().filter_map(|name| self.evaluated_column(name));
        let inputs: Vec<String> =
            inputs.filter_map(|c| Some(format!("{} = {}", c.name, c.values.text(first)?))).collect();
        let there = if inputs.is_empty() { String::new() } else { format!(", where {}", inputs.join(" and ")) };
        let count = counted(1 + faults.count(), "row");
        let row = self.row_number(first);
        let error = error!("`{expr}` is {what} in {count}, first in row {row}{there}");
        Err(error.hint("filter those rows out, or shift the values, as in log(x + 1)").at(expr.span))
    }

    pub fn row_number(&self, position: usize) -> usize {
        self.data.map_or(position + 1, |data| data.row_number(position))
    }
}

/// Whether a computed value is missing, as against present or undefined.
pub fn missing_at(values: &Values, row: usize) -> bool {
    values.as_numbers().map_or_else(|| values.is_missing(row), |numbers| is_missing(numbers[row]))
}

/// Repeats a single value `length` times. Nothing else is recycled, since that would hide mistakes.
pub fn broadcast(values: Values, length: usize) -> Result<Values> {
    match values.len() {
        own if own == length => Ok(values),
        1 => {
            memory::require_values(length, WORKING_COPIES)?;
            values.gather(length, &Progress::default(), |_| 0)
        }
        own => bail!("{} cannot be matched with {length}", counted(own, "value")),
    }
}

/// The length to which operands are broadcast.
fn common_length(lengths: impl IntoIterator<Item = usize>) -> Result<usize> {
    lengths.into_iter().try_fold(1, |common, length| match (common, length) {
        (1, other) | (other, 1) => Ok(other),
        _ if common == length => Ok(common),
        _ => Err(error!("{} cannot be matched with {length}", counted(common, "value"))
            .hint("`%in%` tests for several values")),
    })
}

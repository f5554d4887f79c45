//! Reads the arguments of a function as the kinds of value that it needs.

use super::{Call, Scope};
use crate::data::{Groups, Values};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::Expr;

impl Scope<'_> {
    pub(super) fn argument(&self, call: &Call, param: &str) -> Result<Values> {
        self.eval(call.required(param)?)
    }

    /// The values of `expr`, whose undefined ones must not pass for missing ones.
    pub(super) fn defined(&self, expr: &Expr) -> Result<Values> {
        let values = self.eval(expr)?;
        values.as_numbers().map_or(Ok(()), |numbers| self.require_defined(expr, numbers))?;
        Ok(values)
    }

    /// The values of `expr`, each of which is to become a label.
    pub(super) fn labelled(&self, expr: &Expr) -> Result<Values> {
        let values = self.defined(expr)?;
        self.require_distinct_codes(expr, &values)?;
        Ok(values)
    }

    pub(super) fn flag_or(&self, call: &Call, param: &str, default: bool) -> Result<bool> {
        Ok(call.optional(param, |flag| self.flag(flag))?.unwrap_or(default))
    }

    pub(super) fn single_text(&self, expr: &Expr) -> Result<String> {
        let not_single = |_| error!("`{expr}` should be a single text").at(expr.span);
        <[String; 1]>::try_from(self.texts(expr)?).map(|[text]| text).map_err(not_single)
    }

    /// A single whole number that is not negative.
    pub(super) fn whole_number(&self, expr: &Expr) -> Result<usize> {
        match self.number(expr)? {
            count if count >= 0.0 && count.fract() == 0.0 => Ok(count as usize),
            _ => Err(error!("`{expr}` should be a whole number, 0 or more").at(expr.span)),
        }
    }

    /// One of `choices`, or the first if `param` is left out. As in R, the start of a choice is enough.
    pub(super) fn choice(&self, call: &Call, param: &str, choices: &[&'static str]) -> Result<&'static str> {
        let Some(given) = call.get(param) else { return Ok(choices[0]) };
        let text = self.single_text(given)?;
        match choices.iter().filter(|choice| choice.starts_with(&text)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(Error::unknown(param, &text, choices.iter().copied()).at(given.span)),
        }
    }

    /// The groups, if `length` values are one for each row.
    pub(super) fn groups_of(&self, length: usize) -> Option<&Groups> {
        self.groups.filter(|groups| groups.of_row.len() == length)
    }
}

//! A parameter for each level, as in `k[g]`: the levels, and the values that `start`, `lower` and `upper` give them.

use std::sync::Arc;

use super::Named;
use crate::data::eval::Scope;
use crate::data::{Labels, Rows};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::{Expr, INDEX};

/// The levels for which a variable of the curve has a parameter each.
#[derive(Clone)]
pub struct Levels {
    pub key: Expr,
    pub used: Arc<Vec<String>>,
    /// With those that no row of the sample has, which R's `start` counts too.
    all: Arc<Vec<String>>,
}

/// The name and the key of `k[g]`.
pub fn indexed(part: &Expr) -> Option<(&str, &Expr)> {
    let [whole, key] = part.as_call(INDEX)? else { return None };
    Some((whole.value.as_name()?, &key.value))
}

/// `k[A]`.
pub fn name_at(variable: &str, level: &str) -> String {
    format!("{variable}[{level}]")
}

/// The `k` of `k[A]`.
pub fn variable_of(parameter: &str) -> &str {
    parameter.split_once('[').filter(|_| parameter.ends_with(']')).map_or(parameter, |(variable, _)| variable)
}

/// The key that indexes a variable wherever it stands in `expr`, if it has one.
pub fn key_of<'a>(variable: &str, expr: &'a Expr) -> Result<Option<&'a Expr>> {
    fn uses<'a>(variable: &str, expr: &'a Expr) -> Vec<(&'a Expr, Option<&'a Expr>)> {
        match indexed(expr) {
            Some((name, key)) if name == variable => vec![(expr, Some(key))],
            _ if expr.as_name() == Some(variable) => vec![(expr, None)],
            _ => expr.children().into_iter().flat_map(|child| uses(variable, child)).collect(),
        }
    }
    let all = uses(variable, expr);
    match all.windows(2).find(|pair| pair[0].1 != pair[1].1) {
        Some([(first, _), (second, _)]) => {
            Err(error!("`{first}` and `{second}` cannot be the same parameter").hint("rename one").at(second.span))
        }
        _ => Ok(all.first().and_then(|first| first.1)),
    }
}

impl Levels {
    pub fn new(key: &Expr, rows: &Rows, scope: &Scope) -> Result<Levels> {
        if key.names().iter().all(|name| scope.column_named(name).is_none()) {
            return Err(error!("`{key}` is not a column, so it has no levels to give a parameter each").at(key.span));
        }
        // Spellings of a number that would merge into one level are refused here.
        scope.labels(key)?;
        let factor = scope.column(key)?.try_to_factor(scope.progress)?;
        Ok(Levels { key: key.detached(), used: factor.used_in(rows).levels, all: factor.levels })
    }

    /// The level of each of the scope's rows.
    pub fn codes(&self, scope: &Scope) -> Result<Arc<Vec<u32>>> {
        let given = scope.labels(&self.key)?;
        let codes = given.recode(self.used.clone()).codes;
        match (0..codes.len()).filter(|&row| codes[row] == Labels::MISSING).find_map(|row| given.get(row)) {
            Some(level) => Err(error!("the fit has no parameter for the level `{level}` of {}", self.key)
                .hint(format!("its levels are {}", listing(self.used.iter(), 8)))),
            None => Ok(codes),
        }
    }

    /// Each level's value among those `given`: under its own name, as one for all, or by its position.
    pub fn values(&self, variable: &str, given: &Named) -> Result<Vec<Option<f64>>> {
        let plain: Vec<f64> = given.iter().filter(|(name, _)| name == variable).map(|(_, value)| *value).collect();
        let order = if plain.len() == self.all.len() { &self.all } else { &self.used };
        if plain.len() > 1 && plain.len() != order.len() {
            let levels = counted(self.used.len(), "level");
            return Err(error!("`{variable}` is given {} values, and {} has {levels}", plain.len(), self.key)
                .hint(format!("give one for all, or one for each of {}", listing(self.used.iter(), 8))));
        }
        let value = |level: &String| {
            let own = name_at(variable, level);
            let position = if plain.len() == 1 { Some(0) } else { order.iter().position(|known| known == level) };
            given
                .iter()
                .find(|(name, _)| *name == own)
                .map(|(_, value)| *value)
                .or_else(|| plain.get(position?).copied())
        };
        Ok(self.used.iter().map(value).collect())
    }
}

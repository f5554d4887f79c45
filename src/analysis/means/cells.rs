//! The cells that means are wanted for: each combination of the levels of some factors.

use super::MOST_MEANS;
use crate::design::Design;
use crate::error::{Error, Result};
use crate::lang::{Expr, Node};
use crate::{bail, error};

/// The combinations of some factors' levels, with the first factor changing fastest.
pub struct Cells {
    pub variables: Vec<usize>,
    pub labels: Vec<String>,
}

impl Cells {
    pub fn new(design: &Design, factors: &[&Expr]) -> Result<Cells> {
        let variables: Vec<usize> = factors.iter().map(|factor| find_factor(design, factor)).collect::<Result<_>>()?;
        let mut labels = vec![Vec::new()];
        for levels in variables.iter().filter_map(|&variable| design.variables[variable].levels()) {
            if labels.len() * levels.len() > MOST_MEANS {
                bail!("there would be more than {MOST_MEANS} means to compare");
            }
            labels = levels
                .iter()
                .flat_map(|level| labels.iter().map(move |label| [label, &[level.as_str()][..]].concat()))
                .collect();
        }
        Ok(Cells { variables, labels: labels.iter().map(|label| label.join(" ")).collect() })
    }

    /// Each factor of a cell, with its level.
    pub fn levels(&self, design: &Design, mut cell: usize) -> Vec<(usize, usize)> {
        let level = |&variable: &usize| {
            let count = design.variables[variable].levels().map_or(1, |levels| levels.len());
            let level = cell % count;
            cell /= count;
            (variable, level)
        };
        self.variables.iter().map(level).collect()
    }

    pub fn name(&self, design: &Design) -> String {
        self.variables.iter().map(|&variable| design.variables[variable].label.as_str()).collect::<Vec<_>>().join(" ")
    }
}

/// The factor that is written so in the formula, or is made from the column of that name.
fn find_factor(design: &Design, factor: &Expr) -> Result<usize> {
    let written = if let Node::Text(name) = &factor.node {
        name.clone()
    } else {
        factor.as_name().map_or(factor.to_string(), String::from)
    };
    let named = |exactly: bool| {
        let is_it = move |name: &str| if exactly { name == written } else { name.eq_ignore_ascii_case(&written) };
        (0..design.variables.len()).filter(move |&index| {
            let variable = &design.variables[index];
            is_it(&variable.label) || matches!(variable.source.names()[..], [name] if is_it(name))
        })
    };
    let found: Vec<usize> = named.clone()(true).chain(named(false)).collect();
    let factors =
        design.variables.iter().filter(|variable| variable.levels().is_some()).map(|variable| variable.label.as_str());
    match found.iter().find(|&&index| design.variables[index].levels().is_some()) {
        Some(&index) => Ok(index),
        None if found.is_empty() => {
            Err(Error::unknown("factor in the model called", &factor.to_string(), factors).at(factor.span))
        }
        None => Err(error!("`{factor}` is a number in this model")
            .hint(format!("fit it as factor({factor})"))
            .at(factor.span)),
    }
}

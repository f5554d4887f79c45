//! The error stratum of each term of a mixed model: the groups among which its effects are compared.

use super::partition::Partition;
use crate::data::eval::Scope;
use crate::data::reshape::groups;
use crate::data::{Labels, Values};
use crate::design::{Design, Term};
use crate::error::Result;
use crate::lang::Expr;
use crate::model::Model;
use crate::progress::Progress;

pub const RESIDUAL: &str = "Residual";
/// Confounding is a device of small experiments, and finding it takes many passes over the rows.
const MOST_ROWS_TO_CONFOUND: usize = 100_000;

#[derive(Clone)]
pub struct ErrorStratum {
    /// The random terms' groups, or [`RESIDUAL`].
    pub name: String,
    /// Whether the fixed terms leave any degrees of freedom among those groups.
    pub has_df: bool,
}

pub struct Grouping {
    pub name: String,
    pub groups: Partition,
    /// The columns whose effects differ from group to group.
    slopes: Vec<String>,
}

/// The groups of each random term, on the rows of the fit.
pub fn groupings(model: &Model, scope: &Scope) -> Result<Vec<Grouping>> {
    let mut all: Vec<Grouping> = Vec::new();
    for term in model.design()?.formula.random_terms(scope)? {
        let own = groups(&Expr::vector(term.keys), scope)?;
        let slopes = term.effects.variables.iter().flat_map(Expr::names).map(String::from);
        match all.iter_mut().find(|known| known.name == own.name()) {
            Some(known) => known.slopes.extend(slopes),
            None => all.push(Grouping {
                name: own.name(),
                groups: Partition::new(model.sample.rows.iter().map(|row| own.of_row[row])),
                slopes: slopes.collect(),
            }),
        }
    }
    all.sort_by_key(|grouping| grouping.groups.classes());
    Ok(all)
}

/// The stratum of each term of the design, which has the degrees of freedom `df`. It is the coarsest grouping that the
/// term is constant in, is confounded with, or has a random slope in.
pub fn error_strata(model: &Model, df: &[usize], progress: &Progress) -> Result<Vec<ErrorStratum>> {
    let design = model.design()?;
    let scope = model.scope(model.data(), progress);
    let groupings = groupings(model, &scope)?;
    let values = design.variables.iter().map(|own| scope.column(&own.source)?.try_take(&model.sample.rows, progress));
    let values: Vec<Values> = values.collect::<Result<_>>()?;
    let constant: Vec<Vec<bool>> =
        groupings.iter().map(|own| values.iter().map(|values| is_constant(values, &own.groups)).collect()).collect();
    let mut holders: Vec<Vec<usize>> = Vec::new();
    let mut spent = vec![0; groupings.len()];
    for (term, df) in design.formula.terms.iter().zip(df) {
        progress.check()?;
        let mut own: Vec<usize> = Vec::new();
        for (index, Grouping { groups, slopes, .. }) in groupings.iter().enumerate() {
            let is_slope = |variable: usize| {
                let names = design.variables[variable].source.names();
                names.iter().all(|name| slopes.iter().any(|slope| slope == name))
            };
            if !own.iter().any(|&outer| groups.is_within(&groupings[outer].groups))
                && (term.0.iter().all(|&variable| constant[index][variable] || is_slope(variable))
                    || is_confounded(term, design, &values, groups))
            {
                own.push(index);
            }
        }
        if let [only] = own[..] {
            spent[only] += df;
        }
        holders.push(own);
    }
    let has_df = |&index: &usize| {
        let Grouping { groups, slopes, .. } = &groupings[index];
        let outer = groupings[..index].iter().map(|outer| &outer.groups).filter(|outer| groups.is_within(outer));
        !slopes.is_empty() || groups.df_after(outer) > spent[index]
    };
    let stratum = |own: &Vec<usize>| {
        let names: Vec<&str> = own.iter().map(|&index| groupings[index].name.as_str()).collect();
        let name = if own.is_empty() { RESIDUAL.into() } else { names.join(" + ") };
        ErrorStratum { name, has_df: own.iter().all(has_df) }
    };
    Ok(holders.iter().map(stratum).collect())
}

fn is_constant(values: &Values, groups: &Partition) -> bool {
    match values {
        Values::Text(Labels { codes, .. }) | Values::Factor(Labels { codes, .. }) => {
            groups.determines(|row| codes[row])
        }
        _ => values.as_numbers().is_some_and(|numbers| groups.determines(|row| numbers[row])),
    }
}

/// Whether all that an interaction of factors adds to its margins is a contrast among the groups.
fn is_confounded(term: &Term, design: &Design, values: &[Values], groups: &Partition) -> bool {
    let are_factors = term.0.iter().all(|&variable| design.variables[variable].levels().is_some());
    if term.0.len() < 2 || !are_factors || groups.rows() > MOST_ROWS_TO_CONFOUND {
        return false;
    }
    let cells = |term: &Term| {
        let factors = term.0.iter().map(|&own| Partition::new(values[own].to_labels().codes.iter().copied()));
        factors.fold(Partition::whole(groups.rows()), |cells, factor| cells.infimum(&factor))
    };
    let margins = design.formula.terms.iter().filter(|other| *other != term && term.contains(other));
    let margins: Vec<Partition> = margins.map(cells).collect();
    cells(term).df_after(margins.iter().chain([groups])) == 0
}

//! Choosing a model's terms again on some of its rows, so that cross-validation scores the choice too.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::space::ModelSpace;
use super::step::StepwiseSearch;
use super::subsets::{best_of_each_size, least_bic};
use crate::data::eval::Scope;
use crate::data::{Dataset, Rows};
use crate::design::{Formula, Term};
use crate::error::Result;
use crate::lang::{Expr, Op};
use crate::model::{Model, SearchMethod, SearchPath, Spec, TermSearch};
use crate::progress::Progress;

/// Terms keyed by their variables, so that `a:b` is `b:a`.
type Terms = IndexMap<BTreeSet<String>, Expr>;

fn by_variables<'a>(formula: &Formula, terms: impl IntoIterator<Item = &'a Term>) -> Terms {
    let key = |term: &Term| term.0.iter().map(|&variable| formula.variables[variable].to_string()).collect();
    terms.into_iter().map(|term| (key(term), formula.term_expr(term))).collect()
}

fn picked(scope: &Formula, terms: &[usize]) -> Terms {
    by_variables(scope, terms.iter().map(|&term| &scope.terms[term]))
}

/// The model's data with only the columns that its fit, and the searches that led to it, read.
pub fn searched_data(model: &Model) -> Dataset {
    let paths = std::iter::successors(model.spec.search.as_ref(), |path| path.search.start.search.as_ref());
    let searched = paths.flat_map(|path| [path.search.start.call(), path.search.upper.clone()]);
    let exprs: Vec<Expr> = searched.chain([model.spec.call()]).collect();
    model.data().only(exprs.iter().flat_map(Expr::names).collect())
}

/// The spec for all the rows of `data`, with the terms that its search, if it had one, chooses on them.
///
/// A model that is not the search's own choice counts as the nearest one on the path, changed by hand: the search stops
/// at the same step or size, and the same terms are then added and dropped.
pub fn select_again(spec: &Spec, data: &Arc<Dataset>, progress: &Progress) -> Result<Spec> {
    let Some(path) = &spec.search else { return Ok(spec.without_subset()) };
    let formula = Formula::new(&spec.formula, &Scope::new(Some(data), &*spec.environment, progress))?;
    let own = by_variables(&formula, &formula.terms);
    let (place, nearest) = nearest_on_path(path, &own);
    let mut terms = search_again(path, place, data, progress)?;
    let dropped: Vec<_> = nearest.keys().filter(|term| !own.contains_key(*term)).collect();
    terms.retain(|term, _| own.contains_key(term) || !dropped.iter().any(|dropped| dropped.is_subset(term)));
    terms.extend(own.into_iter().filter(|(term, _)| !nearest.contains_key(term)));

    let intercept_and_others = Formula { terms: Vec::new(), ..formula.clone() }.right_side();
    let right = terms.into_values().rfold(intercept_and_others, |rest, term| Expr::binary(Op::Add, term, rest));
    let right = crate::design::with_absorbed(right, formula.absorbed);
    let formula = formula.response.into_iter().fold(right, |right, left| Expr::binary(Op::Tilde, left, right));
    Ok(Spec { formula, search: None, ..spec.without_subset() })
}

/// The place and the terms of the model that differs in the fewest terms; of several, the chosen one or the first.
fn nearest_on_path(path: &SearchPath, own: &Terms) -> (usize, Terms) {
    let is_own: Vec<bool> =
        by_variables(&path.scope, &path.scope.terms).keys().map(|term| own.contains_key(term)).collect();
    let distance = |place: usize| {
        let shared = path.models[place].iter().filter(|&&term| is_own[term]).count();
        path.models[place].len() + own.len() - 2 * shared
    };
    let place = (0..path.models.len()).min_by_key(|&place| (distance(place), place != path.chosen));
    let place = place.unwrap_or(path.chosen);
    (place, picked(&path.scope, &path.models[place]))
}

/// The terms that correspond on `data` to the model at `place` of the path.
fn search_again(path: &SearchPath, place: usize, data: &Arc<Dataset>, progress: &Progress) -> Result<Terms> {
    let start = select_again(&path.search.start, data, progress)?;
    let search = without_constant_factors(TermSearch { start, ..path.search.clone() }, data, progress)?;
    let space = ModelSpace::new(&search, data, progress)?;
    let is_chosen = place == path.chosen;
    let terms = match search.method {
        SearchMethod::Stepwise(rule) => {
            let most_steps = if is_chosen { usize::MAX } else { place };
            StepwiseSearch::new(&space, rule).run(most_steps, progress, |_| {})?.pop().map(|round| round.terms)
        }
        SearchMethod::Subsets { most_terms } => {
            let size = if is_chosen { most_terms } else { path.models[place].len() };
            let mut best = best_of_each_size(&space, size, progress)?;
            let winner = if is_chosen { least_bic(&best, space.set.n) } else { best.len().checked_sub(1) };
            winner.map(|winner| best.swap_remove(winner).terms)
        }
    };
    Ok(picked(space.formula(), &terms.unwrap_or_default()))
}

/// A factor with a rare level may have only one on these rows, and then has nothing to offer the search.
fn without_constant_factors(mut search: TermSearch, data: &Dataset, progress: &Progress) -> Result<TermSearch> {
    let environment = search.start.environment.clone();
    let scope = Scope::new(Some(data), &*environment, progress);
    let is_constant = |variable: &Expr| {
        let values = scope.eval(variable).ok();
        let labels = values.as_ref().and_then(|values| values.as_labels());
        labels.is_some_and(|labels| labels.used_in(&Rows::All(labels.codes.len())).levels.len() < 2)
    };
    let [lower, upper] = ModelSpace::bounds(&search)?;
    let without = |written: &Expr| -> Result<Expr> {
        let mut formula = Formula::new(written, &scope)?;
        let constant: Vec<bool> = formula.variables.iter().map(is_constant).collect();
        formula.terms.retain(|term| term.0.iter().all(|&variable| !constant[variable]));
        Ok(formula.to_expr())
    };
    search.lower = without(&lower)?;
    search.upper = without(&upper)?;
    search.start.formula = without(&search.start.formula)?;
    Ok(search)
}

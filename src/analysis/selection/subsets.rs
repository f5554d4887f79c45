//! The best linear model of each size, by branch and bound (Gatu and Kontoghiorghes 2006, JCGS 15, 139-156).

use super::space::{ModelSpace, Move, PivotedQr};
use crate::error;
use crate::error::Result;
use crate::model::{Likelihood, Model, TermSearch};
use crate::num::summary::{greatest, order, range};
use crate::progress::Progress;
use crate::report::search::SearchResult;
use crate::report::{Field, Format, Report, Table};

/// About a minute's search.
const MOST_WORK: f64 = 4e10;

#[derive(Clone)]
pub struct Best {
    pub terms: Vec<usize>,
    rank: usize,
    rss: f64,
}

struct BranchAndBound<'a> {
    space: &'a ModelSpace,
    progress: &'a Progress,
    /// The best model so far of each size, from 0.
    best: Vec<Best>,
    work: f64,
    lone_columns: Vec<Option<usize>>,
}

impl BranchAndBound<'_> {
    /// Keeps a model if it is the best of its size so far, and has the margins of its terms.
    fn keep_if_best(&mut self, terms: &[usize], (rank, rss): (usize, f64)) {
        let has_margins =
            || terms.iter().all(|&term| self.space.margins[term].iter().all(|margin| terms.contains(margin)));
        if let Some(best) =
            self.best.get_mut(terms.len()).filter(|best| rss < best.rss * (1.0 - 1e-12) && has_margins())
        {
            *best = Best { terms: terms.to_vec(), rank, rss };
        }
    }

    /// Searches the subsets of `terms` that hold the first `fixed` of them.
    fn search(&mut self, mut terms: Vec<usize>, fixed: usize, parent: &PivotedQr) -> Result<()> {
        let space = self.space;
        let columns = self.space.columns(&terms);
        self.work += (columns.len() as f64 + 10.0).powi(3);
        if self.work > MOST_WORK {
            return Err(error!("there are too many subsets of similar merit to search")
                .hint("lower `max_terms`, or use step()"));
        }
        self.progress.check()?;
        let qr = parent.pivot_to_front(&columns, false);
        let without_each = qr.rss_without_each();
        let without = |&term: &usize| {
            if let (Some(rss), Some(column)) = (&without_each, self.lone_columns[term]) {
                return rss[column];
            }
            let fewer = space.columns(&Move::Drop(term).apply(&terms));
            qr.updated_rank_and_rss(columns.len(), &fewer)
                .unwrap_or_else(|| qr.pivot_to_front(&fewer, false).rank_and_rss(fewer.len()))
                .1
        };
        // With the terms that matter most in front, the largest subtrees have the worst bounds, and are cut.
        let losses: Vec<f64> = terms[fixed..].iter().map(without).collect();
        let ranked: Vec<usize> = order(&losses).into_iter().rev().collect();
        let free: Vec<usize> = ranked.iter().map(|&index| terms[fixed + index]).collect();
        terms.splice(fixed.., free);
        let qr = qr.pivot_to_front(&space.columns(&terms), false);
        let mut width = space.columns(&terms[..fixed]).len();
        for size in fixed..=terms.len().min(self.best.len() - 1) {
            if size > fixed {
                let is_lone = self.lone_columns[terms[size - 1]].is_some();
                width = if is_lone { width + 1 } else { space.columns(&terms[..size]).len() };
            }
            self.keep_if_best(&terms[..size], qr.rank_and_rss(width));
        }
        for place in (fixed..terms.len().saturating_sub(1).min(self.best.len() - 1)).rev() {
            // Leaving out more terms can only raise the sum of squares.
            let reachable = &self.best[place + 1..terms.len().min(self.best.len())];
            if reachable.iter().any(|best| losses[ranked[place - fixed]] < best.rss) {
                self.search(Move::Drop(terms[place]).apply(&terms), place, &qr)?;
            }
        }
        Ok(())
    }
}

/// The model of least RSS of each size, from one term up to `most_terms`.
pub fn best_of_each_size(space: &ModelSpace, most_terms: usize, progress: &Progress) -> Result<Vec<Best>> {
    let sizes = most_terms.min(space.start.len()).min(space.set.n.saturating_sub(2));
    let mut tree = BranchAndBound {
        space,
        progress,
        best: vec![Best { terms: Vec::new(), rank: 0, rss: f64::INFINITY }; sizes + 1],
        work: 0.0,
        lone_columns: space.lone_columns(),
    };
    progress.stage("searching all subsets", 0);
    tree.search(space.start.clone(), 0, &space.qr())?;
    let mut best: Vec<Best> =
        tree.best.into_iter().skip(1).filter(|best| best.rss.is_finite() && best.rank < space.set.n).collect();
    best.iter_mut().for_each(|best| best.terms.sort_unstable());
    Ok(best)
}

/// The place of the model whose BIC on `n` rows is least.
pub fn least_bic(models: &[Best], n: usize) -> Option<usize> {
    let n = n as f64;
    greatest(models.iter().map(|model| -(n * model.rss.ln() + n.ln() * model.rank as f64)), 1).pop()
}

/// The model of least BIC, and a report that lists the best of each size before it.
pub fn subsets(model: &Model, search: &TermSearch, most_terms: usize, progress: &Progress) -> Result<(Model, Report)> {
    if model.spec.parts.has_absorbed {
        return Err(model.spec.parts.refusal("with absorbed factors has no search of all subsets", "use step()"));
    }
    if !model.spec.parts.is_least_squares() {
        return Err(model
            .spec
            .parts
            .refusal("is not a linear model, the only kind whose subsets are searched", "use step()"));
    }
    let space = ModelSpace::new(search, model.data(), progress)?;
    let best = best_of_each_size(&space, most_terms, progress)?;
    let bic: Vec<f64> =
        best.iter().map(|best| Likelihood::normal(best.rss, best.rank as f64, &model.sample).bic()).collect();
    let winner = least_bic(&best, space.set.n).ok_or_else(|| error!("the model has no terms to choose among"))?;
    let fields = [
        Field::counts("size", best.iter().map(|best| best.terms.len())),
        Field::texts(
            "terms",
            best.iter().map(|best| best.terms.iter().map(|&term| space.label(term)).collect::<Vec<_>>().join(" + ")),
        ),
        Field::numbers("rss", best.iter().map(|best| best.rss)).label("RSS"),
        Field::numbers("bic", bic.clone()).label("BIC").format(Format::Decimals(2)),
        Field::numbers("delta_bic", bic.iter().map(|own| own - range(&bic).0))
            .label("ΔBIC")
            .format(Format::Decimals(2)),
    ];
    let models = best.iter().zip(&bic).map(|(best, &bic)| space.found_model(&best.terms, bic)).collect();
    let chosen = space.fit_selected(search, best.into_iter().map(|best| best.terms).collect(), winner, progress)?;
    let mut report = chosen.summary().lead(["Of the best models of each size, this one has the least BIC.".into()]);
    report.tables.insert(0, Table::new("subsets", fields));
    Ok((chosen, report.with_result(SearchResult { models, candidates: None, penalties: None })))
}

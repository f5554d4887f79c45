//! Remedies for a missed curve: other ways to write the model's covariates.

use super::Subject;
use super::columns::Covariate;
use super::remedies::Remedy;
use crate::lang::Expr;
use crate::model::Spec;
use crate::num::summary::{range, sorted};

/// Over a narrower range than this ratio, a logarithm is nearly a straight line.
const LEAST_LOG_RANGE: f64 = 2.0;
/// With fewer rows, or fewer distinct values than a smooth has knots, a parabola is tried before a smooth.
const LEAST_ROWS_TO_SMOOTH: usize = 50;
const KNOTS: usize = 10;
/// A power law is offered for so many covariates at once.
const MOST_LOGGED: usize = 3;

impl Covariate {
    /// The ratio of the greatest value to the least, for a plain column that has a logarithm.
    fn log_range(&self) -> Option<f64> {
        let (low, high) = range(&self.values);
        (low > 0.0 && self.written.as_name().is_some()).then_some(high / low)
    }

    fn is_worth_logging(&self) -> bool {
        self.log_range().is_some_and(|ratio| ratio >= LEAST_LOG_RANGE)
    }
}

impl Subject<'_> {
    /// Ways to let the response curve with `x`, the easiest to read first.
    pub(super) fn curves_in(&self, x: &Covariate) -> Vec<Option<Remedy>> {
        const ENOUGH_ROWS: usize = 2_000;
        let mut distinct = sorted(x.values.iter().step_by(x.values.len().div_ceil(ENOUGH_ROWS)).copied().collect());
        distinct.dedup();
        let as_call = |function: &str, more: Option<f64>| {
            self.rewritten(None, &[x], |x| Expr::call(function, [x.clone()].into_iter().chain(more.map(Expr::number))))
        };
        let log = as_call("log", None).filter(|_| x.is_worth_logging());
        let parabola = as_call("poly", Some(2.0)).filter(|_| x.is_linear);
        let smooth = as_call("s", None).map(|smooth| Remedy { is_general: true, ..smooth });
        let prefers_smooth = x.values.len() >= LEAST_ROWS_TO_SMOOTH && distinct.len() >= KNOTS;
        let power_law = self.power_law(Some(x));
        match prefers_smooth {
            true => vec![log, smooth, parabola, self.transformed("log"), power_law],
            false => vec![log, power_law, parabola, smooth, self.transformed("log")],
        }
    }

    /// The log of the response on the logs of all the covariates, if they are few; or else on the log of `x`, or of the
    /// covariate with the widest range.
    pub(super) fn power_law(&self, x: Option<&Covariate>) -> Option<Remedy> {
        let all: Vec<&Covariate> = self.columns.covariates.iter().collect();
        let ranged = all.iter().filter_map(|x| Some((*x, x.log_range()?)));
        let is_whole = all.len() <= MOST_LOGGED && ranged.clone().count() == all.len();
        let widest = ranged.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(x, _)| x);
        let x = x.or(widest).filter(|x| x.is_worth_logging())?;
        let log_y = self.transformed("log")?;
        let logged = if is_whole { all } else { vec![x] };
        let remedy = self.rewritten(Some(&log_y), &logged, |x| Expr::call("log", [x.clone()]))?;
        Some(remedy.which_would("give each effect in percent per percent"))
    }

    /// The model, or that of an earlier remedy `base`, with some of its covariates written another way.
    pub(super) fn rewritten(
        &self,
        base: Option<&Remedy>,
        covariates: &[&Covariate],
        write: impl Fn(&Expr) -> Expr,
    ) -> Option<Remedy> {
        let spec = base.map_or(&self.model.spec, |base| &base.spec);
        let replacement = |part: &Expr| covariates.iter().find(|x| x.written == *part).map(|x| write(&x.source));
        let formula = self.model.design().ok()?.formula.rewrite(&spec.formula, replacement)?;
        let terms = Vec::from_iter(covariates.iter().map(|x| write(&x.source).to_string())).join(", ");
        let words = base.map_or_else(|| format!("fit {terms}"), |base| format!("{} on {terms}", base.words));
        Some(Remedy::new(words, Spec { formula, ..spec.clone() }))
    }
}

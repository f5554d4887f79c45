//! The best linear unbiased predictions of one random term, with errors that allow for the fixed effects being
//! estimates (Henderson 1975, Biometrics 31, 423-447).

use faer::Mat;

use super::effects::Effects;
use super::term::Term;
use super::{column, row_squares};
use crate::error;
use crate::error::{Error, Result, listing};
use crate::model::Model;
use crate::num::summary::sum;
use crate::progress::Progress;

const INTERCEPT: &str = "(Intercept)";

/// The random intercepts of one term, in the order of its levels.
pub struct Blups {
    pub term: String,
    pub levels: Vec<String>,
    /// The variance of the effects themselves.
    pub variance: f64,
    pub estimates: Vec<f64>,
    /// The variance of each error of prediction.
    pub error_variances: Vec<f64>,
    /// The mean variance of the error of a difference between two levels.
    pub difference_variance: f64,
    /// Whether the term has slopes too, so that its intercepts hold only where their predictors are zero.
    pub has_slopes: bool,
}

/// The generalized heritability of Cullis, Smith and Coombes (2006, JABES 11, 381-393).
pub fn cullis_heritability(variance: f64, difference_variance: f64) -> f64 {
    if variance > 0.0 { (1.0 - difference_variance / (2.0 * variance)).max(0.0) } else { 0.0 }
}

impl Model {
    /// The BLUPs of the term with this name, such as `rep:block`. With no name, the fit must have just one term.
    pub fn blups(&self, name: Option<&str>, progress: &Progress) -> Result<Blups> {
        let parts = &self.spec.parts;
        if self.is_generalized() {
            let why = "has no heritability, which is for a normal response";
            return Err(parts.refusal(why, "lmer() of a transformed response has one"));
        }
        let found = self.fit.random_part().and_then(|random| Some((random, random.structure.effects()?)));
        let Some((random, effects)) = found.filter(|(_, effects)| !effects.grouping.terms.is_empty()) else {
            let instead = match parts.trial() {
                Some(_) => "update(random = TRUE) makes the entries random",
                None => "make the entries random, as in lmer(y ~ rep + (1 | entry))",
            };
            return Err(parts.refusal("has no random term", instead));
        };
        let (index, intercept) = find_intercept(effects, name)?;
        let term = &effects.grouping.terms[index];
        let loadings: Vec<f64> = term.loadings(&effects.lambdas[index]).row(intercept).iter().copied().collect();
        let count = term.levels.len();
        let mix = |level: usize| (term.first + level * term.width()..).zip(loadings.iter().copied());

        let whitened = random.whitened_rows(self, self.fit.gradient(), progress)?;
        let modes = random.structure.modes(effects, &faer::concat![[whitened, column(&random.marginal_residuals)]]);
        let rank = modes.ncols() - 1;
        let predicted = |level: usize, j: usize| mix(level).map(|(k, share)| share * modes[(k, j)]).sum::<f64>();
        let through_fixed = Mat::from_fn(count, rank, predicted);
        let inverse = effects.factor.inverse();
        let own =
            |(level, fixed): (usize, f64)| random.scale * (inverse.quadratic(&Vec::from_iter(mix(level))) + fixed);
        let error_variances: Vec<f64> = row_squares(&through_fixed).into_iter().enumerate().map(own).collect();

        // The mean variance of a difference needs only the variances, and that of the sum over all levels.
        let mut all = Mat::zeros(modes.nrows(), 1);
        (0..count).flat_map(mix).for_each(|(k, share)| all[(k, 0)] = share);
        let of_sum = (all.transpose() * effects.factor.solve(&all))[(0, 0)]
            + through_fixed.col_iter().map(|column| column.sum().powi(2)).sum::<f64>();
        let count = count as f64;
        Ok(Blups {
            term: term.name.clone(),
            levels: term.levels.clone(),
            variance: random.scale * loadings.iter().map(|share| share * share).sum::<f64>(),
            estimates: (0..term.levels.len()).map(|level| predicted(level, rank)).collect(),
            difference_variance: 2.0 * (sum(&error_variances) - random.scale * of_sum / count) / (count - 1.0),
            error_variances,
            has_slopes: effects.grouping.terms.iter().any(|other| other.name == term.name && has_slope(other)),
        })
    }
}

fn has_slope(term: &Term) -> bool {
    term.design.names.iter().any(|name| name != INTERCEPT)
}

/// The position of a term, and that of the intercept among its effects. The keys of a name may come in any order.
fn find_intercept(effects: &Effects, name: Option<&str>) -> Result<(usize, usize)> {
    let keys = |name: &str| {
        let mut keys: Vec<String> = name.split(':').map(|key| key.trim().replace('`', "")).collect();
        keys.sort();
        keys
    };
    let terms = &effects.grouping.terms;
    let mut names: Vec<&str> = terms.iter().map(|term| term.name.as_str()).collect();
    names.dedup();
    let name = match (name, &names[..]) {
        (Some(name), _) | (None, &[name]) => name,
        (None, _) => {
            let error = error!("the fit has several random terms: {}", listing(&names, 6));
            return Err(error.hint(format!("name one, as in heritability(m, {})", names[0])));
        }
    };
    let wanted = keys(name);
    let is_named = |term: &Term| {
        let columns: Vec<&str> = term.keys.iter().flat_map(|key| key.names()).collect();
        keys(&term.name) == wanted || keys(&columns.join(":")) == wanted
    };
    if !terms.iter().any(is_named) {
        return Err(Error::unknown("random term", name, names.iter().copied()));
    }
    let intercept = |(index, term): (usize, &Term)| {
        Some((index, term.design.names.iter().position(|effect| effect == INTERCEPT).filter(|_| is_named(term))?))
    };
    let only_slopes = || error!("`{name}` has only random slopes").hint(format!("add (1 | {name})"));
    terms.iter().enumerate().find_map(intercept).ok_or_else(only_slopes)
}

//! Random terms: their search and their tables, and their fit under a family by Laplace's approximation.

use std::sync::Arc;

use faer::Mat;

use super::column;
use super::effects::{Effects, GroupEffects};
use super::grouping::Grouping;
use super::laplace::{self, Description, Laplace};
use super::term::Term;
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::{Error, ErrorKind, Result};
use crate::model::frame::Frame;
use crate::model::glm::Problem;
use crate::model::{CorrelationStructure, Family, Model, Spec};
use crate::num::sparse::Approximation;
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Table};

/// The bound on a coordinate: a standard deviation a million times the residual's leaves no digits in the
/// cross-products.
const LARGEST: f64 = 14.5;
/// A variance that lowers the deviance by no more than this is zero.
const NO_GAIN: f64 = 1e-7;
/// On more rows than this the likelihood seldom has a second maximum, and a second search would be felt.
pub const MOST_ROWS_TO_RESTART: usize = 2_000;

/// An approximation has settled when four times the probes would move each parameter by about this many standard
/// errors, and all together by no more than `MOST_SHIFT`.
const SETTLED: f64 = 0.018;
const MOST_SHIFT: f64 = 0.045;

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    quickest(spec.parts.is_exact, scope.progress, |approximation| {
        let frame = Frame::new(spec, scope)?;
        let rows = frame.selection.rows.len();
        let grouping = Grouping::allowing(approximation, terms(&frame, scope)?, rows, &[], scope.progress)?;
        scope.progress.stage("fitting", 0);
        generalized(frame, &Arc::new(grouping), spec.parts.family, data, scope)
    })
}

/// Runs a `fit` that may use an approximation, and runs it again without if that fails.
pub fn quickest(
    is_exact: bool,
    progress: &Progress,
    fit: impl Fn(Option<&Arc<Approximation>>) -> Result<Model>,
) -> Result<Model> {
    let approximation = Arc::new(Approximation::new(progress));
    let model = fit((!is_exact).then_some(&approximation));
    let has_served = approximation.finish();
    progress.check()?;
    if !has_served {
        drop(model);
        return fit(None).map_err(|error| error.or_hint("the iterative method did not converge either"));
    }
    let mut model = model?;
    let message = "so many groups are fitted by iteration, which moves no estimate by a tenth of its standard error; \
        exact = TRUE forbids that";
    model.notes.extend(approximation.is_used().then(|| Note::info("approximate", message)));
    Ok(model)
}

/// Adds probes to an iterative factor until they no longer move the `best` point. `reduction` is how far the deviance
/// could fall from a point, and `search` goes on from one.
pub fn settle<T>(
    grouping: &Grouping,
    mut best: T,
    reduction: impl Fn(&T) -> Result<f64>,
    search: impl Fn(&T) -> Result<T>,
) -> Result<T> {
    let shift = (SETTLED * (grouping.parameters().count() as f64).sqrt()).min(MOST_SHIFT);
    while grouping.sparsity.refine() && reduction(&best)? > shift * shift {
        best = search(&best)?;
    }
    Ok(best)
}

/// The random terms of a fit, each of which the data can estimate.
pub fn terms(frame: &Frame, scope: &Scope) -> Result<Vec<Term>> {
    let spec = &frame.spec;
    let family = spec.parts.family;
    let written = frame.matrix.design.formula.random_terms(scope)?;
    if written.is_empty() && spec.parts.has_random_terms {
        return Err(error!("the formula has no random term")
            .hint("add one, as in + (1 | block)")
            .at(spec.formula.span));
    }
    let terms = Term::all(written, &frame.selection.rows, scope)?;
    // Counts and correlated errors can be told from a row's own effect; independent errors and single trials cannot.
    let rows = frame.selection.rows.len();
    if let Some(term) = terms.iter().find(|term| term.size() >= rows)
        && spec.parts.correlation.as_ref().is_none_or(|own| own.structure != CorrelationStructure::Ar1)
        && (!family.is_discrete() || frame.is_binary(family))
    {
        let what = if term.width() == 1 {
            "one row for each level".into()
        } else {
            format!("{} effects in {rows} rows", term.size())
        };
        let error = error!("`{}` has {what}, so its variance cannot be told from the residual's", term.name);
        return Err(error.hint("leave that term out"));
    }
    Ok(terms)
}

/// Fails for a term whose effects are combinations of the fixed ones, since nothing is left to estimate its variance
/// from. `sums` are `Z'W [Q e]`.
pub fn require_own_effects(grouping: &Grouping, sums: &Mat<f64>, weights: &[f64]) -> Result<()> {
    const ROUNDING: f64 = 1e-9;
    for term in &grouping.terms {
        let whole: f64 = weights.iter().enumerate().map(|(row, w)| w * term.values.row(row).squared_norm_l2()).sum();
        if sums.submatrix(term.first, 0, term.size(), sums.ncols() - 1).squared_norm_l2() > whole * (1.0 - ROUNDING) {
            let error = error!(
                "the fixed terms give each `{}` an effect already, so its variance cannot be estimated",
                term.name
            );
            return Err(error.kind(ErrorKind::RedundantTerm(term.position)).hint("make it fixed or random, not both"));
        }
    }
    Ok(())
}

/// The starting points. On few rows a likelihood may have several maxima: in a variance under a link, and in the
/// correlation of a group's effects.
pub fn starts(grouping: &Grouping, rows: usize, has_family: bool) -> Vec<Vec<f64>> {
    // The first diagonal entry of each block of Λ, its other diagonal entries, and those below them.
    let start = |[first, later, below]: [f64; 3]| {
        let entry = |(_, i, j)| {
            if i != j {
                below
            } else if i == 0 {
                first
            } else {
                later
            }
        };
        grouping.parameters().map(entry).collect()
    };
    let mut triples = vec![[0.6, 0.6, 0.0]];
    if rows <= MOST_ROWS_TO_RESTART {
        triples.extend(has_family.then_some([1.8, 1.8, 0.0]));
        if grouping.terms.iter().any(|term| term.width() > 1) {
            triples.extend([[0.6, 0.3, 1.2], [0.6, 0.3, -1.2]]);
        }
    }
    triples.into_iter().map(start).collect()
}

pub fn bounds(grouping: &Grouping) -> Vec<(f64, f64)> {
    vec![(-LARGEST, LARGEST); grouping.parameters().count()]
}

pub fn simpler(error: Error) -> Error {
    error.or_hint("try fewer random effects, or || to drop their correlations")
}

/// Whether a search may have ended at a variance of zero. On many rows it would have come close.
pub fn may_be_singular(coordinates: &[f64], rows: usize) -> bool {
    const CLOSE: f64 = 0.1;
    rows <= MOST_ROWS_TO_RESTART || coordinates.iter().any(|x| x.abs() < CLOSE)
}

/// Sets each parameter to zero where that fits as well.
pub fn snap_to_zero(point: &mut [f64], count: usize, deviance: f64, at: &dyn Fn(&[f64]) -> Result<f64>) -> Result<()> {
    for index in 0..count {
        let found = point[index];
        point[index] = 0.0;
        if at(point)? > deviance + NO_GAIN {
            point[index] = found;
        }
    }
    Ok(())
}

fn generalized(
    frame: Frame,
    grouping: &Arc<Grouping>,
    family: Family,
    data: &Arc<Dataset>,
    scope: &Scope,
) -> Result<Model> {
    let observed = laplace::observe(&frame, family, data, scope)?;
    let problem = observed.problem(&frame.matrix, frame.offset.as_deref(), scope.progress);
    let starts = starts(grouping, observed.sample.len(), true);
    let bounds = bounds(grouping);
    let random = GroupEffects { grouping: grouping.clone(), unit: 1.0 };
    let smooths = frame.matrix.design.smooths();
    let ridge = laplace::smoothing(problem, &smooths, &random, (&starts[0], &bounds)).map_err(simpler)?;
    let laplace = Laplace::new(Problem { ridge: &ridge, ..problem }, &random, &starts[0])?;
    let maximum = laplace.maximize(&starts, &bounds).map_err(simpler)?;
    let mut maximum = settle(grouping, maximum, |best| laplace.reduction(best), |best| laplace.resume(best, &bounds))?;
    if may_be_singular(&maximum.point[..bounds.len()], observed.sample.len()) {
        let at = |point: &[f64]| laplace.deviance(point, Some(&maximum));
        let mut point = maximum.point.clone();
        snap_to_zero(&mut point, bounds.len(), at(&maximum.point)?, &at)?;
        maximum.point = point;
    }
    let refit = laplace::refit(random, starts, bounds);
    laplace.conclude(maximum, (&frame, &observed), refit, |effects, residuals| {
        let (tables, singular) = describe(effects, &column(residuals), 1.0, false);
        Description { stats: Vec::new(), tables, notes: Vec::from_iter(singular) }
    })
}

/// The tables of variances and effects, and a note if the fit is singular. `residuals` are the marginal ones, `y - Xb`.
pub fn describe(effects: &Effects, residuals: &Mat<f64>, unit: f64, has_residual: bool) -> (Vec<Table>, Option<Note>) {
    let modes = effects.modes(residuals);
    let inverse = effects.factor.inverse();
    let mut variances = Vec::new();
    let mut correlations = Vec::new();
    let mut each = Vec::new();
    let mut singular = Vec::new();
    for (term, lambda) in effects.grouping.terms.iter().zip(&effects.lambdas) {
        let Term { name, levels, .. } = term;
        let names = &term.design.names;
        let loadings = term.loadings(lambda);
        let covariance = &loadings * loadings.transpose();
        for (i, effect) in names.iter().enumerate() {
            variances.push((name.as_str(), Some(levels.len()), Some(effect.clone()), unit * covariance[(i, i)]));
            let r = |j: usize| covariance[(i, j)] / (covariance[(i, i)] * covariance[(j, j)]).sqrt();
            correlations.extend((0..i).map(|j| (name, &names[j], effect, r(j))));
            for (level, label) in levels.iter().enumerate() {
                let mix: Vec<(usize, f64)> =
                    (term.first + level * names.len()..).zip(loadings.row(i).iter().copied()).collect();
                let estimate: f64 = mix.iter().map(|&(k, share)| share * modes[(k, 0)]).sum();
                each.push((name, label, effect, estimate, (unit * inverse.quadratic(&mix)).sqrt()));
            }
        }
        if (0..names.len()).any(|i| lambda[(i, i)] == 0.0) {
            singular.push(match &names[..] {
                [only] if only == "(Intercept)" => format!("the variance of {name} is zero"),
                [only] => format!("the variance of {only} among {name} is zero"),
                _ => format!("the effects of {name} have a variance of zero or a correlation of one"),
            });
        }
    }
    variances.extend(has_residual.then_some(("Residual", None, None, unit)));
    // With slopes the variance differs from row to row, and so has no one share.
    let has_shares = has_residual && effects.grouping.terms.iter().all(|term| term.design.names == ["(Intercept)"]);
    let total: f64 = variances.iter().map(|row| row.3).sum();
    let shares = has_shares.then(|| Field::numbers("share", variances.iter().map(|row| row.3 / total)));
    let shares = shares.map(|field| field.format(Format::Share).optional());
    let variances = [
        Field::texts("group", variances.iter().map(|row| row.0)),
        Field::texts("levels", variances.iter().map(|row| row.1.map_or(String::new(), |count| count.to_string())))
            .optional(),
        Field::optional_texts("term", variances.iter().map(|row| row.2.clone())),
        Field::numbers("variance", variances.iter().map(|row| row.3)),
        Field::numbers("std_dev", variances.iter().map(|row| row.3.sqrt())).label("std.dev"),
    ];
    let paired = (!correlations.is_empty()).then(|| {
        let fields = [
            Field::texts("group", correlations.iter().map(|row| row.0)),
            Field::texts("term", correlations.iter().map(|row| row.1)),
            Field::texts("term2", correlations.iter().map(|row| row.2)).label("with"),
            Field::numbers("r", correlations.iter().map(|row| row.3)).format(Format::Decimals(3)),
        ];
        Table::new("correlations", fields).title("Correlations of random effects")
    });
    let each = [
        Field::texts("group", each.iter().map(|row| row.0)),
        Field::texts("level", each.iter().map(|row| row.1)),
        Field::texts("term", each.iter().map(|row| row.2)),
        Field::numbers("estimate", each.iter().map(|row| row.3)),
        Field::numbers("std_error", each.iter().map(|row| row.4)),
    ];
    let tables = [
        Some(Table::new("variances", variances.into_iter().chain(shares)).title("Random effects")),
        paired,
        Some(Table::new("effects", each).hidden()),
    ];
    let message = format!(
        "singular fit: {}; the estimates stand, and a simpler random part fits as well",
        singular.join(", and ")
    );
    (tables.into_iter().flatten().collect(), (!singular.is_empty()).then(|| Note::warning("singular", message)))
}

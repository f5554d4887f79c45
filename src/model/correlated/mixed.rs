//! Mixed models: linear by REML or ML, and with a family by Laplace's approximation.

use std::sync::Arc;

use faer::Mat;

use super::effects::{Effects, GroupEffects};
use super::gls::{GlsProblem, Profile};
use super::grouping::{Grouping, Term};
use super::laplace::{self, Description, Laplace, Latent};
use super::satterthwaite::Satterthwaite;
use super::{Correlated, column};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error;
use crate::error::{Error, ErrorKind, Result};
use crate::model::frame::Frame;
use crate::model::glm::Problem;
use crate::model::{Family, Model, Spec};
use crate::num::descent::{NumericObjective, descend, lowest};
use crate::num::vector::add_scaled;
use crate::num::{RowBlocks, memory};
use crate::report::{Field, Format, Note, Stat, Table};

const CONVERGED: f64 = 1e-9;
/// The bound on a coordinate: a standard deviation a million times the residual's leaves no digits in the
/// cross-products.
const LARGEST: f64 = 14.5;
/// A variance that lowers the deviance by no more than this is zero.
const NO_GAIN: f64 = 1e-7;
/// On more rows than this the likelihood seldom has a second maximum, and a second search would be felt.
const MOST_ROWS_TO_RESTART: usize = 2_000;

pub fn fit(spec: &Spec, data: &Arc<Dataset>, scope: &Scope) -> Result<Model> {
    let family = spec.parts.family;
    let frame = Frame::new(spec, scope)?;
    let written = frame.matrix.design.formula.random_terms(scope)?;
    if written.is_empty() {
        return Err(error!("the formula has no random term")
            .hint("add one, as in + (1 | block)")
            .at(spec.formula.span));
    }
    let grouping = Arc::new(Grouping::new(written, &frame.selection.rows, scope)?);
    // Counts can tell a row's own effect from its noise; measurements and single trials cannot.
    let rows = frame.selection.rows.len();
    if let Some(term) = grouping.terms.iter().find(|term| term.size() >= rows)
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
    scope.progress.stage("fitting", 0);
    if family.is_linear() {
        linear(frame, &grouping, spec.parts.is_restricted, data, scope)
    } else {
        generalized(frame, &grouping, family, data, scope)
    }
}

/// The starting points. On few rows a likelihood may have several maxima: in a variance under a link, and in the
/// correlation of a group's effects.
fn starts(grouping: &Grouping, rows: usize, has_family: bool) -> Vec<Vec<f64>> {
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

fn bounds(grouping: &Grouping) -> Vec<(f64, f64)> {
    vec![(-LARGEST, LARGEST); grouping.parameters().count()]
}

/// Fails for a term whose effects are combinations of the fixed ones, since nothing is left to estimate its variance
/// from. `sums` are `Z'W [Q e]`.
fn require_own_effects(grouping: &Grouping, sums: &Mat<f64>, weights: &[f64]) -> Result<()> {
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

fn simpler(error: Error) -> Error {
    error.or_hint("try fewer random effects, or || to drop their correlations")
}

/// Sets each parameter to zero where that fits as well.
fn snap_to_zero(point: &mut [f64], count: usize, deviance: f64, at: &dyn Fn(&[f64]) -> Result<f64>) -> Result<()> {
    for index in 0..count {
        let found = point[index];
        point[index] = 0.0;
        if at(point)? > deviance + NO_GAIN {
            point[index] = found;
        }
    }
    Ok(())
}

/// `Z'W [Q e]`.
fn cross_products(gls: &GlsProblem, grouping: &Grouping, scope: &Scope) -> Result<Mat<f64>> {
    let matrix: &dyn RowBlocks = &gls.matrix;
    let size = grouping.size();
    let width = matrix.layout().width;
    let weights = gls.weights();
    let what = || format!("{size} random effects beside {width} fixed ones");
    memory::require(8.0 * (size * width) as f64, what, "make the factor of most levels random too")?;
    let add = |sums: &mut Mat<f64>, block: &mut crate::num::Block| {
        let first = block.rows.start;
        block.for_each(|row, j, x| grouping.for_each(first + row, |i, z| sums[(i, j)] += z * weights[first + row] * x));
    };
    let sums = matrix.fold(1, scope.progress, || Mat::zeros(size, width), add)?.remove(0);
    let residuals = grouping.weighted_totals(&column(&gls.residuals), &weights);
    Ok(faer::concat![[sums * gls.r_factor.whitener.transpose(), residuals]])
}

fn linear(
    frame: Frame,
    grouping: &Arc<Grouping>,
    is_restricted: bool,
    data: &Arc<Dataset>,
    scope: &Scope,
) -> Result<Model> {
    let spec = frame.spec.clone();
    let gls = GlsProblem::new(frame, is_restricted, data, scope)?;
    let weights = gls.weights();
    let sums = cross_products(&gls, grouping, scope)?;
    require_own_effects(grouping, &sums, &weights)?;
    let typical = crate::num::summary::mean(&weights).sqrt();
    let products = Arc::new(grouping.products(weights));
    let solve = |point: &[f64]| -> Option<(Effects, Profile)> {
        // `Λ` is in units of a typical row's error, whatever the units of the weights.
        let effects = grouping.factor(point, typical.recip(), &products)?;
        let scaled = effects.scale(&sums, true);
        let explained = scaled.transpose() * effects.factor.solve(&scaled);
        let profile =
            gls.profile(Mat::<f64>::identity(sums.ncols(), sums.ncols()) - explained, effects.log_determinant())?;
        Some((effects, profile))
    };
    let profile_at = |point: &[f64]| scope.progress.check().map(|()| solve(point).map(|solved| solved.1));
    let deviance_at = |point: &[f64]| Ok(profile_at(point)?.map_or(f64::INFINITY, |profile| profile.deviance));
    let bounds = bounds(grouping);
    let starts = starts(grouping, gls.sample.len(), false);
    let reached = starts.iter().map(|start| descend(&mut NumericObjective(&deviance_at), start, &bounds, CONVERGED));
    let (mut point, deviance) = lowest(reached, |reached| reached.1).map_err(simpler)?;
    snap_to_zero(&mut point, bounds.len(), deviance, &deviance_at)?;
    let Some((effects, profile)) = solve(&point).filter(|(_, profile)| profile.rss_ratio > 1e-11) else {
        return Err(error!(
            "the groups explain {} exactly, so no residual variance is left",
            gls.sample.response.label
        )
        .hint("if it is constant within a group, keep one row of each"));
    };

    let mut estimates = gls.estimates(&profile);
    estimates.scale = gls.scale(&profile);
    let residuals = column(&gls.residuals_from(&gls.predictor(&estimates.solution, scope.progress)?));
    let (tables, singular) = describe(&effects, &residuals, estimates.scale, true);
    let mut fitted = effects.smooth(&residuals).col_as_slice(0).to_vec();
    let mut fit = Correlated {
        stats: vec![Stat::new("sigma", "σ", estimates.scale.sqrt())],
        tables,
        ..gls.conclude(&profile, &estimates.solution, Box::new(effects), point.len(), scope.progress)?
    };
    fit.random.satterthwaite = Some(Satterthwaite::new(&gls, &profile_at, &point, &profile)?);
    add_scaled(&mut fitted, 1.0, &fit.random.fixed);
    let notes = estimates.aliased_note().into_iter().chain(singular).collect();
    Ok(Model { spec, sample: gls.sample, estimates, fitted: fitted.into(), fit: Box::new(fit), notes })
}

fn generalized(
    frame: Frame,
    grouping: &Arc<Grouping>,
    family: Family,
    data: &Arc<Dataset>,
    scope: &Scope,
) -> Result<Model> {
    let observed = laplace::observe(&frame, family, data, scope)?;
    let problem = Problem::new(&observed.sample, &frame.matrix, frame.offset.as_deref(), family, scope.progress);
    let starts = starts(grouping, observed.sample.len(), true);
    let bounds = bounds(grouping);
    let random = GroupEffects { grouping: grouping.clone(), unit: 1.0 };
    let laplace = Laplace::new(problem, observed.trials.as_deref().map(Vec::as_slice), &random, &starts[0])?;
    let mut maximum = laplace.maximize(&starts, &bounds).map_err(simpler)?;
    let mut point = maximum.point.clone();
    snap_to_zero(&mut point, bounds.len(), maximum.deviance, &|point| laplace.deviance(point, Some(&maximum)))?;
    maximum.point = point;
    let refit = laplace::refit(random, &observed, starts, bounds);
    laplace.conclude(maximum, (&frame, &observed), refit, |effects, residuals| {
        let (tables, singular) = describe(effects, &column(residuals), 1.0, false);
        Description { stats: Vec::new(), tables, notes: Vec::from_iter(singular) }
    })
}

/// The tables of variances and effects, and a note if the fit is singular. `residuals` are the marginal ones, `y - Xb`.
fn describe(effects: &Effects, residuals: &Mat<f64>, unit: f64, has_residual: bool) -> (Vec<Table>, Option<Note>) {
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
        Some(Table::new("variances", variances).title("Random effects")),
        paired,
        Some(Table::new("effects", each).hidden()),
    ];
    let message = format!(
        "singular fit: {}; the estimates stand, and a simpler random part fits as well",
        singular.join(", and ")
    );
    (tables.into_iter().flatten().collect(), (!singular.is_empty()).then(|| Note::warning("singular", message)))
}

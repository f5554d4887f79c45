//! The check of clustering: whether the residuals of a group of rows are alike, or share a slope. The test is Wald's F
//! for a variance component (Seely and El-Bassiouni 1983, Annals of Statistics 11, 197-201), in which the candidate and
//! the model's own random groups are taken as fixed.

use super::columns::{Covariate, Grouping, Role, partition, product};
use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::analysis::experiment::is_named_as_time;
use crate::analysis::partition::Partition;
use crate::error::Result;
use crate::lang::{Arg, Expr};
use crate::model::numeric_codes::is_named_as_unit;
use crate::num::distributions::fisher;
use crate::num::summary::{greatest, mean, sum_of_squares};
use crate::num::vector::{add_scaled, dot};
use crate::num::{RFactor, regress};

/// All candidates are screened by their groups' mean residuals, and so many of the likeliest are tested.
const MOST_TESTED: usize = 3;
/// Slopes are tried for so many covariates.
const MOST_SLOPES: usize = 10;
/// A factor of no more levels may get a line for each.
const MOST_LINES: usize = 4;
/// Alternating between the terms and the random groups is exact at once in an orthogonal design, and close after these.
const SWEEPS: usize = 4;
const LEAST_INTRACLASS_CORRELATION: f64 = 0.1;
/// At this design effect, a standard error is too small by a quarter.
const LEAST_DESIGN_EFFECT: f64 = 1.7;
/// With fewer degrees of freedom a variance is all but unknown, and fixed effects serve better.
const LEAST_DF_OF_GROUPS: f64 = 3.0;
const LEAST_DF_OF_CELLS: f64 = 5.0;

/// A random term that the model lacks.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    grouping: &'a Grouping,
    slope: Option<&'a Covariate>,
}

struct Tested<'a> {
    candidate: Candidate<'a>,
    test: Test,
    df: f64,
    /// The statistic as a normal deviate, which still ranks candidates whose p-values have underflowed.
    z: f64,
}

/// The projection away from the model's terms and its random groups, for values on the scale of Pearson's residuals.
struct Projection<'a> {
    subject: &'a Subject<'a>,
    root_weights: Vec<f64>,
    r_factor: RFactor,
    random: Vec<&'a Partition>,
}

impl<'a> Projection<'a> {
    fn new(subject: &'a Subject<'a>) -> Result<Self> {
        let model = subject.model;
        let weight = |row: usize| model.working_weights().map_or(1.0, |weights| weights[row].max(0.0));
        let weights = Vec::from_iter((0..model.sample.len()).map(weight));
        let r_factor =
            regress(model.fit.gradient(), None, model.working_weights().map(|_| &weights[..]), subject.progress)?;
        let random = subject.columns.groupings.iter().filter(|own| own.is_random()).map(|own| &own.groups).collect();
        Ok(Projection { subject, root_weights: weights.into_iter().map(f64::sqrt).collect(), r_factor, random })
    }

    fn residuals(&self, mut values: Vec<f64>) -> Result<Vec<f64>> {
        let Subject { model, progress, .. } = self.subject;
        let roots = &self.root_weights;
        if model.spec.parts.has_absorbed {
            values
                .iter_mut()
                .zip(roots)
                .for_each(|(value, &root)| *value = if root > 0.0 { *value / root } else { 0.0 });
            model.sweep(&mut values, progress)?;
            values.iter_mut().zip(roots).for_each(|(value, root)| *value *= root);
        }
        for _ in 0..if self.random.is_empty() { 1 } else { SWEEPS } {
            for groups in &self.random {
                let means = fit_by_group(groups, roots, &values);
                add_scaled(&mut values, -1.0, &means);
            }
            let products = model.fit.gradient().transposed_times(|row| roots[row] * values[row], progress)?;
            let fit = model.fit.gradient().times(&self.r_factor.solve_normal(&products), progress)?;
            values.iter_mut().zip(fit).zip(roots).for_each(|((value, fit), root)| *value -= root * fit);
        }
        Ok(values)
    }

    /// The least-squares fit to `values` of the candidate's effect in each group.
    fn fit(&self, candidate: Candidate, values: &[f64]) -> Vec<f64> {
        let groups = &candidate.grouping.groups;
        let Some(covariate) = candidate.slope else { return fit_by_group(groups, &self.root_weights, values) };
        let mut centred = Vec::from_iter(covariate.values.iter().zip(&self.root_weights).map(|(x, root)| x * root));
        let means = fit_by_group(groups, &self.root_weights, &centred);
        // What is left of a constant is rounding error.
        let less_mean =
            |(x, mean): (&mut f64, f64)| *x = if (*x - mean).abs() > 1e-10 * x.abs() { *x - mean } else { 0.0 };
        centred.iter_mut().zip(means).for_each(less_mean);
        fit_by_group(groups, &centred, values)
    }

    /// The model's partitions of the rows, fixed and random.
    fn partitions(&self) -> impl Iterator<Item = &Partition> + Clone {
        self.subject.columns.cells.iter().chain(self.random.iter().copied())
    }

    fn df_residual(&self) -> f64 {
        let fixed = self.subject.columns.cells.len();
        let of_random = |(index, groups): (usize, &&Partition)| groups.df_after(self.partitions().take(fixed + index));
        let of_random: usize = self.random.iter().enumerate().map(of_random).sum();
        self.root_weights.len() as f64 - (self.r_factor.rank() + self.subject.model.absorbed_df() + of_random) as f64
    }
}

/// The fit of `values` by a multiple of `regressor` in each group.
fn fit_by_group(groups: &Partition, regressor: &[f64], values: &[f64]) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); groups.classes()];
    for (row, (x, y)) in regressor.iter().zip(values).enumerate() {
        let (products, squares) = &mut sums[groups.class(row)];
        *products += x * y;
        *squares += x * x;
    }
    let slopes = Vec::from_iter(sums.into_iter().map(|(xy, xx)| if xx > 0.0 { xy / xx } else { 0.0 }));
    regressor.iter().enumerate().map(|(row, x)| x * slopes[groups.class(row)]).collect()
}

/// Wilson and Hilferty's normal deviate of a mean square.
fn deviate(mean_square: f64, df: f64) -> f64 {
    let variance = 2.0 / (9.0 * df);
    (mean_square.cbrt() - 1.0 + variance) / variance.sqrt()
}

fn candidates<'a>(subject: &'a Subject) -> Vec<Candidate<'a>> {
    let mut all = Vec::new();
    for grouping in subject.columns.groupings.iter().filter(|own| own.groups.classes() < own.groups.rows()) {
        match &grouping.role {
            Role::Factor if grouping.groups.classes() <= MOST_LINES => {
                all.extend(varying_within(subject, grouping).map(|slope| Candidate { grouping, slope: Some(slope) }));
            }
            Role::Factor => {}
            Role::Random(slopes) => {
                let is_new = |x: &&Covariate| !x.source.names().iter().any(|name| slopes.iter().any(|own| own == name));
                let new = varying_within(subject, grouping).filter(is_new);
                all.extend(new.map(|slope| Candidate { grouping, slope: Some(slope) }));
            }
            Role::Unused | Role::Product(_) => all.push(Candidate { grouping, slope: None }),
        }
    }
    all
}

/// The covariates that could have a slope in each group.
fn varying_within<'a>(subject: &'a Subject, grouping: &'a Grouping) -> impl Iterator<Item = &'a Covariate> {
    let covariates = subject.columns.covariates.iter().take(MOST_SLOPES);
    covariates.filter(|x| grouping.mean_size() >= 3.0 && !grouping.groups.determines(|row| x.values[row]))
}

/// The likeliest candidates with their tests, the strongest evidence first.
fn tests<'a>(subject: &'a Subject<'a>, candidates: &[Candidate<'a>]) -> Result<Vec<Tested<'a>>> {
    let projection = Projection::new(subject)?;
    let residuals = projection.residuals(subject.pearson.clone())?;
    let total = dot(&residuals, &residuals);
    let df_residual = projection.df_residual();
    let screened = |&candidate: &Candidate| {
        let groups = &candidate.grouping.groups;
        let outer = projection.partitions().filter(|outer| candidate.slope.is_none() && groups.is_within(outer));
        let df = groups.classes().saturating_sub(1 + outer.map(|outer| outer.classes() - 1).sum::<usize>()).max(1);
        let between = dot(&projection.fit(candidate, &residuals), &residuals);
        if between > 1e-10 * total { deviate(between / df as f64 / (total / df_residual), df as f64) } else { f64::NAN }
    };
    let scores: Vec<f64> = candidates.iter().map(screened).collect();
    let tried = scores.iter().filter(|score| !score.is_nan()).count() as f64;

    let mut tested = Vec::new();
    for candidate in greatest(scores, MOST_TESTED).into_iter().map(|index| candidates[index]) {
        let groups = &candidate.grouping.groups;
        let constant = subject.columns.covariates.iter().filter(|x| groups.determines(|row| x.values[row]));
        let df = match candidate.slope {
            Some(_) => groups.classes() - 1,
            None if projection.random.iter().any(|outer| groups.is_within(outer)) => {
                groups.df_after(projection.partitions())
            }
            None => groups.df_after(projection.partitions()).saturating_sub(constant.count()),
        } as f64;
        let df_within = df_residual - df;
        if df < 1.0 || df_within < 3.0 {
            continue;
        }
        // One step along the groups' means gains all of their sum of squares in a balanced design, and nearly all in others.
        let means = projection.fit(candidate, &residuals);
        let between = dot(&means, &residuals);
        let direction = projection.residuals(means)?;
        let extra = (between * between / dot(&direction, &direction)).min(total);
        let statistic = extra / df / ((total - extra) / df_within);
        let effect = (statistic - 1.0) / (statistic - 1.0 + candidate.grouping.mean_size());
        let matters = effect >= LEAST_INTRACLASS_CORRELATION
            || design_effect(subject, candidate, statistic) >= LEAST_DESIGN_EFFECT;
        let p_value = (tried * fisher(statistic, df, df_within).upper).clamp(0.0, 1.0);
        tested.push(Tested {
            candidate,
            test: Test { statistic, p_value, effect, matters },
            df,
            z: deviate(statistic, df),
        });
    }
    tested.sort_by(|a, b| b.z.total_cmp(&a.z));
    Ok(tested)
}

/// How many times too small the model takes the variance of its effects to be. It is F for an effect that is compared
/// between the groups, and 1 for one that is compared within them (Moulton 1986, J. Econometrics 32, 385-397).
fn design_effect(subject: &Subject, candidate: Candidate, statistic: f64) -> f64 {
    let share_between = match candidate.grouping.role {
        Role::Unused => {
            let eta = subject.model.fixed_predictor();
            let centre = mean(eta);
            let centred = Vec::from_iter(eta.iter().map(|eta| eta - centre));
            dot(&fit_by_group(&candidate.grouping.groups, &vec![1.0; eta.len()], &centred), &centred)
                / sum_of_squares(eta)
        }
        Role::Factor | Role::Product(Some(_)) => 0.0,
        _ => 1.0,
    };
    1.0 + (statistic - 1.0) * share_between
}

pub(super) fn clustering(subject: &Subject) -> Result<Option<Finding>> {
    let candidates = candidates(subject);
    // A field trial's own report weighs its rows, columns and fields.
    if candidates.is_empty() || subject.model.trial().is_some() {
        return Ok(None);
    }
    let tested = tests(subject, &candidates)?;
    let clusters = subject.model.spec.parts.cluster().map_or(Vec::new(), Expr::items).into_iter();
    let clusters = clusters.map(|key| partition(subject.model, std::slice::from_ref(key), subject.progress));
    let clusters = clusters.collect::<Result<Vec<_>>>()?;
    let findings = tested.iter().filter_map(|tested| {
        let is_clustered = clusters.iter().any(|outer| tested.candidate.grouping.groups.is_within(outer));
        Some(finding(subject, tested)?.handled_by(is_clustered.then_some("the clustered standard errors")))
    });
    Ok(Finding::worst(findings))
}

fn finding(subject: &Subject, tested: &Tested) -> Option<Finding> {
    let Tested { candidate: Candidate { grouping, slope }, test, df, .. } = *tested;
    let key = grouping.key();
    let names = Vec::from_iter(grouping.keys.iter().map(Expr::to_string)).join(" by ");
    let alike = format!("(correlation {:.2})", test.effect);
    let random = || subject.with_random_term(slope.map(|x| &x.source), grouping);
    let mut is_mere_doubt = false;
    let (fault, remedies) = match (&grouping.role, slope) {
        (Role::Factor, Some(x)) => {
            let interaction = subject.with_interaction(&subject.as_written(grouping), &x.source);
            (
                format!("the slope of {} differs by {key}, but the model lacks their interaction", x.source),
                vec![interaction],
            )
        }
        (_, Some(x)) => (format!("the slope of {} differs from one {key} to another", x.source), vec![random()]),
        (Role::Unused, _) if df < LEAST_DF_OF_GROUPS => {
            // So few groups may as well be an outcome, or something that the question leaves out on purpose.
            is_mere_doubt = !is_named_as_unit(&names);
            let words = format!("add {key}{}", if is_mere_doubt { ", unless it is an outcome" } else { "" });
            let term = subject.as_factors(grouping);
            (format!("the residuals differ by {key}, which is not in the model"), vec![subject.with_term(words, term)])
        }
        (Role::Unused, _) => {
            // A weak likeness matters among the units of a sample, but any omitted predictor leaves one too.
            is_mere_doubt = test.effect < LEAST_INTRACLASS_CORRELATION && !is_named_as_unit(&names);
            let remedies = [random()].into_iter().chain(fuller_terms(subject, grouping));
            let clustered = subject.clustered_by(grouping).map(Remedy::last_resort);
            (format!("rows cluster by {key} {alike}, which is not in the model"), remedies.chain([clustered]).collect())
        }
        (Role::Product(Some([a, b])), _) => {
            let interaction = subject.with_interaction(a, b);
            match df < LEAST_DF_OF_CELLS {
                true => (
                    format!("the effect of {b} depends on {a}, but the model lacks their interaction"),
                    vec![interaction],
                ),
                false => (
                    format!(
                        "residuals are alike within {names} {alike}, as from shared plots or the interaction {a}:{b}"
                    ),
                    vec![random(), interaction.map(Remedy::last_resort)],
                ),
            }
        }
        _ => (format!("residuals are alike within {names} {alike}, as if its rows shared a plot"), vec![random()]),
    };
    let plot = match slope {
        Some(x) => vec![Arg::named("against", x.source.clone()), Arg::named("by", key.clone())],
        None => vec![Arg::named("against", key.clone())],
    };
    let topic = product(grouping.keys.iter().chain(slope.map(|x| &x.source)).cloned()).to_string();
    let finding = test.finding("no sign that groups of rows have similar residuals", fault)?;
    let finding = Finding { plot, units: Some(grouping.groups.clone()), ..finding.about(topic) };
    Some(if is_mere_doubt { finding.at_most_doubtful() } else { finding }.remedied_by(|| remedies))
}

/// Random terms for an unused column that go beyond its intercepts: a slope in time, or the plots within its groups.
fn fuller_terms(subject: &Subject, grouping: &Grouping) -> Vec<Option<Remedy>> {
    const MOST_FACTORS: usize = 2;
    let is_time = |x: &&Covariate| x.source.as_name().is_some_and(is_named_as_time);
    let slope =
        varying_within(subject, grouping).find(is_time).map(|x| subject.with_random_term(Some(&x.source), grouping));
    let holds_plots = |factor: &&Grouping| {
        let cells = || factor.groups.infimum(&grouping.groups).classes();
        factor.role == Role::Factor && (grouping.groups.classes() + 1..=grouping.groups.rows() / 2).contains(&cells())
    };
    let factors = subject.columns.groupings.iter().filter(holds_plots).take(MOST_FACTORS);
    slope.into_iter().chain(factors.map(|factor| subject.with_nested_terms(grouping, factor))).collect()
}

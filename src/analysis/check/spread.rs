//! Checks of the residuals' distribution: normality and constant variance.

use super::columns::{Grouping, Role};
use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::error::Result;
use crate::lang::{Arg, Expr, rounded_text};
use crate::model::group_rows;
use crate::num::distributions::{chi_square, fisher};
use crate::num::summary::{correlation, greatest, mean, sum_of_squares};
use crate::num::{Extended, normality as tests, regress};

/// A variance that moves by a fifth of itself, root mean square, changes standard errors by a few percent at most.
const LEAST_VARIATION: f64 = 0.2;
/// A variance for each level needs so many rows in a level, on average: fewer of a factor that the model has.
const LEAST_ROWS_OF_FACTOR: f64 = 8.0;
const LEAST_ROWS_OF_GROUP: f64 = 20.0;
const MOST_LEVELS: usize = 100;
/// The spread grows with the mean if the fit explains this share of what the levels of a factor do.
const LEAST_SHARE_OF_LEVELS: f64 = 0.6;
const LEAST_SKEW: f64 = 0.6;
const LEAST_KURTOSIS: f64 = 1.5;
/// No distribution with a single peak has an excess kurtosis much below the uniform's -1.2.
const BIMODAL_KURTOSIS: f64 = -1.4;

pub(super) fn normality(subject: &Subject) -> Result<Option<Finding>> {
    let family = subject.model.family();
    let is_censored = family.is_for_censoring();
    if !family.is_normal() && !is_censored {
        return Ok(None);
    }
    let residuals = &subject.pearson;
    let Some((method, test)) = tests::normality(residuals) else { return Ok(None) };
    let centre = mean(residuals);
    let moment = |power: i32| {
        residuals.iter().map(|residual| (residual - centre).powi(power)).sum::<f64>() / residuals.len() as f64
    };
    let skew = moment(3) / moment(2).powf(1.5);
    let kurtosis = moment(4) / moment(2).powi(2) - 3.0;
    let effect = (skew.abs() / LEAST_SKEW).max(kurtosis / LEAST_KURTOSIS).max(kurtosis / BIMODAL_KURTOSIS);
    let shape = match (skew, kurtosis) {
        (LEAST_SKEW.., _) => "are skewed upwards",
        _ if skew <= -LEAST_SKEW => "are skewed downwards",
        (_, LEAST_KURTOSIS..) => "have heavy tails",
        (_, ..=BIMODAL_KURTOSIS) => "fall into clumps",
        _ => "depart from a normal distribution",
    };
    let test = Test { statistic: test.statistic, p_value: test.p_value, effect, matters: effect >= 1.0 };
    let name = if is_censored { "quantile residuals" } else { "residuals" };
    let finding = test.finding(&format!("no sign of skew or heavy tails ({method})"), format!("the {name} {shape}"));
    let remedies = || {
        if is_censored {
            let others = ["weibull", "lognormal", "loglogistic"].into_iter().filter(|&other| other != family.name());
            return others.map(|other| subject.with_family(other)).collect();
        }
        let link = subject.with_log_link().filter(|_| subject.has_only_factors());
        let for_skew = [link, subject.transformed("log"), subject.power_law(None), subject.transformed("sqrt")];
        let for_tails = subject.with_heavy_tails().filter(|_| kurtosis >= LEAST_KURTOSIS);
        for_skew.into_iter().filter(|_| skew >= LEAST_SKEW).chain([for_tails]).collect::<Vec<_>>()
    };
    Ok(finding.map(|finding| finding.shown_by("qq").handled_by(subject.robust_standard_errors()).remedied_by(remedies)))
}

/// Koenker's (1981, J. Econometrics 17, 107-112) form of Breusch and Pagan's test: squared residuals on the regressors.
/// With it comes whether the squares rise with the fit.
fn breusch_pagan(subject: &Subject) -> Result<Option<(Test, bool)>> {
    let model = subject.model;
    let squares: Vec<f64> = subject.pearson.iter().map(|residual| residual * residual).collect();
    let regressors =
        Extended::new(model.fit.gradient(), usize::from(!model.fit.gradient().layout().intercept), |_, _, ones| {
            ones.fill(1.0)
        });
    let r_factor = regress(&regressors, Some(&squares), None, subject.progress)?;
    let n = squares.len() as f64;
    let df = r_factor.rank() as f64 - 1.0;
    let total = sum_of_squares(&squares);
    if df < 1.0 {
        return Ok(None);
    }
    let statistic = n * (1.0 - r_factor.rss / total).max(0.0);
    let variation = ((statistic - df).max(0.0) * total).sqrt() / n / mean(&squares);
    let p_value = chi_square(statistic, df).upper;
    let test = Test { statistic, p_value, effect: variation, matters: variation >= LEAST_VARIATION };
    Ok(Some((test, correlation(&squares, &model.fitted) > 0.5 * (statistic / n).sqrt())))
}

/// The sizes of the residuals in the levels of one grouping.
struct Levene<'a> {
    grouping: &'a Grouping,
    test: Test,
    /// The share of the sizes' variance that the levels explain, beyond chance.
    share: f64,
    /// The mean size in each level.
    means: Vec<f64>,
}

/// Levene's (1960) test for the grouping that explains the most.
fn levene<'a>(subject: &'a Subject, sizes: &[f64]) -> Option<Levene<'a>> {
    let has_rows = |own: &&Grouping| match own.role {
        Role::Factor => own.mean_size() >= LEAST_ROWS_OF_FACTOR,
        Role::Random(_) | Role::Unused => own.mean_size() >= LEAST_ROWS_OF_GROUP,
        Role::Product(_) => false,
    };
    let groupings = subject.columns.groupings.iter().filter(has_rows).filter(|own| own.groups.classes() <= MOST_LEVELS);
    let tried = groupings.clone().count() as f64;
    let n = sizes.len() as f64;
    let centre = mean(sizes);
    let total = sum_of_squares(sizes);
    let of_grouping = |grouping: &'a Grouping| {
        let counts = Vec::from_iter(grouping.groups.sizes().into_iter().map(|count| count as f64));
        let mut means = vec![0.0; counts.len()];
        sizes.iter().enumerate().for_each(|(row, size)| means[grouping.groups.class(row)] += size);
        means.iter_mut().zip(&counts).for_each(|(sum, count)| *sum /= count);
        let between: f64 = means.iter().zip(&counts).map(|(mean, count)| count * (mean - centre).powi(2)).sum();
        let df = counts.len() as f64 - 1.0;
        let within = (total - between) / (n - df - 1.0);
        let statistic = between / df / within;
        let excess = (between - df * within).max(0.0);
        // A variance varies by twice the share that its root does.
        let variation = 2.0 * (excess / n).sqrt() / centre;
        let p_value = (tried * fisher(statistic, df, n - df - 1.0).upper).clamp(0.0, 1.0);
        let test = Test { statistic, p_value, effect: variation, matters: variation >= 2.0 * LEAST_VARIATION };
        // A level of a row or two has no spread to speak of.
        means.iter_mut().zip(counts).filter(|(_, count)| *count < 3.0).for_each(|(mean, _)| *mean = f64::NAN);
        Levene { grouping, test, share: excess / total, means }
    };
    groupings
        .map(of_grouping)
        .filter(|own| !own.test.p_value.is_nan())
        .max_by(|a, b| a.test.verdict().cmp(&b.test.verdict()).then(a.share.total_cmp(&b.share)))
}

impl Levene<'_> {
    /// Sets the widest level against the narrowest.
    fn fault(&self, subject: &Subject) -> Result<String> {
        let Subject { model, progress, .. } = subject;
        let key = self.grouping.key();
        let groups = group_rows(&self.grouping.keys, &model.sample.rows, &model.scope(model.data(), progress))?;
        let extreme = |sign: f64| {
            let level = greatest(self.means.iter().map(|mean| sign * mean), 1).pop()?;
            let row = (0..model.sample.len()).find(|&row| self.grouping.groups.class(row) == level)?;
            Some((groups.label(groups.of_row[row] as usize), self.means[level]))
        };
        Ok(match extreme(1.0).zip(extreme(-1.0)).filter(|(_, (_, least))| *least > 0.0) {
            Some(((widest, most), (narrowest, least))) => {
                let ratio = rounded_text(most / least, 2);
                format!("the spread differs by {key}, and is {ratio} times as wide at {widest} as at {narrowest}")
            }
            None => format!("the spread differs by {key}"),
        })
    }
}

pub(super) fn constant_variance(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let family = model.family();
    if family.is_discrete() && family.with_terms("dispersion").is_none() {
        return Ok(None);
    }
    let residuals = model.quantile_residuals().unwrap_or_else(|| subject.influence.std_residual.clone());
    let typical = mean(&Vec::from_iter(residuals.iter().filter(|own| own.is_finite()).map(|own| own.abs())));
    let sizes = Vec::from_iter(residuals.iter().map(|own| if own.is_finite() { own.abs() } else { typical }));
    let usual = if family.is_discrete() { None } else { breusch_pagan(subject)? };
    let by_levels = levene(subject, &sizes);
    // Of equal verdicts the last is taken, so Breusch and Pagan's test is shown unless Levene's is worse.
    let tests = by_levels.iter().map(|own| (own.test, "Levene")).chain(usual.map(|(test, _)| (test, "Breusch-Pagan")));
    let Some((test, method)) = tests.max_by_key(|(test, _)| test.verdict()) else { return Ok(None) };

    let by_levels = by_levels.filter(|own| own.test.p_value < 0.05);
    let of_levels = by_levels.as_ref().map_or(0.0, |own| own.share);
    let with_fit = correlation(&sizes, &model.fitted);
    let grows = usual.is_some_and(|(_, grows)| grows) && with_fit.powi(2) >= LEAST_SHARE_OF_LEVELS * of_levels;
    let covariates =
        &subject.columns.covariates[..if test.p_value < 0.05 { subject.columns.covariates.len() } else { 0 }];
    let correlations = Vec::from_iter(covariates.iter().map(|x| correlation(&sizes, &x.values)));
    let covariate = greatest(correlations.iter().map(|own| own.abs()), 1).pop();
    let covariate = covariate.filter(|&x| correlations[x].powi(2) > of_levels);
    let source: Option<Expr> =
        covariate.map(|x| covariates[x].source.clone()).or(by_levels.as_ref().map(|own| own.grouping.key()));
    let y = &model.sample.response.label;
    let fault = match (covariate, &by_levels) {
        _ if grows => format!("the spread of {y} grows with its mean"),
        (Some(x), _) => {
            format!(
                "the spread {} with {}",
                if correlations[x] > 0.0 { "grows" } else { "shrinks" },
                covariates[x].source
            )
        }
        (None, Some(own)) => own.fault(subject)?,
        (None, None) => "the spread is uneven".into(),
    };
    let remedies = || {
        let robust = subject.with_robust_standard_errors();
        let levels = by_levels.as_ref().filter(|_| covariate.is_none()).map(|own| own.grouping);
        let term = levels.map(|levels| subject.as_factors(levels)).or(source.clone());
        let dispersion = term.and_then(|term| subject.with_dispersion(term));
        let [log, root] = ["log", "sqrt"].map(|function| subject.transformed(function));
        // A root changes the question, and its effects have no plain meaning.
        let root = root.map(Remedy::last_resort);
        match () {
            _ if grows && subject.has_only_factors() => vec![robust, subject.with_log_link(), dispersion, log, root],
            _ if grows => vec![log, subject.power_law(None), robust, subject.with_log_link(), dispersion, root],
            _ if levels.is_some_and(|levels| levels.groups.classes() == 2) => vec![robust, dispersion],
            _ => vec![dispersion, robust],
        }
    };
    let finding = test.finding(&format!("no sign of an uneven spread ({method})"), fault);
    Ok(finding.map(|finding| {
        let finding = match source.clone().filter(|_| !grows) {
            Some(source) => Finding { plot: vec![Arg::named("against", source)], ..finding },
            None => finding.shown_by("scale"),
        };
        finding.handled_by(subject.robust_standard_errors()).remedied_by(remedies)
    }))
}

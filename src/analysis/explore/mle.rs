//! Maximum likelihood for one sample from a named distribution, with the likelihood curve.

use std::f64::consts::TAU;

use statrs::function::gamma::ln_gamma;

use crate::bail;
use crate::error::{Result, counted};
use crate::lang::number_text;
use crate::model::{Estimate, Likelihood, wald_fields};
use crate::num::distributions::{log_minus_digamma, trigamma};
use crate::num::optimize::positive_root;
use crate::num::summary::{mean, range, spaced, sum_of_squares};
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Format, Note, Report, Stat, Table};

pub const DISTRIBUTIONS: [&str; 6] = ["binomial", "poisson", "normal", "lognormal", "gamma", "weibull"];

struct Fitted {
    /// The name, the estimate and the standard error of each parameter.
    parameters: Vec<(&'static str, f64, f64)>,
    /// The profile log likelihood of the first parameter.
    profile: Box<dyn Fn(f64) -> f64 + Send + Sync>,
}

/// `rows` numbers the values, some of which may be missing.
pub fn mle(name: &str, values: &[f64], rows: impl Iterator<Item = usize>, distribution: &str) -> Result<Report> {
    let (needs, is_valid): (&str, fn(f64) -> bool) = match distribution {
        "binomial" => ("0 or 1", |x| x == 0.0 || x == 1.0),
        "poisson" => ("counts", |x| x >= 0.0 && x.fract() == 0.0),
        "normal" => ("numbers", |_| true),
        _ => ("positive values", |x| x > 0.0),
    };
    if let Some((row, x)) = rows.zip(values).find(|(_, x)| !x.is_nan() && !is_valid(**x)) {
        bail!("the {distribution} distribution takes {needs}, but {name} is {} in row {row}", number_text(*x));
    }
    let x = crate::num::summary::present(values);
    let n = x.len();
    let (low, high) = range(&x);
    let Some(Fitted { parameters, profile }) = (n > 0).then(|| fit(x, distribution, low < high)).flatten() else {
        bail!("{name} has too few distinct values to fit the {distribution} distribution");
    };
    let (first, best, first_std_error) = parameters[0];
    let likelihood = Likelihood {
        log: profile(best),
        parameters: parameters.len() as f64,
        n,
        is_maximum: true,
        is_restricted: false,
    };
    let estimates: Vec<_> =
        parameters.iter().map(|&(_, value, std_error)| Estimate { value, std_error, df: f64::INFINITY }).collect();
    let names = parameters.iter().map(|parameter| parameter.0.into()).collect();
    let mut fields = wald_fields(names, &estimates, 0.95);
    // Zero is no natural value for these parameters, so they are not tested against it.
    fields.retain(|field| !matches!(field.name.as_str(), "statistic" | "p_value"));

    let half_width = 4.0 * if first_std_error > 0.0 { first_std_error } else { 1.0 / n as f64 };
    let (from, to) = match first {
        "prob" => ((best - half_width).max(0.0), (best + half_width).min(1.0)),
        "mean" | "meanlog" => (best - half_width, best + half_width),
        _ => ((best - half_width).max(best / 20.0), best + half_width),
    };
    let draw = move |progress: &Progress| {
        let x = spaced(from, to, 81);
        let y = x
            .iter()
            .map(|&at| progress.check().map(|()| (profile(at) - likelihood.log).exp()))
            .collect::<Result<_>>()?;
        let plot = Plot::new(format!("Likelihood of {first}"), first, "relative likelihood")
            .layer(Role::Guide, Mark::Vertical(best));
        // The curve crosses exp(-3.84 / 2) at the ends of the 95% profile likelihood interval.
        Ok(plot.layer(Role::Guide, Mark::Horizontal(0.1465)).layer(Role::Fit, Mark::Line { x, y }).into())
    };
    let dropped = values.len() - n;
    Ok(Report::new(format!("The {distribution} distribution fitted to {name}"))
        .table(Table::new("coefficients", fields))
        .stats([
            Stat::count("n", "n", n),
            Stat::new("loglik", "log L", likelihood.log).format(Format::Decimals(2)),
            Stat::new("aic", "AIC", likelihood.aic()).format(Format::Decimals(2)),
        ])
        .notes(
            (dropped > 0).then(|| {
                Note::warning("rows_dropped", format!("{} left out: {name} is missing", counted(dropped, "row")))
            }),
        )
        .figure(draw))
}

fn fit(x: Vec<f64>, distribution: &str, varies: bool) -> Option<Fitted> {
    let n = x.len() as f64;
    let average = mean(&x);
    let logs = || x.iter().map(|x| x.ln()).collect::<Vec<_>>();
    let times_log = |count: f64, p: f64| if count == 0.0 { 0.0 } else { count * p.ln() };
    match distribution {
        "binomial" => Some(Fitted {
            parameters: vec![("prob", average, (average * (1.0 - average) / n).sqrt())],
            profile: Box::new(move |p| n * (times_log(average, p) + times_log(1.0 - average, 1.0 - p))),
        }),
        "poisson" => {
            let factorials: f64 = x.iter().map(|x| ln_gamma(x + 1.0)).sum();
            let profile = Box::new(move |lambda| n * (times_log(average, lambda) - lambda) - factorials);
            Some(Fitted { parameters: vec![("lambda", average, (average / n).sqrt())], profile })
        }
        _ if !varies => None,
        "normal" => Some(normal(&x, ["mean", "sd"], 0.0)),
        "lognormal" => Some(normal(&logs(), ["meanlog", "sdlog"], -n * mean(&logs()))),
        "gamma" => gamma(n, average, mean(&logs())),
        _ => weibull(logs()),
    }
}

fn normal(x: &[f64], [mean_name, sd_name]: [&'static str; 2], log_jacobian: f64) -> Fitted {
    let n = x.len() as f64;
    let average = mean(x);
    let sd = (sum_of_squares(x) / n).sqrt();
    Fitted {
        parameters: vec![(mean_name, average, sd / n.sqrt()), (sd_name, sd, sd / (2.0 * n).sqrt())],
        profile: Box::new(move |at| log_jacobian - n / 2.0 * ((TAU * (sd * sd + (at - average).powi(2))).ln() + 1.0)),
    }
}

fn gamma(n: f64, average: f64, mean_log: f64) -> Option<Fitted> {
    let gap = average.ln() - mean_log;
    let shape = positive_root(|shape| log_minus_digamma(shape) - gap, 0.5 / gap)?;
    let rate = shape / average;
    let determinant = n * (shape * trigamma(shape) - 1.0);
    Some(Fitted {
        parameters: vec![
            ("shape", shape, (shape / determinant).sqrt()),
            ("rate", rate, rate * (trigamma(shape) / determinant).sqrt()),
        ],
        profile: Box::new(move |k| n * (k * (k.ln() - gap - 1.0) - ln_gamma(k) - mean_log)),
    })
}

fn weibull(logs: Vec<f64>) -> Option<Fitted> {
    let n = logs.len() as f64;
    let mean_log = mean(&logs);
    let top = range(&logs).1;
    let guess = 1.3 / (sum_of_squares(&logs) / logs.len() as f64).sqrt();
    // The log of the mean of x^k, and the mean and variance of log x under weights x^k.
    let moments = move |k: f64| {
        let sums = logs.iter().map(|log| log - top).fold([0.0; 3], |[a, b, c], d| {
            let weight = (k * d).exp();
            [a + weight, b + weight * d, c + weight * d * d]
        });
        let weighted_mean = sums[1] / sums[0];
        ((sums[0] / n).ln() + k * top, weighted_mean + top, sums[2] / sums[0] - weighted_mean * weighted_mean)
    };
    let shape = positive_root(|k| moments(k).1 - 1.0 / k - mean_log, guess)?;
    let (log_mean, weighted_mean, variance) = moments(shape);
    let log_scale = log_mean / shape;
    let shape_variance = 1.0 / (n * (variance + shape.powi(-2)));
    let log_scale_variance = (1.0 / n + (weighted_mean - log_scale).powi(2) * shape_variance) / shape.powi(2);
    Some(Fitted {
        parameters: vec![
            ("shape", shape, shape_variance.sqrt()),
            ("scale", log_scale.exp(), log_scale.exp() * log_scale_variance.sqrt()),
        ],
        profile: Box::new(move |k| n * (k.ln() - moments(k).0 + (k - 1.0) * mean_log - 1.0)),
    })
}

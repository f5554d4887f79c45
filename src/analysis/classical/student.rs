//! The t tests: of one mean, of pairs, and of two means with a pooled variance or without (Student 1908; Welch 1947).

use super::samples::Samples;
use super::verdict::{Hypothesis, p_stat, verdict};
use crate::bail;
use crate::error::Result;
use crate::lang::rounded_text;
use crate::num::distributions::{Tails, student, student_quantile};
use crate::num::summary::{mean, sum_of_squares, variance};
use crate::report::{Field, Format, Report, Stat, Table};

/// A standard error this small beside the means is rounding error.
const CONSTANT: f64 = 10.0 * f64::EPSILON;

pub fn t_test(samples: &Samples, hypothesis: Hypothesis, pools_variance: bool) -> Result<Report> {
    let (title, test) = match samples.other() {
        Some(_) if pools_variance => ("Student's t test", "Student's t test"),
        Some(_) => ("Welch's t test", "Welch's t test"),
        None if samples.is_paired => ("Paired t test", "the paired t test"),
        None => ("One-sample t test", "the one-sample t test"),
    };
    samples.require_at_least(if pools_variance && samples.other().is_some() { 1 } else { 2 }, test)?;
    let x = samples.values();
    let m = x.len() as f64;
    let (squared_error, df) = match samples.other().map(|y| (y, y.len() as f64)) {
        None => (variance(&x) / m, m - 1.0),
        Some((y, n)) if pools_variance => {
            ((sum_of_squares(&x) + sum_of_squares(y)) / (m + n - 2.0) * (1.0 / m + 1.0 / n), m + n - 2.0)
        }
        Some((y, n)) => {
            let both = variance(&x) / m + variance(y) / n;
            let share = variance(&x) / m / both;
            (both, (share.powi(2) / (m - 1.0) + (1.0 - share).powi(2) / (n - 1.0)).recip())
        }
    };
    let std_error = squared_error.sqrt();
    let means: Vec<f64> = samples.each().map(|sample| mean(&sample.values)).collect();
    if !std_error.is_finite() || means.iter().any(|mean| std_error <= CONSTANT * mean.abs()) {
        let what = if samples.is_paired { "differences" } else { "values" };
        bail!("the {what} of {} are constant, so {test} has no variance to go by", samples.subject());
    }
    let estimate = mean(&x) - samples.other().map_or(0.0, mean);
    let statistic = (estimate - hypothesis.null) / std_error;
    let p_value = hypothesis.p_value(student(statistic, df));
    let margin = student_quantile(Tails::from_upper(hypothesis.tail()), df) * std_error;

    let size = rounded_text(estimate.abs(), 4);
    let observed = match estimate {
        _ if samples.second.is_none() => format!("{} is {}", samples.first.name, rounded_text(estimate, 6)),
        0.0 => samples.comparison("is the same", "as"),
        ..0.0 => samples.comparison(&format!("is {size} lower"), "than"),
        _ => samples.comparison(&format!("is {size} higher"), "than"),
    };
    let claim = hypothesis.claim(
        &samples.contrast().map_or("the true mean".into(), |contrast| format!("the true difference, {contrast},")),
    );
    let groups = [
        Field::texts("level", samples.each().map(|sample| &sample.name)).label(samples.heading()),
        Field::counts("n", samples.each().map(|sample| sample.values.len())),
        Field::numbers("mean", means),
        Field::numbers("sd", samples.each().map(|sample| variance(&sample.values).sqrt())),
    ];
    Ok(Report::new(format!("{title} of {}", samples.subject()))
        .lead([verdict(&format!("On average {observed}"), test, p_value, hypothesis.level, &claim)])
        .stats([Stat::new("estimate", if samples.second.is_some() { "difference" } else { "mean" }, estimate)])
        .stats(hypothesis.limits(estimate - margin, estimate + margin, f64::NEG_INFINITY))
        .stats([
            Stat::unlabelled("std_error", std_error),
            Stat::new("statistic", "t", statistic).format(Format::Decimals(2)),
            Stat::new("df", "df", df).format(Format::Decimals(u8::from(df.fract() != 0.0))),
            p_stat(p_value),
        ])
        .table(Table::new("groups", groups))
        .notes(samples.notes.clone()))
}

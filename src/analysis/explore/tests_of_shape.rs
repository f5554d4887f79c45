//! Tests of normality and of equal variances.

use super::Variable;
use crate::bail;
use crate::data::Groups;
use crate::error::{Result, counted, listing};
use crate::num::by_row;
use crate::num::distributions::{chi_square, fisher, normal_quantile};
use crate::num::normality::{SHAPIRO_MOST, normality};
use crate::num::summary::{mean, median, order, ranks, sum_of_squares, variance};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};

pub fn shapiro(name: &str, values: &[f64]) -> Result<Report> {
    let Some((method, test)) = normality(values) else {
        bail!(
            "a test of normality needs 3 values that are not all equal, and {name} has {}",
            counted(values.len(), "value")
        );
    };
    let is_long = values.len() > SHAPIRO_MOST;
    let message = format!(
        "Shapiro-Wilk holds up to {SHAPIRO_MOST} values, so this is {method}; with so many, trivial departures are significant too"
    );
    let verdict = if test.p_value < 0.05 { "They do not look normal." } else { "Nothing speaks against normality." };
    Ok(Report::new(format!("{method} test of {name}"))
        .lead([verdict.into()])
        .stats([
            Stat::new("statistic", if is_long { "A" } else { "W" }, test.statistic).format(Format::Decimals(4)),
            Stat::new("p_value", "p", test.p_value).format(Format::PValue),
            Stat::count("n", "n", values.len()),
        ])
        .notes(is_long.then(|| Note::info("anderson_darling", message))))
}

/// Bartlett (1937), Levene on medians (Brown and Forsythe 1974), and Fligner-Killeen (Conover and others 1981).
pub fn equal_variances((name, y): &Variable, groups: &Groups, progress: &Progress) -> Result<Report> {
    let known = (0..groups.len()).filter(|&group| !groups.has_missing_key(group));
    let samples =
        known.map(|group| (groups.label(group), groups.present(group, y))).filter(|sample| !sample.1.is_empty());
    let (usable, single): (Vec<_>, Vec<_>) = samples.partition(|sample| sample.1.len() > 1);
    let (labels, mut samples): (Vec<String>, Vec<Vec<f64>>) = usable.into_iter().unzip();
    if samples.len() < 2 {
        bail!("{} makes fewer than two groups with two values of {name} each", groups.name());
    }
    let (sizes, variances): (Vec<usize>, Vec<f64>) = samples.iter().map(|x| (x.len(), variance(x))).unzip();
    let n: usize = sizes.iter().sum();
    let between_df = (sizes.len() - 1) as f64;
    let within_df = (n - sizes.len()) as f64;

    let each =
        |f: fn(f64, f64) -> f64| sizes.iter().zip(&variances).map(|(&size, &v)| f(size as f64 - 1.0, v)).sum::<f64>();
    let correction = 1.0 + (each(|df, _| 1.0 / df) - 1.0 / within_df) / (3.0 * between_df);
    let bartlett = (within_df * (each(|df, v| df * v) / within_df).ln() - each(|df, v| df * v.ln())) / correction;

    let deviations = samples.iter_mut().flat_map(|x| {
        let middle = median(x);
        x.iter().map(move |x| (x - middle).abs())
    });
    let deviations: Vec<f64> = deviations.collect();
    let between = between_groups(&deviations, &sizes);
    let total = sum_of_squares(&deviations);
    let levene = between / between_df / ((total - between) / within_df);
    progress.check()?;
    let deviations = merge_near_ties(deviations);
    progress.check()?;
    let ranks = ranks(&deviations);
    progress.check()?;
    let scores: Vec<f64> = by_row(n, |row| normal_quantile((1.0 + ranks[row] / (n + 1) as f64) / 2.0));
    let fligner = between_groups(&scores, &sizes) / variance(&scores);

    let p_values =
        [chi_square(bartlett, between_df), fisher(levene, between_df, within_df), chi_square(fligner, between_df)];
    let tests = [
        Field::texts("test", ["bartlett", "levene", "fligner"]),
        Field::numbers("statistic", [bartlett, levene, fligner]).format(Format::Decimals(3)),
        Field::counts("df", [sizes.len() - 1; 3]),
        Field::p_values("p_value", p_values.map(|tails| tails.upper)),
    ];
    let sds = vec![
        Field::texts("group", labels).label(groups.name()),
        Field::counts("n", sizes),
        Field::numbers("sd", variances.iter().map(|variance| variance.sqrt())),
    ];
    let (sds, excerpt) = crate::analysis::overview::long_table("groups", sds);
    let dropped = y.len() - n - single.len();
    let alone = listing(single.iter().map(|sample| &sample.0), 5);
    Ok(Report::new(format!("Tests of equal variance of {name} across {}", groups.name()))
        .lead(["Bartlett's test assumes normal values; the other two do not.".into()])
        .table(Table::new("tests", tests))
        .table(sds)
        .notes(excerpt)
        .notes(
            (dropped > 0).then(|| {
                Note::warning("rows_dropped", format!("{} left out for missing values", counted(dropped, "row")))
            }),
        )
        .notes((!single.is_empty()).then(|| {
            Note::warning("groups_dropped", format!("groups of one value have no spread, and are left out: {alone}"))
        })))
}

/// The sum of squares between groups that follow each other in `values`.
fn between_groups(mut values: &[f64], sizes: &[usize]) -> f64 {
    let overall = mean(values);
    sizes.iter().map(|&size| size as f64 * (mean(values.split_off(..size).unwrap_or_default()) - overall).powi(2)).sum()
}

/// Makes equal the distances that differ only by rounding, so that the units of the data do not decide their ranks.
fn merge_near_ties(mut distances: Vec<f64>) -> Vec<f64> {
    const ROUNDING: f64 = 1e-11;
    for pair in order(&distances).windows(2) {
        if distances[pair[1]] - distances[pair[0]] <= ROUNDING * distances[pair[1]] {
            distances[pair[1]] = distances[pair[0]];
        }
    }
    distances
}

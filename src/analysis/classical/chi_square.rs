//! Pearson's (1900) chi-square tests of independence and of goodness of fit.

use super::contingency::Contingency;
use super::fisher::{MOST_STEPS, two_sided_p_value};
use super::verdict::{USUAL_LEVEL, p_stat, verdict};
use crate::analysis::overview::long_table;
use crate::bail;
use crate::error::Result;
use crate::lang::rounded_text;
use crate::num::distributions::chi_square;
use crate::num::fixed_margins::simulated_p_value;
use crate::num::summary::{greatest, range, sum};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat};

const TEST: &str = "Pearson's chi-square test";
/// Cochran's (1954) rule: the approximation is doubtful where an expected count is below this.
const LEAST_EXPECTED: f64 = 5.0;

/// With `corrects`, Yates' (1934) correction takes up to a half off each departure.
fn pearson(counts: &[usize], expected: &[f64], corrects: bool) -> f64 {
    let term = |(&count, expected): (&usize, &f64)| {
        ((count as f64 - expected).abs() - if corrects { 0.5 } else { 0.0 }).max(0.0).powi(2) / expected
    };
    counts.iter().zip(expected).map(term).sum()
}

fn stats(statistic: f64, df: usize, p_value: f64) -> [Stat; 3] {
    [Stat::new("statistic", "χ²", statistic).format(Format::Decimals(2)), Stat::count("df", "df", df), p_stat(p_value)]
}

fn small_counts(expected: &[f64], advice: &str) -> Option<Note> {
    let small = expected.iter().filter(|&&count| count < LEAST_EXPECTED).count();
    let message = format!(
        "the expected count is under {LEAST_EXPECTED} in {small} of {} cells, and as low as {}, so the chi-square's p may be wrong; {advice}",
        expected.len(),
        rounded_text(range(expected).0, 2)
    );
    (small > 0).then(|| Note::warning("small_expected", message))
}

/// `simulation` gives the number of random tables and their seed.
pub fn independence(
    table: &Contingency,
    corrects: bool,
    simulation: Option<(usize, u64)>,
    progress: &Progress,
) -> Result<Report> {
    let table = table.crossed()?;
    let expected: Vec<f64> = (0..table.counts.len()).map(|cell| table.expected(cell)).collect();
    let corrects = corrects && table.is_two_by_two() && simulation.is_none();
    let statistic = pearson(&table.counts, &expected, corrects);
    let df = table.margins().iter().map(|totals| totals.len() - 1).product();
    let say = |test: &str, p_value: f64| verdict(&table.direction(), test, p_value, USUAL_LEVEL, &table.claim());
    if let Some(simulation @ (draws, _)) = simulation {
        let of = |counts: &[usize]| pearson(counts, &expected, false);
        let p_value = simulated_p_value(&table.counts, table.margins(), of, simulation, progress)?;
        let lead = [say(TEST, p_value), format!("The p-value is from {draws} random tables with the same margins.")];
        return Ok(table.report(TEST).lead(lead).stats(stats(statistic, df, p_value)));
    }
    let p_value = chi_square(statistic, df as f64).upper;
    // The exact test is only an aside here, so it gets a tenth of its usual time.
    let is_doubtful = range(&expected).0 < LEAST_EXPECTED;
    let exact = is_doubtful.then(|| two_sided_p_value(&table, MOST_STEPS / 10, progress)).transpose()?.flatten();
    let advice = if exact.is_some() { "quote Fisher's" } else { "simulate.p.value = TRUE needs no approximation" };
    Ok(table
        .report(TEST)
        .lead([exact.map_or_else(
            || say(TEST, p_value),
            |exact| say("Fisher's exact test, which suits such small counts,", exact),
        )])
        .lead(corrects.then(|| "χ² has Yates' continuity correction.".into()))
        .stats(stats(statistic, df, p_value))
        .stats(exact.map(|exact| Stat::new("exact_p_value", "Fisher's p", exact).format(Format::PValue)))
        .notes(small_counts(&expected, advice)))
}

/// Tests the counts of one classification against `shares` that sum to 1, or else against equal ones.
pub fn goodness_of_fit(table: &Contingency, shares: Option<&[f64]>) -> Result<Report> {
    let Contingency { down, counts, .. } = table;
    let total = counts.iter().sum::<usize>() as f64;
    if counts.len() < 2 || total == 0.0 {
        bail!("a test of fit needs two levels or more of {}, and some counts", down.name);
    }
    let expected: Vec<f64> = match shares {
        None => vec![total / counts.len() as f64; counts.len()],
        Some(shares) if shares.len() != counts.len() => {
            bail!("`p` has {} shares for the levels {}", shares.len(), crate::error::listing(&down.levels, 12))
        }
        Some(shares) if !shares.iter().all(|&share| share > 0.0) || (sum(shares) - 1.0).abs() > f64::EPSILON.sqrt() => {
            bail!("`p` must be positive and sum to 1; rescale.p = TRUE takes a ratio such as c(9, 3, 3, 1)")
        }
        Some(shares) => shares.iter().map(|share| share * total).collect(),
    };
    let statistic = pearson(counts, &expected, false);
    let p_value = chi_square(statistic, counts.len() as f64 - 1.0).upper;
    let residual =
        |(&count, expected): (&usize, &f64)| (count as f64 - expected) / (expected * (1.0 - expected / total)).sqrt();
    let residuals: Vec<f64> = counts.iter().zip(&expected).map(residual).collect();
    let top = greatest(residuals.iter().copied(), 1).first().copied().unwrap_or(0);
    let observed = format!(
        "The count of {} is {} where {} are expected",
        down.level(top),
        counts[top],
        rounded_text(expected[top], 4)
    );
    let claim = if shares.is_some() { "the shares differ from those given" } else { "the shares are unequal" };
    let note = small_counts(&expected, "merge the rare levels");
    let fields = vec![
        Field::texts("level", &down.levels).label(&down.name),
        Field::counts("n", counts.clone()),
        Field::numbers("expected", expected).format(Format::Decimals(1)),
        Field::numbers("residual", residuals).format(Format::Decimals(2)),
    ];
    let (shown, excerpt) = long_table("counts", fields);
    Ok(Report::new(format!("Chi-square test of goodness of fit of {}", down.name))
        .lead([verdict(&observed, TEST, p_value, USUAL_LEVEL, claim)])
        .stats(stats(statistic, counts.len() - 1, p_value))
        .table(shown)
        .notes(table.notes.iter().cloned().chain(note).chain(excerpt)))
}

//! What a breeder reads first: a trial's mean and precision, and its best entries against the checks.

use super::entries::{Entry, Precision};
use crate::lang::rounded_text;
use crate::model::Response;
use crate::num::summary::{mean, range};
use crate::report::{Format, Stat};

/// How many of the best entries are set against the checks.
const BEST: usize = 3;

pub struct Headline {
    pub stats: Vec<Stat>,
    pub sentences: Vec<String>,
}

/// `entries` have the best first. `error` is the standard deviation of a plot once its neighbours are known.
pub fn headline(entries: &[Entry], response: &Response, precision: &Precision, error: f64) -> Headline {
    let centre = mean(&response.values);
    let cv = 100.0 * coefficient_of_variation(response, error);
    let &Precision { sed, heritability } = precision;
    let stats = vec![
        Stat::new("mean", "mean", centre),
        Stat {
            label: cv.is_finite().then(|| "CV%".into()),
            ..Stat::unlabelled("cv_percent", cv).format(Format::Decimals(1))
        },
        Stat::new("sed", "SED", sed),
        Stat::new("heritability", "heritability", heritability).format(Format::Decimals(2)),
    ];
    let cv = if cv.is_finite() { format!("CV {cv:.1}%, ") } else { String::new() };
    let figures =
        format!("Mean {}, {cv}SED {}, heritability {heritability:.2}.", rounded_text(centre, 4), rounded_text(sed, 3));
    Headline { stats, sentences: [figures].into_iter().chain(best(entries, response)).collect() }
}

/// For a logarithm it is that of the values themselves, taken as lognormal. NaN for a trait that takes both signs.
fn coefficient_of_variation(response: &Response, error: f64) -> f64 {
    if is_logarithm(response) {
        let back = response.back_transform(&[0.0, error]);
        return (back[1] / back[0]).ln().powi(2).exp_m1().sqrt();
    }
    if range(&response.values).0 >= 0.0 { error / mean(&response.values) } else { f64::NAN }
}

fn best(entries: &[Entry], response: &Response) -> Vec<String> {
    let first = &entries[0];
    if entries.iter().all(|entry| entry.adjusted == first.adjusted) {
        return vec!["The entries show no variance of their own, so they cannot be ranked.".into()];
    }
    let Some((check, percents)) = entries.iter().find(|entry| entry.is_check).zip(percent_of_checks(entries, response))
    else {
        let rise =
            if first.raw_rank > 1 { format!(", up from rank {} by raw mean", first.raw_rank) } else { String::new() };
        return vec![format!("The best is {}{rise}.", first.name)];
    };
    let others = entries.iter().zip(percents).filter(|(entry, percent)| !entry.is_check && percent.is_finite());
    let others: Vec<String> =
        others.take(BEST).map(|(entry, percent)| format!("{} {percent:.0}%", entry.name)).collect();
    let against = (!others.is_empty()).then(|| format!("The best against the checks' mean: {}.", others.join(", ")));
    let above = match check.rank - 1 {
        0 => "No entry ranks".into(),
        1 => "1 entry ranks".into(),
        count => format!("{count} entries rank"),
    };
    against.into_iter().chain([format!("{above} above the best check, {}.", check.name)]).collect()
}

/// Each entry's percentage of the checks' mean, with any transform undone. `None` if there are no checks, and NaN unless
/// their mean is positive.
pub fn percent_of_checks(entries: &[Entry], response: &Response) -> Option<Vec<f64>> {
    let checks: Vec<f64> = entries.iter().filter(|entry| entry.is_check).map(|entry| entry.adjusted).collect();
    let base = (!checks.is_empty()).then(|| response.back_transform(&[mean(&checks)])[0])?;
    let values = response.back_transform(&entries.iter().map(|entry| entry.adjusted).collect::<Vec<_>>());
    Some(values.into_iter().map(|value| if base > 0.0 { 100.0 * value / base } else { f64::NAN }).collect())
}

pub fn is_logarithm(response: &Response) -> bool {
    let back = response.back_transform(&[0.0, 0.5, 1.0]);
    !response.transforms().is_empty() && back[0] > 0.0 && (back[1].powi(2) / (back[0] * back[2]) - 1.0).abs() < 1e-9
}

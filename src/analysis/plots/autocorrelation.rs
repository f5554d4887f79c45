//! The autocorrelation of the residuals within subjects, by lag (Pinheiro and Bates 2000, Mixed-Effects Models in S and
//! S-PLUS, 5.3.4).

use super::Subject;
use crate::analysis::partition::Partition;
use crate::analysis::strata::groupings;
use crate::data::read::parse_number;
use crate::data::reshape::groups;
use crate::data::{Rows, Values};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::num::distributions::normal_quantile;
use crate::num::vector::dot;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};

const MOST_LAGS: usize = 20;
/// A correlation of fewer pairs is all noise.
const LEAST_PAIRS: usize = 5;

/// The rows of the sample, subject after subject and in order of time.
struct Series {
    /// Each row's subject, its step in time, and its position in the sample.
    steps: Vec<(usize, usize, usize)>,
    axis: String,
}

/// The raw residuals, and beside them the normalized ones if the model has a correlation.
pub fn autocorrelation(subject: &Subject) -> Result<Vec<Plot>> {
    let model = subject.model;
    let series = Series::new(subject)?;
    let pearson = model.pearson_residuals();
    match model.spec.parts.correlation {
        Some(_) => Ok(vec![series.plot("Raw residuals", &model.residuals())?, series.plot("Normalized", &pearson)?]),
        None => Ok(vec![series.plot("Autocorrelation of the residuals", &pearson)?]),
    }
}

impl Series {
    /// Without a correlation, the subjects are the smallest groups, and time is a number that differs in all their rows.
    fn new(&Subject { model, progress, .. }: &Subject) -> Result<Series> {
        let scope = model.scope(model.data(), progress);
        let rows = &model.sample.rows;
        let (subjects, time) = match &model.spec.parts.correlation {
            Some(correlation) => {
                let keys = Some(&correlation.subject).filter(|keys| !keys.is_empty());
                let own = keys.map(|keys| groups(&Expr::vector(keys.clone()), &scope)).transpose()?;
                let own = own.map(|own| (own.name(), Partition::new(rows.iter().map(|row| own.of_row[row]))));
                (own, Some((correlation.time.to_string(), times(&scope.column(&correlation.time)?, rows))))
            }
            None if model.spec.parts.has_random_terms => {
                let all = groupings(model, &scope)?.into_iter();
                let smallest = all.rev().find(|grouping| grouping.groups.classes() < rows.len());
                let numbers = model.predictors().into_iter().filter(|column| column.values.as_numbers().is_some());
                let time =
                    numbers.map(|column| (column.name.clone(), times(&column.values, rows))).find(|(_, times)| {
                        let steps = Partition::new(ranks(times).into_iter().map(|rank| rank as u32));
                        smallest.as_ref().is_some_and(|own| own.groups.infimum(&steps).classes() == rows.len())
                    });
                (smallest.map(|own| (own.name, own.groups)), time)
            }
            None => (None, None),
        };
        let within = subjects.as_ref().map_or(String::new(), |(name, _)| format!(" within {name}"));
        let axis = format!("lag in {}{within}", time.as_ref().map_or("rows", |(name, _)| name));
        let subjects = subjects.map_or_else(|| Partition::whole(rows.len()), |(_, groups)| groups);
        let ranks = time.map_or_else(|| (0..rows.len()).collect(), |(_, times)| ranks(&times));
        let mut steps: Vec<_> = (0..rows.len()).map(|row| (subjects.class(row), ranks[row], row)).collect();
        steps.sort_unstable();
        // On a shared schedule a skipped time counts as a step. Where each subject has times of its own, only its rows do.
        let longest = subjects.sizes().into_iter().max().unwrap_or(0);
        if ranks.iter().any(|&rank| rank >= 2 * longest) {
            steps.iter_mut().enumerate().for_each(|(place, step)| step.1 = place);
        }
        Ok(Series { steps, axis })
    }

    fn plot(&self, title: &str, residuals: &[f64]) -> Result<Plot> {
        let mut sums = [(0.0, 0); MOST_LAGS];
        for (place, &(subject, step, row)) in self.steps.iter().enumerate() {
            let later =
                self.steps[place + 1..].iter().take_while(|other| other.0 == subject && other.1 - step <= MOST_LAGS);
            for &(_, other_step, other) in later {
                let (sum, pairs) = &mut sums[other_step - step - 1];
                *sum += residuals[row] * residuals[other];
                *pairs += 1;
            }
        }
        let variance = dot(residuals, residuals) / residuals.len() as f64;
        let lags: Vec<usize> = (0..MOST_LAGS).filter(|&lag| sums[lag].1 >= LEAST_PAIRS).collect();
        let Some(last) = lags.last() else {
            return Err(error!("too few rows follow each other for an autocorrelation"));
        };
        let each = |value: &dyn Fn(f64, f64) -> f64| {
            Vec::from_iter(lags.iter().map(|&lag| value(sums[lag].0, sums[lag].1 as f64)))
        };
        let x: Vec<f64> = lags.iter().map(|&lag| lag as f64 + 1.0).collect();
        let y = each(&|sum, pairs| sum / pairs / variance);
        let limit = |p: f64| Mark::Line { x: x.clone(), y: each(&|_, pairs| normal_quantile(p) / pairs.sqrt()) };
        let reach = y.iter().fold(1.0_f64, |reach, r| reach.max(r.abs()));
        let mut plot = Plot::new(title, &self.axis, "correlation")
            .layer(Role::Guide, Mark::Horizontal(0.0))
            .layer(Role::Fit, limit(0.025))
            .layer(Role::Fit, limit(0.975))
            .layer(Role::Data, Mark::Stems(Points { x: x.clone().into(), y: y.into(), ..Points::default() }));
        plot.x.ticks = Ticks::Whole;
        plot.x.limits = Some((0.5, *last as f64 + 1.5));
        plot.y.limits = Some((-reach, reach));
        Ok(plot)
    }
}

/// Levels stand at the numbers that they spell, or else in their order.
fn times(values: &Values, rows: &Rows) -> Vec<f64> {
    let values = values.take(rows);
    values.as_numbers().map(|numbers| numbers.to_vec()).unwrap_or_else(|| {
        let labels = values.to_factor();
        let spelled: Option<Vec<f64>> = labels.levels.iter().map(|level| parse_number(level)).collect();
        labels.codes.iter().map(|&code| spelled.as_ref().map_or(f64::from(code), |own| own[code as usize])).collect()
    })
}

/// The position of each value among the distinct ones.
fn ranks(values: &[f64]) -> Vec<usize> {
    let mut distinct = values.to_vec();
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    values.iter().map(|value| distinct.partition_point(|other| other < value)).collect()
}

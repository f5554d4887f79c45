//! The heritability of a random term, with its levels ranked by their BLUPs.

use std::sync::Arc;

use crate::error::Result;
use crate::lang::rounded_text;
use crate::model::{Blups, Model, cullis_heritability, interval_fields, percent};
use crate::num::distributions::critical_t;
use crate::num::summary::{mean, order};
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Points, Role, Ticks};
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// A plot has room for the names of so many levels.
const MOST_NAMED: usize = 30;

#[derive(Clone)]
pub struct Heritability {
    pub term: String,
    pub response: String,
    pub heritability: f64,
    pub variance: f64,
    /// The root of the mean variance of a difference between two BLUPs.
    pub difference_error: f64,
    /// What is added to an effect to give its level's mean.
    pub centre: f64,
    /// With the largest first.
    pub blups: Vec<Blup>,
    /// The level of the intervals.
    pub level: f64,
    has_slopes: bool,
}

#[derive(Clone)]
pub struct Blup {
    pub level: String,
    pub estimate: f64,
    /// Of prediction.
    pub std_error: f64,
}

pub fn heritability(model: &Model, term: Option<&str>, level: f64, progress: &Progress) -> Result<Heritability> {
    let Blups { term, levels, variance, estimates, error_variances, difference_variance, has_slopes } =
        model.blups(term, progress)?;
    let blup = |index: usize| Blup {
        level: levels[index].clone(),
        estimate: estimates[index],
        std_error: error_variances[index].sqrt(),
    };
    let response = &model.sample.response;
    Ok(Heritability {
        term,
        response: response.label.clone(),
        heritability: cullis_heritability(variance, difference_variance),
        variance,
        difference_error: difference_variance.max(0.0).sqrt(),
        // The level of a spatial surface is all but undetermined, so a trial's means are about that of its plots.
        centre: mean(if model.trial().is_some() { &response.values } else { model.fixed_predictor() }),
        blups: order(&estimates.iter().map(|estimate| -estimate).collect::<Vec<_>>()).into_iter().map(blup).collect(),
        level,
        has_slopes,
    })
}

impl Heritability {
    /// The interval of each effect.
    fn intervals(&self) -> impl Iterator<Item = (f64, f64)> {
        let critical = critical_t(self.level, f64::INFINITY);
        self.blups
            .iter()
            .map(move |blup| [-critical, critical].map(|side| blup.estimate + side * blup.std_error).into())
    }

    pub fn report(self) -> Report {
        let each = || self.blups.iter();
        let fields = [
            Field::texts("level", each().map(|blup| &blup.level)).label(&self.term),
            Field::numbers("mean", each().map(|blup| self.centre + blup.estimate)),
            Field::numbers("estimate", each().map(|blup| blup.estimate)).label("BLUP"),
            Field::numbers("std_error", each().map(|blup| blup.std_error)).label("std.err"),
        ];
        let limits = interval_fields(self.intervals(), self.level).map(Field::optional);
        let lead = format!(
            "The heritability is {:.2}, from a variance of {} among {} levels of {}.",
            self.heritability,
            rounded_text(self.variance, 4),
            self.blups.len(),
            self.term
        );
        let notes = [
            (self.variance == 0.0).then(|| {
                Note::warning(
                    "singular",
                    format!("the variance of {} is zero, so its levels cannot be ranked", self.term),
                )
            }),
            self.has_slopes.then(|| {
                Note::warning(
                    "at_zero",
                    "these are the intercepts, which hold where the random slopes' predictors are 0",
                )
            }),
        ];
        let plot = self.plot();
        Report::new(format!("Heritability of {}", self.response))
            .lead([lead])
            .table(Table::new("blups", fields.into_iter().chain(limits)).ends_of_ranking("highest", "lowest"))
            .stats([
                Stat::new("heritability", "heritability (Cullis)", self.heritability).format(Format::Decimals(3)),
                Stat::new("variance", "variance", self.variance),
                Stat::new("difference_error", "error of a difference", self.difference_error),
            ])
            .notes(notes.into_iter().flatten())
            .figure(move |_| Ok(plot.clone().into()))
            .with_result(self)
    }

    /// Each effect with its interval: by name from the top down, or by rank where there are many.
    pub fn plot(&self) -> Plot {
        let count = self.blups.len();
        let is_named = count <= MOST_NAMED;
        let places: Vec<f64> =
            (0..count).map(|rank| if is_named { count - 1 - rank } else { rank + 1 } as f64).collect();
        let turned = |effects: Vec<f64>, places: Vec<f64>| if is_named { (effects, places) } else { (places, effects) };
        let line = |effects: Vec<f64>, places: Vec<f64>| {
            let (x, y) = turned(effects, places);
            Mark::Line { x, y }
        };
        let ends = self.intervals().flat_map(|(low, high)| [low, high, f64::NAN]);
        let intervals = line(ends.collect(), places.iter().flat_map(|&place| [place; 3]).collect());
        let (x, y) = turned(self.blups.iter().map(|blup| blup.estimate).collect(), places);
        let title = format!("BLUPs of {}, with {} intervals", self.term, percent(self.level));
        let effect = format!("effect on {}", self.response);
        let mut plot = if is_named { Plot::new(&title, &effect, "") } else { Plot::new(&title, "rank", &effect) }
            .layer(Role::Fit, intervals)
            .layer(Role::Data, Mark::Points(Points { x: Arc::new(x), y: Arc::new(y), ..Points::default() }));
        match is_named {
            true => plot.y.ticks = Ticks::Named(self.blups.iter().rev().map(|blup| blup.level.clone()).collect()),
            false => plot.x.ticks = Ticks::Whole,
        }
        plot
    }
}

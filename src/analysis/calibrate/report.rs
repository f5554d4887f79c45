//! The report of an inverse prediction, with the curve that was read backwards.

use indexmap::IndexSet;

use super::curve::Curve;
use super::{Calibration, Crossing};
use crate::analysis::explore::pictures::ticks_for;
use crate::analysis::held::{Held, like};
use crate::analysis::overview::{field, long_table};
use crate::data::{Column, Rows, Values};
use crate::error::{Result, listing};
use crate::lang::rounded_text;
use crate::model::{Interval, percent};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;
use crate::report::plot::{Figure, Mark, Plot, Points, Role};
use crate::report::{Field, Format, Note, Report};

const CURVE_POINTS: usize = 160;
const MOST_PLOTS: usize = 6;
/// More readings than this would hide the curve behind their guides.
const MOST_GUIDES: usize = 4;

impl Calibration<'_> {
    /// What the readings are of: the response's own column, or the probability of a binomial fit's event.
    pub fn response(&self) -> &str {
        let event = self.model.fit.generalized().and_then(|generalized| generalized.event.as_deref());
        event.unwrap_or(self.model.sample.response.original().0)
    }

    pub fn report(&self, progress: &Progress) -> Result<Report> {
        let crossings = &self.crossings;
        let has_errors = self.model.require_standard_errors().is_ok();
        let along_x = |name: &str, of: &dyn Fn(&Crossing) -> f64| {
            let values = crossings.iter().map(of);
            match self.x.values {
                Values::Date(_) => field(name, &like(&self.x.values, values.map(f64::round).collect())),
                _ => Field::numbers(name, values),
            }
        };
        let limits = [("conf_low", 0.5 - self.level / 2.0), ("conf_high", 0.5 + self.level / 2.0)];
        let limits = limits.into_iter().enumerate().map(|(side, (name, share))| {
            let field = along_x(name, &|own| own.limits[side]).label(percent(share));
            if has_errors { field } else { field.hidden() }
        });
        let at =
            (self.held.len() > 1).then(|| Field::texts("at", crossings.iter().map(|own| self.held[own.held].label())));
        let is_outside = |own: &Crossing| own.is_outside || !self.held[own.held].outside.is_empty();
        let outside = Field::logicals("extrapolation", crossings.iter().map(is_outside)).label("outside");
        let fields = (at.into_iter())
            .chain([Field::numbers("y", crossings.iter().map(|own| own.y))
                .label(self.response())
                .of_column()
                .format(Format::Exact)])
            .chain([along_x("estimate", &|own| own.estimate).label(&self.x.name).of_column()])
            .chain(limits)
            .chain([if crossings.iter().any(is_outside) { outside } else { outside.hidden() }]);
        let (table, excerpt) = long_table("calibration", fields.collect());

        let subject = if self.interval == Interval::Prediction { "one new reading" } else { "the mean" };
        let band = format!("The limits are where the {} band for {subject} reaches it.", percent(self.level));
        let only = self.held.first().filter(|_| self.held.len() == 1);
        let held = only.into_iter().chain([&self.typical]).map(Held::label).filter(|label| !label.is_empty());
        let held = held.collect::<Vec<_>>().join(", ");
        let plots =
            self.curves.iter().enumerate().take(MOST_PLOTS).map(|(place, curve)| self.plot(place, curve, progress));
        let figure = Figure { plots: plots.collect::<Result<_>>()? };
        Ok(Report::new(format!("The value of {} at which the fit reaches a given {}", self.x.name, self.response()))
            .lead([if has_errors { band } else { "A penalized fit has no band, so there are no limits.".into() }])
            .lead((!held.is_empty()).then(|| format!("At {held}.")))
            .table(table)
            .notes(self.warnings(has_errors))
            .notes(Held::extrapolation_note(&self.held))
            .notes(self.notes.clone())
            .notes(self.model.caveats())
            .notes(excerpt)
            .figure(move |_| Ok(figure.clone())))
    }

    fn warnings(&self, has_errors: bool) -> Vec<Note> {
        let readings = |test: &dyn Fn(&Crossing) -> bool| {
            let own = self.crossings.iter().filter(|own| !own.y.is_nan() && test(own));
            let text = |own: &Crossing| match self.held.len() {
                1 => rounded_text(own.y, 6),
                _ => format!("{} (at {})", rounded_text(own.y, 6), self.held[own.held].label()),
            };
            let texts: IndexSet<String> = own.map(text).collect();
            (!texts.is_empty()).then(|| listing(&texts, 6))
        };
        let x = &self.x.name;
        // Unknown weights leave no band at all, and have their own note.
        let has_band = has_errors && self.notes.iter().all(|note| note.code != "unknown_weights");
        let is_open =
            |own: &Crossing| has_band && own.estimate.is_finite() && own.limits.iter().any(|end| end.is_nan());
        let mut pairs = self.crossings.windows(2);
        let is_repeated =
            pairs.any(|two| (two[0].y, two[0].held) == (two[1].y, two[1].held) && two[0].estimate < two[1].estimate);
        let notes = [
            readings(&|own| own.estimate.is_nan() && !self.curves[own.held].is_estimable()).map(|y| {
                let why = "the data never had such a combination of values";
                Note::warning("not_estimable", format!("no {x} for {y}: {why}"))
            }),
            readings(&|own| own.estimate.is_nan() && self.curves[own.held].is_estimable())
                .map(|y| Note::warning("not_reached", format!("the fit never reaches {y}"))),
            readings(&|own| own.is_outside).map(|y| {
                Note::warning("extrapolation", format!("the fit reaches {y} only beyond the {x} that it was fitted on"))
            }),
            readings(&is_open)
                .map(|y| Note::warning("unbounded", format!("the band does not bound {x} on both sides for {y}"))),
            is_repeated
                .then(|| Note::info("several_crossings", "the fit turns, so a reading has a row for each crossing")),
        ];
        notes.into_iter().flatten().collect()
    }

    fn plot(&self, place: usize, curve: &Curve, progress: &Progress) -> Result<Plot> {
        let model = self.model;
        let found: Vec<&Crossing> =
            self.crossings.iter().filter(|own| own.held == place && own.estimate.is_finite()).collect();
        // A limit far away must not squash the data into a few columns.
        let (low, high) = curve.span;
        let limits = found.iter().flat_map(|own| own.limits).filter(|&x| 2.0 * low - high < x && x < 2.0 * high - low);
        let (from, to) =
            range(&found.iter().map(|own| own.estimate).chain(limits).chain([low, high]).collect::<Vec<_>>());
        let x = spaced(from, to, CURVE_POINTS);
        let [y, lower, upper] = model.back_transform(&curve.predict(&x, &progress.quiet())?.inverse_link(model.link()));
        let title = if self.held.len() > 1 { self.held[place].label() } else { "Fit, band and reading".into() };
        let mut plot = Plot::new(title, &self.x.name, self.response())
            .layer(Role::Fit, Mark::Band { x: x.clone(), low: lower, high: upper })
            .layer(Role::Fit, Mark::Line { x, y })
            .layer(Role::Data, Mark::Points(self.observed(&curve.held)));
        plot.x.ticks = ticks_for(&self.x.values);
        for crossing in found.iter().filter(|_| found.len() <= MOST_GUIDES) {
            plot = plot
                .layer(Role::Guide, Mark::Horizontal(crossing.y))
                .layer(Role::Guide, Mark::Vertical(crossing.estimate));
        }
        // A limit that is missing on one side runs off the plot.
        let bounded = || found.iter().filter(|own| own.limits.iter().any(|end| end.is_finite()));
        let intervals = Mark::Line {
            x: bounded().flat_map(|own| [own.limits[0].max(from), own.limits[1].min(to), f64::NAN]).collect(),
            y: bounded().flat_map(|own| [own.y, own.y, f64::NAN]).collect(),
        };
        let (x, y): (Vec<f64>, Vec<f64>) = found.iter().map(|own| (own.estimate, own.y)).unzip();
        Ok(plot
            .layer(Role::Series(1), intervals)
            .layer(Role::Series(1), Mark::Points(Points { x: x.into(), y: y.into(), ..Points::default() })))
    }

    /// The rows whose other predictors have the held values. Any others belong to other curves.
    fn observed(&self, held: &Held) -> Points {
        let sample = &self.model.sample;
        let predictors = self.model.predictors();
        let with_own =
            |value: &'_ Column| Some((*predictors.iter().find(|own| own.name == value.name)?, value.values.clone()));
        let pairs: Vec<(&Column, Values)> = held.columns.iter().filter_map(with_own).collect();
        let is_on_curve = |index: usize| {
            let row = sample.rows.get(index);
            pairs.iter().all(|(own, value)| match own.values.as_numbers().zip(value.as_numbers()) {
                Some((own, value)) => own[row] == value[0],
                None => own.values.as_labels().map(|own| own.get(row)) == value.as_labels().map(|value| value.get(0)),
            })
        };
        let kept = Rows::keeping(sample.len(), is_on_curve);
        let x = sample.rows.take(&kept).pick(&self.x.values.as_numbers().cloned().unwrap_or_default());
        Points { x, y: kept.pick(sample.response.original().1), ..Points::default() }
    }
}

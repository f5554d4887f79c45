//! The report of a bootstrap, with a histogram of each distribution.

use super::{Bootstrap, Distribution};
use crate::analysis::explore::pictures::histogram_of;
use crate::error::{counted, listing};
use crate::model::interval_fields;
use crate::report::plot::{Figure, Mark, Plot, Role};
use crate::report::{Field, Note, Report, Stat, Table};

const MOST_PLOTS: usize = 6;
/// With fewer clusters, percentile intervals cover far less often than they claim (Cameron, Gelbach and Miller 2008,
/// Review of Economics and Statistics 90, 414-427).
const FEW_CLUSTERS: usize = 10;
/// A limit with fewer draws beyond it is mostly Monte Carlo error.
const FEWEST_IN_TAIL: f64 = 5.0;

impl Bootstrap<'_> {
    pub fn report(&self) -> Report {
        let units = match &self.units.clusters {
            Some(clusters) => format!("{} of {}", counted(clusters.len(), "group"), clusters.name()),
            None => counted(self.units.count, "row"),
        };
        let penalty = "The intervals are about the penalized estimates, and do not allow for their bias.";
        let mut report = Report::new("Bootstrap")
            .lead([format!("Percentile intervals, from resampling the {units}.")])
            .lead(self.model.require_standard_errors().is_err().then(|| penalty.into()))
            .table(self.table("coefficients", &self.coefficients[self.model.first_reported()..]));
        if !self.functions.is_empty() {
            report = report.table(self.table("estimates", &self.functions).title("Functions of the coefficients"));
        }
        // The functions are what was asked about, and an intercept seldom is.
        let has_intercept =
            self.model.design().is_ok_and(|design| design.formula.intercept && self.coefficients.len() > 1);
        let first = usize::from(has_intercept).max(self.model.first_reported());
        let drawn = if self.functions.is_empty() { &self.coefficients[first..] } else { &self.functions };
        let figure = Figure { plots: drawn.iter().filter_map(|own| self.histogram(own)).take(MOST_PLOTS).collect() };
        let report = report
            .stats([
                Stat::count("resamples", "resamples", self.resamples),
                Stat::count("failed", "failed", self.failures.count),
            ])
            .notes(self.notes())
            // Percentiles have no degrees of freedom.
            .notes(self.model.caveats().filter(|note| note.code != "optimistic_df"));
        if figure.plots.is_empty() { report } else { report.figure(move |_| Ok(figure.clone())) }
    }

    fn table(&self, name: &'static str, all: &[Distribution]) -> Table {
        let used = Field::counts("resamples", all.iter().map(|own| own.draws.len()));
        let is_whole = all.iter().all(|own| [0, self.resamples].contains(&own.draws.len()));
        let fields = [
            Field::texts("term", all.iter().map(|own| &own.name)),
            Field::numbers("estimate", all.iter().map(|own| own.estimate)),
            Field::numbers("std_error", all.iter().map(Distribution::std_error)).label("std.err"),
        ];
        let fields = (fields.into_iter())
            .chain(interval_fields(all.iter().map(|own| own.interval(self.level)), self.level))
            .chain([if is_whole { used.hidden() } else { used }])
            .chain([Field::numbers("bias", all.iter().map(Distribution::bias)).optional()]);
        Table::new(name, fields)
    }

    fn histogram(&self, distribution: &Distribution) -> Option<Plot> {
        let (low, high) = distribution.interval(self.level);
        // A ratio's few wild draws must not squash the rest into one bar.
        let is_near =
            |draw: &f64| (low - (high - low)..=high + (high - low)).contains(draw) || !(high - low).is_finite();
        let draws: Vec<f64> = distribution.finite().iter().copied().filter(is_near).collect();
        let plot = Plot { title: distribution.name.clone(), ..histogram_of("", &draws).ok()? };
        let marks = [(Role::Guide, low), (Role::Guide, high), (Role::Fit, distribution.estimate)];
        Some(
            marks
                .into_iter()
                .filter(|mark| mark.1.is_finite())
                .fold(plot, |plot, (role, x)| plot.layer(role, Mark::Vertical(x))),
        )
    }

    fn notes(&self) -> Vec<Note> {
        let failures = &self.failures;
        let error = failures.first_error.as_ref().map_or("", |error| &error.cause);
        let causes = [
            (failures.not_fitted, format!("could not be fitted (first: {error})")),
            (failures.undetermined, "lacked a level, or otherwise left a coefficient undetermined".into()),
            (
                failures.separated,
                "had separation, whose infinite estimates count in the limits but not in the errors".into(),
            ),
        ];
        let causes = causes.iter().filter(|cause| cause.0 > 0).map(|(count, what)| format!("{count} {what}"));
        let failed = format!(
            "of {}, {}. Each estimate rests on the resamples that have it, which may understate its uncertainty",
            counted(self.resamples, "resample"),
            causes.collect::<Vec<_>>().join("; ")
        );
        let is_short = |own: &&Distribution| !own.draws.is_empty() && own.draws.len() + failures.count < self.resamples;
        let undefined: Vec<&String> = self.functions.iter().filter(is_short).map(|own| &own.name).collect();
        let all = self.coefficients[self.model.first_reported()..].iter().chain(&self.functions);
        let blank: Vec<&String> = all.filter(|own| own.draws.is_empty()).map(|own| &own.name).collect();
        let no_interval = format!("no interval for {}: the fit itself has no finite estimate", listing(&blank, 6));
        let is_few = self.units.clusters.is_some() && self.units.count < FEW_CLUSTERS;
        let is_rough = self.resamples as f64 * (1.0 - self.level) / 2.0 < FEWEST_IN_TAIL;
        let notes = [
            (failures.count > 0).then(|| Note::warning("resamples_failed", failed)),
            (!undefined.is_empty()).then(|| {
                Note::warning(
                    "undefined",
                    format!("some resamples leave {} undefined, and are left out", listing(undefined, 6)),
                )
            }),
            (!blank.is_empty()).then(|| Note::warning("not_estimable", no_interval)),
            is_few.then(|| {
                Note::warning(
                    "few_clusters",
                    format!("with only {} clusters the intervals are too narrow", self.units.count),
                )
            }),
            is_rough.then(|| {
                Note::warning("few_resamples", "so few resamples leave the limits rough; another seed will move them")
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

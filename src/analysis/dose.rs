//! Dose-response curves side by side: their effective doses in order, and the ratios of those to a control's.

use std::sync::Arc;

use super::Named;
use super::groups::{Failure, by_message, failure_notes};
use super::plots::{CurveOptions, MOST_CURVES, curves, forest_of_all};
use crate::data::Values;
use crate::error::{Error, Result};
use crate::lang::rounded_text;
use crate::model::dose::{DoseOptions, DoseResponse, Shape};
use crate::model::{Estimate, Model, interval_fields, percent, wald_intervals};
use crate::num::summary::median;
use crate::progress::Progress;
use crate::report::plot::{Figure, Plot};
use crate::report::{Field, Format, Note, Priority, Report, Style, Table};

/// An interval whose ends differ by more than this factor hardly places the dose.
const WIDEST_INTERVAL: f64 = 100.0;
/// A curve of less than this share of the groups' median height has an effective dose that is not comparable with theirs.
const LEAST_HEIGHT: f64 = 1.0 / 3.0;
const SMALL_EFFECT: &str = "small effect";
/// A longer ranking is drawn by an even spread of its groups.
const MOST_RANKED: usize = 60;

/// The curves that were fitted, from the least effective dose to the greatest, and then the flat ones.
#[derive(Clone)]
pub struct Ranking {
    pub ranked: Vec<Ranked>,
    options: DoseOptions,
    level: f64,
}

#[derive(Clone)]
pub struct Ranked {
    member: Named,
    figures: [f64; 3],
    log_ed: Estimate,
    pub ed: f64,
    pub interval: (f64, f64),
    is_beyond: bool,
    /// Why the effective dose should not be quoted as it stands.
    pub doubt: Option<String>,
}

impl Ranked {
    fn new(member: &Named, response: &DoseResponse, log_ed: Estimate, (low, high): (f64, f64)) -> Ranked {
        let ed = log_ed.value.exp();
        let (least, greatest) = response.tried;
        let doubt = match () {
            _ if response.is_flat => Some("flat".into()),
            _ if response.is_beyond() && ed > greatest => Some(format!("> {}", rounded_text(greatest, 4))),
            _ if response.is_beyond() => Some(format!("< {}", rounded_text(least, 4))),
            _ if response.never_halves() => Some(SMALL_EFFECT.into()),
            _ if response.lacks_plateau => Some("no plateau".into()),
            _ => (high - low > WIDEST_INTERVAL.ln()).then(|| "imprecise".into()),
        };
        let interval = (low.exp(), high.exp());
        Ranked {
            member: member.clone(),
            figures: response.figures(),
            log_ed,
            ed,
            interval,
            is_beyond: response.is_beyond(),
            doubt,
        }
    }
}

/// A column of numbers, in which those that are doubtful stand in brackets.
fn bracketed(field: Field, are_doubtful: impl Iterator<Item = bool>) -> Field {
    let style = |(before, after)| Style { format: Format::Figure, before, after };
    let styles: Vec<Style> =
        are_doubtful.map(|is_doubtful| style(if is_doubtful { ("(", ")") } else { ("", "") })).collect();
    Field { styles: styles.iter().any(|style| !style.before.is_empty()).then(|| Arc::new(styles)), ..field }
}

/// A column of texts that people see only if it has any.
fn remarks(name: &str, texts: Vec<Option<String>>, priority: Priority) -> Field {
    let priority = if texts.iter().any(Option::is_some) { priority } else { Priority::Hidden };
    Field { priority, ..Field::optional_texts(name, texts) }
}

impl Ranking {
    /// `None` unless the models are dose-response curves.
    pub fn new(members: &[Named]) -> Option<Ranking> {
        let spec = &members.first()?.model.spec;
        let responses: Vec<&DoseResponse> =
            members.iter().map(|own| own.model.fit.dose_response()).collect::<Option<_>>()?;
        let logs: Vec<Estimate> =
            members.iter().zip(&responses).map(|(own, response)| response.log_ed(&own.model)).collect();
        let intervals = wald_intervals(&logs, spec.level).enumerate();
        let mut ranked: Vec<Ranked> =
            intervals.map(|(at, interval)| Ranked::new(&members[at], responses[at], logs[at], interval)).collect();
        let height = |own: &Ranked| own.figures[2] - own.figures[1];
        let mut heights: Vec<f64> = ranked.iter().filter(|own| own.doubt.is_none()).map(height).collect();
        let least = if heights.is_empty() { 0.0 } else { LEAST_HEIGHT * median(&mut heights) };
        for own in ranked.iter_mut().filter(|own| height(own) < least) {
            own.doubt.get_or_insert(SMALL_EFFECT.into());
        }
        ranked.sort_by(|a, b| a.ed.is_nan().cmp(&b.ed.is_nan()).then(a.ed.total_cmp(&b.ed)));
        Some(Ranking { ranked, options: spec.parts.dose.clone()?, level: spec.level })
    }

    fn ed_name(&self) -> String {
        format!("ED{}", self.options.percent)
    }

    fn lead(&self, dose: &str) -> String {
        let shape = if self.options.shape == Shape::Weibull { "Weibull" } else { "log-logistic" };
        format!(
            "{} is the {dose} that has {}% of the full effect, on a {shape} curve.",
            self.ed_name(),
            self.options.percent
        )
    }

    fn control(&self) -> Option<&Ranked> {
        self.ranked.iter().find(|own| Some(&own.member.name) == self.options.control.as_ref())
    }

    /// A row for each curve, and then one for each group that has none. With no `heading`, there are no groups.
    fn table(&self, heading: Option<&str>, failures: &[Failure]) -> Table {
        let rows = || self.ranked.iter().map(Some).chain(failures.iter().map(|_| None));
        let column = |of: fn(&Ranked) -> f64| rows().map(move |own| own.map_or(f64::NAN, of));
        let names = self.ranked.iter().map(|own| &own.member.name).chain(failures.iter().map(|own| &own.label));
        let group = Field::optional_texts("group", names.map(|name| heading.map(|_| name.clone())));
        let asymptote =
            |field: Field, side: usize| if self.is_constant(side) { field.hidden() } else { field.optional() };
        let ed = Field::numbers("ed", column(|own| own.ed)).label(self.ed_name());
        let [low, high] = interval_fields(column(|own| own.interval.0).zip(column(|own| own.interval.1)), self.level);
        let reasons = self.ranked.iter().map(|_| None).chain(failures.iter().map(|own| Some(own.reason.clone())));
        let beyond = Values::Logical(Arc::new(
            column(|own| if own.ed.is_nan() { f64::NAN } else { own.is_beyond.into() }).collect(),
        ));
        let fields = [
            if let Some(heading) = heading { group.label(heading) } else { group.hidden() },
            bracketed(ed, rows().map(|own| own.is_some_and(|own| own.doubt.is_some() && !own.ed.is_nan()))),
            low,
            high,
            remarks("remark", rows().map(|own| own?.doubt.clone()).collect(), Priority::Essential),
            Field::numbers("slope", column(|own| if own.ed.is_nan() { f64::NAN } else { own.figures[0] })).optional(),
            asymptote(Field::numbers("lower", column(|own| own.figures[1])), 1),
            asymptote(Field::numbers("upper", column(|own| own.figures[2])), 2),
            Field::numbers("std_error", column(|own| own.ed * own.log_ed.std_error)).label("std.err").optional(),
            Field::new("beyond", beyond.cells()).hidden(),
            remarks("failure", reasons.collect(), Priority::Spanning),
        ];
        Table::new("curves", fields)
    }

    /// Whether one of the figures is fixed, at the same value in every curve.
    fn is_constant(&self, figure: usize) -> bool {
        let value = self.ranked[0].figures[figure];
        let is_fixed = self.options.asymptotes[figure - 1].is_some() || value == (figure - 1) as f64;
        is_fixed && self.ranked.iter().all(|own| own.figures[figure] == value)
    }

    /// Each effective dose over the control's. The groups are independent, so the variances of the logarithms add up, and
    /// their degrees of freedom are Welch's.
    fn ratios(&self, heading: &str, control: &Ranked) -> Table {
        let others = || self.ranked.iter().filter(|own| own.member.name != control.member.name && !own.ed.is_nan());
        let difference = |own: &Ranked| {
            let both = [own.log_ed, control.log_ed];
            let variance: f64 = both.iter().map(|log| log.std_error.powi(2)).sum();
            let spread: f64 = both.iter().map(|log| log.std_error.powi(4) / log.df).sum();
            let df = if spread > 0.0 { variance * variance / spread } else { f64::INFINITY };
            Estimate { value: both[0].value - both[1].value, std_error: variance.sqrt(), df }
        };
        let logs: Vec<Estimate> = others().map(difference).collect();
        let [low, high] =
            interval_fields(wald_intervals(&logs, self.level).map(|(low, high)| (low.exp(), high.exp())), self.level);
        let ratio = Field::numbers("estimate", logs.iter().map(|log| log.value.exp())).label("ratio");
        let doubt = |own: &Ranked| {
            own.doubt.as_ref().or(control.doubt.as_ref()).map(|_| format!("doubtful {}", self.ed_name()))
        };
        let fields = [
            Field::texts("group", others().map(|own| &own.member.name)).label(heading),
            bracketed(ratio, others().map(|own| doubt(own).is_some())),
            low,
            high,
            Field::p_values("p_value", logs.iter().map(Estimate::p_value)),
            remarks("remark", others().map(doubt).collect(), Priority::Essential),
        ];
        Table::new("ratios", fields).title(format!(
            "{} over that of {}, each tested alone",
            self.ed_name(),
            control.member.name
        ))
    }

    /// At most `most` of the curves, evenly spread over the ranking, with the control among them.
    fn spread(&self, most: usize) -> Vec<&Ranked> {
        let count = self.ranked.iter().filter(|own| !own.ed.is_nan() || self.ranked.len() <= most).count().max(1);
        let shown = count.min(most);
        let mut places: Vec<usize> = (0..shown).map(|at| at * (count - 1) / (shown - 1).max(1)).collect();
        if let Some(control) =
            self.ranked.iter().position(|own| Some(&own.member.name) == self.options.control.as_ref())
            && let Some(nearest) = places.iter_mut().min_by_key(|place| place.abs_diff(control))
        {
            *nearest = control;
        }
        places.into_iter().map(|place| &self.ranked[place]).collect()
    }

    fn titled(&self, title: &str, shown: usize) -> String {
        if shown < self.ranked.len() { format!("{title}, {shown} of {}", self.ranked.len()) } else { title.into() }
    }

    /// The curves over their data, and the effective doses with their intervals.
    fn figure(&self, progress: &Progress) -> Result<Figure> {
        let drawn: Vec<Named> = self.spread(MOST_CURVES).into_iter().map(|own| own.member.clone()).collect();
        let mut figure = curves(&drawn, &CurveOptions::default(), progress)?.figure;
        if let [only] = &mut figure.plots[..]
            && drawn.len() > 1
        {
            only.title = self.titled("Fitted curves", drawn.len());
        }
        figure.plots.extend(self.forest(&figure.plots[0].x.label));
        Ok(figure)
    }

    fn forest(&self, dose: &str) -> Option<Plot> {
        let mut shown = self.spread(MOST_RANKED);
        shown.retain(|own| !own.ed.is_nan());
        // The interval of a doubtful dose can be so wide that no other would be seen.
        let row = |own: &&Ranked| match &own.doubt {
            Some(doubt) => (format!("{} ({doubt})", own.member.name), f64::NAN, (f64::NAN, f64::NAN)),
            None => (own.member.name.clone(), own.ed, own.interval),
        };
        let title = self.titled(&format!("{} with its {} interval", self.ed_name(), percent(self.level)), shown.len());
        let mut plot = forest_of_all(title, dose.into(), shown.iter().map(row).collect());
        plot.x.limits = None;
        plot.x.is_log = true;
        (shown.len() > 1 && shown.iter().any(|own| own.doubt.is_none())).then_some(plot)
    }
}

fn dose_name(model: &Model) -> String {
    model.spec.formula.as_formula().map(|(_, dose)| dose.to_string()).unwrap_or_default()
}

/// A model's summary, led by its effective dose if it is a dose-response curve.
pub fn with_effective_dose(mut summary: Report, model: &Arc<Model>) -> Report {
    let Some(ranking) = Ranking::new(&[Named { name: String::new(), model: model.clone() }]) else { return summary };
    // The coefficients repeat the curve's figures, with tests against zero that mean nothing.
    let others = std::mem::take(&mut summary.tables).into_iter().map(Table::hidden);
    summary.tables = std::iter::once(ranking.table(None, &[])).chain(others).collect();
    summary.lead([ranking.lead(&dose_name(model))])
}

/// The report of a set of dose-response curves, from that of any set of fits.
pub fn of_groups(set: Report, ranking: Ranking, heading: &str, failures: &[Failure]) -> Result<Report> {
    let ends = |table: Table| table.ends_of_ranking("first", "last");
    let mut report = Report::new(set.title).lead([ranking.lead(&dose_name(&ranking.ranked[0].member.model))]);
    report = report.table(ends(ranking.table(Some(heading), failures)));
    if let Some(name) = &ranking.options.control {
        let labels = || ranking.ranked.iter().map(|own| &own.member.name).chain(failures.iter().map(|own| &own.label));
        report = match ranking.control().filter(|control| !control.ed.is_nan()) {
            Some(control) => report.table(ends(ranking.ratios(heading, control))),
            None if labels().any(|label| label == name) => report.notes([Note::warning(
                "no_ratios",
                format!("there are no ratios, since {name} has no {}", ranking.ed_name()),
            )]),
            None => return Err(Error::unknown(heading, name, labels().map(String::as_str)).within("control")),
        };
    }
    report.tables.extend(set.tables.into_iter().map(Table::hidden));
    let of_member = |own: &Ranked| {
        Vec::from_iter(own.member.model.notes.iter().map(|note| (own.member.name.clone(), note.clone())))
    };
    let notes = by_message(ranking.ranked.iter().flat_map(of_member)).chain(failure_notes(failures));
    let drawn = ranking.clone();
    Ok(report.notes(notes.collect::<Vec<_>>()).figure(move |progress| drawn.figure(progress)).with_result(ranking))
}

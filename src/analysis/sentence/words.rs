//! The wording of an effect, in the user's labels and units.

use super::{Change, Clause, Sentence};
use crate::analysis::held::value_text;
use crate::analysis::margins::Gap;
use crate::data::{Column, Dataset};
use crate::lang::rounded_text;
use crate::model::{Link, percent, wald_intervals};

/// Of more differences than this, only the least and the greatest are told.
const MOST_CLAUSES: usize = 3;
/// More columns than this are counted, not named.
const MOST_NAMED: usize = 3;
const POINTS: &str = "percentage points";
/// Numbers that need more decimals than this are written with an exponent.
const MOST_DECIMALS: usize = 7;

/// A part of a sentence.
pub enum Phrase {
    Words(String),
    /// The direction and the size of an effect, which is what a reader looks for.
    Finding(String),
}

/// A column as people read it, with the unit that its label ends in: `Grain yield (t/ha)`.
struct Name {
    words: String,
    unit: Option<String>,
}

impl Name {
    /// A label that the column has in the `current` data goes before the one that it was fitted with.
    fn new(column: &Column, current: Option<&Dataset>) -> Name {
        let newer = current.and_then(|data| data.find_loaded(&column.name));
        let newer = newer.filter(|own| own.schema.identity.0 == column.schema.identity.0);
        let label = newer.unwrap_or(column).schema.label.as_deref();
        // A unit such as `1000 lb` cannot follow a number.
        let parts = label.and_then(|label| label.strip_suffix(')')?.rsplit_once(" ("));
        match parts.filter(|(_, unit)| !unit.starts_with(|first: char| first.is_ascii_digit())) {
            Some((words, unit)) => Name { words: words.into(), unit: Some(unit.into()) },
            None => Name { words: label.unwrap_or(&column.name).into(), unit: None },
        }
    }

    fn value(&self, number: &str) -> String {
        self.unit.as_ref().map_or_else(|| number.into(), |unit| format!("{number} {unit}"))
    }

    /// A difference of two percentages is in points.
    fn difference(&self, number: &str) -> String {
        if self.unit.as_deref() == Some("%") { format!("{number} {POINTS}") } else { self.value(number) }
    }
}

/// The decimals that give an interval's half-width so many `digits`, or without one, the estimate one more.
pub fn decimals_for([value, low, high]: [f64; 3], digits: u8) -> usize {
    let size = if high > low { ((high - low) / 2.0).max(value.abs() / 1e4) } else { value.abs() / 10.0 };
    if size > 0.0 && size.is_finite() { (f64::from(digits) - 1.0 - size.log10().floor()).max(0.0) as usize } else { 0 }
}

/// A number to so many decimals. One that would round to zero keeps a digit, so that its sign is not lost.
pub fn to_decimals(value: f64, decimals: usize) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if decimals > MOST_DECIMALS || !size.is_finite() => rounded_text(value, 3),
        size if size < 0.5 * 0.1_f64.powi(decimals as i32) => rounded_text(value, 1),
        _ => format!("{value:.decimals$}"),
    }
}

/// A power of ten, as `1,000`.
fn step_text(step: f64) -> String {
    let zeros = step.log10().round() as usize;
    if step < 1e3 { rounded_text(step, 1) } else { format!("1{}{}", "0".repeat(zeros % 3), ",000".repeat(zeros / 3)) }
}

/// `a, b and c`.
fn and(names: &[String]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

impl Sentence<'_> {
    /// The sentence, with the labels of the `current` data.
    pub fn phrases(&self, current: Option<&Dataset>) -> Vec<Phrase> {
        let x = Name::new(self.x, current);
        let names = |columns: &[&Column], many: &str| match columns.len() {
            count if count > MOST_NAMED => format!("{many}{count} other predictors"),
            _ => and(&columns.iter().map(|column| Name::new(column, current).words).collect::<Vec<_>>()),
        };
        let told = self.told();
        let mut opening = String::new();
        if !self.partners.is_empty() {
            opening = format!("in this model the effect of {} depends on {}: ", x.words, names(&self.partners, ""));
            if self.clauses.iter().all(|clause| clause.held.columns.is_empty()) {
                opening.push_str("over all the rows together, ");
            }
        }
        if self.has_hidden_turns {
            opening.push_str(&format!("the fit both rises and falls along {}, and ", x.words));
        }
        if told.len() < self.clauses.len() {
            let count = self.clauses.iter().filter(|clause| !clause.effect.estimate.value.is_nan()).count();
            let which = if count < self.clauses.len() { " that the data allow" } else { "" };
            opening.extend((count > 1).then(|| format!("at the extremes of the {count} comparisons{which}, ")));
        }
        let mut phrases = Vec::new();
        for (index, clause) in told.iter().enumerate() {
            let is_first = index == 0;
            let link = if is_first {
                std::mem::take(&mut opening)
            } else if index + 1 == told.len() {
                ", and ".into()
            } else {
                ", ".into()
            };
            let is_repeat = !is_first && told[index - 1].effect.levels == clause.effect.levels;
            let change = if is_repeat { String::new() } else { self.change_text(clause, &x, is_first) };
            phrases.push(Phrase::Words(link + &change));
            phrases.extend(self.finding(clause, is_first, current));
            let held = clause.held.columns.iter().zip(&self.partners).map(|(held, partner)| {
                let name = Name::new(partner, current);
                format!("{} is {}", name.words, name.value(&value_text(&held.values)))
            });
            let held = and(&held.collect::<Vec<_>>());
            phrases.extend((!held.is_empty()).then(|| Phrase::Words(format!(" where {held}"))));
        }
        let mut others = self.model.predictors();
        others.retain(|column| column.name != self.x.name && self.partners.iter().all(|own| own.name != column.name));
        let mut closing = String::new();
        if !others.is_empty() {
            closing = format!(", with {} held fixed", names(&others, "the "));
        }
        let is_bent = self.model.link() != Link::Identity || !self.model.sample.response.transforms().is_empty();
        if self.model.design().is_ok_and(|design| !design.formula.random.is_empty()) && is_bent {
            closing.push_str(", for random effects of zero");
        }
        phrases.push(Phrase::Words(closing + "."));
        if let Some(Phrase::Words(first)) = phrases.first_mut()
            && let Some(letter) = first.get_mut(..1)
        {
            letter.make_ascii_uppercase();
        }
        phrases
    }

    /// The clauses that the sentence has room for.
    fn told(&self) -> Vec<&Clause> {
        let mut all: Vec<&Clause> = self.clauses.iter().collect();
        if all.len() <= MOST_CLAUSES {
            return all;
        }
        all.retain(|clause| !clause.effect.estimate.value.is_nan());
        all.sort_by(|a, b| a.effect.estimate.value.total_cmp(&b.effect.estimate.value));
        match all[..] {
            [] => vec![&self.clauses[0]],
            [least, .., greatest] => vec![least, greatest],
            _ => all,
        }
    }

    fn change_text(&self, clause: &Clause, x: &Name, is_first: bool) -> String {
        let [to, from] = clause.effect.levels.clone().unwrap_or_default();
        let span = format!("from {from} to {} ", x.value(&to));
        match self.change {
            Change::Step(step) => format!("each {} more {} ", x.difference(&step_text(step)), x.words),
            _ if !is_first => span,
            Change::Rise => format!("increasing {} {span}", x.words),
            Change::Level => format!("changing {} {span}", x.words),
        }
    }

    /// The response with its unit, and the factor that takes a difference into that unit.
    fn response(&self, current: Option<&Dataset>) -> (Name, f64) {
        let model = self.model;
        let response = &model.sample.response;
        let named = |name: &str| match model.data().find_loaded(name) {
            Some(column) => Name::new(column, current),
            None => Name { words: name.into(), unit: None },
        };
        if !model.is_binomial() {
            let name = named(response.original().0);
            if let Some(ratings) = &response.ratings {
                return (Name { words: format!("the {} of {}", ratings.mean_name(), name.words), ..name }, 1.0);
            }
            let is_median = !response.transforms().is_empty() || model.family().is_for_censoring();
            return (if is_median { Name { words: format!("median {}", name.words), ..name } } else { name }, 1.0);
        }
        let written = model.spec.formula.as_formula().and_then(|(left, _)| left);
        let successes = written.and_then(|left| left.as_call("cbind")?.first()).map(|first| first.value.to_string());
        let own = named(successes.as_ref().unwrap_or(&response.label)).words;
        let event = model.fit.generalized().and_then(|generalized| generalized.event.as_deref());
        let words = match event.and_then(|event| event.strip_prefix("P(")?.strip_suffix(')')) {
            Some(event) => match event.strip_prefix(&response.label).and_then(|rest| rest.strip_prefix(" = ")) {
                Some(level) => format!("the probability that {own} is {level}"),
                None => format!("the probability that {event}"),
            },
            None if successes.is_some() => format!("the share of {own}"),
            None => format!("the proportion {own}"),
        };
        (Name { words, unit: Some(POINTS.into()) }, 100.0)
    }

    /// What happens to the response. An interval that holds zero never gives a direction.
    fn finding(&self, clause: &Clause, is_first: bool, current: Option<&Dataset>) -> [Phrase; 2] {
        let (response, factor) = self.response(current);
        let level = self.model.spec.level;
        let estimate = clause.effect.estimate;
        let (low, high) = wald_intervals(&[estimate], level).next().unwrap_or((f64::NAN, f64::NAN));
        let [value, low, high] = [estimate.value, low, high].map(|figure| factor * figure);
        let decimals = decimals_for([value, low, high], 2);
        let text = |figure: f64| to_decimals(figure, decimals);
        let signed = |figure: f64| if figure > 0.0 { format!("+{}", text(figure)) } else { text(figure) };
        let what = if is_first { response.words.as_str() } else { "it" };
        let average = if is_first { " on average" } else { "" };
        let ci = format!("{} CI", percent(level));
        let verb = if value < 0.0 { "lowers" } else { "raises" };
        let size = format!("{verb} {what} by {}", response.difference(&text(value.abs())));
        let (finding, rest) = match clause.effect.gap {
            Some(Gap::Separation) if value.is_finite() => {
                (size, " in the limit (separation leaves no interval)".into())
            }
            _ if !value.is_finite() => {
                (format!("has an effect on {what} that the data cannot estimate"), String::new())
            }
            _ if value == 0.0 && (low.is_nan() || low == high) => (format!("leaves {what} as it is"), String::new()),
            _ if low.is_nan() => (size, format!("{average} (no interval)")),
            _ if low <= 0.0 && high >= 0.0 => {
                let estimate = response.difference(&signed(value));
                (
                    format!("may lower or raise {what}"),
                    format!(" ({estimate}{average}, {ci} {} to {})", signed(low), signed(high)),
                )
            }
            _ => {
                let [near, far] = if value < 0.0 { [-high, -low] } else { [low, high] };
                (size, format!("{average} ({ci} {} to {})", text(near), text(far)))
            }
        };
        [Phrase::Finding(finding), Phrase::Words(rest)]
    }
}

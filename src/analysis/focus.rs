//! One coefficient followed across models, with what it means in each: the same name can stand for another quantity.

use indexmap::{IndexMap, IndexSet};

use super::Named;
use super::interactions::names_in;
use super::plots::forest_of_all;
use crate::design::{Design, Term};
use crate::error;
use crate::error::{Error, Result, listing};
use crate::model::{Estimate, Link, Model, interval_fields, percent, wald_intervals};
use crate::report::plot::Figure;
use crate::report::{Field, Note, Priority, Report};

/// What a coefficient measures. Two estimates can be compared only if this is the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Meaning {
    pub coefficient: String,
    /// The scale of the linear predictor, such as `log(yield)` or `log odds of dead`.
    pub scale: String,
    /// The name of the link, unless it is the identity.
    pub link: Option<&'static str>,
    /// The reference of a level, such as `against A`.
    pub reference: Option<String>,
    /// What keeps the coefficient from being the whole effect, such as `where hp = 0`.
    pub conditions: Vec<String>,
}

/// A coefficient in one model.
#[derive(Clone)]
pub struct FocusEstimate {
    pub estimate: Estimate,
    pub interval: (f64, f64),
    pub meaning: Meaning,
}

/// What one model says of the coefficient.
#[derive(Clone)]
pub struct FocusRow {
    pub model: String,
    /// `None` where the model lacks the coefficient.
    pub found: Option<FocusEstimate>,
    /// The model's other terms, its random terms and its offsets.
    pub others: Vec<String>,
    pub rows: usize,
}

pub struct Focus {
    pub coefficient: String,
    pub level: f64,
    pub rows: Vec<FocusRow>,
}

/// A name without what may differ between two spellings of it: spaces, backticks, and the order in an interaction.
fn spelling(name: &str) -> Vec<String> {
    let mut parts: Vec<String> = name.split(':').map(|part| part.replace([' ', '`'], "")).collect();
    parts.sort();
    parts
}

fn position(model: &Model, coefficient: &str) -> Option<usize> {
    let names = &model.estimates.names;
    let wanted = spelling(coefficient);
    names.iter().position(|name| name == coefficient).or_else(|| names.iter().position(|name| spelling(name) == wanted))
}

/// The coefficients that `name` stands for: the one of that name in any of the models, or else those of a term, or of
/// the terms of a column alone, in the first model that has any.
pub fn coefficients_named(models: &[Named], name: &str) -> Vec<String> {
    let exact = |named: &Named| Some(vec![named.model.estimates.names[position(&named.model, name)?].clone()]);
    let of_terms = |named: &Named| {
        let design = named.model.design().ok()?;
        let is_meant = |term: &Term| {
            let names = names_in(design, term);
            spelling(&design.formula.label(term)) == spelling(name)
                || (!names.is_empty() && names.iter().all(|own| *own == name))
        };
        let own = design.formula.terms.iter().zip(&design.columns).filter(|(term, _)| is_meant(term));
        let names: Vec<String> = own.flat_map(|(_, columns)| design.names[columns.clone()].to_vec()).collect();
        (!names.is_empty()).then_some(names)
    };
    models.iter().find_map(exact).or_else(|| models.iter().find_map(of_terms)).unwrap_or_default()
}

/// The one coefficient that `name` stands for. A column of the data that no model uses stands for itself.
pub fn only_coefficient(models: &[Named], name: &str) -> Result<String> {
    match &coefficients_named(models, name)[..] {
        [only] => Ok(only.clone()),
        [] if models.iter().any(|named| named.model.data().find(name).is_some()) => Ok(name.into()),
        [] => {
            let known = models.iter().flat_map(|named| &named.model.estimates.names).map(String::as_str);
            Err(Error::unknown("coefficient", name, known.collect::<IndexSet<_>>()))
        }
        several => Err(error!("`{name}` has {} coefficients: {}", several.len(), listing(several, 6))
            .hint(format!("name one, as in focus = \"{}\"", several[0].replace('"', "\\\"")))),
    }
}

impl Meaning {
    fn new(model: &Model, column: usize, term: Option<(&Design, &Term)>) -> Meaning {
        let response = &model.sample.response.label;
        let event = model.fit.generalized().and_then(|generalized| generalized.event.as_ref()).unwrap_or(response);
        let scale = match model.link() {
            Link::Identity => event.clone(),
            Link::Logit => {
                let outcome = event.strip_prefix("P(").and_then(|rest| rest.strip_suffix(')'));
                format!("log odds of {}", outcome.unwrap_or(event))
            }
            Link::Log => format!("log mean {event}"),
            link => format!("{} of {event}", link.name()),
        };
        let mut conditions = term.map(|(design, term)| conditions(design, term)).unwrap_or_default();
        if let (Some((_, curve)), Err(_)) = (model.spec.formula.as_formula(), model.design()) {
            conditions.push(format!("in {curve}"));
        }
        // Only under these two links is an effect within groups also the effect on the mean of all groups.
        if model.has_dependent_rows() && !matches!(model.link(), Link::Identity | Link::Log) {
            conditions.push("with random effects held".into());
        }
        let reference = term.and_then(|(design, term)| reference(design, term));
        let link = (model.link() != Link::Identity).then(|| model.link().name());
        Meaning { coefficient: model.estimates.names[column].clone(), scale, link, reference, conditions }
    }

    /// The scale with all that qualifies it: `mpg, against A, where hp = 0`.
    pub fn describe(&self) -> String {
        let parts = std::iter::once(&self.scale).chain(&self.reference).chain(&self.conditions);
        parts.map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

/// What the levels of a term's factors are measured from.
fn reference(design: &Design, term: &Term) -> Option<String> {
    let factors: Vec<_> =
        term.0.iter().map(|&own| &design.variables[own]).filter(|own| own.levels().is_some()).collect();
    let width = design.columns[design.formula.terms.iter().position(|own| own == term)?].len();
    let references: Option<Vec<&String>> = factors.iter().map(|factor| factor.reference()).collect();
    match (&factors[..], references) {
        ([], _) => None,
        ([only], _) if only.levels().is_some_and(|levels| levels.len() == width) => Some("for that level alone".into()),
        (_, Some(references)) => Some(format!("against {}", listing(references, 4))),
        (_, None) => Some("by other contrasts".into()),
    }
}

/// The values at which a term's coefficient holds, since the term is in an interaction, and the other terms that move
/// with its columns.
fn conditions(design: &Design, term: &Term) -> Vec<String> {
    let own_names = names_in(design, term);
    let mut conditions = IndexSet::new();
    for other in design.formula.terms.iter().filter(|other| !term.contains(other)) {
        if other.contains(term) {
            for variable in other.0.iter().filter(|own| !term.0.contains(own)).map(|&own| &design.variables[own]) {
                conditions.insert(match (variable.levels(), variable.reference()) {
                    (None, _) => format!("where {} = 0", variable.label),
                    (_, Some(reference)) => format!("where {} = {reference}", variable.label),
                    (_, None) => format!("averaged over {}", variable.label),
                });
            }
        } else if own_names.iter().all(|name| names_in(design, other).contains(name)) {
            conditions.insert(format!("apart from {}", design.formula.label(other)));
        }
    }
    conditions.sort();
    conditions.into_iter().collect()
}

impl FocusRow {
    pub fn new(named: &Named, coefficient: &str, level: f64) -> FocusRow {
        let model = &*named.model;
        let column = position(model, coefficient);
        let design = model.design().ok().map(|design| &**design);
        let term = design.zip(column).and_then(|(design, column)| {
            Some((design, &design.formula.terms[design.columns.iter().position(|own| own.contains(&column))?]))
        });
        let found = column.map(|column| {
            let estimate =
                model.estimate(model.estimates.coefficient(column), model.estimates.whitened_contrast(column));
            let interval = wald_intervals(&[estimate], level).next().unwrap_or((f64::NAN, f64::NAN));
            let meaning = Meaning { coefficient: coefficient.into(), ..Meaning::new(model, column, term) };
            FocusEstimate { estimate, interval, meaning }
        });
        let others = design.into_iter().flat_map(|design| {
            let formula = &design.formula;
            let fixed = formula.terms.iter().filter(move |other| term.is_none_or(|(_, own)| own != *other));
            let random = formula.random.iter().map(|random| format!("({random})"));
            let offsets = formula.offsets.iter().map(|offset| format!("offset({offset})"));
            fixed.map(|other| formula.label(other)).chain(random).chain(offsets)
        });
        FocusRow { model: named.name.clone(), found, others: others.collect(), rows: model.sample.len() }
    }

    /// The estimate and its limits; NaN where the model lacks the coefficient.
    pub fn figures(&self) -> [f64; 3] {
        self.found.as_ref().map_or([f64::NAN; 3], |own| [own.estimate.value, own.interval.0, own.interval.1])
    }
}

impl Focus {
    /// All the intervals have the first model's level.
    pub fn new(models: &[Named], coefficient: &str) -> Focus {
        let level = models.first().map_or(0.95, |named| named.model.spec.level);
        let rows = models.iter().map(|named| FocusRow::new(named, coefficient, level)).collect();
        Focus { coefficient: coefficient.into(), level, rows }
    }

    /// The rows that can share an axis, by what they measure. Models that lack the coefficient go with the first.
    pub fn by_meaning(&self) -> IndexMap<Option<&Meaning>, Vec<&FocusRow>> {
        let first = self.rows.iter().find_map(|row| row.found.as_ref());
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for row in &self.rows {
            groups.entry(row.found.as_ref().or(first).map(|own| &own.meaning)).or_default().push(row);
        }
        groups
    }

    pub fn notes(&self) -> Vec<Note> {
        let name = &self.coefficient;
        let groups = self.by_meaning();
        let meanings: Vec<&Meaning> = groups.keys().flatten().copied().collect();
        let note = match meanings[..] {
            [] => Some(Note::warning("focus_absent", format!("no model has the coefficient {name}"))),
            [only] if only.conditions.is_empty() => None,
            [only] => Some(Note::info("focus_conditional", format!("this is {name} {}", only.conditions.join(", ")))),
            _ => Some(Note::warning(
                "focus_scales",
                format!("{name} measures different things in these models, so compare only estimates on one scale"),
            )),
        };
        let has_odds = meanings.iter().any(|own| own.link == Some(Link::Logit.name()) && groups[&Some(*own)].len() > 1);
        let odds = "log odds grow as any strong predictor is added, even without confounding; margins() do not";
        note.into_iter().chain(has_odds.then(|| Note::info("noncollapsible", odds))).collect()
    }

    /// Adds the estimates to the report of a comparison of the same models, and draws them.
    pub fn add_to(&self, mut report: Report) -> Report {
        let groups = self.by_meaning();
        let found = || self.rows.iter().map(|row| row.found.as_ref());
        let std_errors = found().map(|own| own.map_or(f64::NAN, |own| own.estimate.std_error));
        let [low, high] =
            interval_fields(self.rows.iter().map(FocusRow::figures).map(|own| (own[1], own[2])), self.level);
        let scales = Field::optional_texts("scale", found().map(|own| own.map(|own| own.meaning.describe())));
        let fields = [
            Field::numbers("estimate", self.rows.iter().map(|row| row.figures()[0])).label(&self.coefficient),
            Field::numbers("std_error", std_errors).label("std.err").optional(),
            low,
            high,
            if groups.len() > 1 { scales } else { scales.hidden() },
        ];
        let table = &mut report.tables[0].fields;
        // The criteria give way to what was asked for.
        let yields = |field: &&mut Field| field.is_shown() && ["rank", "aic"].contains(&field.name.as_str());
        table.iter_mut().filter(yields).for_each(|field| field.priority = Priority::Optional);
        let place = table.iter().position(|field| field.name == "n").unwrap_or(table.len());
        table.splice(place..place, fields);

        let plots = groups.iter().filter_map(|(meaning, rows)| {
            let title = format!("Coefficient of {}, with {} intervals", self.coefficient, percent(self.level));
            let row = |row: &&FocusRow| {
                let [value, low, high] = row.figures();
                (row.model.clone(), value, (low, high))
            };
            Some(forest_of_all(title, format!("change in {}", (*meaning)?.describe()), rows.iter().map(row).collect()))
        });
        let figure = Figure { plots: plots.collect() };
        let report = report.notes(self.notes());
        if figure.plots.is_empty() { report } else { report.figure(move |_| Ok(figure.clone())) }
    }
}

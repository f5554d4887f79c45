//! The values that Predict is asked about: a field for each predictor, group and coordinate, and the keys that change them.

use std::collections::HashMap;
use std::sync::Arc;

use crossterm::event::KeyCode;
use indexmap::IndexMap;

use crate::analysis::Named;
use crate::analysis::calibrate::solvable;
use crate::analysis::typical::typical;
use crate::config::{Action, Key};
use crate::data::{Column, Rows, Values};
use crate::error::Error;
use crate::lang::{Arg, Expr, Node, rounded_text};
use crate::model::Model;
use crate::num::summary::{mean, range};
use crate::progress::Progress;
use crate::tui::cursor::{Cursor, turn};
use crate::tui::draft::terms::Random;
use crate::tui::fits::ModelId;
use crate::tui::worker::{Job, Latest, Waker};

/// Enough for any value that is typed, and few enough to hide the rounding of a sum of steps.
const STEP_DIGITS: usize = 12;

#[derive(Default)]
pub struct Form {
    /// Whether keys go into the form.
    pub is_open: bool,
    pub cursor: Cursor,
    fields: Latest<ModelId, Vec<Field>>,
    /// The model that the form is for.
    subject: Option<ModelId>,
    /// The values that were typed, by the predictor's name, so that several models are asked the same question.
    given: HashMap<String, String>,
    /// What has been typed since the cursor came to the field.
    typed: Option<String>,
}

pub struct Field {
    pub name: String,
    typical: String,
    /// An empty column of the field's type.
    kind: Values,
    pub domain: Domain,
    usage: ColumnUse,
}

/// What a column is to the prediction. Only a predictor needs a value.
#[derive(Clone, Copy, PartialEq)]
enum ColumnUse {
    Predictor,
    Group,
    /// A coordinate, or the field that it lies in. One is of no use without the others.
    Place,
    /// A number that is a predictor, and can be solved for.
    Number,
    /// The response. Given a value, the fit is read backwards.
    Reading,
}

pub enum Domain {
    /// The least and the greatest that the model saw.
    Range(f64, f64),
    Levels(Arc<Vec<String>>),
}

impl Field {
    /// The fields of a model. For a worker: it passes over every row.
    fn all(model: &Model, progress: &Progress) -> Result<Vec<Field>, Error> {
        let random = Random::all_in(&model.spec.formula);
        let kind = &model.spec.parts;
        let entries = model.spec.formula.names().get(1).copied().filter(|_| kind.trial().is_some());
        let random_entries = entries.filter(|_| kind.trial().is_some_and(|trial| trial.has_random_entries));
        let groups: Vec<&str> = random.iter().flat_map(|term| term.group.names()).chain(random_entries).collect();
        let fields = kind.independent_by().map(Expr::names).unwrap_or_default();
        let places = kind.coordinates().into_iter().flat_map(|own| &own.axes).flat_map(Expr::names);
        let numbers = solvable(model);
        let predictors = model.predictors().into_iter().map(|column| column.name.as_str());
        let predictors = predictors.chain(random.iter().flat_map(|term| term.effects.names()));
        let mut usages = IndexMap::new();
        let is_number = |name| numbers.iter().any(|column| column.name == name);
        let all = (predictors
            .map(|name| (name, if is_number(name) { ColumnUse::Number } else { ColumnUse::Predictor })))
        .chain(groups.iter().map(|&name| (name, ColumnUse::Group)))
        .chain(fields.iter().copied().chain(places).map(|name| (name, ColumnUse::Place)));
        all.for_each(|(name, usage)| _ = usages.entry(name).or_insert(usage));
        // Groups, fields and a trial's entries are labels, even if they are numbers.
        let is_label = |name| groups.contains(&name) || fields.contains(&name) || entries == Some(name);
        let field = |(name, usage)| Some(Field::new(model, model.data().find_loaded(name)?, usage, is_label(name)));
        let reading = (!numbers.is_empty()).then(|| Field::reading(model));
        usages.into_iter().filter_map(field).chain(reading).map(|field| progress.check().map(|()| field)).collect()
    }

    fn reading(model: &Model) -> Field {
        let (name, values) = model.sample.response.original();
        let event = model.fit.generalized().and_then(|generalized| generalized.event.as_deref());
        let (low, high) = range(values);
        Field {
            name: event.unwrap_or(name).into(),
            typical: rounded_text(if model.is_binomial() { 0.5 } else { mean(values) }, 3),
            kind: Values::numbers([]),
            domain: Domain::Range(low, high),
            usage: ColumnUse::Reading,
        }
    }

    pub fn is_reading(&self) -> bool {
        self.usage == ColumnUse::Reading
    }

    fn is_predictor(&self) -> bool {
        matches!(self.usage, ColumnUse::Predictor | ColumnUse::Number)
    }

    fn new(model: &Model, column: &Column, usage: ColumnUse, is_label: bool) -> Field {
        let kind = column.values.take(&Rows::All(0));
        let labelled = is_label.then(|| Column::new(&column.name, Values::Factor(column.values.to_factor())));
        let column = labelled.as_ref().unwrap_or(column);
        let values = column.values.take(&model.sample.rows);
        let typical = typical(model, column).values;
        let domain = match values.as_numbers().filter(|_| !model.treats_as_factor(column)).map(|all| range(all)) {
            Some((low, high)) => Domain::Range(low, high),
            None => Domain::Levels(values.to_factor().used_in(&Rows::All(values.len())).levels),
        };
        let mut field = Field { name: column.name.clone(), typical: String::new(), kind, domain, usage };
        field.typical = match (&field.domain, typical.as_numbers()) {
            (&Domain::Range(low, high), Some(mean)) => {
                // To about a hundredth of the range, however far that lies from zero.
                let digits = 3.0 + (mean[0].abs() / (high - low)).log10().round().clamp(0.0, 9.0);
                field.write(mean[0], (digits as usize).max(3))
            }
            _ => typical.text(0).unwrap_or_default(),
        };
        field
    }

    pub fn write(&self, value: f64, digits: usize) -> String {
        match self.kind {
            Values::Date(_) => Values::Date(vec![value.round()].into()).text(0).unwrap_or_default(),
            _ => rounded_text(value, digits),
        }
    }

    /// A number, or the days of a date.
    pub fn read(&self, text: &str) -> Option<f64> {
        match self.kind {
            Values::Date(_) => Values::from(text).text_as_dates().ok()?.as_numbers()?.first().copied(),
            _ => text.trim().parse().ok().filter(|value: &f64| value.is_finite()),
        }
    }

    fn expr(&self, text: &str) -> Option<Expr> {
        match self.kind {
            Values::Number(_) => self.read(text).map(Expr::number),
            Values::Date(_) => self.read(text).map(|_| Expr::text(text)),
            Values::Logical(_) => Some(Node::Logical(text == "TRUE").into()),
            Values::Text(_) | Values::Factor(_) => Some(Expr::text(text)),
        }
    }

    /// The next level, or the number a round step further.
    fn beside(&self, text: &str, forwards: bool) -> Option<String> {
        match &self.domain {
            Domain::Levels(levels) => {
                let at = levels.iter().position(|level| level == text)?;
                Some(levels[turn(at, forwards, levels.len())].clone())
            }
            Domain::Range(low, high) => {
                let least = if matches!(self.kind, Values::Date(_)) { 1.0 } else { 0.0 };
                let step = 10_f64.powf(((high - low) / 10.0).log10().floor()).max(least);
                Some(self.write(self.read(text)? + if forwards { step } else { -step }, STEP_DIGITS))
            }
        }
    }

    /// What typing this gives: itself, or the level that is so called, or else the first that begins so.
    fn completed(&self, typed: &str) -> Option<String> {
        let Domain::Levels(levels) = &self.domain else { return Some(typed.into()) };
        let begins = |level: &&String| level.to_lowercase().starts_with(&typed.to_lowercase());
        levels.iter().find(|level| *level == typed).or_else(|| levels.iter().find(begins)).cloned()
    }
}

impl Form {
    /// Follows the model on show. The form is closed while it has no model, or no field to type in.
    pub fn refresh(&mut self, named: Option<Named>, waker: &Waker) {
        self.subject = named.as_ref().map(ModelId::of);
        match named {
            Some(named) => self
                .fields
                .want(ModelId::of(&named), waker, |_| move |progress: &Progress| Field::all(&named.model, progress)),
            None => self.fields.rest(),
        }
        self.is_open &= self.job().is_some() || self.fields().is_some_and(|fields| !fields.is_empty());
    }

    pub fn job(&self) -> Option<&Job> {
        self.fields.job()
    }

    /// `None` until the fields are worked out.
    pub fn fields(&self) -> Option<&[Field]> {
        self.fields.answer_to(self.subject.as_ref()?)?.as_deref().ok()
    }

    fn given(&self, field: &Field) -> Option<&String> {
        self.given.get(&field.name).filter(|given| match &field.domain {
            Domain::Levels(levels) => levels.contains(given),
            Domain::Range(..) => !given.is_empty() || field.is_predictor(),
        })
    }

    /// The predictor to solve for, once the response has a value: the first number that has been given none, or else
    /// the first.
    pub fn unknown(&self) -> Option<&Field> {
        let fields = self.fields()?;
        fields.iter().find(|field| field.is_reading() && self.given(field).is_some())?;
        let mut numbers = fields.iter().filter(|field| field.usage == ColumnUse::Number);
        numbers.clone().find(|field| self.given(field).is_none()).or(numbers.next())
    }

    /// The field's value; `None` for one that is left open, or is solved for.
    pub fn value<'a>(&'a self, field: &'a Field) -> Option<&'a str> {
        let is_placed = |other: &Field| other.usage == ColumnUse::Place && self.given(other).is_some();
        let is_needed = match field.usage {
            ColumnUse::Number if self.unknown().is_some_and(|unknown| unknown.name == field.name) => return None,
            ColumnUse::Predictor | ColumnUse::Number => true,
            ColumnUse::Group | ColumnUse::Reading => false,
            ColumnUse::Place => self.fields()?.iter().any(is_placed),
        };
        self.given(field).or(is_needed.then_some(&field.typical)).map(String::as_str)
    }

    /// The values under their names, with any reading last, or the field that does not hold a value yet.
    pub fn values(&self) -> Option<Result<Vec<Arg>, &Field>> {
        let filled = self.fields()?.iter().filter_map(|field| Some((field, self.value(field)?)));
        Some(
            filled
                .map(|(field, value)| field.expr(value).map(|value| Arg::named(&field.name, value)).ok_or(field))
                .collect(),
        )
    }

    pub fn select(&mut self, index: usize) {
        (self.cursor.at, self.typed) = (index, None);
    }

    /// Answers a key while the form is open. The first character replaces the value.
    pub fn fill(&mut self, key: Key, action: Option<Action>) {
        let fields = self.fields().unwrap_or_default();
        let count = fields.len();
        let at = self.cursor.at.min(fields.len().saturating_sub(1));
        let Some(field) = fields.get(at).filter(|_| !matches!(action, Some(Action::Submit | Action::Cancel))) else {
            (self.is_open, self.typed) = (false, None);
            return;
        };
        let name = field.name.clone();
        let value = self.value(field);
        let typed = match (action, key.code) {
            (Some(Action::Newer | Action::Complete), _) => return self.select(turn(at, true, count)),
            (Some(Action::Older | Action::CompleteBack), _) => return self.select(turn(at, false, count)),
            (_, KeyCode::Left | KeyCode::Right | KeyCode::Delete) => {
                let beside =
                    value.map_or(Some(field.typical.clone()), |value| field.beside(value, key.code == KeyCode::Right));
                match beside.filter(|_| key.code != KeyCode::Delete) {
                    Some(beside) => self.given.insert(name, beside),
                    None => self.given.remove(&name),
                };
                return self.typed = None;
            }
            (_, KeyCode::Backspace) => {
                let mut typed = self.typed.clone().unwrap_or_else(|| value.unwrap_or_default().into());
                typed.pop();
                typed
            }
            _ => match key.character() {
                Some(character) => format!("{}{character}", self.typed.as_deref().unwrap_or_default()),
                None => return,
            },
        };
        if let Some(value) = field.completed(&typed) {
            self.given.insert(name, value);
            self.typed = Some(typed);
        }
    }
}

//! The values that Predict is asked about: a field for each predictor, and the keys that change them.

use std::collections::HashMap;
use std::sync::Arc;

use crossterm::event::KeyCode;

use crate::analysis::Named;
use crate::analysis::typical::typical;
use crate::config::{Action, Key};
use crate::data::{Column, Rows, Values};
use crate::lang::{Arg, Expr, Node, rounded_text};
use crate::model::Model;
use crate::num::summary::range;
use crate::progress::Progress;
use crate::tui::cursor::Cursor;
use crate::tui::session::fits::Identity;
use crate::tui::worker::{Job, Latest, Waker};

/// Enough for any value that is typed, and few enough to hide the rounding of a sum of steps.
const STEP_DIGITS: usize = 12;

#[derive(Default)]
pub struct Form {
    /// Whether keys go into it.
    pub is_open: bool,
    pub cursor: Cursor,
    fields: Latest<Identity, Vec<Field>>,
    /// The model that it is for.
    subject: Option<Identity>,
    /// By the predictor's name, so that several models are asked the same question.
    given: HashMap<String, String>,
    /// What has been typed since the cursor came to the field.
    typed: Option<String>,
}

pub struct Field {
    pub name: String,
    typical: String,
    /// Of the column's type, with no rows.
    kind: Values,
    pub domain: Domain,
}

pub enum Domain {
    /// The least and the greatest that the model saw.
    Range(f64, f64),
    Levels(Arc<Vec<String>>),
}

impl Field {
    fn new(model: &Model, column: &Column) -> Field {
        let (values, typical) = (column.values.take(&model.sample.rows), typical(model, column).values);
        let domain = match values.as_numbers().filter(|_| !model.treats_as_factor(column)).map(|all| range(all)) {
            Some((low, high)) => Domain::Range(low, high),
            None => Domain::Levels(values.to_factor().used_in(&Rows::All(values.len())).levels),
        };
        let mut field =
            Field { name: column.name.clone(), typical: String::new(), kind: typical.take(&Rows::All(0)), domain };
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
                Some(levels[(at + if forwards { 1 } else { levels.len() - 1 }) % levels.len()].clone())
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
    /// It is closed while it has no model, or no field to type in.
    pub fn refresh(&mut self, named: Option<Named>, waker: &Waker) {
        self.subject = named.as_ref().map(Identity::of);
        match named {
            Some(named) => self.fields.want(Identity::of(&named), waker, |_| {
                move |progress: &Progress| {
                    let field = |column| progress.check().map(|()| Field::new(&named.model, column));
                    named.model.predictors().into_iter().map(field).collect()
                }
            }),
            None => self.fields.rest(),
        }
        self.is_open &= self.job().is_some() || self.fields().is_some_and(|fields| !fields.is_empty());
    }

    pub fn job(&self) -> Option<&Job> {
        self.fields.job()
    }

    /// None until they are worked out.
    pub fn fields(&self) -> Option<&[Field]> {
        self.fields.answer_to(self.subject.as_ref()?)?.as_deref().ok()
    }

    pub fn value<'a>(&'a self, field: &'a Field) -> &'a str {
        let is_known = |given: &&String| match &field.domain {
            Domain::Levels(levels) => levels.contains(given),
            Domain::Range(..) => true,
        };
        self.given.get(&field.name).filter(is_known).unwrap_or(&field.typical)
    }

    /// The row to predict, or the field that does not hold a value yet.
    pub fn row(&self) -> Option<Result<Expr, &Field>> {
        let arg =
            |field| Field::expr(field, self.value(field)).map(|value| Arg::named(&field.name, value)).ok_or(field);
        let args: Result<Vec<Arg>, &Field> = self.fields()?.iter().map(arg).collect();
        Some(args.map(|args| Expr::call("data.frame", args)))
    }

    pub fn select(&mut self, index: usize) {
        (self.cursor.at, self.typed) = (index, None);
    }

    /// Answers a key while it is open. The first character replaces the value.
    pub fn fill(&mut self, key: Key, action: Option<Action>) {
        let fields = self.fields().unwrap_or_default();
        let (count, at) = (fields.len(), self.cursor.at.min(fields.len().saturating_sub(1)));
        let Some(field) = fields.get(at).filter(|_| !matches!(action, Some(Action::Submit | Action::Cancel))) else {
            (self.is_open, self.typed) = (false, None);
            return;
        };
        let (name, value) = (field.name.clone(), self.value(field));
        let typed = match (action, key.code) {
            (Some(Action::Newer | Action::Complete), _) => return self.select((at + 1) % count),
            (Some(Action::Older | Action::CompleteBack), _) => return self.select((at + count - 1) % count),
            (_, KeyCode::Left | KeyCode::Right | KeyCode::Delete) => {
                match field.beside(value, key.code == KeyCode::Right).filter(|_| key.code != KeyCode::Delete) {
                    Some(beside) => self.given.insert(name, beside),
                    None => self.given.remove(&name),
                };
                return self.typed = None;
            }
            (_, KeyCode::Backspace) => {
                let mut typed = self.typed.clone().unwrap_or_else(|| value.into());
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

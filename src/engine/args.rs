//! A verb's arguments, read as what they should be.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::declaration::{Declaration, Topic};
use super::fits::could_be_model;
use super::object::{Item, Object};
use super::output::Output;
use super::results::stored_or_made;
use super::workspace::Workspace;
use crate::analysis::{Named, basis};
use crate::data::eval::{Call, Environment, Scope, match_arguments};
use crate::data::{Column, Dataset, Groups, Numbers, Rows, Type, Values, reshape};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Op, Takes};
use crate::progress::Progress;
use crate::report::{Basis, Note};

/// Arguments that have been evaluated already, so that a question about a set evaluates each only once.
#[derive(Default)]
pub(super) struct Evaluated {
    /// The fit that the question is about, with its name.
    pub fit: Option<(String, Item)>,
    /// Each under the name of its parameter.
    pub datasets: Vec<(&'static str, Arc<Dataset>)>,
    /// The rows of all members, if the fit is one of a set.
    pub data_of_set: Option<Arc<Dataset>>,
}

pub struct Args<'a> {
    pub verb: &'static Declaration,
    pub call: Call<'a>,
    pub workspace: &'a Workspace,
    pub progress: &'a Progress,
    pub(super) evaluated: Evaluated,
    /// Kept, so that a fit among the arguments is made only once.
    pub(super) gathered_fits: OnceLock<Vec<(String, Item)>>,
    /// Stands in for the current dataset, when a model is fitted again on its own.
    default_data: Option<Arc<Dataset>>,
    /// Notes from statements inside the arguments, whose own reports nobody sees.
    notes: Mutex<Vec<Note>>,
    /// What the report rests on: the models that the verb asked for, or else the data.
    basis: Mutex<Option<Basis>>,
}

impl<'a> Args<'a> {
    pub(super) fn new(
        verb: &'static Declaration,
        expr: &'a Expr,
        default_data: Option<Arc<Dataset>>,
        workspace: &'a Workspace,
        progress: &'a Progress,
    ) -> Result<Self> {
        let names: Vec<&str> = verb.params().map(|param| param.name).collect();
        let fits =
            |name: &str, given: &Expr| match verb.params().find(|param| param.name == name).map(|param| param.takes) {
                Some(Takes::Model) => could_be_model(workspace, given),
                Some(Takes::Data) => {
                    let stored = given.as_name().and_then(|name| workspace.get(name)).map(|item| &item.object);
                    !matches!(given.node, Node::Number(_)) && !matches!(stored, Some(Object::Values(_)))
                }
                Some(Takes::Report) => !matches!(given.node, Node::Text(_)),
                _ => true,
            };
        let call = match_arguments(expr.bare(), &names, fits)?;
        Ok(Args {
            verb,
            call,
            workspace,
            progress,
            evaluated: Evaluated::default(),
            gathered_fits: OnceLock::new(),
            default_data,
            notes: Mutex::default(),
            basis: Mutex::default(),
        })
    }

    /// A verb's output, with the notes and the basis that reading its arguments has gathered.
    pub(super) fn conclude(self, mut output: Output) -> Output {
        let mut notes = self.notes.into_inner().unwrap_or_else(PoisonError::into_inner);
        notes.retain(|note| output.item.report.notes.iter().all(|own| own.message != note.message));
        if !notes.is_empty() {
            Arc::make_mut(&mut output.item.report).notes.splice(0..0, notes);
        }
        let is_answer = matches!(output.item.object, Object::Report) && self.verb.topic != Topic::Saving;
        let Some(basis) = self.basis.into_inner().unwrap_or_else(PoisonError::into_inner) else { return output };
        let own = &output.item.report.basis;
        if own.summary.is_empty() && self.verb.topic != Topic::Saving && !matches!(output.item.object, Object::Data(_))
        {
            let own = &mut Arc::make_mut(&mut output.item.report).basis;
            *own = if is_answer { basis } else { Basis { columns: basis.columns, ..own.clone() } };
            let names = self.call.expr.names();
            own.columns.iter_mut().for_each(|column| column.is_named |= names.contains(&column.name.as_str()));
            let typed = ["title", "xlab", "ylab"].into_iter().filter_map(|param| match &self.call.get(param)?.node {
                Node::Text(text) => Some(text.clone()),
                _ => None,
            });
            own.typed = typed.collect();
        }
        output
    }

    /// Says which models the report is about, for its caption.
    pub fn rests_on(&self, models: &[Named]) {
        self.note(models.iter().flat_map(|named| named.model.data().samples()));
        let basis = Basis { omissions: basis::omissions(models), ..basis::of_models(models, None, "") };
        *self.basis.lock().unwrap_or_else(PoisonError::into_inner) = Some(basis).filter(|_| !models.is_empty());
    }

    /// Journals this call with `param = value`: for what the verb has worked out or drawn, and a replay must repeat.
    pub fn amend(&self, param: &str, value: Expr) {
        self.workspace.trace().amend(self.call.expr, self.get(param), Arg::named(param, value));
    }

    /// What a fit keeps of the workspace, beside its data: the stored values that its arguments name.
    pub fn environment(&self) -> Arc<dyn Environment> {
        let inputs = self.verb.params().filter(|param| matches!(param.takes, Takes::Data | Takes::Model));
        let inputs: Vec<&Expr> = inputs.filter_map(|param| self.get(param.name)).collect();
        let mut exprs = self.call.expr.children();
        exprs.retain(|expr| !inputs.iter().any(|input| std::ptr::eq(*input, *expr)));
        Arc::new(self.workspace.named_by(&exprs))
    }

    /// `expr` with stored numbers in the place of their names, for a model that did not keep them.
    pub fn with_stored_numbers(&self, expr: &Expr, data: &Dataset) -> Expr {
        expr.replace(&|part| {
            let name = part.as_name().filter(|name| data.find(name).is_none())?;
            match self.workspace.stored(name)? {
                Values::Number(numbers) if numbers.len() == 1 => Some(Expr::number(numbers[0])),
                _ => None,
            }
        })
    }

    pub fn get(&self, param: &str) -> Option<&'a Expr> {
        self.call.get(param)
    }

    pub fn expr(&self, param: &str) -> Result<&'a Expr> {
        self.call.required(param).map_err(|error| error.hint(format!("as in {}", self.example())))
    }

    fn example(&self) -> &'static str {
        self.verb.example.statements.last().copied().unwrap_or_default()
    }

    /// The gathered arguments, which have no names.
    pub fn rest(&self) -> Result<Vec<&'a Expr>> {
        self.call.unnamed(&self.verb.params().map(|param| param.name).collect::<Vec<_>>())
    }

    /// The gathered arguments, of which there is at least one, each with a name.
    pub fn assignments(&self) -> Result<Vec<(&'a str, &'a Expr)>> {
        let unnamed =
            |span| error!("`{}` takes name = value", self.verb.name).hint(format!("as in {}", self.example())).at(span);
        if self.call.rest.is_empty() {
            return Err(unnamed(self.call.expr.span));
        }
        let named = |arg: &&'a Arg| match arg.name.as_deref() {
            Some(name) if !name.is_empty() => Ok((name, &arg.value)),
            _ => Err(unnamed(arg.value.span)),
        };
        self.call.rest.iter().map(named).collect()
    }

    pub fn note(&self, notes: impl IntoIterator<Item = Note>) {
        let mut known = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        for note in notes {
            if !note.persists || known.iter().all(|own| own.message != note.message) {
                known.push(note);
            }
        }
    }

    /// Evaluates on `data`, and passes on what the evaluator has to say.
    pub fn on<T>(&self, data: Option<&Dataset>, work: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        self.on_groups(data, None, work)
    }

    pub fn on_groups<T>(
        &self,
        data: Option<&Dataset>,
        groups: Option<&Groups>,
        work: impl FnOnce(&Scope) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope::new(data, self.workspace, self.progress).grouped(groups);
        let result = work(&scope);
        self.note(scope.take_notes());
        result
    }

    /// An optional argument that may use the current dataset, as `max(x)` does.
    pub fn read<T>(&self, param: &str, read: impl FnOnce(&Scope, &Expr) -> Result<T>) -> Result<Option<T>> {
        self.call.optional(param, |expr| self.on(self.default_data.as_deref(), |scope| read(scope, expr)))
    }

    /// A number that must pass `test`; `wanted` completes "must be".
    pub fn number_that(&self, param: &str, wanted: &str, test: impl Fn(f64) -> bool) -> Result<Option<f64>> {
        self.read(param, |scope, expr| match scope.number(expr)? {
            value if test(value) => Ok(value),
            _ => Err(error!("`{param}` must be {wanted}, not {expr}").at(expr.span)),
        })
    }

    pub fn count(&self, param: &str, least: usize) -> Result<Option<usize>> {
        let is_count = |value: f64| value >= least as f64 && value.fract() == 0.0;
        Ok(self.number_that(param, &format!("a whole number from {least} up"), is_count)?.map(|value| value as usize))
    }

    pub fn count_between(&self, param: &str, least: usize, most: usize) -> Result<Option<usize>> {
        let is_count = |value: f64| (least as f64..=most as f64).contains(&value) && value.fract() == 0.0;
        let count = self.number_that(param, &format!("a whole number from {least} to {most}"), is_count)?;
        Ok(count.map(|count| count as usize))
    }

    pub fn positive(&self, param: &str) -> Result<Option<f64>> {
        self.number_that(param, "positive", |value| value > 0.0 && value.is_finite())
    }

    pub fn not_negative(&self, param: &str) -> Result<Option<f64>> {
        self.number_that(param, "zero or more", |value| value >= 0.0 && value.is_finite())
    }

    /// The argument `folds`, or else `usual`. None leaves out one row at a time.
    pub fn folds(&self, usual: Option<usize>) -> Result<Option<usize>> {
        let is_loo = self.text("folds")?.is_some_and(|folds| folds.eq_ignore_ascii_case("loo"));
        Ok(if is_loo { None } else { self.count("folds", 2)?.or(usual) })
    }

    pub fn level(&self) -> Result<Option<f64>> {
        self.number_that("level", "between 0 and 1, as 0.95 is", |level| 0.0 < level && level < 1.0)
    }

    pub fn flag(&self, param: &str) -> Result<Option<bool>> {
        self.read(param, |scope, expr| scope.flag(expr))
    }

    /// Text, or a bare word that is not a stored value.
    pub fn word(&self, expr: &Expr) -> Result<String> {
        match &expr.node {
            Node::Text(text) => Ok(text.clone()),
            Node::Name(name) if !matches!(self.workspace.get(name), Some(Item { object: Object::Values(_), .. })) => {
                Ok(name.clone())
            }
            _ => match &self.on(None, |scope| scope.texts(expr))?[..] {
                [text] => Ok(text.clone()),
                _ => Err(error!("`{expr}` should be a single text").at(expr.span)),
            },
        }
    }

    pub fn text(&self, param: &str) -> Result<Option<String>> {
        self.call.optional(param, |expr| self.word(expr))
    }

    /// The choice that `expr` names, or is the only one to start with, as in R. Case does not matter.
    pub fn choose(&self, param: &str, expr: &Expr) -> Result<&'static str> {
        let takes = self.verb.params().find(|known| known.name == param).map(|param| param.takes);
        let choices = if let Some(Takes::Choice(choices)) = takes { choices } else { &[] };
        let word = self.word(expr)?;
        let starts = |choice: &&&str| choice.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(&word));
        let starting: Vec<_> = choices.iter().filter(starts).filter(|_| !word.is_empty()).collect();
        match (choices.iter().find(|choice| choice.eq_ignore_ascii_case(&word)), &starting[..]) {
            (Some(choice), _) | (None, &[choice]) => Ok(choice),
            _ => Err(Error::unknown(&format!("`{param}` called"), &word, choices.iter().copied()).at(expr.span)),
        }
    }

    pub fn choice(&self, param: &str) -> Result<Option<&'static str>> {
        self.call.optional(param, |expr| self.choose(param, expr))
    }

    /// The dataset given as `data`, or else the current one.
    pub fn data(&self) -> Result<Arc<Dataset>> {
        let none_open = || error!("no data is open").hint("read(\"file.csv\") or dataset(\"severity\") opens some");
        let data = self.dataset("data")?.or_else(|| self.default_data.clone()).ok_or_else(none_open)?;
        self.basis.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| basis::of_data(&data));
        self.note(data.samples());
        Ok(data)
    }

    pub fn dataset(&self, param: &str) -> Result<Option<Arc<Dataset>>> {
        match self.evaluated.datasets.iter().find(|(name, _)| *name == param) {
            Some((_, data)) => Ok(Some(data.clone())),
            None => self.call.optional(param, |expr| self.dataset_of(expr)),
        }
    }

    pub fn dataset_of(&self, expr: &Expr) -> Result<Arc<Dataset>> {
        let item = stored_or_made(self.workspace, expr, self.progress)?;
        let Object::Data(data) = item.object else { return Err(error!("`{expr}` is not a dataset").at(expr.span)) };
        if self.workspace.verbs.of(expr).is_some() {
            self.note(item.report.notes.clone());
        }
        Ok(data)
    }

    /// The rows of `data`, split by the argument `by`.
    pub fn groups(&self, data: &Dataset) -> Result<Option<Groups>> {
        self.call.optional("by", |by| self.on(Some(data), |scope| reshape::groups(by, scope)))
    }

    /// The values of an expression on `data`, under its name.
    pub fn column(&self, data: &Dataset, expr: &Expr) -> Result<Column> {
        self.on(Some(data), |scope| reshape::named_values(expr, scope))
    }

    /// The name and the numbers of an expression on `data`, none of them infinite.
    pub fn variable(&self, data: &Dataset, expr: &Expr) -> Result<(String, Numbers)> {
        let column = self.column(data, expr)?;
        self.on(Some(data), |scope| {
            let numbers = scope.require_numbers(expr, &column.values)?;
            scope.require_finite(expr, &numbers, &Rows::All(numbers.len()))?;
            Ok((column.name, numbers))
        })
    }

    /// The gathered number columns, where `a:c` and `-b` choose as in `select`. With none, all of `data`'s.
    pub fn variables(&self, data: &Dataset) -> Result<Vec<(String, Numbers)>> {
        let given = self.rest()?;
        let is_choice = |expr: &&Expr| matches!(expr.node, Node::Binary(Op::Colon, ..) | Node::Unary(Op::Subtract, _));
        let positions = match reshape::positions(data, &given) {
            _ if given.is_empty() => (0..data.columns.len()).collect(),
            Ok(positions) if given.iter().any(is_choice) => positions,
            _ => return given.iter().flat_map(|expr| expr.items()).map(|expr| self.variable(data, expr)).collect(),
        };
        let numbers = positions.into_iter().map(|i| &data.columns[i]).filter(|column| column.kind() == Type::Number);
        let variables: Vec<_> =
            numbers.map(|column| self.variable(data, &Expr::name(column.name()))).collect::<Result<_>>()?;
        if variables.is_empty() { Err(error!("there are no number columns")) } else { Ok(variables) }
    }

    pub fn seed(&self) -> Result<u64> {
        Ok(self.count("seed", 0)?.unwrap_or(1) as u64)
    }

    /// The result given as `param`, or else the last report.
    pub fn item(&self, param: &str) -> Result<Item> {
        match (self.get(param), self.workspace.last_report()) {
            (Some(expr), _) => stored_or_made(self.workspace, expr, self.progress),
            (None, Some(report)) => Ok(Item { object: Object::Report, report: report.clone() }),
            (None, None) => Err(error!("there is no report yet")),
        }
    }
}

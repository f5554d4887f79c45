//! The menu that starts a search among terms: from the marked columns, or from the model on show.

use crate::data::{Column, Dataset, ROW_NAME, Values};
use crate::design::{is_random, split_absorbed, with_absorbed};
use crate::error::counted;
use crate::lang::{Arg, Expr, Node, Op, Takes, parse_expr};
use crate::model::kinds::{self, Grouping, KINDS, ModelKind};
use crate::render::{Ink, Line};
use crate::tui::draft::Roles;
use crate::tui::draft::method::has_free_terms;
use crate::tui::draft::terms::{one_sided, sum, summands};
use crate::tui::fits::Fit;
use crate::tui::state::State;
use crate::tui::views::Pane;
use crate::tui::workbench::{Item, Popup, Workbench};

const CRITERIA: [(&str, &str); 3] = [
    ("AIC", "the best prediction"),
    ("BIC", "fewer terms, the more so with many rows"),
    ("AICc", "AIC, corrected for few rows"),
];
/// A column with more levels than this is not tried unless it is marked.
const MOST_LEVELS: usize = 20;

#[derive(Clone)]
struct Plan {
    /// A fit: its call, or its name.
    start: Expr,
    /// The number of terms in `start`.
    size: usize,
    /// What a forward search starts from, and the terms that it may add.
    least: Expr,
    terms: Expr,
    title: String,
    rows: usize,
    is_linear: bool,
    /// The lasso of the terms in `start`, if there can be one.
    lasso: Option<Expr>,
    criterion: usize,
    crosses: bool,
}

pub fn open(workbench: &mut Workbench) {
    let state = &workbench.state;
    let roles = state.session.roles();
    let fit = Fit::current(state.session.shown());
    let fit = fit.filter(|_| workbench.focus != Pane::Dataset);
    let call = fit.as_ref().map(Fit::call).or(roles.call());
    let Some(call) = call else { return workbench.state.advise("A search needs a response; {response} marks one") };
    let is_grouped = |args: &[Arg]| args.iter().any(|arg| arg.name.as_deref() == Some("by"));
    let is_one_fit = |kind: &ModelKind| {
        call.as_call(kind.verb).is_some_and(|args| kind.roles.groups == Grouping::Independent || !is_grouped(args))
    };
    if let Some(path) = lasso_of(&call).filter(|_| kinds::of_call(&call) == Some(&kinds::LASSO)) {
        return workbench.start_search(path);
    }
    if !KINDS.iter().any(|kind| has_free_terms(kind) && is_one_fit(kind)) {
        return workbench.state.advise("This kind of fit has no search among terms; {kind} chooses another");
    }
    match fit.map_or_else(|| of_marks(&call, state), |fit| of_model(&fit, state)) {
        Some(plan) => workbench.popup = Some(plan.menu()),
        None => workbench.state.advise("There are no predictors to choose among; {predictor} marks them"),
    }
}

/// A search among the marked predictors, or with none marked, among all the columns.
fn of_marks(call: &Expr, state: &State) -> Option<Plan> {
    let data = state.data()?;
    let right = split_absorbed(call.children().first()?.as_formula()?.1).0;
    let is_fixed =
        |term: &Expr| term.as_call("offset").is_some() || is_random(term) || matches!(term.node, Node::Number(_));
    let (mut fixed, marked): (Vec<Expr>, Vec<Expr>) = summands(right).into_iter().partition(is_fixed);
    fixed.retain(|term| *term != Expr::number(1.0));
    let (which, terms) = if marked.is_empty() {
        ("other column", unused(call, data, state.session.roles()))
    } else {
        ("marked term", marked)
    };
    let start = with_terms(call, terms.iter().chain(&fixed).cloned())?;
    Some(Plan {
        lasso: lasso_of(&start),
        start,
        size: terms.len(),
        least: with_terms(call, fixed)?,
        title: format!("Search among {}", counted(terms.len(), which)),
        terms: sum(terms)?,
        rows: data.rows(),
        is_linear: is_linear(call),
        criterion: 0,
        crosses: false,
    })
}

fn of_model(fit: &Fit, state: &State) -> Option<Plan> {
    let call = fit.call();
    let draft = state.session.draft().and_then(|draft| parse_expr(draft).ok());
    let title = format!("Search from {}", if draft.is_some() { "the draft" } else { fit.name });
    let start = draft.unwrap_or(state.session.shown().naming(fit.name));
    Some(Plan {
        size: fit.model.design().ok()?.formula.terms.len(),
        least: start.clone(),
        start,
        terms: sum([Expr::name(".")].into_iter().chain(unused(&call, fit.data(), state.session.roles())))?,
        title,
        rows: fit.model.sample.len(),
        is_linear: is_linear(&call),
        lasso: lasso_of(&call),
        criterion: 0,
        crosses: false,
    })
}

fn is_linear(call: &Expr) -> bool {
    kinds::of_call(call).is_some_and(ModelKind::is_linear)
}

/// The lasso of a fit, with its lambda left to cross-validation. `None` if it has a part that a lasso cannot have.
fn lasso_of(call: &Expr) -> Option<Expr> {
    let kind = kinds::of_call(call).filter(|kind| kind.is_glm() || kind.is_penalized())?;
    let params = || kinds::LASSO.params.iter().copied().flatten().filter(|param| param.name != "by");
    let args = call.as_call(kind.verb)?.iter().filter(|arg| arg.name.as_deref() != Some("lambda"));
    let is_taken = |arg: &Arg| match arg.name.as_deref() {
        Some("family") => params().any(|param| {
            let names = |family: &&str| arg.value.as_name() == Some(*family) || arg.value.as_call(family).is_some();
            param.name == "family" && matches!(param.takes, Takes::Choice(families) if families.iter().any(names))
        }),
        name => name.is_none_or(|name| params().any(|param| param.name == name)),
    };
    args.clone().all(is_taken).then(|| Expr::call(kinds::LASSO.verb, args.cloned()))
}

/// The columns that a fit does not name and that could be terms of it.
fn unused(call: &Expr, data: &Dataset, roles: &Roles) -> Vec<Expr> {
    let used = [call.names(), vec![ROW_NAME]].concat();
    let most_levels = MOST_LEVELS.min(data.rows() / 2);
    let suits = |column: &&Column| match &column.values {
        Values::Text(labels) | Values::Factor(labels) => (2..=most_levels).contains(&labels.levels.len()),
        values => !matches!(values, Values::Date(_)),
    };
    let columns = data.loaded().filter(suits).filter(|column| !used.contains(&column.name.as_str()));
    let columns = columns.filter(|column| roles.coded_levels(&column.name).is_none_or(|levels| levels <= most_levels));
    columns.map(|column| roles.as_predictor(&column.name)).collect()
}

fn with_terms(call: &Expr, terms: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    let Node::Call(verb, mut args) = call.node.clone() else { return None };
    let (response, right) = args.first()?.value.as_formula()?;
    let right = with_absorbed(sum(terms).unwrap_or(Expr::number(1.0)), split_absorbed(right).1.cloned());
    args[0].value = Expr::binary(Op::Tilde, response?.clone(), right);
    Some(Expr::call(&verb, args))
}

impl Plan {
    fn widened(&self, terms: Expr) -> Expr {
        if self.crosses { Expr::binary(Op::Power, terms, Expr::number(2.0)) } else { terms }
    }

    /// The model that a search which only drops terms starts from.
    fn largest(&self) -> Expr {
        let dot = || Expr::name(".");
        match self.crosses {
            true => Expr::call("update", [self.start.clone(), Expr::binary(Op::Tilde, dot(), self.widened(dot()))]),
            false => self.start.clone(),
        }
    }

    fn step(&self, start: Expr, direction: Option<&str>) -> Expr {
        let criterion = Expr::text(CRITERIA[self.criterion].0.to_lowercase());
        let options = [
            direction.map(|_| Arg::named("scope", one_sided(self.widened(self.terms.clone())))),
            direction.map(|direction| Arg::named("direction", Expr::text(direction))),
            (self.criterion > 0).then(|| Arg::named("criterion", criterion)),
        ];
        Expr::call("step", [start.into()].into_iter().chain(options.into_iter().flatten()))
    }

    fn menu(&self) -> Popup {
        let search = |key, name, about, statement: Expr| {
            let start = move |workbench: &mut Workbench| workbench.start_search(statement.clone());
            Item::new(Line::new(name, Ink::Plain), about, start).key(key)
        };
        let setting = |key, name, value, about, next: Plan| {
            let turn = move |workbench: &mut Workbench| workbench.popup = Some(next.menu());
            Item::new(Line::new(name, Ink::Label).with(value, Ink::Accent), about, turn).key(key)
        };
        let adding = if self.least == self.start { "add other columns to it" } else { "add terms, starting from none" };
        let mut items = vec![
            search('b', "backward", "drop terms, one at a time", self.step(self.largest(), None)),
            search('f', "forward", adding, self.step(self.least.clone(), Some("forward"))),
            search('w', "both ways", "drop or add, whichever helps most", self.step(self.start.clone(), Some("both"))),
        ];
        let subsets = Expr::call("subsets", [self.largest()]);
        items
            .extend(self.is_linear.then(|| search('a', "all subsets", "the best model of each size, by BIC", subsets)));
        let lasso = self.lasso.as_ref().filter(|_| self.size > 0).and_then(|call| {
            let terms = call.children().first()?.as_formula()?.1.clone();
            with_terms(call, [if self.size > 1 { self.widened(terms) } else { terms }])
        });
        items.extend(lasso.map(|lasso| search('l', "lasso", "let terms enter as a penalty eases", lasso)));
        let (criterion, about) = CRITERIA[self.criterion];
        let next = (self.criterion + 1) % CRITERIA.len();
        let crossing = if self.crosses { "two-way" } else { "none" };
        let crosses = !self.crosses;
        items.extend([
            setting('i', "interactions: ", crossing, "beyond those in the formula", Plan { crosses, ..self.clone() }),
            setting('c', "criterion: ", criterion, about, Plan { criterion: next, ..self.clone() }),
        ]);
        let mut popup = Popup::menu(&self.title, items);
        // Going backward needs terms to drop, and rows enough to fit them all at once.
        popup.cursor.at = usize::from(self.crosses || self.size == 0 || 2 * self.size > self.rows);
        popup
    }
}

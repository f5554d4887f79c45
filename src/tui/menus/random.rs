//! The menus for rows that are not independent: how a group enters the random part, and the correlation in time.

use super::retype;
use crate::data::{StoredColumn, Type};
use crate::lang::{Expr, Op};
use crate::model::{Correlation, CorrelationStructure};
use crate::render::{Ink, Line};
use crate::tui::draft::Role;
use crate::tui::draft::terms::{Random, product};
use crate::tui::state::State;
use crate::tui::workbench::{Item, Popup, Workbench};

/// The ways to write a column that is marked as a group. Each makes the draft a mixed model.
pub fn of_group(state: &State, column: &StoredColumn) -> Popup {
    let roles = state.session.roles();
    let name = &column.name().to_owned();
    let (mut own, others): (Vec<Random>, Vec<Random>) =
        roles.random_terms().into_iter().partition(|term| term.group.names().last() == Some(&name.as_str()));
    let plain = Random::intercept(Expr::name(name));
    let term = own.pop().unwrap_or(plain.clone());
    let item = |shown: &Random, kept: Option<&Random>, about: String| {
        let terms: Vec<Random> = others.iter().chain(kept).chain([shown]).cloned().collect();
        let label =
            Line::new(if kept.is_some() { "+ " } else { "" }, Ink::Faint).with(shown.to_expr().to_string(), Ink::Plain);
        Item::new(label, about, move |workbench: &mut Workbench| {
            workbench.state.session.change_roles(|roles| roles.set_random(terms.clone()));
            workbench.state.ask_for_response();
        })
    };
    let is_number = |column: &str| {
        let kind = state.data().and_then(|data| data.find(column)).map(|column| column.kind());
        matches!(kind, Some(Type::Number | Type::Date)) && roles.written(column).as_call("factor").is_none()
    };
    let marks = roles.marks();
    let predictors = marks.predictors.iter().map(|(name, _)| name).filter(|name| term.group.find_name(name).is_none());
    let (slopes, factors): (Vec<&String>, Vec<&String>) = predictors.partition(|name| is_number(name));
    let crossed =
        |outer: &Expr, inner: &Expr| product([outer, inner].into_iter().flat_map(Expr::names).map(Expr::name));

    let nested = |outer: Expr| {
        let is_new = outer.names().iter().all(|name| term.group.find_name(name).is_none());
        let group = crossed(&outer, &term.group).filter(|_| is_new)?;
        Some(item(&Random { group, ..term.clone() }, None, format!("nested: its labels restart in each {outer}")))
    };
    let mut items: Vec<Item> = others.iter().filter_map(|other| nested(other.group.clone())).collect();
    for slope in slopes.into_iter().filter(|slope| term.effects.find_name(slope).is_none()) {
        let effects = Expr::binary(Op::Add, term.effects.clone(), roles.written(slope));
        items.push(item(&Random { effects, ..term.clone() }, None, format!("a slope in {slope} for each {name}")));
    }
    for &factor in &factors {
        let plots =
            crossed(&term.group, &Expr::name(factor)).map(Random::intercept).filter(|own| !others.contains(own));
        items.extend(plots.map(|plots| item(&plots, Some(&term), format!("whole plots of {factor} in each {name}"))));
    }
    items.extend(factors.into_iter().filter_map(|factor| nested(Expr::name(factor))));
    let last = item(&plain, None, format!("an intercept for each {name}")).key('0');
    let items = Item::numbered(items).into_iter().chain([last, absorbing(name)]).chain(retype::items(column));
    Popup::menu(format!("Random term for {name}"), items.collect())
}

/// Takes a column's levels out of the fit as fixed effects, with no coefficients to show.
pub fn absorbing(column: &str) -> Item {
    let name = column.to_owned();
    let label = Line::new(format!("| {}", Expr::name(column)), Ink::Plain);
    let absorb = move |workbench: &mut Workbench| {
        workbench.state.session.change_roles(|roles| roles.absorb(&name));
        workbench.state.ask_for_response();
    };
    Item::new(label, "absorb: a fixed effect for each level", absorb).key('a')
}

/// Asks for the time, and then for the subjects and the structure. The marked columns come first.
pub fn of_correlation(state: &State) -> Popup {
    let roles = state.session.roles();
    let columns = state.data().into_iter().flat_map(|data| &data.columns);
    let is_time = |name: &str, kind| match roles.role(name) {
        Some(Role::Response | Role::Group) => false,
        Some(_) => true,
        None => kind != Type::Text,
    };
    let mut times: Vec<_> = columns.filter(|column| is_time(column.name(), column.kind())).collect();
    times.sort_by_key(|column| (roles.role(column.name()).is_none(), column.kind().has_labels()));
    let items = times.into_iter().map(|column| {
        let time = Expr::name(column.name());
        Item::new(Line::new(column.name(), Ink::Plain), "", move |workbench: &mut Workbench| {
            workbench.popup = Some(of_subjects(&workbench.state, &time));
        })
    });
    let none = correlated(None, "independent errors".into()).key('0');
    Popup::menu("correlation: which column is the time?", Item::numbered(items).into_iter().chain([none]).collect())
}

fn of_subjects(state: &State, time: &Expr) -> Popup {
    let roles = state.session.roles();
    let marked: Vec<Expr> = roles.random_terms().into_iter().rev().map(|term| term.group).collect();
    let names = state.data().into_iter().flat_map(|data| data.names());
    let free = names.filter(|name| roles.role(name).is_none()).map(Expr::name).filter(|name| name != time);
    let subjects = if marked.is_empty() { free.collect() } else { marked };
    let written = |structure, subject| Some(Correlation { structure, time: time.clone(), subject }.to_expr());
    let within = subjects.into_iter().flat_map(|subject| {
        [
            (CorrelationStructure::Ar1, "nearer times are more alike"),
            (CorrelationStructure::Unstructured, "any pattern, for a few times"),
        ]
        .map(|(structure, about)| correlated(written(structure, vec![subject.clone()]), about.into()))
    });
    let single = correlated(written(CorrelationStructure::Ar1, Vec::new()), "all rows are one series".into());
    Popup::menu("correlation: within which subjects?", Item::numbered(within.chain([single])))
}

fn correlated(correlation: Option<Expr>, about: String) -> Item {
    let label = correlation.as_ref().map_or("none".into(), Expr::to_string);
    Item::new(Line::new(label, Ink::Plain), about, move |workbench: &mut Workbench| {
        workbench.state.session.change_roles(|roles| roles.set_correlation(correlation.clone()));
        workbench.state.ask_for_response();
    })
}

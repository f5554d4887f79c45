//! The menu of ways to write a column in the formula. It offers only those that its values allow.

use super::{random, retype};
use crate::data::Type;
use crate::lang::{Arg, Expr, Op, rounded_text};
use crate::render::{Ink, Line};
use crate::tui::draft::Role;
use crate::tui::state::State;
use crate::tui::state::column_summary::ColumnSummary;
use crate::tui::workbench::{Item, Popup, Workbench};

/// A key, the way of writing, and what it is for.
type Offer = (Option<char>, Expr, &'static str);

pub fn popup(state: &State) -> Option<Popup> {
    let (column, summary) = state.selected_column().zip(state.summaries().get(state.column))?;
    let name = Expr::name(column.name());
    let roles = state.session.roles();
    if roles.role(column.name()) == Some(Role::Group)
        && roles.method.has_free_terms()
        && !roles.method.roles().needs_coordinates
    {
        return Some(random::of_group(state, column));
    }
    let is_response = roles.role(column.name()) == Some(Role::Response);
    let mut offers = match column.kind() {
        Type::Number => scales(&name, summary),
        Type::Text | Type::Factor => references(&name, summary),
        Type::Logical | Type::Date => {
            vec![(Some('n'), Expr::call("as.numeric", [name.clone()]), "as a number")]
        }
    };
    if !is_response && matches!(column.kind(), Type::Number) {
        let sized = |function, size| Expr::call(function, [name.clone(), Expr::number(size)]);
        offers.extend([
            (Some('2'), sized("poly", 2.0), "a curve with one bend"),
            (Some('3'), sized("poly", 3.0), "a curve with two bends"),
            (Some('n'), sized("ns", 3.0), "a spline of a set size, straight at its ends"),
            (Some('m'), Expr::call("s", [name.clone()]), "a smooth: the data choose how much it bends"),
            (Some('z'), Expr::call("scale", [name.clone()]), "in standard deviations from its mean"),
        ]);
    }
    if !is_response && !column.kind().has_labels() {
        offers.push((Some('f'), Expr::call("factor", [name.clone()]), "as a factor: each value is a level"));
    }
    offers.push((Some('0'), name, "as it is"));
    let item = |(key, expr, about): Offer| {
        let label = Line::new(expr.to_string(), Ink::Plain);
        let column = column.name().to_owned();
        let choose = move |workbench: &mut Workbench| {
            workbench.state.session.change_roles(|roles| roles.transform(&column, expr.clone()));
        };
        Item::new(label, about, choose).key(key)
    };
    Some(Popup::menu(
        format!("Transform {}", column.name()),
        offers.into_iter().map(item).chain(retype::items(column)).collect(),
    ))
}

fn scales(name: &Expr, summary: &ColumnSummary) -> Vec<Offer> {
    let ((low, high), of) = (summary.range, |function, inner: &Expr| Expr::call(function, [inner.clone()]));
    let shifted = |shift: f64| Expr::binary(Op::Add, name.clone(), Expr::number(shift));
    let mut offers = Vec::new();
    if low > 0.0 {
        offers.push((Some('l'), of("log", name), "effects multiply"));
    } else if low == 0.0 {
        offers.push((Some('l'), of("log", &shifted(1.0)), "shifted, since it has zeros"));
        let half = rounded_text(summary.least_positive / 2.0, 2)
            .parse()
            .ok()
            .filter(|half: &f64| half.is_finite() && *half != 1.0);
        offers.extend(
            half.map(|half| (Some('L'), of("log", &shifted(half)), "shifted by half its least positive value")),
        );
    } else if low.is_finite() {
        offers.push((Some('l'), of("log", &shifted((1.0 - low).ceil())), "shifted, since it has negative values"));
    }
    if low >= 0.0 {
        offers.push((Some('s'), of("sqrt", name), "for counts"));
    }
    if low > 0.0 || high < 0.0 {
        offers.push((Some('r'), of("I", &Expr::binary(Op::Divide, Expr::number(1.0), name.clone())), "the reciprocal"));
    }
    if low > 0.0 && high < 1.0 {
        offers.push((Some('p'), of("qlogis", name), "the logit of a proportion"));
    }
    offers
}

fn references(name: &Expr, summary: &ColumnSummary) -> Vec<Offer> {
    let against = |level| Expr::call("relevel", [name.clone().into(), Arg::named("ref", Expr::text(level))]);
    ('1'..='9').zip(&summary.levels).map(|(key, level)| (Some(key), against(level), "as the reference level")).collect()
}

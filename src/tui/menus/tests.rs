//! The menu of the classical tests that suit the selected column, alone or against the marked response.

use crate::data::Type;
use crate::lang::{Arg, Expr, Op};
use crate::render::{Ink, Line};
use crate::tui::state::State;
use crate::tui::workbench::{Item, Popup};

/// A column as a test can take it.
struct Variable {
    expr: Expr,
    is_number: bool,
    /// How many groups it would make, if they are few enough to compare.
    classes: Option<usize>,
}

fn variable(state: &State, position: usize) -> Option<Variable> {
    let column = state.data()?.columns.get(position)?;
    let classes = state.summaries().get(position)?.classes;
    Some(Variable { expr: Expr::name(column.name()), is_number: column.kind() == Type::Number, classes })
}

/// The response as the formula writes it, unless it is the selected column.
fn response(state: &State) -> Option<Variable> {
    let expr = state.session.roles().response()?;
    let [name] = expr.names()[..] else { return None };
    let position = state.data()?.position(name).filter(|&position| position != state.column)?;
    Some(Variable { expr: expr.clone(), ..variable(state, position)? })
}

pub fn popup(state: &State) -> Option<Popup> {
    let x = variable(state, state.column)?;
    let y = response(state);
    let mut items = Vec::new();
    let mut offer = |key: char, name: &str, verb: &str, args: Vec<Arg>| {
        let statement = Expr::call(verb, args).to_string();
        let item =
            Item::new(Line::new(name, Ink::Plain), statement.clone(), move |workbench| workbench.run(&statement));
        items.push(item.key(key));
    };
    if let Some(y) = &y {
        let both = || vec![Arg::from(x.expr.clone()), y.expr.clone().into()];
        let paired = || [both(), vec![Arg::named("paired", Expr::logical(true))]].concat();
        let mut splits =
            [(y, &x), (&x, y)].into_iter().filter(|(values, _)| values.is_number && values.classes != Some(2));
        if let Some((values, groups)) = splits.find(|(_, groups)| groups.classes.is_some()) {
            let formula = || vec![Arg::from(Expr::binary(Op::Tilde, values.expr.clone(), groups.expr.clone()))];
            if groups.classes == Some(2) {
                offer('t', "two means", "t.test", formula());
                offer('w', "two groups, by rank", "wilcox.test", formula());
            } else {
                offer('r', "groups, by rank", "kruskal.test", formula());
            }
            offer('v', "equal variances", "variance_test", formula());
        }
        if x.classes.is_some() && y.classes.is_some() {
            offer('c', "independence", "chisq.test", both());
            offer('f', "independence, exact", "fisher.test", both());
        }
        if x.is_number && y.is_number && x.classes.is_some() == y.classes.is_some() && x.classes != Some(2) {
            offer('p', "paired means", "t.test", paired());
            offer('s', "paired, by rank", "wilcox.test", paired());
        }
    } else if x.classes.is_some() {
        offer('c', "equal shares", "chisq.test", vec![Expr::call("count", [x.expr.clone()]).into()]);
    }
    if x.is_number && y.is_none() {
        offer('t', "a mean of zero", "t.test", vec![x.expr.clone().into()]);
        offer('n', "normality", "shapiro", vec![x.expr.clone().into()]);
    }
    offer('1', "table of all columns", "table1", Vec::from_iter(x.classes.map(|_| Arg::named("by", x.expr.clone()))));
    let title = match &y {
        Some(y) => format!("Tests of {} against {}", y.expr, x.expr),
        None => format!("Tests of {} alone; mark a response for more", x.expr),
    };
    Some(Popup::menu(title, items))
}

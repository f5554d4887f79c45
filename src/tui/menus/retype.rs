//! The entries of the transform menu that change the column itself: its type, and its reference level.

use crate::data::{Column, Labels, StoredColumn, Type, Values, collate};
use crate::design::MOST_COLUMNS;
use crate::lang::{Arg, Expr};
use crate::render::{Ink, Line};
use crate::tui::workbench::{Item, Popup};

pub fn to_factor(column: &str, kind: Type) -> Option<Item> {
    (kind != Type::Factor).then(|| retyping(column, "factor", "factor").key('F'))
}

fn retyping(column: &str, noun: &str, function: &str) -> Item {
    changing(column, Expr::call(function, [Expr::name(column)]), format!("make it a {noun}"), "in the data")
}

pub fn items(column: &StoredColumn) -> Vec<Item> {
    let to_number = (column.kind() != Type::Number).then(|| retyping(column.name(), "number", "as.numeric").key('N'));
    let mut items: Vec<Item> = to_factor(column.name(), column.kind()).into_iter().chain(to_number).collect();
    // No model has room for more levels.
    let has_few_levels =
        |column: &&Column| column.values.as_labels().is_some_and(|own| own.levels.len() <= MOST_COLUMNS);
    if let Some(column) = column.loaded().filter(has_few_levels) {
        let column = column.clone();
        let label = Line::new("choose its reference level…", Ink::Plain);
        let choose = Item::new(label, "in the data", move |workbench| {
            workbench.popup = column.values.as_labels().map(|labels| references(&column, labels));
        });
        items.push(choose.key('R'));
    }
    items
}

fn changing(column: &str, change: Expr, label: String, remark: &str) -> Item {
    let statement = Expr::call("mutate", [Arg::named(column, change)]);
    Item::new(Line::new(label, Ink::Plain), remark, move |workbench| workbench.run(&statement))
}

fn references(column: &Column, labels: &Labels) -> Popup {
    let mut levels = labels.levels.to_vec();
    if let Values::Text(_) = column.values {
        levels.sort_by(|a, b| collate(a, b));
    }
    let item = |(index, level): (usize, String)| {
        let change = Expr::call("relevel", [Expr::name(&column.name).into(), Arg::named("ref", Expr::text(&level))]);
        changing(&column.name, change, level, if index == 0 { "the reference now" } else { "" })
    };
    Popup::menu(format!("Reference level of {}", column.name), Item::numbered(levels.into_iter().enumerate().map(item)))
}

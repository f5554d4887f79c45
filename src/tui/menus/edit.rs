//! The menu of changes to the selected column, and the editors and questions that it leads to.

use super::retype;
use crate::data::{Dataset, Type};
use crate::engine::Workspace;
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, quote_name};
use crate::progress::Progress;
use crate::render::{Ink, Line};
use crate::tui::editors::{Derived, Editor, Levels, duplicates, readings};
use crate::tui::popups::Expects;
use crate::tui::state::State;
use crate::tui::workbench::{Ask, Item, Popup, Workbench};
use crate::tui::worker::Task;

type Open = fn(&mut Workbench, &str);

pub fn popup(state: &State) -> Option<Popup> {
    let column = state.selected_column()?;
    let name = column.name();
    let could_be_dates = column.kind() == Type::Number
        && state.summaries().get(state.column).is_some_and(|summary| readings::could_be_dates(summary.range));
    let item = |key, label, remark, open: Open| {
        let name = name.to_owned();
        Item::new(Line::new(label, Ink::Plain), remark, move |workbench| open(workbench, &name)).key(key)
    };
    let mut items = Vec::new();
    if column.kind().has_labels() || could_be_dates {
        items.push(item('m', "mend it into numbers or dates…", "shows the cells that would be lost", mend));
    }
    items.extend([
        item('l', "merge or reorder its levels…", "also rename them, or set the reference", edit_levels),
        item('r', "rename it…", "its role in the draft stays", rename),
        item('L', "label it…", "for tables and plots", label),
    ]);
    items.extend(retype::to_factor(name, column.kind()));
    items.extend([
        item('n', "derive a new column…", "shows its values as you type", derive),
        item('d', "drop duplicate rows…", "by all columns, or by this one", drop_duplicates),
    ]);
    Some(Popup::menu(format!("Edit {name}"), items))
}

/// Opens the editor that `make` prepares on a worker.
fn open_editor<E: Editor + 'static>(
    workbench: &mut Workbench,
    title: String,
    column: &str,
    make: fn(&Workspace, &Dataset, &str, &Progress) -> Result<E>,
) {
    let workspace = workbench.state.workspace().clone();
    let column = column.to_owned();
    let task = Task::start(&workbench.state.waker, move |progress| {
        let data = workspace.data().ok_or_else(|| error!("there is no data"))?;
        Ok(Box::new(make(&workspace, data, &column, progress)?) as Box<dyn Editor>)
    });
    workbench.popup = Some(Popup::loading(title, task));
}

fn mend(workbench: &mut Workbench, column: &str) {
    open_editor(workbench, format!("Read {column} as"), column, readings::proposals);
}

fn edit_levels(workbench: &mut Workbench, column: &str) {
    let make = |_: &Workspace, data: &Dataset, column: &str, progress: &Progress| Levels::of(data, column, progress);
    open_editor(workbench, format!("Levels of {column}"), column, make);
}

fn drop_duplicates(workbench: &mut Workbench, column: &str) {
    open_editor(workbench, "Drop rows that are".into(), column, duplicates::proposals);
}

fn rename(workbench: &mut Workbench, column: &str) {
    let old = column.to_owned();
    let ask = Ask::new("rename to", format!("a new name for {column}"), Expects::Words, move |workbench, ask| {
        let new = ask.typed().trim().trim_matches('`');
        if !new.is_empty() && new != old {
            workbench.answer(Expr::call("rename", [Arg::named(new, Expr::name(&old))]), ask);
        }
    });
    workbench.ask(ask.holding(column));
}

fn label(workbench: &mut Workbench, column: &str) {
    let old =
        workbench.state.selected_column().and_then(|column| column.loaded()?.schema.label.clone()).unwrap_or_default();
    let about = format!("what tables and plots call {column}, such as Grain yield (t/ha)");
    let (column, unchanged) = (column.to_owned(), old.clone());
    let ask = Ask::new("label", about, Expects::Words, move |workbench, ask| {
        let new = ask.typed().trim();
        if new != unchanged {
            workbench.answer(Expr::call("label", [Arg::named(&column, Expr::text(new))]), ask);
        }
    });
    workbench.ask(ask.holding(old));
}

/// Asks for the name, and then for the expression.
fn derive(workbench: &mut Workbench, _: &str) {
    workbench.ask(Ask::new("new column", "its name; its expression comes next", Expects::Words, |workbench, ask| {
        let name = ask.typed().trim().trim_matches('`');
        // A whole `name = expression` is taken as it was meant.
        let (name, start) = name.split_once('=').map_or((name, ""), |(name, rest)| (name.trim(), rest.trim()));
        if !name.is_empty() {
            workbench.ask(expression_of(name.into()).holding(start));
        }
    }));
}

fn expression_of(name: String) -> Ask {
    let lead = format!("mutate({} = ", quote_name(&name));
    let mut ask = Ask::new(":", "", Expects::Statement, move |workbench, ask| {
        workbench.popup = None;
        if !ask.typed().trim().is_empty() {
            workbench.state.awaited_column = Some(name.clone());
            workbench.answer(ask.text(), ask);
        }
    });
    ask.preview = Some(|state| Popup::editor("New column", Box::new(Derived::new(state.workspace().clone()))));
    ask.between(lead, ")")
}

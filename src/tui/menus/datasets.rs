//! The menus that move between datasets: those that are open, and the sheets of a workbook.

use std::sync::Arc;

use crate::data::Dataset;
use crate::engine::{Object, Workspace};
use crate::error::counted;
use crate::lang::{Arg, Expr, Node, Statement, quote_name};
use crate::render::{Ink, Line};
use crate::tui::workbench::{Item, Popup, Workbench};

fn stored(workspace: &Workspace) -> impl Iterator<Item = (&str, &Arc<Dataset>)> {
    workspace
        .items()
        .filter_map(|(name, item)| if let Object::Data(data) = &item.object { Some((name, data)) } else { None })
}

/// The name that the current dataset would be kept under, if it has none that leads back to it.
fn name_to_keep(workspace: &Workspace) -> Option<String> {
    let data = workspace.data().filter(|data| !stored(workspace).any(|(_, kept)| Arc::ptr_eq(kept, data)))?;
    let stem = data.name.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or("data");
    let stem = stem.rsplit_once('_').filter(|(_, end)| end.parse::<u32>().is_ok()).map_or(stem, |(stem, _)| stem);
    (2..).map(|number| format!("{stem}_{number}")).find(|name| workspace.get(name).is_none())
}

impl Workbench {
    /// Gives the current dataset a name, if it has been changed, so that turning to another does not lose the changes.
    pub fn keep_dataset(&mut self) {
        if let Some(name) = name_to_keep(self.state.workspace()) {
            self.run(format!("{} = use()", quote_name(&name)));
        }
    }
}

pub fn open(workspace: &Workspace) -> Popup {
    let size = |data: &Dataset| {
        let filters = data.filters.iter().map(|filter| format!(", {filter}")).collect::<String>();
        format!("{} × {}{filters}", counted(data.rows(), "row"), counted(data.columns.len(), "column"))
    };
    let is_current = |data| workspace.data().is_some_and(|current| Arc::ptr_eq(current, data));
    let current =
        |name: &str, data| Item::new(Line::new(name, Ink::Strong), format!("{} (in use)", size(data)), |_| {});
    let mut items = Vec::new();
    for (name, data) in stored(workspace) {
        let statement = Expr::call("use", [Expr::name(name)]);
        let switch = move |workbench: &mut Workbench| {
            workbench.keep_dataset();
            workbench.run(&statement);
        };
        items.push(if is_current(data) {
            current(name, data)
        } else {
            Item::new(Line::new(name, Ink::Plain), size(data), switch)
        });
    }
    items.extend(name_to_keep(workspace).zip(workspace.data()).map(|(name, data)| current(&name, data)));
    let mut popup = Popup::menu("Open datasets", Item::numbered(items));
    popup.cursor.at = stored(workspace).position(|(_, data)| !is_current(data)).unwrap_or(0);
    popup
}

/// `data` is what `statement` read.
pub fn sheets(statement: &Statement, names: &[String], data: &Dataset) -> Popup {
    let is_read = |name: &String| data.name.ends_with(&format!(" [{name}]"));
    let item = |name: &String| {
        let mut again = statement.clone();
        if let Node::Call(_, args) = &mut again.expr.node {
            args.push(Arg::named("sheet", Expr::text(name)));
        }
        match is_read(name) {
            true => Item::new(Line::new(name, Ink::Strong), "on show", |_| {}),
            false => Item::new(Line::new(name, Ink::Plain), "", move |workbench| workbench.run(&again)),
        }
    };
    let mut popup = Popup::menu("Which sheet?", Item::numbered(names.iter().map(item)));
    popup.cursor.at = names.iter().position(is_read).unwrap_or(0);
    popup
}

//! The marks, the order and the choice of rows in the Comparison pane. They change only what it shows and writes.

use crate::engine::Workspace;
use crate::lang::{Arg, Expr, Node};

#[derive(Default)]
pub struct Comparing {
    /// The names of the marked models, in the order of marking.
    pub marked: Vec<String>,
    /// The column that the models are sorted by, and whether downwards.
    pub order: Option<(&'static str, bool)>,
    pub on_common_rows: bool,
}

impl Comparing {
    /// Lets go of the models that are gone.
    pub fn refresh(&mut self, workspace: &Workspace) {
        // Listing the models passes over every stored name, which a long script would pay for at each statement.
        if self.marked.is_empty() && !self.on_common_rows {
            return;
        }
        let models = workspace.models();
        self.marked.retain(|name| models.iter().any(|named| named.name == *name));
        self.on_common_rows &= models.len() > 1;
    }

    /// The marked models. With none, a verb takes them all.
    pub fn marked(&self, workspace: &Workspace) -> Vec<Arg> {
        self.marked.iter().map(|name| workspace.naming(name).into()).collect()
    }

    pub fn rows(&self) -> Option<Arg> {
        self.on_common_rows.then(|| Arg::named("common_rows", Node::Logical(true).into()))
    }

    pub fn order(&self) -> Option<Arg> {
        let (column, descends) = self.order.map(|(column, descends)| (Expr::name(column), descends))?;
        Some(Arg::named("sort", if descends { Expr::call("desc", [column]) } else { column }))
    }
}

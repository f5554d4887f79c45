//! How an expression passes on the schemas of the columns that it uses.

use std::sync::Arc;

use super::{Call, Scope};
use crate::data::schema::is_about_levels;
use crate::data::{Column, Rows, Schema, Values};
use crate::error::Result;
use crate::lang::{Expr, Node, Op};

/// The functions whose results are values of their arguments.
const COPYING: &str = "I [ c if_else case_when coalesce replace_na na_if lag lead first last rev rep unique sort";

impl<'a> Scope<'a> {
    /// Repeats the warnings of a column that a result is about to depend on.
    pub fn use_column(&self, column: &'a Column) -> &'a Column {
        column.schema.warnings.iter().for_each(|warning| self.note(warning.clone()));
        column
    }

    /// The schema of a column that holds `values`, the result of `expr`.
    pub fn schema_of(&self, expr: &Expr, values: &Values) -> Arc<Schema> {
        if let Some(column) = expr.bare().as_name().and_then(|name| self.evaluated_column(name)) {
            return column.schema.clone();
        }
        let mut schema = Schema { warnings: Vec::new(), ..Schema::of_stacked(self.copied_columns(expr)) };
        for column in expr.names().into_iter().filter_map(|name| self.evaluated_column(name)) {
            for warning in &column.schema.warnings {
                if !is_about_levels(warning) || levels_used(values) >= levels_used(&column.values) {
                    schema.warn(warning);
                }
            }
        }
        Arc::new(schema)
    }

    /// Fails if `values`, the result of `expr`, would merge distinct codes when used as labels.
    pub fn require_distinct_codes(&self, expr: &Expr, values: &Values) -> Result<()> {
        let check = |column: &Column| column.schema.require_distinct_codes(&column.name, values);
        self.copied_columns(expr).into_iter().try_for_each(check).map_err(|error| error.at(expr.span))
    }

    /// The columns whose values `expr` hands on as they are. Arithmetic and `as.numeric` make quantities of them.
    fn copied_columns(&self, expr: &Expr) -> Vec<&'a Column> {
        let expr = expr.bare();
        let parts = match &expr.node {
            Node::Name(name) => return Vec::from_iter(self.evaluated_column(name)),
            Node::Call(name, _) if name == "ifelse" => Call::new(expr, &["test", "yes", "no"])
                .map_or(Vec::new(), |call| call.get("yes").into_iter().chain(call.get("no")).collect()),
            Node::Call(name, _) if COPYING.split(' ').any(|function| function == name) => expr.children(),
            Node::Binary(Op::Tilde, _, value) => vec![&**value],
            _ => Vec::new(),
        };
        parts.into_iter().flat_map(|part| self.copied_columns(part)).collect()
    }
}

fn levels_used(values: &Values) -> usize {
    values.as_labels().map_or(0, |labels| labels.used_in(&Rows::All(values.len())).levels.len())
}

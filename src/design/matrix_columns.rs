//! Formulas that name a matrix of R's, which a dataset holds as the columns `y.1`, `y.2` and so on.

use crate::data::eval::Scope;
use crate::data::{Column, Role};
use crate::lang::{Expr, Node, Op};

/// The formula with each matrix written out: a response as `cbind(y.1, y.2)`, and a term as `(x.1 + x.2)`.
pub fn with_matrix_columns(formula: &Expr, scope: &Scope) -> Expr {
    let Some((Some(left), right)) = formula.as_formula() else { return formula.clone() };
    let left = columns_of(left, scope)
        .map_or_else(|| left.clone(), |columns| Expr { span: left.span, ..Expr::call("cbind", columns) });
    let right = right.replace(&|part| match &part.node {
        // Inside a function, a sum would be arithmetic.
        Node::Call(..) | Node::Member(..) => Some(part.clone()),
        _ => {
            let sum = columns_of(part, scope)?.into_iter().reduce(|sum, next| Expr::binary(Op::Add, sum, next))?;
            Some(Node::Brackets(sum.into()).into())
        }
    });
    Expr { span: formula.span, ..Expr::binary(Op::Tilde, left, right) }
}

fn columns_of(matrix: &Expr, scope: &Scope) -> Option<Vec<Expr>> {
    let name = matrix.as_name().filter(|name| scope.column_named(name).is_none())?;
    let prefix = format!("{name}.");
    let is_part = |column: &&Column| column.schema.role == Some(Role::OfMatrix) && column.name.starts_with(&prefix);
    let columns: Vec<Expr> = scope.data?.loaded().filter(is_part).map(|it| Expr::name(&it.name)).collect();
    (columns.len() > 1).then_some(columns)
}

//! Fixes what an expression has learned from its data, so that it means the same on other rows.

use super::{Call, Scope, aggregates, factors};
use crate::data::Values;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};

impl Scope<'_> {
    /// The expression with its columns spelled as the dataset spells them.
    pub fn respell(&self, expr: &Expr) -> Expr {
        expr.replace(&|part| match &part.node {
            _ if is_result(part) => Some(part.clone()),
            Node::Name(name) => {
                self.column_named(name).map(|column| Expr { node: Node::Name(column.name.clone()), span: part.span })
            }
            _ => None,
        })
    }

    /// Puts their values in the place of summaries, stored values and results. R instead works out `mean(x)` afresh on
    /// the rows to be predicted, and so predicts wrongly.
    pub fn freeze(&self, expr: &Expr) -> Result<Expr> {
        let frozen = match &expr.node {
            Node::Name(name) if self.column_named(name).is_some() => self.respell(expr),
            Node::Call(name, _) if name == "scale" => {
                self.freeze(&aggregates::spell_out_scale(self, &Call::new(expr, &["x", "center", "scale"])?)?)?
            }
            Node::Call(name, _) if name == "cut" => {
                let call = Call::new(expr, factors::CUT_PARAMS)?;
                let edges = Expr::call("c", factors::breaks(self, &call)?.into_iter().map(Expr::number));
                let options = factors::CUT_PARAMS[2..].iter().filter_map(|p| Some(Arg::named(p, call.get(p)?.clone())));
                Expr::call("cut", [self.freeze(call.required("x")?)?.into(), edges.into()].into_iter().chain(options))
            }
            // New rows may lack some levels, the reference among them; the design keeps the order that it learned.
            Node::Call(name, _) if name == "relevel" => self.freeze(Call::new(expr, &["x", "ref"])?.required("x")?)?,
            Node::Call(name, _) if name == "factor" => {
                let call = Call::new(expr, &["x", "levels", "labels"])?;
                let x = call.required("x")?;
                match (call.get("levels"), call.get("labels")) {
                    (_, None) => Expr::call("factor", [self.freeze(x)?]),
                    (Some(_), _) => expr.try_map(|part| self.freeze(part))?,
                    (None, Some(labels)) => {
                        let factor = self.eval(x)?.try_to_factor(self.progress)?;
                        let levels = Expr::call("c", factor.levels.iter().map(Expr::text));
                        Expr::call("factor", [self.freeze(x)?, levels, self.freeze(labels)?])
                    }
                }
            }
            Node::Name(name) if name == "T" || name == "F" => expr.clone(),
            _ if aggregates::is_summary(expr) => self.literal(expr)?,
            Node::Name(_) => self.literal(expr)?,
            _ if is_result(expr) => self.literal(expr)?,
            _ => expr.try_map(|part| self.freeze(part))?,
        };
        Ok(Expr { span: expr.span, ..frozen })
    }

    /// The value written out, unless there is one for each row.
    fn literal(&self, expr: &Expr) -> Result<Expr> {
        Ok(match self.eval(expr)? {
            Values::Number(numbers) | Values::Date(numbers) if numbers.len() == 1 => Expr::number(numbers[0]),
            _ => expr.clone(),
        })
    }
}

/// Whether the names in it are those of models and reports, not columns.
fn is_result(expr: &Expr) -> bool {
    matches!(expr.node, Node::Member(..)) || ["fitted", "residuals", "coef"].iter().any(|f| expr.as_call(f).is_some())
}

//! Fixes what an expression has learned from its data, so that it means the same on other rows.

use super::{Call, Scope, aggregates, factors, functions};
use crate::data::{Labels, Values};
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};

impl Scope<'_> {
    /// The expression with its columns spelled as the dataset spells them.
    pub fn respell(&self, expr: &Expr) -> Expr {
        expr.replace(&|part| match &part.node {
            _ if is_result(part) => Some(part.clone()),
            Node::Name(name) => {
                self.column_named(name).map(|column| Expr { node: Node::Name(column.name().into()), span: part.span })
            }
            _ => None,
        })
    }

    /// Replaces summaries, stored values and results by their values. R instead recomputes `mean(x)` on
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
                let option = |param: &&str| call.get(param).map(|value| Ok(Arg::named(param, self.freeze(value)?)));
                let options = factors::CUT_PARAMS[2..].iter().filter_map(option).collect::<Result<Vec<_>>>()?;
                Expr::call("cut", [self.freeze(call.required("x")?)?.into(), edges.into()].into_iter().chain(options))
            }
            // New rows may lack some levels, the reference among them. Whatever depends on the order of levels keeps
            // the order that it learned: `labels =` and `as.numeric` below, and a model's design.
            Node::Call(name, _) if name == "relevel" => {
                Expr::call("factor", [self.freeze(Call::new(expr, &["x", "ref"])?.required("x")?)?])
            }
            Node::Call(name, _) if name == "factor" => {
                let call = Call::new(expr, &["x", "levels", "labels"])?;
                match (call.get("levels"), call.get("labels")) {
                    (None, Some(labels)) => {
                        let x = call.required("x")?;
                        let levels = level_list(&self.eval(x)?.try_to_factor(self.progress)?);
                        Expr::call("factor", [self.freeze(x)?, levels, self.freeze(labels)?])
                    }
                    _ => expr.try_map(|part| self.freeze(part))?,
                }
            }
            Node::Call(name, _) if name == "as.numeric" => {
                let x = Call::new(expr, &["x"])?.required("x")?;
                let frozen = self.freeze(x)?;
                let argument = match self.eval(x)? {
                    Values::Factor(factor) if functions::gives_codes(&factor) => {
                        Expr::call("factor", [frozen, level_list(&factor)])
                    }
                    Values::Factor(_) => Expr::call("as.character", [frozen]),
                    _ => frozen,
                };
                Expr::call("as.numeric", [argument])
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
            Values::Text(texts) if texts.codes.len() == 1 => texts.get(0).map_or_else(|| expr.clone(), Expr::text),
            _ => expr.clone(),
        })
    }
}

fn level_list(factor: &Labels) -> Expr {
    Expr::call("c", factor.levels.iter().map(Expr::text))
}

/// Whether the names in `expr` are those of models and reports, not columns.
fn is_result(expr: &Expr) -> bool {
    matches!(expr.node, Node::Member(..)) || ["fitted", "residuals", "coef"].iter().any(|f| expr.as_call(f).is_some())
}

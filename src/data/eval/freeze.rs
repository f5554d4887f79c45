//! Fixes what an expression has learned from its data, so that it means the same on other rows.

use super::functions::Reach;
use super::{Call, Function, Scope, aggregates, conversions, factors, intervals};
use crate::data::{Labels, Values};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, INDEX, Node};

/// The functions that only choose the levels of a factor, or their order.
const REORDERING: &str = "relevel fct_relevel reorder fct_reorder fct_rev fct_infreq fct_inorder droplevels";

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
            Node::Name(name) if name == "T" || name == "F" => expr.clone(),
            Node::Name(_) => self.literal(expr)?,
            _ if is_result(expr) || expr.as_call("cor").is_some() => self.literal(expr)?,
            _ if let Some(function) = Function::of(expr) => self.freeze_call(function, &function.call(expr)?)?,
            _ => expr.try_map(|part| self.freeze(part))?,
        };
        Ok(Expr { span: expr.span, ..frozen })
    }

    fn freeze_call(&self, function: &Function, call: &Call) -> Result<Expr> {
        let expr = call.expr;
        let subject = || self.freeze(factors::first_argument(call)?);
        let option = |param: &str| call.get(param).map(|value| Ok(Arg::named(param, self.freeze(value)?)));
        let with_levels = |factor: &Labels, labels: Option<Arg>| {
            let args = [subject()?.into(), Arg::named("levels", level_list(factor))].into_iter().chain(labels);
            Ok(Expr::call(if factor.is_ordered { "ordered" } else { "factor" }, args))
        };
        Ok(match function.name {
            "scale" => self.freeze(&aggregates::spell_out_scale(self, call)?)?,
            "cut" => {
                let edges = Expr::call("c", intervals::breaks(self, call)?.into_iter().map(Expr::number));
                let options = function.params().into_iter().skip(2).filter_map(option).collect::<Result<Vec<_>>>()?;
                Expr::call("cut", [subject()?.into(), edges.into()].into_iter().chain(options))
            }
            // New rows may lack some levels, the reference among them. Whatever depends on the order of levels keeps
            // the order that it learned: an ordered factor, `labels =` and `as.numeric` below, and a model's design.
            "factor" | "ordered" if function.name == "ordered" || expr.children().len() > 1 => {
                return with_levels(&factors::with_levels(self, call)?, option("labels").transpose()?);
            }
            name if REORDERING.split(' ').any(|known| known == name) => match self.eval(expr)? {
                Values::Factor(factor) if factor.is_ordered => return with_levels(&factor, None),
                _ => Expr::call("factor", [subject()?]),
            },
            "fct_lump_n" | "fct_lump_min" => {
                let kept = Arg::named("keep", level_list(&self.eval(expr)?.try_to_factor(self.progress)?));
                let other = Arg::named("other_level", Expr::text(factors::other_level(self, call)?));
                Expr::call("fct_other", [subject()?.into(), kept, other])
            }
            "as.numeric" | "as.integer" => {
                let argument = match self.argument(call, "x")? {
                    Values::Factor(factor) if function.name == "as.integer" || conversions::gives_codes(&factor) => {
                        Expr::call("factor", [subject()?, level_list(&factor)])
                    }
                    Values::Factor(_) => Expr::call("as.character", [subject()?]),
                    _ => subject()?,
                };
                Expr::call(function.name, [argument])
            }
            // A value that is looked up in a stored vector comes from its own row.
            INDEX if call.required("x")?.names().iter().all(|name| self.column_named(name).is_none()) => {
                expr.try_map(|part| self.freeze(part))?
            }
            INDEX | "diff" | "which" if self.eval(expr)?.len() > 1 => {
                let error = error!("`{expr}` depends on the other rows, so it would have no value at new ones");
                return Err(error.hint("make the term a column before the fit, with mutate()").at(expr.span));
            }
            _ if matches!(function.reach, Reach::Summary | Reach::Vector) => {
                let values = self.eval(expr)?;
                if values.len() == 1 || self.groups.is_none() { written_out(&values) } else { expr.clone() }
            }
            // `Scope::window` evaluates these on the data that they were fitted to.
            _ if function.reach == Reach::Window => self.respell(expr),
            _ => expr.try_map(|part| self.freeze(part))?,
        })
    }

    /// The value written out, unless there are several.
    fn literal(&self, expr: &Expr) -> Result<Expr> {
        let values = self.eval(expr)?;
        Ok(if values.len() == 1 { written_out(&values) } else { expr.clone() })
    }
}

fn written_out(values: &Values) -> Expr {
    let item = |row: usize| match values {
        _ if values.is_missing(row) => Node::Missing.into(),
        Values::Number(numbers) | Values::Date(numbers) => Expr::number(numbers[row]),
        Values::Logical(truths) => Node::Logical(truths[row] != 0.0).into(),
        Values::Text(labels) | Values::Factor(labels) => Expr::text(labels.get(row).unwrap_or_default()),
    };
    let items = Expr::vector((0..values.len()).map(item));
    if matches!(values, Values::Date(_)) { Expr::call("as.Date", [items]) } else { items }
}

fn level_list(factor: &Labels) -> Expr {
    Expr::call("c", factor.levels.iter().map(Expr::text))
}

/// Whether the names in `expr` are those of models and reports, not columns.
fn is_result(expr: &Expr) -> bool {
    matches!(expr.node, Node::Member(..)) || ["fitted", "residuals", "coef"].iter().any(|f| expr.as_call(f).is_some())
}

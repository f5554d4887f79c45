//! Expressions in R. The syntax is the same, so only the functions that differ are rewritten.

use super::Script;
use super::counterparts::{full_name, templates};
use super::literals::print;
use crate::bail;
use crate::data::Values;
use crate::data::eval::{Call, Function, Scope, is_summary, is_text_function, makes_factor};
use crate::engine::Workspace;
use crate::engine::results::is_by_row;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op, number_text, parse_expr};
use crate::model::nls::SELF_STARTING;
use crate::report::Cell;

/// More values than this are not written into a script.
pub const MOST_WRITTEN: usize = 1_000_000;

/// What formulas and their scopes hold beyond the functions of expressions.
const IN_FORMULAS: [&str; 9] = ["poly", "ns", "bs", "s", "offset", "cbind", "list", "Surv", "censored"];

#[derive(Clone, Copy)]
pub struct Translator<'a> {
    script: &'a Script<'a>,
    pub scope: &'a Scope<'a>,
    /// The variable that holds the rows in use.
    pub frame: &'a str,
    /// Whether the expression stands in a fit, whose data has all its text as factors.
    in_fit: bool,
    /// Whether `+` and `-` are arithmetic here, and not the operators of a formula.
    is_arithmetic: bool,
}

impl<'a> Script<'a> {
    /// R's code for an expression on the scope's data, which R has in `frame`.
    pub(super) fn code(&self, expr: &Expr, scope: &Scope, frame: &str) -> Result<String> {
        Translator { script: self, scope, frame, in_fit: false, is_arithmetic: true }
            .translate(&scope.respell(expr))
            .map(|expr| print(&expr))
    }

    /// R's code for an expression that may use the current data.
    pub(super) fn evaluated(&mut self, expr: &Expr, workspace: &Workspace) -> Result<String> {
        let scope = Scope::new(workspace.data_for(expr), workspace, self.progress);
        let needs_rows = |part: &Expr| is_by_row(part) || part.as_call("n").is_some();
        let uses_data = expr.any(&needs_rows) || expr.names().iter().any(|name| scope.column_named(name).is_some());
        match workspace.data().filter(|_| uses_data) {
            Some(data) => {
                let frame = self.frame(data)?;
                Ok(format!("with({frame}, {})", self.code(expr, &scope, &frame)?))
            }
            None => self.code(expr, &scope, ""),
        }
    }

    pub(super) fn in_fit(&'a self, scope: &'a Scope<'a>, frame: &'a str) -> Translator<'a> {
        Translator { script: self, scope, frame, in_fit: true, is_arithmetic: false }
    }
}

impl Translator<'_> {
    pub fn translate(&self, expr: &Expr) -> Result<Expr> {
        let function = match &expr.node {
            Node::Call(..) if !self.is_arithmetic => {
                return Translator { is_arithmetic: true, ..*self }.translate(expr);
            }
            Node::Call(function, _) => function.as_str(),
            Node::Binary(Op::Tilde, ..) | Node::Unary(Op::Tilde, _) => {
                return expr.try_map(|part| Translator { is_arithmetic: false, ..*self }.translate(part));
            }
            Node::Binary(op @ (Op::Add | Op::Subtract), left, right) if self.is_arithmetic => {
                return self.sum(*op, left, right);
            }
            Node::Binary(Op::Less | Op::AtMost | Op::Greater | Op::AtLeast, ..) => {
                return expr.try_map(|part| self.comparable(part));
            }
            Node::Member(..) => return literal(&self.scope.eval(expr)?),
            // R's sequences are integers, whose products overflow.
            Node::Binary(Op::Colon, ..) if !self.in_fit => {
                return Ok(Expr::call("as.numeric", [expr.try_map(|part| self.translate(part))?]));
            }
            // R looks a value up again whenever it predicts or refits.
            Node::Name(name)
                if self.in_fit
                    && self.script.reassigned.contains(name)
                    && self.scope.column_named(name).is_none()
                    && let Some(values) = self.scope.environment.stored(name) =>
            {
                return literal(&values);
            }
            _ => return expr.try_map(|part| self.translate(part)),
        };
        let wrapped = |outer: &str| Ok(Expr::call(outer, [expr.try_map(|part| self.translate(part))?]));
        let translated = match (function, &expr.children()[..]) {
            _ if let Some((call, template)) = template(expr) => self.fill(&template, &call),
            ("fitted" | "residuals", [model])
                if model.as_name().is_some_and(|name| self.script.names_rows(name)) && !self.frame.is_empty() =>
            {
                Ok(Expr::call("by_row", [Expr::call(function, [Expr::clone(model)]), Expr::name(self.frame)]))
            }
            ("audpc" | "audps", _) => {
                let call = Call::new(expr, &["y", "t"])?;
                let y = call.required("y")?;
                let t = call.required("t")?;
                let (first, last) = crate::num::summary::span(&self.scope.numbers(t)?);
                let span = literal(&Values::numbers([first, last]))?;
                let area = if function == "audpc" { "area_under" } else { "area_under_stairs" };
                Ok(Expr::call(area, [self.translate(y)?, self.translate(t)?, span]))
            }
            ("factor" | "ordered" | "as.factor" | "relevel", _) => self.factor(expr, function),
            ("reorder" | "fct_reorder", _) => self.factor(&self.with_its_levels(expr)?, "factor"),
            ("case_when" | "case_match", _) => self.cases(expr),
            ("between", _) => {
                let call = call(expr)?;
                let side = |op, param| -> Result<Expr> {
                    Ok(Expr::binary(op, call.required("x")?.clone(), call.required(param)?.clone()))
                };
                self.translate(&Expr::binary(Op::And, side(Op::AtLeast, "left")?, side(Op::AtMost, "right")?))
            }
            ("cor", _)
                if let Ok(call) = Call::new(expr, &["x", "y", "method"])
                    && call.get("y").is_some() =>
            {
                let mut args = expr.try_map(|part| self.translate(part))?.as_call("cor").unwrap_or_default().to_vec();
                args.push(Arg::named("use", Expr::text("na.or.complete")));
                Ok(Expr::call("cor", args))
            }
            ("coalesce", _) => Ok(renamed(expr.try_map(|part| self.translate(part))?, "first_present")),
            ("n_distinct", _) => Ok(renamed(expr.try_map(|part| self.translate(part))?, "count_distinct")),
            ("seq" | "seq_len" | "seq_along", _) if !self.is_date(expr) => wrapped("as.numeric"),
            // R would take the codes of a factor.
            ("ifelse" | "c", _) => expr.try_map(|part| {
                let plain = self.translate(part)?;
                Ok(if self.is_factor(part) { Expr::call("as.character", [plain]) } else { plain })
            }),
            ("paste" | "paste0" | "as.character", _) => expr.try_map(|part| self.label(part)),
            ("scale", _) if !self.in_fit => wrapped("as.vector"),
            // R trusts the gradient of these even inside a larger curve, or with `start` in another order.
            _ if SELF_STARTING.iter().any(|curve| curve.0 == function) => wrapped("as.vector"),
            _ if is_text_function(expr) || function == "parse_number" => self.of_text(expr, function),
            _ if function.starts_with("fct_") => {
                let call = call(expr)?;
                let factor = call.get("f").or(call.get(".f"));
                let part = |part: &Expr| match factor.is_some_and(|factor| std::ptr::eq(factor, part)) {
                    true => self.label(part).map(|plain| Expr::call("as_levels", [plain])),
                    false => self.translate(part),
                };
                Ok(renamed(expr.try_map(part)?, &full_name(function)))
            }
            _ if Function::named(function).is_some() || IN_FORMULAS.contains(&function) || function == "locale" => {
                Ok(renamed(expr.try_map(|part| self.translate(part))?, &full_name(function)))
            }
            // A result that R does not have.
            _ => literal(&self.scope.eval(expr)?),
        }?;
        let keeps_type = matches!(function, "c" | "I" | "[" | "unique" | "sort" | "levels") || is_summary(expr);
        let may_order = makes_factor(expr) || matches!(function, "month" | "wday" | "min" | "max");
        Ok(match () {
            _ if self.in_fit && !keeps_type && self.is_text(expr) => Expr::call("as_levels", [translated]),
            _ if may_order && self.is_ordered(expr) => Expr::call("without_order", [translated]),
            _ => translated,
        })
    }

    fn fill(&self, template: &Expr, call: &Call) -> Result<Expr> {
        match &template.node {
            Node::Name(name) if name == ".data" => Ok(Expr::name(self.frame)),
            Node::Name(param) if let Some(given) = call.get(param) => match call.name {
                "min" | "max" => self.comparable(given),
                _ => self.translate(given),
            },
            Node::Call(name, args) => {
                let is_given = |arg: &&Arg| arg.value.as_name().is_none_or(|name| !is_left_out(call, name));
                Expr::call(name, args.iter().filter(is_given).cloned()).try_map(|part| self.fill(part, call))
            }
            _ => template.try_map(|part| self.fill(part, call)),
        }
    }

    /// A date less a date is a number of days, and a number that is added to a date counts days.
    fn sum(&self, op: Op, left: &Expr, right: &Expr) -> Result<Expr> {
        let (a, b) = (self.translate(left)?, self.translate(right)?);
        Ok(match (op, self.is_date(left), self.is_date(right)) {
            (Op::Subtract, _, true) => Expr::call("time_between", [a, b]),
            (Op::Subtract, true, _) if self.is_text(right) => Expr::call("time_between", [a, b]),
            (Op::Subtract, true, _) => Expr::call("add_days", [a, Node::Unary(op, b.into()).into()]),
            (_, true, false) => Expr::call("add_days", [a, b]),
            (_, false, true) => Expr::call("add_days", [b, a]),
            _ => Expr::binary(op, a, b),
        })
    }

    /// R has an ordered factor as a plain one, until it is compared.
    fn comparable(&self, expr: &Expr) -> Result<Expr> {
        let plain = self.translate(expr)?;
        if !self.is_ordered(expr) {
            return Ok(plain);
        }
        Ok(Expr::call("ordered", [plain.clone(), Expr::call("levels", [plain])]))
    }

    /// A call that orders levels, as a call of `factor` that lists them.
    fn with_its_levels(&self, expr: &Expr) -> Result<Expr> {
        let call = call(expr)?;
        let levels = self.scope.eval(expr)?.to_factor().levels;
        let subject = call.required(if call.name == "reorder" { "x" } else { ".f" })?;
        Ok(Expr::call("factor", [subject.clone(), Expr::vector(levels.iter().map(Expr::text))]))
    }

    fn cases(&self, expr: &Expr) -> Result<Expr> {
        let call = call(expr)?;
        let mut parts = Vec::new();
        for (left, value) in call.rest.iter().filter_map(|case| case.value.as_formula()) {
            let listing = |left: &Expr| call.get(".x").map(|x| Expr::binary(Op::In, x.clone(), left.clone()));
            parts.extend(left.map(|left| listing(left).unwrap_or_else(|| left.clone())));
            parts.push(value.clone());
        }
        parts.extend(call.get(".default").into_iter().flat_map(|value| [Node::Logical(true).into(), value.clone()]));
        Expr::call("first_true", parts).try_map(|part| self.translate(part))
    }

    /// R's functions of text refuse a factor. From one of them to the next, text may be empty.
    fn of_text(&self, expr: &Expr, function: &str) -> Result<Expr> {
        let call = call(expr)?;
        let subjects = ["x", "string", "text", "prefix", "suffix"].map(|param| call.get(param));
        let plain = expr.try_map(|part| -> Result<Expr> {
            let plain = self.label(part)?;
            let is_subject = subjects.iter().flatten().any(|subject| std::ptr::eq(*subject, part));
            Ok(match plain.as_call("blank_missing") {
                Some([inner]) => inner.value.clone(),
                _ if is_subject && (self.is_factor(part) || !self.is_text(part)) => Expr::call("as.character", [plain]),
                _ => plain,
            })
        })?;
        let plain = renamed(plain, &full_name(function));
        Ok(match self.scope.eval(expr) {
            Ok(Values::Text(_)) => Expr::call("blank_missing", [plain]),
            Ok(Values::Number(_)) => Expr::call("as.numeric", [plain]),
            _ => plain,
        })
    }

    /// Text gets yhat's order of levels. R's `relevel` wants a factor, and takes a number for a position.
    fn factor(&self, expr: &Expr, function: &str) -> Result<Expr> {
        let call = call(expr)?;
        let is = |param: &str, part: &Expr| call.get(param).is_some_and(|given| std::ptr::eq(given, part));
        expr.try_map(|part| {
            let plain = self.label(part)?;
            Ok(if is("x", part) && !self.is_factor(part) && (function == "relevel" || self.is_text(part)) {
                Expr::call("as_levels", [plain])
            } else if is("ref", part) {
                Expr::text(self.scope.texts(part)?.concat())
            } else {
                plain
            })
        })
    }

    /// For values that become text. R spells 100000 as `1e+05`, unless it is an integer.
    fn label(&self, expr: &Expr) -> Result<Expr> {
        let plain = self.translate(expr)?;
        let Ok(Values::Number(numbers)) = self.scope.eval(expr) else { return Ok(plain) };
        let present = || numbers.iter().copied().filter(|value| !value.is_nan());
        let are_integers = present().all(|value| value.fract() == 0.0 && value.abs() <= f64::from(i32::MAX));
        let has_exponent = |value: f64| value % 1e5 == 0.0 && number_text(value).contains('e');
        Ok(if are_integers && present().any(has_exponent) { Expr::call("as.integer", [plain]) } else { plain })
    }

    fn is_date(&self, expr: &Expr) -> bool {
        matches!(self.scope.eval(expr), Ok(Values::Date(_)))
    }

    fn is_ordered(&self, expr: &Expr) -> bool {
        matches!(self.scope.eval(expr), Ok(Values::Factor(factor)) if factor.is_ordered)
    }

    fn is_text(&self, expr: &Expr) -> bool {
        matches!(self.scope.eval(expr), Ok(Values::Text(_)))
    }

    /// Whether R has the values of an expression as a factor.
    fn is_factor(&self, expr: &Expr) -> bool {
        match self.scope.eval(expr) {
            Ok(Values::Text(texts)) => self.in_fit && texts.codes.len() > 1,
            values => matches!(values, Ok(Values::Factor(_))),
        }
    }
}

/// The arguments of a call of one of the evaluator's functions.
fn call(expr: &Expr) -> Result<Call<'_>> {
    Function::of(expr).map_or_else(|| Call::new(expr, &[]), |function| function.call(expr))
}

fn is_left_out(call: &Call, name: &str) -> bool {
    call.get(name).is_none() && Function::of(call.expr).is_some_and(|function| function.params().contains(&name))
}

/// The first template that can be filled: one that uses a parameter which is left out only as a named argument.
fn template(expr: &Expr) -> Option<(Call<'_>, Expr)> {
    let call = Function::of(expr)?.call(expr).ok()?;
    let is_lacking = |arg: &Arg| arg.name.is_none() && arg.value.as_name().is_some_and(|name| is_left_out(&call, name));
    let lacks = |part: &Expr| matches!(&part.node, Node::Call(_, args) if args.iter().any(is_lacking));
    let template = templates(call.name).filter_map(|code| parse_expr(&code).ok()).find(|code| !code.any(&lacks))?;
    Some((call, template))
}

fn renamed(call: Expr, name: &str) -> Expr {
    match call.node {
        Node::Call(_, args) => Expr::call(name, args),
        _ => call,
    }
}

/// An expression that gives exactly these values.
pub fn literal(values: &Values) -> Result<Expr> {
    if values.len() > MOST_WRITTEN {
        bail!("{} values are too many to write into the script", values.len());
    }
    let item = |row| match (values, values.cell(row)) {
        (Values::Date(days), _) => Expr::number(days[row]),
        (_, Cell::Text(text)) => Expr::text(text),
        (_, Cell::Logical(truth)) => Node::Logical(truth).into(),
        (_, other) => Expr::number(other.number()),
    };
    let items = Expr::vector((0..values.len()).map(item));
    Ok(match values {
        Values::Date(_) => Expr::call("as.Date", [items.into(), Arg::named("origin", Expr::text("1970-01-01"))]),
        Values::Factor(labels) => Expr::call(
            "factor",
            [items.into(), Arg::named("levels", Expr::vector(labels.levels.iter().map(Expr::text)))],
        ),
        _ => items,
    })
}

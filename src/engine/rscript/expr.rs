//! Expressions in R. The syntax is the same, so only the functions that differ are rewritten.

use super::Script;
use super::literals::print;
use crate::bail;
use crate::data::Values;
use crate::data::eval::{Call, Scope, function_names};
use crate::engine::Workspace;
use crate::engine::results::is_by_row;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op, number_text, parse_expr};
use crate::model::nls::SELF_STARTING;
use crate::report::Cell;

/// More values than this are not written into a script.
pub const MOST_WRITTEN: usize = 1_000_000;

/// A function, its parameters, and what R has in its place. `.data` stands for the rows in use.
const FUNCTIONS: &[(&str, &[&str], &str)] = &[
    ("mean", SUMMARY, "mean(skip_missing(x))"),
    ("sd", SUMMARY, "sd(skip_missing(x))"),
    ("var", SUMMARY, "var(skip_missing(x))"),
    ("median", SUMMARY, "median(skip_missing(x))"),
    ("min", SUMMARY, "min(skip_missing(x))"),
    ("max", SUMMARY, "max(skip_missing(x))"),
    ("sum", SUMMARY, "sum(skip_missing(x))"),
    ("quantile", &["x", "probs", "na.rm"], "quantile(x, probs, na.rm = TRUE, names = FALSE)"),
    ("n", &[], "as.numeric(nrow(.data))"),
    ("n", &["x"], "as.numeric(sum(!is.na(x)))"),
    ("row", &[], "as.numeric(rownames(.data))"),
    ("as.numeric", &["x"], "as_number(x)"),
];
const SUMMARY: &[&str] = &["x", "na.rm"];
/// What formulas and their scopes hold beyond the functions of expressions.
const IN_FORMULAS: [&str; 6] = ["poly", "ns", "bs", "offset", "cbind", "list"];

pub struct Translator<'a> {
    script: &'a Script<'a>,
    pub scope: &'a Scope<'a>,
    /// The variable that holds the rows in use.
    pub frame: &'a str,
    /// Whether the expression stands in a fit, whose data has all its text as factors.
    in_fit: bool,
}

impl<'a> Script<'a> {
    /// R's code for an expression on the scope's data, which R has in `frame`.
    pub(super) fn code(&self, expr: &Expr, scope: &Scope, frame: &str) -> Result<String> {
        Translator { script: self, scope, frame, in_fit: false }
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
        Translator { script: self, scope, frame, in_fit: true }
    }
}

impl Translator<'_> {
    pub fn translate(&self, expr: &Expr) -> Result<Expr> {
        let function = match &expr.node {
            Node::Call(function, _) => function.as_str(),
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
            _ if let Some((call, template)) = template(expr, function) => self.fill(&template, &call),
            ("fitted" | "residuals", [model])
                if model.as_name().is_some_and(|name| self.script.names_rows(name)) && !self.frame.is_empty() =>
            {
                Ok(Expr::call("by_row", [Expr::call(function, [Expr::clone(model)]), Expr::name(self.frame)]))
            }
            ("audpc", _) => {
                let call = Call::new(expr, &["y", "t"])?;
                let y = call.required("y")?;
                let t = call.required("t")?;
                let (first, last) = crate::num::summary::span(&self.scope.numbers(t)?);
                let span = literal(&Values::numbers([first, last]))?;
                Ok(Expr::call("area_under", [self.translate(y)?, self.translate(t)?, span]))
            }
            ("factor" | "as.factor" | "relevel", _) => self.factor(expr, function),
            // R would take the codes of a factor.
            ("ifelse" | "c", _) => expr.try_map(|part| {
                let plain = self.translate(part)?;
                Ok(if self.is_factor(part) { Expr::call("as.character", [plain]) } else { plain })
            }),
            ("paste" | "paste0" | "as.character", _) => expr.try_map(|part| self.label(part)),
            ("scale", _) if !self.in_fit => wrapped("as.vector"),
            // R trusts the gradient of these even inside a larger curve, or with `start` in another order.
            _ if SELF_STARTING.iter().any(|curve| curve.0 == function) => wrapped("as.vector"),
            _ if function_names().chain(IN_FORMULAS).any(|known| known == function) => {
                expr.try_map(|part| self.translate(part))
            }
            // A result that R does not have.
            _ => literal(&self.scope.eval(expr)?),
        }?;
        let makes_text = self.in_fit && matches!(function, "paste" | "paste0" | "ifelse" | "as.character");
        Ok(if makes_text && self.is_text(expr) { Expr::call("as_levels", [translated]) } else { translated })
    }

    fn fill(&self, template: &Expr, call: &Call) -> Result<Expr> {
        match template.as_name() {
            Some(".data") => Ok(Expr::name(self.frame)),
            Some(param) => self.translate(call.required(param)?),
            None => template.try_map(|part| self.fill(part, call)),
        }
    }

    /// Text gets yhat's order of levels. R's `relevel` wants a factor, and takes a number for a position.
    fn factor(&self, expr: &Expr, function: &str) -> Result<Expr> {
        let call = Call::new(expr, if function == "relevel" { &["x", "ref"] } else { &["x", "levels", "labels"] })?;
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

fn template<'a>(expr: &'a Expr, function: &str) -> Option<(Call<'a>, Expr)> {
    let mut entries = FUNCTIONS.iter().filter(|entry| entry.0 == function);
    entries.find_map(|(_, params, template)| Call::new(expr, params).ok().zip(parse_expr(template).ok()))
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

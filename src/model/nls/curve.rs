//! The right side of a nonlinear formula: its parameters, and the parts that are data.

use std::ops::Range;
use std::sync::Arc;

use super::Named;
use super::jacobian::{Compiled, Source};
use super::levels::{Levels, indexed, key_of, name_at, variable_of};
use crate::data::Rows;
use crate::data::eval::{Call, Scope, Tape};
use crate::error::{Error, Result, listing, nearest};
use crate::lang::{Arg, Expr, INDEX, Node, parse_expr};
use crate::{bail, error};

/// R's self-starting models: each name, its arguments, and what it stands for.
pub const SELF_STARTING: [(&str, &[&str], &str); 10] = [
    ("SSlogis", &["input", "Asym", "xmid", "scal"], "Asym / (1 + exp((xmid - input) / scal))"),
    ("SSfpl", &["input", "A", "B", "xmid", "scal"], "A + (B - A) / (1 + exp((xmid - input) / scal))"),
    ("SSgompertz", &["x", "Asym", "b2", "b3"], "Asym * exp(-b2 * b3^x)"),
    ("SSasymp", &["input", "Asym", "R0", "lrc"], "Asym + (R0 - Asym) * exp(-exp(lrc) * input)"),
    ("SSmicmen", &["input", "Vm", "K"], "Vm * input / (K + input)"),
    ("SSweibull", &["x", "Asym", "Drop", "lrc", "pwr"], "Asym - Drop * exp(-exp(lrc) * x^pwr)"),
    ("SSasympOff", &["input", "Asym", "lrc", "c0"], "Asym * (1 - exp(-exp(lrc) * (input - c0)))"),
    ("SSasympOrig", &["input", "Asym", "lrc"], "Asym * (1 - exp(-exp(lrc) * input))"),
    ("SSbiexp", &["input", "A1", "lrc1", "A2", "lrc2"], "A1 * exp(-exp(lrc1) * input) + A2 * exp(-exp(lrc2) * input)"),
    (
        "SSfol",
        &["Dose", "input", "lKe", "lKa", "lCl"],
        "Dose * exp(lKe + lKa - lCl) * (exp(-exp(lKe) * input) - exp(-exp(lKa) * input)) / (exp(lKa) - exp(lKe))",
    ),
];

/// The self-starting models that are the same curve when pairs of parameters change places. By custom, the first of the
/// first pair is the faster rate.
const EXCHANGEABLE: [(&str, &[[&str; 2]]); 2] =
    [("SSbiexp", &[["lrc1", "lrc2"], ["A1", "A2"]]), ("SSfol", &[["lKa", "lKe"]])];

const MOST_PARAMETERS: usize = 200;
/// Each step factors a dense matrix with a column for each parameter.
const MOST_WITH_LEVELS: usize = 600;

#[derive(Clone)]
pub struct Curve {
    /// The right side, with self-starting models written out.
    pub expr: Expr,
    pub variables: Vec<Variable>,
    /// A name for each variable, or for each of its levels.
    pub parameters: Vec<String>,
}

/// A name in the curve that stands for one parameter, or for one in each level of a key.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub levels: Option<Levels>,
}

impl Variable {
    fn parameters(&self) -> Vec<String> {
        let each = |levels: &Levels| levels.used.iter().map(|level| name_at(&self.name, level)).collect();
        self.levels.as_ref().map_or_else(|| vec![self.name.clone()], each)
    }
}

fn written_out(expr: &Expr) -> Result<Expr> {
    let expr = expr.try_map(written_out)?;
    let Some((_, params, template)) = SELF_STARTING.iter().find(|model| expr.as_call(model.0).is_some()) else {
        return Ok(expr);
    };
    let call = Call::new(&expr, params)?;
    params.iter().try_for_each(|param| call.required(param).map(drop))?;
    Ok(parse_expr(template)?.detached().replace(&|part| call.get(part.as_name()?).cloned()))
}

impl Curve {
    /// Reads a curve. Its parameters are the names in `started`, or with none, every name that is not a column or a
    /// stored number.
    pub fn new(right: &Expr, started: &[&str], scope: &Scope) -> Result<Curve> {
        let is_column = |name: &str| scope.data.is_some_and(|data| data.names().any(|known| known == name));
        let is_free = |name: &&str| !is_column(name) && *name != "pi" && scope.environment.stored(name).is_none();
        let names = right.names();
        let place = |name: &str| right.find_name(name).map_or(right.span, |found| found.span);
        if let Some(name) = started.iter().find(|name| is_column(name) || !names.contains(name)) {
            bail!(
                "`start` has a value for `{name}`, which is {}",
                if is_column(name) { "a column" } else { "not in the formula" }
            );
        }
        let free: Vec<&str> = names.iter().copied().filter(is_free).collect();
        if let Some(name) = free.iter().find(|name| !started.is_empty() && !started.contains(name)) {
            let error = error!("`{name}` is neither a column nor a parameter in `start`").at(place(name));
            return Err(error.hint(misspelling(&[name], scope).unwrap_or("give it a starting value".into())));
        }
        let parameters: Vec<String> =
            if started.is_empty() { &free } else { started }.iter().map(|&name| name.into()).collect();
        let variables = parameters.iter().map(|name| Variable { name: name.clone(), levels: None }).collect();
        let curve = Curve { expr: written_out(right)?, variables, parameters };
        for name in &curve.parameters {
            if let Some(key) = key_of(name, &curve.expr)?.filter(|key| curve.has_parameter(key)) {
                let error = error!("`{key}` is not a column, so it has no levels to give `{name}` a value in each");
                return Err(Error { hint: misspelling(&key.names(), scope), ..error }.at(key.span));
            }
        }
        match curve.parameters.len() {
            0 => Err(error!("the formula has no parameter to estimate")
                .hint("write it as y ~ a * exp(b * x)")
                .at(right.span)),
            MOST_PARAMETERS.. => bail!("a curve can have at most {MOST_PARAMETERS} parameters"),
            _ if started.is_empty() && !names.iter().any(|name| is_column(name)) => {
                Err(curve.with_parameters("the right side uses no column", scope).at(right.span))
            }
            _ => Ok(curve),
        }
    }

    /// The curve with a parameter for each level that these rows have, wherever a variable is indexed.
    pub fn with_levels(mut self, rows: &Rows, scope: &Scope) -> Result<Curve> {
        for variable in &mut self.variables {
            variable.levels =
                key_of(&variable.name, &self.expr)?.map(|key| Levels::new(key, rows, scope)).transpose()?;
        }
        self.parameters = self.variables.iter().flat_map(Variable::parameters).collect();
        if self.parameters.len() > MOST_WITH_LEVELS {
            let error =
                error!("the levels make {} parameters, and a curve can have {MOST_WITH_LEVELS}", self.parameters.len());
            return Err(error.hint("by = fits a curve to each group"));
        }
        Ok(self)
    }

    pub fn has_levels(&self) -> bool {
        self.variables.iter().any(|variable| variable.levels.is_some())
    }

    fn levels_of(&self, part: &Expr) -> Option<(&Variable, &Levels)> {
        let (name, _) = indexed(part)?;
        let variable = self.variables.iter().find(|variable| variable.name == name)?;
        Some((variable, variable.levels.as_ref()?))
    }

    /// The curve that all levels share.
    pub fn common(&self) -> Curve {
        Curve {
            expr: self.expr.replace(&|part| self.levels_of(part).map(|(variable, _)| Expr::name(&variable.name))),
            variables: self.variables.iter().map(|variable| Variable { levels: None, ..variable.clone() }).collect(),
            parameters: self.names().into_iter().map(String::from).collect(),
        }
    }

    /// `expr` with `c(k[A], k[B])[factor(g, levels = c("A", "B"))]` for `k[g]`, which names each parameter.
    pub fn explicit(&self, expr: &Expr) -> Expr {
        expr.replace(&|part| {
            let (variable, levels) = self.levels_of(part)?;
            let order = Arg::named("levels", Expr::vector(levels.used.iter().map(Expr::text)));
            let key = Expr::call("factor", [Expr::call("as.character", [indexed(part)?.1.clone()]).into(), order]);
            Some(Expr::call(INDEX, [Expr::call("c", variable.parameters().into_iter().map(Expr::name)), key]))
        })
    }

    /// The positions of each variable's parameters.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let next = |end: &mut usize, variable: &Variable| {
            let start = *end;
            *end += variable.levels.as_ref().map_or(1, |levels| levels.used.len());
            Some(start..*end)
        };
        self.variables.iter().scan(0, next).collect()
    }

    /// The value that `start`, `lower` or `upper` gives each parameter, if any.
    pub fn values(&self, given: &Named) -> Result<Vec<Option<f64>>> {
        if let Some((name, _)) = given.iter().find(|(name, _)| !self.names().contains(&variable_of(name))) {
            return Err(Error::unknown("parameter", name, self.names()));
        }
        let of_variable = |Variable { name, levels }: &Variable| match levels {
            Some(levels) => levels.values(name, given),
            None => match given.iter().filter(|own| own.0 == *name).collect::<Vec<_>>()[..] {
                [] => Ok(vec![None]),
                [(_, value)] => Ok(vec![Some(*value)]),
                _ => Err(error!("`{name}` is one parameter, and is given several values")
                    .hint(format!("{name}[g] in the formula has one for each level of g"))),
            },
        };
        Ok(self.variables.iter().map(of_variable).collect::<Result<Vec<_>>>()?.concat())
    }

    /// An error that lists the parameters, since a misspelt column is one of them.
    pub fn with_parameters(&self, cause: &str, scope: &Scope) -> Error {
        let error = error!("{cause} (the parameters are {})", listing(&self.parameters, 12));
        Error { hint: misspelling(&self.names(), scope), ..error }
    }

    /// The same curve with its faster rate in the customary place, if `values` have it in the other. `right` is the
    /// right side as it was written.
    pub fn in_customary_order(&self, right: &Expr, values: &[f64]) -> Option<Vec<f64>> {
        let (name, pairs) = EXCHANGEABLE.iter().find(|(name, _)| right.bare().as_call(name).is_some())?;
        let (_, params, _) = SELF_STARTING.iter().find(|model| model.0 == *name)?;
        let call = Call::new(right.bare(), params).ok()?;
        let position = |param: &str| {
            let given = call.get(param)?.as_name()?;
            self.parameters.iter().position(|known| known == given)
        };
        let mut exchanged = values.to_vec();
        for [first, second] in *pairs {
            exchanged.swap(position(first)?, position(second)?);
        }
        let faster = position(pairs[0][0])?;
        (exchanged[faster] > values[faster]).then_some(exchanged)
    }

    /// The names of the variables.
    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|variable| variable.name.as_str()).collect()
    }

    pub fn has_parameter(&self, expr: &Expr) -> bool {
        expr.any(&|part| part.as_name().is_some_and(|name| self.variables.iter().any(|known| known.name == name)))
    }

    /// The largest parts of `expr` that hold data and no parameter. A branch of `ifelse`, which may not be taken, gives
    /// only its columns.
    pub fn data_parts<'a>(&self, expr: &'a Expr, scope: &Scope) -> Vec<&'a Expr> {
        let is_column = |part: &Expr| {
            !self.has_parameter(part) && part.as_name().is_some_and(|name| scope.column_named(name).is_some())
        };
        match expr.children().split_first() {
            _ if !self.has_parameter(expr) => Vec::from_iter(expr.any(&is_column).then_some(expr)),
            Some((test, branches)) if expr.as_call("ifelse").is_some() => {
                let columns = branches
                    .iter()
                    .flat_map(|branch| branch.names().into_iter().filter_map(|name| branch.find_name(name)));
                self.data_parts(test, scope).into_iter().chain(columns.filter(|part| is_column(part))).collect()
            }
            _ => expr.children().into_iter().flat_map(|child| self.data_parts(child, scope)).collect(),
        }
    }

    /// The curve with any statistics of the data, such as `max(x)`, made constants.
    pub fn frozen(&self, scope: &Scope) -> Result<Curve> {
        fn freeze(curve: &Curve, expr: &Expr, scope: &Scope) -> Result<Expr> {
            if curve.has_parameter(expr) { expr.try_map(|part| freeze(curve, part, scope)) } else { scope.freeze(expr) }
        }
        Ok(Curve { expr: freeze(self, &self.expr, scope)?, ..self.clone() })
    }

    pub fn compile(&self, scope: &Scope) -> Result<Arc<Compiled>> {
        let source = |(variable, range): (&Variable, Range<usize>)| {
            Ok(Source { first: range.start, levels: variable.levels.as_ref().map(|own| own.codes(scope)).transpose()? })
        };
        let sources = self.variables.iter().zip(self.ranges()).map(source).collect::<Result<_>>()?;
        let tape = Tape::compile(&self.common().expr, &self.names(), scope)?;
        Ok(Arc::new(Compiled::new(tape, sources, self.parameters.len())))
    }

    /// The curve with numbers in the place of those parameters that all rows share.
    pub fn equation(&self, values: &[f64]) -> Expr {
        let number = |value: f64| Expr::number(crate::num::summary::rounded(value, 4));
        self.expr.replace(&|part| match &part.node {
            Node::Name(name) => {
                self.parameters.iter().position(|known| known == name).map(|index| number(values[index]))
            }
            _ => None,
        })
    }
}

fn misspelling(names: &[&str], scope: &Scope) -> Option<String> {
    let data = scope.data?;
    let suspects = names.iter().filter(|name| name.len() > 1 || data.find(name).is_some());
    let guesses =
        suspects.filter_map(|name| Some(format!("`{name}` meant to be the column `{}`", nearest(name, data.names())?)));
    let guesses: Vec<String> = guesses.take(3).collect();
    (!guesses.is_empty()).then(|| format!("is {}?", guesses.join(", or ")))
}

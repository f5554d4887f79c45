//! Functions of the coefficients, with standard errors by the delta method, as R's `car::deltaMethod` gives them.

use crate::data::eval::{Scope, Tape};
use crate::error;
use crate::error::{Result, listing};
use crate::lang::{Expr, Node, Op, rounded_text};
use crate::model::{Estimate, Link, Model, wald_intervals};
use crate::progress::Progress;
use crate::report::{Note, Priority, Report, Table};

/// Functions that take a linear predictor back to its response, and so are never zero.
const INVERSE_LINKS: [(&str, Link); 3] = [("exp", Link::Log), ("plogis", Link::Logit), ("pnorm", Link::Probit)];

/// An expression in a model's coefficients.
pub struct CoefficientFunction {
    /// The expression, with each coefficient as a name that the model knows.
    pub expr: Expr,
    /// The coefficients that the expression uses.
    pub columns: Vec<usize>,
    tape: Tape,
}

impl CoefficientFunction {
    pub fn new(model: &Model, written: &Expr, scope: &Scope) -> Result<CoefficientFunction> {
        let estimates = &model.estimates;
        // `log(x)` and `a:b` are names of coefficients here, with or without backticks.
        let expr = written.replace(&|part| {
            let text =
                if let Node::Name(name) | Node::Text(name) = &part.node { name.clone() } else { part.to_string() };
            let column = estimates.position(&text).ok()?;
            Some(Expr { node: Node::Name(estimates.names[column].clone()), span: part.span })
        });
        let mut used = Vec::new();
        let mut columns = Vec::new();
        for name in expr.names() {
            match estimates.position(name) {
                Ok(column) => {
                    used.push(name);
                    columns.push(column);
                }
                Err(unknown) => scope.number(&Expr::name(name)).map(drop).map_err(|_| unknown.at(written.span))?,
            }
        }
        if used.is_empty() {
            let known = format!("the coefficients are {}", listing(&estimates.names, 8));
            return Err(error!("`{written}` names no coefficient").hint(known).at(written.span));
        }
        let tape = Tape::compile(&expr, &used, scope)?;
        Ok(CoefficientFunction { expr, columns, tape })
    }

    /// The value at these coefficients, and its derivative by each of them.
    pub fn at(&self, coefficients: &[f64]) -> (f64, Vec<f64>) {
        let own: Vec<&[f64]> = self.columns.iter().map(|&column| &coefficients[column..=column]).collect();
        let (value, derivatives) = self.tape.evaluate(&own, 0..1);
        let mut gradient = vec![0.0; coefficients.len()];
        self.columns.iter().zip(derivatives).for_each(|(&column, derivative)| gradient[column] = derivative);
        (value[0], gradient)
    }

    pub fn is_linear(&self) -> bool {
        self.tape.is_linear_in(&(0..self.columns.len()).collect::<Vec<_>>())
    }

    /// The function at the model's estimates. A function of an infinite estimate is its limit, with no standard error,
    /// unless the infinities cancel.
    pub fn estimate(&self, model: &Model, progress: &Progress) -> Result<Estimate> {
        let estimates = &model.estimates;
        let estimate = model.delta_method(vec![self.at(&estimates.solution)], progress)?[0];
        let is_regular = self.columns.iter().all(|&column| estimates.whitened_contrast(column).is_some());
        if is_regular || estimate.std_error > 0.0 {
            return Ok(estimate);
        }
        let value = if self.is_linear() { estimate.value } else { self.at(&estimates.coefficients()).0 };
        Ok(Estimate { value, std_error: f64::NAN, ..estimate })
    }
}

/// The result of `estimate`.
pub struct FunctionEstimates<'a> {
    model: &'a Model,
    pub names: Vec<String>,
    pub estimates: Vec<Estimate>,
    /// The functions that divide by something that the data cannot tell from zero.
    unstable: Vec<String>,
    /// Each function that is an inverse link, with the interval of its argument taken through it.
    never_zero: Vec<(String, [f64; 2])>,
    level: f64,
}

pub fn estimate<'a>(
    model: &'a Model,
    functions: &[(String, CoefficientFunction)],
    level: f64,
    scope: &Scope,
) -> Result<FunctionEstimates<'a>> {
    let estimates = functions.iter().map(|(_, function)| function.estimate(model, scope.progress));
    let estimates = estimates.collect::<Result<_>>()?;
    let divides_by_zero = |part: &Expr| {
        let Node::Binary(Op::Divide, _, divisor) = &part.node else { return false };
        let divisor = CoefficientFunction::new(model, divisor, scope).ok().filter(CoefficientFunction::is_linear);
        divisor.and_then(|own| own.estimate(model, scope.progress).ok()).is_some_and(|own| own.p_value() > 1.0 - level)
    };
    let unstable = functions.iter().filter(|(_, function)| function.expr.any(&divides_by_zero));
    let taken_back = |(name, function): &(String, CoefficientFunction)| {
        let called = |&(called, link): &(&str, Link)| Some((function.expr.bare().as_call(called)?, link));
        let ([argument], link) = INVERSE_LINKS.iter().find_map(called)? else { return None };
        let inner =
            CoefficientFunction::new(model, &argument.value, scope).ok()?.estimate(model, scope.progress).ok()?;
        let (low, high) = wald_intervals(&[inner], level).next()?;
        Some((name.clone(), [low, high].map(|limit| link.mean(limit).mu)))
    };
    Ok(FunctionEstimates {
        never_zero: functions.iter().filter_map(taken_back).collect(),
        model,
        names: functions.iter().map(|(name, _)| name.clone()).collect(),
        estimates,
        unstable: unstable.map(|(name, _)| name.clone()).collect(),
        level,
    })
}

impl FunctionEstimates<'_> {
    pub fn report(self) -> Report {
        let model = self.model;
        let has_errors = model.require_standard_errors().is_ok();
        let named = |test: &dyn Fn(&Estimate) -> bool| -> Vec<String> {
            self.names.iter().zip(&self.estimates).filter(|(_, own)| test(own)).map(|(name, _)| name.clone()).collect()
        };
        let warning = |code: &'static str, names: &[String], what: &str| {
            (!names.is_empty()).then(|| Note::warning(code, format!("{}: {what}", listing(names, 6))))
        };
        let notes = [
            warning(
                "not_estimable",
                &named(&|own| own.value.is_nan()),
                "blank, since the function is undefined at the estimates, or the data do not determine it",
            ),
            warning(
                "no_standard_error",
                &named(&|own| has_errors && !own.value.is_nan() && own.std_error.is_nan()),
                "no standard error, since an estimate is infinite or on its bound, or the function is not smooth there",
            ),
            warning(
                "uncertain_divisor",
                &self.unstable,
                "the divisor may be zero, so the true interval is unbounded and this one is far too narrow",
            ),
        ];
        let better = self.never_zero.iter().filter(|(_, [low, _])| !low.is_nan()).map(|(name, limits)| {
            let [low, high] = limits.map(|limit| rounded_text(limit, 4));
            let message = format!(
                "{name} cannot be 0, so a test of that means nothing; the better interval, taken back from its \
                argument's, is {low} to {high}"
            );
            Note::warning("never_zero", message)
        });
        let mut fields = model.estimate_fields(self.names.clone(), &self.estimates, self.level);
        let has_tests = has_errors && self.never_zero.len() < self.names.len();
        let tests = fields.iter_mut().filter(|field| matches!(field.name.as_str(), "statistic" | "p_value"));
        tests.filter(|_| !has_tests).for_each(|field| field.priority = Priority::Hidden);
        let how =
            if has_errors { "Standard errors by the delta method." } else { "A penalized fit has no standard errors." };
        Report::new("Functions of the coefficients")
            .lead([how.into()])
            .lead(has_tests.then(|| "p tests whether the function is 0.".into()))
            .table(Table::new("estimates", fields))
            .notes(notes.into_iter().flatten().chain(better))
            .notes(model.caveats())
    }
}

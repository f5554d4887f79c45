//! The check of linearity: whether the model's terms miss a curve.

use super::remedies::Remedy;
use super::{Finding, Subject, Test};
use crate::data::Numbers;
use crate::design::{Coding, Design};
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::Spec;
use crate::num::distributions::fisher;
use crate::num::summary::{greatest, mean, range};
use crate::num::vector::{dot, norm};
use crate::num::{Extended, regress};

/// Curvature matters if it explains this share of the residual variance.
const LEAST_CURVATURE: f64 = 0.01;
/// Curvature also matters if it lowers AIC by this much and explains `LEAST_SHARE_OF_MODEL` of what the model does.
const LEAST_AIC_DROP: f64 = 10.0;
const LEAST_SHARE_OF_MODEL: f64 = 0.1;
const MOST_SQUARES: usize = 50;
/// Over a narrower range than this ratio, a logarithm is nearly a straight line.
const LEAST_LOG_RANGE: f64 = 2.0;
/// Past this, a polynomial or a spline follows the noise and cannot be read.
const MOST_DEGREE: f64 = 8.0;

const NO_CURVATURE: &str = "no sign of a missed curve (RESET)";

/// The covariates that the model has only as a linear term: the index among the variables, values and mean of each.
fn linear_covariates(subject: &Subject, design: &Design) -> Result<Vec<(usize, Numbers, f64)>> {
    let model = subject.model;
    let mut covariates = Vec::new();
    for (index, variable) in
        design.variables.iter().enumerate().filter(|(_, v)| matches!(v.coding, Coding::Number)).take(MOST_SQUARES)
    {
        let names = variable.source.names();
        if design.variables.iter().filter(|other| other.source.names().iter().any(|name| names.contains(name))).count()
            == 1
        {
            let values =
                model.sample.rows.pick(&model.scope(model.data(), subject.progress).number_column(&variable.source)?);
            let other = values.iter().find(|&&value| value != values[0]);
            if other.is_some_and(|&other| values.iter().any(|&value| value != values[0] && value != other)) {
                covariates.push((index, values.clone(), mean(&values)));
            }
        }
    }
    Ok(covariates)
}

/// Ramsey's RESET (1969, JRSS B 31, 350-371), and beside it the square of each predictor, since a curve in one that has
/// little slope hardly shows in the fit. For a glm these are score tests.
pub(super) fn linearity(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let design = subject.model.design().ok();
    let has_numbers = design.is_none_or(|design| design.variables.iter().any(|variable| variable.levels().is_none()));
    // A fitted random part rises with the residuals by construction, so it stays out of the test.
    let eta = model.fixed_predictor();
    let (low, high) = range(eta);
    if !has_numbers || !(high - low).is_normal() {
        return Ok(None);
    }
    let centre = if design.is_some_and(|design| design.formula.intercept && design.offsets.is_empty()) {
        mean(eta)
    } else {
        0.0
    };
    let covariates = design.map_or(Ok(Vec::new()), |design| linear_covariates(subject, design))?;
    let squares = if model.rank() > 2 { &covariates[..] } else { &[] };
    let extended =
        Extended::new(model.fit.gradient(), 2 + squares.len(), |index, rows, out| match index.checked_sub(2) {
            None => out
                .iter_mut()
                .zip(&eta[rows])
                .for_each(|(out, eta)| *out = ((eta - centre) / (high - low)).powi(index as i32 + 2)),
            Some(covariate) => out
                .iter_mut()
                .zip(&squares[covariate].1[rows])
                .for_each(|(out, x)| *out = (x - squares[covariate].2).powi(2)),
        });
    let residuals = match model.decorrelated() {
        Some(residuals) => residuals.iter().enumerate().map(|(row, e)| e / model.sample.weight(row).sqrt()).collect(),
        None => model.working_residuals(),
    };
    let weights = model.working_weights().map(|weights| &weights[..]);
    let r_factor = regress(&extended, Some(&residuals), weights, subject.progress)?;

    let width = model.estimates.names.len();
    let [own, with_powers] = [width, width + 2].map(|edge| r_factor.kept.partition_point(|&column| column < edge));
    let effects = &r_factor.effects()[own..];
    let df_residual = (model.sample.len() - own) as f64;
    let total = r_factor.rss + dot(effects, effects);
    let explained = model_sum_of_squares(eta, weights);
    // The F test of a curve that takes `extra_ss` from the residual sum of squares, as one of so many `candidates`.
    let test = |extra_ss: f64, df: f64, candidates: usize| {
        let (scale, scale_df) = if model.is_binary() {
            (1.0, f64::INFINITY)
        } else {
            ((total - extra_ss).max(0.0) / (df_residual - df), df_residual - df)
        };
        let statistic = extra_ss / df / scale;
        let p_value = (candidates as f64 * fisher(statistic, df, scale_df).upper).clamp(0.0, 1.0);
        let rivals_model = (statistic - 2.0) * df >= LEAST_AIC_DROP && extra_ss >= LEAST_SHARE_OF_MODEL * explained;
        let matters = extra_ss > LEAST_CURVATURE * total || rivals_model;
        Test { statistic, p_value, effect: extra_ss / (explained + total), matters }
    };
    let powers = &effects[..with_powers - own];
    let reset = (!powers.is_empty()).then(|| test(dot(powers, powers), powers.len() as f64, 1));
    let of_square = |covariate: usize| {
        let column = r_factor.column(width + 2 + covariate);
        let is_new = norm(&column[own..]) > 1e-7 * norm(column);
        let extra_ss = if is_new { (dot(&column[own..], effects) / norm(&column[own..])).powi(2) } else { 0.0 };
        test(extra_ss, 1.0, squares.len() + 1)
    };
    let square_tests: Vec<Test> = (0..squares.len()).map(of_square).collect();
    let most_curved = if squares.is_empty() {
        Vec::from_iter(0..covariates.len())
    } else {
        greatest(square_tests.iter().map(|test| test.effect), 3)
    };
    let square = most_curved.first().and_then(|&covariate| square_tests.get(covariate)).copied();
    // Of equal verdicts the last is taken, so RESET is shown unless a square is worse.
    let Some(shown) = square.into_iter().chain(reset).max_by_key(|test| test.verdict()) else { return Ok(None) };

    let Some(design) = design else {
        let finding = shown.finding(NO_CURVATURE, "the curve misses a pattern in the data".into());
        return Ok(finding.map(|finding| finding.adding("; try another form")));
    };
    let variables =
        Vec::from_iter(most_curved.iter().map(|&covariate| &design.formula.variables[covariates[covariate].0]));
    let named = variables.first().filter(|_| square.is_none_or(|square| square.verdict() >= shown.verdict()));
    let fault = match named {
        Some(x) => format!("the response curves with {x}"),
        None => "the residuals curve with the fit".into(),
    };
    // A curve through the numbers of blocks or subjects would mean nothing.
    if let Some(x) = named.filter(|x| x.as_name().is_some_and(|name| model.has_coded_levels(name))) {
        let fault = format!("a slope misses the effects of {x}, whose numbers look like labels");
        let as_factor = || [rewritten(subject, None, &[x], |x| Expr::call("factor", [x.clone()]))];
        return Ok(shown.finding(NO_CURVATURE, fault).map(|finding| finding.remedied_by(as_factor)));
    }
    let remedies = || {
        let is_wide = |&&covariate: &&usize| {
            let (low, high) = range(&covariates[covariate].1);
            low > 0.0 && high >= LEAST_LOG_RANGE * low
        };
        let loggable = most_curved.first().filter(is_wide).and(variables.first()).filter(|x| x.as_name().is_some());
        let log_x = |base: Option<&Remedy>| rewritten(subject, base, &[*loggable?], |x| Expr::call("log", [x.clone()]));
        let curve = |basis: &str, size: f64, count: usize| {
            rewritten(subject, None, variables.get(..count)?, |x| Expr::call(basis, [x.clone(), Expr::number(size)]))
        };
        let log_y = subject.transformed("log");
        let log_both = log_y.as_ref().and_then(|log_y| log_x(Some(log_y)));
        [
            log_x(None),
            curve("poly", 2.0, 1),
            log_y,
            log_both,
            raise_degree(subject),
            curve("poly", 2.0, 2),
            curve("poly", 2.0, 3),
            curve("ns", 4.0, 1).map(|spline| Remedy { is_general: true, ..spline }),
        ]
    };
    Ok(shown.finding(NO_CURVATURE, fault).map(|finding| finding.remedied_by(remedies)))
}

/// The weighted sum of squares of the linear predictor about its mean.
fn model_sum_of_squares(eta: &[f64], weights: Option<&[f64]>) -> f64 {
    let total = |f: &dyn Fn(f64) -> f64| -> f64 {
        eta.iter().enumerate().map(|(row, &eta)| weights.map_or(1.0, |weights| weights[row]) * f(eta)).sum()
    };
    let centre = total(&|eta| eta) / total(&|_| 1.0);
    total(&|eta| (eta - centre).powi(2))
}

/// The model, or that of an earlier remedy `base`, with some of its variables written another way.
fn rewritten(
    subject: &Subject,
    base: Option<&Remedy>,
    variables: &[&Expr],
    write: impl Fn(&Expr) -> Expr,
) -> Option<Remedy> {
    let spec = base.map_or(&subject.model.spec, |base| &base.spec);
    let formula = subject
        .model
        .design()
        .ok()?
        .formula
        .rewrite(&spec.formula, |variable| variables.contains(&variable).then(|| write(variable)))?;
    let terms = Vec::from_iter(variables.iter().map(|x| write(x).to_string())).join(" and ");
    let words = base.map_or_else(|| format!("fit {terms}"), |base| format!("{} on {terms}", base.words));
    Some(Remedy::new(words, Spec { formula, ..spec.clone() }))
}

fn raise_degree(subject: &Subject) -> Option<Remedy> {
    let spec = &subject.model.spec;
    let (left, right) = spec.formula.as_formula()?;
    let raised = right.replace(&|part| match (&part.node, &part.children()[..]) {
        (Node::Call(basis, _), [x, Expr { node: Node::Number(size @ ..MOST_DEGREE), .. }])
            if basis == "poly" || basis == "ns" =>
        {
            Some(Expr::call(basis, [(*x).clone(), Expr::number(size + 1.0)]))
        }
        _ => None,
    });
    let formula = Expr::binary(Op::Tilde, left?.clone(), raised.clone());
    (raised != *right).then(|| Remedy::new("let the curve bend once more", Spec { formula, ..spec.clone() }))
}

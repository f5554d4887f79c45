//! Checks of the model's terms: whether they miss a curve, and whether they can be told apart.

use super::{ALPHA, Finding, Remedy, Subject};
use crate::analysis::collinearity::inflations;
use crate::data::Numbers;
use crate::design::{Coding, Design, Formula};
use crate::error::Result;
use crate::lang::{Expr, Node, rounded_text};
use crate::model::Kind;
use crate::num::distributions::fisher;
use crate::num::summary::{greatest, mean, range};
use crate::num::vector::{dot, norm};
use crate::num::{Extended, regress};

/// The share of the residual variance that a curve must explain.
const LEAST_CURVATURE: f64 = 0.01;
const MOST_SQUARES: usize = 50;
const LARGEST_VIF: f64 = 10.0;

/// The numbers that the model has only as a straight line: their index among the variables, values and mean.
fn straight_lines(subject: &Subject, design: &Design) -> Result<Vec<(usize, Numbers, f64)>> {
    let (model, mut lines) = (subject.model, Vec::new());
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
                lines.push((index, values.clone(), mean(&values)));
            }
        }
    }
    Ok(lines)
}

/// Ramsey's RESET (1969, JRSS B 31, 350-371), and beside it the square of each predictor, since a curve in one that has
/// little slope hardly shows in the fit. For a glm these are score tests.
pub(super) fn linearity(subject: &Subject) -> Result<Option<Finding>> {
    let (model, design) = (subject.model, subject.model.design().ok());
    let has_numbers = design.is_none_or(|design| design.variables.iter().any(|variable| variable.levels().is_none()));
    // A fitted random part rises with the residuals by construction, so it stays out of the test.
    let eta = model.correlated().map_or(model.predictor(), |fit| &fit.fixed);
    let (low, high) = range(eta);
    if !has_numbers || !(high - low).is_normal() {
        return Ok(None);
    }
    let centre = if design.is_some_and(|design| design.formula.intercept && design.offsets.is_empty()) {
        mean(eta)
    } else {
        0.0
    };
    let lines = design.map_or(Ok(Vec::new()), |design| straight_lines(subject, design))?;
    let squares = if model.rank() > 2 { &lines[..] } else { &[] };
    let extended =
        Extended::new(model.fit.gradient(), 2 + squares.len(), |index, rows, out| match index.checked_sub(2) {
            None => out
                .iter_mut()
                .zip(&eta[rows])
                .for_each(|(out, eta)| *out = ((eta - centre) / (high - low)).powi(index as i32 + 2)),
            Some(line) => {
                out.iter_mut().zip(&squares[line].1[rows]).for_each(|(out, x)| *out = (x - squares[line].2).powi(2))
            }
        });
    let residuals = match model.decorrelated() {
        Some(residuals) => residuals.iter().enumerate().map(|(row, e)| e / model.sample.weight(row).sqrt()).collect(),
        None => model.working_residuals(),
    };
    let weights = model.working_weights().map(|weights| &weights[..]);
    let triangle = regress(&extended, Some(&residuals), weights, subject.progress)?;

    let width = model.estimates.names.len();
    let [own, with_powers] = [width, width + 2].map(|edge| triangle.kept.partition_point(|&column| column < edge));
    let (effects, df_residual) = (&triangle.effects()[own..], (model.sample.len() - own) as f64);
    let total = triangle.rss + dot(effects, effects);
    // The F statistic, its p-value and the share of the residual variance.
    let test = |gain: f64, df: f64| {
        let (scale, scale_df) = if model.is_binary() {
            (1.0, f64::INFINITY)
        } else {
            ((total - gain) / (df_residual - df), df_residual - df)
        };
        (gain / df / scale, fisher(gain / df / scale, df, scale_df).upper, gain / total)
    };
    let powers = &effects[..with_powers - own];
    let (statistic, p_value, share) = test(dot(powers, powers), powers.len() as f64);
    let of_square = |line: usize| {
        let column = triangle.column(width + 2 + line);
        let is_new = norm(&column[own..]) > 1e-7 * norm(column);
        test(if is_new { (dot(&column[own..], effects) / norm(&column[own..])).powi(2) } else { 0.0 }, 1.0)
    };
    let by_line: Vec<(f64, f64, f64)> = (0..squares.len()).map(of_square).collect();
    let matters = |p_value: f64, share: f64| p_value < ALPHA && share > LEAST_CURVATURE;
    let mut bent = greatest(by_line.iter().map(|test| test.2), 3);
    let is_named = bent.first().is_some_and(|&line| matters(by_line[line].1 * squares.len() as f64, by_line[line].2));
    let finding = Finding::passing(statistic, p_value, "no sign of a missed curve (RESET)");
    if !matters(p_value, share) && !is_named {
        return Ok((!powers.is_empty()).then_some(finding));
    }
    let Some(design) = design else {
        return Ok(Some(finding.problem("the curve misses a pattern in the data; try another form".into(), [])));
    };

    bent = if squares.is_empty() { (0..lines.len()).collect() } else { bent };
    let bent: Vec<&Expr> = bent.into_iter().map(|line| &design.formula.variables[lines[line].0]).collect();
    let advice = match bent.first().filter(|_| is_named || squares.is_empty()) {
        Some(x) => format!("the response curves with {x}"),
        None => "the residuals curve with the fit".into(),
    };
    let curve = |basis: &str, size: f64, count: usize| bend(subject, bent.get(..count)?, basis, size);
    let remedies = [
        curve("poly", 2.0, 1),
        subject.transformed("log"),
        raise_degree(subject),
        curve("poly", 2.0, 2),
        curve("poly", 2.0, 3),
        curve("ns", 4.0, 1),
    ];
    Ok(Some(finding.problem(advice, remedies)))
}

fn bend(subject: &Subject, variables: &[&Expr], basis: &str, size: f64) -> Option<Remedy> {
    let curved = |x: &Expr| Expr::call(basis, [x.clone(), Expr::number(size)]);
    let right = subject.model.spec.formula.as_formula()?.1.replace(&|part| match part.node {
        _ if variables.contains(&part) => Some(curved(part)),
        Node::Call(..) => Some(part.clone()),
        _ => None,
    });
    subject.with_right_side(
        format!("fit {}", variables.iter().map(|x| curved(x).to_string()).collect::<Vec<_>>().join(" and ")),
        right,
    )
}

fn raise_degree(subject: &Subject) -> Option<Remedy> {
    let right = subject.model.spec.formula.as_formula()?.1;
    let raised = right.replace(&|part| match (&part.node, &part.children()[..]) {
        (Node::Call(basis, _), [x, Expr { node: Node::Number(size), .. }]) if basis == "poly" || basis == "ns" => {
            Some(Expr::call(basis, [(*x).clone(), Expr::number(size + 1.0)]))
        }
        _ => None,
    });
    subject.with_right_side("let the curve bend once more".into(), raised.clone()).filter(|_| raised != *right)
}

/// Among the main effects of distinct columns: that `x` goes with `I(x^2)` or with `x:z` harms no prediction or test.
pub(super) fn collinearity(subject: &Subject) -> Result<Option<Finding>> {
    let model = subject.model;
    let Some(design) =
        model.design().ok().filter(|design| design.formula.intercept && model.estimates.limits.is_empty())
    else {
        return Ok(None);
    };
    let (formula, mut seen) = (&design.formula, std::collections::HashSet::new());
    let mut is_main = |&term: &usize| matches!(formula.terms[term].0[..], [only] if design.variables[only].source.names().into_iter().all(|name| seen.insert(name)));
    let mut inflations = inflations(model, &(0..formula.terms.len()).filter(|term| is_main(term)).collect::<Vec<_>>())?;
    inflations.sort_by(|a, b| b.per_df().total_cmp(&a.per_df()));
    let [worst, next, ..] = &inflations[..] else { return Ok(None) };
    if matches!(model.spec.kind, Kind::Ridge { .. }) {
        return Ok(Some(Finding::ok(worst.per_df(), f64::NAN, "handled by the ridge")));
    }
    let finding = Finding::ok(worst.per_df(), f64::NAN, "the predictors can be told apart (largest VIF)");
    if worst.per_df() <= LARGEST_VIF {
        return Ok(Some(finding));
    }
    let label = |term: usize| formula.label(&formula.terms[term]);
    let strength = |term: usize| {
        design.columns[term]
            .clone()
            .map(|j| model.estimates.solution[j].powi(2) / model.estimates.triangle.variance(j))
            .sum::<f64>()
    };
    let mut suspects: Vec<usize> = inflations
        .iter()
        .filter(|other| other.per_df() > worst.per_df() / 2.0)
        .take(3)
        .map(|other| other.term)
        .collect();
    suspects.sort_by(|&a, &b| strength(a).total_cmp(&strength(b)));
    let drop = |&term: &usize| {
        let terms = formula.terms.iter().filter(|other| !other.contains(&formula.terms[term])).cloned().collect();
        subject.with_right_side(format!("leave out {}", label(term)), Formula { terms, ..formula.clone() }.right_side())
    };
    let ridge = (model.spec.kind == Kind::LM)
        .then(|| subject.with_kind("shrink them by a ridge", Kind::Ridge { lambda: None }));
    // A term that matters in spite of the inflation would bias the others if it were left out.
    suspects.retain(|&term| ridge.is_none() || strength(term) < 4.0 * model.estimates.scale);
    let (a, b, vif) =
        (label(worst.term.min(next.term)), label(worst.term.max(next.term)), rounded_text(worst.per_df(), 2));
    Ok(Some(
        finding.problem(format!("{a} and {b} are collinear (VIF {vif})"), suspects.iter().map(drop).chain([ridge])),
    ))
}

//! Several responses on the left of one formula, each of which gets a fit of its own.

use crate::data::{Dataset, reshape};
use crate::engine::args::Args;
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::Spec;
use crate::report::Note;

/// The label and the specification of each response of `c(a, b) ~`, of `c(a:d) ~`, or of a Gaussian fit's
/// `cbind(a, b) ~`. None if there is one response.
pub fn traits(args: &Args, spec: &Spec, data: &Dataset) -> Result<Option<Vec<(String, Spec)>>> {
    let Some((Some(left), right)) = spec.formula.as_formula() else { return Ok(None) };
    let bound = left.as_call("cbind").filter(|_| spec.parts.family.is_linear());
    // `c(1, 2, 3) ~ x` is one response.
    let is_of_columns =
        |items: &&[Arg]| items.iter().flat_map(|item| item.value.names()).any(|name| data.find(name).is_some());
    let Some(items) = bound.or(left.as_call("c")).filter(is_of_columns) else { return Ok(None) };

    let mut responses: Vec<(String, Expr)> = Vec::new();
    for Arg { name, value } in items {
        if matches!(value.node, Node::Binary(Op::Colon, ..)) {
            let names = reshape::positions(data, &[value])?.into_iter().map(|position| data.columns[position].name());
            responses.extend(names.map(|name| (name.to_owned(), Expr::name(name))));
            continue;
        }
        // A slip in a name is the statement's fault, and not one member's.
        let is_unknown = |name: &&str| data.find(name).is_none() && args.workspace.get(name).is_none();
        if let Some(name) = value.as_name().filter(is_unknown) {
            return Err(Error::unknown("column", name, data.names()).at(value.span));
        }
        let written = value
            .as_name()
            .map_or_else(|| value.to_string(), |name| data.find(name).map_or(name, |own| own.name()).into());
        responses.push((name.clone().unwrap_or(written), value.clone()));
    }
    if let Some((_, (label, _))) =
        responses.iter().enumerate().find(|(index, own)| responses[..*index].iter().any(|other| other.0 == own.0))
    {
        return Err(error!("the response `{label}` is given twice").at(left.span));
    }
    if let Some([successes, failures]) = bound {
        args.note(looks_binomial(args, data, [&successes.value, &failures.value]));
    }

    let columns: Vec<&str> = responses.iter().flat_map(|(_, response)| response.names()).collect();
    let right = without_in_dot(right, columns.into_iter().filter(|name| data.find(name).is_some()).collect());
    let own = |(label, response): &(String, Expr)| {
        let others = responses.iter().filter(|other| bound.is_some() && other.0 != *label).map(|other| other.1.clone());
        let formula = Expr { span: spec.formula.span, ..Expr::binary(Op::Tilde, response.clone(), right.clone()) };
        (
            label.clone(),
            Spec { formula, complete: spec.complete.iter().cloned().chain(others).collect(), ..spec.clone() },
        )
    };
    Ok(Some(responses.iter().map(own).collect()))
}

/// `expr` with a `.` that does not stand for these columns.
pub fn without_in_dot(expr: &Expr, columns: Vec<&str>) -> Expr {
    let without =
        |dot: &Expr| columns.iter().fold(dot.clone(), |rest, &name| Expr::binary(Op::Subtract, rest, Expr::name(name)));
    expr.replace(&|part| (part.as_name() == Some(".")).then(|| without(part)))
}

/// A warning for two columns of counts, which were more likely meant as successes and failures.
fn looks_binomial(args: &Args, data: &Dataset, pair: [&Expr; 2]) -> Option<Note> {
    let are_counts = |expr: &&Expr| {
        let is_count = |value: &f64| value.is_nan() || (*value >= 0.0 && value.fract() == 0.0);
        args.variable(data, expr).is_ok_and(|(_, values)| values.iter().all(is_count))
    };
    let [first, second] = pair;
    let message =
        format!("{first} and {second} are fitted as two responses; for successes and failures, use family = binomial");
    pair.iter().all(are_counts).then(|| Note::warning("two_responses", message))
}

//! Fits of ratings and of censored values in R, whose packages each want the response in a form of their own.

use crate::bail;
use crate::design::Coding;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::{Link, Model};

/// The formula for `clm`, `clmm` or `survreg`, from one that is in R's words already. Any other fit's is unchanged.
pub fn formula(model: &Model, translated: Expr, dispersion: Option<&Expr>) -> Result<Expr> {
    let Some((Some(left), right)) = translated.as_formula().filter(|_| model.family().latent().is_some()) else {
        return Ok(translated);
    };
    let left = match left.as_call("censored") {
        _ if model.family().is_ordinal() => Expr::call("ordered", [left.clone()]),
        Some(ends) => {
            let positive = Arg::named("positive", Node::Logical(model.link() == Link::Log).into());
            Expr::call("as_interval", ends.iter().cloned().chain([positive]))
        }
        None if left.as_call("Surv").is_some() => left.clone(),
        None => Expr::call("Surv", [left.clone()]),
    };
    let of_scale =
        model.fit.generalized().and_then(|own| own.terms.first()).map(|own| &own.matrix.design.variables[..]);
    let right = match (of_scale, dispersion.and_then(Expr::as_formula)) {
        _ if model.family().is_ordinal() => right.clone(),
        (Some([only]), Some((_, terms))) if matches!(only.coding, Coding::Factor(_)) && terms.names().len() == 1 => {
            Expr::binary(Op::Add, right.clone(), Expr::call("strata", [terms.clone()]))
        }
        (None | Some([]), _) => right.clone(),
        _ => bail!("the scale of R's survreg can differ only between the levels of one factor"),
    };
    Ok(Expr::binary(Op::Tilde, left, right))
}

/// The predictions of a `fit`, on the rows of a data frame.
pub fn prediction(model: &Model, fit: &str, frame: &str, on_link: bool) -> Result<String> {
    Ok(match model.family().is_ordinal() {
        true if on_link || model.has_dependent_rows() => bail!("R predicts only the probabilities of a fit by clm"),
        true => format!("class_probabilities({fit}, {frame})"),
        false if on_link => format!("data.frame(predict({fit}, {frame}, type = \"lp\", se.fit = TRUE))"),
        false => format!("data.frame(predict({fit}, {frame}, type = \"quantile\", p = 0.5, se.fit = TRUE))"),
    })
}

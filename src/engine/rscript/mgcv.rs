//! The formula and the data of a fit with smooths, as R's mgcv takes them.

use crate::bail;
use crate::design::is_random;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::Model;

/// Each smooth names its basis and its knots, and each random intercept is a smooth of a factor.
pub fn arguments(model: &Model, formula: &Expr, data: Expr) -> Result<(Expr, Expr)> {
    let design = model.design()?;
    if !model.spec.contrasts.is_empty() {
        bail!("R's gam takes no `contrasts`");
    }
    let mut groups = Vec::new();
    for term in &design.formula.random {
        match &term.node {
            Node::Binary(Op::Or, effects, group)
                if effects.to_string() == "1"
                    && let Some(name) = group.as_name() =>
            {
                groups.push(Arg::named(name, Expr::call("factor", [Expr::name(name)])))
            }
            _ => bail!("beside a smooth, R's gam takes only random intercepts, and not ({term})"),
        }
    }
    let smooths = model.smooths();
    let with_basis =
        |args: Vec<Arg>, name: &str| Expr::call("s", args.into_iter().chain([Arg::named("bs", Expr::text(name))]));
    let formula = formula.replace(&|part| {
        if is_random(part) {
            return part.bare().children().last().map(|&group| with_basis(vec![group.clone().into()], "re"));
        }
        let own = smooths.iter().find(|smooth| design.formula.variables[smooth.variable] == *part);
        let knots = own.map(|smooth| Arg::named("k", Expr::number(smooth.columns.len() as f64 + 1.0)));
        let is_kept =
            |arg: &&Arg| arg.name.as_deref().is_none_or(|name| name != "bs" && (name != "k" || own.is_none()));
        // mgcv multiplies by a logical, and gives the first level of an ordered factor no curve.
        let as_factor = |arg: &Arg| match arg.name.as_deref() {
            Some("by") if !is_text(model, &arg.value) => {
                Arg::named("by", Expr::call("factor", [Expr::call("as.character", [arg.value.clone()])]))
            }
            _ => arg.clone(),
        };
        Some(with_basis(part.as_call("s")?.iter().filter(is_kept).map(as_factor).chain(knots).collect(), "cr"))
    });
    let data = if groups.is_empty() { data } else { Expr::call("transform", [data.into()].into_iter().chain(groups)) };
    Ok((formula, data))
}

fn is_text(model: &Model, by: &Expr) -> bool {
    let column = by.as_name().and_then(|name| model.data().find_loaded(name));
    by.as_call("factor").is_some() || column.is_some_and(|column| matches!(column.values, crate::data::Values::Text(_)))
}

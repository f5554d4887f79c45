//! Fits with absorbed factors, as calls of fixest's `feols` and `feglm`.

use crate::design::{factor_keys, split_absorbed, with_absorbed};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::{Model, StandardErrors};

/// Turns the arguments of R's `lm` or `glm` into fixest's, which takes columns as one-sided formulas.
pub fn arguments(model: &Model, mut args: Vec<Arg>, keys: Vec<Expr>) -> Result<Vec<Arg>> {
    let one_sided = |value: Expr| Expr::unary(Op::Tilde, value);
    for Arg { name, value } in &mut args {
        match name.as_deref() {
            None => *value = with_combinations(value),
            Some("weights" | "subset") => *value = one_sided(value.clone()),
            Some("contrasts") => return Err(error!("R's fixest takes no `contrasts`")),
            _ => {}
        }
    }
    let vcov = match &model.spec.parts.standard_errors {
        StandardErrors::Classical => Expr::text("iid"),
        StandardErrors::Robust("HC1") => Expr::text("hetero"),
        StandardErrors::Clustered(_) => {
            one_sided(keys.into_iter().reduce(|a, b| Expr::binary(Op::Add, a, b)).unwrap_or_else(Expr::blank))
        }
        _ => return Err(error!("beside absorbed factors, only HC1 and clustered standard errors are exported")),
    };
    // Unless told, fixest drops levels of one row, and takes the levels to be connected.
    let exact = Expr::call("ssc", [Arg::named("K.exact", Expr::logical(true))]);
    args.extend([Arg::named("vcov", vcov), Arg::named("fixef.rm", Expr::text("infinite_coef"))]);
    let levels: usize =
        model.fit.absorbed().into_iter().flat_map(|own| own.levels()).map(|(.., count)| count - 1).sum();
    let has_redundant_levels = model.absorbed_df() < levels && model.spec.parts.cluster().is_none();
    args.extend(has_redundant_levels.then(|| Arg::named("ssc", exact)));
    Ok(args)
}

/// The formula with each absorbed `a:b` written `a^b`.
fn with_combinations(formula: &Expr) -> Expr {
    let Some((Some(left), right)) = formula.as_formula() else { return formula.clone() };
    let (terms, factors) = split_absorbed(right);
    let plain = |key: &Expr| match &key.node {
        Node::Call(name, args) if name == "factor" && args.len() == 1 => args[0].value.clone(),
        _ => key.clone(),
    };
    let combined = |factor| factor_keys(factor).into_iter().map(plain).reduce(|a, b| Expr::binary(Op::Power, a, b));
    let factors = factors.into_iter().flat_map(Expr::summands).filter_map(combined);
    Expr::binary(Op::Tilde, left.clone(), with_absorbed(terms.clone(), factors))
}

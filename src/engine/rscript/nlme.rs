//! Fits with `correlation =` or `dispersion =`, as calls of nlme's `gls` and `lme`.

use super::expr::Translator;
use crate::data::Values;
use crate::design::Formula;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::{Correlation, CorrelationStructure, Model};
use crate::{bail, error};

/// The formula without its random terms, and the arguments `data`, `random`, `correlation` and `weights`.
pub fn arguments(model: &Model, formula: &Expr, data: Expr, translator: &Translator) -> Result<(Expr, Vec<Arg>)> {
    let parts = &model.spec.parts;
    if parts.is_kenward_roger {
        bail!("nlme has no Kenward-Roger method");
    }
    let formula = Formula::new(formula, translator.scope)?;
    let mut terms = formula.random_terms(translator.scope)?;
    terms.sort_by_key(|term| term.keys.len());
    let mut groups: Vec<Expr> = Vec::new();
    let mut outer_keys: &[Expr] = &[];
    let mut random = Vec::new();
    // nlme's groups are plain columns, so any others are made first.
    let mut made = Vec::new();
    for term in &terms {
        let new: Vec<&Expr> = term.keys.iter().filter(|key| !outer_keys.contains(key)).collect();
        if new.is_empty() || new.len() + outer_keys.len() != term.keys.len() {
            bail!("nlme takes one random term for each level of nesting, as in (x | a / b)");
        }
        let name = match new[..] {
            [only] if let Some(name) = only.as_name() => name.to_owned(),
            _ => {
                let name = format!(".group{}", groups.len() + 1);
                let keys = new.into_iter().map(|key| translator.translate(key)).collect::<Result<Vec<_>>>()?;
                made.push(Arg::named(&name, Expr::call("factor", [Expr::call("interaction", keys)])));
                name
            }
        };
        random.push(Arg::named(&name, one_sided(translator.translate(&term.effects.right_side())?)));
        groups.push(Expr::name(name));
        outer_keys = &term.keys;
    }
    let data = if made.is_empty() { data } else { Expr::call("transform", [data.into()].into_iter().chain(made)) };

    let mut variances = Vec::new();
    let mut args = vec![Arg::named("data", data)];
    args.extend((!random.is_empty()).then(|| Arg::named("random", Expr::call("list", random))));
    if let Some(correlation) = &parts.correlation {
        let time = time_of(correlation, model, translator)?;
        groups.extend(correlation.subject.iter().filter(|key| !outer_keys.contains(key)).cloned());
        let subjects = groups.into_iter().reduce(|outer, inner| Expr::binary(Op::Divide, outer, inner));
        let phi = model.stat("phi");
        let class = match correlation.structure {
            CorrelationStructure::Unstructured if correlation.is_by_position() => {
                bail!("nlme needs the visits in a column")
            }
            CorrelationStructure::Unstructured => {
                variances.push(Expr::call(
                    "varIdent",
                    [form(Expr::number(1.0), Some(translator.translate(&correlation.time)?))],
                ));
                Expr::call("corSymm", [form(time, subjects)])
            }
            // With a positive phi the two classes are one model, and only corCAR1 takes any times.
            CorrelationStructure::Ar1 => Expr::call(
                if phi > 0.0 { "corCAR1" } else { "corAR1" },
                [Expr::number(phi).into(), form(time, subjects)],
            ),
        };
        args.push(Arg::named("correlation", class));
    }
    if let Some(dispersion) = &parts.dispersion {
        variances.extend(variance_classes(&Formula::new(dispersion, translator.scope)?, translator)?);
    }
    if let Some(weights) = &model.spec.weights {
        let variance = Expr::binary(Op::Divide, Expr::number(1.0), translator.translate(weights)?);
        variances.push(Expr::call("varFixed", [one_sided(Expr::call("I", [variance]))]));
    }
    args.extend(match &variances[..] {
        [] => None,
        [only] => Some(Arg::named("weights", only.clone())),
        _ => Some(Arg::named("weights", Expr::call("varComb", variances))),
    });
    if !formula.offsets.is_empty() {
        bail!("nlme takes no offset");
    }
    Ok((Formula { random: Vec::new(), ..formula }.to_expr(), args))
}

fn one_sided(right: Expr) -> Expr {
    Expr::unary(Op::Tilde, right)
}

/// `form = ~ covariate | groups`.
fn form(covariate: Expr, groups: Option<Expr>) -> Arg {
    Arg::named("form", one_sided(groups.map_or(covariate.clone(), |groups| Expr::binary(Op::Or, covariate, groups))))
}

/// The time as a number. nlme works it out within each group, so the levels are spelled out.
fn time_of(correlation: &Correlation, model: &Model, translator: &Translator) -> Result<Expr> {
    if correlation.time.names().is_empty() && !correlation.is_by_position() {
        bail!("nlme needs the times in a column");
    }
    let time = translator.translate(&correlation.time)?;
    let text = Expr::call("as.character", [time.clone()]);
    let position = |levels: &[String]| Expr::call("match", [text.clone(), Expr::vector(levels.iter().map(Expr::text))]);
    let values = translator.scope.column(&correlation.time)?;
    Ok(match (&values, correlation.structure) {
        (_, CorrelationStructure::Unstructured) => position(&values.to_factor().used_in(&model.sample.rows).levels),
        (Values::Number(_), _) => time,
        (Values::Text(labels) | Values::Factor(labels), _) => {
            match labels.levels.iter().all(|level| level.parse::<f64>().is_ok()) {
                true => Expr::call("as.numeric", [text.clone()]),
                false => position(&labels.levels),
            }
        }
        _ => Expr::call("as.numeric", [time]),
    })
}

/// A class for each term that no other contains: factors get varIdent, and a number varExp.
fn variance_classes(formula: &Formula, translator: &Translator) -> Result<Vec<Expr>> {
    let outermost =
        formula.terms.iter().filter(|&term| formula.terms.iter().all(|other| other == term || !other.contains(term)));
    let class = |term: &crate::design::Term| {
        let mut factors = Vec::new();
        for variable in term.0.iter().map(|&index| &formula.variables[index]) {
            let own = translator.translate(variable)?;
            match translator.scope.column(variable) {
                Ok(Values::Number(_)) if term.0.len() == 1 => return Ok(Expr::call("varExp", [form(own, None)])),
                Ok(Values::Text(_) | Values::Factor(_) | Values::Logical(_)) => factors.push(own),
                _ => return Err(error!("nlme has no variance function for `{}`", formula.label(term))),
            }
        }
        let cells = factors.into_iter().reduce(|all, next| Expr::binary(Op::Multiply, all, next));
        Ok(Expr::call("varIdent", [form(Node::Number(1.0).into(), cells)]))
    };
    outermost.map(class).collect()
}

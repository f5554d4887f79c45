//! drc's `drm`, which is `dose_response` for the curves that both have.

use super::fit_arguments::{FitArguments, word};
use super::rewrite::{Pasted, Rewrite};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[Rewrite { names: &["drm"], rewrite: drm }];

const PARAMS: &str = "formula curveid pmodels weights data subset fct type bcVal bcAdd start na.action robust logDose \
    control lowerl upperl separate";

/// yhat's statement for the nearest model, which an error offers.
fn offer(error: Error, formula: &Expr, by: Option<&Expr>) -> Error {
    let args = [formula.clone().into()].into_iter().chain(by.map(|by| Arg::named("by", by.clone())));
    error.hint(format!(
        "{} fits LL.4; it also takes model = \"weibull\", lower = and upper =",
        Expr::call("dose_response", args)
    ))
}

fn drm(call: &Pasted) -> Result<Option<Expr>> {
    let mut args = FitArguments::new(call, PARAMS)?;
    let mut formula = args.required("formula")?;
    let by = args.take("curveid");
    let written = formula.clone();
    let refuse = |error: Error| offer(error, &written, by.as_ref());
    let function = args.take("fct").ok_or_else(|| refuse(error!("`drm` needs `fct`")))?;
    let options = curve(&function)
        .ok_or_else(|| refuse(error!("yhat has no counterpart of `fct = {function}`").at(function.span)))?;
    for param in ["pmodels", "bcVal", "bcAdd", "robust", "logDose", "lowerl", "upperl"] {
        if let Some(given) = args.get(param) {
            return Err(refuse(error!("yhat has no counterpart of `{param}` in `drm`").at(given.span)));
        }
    }
    let is_binomial = match args.take("type").map(|kind| word(&kind)).as_deref() {
        None | Some("continuous") => false,
        Some("binomial") => true,
        Some(other) => return Err(refuse(error!("yhat has no dose-response curve of type `{other}`"))),
    };
    if is_binomial {
        let counts = args.take("weights").and_then(|trials| as_counts(&formula, trials));
        let is_fixed =
            ["lower", "upper"].iter().all(|side| options.iter().any(|own| own.name.as_deref() == Some(side)));
        formula = counts.filter(|_| is_fixed).ok_or_else(|| {
            let error = error!(
                "a binomial `drm` needs dead / total ~ dose, weights = total, and fixed asymptotes as in LL.2()"
            );
            error.hint("dose_response(cbind(dead, alive) ~ dose) also estimates the share that dies at dose 0")
        })?;
    } else if let Some(weights) = args.take("weights") {
        // drc multiplies each residual by its weight before squaring it.
        args.set("weights", Expr::binary(Op::Power, weights, Expr::number(2.0)));
    }
    let is_separate = args.take("separate").is_some_and(|flag| word(&flag) == "TRUE");
    if by.is_some() && !is_binomial && !is_separate {
        let message =
            "each group has a residual variance of its own, so the standard errors differ from drc's pooled ones";
        call.note(Note::info("fitted_apart", message));
    }
    args.take("start");
    args.take("control");
    // The curve's arguments join last, since to R's fits `model` only says what to keep.
    let shared = args.into_call("dose_response", vec![formula])?.as_call("dose_response").unwrap_or_default().to_vec();
    let by = by.map(|by| Arg::named("by", by));
    Ok(Some(Expr::call("dose_response", shared.into_iter().chain(by).chain(options))))
}

/// The arguments for `LL.4()`, `W1.3(fixed = c(NA, 100, NA))` and their kin. `None` for any other curve.
fn curve(function: &Expr) -> Option<Vec<Arg>> {
    let Node::Call(name, given) = &function.node else { return None };
    let (shape, count) = name.rsplit("::").next()?.split_once('.').filter(|(shape, _)| ["LL", "W1"].contains(shape))?;
    let mut asymptotes = [None, None];
    // Which of the asymptotes lie between the slope and the midpoint among the function's parameters.
    let own: &[usize] = match count {
        "4" => &[0, 1],
        "3" => &[1],
        "2" => &[],
        _ => return None,
    };
    for side in (0..2).filter(|side| !own.contains(side)) {
        asymptotes[side] = Some(Expr::number(side as f64));
    }
    for arg in given.iter().filter(|arg| arg.name.as_deref() != Some("names")) {
        let is_fixed = arg.name.as_deref().map_or(count != "2", |name| name == "fixed");
        match &arg.value.items()[..] {
            [slope, values @ .., midpoint]
                if is_fixed
                    && values.len() == own.len()
                    && [slope, midpoint].iter().all(|own| own.node == Node::Missing) =>
            {
                for (&side, &value) in own.iter().zip(values).filter(|(_, value)| value.node != Node::Missing) {
                    asymptotes[side] = Some(value.clone());
                }
            }
            [upper] if count == "2" && arg.name.as_deref() == Some("upper") => asymptotes[1] = Some(Expr::clone(upper)),
            _ => return None,
        }
    }
    let fixed =
        ["lower", "upper"].into_iter().zip(asymptotes).filter_map(|(side, value)| Some(Arg::named(side, value?)));
    Some((shape == "W1").then(|| Arg::named("model", Expr::text("weibull"))).into_iter().chain(fixed).collect())
}

/// `cbind(dead, total - dead) ~ dose`, from `dead / total ~ dose`.
fn as_counts(formula: &Expr, trials: Expr) -> Option<Expr> {
    let (left, dose) = formula.as_formula()?;
    let Node::Binary(Op::Divide, successes, total) = &left?.bare().node else { return None };
    let failures = Expr::binary(Op::Subtract, Expr::clone(total), Expr::clone(successes));
    let counts = Expr::call("cbind", [Expr::clone(successes), failures]);
    (total.bare() == trials.bare()).then(|| Expr::binary(Op::Tilde, counts, dose.clone()))
}

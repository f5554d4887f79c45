//! How R fits and questions a kind of model, for `export_r`.

use crate::error::Result;
use crate::lang::{Arg, Expr, number_text};
use crate::model::{Family, Model};

/// R's function, and its arguments beyond the formula, the data, the subset and the weights.
pub type RCall = (&'static str, Vec<Arg>);

pub struct InR {
    pub call: fn(&Model) -> Result<RCall>,
    /// The function that prints the fit.
    pub summary: &'static str,
    /// Whether R's `fitted` names its values by their rows.
    pub names_rows: bool,
    /// The tests of the terms of the fit in this variable, of type 1, 2 or 3.
    pub anova: fn(&Model, &str, u8) -> Result<RCode>,
    pub prediction: RPrediction,
    /// What emmeans needs to give yhat's degrees of freedom.
    pub means: fn(&Model) -> Option<String>,
}

pub struct RCode {
    pub code: String,
    /// A remark for where R's output differs in form from yhat's.
    pub comment: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RPrediction {
    WithStandardErrors,
    EstimatesOnly,
    /// R cannot predict, for this reason.
    None(&'static str),
}

impl From<String> for RCode {
    fn from(code: String) -> RCode {
        RCode { code, comment: None }
    }
}

/// R's own `anova` for type 1, and car's for the others, with its further `options`.
pub fn usual_anova(fit: &str, kind: u8, options: &str) -> String {
    if kind == 1 { format!("anova({fit})") } else { format!("car::Anova({fit}, type = {kind}{options})") }
}

pub fn given_df(model: &Model) -> Option<String> {
    Some(format!("df = {}", number_text(model.estimates.df)))
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> Expr {
    Expr::vector(values.into_iter().map(Expr::number))
}

/// The fit by glmmTMB of a family that R's `glm` lacks. R starts from yhat's estimates, and holds what yhat held.
pub fn glmmtmb(model: &Model, function: &str) -> RCall {
    let family: Family = model.family();
    let link = Arg::named("link", Expr::text(family.link.name()));
    // glmmTMB calls the parameters beyond the first `psi`, and has no infinite ones.
    let shapes = &family.parameters()[1..];
    let estimates = model.estimates.estimated.iter().map(|&column| model.estimates.solution[column]);
    let start = [
        Arg::named("beta", numbers(estimates)),
        Arg::named("psi", numbers(shapes.iter().map(|shape| shape.min(1e6).ln()))),
    ];
    let is_held = family.free_count() < family.parameters().len() || shapes.iter().any(|shape| shape.is_infinite());
    let held = Expr::call("list", [Arg::named("psi", Expr::call("factor", [Expr::from(crate::lang::Node::Missing)]))]);
    let options = [Arg::named("family", Expr::call(function, [link])), Arg::named("start", Expr::call("list", start))];
    ("glmmTMB", options.into_iter().chain(is_held.then(|| Arg::named("map", held))).collect())
}

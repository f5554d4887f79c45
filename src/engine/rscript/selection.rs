//! `step`, `drop1` and `add1` in R.

use super::literals::{name, print};
use super::questions::test;
use super::{Asked, Script};
use crate::bail;
use crate::data::eval::{Call, Scope};
use crate::engine::Object;
use crate::engine::args::Args;
use crate::engine::verbs::with_new_columns;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};
use crate::model::Model;

const BOUNDS: [&str; 2] = ["lower", "upper"];

/// R's `step` and `drop1` choose as yhat does only among the fits of its own `lm` and `glm`.
fn is_searched_in_r(model: &Model) -> bool {
    let parts = &model.spec.parts;
    !parts.has_dependent_rows() && !model.has_smooths() && !parts.has_absorbed && model.family().exponential().is_some()
}

pub fn step(script: &mut Script, &Asked { args, item, target }: &Asked) -> Result<()> {
    let (Object::Model(chosen), Some(target)) = (&item.object, target) else { return Ok(()) };
    // lmerTest has a `step` too, which drops terms by their p-values and gives no model.
    // R's holds a dispersion or theta at that of the starting model, and so may choose another.
    let holds_scale = chosen.is_generalized() && !chosen.family().has_fixed_variance();
    if args.choice("criterion")? == Some("aicc") || !is_searched_in_r(chosen) || holds_scale {
        script.comment("R has no such search, so this is the model that yhat chose.");
        return script.fit(target, &item.object, None);
    }
    let (arguments, frame) = script.search(args, &args.model()?.model)?;
    let direction = args.choice("direction")?.map(|way| format!(", direction = \"{way}\"")).unwrap_or_default();
    script.wrap(&format!("{} <- step({arguments}{direction})", name(target)));
    script.held.push((item.object.clone(), name(target)));
    script.show(&name(target), chosen, &frame)
}

/// `drop1` or `add1`.
pub fn single_terms(script: &mut Script, &Asked { args, .. }: &Asked) -> Result<()> {
    let model = args.model()?.model;
    if !is_searched_in_r(&model) {
        bail!("yhat compares fits by maximum likelihood here, as anova(m1, m2) does");
    }
    if model.spec.parts.has_robust_errors() {
        bail!("R's {} ignores robust standard errors", args.verb.name);
    }
    let (arguments, _) = script.search(args, &model)?;
    script.print(&format!("{}({arguments}, test = \"{}\")", args.verb.name, test(&model)));
    Ok(())
}

impl Script<'_> {
    /// The arguments of a selection from `model`, and the variable with the rows that have every term.
    fn search(&mut self, args: &Args, model: &Model) -> Result<(String, String)> {
        let terms = args.get("scope");
        let data = with_new_columns(args, model.data().clone(), terms.into_iter());
        let frame = self.frame(&data)?;
        let call = model.spec.call();
        let used = call.names().into_iter().chain(terms.into_iter().flat_map(Expr::names));
        let frame = self.complete(frame, &data, used);
        let mut start = self.call(model, &model.spec.formula, &data, &frame)?;
        // R would use the same starting values with other terms.
        if let Node::Call(_, options) = &mut start.node {
            options.retain(|option| option.name.as_deref() != Some("start"));
        }
        self.wrap(&format!(".start <- {}", print(&start)));

        let scope = Scope::new(Some(&data), args.workspace, self.progress);
        let mut arguments = ".start".to_owned();
        if let Some(terms) = terms {
            let mut terms = self.in_fit(&scope, &frame).translate(&scope.respell(terms))?;
            // R wants the bounds by name.
            if terms.as_call("list").is_some() {
                let bounds = Call::new(&terms, &BOUNDS)?;
                let bounds = BOUNDS.iter().filter_map(|bound| Some(Arg::named(bound, bounds.get(bound)?.clone())));
                terms = Expr::call("list", bounds);
            }
            arguments += &format!(", scope = {}", print(&terms));
        }
        match (args.read("k", |scope, k| scope.number(k))?, args.choice("criterion")?) {
            (Some(k), _) => arguments += &format!(", k = {}", Expr::number(k)),
            (_, Some("bic")) => arguments += ", k = log(nobs(.start))",
            (_, None | Some("aic")) => {}
            (_, Some(other)) => bail!("R does not select by {other}"),
        }
        Ok((arguments, frame))
    }
}

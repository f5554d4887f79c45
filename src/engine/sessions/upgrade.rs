//! Rewrites the statements of format 1, which yhat 0.1.0 wrote, so that they spell out the defaults of that release.

use std::collections::HashSet;

use super::mended::changed;
use crate::data::eval::match_arguments;
use crate::engine::declaration::Declarations;
use crate::lang::{Arg, Expr, Node, Statement};
use crate::report::Note;

/// Takes the statements of a session in order.
pub struct Upgrade {
    verbs: Declarations,
    /// The names of results that rest on coordinates with `lonlat = TRUE`.
    in_km: HashSet<String>,
}

impl Upgrade {
    pub fn new(verbs: Declarations) -> Upgrade {
        Upgrade { verbs, in_km: HashSet::new() }
    }

    /// Returns a note if 0.1.0 gave a result that is not to be brought back.
    pub fn spell_out_old_defaults(&mut self, statement: &mut Statement) -> Option<Note> {
        let mut is_mended = false;
        statement.expr = self.spelled_out(&statement.expr, true, &mut is_mended);
        if let Some(name) = &statement.name {
            match self.is_in_km(&statement.expr) {
                true => self.in_km.insert(name.clone()),
                false => self.in_km.remove(name),
            };
        }
        is_mended.then(|| changed(statement, "a variogram model fitted in km is no longer applied to degrees"))
    }

    fn spelled_out(&self, expr: &Expr, is_whole: bool, is_mended: &mut bool) -> Expr {
        let inner_is_whole = is_whole && matches!(expr.node, Node::Brackets(_));
        let Ok(mut expr) =
            expr.try_map(|part| Ok::<_, std::convert::Infallible>(self.spelled_out(part, inner_is_whole, is_mended)));
        // The figures of a nested `write` are those of its data.
        if !is_whole && expr.as_call("write").is_some() {
            let call = match_arguments(&expr, &["path", "data", "overwrite"], |_, _| true).ok();
            let data = call.and_then(|call| call.get("data").cloned());
            return data.unwrap_or_else(|| Expr::call("use", Vec::<Arg>::new()));
        }
        if !may_now_be_degrees(&expr, self.verbs) {
            return expr;
        }
        let is_in_km = self.is_in_km(&expr);
        if let Node::Call(verb, args) = &mut expr.node {
            match is_in_km {
                true if verb.starts_with("krige") => *is_mended = true,
                true if verb == "update" => {}
                _ => args.push(Arg::named("lonlat", Node::Logical(false).into())),
            }
        }
        expr
    }

    fn is_in_km(&self, expr: &Expr) -> bool {
        let asks = |part: &Expr| named(part, "lonlat").is_some_and(|value| value.node != Node::Logical(false));
        expr.any(&asks) || expr.names().iter().any(|name| self.in_km.contains(*name))
    }
}

/// Whether `expr` is a call that leaves `lonlat` out, with coordinates whose names may say longitude and latitude.
fn may_now_be_degrees(expr: &Expr, verbs: Declarations) -> bool {
    let (Node::Call(_, args), Some(verb)) = (&expr.node, verbs.of(expr)) else { return false };
    let takes = |name: &str| verb.params().any(|param| param.name == name);
    // Coordinates without their name are the only one-sided formula among the arguments.
    let one_sided = |arg: &&Arg| arg.name.is_none() && matches!(arg.value.as_formula(), Some((None, _)));
    let unnamed = args.iter().find(one_sided).map(|arg| &arg.value).filter(|_| takes("coords"));
    let Some(coords) = named(expr, "coords").or(unnamed) else { return false };
    let says =
        |words: &[&str]| coords.names().iter().any(|name| words.iter().any(|word| name.to_lowercase().contains(word)));
    (takes("lonlat") || verb.name == "update")
        && named(expr, "lonlat").is_none()
        && says(&["lon", "lng"])
        && says(&["lat"])
}

fn named<'a>(call: &'a Expr, param: &str) -> Option<&'a Expr> {
    let Node::Call(_, args) = &call.node else { return None };
    args.iter().find(|arg| arg.name.as_deref() == Some(param)).map(|arg| &arg.value)
}

//! What expressions can take from a workspace, and the part of it that a fit keeps to mean the same at a refit.

use std::sync::Arc;

use super::state::Workspace;
use crate::data::Values;
use crate::data::eval::{Call, Environment, Scope, function_names};
use crate::engine::declaration::Topic;
use crate::engine::object::Object;
use crate::engine::results::{RESULT_FUNCTIONS, member, stored_or_made};
use crate::engine::term_table::TermTable;
use crate::engine::{fits, r_spellings};
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;

impl Environment for Workspace {
    fn stored(&self, name: &str) -> Option<Values> {
        if let Object::Values(values) = &self.get(name)?.object { Some(values.clone()) } else { None }
    }

    fn result(&self, expr: &Expr, scope: &Scope) -> Result<Values> {
        match &expr.node {
            Node::Call(name, _) if RESULT_FUNCTIONS.contains(&name.as_str()) => self.model_values(name, expr, scope),
            // One of R's functions that has a rewrite, though not for these arguments.
            Node::Call(name, args) if self.verbs.find(name).is_none() && r_spellings::has_rewrite(name) => {
                let first = args.first().map(|first| &first.value);
                if let Some(first) =
                    first.filter(|first| first.as_name().is_some_and(|name| scope.column_named(name).is_none()))
                {
                    stored_or_made(self, first, scope.progress)?;
                }
                let error = error!("yhat has no counterpart of `{expr}` here");
                Err(Error { hint: r_spellings::instead_of(name), ..error })
            }
            Node::Call(name, _) if self.verbs.find(name).is_none() => {
                let known = self.verbs.iter().map(|verb| verb.name).chain(function_names()).chain(RESULT_FUNCTIONS);
                let known = known.chain(r_spellings::rewritten_names());
                let near = || crate::error::nearest(name, known).map(|near| format!("did you mean `{near}`?"));
                let hint = r_spellings::instead_of(name).or_else(near).unwrap_or("help() lists them".into());
                let place = crate::error::Span { end: expr.span.end.min(expr.span.start + name.len()), ..expr.span };
                Err(error!("there is no verb or function `{name}`").hint(hint).at(place))
            }
            Node::Member(whole, name) => {
                let item = stored_or_made(self, whole, scope.progress)?;
                match (member(&item, whole, name, scope.progress)?.item.object, &item.object, scope.data) {
                    // Another view of the same source may have as many rows, and yet others, or the same in another order.
                    (Object::Values(_), Object::Data(other), Some(data))
                        if other.origin == data.origin
                            && other.rows() == data.rows()
                            && other.find(name).is_some()
                            && !other.source_rows.iter().eq(data.source_rows.iter()) =>
                    {
                        let error =
                            error!("`{whole}` has other rows than the data in use, or has them in another order");
                        Err(error.hint(format!("use({whole}) first, or name the column alone")))
                    }
                    (Object::Values(values), ..) => Ok(values),
                    _ => Err(error!("`{expr}` is a table, not a value").hint("pick one of its columns with `$`")),
                }
            }
            // A correlation of two columns is a number, here that of the rows in scope.
            Node::Call(name, _)
                if name == "cor"
                    && let data = scope.data.map(|data| data.clone().shared()).or_else(|| self.data.clone())
                    && let pair = expr.try_map(|part| Ok::<_, Error>(as_value(part)))?
                    && let Object::Values(r) = self.call(&pair, data, &scope.progress.quiet())?.item.object =>
            {
                Ok(r)
            }
            _ => Err(error!("`{expr}` is a report, not a value").hint("pick one of its figures with `$`")),
        }
    }
}

/// To a verb, `-x` leaves a column out, and `(-x)` is its negative.
fn as_value(part: &Expr) -> Expr {
    match part.node {
        Node::Unary(..) => Expr { span: part.span, node: Node::Brackets(part.clone().into()) },
        _ => part.clone(),
    }
}

/// The arguments of one of the [`RESULT_FUNCTIONS`].
fn model_call<'a>(function: &str, expr: &'a Expr) -> Result<Call<'a>> {
    let params: &[&str] = if function == "coef" { &["m", "term"] } else { &["m"] };
    crate::data::eval::match_arguments(expr, params, |param, given| {
        param != "m" || !matches!(given.node, Node::Text(_))
    })
}

impl Workspace {
    /// The table of a call of `coef`, unless the call picks one coefficient.
    pub(in crate::engine) fn coefficients(&self, expr: &Expr, progress: &Progress) -> Result<Option<TermTable>> {
        let call = model_call("coef", expr)?;
        if call.get("term").is_some() {
            return Ok(None);
        }
        let model = fits::model(self, call.get("m"), progress)?.model;
        let (estimates, first) = (&model.estimates, model.first_reported());
        Ok(Some(TermTable::of_values(&estimates.names[first..], estimates.coefficients().split_off(first))))
    }

    fn model_values(&self, function: &str, expr: &Expr, scope: &Scope) -> Result<Values> {
        let call = model_call(function, expr)?;
        let model = fits::model(self, call.get("m"), scope.progress)?.model;
        let estimates = &model.estimates;
        let sample = &model.sample;
        let by_row = match (function, call.get("term")) {
            ("fitted", _) => model.fitted.to_vec(),
            ("residuals", _) => model.usual_residuals(),
            (_, None) => {
                return Ok(Values::numbers(estimates.coefficients().split_off(model.first_reported())));
            }
            (_, Some(term)) => {
                let name = if let Node::Text(name) = &term.node { name.clone() } else { term.to_string() };
                return Ok(estimates
                    .coefficient(estimates.position(&name).map_err(|error| error.at(term.span))?)
                    .into());
            }
        };
        Ok(Values::numbers(sample.align(&by_row, scope.data.unwrap_or(&sample.data))?))
    }

    /// A workspace with nothing but what these expressions refer to.
    pub(in crate::engine) fn named_by(&self, exprs: &[&Expr]) -> Workspace {
        let mut kept = self.emptied();
        kept.trace = self.trace.clone();
        exprs.iter().for_each(|expr| self.copy_named(expr, false, &mut kept));
        kept
    }

    /// The environment of a fit, with what `expr` names beyond it.
    pub(in crate::engine) fn extending(&self, own: Arc<dyn Environment>, expr: &Expr) -> Arc<dyn Environment> {
        Arc::new(Extended { own, more: self.named_by(&[expr]) })
    }

    /// Outside a verb, `$` and the functions of a model, a name means a column or a value, never a model or a dataset.
    fn copy_named(&self, expr: &Expr, takes_objects: bool, kept: &mut Workspace) {
        let verb = self.verbs.of(expr);
        let model_args = RESULT_FUNCTIONS.iter().find_map(|function| expr.as_call(function));
        let is_term = |arg: &Arg| matches!(arg.value.node, Node::Text(_)) || arg.name.as_deref() == Some("term");
        let mut copy = |name: &str| self.items.get(name).into_iter().for_each(|item| kept.store(name, item.clone()));
        if let Some(name) = expr.as_name()
            && (takes_objects || self.get(name).is_some_and(|item| matches!(item.object, Object::Values(_))))
        {
            copy(name);
        }
        // Arguments that are left out stand for every model, the current model or the current data.
        if verb.is_some_and(|verb| verb.topic == Topic::Comparing) {
            self.items().filter(|(_, item)| item.object.is_fit()).for_each(|(name, _)| copy(name));
        }
        if verb.is_some() || model_args.is_some_and(|args| args.iter().all(is_term)) {
            self.model.iter().for_each(|name| copy(name));
            kept.model.clone_from(&self.model);
            kept.member.clone_from(&self.member);
        }
        if verb.is_some() {
            kept.data.clone_from(&self.data);
        }
        let takes_objects =
            takes_objects || verb.is_some() || model_args.is_some() || matches!(expr.node, Node::Member(..));
        expr.children().into_iter().for_each(|part| self.copy_named(part, takes_objects, kept));
    }
}

struct Extended {
    own: Arc<dyn Environment>,
    more: Workspace,
}

impl Environment for Extended {
    fn stored(&self, name: &str) -> Option<Values> {
        self.own.stored(name).or_else(|| self.more.stored(name))
    }

    fn result(&self, expr: &Expr, scope: &Scope) -> Result<Values> {
        self.own.result(expr, scope).or_else(|_| self.more.result(expr, scope))
    }
}

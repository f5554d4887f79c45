//! The part of a workspace that a fit keeps, so that its expressions mean the same when it is fitted again.

use std::sync::Arc;

use super::{Object, Workspace};
use crate::data::Values;
use crate::data::eval::{Environment, Scope};
use crate::engine::Topic;
use crate::engine::results::{RESULT_FUNCTIONS, verb_of};
use crate::error::Result;
use crate::lang::{Arg, Expr, Node};

impl Workspace {
    /// A workspace with nothing but what these expressions refer to.
    pub(in crate::engine) fn named_by(&self, exprs: &[&Expr]) -> Workspace {
        let mut kept = Workspace { trace: self.trace.clone(), ..Workspace::default() };
        exprs.iter().for_each(|expr| self.copy_named(expr, false, &mut kept));
        kept
    }

    /// The environment of a fit, with what `expr` names beyond it.
    pub(in crate::engine) fn extending(&self, own: Arc<dyn Environment>, expr: &Expr) -> Arc<dyn Environment> {
        Arc::new(Extended { own, more: self.named_by(&[expr]) })
    }

    /// Outside a verb, `$` and the functions of a model, a name means a column or a value, never a model or a dataset.
    fn copy_named(&self, expr: &Expr, takes_objects: bool, kept: &mut Workspace) {
        let verb = verb_of(expr);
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

//! What a statement does that its text does not tell, however deep in its arguments that happens.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Source;
use crate::engine::args::Args;
use crate::lang::{Arg, Expr, Node};

#[derive(Default)]
pub struct Trace {
    /// A statement that is replayed writes no file.
    pub is_replay: bool,
    sources: Mutex<Vec<Arc<Source>>>,
    amendments: Mutex<Vec<Amendment>>,
}

struct Amendment {
    call: Expr,
    /// The value that gives way, if the argument was given.
    old: Option<Expr>,
    new: Arg,
}

impl Trace {
    pub fn new(is_replay: bool) -> Trace {
        Trace { is_replay, ..Trace::default() }
    }

    pub fn record(&self, source: Source) {
        locked(&self.sources).push(source.into());
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        locked(&self.sources).clone()
    }

    pub fn amended(&self, expr: &Expr) -> Expr {
        let Ok(mut amended) = expr.try_map(|child| Ok::<_, std::convert::Infallible>(self.amended(child)));
        let Node::Call(_, args) = &mut amended.node else { return amended };
        let is = |a: &Expr, b: &Expr| a.span == b.span && a == b;
        for Amendment { old, new, .. } in locked(&self.amendments).iter().filter(|it| is(&it.call, expr)) {
            match old.as_ref().and_then(|old| expr.children().into_iter().position(|given| is(given, old))) {
                Some(at) => args[at].value = new.value.clone(),
                None if args.iter().any(|arg| arg.name == new.name) => {}
                None => args.push(new.clone()),
            }
        }
        amended
    }
}

impl Args<'_> {
    /// Journals this call with `param = value`: for what the verb has worked out or drawn, and a replay must repeat.
    pub fn amend(&self, param: &str, value: Expr) {
        let (call, old, new) = (self.call.expr.clone(), self.get(param).cloned(), Arg::named(param, value));
        locked(&self.workspace.trace().amendments).push(Amendment { call, old, new });
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::parse_expr;

    #[test]
    fn only_the_call_that_asks_is_amended() {
        let (expr, trace) = (parse_expr("join(draw(4), draw(4))").unwrap(), Trace::default());
        let (call, new) = (expr.children()[1].clone(), Arg::named("seed", Expr::number(7.0)));
        locked(&trace.amendments).push(Amendment { call, old: None, new });
        assert_eq!(trace.amended(&expr).to_string(), "join(draw(4), draw(4, seed = 7))");
    }
}

//! What a statement does that its text does not tell, however deep in its arguments that happens.

use std::sync::{Arc, Mutex};

use super::source::Source;
use super::used::{UsedFiles, locked};
use crate::lang::{Arg, Expr, Node};
use crate::report::Field;

#[derive(Default)]
pub struct Trace {
    /// A statement that is replayed writes no file.
    pub is_replay: bool,
    files: Arc<UsedFiles>,
    sources: Mutex<Vec<Arc<Source>>>,
    amendments: Mutex<Vec<Amendment>>,
    output: Mutex<Option<Vec<Field>>>,
}

struct Amendment {
    call: Expr,
    /// The value that gives way, if the argument was given.
    old: Option<Expr>,
    new: Arg,
}

impl Trace {
    pub fn new(is_replay: bool, files: Arc<UsedFiles>) -> Trace {
        Trace { is_replay, files, ..Trace::default() }
    }

    pub fn record(&self, source: Source) {
        self.files.add_source(&source);
        locked(&self.sources).push(source.into());
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        locked(&self.sources).clone()
    }

    /// Leaves a table for whoever owns standard output. A replay leaves none.
    pub fn send_output(&self, table: Vec<Field>) {
        *locked(&self.output) = Some(table).filter(|_| !self.is_replay);
    }

    pub fn take_output(&self) -> Option<Vec<Field>> {
        locked(&self.output).take()
    }

    /// Notes that the journal is to have `call` with `new` in the place of the argument `old`, or added to it.
    pub fn amend(&self, call: &Expr, old: Option<&Expr>, new: Arg) {
        locked(&self.amendments).push(Amendment { call: call.clone(), old: old.cloned(), new });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::parse_expr;

    #[test]
    fn only_the_call_that_asks_is_amended() {
        let expr = parse_expr("join(draw(4), draw(4))").unwrap();
        let trace = Trace::default();
        trace.amend(expr.children()[1], None, Arg::named("seed", Expr::number(7.0)));
        assert_eq!(trace.amended(&expr).to_string(), "join(draw(4), draw(4, seed = 7))");
    }
}

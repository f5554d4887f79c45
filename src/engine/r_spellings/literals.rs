//! R's names and constants: `package::name`, `T`, `F`, the typed kinds of `NA`, and datasets that are always there.

use crate::data::Dataset;
use crate::data::read::BUNDLED;
use crate::engine::object::Object;
use crate::engine::{Takes, Workspace};
use crate::error;
use crate::error::Result;
use crate::lang::{Arg, Expr, Node, Op};

/// Functions that share a name with one of yhat's, and do something else.
const NAMESAKES: [&str; 5] = ["stats::filter", "stats::lag", "MASS::select", "plyr::count", "plyr::rename"];

/// The flags of functions, which no column is ever given to.
const FLAGS: [&str; 5] = ["na.rm", "raw", "center", "fixed", "ignore.case"];

pub fn respelled(expr: &Expr, workspace: &Workspace) -> Result<Expr> {
    let is_taken = |letter: &&str| expr.find_name(letter).is_some() && is_taken(letter, expr, workspace);
    Literals { workspace, taken: ["T", "F"].into_iter().filter(is_taken).collect() }.respelled(expr, false)
}

/// A bundled dataset that a line takes as its data without having opened it, as R's own datasets are taken.
pub fn bundled_dataset_named<'a>(line: &'a Expr, workspace: &Workspace) -> Option<&'a str> {
    let is_unopened = |name: &&str| {
        BUNDLED.iter().any(|bundled| bundled.name == *name)
            && workspace.get(name).is_none()
            && !is_taken(name, line, workspace)
    };
    let mut part = line;
    loop {
        part = match &part.node {
            Node::Name(name) => return Some(name.as_str()).filter(is_unopened),
            // These take a name as a word, or a second dataset, which must not become the current one.
            Node::Call(name, _)
                if ["dataset", "data", "help", "join", "predict", "remove", "rm", "use"].contains(&name.as_str()) =>
            {
                return None;
            }
            Node::Call(_, args) => {
                let data = args.iter().find(|arg| arg.name.as_deref() == Some("data"));
                &data.or(args.first().filter(|first| first.name.is_none()))?.value
            }
            Node::Binary(Op::Tilde, left, _) if matches!(left.node, Node::Member(..)) => left,
            Node::Member(whole, _) | Node::Brackets(whole) => whole,
            _ => return None,
        };
    }
}

/// Whether a word is the name of a column, or of something that the line itself defines.
fn is_taken(word: &str, line: &Expr, workspace: &Workspace) -> bool {
    let has_it = |data: &Dataset| data.names().any(|name| name == word);
    let is_within = |name: &str| {
        workspace.get(name).is_some_and(|item| match &item.object {
            Object::Data(data) => has_it(data),
            other => other.models().iter().any(|named| has_it(named.model.data())),
        })
    };
    let defines = |part: &Expr| matches!(&part.node, Node::Call(_, args) if args.iter().any(|arg| arg.name.as_deref() == Some(word)));
    workspace.data().is_some_and(|data| has_it(data)) || line.names().into_iter().any(is_within) || line.any(&defines)
}

struct Literals<'a> {
    workspace: &'a Workspace,
    taken: Vec<&'static str>,
}

impl Literals<'_> {
    /// In a formula, a lone letter may be a parameter of a curve, or a column of data that is yet to be read.
    fn respelled(&self, expr: &Expr, in_formula: bool) -> Result<Expr> {
        let in_formula = in_formula || expr.as_formula().is_some();
        let mut new = expr.try_map(|child| self.respelled(child, in_formula))?;
        match &mut new.node {
            Node::Name(name) if ["NA_real_", "NA_integer_", "NA_character_"].contains(&name.as_str()) => {
                new.node = Node::Missing;
            }
            Node::Name(name) if !in_formula && !self.taken.contains(&name.as_str()) => self.make_logical(&mut new),
            Node::Call(name, _) if NAMESAKES.contains(&name.as_str()) => {
                return Err(error!("yhat has no counterpart of {name}").at(expr.span));
            }
            Node::Call(name, args) => {
                if let Some((_, own)) = name.split_once("::") {
                    *name = own.into();
                }
                let verb = self.workspace.verbs.find(name);
                let is_flag = |arg: &Arg| {
                    let mut flags =
                        verb.into_iter().flat_map(|verb| verb.params()).filter(|it| it.takes == Takes::Flag);
                    arg.name.as_deref().is_some_and(|name| FLAGS.contains(&name) || flags.any(|flag| flag.name == name))
                };
                let is_free = |arg: &Arg| arg.value.as_name().is_some_and(|name| !self.taken.contains(&name));
                for arg in args.iter_mut().filter(|arg| is_flag(arg) || (arg.name.is_some() && is_free(arg))) {
                    self.make_logical(&mut arg.value);
                }
            }
            _ => {}
        }
        Ok(new)
    }

    fn make_logical(&self, expr: &mut Expr) {
        if let Some(letter @ ("T" | "F")) = expr.as_name().filter(|name| self.workspace.get(name).is_none()) {
            expr.node = Node::Logical(letter == "T");
        }
    }
}

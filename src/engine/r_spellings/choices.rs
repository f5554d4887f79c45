//! R's ways to choose rows by position and columns by position or pattern.

use std::collections::HashSet;

use super::frame::Frame;
use super::rewrite::Pasted;
use crate::data::{Dataset, Type, Values};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op, number_text};

/// The positions, from 0, that an index of numbers names.
pub struct Positions {
    pub listed: Vec<usize>,
    /// Whether the numbers were negative, so that the listed ones are left out.
    pub are_dropped: bool,
}

impl Positions {
    /// `count` is how many there are of the `things` to choose from.
    pub fn new(numbers: &[f64], count: usize, things: &str, index: &Expr) -> Result<Positions> {
        let are_dropped = numbers.iter().any(|&number| number < 0.0);
        let position = |&number: &f64| match if are_dropped { -number } else { number } {
            size if size < 0.0 => Err(error!("`{index}` mixes positive and negative positions")),
            size if size.fract() == 0.0 && (1.0..=count as f64).contains(&size) => Ok(size as usize - 1),
            size => Err(error!("there is no position {} among {count} {things}", number_text(size))),
        };
        let listed = numbers.iter().map(position).collect::<Result<_>>().map_err(|error| error.at(index.span))?;
        Ok(Positions { listed, are_dropped })
    }

    pub fn kept(self, count: usize) -> Vec<usize> {
        let dropped: HashSet<&usize> = self.listed.iter().collect();
        if self.are_dropped { (0..count).filter(|at| !dropped.contains(at)).collect() } else { self.listed.clone() }
    }

    /// The condition that keeps these rows, where `counter` gives each row the `number` of its position.
    pub fn condition(&self, counter: &str, number: impl Fn(usize) -> usize) -> Expr {
        let mut numbers: Vec<usize> = self.listed.iter().map(|&at| number(at)).collect();
        numbers.sort_unstable();
        let literal = |number: usize| Expr::number(number as f64);
        let runs = numbers.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
            [first, _, .., last] => vec![Expr::binary(Op::Colon, literal(*first), literal(*last))],
            _ => run.iter().copied().map(literal).collect(),
        });
        let is_listed = Expr::binary(Op::In, Expr::call(counter, None::<Expr>), Expr::vector(runs));
        if self.are_dropped { not(is_listed) } else { is_listed }
    }
}

pub fn not(condition: Expr) -> Expr {
    Expr::unary(Op::Not, Node::Brackets(condition.into()).into())
}

/// The condition that `which(condition)` or `-which(condition)` stands for as an index of rows.
pub fn which(index: &Expr) -> Option<Expr> {
    match &index.bare().node {
        Node::Unary(Op::Subtract, inner) => Some(not(is_true(which(inner)?))),
        _ => index.bare().as_call("which").filter(|args| args.len() == 1).map(|args| is_true(args[0].value.clone())),
    }
}

/// A condition that is false where it would be missing.
pub fn is_true(condition: Expr) -> Expr {
    match &condition.node {
        Node::Binary(Op::In, ..) => condition,
        _ if condition.as_call("is.na").is_some() => condition,
        _ => Expr::binary(Op::In, condition, Expr::logical(true)),
    }
}

impl Pasted<'_> {
    /// The names of the columns that an index of `[` picks.
    pub fn indexed_columns(&self, index: &Expr, data: &Dataset) -> Result<Vec<String>> {
        let count = data.columns.len();
        let positions = match self.constant(index) {
            Some(Values::Number(numbers)) => Positions::new(&numbers, count, "columns", index)?.kept(count),
            Some(Values::Logical(flags)) if flags.len() == count => (0..count).filter(|&at| flags[at] == 1.0).collect(),
            Some(names @ Values::Text(_)) => return Ok((0..names.len()).filter_map(|at| names.text(at)).collect()),
            _ => {
                let error = error!("`{index}` gives neither the names nor the positions of columns");
                return Err(error.hint("names go in quotes here").at(index.span));
            }
        };
        Ok(positions.into_iter().map(|at| data.columns[at].name().into()).collect())
    }

    /// A choice of columns in the manner of dplyr, as yhat's `select` takes it.
    pub fn selection(&self, choice: &Expr, frame: &Frame) -> Result<Expr> {
        let named =
            |names: Vec<String>| Expr { span: choice.span, ..Expr::call("c", names.into_iter().map(Expr::name)) };
        let is_numeric = |part: &Expr| matches!(part.node, Node::Number(_));
        match &choice.node {
            Node::Unary(Op::Not | Op::Subtract, inner) => Ok(Expr::unary(Op::Subtract, self.selection(inner, frame)?)),
            Node::Number(_) => self.indexed_columns(choice, &*self.dataset(frame)?).map(named),
            Node::Binary(Op::Colon, first, _) if is_numeric(first) => {
                self.indexed_columns(choice, &*self.dataset(frame)?).map(named)
            }
            Node::Call(helper, args) => match (helper.as_str(), &args[..]) {
                ("all_of", [names]) => self.indexed_columns(&names.value, &*self.dataset(frame)?).map(named),
                ("where", [test]) if let Some(kind) = test.value.as_name().and_then(type_tested) => {
                    let data = self.dataset(frame)?;
                    let columns = data.columns.iter().filter(|column| column.kind() == kind);
                    Ok(named(columns.map(|column| column.name().into()).collect()))
                }
                ("c", ..) => choice.try_map(|item| self.selection(item, frame)),
                _ => Ok(choice.clone()),
            },
            Node::Brackets(inner) => self.selection(inner, frame),
            _ => Ok(choice.clone()),
        }
    }
}

fn type_tested(test: &str) -> Option<Type> {
    match test {
        "is.numeric" => Some(Type::Number),
        "is.character" => Some(Type::Text),
        "is.factor" => Some(Type::Factor),
        "is.logical" => Some(Type::Logical),
        _ => None,
    }
}

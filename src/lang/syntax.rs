//! The syntax tree that statements, expressions and formulas share.

use crate::error::Span;

/// As in R, `x[i, j]` is a call, of `x`, `i` and `j`. An index that is left out is [`Expr::blank`].
pub const INDEX: &str = "[";
/// The call that `x[[i]]` is.
pub const ELEMENT: &str = "[[";
/// The call that an assignment is, unless it is a whole statement that assigns to a name.
pub const ASSIGN: &str = "<-";

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub name: Option<String>,
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub node: Node,
    pub span: Span,
}

/// Where an expression was typed is no part of its meaning.
impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        self.node == other.node
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Number(f64),
    Text(String),
    Logical(bool),
    Missing,
    Name(String),
    Call(String, Vec<Arg>),
    /// `+x`, `-x`, `!x` or the one-sided formula `~ x`.
    Unary(Op, Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    /// Parentheses stay in the tree, because R keeps them in the names of terms.
    Brackets(Box<Expr>),
    Member(Box<Expr>, String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub name: Option<String>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Tilde,
    Or,
    /// In a formula, random effects that are not correlated; elsewhere the same as `|`.
    DoubleOr,
    And,
    Not,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Quotient,
    In,
    Colon,
    Power,
}

impl Op {
    /// Longer symbols come before their prefixes.
    pub(super) const SYMBOLS: [(&str, Op); 22] = [
        ("%in%", Op::In),
        ("%/%", Op::Quotient),
        ("%%", Op::Modulo),
        ("==", Op::Equal),
        ("!=", Op::Unequal),
        ("<=", Op::AtMost),
        (">=", Op::AtLeast),
        ("**", Op::Power),
        ("&&", Op::And),
        ("||", Op::DoubleOr),
        ("~", Op::Tilde),
        ("|", Op::Or),
        ("&", Op::And),
        ("!", Op::Not),
        ("<", Op::Less),
        (">", Op::Greater),
        ("+", Op::Add),
        ("-", Op::Subtract),
        ("*", Op::Multiply),
        ("/", Op::Divide),
        (":", Op::Colon),
        ("^", Op::Power),
    ];

    pub fn symbol(self) -> &'static str {
        Op::SYMBOLS.iter().rfind(|(_, op)| *op == self).map_or("", |(symbol, _)| symbol)
    }

    /// R's precedence between two operands.
    pub(super) fn precedence(self) -> u8 {
        match self {
            Op::Tilde => 1,
            Op::Or | Op::DoubleOr => 2,
            Op::And => 3,
            Op::Not => 4,
            Op::Equal | Op::Unequal | Op::Less | Op::AtMost | Op::Greater | Op::AtLeast => 5,
            Op::Add | Op::Subtract => 6,
            Op::Multiply | Op::Divide => 7,
            Op::Modulo | Op::Quotient | Op::In => 8,
            Op::Colon => 9,
            Op::Power => 11,
        }
    }

    /// R's precedence before one operand, if the operator can stand there.
    pub(super) fn prefix_precedence(self) -> Option<u8> {
        match self {
            Op::Add | Op::Subtract => Some(10),
            Op::Tilde | Op::Not => Some(self.precedence()),
            _ => None,
        }
    }
}

impl From<Node> for Expr {
    fn from(node: Node) -> Expr {
        Expr { node, span: Span::default() }
    }
}

impl From<Expr> for Arg {
    fn from(value: Expr) -> Arg {
        Arg { name: None, value }
    }
}

impl Arg {
    pub fn named(name: &str, value: Expr) -> Arg {
        Arg { name: Some(name.into()), value }
    }
}

impl Expr {
    pub fn number(value: f64) -> Expr {
        if value.is_nan() { Node::Missing.into() } else { Node::Number(value).into() }
    }

    pub fn text(text: impl Into<String>) -> Expr {
        Node::Text(text.into()).into()
    }

    pub fn name(name: impl Into<String>) -> Expr {
        Node::Name(name.into()).into()
    }

    /// The index that `d[rows, ]` leaves out.
    pub fn blank() -> Expr {
        Expr::name("")
    }

    pub fn is_blank(&self) -> bool {
        self.as_name() == Some("")
    }

    pub fn logical(value: bool) -> Expr {
        Node::Logical(value).into()
    }

    pub fn unary(op: Op, inner: Expr) -> Expr {
        Node::Unary(op, inner.into()).into()
    }

    pub fn member(whole: Expr, name: &str) -> Expr {
        Node::Member(whole.into(), name.into()).into()
    }

    pub fn call(name: &str, args: impl IntoIterator<Item = impl Into<Arg>>) -> Expr {
        Node::Call(name.into(), args.into_iter().map(Into::into).collect()).into()
    }

    /// `c(a, b)`, or a single item alone.
    pub fn vector(items: impl IntoIterator<Item = Expr>) -> Expr {
        <[Expr; 1]>::try_from(Vec::from_iter(items)).map_or_else(|items| Expr::call("c", items), |[only]| only)
    }

    pub fn binary(op: Op, left: Expr, right: Expr) -> Expr {
        Node::Binary(op, Box::new(left), Box::new(right)).into()
    }

    pub fn as_name(&self) -> Option<&str> {
        match &self.node {
            Node::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Node::Text(text) = &self.node { Some(text) } else { None }
    }

    /// The arguments, if this is a call of `function`.
    pub fn as_call(&self, function: &str) -> Option<&[Arg]> {
        match &self.node {
            Node::Call(name, args) if name == function => Some(args),
            _ => None,
        }
    }

    /// The left side, if any, and the right side of a formula.
    pub fn as_formula(&self) -> Option<(Option<&Expr>, &Expr)> {
        match &self.bare().node {
            Node::Binary(Op::Tilde, left, right) => Some((Some(left), right)),
            Node::Unary(Op::Tilde, right) => Some((None, right)),
            _ => None,
        }
    }

    /// The expression inside any brackets.
    pub fn bare(&self) -> &Expr {
        match &self.node {
            Node::Brackets(inner) => inner.bare(),
            _ => self,
        }
    }

    /// The items of `c(a, b)`, or the expression alone.
    pub fn items(&self) -> Vec<&Expr> {
        self.as_call("c").map_or_else(|| vec![self], |args| args.iter().map(|arg| &arg.value).collect())
    }

    /// The parts of `a + b + c`.
    pub fn summands(&self) -> Vec<&Expr> {
        match &self.node {
            Node::Binary(Op::Add, left, right) => [left.summands(), right.summands()].concat(),
            _ => vec![self],
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match &self.node {
            Node::Call(_, args) => args.iter().map(|arg| &arg.value).collect(),
            Node::Unary(_, inner) | Node::Brackets(inner) | Node::Member(inner, _) => vec![inner],
            Node::Binary(_, left, right) => vec![left, right],
            _ => Vec::new(),
        }
    }

    /// A copy of this node with `change` applied to each child.
    pub fn try_map<E>(&self, mut change: impl FnMut(&Expr) -> Result<Expr, E>) -> Result<Expr, E> {
        let node = match &self.node {
            Node::Call(name, args) => {
                let args = args.iter().map(|arg| Ok(Arg { name: arg.name.clone(), value: change(&arg.value)? }));
                Node::Call(name.clone(), args.collect::<Result<_, E>>()?)
            }
            Node::Unary(op, inner) => Node::Unary(*op, change(inner)?.into()),
            Node::Brackets(inner) => Node::Brackets(change(inner)?.into()),
            Node::Member(inner, name) => Node::Member(change(inner)?.into(), name.clone()),
            Node::Binary(op, left, right) => Node::Binary(*op, change(left)?.into(), change(right)?.into()),
            leaf => leaf.clone(),
        };
        Ok(Expr { node, span: self.span })
    }

    /// Replaces each outermost part for which `replacement` has an answer.
    pub fn replace(&self, replacement: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
        replacement(self).unwrap_or_else(|| {
            let Ok(changed) = self.try_map(|child| Ok::<_, std::convert::Infallible>(child.replace(replacement)));
            changed
        })
    }

    /// The expression without its spans, for use after the statement that they point into.
    pub fn detached(&self) -> Expr {
        let Ok(copy) = self.try_map(|child| Ok::<_, std::convert::Infallible>(child.detached()));
        copy.node.into()
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// The first use of a name as a value.
    pub fn find_name(&self, name: &str) -> Option<&Expr> {
        if self.as_name() == Some(name) {
            Some(self)
        } else {
            self.children().into_iter().find_map(|child| child.find_name(name))
        }
    }

    /// The distinct names used as values, in order of appearance.
    pub fn names(&self) -> Vec<&str> {
        let mut names = indexmap::IndexSet::new();
        let mut waiting = vec![self];
        while let Some(expr) = waiting.pop() {
            names.extend(expr.as_name());
            waiting.extend(expr.children().into_iter().rev());
        }
        names.into_iter().collect()
    }
}

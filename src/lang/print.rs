//! Syntax back to text, spaced as R's `deparse` does it, since that is how terms are named.

use std::fmt::{self, Display, Formatter, Write};

use super::lexer::continues_name;
use super::parser::keyword;
use super::{ASSIGN, Arg, ELEMENT, Expr, INDEX, Node, Op, Statement};

/// A name as it must be typed: in backticks unless it is plain.
pub fn quote_name(name: &str) -> String {
    let starts_well = name.strip_prefix('.').unwrap_or(name).chars().next().is_none_or(|c| !c.is_ascii_digit());
    let plain = !name.is_empty() && starts_well && name.chars().all(continues_name) && keyword(name).is_none();
    if plain { name.into() } else { quoted(name, '`') }
}

pub fn quote_text(text: &str) -> String {
    quoted(text, '"')
}

fn quoted(text: &str, mark: char) -> String {
    let mut out = String::from(mark);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if c == mark || c == '\\' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out.push(mark);
    out
}

/// The digits that read back as the same number, in plain or exponent form: whichever is shorter, as in R.
pub fn number_text(value: f64) -> String {
    if !value.is_finite() {
        return if value.is_nan() {
            "NA"
        } else if value > 0.0 {
            "Inf"
        } else {
            "-Inf"
        }
        .into();
    }
    let value = value + 0.0; // Turns -0 into 0.
    let plain = value.to_string();
    let scientific = format!("{value:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let scientific = format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
    if plain.len() <= scientific.len() { plain } else { scientific }
}

/// A number for a sentence: rounded to `digits` significant ones.
pub fn rounded_text(value: f64, digits: usize) -> String {
    number_text(crate::num::summary::rounded(value, digits))
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} = {}", quote_name(name), self.expr),
            None => self.expr.fmt(f),
        }
    }
}

impl Display for Arg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} = {}", quote_name(name), self.value),
            None => self.value.fmt(f),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.node {
            Node::Number(value) => f.write_str(&number_text(*value)),
            Node::Text(text) => f.write_str(&quote_text(text)),
            Node::Logical(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Node::Missing => f.write_str("NA"),
            Node::Name(name) => f.write_str(&quote_name(name)),
            Node::Call(name, args) if let (ASSIGN, [target, value]) = (name.as_str(), &args[..]) => {
                write!(f, "{target} <- {value}")
            }
            Node::Call(name, args) if let (INDEX | ELEMENT, [whole, indices @ ..]) = (name.as_str(), &args[..]) => {
                operand(f, &whole.value, precedence(&whole.value) < u8::MAX)?;
                let index = |arg: &Arg| if arg.value.is_blank() { String::new() } else { arg.to_string() };
                write!(
                    f,
                    "{name}{}{}",
                    indices.iter().map(index).collect::<Vec<_>>().join(", "),
                    "]".repeat(name.len())
                )
            }
            Node::Call(name, args) => {
                write!(f, "{}(", quote_name(name))?;
                for (i, arg) in args.iter().enumerate() {
                    write!(f, "{}{arg}", if i == 0 { "" } else { ", " })?;
                }
                f.write_char(')')
            }
            Node::Brackets(inner) => write!(f, "({inner})"),
            Node::Member(whole, name) => {
                operand(f, whole, precedence(whole) < u8::MAX)?;
                write!(f, "${}", quote_name(name))
            }
            Node::Unary(op, inner) => {
                f.write_str(if *op == Op::Tilde { "~ " } else { op.symbol() })?;
                operand(f, inner, is_binary(inner) && precedence(inner) <= precedence(self))
            }
            Node::Binary(op, left, right) => {
                let from_right = u8::from(*op == Op::Power);
                operand(f, left, precedence(left) < op.precedence() + from_right)?;
                let tight = matches!(op, Op::Divide | Op::Power | Op::Colon | Op::Modulo | Op::Quotient);
                write!(f, "{space}{}{space}", op.symbol(), space = if tight { "" } else { " " })?;
                operand(f, right, is_binary(right) && precedence(right) + from_right <= op.precedence())
            }
        }
    }
}

/// A tree that was built, not parsed, may need brackets that it does not hold.
fn operand(f: &mut Formatter, expr: &Expr, bracket: bool) -> fmt::Result {
    if bracket { write!(f, "({expr})") } else { expr.fmt(f) }
}

fn is_binary(expr: &Expr) -> bool {
    matches!(expr.node, Node::Binary(..))
}

fn precedence(expr: &Expr) -> u8 {
    match &expr.node {
        Node::Binary(op, ..) => Some(op.precedence()),
        Node::Unary(op, _) => op.prefix_precedence(),
        Node::Number(value) if *value < 0.0 => Op::Subtract.prefix_precedence(),
        _ => None,
    }
    .unwrap_or(u8::MAX)
}

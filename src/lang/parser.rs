//! One Pratt parser for statements, expressions and formulas.

use super::{Arg, Expr, Node, Op, Statement, Token, TokenKind, tokens};
use crate::error;
use crate::error::{Error, Result, Span};
use crate::num::memory;

/// Everything that walks a tree recurses, so its height is limited: by nesting, and by the operators of a statement.
const MOST_NESTING: usize = 200;
const MOST_OPERATORS: usize = 10_000;

pub fn parse_statement(text: &str) -> Result<Statement> {
    let mut parser = Parser::new(text);
    let name = parser.binding(&[TokenKind::Equals, TokenKind::Arrow]);
    Ok(Statement { name, expr: parser.whole()? })
}

pub fn parse_expr(text: &str) -> Result<Expr> {
    Parser::new(text).whole()
}

pub(super) fn keyword(name: &str) -> Option<Node> {
    match name {
        "TRUE" => Some(Node::Logical(true)),
        "FALSE" => Some(Node::Logical(false)),
        "NA" => Some(Node::Missing),
        "Inf" => Some(Node::Number(f64::INFINITY)),
        _ => None,
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The remaining tokens in reverse, so that the next one is popped.
    tokens: Vec<Token>,
    nesting: usize,
    operators: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        let tokens = tokens(text).into_iter().filter(|token| token.kind != TokenKind::Comment).rev().collect();
        Parser { text, tokens, nesting: 0, operators: 0 }
    }

    fn peek(&self) -> Option<&TokenKind> {
        self.tokens.last().map(|token| &token.kind)
    }

    fn take(&mut self, kind: &TokenKind) -> Option<Span> {
        self.tokens.pop_if(|token| token.kind == *kind).map(|token| token.span)
    }

    fn whole(&mut self) -> Result<Expr> {
        let expr = self.expr(0)?;
        if self.tokens.is_empty() { Ok(expr) } else { Err(self.unexpected("an operator or the end")) }
    }

    /// Takes `name =` if that comes next.
    fn binding(&mut self, signs: &[TokenKind]) -> Option<String> {
        let [.., sign, target] = self.tokens.as_slice() else { return None };
        let name = match &target.kind {
            TokenKind::Name(name) if keyword(name).is_none() => name.clone(),
            TokenKind::QuotedName(name) | TokenKind::Text(name) => name.clone(),
            _ => return None,
        };
        signs.contains(&sign.kind).then(|| {
            self.tokens.truncate(self.tokens.len() - 2);
            name
        })
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn expr(&mut self, floor: u8) -> Result<Expr> {
        self.nesting += 1;
        if self.nesting > MOST_NESTING {
            return Err(error!("the statement nests more than {MOST_NESTING} levels deep").at(self.here()));
        }
        let mut left = self.operand()?;
        while let Some(&TokenKind::Op(op)) = self.peek()
            && op != Op::Not
            && op.precedence() > floor
        {
            self.take_operator()?;
            let right = self.expr(op.precedence() - u8::from(op == Op::Power))?;
            let span = left.span.to(right.span);
            left = Expr { node: Node::Binary(op, left.into(), right.into()), span };
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn take_operator(&mut self) -> Result<()> {
        self.operators += 1;
        let most = MOST_OPERATORS * (memory::stack_bytes() >> 20) / (memory::FULL_STACK >> 20);
        if self.operators > most {
            let error = error!("the statement has more than {most} operators").at(self.here());
            return Err(if most < MOST_OPERATORS { error.hint("a higher `ulimit -v` allows more") } else { error });
        }
        self.tokens.pop();
        Ok(())
    }

    fn operand(&mut self) -> Result<Expr> {
        let mut expr = self.atom()?;
        while self.peek() == Some(&TokenKind::Dollar) {
            self.take_operator()?;
            let Some(TokenKind::Name(name) | TokenKind::QuotedName(name) | TokenKind::Text(name)) =
                self.peek().cloned()
            else {
                return Err(self.unexpected("a name after `$`"));
            };
            let span = expr.span.to(self.here());
            self.tokens.pop();
            expr = Expr { node: Node::Member(expr.into(), name), span };
        }
        Ok(expr)
    }

    fn atom(&mut self) -> Result<Expr> {
        let Some(token) = self.tokens.pop() else { return Err(self.unexpected("a value")) };
        let (node, end) = match token.kind {
            TokenKind::Number(value) => (Node::Number(value), token.span),
            TokenKind::Text(text) => (Node::Text(text), token.span),
            TokenKind::Name(name) | TokenKind::QuotedName(name) if self.peek() == Some(&TokenKind::Open) => {
                let (args, close) = self.arguments()?;
                (Node::Call(name, args), close)
            }
            TokenKind::Name(name) => (keyword(&name).unwrap_or(Node::Name(name)), token.span),
            TokenKind::QuotedName(name) => (Node::Name(name), token.span),
            TokenKind::Open => (Node::Brackets(self.expr(0)?.into()), self.close(token.span, "`)`")?),
            TokenKind::Op(op) if let Some(precedence) = op.prefix_precedence() => {
                let inner = self.expr(precedence)?;
                let end = inner.span;
                (Node::Unary(op, inner.into()), end)
            }
            _ => {
                self.tokens.push(token);
                return Err(self.unexpected("a value"));
            }
        };
        Ok(Expr { node, span: token.span.to(end) })
    }

    fn arguments(&mut self) -> Result<(Vec<Arg>, Span)> {
        let open = self.take(&TokenKind::Open).unwrap_or_default();
        let mut args = Vec::new();
        while !matches!(self.peek(), None | Some(TokenKind::Close)) {
            args.push(Arg { name: self.binding(&[TokenKind::Equals]), value: self.expr(0)? });
            if self.take(&TokenKind::Comma).is_none() {
                break;
            }
        }
        Ok((args, self.close(open, "`,` or `)`")?))
    }

    fn close(&mut self, open: Span, expected: &str) -> Result<Span> {
        match self.take(&TokenKind::Close) {
            Some(span) => Ok(span),
            None if self.tokens.is_empty() => Err(error!("this bracket is never closed").at(open)),
            None => Err(self.unexpected(expected)),
        }
    }

    fn here(&self) -> Span {
        let end = self.text.trim_end().len();
        self.tokens.last().map_or(Span { start: end, end }, |token| token.span)
    }

    fn unexpected(&self, expected: &str) -> Error {
        let place = self.here();
        let found = || error!("expected {expected}, not `{}`", &self.text[place.start..place.end]);
        let error = match self.peek() {
            None => error!("expected {expected}, but the statement ends"),
            Some(TokenKind::Unclosed(mark, _)) => error!("this {mark} is never closed"),
            Some(TokenKind::Equals) => found().hint("`==` compares"),
            Some(TokenKind::Arrow) => found().hint("to compare with a negative number, write `< -`"),
            Some(TokenKind::Stray('“' | '”' | '‘' | '’')) => found().hint("text goes in straight quotes"),
            Some(TokenKind::Stray('[')) => found().hint("filter() picks rows, and select() columns"),
            Some(TokenKind::Stray(';')) => found().hint("each statement stands on its own"),
            _ if self.text[place.start..].starts_with("%>%") || self.text[..place.end].ends_with("|>") => {
                found().hint("there are no pipes: each verb takes the current dataset")
            }
            Some(TokenKind::Name(_) | TokenKind::Stray(_)) => {
                found().hint("a name with spaces or signs goes in backticks")
            }
            Some(_) => found(),
        };
        error.at(place)
    }
}

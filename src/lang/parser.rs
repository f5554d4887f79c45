//! One Pratt parser for statements, expressions and formulas.

use super::pipe::piped;
use super::{ASSIGN, Arg, ELEMENT, Expr, INDEX, Node, Op, Statement, Token, TokenKind, tokens};
use crate::error;
use crate::error::{Error, Result, Span};
use crate::num::memory;

/// Everything that walks a tree recurses, so its height is limited: by nesting, and by the operators of a statement.
const MOST_NESTING: usize = 200;
const MOST_OPERATORS: usize = 10_000;

pub fn parse_statement(text: &str) -> Result<Statement> {
    let mut parser = Parser::new(text);
    let mut name = parser.binding(&[TokenKind::Equals, TokenKind::Arrow]);
    let mut expr = parser.expr(0)?;
    let is_part = name.is_none() && matches!(expr.node, Node::Member(..) | Node::Call(..));
    if is_part && parser.take(&TokenKind::Arrow).or_else(|| parser.take(&TokenKind::Equals)).is_some() {
        expr = assignment(expr, parser.expr(0)?);
    } else if name.is_none() && parser.take(&TokenKind::RightArrow).is_some() {
        match parser.operand()? {
            Expr { node: Node::Name(target), .. } => name = Some(target),
            part => expr = assignment(part, expr),
        }
    }
    parser.take(&TokenKind::Semicolon);
    parser.end().map(|()| Statement { name, expr })
}

pub fn parse_expr(text: &str) -> Result<Expr> {
    let mut parser = Parser::new(text);
    let expr = parser.expr(0)?;
    parser.end().map(|()| expr)
}

fn assignment(target: Expr, value: Expr) -> Expr {
    let span = Span { start: target.span.start.min(value.span.start), end: target.span.end.max(value.span.end) };
    Expr { span, ..Expr::call(ASSIGN, [target, value]) }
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

const NO_FUNCTIONS: &str = "mutate(z = x / 2) computes a column, and `by = g` repeats a verb for each group";

/// What does the job of a word that R programs with.
fn instead_of_control(word: &str) -> Option<&'static str> {
    match word {
        "function" => Some(NO_FUNCTIONS),
        "for" | "while" => Some("`by = g` repeats a fit or a summary for each group"),
        "if" => Some("ifelse(test, yes, no) chooses row by row"),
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

    fn end(&self) -> Result<()> {
        if self.tokens.is_empty() { Ok(()) } else { Err(self.unexpected("an operator or the end")) }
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
        loop {
            left = match self.peek() {
                Some(&TokenKind::Op(op)) if op != Op::Not && op.precedence() > floor => {
                    self.take_operator()?;
                    let right = self.expr(op.precedence() - u8::from(op == Op::Power))?;
                    let span = left.span.to(right.span);
                    Expr { node: Node::Binary(op, left.into(), right.into()), span }
                }
                Some(&TokenKind::Pipe(placeholder)) if Op::In.precedence() > floor => {
                    self.take_operator()?;
                    piped(left, self.expr(Op::In.precedence())?, placeholder)?
                }
                _ => break,
            };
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
        loop {
            expr = match self.peek() {
                Some(TokenKind::Dollar) => self.member(expr)?,
                Some(TokenKind::OpenSquare) => self.index(expr)?,
                _ => return Ok(expr),
            };
        }
    }

    fn member(&mut self, whole: Expr) -> Result<Expr> {
        self.take_operator()?;
        let Some(TokenKind::Name(name) | TokenKind::QuotedName(name) | TokenKind::Text(name)) = self.peek().cloned()
        else {
            return Err(self.unexpected("a name after `$`"));
        };
        let span = whole.span.to(self.here());
        self.tokens.pop();
        Ok(Expr { node: Node::Member(whole.into(), name), span })
    }

    /// `x[i, j]` or `x[[i]]`.
    fn index(&mut self, whole: Expr) -> Result<Expr> {
        let (start, open) = (whole.span, self.here());
        self.take_operator()?;
        let is_double = self.take(&TokenKind::OpenSquare).is_some();
        let mut args = vec![Arg::from(whole)];
        loop {
            let is_blank = matches!(self.peek(), None | Some(TokenKind::Comma | TokenKind::CloseSquare));
            args.push(if is_blank { Expr::blank().into() } else { self.argument()? });
            if self.take(&TokenKind::Comma).is_none() {
                break;
            }
        }
        let mut end = self.close(open, &TokenKind::CloseSquare, "`,` or `]`")?;
        if is_double {
            end = self.close(open, &TokenKind::CloseSquare, "`]`")?;
        }
        Ok(Expr { span: start.to(end), ..Expr::call(if is_double { ELEMENT } else { INDEX }, args) })
    }

    fn argument(&mut self) -> Result<Arg> {
        Ok(Arg { name: self.binding(&[TokenKind::Equals]), value: self.inner()? })
    }

    /// An expression in brackets, where R can name the result of a call, as in `summary(m <- lm(y ~ x))`.
    fn inner(&mut self) -> Result<Expr> {
        let start = self.here();
        let next: Vec<&TokenKind> = self.tokens.iter().rev().skip(2).take(2).map(|token| &token.kind).collect();
        let names_a_call =
            matches!(next[..], [TokenKind::Name(_), TokenKind::Open | TokenKind::Pipe(_) | TokenKind::OpenSquare]);
        match names_a_call.then(|| self.binding(&[TokenKind::Arrow])).flatten() {
            Some(name) => Ok(assignment(Expr { span: start, ..Expr::name(name) }, self.expr(0)?)),
            None => self.expr(0),
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        let Some(token) = self.tokens.pop() else { return Err(self.unexpected("a value")) };
        let (node, end) = match token.kind {
            TokenKind::Number(value) => (Node::Number(value), token.span),
            TokenKind::Text(text) => (Node::Text(text), token.span),
            TokenKind::Name(name)
                if let Some(hint) = instead_of_control(&name).filter(|_| self.peek() == Some(&TokenKind::Open)) =>
            {
                return Err(error!("yhat has no `{name}`").hint(hint).at(token.span));
            }
            TokenKind::Name(name) | TokenKind::QuotedName(name) if self.peek() == Some(&TokenKind::Open) => {
                let (args, close) = self.arguments()?;
                (Node::Call(name, args), close)
            }
            TokenKind::Name(name) => (keyword(&name).unwrap_or(Node::Name(name)), token.span),
            TokenKind::QuotedName(name) => (Node::Name(name), token.span),
            TokenKind::Open => {
                (Node::Brackets(self.inner()?.into()), self.close(token.span, &TokenKind::Close, "`)`")?)
            }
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
            args.push(self.argument()?);
            if self.take(&TokenKind::Comma).is_none() {
                break;
            }
        }
        Ok((args, self.close(open, &TokenKind::Close, "`,` or `)`")?))
    }

    fn close(&mut self, open: Span, closing: &TokenKind, expected: &str) -> Result<Span> {
        match self.take(closing) {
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
            Some(TokenKind::Stray('{' | '}')) => found().hint("there are no blocks: each statement stands on its own"),
            Some(TokenKind::Stray('\\')) => found().hint(NO_FUNCTIONS),
            Some(TokenKind::Stray('%')) => found().hint("the operators of this kind are %in%, %%, %/% and %>%"),
            Some(TokenKind::Pipe(_)) => found().hint("a pipe goes at the end of the line before"),
            Some(TokenKind::Name(_) | TokenKind::Stray(_)) => {
                found().hint("a name with spaces or signs goes in backticks")
            }
            Some(_) => found(),
        };
        error.at(place)
    }
}

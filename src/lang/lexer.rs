//! Splits text into tokens. Lexing never fails, so that completion can read half-typed input.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::Op;
use crate::error::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TokenKind {
    Number(f64),
    Text(String),
    Name(String),
    /// A name in backticks, which is never a keyword.
    QuotedName(String),
    /// Text or a quoted name that runs to the end of its line: the opening mark, and what follows it.
    Unclosed(char, String),
    Op(Op),
    Open,
    Close,
    OpenSquare,
    CloseSquare,
    Comma,
    Semicolon,
    Equals,
    Arrow,
    /// `->`.
    RightArrow,
    /// `|>` or `%>%`, with the name that stands for its left side.
    Pipe(&'static str),
    Dollar,
    Comment,
    Stray(char),
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut found = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (kind, length) = token(first, rest);
        let start = text.len() - rest.len();
        found.push(Token { kind, span: Span { start, end: start + length } });
        rest = rest[length..].trim_start();
    }
    found
}

pub(super) fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '.' || c == '_' || is_combining_mark(c)
}

fn token(first: char, rest: &str) -> (TokenKind, usize) {
    let signs = [
        ("<-", TokenKind::Arrow),
        ("->", TokenKind::RightArrow),
        ("|>", TokenKind::Pipe("_")),
        ("%>%", TokenKind::Pipe(".")),
    ];
    if let Some((sign, kind)) = signs.into_iter().find(|(sign, _)| rest.starts_with(sign)) {
        return (kind, sign.len());
    }
    if let Some((symbol, op)) = Op::SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
        return (TokenKind::Op(*op), symbol.len());
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit())
        && let Ok((value, length)) = fast_float2::parse_partial(rest)
    {
        // R marks a whole number with `L`.
        let is_marked = rest[length..].strip_prefix('L').is_some_and(|after| !after.starts_with(continues_name));
        return (TokenKind::Number(value), length + usize::from(is_marked));
    }
    match first {
        '"' | '\'' | '`' => quoted(first, rest),
        '#' => (TokenKind::Comment, rest.find('\n').unwrap_or(rest.len())),
        '(' => (TokenKind::Open, 1),
        ')' => (TokenKind::Close, 1),
        '[' => (TokenKind::OpenSquare, 1),
        ']' => (TokenKind::CloseSquare, 1),
        ';' => (TokenKind::Semicolon, 1),
        ',' => (TokenKind::Comma, 1),
        '=' => (TokenKind::Equals, 1),
        '$' => (TokenKind::Dollar, 1),
        _ if continues_name(first) => {
            let end_from =
                |start: usize| rest[start..].find(|c| !continues_name(c)).map_or(rest.len(), |at| start + at);
            let end = end_from(0);
            // `package::name` is one name.
            let has_package = rest[end..].strip_prefix("::").is_some_and(|after| after.starts_with(continues_name));
            let length = if has_package { end_from(end + 2) } else { end };
            (TokenKind::Name(rest[..length].nfc().collect()), length)
        }
        _ => (TokenKind::Stray(first), first.len_utf8()),
    }
}

fn quoted(mark: char, rest: &str) -> (TokenKind, usize) {
    let mut content = String::new();
    let mut chars = rest.char_indices().skip(1).take_while(|(_, c)| *c != '\n');
    while let Some((at, c)) = chars.next() {
        match c {
            '`' if mark == '`' => return (TokenKind::QuotedName(content.nfc().collect()), at + 1),
            // Text may be a path, whose bytes must stay as they are; the evaluator composes it.
            _ if c == mark => return (TokenKind::Text(content), at + 1),
            '\\' => match chars.next().map(|(_, c)| c) {
                Some('n') => content.push('\n'),
                Some('r') => content.push('\r'),
                Some('t') => content.push('\t'),
                Some(c @ ('\\' | '"' | '\'' | '`')) => content.push(c),
                other => content.extend(std::iter::once('\\').chain(other)),
            },
            _ => content.push(c),
        }
    }
    (TokenKind::Unclosed(mark, content), rest.find('\n').unwrap_or(rest.len()))
}

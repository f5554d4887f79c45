//! Text to a syntax tree with spans, and back to text.

mod lexer;
mod parser;
mod pipe;
mod print;
mod script;
mod signature;
mod syntax;

pub use lexer::{Token, TokenKind, tokens};
pub use parser::{parse_expr, parse_statement};
pub use print::{number_text, quote_name, quote_text, rounded_text};
pub use script::split_script;
pub use signature::{Example, Param, Takes};
pub use syntax::{ASSIGN, Arg, ELEMENT, Expr, INDEX, Node, Op, Statement};

//! Splits a script into statements.

use super::{TokenKind, tokens};

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptLine {
    /// The 1-based line on which the statement starts.
    pub line: usize,
    /// The statement on one line, without comments.
    pub text: String,
}

/// A statement ends with its line, unless a bracket is open or an operator still waits for its operand.
pub fn split_script(script: &str) -> Vec<ScriptLine> {
    let mut statements: Vec<ScriptLine> = Vec::new();
    let mut open_brackets = 0_usize;
    let mut continues = false;
    for (index, line) in script.lines().flat_map(|line| line.split('\r')).enumerate() {
        let mut found = tokens(line);
        found.pop_if(|token| token.kind == TokenKind::Comment);
        let (Some(first), Some(last)) = (found.first(), found.last()) else { continue };
        let text = &line[first.span.start..last.span.end];
        match statements.last_mut() {
            Some(statement) if continues => statement.text.extend([" ", text]),
            _ => statements.push(ScriptLine { line: index + 1, text: text.into() }),
        }
        for token in &found {
            match token.kind {
                TokenKind::Open => open_brackets += 1,
                TokenKind::Close => open_brackets = open_brackets.saturating_sub(1),
                TokenKind::Unclosed(..) => open_brackets = 0,
                _ => {}
            }
        }
        continues = open_brackets > 0 || matches!(last.kind, TokenKind::Op(_) | TokenKind::Equals | TokenKind::Arrow);
    }
    statements
}

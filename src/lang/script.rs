//! Splits a script into statements.

use super::{TokenKind, tokens};

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptLine {
    /// The 1-based line on which the statement starts.
    pub line: usize,
    /// The statement on one line, without comments.
    pub text: String,
}

/// A statement ends with its line or at a `;`, unless a bracket is open or an operator still waits for its operand.
pub fn split_script(script: &str) -> Vec<ScriptLine> {
    let mut statements: Vec<ScriptLine> = Vec::new();
    let mut open_brackets = 0_usize;
    let mut continues = false;
    for (index, line) in script.lines().flat_map(|line| line.split('\r')).enumerate() {
        // Where the statement's last token on this line ended.
        let mut taken = None;
        for token in tokens(line).into_iter().filter(|token| token.kind != TokenKind::Comment) {
            if token.kind == TokenKind::Semicolon && open_brackets == 0 {
                (taken, continues) = (None, false);
                continue;
            }
            let text = &line[taken.unwrap_or(token.span.start)..token.span.end];
            match statements.last_mut() {
                Some(statement) if taken.is_some() => statement.text.push_str(text),
                Some(statement) if continues => statement.text.extend([" ", text]),
                _ => statements.push(ScriptLine { line: index + 1, text: text.into() }),
            }
            taken = Some(token.span.end);
            match token.kind {
                TokenKind::Open | TokenKind::OpenSquare => open_brackets += 1,
                TokenKind::Close | TokenKind::CloseSquare => open_brackets = open_brackets.saturating_sub(1),
                TokenKind::Unclosed(..) => open_brackets = 0,
                _ => {}
            }
            continues = open_brackets > 0
                || matches!(
                    token.kind,
                    TokenKind::Op(_)
                        | TokenKind::Pipe(_)
                        | TokenKind::Equals
                        | TokenKind::Arrow
                        | TokenKind::RightArrow
                );
        }
    }
    statements
}

//! Something that the reader of a result should know.

use super::Fact;

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub code: &'static str,
    /// What the note reports, if other code acts on it.
    pub fact: Option<Fact>,
    pub message: String,
    /// Whether the result may mislead someone who skips the note.
    pub warns: bool,
    /// Whether every test and interval that rests on the result says it again.
    pub persists: bool,
    /// A statement that mends what the note found.
    pub remedy: Option<String>,
}

impl Note {
    pub fn info(code: &'static str, message: impl Into<String>) -> Note {
        Note { code, fact: None, message: message.into(), warns: false, persists: false, remedy: None }
    }

    pub fn warning(code: &'static str, message: impl Into<String>) -> Note {
        Note { warns: true, ..Note::info(code, message) }
    }

    pub fn is(&self, fact: Fact) -> bool {
        self.fact == Some(fact)
    }

    pub fn persisting(self) -> Note {
        Note { persists: true, ..self }
    }

    pub fn remedy(self, statement: impl Into<String>) -> Note {
        Note { remedy: Some(statement.into()), ..self }
    }
}

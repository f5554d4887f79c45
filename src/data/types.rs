//! The five types that a column can have.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Number,
    Logical,
    Date,
    Text,
    Factor,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Type::Number => "number",
            Type::Logical => "logical",
            Type::Date => "date",
            Type::Text => "text",
            Type::Factor => "factor",
        }
    }

    /// The type, as it reads after "is".
    pub fn phrase(self) -> &'static str {
        match self {
            Type::Number => "a number",
            Type::Date => "a date",
            Type::Factor => "a factor",
            _ => self.name(),
        }
    }

    pub fn has_labels(self) -> bool {
        matches!(self, Type::Text | Type::Factor)
    }
}

//! The one error type: the cause, its place in the statement, and what to try.

use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

/// A range of bytes in a statement. An empty one marks syntax that was built, not typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start, end: other.end }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub cause: String,
    pub place: Option<Span>,
    pub hint: Option<String>,
    pub kind: ErrorKind,
}

/// The failures that an interface answers with more than a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Failed,
    Cancelled,
    /// The statement would replace a file, and succeeds with `overwrite = TRUE`.
    FileExists,
    /// This kind of model has no answer to the question. The engine adds the name of the verb.
    Refused,
    /// A nonlinear fit led nowhere, and might from another start.
    NoFit,
    /// A file is empty, or has only a header. Among files that are stacked, such a one is passed over.
    NoRows,
    /// An anti join leaves no rows, which is an answer unless they are needed.
    AllMatched,
    /// Whatever was reading the output has stopped, as `head` does.
    ClosedPipe,
    /// The random term at this position among the formula's spelled-out ones adds nothing to the other terms.
    RedundantTerm(usize),
    /// A column is used as labels, but two of its codes were read as one number.
    MergedCodes,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Error {
        Error { cause: cause.into(), place: None, hint: None, kind: ErrorKind::Failed }
    }

    /// A name that is not among the `known` ones, with the nearest of those as the hint.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        const MOST_LISTED: usize = 12;
        let known: Vec<&str> = known.into_iter().collect();
        let error = Error::new(format!("there is no {what} `{name}`"));
        match nearest(name, known.iter().copied()) {
            Some(near) => error.hint(format!("did you mean `{near}`?")),
            None if known.is_empty() => error,
            None => error.hint(format!("choose from {}", listing(known, MOST_LISTED))),
        }
    }

    /// Sets the place, unless a narrower one is known already.
    pub fn at(mut self, place: Span) -> Error {
        if place != Span::default() {
            self.place.get_or_insert(place);
        }
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Error {
        Error { hint: Some(hint.into()), ..self }
    }

    /// Keeps a hint that is there already, since that knows the cause better.
    pub fn or_hint(self, hint: impl Into<String>) -> Self {
        if self.hint.is_some() { self } else { self.hint(hint) }
    }

    pub fn kind(self, kind: ErrorKind) -> Error {
        Error { kind, ..self }
    }

    /// Says which file, group or model the cause belongs to.
    pub fn within(self, whole: impl fmt::Display) -> Error {
        if self.kind == ErrorKind::Cancelled {
            self
        } else {
            Error { cause: format!("{whole}: {}", self.cause), ..self }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}; {hint}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(failure: io::Error) -> Error {
        let words = failure.to_string();
        let error = Error::new(words.split(" (os error ").next().unwrap_or_default());
        match failure.kind() {
            io::ErrorKind::BrokenPipe => error.kind(ErrorKind::ClosedPipe),
            io::ErrorKind::StorageFull => error.hint("the disk is full: make room, or write to another"),
            io::ErrorKind::QuotaExceeded => error.hint("make room, or write to another disk"),
            io::ErrorKind::FileTooLarge => error.hint("`ulimit -f` or the file system sets a limit on a file's size"),
            _ => error,
        }
    }
}

/// An [`Error`] with a formatted cause.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($($words:tt)*) => { $crate::error::Error::new(format!($($words)*)) };
}

/// Returns early with an [`Error`].
#[doc(hidden)]
#[macro_export]
macro_rules! bail {
    ($($words:tt)*) => { return Err($crate::error!($($words)*)) };
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LEAST_LIKENESS: f64 = 0.5;
    const LONGEST_NAME: usize = 200;
    let name = name.to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&name, &other);
        let abbreviates = name.len().min(other.len()) >= 3 && (other.contains(&name) || name.starts_with(&other));
        if abbreviates { likeness.max(LEAST_LIKENESS) } else { likeness }
    };
    known
        .into_iter()
        .filter(|other| other.len().max(name.len()) <= LONGEST_NAME)
        .map(|other| (likeness(other), other))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, other)| other)
}

/// `a, b, c and 4 more`.
pub fn listing(items: impl IntoIterator<Item = impl fmt::Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

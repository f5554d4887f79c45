//! Regular expressions and their replacements, as R spells them.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

use crate::error;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The pattern is plain text.
    Fixed,
    /// POSIX's extended expressions, R's default.
    Extended,
    Perl,
}

/// The POSIX classes that reach beyond ASCII in R, but not in the `regex` crate.
const CLASSES: [(&str, &str); 9] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}0-9"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:space:]", r"\s"),
    ("[:blank:]", r"\t\p{Zs}"),
    ("[:punct:]", r"\p{P}\p{S}"),
    ("[:print:]", r"\P{C}"),
    ("[:graph:]", r"[^\s\p{C}]"),
];
const ASCII_CLASSES: [&str; 5] = ["[:digit:]", "[:xdigit:]", "[:cntrl:]", "[:ascii:]", "[:word:]"];

pub fn compile(pattern: &str, syntax: Syntax, ignore_case: bool) -> Result<Regex> {
    let spelled = match syntax {
        Syntax::Fixed => regex::escape(pattern),
        Syntax::Extended => respell(&longest_first(pattern.trim_start_matches('*')), syntax)?,
        Syntax::Perl => respell(pattern, syntax)?,
    };
    let mut builder = RegexBuilder::new(&spelled);
    builder.case_insensitive(ignore_case).dot_matches_new_line(syntax == Syntax::Extended);
    builder.build().map_err(|failure| {
        let failure = failure.to_string();
        let cause = failure.rsplit("error: ").next().unwrap_or_default().trim_end_matches('.');
        error!("the pattern is not a regular expression that yhat can use: {cause}").hint(match cause {
            _ if cause.starts_with("look-around") => r#"put the text around it in ( ), and give that back as "\\1""#,
            _ if cause.starts_with("backreferences") => r#""\\1" can stand in the replacement only"#,
            _ => r"write \\ before a mark such as ( or + to match the mark itself",
        })
    })
}

/// Of several alternatives POSIX takes the longest and the `regex` crate the first, so plain words are put longest first.
fn longest_first(pattern: &str) -> String {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^\(?|[^\\]\()([^\\|()\[\]*+?{^$]+(?:\|[^\\|()\[\]*+?{^$]+)+)($|\))").expect("it is well formed")
    });
    let reorder = |found: &Captures| {
        let mut words: Vec<&str> = found[2].split('|').collect();
        words.sort_by_key(|word| Reverse(word.len()));
        [&found[1], &words.join("|"), &found[3]].concat()
    };
    if pattern.contains('|') { WORDS.replace_all(pattern, reorder).into() } else { pattern.into() }
}

fn respell(pattern: &str, syntax: Syntax) -> Result<String> {
    let mut spelled = String::new();
    let mut rest = pattern;
    while let Some(first) = take(&mut rest) {
        match first {
            '\\' => spelled += &escaped(&mut rest),
            '[' => spelled += &bracketed(&mut rest, syntax)?,
            '{' if rest.starts_with(',') => spelled += "{0",
            _ => spelled.push(first),
        }
    }
    Ok(spelled)
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

/// What a backslash and the start of `rest` stand for.
fn escaped(rest: &mut &str) -> String {
    match take(rest) {
        Some('d') => "[0-9]".into(),
        Some('D') => "[^0-9]".into(),
        Some(other) if !other.is_ascii() => other.into(),
        other => std::iter::once('\\').chain(other).collect(),
    }
}

/// The set of characters whose `[` has just been taken.
fn bracketed(rest: &mut &str, syntax: Syntax) -> Result<String> {
    let mut set = String::from("[");
    if rest.starts_with('^') {
        set.extend(take(rest));
    }
    let opening = set.len();
    loop {
        let mut classes = CLASSES.into_iter().chain(ASCII_CLASSES.map(|class| (class, class)));
        if let Some((name, class)) = classes.find(|(name, _)| rest.starts_with(name)) {
            set += class;
            *rest = &rest[name.len()..];
            if rest.starts_with('-') {
                set.push('\\');
                set.extend(take(rest));
            }
            continue;
        }
        let unclosed = || error!("the pattern has a [ without its ]").hint(r"write \\[ to match the bracket itself");
        match take(rest).ok_or_else(unclosed)? {
            ']' if set.len() > opening + 2 && set[opening..].starts_with(':') && set.ends_with(':') => {
                return Err(error!("the class {set}] must stand inside brackets").hint(format!("write [{set}]]")));
            }
            ']' if set.len() > opening => return Ok(set + "]"),
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                let names = CLASSES.iter().map(|class| class.0).chain(ASCII_CLASSES);
                let name = format!("[{}:]", rest.split(":]").next().unwrap_or_default());
                return Err(crate::error::Error::unknown("class", &name, names));
            }
            // To POSIX a backslash in brackets is itself, but no one who writes [\\s,] means that.
            '\\' if syntax == Syntax::Perl || rest.starts_with(['d', 'D', 's', 'S', 'w', 'W', '-']) => {
                set += &escaped(rest);
            }
            '-' if set.len() > opening && !rest.starts_with(']') && !set.ends_with('-') => set.push('-'),
            other => set += &regex::escape(&other.to_string()),
        }
    }
}

/// What takes the place of a match.
pub struct Replacement(Vec<Piece>);

enum Piece {
    Text(String),
    /// A parenthesized group, and what is done to its letters.
    Group(usize, fn(&str) -> String),
}

impl Replacement {
    pub fn new(text: &str, pattern: &Regex, syntax: Syntax) -> Result<Replacement> {
        let mut pieces = Vec::new();
        let mut case: fn(&str) -> String = str::to_owned;
        let mut rest = text;
        while let Some(mut next) = take(&mut rest) {
            if next == '\\' && syntax != Syntax::Fixed {
                match take(&mut rest) {
                    Some(digit @ '0'..='9') => {
                        let group = digit as usize - '0' as usize;
                        if group >= pattern.captures_len() {
                            let error = error!("the replacement uses group {group}, which the pattern does not have");
                            return Err(error.hint("( ) in the pattern makes a group"));
                        }
                        pieces.push(Piece::Group(group, case));
                        continue;
                    }
                    Some(letter @ ('U' | 'L' | 'E')) if syntax == Syntax::Perl => {
                        case = match letter {
                            'U' => str::to_uppercase,
                            'L' => str::to_lowercase,
                            _ => str::to_owned,
                        };
                        continue;
                    }
                    Some(other) => next = other,
                    None => break,
                }
            }
            match pieces.last_mut() {
                Some(Piece::Text(text)) => text.push(next),
                _ => pieces.push(Piece::Text(next.into())),
            }
        }
        Ok(Replacement(pieces))
    }

    /// `text` with its first match replaced, or with `every` one.
    pub fn apply(&self, pattern: &Regex, text: &str, every: bool) -> String {
        let limit = usize::from(!every);
        // Finding the groups of a match is much slower than finding the match.
        match &self.0[..] {
            [] => pattern.replacen(text, limit, ""),
            [Piece::Text(plain)] => pattern.replacen(text, limit, regex::NoExpand(plain)),
            _ => pattern.replacen(text, limit, self),
        }
        .into_owned()
    }
}

impl regex::Replacer for &Replacement {
    fn replace_append(&mut self, found: &Captures, result: &mut String) {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => result.push_str(text),
                Piece::Group(group, case) => result.extend(found.get(*group).map(|part| case(part.as_str()))),
            }
        }
    }
}

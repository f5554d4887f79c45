//! JSON Lines: an object for each row. One array of such objects is read too.
//!
//! serde_json reads each key and checks each value. Numbers are taken from their digits, since it may round them twice,
//! and since Python writes `NaN` and `Infinity`, which are not JSON.

use polars::prelude::PlIndexSet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::builder::{TableBuilder, nested};
use super::cells::{Cell, Raw, shown};
use super::mixed::Grid;
use super::numbers::{Mark, is_too_long, plain};
use super::options::Settings;
use super::rows::opens_comment;
use super::source::Source;
use super::table::Table;
use crate::error::{Error, Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;
use crate::{bail, error};

const DEEPEST: usize = 32;

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    let (source, start) = source.decoded(settings.encoding, progress)?;
    let bytes = source.whole(progress)?;
    let text = source.text(&bytes[start..], start)?.trim_end_matches(['\0', '\x1a']);
    let mut parser = Parser { rest: text, ..Parser::default() };
    progress.stage("", text.len());
    if let Err(error) = parser.rows(progress) {
        progress.check()?;
        let line = source.line_at(start + text.len() - parser.rest.len())?;
        return Err(error.within(format_args!("line {line}")));
    }
    parser.table(settings)
}

/// Whether the text starts as JSON Lines do, with a whole object on its first line.
pub fn has_lines(head: &[u8]) -> bool {
    let first = head.split(|&byte| byte == b'\n').find(|line| !is_passed_over(line)).unwrap_or_default().trim_ascii();
    first.starts_with(b"{") && first.ends_with(b"}") && !first.contains(&b'\r')
}

/// Whether a line is blank or a comment.
pub fn is_passed_over(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#' | b'`' | b'/' | b'\0' | b'\x1a'))
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    row: usize,
    comments: usize,
    /// The name of each column, and the last row that had it and how many did.
    keys: PlIndexSet<String>,
    seen: Vec<(usize, usize)>,
    grid: Grid<usize>,
    /// The columns that hold a list in some row, and those that hold an object.
    lists: PlIndexSet<usize>,
    objects: PlIndexSet<String>,
}

impl<'a> Parser<'a> {
    fn rows(&mut self, progress: &Progress) -> Result<()> {
        let in_array = self.takes('[');
        while !self.rest.trim_start().is_empty() || in_array {
            if in_array && self.takes(']') {
                return if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("the end of the file")) };
            }
            let before = self.rest.len();
            if self.takes_comment() {
                continue;
            }
            if !self.takes('{') {
                return Err(self.expected(r#"an object such as {"x": 1}"#));
            }
            self.members("", 0)?;
            self.takes(',');
            self.row += 1;
            progress.advance(before - self.rest.len())?;
        }
        Ok(())
    }

    /// The rest of an object whose `{` is taken.
    fn members(&mut self, outer: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST {
            bail!("objects are nested more than {DEEPEST} deep");
        }
        while !self.takes('}') {
            let key: String = self.parse("a key in double quotes")?;
            if !self.takes(':') {
                return Err(self.expected("a colon"));
            }
            self.value(if outer.is_empty() { key } else { nested(outer, &key) }, depth)?;
            if !self.takes(',') && !self.rest.starts_with('}') {
                return Err(self.expected("a comma or }"));
            }
        }
        Ok(())
    }

    fn value(&mut self, name: String, depth: usize) -> Result<()> {
        if self.takes('{') {
            self.members(&name, depth + 1)?;
            self.objects.insert(name);
            return Ok(());
        }
        let column = self.keys.insert_full(name).0;
        self.seen.resize(self.keys.len(), (usize::MAX, 0));
        if self.seen[column].0 == self.row {
            bail!("the key {} occurs twice", shown(&self.keys[column]));
        }
        self.seen[column] = (self.row, self.seen[column].1 + 1);
        let cell = match self.rest.as_bytes().first() {
            Some(b'"') => Cell::text(&self.parse::<String>("a text with its closing quote mark")?),
            Some(b'[') => {
                self.parse::<IgnoredAny>("a complete list")?;
                self.lists.insert(column);
                Cell::Empty
            }
            _ => self.word()?,
        };
        self.grid.set(self.row, column, cell)
    }

    fn word(&mut self) -> Result<Cell> {
        let length = self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let (word, rest) = self.rest.split_at(length);
        let cell = match word {
            "null" => Cell::Empty,
            "true" | "false" => Cell::Logical(word == "true"),
            _ => match plain(word, Some(Mark::Point)).ok_or_else(|| self.expected("a value"))? {
                number if number.is_nan() => Cell::Empty,
                number if is_too_long(word, number) => Cell::text(word),
                number => Cell::Number(number),
            },
        };
        self.rest = rest;
        Ok(cell)
    }

    fn parse<T: Deserialize<'a>>(&mut self, wanted: &str) -> Result<T> {
        let mut values = Deserializer::from_str(self.rest).into_iter();
        let value = values.next().and_then(|value| value.ok()).ok_or_else(|| self.expected(wanted))?;
        self.rest = &self.rest[values.byte_offset()..];
        Ok(value)
    }

    /// Passes over spaces, and over `mark` if that comes next.
    fn takes(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).inspect(|rest| self.rest = rest).is_some()
    }

    fn takes_comment(&mut self) -> bool {
        let line = self.rest.trim_start();
        let is_comment = opens_comment(line) || line.starts_with("//");
        if is_comment {
            self.rest = line.trim_start_matches(|c| c != '\n' && c != '\r');
            self.comments += 1;
        }
        is_comment
    }

    fn expected(&self, wanted: &str) -> Error {
        match self.rest.lines().next() {
            Some(line) => error!("this is not valid JSON: {wanted} should stand at {}", shown(line)),
            None => error!("the file is cut short: {wanted} should follow"),
        }
    }

    fn table(self, settings: &Settings) -> Result<Table> {
        const MOST_LISTED: usize = 5;
        if self.row == 1 && !(self.lists.is_empty() && self.objects.is_empty()) {
            return Err(error!("this is one nested JSON object, not a table").hint("save an object for each row"));
        }
        let mut builder = TableBuilder::default();
        let mut rare = Vec::new();
        for (column, mut cells) in self.grid.columns {
            let name = &self.keys[column];
            let absent = self.row - self.seen[column].1;
            // A null in place of an object only says that its parts are missing.
            let is_only_null = self.objects.contains(name) && cells.iter().all(Cell::is_empty);
            if self.lists.contains(&column) {
                builder.leave_out(name, "lists");
            } else if !is_only_null {
                cells.resize(self.row, Cell::Empty);
                builder.add(name, Raw::Mixed(cells));
                rare.extend((absent > 0).then(|| format!("`{name}` ({})", counted(absent, "row"))));
            }
        }
        let mut table = builder.table(settings)?;
        let message = format!("missing where a row lacks the key: {}", listing(&rare, MOST_LISTED));
        table.notes.extend((!rare.is_empty()).then(|| Note::info("absent_keys", message)));
        let message = format!("{} left out", counted(self.comments, "comment line"));
        table.notes.extend((self.comments > 0).then(|| Note::info("comments", message)));
        Ok(table)
    }
}

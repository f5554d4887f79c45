//! From the text of JSON objects to their cells.
//!
//! serde_json reads texts with escapes, and checks lists. Numbers are taken from their digits, since it may round them
//! twice, and since Python writes `NaN` and `Infinity`, which are not JSON.

use std::borrow::Cow;

use polars::prelude::PlHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::objects::Objects;
use crate::data::read::builder::nested;
use crate::data::read::cells::{Cell, shown};
use crate::data::read::numbers::{FIRST_INEXACT, Mark, is_too_long, plain};
use crate::data::read::rows::opens_comment;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::{bail, error};

const DEEPEST: usize = 32;
/// Cells share the storage of so many distinct texts, which are enough for the levels of factors.
const MOST_SHARED: usize = 1 << 12;

pub struct Parser<'a> {
    pub rest: &'a str,
    pub objects: Objects,
    shared: PlHashMap<&'a str, Cell>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Parser<'a> {
        Parser { rest: text, objects: Objects::default(), shared: PlHashMap::default() }
    }

    pub fn rows(&mut self, progress: &Progress) -> Result<()> {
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
            self.objects.end_row();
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
            let key = self.text("a key in double quotes")?;
            if !self.takes(':') {
                return Err(self.expected("a colon"));
            }
            self.value(&if outer.is_empty() { key } else { nested(outer, &key).into() }, depth)?;
            if !self.takes(',') && !self.rest.starts_with('}') {
                return Err(self.expected("a comma or }"));
            }
        }
        Ok(())
    }

    fn value(&mut self, name: &str, depth: usize) -> Result<()> {
        if self.takes('{') {
            self.members(name, depth + 1)?;
            self.objects.mark_as_object(name);
            return Ok(());
        }
        let column = self.objects.column(name)?;
        let cell = match self.rest.as_bytes().first() {
            Some(b'"') => match self.text("a text with its closing quote mark")? {
                Cow::Borrowed(text) if let Some(known) = self.shared.get(text) => known.clone(),
                Cow::Borrowed(text) if self.shared.len() < MOST_SHARED => {
                    self.shared.entry(text).or_insert(Cell::text(text)).clone()
                }
                text => Cell::text(&text),
            },
            Some(b'[') => {
                self.parse::<IgnoredAny>("a complete list")?;
                self.objects.mark_as_list(column);
                Cell::Empty
            }
            _ => self.word()?,
        };
        self.objects.set(column, cell)
    }

    #[inline]
    fn text(&mut self, wanted: &str) -> Result<Cow<'a, str>> {
        if let Some(inner) = self.rest.strip_prefix('"')
            && let Some(end) = inner.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
            && inner.as_bytes()[end] == b'"'
        {
            self.rest = &inner[end + 1..];
            return Ok(inner[..end].into());
        }
        self.parse::<String>(wanted).map(Cow::from)
    }

    #[inline]
    fn word(&mut self) -> Result<Cell> {
        if let Ok((number, length)) = fast_float2::parse_partial::<f64, _>(self.rest)
            && number.abs() < FIRST_INEXACT
            && !self.rest.as_bytes().get(length).is_some_and(is_in_word)
        {
            self.rest = &self.rest[length..];
            return Ok(Cell::Number(number));
        }
        let length = self.rest.bytes().take_while(is_in_word).count();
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
    #[inline(always)]
    fn takes(&mut self, mark: char) -> bool {
        match self.rest.as_bytes() {
            [first, ..] if first.is_ascii_graphic() => {}
            [b' ', second, ..] if second.is_ascii_graphic() => self.rest = &self.rest[1..],
            _ => self.rest = self.rest.trim_start(),
        }
        self.rest.strip_prefix(mark).inspect(|rest| self.rest = rest).is_some()
    }

    fn takes_comment(&mut self) -> bool {
        let line = self.rest.trim_start();
        let is_comment = opens_comment(line) || line.starts_with("//");
        if is_comment {
            self.rest = line.trim_start_matches(|c| c != '\n' && c != '\r');
            self.objects.comments += 1;
        }
        is_comment
    }

    fn expected(&self, wanted: &str) -> Error {
        match self.rest.lines().next() {
            Some(line) => error!("this is not valid JSON: {wanted} should stand at {}", shown(line)),
            None => error!("the file is cut short: {wanted} should follow"),
        }
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

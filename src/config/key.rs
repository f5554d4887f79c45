//! A key, by its name and as the terminal sends it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

const NAMES: [(&str, KeyCode); 16] = [
    ("Enter", KeyCode::Enter),
    ("Space", KeyCode::Char(' ')),
    ("Tab", KeyCode::Tab),
    ("Shift-Tab", KeyCode::BackTab),
    ("Esc", KeyCode::Esc),
    ("Backspace", KeyCode::Backspace),
    ("Delete", KeyCode::Delete),
    ("Insert", KeyCode::Insert),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
];
const PREFIXES: [(&str, KeyModifiers); 2] = [("Ctrl-", KeyModifiers::CONTROL), ("Alt-", KeyModifiers::ALT)];

impl Key {
    /// The character that it types.
    pub fn character(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }
}

impl From<KeyCode> for Key {
    fn from(code: KeyCode) -> Key {
        Key { code, modifiers: KeyModifiers::NONE }
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Key {
        match (event.code, event.modifiers - KeyModifiers::SHIFT) {
            // A line feed: what an Enter typed before the workbench had the terminal has been turned into.
            (KeyCode::Char('j'), KeyModifiers::CONTROL) => KeyCode::Enter.into(),
            (code, modifiers) => Key { code, modifiers },
        }
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Key> {
        if let Some((rest, modifier)) = PREFIXES.iter().find_map(|(text, held)| Some((name.strip_prefix(text)?, *held)))
        {
            let Key { code, modifiers } = rest.parse()?;
            let code = match code {
                // A terminal sends the same byte for Ctrl-D and Ctrl-d.
                KeyCode::Char(letter) if modifier == KeyModifiers::CONTROL => {
                    KeyCode::Char(letter.to_ascii_lowercase())
                }
                code => code,
            };
            return Ok(Key { code, modifiers: modifiers | modifier });
        }
        let code = match (name.parse(), name.strip_prefix('F').and_then(|number| number.parse().ok())) {
            (Ok(character), _) => KeyCode::Char(character),
            (_, Some(number @ 1..=12)) => KeyCode::F(number),
            _ => super::look_up("key", name, NAMES)?,
        };
        Ok(code.into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (prefix, _) in PREFIXES.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            f.write_str(prefix)?;
        }
        match NAMES.iter().find(|(_, code)| *code == self.code) {
            Some((name, _)) => f.write_str(name),
            None => self.code.fmt(f),
        }
    }
}

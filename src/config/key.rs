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
    /// Keys for which terminals send the same byte are one key.
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Key {
        let Some(letter) = code.as_char().filter(|_| modifiers.contains(KeyModifiers::CONTROL)) else {
            return Key { code, modifiers };
        };
        let code = match letter.to_ascii_lowercase() {
            'h' => KeyCode::Backspace,
            'i' => KeyCode::Tab,
            // An Enter typed before the workbench had the terminal has been turned into a line feed.
            'j' | 'm' => KeyCode::Enter,
            '[' => KeyCode::Esc,
            letter => return Key { code: KeyCode::Char(letter), modifiers },
        };
        Key { code, modifiers: modifiers - KeyModifiers::CONTROL }
    }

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
        Key::new(event.code, event.modifiers - KeyModifiers::SHIFT)
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Key> {
        if let Some((rest, modifier)) = PREFIXES.iter().find_map(|(text, held)| Some((name.strip_prefix(text)?, *held)))
        {
            let Key { code, modifiers } = rest.parse()?;
            return Ok(Key::new(code, modifiers | modifier));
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

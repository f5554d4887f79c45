//! Makes any text fit for a terminal: nothing in it acts, and nothing is beyond the terminal's characters.

use std::borrow::Cow;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};
use unicode_width::UnicodeWidthChar;

/// Which characters the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    Unicode,
    Ascii,
}

impl Charset {
    pub fn pick<T>(self, unicode: T, ascii: T) -> T {
        match self {
            Charset::Unicode => unicode,
            Charset::Ascii => ascii,
        }
    }

    pub fn ellipsis(self) -> &'static str {
        self.pick("…", "..")
    }

    /// The text in these characters. ASCII spells symbols out, drops accents, and has `?` for the rest.
    pub fn spell(self, text: &str) -> Cow<'_, str> {
        if self == Charset::Unicode || text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let mut ascii = String::with_capacity(text.len());
        for character in text.chars() {
            match spelling(character) {
                Some(spelling) => ascii.push_str(spelling),
                None => decompose_compatible(character, |part| match spelling(part) {
                    Some(spelling) => ascii.push_str(spelling),
                    None if part.is_ascii() => ascii.push(part),
                    None if is_combining_mark(part) || part.width() == Some(0) => {}
                    None => ascii.push('?'),
                }),
            }
        }
        Cow::Owned(ascii)
    }
}

/// The text with an escape, such as `\n` or `\x1b`, for each character that a terminal would obey instead of showing.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => shown.extend(character.escape_default()),
            _ if character.is_control() => shown.push_str(&format!("\\x{:02x}", u32::from(character))),
            _ if acts(character) => shown.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => shown.push(character),
        }
    }
    shown
}

/// Whether a character controls the terminal, breaks the line or reorders the text around it.
pub(super) fn acts(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The names of the letters from α to ω.
pub(super) const GREEK: [&str; 25] = [
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi",
    "omicron", "pi", "rho", "sigma", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
];

/// ASCII for the characters that decomposition would lose or garble.
fn spelling(character: char) -> Option<&'static str> {
    Some(match character {
        'α'..='ω' => GREEK[character as usize - 'α' as usize],
        'Δ' => "d",
        'Σ' | '∑' => "sum",
        'µ' => "u",
        '²' => "^2",
        '³' => "^3",
        '√' => "sqrt",
        '×' => "x",
        '·' | '•' | '●' => "*",
        '÷' | '⁄' => "/",
        '±' => "+/-",
        '−' | '‐' | '–' | '—' | '─' => "-",
        '│' => "|",
        '≤' => "<=",
        '≥' => ">=",
        '≠' => "!=",
        '≈' => "~",
        '∞' => "Inf",
        '°' => "deg",
        '→' => "->",
        '←' => "<-",
        '↑' => "^",
        '↓' => "v",
        '▸' | '›' => ">",
        '◂' | '‹' => "<",
        '‘' | '’' | '′' => "'",
        '“' | '”' | '„' | '«' | '»' => "\"",
        'ß' => "ss",
        'æ' => "ae",
        'Æ' => "AE",
        'œ' => "oe",
        'Œ' => "OE",
        'ø' => "o",
        'Ø' => "O",
        'ł' => "l",
        'Ł' => "L",
        'đ' | 'ð' => "d",
        'Đ' => "D",
        'ı' => "i",
        '€' => "EUR",
        '£' => "GBP",
        _ => return None,
    })
}

//! How each part of the screen and of a printed report looks.

use crossterm::style::{Attribute, Color, ContentStyle};

use super::{Entries, look_up, parse, read};
use crate::error::Result;
use crate::render::{Ink, Line};

macro_rules! themes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../themes/", $name, ".toml")))),*] };
}

const THEMES: [(&str, &str); 6] = themes!("default", "dark", "light", "high-contrast", "colour-blind", "mono");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Screen,
    Border,
    Focus,
    Cursor,
    Ink(Ink),
}

const SERIES: Part = Part::Ink(Ink::Series(0));
const PARTS: [(&str, Part); 16] = [
    ("screen", Part::Screen),
    ("border", Part::Border),
    ("focus", Part::Focus),
    ("cursor", Part::Cursor),
    ("title", Part::Ink(Ink::Title)),
    ("label", Part::Ink(Ink::Label)),
    ("faint", Part::Ink(Ink::Faint)),
    ("strong", Part::Ink(Ink::Strong)),
    ("accent", Part::Ink(Ink::Accent)),
    ("warning", Part::Ink(Ink::Warning)),
    ("error", Part::Ink(Ink::Error)),
    ("data", Part::Ink(Ink::Data)),
    ("fit", Part::Ink(Ink::Fit)),
    ("band", Part::Ink(Ink::Band)),
    ("extreme", Part::Ink(Ink::Extreme)),
    ("series", SERIES),
];

const ATTRIBUTES: [(&str, Attribute); 5] = [
    ("bold", Attribute::Bold),
    ("dim", Attribute::Dim),
    ("italic", Attribute::Italic),
    ("underline", Attribute::Underlined),
    ("reverse", Attribute::Reverse),
];
/// In the order of their numbers.
const COLOURS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Clone, Default)]
pub struct Theme {
    /// For each of [`PARTS`], the styles that it takes in turn.
    styles: [Vec<ContentStyle>; PARTS.len()],
}

impl Theme {
    pub(super) fn named(name: &str) -> Result<Theme> {
        let mut theme = Theme::default();
        theme.apply(&parse(look_up("theme", name, THEMES)?)?)?;
        Ok(theme)
    }

    pub(super) fn apply(&mut self, entries: &Entries) -> Result<()> {
        for (name, styles) in entries {
            let part = read(name, |name| look_up("part of a theme", name, PARTS.iter().map(|part| part.0).zip(0..)))?;
            self.styles[part] = read(styles, |styles| styles.split(',').map(style).collect())?;
        }
        Ok(())
    }

    pub(super) fn drop_colours(&mut self) {
        for style in self.styles.iter_mut().flatten() {
            *style = ContentStyle { attributes: style.attributes, ..ContentStyle::default() };
        }
    }

    pub fn style(&self, part: Part) -> ContentStyle {
        let (part, turn) = if let Part::Ink(Ink::Series(turn)) = part { (SERIES, turn) } else { (part, 0) };
        let styles = PARTS.iter().position(|known| known.1 == part).map_or(&[][..], |index| &self.styles[index]);
        turn.checked_rem(styles.len()).map(|turn| styles[turn]).unwrap_or_default()
    }

    /// The line with the escape sequences that style it.
    pub fn ansi(&self, line: &Line) -> String {
        line.runs.iter().map(|run| self.style(Part::Ink(run.ink)).apply(&run.text).to_string()).collect()
    }
}

/// Such as `bold white on #203040`.
fn style(text: &str) -> Result<ContentStyle> {
    let (mut style, mut words) = (ContentStyle::default(), text.split_whitespace());
    while let Some(word) = words.next() {
        match ATTRIBUTES.iter().find(|(name, _)| *name == word) {
            Some((_, attribute)) => style.attributes.set(*attribute),
            None if word == "on" => style.background_color = Some(colour(words.next().unwrap_or_default())?),
            None => style.foreground_color = Some(colour(word)?),
        }
    }
    Ok(style)
}

fn colour(word: &str) -> Result<Color> {
    let hex = word.strip_prefix('#').filter(|hex| hex.len() == 6).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    if let Some([_, r, g, b]) = hex.map(u32::to_be_bytes) {
        return Ok(Color::Rgb { r, g, b });
    }
    let (name, first) = word.strip_prefix("bright-").map_or((word, 0), |name| (name, 8));
    word.parse().or_else(|_| look_up("colour", name, COLOURS.into_iter().zip(first..))).map(Color::AnsiValue)
}

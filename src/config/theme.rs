//! How each part of the screen and of a printed report looks.

use std::borrow::Cow;

use crossterm::style::{Attribute, Color, ContentStyle};
use serde::Deserialize;

use super::{Depth, Entries, look_up, parse, read};
use crate::error::Result;
use crate::render::{Ink, Line, Run, Tone};

macro_rules! themes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../themes/", $name, ".toml")))),*] };
}

const THEMES: [(&str, &str); 6] = themes!("default", "dark", "light", "high-contrast", "colour-blind", "mono");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Screen,
    Border,
    Focus,
    Cursor,
    Ink(Ink),
    /// The colours of a map, from low to high; the second for values on both sides of zero.
    Ramp,
    SignedRamp,
}

const SERIES: Element = Element::Ink(Ink::Series(0));
const ELEMENTS: [(&str, Element); 18] = [
    ("screen", Element::Screen),
    ("border", Element::Border),
    ("focus", Element::Focus),
    ("cursor", Element::Cursor),
    ("title", Element::Ink(Ink::Title)),
    ("label", Element::Ink(Ink::Label)),
    ("faint", Element::Ink(Ink::Faint)),
    ("strong", Element::Ink(Ink::Strong)),
    ("accent", Element::Ink(Ink::Accent)),
    ("warning", Element::Ink(Ink::Warning)),
    ("error", Element::Ink(Ink::Error)),
    ("data", Element::Ink(Ink::Data)),
    ("fit", Element::Ink(Ink::Fit)),
    ("band", Element::Ink(Ink::Band)),
    ("extreme", Element::Ink(Ink::Extreme)),
    ("series", SERIES),
    ("ramp", Element::Ramp),
    ("signed_ramp", Element::SignedRamp),
];

const ATTRIBUTES: [(&str, Attribute); 5] = [
    ("bold", Attribute::Bold),
    ("dim", Attribute::Dim),
    ("italic", Attribute::Italic),
    ("underline", Attribute::Underlined),
    ("reverse", Attribute::Reverse),
];
/// The named colours, in the order of their numbers.
const COLOURS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    style: Entries,
    /// The entries for a terminal of 16 colours, where the nearest one is seldom the best.
    basic: Entries,
}

#[derive(Clone, Default)]
pub struct Theme {
    pub depth: Depth,
    /// For each of [`ELEMENTS`], the styles that it takes in turn.
    styles: [Vec<ContentStyle>; ELEMENTS.len()],
}

impl Theme {
    pub fn names() -> [&'static str; THEMES.len()] {
        THEMES.map(|(name, _)| name)
    }

    pub(super) fn named(name: &str, depth: Depth) -> Result<Theme> {
        let file = parse::<File>(look_up("theme", name, THEMES)?)?;
        let mut theme = Theme { depth, ..Theme::default() };
        theme.apply(&file.style)?;
        if depth == Depth::Basic {
            theme.apply(&file.basic)?;
        }
        Ok(theme)
    }

    pub(super) fn apply(&mut self, entries: &Entries) -> Result<()> {
        for (name, styles) in entries {
            let part =
                read(name, |name| look_up("part of a theme", name, ELEMENTS.iter().map(|part| part.0).zip(0..)))?;
            self.styles[part] = read(styles, |styles| styles.split(',').map(|text| style(text, self.depth)).collect())?;
        }
        Ok(())
    }

    pub(super) fn drop_colours(&mut self) {
        for style in self.styles.iter_mut().flatten() {
            *style = ContentStyle { attributes: style.attributes, ..ContentStyle::default() };
        }
    }

    pub fn style(&self, part: Element) -> ContentStyle {
        let (part, turn) = if let Element::Ink(Ink::Series(turn)) = part { (SERIES, turn) } else { (part, 0) };
        let styles = self.styles_of(part);
        turn.checked_rem(styles.len()).map(|turn| styles[turn]).unwrap_or_default()
    }

    fn styles_of(&self, part: Element) -> &[ContentStyle] {
        ELEMENTS.iter().position(|known| known.1 == part).map_or(&[], |index| &self.styles[index])
    }

    fn colour_of(&self, tone: Tone) -> Option<Color> {
        let ramp = self.styles_of(if tone.is_signed { Element::SignedRamp } else { Element::Ramp });
        Some(ramp).filter(|ramp| !ramp.is_empty()).and_then(|ramp| tone.among(ramp).foreground_color)
    }

    /// The text of a run and its style. In colour, the shades of a map give way to half blocks, two to a cell.
    pub fn dress<'a>(&self, run: &'a Run) -> (Cow<'a, str>, ContentStyle) {
        let colours = |foreground_color, background_color| ContentStyle {
            foreground_color,
            background_color,
            ..ContentStyle::default()
        };
        let (block, style) = match run.ink {
            Ink::Toned(tone) => (None, colours(self.colour_of(tone), None)),
            Ink::OnTone(tone) => {
                (None, colours(self.colour_of(tone).map(|ground| self.depth.legible_on(ground)), self.colour_of(tone)))
            }
            Ink::Halves(upper, lower) => match [upper, lower].map(|half| self.colour_of(half?)) {
                [None, None] => (None, colours(None, None)),
                [None, lower] => (Some("▄"), colours(lower, None)),
                [upper, lower] if upper == lower => (Some(" "), colours(None, lower)),
                [upper, lower] => (Some("▀"), colours(upper, lower)),
            },
            ink => (None, self.style(Element::Ink(ink))),
        };
        (block.map_or(run.text.as_str().into(), |block| block.repeat(run.text.chars().count()).into()), style)
    }

    /// The line with the escape sequences that style it.
    pub fn ansi(&self, line: &Line) -> String {
        let runs = line.runs.iter().map(|run| self.dress(run)).map(|(text, style)| style.apply(text).to_string());
        self.depth.spell(&runs.collect::<String>()).into()
    }
}

/// Parses a style such as `bold white on #203040`.
fn style(text: &str, depth: Depth) -> Result<ContentStyle> {
    let mut style = ContentStyle::default();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        match ATTRIBUTES.iter().find(|(name, _)| *name == word) {
            Some((_, attribute)) => style.attributes.set(*attribute),
            None if word == "on" => {
                style.background_color = Some(depth.nearest(colour(words.next().unwrap_or_default())?))
            }
            None => style.foreground_color = Some(depth.nearest(colour(word)?)),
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

//! How each part of the screen and of a printed report looks.

use std::borrow::Cow;

use crossterm::style::{Attribute, Color, ContentStyle};

use super::{Entries, look_up, parse, read};
use crate::error::Result;
use crate::render::{Ink, Line, Run, Tone};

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
    /// The colours of a map, from low to high; the second for values on both sides of zero.
    Ramp,
    SignedRamp,
}

const SERIES: Part = Part::Ink(Ink::Series(0));
const PARTS: [(&str, Part); 18] = [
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
    ("ramp", Part::Ramp),
    ("signed_ramp", Part::SignedRamp),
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

    pub(super) fn keep_to_palette(&mut self) {
        let colours = self
            .styles
            .iter_mut()
            .flatten()
            .flat_map(|style| [&mut style.foreground_color, &mut style.background_color]);
        for colour in colours.flatten().filter(|colour| matches!(colour, Color::Rgb { .. })) {
            *colour = nearest_in_palette(*colour);
        }
    }

    pub fn style(&self, part: Part) -> ContentStyle {
        let (part, turn) = if let Part::Ink(Ink::Series(turn)) = part { (SERIES, turn) } else { (part, 0) };
        let styles = self.styles_of(part);
        turn.checked_rem(styles.len()).map(|turn| styles[turn]).unwrap_or_default()
    }

    fn styles_of(&self, part: Part) -> &[ContentStyle] {
        PARTS.iter().position(|known| known.1 == part).map_or(&[], |index| &self.styles[index])
    }

    fn colour_of(&self, tone: Tone) -> Option<Color> {
        let ramp = self.styles_of(if tone.is_signed { Part::SignedRamp } else { Part::Ramp });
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
            Ink::OnTone(tone) => (None, colours(self.colour_of(tone).map(legible_on), self.colour_of(tone))),
            Ink::Halves(upper, lower) => match [upper, lower].map(|half| self.colour_of(half?)) {
                [None, None] => (None, colours(None, None)),
                [None, lower] => (Some("▄"), colours(lower, None)),
                [upper, lower] if upper == lower => (Some(" "), colours(None, lower)),
                [upper, lower] => (Some("▀"), colours(upper, lower)),
            },
            ink => (None, self.style(Part::Ink(ink))),
        };
        (block.map_or(run.text.as_str().into(), |block| block.repeat(run.text.chars().count()).into()), style)
    }

    /// The line with the escape sequences that style it.
    pub fn ansi(&self, line: &Line) -> String {
        line.runs.iter().map(|run| self.dress(run)).map(|(text, style)| style.apply(text).to_string()).collect()
    }
}

/// Black or white, by the luma of the ground (ITU-R BT.601).
fn legible_on(ground: Color) -> Color {
    const BLACK_AND_WHITE: [u8; 2] = [16, 231];
    let [red, green, blue] = channels(ground).map(f64::from);
    Color::AnsiValue(BLACK_AND_WHITE[usize::from(0.299 * red + 0.587 * green + 0.114 * blue < 125.0)])
}

/// Red, green and blue, in xterm's palette.
fn channels(colour: Color) -> [u8; 3] {
    match colour {
        Color::Rgb { r, g, b } => [r, g, b],
        Color::AnsiValue(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::AnsiValue(cube @ 16..) => {
            [36, 6, 1].map(|step| [0, 95, 135, 175, 215, 255][usize::from((cube - 16) / step % 6)])
        }
        Color::AnsiValue(basic) => [1, 2, 4].map(|bit| if basic & bit == 0 { 0 } else { 230 }),
        _ => [0; 3],
    }
}

/// The first 16 colours are passed over, since each terminal has its own.
fn nearest_in_palette(colour: Color) -> Color {
    let distance = |other: &Color| -> u32 {
        channels(colour).into_iter().zip(channels(*other)).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    (16..=u8::MAX).map(Color::AnsiValue).min_by_key(distance).unwrap_or(colour)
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

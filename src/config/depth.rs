//! How many colours the terminal has, and what becomes of the others.

use std::borrow::Cow;

use crossterm::style::Color;

/// The values of `TERM` that stand for 16 colours or fewer. Most newer terminals have more without saying so.
const BASIC_TERMINALS: [&str; 10] =
    ["xterm", "xterm-color", "screen", "tmux", "linux", "rxvt", "putty", "ansi", "vt100", "vt220"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// The 16 that have names.
    Basic,
    /// xterm's 256.
    Palette,
    #[default]
    True,
}

impl Depth {
    /// tmux converts colours for the terminal outside it. GNU screen 4 misreads 24 bits, yet passes `COLORTERM` on.
    pub(super) fn of_terminal() -> Depth {
        let [term, colorterm, tmux, screen] =
            ["TERM", "COLORTERM", "TMUX", "STY"].map(|name| std::env::var(name).unwrap_or_default());
        if screen.is_empty() && (matches!(&*colorterm, "truecolor" | "24bit") || !tmux.is_empty()) {
            return Depth::True;
        }
        let name = term.strip_prefix("screen.").unwrap_or(&term);
        if BASIC_TERMINALS.contains(&name) || name.ends_with("-16color") { Depth::Basic } else { Depth::Palette }
    }

    /// The nearest that it has. In the palette the first 16 are passed over, since each terminal has its own.
    pub(super) fn nearest(self, colour: Color) -> Color {
        let numbers = match (self, colour) {
            (Depth::Basic, Color::Rgb { .. } | Color::AnsiValue(16..)) => 0..=15,
            (Depth::Palette, Color::Rgb { .. }) => 16..=u8::MAX,
            _ => return colour,
        };
        let distance = |other: &Color| -> u32 {
            channels(colour).into_iter().zip(channels(*other)).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
        };
        numbers.map(Color::AnsiValue).min_by_key(distance).unwrap_or(colour)
    }

    /// Black or white, by the luma of the ground (ITU-R BT.601).
    pub(super) fn legible_on(self, ground: Color) -> Color {
        let black_and_white = if self == Depth::Basic { [0, 15] } else { [16, 231] };
        let [red, green, blue] = channels(ground).map(f64::from);
        Color::AnsiValue(black_and_white[usize::from(0.299 * red + 0.587 * green + 0.114 * blue < 125.0)])
    }

    /// crossterm writes even the first 16 colours as `38;5;n`, which a terminal that has no others reads as "blink".
    pub fn spell(self, text: &str) -> Cow<'_, str> {
        if self != Depth::Basic {
            return text.into();
        }
        let respell = |piece: &str| {
            let (codes, rest) = piece.strip_prefix('[')?.split_once('m')?;
            let codes: Vec<u8> = codes.split(';').map(|code| code.parse().ok()).collect::<Option<_>>()?;
            Some(format!("[{}m{rest}", basic_codes(&codes).join(";")))
        };
        // What stands before the first escape is text, whatever it looks like.
        let pieces = text.split('\x1b').enumerate();
        let pieces = pieces.map(|(index, piece)| respell(piece).filter(|_| index > 0).unwrap_or_else(|| piece.into()));
        pieces.collect::<Vec<_>>().join("\x1b").into()
    }
}

fn basic_codes(codes: &[u8]) -> Vec<String> {
    let (code, rest) = match codes {
        [layer @ (38 | 48), 5, plain @ 0..8, rest @ ..] => (layer - 8 + plain, rest),
        [layer @ (38 | 48), 5, bright @ 8..16, rest @ ..] => (layer + 44 + bright, rest),
        [code, rest @ ..] => (*code, rest),
        [] => return Vec::new(),
    };
    [vec![code.to_string()], basic_codes(rest)].concat()
}

/// Red, green and blue, in xterm's palette.
fn channels(colour: Color) -> [u8; 3] {
    match colour {
        Color::Rgb { r, g, b } => [r, g, b],
        Color::AnsiValue(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::AnsiValue(cube @ 16..) => {
            [36, 6, 1].map(|step| [0, 95, 135, 175, 215, 255][usize::from((cube - 16) / step % 6)])
        }
        Color::AnsiValue(8) => [127; 3],
        Color::AnsiValue(basic) => [1, 2, 4].map(|bit| {
            if basic & bit == 0 {
                0
            } else if basic < 8 {
                205
            } else {
                255
            }
        }),
        _ => [0; 3],
    }
}

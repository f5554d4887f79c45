//! Lines of text whose parts say what they are; a theme decides how each looks.

use std::{fmt, iter, mem};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Charset, visible};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Plain,
    Title,
    /// Column headings, axis labels and the labels of stats.
    Label,
    /// Rules, axes, guides and missing values.
    Faint,
    /// What stands out in a result, such as a small p-value.
    Strong,
    /// Statements, names of models, keys.
    Accent,
    Warning,
    Error,
    Data,
    Fit,
    Band,
    /// An extreme point and its row number.
    Extreme,
    /// One of several groups; themes cycle through their colours.
    Series(usize),
    /// A symbol in the colour of its value.
    Toned(Tone),
    /// Text on the colour of its value.
    OnTone(Tone),
    /// The upper and the lower half of cells of a map. Their text is a shade, for where there is no colour.
    Halves(Option<Tone>, Option<Tone>),
}

/// A position on a sequential or diverging colour scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tone {
    pub level: u8,
    /// Whether the tone is on the diverging colour scale, and not the sequential one.
    pub is_signed: bool,
}

impl Tone {
    /// The item for this tone among `steps`, which run from low to high and must not be empty.
    pub fn among<T: Copy>(self, steps: &[T]) -> T {
        steps[usize::from(self.level) * steps.len() / 256]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub text: String,
    pub ink: Ink,
}

/// A styled line that is safe to print: it holds no control characters. Widths are in the cells of a terminal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub runs: Vec<Run>,
}

impl Line {
    pub fn new(text: impl AsRef<str>, ink: Ink) -> Line {
        Line::default().with(text, ink)
    }

    pub fn blank(width: usize) -> Line {
        Line::default().spaces(width)
    }

    /// Adds `count` spaces on the right.
    pub fn spaces(mut self, count: usize) -> Line {
        match self.runs.last_mut() {
            Some(last) if last.ink == Ink::Plain => last.text.extend(iter::repeat_n(' ', count)),
            _ => self.push_run(Run { text: " ".repeat(count), ink: Ink::Plain }),
        }
        self
    }

    /// The one way in for text, which makes control characters visible.
    pub fn push(&mut self, text: impl AsRef<str>, ink: Ink) {
        self.push_run(Run { text: visible(text.as_ref()), ink });
    }

    pub fn with(mut self, text: impl AsRef<str>, ink: Ink) -> Line {
        self.push(text, ink);
        self
    }

    pub fn append(&mut self, other: Line) {
        other.runs.into_iter().for_each(|run| self.push_run(run));
    }

    pub fn then(mut self, other: Line) -> Line {
        self.append(other);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn width(&self) -> usize {
        self.runs.iter().map(|run| width_of(&run.text)).sum()
    }

    /// The line in the characters of `charset`. Transliterating may change the width, so it comes before any measuring.
    pub fn spell(self, charset: Charset) -> Line {
        match charset {
            Charset::Unicode => self,
            Charset::Ascii => {
                self.runs.iter().fold(Line::default(), |all, run| all.with(charset.spell(&run.text), run.ink))
            }
        }
    }

    /// The line in `charset`, ending in an ellipsis if it was wider than `width`.
    pub fn clip(self, width: usize, charset: Charset) -> Line {
        let line = self.spell(charset);
        if line.width() <= width {
            return line;
        }
        let ellipsis = charset.ellipsis();
        let Some(mut room) = width.checked_sub(ellipsis.width()) else {
            return Line::new(".".repeat(width), Ink::Faint);
        };
        let fitting =
            line.pieces().take_while(|piece| room.checked_sub(piece.0.width()).map(|left| room = left).is_some());
        gather(fitting).with(ellipsis, Ink::Faint)
    }

    /// Adds spaces on the right, up to `width`.
    pub fn pad(self, width: usize) -> Line {
        let spare = width.saturating_sub(self.width());
        self.spaces(spare)
    }

    /// Adds spaces on the left, up to `width`.
    pub fn align_right(self, width: usize) -> Line {
        Line::blank(width.saturating_sub(self.width())).then(self)
    }

    /// Puts `other` in place of the cells from `start` on. A wide character that it cuts becomes a space.
    pub fn overwrite(self, start: usize, other: Line) -> Line {
        let end = start + other.width();
        let mut used = 0;
        let (mut before, mut after) = (Line::default(), Line::default());
        for (text, ink) in self.pieces() {
            if used + text.width() <= start {
                before.push(text, ink);
            } else if used >= end {
                after.push(text, ink);
            }
            used += text.width();
        }
        before.pad(start).then(other).then(after.align_right(used.saturating_sub(end)))
    }

    pub fn trim_end(mut self) -> Line {
        while let Some(mut last) = self.runs.pop() {
            // Spaces on a colour are seen.
            if !matches!(last.ink, Ink::OnTone(_)) {
                last.text.truncate(last.text.trim_end_matches(' ').len());
            }
            if !last.text.is_empty() {
                self.runs.push(last);
                break;
            }
        }
        self
    }

    /// Breaks the line at spaces, and inside a word only if that is wider than `width`.
    pub fn wrap(self, width: usize) -> Vec<Line> {
        if self.width() <= width {
            return vec![self];
        }
        let pieces: Vec<_> = self.pieces().filter(|piece| piece.0.width() <= width).collect();
        let mut lines = Vec::new();
        let mut line = Line::default();
        let mut used = 0;
        for word in pieces.chunk_by(|a, b| a.0 != " " && b.0 != " ") {
            let length: usize = word.iter().map(|piece| piece.0.width()).sum();
            let mut moves_down = used + length > width && length <= width;
            for &(text, ink) in word {
                if mem::take(&mut moves_down) || used + text.width() > width {
                    lines.push(mem::take(&mut line).trim_end());
                    used = 0;
                }
                if text != " " || used > 0 || lines.is_empty() {
                    line.push(text, ink);
                    used += text.width();
                }
            }
        }
        lines.extend((!line.is_empty()).then(|| line.trim_end()));
        lines
    }

    /// Wraps the line to the right of `marker`.
    pub fn hang(self, marker: Line, width: usize) -> Vec<Line> {
        let indent = marker.width();
        if 2 * indent > width {
            return marker.then(self).wrap(width);
        }
        let margins = iter::once(marker).chain(iter::repeat(Line::blank(indent)));
        margins.zip(self.wrap(width - indent)).map(|(margin, line)| margin.then(line)).collect()
    }

    /// Sets items side by side, `gap` apart, on as few lines as hold them.
    pub fn pack(items: impl IntoIterator<Item = Line>, gap: usize, width: usize) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        for item in items {
            match lines.last_mut() {
                Some(line) if line.width() + gap + item.width() <= width => line.append(Line::blank(gap).then(item)),
                _ => lines.extend(item.wrap(width)),
            }
        }
        lines
    }

    fn push_run(&mut self, run: Run) {
        match self.runs.last_mut() {
            _ if run.text.is_empty() => {}
            Some(last) if last.ink == run.ink => last.text.push_str(&run.text),
            _ => self.runs.push(run),
        }
    }

    fn pieces(&self) -> impl Iterator<Item = (&str, Ink)> {
        self.runs.iter().flat_map(|run| clusters(&run.text).map(|cluster| (cluster, run.ink)))
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.runs.iter().try_for_each(|run| f.write_str(&run.text))
    }
}

/// The display width of `text`, in the cells of a terminal.
pub(super) fn width_of(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { clusters(text).map(str::width).sum() }
}

fn gather<'a>(pieces: impl Iterator<Item = (&'a str, Ink)>) -> Line {
    pieces.fold(Line::default(), |line, (text, ink)| line.with(text, ink))
}

/// The grapheme clusters, which are never split: a character with its accents, or an emoji with all its parts.
fn clusters(mut text: &str) -> impl Iterator<Item = &str> {
    const JOINER: char = '\u{200d}';
    let is_skin_tone = |character| matches!(character, '\u{1f3fb}'..='\u{1f3ff}');
    iter::from_fn(move || {
        let mut characters = text.char_indices();
        let (_, mut previous) = characters.next()?;
        let next = characters.find(|&(_, character)| {
            let joined = mem::replace(&mut previous, character) == JOINER && character.width() == Some(2);
            !(joined || is_skin_tone(character) || character.width() == Some(0))
        });
        let (cluster, rest) = text.split_at(next.map_or(text.len(), |(start, _)| start));
        text = rest;
        Some(cluster)
    })
}

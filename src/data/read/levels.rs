//! What is worth saying about a text column: that it is nearly numbers or dates, or that its levels look alike.

use indexmap::IndexMap;
use unicode_normalization::UnicodeNormalization;

use super::cells::{is_marker, shown};
use super::dates::is_date;
use super::numbers::{Mark, parse_number, written};
use crate::data::passes::{tabulate, until_cancelled};
use crate::data::{Labels, Rows};
use crate::error::{counted, listing};
use crate::lang::quote_name;
use crate::progress::Progress;
use crate::report::{Fact, Note};

/// In a column most of whose present cells are numbers, the position of the first that is not.
pub fn stray_cell(labels: &Labels, progress: &Progress) -> Option<usize> {
    stray_among_numbers(labels, progress).map(|(_, strays)| strays.first)
}

/// The note, if any, for the text column `name`. Its message leaves naming the column to the caller.
pub fn remark(name: &str, labels: &Labels, progress: &Progress) -> Option<Note> {
    if let Some((mark, strays)) = stray_among_numbers(labels, progress) {
        let note = strays.note(labels, "number");
        let converts =
            until_cancelled(labels.levels.iter(), progress).all(|level| parse_number(level) == written(level, mark));
        let name = quote_name(name);
        return Some(if converts { note.remedy(format!("mutate({name} = as.numeric({name}))")) } else { note });
    }
    Strays::find(labels, progress, is_date, |_| false)
        .map(|strays| strays.note(labels, "date"))
        .or_else(|| similar(labels))
}

fn stray_among_numbers(labels: &Labels, progress: &Progress) -> Option<(Mark, Strays)> {
    let levels = || until_cancelled(labels.levels.iter(), progress);
    let fitting = |mark| levels().filter(|level| written(level, mark).is_some()).count();
    let has_commas = levels().any(|level| level.contains(','));
    let mark = if has_commas && fitting(Mark::Comma) > fitting(Mark::Point) { Mark::Comma } else { Mark::Point };
    // Accountants' negatives, (12) and 12-, are not read, but they do show what the column is meant to be.
    let in_ledger = |level: &str| {
        let bracketed = level.strip_prefix('(').and_then(|level| level.strip_suffix(')'));
        bracketed.or(level.strip_suffix('-')).is_some_and(|number| written(number, mark).is_some())
    };
    Strays::find(labels, progress, |level| written(level, mark).is_some(), in_ledger).map(|strays| (mark, strays))
}

/// The cells that keep a column from having the type of most of its cells.
struct Strays {
    first: usize,
    count: usize,
}

impl Strays {
    /// Cells that `nearly` fit are strays, but count toward the majority.
    fn find(
        labels: &Labels,
        progress: &Progress,
        fits: impl Fn(&str) -> bool + Sync,
        nearly: impl Fn(&str) -> bool,
    ) -> Option<Strays> {
        let fitting = tabulate(labels.levels.len(), progress, |code| fits(&labels.levels[code])).ok()?;
        if !fitting.contains(&true) {
            return None;
        }
        let is_stray = |code: usize| fitting.get(code) == Some(&false) && !is_marker(&labels.levels[code]);
        let mut fit = 0;
        let mut near = 0;
        let mut count = 0;
        for (code, cells) in labels.counts(&Rows::All(labels.codes.len())).into_iter().enumerate() {
            if fitting[code] {
                fit += cells;
            } else if is_stray(code) {
                count += cells;
                near += if nearly(&labels.levels[code]) { cells } else { 0 };
            }
        }
        if fit == 0 || fit + near <= count - near {
            return None;
        }
        Some(Strays { first: labels.codes.iter().position(|&code| is_stray(code as usize))?, count })
    }

    fn note(&self, labels: &Labels, kind: &str) -> Note {
        let row = self.first + 1;
        let cell = shown(labels.get(self.first).unwrap_or_default());
        let others = match self.count - 1 {
            0 => String::new(),
            more => format!(", like {}", counted(more, "other cell")),
        };
        let message = format!(
            "read as text, since {cell} in row {row} is not a {kind}{others}; if it means missing, read with na = {cell}"
        );
        Fact::StrayText.warning(message)
    }
}

fn similar(labels: &Labels) -> Option<Note> {
    /// With more levels than this a column holds identifiers, in which case and punctuation are meant.
    const MOST_LEVELS: usize = 10_000;
    const MOST_LISTED: usize = 4;
    if labels.levels.len() > MOST_LEVELS {
        return None;
    }
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    for level in labels.levels.iter() {
        groups.entry(normalized(level)).or_default().push(level);
    }
    groups.retain(|normalized, levels| levels.len() > 1 && !normalized.is_empty());
    let sets = groups.values().map(|levels| format!("({})", listing(levels.iter().map(|l| shown(l)), MOST_LISTED)));
    let message = format!("levels that differ only in case or punctuation stay apart: {}", listing(sets, MOST_LISTED));
    (!groups.is_empty()).then(|| Fact::SimilarLevels.warning(message))
}

/// A level without its case and punctuation. Marks that carry meaning stay: those of `A+`, `B-`, `<5`, `-1` and `1.5`.
fn normalized(level: &str) -> String {
    let letters: Vec<char> = level.nfkc().flat_map(char::to_lowercase).collect();
    let matters = |at: usize| {
        let before = at.checked_sub(1).map(|at| letters[at]);
        let after = letters.get(at + 1);
        let in_number = after.is_some_and(char::is_ascii_digit) && before.is_none_or(|c| c.is_ascii_digit());
        match letters[at] {
            '-' => in_number || after.is_none(),
            c => in_number || !(c.is_whitespace() || r#".,;:!?'"`_/\()[]{}‘’“”–—"#.contains(c)),
        }
    };
    (0..letters.len()).filter(|&at| matters(at)).map(|at| letters[at]).collect()
}

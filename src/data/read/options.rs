//! What the user may say about a file, and checking it before any work.

use std::sync::Arc;

use encoding_rs::Encoding;

use super::cells::tidy_heading;
use super::dates::Order;
use super::numbers::{Mark, parse_number};
use crate::data::passes::until_cancelled;
use crate::error::Result;
use crate::progress::Progress;
use crate::{bail, error};

/// Whatever is left out is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub sheet: Option<Sheet>,
    /// Which table of an R workspace.
    pub object: Option<String>,
    pub sep: Option<String>,
    pub decimal: Option<String>,
    /// Lines above the table.
    pub skip: Option<usize>,
    pub header: Option<bool>,
    /// Cells that are missing, besides empty ones and `NA`.
    pub na: Vec<String>,
    pub encoding: Option<String>,
    /// `dmy` or `mdy`.
    pub dates: Option<String>,
    /// The columns that keep their cells as they are spelled.
    pub text: Vec<String>,
    pub sample: Option<Sampling>,
}

/// The same size and seed give the same rows of a table in any format, whether it is one file or many.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub size: usize,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub enum Sheet {
    Name(String),
    Number(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// Columns that begin at these characters of each line, so that cells may be empty or hold spaces.
    Aligned(Vec<usize>),
}

/// [`ReadOptions`], checked.
#[derive(Clone)]
pub struct Settings {
    pub sheet: Option<Sheet>,
    /// Which table of an R workspace.
    pub object: Option<String>,
    pub separator: Option<Separator>,
    pub decimal: Option<Mark>,
    pub skip: Option<usize>,
    pub header: Option<bool>,
    /// What `na =` gives, and then `NA`.
    pub missing: Vec<String>,
    pub encoding: Option<&'static Encoding>,
    pub dates: Option<Order>,
    pub text: Vec<String>,
    /// A handle that only tells whether the reading is cancelled.
    pub progress: Arc<Progress>,
}

impl Settings {
    pub fn new(options: &ReadOptions, progress: &Progress) -> Result<Settings> {
        Ok(Settings {
            sheet: options.sheet.clone(),
            object: options.object.clone(),
            separator: options.sep.as_deref().map(separator).transpose()?,
            decimal: options.decimal.as_deref().map(decimal).transpose()?,
            skip: options.skip,
            header: options.header,
            missing: options.na.iter().map(|text| text.trim().into()).chain(["NA".into()]).collect(),
            encoding: options.encoding.as_deref().map(encoding).transpose()?,
            dates: options.dates.as_deref().map(date_order).transpose()?,
            text: options.text.clone(),
            progress: Arc::new(progress.quiet()),
        })
    }

    /// The cells, cut short once the reading is cancelled.
    pub fn watch<I: Iterator + Clone>(&self, cells: I) -> impl Iterator<Item = I::Item> + Clone {
        until_cancelled(cells, &self.progress)
    }

    /// Whether `text =` may mean the column at `position`, whose name is not settled yet.
    pub fn may_be_text(&self, position: usize, heading: &str) -> bool {
        let heading = tidy_heading(heading).to_lowercase();
        self.text.iter().map(|name| name.to_lowercase()).any(|name| match heading.as_str() {
            "" => name.starts_with(&format!("v{}", position + 1)) || (position == 0 && name.starts_with("row_name")),
            heading => name.strip_prefix(heading).is_some_and(|copy| copy.is_empty() || copy.starts_with('.')),
        })
    }

    /// Whether `cell` is missing in a column of any type.
    pub fn is_missing(&self, cell: &str) -> bool {
        // Cells are short, and most differ from these at once: a call to compare them would cost more.
        cell.is_empty() || self.missing.iter().any(|missing| missing.bytes().eq(cell.bytes()))
    }

    /// Whether `cell` is missing in a format that has its own mark for that, so that `NA` is a text.
    pub fn is_declared_missing(&self, cell: &str) -> bool {
        cell.is_empty() || self.missing.iter().rev().skip(1).any(|missing| missing == cell)
    }

    /// Lets `na = "-99"` stand for `-99.0` too.
    pub fn drop_missing_codes(&self, numbers: &mut [f64]) {
        for code in self.missing.iter().filter_map(|text| parse_number(text)) {
            numbers.iter_mut().filter(|value| **value == code).for_each(|value| *value = f64::NAN);
        }
    }
}

fn separator(text: &str) -> Result<Separator> {
    match text.as_bytes() {
        b"" | b" " => Ok(Separator::Spaces),
        b"\\t" | b"tab" => Ok(Separator::Byte(b'\t')),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => Ok(Separator::Byte(byte)),
        _ => Err(error!("`sep` cannot be {text:?}").hint(r#"give one ASCII mark such as ";", or "\t", or " ""#)),
    }
}

fn decimal(text: &str) -> Result<Mark> {
    match text {
        "." => Ok(Mark::Point),
        "," => Ok(Mark::Comma),
        _ => bail!(r#"`decimal` must be "." or ",", not {text:?}"#),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        error!("there is no encoding {label:?}")
            .hint(r#"common ones are "utf-8", "windows-1252", "latin1", "macintosh", "utf-16le", "shift_jis", "gbk""#)
    })
}

fn date_order(text: &str) -> Result<Order> {
    match text {
        "dmy" => Ok(Order::DayFirst),
        "mdy" => Ok(Order::MonthFirst),
        _ => bail!(r#"`dates` must be "dmy" or "mdy", not {text:?}"#),
    }
}

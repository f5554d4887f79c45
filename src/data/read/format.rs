//! Which format a file has. Its first bytes decide; its extension only raises an expectation.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::options::Settings;
use super::source::Source;
use crate::error::{Error, Result};
use crate::report::Note;
use crate::{bail, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Workbook,
    Parquet,
    Arrow,
    Rds,
    /// R's `.rda` and `.RData`.
    Workspace,
    Stata,
}

impl Format {
    pub fn of(source: &Source, name: &str) -> Result<Format> {
        const INSPECTED: usize = 1024;
        const SAVE_RDS: &str = "save the table with saveRDS(), at its default settings";
        let refuse = |what: &str, hint: &str| Err(error!("this is {what}, which cannot be read").hint(hint));
        let head = source.read(0..INSPECTED)?;
        let promised = Format::promised_by(name);
        // A column may well be called PAR1.
        let is_binary = head.iter().any(|byte| matches!(byte, 0..=8 | 14..=31));
        match head[..] {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Ok(Format::Workbook),
            [b'P', b'A', b'R', b'1', ..] if is_binary => Ok(Format::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => Ok(Format::Arrow),
            [b'X', b'\n', 0, 0, 0, 2 | 3, ..] => Ok(Format::Rds),
            [102..=115, 0..=2, 1, _, ..] => Ok(Format::Stata),
            _ if head.starts_with(b"<stata_dta>") => Ok(Format::Stata),
            [b'A' | b'B', b'\n', ..] if promised == Some(Format::Rds) => {
                refuse("an R data file saved as text", SAVE_RDS)
            }
            [b'R', b'D', b'X', b'2' | b'3', b'\n', b'X', b'\n', ..] => Ok(Format::Workspace),
            [b'R', b'D', b'A' | b'B', b'2' | b'3', b'\n', ..] => refuse("an R workspace saved as text", SAVE_RDS),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => refuse("a file packed by zstd", "unpack it first"),
            [b'F', b'E', b'A', b'1', ..] if is_binary => refuse("Feather version 1", "save it as version 2"),
            [b'$', b'F', b'L', b'2' | b'3', ..] if is_binary => refuse("an SPSS file", "save it as .dta or .csv"),
            _ => Format::of_text(&head, promised),
        }
    }

    fn of_text(head: &[u8], promised: Option<Format>) -> Result<Format> {
        let encoding = Encoding::for_bom(head).map_or(UTF_8, |(encoding, _)| encoding);
        let text = encoding.decode(head).0.split_whitespace().collect::<String>().to_lowercase();
        let opens_with = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
        if opens_with(&["<!doctype", "<html", "<?xml", "<table"]) {
            let error = error!("this is a web page or XML, not a table that can be read");
            return Err(error.hint("if a spreadsheet opens it, save it from there as .xlsx"));
        }
        let is_json = opens_with(&["{\"", "{}", "[{"]) || (promised == Some(Format::Json) && text.contains('{'));
        Ok(if is_json { Format::Json } else { Format::Text })
    }

    /// Names such as `.txt` and `.dat` promise nothing.
    pub fn promised_by(name: &str) -> Option<Format> {
        let name = name.to_lowercase();
        let name = [".gz", ".bz2", ".xz"].iter().fold(&name[..], |name, packing| name.trim_end_matches(packing));
        Some(match Path::new(name).extension()?.to_str()? {
            "csv" | "tsv" => Format::Text,
            "jsonl" | "ndjson" | "json" => Format::Json,
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Format::Workbook,
            "parquet" | "pq" => Format::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Format::Arrow,
            "rds" => Format::Rds,
            "rda" | "rdata" => Format::Workspace,
            "dta" => Format::Stata,
            _ => return None,
        })
    }

    fn phrase(self) -> &'static str {
        match self {
            Format::Text => "a text file",
            Format::Json => "a JSON file",
            Format::Workbook => "a workbook",
            Format::Parquet => "a Parquet file",
            Format::Arrow => "an Arrow file",
            Format::Rds => "an R data file",
            Format::Workspace => "an R workspace",
            Format::Stata => "a Stata file",
        }
    }

    /// Fails on an argument that would have no effect.
    pub fn check(self, settings: &Settings) -> Result<()> {
        use Format::{Json, Rds, Stata, Text, Workbook, Workspace};
        let arguments: [(&str, bool, &[Format]); 8] = [
            ("object", settings.object.is_some(), &[Workspace]),
            ("sheet", settings.sheet.is_some(), &[Workbook]),
            ("sep", settings.separator.is_some(), &[Text]),
            ("skip", settings.skip.is_some(), &[Text, Workbook]),
            ("header", settings.header.is_some(), &[Text, Workbook]),
            ("decimal", settings.decimal.is_some(), &[Text, Workbook, Json]),
            ("dates", settings.dates.is_some(), &[Text, Workbook, Json]),
            ("encoding", settings.encoding.is_some(), &[Text, Json, Rds, Workspace, Stata]),
        ];
        match arguments.iter().find(|(_, is_given, formats)| *is_given && !formats.contains(&self)) {
            Some((name, ..)) => bail!("`{name} =` does not apply to {}", self.phrase()),
            None => Ok(()),
        }
    }

    pub fn read_instead_of(self, promised: Format) -> Note {
        Note::info("format", format!("read as {}, although it is named like {}", self.phrase(), promised.phrase()))
    }

    /// The error for a file that has this format's extension, but neither its signature nor a table in text.
    pub fn missing(self) -> Error {
        error!("this is not {}, or its start is damaged", self.phrase()).hint("copy or save it again")
    }
}

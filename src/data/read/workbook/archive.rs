//! What a workbook's zip archive holds that calamine does not look at.

use std::borrow::Cow;
use std::io::{self, BufReader, Cursor, Read, Write};

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::data::read::guard::damaged;
use crate::error::Result;
use crate::progress::Progress;

/// The part of an OpenDocument file that holds its sheets.
pub const ODS_CONTENT: &str = "content.xml";

pub struct Archive<'a> {
    bytes: &'a [u8],
    zip: ZipArchive<Cursor<&'a [u8]>>,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Archive<'a>> {
        Ok(Archive { bytes, zip: ZipArchive::new(Cursor::new(bytes)).map_err(damaged)? })
    }

    /// The name of the first part for which `test` holds.
    pub fn find(&self, test: impl Fn(&str) -> bool) -> Option<String> {
        self.zip.file_names().flatten().find(|name| test(name)).map(Cow::into_owned)
    }

    /// Reads every part to its end, where its checksum is compared. calamine stops at the last tag that it needs, so a
    /// damaged sheet could give other numbers with no error.
    pub fn verify(&mut self, progress: &Progress) -> Result<()> {
        const BLOCK: u64 = 1 << 20;
        for index in 0..self.zip.len() {
            let mut part = self.zip.by_index(index).map_err(damaged)?;
            let name = part.name().map_err(damaged)?.into_owned();
            let fails = |_| damaged(format!("its part {name} fails its checksum"));
            while io::copy(&mut part.by_ref().take(BLOCK), &mut io::sink()).map_err(fails)? > 0 {
                progress.check()?;
            }
        }
        Ok(())
    }

    /// The archive, with the `mimetype` that an OpenDocument file may lack and calamine requires.
    pub fn with_mimetype(self) -> Result<Cow<'a, [u8]>> {
        if self.find(|name| name == ODS_CONTENT).is_none() || self.find(|name| name == "mimetype").is_some() {
            return Ok(self.bytes.into());
        }
        let completed = || -> ZipResult<Vec<u8>> {
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            writer.start_file("mimetype", SimpleFileOptions::default())?;
            writer.write_all(b"application/vnd.oasis.opendocument.spreadsheet")?;
            writer.merge_archive(self.zip)?;
            Ok(writer.finish()?.into_inner())
        };
        completed().map(Cow::Owned).map_err(damaged)
    }

    /// Whether an Excel workbook asks for all its formulas to be calculated when it is opened.
    pub fn asks_for_calculation(&mut self, progress: &Progress) -> Result<bool> {
        let Some(part) = self.find(|name| name.ends_with("workbook.xml")) else { return Ok(false) };
        let mut is_asked = false;
        self.visit_tags(&part, progress, |tag| {
            is_asked |= matches!(attribute(tag, "fullCalcOnLoad").as_deref(), Some("1" | "true"));
        })?;
        Ok(is_asked)
    }

    /// The merged cells of a sheet of an OpenDocument file.
    pub fn merged_cells(&mut self, sheet: &str, progress: &Progress) -> Result<Vec<Dimensions>> {
        let mut merged = Vec::new();
        let mut is_in_sheet = false;
        let mut row = 0_u32;
        let mut next_row = 0_u32;
        let mut column = 0_u32;
        self.visit_tags(ODS_CONTENT, progress, |tag| {
            let count = |name| attribute(tag, name).and_then(|count| count.parse::<u32>().ok()).unwrap_or(1).max(1);
            match tag.local_name().into_inner() {
                "table" => {
                    is_in_sheet = attribute(tag, "table:name").as_deref() == Some(sheet);
                    next_row = 0;
                }
                "table-row" if is_in_sheet => {
                    (row, column) = (next_row, 0);
                    next_row = row.saturating_add(count("table:number-rows-repeated"));
                }
                "table-cell" | "covered-table-cell" if is_in_sheet => {
                    let last_row = row.saturating_add(count("table:number-rows-spanned") - 1);
                    let last_column = column.saturating_add(count("table:number-columns-spanned") - 1);
                    if (last_row, last_column) != (row, column) {
                        merged.push(Dimensions { start: (row, column), end: (last_row, last_column) });
                    }
                    column = column.saturating_add(count("table:number-columns-repeated"));
                }
                _ => {}
            }
        })?;
        Ok(merged)
    }

    /// Calls `visit` on each opening tag of an XML part.
    fn visit_tags(&mut self, part: &str, progress: &Progress, mut visit: impl FnMut(&BytesStart)) -> Result<()> {
        let mut reader = Reader::from_reader(BufReader::new(self.zip.by_name(part).map_err(damaged)?));
        reader.config_mut().check_end_names = false;
        let mut buffer = Vec::new();
        loop {
            match reader.read_event_into(&mut buffer).map_err(damaged)? {
                Event::Start(tag) | Event::Empty(tag) => visit(&tag),
                Event::Eof => return Ok(()),
                _ => progress.check()?,
            }
            buffer.clear();
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    attribute.normalized_value(XmlVersion::Implicit1_0).ok().map(Cow::into_owned)
}

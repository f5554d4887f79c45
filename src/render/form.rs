//! The forms in which people read a report away from the terminal, alone or in a document of many.

use std::io::Write;

use super::{html, latex, markdown};
use crate::error::Result;
use crate::progress::Progress;
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Markdown,
    Latex,
    Html,
}

impl Form {
    /// What stands before the first report of a file.
    pub fn opening(self, title: &str) -> String {
        match self {
            Form::Markdown => String::new(),
            Form::Latex => latex::OPENING.into(),
            Form::Html => html::opening(title),
        }
    }

    /// What stands after the last report of a file.
    pub fn closing(self) -> &'static str {
        match self {
            Form::Markdown => "",
            Form::Latex => latex::CLOSING,
            Form::Html => html::CLOSING,
        }
    }

    /// A report with every row. Its figure is drawn only if it has no table to show, so that a table can be copied whole.
    pub fn write(self, out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
        let mut report = report.in_full(progress)?;
        if report.shown_tables().next().is_some() {
            report.figure = None;
        }
        self.write_as_shown(out, &report, progress)
    }

    /// A whole file of statements, each with its report as the terminal showed it. The file is HTML, or else Markdown.
    pub fn write_document(
        self,
        out: &mut dyn Write,
        title: &str,
        entries: impl Iterator<Item = (String, Report)>,
        progress: &Progress,
    ) -> Result<()> {
        let [heading, quote]: [fn(&str) -> String; 2] = match self {
            Form::Html => [html::heading, html::statement],
            _ => [markdown::heading, markdown::statement],
        };
        write!(out, "{}{}", self.opening(title), heading(title))?;
        for (statement, report) in entries {
            write!(out, "{}", quote(&statement))?;
            self.write_as_shown(out, &report, &progress.quiet())?;
            progress.advance(1)?;
        }
        Ok(write!(out, "{}", self.closing())?)
    }

    fn write_as_shown(self, out: &mut dyn Write, report: &Report, progress: &Progress) -> Result<()> {
        match self {
            Form::Markdown => markdown::write(out, report, progress),
            Form::Latex => latex::write(out, report, progress),
            Form::Html => html::write(out, report, progress),
        }
    }
}

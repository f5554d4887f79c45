//! Reports to standard output and errors to standard error, in colour where that is a terminal.

use std::io::{BufWriter, IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;

use crossterm::terminal::window_size;

use super::args::{Flags, Format};
use crate::config::Config;
use crate::engine::Outcome;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::render::{self, Charset, Form, Line};
use crate::report::{Field, Note, Report};

/// For output that is not a terminal, and the most that a terminal is given: wider plots read no better.
const USUAL_WIDTH: u16 = 100;
const MOST_WIDTH: u16 = 140;

pub struct Printer {
    format: Format,
    width: usize,
    charset: Charset,
    config: Config,
    has_printed: bool,
}

impl Printer {
    pub fn new(flags: &Flags, config: Config) -> Printer {
        // A terminal that does not know its size says 0.
        let columns = || stdout().is_terminal().then(window_size)?.ok().map(|size| size.columns).filter(|&own| own > 0);
        let terminal = || columns().map(|columns| columns.clamp(20, MOST_WIDTH));
        let width = flags.width.or_else(terminal).unwrap_or(USUAL_WIDTH).into();
        Printer { format: flags.format, width, charset: flags.charset(), config, has_printed: false }
    }

    pub fn report(&mut self, typed: &str, outcome: &Outcome, mut report: Report, progress: &Progress) -> Result<()> {
        let mut out = BufWriter::new(stdout().lock());
        if let Some(name) = outcome.statement.name.as_ref().filter(|_| outcome.item.object.is_fit()) {
            report.title = format!("{name} = {}", report.title);
        }
        let gap = self.has_printed.then(Line::default);
        match self.format {
            _ if let Some(form) = self.format.form() => {
                if !std::mem::replace(&mut self.has_printed, true) {
                    write!(out, "{}", form.opening(typed))?;
                }
                form.write(&mut out, &report, progress)?;
            }
            Format::Json => render::json::write(&mut out, typed, &report, progress)?,
            Format::Csv => {
                self.notes(&report.in_full(progress)?.notes);
                let Some(table) = render::csv::table_of(&report) else { return Ok(()) };
                self.write(&mut out, gap, false)?;
                write_csv(&mut out, table.in_full(progress)?, progress)?;
            }
            _ => {
                let lines = gap.into_iter().chain(render::text::report(&report, self.width, self.charset, progress)?);
                self.write(&mut out, lines, stdout().is_terminal())?;
            }
        }
        self.has_printed = true;
        Ok(out.flush()?)
    }

    /// What `write("-")` sends, which is CSV whatever the format of the reports.
    pub fn table(&mut self, table: &[Field], progress: &Progress) -> Result<()> {
        let mut out = BufWriter::new(stdout().lock());
        if matches!(self.format, Format::Text | Format::Csv) {
            let gap = std::mem::replace(&mut self.has_printed, true).then(Line::default);
            self.write(&mut out, gap, false)?;
        }
        write_csv(&mut out, table, progress)?;
        Ok(out.flush()?)
    }

    /// Closes the document that the reports stand in, if they do.
    pub fn finish(&self) -> Result<()> {
        let closing = self.format.form().filter(|_| self.has_printed).map_or("", Form::closing);
        Ok(write!(stdout(), "{closing}")?)
    }

    /// For notes that have no report to stand in.
    pub fn notes(&self, notes: &[Note]) {
        self.tell(|width| render::text::notes(notes, width, self.charset));
    }

    pub fn error(&self, error: &Error, statement: &str) {
        self.tell(|width| render::text::error(error, statement, width, self.charset));
    }

    fn tell(&self, lines: impl FnOnce(usize) -> Vec<Line>) {
        // A program that reads a message wants it on one line.
        let width = if stderr().is_terminal() { self.width } else { usize::from(u16::MAX) };
        self.write(&mut stderr(), lines(width), stderr().is_terminal()).ok(); // There is nowhere left to report a failure.
    }

    fn write(
        &self,
        out: &mut impl Write,
        lines: impl IntoIterator<Item = Line>,
        in_colour: bool,
    ) -> std::io::Result<()> {
        let text = |line: Line| if in_colour { self.config.theme.ansi(&line) } else { line.to_string() };
        lines.into_iter().try_for_each(|line| writeln!(out, "{}", text(line).trim_end()))
    }
}

fn write_csv(out: &mut impl Write, table: &[Field], progress: &Progress) -> Result<()> {
    let write = if stdout().is_terminal() { render::csv::write_visibly } else { render::csv::write };
    write(out, table, b',', progress)
}

/// An error that belongs to no statement.
pub fn complain(error: &Error, charset: Charset, status: ExitCode) -> ExitCode {
    for line in render::text::error(error, "", usize::from(u16::MAX), charset) {
        writeln!(stderr(), "{line}").ok();
    }
    status
}

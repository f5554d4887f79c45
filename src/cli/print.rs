//! Reports to standard output and errors to standard error, in colour where that is a terminal.

use std::io::{BufWriter, IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;

use super::args::{Flags, Format};
use crate::config::Config;
use crate::engine::{Object, Outcome};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::render::{self, Charset, Line};
use crate::report::Report;

/// For output that is not a terminal, and the most that a terminal is given: wider plots read no better.
const USUAL_WIDTH: u16 = 100;
const MOST_WIDTH: u16 = 140;

pub struct Printer {
    format: Format,
    width: usize,
    charset: Charset,
    config: Config,
}

impl Printer {
    pub fn new(flags: &Flags, config: Config) -> Printer {
        let terminal =
            || stdout().is_terminal().then(crossterm::terminal::size)?.ok().map(|size| size.0.clamp(20, MOST_WIDTH));
        let width = flags.width.or_else(terminal).unwrap_or(USUAL_WIDTH).into();
        Printer { format: flags.format, width, charset: flags.charset(), config }
    }

    pub fn report(
        &self,
        typed: &str,
        outcome: &Outcome,
        mut report: Report,
        is_first: bool,
        progress: &Progress,
    ) -> Result<()> {
        let mut out = BufWriter::new(stdout().lock());
        match self.format {
            Format::Json => render::json::write(&mut out, typed, &report, progress)?,
            Format::Text => {
                if let (Object::Model(_) | Object::Group(_), Some(name)) =
                    (&outcome.item.object, &outcome.statement.name)
                {
                    report.title = format!("{name} = {}", report.title);
                }
                let gap = (!is_first).then(Line::default);
                let lines = gap.into_iter().chain(render::text::report(&report, self.width, self.charset, progress)?);
                self.write(&mut out, lines, stdout().is_terminal())?;
            }
        }
        Ok(out.flush()?)
    }

    pub fn error(&self, error: &Error, statement: &str) {
        // A program that reads the message wants it on one line.
        let width = if stderr().is_terminal() { self.width } else { usize::from(u16::MAX) };
        let lines = render::text::error(error, statement, width, self.charset);
        self.write(&mut stderr(), lines, stderr().is_terminal()).ok(); // There is nowhere left to report a failure.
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

/// An error that belongs to no statement.
pub fn complain(error: &Error, charset: Charset, status: ExitCode) -> ExitCode {
    for line in render::text::error(error, "", usize::from(u16::MAX), charset) {
        writeln!(stderr(), "{line}").ok();
    }
    status
}

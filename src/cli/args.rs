//! The flags.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, ValueEnum, ValueHint};
use clap_complete::Shell;

use crate::config::Theme;
use crate::engine::is_session_name;
use crate::lang::{Expr, Node, Op, Statement, parse_expr};
use crate::render::{Charset, Form};

/// A keyboard-driven terminal workbench for regression.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Flags {
    /// A data file, a saved session, the name of a bundled dataset, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: Option<String>,

    /// Statements to run and print, instead of opening the workbench
    #[arg(value_name = "STATEMENT")]
    pub statements: Vec<String>,

    /// Run the statements, then stay in the workbench
    #[arg(short, long)]
    pub interactive: bool,

    /// Run a script: a statement per line, with # comments
    #[arg(long, value_name = "PATH")]
    pub script: Option<PathBuf>,

    /// Print only the last report, without plots; warnings go to standard error
    #[arg(short, long, conflicts_with = "interactive")]
    pub quiet: bool,

    /// Store a number or a text under a name, before the script and the statements run
    #[arg(long, value_name = "NAME=VALUE", value_hint = ValueHint::Other, value_parser = setting)]
    pub set: Vec<String>,

    /// Bring back the latest work in this folder, or number N of --journals, in place of FILE
    #[arg(long, value_name = "N", value_hint = ValueHint::Other, num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub resume: Option<usize>,

    /// List the work in this folder that --resume can bring back
    #[arg(long, exclusive = true)]
    pub journals: bool,

    /// Keep no journal of the work, and no history of the prompt
    #[arg(long)]
    pub no_journal: bool,

    /// How reports are printed
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,

    /// Use only ASCII characters
    #[arg(long)]
    ascii: bool,

    /// The width of printed reports [default: the terminal's]
    #[arg(long, value_name = "N", value_hint = ValueHint::Other, value_parser = clap::value_parser!(u16).range(20..=1000))]
    pub width: Option<u16>,

    /// The colours of the workbench and of printed reports
    #[arg(long, value_name = "NAME", value_parser = Theme::names())]
    pub theme: Option<String>,

    /// The configuration [default: $XDG_CONFIG_HOME/yhat/config.toml]
    #[arg(long, value_name = "PATH")]
    pub config: Option<PathBuf>,

    /// How many cores to use [default: all]
    #[arg(long, value_name = "N", value_hint = ValueHint::Other, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<Shell>,

    /// Print the man page
    #[arg(long, exclusive = true)]
    man: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    /// A line for each statement
    Json,
    /// The first table of each report; notes go to standard error
    Csv,
    Markdown,
    Latex,
    Html,
}

impl Format {
    pub fn form(self) -> Option<Form> {
        match self {
            Format::Markdown => Some(Form::Markdown),
            Format::Latex => Some(Form::Latex),
            Format::Html => Some(Form::Html),
            Format::Text | Format::Json | Format::Csv => None,
        }
    }
}

/// The statement that `--set` stands for. A value is text, unless it is written as a constant or a `c()` of them.
fn setting(given: &str) -> Result<String, String> {
    let (name, value) = given.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write NAME=VALUE")?;
    let is_constant = |item: &Expr| match &item.node {
        Node::Unary(Op::Subtract, size) => matches!(size.node, Node::Number(_)),
        node => matches!(node, Node::Number(_) | Node::Text(_) | Node::Logical(_) | Node::Missing),
    };
    // Only a code starts with a zero or ends in a letter, and its spelling matters.
    let is_code = matches!(value.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'0'..=b'9', .., b'L']) || value.contains('#');
    let constant = parse_expr(value).ok().filter(|expr| !is_code && expr.items().into_iter().all(is_constant));
    Ok(Statement { name: Some(name.trim().into()), expr: constant.unwrap_or(Expr::text(value)) }.to_string())
}

const EXAMPLES: &str = "Examples:
  yhat severity                      open a bundled dataset in the workbench
  yhat trial.csv 'yield ~ nitrogen'  print a linear fit
  yhat severity 'help()'             list the verbs";

impl Flags {
    /// Ends the process if they are misused.
    pub fn read() -> Flags {
        let mut flags = Flags::parse();
        if let Some(first) = flags.file.take_if(|_| flags.resume.is_some()) {
            if Path::new(&first).is_file() {
                let misuse = "--resume opens the data that the work began with, so it takes no file";
                Flags::command().error(clap::error::ErrorKind::ArgumentConflict, misuse).exit();
            }
            flags.statements.insert(0, first);
        }
        flags
    }

    /// The completion script or the man page, if one was asked for.
    pub fn generated(&self) -> Option<String> {
        let mut text = Vec::new();
        match self.completions {
            Some(shell) => clap_complete::generate(shell, &mut Flags::command(), env!("CARGO_PKG_NAME"), &mut text),
            None if self.man => clap_mangen::Man::new(Flags::command()).render(&mut text).ok()?,
            None => return None,
        }
        // With two colons, zsh takes all that follows the file for statements, and completes no flag there.
        Some(String::from_utf8_lossy(&text).replace("'*::statements", "'*:statements"))
    }

    /// The file, if it is a saved session.
    pub fn session(&self) -> Option<&str> {
        self.file.as_deref().filter(|file| is_session_name(file))
    }

    /// The first locale variable that is set decides, as POSIX has it.
    pub fn charset(&self) -> Charset {
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .into_iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|v| !v.is_empty());
        let is_utf8 = locale.is_some_and(|locale| locale.to_lowercase().replace('-', "").contains("utf8"));
        if is_utf8 && !self.ascii { Charset::Unicode } else { Charset::Ascii }
    }
}

//! A keyboard-driven terminal workbench for regression. `docs/architecture.md` maps the code.
//!
//! The library runs the same statements as the command line. A [`Workspace`] never changes: each statement gives an
//! [`Outcome`] with a new one, and a [`Report`] that can be read or written.
//!
//! ```
//! use yhat::{Progress, Workspace};
//!
//! let progress = Progress::default();
//! let opened = Workspace::default().run("dataset(\"cars\")", &progress)?;
//! let fitted = opened.workspace.run("lm(dist ~ speed)", &progress)?;
//!
//! let sigma = fitted.report().stat_named("sigma").map(|stat| stat.value.number());
//! assert!(sigma.is_some_and(|sigma| (sigma - 15.37959).abs() < 1e-5));
//!
//! let mut text = Vec::new();
//! yhat::write_text(&mut text, fitted.report(), &progress)?;
//! assert!(String::from_utf8_lossy(&text).contains("speed"));
//! # Ok::<(), yhat::Error>(())
//! ```

mod analysis;
mod cli;
mod config;
mod data;
mod design;
mod engine;
mod error;
mod geo;
mod lang;
mod model;
mod num;
mod progress;
mod render;
mod report;
mod tui;

pub use cli::main;
pub use engine::{Outcome, Workspace};
pub use error::{Error, ErrorKind, Result, Span};
pub use progress::Progress;
pub use render::json::write as write_json;
pub use render::text::write as write_text;
pub use report::{Cell, Cells, Field, Note, Report, Stat, Table};

/// What the project's own tests and benchmarks need beyond the API. Any release may change it.
#[doc(hidden)]
pub mod testing {
    pub use super::analysis::plots::PLOT_NAMES;
    pub use super::config::{Config, Theme};
    pub use super::data::read::{ReadOptions, Reading, bytes as read_bytes, file as read_file, sheet_names};
    pub use super::engine::offered_statements;
    pub use super::engine::{Script, ScriptStep, StateFolder, Takes, Topic, Verb, opening_statement, verbs};
    pub use super::lang::{number_text, parse_expr, parse_statement, quote_text};
    pub use super::render::Charset;
    pub use super::render::csv::write as write_csv;
    pub use super::tui::{Start, TestScreen};
}

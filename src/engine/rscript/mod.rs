//! The journal as a script for R, with which a colleague can check the analysis.
//!
//! Each version of the data gets a variable of its own, so a model keeps the data that it was fitted on. Row names hold
//! the numbers of the rows. Tables say how verbs, fits and functions are repeated: `data::STEPS`, `fits::KINDS`,
//! `fits::SELECTIONS` and `expr::FUNCTIONS`.

mod data;
mod expr;
mod fits;
mod frames;
mod read;

use std::collections::HashSet;
use std::sync::Arc;

use super::args::Args;
use super::results::verb_of;
use super::{Object, Record, Workspace};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::{Expr, Statement, parse_statement};
use crate::progress::Progress;
use crate::render::visible;
use crate::report::Note;

const OPENING: &str = "\
# An analysis made with yhat, repeated in R. Run it with Rscript, from the folder in which the analysis was made.
# Each statement stands in a comment after `>`. R repeats the data steps, the fits and the selections.
# Row names are the numbers by which yhat knows the rows.
";

/// Functions for what yhat does differently, a blank line apart. Each uses only those above it.
const HELPERS: &str = include_str!("helpers.R");

/// The package that is attached for each function.
const PACKAGES: [(&str, &str); 8] = [
    ("ns", "splines"),
    ("glm.nb", "MASS"),
    ("lm.ridge", "MASS"),
    ("brglmFit", "brglm2"),
    ("lmer", "lmerTest"),
    ("glmer", "lme4"),
    ("glmer.nb", "lme4"),
    ("gls", "nlme"),
];

struct Script<'a> {
    lines: Vec<String>,
    /// The datasets that R has by now, each with its variable.
    frames: Vec<(Arc<Dataset>, String)>,
    /// The names of the single models that R has by now.
    models: HashSet<String>,
    /// Names that a new variable must not have.
    taken: HashSet<String>,
    progress: &'a Progress,
}

/// The script, and a note for each statement that should have been repeated and is not.
pub fn r_script(workspace: &Workspace, progress: &Progress) -> Result<(String, Vec<Note>)> {
    let history = workspace.history().map(|(text, record)| Ok((parse_statement(text)?, record)));
    let history: Vec<(Statement, &Record)> = history.collect::<Result<_>>()?;
    let taken = history.iter().flat_map(|(statement, record)| match &record.item.object {
        Object::Data(data) => data.names().map(String::from).collect(),
        _ => Vec::from_iter(statement.name.clone()),
    });
    let mut script =
        Script { lines: Vec::new(), frames: Vec::new(), models: HashSet::new(), taken: taken.collect(), progress };
    let mut notes = Vec::new();
    progress.stage("writing the script", history.len());
    for (statement, record) in &history {
        script.lines.extend([String::new(), format!("# > {statement}")]);
        let (lines, frames) = (script.lines.len(), script.frames.len());
        if let Err(error) = script.repeat(statement, record) {
            script.lines.truncate(lines);
            script.frames.truncate(frames);
            script.lines.push(format!("# Not repeated: {error}"));
            statement.name.iter().for_each(|name| _ = script.models.remove(name));
            notes.push(Note::warning("not_repeated", format!("{statement} is only a comment: {error}")));
        }
        progress.advance(1)?;
    }
    Ok((script.finish(), notes))
}

impl Script<'_> {
    fn repeat(&mut self, Statement { name, expr }: &Statement, Record { before, item }: &Record) -> Result<()> {
        let verb = verb_of(expr);
        let args = verb.map(|verb| Args::new(verb, expr, before.data().cloned(), before, self.progress)).transpose()?;
        match (&item.object, args, name) {
            (Object::Data(_), ..) => self.data_step(expr, item, name.as_deref(), before),
            (Object::Values(_), ..) => self.value(name.as_deref(), expr, before),
            (object, Some(args), _) if let Some(select) = fits::selection(&args) => {
                select(self, &args, object, name.as_deref())
            }
            (object, args, Some(name)) if object.is_fit() => self.fit(name, object, args.as_ref()),
            _ => Ok(()),
        }
    }

    fn value(&mut self, name: Option<&str>, expr: &Expr, workspace: &Workspace) -> Result<()> {
        let value = self.evaluated(expr, workspace)?;
        self.lines.push(name.map_or(format!("print({value})"), |name| format!("{} <- {value}", expr::name(name))));
        Ok(())
    }

    /// R's code for an expression that may use the current data.
    fn evaluated(&mut self, expr: &Expr, workspace: &Workspace) -> Result<String> {
        let scope = Scope::new(workspace.data().map(|data| &**data), workspace, self.progress);
        let needs_rows =
            |part: &Expr| ["n", "row", "fitted", "residuals"].iter().any(|name| part.as_call(name).is_some());
        let uses_data = expr.any(&needs_rows) || expr.names().iter().any(|name| scope.column_named(name).is_some());
        match workspace.data().filter(|_| uses_data) {
            Some(data) => {
                let frame = self.frame(data)?;
                Ok(format!("with({frame}, {})", self.code(expr, &scope, &frame)?))
            }
            None => self.code(expr, &scope, ""),
        }
    }

    /// A variable for data: plain ASCII, and unlike any column, which would hide it inside `with`.
    fn fresh(&mut self, wanted: &str) -> String {
        let plain: String = wanted.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let is_usable = plain.starts_with(|c: char| c.is_ascii_alphabetic()) && expr::name(&plain) == plain;
        let stem = if is_usable { plain } else { format!("data_{plain}") };
        let mut names = (1..).map(|copy| if copy == 1 { stem.clone() } else { format!("{stem}_{copy}") });
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    /// Only the packages and helpers that are used come first.
    fn finish(self) -> String {
        // No line break in a name or a text can end a comment, or start a statement.
        let body: String = self.lines.iter().map(|line| visible(line) + "\n").collect();
        let mut code: String = self.lines.iter().filter(|line| !line.starts_with('#')).cloned().collect();
        let mut helpers = Vec::new();
        for helper in HELPERS.trim_end().rsplit("\n\n") {
            let name = helper.lines().find_map(|line| Some(line.split_once(" <- function")?.0)).unwrap_or_default();
            if code.contains(&format!("{name}(")) {
                code += helper;
                helpers.insert(0, format!("\n{helper}\n"));
            }
        }
        let words: HashSet<&str> = code.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).collect();
        let mut packages: Vec<String> = PACKAGES
            .iter()
            .filter(|used| words.contains(used.0))
            .map(|used| format!("library({})\n", used.1))
            .collect();
        packages.dedup();
        [OPENING.into(), packages.concat(), helpers.concat(), body].concat()
    }
}

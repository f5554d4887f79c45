//! The journal as a script for R, with which a colleague can check the analysis.
//!
//! Each version of the data gets a variable of its own, so a model keeps the data that it was fitted on. Row names hold
//! the numbers of the rows. Tables say how verbs, fits and functions are repeated: `data::STEPS`, `fits::KINDS`,
//! `REPEATED` and `expr::FUNCTIONS`.

mod checks;
mod data;
mod expr;
mod fits;
mod frames;
mod geostat;
mod questions;
mod read;
mod selection;

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use super::args::Args;
use super::results::{is_by_row, verb_of};
use super::{Item, Object, Record, Topic, Workspace};
use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::{Expr, Statement, parse_statement};
use crate::progress::Progress;
use crate::render::visible;
use crate::report::Note;

const OPENING: &str = "\
# An analysis made with yhat, repeated in R. Run it with Rscript, from the folder in which the analysis was made.
# Each statement stands in a comment after `>`. The code that repeats it follows, where there is any.
# Row names are the numbers by which yhat knows the rows.
# The script stops with a message if the data that it reads, or a fit, differs from yhat's.
if (!l10n_info()[[\"UTF-8\"]]) invisible(Sys.setlocale(\"LC_CTYPE\", \"C.UTF-8\"))
";

/// Functions for what yhat does differently, a blank line apart. Each uses only those above it.
const HELPERS: &str = include_str!("helpers.R");

/// The package that is attached for each function.
const PACKAGES: [(&str, &str); 9] = [
    ("ns", "splines"),
    ("glm.nb", "MASS"),
    ("lm.ridge", "MASS"),
    ("brglmFit", "brglm2"),
    ("lmer", "lmerTest"),
    ("glmer", "lme4"),
    ("glmer.nb", "lme4"),
    ("glmmTMB", "glmmTMB"),
    ("gls", "nlme"),
];

/// A call of a verb, with its result and the name that this is kept under.
struct Asked<'a> {
    args: &'a Args<'a>,
    item: &'a Item,
    target: Option<&'a str>,
}

type Repeat = fn(&mut Script, &Asked) -> Result<()>;

/// The verbs that R repeats, beyond those that make data and plain fits.
const REPEATED: &[(&str, Repeat)] = &[
    ("step", selection::step),
    ("drop1", selection::single_terms),
    ("add1", selection::single_terms),
    ("anova", questions::anova),
    ("predict", questions::predict),
    ("means", questions::means),
    ("variogram", geostat::variogram),
    ("fit_variogram", geostat::fit_variogram),
    ("krige", geostat::krige),
    ("krige_cv", geostat::krige_cv),
];

fn way_to_repeat(args: &Args) -> Option<Repeat> {
    REPEATED.iter().find(|(verb, _)| *verb == args.verb.name).map(|(_, repeat)| *repeat)
}

struct Script<'a> {
    lines: Vec<String>,
    /// The datasets that R has by now, each with its variable.
    frames: Vec<(Arc<Dataset>, String)>,
    /// The models, variograms and variogram models that it has, likewise.
    held: Vec<(Object, String)>,
    /// Names that stand for different things in the course of the analysis.
    reassigned: HashSet<String>,
    /// Names that a new variable must not have.
    taken: HashSet<String>,
    progress: &'a Progress,
}

/// The script, and a note for each statement that should have been repeated and is not.
pub fn r_script(workspace: &Workspace, progress: &Progress) -> Result<(String, Vec<Note>)> {
    let journal = workspace.journal();
    let statements = journal.iter().map(|entry| parse_statement(&entry.text)).collect::<Result<Vec<_>>>()?;
    let taken = journal.iter().flat_map(|entry| entry.new_names.iter().cloned());
    let mut named = HashSet::new();
    let names = statements.iter().filter_map(|statement| statement.name.as_ref());
    let reassigned = names.filter(|name| !named.insert(*name)).cloned().collect();
    let mut script = Script {
        lines: Vec::new(),
        frames: Vec::new(),
        held: Vec::new(),
        reassigned,
        taken: taken.chain(HELPERS.split("\n\n").map(|helper| helper_name(helper).into())).collect(),
        progress,
    };
    let mut notes = Vec::new();
    let mut made = Vec::new();
    progress.stage("writing the script", journal.len());
    for (statement, (_, record)) in statements.iter().zip(workspace.history(progress)) {
        if let Ok(Record { item: Item { object: Object::Data(data), .. }, .. }) = &record {
            made.push(Arc::downgrade(data));
        }
        script.lines.extend([String::new(), format!("# > {statement}")]);
        let (lines, frames, held) = (script.lines.len(), script.frames.len(), script.held.len());
        if let Err(error) = record.and_then(|record| script.repeat(statement, &record)) {
            script.lines.truncate(lines);
            script.frames.truncate(frames);
            script.held.truncate(held);
            script.comment(&format!("Not repeated: {error}"));
            notes.push(Note::warning("not_repeated", format!("{statement} is only a comment: {error}")));
        }
        statement.name.iter().for_each(|name| script.forget(name, held));
        made.retain(|data| !script.releases(data));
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
            (_, Some(args), _) if let Some(repeat) = way_to_repeat(&args) => {
                repeat(self, &Asked { args: &args, item, target: name.as_deref() })
            }
            (object, args, Some(name)) if object.is_fit() => self.fit(name, object, args.as_ref()),
            (Object::Vgm(model), _, name) => {
                self.keep(name.as_deref(), "shape", &item.object, &geostat::vgm(model));
                Ok(())
            }
            (Object::Report, Some(Args { verb, .. }), _) if !matches!(verb.topic, Topic::Data | Topic::Saving) => {
                self.comment(&format!("Not repeated: this script has no code for {}.", verb.name));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Assigns `code`, which makes `object`, to the `target` or else to a variable like `usual`, and gives that variable.
    fn keep(&mut self, target: Option<&str>, usual: &str, object: &Object, code: &str) -> String {
        let variable = target.map_or_else(|| self.fresh(usual), expr::name);
        self.wrap(&format!("{variable} <- {code}"));
        self.held.push((object.clone(), variable.clone()));
        variable
    }

    /// The variable in which R has this very object.
    fn holding(&self, object: &Object) -> Option<String> {
        let is_it = |held: &Object| match (held, object) {
            (Object::Model(a), Object::Model(b)) => Arc::ptr_eq(a, b),
            (Object::Variogram(a), Object::Variogram(b)) => Arc::ptr_eq(a, b),
            (Object::Vgm(a), Object::Vgm(b)) => Arc::ptr_eq(a, b),
            _ => false,
        };
        self.held.iter().rfind(|(held, _)| is_it(held)).map(|(_, variable)| variable.clone())
    }

    /// Lets go of a dataset if only this script holds it, since no later statement can then refer to it.
    fn releases(&mut self, data: &Weak<Dataset>) -> bool {
        let is_it = |(known, _): &(Arc<Dataset>, String)| Arc::as_ptr(known) == data.as_ptr();
        let is_unused = self.frames.iter().filter(|frame| is_it(frame)).count() == data.strong_count();
        self.frames.retain(|frame| !(is_unused && is_it(frame)));
        is_unused
    }

    /// A name has been assigned to, so R no longer has what it held among the `earlier` things.
    fn forget(&mut self, name: &str, earlier: usize) {
        let (name, newer) = (expr::name(name), self.held.split_off(earlier));
        self.held.retain(|(_, variable)| *variable != name && !variable.starts_with(&format!("{name}[[")));
        self.held.extend(newer);
    }

    fn value(&mut self, name: Option<&str>, expr: &Expr, workspace: &Workspace) -> Result<()> {
        let value = self.evaluated(expr, workspace)?;
        self.lines.push(name.map_or(format!("print({value})"), |name| format!("{} <- {value}", expr::name(name))));
        Ok(())
    }

    /// R's code for an expression that may use the current data.
    fn evaluated(&mut self, expr: &Expr, workspace: &Workspace) -> Result<String> {
        let scope = Scope::new(workspace.data().map(|data| &**data), workspace, self.progress);
        let needs_rows = |part: &Expr| is_by_row(part) || part.as_call("n").is_some();
        let uses_data = expr.any(&needs_rows) || expr.names().iter().any(|name| scope.column_named(name).is_some());
        match workspace.data().filter(|_| uses_data) {
            Some(data) => {
                let frame = self.frame(data)?;
                Ok(format!("with({frame}, {})", self.code(expr, &scope, &frame)?))
            }
            None => self.code(expr, &scope, ""),
        }
    }

    /// A new variable: plain ASCII, and unlike any column, which would hide it inside `with`.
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
        let mut code: String =
            self.lines.iter().filter(|line| !line.starts_with('#')).flat_map(|line| [line.as_str(), "\n"]).collect();
        let mut helpers = Vec::new();
        for helper in HELPERS.trim_end().rsplit("\n\n") {
            if words(&code).any(|word| word == helper_name(helper)) {
                code += helper;
                helpers.insert(0, format!("\n{helper}\n"));
            }
        }
        let words: HashSet<&str> = words(&code).collect();
        let mut packages: Vec<String> = PACKAGES
            .iter()
            .filter(|used| words.contains(used.0))
            .map(|used| format!("library({})\n", used.1))
            .collect();
        packages.dedup();
        [OPENING.into(), packages.concat(), helpers.concat(), body].concat()
    }
}

fn helper_name(helper: &str) -> &str {
    helper.lines().find_map(|line| Some(line.split_once(" <- function")?.0)).unwrap_or_default()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && !"._".contains(c))
}

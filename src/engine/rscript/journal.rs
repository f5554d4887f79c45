//! Repeats the statements of the journal, one after the other.

use std::collections::HashSet;
use std::sync::Arc;

use super::script::{Asked, Repeat, Script};
use super::{classical, geostat, literals, means, quantities, questions, selection};
use crate::engine::args::Args;
use crate::engine::{Item, Object, Record, Topic, Workspace, sets};
use crate::error::Result;
use crate::lang::{Expr, Statement, parse_statement};
use crate::progress::Progress;
use crate::report::Note;

/// The verbs that R repeats, beyond those that make data and plain fits.
const REPEATED: &[(&str, Repeat)] = &[
    ("step", selection::step),
    ("drop1", selection::single_terms),
    ("add1", selection::single_terms),
    ("anova", questions::anova),
    ("predict", questions::predict),
    ("means", means::means),
    ("means_table", means::means_table),
    ("heritability", means::heritability),
    ("margins", quantities::margins),
    ("estimate", quantities::estimate),
    ("calibrate", quantities::calibrate),
    ("bootstrap", quantities::bootstrap),
    ("table1", classical::table1),
    ("t.test", classical::two_samples),
    ("wilcox.test", classical::two_samples),
    ("kruskal.test", classical::kruskal),
    ("chisq.test", classical::counts),
    ("fisher.test", classical::counts),
    ("variogram", geostat::variogram),
    ("fit_variogram", geostat::fit_variogram),
    ("krige", geostat::krige),
    ("krige_cv", geostat::krige_cv),
];

/// The script, and a note for each statement that should have been repeated and is not.
pub fn r_script(workspace: &Workspace, progress: &Progress) -> Result<(String, Vec<Note>)> {
    let journal = workspace.journal();
    let statements = journal.iter().map(|entry| parse_statement(&entry.text)).collect::<Result<Vec<_>>>()?;
    let taken = journal.iter().flat_map(|entry| entry.new_names.iter().cloned());
    let mut named = HashSet::new();
    let names = statements.iter().filter_map(|statement| statement.name.as_ref());
    let reassigned = names.filter(|name| !named.insert(*name)).cloned().collect();
    let mut script = Script::new(REPEATED, reassigned, taken, progress);
    let mut notes = Vec::new();
    let mut made = Vec::new();
    progress.stage("writing the script", journal.len());
    for (statement, (_, record)) in statements.iter().zip(workspace.history(progress)) {
        if let Ok(Record { item: Item { object: Object::Data(data), .. }, .. }) = &record {
            made.push(Arc::downgrade(data));
        }
        script.lines.extend([String::new(), format!("# > {statement}")]);
        let lines = script.lines.len();
        let frames = script.frames.len();
        let held = script.held.len();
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
        let verb = before.verbs.of(expr);
        let args = verb.map(|verb| Args::new(verb, expr, before.data().cloned(), before, self.progress)).transpose()?;
        match (&item.object, args, name) {
            (Object::Data(_), ..) => self.data_step(expr, item, name.as_deref(), before),
            (Object::Values(_), ..) => self.value(name.as_deref(), expr, before),
            (_, Some(args), _)
                if self.way_to_repeat(&args).is_some()
                    && let Some(questions) = sets::for_each_member(&args) =>
            {
                questions.into_iter().try_for_each(|expr| self.repeat_for_member(expr, before))
            }
            (_, Some(args), _) if let Some(repeat) = self.way_to_repeat(&args) => {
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

    /// A member that had no answer in yhat is not asked in R.
    fn repeat_for_member(&mut self, expr: Expr, before: &Workspace) -> Result<()> {
        self.comment(&expr.to_string());
        match before.call(&expr, before.data().cloned(), &self.progress.quiet()) {
            Ok(output) => {
                self.repeat(&Statement { name: None, expr }, &Record { before: before.clone(), item: output.item })
            }
            Err(error) => {
                self.comment(&format!("No answer: {error}"));
                self.progress.check()
            }
        }
    }

    fn value(&mut self, name: Option<&str>, expr: &Expr, workspace: &Workspace) -> Result<()> {
        let value = self.evaluated(expr, workspace)?;
        self.lines.push(name.map_or(format!("print({value})"), |name| format!("{} <- {value}", literals::name(name))));
        Ok(())
    }
}

//! The list of all verbs, and the workspace that can run them.

use std::sync::{Arc, LazyLock};

use super::classical;
use super::{
    ask, columns, combine, compare, curve, diagnose, explore, export, fit, geostat, help, layout, means, open, picture,
    plot, quantities, refit, reshape, rows, save, select, variogram,
};
use crate::data::Dataset;
use crate::engine::args::Args;
use crate::engine::declaration::{Declaration, Declarations};
use crate::engine::output::Output;
use crate::engine::{Script, Verb, Workspace, sets};
use crate::error;
use crate::error::{Error, ErrorKind, Result};
use crate::lang::Expr;
use crate::progress::Progress;

/// In the order of the reference.
pub fn verbs() -> impl Iterator<Item = &'static Verb> {
    [
        open::VERBS,
        rows::VERBS,
        columns::VERBS,
        reshape::VERBS,
        combine::VERBS,
        explore::VERBS,
        classical::VERBS,
        &fit::VERBS[..],
        curve::VERBS,
        refit::VERBS,
        select::VERBS,
        ask::VERBS,
        means::VERBS,
        quantities::VERBS,
        diagnose::VERBS,
        picture::VERBS,
        plot::VERBS,
        variogram::VERBS,
        geostat::VERBS,
        layout::VERBS,
        compare::VERBS,
        export::VERBS,
        save::VERBS,
        help::VERBS,
    ]
    .into_iter()
    .flatten()
}

pub fn find_verb(name: &str) -> Option<&'static Verb> {
    verbs().find(|verb| verb.name == name)
}

pub fn declarations() -> Declarations {
    static DECLARATIONS: LazyLock<Vec<Declaration>> = LazyLock::new(|| verbs().map(Verb::declaration).collect());
    Declarations(DECLARATIONS.as_slice())
}

fn dispatch(workspace: &Workspace, expr: &Expr, data: Option<Arc<Dataset>>, progress: &Progress) -> Result<Output> {
    let found = workspace.verbs.of(expr).and_then(|declared| Some((declared, find_verb(declared.name)?)));
    let (declared, verb) = found.ok_or_else(|| error!("`{expr}` is not a call of a verb"))?;
    let mut args = Args::new(declared, expr, data, workspace, progress)?;
    let named = |error: Error| match error.kind {
        ErrorKind::Refused => error.within(verb.name).kind(ErrorKind::Failed),
        _ => error,
    };
    let output = sets::answer(verb.run, &mut args).map_err(named)?;
    Ok(args.conclude(output))
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace::new(declarations(), dispatch)
    }
}

impl Workspace {
    /// The empty workspace from which the steps of `script` start.
    pub(crate) fn for_script(script: &Script) -> Workspace {
        let workspace = Workspace::default().with_not_run(&script.not_run);
        script.files.iter().for_each(|(path, sum)| workspace.files().add_script(path, *sum));
        script.sources.iter().for_each(|path| workspace.files().add_earlier_source(path));
        workspace
    }
}

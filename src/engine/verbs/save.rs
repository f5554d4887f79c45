//! The verb that saves the session.

use std::collections::HashSet;
use std::path::Path;

use crate::engine::args::Args;
use crate::engine::files::OVERWRITE;
use crate::engine::output::Output;
use crate::engine::paths::extension;
use crate::engine::sessions::{SESSION_EXTENSION, checksum, copy_aside, session_text};
use crate::engine::{Example, Param, Script, Takes, Topic, Verb, Workspace};
use crate::error;
use crate::error::{Error, ErrorKind, Result, counted};
use crate::report::{Note, Report};

pub const VERBS: &[Verb] = &[Verb {
    name: "save",
    about: "Save the session as a script that yhat opens again",
    topic: Topic::Saving,
    params: &[&[Param::new("path", Takes::Path, "the file, whose name ends in .yhat"), OVERWRITE]],
    example: Example { data: "cars", statements: &["lm(dist ~ speed)", "save(\"work.yhat\")"] },
    run: save,
}];

fn save(args: &Args) -> Result<Output> {
    let path = args.path()?;
    if extension(&path) != SESSION_EXTENSION {
        let error = error!("the name of a session ends in .{SESSION_EXTENSION}").at(args.expr("path")?.span);
        return Err(error.hint("write() saves the dataset, and export() a report"));
    }
    // Paths are seen from the file itself, not from a link to it.
    let file = path.canonicalize().unwrap_or_else(|_| path.clone());
    let other = other_work(args.workspace, &file);
    let mut sum = None;
    let written = args.write_file(&path, |out| {
        let text = session_text(args.workspace, &file, None)?;
        out.write_all(text.as_bytes())?;
        sum = Some(checksum(text.as_bytes()));
        // Whoever gave `overwrite = TRUE` may have meant the file as this session left it.
        if let Some(OtherWork::SavedSince) = other {
            let copy = copy_aside(&file)?;
            let name = copy.file_name().unwrap_or_default().display();
            args.note([Note::warning("other_work", format!("what was saved there meanwhile is kept as {name}"))]);
        }
        Ok(())
    });
    written.map_err(|error| match other.filter(|_| error.kind == ErrorKind::FileExists) {
        Some(other) => Error { cause: other.cause(&path), ..error },
        None => error,
    })?;
    if let (Some(sum), Ok(file)) = (sum, path.canonicalize()) {
        args.workspace.files().add_script(&file, sum);
    }
    Ok(Report::new(format!("Saved the session to {}", path.display())).into())
}

/// Why replacing a file would lose what this session does not have.
#[derive(Clone, Copy)]
enum OtherWork {
    /// The file has changed since this session opened or saved it.
    SavedSince,
    /// This session has never seen the file, and lacks so many of its statements.
    Unseen(usize),
}

impl OtherWork {
    fn cause(self, path: &Path) -> String {
        match self {
            OtherWork::SavedSince => format!("{} was changed by another workbench or program", path.display()),
            OtherWork::Unseen(count) => {
                format!("{} exists, with {} of other work", path.display(), counted(count, "statement"))
            }
        }
    }
}

fn other_work(workspace: &Workspace, file: &Path) -> Option<OtherWork> {
    let script = file.is_file().then(|| Script::read(file, true, workspace.verbs))?.ok()?;
    if let Some(known) = workspace.files().script_sum(file) {
        return script.files.iter().any(|(_, sum)| *sum != known).then_some(OtherWork::SavedSince);
    }
    let own = workspace.journal().iter().map(|entry| &*entry.text);
    let own: HashSet<&str> = own.chain(workspace.not_run().iter().map(|step| step.text.as_str())).collect();
    let lacking = script.steps.iter().chain(&script.not_run).filter(|step| !own.contains(step.text.as_str())).count();
    (lacking > 0).then_some(OtherWork::Unseen(lacking))
}

//! The verb that saves the session.

use crate::engine::files::{OVERWRITE, extension};
use crate::engine::sessions::{SESSION_EXTENSION, session_text};
use crate::engine::{Example, Param, Takes, Topic, Verb};
use crate::error;
use crate::report::Report;

pub const VERBS: &[Verb] = &[Verb {
    name: "save",
    about: "Save the session as a script that yhat opens again",
    topic: Topic::Saving,
    params: &[&[Param::new("path", Takes::Path, "the file, whose name ends in .yhat"), OVERWRITE]],
    example: Example { data: "cars", statements: &["lm(dist ~ speed)", "save(\"work.yhat\")"] },
    run: |args| {
        let path = args.path()?;
        if extension(&path) != SESSION_EXTENSION {
            let error = error!("the name of a session ends in .{SESSION_EXTENSION}").at(args.expr("path")?.span);
            return Err(error.hint("write() saves the dataset, and export() a report"));
        }
        // Paths are seen from the file itself, not from a link to it.
        let file = path.canonicalize().unwrap_or_else(|_| path.clone());
        args.write_file(&path, |out| Ok(out.write_all(session_text(args.workspace, &file, None)?.as_bytes())?))?;
        Ok(Report::new(format!("Saved the session to {}", path.display())).into())
    },
}];

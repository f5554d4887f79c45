//! The lines of an R script that set it up, tidy up after it, or only print.

use super::rewrite::{Pasted, Rewrite};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[
    Rewrite {
        names: &["library", "require", "install.packages", "p_load", "detach"],
        rewrite: |call| skip(call, "yhat has no packages"),
    },
    Rewrite { names: &["set.seed"], rewrite: |call| skip(call, "each verb that draws takes `seed =`") },
    Rewrite {
        names: &["par", "dev.off", "graphics.off", "theme_set"],
        rewrite: |call| skip(call, "each plot stands in its own report"),
    },
    Rewrite { names: &["options"], rewrite: options },
    Rewrite { names: &["attach"], rewrite: |call| Ok(Some(Expr::call("use", call.args.to_vec()))) },
    Rewrite { names: &["rm"], rewrite: remove },
    Rewrite {
        names: &[
            "print",
            "View",
            "invisible",
            "suppressWarnings",
            "suppressMessages",
            "suppressPackageStartupMessages",
        ],
        rewrite: unwrap,
    },
];

fn skip(call: &Pasted, why: &str) -> Result<Option<Expr>> {
    if call.is_whole && call.line.name.borrow().is_none() {
        call.line.is_skipped.set(true);
        call.note(Note::info("does_nothing", format!("{}() does nothing: {why}", call.name)));
    }
    Ok(None)
}

fn options(call: &Pasted) -> Result<Option<Expr>> {
    const OF_PRINTING: [&str; 7] = ["digits", "scipen", "width", "warn", "max.print", "show.signif.stars", "repos"];
    match call.args.iter().find(|arg| arg.name.as_deref().is_none_or(|name| !OF_PRINTING.contains(&name))) {
        Some(arg) => Err(error!("yhat has no counterpart of the option `{arg}`").at(arg.value.span)),
        None => skip(call, "these options only change how R prints"),
    }
}

fn remove(call: &Pasted) -> Result<Option<Expr>> {
    match call.args {
        [all] if all.value.as_call("ls").is_some() => skip(call, "a name is replaced when it is assigned again"),
        names => Ok(Some(Expr::call("remove", names.to_vec()))),
    }
}

fn unwrap(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "digits", "n", "width"])?;
    Ok(Some(given.required("x")?.clone()))
}

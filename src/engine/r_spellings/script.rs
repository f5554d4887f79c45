//! The lines of an R script that set it up, or only print.

use super::rewrite::{Pasted, Rewrite};
use crate::error::Result;
use crate::lang::Expr;
use crate::report::Note;

pub const REWRITES: &[Rewrite] = &[
    Rewrite {
        names: &["library", "require", "install.packages", "suppressPackageStartupMessages", "p_load"],
        rewrite: |call| skip(call, "yhat has no packages to load"),
    },
    Rewrite { names: &["set.seed"], rewrite: |call| skip(call, "each verb that draws takes `seed =`") },
];

fn skip(call: &Pasted, why: &str) -> Result<Option<Expr>> {
    if call.is_whole && call.line.name.borrow().is_none() {
        call.line.is_skipped.set(true);
        call.note(Note::info("does_nothing", format!("{}() does nothing: {why}", call.name)));
    }
    Ok(None)
}

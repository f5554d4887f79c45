//! R's ways to fit a model.

use super::rewrite::Rewrite;

pub const REWRITES: &[Rewrite] = &[];

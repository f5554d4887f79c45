//! R's ways to ask a model.

use super::rewrite::Rewrite;

pub const REWRITES: &[Rewrite] = &[];

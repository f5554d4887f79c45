//! Parameters that verbs of several topics share.

use crate::lang::{Param, Takes};

pub const MODEL: Param = Param::new("m", Takes::Model, "a model; left out, the current one");
pub const SEED: Param = Param::new("seed", Takes::Value, "of the random numbers; 1 if left out");

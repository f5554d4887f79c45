//! One record for each verb, which feeds dispatch, argument checks, `help`, completion and the reference.

use super::args::Args;
use super::declaration::{Declaration, Topic};
use super::output::Output;
use crate::error::Result;
use crate::lang::{Example, Param};

pub struct Verb {
    pub name: &'static str,
    pub about: &'static str,
    pub topic: Topic,
    /// The parameters, in groups that verbs can share.
    pub params: &'static [&'static [Param]],
    pub example: Example,
    pub(super) run: fn(&Args) -> Result<Output>,
}

impl Verb {
    pub(super) fn declaration(&self) -> Declaration {
        let &Verb { name, about, topic, params, example, .. } = self;
        Declaration { name, about, topic, params, example }
    }

    pub fn params(&self) -> impl Iterator<Item = &'static Param> + use<> {
        self.declaration().params()
    }
}

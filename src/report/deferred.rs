//! A part of a report that is worked out when it is first asked for.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::progress::Progress;

type Recipe<T> = dyn Fn(&Progress) -> Result<T> + Send + Sync;

/// Clones share the result. A failed or cancelled attempt is not remembered.
#[derive(Clone)]
pub struct Deferred<T> {
    value: Arc<OnceLock<T>>,
    recipe: Arc<Recipe<T>>,
}

impl<T> Deferred<T> {
    pub fn new(recipe: impl Fn(&Progress) -> Result<T> + Send + Sync + 'static) -> Self {
        Deferred { value: Arc::default(), recipe: Arc::new(recipe) }
    }

    pub fn get(&self, progress: &Progress) -> Result<&T> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let value = (self.recipe)(progress)?;
        Ok(self.value.get_or_init(|| value))
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Deferred")
    }
}

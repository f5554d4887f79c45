//! A value that is worked out when it is first asked for: a part of a report, or a column of a file.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::progress::Progress;

type Recipe<T> = dyn Fn(&Progress) -> Result<T> + Send + Sync;

/// Clones share the result. A failed or cancelled attempt is not remembered.
#[derive(Clone)]
pub struct Deferred<T> {
    value: Arc<OnceLock<T>>,
    /// None if the value was known from the start.
    recipe: Option<Arc<Recipe<T>>>,
}

impl<T> Deferred<T> {
    pub fn new(recipe: impl Fn(&Progress) -> Result<T> + Send + Sync + 'static) -> Self {
        Deferred { value: Arc::default(), recipe: Some(Arc::new(recipe)) }
    }

    pub fn ready(value: T) -> Self {
        Deferred { value: Arc::new(OnceLock::from(value)), recipe: None }
    }

    /// The value, if it has been worked out.
    pub fn known(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get(&self, progress: &Progress) -> Result<&T> {
        if let (None, Some(recipe)) = (self.known(), &self.recipe) {
            let value = recipe(progress)?;
            return Ok(self.value.get_or_init(|| value));
        }
        Ok(self.value.wait())
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Deferred")
    }
}

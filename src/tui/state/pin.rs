//! The pinned effect of interest, in the model on show and in the one that was on show before it.

use crate::analysis::Named;
use crate::analysis::focus::{FocusRow, coefficients_named};
use crate::tui::fits::ModelId;

pub struct Pin {
    /// A coefficient, or a column that had none when it was pinned.
    pub name: String,
    pub now: Option<FocusRow>,
    pub before: Option<FocusRow>,
    /// The model that `now` is of.
    shown: Option<ModelId>,
}

impl Pin {
    pub fn new(name: String) -> Pin {
        Pin { name, now: None, before: None, shown: None }
    }

    /// The coefficient that is followed among these models.
    pub fn coefficient(name: &str, models: &[Named]) -> String {
        coefficients_named(models, name).into_iter().next().unwrap_or_else(|| name.into())
    }

    /// Takes in the model on show, if it is a new one.
    pub fn follow(&mut self, shown: Option<Named>) {
        let Some(named) = shown else {
            (self.now, self.before, self.shown) = (None, None, None);
            return;
        };
        let id = Some(ModelId::of(&named));
        if self.shown != id {
            let coefficient = Pin::coefficient(&self.name, std::slice::from_ref(&named));
            self.before = self.now.replace(FocusRow::new(&named, &coefficient, named.model.spec.level));
            self.shown = id;
        }
    }
}

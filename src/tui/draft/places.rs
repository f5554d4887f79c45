//! The columns that are marked as coordinates, and which of them runs east.

use crate::lang::Expr;
use crate::model::Coordinates;

#[derive(Clone, Default)]
pub struct Places(pub Vec<Expr>);

impl Places {
    /// Marks a column or unmarks it. A third takes the place of the second.
    pub fn toggle(&mut self, column: &str) {
        let name = Expr::name(column);
        if self.0.contains(&name) {
            return self.0.retain(|marked| *marked != name);
        }
        self.0.truncate(1);
        self.0.push(name);
        // The first runs east, unless the names say otherwise.
        if Coordinates::planar(self.0.iter().rev().cloned().collect()).row_axis() == 1 {
            self.0.reverse();
        }
    }

    /// Once there are two.
    pub fn coordinates(&self) -> Option<Coordinates> {
        (self.0.len() == 2).then(|| Coordinates::planar(self.0.clone()))
    }
}

//! The columns that are marked as coordinates, and which of them runs east.

use std::collections::{HashMap, HashSet};

use crate::data::{Column, Dataset};
use crate::geo::fill_lines;
use crate::lang::Expr;
use crate::model::Coordinates;

/// No trial has more plots, so the lines of a larger dataset are not counted.
const MOST_PLOTS: usize = 200_000;

/// How many different values each number column has: its lines, were it a coordinate of plots.
#[derive(Clone, Default)]
pub struct LineCounts {
    counts: HashMap<String, usize>,
    rows: usize,
}

impl LineCounts {
    /// For a worker: it reads whole columns.
    pub fn new(data: &Dataset) -> LineCounts {
        let count = |column: &Column| {
            let lines: HashSet<u64> = column.values.as_numbers()?.iter().map(|value| value.to_bits()).collect();
            Some((column.name.clone(), lines.len()))
        };
        LineCounts {
            counts: data.loaded().filter(|_| data.rows() <= MOST_PLOTS).filter_map(count).collect(),
            rows: data.rows(),
        }
    }
}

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

    /// Whether the rows lie in rows and columns of the marked coordinates.
    pub fn are_lattice(&self, lines: &LineCounts) -> bool {
        let count = |axis: usize| lines.counts.get(self.0.get(axis)?.as_name()?).copied();
        count(0).zip(count(1)).is_some_and(|counts| fill_lines(lines.rows, counts.into()))
    }

    /// Once there are two.
    pub fn coordinates(&self) -> Option<Coordinates> {
        (self.0.len() == 2).then(|| Coordinates::planar(self.0.clone()))
    }
}

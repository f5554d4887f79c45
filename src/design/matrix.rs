//! A model matrix, filled a block of rows at a time from the columns of the data.

use std::ops::Range;
use std::sync::Arc;

use super::Design;
use super::coding::TermVariable;
use super::smooth::{Cubics, Places};
use super::variable::Coded;
use crate::data::{Labels, Numbers, Rows};
use crate::num::{Block, Layout, RowBlocks};

/// With no more cells than this, a term's zeros cost less than keeping track of them.
const MOST_DENSE_CELLS: usize = 4;

#[derive(Clone)]
pub struct ModelMatrix {
    pub design: Arc<Design>,
    rows: Rows,
    groups: Vec<ColumnGroup>,
    layout: Layout,
}

/// A product of number columns, which each row puts in the one column that its factors' levels choose.
#[derive(Clone)]
struct ColumnGroup {
    numbers: Vec<Numbers>,
    /// Further terms of the product: the codes of a factor, and the value of one of its contrasts at each level.
    scores: Vec<(Arc<Vec<u32>>, Numbers)>,
    /// A last term of the product: one column of a smooth's basis.
    spline: Option<(Places, Cubics)>,
    factors: Vec<Factor>,
    /// The columns that rows can choose, in rising order.
    columns: Vec<usize>,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    /// The place of each column among the dense ones.
    Dense(Vec<usize>),
    Slot(usize),
}

#[derive(Clone)]
struct Factor {
    codes: Arc<Vec<u32>>,
    skipped: u32,
    /// How far apart the factor's levels are in [`ColumnGroup::columns`].
    stride: u32,
}

impl ModelMatrix {
    /// The given rows of this matrix, in their order.
    pub fn take(&self, rows: &Rows) -> ModelMatrix {
        ModelMatrix { rows: self.rows.take(rows), ..self.clone() }
    }

    pub(super) fn new(design: Arc<Design>, coded: Vec<Coded>, rows: Rows) -> ModelMatrix {
        let ones = |column| ColumnGroup {
            numbers: Vec::new(),
            scores: Vec::new(),
            spline: None,
            factors: Vec::new(),
            columns: vec![column],
            storage: Storage::Slot(0),
        };
        let mut groups = Vec::from_iter(design.formula.intercept.then(|| ones(0)));
        for (parts, columns) in design.parts.iter().zip(&design.columns) {
            let mut own = vec![ones(columns.start)];
            let mut stride = 1;
            for part in parts {
                let scores = part.scores(&design.variables);
                own = own.iter().flat_map(|group| group.times(&coded[part.variable], part, scores, stride)).collect();
                stride *= part.width;
            }
            groups.append(&mut own);
        }

        let width = design.names.len();
        let mut layout = Layout { intercept: design.formula.intercept, dense: Vec::new(), ..Layout::dense(width) };
        let is_dense = |group: &ColumnGroup| group.columns.len() <= MOST_DENSE_CELLS;
        layout.dense = groups.iter().filter(|group| is_dense(group)).flat_map(|group| group.columns.clone()).collect();
        layout.dense.sort_unstable();
        for group in &mut groups {
            let is_indicator = group.numbers.is_empty() && group.scores.is_empty() && group.spline.is_none();
            group.columns.iter().for_each(|&column| layout.indicator[column] = is_indicator);
            let place = |column: &usize| layout.dense.partition_point(|other| other < column);
            group.storage = if is_dense(group) {
                Storage::Dense(group.columns.iter().map(place).collect())
            } else {
                Storage::Slot(layout.slots)
            };
            layout.slots += usize::from(!is_dense(group));
        }
        ModelMatrix { design, rows, groups, layout }
    }
}

impl ColumnGroup {
    /// The group's products with the columns of a variable, which lie `stride` apart.
    fn times(
        &self,
        variable: &Coded,
        part: &TermVariable,
        scores: Option<&[Numbers]>,
        stride: usize,
    ) -> Vec<ColumnGroup> {
        let moved = |steps: usize| self.columns.iter().map(move |column| column + steps * stride);
        match variable {
            Coded::Numbers(columns) => {
                let product = |(index, column): (usize, &Numbers)| {
                    let numbers = self.numbers.iter().chain([column]).cloned().collect();
                    ColumnGroup { numbers, columns: moved(index).collect(), ..self.clone() }
                };
                columns.iter().enumerate().map(product).collect()
            }
            Coded::Smooth(places, columns) => {
                let product = |(index, cubics): (usize, &Cubics)| {
                    let spline = Some((places.clone(), cubics.clone()));
                    ColumnGroup { spline, columns: moved(index).collect(), ..self.clone() }
                };
                columns.iter().enumerate().map(product).collect()
            }
            Coded::Levels(codes) if let Some(columns) = scores => {
                let product = |(index, column): (usize, &Numbers)| {
                    let scores = self.scores.iter().cloned().chain([(codes.clone(), column.clone())]).collect();
                    ColumnGroup { scores, columns: moved(index).collect(), ..self.clone() }
                };
                columns.iter().enumerate().map(product).collect()
            }
            Coded::Levels(codes) => {
                let factor =
                    Factor { codes: codes.clone(), skipped: part.skipped as u32, stride: self.columns.len() as u32 };
                let factors = self.factors.iter().cloned().chain([factor]).collect();
                vec![ColumnGroup { factors, columns: (0..part.width).flat_map(moved).collect(), ..self.clone() }]
            }
        }
    }

    fn product(&self, rows: &Rows, range: &Range<usize>, out: &mut [f64]) {
        match (&self.numbers[..], rows) {
            ([only], Rows::All(_)) => out.copy_from_slice(&only[range.clone()]),
            (numbers, _) => {
                out.fill(1.0);
                for column in numbers {
                    out.iter_mut().zip(range.clone()).for_each(|(out, index)| *out *= column[rows.get(index)]);
                }
            }
        }
        if let Some((places, cubics)) = &self.spline {
            places.multiply(cubics, rows, range.clone(), out);
        }
        for (codes, scores) in &self.scores {
            let score = |index: usize| scores.get(codes[rows.get(index)] as usize).copied().unwrap_or(f64::NAN);
            out.iter_mut().zip(range.clone()).for_each(|(out, index)| *out *= score(index));
        }
    }

    /// Finds each row's place among the columns. A reference level zeroes the value; a missing one makes it NaN.
    fn place(&self, rows: &Rows, range: &Range<usize>, cells: &mut [u32], values: &mut [f64]) {
        cells.fill(0);
        for factor in &self.factors {
            for ((cell, value), index) in cells.iter_mut().zip(values.iter_mut()).zip(range.clone()) {
                match factor.codes[rows.get(index)] {
                    Labels::MISSING => *value = f64::NAN,
                    code if code < factor.skipped => *value *= 0.0,
                    code => *cell += (code - factor.skipped) * factor.stride,
                }
            }
        }
    }
}

impl RowBlocks for ModelMatrix {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        let range = block.rows.clone();
        for group in &self.groups {
            match &group.storage {
                Storage::Dense(places) if group.factors.is_empty() => {
                    group.product(&self.rows, &range, block.dense_mut(places[0]))
                }
                Storage::Dense(places) => {
                    let mut cells = vec![0; range.len()];
                    let mut values = vec![0.0; range.len()];
                    group.product(&self.rows, &range, &mut values);
                    group.place(&self.rows, &range, &mut cells, &mut values);
                    for (own, &place) in (0..).zip(places) {
                        let entries = cells.iter().zip(&values).map(|(&cell, value)| value * f64::from(cell == own));
                        block.dense_mut(place).iter_mut().zip(entries).for_each(|(out, entry)| *out = entry);
                    }
                }
                Storage::Slot(slot) => {
                    let (cells, values) = block.slot_mut(*slot);
                    group.product(&self.rows, &range, values);
                    group.place(&self.rows, &range, cells, values);
                    cells.iter_mut().for_each(|cell| *cell = group.columns[*cell as usize] as u32);
                }
            }
        }
    }
}

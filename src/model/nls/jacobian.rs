//! A curve compiled on some rows, and its derivatives by its parameters.

use std::ops::Range;
use std::sync::Arc;

use crate::data::Labels;
use crate::data::eval::Tape;
use crate::num::{Block, Layout, RowBlocks};

/// Where a variable of the tape finds its value among the parameters.
pub struct Source {
    /// The variable's one parameter, or that of its first level.
    pub first: usize,
    /// The level of each row, for a variable that has a parameter for each level.
    pub levels: Option<Arc<Vec<u32>>>,
}

pub struct Compiled {
    tape: Tape,
    sources: Vec<Source>,
    /// The parameters of one variable's levels share a slot, since each row depends on only one of them.
    layout: Layout,
}

impl Compiled {
    pub fn new(tape: Tape, sources: Vec<Source>, width: usize) -> Compiled {
        let dense: Vec<usize> = sources.iter().filter(|own| own.levels.is_none()).map(|own| own.first).collect();
        let layout = Layout { slots: sources.len() - dense.len(), dense, ..Layout::dense(width) };
        Compiled { tape, sources, layout }
    }

    pub fn has_corners(&self) -> bool {
        self.tape.has_corners()
    }

    /// Whether the curve is a linear function of these parameters together.
    pub fn is_linear_in(&self, parameters: &[usize]) -> bool {
        let variable = |&parameter: &usize| self.sources.partition_point(|own| own.first <= parameter) - 1;
        self.tape.is_linear_in(&parameters.iter().map(variable).collect::<Vec<_>>())
    }

    /// The values on `rows`, and then the derivatives by each variable. A row with no level has no value.
    pub fn evaluate(&self, parameters: &[f64], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        let values = |Source { first, levels }: &Source| {
            let of_level =
                |&level: &u32| if level == Labels::MISSING { f64::NAN } else { parameters[first + level as usize] };
            levels
                .as_ref()
                .map_or_else(|| vec![parameters[*first]], |own| own[rows.clone()].iter().map(of_level).collect())
        };
        let values: Vec<Vec<f64>> = self.sources.iter().map(values).collect();
        self.tape.evaluate(&values.iter().map(Vec::as_slice).collect::<Vec<_>>(), rows)
    }
}

/// The derivatives by the parameters at some values. Filling a block also leaves the curve's values in its response.
pub struct Jacobian {
    curve: Arc<Compiled>,
    values: Vec<f64>,
    rows: usize,
}

impl Jacobian {
    pub fn new(curve: &Arc<Compiled>, values: &[f64], rows: usize) -> Jacobian {
        Jacobian { curve: curve.clone(), values: values.to_vec(), rows }
    }
}

impl RowBlocks for Jacobian {
    fn rows(&self) -> usize {
        self.rows
    }

    fn layout(&self) -> &Layout {
        &self.curve.layout
    }

    fn fill(&self, block: &mut Block) {
        let rows = block.rows.clone();
        let (fitted, slopes) = self.curve.evaluate(&self.values, rows.clone());
        let mut slots = 0;
        for (index, (source, slopes)) in self.curve.sources.iter().zip(slopes.chunks_exact(fitted.len())).enumerate() {
            let out = match &source.levels {
                None => block.dense_mut(index - slots),
                Some(levels) => {
                    let (columns, out) = block.slot_mut(slots);
                    let column = |level: u32| source.first as u32 + if level == Labels::MISSING { 0 } else { level };
                    columns.iter_mut().zip(&levels[rows.clone()]).for_each(|(own, &level)| *own = column(level));
                    slots += 1;
                    out
                }
            };
            // At a cusp, such as a root at zero, a row says nothing about which way to move.
            out.iter_mut().zip(slopes).for_each(|(out, &slope)| *out = if slope.is_finite() { slope } else { 0.0 });
        }
        block.response_mut().copy_from_slice(&fitted);
    }
}

//! Matrices made from another without copying it: with fewer columns, with more, or with combinations of them.

use std::ops::Range;

use faer::Mat;

use super::{Block, Layout, RowBlocks};

/// A matrix with some columns set to zero, so that a fit skips them and the others keep their indices.
pub struct Masked<'a> {
    inner: &'a dyn RowBlocks,
    kept: Vec<bool>,
    layout: Layout,
}

impl<'a> Masked<'a> {
    pub fn new(inner: &'a dyn RowBlocks, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut kept = vec![false; inner.layout().width];
        columns.into_iter().for_each(|column| kept[column] = true);
        let layout = Layout { intercept: inner.layout().intercept && kept[0], ..inner.layout().clone() };
        Masked { inner, kept, layout }
    }
}

impl RowBlocks for Masked<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        self.inner.fill(block);
        for (index, _) in self.layout.dense.iter().enumerate().filter(|(_, column)| !self.kept[**column]) {
            block.dense_mut(index).fill(0.0);
        }
        for (columns, values) in &mut block.slots {
            columns
                .iter()
                .zip(values)
                .filter(|(column, _)| !self.kept[**column as usize])
                .for_each(|(_, value)| *value = 0.0);
        }
    }
}

/// A matrix followed by further columns: `write(index, rows, out)` fills one.
pub struct Extended<'a, F> {
    inner: &'a dyn RowBlocks,
    write: F,
    layout: Layout,
}

impl<'a, F: Fn(usize, Range<usize>, &mut [f64]) + Send + Sync> Extended<'a, F> {
    pub fn new(inner: &'a dyn RowBlocks, extra: usize, write: F) -> Self {
        let mut layout = inner.layout().clone();
        layout.dense.extend(layout.width..layout.width + extra);
        layout.width += extra;
        layout.indicator.resize(layout.width, false);
        Extended { inner, write, layout }
    }
}

impl<F: Fn(usize, Range<usize>, &mut [f64]) + Send + Sync> RowBlocks for Extended<'_, F> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        self.inner.fill(block);
        let first = self.inner.layout().dense.len();
        (first..self.layout.dense.len())
            .for_each(|index| (self.write)(index - first, block.rows.clone(), block.dense_mut(index)));
    }
}

/// Combinations of a matrix's columns: one for each row of `map`.
pub struct Mapped<'a> {
    inner: &'a dyn RowBlocks,
    map: Mat<f64>,
    layout: Layout,
}

impl<'a> Mapped<'a> {
    pub fn new(inner: &'a dyn RowBlocks, map: Mat<f64>) -> Self {
        Mapped { inner, layout: Layout::dense(map.nrows()), map }
    }
}

impl RowBlocks for Mapped<'_> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn fill(&self, block: &mut Block) {
        let mut source = Block::new(self.inner.layout());
        source.load(self.inner, block.rows.clone());
        let mapped = source.mapped_by(&self.map);
        for column in 0..self.layout.width {
            block.dense_mut(column).iter_mut().zip(mapped.row(column).iter()).for_each(|(out, value)| *out = *value);
        }
    }
}

/// Rows without columns: something to extend, or to work through in blocks.
pub struct NoColumns(usize, Layout);

impl NoColumns {
    pub fn new(rows: usize) -> Self {
        NoColumns(rows, Layout::default())
    }
}

impl RowBlocks for NoColumns {
    fn rows(&self) -> usize {
        self.0
    }

    fn layout(&self) -> &Layout {
        &self.1
    }

    fn fill(&self, _: &mut Block) {}
}

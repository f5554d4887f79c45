//! Random effects of groups, as `Z Λ u` for standard normal `u`, on a sparse factor of `Λ'Z'WZΛ + I` (Bates, Maechler,
//! Bolker and Walker 2015, JSS 67, section 3).

use std::sync::Arc;

use faer::Mat;

use super::effects::Effects;
use super::gls::orthonormal;
use super::group_rows;
use crate::data::eval::Scope;
use crate::data::{Groups, Rows};
use crate::design::{Design, Evaluated, RandomTerm};
use crate::error;
use crate::error::{ErrorKind, Result, listing};
use crate::lang::Expr;
use crate::num::sparse::Sparsity;
use crate::num::{RFactor, RowBlocks, least_squares, memory};

/// With more effects, a group's covariance has over 200 parameters.
const MOST_EFFECTS: usize = 20;

pub struct Term {
    pub name: String,
    pub keys: Vec<Expr>,
    pub levels: Vec<String>,
    pub design: Arc<Design>,
    /// The `R` factor that makes the effects' columns orthonormal, so that the search does not depend on their units or
    /// origin.
    pub basis: RFactor,
    groups: Groups,
    /// The effects' columns in the orthonormal basis, each with a mean square of 1.
    pub values: Mat<f64>,
    /// The position of the term's first effect in `u`, where the effects follow level after level.
    pub first: usize,
    /// The position of the term among the random terms of the formula.
    pub position: usize,
}

impl Term {
    fn new(position: usize, RandomTerm { effects, keys }: RandomTerm, rows: &Rows, scope: &Scope) -> Result<Term> {
        let groups = group_rows(&keys, rows, scope)?;
        if groups.len() == 1 {
            let error =
                error!("`{}` has only one level, \"{}\", so it has no variance", groups.name(), groups.label(0));
            return Err(error.hint("leave that term out").at(keys[0].span));
        }
        let variables = effects.variables.iter().map(|v| Evaluated::new(v, scope)).collect::<Result<Vec<_>>>()?;
        let written = effects.right_side();
        let matrix = Design::learn(effects, &variables, &[], rows, scope)?;
        if matrix.layout().width > MOST_EFFECTS {
            let error = error!("`{written}` gives each {} more than {MOST_EFFECTS} correlated effects", groups.name());
            return Err(error.hint("for a factor, write (1 | group) + (1 | group:factor)").at(keys[0].span));
        }
        let share = (rows.len() as f64).powf(-0.5);
        let (basis, _) = least_squares(&matrix, scope.progress, |block| (Some(vec![share; block.rows.len()]), 0.0))?;
        if let Some(aliased) = basis.aliased().next() {
            let effect = &matrix.design.names[aliased];
            let name = groups.name();
            return Err(
                error!("the random effect {effect} of `{name}` repeats the others, or is all zero").at(keys[0].span)
            );
        }
        Ok(Term {
            name: groups.name(),
            keys: keys.iter().map(|key| Ok(scope.freeze(key)?.detached())).collect::<Result<_>>()?,
            levels: (0..groups.len()).map(|group| groups.label(group)).collect(),
            values: orthonormal(&matrix, &basis, 0, scope.progress)?,
            design: matrix.design,
            basis,
            groups,
            first: 0,
            position,
        })
    }

    /// An effect that both terms give to the same groups of rows, whose variance they could split in any way.
    fn shared_effect(&self, other: &Term) -> Option<&String> {
        let are_together = |group: usize| {
            let mut theirs = self.groups.members(group).map(|row| other.groups.of_row[row]);
            theirs.next().is_none_or(|first| theirs.all(|group| group == first))
        };
        let effect = self.design.names.iter().find(|name| other.design.names.contains(name))?;
        (self.levels.len() == other.levels.len() && (0..self.levels.len()).all(are_together)).then_some(effect)
    }

    /// Whether this term has every effect of the `other`.
    fn spans(&self, other: &Term) -> bool {
        other.design.names.iter().all(|name| self.design.names.contains(name))
    }

    pub fn width(&self) -> usize {
        self.values.ncols()
    }

    pub fn size(&self) -> usize {
        self.levels.len() * self.width()
    }

    /// The map from `u` to a group's effects, in their own units.
    pub fn loadings(&self, lambda: &Mat<f64>) -> Mat<f64> {
        self.basis.whitener.transpose() * lambda
    }

    pub fn start(&self, row: usize) -> usize {
        self.first + self.groups.of_row[row] as usize * self.width()
    }
}

/// The pairs of levels of two terms that some row has.
struct Crossing {
    terms: [usize; 2],
    /// Where the effects of each of the two levels start.
    cells: Vec<[usize; 2]>,
    of_row: Vec<u32>,
}

impl Crossing {
    /// The cells follow the levels of the second term, as the columns of the factor do.
    fn new(pair: [usize; 2], terms: &[Term]) -> Crossing {
        let [later, earlier] = pair.map(|term| &terms[term]);
        let mut cells = Vec::new();
        let mut of_row = vec![0; later.groups.of_row.len()];
        // The last cell that each level of the first term was in.
        let mut last = vec![usize::MAX; later.levels.len()];
        for row in (0..earlier.levels.len()).flat_map(|level| earlier.groups.members(level)) {
            let cell = [later.start(row), earlier.start(row)];
            let place = &mut last[later.groups.of_row[row] as usize];
            if cells.get(*place) != Some(&cell) {
                *place = cells.len();
                cells.push(cell);
            }
            of_row[row] = *place as u32;
        }
        Crossing { terms: pair, cells, of_row }
    }
}

pub struct Grouping {
    /// The terms in lme4's order, with those of most levels first.
    pub terms: Vec<Term>,
    crossings: Vec<Crossing>,
    sparsity: Arc<Sparsity>,
}

/// `Z'WZ`, cell after cell, with the weights.
pub struct Products {
    sums: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Grouping {
    pub fn new(written: Vec<RandomTerm>, rows: &Rows, scope: &Scope) -> Result<Grouping> {
        let terms = written.into_iter().enumerate().map(|(position, term)| Term::new(position, term, rows, scope));
        let mut terms = terms.collect::<Result<Vec<_>>>()?;
        for (index, later) in terms.iter().enumerate() {
            if let Some((earlier, effect)) =
                terms[..index].iter().find_map(|term| Some((term, term.shared_effect(later)?)))
            {
                let [a, b] =
                    [earlier, later].map(|term| format!("({} | {})", term.design.formula.right_side(), term.name));
                let error = error!(
                    "{a} and {b} both give {effect} to the same groups, so their variances cannot be told apart"
                );
                let redundant =
                    [(later, earlier), (earlier, later)].into_iter().find(|(part, whole)| whole.spans(part));
                let kind = redundant.map_or(ErrorKind::Failed, |(part, _)| ErrorKind::RedundantTerm(part.position));
                return Err(error.kind(kind).hint("leave one of them out"));
            }
        }
        terms.sort_by_key(|term| std::cmp::Reverse(term.levels.len()));
        let mut size = 0;
        for term in &mut terms {
            term.first = size;
            size += term.size();
        }
        let cross = |pair: [usize; 2]| scope.progress.check().map(|()| Crossing::new(pair, &terms));
        let pairs = (0..terms.len()).flat_map(|later| (0..=later).map(move |earlier| [later, earlier]));
        let crossings: Vec<Crossing> = pairs.map(cross).collect::<Result<_>>()?;
        let places = crossings.iter().flat_map(|crossing| {
            let entries = lower_entries(crossing.terms, &terms);
            crossing.cells.iter().flat_map(move |cell| entries.clone().map(|(i, j)| (cell[0] + i, cell[1] + j)))
        });
        let what = || format!("the {size} random effects of {}", listing(terms.iter().map(|term| &term.name), 4));
        let sparsity = Sparsity::new(size, (terms[0].levels.len(), terms[0].width()), &places.collect::<Vec<_>>())
            .ok_or_else(|| error!("there is no memory for {}", what()))?;
        let copies = 2 * rayon::current_num_threads();
        memory::require(
            (copies * sparsity.factor_size()) as f64,
            what,
            "leave out a crossed term, or use fewer groups",
        )?;
        Ok(Grouping { terms, crossings, sparsity: Arc::new(sparsity) })
    }

    pub fn size(&self) -> usize {
        self.terms.iter().map(Term::size).sum()
    }

    /// The term, row and column of each parameter: the lower triangles of the blocks of `Λ`.
    pub fn parameters(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.terms.len()).flat_map(|term| lower_entries([term; 2], &self.terms).map(move |(i, j)| (term, i, j)))
    }

    /// The blocks of `Λ`, with entries `unit * sinh(x)` for coordinates `x`: smooth through zero, and exponential far
    /// from it.
    fn lambdas(&self, point: &[f64], unit: f64) -> Vec<Mat<f64>> {
        let mut lambdas: Vec<Mat<f64>> = self.terms.iter().map(|term| Mat::zeros(term.width(), term.width())).collect();
        self.parameters().zip(point).for_each(|((term, i, j), x)| lambdas[term][(i, j)] = unit * x.sinh());
        lambdas
    }

    pub fn products(&self, weights: Vec<f64>) -> Products {
        let mut sums = Vec::new();
        for Crossing { terms, cells, of_row } in &self.crossings {
            let [a, b] = terms.map(|term| &self.terms[term].values);
            let first = sums.len();
            let size = a.ncols() * b.ncols();
            sums.resize(first + cells.len() * size, 0.0);
            for entry in 0..size {
                let columns = a.col_as_slice(entry % a.ncols()).iter().zip(b.col_as_slice(entry / a.ncols()));
                for ((&cell, weight), (a, b)) in of_row.iter().zip(&weights).zip(columns) {
                    sums[first + cell as usize * size + entry] += weight * a * b;
                }
            }
        }
        Products { sums, weights }
    }

    pub fn factor(self: &Arc<Self>, point: &[f64], unit: f64, products: &Arc<Products>) -> Option<Effects> {
        let lambdas = self.lambdas(point, unit);
        let mut sums = &products.sums[..];
        let mut entries = Vec::with_capacity(sums.len());
        for Crossing { terms, cells, .. } in &self.crossings {
            let [a, b] = terms.map(|term| &lambdas[term]);
            // Each entry of a cell's `a' S b` is a fixed combination of those of `S`.
            let mix = |(i, j): (usize, usize)| {
                let shares = (0..a.ncols() * b.ncols()).map(|k| a[(k % a.ncols(), i)] * b[(k / a.ncols(), j)]);
                (f64::from(terms[0] == terms[1] && i == j), shares.collect())
            };
            let mixes: Vec<(f64, Vec<f64>)> = lower_entries(*terms, &self.terms).map(mix).collect();
            for cell in sums.split_off(..cells.len() * a.ncols() * b.ncols())?.chunks(a.ncols() * b.ncols()) {
                entries.extend(
                    mixes.iter().map(|(unit, shares)| cell.iter().zip(shares).fold(*unit, |sum, (s, m)| sum + s * m)),
                );
            }
        }
        let factor = self.sparsity.factor(&entries)?;
        Some(Effects { grouping: self.clone(), lambdas, factor, products: products.clone() })
    }

    /// Visits each entry of a row of `Z` as (effect, value).
    pub fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        for term in &self.terms {
            (0..term.width()).for_each(|i| visit(term.start(row) + i, term.values[(row, i)]));
        }
    }

    /// `Z'` times a value for each row.
    pub fn totals(&self, values: &[f64]) -> Mat<f64> {
        let mut totals = Mat::zeros(self.size(), 1);
        let sums = totals.col_as_slice_mut(0);
        values.iter().enumerate().for_each(|(row, value)| self.for_each(row, |effect, z| sums[effect] += z * value));
        totals
    }

    /// `Z` times a value for each effect.
    pub fn at_rows(&self, effects: &[f64]) -> Vec<f64> {
        let at = |row: usize| {
            let mut sum = 0.0;
            self.for_each(row, |effect, z| sum += z * effects[effect]);
            sum
        };
        (0..self.terms[0].values.nrows()).map(at).collect()
    }

    /// `Z'W` times the columns.
    pub fn weighted_totals(&self, columns: &Mat<f64>, weights: &[f64]) -> Mat<f64> {
        let mut sums = Mat::zeros(self.size(), columns.ncols());
        for j in 0..columns.ncols() {
            let sums = sums.col_as_slice_mut(j);
            for (row, (value, weight)) in columns.col_as_slice(j).iter().zip(weights).enumerate() {
                self.for_each(row, |effect, z| sums[effect] += z * weight * value);
            }
        }
        sums
    }
}

/// The entries of a cell of two terms that lie in the lower triangle.
fn lower_entries(pair: [usize; 2], terms: &[Term]) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
    let [height, width] = pair.map(|term| terms[term].width());
    (0..width).flat_map(move |j| (if pair[0] == pair[1] { j } else { 0 }..height).map(move |i| (i, j)))
}

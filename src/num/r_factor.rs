//! The R factor of `X = QR`, in which every least-squares fit ends. As in `lm`, the later of two aliased columns is
//! dropped.

use faer::Mat;

use super::dense::invert_lower;
use super::vector::{Reflection, add_scaled, dot, norm};

/// Column j is aliased when `|R_jj| < ALIAS_TOLERANCE (|x_j| + sum |c_k| |x_k|)`, where c regresses it on the kept
/// columns: what is left of it is then no more than the rounding error of that combination, in any units.
const ALIAS_TOLERANCE: f64 = 1e-13;
/// A column of zeros and ones may come from cross-products, which leave more rounding error.
const INDICATOR_TOLERANCE: f64 = 1e-7;

#[derive(Clone, Debug)]
pub struct RFactor {
    /// `Q'[X y]`, with a row for each kept column. The kept columns form the upper triangular `R`.
    r: Mat<f64>,
    indicator: Vec<bool>,
    /// The columns that are not aliased, in order.
    pub kept: Vec<usize>,
    /// `R^-T`, with zeros in the place of aliased columns. It maps a row `x` to a vector of squared length `x'(X'X)^-1 x`.
    pub whitener: Mat<f64>,
    pub rss: f64,
}

impl RFactor {
    /// Factors any matrix that has the cross-products of `[X y]`.
    pub fn new(matrix: Mat<f64>, indicator: Vec<bool>) -> RFactor {
        let norms: Vec<f64> = (0..indicator.len()).map(|j| norm(matrix.col_as_slice(j))).collect();
        let tolerance = |j: usize| if indicator[j] { INDICATOR_TOLERANCE } else { ALIAS_TOLERANCE };
        let mut least_pivots: Vec<f64> = (0..norms.len()).map(|j| tolerance(j) * norms[j]).collect();
        loop {
            let (r, kept, rss) = triangularize(matrix.clone(), &least_pivots);
            let whitener = whitener(&r, &kept);
            // Row j of the whitener is (-c, 1) / R_jj.
            let mut sizes = vec![0.0; kept.len()];
            for &k in &kept {
                sizes
                    .iter_mut()
                    .zip(whitener.col_as_slice(k))
                    .for_each(|(size, entry)| *size += entry.abs() * norms[k]);
            }
            match sizes.iter().position(|size| size * ALIAS_TOLERANCE > 1.0) {
                Some(first) => least_pivots[kept[first]] = f64::INFINITY,
                None => return RFactor { r, indicator, kept, whitener, rss },
            }
        }
    }

    /// The R factor of another matrix with the same columns.
    pub fn with_root(&self, matrix: Mat<f64>) -> RFactor {
        RFactor::new(matrix, self.indicator.clone())
    }

    /// The R factor with `ridge[j] b[j]²` added to the sum of squares for each column. Where the solution is a step, it
    /// is one `from` these coefficients.
    pub fn penalized(self, ridge: &[f64], from: &[f64]) -> RFactor {
        let columns: Vec<usize> = (0..self.width().min(ridge.len())).filter(|&j| ridge[j] > 0.0).collect();
        if columns.is_empty() {
            return self;
        }
        let (rank, width) = (self.rank(), self.width());
        let mut stacked = Mat::zeros(rank + columns.len() + 1, width + 1);
        stacked.subrows_mut(0, rank).copy_from(&self.r);
        for (row, &j) in (rank..).zip(&columns) {
            stacked[(row, j)] = ridge[j].sqrt();
            stacked[(row, width)] = from.get(j).map_or(0.0, |b| -b * ridge[j].sqrt());
        }
        stacked[(rank + columns.len(), width)] = self.rss.sqrt();
        RFactor::new(stacked, self.indicator)
    }

    /// The matrix `A` for which the penalty of [`RFactor::penalized`] is `|A R b|²`.
    pub fn penalty_rows(&self, ridge: &[f64]) -> Mat<f64> {
        let columns: Vec<usize> = (0..self.width().min(ridge.len())).filter(|&j| ridge[j] > 0.0).collect();
        Mat::from_fn(columns.len(), self.rank(), |i, k| ridge[columns[i]].sqrt() * self.whitener[(k, columns[i])])
    }

    pub fn width(&self) -> usize {
        self.indicator.len()
    }

    pub fn rank(&self) -> usize {
        self.kept.len()
    }

    pub fn aliased(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|column| self.kept.binary_search(column).is_err())
    }

    /// `Q'x` for a column of X.
    pub fn column(&self, column: usize) -> &[f64] {
        self.r.col_as_slice(column)
    }

    /// The effects `Q'y`, whose squares are the sequential sums of squares of the kept columns.
    pub fn effects(&self) -> &[f64] {
        self.column(self.width())
    }

    /// The least-squares coefficients, with zeros for aliased columns.
    pub fn solution(&self) -> Vec<f64> {
        self.solve(self.effects())
    }

    /// `R^-1 right`, by back-substitution, which is more accurate than multiplying by the inverse.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut rest = right.to_vec();
        let mut solution = vec![0.0; self.width()];
        for (row, &column) in self.kept.iter().enumerate().rev() {
            solution[column] = rest[row] / self.r[(row, column)];
            add_scaled(&mut rest[..row], -solution[column], &self.column(column)[..row]);
        }
        solution
    }

    /// `(X'X)^-1` times a vector.
    pub fn solve_normal(&self, products: &[f64]) -> Vec<f64> {
        self.solve(&self.whiten(products))
    }

    /// How the coefficients change when coefficient j is moved by 1 and the others are refitted: `V e_j / V_jj`, with
    /// `V = (X'X)^-1`.
    pub fn regression_on(&self, column: usize) -> Vec<f64> {
        let variance = self.variance(column);
        self.solve(self.whitener.col_as_slice(column)).into_iter().map(|covariance| covariance / variance).collect()
    }

    /// The whitened contrast `R^-T l`, whose squared length is `l'(X'X)^-1 l`.
    pub fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        let mut whitened = vec![0.0; self.rank()];
        self.kept
            .iter()
            .filter(|&&column| vector[column] != 0.0)
            .for_each(|&column| add_scaled(&mut whitened, vector[column], self.whitener.col_as_slice(column)));
        whitened
    }

    pub fn is_well_conditioned(&self) -> bool {
        self.kept
            .iter()
            .all(|&j| self.variance(j) * dot(self.column(j), self.column(j)) < super::least_squares::MOST_INFLATION)
    }

    /// A diagonal entry of `(X'X)^-1`.
    pub fn variance(&self, column: usize) -> f64 {
        let whitened = self.whitener.col_as_slice(column);
        dot(whitened, whitened)
    }

    /// The fit on some of the columns, in the order given.
    pub fn select(&self, columns: &[usize]) -> RFactor {
        let source = |j: usize| columns.get(j).copied().unwrap_or(self.width());
        let entry = |i: usize, j: usize| match i < self.rank() {
            true => self.r[(i, source(j))],
            false => {
                if j == columns.len() {
                    self.rss.sqrt()
                } else {
                    0.0
                }
            }
        };
        RFactor::new(
            Mat::from_fn(self.rank() + 1, columns.len() + 1, entry),
            columns.iter().map(|&j| self.indicator[j]).collect(),
        )
    }

    /// `R b = Q'X b`, whose product with a whitened contrast `R^-T l` is `l'b`.
    pub fn rotate(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut effects = vec![0.0; self.rank()];
        coefficients
            .iter()
            .enumerate()
            .for_each(|(column, &coefficient)| add_scaled(&mut effects, coefficient, self.column(column)));
        effects
    }

    /// Those of the `columns` that are not aliased with the ones before them.
    pub fn kept_among(&self, columns: &[usize]) -> Vec<usize> {
        if self.rank() == self.width() {
            return columns.to_vec();
        }
        self.select(columns).kept.iter().map(|&place| columns[place]).collect()
    }

    /// An orthonormal basis, in the coordinates of the effects, of what the `added` columns span beyond those `before`.
    pub fn directions(&self, before: &[usize], added: &[usize]) -> Vec<Vec<f64>> {
        let columns = [before, added].concat();
        let submodel = self.select(&columns);
        let direction = |row: usize| {
            let mut basis_vector = vec![0.0; self.rank()];
            submodel.kept[..=row]
                .iter()
                .for_each(|&j| add_scaled(&mut basis_vector, submodel.whitener[(row, j)], self.column(columns[j])));
            basis_vector
        };
        (submodel.kept.partition_point(|&j| j < before.len())..submodel.rank()).map(direction).collect()
    }

    /// The null vector of X that combines an aliased column with the kept ones. Entries that are rounding error are set
    /// to zero.
    pub fn null_vector(&self, aliased: usize) -> Vec<f64> {
        let mut vector = self.solve(self.column(aliased));
        vector[aliased] = -1.0;
        let least = 1e-9 * norm(self.column(aliased));
        self.kept.iter().for_each(|&j| vector[j] *= f64::from(vector[j].abs() * norm(self.column(j)) > least));
        vector
    }

    /// Null vectors of X as the rows of `N`, scaled by their tolerance: `l` is estimable if no entry of `N l` exceeds 1
    /// in size.
    pub fn estimability(&self) -> Mat<f64> {
        const SLACK: f64 = 1e-8;
        let norms: Vec<f64> = (0..self.width()).map(|j| norm(self.column(j))).collect();
        let null_vector = |aliased: usize| {
            let vector = self.null_vector(aliased);
            let rounding: f64 = vector.iter().zip(&norms).map(|(c, norm)| c.abs() * norm).sum();
            let limit = (SLACK * norms[aliased] + ALIAS_TOLERANCE * rounding).max(f64::MIN_POSITIVE.sqrt());
            vector.into_iter().map(|c| c / limit).collect()
        };
        let vectors: Vec<Vec<f64>> = self.aliased().map(null_vector).collect();
        Mat::from_fn(vectors.len(), self.width(), |i, j| vectors[i][j])
    }
}

/// Householder QR in the given order of columns, passing over each whose pivot is too small.
fn triangularize(mut matrix: Mat<f64>, least_pivots: &[f64]) -> (Mat<f64>, Vec<usize>, f64) {
    let mut kept = Vec::new();
    for (j, &least_pivot) in least_pivots.iter().enumerate() {
        let rank = kept.len();
        // Most of the matrix is triangular already, and zeros need no work.
        let length = matrix.col_as_slice(j)[rank..].iter().rposition(|&value| value != 0.0).map_or(0, |last| last + 1);
        let mut rest = matrix.col_as_slice(j)[rank..rank + length].to_vec();
        matrix.col_as_slice_mut(j)[rank..].fill(0.0);
        if norm(&rest) <= least_pivot {
            continue;
        }
        let Some((head, tail)) = rest.split_first_mut() else { continue };
        if let Some(reflection) = Reflection::new(head, tail) {
            for later in j + 1..matrix.ncols() {
                let (head, tail) = matrix.col_as_slice_mut(later)[rank..rank + length].split_at_mut(1);
                reflection.apply(&mut head[0], tail);
            }
        }
        matrix[(rank, j)] = *head;
        kept.push(j);
    }
    let rss = norm(&matrix.col_as_slice(least_pivots.len())[kept.len()..]).powi(2);
    matrix.truncate(kept.len(), matrix.ncols());
    (matrix, kept, rss)
}

fn whitener(r: &Mat<f64>, kept: &[usize]) -> Mat<f64> {
    let rank = kept.len();
    let width = r.ncols() - 1;
    if rank == width {
        return invert_lower(r.subcols(0, rank).transpose());
    }
    let inverse = invert_lower(Mat::from_fn(rank, rank, |i, j| r[(i, kept[j])]).transpose());
    let mut whitener = Mat::zeros(rank, width);
    kept.iter().enumerate().for_each(|(j, &column)| whitener.col_mut(column).copy_from(inverse.col(j)));
    whitener
}

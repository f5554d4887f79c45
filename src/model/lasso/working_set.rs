//! The quadratic approximation of a deviance in the few columns that are in the fit or close to entering it.

use faer::Mat;

use crate::error::Result;
use crate::num::dense::add_outer;
use crate::num::elastic_net::{ElasticNet, Hessian};
use crate::num::summary::sum;
use crate::num::vector::{dot, vectorized};
use crate::progress::Progress;

const FEWEST_COLUMNS: usize = 32;
const BLOCK_ROWS: usize = 256;
/// The Hessian is stored only while the set has at most this many columns for each row.
const MOST_COLUMNS_A_ROW: usize = 3;

pub struct WorkingSet<'a> {
    /// In rising order.
    pub columns: Vec<usize>,
    /// The columns' means under the working weights. Centring by them takes the intercept out of the problem.
    pub means: Vec<f64>,
    pub total_weight: f64,
    pub hessian: Box<dyn Hessian + 'a>,
}

/// The active columns, and as many again of those with the largest scores. As with the strong rules of Tibshirani and
/// others (2012, JRSS B 74, 245-266), the rest are likely to stay out, and are checked afterwards.
pub fn likely_columns(penalty: &ElasticNet, slopes: &[f64], scores: &[f64]) -> Vec<usize> {
    let usable = (0..slopes.len()).filter(|&j| penalty.scales[j] > 0.0);
    let (mut columns, mut others): (Vec<usize>, Vec<usize>) = usable.partition(|&j| slopes[j] != 0.0);
    let room = columns.len().max(FEWEST_COLUMNS);
    if room < others.len() && penalty.l1 > 0.0 {
        let size = |j: usize| scores[j].abs() / penalty.scales[j];
        others.select_nth_unstable_by(room, |&a, &b| size(b).total_cmp(&size(a)).then(a.cmp(&b)));
        others.truncate(room);
    }
    columns.append(&mut others);
    columns.sort_unstable();
    columns
}

impl<'a> WorkingSet<'a> {
    pub fn new(
        x: &'a Mat<f64>,
        columns: Vec<usize>,
        weights: Vec<f64>,
        has_intercept: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let total_weight = sum(&weights);
        let mean = |&j: &usize| if has_intercept { dot(x.col_as_slice(j), &weights) / total_weight } else { 0.0 };
        let means: Vec<f64> = columns.iter().map(mean).collect();
        let centred = Centred { columns: columns.iter().map(|&j| x.col_as_slice(j)).collect(), means: means.clone() };
        let hessian: Box<dyn Hessian> = if columns.len() <= MOST_COLUMNS_A_ROW * x.nrows() {
            Box::new(centred.cross_products(&weights, progress)?)
        } else {
            let squares = |j: usize| centred.column(j).zip(&weights).map(|(x, weight)| weight * x * x).sum();
            let diagonal = (0..columns.len()).map(squares).collect();
            Box::new(ByRows { centred, weights, diagonal })
        };
        Ok(WorkingSet { columns, means, total_weight, hessian })
    }
}

struct Centred<'a> {
    columns: Vec<&'a [f64]>,
    means: Vec<f64>,
}

impl Centred<'_> {
    #[inline(always)]
    fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        let mean = self.means[column];
        self.columns[column].iter().map(move |x| x - mean)
    }

    fn cross_products(&self, weights: &[f64], progress: &Progress) -> Result<Mat<f64>> {
        let size = self.columns.len();
        let mut lower = Mat::zeros(size, size);
        let mut block = Mat::zeros(BLOCK_ROWS.min(weights.len()), size);
        for (index, weights) in weights.chunks(BLOCK_ROWS).enumerate() {
            progress.check()?;
            let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            for (j, (column, mean)) in self.columns.iter().zip(&self.means).enumerate() {
                let entries = block.col_as_slice_mut(j).iter_mut().zip(&column[index * BLOCK_ROWS..]).zip(&roots);
                entries.for_each(|((out, x), root)| *out = root * (x - mean));
            }
            add_outer(&mut lower, 1.0, block.subrows(0, roots.len()).transpose());
        }
        Ok(Mat::from_fn(size, size, |i, j| lower[(i.max(j), i.min(j))]))
    }
}

/// `X'WX` for far more columns than rows, which is never formed. The product that is kept is `WXd`.
struct ByRows<'a> {
    centred: Centred<'a>,
    weights: Vec<f64>,
    diagonal: Vec<f64>,
}

impl Hessian for ByRows<'_> {
    fn diagonal(&self, column: usize) -> f64 {
        self.diagonal[column]
    }

    fn zero(&self) -> Vec<f64> {
        vec![0.0; self.weights.len()]
    }

    fn add(&self, column: usize, change: f64, product: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                let entries = product.iter_mut().zip(self.centred.column(column)).zip(&self.weights);
                entries.for_each(|((sum, x), weight)| *sum += change * weight * x);
            },
        );
    }

    /// A product of centred columns sums to zero, so the column needs no centring here.
    fn entry(&self, column: usize, product: &[f64]) -> f64 {
        dot(self.centred.columns[column], product)
    }
}

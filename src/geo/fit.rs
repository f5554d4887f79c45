//! Fitting a variogram model: to a sample variogram by weighted least squares, or to the data by cross-validation.

use faer::Mat;

use super::{Bin, Observations, Shape, Structure, Vgm};
use crate::error::Result;
use crate::num::RFactor;
use crate::num::distributions::{logistic, logit};
use crate::num::optimize::{minimum, nelder_mead};
use crate::num::summary::{range, spaced};
use crate::progress::Progress;

/// The bounds of a range, as multiples of the least and greatest lag. Beyond, the curve is all nugget, or a straight
/// line.
const RANGE_BOUNDS: (f64, f64) = (0.1, 100.0);
const KAPPA_BOUNDS: (f64, f64) = (0.2, 10.0);
const LEAST_RATIO: f64 = 0.01;
const RANGE_SCAN: usize = 160;

/// Which parameters are estimated, besides the sills and the ranges.
#[derive(Clone, Copy)]
pub struct FreeParameters {
    pub kappa: bool,
    pub ratio: bool,
    pub angle: bool,
}

/// The weight `N / h^2` of a bin of `N` pairs at distance `h`.
fn weight(bin: &Bin) -> f64 {
    // Repeated measurements alone in a bin would get infinite weight.
    if bin.distance > 0.0 { bin.pairs / bin.distance.powi(2) } else { 0.0 }
}

fn at_bins(model: &Vgm, bins: &[Bin]) -> Vec<f64> {
    let along =
        |same: &[Bin]| model.semivariances(&same.iter().map(|bin| bin.distance).collect::<Vec<_>>(), same[0].direction);
    bins.chunk_by(|a, b| a.direction == b.direction).flat_map(along).collect()
}

pub fn weighted_sse(model: &Vgm, bins: &[Bin]) -> f64 {
    bins.iter().zip(at_bins(model, bins)).map(|(bin, gamma)| weight(bin) * (bin.gamma - gamma).powi(2)).sum()
}

/// The structures with their non-negative least-squares sills, and the weighted sum of squares. Sills are linear, and
/// so few that every choice of which are zero can be tried.
fn with_best_sills(structures: &[Structure], bins: &[Bin]) -> (Vgm, f64) {
    let unit = |structure: &Structure| at_bins(&Vgm::new(0.0, vec![Structure { psill: 1.0, ..*structure }]), bins);
    let columns: Vec<Vec<f64>> = std::iter::once(vec![1.0; bins.len()]).chain(structures.iter().map(unit)).collect();
    let entry = |i: usize, j: usize| weight(&bins[i]).sqrt() * columns.get(j).map_or(bins[i].gamma, |column| column[i]);
    let whole = RFactor::new(Mat::from_fn(bins.len(), columns.len() + 1, entry), vec![false; columns.len()]);
    let mut best = (vec![0.0; columns.len()], f64::INFINITY);
    for choice in (1..1_usize << columns.len()).rev() {
        let chosen: Vec<usize> = (0..columns.len()).filter(|j| choice >> j & 1 == 1).collect();
        let part = whole.select(&chosen);
        if part.rss < best.1 && part.solution().iter().all(|&sill| sill >= 0.0) {
            best = (vec![0.0; columns.len()], part.rss);
            chosen.iter().zip(part.solution()).for_each(|(&j, sill)| best.0[j] = sill);
            if chosen.len() == columns.len() {
                break;
            }
        }
    }
    let structures =
        structures.iter().zip(&best.0[1..]).map(|(structure, &psill)| Structure { psill, ..*structure }.normalized());
    (Vgm::new(best.0[0], structures.collect()), best.1)
}

/// Maps structures to a vector of unconstrained parameters, and back.
struct Parameterization<'a> {
    template: &'a [Structure],
    free: FreeParameters,
    ranges: (f64, f64),
}

impl<'a> Parameterization<'a> {
    fn new(template: &'a [Structure], free: FreeParameters, bins: &[Bin]) -> Self {
        let (near, far) =
            range(&bins.iter().map(|bin| bin.distance).filter(|&distance| distance > 0.0).collect::<Vec<_>>());
        Parameterization { template, free, ranges: (near * RANGE_BOUNDS.0, far * RANGE_BOUNDS.1) }
    }

    fn encode(&self, structures: &[Structure]) -> Vec<f64> {
        let each = |structure: &Structure| {
            let kappa = if let (Shape::Matern(kappa), true) = (structure.shape, self.free.kappa) {
                Some(kappa.ln())
            } else {
                None
            };
            [
                Some(structure.range.ln()),
                kappa,
                self.free.ratio.then(|| structure.ratio.ln()),
                self.free.angle.then(|| structure.angle.to_radians()),
            ]
        };
        structures.iter().flat_map(each).flatten().collect()
    }

    fn decode(&self, point: &[f64]) -> Vec<Structure> {
        let mut values = point.iter().copied();
        let mut next = move || values.next().unwrap_or(0.0);
        let each = |template: &Structure| Structure {
            range: next().exp().clamp(self.ranges.0, self.ranges.1),
            shape: if matches!(template.shape, Shape::Matern(_)) && self.free.kappa {
                Shape::Matern(next().exp().clamp(KAPPA_BOUNDS.0, KAPPA_BOUNDS.1))
            } else {
                template.shape
            },
            ratio: if self.free.ratio { next().exp().clamp(LEAST_RATIO, 1.0 / LEAST_RATIO) } else { template.ratio },
            angle: if self.free.angle { next().to_degrees() } else { template.angle },
            psill: template.psill,
        };
        self.template.iter().map(each).collect()
    }
}

/// The weighted least-squares fit with the shapes of `template`. Ranges are scanned on a grid, since the sum of squares
/// has several local minima; the other free parameters are searched from the best of those.
pub fn fit_weighted(bins: &[Bin], template: &[Structure], free: FreeParameters, progress: &Progress) -> Result<Vgm> {
    let parameters = Parameterization::new(template, free, bins);
    let sse = |structures: &[Structure]| with_best_sills(structures, bins).1;
    // Nested structures are scanned together, each with a third of the range of the next.
    let stretched = |log_range: f64| -> Vec<Structure> {
        let shrink = |index: usize| 3_f64.powi(index as i32 + 1 - template.len() as i32);
        template
            .iter()
            .enumerate()
            .map(|(index, structure)| Structure { range: log_range.exp() * shrink(index), ..*structure })
            .collect()
    };
    let grid = spaced(parameters.ranges.0.ln(), parameters.ranges.1.ln(), RANGE_SCAN);
    let sses: Vec<f64> = grid.iter().map(|&log_range| sse(&stretched(log_range))).collect();
    let around = |i: usize| (i.max(1) - 1, (i + 1).min(RANGE_SCAN - 1));
    let mut local_minima: Vec<usize> =
        (0..RANGE_SCAN).filter(|&i| sses[i] <= sses[around(i).0] && sses[i] <= sses[around(i).1]).collect();
    local_minima.sort_by(|&a, &b| sses[a].total_cmp(&sses[b]));
    let refined = |&i: &usize| {
        stretched(
            minimum(|log_range| sse(&stretched(log_range)), grid[around(i).0], grid[around(i).1]).unwrap_or(grid[i]),
        )
    };
    let mut candidates: Vec<Vec<Structure>> = local_minima.iter().take(4).map(refined).collect();

    if parameters.encode(template).len() > 1 {
        let mut starts: Vec<Vec<Structure>> = candidates.iter().take(2).cloned().chain([template.to_vec()]).collect();
        let angles: &[f64] = if free.angle {
            &[0.0, 45.0, 90.0, 135.0]
        } else if free.ratio {
            &[0.0]
        } else {
            &[]
        };
        for (start_angle, isotropic) in
            angles.iter().flat_map(|start_angle| candidates.first().map(|isotropic| (start_angle, isotropic)))
        {
            let ellipse = |(index, structure): (usize, &Structure)| {
                let angle = if free.angle { start_angle + 90.0 * index as f64 } else { structure.angle };
                Structure { angle, ratio: 0.5, range: 1.4 * structure.range, ..*structure }
            };
            starts.push(isotropic.iter().enumerate().map(ellipse).collect());
        }
        for start in starts {
            progress.check()?;
            candidates.push(parameters.decode(
                &nelder_mead(|point| sse(&parameters.decode(point)).ln(), &parameters.encode(&start), 0.4, 1e-11).0,
            ));
        }
    }
    let best = candidates.iter().map(|structures| with_best_sills(structures, bins)).min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(best.map_or_else(|| with_best_sills(template, bins).0, |best| best.0))
}

/// Whether a range has ended near its upper limit.
pub fn lacks_sill(model: &Vgm, bins: &[Bin]) -> bool {
    let furthest = bins.iter().map(|bin| bin.distance).fold(0.0, f64::max);
    model.structures.iter().any(|structure| structure.psill > 0.0 && structure.range > 0.5 * furthest * RANGE_BOUNDS.1)
}

/// The bound that a fitted Matern's smoothness has ended on, if any.
pub fn kappa_at_bound(model: &Vgm) -> Option<f64> {
    let is_at = |bound: f64, structure: &Structure| matches!(structure.shape, Shape::Matern(kappa) if structure.psill > 0.0 && (kappa / bound - 1.0).abs() < 1e-3);
    [KAPPA_BOUNDS.0, KAPPA_BOUNDS.1]
        .into_iter()
        .find(|&bound| model.structures.iter().any(|structure| is_at(bound, structure)))
}

/// The model near `start` whose leave-one-out error is least. That error does not depend on the size of the sill, which
/// is then set so that the kriging variances are right on average.
pub fn fit_by_cross_validation(
    groups: &[Observations],
    bins: &[Bin],
    start: &Vgm,
    free: FreeParameters,
    progress: &Progress,
) -> Result<Vgm> {
    const LEAST_SHARE: f64 = 1e-5;
    let parameters = Parameterization::new(&start.structures, free, bins);
    let count = start.structures.len();
    // The first parameters split a sill of 1 by stick-breaking: to the nugget, then to each structure but the last.
    let decode = |point: &[f64]| {
        let mut structures = parameters.decode(&point[count..]);
        let nugget = logistic(point[0]).max(LEAST_SHARE);
        let mut left = 1.0 - nugget;
        for (index, structure) in structures.iter_mut().enumerate() {
            structure.psill = left * if index + 1 < count { logistic(point[index + 1]) } else { 1.0 };
            (left, *structure) = (left - structure.psill, structure.normalized());
        }
        Vgm { nugget, structures, ..*start }
    };
    let errors = |model: &Vgm| {
        let each = groups
            .iter()
            .map(|group| Ok((group.sites.len() as f64, group.loo_rmse_and_msdr(model, &progress.quiet())?)));
        let (n, squares, ratios) = each
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .fold((0.0, 0.0, 0.0), |sums, (n, (rmse, msdr))| (sums.0 + n, sums.1 + n * rmse * rmse, sums.2 + n * msdr));
        progress.check().map(|()| (squares / n, ratios / n))
    };
    progress.stage("tuning by cross-validation", 0);
    let mut from = vec![0.0; count];
    from[0] = logit((start.nugget / start.sill()).clamp(0.02, 0.98));
    from.extend(parameters.encode(&start.structures));
    let tuned = decode(
        &nelder_mead(|point| errors(&decode(point)).map_or(f64::INFINITY, |errors| errors.0.ln()), &from, 0.7, 1e-7).0,
    );
    Ok(tuned.scaled(errors(&tuned)?.1))
}

//! Natural cubic splines, in the basis that R's `ns` uses, so that the coefficients agree.

use crate::num::vector::Reflection;

#[derive(Clone, Debug)]
pub struct NaturalSpline {
    /// The knots, with each boundary knot four times.
    knots: Vec<f64>,
    /// For each B-spline, its share in each column of the basis.
    shares: Vec<Vec<f64>>,
}

impl NaturalSpline {
    pub fn new(low: f64, inner: &[f64], high: f64) -> NaturalSpline {
        let knots = [&[low; 4][..], inner, &[high; 4]].concat();
        let mut spline = NaturalSpline { shares: Vec::new(), knots };
        let count = inner.len() + 4;
        // The first B-spline gives way to the intercept. Two reflections then turn the others so that all but the
        // first two have no curvature at either end.
        let [mut left, mut right] = [low, high].map(|end| {
            let (first, curvatures) = spline.b_splines(end, 2);
            let mut all = vec![0.0; count];
            all[first..first + 4].copy_from_slice(&curvatures);
            all.split_off(1)
        });
        let mut rows: Vec<Vec<f64>> =
            (0..count).map(|b| (1..count).map(|other| f64::from(other == b)).collect()).collect();
        let reflect = |reflection: &Reflection, vector: &mut [f64]| {
            let (head, tail) = vector.split_at_mut(1);
            reflection.apply(&mut head[0], tail);
        };
        let (head, tail) = left.split_at_mut(1);
        if let Some(reflection) = Reflection::new(&mut head[0], tail) {
            rows.iter_mut().chain([&mut right]).for_each(|row| reflect(&reflection, row));
        }
        let (head, tail) = right[1..].split_at_mut(1);
        if let Some(reflection) = Reflection::new(&mut head[0], tail) {
            rows.iter_mut().for_each(|row| reflect(&reflection, &mut row[1..]));
        }
        spline.shares = rows.into_iter().map(|mut row| row.split_off(2)).collect();
        spline
    }

    pub fn width(&self) -> usize {
        self.knots.len() - 7
    }

    /// The basis at `x`. Past the boundary knots, the spline goes on as a straight line.
    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![vec![f64::NAN; x.len()]; self.width()];
        for (row, &x) in x.iter().enumerate().filter(|(_, x)| x.is_finite()) {
            let inside = x.clamp(self.knots[0], self.knots[self.knots.len() - 1]);
            let (first, mut values) = self.b_splines(inside, 0);
            if inside != x {
                values
                    .iter_mut()
                    .zip(self.b_splines(inside, 1).1)
                    .for_each(|(value, slope)| *value += slope * (x - inside));
            }
            for (j, column) in columns.iter_mut().enumerate() {
                column[row] = values.iter().zip(&self.shares[first..]).map(|(value, shares)| value * shares[j]).sum();
            }
        }
        columns
    }

    /// The first of the four cubic B-splines that are not zero at `x`, and a derivative of each, by the recursion of
    /// de Boor (1972, J. Approximation Theory 6, 50-62).
    fn b_splines(&self, x: f64, derivative: usize) -> (usize, [f64; 4]) {
        let knots = &self.knots;
        let span = (knots.partition_point(|&knot| knot <= x) - 1).min(knots.len() - 5);
        let mut values = [1.0, 0.0, 0.0, 0.0];
        for degree in 1..=3 {
            let mut raised = [0.0; 4];
            for i in 0..degree {
                let low = knots[span + 1 + i - degree];
                let high = knots[span + 1 + i];
                let (down, up) =
                    if degree + derivative > 3 { (-(degree as f64), degree as f64) } else { (high - x, x - low) };
                raised[i] += down * values[i] / (high - low);
                raised[i + 1] += up * values[i] / (high - low);
            }
            values = raised;
        }
        (span - 3, values)
    }
}

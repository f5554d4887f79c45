//! B-splines and natural cubic splines, in the bases that R's `bs` and `ns` use, so that the coefficients agree.

use crate::num::vector::Reflection;

#[derive(Clone, Debug)]
pub struct BSplines {
    /// The knots, with each boundary knot `degree + 1` times.
    knots: Vec<f64>,
    degree: usize,
}

impl BSplines {
    pub fn new(low: f64, inner: &[f64], high: f64, degree: usize) -> BSplines {
        BSplines { knots: [&vec![low; degree + 1], inner, &vec![high; degree + 1]].concat(), degree }
    }

    pub fn count(&self) -> usize {
        self.knots.len() - self.degree - 1
    }

    /// Every B-spline at `x`. Past the boundary knots, the outermost polynomials go on.
    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![x.iter().map(|x| x * 0.0).collect::<Vec<f64>>(); self.count()];
        let mut values = vec![0.0; self.degree + 1];
        for (row, &x) in x.iter().enumerate().filter(|(_, x)| x.is_finite()) {
            let first = self.at(x, 0, &mut values);
            columns[first..].iter_mut().zip(&values).for_each(|(column, value)| column[row] = *value);
        }
        columns
    }

    /// Fills `values` with a derivative of each of the `degree + 1` B-splines that are not zero at `x`, and gives the
    /// first of them. The recursion is de Boor's (1972, J. Approximation Theory 6, 50-62).
    fn at(&self, x: f64, derivative: usize, values: &mut [f64]) -> usize {
        let knots = &self.knots;
        let span = knots.partition_point(|&knot| knot <= x).clamp(self.degree + 1, self.count()) - 1;
        values[0] = 1.0;
        for degree in 1..=self.degree {
            let is_differenced = degree + derivative > self.degree;
            let mut carried = 0.0;
            for i in 0..degree {
                let low = knots[span + 1 + i - degree];
                let high = knots[span + 1 + i];
                let (down, up) = if is_differenced { (-(degree as f64), degree as f64) } else { (high - x, x - low) };
                let share = values[i] / (high - low);
                values[i] = carried + down * share;
                carried = up * share;
            }
            values[degree] = carried;
        }
        span - self.degree
    }
}

#[derive(Clone, Debug)]
pub struct NaturalSpline {
    cubics: BSplines,
    /// For each B-spline, its share in each column of the basis.
    shares: Vec<Vec<f64>>,
}

impl NaturalSpline {
    pub fn new(low: f64, inner: &[f64], high: f64) -> NaturalSpline {
        let mut spline = NaturalSpline { shares: Vec::new(), cubics: BSplines::new(low, inner, high, 3) };
        let count = spline.cubics.count();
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
        self.cubics.count() - 3
    }

    /// The basis at `x`. Past the boundary knots, the spline goes on as a straight line.
    pub fn columns(&self, x: &[f64]) -> Vec<Vec<f64>> {
        let mut columns = vec![vec![f64::NAN; x.len()]; self.width()];
        for (row, &x) in x.iter().enumerate().filter(|(_, x)| x.is_finite()) {
            let inside = x.clamp(self.cubics.knots[0], self.cubics.knots[self.cubics.count()]);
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

    /// The first of the four cubic B-splines that are not zero at `x`, and a derivative of each.
    fn b_splines(&self, x: f64, derivative: usize) -> (usize, [f64; 4]) {
        let mut values = [0.0; 4];
        (self.cubics.at(x, derivative, &mut values), values)
    }
}

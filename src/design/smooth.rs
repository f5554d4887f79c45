//! The basis of `s(x)`: a natural cubic spline with knots at quantiles of the distinct values (Wood 2017, Generalized
//! Additive Models, 5.3.1). Its first column is a straight line. The others are chosen so that the roughness, which is the
//! integral of the squared second derivative, is the sum of the squares of their coefficients.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use super::basis::Basis;
use super::{Coding, Design, Formula, Variable};
use crate::data::eval::{Call, Scope};
use crate::data::{Numbers, Rows};
use crate::error;
use crate::error::Result;
use crate::lang::Expr;
use crate::num::by_row;
use crate::num::dense::Cholesky;
use crate::num::summary::{mean, sorted};
use crate::num::vector::dot;
use crate::report::Note;

pub(super) const PARAMS: &[&str] = &["x", "...", "k", "by", "bs"];

const USUAL_KNOTS: usize = 10;
const LEAST_KNOTS: usize = 3;
const MOST_KNOTS: usize = 200;

/// One column of the basis: a cubic in the distance from the last knot, for each piece of the axis. The first and the
/// last piece lie beyond the knots, and are straight.
pub(super) type Cubics = Arc<Vec<[f64; 4]>>;

#[derive(Clone, Debug)]
pub struct SmoothBasis {
    knots: Vec<f64>,
    pub(super) columns: Vec<Cubics>,
    /// Whether the data have more distinct values than there are knots.
    has_spare_values: bool,
}

/// Where each row lies. The columns are worked out from this a block at a time, and so are never stored.
#[derive(Clone)]
pub(super) struct Places {
    pieces: Arc<Vec<u8>>,
    /// The distance from the piece's knot, as a share of the range of the knots.
    distances: Numbers,
}

/// A curve with a penalty of its own: a smooth, or its part for one level of `by`.
#[derive(Clone, Debug)]
pub struct Smooth {
    pub label: String,
    /// The variable whose basis it has.
    pub variable: usize,
    /// Its columns of the model matrix, of which only the first has no penalty.
    pub columns: Vec<usize>,
    /// Whether the data would allow more knots.
    pub has_spare_values: bool,
}

impl Smooth {
    pub fn penalized(&self) -> &[usize] {
        &self.columns[1..]
    }
}

pub fn is_smooth(expr: &Expr) -> bool {
    expr.as_call("s").is_some()
}

/// The factor for each of whose levels a smooth has a curve.
pub(super) fn by_factor(expr: &Expr) -> Option<&Expr> {
    expr.as_call("s")?.iter().find(|arg| arg.name.as_deref() == Some("by")).map(|arg| &arg.value)
}

/// Fails for a `by` that is a number, and warns of one whose levels have no means of their own.
pub(super) fn require_factors_for_by(formula: &Formula, variables: &[Variable], scope: &Scope) -> Result<()> {
    for (smooth, by) in formula.variables.iter().filter_map(|own| Some((own, by_factor(own)?))) {
        let label = by.bare().to_string();
        let Some(index) = variables.iter().position(|variable| variable.label == label) else { continue };
        if variables[index].levels().is_none() {
            let error = error!("`{smooth}` has a curve for each level of `{by}`, which is a number");
            return Err(error.hint(format!("write by = factor({by})")).at(by.span));
        }
        let is_fixed = formula.terms.iter().any(|term| term.0.contains(&index) && formula.smooth_in(term).is_none());
        if !is_fixed && !formula.random.iter().any(|term| term.any(&|part| part.to_string() == label)) {
            let message =
                format!("the curves of `{smooth}` are centred, so all have one level; add + {by} to let it differ");
            scope.note(Note::warning("centred_curves", message));
        }
    }
    Ok(())
}

impl Places {
    /// The mean of each column over `rows`.
    pub fn means(&self, columns: &[Cubics], rows: &Rows) -> Vec<f64> {
        let mut moments = vec![[0.0; 4]; columns[0].len()];
        for row in rows.iter() {
            let t = self.distances[row];
            let sums = &mut moments[usize::from(self.pieces[row])];
            *sums = [sums[0] + 1.0, sums[1] + t, sums[2] + t * t, sums[3] + t * t * t];
        }
        columns.iter().map(|cubics| dot(cubics.as_flattened(), moments.as_flattened()) / rows.len() as f64).collect()
    }

    /// Multiplies `out` by a column's values in a `range` of the `rows`.
    pub fn multiply(&self, cubics: &[[f64; 4]], rows: &Rows, range: Range<usize>, out: &mut [f64]) {
        let value = |piece: u8, t: f64| {
            let [a, b, c, d] = cubics[usize::from(piece)];
            a + t * (b + t * (c + t * d))
        };
        let (pieces, distances) = (&self.pieces[..], &self.distances[..]);
        if let Rows::All(_) = rows {
            let places = pieces[range.clone()].iter().zip(&distances[range]);
            out.iter_mut().zip(places).for_each(|(out, (&piece, &t))| *out *= value(piece, t));
        } else {
            let rows = range.map(|index| rows.get(index));
            out.iter_mut().zip(rows).for_each(|(out, row)| *out *= value(pieces[row], distances[row]));
        }
    }
}

impl SmoothBasis {
    /// Learns the knots from `rows`, over which each column then sums to zero.
    pub(super) fn learn(call: &Call, x: &Numbers, rows: &Rows, scope: &Scope) -> Result<(SmoothBasis, Places)> {
        let wanted = knot_count(call, scope)?;
        let mut distinct = sorted(rows.iter().map(|row| x[row]).collect());
        distinct.dedup();
        let count = wanted.min(distinct.len());
        let (written, source) = (call.expr, call.required("x")?);
        if count < LEAST_KNOTS {
            let error = error!("`{written}` needs {LEAST_KNOTS} distinct values, and `{source}` has {count}");
            return Err(error.hint(format!("write {source} without s()")));
        }
        if count < wanted {
            let message =
                format!("`{source}` has {count} distinct values, so `{written}` has as many knots, not {wanted}");
            scope.note(Note::info("fewer_knots", message));
        }
        let quantile = |knot: usize| {
            let place = (knot * (distinct.len() - 1)) as f64 / (count - 1) as f64;
            let [below, above] = [place.floor(), place.ceil()].map(|index| distinct[index as usize]);
            below + place.fract() * (above - below)
        };
        let knots: Vec<f64> = (0..count).map(quantile).collect();
        let shares: Vec<f64> = knots.iter().map(|knot| (knot - knots[0]) / (knots[count - 1] - knots[0])).collect();
        let too_close = || error!("the values of `{source}` are too unevenly spread for a smooth").hint("try its log");
        let columns: Vec<Cubics> = columns(&shares).ok_or_else(too_close)?.into_iter().map(Arc::new).collect();
        let basis = SmoothBasis { knots, columns: Vec::new(), has_spare_values: distinct.len() > count };

        let places = basis.places(x);
        let centred =
            |(cubics, mean): (&Cubics, f64)| Arc::new(cubics.iter().map(|&[a, b, c, d]| [a - mean, b, c, d]).collect());
        let columns = columns.iter().zip(places.means(&columns, rows)).map(centred).collect();
        Ok((SmoothBasis { columns, ..basis }, places))
    }

    pub(super) fn places(&self, x: &[f64]) -> Places {
        let knots = &self.knots;
        let unit = (knots[knots.len() - 1] - knots[0]).recip();
        let place = |row: usize| {
            let piece = knots.partition_point(|&knot| knot <= x[row]);
            (piece as u8, (x[row] - knots[piece.max(1) - 1]) * unit)
        };
        let (pieces, distances): (Vec<u8>, Vec<f64>) = by_row(x.len(), place);
        Places { pieces: Arc::new(pieces), distances: Arc::new(distances) }
    }
}

fn knot_count(call: &Call, scope: &Scope) -> Result<usize> {
    if let Some(second) = call.unnamed(PARAMS)?.first() {
        let error = error!("a smooth is of one number, so `{second}` has no place in `{}`", call.expr);
        return Err(error.hint("write s(x) + s(z), s(x, by = g) or s(x, k = 5); spatial() fits a surface"));
    }
    if let Some(other) = call.get("bs").filter(|name| name.as_text() != Some("cr")) {
        let error = error!("a smooth is a cubic regression spline, bs = \"cr\", and not {other}");
        return Err(error.hint("leave out `bs`; for random effects, write (1 | group) in lmer() or glmer()"));
    }
    let read = |k: &Expr| match scope.number(k)? {
        count if (LEAST_KNOTS as f64..=MOST_KNOTS as f64).contains(&count) && count.fract() == 0.0 => {
            Ok(count as usize)
        }
        _ => Err(error!("`k` must be a whole number from {LEAST_KNOTS} to {MOST_KNOTS}").at(k.span)),
    };
    Ok(call.optional("k", read)?.unwrap_or(USUAL_KNOTS))
}

/// The straight line, and then curves of roughness 1 whose values at the knots are orthogonal.
fn columns(knots: &[f64]) -> Option<Vec<Vec<[f64; 4]>>> {
    let inner = knots.len() - 2;
    // The roughness, as a quadratic form in the second derivatives at the inner knots.
    let roughness = Mat::from_fn(inner, inner, |i, j| match i.abs_diff(j) {
        0 => (knots[i + 2] - knots[i]) / 3.0,
        1 => (knots[i.max(j) + 1] - knots[i.max(j)]) / 6.0,
        _ => 0.0,
    });
    let bends = Cholesky::new(roughness)?.inverse_factor().transpose().to_owned();
    let curves = |bends: &Mat<f64>| Vec::from_iter((0..inner).map(|j| with_bends(knots, bends.col_as_slice(j))));
    let first = curves(&bends);
    let values = Mat::from_fn(knots.len(), inner, |knot, j| first[j][knot + 1][0]);
    let rotation = values.is_all_finite().then(|| values.thin_svd().ok())??;
    let line = knots[..1].iter().chain(knots).map(|&knot| [knot, 1.0, 0.0, 0.0]).collect();
    let columns = [vec![line], curves(&(bends * rotation.V()))].concat();
    columns.iter().flatten().flatten().all(|entry| entry.is_finite()).then_some(columns)
}

/// The natural spline that has these second derivatives at the inner knots, and no trend over the knots.
fn with_bends(knots: &[f64], inner: &[f64]) -> Vec<[f64; 4]> {
    let bends = [&[0.0], inner, &[0.0]].concat();
    let mut cubics = vec![[0.0; 4]];
    let (mut value, mut slope) = (0.0, 0.0);
    for (ends, bend) in knots.windows(2).zip(bends.windows(2)) {
        let width = ends[1] - ends[0];
        cubics.push([value, slope, bend[0] / 2.0, (bend[1] - bend[0]) / (6.0 * width)]);
        value += width * (slope + width * (2.0 * bend[0] + bend[1]) / 6.0);
        slope += width * (bend[0] + bend[1]) / 2.0;
    }
    cubics.push([value, slope, 0.0, 0.0]);

    let values: Vec<f64> = cubics[1..].iter().map(|cubic| cubic[0]).collect();
    let (level, middle) = (mean(&values), mean(knots));
    let centred: Vec<f64> = knots.iter().map(|knot| knot - middle).collect();
    let trend = dot(&centred, &values) / dot(&centred, &centred);
    for (cubic, along) in cubics.iter_mut().zip(centred[..1].iter().chain(&centred)) {
        cubic[0] -= level + trend * along;
        cubic[1] -= trend;
    }
    cubics
}

impl Design {
    /// The smooths, with one for each level of a `by`.
    pub fn smooths(&self) -> Vec<Smooth> {
        let mut smooths = Vec::new();
        for (parts, columns) in self.parts.iter().zip(&self.columns) {
            for (place, part) in parts.iter().enumerate() {
                let variable = &self.variables[part.variable];
                let Coding::Smooth(basis) = &variable.coding else { continue };
                let written = &self.formula.variables[part.variable];
                let source = Basis::call(written).and_then(|call| call.ok()?.get("x")).unwrap_or(written);
                let by = parts.iter().map(|own| &self.variables[own.variable]).find(|own| own.levels().is_some());
                let count = columns.len() / part.width;
                for level in 0..count {
                    let suffix = by.and_then(|by| Some(format!(":{}{}", by.label, by.levels()?[level])));
                    // The first of a term's variables changes fastest.
                    let column = |j: usize| if place == 0 { level * part.width + j } else { j * count + level };
                    smooths.push(Smooth {
                        label: format!("s({source}){}", suffix.unwrap_or_default()),
                        variable: part.variable,
                        columns: (0..part.width).map(|j| columns.start + column(j)).collect(),
                        has_spare_values: basis.has_spare_values,
                    });
                }
            }
        }
        smooths
    }

    /// The number of terms that are not smooths. These come first.
    pub fn parametric_terms(&self) -> usize {
        self.formula.terms.partition_point(|term| self.formula.smooth_in(term).is_none())
    }

    /// The number of columns before those of the smooths.
    pub fn parametric_columns(&self) -> usize {
        self.columns.get(self.parametric_terms()).map_or(self.names.len(), |columns| columns.start)
    }
}

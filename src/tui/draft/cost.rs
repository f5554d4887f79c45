//! Whether a draft is quick enough to be live.

use std::collections::HashSet;

use super::roles::Roles;
use crate::data::{Dataset, Rows, Values};
use crate::error::counted;
use crate::lang::Expr;
use crate::model::{MANY_LEVELS, MOST_EXACT_ROWS};

const ABSORB: &str = " Absorbing the levels is quick: mark the column as a group, and transform it.";

/// Multiplications: about two seconds' worth.
const MOST_LIVE_WORK: f64 = 3e10;
/// What a row costs before any predictor, in multiplications.
const ROW_WORK: f64 = 2e3;
/// A nonlinear fit passes over its rows many times.
const MOST_CURVE_ROWS: usize = 1_000_000;
/// The rows that take about two seconds of one core, as timed, with one random effect; and the power of their number
/// by which the time grows.
const MOST_LMER_ROWS: (f64, i32) = (2.5e6, 3);
const MOST_GLMER_ROWS: (f64, i32) = (2.5e5, 2);
/// Two crossed groupings fill the factor, whose cost is then the cube of the levels of the lesser.
const MOST_CROSSED_LEVELS: usize = 1_500;
/// The rows of one field that take two seconds: with a family or a covariance of more parameters, and without.
const MOST_SPATIAL_ROWS: [f64; 2] = [1_000.0, 1_500.0];
/// The same past the size at which a fit without a family is approximated, when time grows as the rows.
const MOST_APPROXIMATED_ROWS: [usize; 2] = [4_000, 12_000];
/// The plots of a trial that take two seconds by autoregression, whose equations are sparse.
const MOST_LATTICE_PLOTS: usize = 5_000;
/// Distinct numbers are counted no further, since no model has room for so many levels.
const MOST_LEVELS: usize = crate::design::MOST_COLUMNS;

impl Roles {
    /// Why the fit should wait to be asked for. It reads whole columns, so it is for a worker.
    pub fn reason_to_wait(&self, data: &Dataset) -> Option<String> {
        let slow_kind = match self.method.roles() {
            roles if roles.needs_coordinates => self.is_slow_spatial(data).then_some("spatial"),
            _ => (self.method.is_mixed() && self.is_slow_mixed(data)).then_some("mixed"),
        };
        if let Some(kind) = slow_kind {
            return Some(format!("A {kind} fit of {} would take seconds.", counted(data.rows(), "row")));
        }
        if let Some(key) = self.keys.iter().find(|key| !self.method.is_mixed() && is_too_many(groups(key, data), data))
        {
            return Some(format!("{key} makes very many groups, or very small ones, and each would get a fit."));
        }
        if self.method.fits_curves() {
            let rows = counted(data.rows(), "row");
            return (data.rows() > MOST_CURVE_ROWS).then(|| format!("A nonlinear fit of {rows} would take seconds."));
        }
        let mut widths: [Vec<f64>; 2] = Default::default();
        for term in self.terms.iter().filter(|term| !term.is_absorbed) {
            let levels = levels(&term.expr, data);
            if let Some(levels) = levels.filter(|&levels| is_too_many(levels, data)) {
                let offer = if 2 * levels > data.rows() { "" } else { ABSORB };
                let levels = if levels > MOST_LEVELS { format!("over {MOST_LEVELS}") } else { levels.to_string() };
                let rows = counted(data.rows(), "row");
                return Some(format!(
                    "{} has {levels} levels in {rows}, and each would get a coefficient.{offer}",
                    term.expr
                ));
            }
            widths[usize::from(term.is_crossed)].push(levels.map_or(1.0, |levels| levels.max(2) as f64 - 1.0));
        }
        let total = |size: fn(&f64) -> f64| {
            let added = 1.0 + widths[0].iter().map(size).sum::<f64>();
            let crossed: f64 = widths[1].iter().map(|width| 1.0 + size(width)).product();
            if widths[1].len() == 1 { added * crossed } else { added + crossed - 1.0 }
        };
        // A factor fills one cell of a row, however many columns it has.
        let cells = total(|_| 1.0);
        let columns = total(|width| *width);
        let work = data.rows() as f64 * (ROW_WORK + cells.powi(2)) + columns.powi(3);
        let size = format!("about {columns:.0} coefficients on {}", counted(data.rows(), "row"));
        let offer = if widths[0].iter().any(|&width| width >= MANY_LEVELS as f64) { ABSORB } else { "" };
        (work > MOST_LIVE_WORK).then(|| format!("A fit of {size} would take seconds.{offer}"))
    }

    fn is_slow_mixed(&self, data: &Dataset) -> bool {
        let slopes: usize = self.random.iter().map(|term| term.effects.names().len()).sum();
        let effects = (self.keys.len() + self.random.len() + slopes) as f64;
        let (most, growth) = if self.method.family().is_some() { MOST_GLMER_ROWS } else { MOST_LMER_ROWS };
        let keys = self.keys.iter().chain(self.random.iter().map(|term| &term.group));
        let large = keys.filter(|key| groups(key, data) > MOST_CROSSED_LEVELS);
        data.rows() as f64 * effects.powi(growth) > most || large.count() > 1
    }

    fn is_slow_spatial(&self, data: &Dataset) -> bool {
        if self.method.is_autoregressive() {
            return data.rows() > MOST_LATTICE_PLOTS;
        }
        let is_plain = self.method.family().is_none()
            && (self.method.is_trial()
                || ["model", "anisotropy"].iter().all(|name| self.method.option(name).is_none()));
        let is_approximated = self.method.family().is_none()
            && !self.method.is_trial()
            && self.method.option("exact").is_none()
            && self.keys.is_empty()
            && data.rows() > MOST_EXACT_ROWS;
        if is_approximated {
            return data.rows() > MOST_APPROXIMATED_ROWS[usize::from(is_plain)];
        }
        let fields = self.keys.iter().map(|key| groups(key, data)).max().unwrap_or(1);
        // At these sizes the time of a field grows about as the square of its rows.
        data.rows() as f64 > MOST_SPATIAL_ROWS[usize::from(is_plain)] * (fields as f64).sqrt()
    }
}

fn groups(key: &Expr, data: &Dataset) -> usize {
    levels(&Expr::call("factor", [key.clone()]), data).unwrap_or(1)
}

fn is_too_many(levels: usize, data: &Dataset) -> bool {
    levels > 2 && (2 * levels > data.rows() || levels > MOST_LEVELS)
}

/// How many levels a term has, if it is a factor of one column.
fn levels(term: &Expr, data: &Dataset) -> Option<usize> {
    let [name] = term.names()[..] else { return None };
    match &data.find_loaded(name)?.values {
        Values::Text(labels) | Values::Factor(labels) if term.as_call("as.numeric").is_none() => {
            Some(labels.counts(&Rows::All(data.rows())).iter().filter(|&&count| count > 0).count())
        }
        values if term.as_call("factor").is_some() => {
            let mut seen = HashSet::new();
            let present = values.as_numbers()?.iter().filter(|value| !value.is_nan());
            Some(present.filter(|value| seen.insert(value.to_bits())).take(MOST_LEVELS + 1).count())
        }
        _ => None,
    }
}

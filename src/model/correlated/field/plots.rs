//! The plots of a trial, outliers included, and the checks that they can rank its entries.

use std::ops::Range;
use std::sync::Arc;

use super::TrialOptions;
use super::parameters::Parameters;
use crate::data::eval::Scope;
use crate::data::reshape::groups;
use crate::data::{Dataset, Labels, Rows};
use crate::design::Formula;
use crate::error;
use crate::error::{Error, Result, listing};
use crate::geo::duplicates;
use crate::lang::{Expr, Node, Op};
use crate::model::Spec;
use crate::model::correlated::gls::GlsProblem;
use crate::model::correlated::lattice::Lattice;
use crate::model::correlated::places::Places;
use crate::model::frame::Frame;

/// What to try where a dense covariance would not fit in memory.
pub const INSTEAD_OF_DENSE: &str = "try model = \"ar1\", or name the fields with by =";

pub struct Plots {
    /// The specification as the user wrote it.
    pub shown: Spec,
    /// The specification that is fitted: with the entries as a factor or a random term, and then the fields.
    pub spec: Spec,
    pub all: GlsProblem,
    pub places: Places,
    /// The cells of all plots, for an autoregression.
    pub lattice: Option<Arc<Lattice>>,
    pub entries: Labels,
    /// The model matrix's columns for fixed entries, of which the first has none.
    pub columns: Range<usize>,
    pub row_numbers: Vec<usize>,
}

fn as_factor(expr: &Expr, scope: &Scope) -> Result<Expr> {
    let is_text = scope
        .column(expr)
        .is_ok_and(|values| values.as_labels().is_some() && scope.refuse_stray_cell(expr, &values).is_ok());
    Ok(if is_text { expr.clone() } else { Expr { span: expr.span, ..Expr::call("factor", [expr.clone()]) } })
}

impl Plots {
    pub fn new(spec: &Spec, options: &TrialOptions, data: &Arc<Dataset>, scope: &Scope) -> Result<Plots> {
        let formula = Formula::new(&spec.formula, scope)?;
        let is_plain = formula.intercept
            && formula.terms.iter().filter(|term| term.0.contains(&0)).eq(formula.terms.get(..1).into_iter().flatten());
        let (Some(response), [_], true) =
            (&formula.response, formula.terms.first().map_or(&[][..], |term| &term.0), is_plain)
        else {
            let error = error!("a trial's formula has the entries first, and in no interaction").at(spec.formula.span);
            return Err(error.hint("write it as yield ~ entry, or yield ~ entry + covariate"));
        };
        if let Some(term) = formula.random.first() {
            let error = error!("`{term}` is a random term, which field does not take").at(term.span);
            return Err(error.hint(
                "rows and columns are random already, and random = TRUE makes the entries so; spatial() takes any",
            ));
        }
        let factor = as_factor(&formula.variables[0], scope)?;
        let mut full = formula.clone();
        if options.has_random_entries {
            full.terms.remove(0);
            full.random
                .push(Node::Binary(Op::Or, Expr::number(1.0).into(), formula.variables[0].clone().into()).into());
        } else {
            full.variables[0] = factor.clone();
        }
        let mut spec = spec.clone();
        let shown = Spec { formula: scope.respell(&spec.formula), ..spec.clone() };
        spec.parts.has_random_terms = options.has_random_entries;
        let with = |right: Expr| Spec { formula: Expr::binary(Op::Tilde, response.clone(), right), ..spec.clone() };
        let mut inner = with(full.right_side());
        if let Some(by) = &options.by {
            let aside = Scope::new(Some(data), &*spec.environment, scope.progress);
            let rows = Frame::new(&inner, &aside)?.selection.rows;
            let fields = groups(by, scope)?;
            let field = match &by.items()[..] {
                [only] => as_factor(&scope.respell(only), scope)?,
                keys => Expr::call("paste", keys.iter().map(|&key| key.clone())),
            };
            if rows.iter().any(|row| fields.of_row[row] != fields.of_row[rows.get(0)]) {
                inner = with(Expr::binary(Op::Add, full.right_side(), field));
            }
        }

        let frame = Frame::new(&inner, scope)?;
        let rows = frame.selection.rows.clone();
        let places = Places::new(&options.coordinates, options.by.as_ref(), &rows, scope)?;
        if !options.is_autoregressive {
            places.require_memory(frame.matrix.design.names.len(), INSTEAD_OF_DENSE)?;
        }
        let design = frame.matrix.design.clone();
        let row_numbers = rows.iter().map(|row| scope.row_number(row)).collect();
        let labels = scope.column(&factor)?;
        let (entries, columns) = match options.has_random_entries {
            true => (labels.to_factor().take(&rows).used_in(&Rows::All(rows.len())), 0..0),
            false => {
                let levels = design.variables[0].levels().cloned().unwrap_or_default();
                (labels.to_labels().recode(levels).take(&rows), design.columns[0].clone())
            }
        };
        if let Some(check) = options.checks.iter().find(|check| !entries.levels.contains(check)) {
            return Err(Error::unknown("entry", check, entries.levels.iter().map(String::as_str)).within("checks"));
        }
        if entries.levels.len() >= rows.len() {
            let error =
                error!("no entry of `{}` has two plots, so location cannot be told from type", formula.variables[0]);
            return Err(error.hint("name the column of entries, not of plots"));
        }
        let all = GlsProblem::new(frame, spec.parts.is_restricted, data, scope)?;
        let mut plots = Plots { shown, spec: inner, all, places, lattice: None, entries, columns, row_numbers };
        plots.require_one_to_a_place(options)?;
        if !options.has_random_entries {
            plots.require_connected()?;
        }
        let sites: Vec<_> = plots.places.blocks.iter().flat_map(|block| block.sites.clone()).collect();
        options.coordinates.require_spread(&sites)?.into_iter().for_each(|note| scope.note(note));
        if options.is_autoregressive {
            let effect_axes = Parameters::new(&plots.places.blocks, &options.coordinates, 1, true).effect_axes;
            plots.lattice = Some(Arc::new(Lattice::new(&plots.places, effect_axes)?));
        }
        Ok(plots)
    }

    pub fn entry(&self, plot: usize) -> usize {
        self.entries.codes[plot] as usize
    }

    /// Each entry's effect, as a difference from the first entry.
    pub fn effects(&self, solution: &[f64]) -> Vec<f64> {
        [&[0.0], &solution[self.columns.clone()]].concat()
    }

    fn require_one_to_a_place(&self, options: &TrialOptions) -> Result<()> {
        let Some((block, same)) =
            self.places.blocks.iter().find_map(|block| Some((block, duplicates(&block.sites).into_iter().next()?)))
        else {
            return Ok(());
        };
        let rows = listing(same.iter().map(|&site| self.row_numbers[block.rows[site]]), 4);
        let place =
            options.coordinates.axes.iter().zip(block.sites[same[0]]).map(|(name, value)| format!("{name} = {value}"));
        let field = if options.by.is_some() { format!(" of field {}", block.label) } else { String::new() };
        Err(error!("rows {rows} are plots in one place{field}: {}", listing(place, 2)).hint(
            "if they lie in different fields, name those with by =; if they are samples of one plot, average them",
        ))
    }

    /// Entries are compared within fields, so every two must be linked by a chain of fields that share an entry.
    fn require_connected(&self) -> Result<()> {
        let mut linked: Vec<usize> = (0..self.entries.levels.len()).collect();
        for block in &self.places.blocks {
            let met: std::collections::HashSet<usize> =
                block.rows.iter().map(|&plot| linked[self.entry(plot)]).collect();
            let first = linked[self.entry(block.rows[0])];
            linked.iter_mut().filter(|set| met.contains(set)).for_each(|set| *set = first);
        }
        let mut sizes = vec![0; linked.len()];
        (0..self.row_numbers.len()).for_each(|plot| sizes[linked[self.entry(plot)]] += 1);
        let main = (0..sizes.len()).max_by_key(|&set| sizes[set]);
        let is_apart = |entry: usize| Some(linked[entry]) != main;
        let fields = self.places.blocks.iter().filter(|block| is_apart(self.entry(block.rows[0])));
        match listing(fields.map(|block| &block.label), 6) {
            fields if fields.is_empty() => Ok(()),
            fields => {
                let entries = listing(
                    (0..linked.len()).filter(|&entry| is_apart(entry)).map(|entry| &self.entries.levels[entry]),
                    8,
                );
                Err(error!("no field connects {entries} to the other entries, so they cannot be ranked together: they grow only in {fields}")
                    .hint("analyse those fields apart, with subset ="))
            }
        }
    }
}

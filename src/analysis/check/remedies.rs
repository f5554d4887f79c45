//! Changes to a model that may mend a finding, and trying them out.

use std::collections::HashMap;
use std::sync::Arc;

use super::{CHECKS, Subject};
use crate::analysis::Named;
use crate::data::{Dataset, Rows};
use crate::error::Result;
use crate::lang::{Arg, Expr, Op};
use crate::model::{Coordinates, Family, Kind, SpatialOptions, Spec};

/// Remedies are tried on no more rows than this, which is enough to see anything that matters.
const TRIAL_ROWS: usize = 20_000;
const SPATIAL_TRIAL_ROWS: usize = 400;

pub struct Remedy {
    pub words: String,
    spec: Spec,
}

impl Remedy {
    /// The `update` that makes the change.
    pub fn statement(&self, named: &Named) -> String {
        let (old, new) = (&named.model.spec, &self.spec);
        let mut args: Vec<Arg> =
            vec![crate::lang::parse_expr(&named.name).unwrap_or_else(|_| Expr::name(&named.name)).into()];
        if new.excluded != old.excluded {
            let rows =
                new.excluded.iter().filter(|row| !old.excluded.contains(row)).map(|&row| Expr::number(row as f64));
            return Expr::call("exclude", args.into_iter().chain([Expr::vector(rows).into()])).to_string();
        }
        if let (Some((old_left, old_right)), Some((Some(left), right)), true) =
            (old.formula.as_formula(), new.formula.as_formula(), old.formula != new.formula)
        {
            let side = |new: &Expr, old: Option<&Expr>| if Some(new) == old { Expr::name(".") } else { new.clone() };
            args.push(Expr::binary(Op::Tilde, side(left, old_left), side(right, Some(old_right))).into());
        }
        args.extend((new.kind.verb() != old.kind.verb()).then(|| Arg::named("fit", Expr::text(new.kind.verb()))));
        args.extend(new.options().into_iter().filter(|option| !old.options().contains(option)));
        Expr::call("update", args).to_string()
    }
}

impl Subject<'_> {
    pub(super) fn with_kind(&self, words: &str, kind: Kind) -> Remedy {
        Remedy { words: words.into(), spec: Spec { kind, ..self.model.spec.clone() } }
    }

    pub(super) fn with_right_side(&self, words: String, right: Expr) -> Option<Remedy> {
        let formula = Expr::binary(Op::Tilde, self.model.spec.formula.as_formula()?.0?.clone(), right);
        Some(Remedy { words, spec: Spec { formula, ..self.model.spec.clone() } })
    }

    /// The log or the root of a response that allows it, and is not transformed already.
    pub(super) fn transformed(&self, function: &str) -> Option<Remedy> {
        let (Some(y), right) = self.model.spec.formula.as_formula()? else { return None };
        let allows = |&y: &f64| y > 0.0 || (y == 0.0 && function == "sqrt");
        let is_linear =
            self.model.family().is_none() && self.model.design().is_ok_and(|design| design.offsets.is_empty());
        let left = Expr::call(function, [y.clone()]);
        (is_linear && y.as_name().is_some() && self.model.sample.response.values.iter().all(allows)).then(|| Remedy {
            words: format!("model {left}"),
            spec: Spec { formula: Expr::binary(Op::Tilde, left, right.clone()), ..self.model.spec.clone() },
        })
    }

    pub(super) fn spatial(&self, coordinates: &Coordinates) -> Option<Remedy> {
        let (model, family) = (self.model, self.model.family());
        let is_plain = matches!(model.spec.kind, Kind::Lm { .. } | Kind::Glm { firth: false, .. });
        let kind = Kind::Spatial(SpatialOptions::usual(coordinates.clone(), family));
        (is_plain && !family.is_some_and(Family::is_quasi))
            .then(|| self.with_kind("fit their correlation over space", kind))
    }

    /// Leaves out these rows of the sample.
    pub(super) fn without(&self, indices: &[usize]) -> Option<Remedy> {
        let (mut spec, rows) = (self.model.spec.clone(), self.rows_text(indices));
        spec.excluded.extend(indices.iter().map(|&index| self.row_number(index)));
        spec.excluded.sort_unstable();
        (!indices.is_empty())
            .then(|| Remedy { words: format!("check the record, or see the fit without {rows}"), spec })
    }

    pub(super) fn row_number(&self, index: usize) -> usize {
        self.model.data().row_number(self.model.sample.rows.get(index))
    }

    /// `row 8`, `rows 8, 12`.
    pub(super) fn rows_text(&self, indices: &[usize]) -> String {
        let numbers = crate::error::listing(indices.iter().map(|&index| self.row_number(index)), 5);
        format!("{} {numbers}", if indices.len() == 1 { "row" } else { "rows" })
    }
}

/// The checks that a remedy still fails; `None` if it could not be fitted.
type Left = Option<Vec<&'static str>>;

pub struct Trials<'a> {
    subject: &'a Subject<'a>,
    data: Option<Arc<Dataset>>,
    tried: HashMap<String, Left>,
}

impl<'a> Trials<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Trials { subject, data: None, tried: HashMap::new() }
    }

    /// Of the remedies that mend `check`, the one that leaves the fewest problems; if none does, the last that can be fitted.
    pub fn best<'r>(&mut self, check: &str, remedies: &'r [Remedy]) -> Result<Option<(&'r Remedy, Left)>> {
        let mut results = Vec::new();
        for remedy in remedies {
            results.extend(self.left_by(remedy)?.map(|left| (remedy, left)));
        }
        let mending = results.iter().filter(|(_, left)| !left.contains(&check)).min_by_key(|(_, left)| left.len());
        Ok(match mending {
            // Its trial has no order of rows, and so says nothing about autocorrelation.
            Some((remedy, left)) => Some((remedy, Some([left, &["autocorrelation"][..]].concat()))),
            None => results.last().map(|(remedy, _)| (*remedy, None)),
        })
    }

    fn left_by(&mut self, remedy: &Remedy) -> Result<Left> {
        let Subject { model, progress, outliers, influence, coordinates, .. } = self.subject;
        let key = remedy.spec.call().to_string();
        // Such a fit would keep the checks waiting; it answers the finding by its form.
        let most = if remedy.spec.kind.coordinates().is_none() { TRIAL_ROWS } else { SPATIAL_TRIAL_ROWS };
        if (remedy.spec.kind.coordinates().is_some() || model.correlated().is_some()) && model.sample.len() > most {
            return Ok(Some(CHECKS.iter().map(|check| check.0).collect()));
        }
        if !self.tried.contains_key(&key) {
            let data = self.data.get_or_insert_with(|| {
                let stride = model.sample.len().div_ceil(TRIAL_ROWS);
                let is_kept = |index: usize| {
                    index.is_multiple_of(stride) || outliers.contains(&index) || influence.cooks_d[index] > 0.5
                };
                if stride == 1 {
                    model.data().clone()
                } else {
                    model.data().take(&model.sample.rows.take(&Rows::keeping(model.sample.len(), is_kept))).shared()
                }
            });
            let findings = remedy
                .spec
                .fit(data, progress)
                .and_then(|trial| Subject::new(&trial, None, *coordinates, progress)?.findings());
            progress.check()?;
            let left = findings.ok().map(|findings| {
                findings.into_iter().filter(|(_, finding)| finding.is_problem).map(|(name, _)| name).collect()
            });
            self.tried.insert(key.clone(), left);
        }
        Ok(self.tried[&key].clone())
    }
}

//! Changes to a model that may mend a finding. Each keeps the question: none drops a term or shrinks an estimate.

use super::Subject;
use crate::analysis::Named;
use crate::error::listing;
use crate::lang::{Arg, Expr, Op};
use crate::model::{Coordinates, Family, Parts, Spec, StandardErrors};

#[derive(Clone)]
pub struct Remedy {
    pub words: String,
    pub spec: Spec,
    /// Whether the remedy is offered only if no other mends the finding.
    pub is_last_resort: bool,
    /// Whether the remedy suits any fault of its kind, and so is the one to offer where none can be tried.
    pub is_general: bool,
}

impl Remedy {
    pub fn new(words: impl Into<String>, spec: Spec) -> Remedy {
        Remedy { words: words.into(), spec, is_last_resort: false, is_general: false }
    }

    /// The `update` that makes the change.
    pub fn statement(&self, named: &Named) -> String {
        let old = &named.model.spec;
        let new = &self.spec;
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
        args.extend((new.parts.verb() != old.parts.verb()).then(|| Arg::named("fit", Expr::text(new.parts.verb()))));
        args.extend(new.options().into_iter().filter(|option| !old.options().contains(option)));
        Expr::call("update", args).to_string()
    }
}

impl Subject<'_> {
    pub(super) fn with_parts(&self, words: &str, parts: Parts) -> Remedy {
        Remedy::new(words, Spec { parts, ..self.model.spec.clone() })
    }

    /// The log or the root of a response that allows it, and is not transformed already.
    pub(super) fn transformed(&self, function: &str) -> Option<Remedy> {
        let (Some(y), right) = self.model.spec.formula.as_formula()? else { return None };
        let allows = |&y: &f64| y > 0.0 || (y == 0.0 && function == "sqrt");
        if !self.has_plain_response() || !self.model.sample.response.values.iter().all(allows) {
            return None;
        }
        let left = Expr::call(function, [y.clone()]);
        let words = format!("model {left}");
        let spec = Spec { formula: Expr::binary(Op::Tilde, left, right.clone()), ..self.model.spec.clone() };
        // Factors alone ask how means differ, and the mean of a transform is not the transform of the mean.
        Some(Remedy { is_last_resort: self.has_only_factors(), ..Remedy::new(words, spec) })
    }

    /// Whether the response is a column, fitted on its own scale by terms with no offset.
    fn has_plain_response(&self) -> bool {
        let response = self.model.spec.formula.as_formula().and_then(|(left, _)| left?.as_name());
        response.is_some()
            && !self.model.is_generalized()
            && self.model.design().is_ok_and(|design| design.offsets.is_empty())
    }

    pub(super) fn has_only_factors(&self) -> bool {
        let variables = self.model.design().map_or(&[][..], |design| &design.variables);
        !variables.is_empty() && variables.iter().all(|variable| variable.levels().is_some())
    }

    /// The Gamma family with a log link: a standard deviation in proportion to the mean, with the means still on the
    /// scale of the response.
    pub(super) fn with_log_link(&self) -> Option<Remedy> {
        let parts = &self.model.spec.parts;
        let gamma = Family::new("Gamma", Some("log")).ok()?;
        let allows = (*parts == Parts::linear() || (parts.has_random_terms && parts.covariance.is_none()))
            && self.has_plain_response()
            && self.model.sample.response.values.iter().all(|&y| y > 0.0);
        allows.then(|| self.with_parts("use the Gamma family with a log link", parts.with_family(gamma)))
    }

    pub(super) fn with_robust_standard_errors(&self) -> Option<Remedy> {
        let has_full_leverage = self.influence.std_residual.iter().any(|residual| residual.is_nan());
        let standard_errors = StandardErrors::Robust(if has_full_leverage { "HC1" } else { "HC3" });
        let robust = Parts { standard_errors, ..Parts::linear() };
        (self.model.spec.parts == Parts::linear()).then(|| self.with_parts("use robust standard errors", robust))
    }

    pub(super) fn spatial(&self, coordinates: &Coordinates) -> Option<Remedy> {
        let parts = &self.model.spec.parts;
        let spatial = parts.with_spatial_covariance(coordinates.clone());
        (parts.is_plain() && !parts.family.is_quasi())
            .then(|| self.with_parts("fit their correlation over space", spatial))
    }

    /// Leaves out the rows with these numbers, which is a remedy only for gross errors.
    pub(super) fn without(&self, rows: &[usize]) -> Remedy {
        let mut spec = self.model.spec.clone();
        spec.excluded.extend(rows);
        spec.excluded.sort_unstable();
        Remedy::new(format!("correct the record, or leave out {}", rows_text(rows)), spec)
    }

    pub(super) fn row_number(&self, index: usize) -> usize {
        self.model.data().row_number(self.model.sample.rows.get(index))
    }
}

/// `row 8`, `rows 8, 12`.
pub fn rows_text(numbers: &[usize]) -> String {
    format!("{} {}", if numbers.len() == 1 { "row" } else { "rows" }, listing(numbers, 5))
}

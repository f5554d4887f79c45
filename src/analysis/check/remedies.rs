//! Changes to a model that may mend a finding. Each keeps the question: none drops a term or shrinks an estimate.

use super::Subject;
use super::columns::{Grouping, product};
use crate::analysis::Named;
use crate::data::Type;
use crate::error::listing;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::{Coordinates, Family, Link, Parts, Spec, StandardErrors, kinds};
use crate::num::summary::quantile;

#[derive(Clone)]
pub struct Remedy {
    pub words: String,
    pub spec: Spec,
    /// Whether the remedy is offered only if no other mends the finding.
    pub is_last_resort: bool,
    /// Whether the remedy suits any fault of its kind, and so is the one to offer where none can be tried.
    pub is_general: bool,
    /// What becomes of the answer, to follow "which would", where a comparison of the coefficients cannot say.
    pub consequence: Option<String>,
}

impl Remedy {
    pub fn new(words: impl Into<String>, spec: Spec) -> Remedy {
        Remedy { words: words.into(), spec, is_last_resort: false, is_general: false, consequence: None }
    }

    pub fn last_resort(self) -> Remedy {
        Remedy { is_last_resort: true, ..self }
    }

    pub fn which_would(self, consequence: impl Into<String>) -> Remedy {
        Remedy { consequence: Some(consequence.into()), ..self }
    }

    /// The `update` that makes the change.
    pub fn statement(&self, named: &Named) -> String {
        let old = &named.model.spec;
        let new = &self.spec;
        let mut args = vec![first_argument(named)];
        if new.excluded != old.excluded {
            let rows =
                new.excluded.iter().filter(|row| !old.excluded.contains(row)).map(|&row| Expr::number(row as f64));
            return Expr::call("exclude", args.into_iter().chain([Expr::vector(rows).into()])).to_string();
        }
        if let (Some((old_left, old_right)), Some((Some(left), right)), true) =
            (old.formula.as_formula(), new.formula.as_formula(), old.formula != new.formula)
        {
            let (terms, factors) = crate::design::split_absorbed(right);
            let (old_terms, old_factors) = crate::design::split_absorbed(old_right);
            // `update` keeps the absorbed factors.
            let (right, old_right) = if factors == old_factors { (terms, old_terms) } else { (right, old_right) };
            let side = |new: &Expr, old: Option<&Expr>| match &new.node {
                _ if Some(new) == old => Expr::name("."),
                Node::Binary(Op::Add, kept, added) if Some(&**kept) == old => {
                    Expr::binary(Op::Add, Expr::name("."), (**added).clone())
                }
                _ => new.clone(),
            };
            args.push(Expr::binary(Op::Tilde, side(left, old_left), side(right, Some(old_right))).into());
        }
        args.extend((new.parts.verb() != old.parts.verb()).then(|| Arg::named("fit", Expr::text(new.parts.verb()))));
        args.extend(new.options().into_iter().filter(|option| !old.options().contains(option)));
        let is_gone = |option: &Arg| {
            new.parts.verb() == old.parts.verb() && new.options().iter().all(|kept| kept.name != option.name)
        };
        args.extend(old.options().into_iter().filter(is_gone).map(|gone| Arg { value: Expr::name("NULL"), ..gone }));
        Expr::call("update", args).to_string()
    }
}

/// The model, as a statement about it names it.
pub fn first_argument(named: &Named) -> Arg {
    crate::lang::parse_expr(&named.name).unwrap_or_else(|_| Expr::name(&named.name)).into()
}

fn random_term(effects: Expr, key: Expr) -> Expr {
    Node::Brackets(Expr::binary(Op::Or, effects, key).into()).into()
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
        let consequence =
            if function == "log" { "turn the effects into ratios" } else { "change the scale of the effects" };
        Some(Remedy { is_last_resort: self.has_only_factors(), ..Remedy::new(words, spec).which_would(consequence) })
    }

    /// Whether the response is a column, fitted on its own scale by terms with no offset.
    pub(super) fn has_plain_response(&self) -> bool {
        let response = self.model.spec.formula.as_formula().and_then(|(left, _)| left?.as_name());
        response.is_some()
            && !self.model.is_generalized()
            && self.model.design().is_ok_and(|design| design.offsets.is_empty())
    }

    pub(super) fn has_only_factors(&self) -> bool {
        let variables = self.model.design().map_or(&[][..], |design| &design.variables);
        !variables.is_empty() && variables.iter().all(|variable| variable.levels().is_some())
    }

    /// The model under another family, with all its other parts. The solver refuses those that the family cannot have.
    fn under(&self, family: Family) -> Option<Remedy> {
        let old = &self.model.spec.parts;
        let Parts { correlation, dispersion, zero, standard_errors, .. } = old.clone();
        let parts = Parts { correlation, dispersion, zero, standard_errors, ..old.with_family(family) };
        // Random effects and spatial covariances need a likelihood, which a quasi family lacks.
        if old.penalty.is_some()
            || old.curve.is_some()
            || old.trial().is_some()
            || (family.is_quasi() && old.has_dependent_rows())
        {
            return None;
        }
        let link =
            if family.has_default_link() { String::new() } else { format!(" with a {} link", family.link.name()) };
        let remedy = self.with_parts(&format!("use the {} family{link}", family.name()), parts);
        Some(match family.link {
            link if link == old.family.link => remedy,
            Link::Log => remedy.which_would("turn the effects into ratios"),
            Link::Logit => remedy.which_would("turn the effects into odds ratios"),
            _ => remedy,
        })
    }

    /// The model under the family of this name. One that has a link of its own keeps it.
    pub(super) fn with_family(&self, name: &str) -> Option<Remedy> {
        let link = self.model.spec.parts.family.is_discrete().then(|| self.model.link().name());
        self.under(Family::new(name, link).ok()?)
    }

    /// The Gamma family with a log link: a standard deviation in proportion to the mean, with the means still on the
    /// scale of the response.
    pub(super) fn with_log_link(&self) -> Option<Remedy> {
        let allows = self.has_plain_response() && self.model.sample.response.values.iter().all(|&y| y > 0.0);
        self.under(Family::new("Gamma", Some("log")).ok()?)
            .filter(|_| allows && self.model.spec.parts.covariance.is_none())
    }

    /// Student's family. Its tails are alike, so it is a last resort for residuals that are skewed.
    pub(super) fn with_heavy_tails(&self) -> Option<Remedy> {
        /// The upper octile may lie this much further from the median than the lower.
        const MOST_ASYMMETRY: f64 = 1.2;
        let remedy = self.with_family("student").filter(|_| self.model.family().is_linear())?;
        let mut residuals = self.pearson.clone();
        let [low, middle, high] = [0.125, 0.5, 0.875].map(|p| quantile(&mut residuals, p));
        let words = "give distant rows less weight by the student family".into();
        Some(Remedy { words, is_last_resort: high - middle > MOST_ASYMMETRY * (middle - low), ..remedy })
    }

    /// Standard errors that allow for more than the model's do.
    pub(super) fn with_standard_errors(&self, words: &str, standard_errors: StandardErrors) -> Option<Remedy> {
        let parts = &self.model.spec.parts;
        let is_weaker = matches!(parts.standard_errors, StandardErrors::Classical | StandardErrors::Robust(_));
        (is_weaker && parts.penalty.is_none() && !parts.has_dependent_rows())
            .then(|| self.with_parts(words, Parts { standard_errors, ..parts.clone() }))
    }

    pub(super) fn with_robust_standard_errors(&self) -> Option<Remedy> {
        let has_full_leverage = self.influence.std_residual.iter().any(|residual| residual.is_nan());
        let standard_errors = StandardErrors::Robust(if has_full_leverage { "HC1" } else { "HC3" });
        self.with_standard_errors("use robust standard errors", standard_errors)
    }

    /// Clustered standard errors, if there are clusters enough for them to be trusted.
    pub(super) fn clustered_by(&self, grouping: &Grouping) -> Option<Remedy> {
        const LEAST_CLUSTERS: usize = 10;
        let [key] = &grouping.keys[..] else { return None };
        let words = format!("cluster the standard errors by {key}");
        let remedy = self.with_standard_errors(&words, StandardErrors::Clustered(key.clone()));
        remedy.filter(|_| grouping.groups.classes() >= LEAST_CLUSTERS)
    }

    /// The term whose levels are a grouping's, although its columns may hold numbers.
    pub(super) fn as_factors(&self, grouping: &Grouping) -> Expr {
        let is_number = |key: &Expr| {
            let column = key.as_name().and_then(|name| self.model.data().find(name));
            column.is_some_and(|column| matches!(column.kind(), Type::Number | Type::Date))
        };
        product(
            grouping
                .keys
                .iter()
                .map(|key| if is_number(key) { Expr::call("factor", [key.clone()]) } else { key.clone() }),
        )
    }

    /// A factor of the model, as its formula writes it.
    pub(super) fn as_written(&self, factor: &Grouping) -> Expr {
        let call = Expr::call("factor", [factor.key()]);
        if self.model.spec.formula.any(&|part| *part == call) { call } else { factor.key() }
    }

    /// Lets the dispersion depend on one more term.
    pub(super) fn with_dispersion(&self, term: Expr) -> Option<Remedy> {
        let parts = &self.model.spec.parts;
        let known = parts.dispersion.as_ref().and_then(Expr::as_formula).map(|(_, right)| right);
        if known.is_some_and(|known| known.summands().contains(&&term)) {
            return None;
        }
        let words = format!("let the variance depend on {term}");
        let terms = known.map_or(term.clone(), |known| Expr::binary(Op::Add, known.clone(), term));
        let is_restricted = parts.is_restricted || (parts.named_family().is_none() && !parts.has_dependent_rows());
        Some(self.with_parts(
            &words,
            Parts { dispersion: Some(Expr::unary(Op::Tilde, terms)), is_restricted, ..parts.clone() },
        ))
    }

    pub(super) fn with_term(&self, words: String, term: Expr) -> Option<Remedy> {
        self.model.design().ok()?;
        let (left, right) = self.model.spec.formula.as_formula()?;
        let formula = Expr::binary(Op::Tilde, left?.clone(), crate::design::with_term(right, term));
        Some(Remedy::new(words, Spec { formula, ..self.model.spec.clone() }))
    }

    pub(super) fn with_interaction(&self, a: &Expr, b: &Expr) -> Option<Remedy> {
        let term = product([a.clone(), b.clone()]);
        Some(self.with_term(format!("add {term}"), term)?.which_would(format!("give {b} an effect for each {a}")))
    }

    /// Random intercepts for the groups, and a slope if one is named. A term that the groups have already gains it.
    pub(super) fn with_random_term(&self, slope: Option<&Expr>, grouping: &Grouping) -> Option<Remedy> {
        let key = grouping.key();
        let with =
            |effects: Expr| slope.into_iter().fold(effects, |effects, x| Expr::binary(Op::Add, effects, x.clone()));
        let words = match slope {
            Some(x) => format!("give each {key} a random slope in {x}"),
            None => format!("give {key} a random term"),
        };
        let extended = |part: &Expr| match &part.bare().node {
            Node::Binary(Op::Or, effects, own) if **own == key => {
                Some(random_term(with((**effects).clone()), key.clone()))
            }
            _ => None,
        };
        let spec = &self.model.spec;
        if slope.is_some() && spec.formula.any(&|part| extended(part).is_some()) {
            let formula = self.model.design().ok()?.formula.rewrite(&spec.formula, extended)?;
            return Some(Remedy::new(words, Spec { formula, ..spec.clone() }));
        }
        let intercept = Expr::number(if grouping.is_random() { 0.0 } else { 1.0 });
        self.as_mixed(self.with_term(words, random_term(with(intercept), key))?)
    }

    /// Random intercepts for the `outer` groups, and for the levels of `inner` within each.
    pub(super) fn with_nested_terms(&self, outer: &Grouping, inner: &Grouping) -> Option<Remedy> {
        let words = format!("give random terms to {} and to {} within it", outer.key(), inner.key());
        let nested = Expr::binary(Op::Divide, outer.key(), inner.key());
        self.as_mixed(self.with_term(words, random_term(Expr::number(1.0), nested))?)
    }

    /// A remedy whose formula has gained a random term, under the kind of model that fits one.
    fn as_mixed(&self, mut remedy: Remedy) -> Option<Remedy> {
        let parts = &mut remedy.spec.parts;
        if parts.has_robust_errors() || parts.penalty.is_some() || parts.family.is_quasi() {
            return None;
        }
        if !parts.has_random_terms && parts.covariance.is_none() {
            parts.is_restricted |= parts.family.is_linear() && !parts.has_dependent_rows();
            parts.kind = if parts.family.is_linear() { &kinds::LMER } else { &kinds::GLMER };
            parts.family = parts.family.with_random_effects();
        }
        parts.has_random_terms = true;
        Some(remedy)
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

//! The roles that columns have been given, and the fit that they spell.

use std::collections::HashMap;

use super::method::Method;
use super::places::{LineCounts, Places};
use super::suggestion::Suggestion;
use super::terms::{Random, counts, sum, summands, uses};
use crate::data::Dataset;
use crate::design::with_absorbed;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::kinds::{self, NLS, Predictors};
use crate::tui::fits::{Fit, GROWTH};

#[derive(Clone, Default)]
pub struct Roles {
    pub(super) response: Option<Expr>,
    /// Whether the response came with a binomial model, whose event must then stay as it is.
    has_event: bool,
    pub(super) terms: Vec<Term>,
    /// The columns whose groups each have a fit, a random intercept, or a field of their own.
    pub(super) keys: Vec<Expr>,
    /// The random terms that were typed, and that no mark could write. They lie idle unless the fit takes them.
    pub(super) random: Vec<Random>,
    pub places: Places,
    pub method: Method,
    /// The number columns that hold labels, and how many levels each has.
    coded: HashMap<String, usize>,
    lines: LineCounts,
    /// The columns whose layout has been given, or that came with a model.
    pub(super) confirmed: Vec<String>,
    /// What a typed curve that found no fit was to be called.
    pub name: Option<String>,
}

#[derive(Clone)]
pub(super) struct Term {
    pub expr: Expr,
    pub is_crossed: bool,
    /// Whether it holds fixed blocks, which are marked as groups are.
    pub is_block: bool,
    /// Whether it stands after the bar. Such a term is a block too.
    pub is_absorbed: bool,
    /// The column, while it has only been marked and the draft decides how to write it.
    pub marked: Option<String>,
}

impl Term {
    pub fn new(expr: Expr) -> Term {
        Term { expr, is_crossed: false, is_block: false, is_absorbed: false, marked: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Response,
    Predictor,
    Interaction,
    Group,
    Coordinate,
}

impl Roles {
    pub fn of(fit: &Fit) -> Roles {
        if let Some(roles) = fit.is_curve().then(|| Roles::of_curve(&fit.call(), fit.data())).flatten() {
            return roles;
        }
        let model = fit.model;
        let response = fit.formula().as_formula().and_then(|(left, _)| left.cloned());
        let terms = model.design().into_iter().flat_map(|design| {
            let formula = &design.formula;
            let offsets = formula.offsets.iter().map(|offset| Expr::call("offset", [offset.clone()]));
            let terms = formula.terms.iter().map(|term| formula.term_expr(term)).chain(offsets);
            terms.chain((!formula.intercept).then(|| Expr::number(0.0)))
        });
        let terms: Vec<Expr> = match (model.trial(), model.spec.formula.as_formula()) {
            // A trial's design has terms that nobody wrote.
            (Some(_), Some((_, written))) => summands(written),
            _ => terms.collect(),
        };
        let absorbed = model.design().into_iter().flat_map(|design| &design.formula.absorbed).map(Term::absorbed);
        let terms = terms.iter().map(|expr| Term::new(expr.detached())).chain(absorbed).collect();
        // In a spatial fit a marked group is a field, so its random terms stay as they were typed.
        let can_be_marked = |term: &Random| term.is_plain() && model.spec.parts.spatial().is_none();
        let (plain, random): (Vec<_>, _) = Random::all_in(&model.spec.formula).into_iter().partition(can_be_marked);
        let fields = model.spec.parts.independent_by().into_iter().flat_map(Expr::items).cloned();
        // In a mixed fit a marked group is a random term, so `by` is kept among the options.
        let mut method = Method::of(model);
        let mut by = fit.keys();
        if method.is_mixed() && !by.is_empty() {
            method.set("by", Some(Expr::vector(std::mem::take(&mut by))));
        }
        let keys = by.into_iter().chain(fields).chain(plain.into_iter().map(|term| term.group)).collect();
        let places = Places(model.spec.parts.coordinates().map(|own| own.axes.clone()).unwrap_or_default());
        let has_event = model.is_binomial();
        let mut roles = Roles { response, has_event, terms, places, keys, random, method, ..Roles::default() };
        roles.confirm();
        roles
    }

    /// The roles in a call of `nls`, `growth` or `dose_response` whose further arguments are named.
    pub fn of_curve(call: &Expr, data: &Dataset) -> Option<Roles> {
        let kind = kinds::of_call(call);
        let verb = kind.map_or(GROWTH, |kind| kind.verb);
        let (formula, options) = call.as_call(verb)?.split_first()?;
        let (response, right) = formula.value.as_formula()?;
        let mut roles = Roles { response: response.cloned(), ..Roles::default() };
        if kind.is_some_and(|kind| kind.fits_curve()) {
            roles.set_curve(right.clone(), data);
        } else {
            roles.terms.push(Term::new(right.clone()));
            roles.method.choose(Some((verb, None)));
        }
        for Arg { name, value } in options {
            match name.as_deref()? {
                "by" => roles.keys = value.items().into_iter().cloned().collect(),
                name => roles.method.set(name, Some(value.clone())),
            }
        }
        Some(roles)
    }

    /// Chooses `nls`. The columns of the curve become the latest predictors.
    pub fn set_curve(&mut self, curve: Expr, data: &Dataset) {
        let columns: Vec<&str> = data.names().filter(|name| uses(&curve, name)).collect();
        self.method.choose(Some((NLS.verb, None)));
        self.settle();
        for column in &columns {
            let expr = Some(self.written(column)).filter(|_| self.role(column) != Some(Role::Response));
            self.terms.retain(|term| Some(&term.expr) != expr.as_ref());
            self.terms.extend(expr.map(Term::new));
        }
        self.method.shape = Some((curve, <[&str; 1]>::try_from(columns).ok().map(|[only]| only.into())));
    }

    /// The predictor that a curve runs along: the one that was marked last.
    pub fn along(&self) -> Option<&Expr> {
        let exprs = self.terms.iter().map(|term| &term.expr);
        exprs.rev().find(|expr| expr.names().len() == 1 && expr.as_call("offset").is_none())
    }

    pub fn response(&self) -> Option<&Expr> {
        self.response.as_ref()
    }

    /// Takes in what the data suggests.
    pub fn adopt(&mut self, suggestion: &Suggestion) {
        self.method.outcome.clone_from(&suggestion.outcome);
        self.coded.clone_from(&suggestion.coded);
        self.lines.clone_from(&suggestion.lines);
        self.settle();
    }

    /// Brings what the draft decides for itself into line with the roles. To be called after each change of them.
    pub fn settle(&mut self) {
        self.method.follow(self.response.as_ref());
        self.method.is_on_lattice = self.places.are_lattice(&self.lines);
        for index in 0..self.terms.len() {
            if let Some(column) = &self.terms[index].marked {
                self.terms[index].expr = self.as_predictor(column);
            }
        }
    }

    pub fn coded_levels(&self, column: &str) -> Option<usize> {
        self.coded.get(column).copied()
    }

    /// How the draft writes a column unless told: as a factor if its numbers are labels.
    pub fn as_predictor(&self, column: &str) -> Expr {
        let is_factor = !self.method.fits_curves() && self.coded.contains_key(column);
        if is_factor { Expr::call("factor", [Expr::name(column)]) } else { Expr::name(column) }
    }

    /// The response as the formula writes it: under a binomial family, with the event or the trials that it needs.
    fn left_side(&self) -> Option<&Expr> {
        match self.method.outcome.rewriting.as_ref().filter(|_| !self.has_event) {
            Some((response, written)) if self.is_binomial() && Some(response) == self.response() => Some(written),
            _ => self.response(),
        }
    }

    pub fn is_binomial(&self) -> bool {
        self.method.family().is_some_and(|family| family.is_binomial())
    }

    pub fn trials(&self) -> Option<&Expr> {
        counts(self.left_side()?).map(|(_, trials)| trials)
    }

    pub fn set_trials(&mut self, trials: Option<Expr>) {
        let Some(response) = self.response() else { return };
        let successes = counts(response).map_or(response, |(successes, _)| successes).clone();
        self.response = Some(match trials {
            Some(trials) if successes.as_call("cbind").is_none() => {
                self.terms.retain(|term| term.expr != trials);
                Expr::call("cbind", [successes.clone(), Expr::binary(Op::Subtract, trials, successes)])
            }
            _ => successes,
        });
    }

    pub fn offset(&self) -> Option<&Expr> {
        self.terms_in_use().find_map(|term| Some(&term.expr.as_call("offset")?.first()?.value))
    }

    /// An offset is on the scale of a link, so it lies idle while a new response has brought another.
    fn terms_in_use(&self) -> impl Iterator<Item = &Term> {
        let terms = self.terms.iter().filter(|term| !term.is_absorbed);
        terms.filter(|term| term.expr.as_call("offset").is_none() || self.method.has_chosen_link())
    }

    pub fn set_offset(&mut self, offset: Option<Expr>) {
        if offset.is_some() {
            self.method.choose(Some((self.method.verb(), self.method.family())));
        }
        self.terms.retain(|term| term.expr.as_call("offset").is_none());
        self.terms.extend(offset.map(|offset| Term::new(Expr::call("offset", [offset]))));
    }

    /// For each column that has a role: that role, and how the formula writes the column.
    pub fn by_column(&self) -> HashMap<&str, (Role, &Expr)> {
        let mut roles = HashMap::new();
        for term in &self.terms {
            for name in term.expr.names() {
                let entry = roles.entry(name).or_insert((Role::Predictor, &term.expr));
                if term.is_block {
                    entry.0 = Role::Group;
                } else if term.is_crossed || is_product(&term.expr) {
                    entry.0 = Role::Interaction;
                }
            }
        }
        for Random { effects, .. } in self.typed_random() {
            effects.names().into_iter().for_each(|name| _ = roles.entry(name).or_insert((Role::Predictor, effects)));
        }
        // A treatment that names whole plots stays a treatment.
        for Random { group, .. } in self.typed_random() {
            group.names().into_iter().for_each(|name| _ = roles.entry(name).or_insert((Role::Group, group)));
        }
        for key in &self.keys {
            roles.extend(key.names().into_iter().map(|name| (name, (Role::Group, key))));
        }
        for response in self.responses() {
            roles.extend(response.names().into_iter().map(|name| (name, (Role::Response, response))));
        }
        // A coordinate may be a predictor too, for a trend.
        for place in &self.places.0 {
            place.names().into_iter().for_each(|name| _ = roles.entry(name).or_insert((Role::Coordinate, place)));
        }
        roles
    }

    pub(super) fn typed_random(&self) -> impl Iterator<Item = &Random> {
        self.random.iter().filter(|_| self.method.takes_random_terms())
    }

    pub fn role(&self, column: &str) -> Option<Role> {
        self.by_column().get(column).map(|(role, _)| *role)
    }

    /// How the formula writes a column on its own.
    pub fn written(&self, column: &str) -> Expr {
        let mut exprs = self.responses().chain(self.terms.iter().map(|term| &term.expr));
        let own = exprs.find(|expr| expr.names() == [column] && expr.as_call("offset").is_none());
        own.cloned().unwrap_or_else(|| Expr::name(column))
    }

    /// Gives a column a role, or takes it away if it has it already.
    pub fn toggle(&mut self, column: &str, role: Role) {
        let old = self.role(column);
        let expr = self.written(column);
        match (old, role) {
            (Some(Role::Interaction), Role::Interaction) => {
                self.terms.retain(|term| !(is_product(&term.expr) && uses(&term.expr, column)));
                self.cross(column, false);
            }
            (Some(Role::Predictor), Role::Interaction) => self.cross(column, true),
            (Some(Role::Response), Role::Response) => self.retain_responses(|response| !uses(response, column)),
            (Some(Role::Predictor | Role::Interaction), Role::Predictor) | (Some(Role::Group), Role::Group) => {
                self.retain(|name| name != column)
            }
            _ => {
                self.retain(|name| name != column);
                match role {
                    Role::Response => {
                        self.response = Some(if expr.as_call("factor").is_some() { Expr::name(column) } else { expr });
                        self.has_event = false;
                    }
                    Role::Group => self.keys.push(Expr::name(column)),
                    _ => {
                        let marked = expr.as_name().map(String::from);
                        self.terms.push(Term { is_crossed: role == Role::Interaction, marked, ..Term::new(expr) });
                    }
                }
            }
        }
    }

    /// The response, or each of several.
    fn responses(&self) -> impl Iterator<Item = &Expr> {
        self.response.iter().flat_map(Expr::items)
    }

    fn retain_responses(&mut self, keep: impl Fn(&Expr) -> bool) {
        let kept: Vec<Expr> = self.responses().filter(|response| keep(response)).cloned().collect();
        if kept.len() < self.responses().count() {
            self.response = (!kept.is_empty()).then(|| Expr::vector(kept));
        }
    }

    /// Makes a column one more response, or takes it out from among them.
    pub fn toggle_among_responses(&mut self, column: &str) {
        let others: Vec<Expr> = self.responses().cloned().collect();
        let is_new = self.role(column) != Some(Role::Response);
        self.toggle(column, Role::Response);
        if is_new {
            self.response = Some(Expr::vector(others.into_iter().chain(self.response.take())));
        }
    }

    fn cross(&mut self, column: &str, is_crossed: bool) {
        self.terms.iter_mut().filter(|term| uses(&term.expr, column)).for_each(|term| term.is_crossed = is_crossed);
    }

    /// Writes a column another way. One without a role becomes a predictor.
    pub fn transform(&mut self, column: &str, new: Expr) {
        if matches!(self.role(column), None | Some(Role::Group | Role::Coordinate)) {
            self.toggle(column, Role::Predictor);
        }
        let old = self.written(column);
        self.terms.iter_mut().for_each(|term| _ = term.marked.take_if(|marked| marked == column));
        let exprs = self.response.iter_mut().chain(self.terms.iter_mut().map(|term| &mut term.expr));
        let slopes = self.random.iter_mut().map(|term| &mut term.effects).filter(|sum| summands(sum).contains(&old));
        for expr in exprs.filter(|expr| expr.items().contains(&&old) || is_product(expr)).chain(slopes) {
            *expr = expr.replace(&|part| (*part == old).then(|| new.clone()));
        }
    }

    pub fn without(mut self, term: &Expr) -> Roles {
        self.terms.retain(|known| known.expr != *term);
        self
    }

    /// Follows columns to their new names.
    pub fn rename(&mut self, new_names: &HashMap<&str, &str>) {
        let marked = self.terms.iter_mut().flat_map(|term| &mut term.marked).chain(&mut self.confirmed);
        for name in marked.chain(self.method.shape.iter_mut().flat_map(|(_, column)| column)) {
            *name = new_names.get(name.as_str()).map_or(name.clone(), |new| new.to_string());
        }
        let coded = std::mem::take(&mut self.coded).into_iter();
        self.coded =
            coded.map(|(name, levels)| (new_names.get(&*name).map_or(name, |new| new.to_string()), levels)).collect();
        let terms = self.terms.iter_mut().map(|term| &mut term.expr);
        let random = self.random.iter_mut().flat_map(|term| [&mut term.effects, &mut term.group]);
        let marks = self.response.iter_mut().chain(&mut self.keys).chain(&mut self.places.0);
        for expr in marks.chain(terms).chain(random).chain(self.method.exprs_mut()) {
            *expr = expr.replace(&|part| new_names.get(part.as_name()?).map(|new| Expr::name(*new)));
        }
    }

    /// Forgets whatever in the fit uses a name that does not pass `keep`.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let passes = |expr: &Expr| expr.names().into_iter().all(&keep);
        self.retain_responses(passes);
        self.terms.retain(|term| passes(&term.expr));
        self.keys.retain(passes);
        self.random.retain(|term| passes(&term.group));
        // Groups outlast their slopes.
        for term in self.random.iter_mut().filter(|term| !passes(&term.effects)) {
            let left = sum(summands(&term.effects).into_iter().filter(passes)).filter(|left| !left.names().is_empty());
            term.effects = left.unwrap_or(Expr::number(1.0));
        }
    }

    /// Crossed columns are multiplied with each other; one alone is multiplied with all the other predictors.
    pub fn formula(&self) -> Option<Expr> {
        let curve = match (&self.method.shape, self.along()) {
            (Some((curve, Some(column))), Some(along)) if self.method.fits_one_curve() => {
                Some(curve.replace(&|part| (part.as_name() == Some(column)).then(|| along.clone())))
            }
            (_, along) if self.method.fits_doses() => {
                return Some(Expr::binary(
                    Op::Tilde,
                    self.method.outcome.as_counts(self.response()?).clone(),
                    along.cloned().unwrap_or(Expr::number(1.0)),
                ));
            }
            (_, along) if self.method.fits_growth_curves() => along.cloned(),
            _ => self.method.curve().cloned(),
        };
        if let Some(curve) = curve {
            return Some(Expr::binary(Op::Tilde, self.response.clone()?, curve));
        }
        let exprs =
            |crossed| self.terms_in_use().filter(move |term| term.is_crossed == crossed).map(|term| term.expr.clone());
        let mut crossed: Vec<Expr> = exprs(true).collect();
        let mut added: Vec<Expr> = exprs(false).collect();
        if crossed.len() == 1 {
            let is_predictor = |expr: &mut Expr| !expr.names().is_empty() && expr.as_call("offset").is_none();
            crossed.splice(0..0, sum(added.extract_if(.., is_predictor)));
        }
        added.extend(crossed.into_iter().reduce(|left, right| Expr::binary(Op::Multiply, left, right)));
        let marked = self.keys.iter().filter(|_| self.method.is_mixed()).cloned().map(Random::intercept);
        added.extend(self.typed_random().cloned().chain(marked).map(|term| term.to_expr()));
        let right = with_absorbed(sum(added).unwrap_or(Expr::number(1.0)), self.absorbed().cloned());
        Some(Expr::binary(Op::Tilde, self.left_side()?.clone(), right))
    }

    /// What the kind of model needs that no column gives it yet, as a phrase.
    pub fn lack(&self) -> Option<&'static str> {
        let has_groups = !self.keys.is_empty() || !self.random.is_empty();
        match self.method.roles() {
            roles if roles.needs_coordinates && self.places.coordinates().is_none() => {
                Some("It needs two coordinates; {coordinate} marks each")
            }
            roles if roles.predictors == Predictors::Entries && self.terms.is_empty() => {
                Some("A trial needs its entries; {predictor} marks them")
            }
            _ if self.method.fits_doses() && self.along().is_none() => Some("It needs the dose; {predictor} marks it"),
            _ if self.method.is_mixed() && !has_groups => Some("A mixed model needs groups; {group} marks them"),
            _ => None,
        }
    }

    /// The fit, once there is a response.
    pub fn call(&self) -> Option<Expr> {
        let coords = self.places.coordinates().filter(|_| self.method.takes("coords"));
        let coords = coords.map(|coordinates| Arg::named("coords", coordinates.to_expr()));
        let by = (!self.keys.is_empty() && !self.method.is_mixed())
            .then(|| Arg::named("by", Expr::vector(self.keys.clone())));
        let options: Vec<Arg> =
            self.method.args().filter(|option| by.as_ref().is_none_or(|by| by.name != option.name)).collect();
        let args = std::iter::once(self.formula()?.into()).chain(coords).chain(options).chain(by);
        Some(Expr::call(self.method.verb(), args))
    }
}

pub(super) fn is_product(expr: &Expr) -> bool {
    matches!(expr.node, Node::Binary(Op::Colon, ..))
}

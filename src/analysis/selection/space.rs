//! The models that a search can reach, as lists of terms, and the fits of a model's neighbours.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use crate::data::Dataset;
use crate::data::eval::Scope;
use crate::design::{Formula, Term, update_formula, with_absorbed};
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::model::{CandidateFit, CandidateSet, Model, Neighbourhood, SearchPath, Spec, TermSearch};
use crate::num::RFactor;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::search::FoundModel;

pub struct ModelSpace {
    pub set: CandidateSet,
    /// The starting model, restricted to the rows that are complete for every model in the space.
    spec: Spec,
    data: Arc<Dataset>,
    intercept: bool,
    pub start: Vec<usize>,
    lower: Vec<usize>,
    upper: Vec<usize>,
    /// For each term, the other terms that it contains.
    pub margins: Vec<Vec<usize>>,
    /// For each term, its columns and those of the margins that its contrasts depend on.
    spans: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    Drop(usize),
    Add(usize),
}

impl Move {
    pub fn term(self) -> usize {
        let (Move::Drop(term) | Move::Add(term)) = self;
        term
    }

    pub fn sign(self) -> &'static str {
        if matches!(self, Move::Drop(_)) { "-" } else { "+" }
    }

    pub fn apply(self, terms: &[usize]) -> Vec<usize> {
        terms
            .iter()
            .copied()
            .filter(|&term| term != self.term())
            .chain((self == Move::Add(self.term())).then_some(self.term()))
            .collect()
    }
}

/// An R factor of the candidate columns in which those of the present model come first, carried from one round to the
/// next, where it needs little change.
pub struct PivotedQr {
    columns: Vec<usize>,
    r_factor: RFactor,
}

impl ModelSpace {
    /// The formulas of the smallest and the largest model.
    pub fn bounds(search: &TermSearch) -> Result<[Expr; 2]> {
        let bound = |given: &Expr| {
            let not_formula = || error!("a scope is a formula, as in ~ a + b").at(given.span);
            let right = given.as_formula().ok_or_else(not_formula)?.1;
            update_formula(&search.start.formula, &Node::Unary(Op::Tilde, right.clone().into()).into())
        };
        Ok([bound(&search.lower)?, bound(&search.upper)?])
    }

    pub fn new(search: &TermSearch, data: &Arc<Dataset>, progress: &Progress) -> Result<ModelSpace> {
        let spec = &Spec { search: None, ..search.start.clone() };
        let scope = Scope::new(Some(data), &*spec.environment, progress);
        let [lower, upper] = ModelSpace::bounds(search)?;
        let [start, lower, upper] = [&spec.formula, &lower, &upper].map(|formula| Formula::new(formula, &scope));
        let (start, lower, upper) = (start?, lower?, upper?);
        if let Some(term) = upper.random.iter().find(|term| !start.random.contains(term)) {
            let error = error!("only fixed terms are selected, and ({term}) is a random one");
            return Err(error.hint("add it by update(), and test it by anova(m1, m2)"));
        }
        // The candidate set always has an intercept, which a model without one reaches through its factors.
        let sides = [&start, &upper]
            .map(|formula| Formula { intercept: true, offsets: Vec::new(), ..formula.clone() }.right_side());
        let offsets = start.offsets.iter().map(|offset| Expr::call("offset", [offset.clone()]));
        let right =
            sides.into_iter().chain(offsets).reduce(|a, b| Expr::binary(Op::Add, a, b)).unwrap_or(Expr::number(1.0));
        let right = with_absorbed(right, start.absorbed.clone());
        let formula =
            Expr::binary(Op::Tilde, start.response.clone().ok_or_else(|| error!("the model has no response"))?, right);
        let set = CandidateSet::new(&Spec { formula, ..spec.clone() }, data, progress)?;

        let design = set.design();
        let all = &set.design().formula;
        let place = |formula: &Formula, term: &Term| {
            let mut variables: Vec<usize> = term
                .0
                .iter()
                .map(|&v| all.variables.iter().position(|known| *known == formula.variables[v]))
                .collect::<Option<_>>()?;
            variables.sort_unstable();
            all.terms.iter().position(|known| known.0 == variables)
        };
        let places =
            |formula: &Formula| formula.terms.iter().filter_map(|term| place(formula, term)).collect::<Vec<_>>();
        let present = places(&start);
        if let Some(term) =
            lower.terms.iter().find(|term| place(&lower, term).is_none_or(|place| !present.contains(&place)))
        {
            return Err(error!("the lower scope holds {}, which the model lacks", lower.label(term))
                .hint("start from a model that has it"));
        }
        let within =
            |term: usize| (0..term).filter(|&other| all.terms[term].contains(&all.terms[other])).collect::<Vec<_>>();
        let margins: Vec<Vec<usize>> = (0..all.terms.len()).map(within).collect();
        let numbers =
            |term: usize| all.terms[term].0.iter().filter(|&&v| design.variables[v].levels().is_none()).count();
        let span = |term: usize| {
            let needed = margins[term].iter().copied().filter(|&margin| numbers(margin) == numbers(term)).chain([term]);
            (numbers(term) == 0)
                .then_some(0)
                .into_iter()
                .chain(needed.flat_map(|term| design.columns[term].clone()))
                .collect()
        };
        let sources = all.variables.iter().flat_map(Expr::names).filter_map(|name| data.find_loaded(name));
        let incomplete =
            sources.filter(|column| column.values.count_missing() > 0).map(|column| Expr::name(&column.name));
        let mut complete = spec.complete.clone();
        incomplete.for_each(|name| complete.extend((!complete.contains(&name)).then_some(name)));
        let spans = (0..all.terms.len()).map(span).collect();
        let lower = places(&lower);
        let upper = places(&upper);
        let spec = Spec { complete, ..spec.clone() };
        Ok(ModelSpace {
            set,
            spec,
            data: data.clone(),
            intercept: start.intercept,
            start: present,
            lower,
            upper,
            margins,
            spans,
        })
    }

    /// The formula that holds every candidate term.
    pub fn formula(&self) -> &Formula {
        &self.set.design().formula
    }

    pub fn label(&self, term: usize) -> String {
        self.formula().label(&self.formula().terms[term])
    }

    pub fn term(&self, term: usize) -> Expr {
        self.formula().term_expr(&self.formula().terms[term]).detached()
    }

    pub fn found_model(&self, terms: &[usize], criterion: f64) -> FoundModel {
        let call = self.spec(terms).call();
        FoundModel { call, terms: terms.iter().map(|&term| self.term(term)).collect(), change: None, criterion }
    }

    /// Fits the `chosen` one of the models that a search found, which remembers that search.
    pub fn fit_selected(
        &self,
        search: &TermSearch,
        models: Vec<Vec<usize>>,
        chosen: usize,
        progress: &Progress,
    ) -> Result<Model> {
        let spec = self.spec(&models[chosen]);
        let search = TermSearch { lower: search.lower.detached(), upper: search.upper.detached(), ..search.clone() };
        let path = SearchPath { search, scope: self.formula().clone(), models, chosen };
        Spec { search: Some(Arc::new(path)), ..spec }.fit(&self.data, progress)
    }

    /// The fit with these terms, on the rows of the whole space.
    pub fn spec(&self, terms: &[usize]) -> Spec {
        let all = &self.set.design().formula;
        let mut terms: Vec<Term> = terms.iter().map(|&term| all.terms[term].clone()).collect();
        terms.sort_by_key(|term| term.0.len());
        let formula = Formula { terms, intercept: self.intercept, ..all.clone() }.to_expr().detached();
        let complete = self
            .spec
            .complete
            .iter()
            .filter(|name| name.as_name().is_none_or(|name| formula.find_name(name).is_none()))
            .cloned()
            .collect();
        Spec { formula, complete, ..self.spec.clone() }
    }

    /// The columns of these terms, in the order of the terms.
    pub fn columns(&self, terms: &[usize]) -> Vec<usize> {
        let mut seen = vec![false; self.set.base.width()];
        let columns = self
            .intercept
            .then_some(0)
            .into_iter()
            .chain(terms.iter().flat_map(|&term| self.spans[term].iter().copied()));
        columns.filter(|&column| !std::mem::replace(&mut seen[column], true)).collect()
    }

    /// For each term, its column, if it has just one and no other term needs that.
    pub fn lone_columns(&self) -> Vec<Option<usize>> {
        let mut uses = vec![0; self.set.base.width()];
        self.spans.iter().flatten().for_each(|&column| uses[column] += 1);
        self.spans.iter().map(|span| span.first().copied().filter(|&only| span.len() == 1 && uses[only] == 1)).collect()
    }

    /// The moves that respect marginality: a term is dropped only if no other contains it, and added only after its
    /// margins.
    pub fn moves(&self, terms: &[usize], drops: bool, adds: bool) -> Vec<Move> {
        let mut is_in = vec![false; self.margins.len()];
        let mut is_held = vec![false; self.margins.len()];
        terms.iter().for_each(|&term| is_in[term] = true);
        terms.iter().flat_map(|&term| &self.margins[term]).chain(&self.lower).for_each(|&term| is_held[term] = true);
        let mut out: Vec<usize> = terms.iter().copied().filter(|&term| drops && !is_held[term]).collect();
        out.sort_by_key(|&term| self.set.design().formula.terms[term].0.len());
        let comes = |&&term: &&usize| adds && !is_in[term] && self.margins[term].iter().all(|&margin| is_in[margin]);
        out.into_iter().map(Move::Drop).chain(self.upper.iter().filter(comes).map(|&term| Move::Add(term))).collect()
    }

    /// The parts that all the models share.
    pub fn parts(&self) -> &crate::model::Parts {
        &self.spec.parts
    }

    /// Whether the models are fitted by REML, which cannot compare them.
    pub fn is_restricted(&self) -> bool {
        self.spec.parts.is_restricted
    }

    /// The fit with these terms, started from a `near` one.
    pub fn fit(&self, terms: &[usize], near: Option<&Neighbourhood>, progress: &Progress) -> Result<CandidateFit> {
        match self.set.needs_refits() {
            true => CandidateFit::refit(self.spec(terms), &self.data, progress),
            false => self.set.fit(&self.columns(terms), near, progress),
        }
    }

    pub fn qr(&self) -> PivotedQr {
        PivotedQr { columns: (0..self.set.base.width()).collect(), r_factor: self.set.base.clone() }
    }

    /// The fit after each move. For a linear model they all come from one factorization.
    pub fn neighbours(
        &self,
        terms: &[usize],
        present: &CandidateFit,
        moves: &[Move],
        qr: &mut PivotedQr,
        progress: &Progress,
    ) -> Result<Vec<Result<CandidateFit>>> {
        let own = self.columns(terms);
        if self.set.is_linear() {
            *qr = qr.pivot_to_front(&own, true);
        }
        let qr = &*qr;
        let quiet = progress.quiet();
        let near = self.set.around(present, &quiet)?;
        let fit = |change: &Move| {
            let terms = change.apply(terms);
            let quick =
                self.set.is_linear().then(|| qr.updated_rank_and_rss(own.len(), &self.columns(&terms))).flatten();
            progress.check()?;
            quick.map_or_else(|| self.fit(&terms, near.as_ref(), &quiet), |(rank, rss)| Ok(self.set.linear(rank, rss)))
        };
        // A light fit is not worth a thread, and a correlated one has a use for them all.
        Ok(if (self.set.is_linear() && own.len() < 100) || self.set.needs_refits() {
            moves.iter().map(fit).collect()
        } else {
            moves.par_iter().map(fit).collect()
        })
    }
}

impl PivotedQr {
    /// The factorization with the columns `first` in front, and the others behind them or gone.
    pub fn pivot_to_front(&self, first: &[usize], keeps_others: bool) -> PivotedQr {
        let place_of = self.places();
        let mut is_first = vec![false; place_of.len()];
        first.iter().for_each(|&column| is_first[column] = true);
        let others = self.columns.iter().filter(|&&column| keeps_others && !is_first[column]);
        let columns: Vec<usize> = first.iter().chain(others).copied().collect();
        PivotedQr {
            r_factor: self.r_factor.select(&columns.iter().map(|&column| place_of[column]).collect::<Vec<_>>()),
            columns,
        }
    }

    fn places(&self) -> Vec<usize> {
        let mut places = vec![usize::MAX; self.columns.iter().max().map_or(0, |last| last + 1)];
        self.columns.iter().enumerate().for_each(|(place, &column)| places[column] = place);
        places
    }

    /// The rank and the residual sum of squares of the first `count` columns.
    pub fn rank_and_rss(&self, count: usize) -> (usize, f64) {
        let rank = self.r_factor.kept.partition_point(|&place| place < count);
        let unexplained = &self.r_factor.effects()[rank..];
        (rank, self.r_factor.rss + dot(unexplained, unexplained))
    }

    /// For each column, the residual sum of squares of all the others, if none is aliased.
    pub fn rss_without_each(&self) -> Option<Vec<f64>> {
        let r_factor = Some(&self.r_factor).filter(|own| own.rank() == own.width())?;
        let mut all = vec![f64::NAN; self.columns.iter().max()? + 1];
        for (place, coefficient) in r_factor.solution().into_iter().enumerate() {
            all[self.columns[place]] = r_factor.rss + coefficient * coefficient / r_factor.variance(place);
        }
        Some(all)
    }

    /// The rank and the residual sum of squares of `columns`, which are the first `count` with some added or some
    /// dropped. `None` where aliasing needs a factorization of its own.
    pub fn updated_rank_and_rss(&self, count: usize, columns: &[usize]) -> Option<(usize, f64)> {
        let r_factor = &self.r_factor;
        let place_of = self.places();
        let (rank, rss) = self.rank_and_rss(count);
        let mut stays = vec![false; self.columns.len()];
        columns.iter().for_each(|&column| stays[place_of[column]] = true);
        let dropped: Vec<usize> = (0..count).filter(|&place| !stays[place]).collect();
        let added: Vec<usize> = (count..stays.len()).filter(|&place| stays[place]).collect();
        if dropped.is_empty() && added.iter().all(|place| r_factor.kept.binary_search(place).is_ok()) {
            let vectors: Vec<&[f64]> = added.iter().map(|&place| &r_factor.column(place)[rank..]).collect();
            Some((rank + added.len(), r_factor.rss + regress_on(&vectors, &r_factor.effects()[rank..]).rss))
        } else if added.is_empty() && rank == count {
            let vectors: Vec<&[f64]> =
                dropped.iter().map(|&place| &r_factor.whitener.col_as_slice(place)[..rank]).collect();
            let lost = regress_on(&vectors, &r_factor.effects()[..rank]);
            Some((rank - dropped.len(), rss + dot(lost.effects(), lost.effects())))
        } else {
            None
        }
    }
}

fn regress_on(vectors: &[&[f64]], target: &[f64]) -> RFactor {
    RFactor::new(
        Mat::from_fn(target.len(), vectors.len() + 1, |i, j| vectors.get(j).unwrap_or(&target)[i]),
        vec![false; vectors.len()],
    )
}

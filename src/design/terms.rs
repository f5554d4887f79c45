//! R's formula algebra (Wilkinson and Rogers 1973, Applied Statistics 22, 392-399): from a formula to its terms.

use indexmap::{IndexMap, IndexSet};

use super::absorbed::{listed_factors, split_absorbed, updated_factors, with_absorbed};
use super::smooth::{by_factor, is_smooth};
use crate::data::ROW_NAME;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::{bail, error};

const MOST_TERMS: usize = 10_000;

/// The variables that a term multiplies, as rising indices into [`Formula::variables`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term(pub Vec<usize>);

impl Term {
    pub fn contains(&self, other: &Term) -> bool {
        other.0.iter().all(|variable| self.0.contains(variable))
    }

    fn times(&self, other: &Term) -> Term {
        let mut variables = [&self.0[..], &other.0].concat();
        variables.sort_unstable();
        variables.dedup();
        Term(variables)
    }
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub response: Option<Expr>,
    /// The variables that the terms use, in order of first appearance.
    pub variables: Vec<Expr>,
    /// The terms: main effects first, then interactions by degree, then smooths. A smooth with a `by` includes that factor.
    pub terms: Vec<Term>,
    pub intercept: bool,
    pub offsets: Vec<Expr>,
    /// The random terms, each as `1 + x | g`.
    pub random: Vec<Expr>,
    /// The factors after the bar of `y ~ x | firm + year`.
    pub absorbed: Vec<Expr>,
}

impl Formula {
    /// Expands a formula. `.` stands for the scope's columns that neither the response nor an absorbed
    /// factor uses, but for the names of its rows.
    pub fn new(formula: &Expr, scope: &Scope) -> Result<Formula> {
        let formula = scope.respell(formula);
        let Some((response, right)) = formula.as_formula() else {
            return Err(error!("`{formula}` is not a formula").hint("write it as y ~ x").at(formula.span));
        };
        let (right, factors) = split_absorbed(right);
        let absorbed = factors.map_or(Ok(Vec::new()), listed_factors)?;
        let taken: Vec<&str> = response.into_iter().chain(factors).flat_map(Expr::names).collect();
        let others =
            scope.data.iter().flat_map(|data| data.names()).filter(|name| !taken.contains(name) && *name != ROW_NAME);
        let mut expansion = Expansion { variables: IndexMap::new(), intercept: true, others: others.collect() };
        let mut terms: Vec<Term> =
            expansion.terms(right, true).map_err(|error| error.at(right.span))?.into_iter().collect();
        let variables: Vec<Expr> = expansion.variables.into_values().collect();
        let smooth_in =
            |term: &Term| term.0.iter().map(|&index| &variables[index]).find(|variable| is_smooth(variable));
        terms.sort_by_key(|term| if smooth_in(term).is_some() { usize::MAX } else { term.0.len() });
        for term in &terms {
            if let Some(smooth) = smooth_in(term).filter(|own| term.0.len() > 1 + usize::from(by_factor(own).is_some()))
            {
                let error = error!("a smooth stands alone, so `{smooth}` cannot be in an interaction");
                return Err(error.hint("for a curve in each group, write g + s(x, by = g)").at(smooth.span));
            }
        }
        let used: IndexSet<usize> = terms.iter().flat_map(|term| term.0.iter().copied()).collect();
        for (index, variable) in variables.iter().enumerate().filter(|(_, variable)| variable.as_name().is_some()) {
            if !used.contains(&index) {
                scope.eval(variable)?; // A misspelt name after `-` would otherwise leave its column in the model.
            }
        }
        let is_offset = |index: &usize| variables[*index].as_call("offset").is_some();
        let mut offsets = Vec::new();
        for term in terms.extract_if(.., |term| term.0.iter().any(is_offset)) {
            match (&term.0[..], &variables[term.0[0]].children()[..]) {
                ([_], [offset]) => offsets.push((*offset).clone()),
                _ => return Err(error!("an offset stands alone, as in + offset(log(n))").at(right.span)),
            }
        }
        let is_random = |index: &usize| is_random(&variables[*index]);
        let mut random = Vec::new();
        for term in terms.extract_if(.., |term| term.0.iter().any(is_random)) {
            match term.0[..] {
                [only] => random.push(variables[only].clone()),
                _ => return Err(error!("a random term stands alone, as in + (1 + x | group)").at(right.span)),
            }
        }
        if let Some(both) = terms.iter().flat_map(|term| &term.0).map(|&i| &variables[i]).find(|v| Some(*v) == response)
        {
            return Err(error!("`{both}` is the response, so it cannot also be a predictor").at(both.span));
        }
        // Absorbed factors span the constant, whatever the formula says.
        let intercept = expansion.intercept || !absorbed.is_empty();
        Ok(Formula { response: response.cloned(), variables, terms, intercept, offsets, random, absorbed }.compact())
    }

    /// Forgets the variables that no term uses.
    pub(super) fn compact(mut self) -> Formula {
        let mut used: Vec<usize> = self.terms.iter().flat_map(|term| term.0.clone()).collect();
        used.sort_unstable();
        used.dedup();
        for variable in self.terms.iter_mut().flat_map(|term| &mut term.0) {
            *variable = used.partition_point(|other| other < variable);
        }
        Formula { variables: used.iter().map(|&index| self.variables[index].clone()).collect(), ..self }
    }

    /// The smooth that a term is, if it is one.
    pub fn smooth_in(&self, term: &Term) -> Option<&Expr> {
        term.0.iter().map(|&index| &self.variables[index]).find(|variable| is_smooth(variable))
    }

    pub fn term_expr(&self, term: &Term) -> Expr {
        if let Some(smooth) = self.smooth_in(term) {
            return smooth.clone();
        }
        let variables = term.0.iter().map(|&index| self.variables[index].clone());
        variables.reduce(|left, right| Expr::binary(Op::Colon, left, right)).unwrap_or_else(|| Expr::number(1.0))
    }

    pub fn label(&self, term: &Term) -> String {
        self.term_expr(term).to_string()
    }

    /// The formula as it was `written`, with the fixed variables for which `replacement` has an answer replaced.
    pub fn rewrite(&self, written: &Expr, replacement: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
        let (left, right) = written.as_formula()?;
        let (right, factors) = split_absorbed(right);
        let right = if right.find_name(".").is_some() { self.right_side() } else { right.clone() };
        let is_whole = |part: &Expr| matches!(part.node, Node::Call(..)) || is_random(part);
        let right = right.replace(&|part| replacement(part).or_else(|| is_whole(part).then(|| part.clone())));
        Some(Expr::binary(Op::Tilde, left?.clone(), with_absorbed(right, factors.cloned())))
    }

    /// The right side with every term spelled out, up to any bar.
    pub fn right_side(&self) -> Expr {
        let offsets = self.offsets.iter().map(|offset| Expr::call("offset", [offset.clone()]));
        let random = self.random.iter().map(|term| Node::Brackets(term.clone().into()).into());
        let parts = self.terms.iter().map(|term| self.term_expr(term)).chain(offsets).chain(random);
        match parts.reduce(|left, right| Expr::binary(Op::Add, left, right)) {
            None => Expr::number(f64::from(self.intercept)),
            Some(sum) if self.intercept => sum,
            Some(sum) => Expr::binary(Op::Subtract, sum, Expr::number(1.0)),
        }
    }

    pub fn to_expr(&self) -> Expr {
        with_sides(self.response.clone(), with_absorbed(self.right_side(), self.absorbed.clone()))
    }
}

/// Whether an expression is a random term, `1 + x | g`.
pub fn is_random(expr: &Expr) -> bool {
    matches!(expr.bare().node, Node::Binary(Op::Or | Op::DoubleOr, ..))
}

fn with_sides(left: Option<Expr>, right: Expr) -> Expr {
    match left {
        Some(left) => Expr::binary(Op::Tilde, left, right),
        None => Node::Unary(Op::Tilde, right.into()).into(),
    }
}

/// `change` with each `.` standing for that side of `old`.
pub fn update_formula(old: &Expr, change: &Expr) -> Result<Expr> {
    let (Some((old_left, old_right)), Some((left, right))) = (old.as_formula(), change.as_formula()) else {
        return Err(error!("`{change}` is not a formula").hint("write it as . ~ . + x").at(change.span));
    };
    let (old_right, old_factors) = split_absorbed(old_right);
    let factors = updated_factors(old_factors, right)?;
    let right = split_absorbed(right).0;
    let is_dot = |part: &Expr| part.bare().as_name() == Some(".");
    let dotted = |part: &Expr, old: &Expr| (part.as_name() == Some(".")).then(|| old.clone());
    let fill = |side: &Expr, old: &Expr, is_crossing: bool| {
        side.replace(&|part| match &part.node {
            // One term has nothing to cross, and `x^2` would be taken for a slip.
            Node::Binary(Op::Power, base, _) if is_crossing && is_dot(base) => Some(old.clone()),
            Node::Call(..) if is_crossing => Some(part.replace(&|part| dotted(part, old))),
            _ => dotted(part, old),
        })
    };
    let left = match (left, old_left) {
        (Some(left), Some(old)) => Some(fill(left, old, false)),
        (left, old) => left.or(old).cloned(),
    };
    Ok(with_sides(left, with_absorbed(fill(right, old_right, old_right.bare().as_name().is_some()), factors)))
}

type Terms = IndexSet<Term>;

struct Expansion<'a> {
    variables: IndexMap<String, Expr>,
    intercept: bool,
    others: Vec<&'a str>,
}

impl Expansion<'_> {
    fn variable(&mut self, expr: Expr) -> Term {
        let entry = self.variables.entry(expr.to_string());
        let index = entry.index();
        entry.or_insert(expr);
        Term(vec![index])
    }

    /// The terms of an expression. `adding` is false under a minus sign, where 1 removes the intercept.
    fn terms(&mut self, expr: &Expr, adding: bool) -> Result<Terms> {
        Ok(match &expr.node {
            Node::Number(value @ (0.0 | 1.0)) => {
                self.intercept = (*value == 1.0) == adding;
                Terms::new()
            }
            Node::Number(_) | Node::Text(_) | Node::Logical(_) | Node::Missing => {
                let hint = "arithmetic goes inside I(), and a column's name in backticks";
                return Err(error!("`{expr}` is not a term").hint(hint).at(expr.span));
            }
            Node::Name(name) if name == "." => {
                self.others.clone().into_iter().map(|name| self.variable(Expr::name(name))).collect()
            }
            Node::Brackets(inner) | Node::Unary(Op::Add, inner) => self.terms(inner, adding)?,
            Node::Unary(Op::Subtract, inner) => self.terms(inner, !adding).map(|_| Terms::new())?,
            Node::Binary(Op::Power, base, power) => self.power(base, power, adding)?,
            Node::Binary(
                op @ (Op::Add | Op::Subtract | Op::Colon | Op::Multiply | Op::Divide | Op::In),
                left,
                right,
            ) => {
                let left = self.terms(left, adding)?;
                combine(*op, left, self.terms(right, adding != (*op == Op::Subtract))?)?
            }
            _ => {
                let own = self.variable(expr.clone());
                Terms::from([by_factor(expr).iter().fold(own, |own, by| own.times(&self.variable(by.bare().clone())))])
            }
        })
    }

    fn power(&mut self, base: &Expr, power: &Expr, adding: bool) -> Result<Terms> {
        let terms = self.terms(base, adding)?;
        let degree = match power.bare().node {
            // R reads x^2 as x, without a word.
            Node::Number(degree)
                if degree >= 1.0 && degree.fract() == 0.0 && base.bare().as_name().is_none_or(|name| name == ".") =>
            {
                degree
            }
            _ => {
                let error = error!("in a formula, `^` crosses terms, as in (a + b)^2").at(base.span.to(power.span));
                return Err(error.hint(format!("for a power, write I({base}^{power})")));
            }
        };
        // Offsets, smooths and random terms cross nothing, so that `.^2` suits any model.
        let stands_alone = |term: &Term| {
            term.0
                .iter()
                .map(|&index| &self.variables[index])
                .any(|v| is_random(v) || is_smooth(v) || v.as_call("offset").is_some())
        };
        let (alone, terms): (Terms, Terms) = terms.into_iter().partition(stands_alone);
        let crossed =
            (1..(degree as usize).min(terms.len())).try_fold(terms.clone(), |crossed, _| products(&terms, &crossed))?;
        Ok(crossed.into_iter().chain(alone).collect())
    }
}

fn combine(op: Op, mut left: Terms, right: Terms) -> Result<Terms> {
    let whole = |terms: &Terms| Terms::from([terms.iter().fold(Term(Vec::new()), |whole, term| whole.times(term))]);
    match op {
        Op::Add => left.extend(right),
        Op::Subtract => left.retain(|term| !right.contains(term)),
        Op::Colon => left = products(&left, &right)?,
        Op::In => left = products(&left, &whole(&right))?,
        Op::Divide => left.extend(products(&whole(&left), &right)?),
        _ => {
            let crossed = products(&left, &right)?;
            left.extend(right.into_iter().chain(crossed));
        }
    }
    Ok(left)
}

fn products(left: &Terms, right: &Terms) -> Result<Terms> {
    let mut products = Terms::new();
    for term in left {
        products.extend(right.iter().map(|other| term.times(other)));
        if products.len() > MOST_TERMS {
            bail!("the formula expands to more than {MOST_TERMS} terms");
        }
    }
    Ok(products)
}

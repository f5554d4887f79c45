//! The roles that columns have been given, the fit that they spell, and whether that fit is quick enough to be live.

use std::collections::{HashMap, HashSet};

use crate::data::{Dataset, Rows, Values};
use crate::error::counted;
use crate::lang::{Arg, Expr, Node, Op};
use crate::model::Model;

/// Multiplications: about two seconds' worth.
const MOST_LIVE_WORK: f64 = 3e10;
/// What a row costs before any predictor, in multiplications.
const ROW_WORK: f64 = 2e3;
/// Distinct numbers are counted no further, since no model has room for so many levels.
const MOST_LEVELS: usize = crate::design::MOST_COLUMNS;

#[derive(Clone, Default)]
pub struct Roles {
    response: Option<Expr>,
    terms: Vec<Term>,
    /// The verb and further arguments of the model that the roles were taken from.
    verb: Option<&'static str>,
    options: Vec<Arg>,
}

#[derive(Clone)]
struct Term {
    expr: Expr,
    is_crossed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Response,
    Predictor,
    Interaction,
}

impl Roles {
    pub fn of(model: &Model) -> Roles {
        let response = model.spec.formula.as_formula().and_then(|(left, _)| left.cloned());
        let terms = model.design().into_iter().flat_map(|design| {
            let formula = &design.formula;
            let offsets = formula.offsets.iter().map(|offset| Expr::call("offset", [offset.clone()]));
            let terms = formula.terms.iter().map(|term| formula.term_expr(term)).chain(offsets);
            terms.chain((!formula.intercept).then(|| Expr::number(0.0)))
        });
        let terms = terms.map(|expr| Term { expr: expr.detached(), is_crossed: false }).collect();
        Roles { response, terms, verb: Some(model.spec.kind.verb()), options: model.spec.options() }
    }

    /// For each column that has a role: that role, and how the formula writes the column.
    pub fn by_column(&self) -> HashMap<&str, (Role, &Expr)> {
        let mut roles = HashMap::new();
        for term in &self.terms {
            for name in term.expr.names() {
                let entry = roles.entry(name).or_insert((Role::Predictor, &term.expr));
                if term.is_crossed || is_product(&term.expr) {
                    entry.0 = Role::Interaction;
                }
            }
        }
        if let Some(response) = &self.response {
            roles.extend(response.names().into_iter().map(|name| (name, (Role::Response, response))));
        }
        roles
    }

    pub fn role(&self, column: &str) -> Option<Role> {
        self.by_column().get(column).map(|(role, _)| *role)
    }

    /// How the formula writes a column on its own.
    pub fn written(&self, column: &str) -> Expr {
        let mut exprs = self.response.iter().chain(self.terms.iter().map(|term| &term.expr));
        let own = exprs.find(|expr| expr.names() == [column] && expr.as_call("offset").is_none());
        own.cloned().unwrap_or_else(|| Expr::name(column))
    }

    /// Gives a column a role, or takes it away if it has it already.
    pub fn toggle(&mut self, column: &str, role: Role) {
        let (old, expr) = (self.role(column), self.written(column));
        match (old, role) {
            (Some(Role::Interaction), Role::Interaction) => {
                self.terms.retain(|term| !(is_product(&term.expr) && uses(&term.expr, column)));
                self.cross(column, false);
            }
            (Some(Role::Predictor), Role::Interaction) => self.cross(column, true),
            (Some(Role::Response), Role::Response) => self.response = None,
            (Some(Role::Predictor | Role::Interaction), Role::Predictor) => self.retain(|name| name != column),
            _ => {
                self.retain(|name| name != column);
                match role {
                    Role::Response => self.response = Some(expr),
                    _ => self.terms.push(Term { expr, is_crossed: role == Role::Interaction }),
                }
            }
        }
    }

    fn cross(&mut self, column: &str, is_crossed: bool) {
        self.terms.iter_mut().filter(|term| uses(&term.expr, column)).for_each(|term| term.is_crossed = is_crossed);
    }

    /// Writes a column another way. One without a role becomes a predictor.
    pub fn transform(&mut self, column: &str, new: Expr) {
        if self.role(column).is_none() {
            self.toggle(column, Role::Predictor);
        }
        let old = self.written(column);
        let exprs = self.response.iter_mut().chain(self.terms.iter_mut().map(|term| &mut term.expr));
        for expr in exprs.filter(|expr| **expr == old || is_product(expr)) {
            *expr = expr.replace(&|part| (*part == old).then(|| new.clone()));
        }
    }

    pub fn without(mut self, term: &Expr) -> Roles {
        self.terms.retain(|known| known.expr != *term);
        self
    }

    /// Forgets whatever uses a name that does not pass `keep`.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let passes = |expr: &Expr| expr.names().into_iter().all(&keep);
        self.response.take_if(|response| !passes(response));
        self.terms.retain(|term| passes(&term.expr));
    }

    /// Crossed columns are multiplied with each other; one alone is multiplied with all the other predictors.
    pub fn formula(&self) -> Option<Expr> {
        let exprs =
            |crossed| self.terms.iter().filter(move |term| term.is_crossed == crossed).map(|term| term.expr.clone());
        let join = |op, exprs: Vec<Expr>| exprs.into_iter().reduce(|left, right| Expr::binary(op, left, right));
        let (mut crossed, mut added): (Vec<Expr>, Vec<Expr>) = (exprs(true).collect(), exprs(false).collect());
        if crossed.len() == 1 {
            let is_predictor = |expr: &mut Expr| !expr.names().is_empty() && expr.as_call("offset").is_none();
            crossed.splice(0..0, join(Op::Add, added.extract_if(.., is_predictor).collect()));
        }
        added.extend(join(Op::Multiply, crossed));
        Some(Expr::binary(Op::Tilde, self.response.clone()?, join(Op::Add, added).unwrap_or(Expr::number(1.0))))
    }

    /// The fit, once there is a response.
    pub fn call(&self) -> Option<Expr> {
        let args = std::iter::once(self.formula()?.into()).chain(self.options.iter().cloned());
        Some(Expr::call(self.verb.unwrap_or("lm"), args))
    }

    /// Why the fit should wait to be asked for. It reads whole columns, so it is for a worker.
    pub fn reason_to_wait(&self, data: &Dataset) -> Option<String> {
        let mut widths: [Vec<f64>; 2] = Default::default();
        for term in &self.terms {
            let levels = levels(&term.expr, data);
            if let Some(levels) =
                levels.filter(|&levels| levels > 2 && (2 * levels > data.rows() || levels > MOST_LEVELS))
            {
                let levels = if levels > MOST_LEVELS { format!("over {MOST_LEVELS}") } else { levels.to_string() };
                let rows = counted(data.rows(), "row");
                return Some(format!("{} has {levels} levels in {rows}, and each would get a coefficient.", term.expr));
            }
            widths[usize::from(term.is_crossed)].push(levels.map_or(1.0, |levels| levels.max(2) as f64 - 1.0));
        }
        let total = |size: fn(&f64) -> f64| {
            let added = 1.0 + widths[0].iter().map(size).sum::<f64>();
            let crossed: f64 = widths[1].iter().map(|width| 1.0 + size(width)).product();
            if widths[1].len() == 1 { added * crossed } else { added + crossed - 1.0 }
        };
        // A factor fills one cell of a row, however many columns it has.
        let (cells, columns) = (total(|_| 1.0), total(|width| *width));
        let work = data.rows() as f64 * (ROW_WORK + cells.powi(2)) + columns.powi(3);
        let size = format!("about {columns:.0} coefficients on {}", counted(data.rows(), "row"));
        (work > MOST_LIVE_WORK).then(|| format!("A fit of {size} would take seconds."))
    }
}

fn uses(expr: &Expr, column: &str) -> bool {
    expr.any(&|part| part.as_name() == Some(column))
}

fn is_product(expr: &Expr) -> bool {
    matches!(expr.node, Node::Binary(Op::Colon, ..))
}

/// How many levels a term has, if it is a factor of one column.
fn levels(term: &Expr, data: &Dataset) -> Option<usize> {
    let [name] = term.names()[..] else { return None };
    match &data.find(name)?.values {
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

//! The random terms of a formula, written as lme4 has them (Bates, Maechler, Bolker and Walker 2015, JSS 67, table 2).

use super::Formula;
use crate::data::eval::Scope;
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};

/// Effects that differ from group to group, and are correlated within one.
pub struct RandomTerm {
    pub effects: Formula,
    /// The grouping variables: a group is a combination of their values.
    pub keys: Vec<Expr>,
}

impl Formula {
    /// The random terms, with `a/b` spelled out as `a` and `b:a`, and `||` as a term for each effect.
    pub fn random_terms(&self, scope: &Scope) -> Result<Vec<RandomTerm>> {
        let mut terms = Vec::new();
        for written in &self.random {
            let Node::Binary(bar, left, right) = &written.node else { continue };
            let all = Formula::new(&Node::Unary(Op::Tilde, left.clone()).into(), scope)?;
            if !all.random.is_empty() || !all.offsets.is_empty() || (all.terms.is_empty() && !all.intercept) {
                let error = error!("`{written}` is not a random term");
                return Err(error.hint("write it as (1 | group) or (1 + x | group)").at(written.span));
            }
            if let Some(smooth) = all.variables.iter().find(|variable| super::is_smooth(variable)) {
                let error = error!("no fit combines a random term with a smooth inside it, such as `{smooth}`");
                return Err(error.hint("for a curve in each group, write s(x, by = group)").at(smooth.span));
            }
            let alone = |terms, intercept| Formula { terms, intercept, ..all.clone() }.compact();
            let parts: Vec<Formula> = if *bar == Op::Or {
                vec![all.clone()]
            } else {
                let slopes = all.terms.iter().map(|term| alone(vec![term.clone()], false));
                all.intercept.then(|| alone(Vec::new(), true)).into_iter().chain(slopes).collect()
            };
            for keys in groupings(right)? {
                terms.extend(parts.iter().map(|effects| RandomTerm { effects: effects.clone(), keys: keys.clone() }));
            }
        }
        Ok(terms)
    }
}

/// The keys of each grouping, the outermost first.
fn groupings(expr: &Expr) -> Result<Vec<Vec<Expr>>> {
    let innermost = |all: &[Vec<Expr>]| all.last().cloned().unwrap_or_default();
    Ok(match &expr.bare().node {
        Node::Binary(Op::Colon, a, b) => vec![[innermost(&groupings(a)?), innermost(&groupings(b)?)].concat()],
        Node::Binary(Op::Divide, outer, inner) => {
            let outer = groupings(outer)?;
            let within = groupings(inner)?.into_iter().map(|keys| [keys, innermost(&outer)].concat()).collect();
            [outer, within].concat()
        }
        Node::Name(_) | Node::Call(..) => vec![vec![expr.bare().clone()]],
        _ => {
            let error = error!("`{expr}` is not a grouping").at(expr.span);
            return Err(error.hint("nested groups are (1 | a/b), and crossed ones (1 | a) + (1 | b)"));
        }
    })
}

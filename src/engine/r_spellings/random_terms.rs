//! R's other ways to write random terms: the strata of `aov`, and the argument `random` of `lme`.

use super::fit_arguments::FitArguments;
use crate::data::eval::Scope;
use crate::data::{Column, Groups, Role, Values};
use crate::design::Formula;
use crate::error;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};

fn random_term(bar: Op, effects: Expr, groups: Expr) -> Expr {
    Node::Brackets(Expr::binary(bar, effects, groups).into()).into()
}

/// The formula with a random intercept for each stratum of `Error()`, and whether it has any. A stratum with one row in
/// each cell is the residual.
pub fn error_strata(formula: &Expr, scope: &Scope) -> Result<(Expr, bool)> {
    let misplaced = || error!("`Error` stands alone, as in y ~ a * b + Error(block / a)").at(formula.span);
    let (left, right) = formula.as_formula().ok_or_else(misplaced)?;
    let (fixed, within) = without_error(right).ok_or_else(misplaced)?;
    let strata = Formula::new(&Expr::unary(Op::Tilde, within.clone()), scope)?;
    let read = |variable: &Expr| match scope.column(variable)? {
        Values::Number(_) | Values::Date(_) => {
            let error = error!("`{variable}` is a number, which R's Error() takes for a slope and not for groups");
            Err(error.hint(format!("write factor({variable})")).at(variable.span))
        }
        values => Ok(Column::new(variable.to_string(), values)),
    };
    let keys = strata.variables.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut terms = Vec::new();
    for stratum in &strata.terms {
        let own: Vec<Column> = stratum.0.iter().map(|&variable| keys[variable].clone()).collect();
        if Groups::new(&own, scope.rows(), scope.progress)?.len() < scope.rows() {
            terms.push(random_term(Op::Or, Expr::number(1.0), strata.term_expr(stratum)));
        }
    }
    let has_strata = !terms.is_empty();
    let fixed = fixed.unwrap_or_else(|| Expr::number(1.0));
    let right = terms.into_iter().fold(fixed, |sum, term| Expr::binary(Op::Add, sum, term));
    Ok((Expr::binary(Op::Tilde, left.ok_or_else(misplaced)?.clone(), right), has_strata))
}

/// What a sum of terms has beside `Error()`, and what is inside that.
fn without_error(sum: &Expr) -> Option<(Option<Expr>, &Expr)> {
    if let Some([within]) = sum.as_call("Error") {
        return Some((None, &within.value));
    }
    let Node::Binary(op @ (Op::Add | Op::Subtract), left, right) = &sum.node else { return None };
    if let (Op::Add, Some([within])) = (op, right.as_call("Error")) {
        return Some((Some(Expr::clone(left)), &within.value));
    }
    let (rest, within) = without_error(left)?;
    let rest = rest.or_else(|| (*op == Op::Subtract).then(|| Expr::number(1.0)));
    Some((Some(rest.map_or(Expr::clone(right), |rest| Expr::binary(*op, rest, Expr::clone(right)))), within))
}

/// The terms of `~ x | a/b`, or of `list(a = ~ 1, b = ~ x)`, in which each grouping lies within those before it.
pub fn lme_terms(random: &Expr, args: &FitArguments) -> Result<Vec<Expr>> {
    let alone = [random.clone().into()];
    let mut outer: Option<Expr> = None;
    let mut terms = Vec::new();
    for level in random.as_call("list").unwrap_or(&alone) {
        let (bar, formula) = covariance_class(&level.value)?;
        let (effects, groups) = match (formula.as_formula(), &level.name) {
            (Some((None, right)), None) if let Node::Binary(Op::Or, effects, groups) = &right.node => {
                (Expr::clone(effects), Expr::clone(groups))
            }
            (Some((None, right)), Some(name)) if !matches!(right.node, Node::Binary(Op::Or, ..)) => {
                (right.clone(), Expr::name(name))
            }
            (Some((None, right)), None)
                if random.as_call("list").is_none()
                    && let Some(groups) = args.on_data(|scope| Ok(declared_groups(scope)))? =>
            {
                (right.clone(), groups)
            }
            _ => {
                let error = error!("`random` must give effects and their groups").at(level.value.span);
                return Err(error.hint("write random = ~ x | group, or list(group = ~ x)"));
            }
        };
        if bar == Op::DoubleOr {
            args.on_data(|scope| require_one_column_each(&effects, scope))?;
        }
        let groups = match outer {
            Some(outer) => Expr::binary(Op::Colon, groups, outer),
            None => groups,
        };
        outer = Some(groups.clone());
        terms.push(random_term(bar, effects, groups));
    }
    Ok(terms)
}

/// The groups that the data has as a `groupedData` of nlme's.
fn declared_groups(scope: &Scope) -> Option<Expr> {
    let groups: Vec<&Column> = scope.data?.loaded().filter(|column| column.schema.role == Some(Role::Groups)).collect();
    if let [only] = groups[..] { Some(Expr::name(&only.name)) } else { None }
}

/// The bar that stands for one of nlme's classes of covariance matrix, and the formula inside the class.
fn covariance_class(level: &Expr) -> Result<(Op, &Expr)> {
    let Node::Call(class, args) = &level.node else { return Ok((Op::Or, level)) };
    match (class.as_str(), &args[..]) {
        ("pdSymm" | "pdLogChol" | "pdNatural", [formula]) => Ok((Op::Or, &formula.value)),
        ("pdDiag", [formula]) => Ok((Op::DoubleOr, &formula.value)),
        _ => Err(error!("yhat has no counterpart of `{level}` in `lme`")
            .hint("lmer has correlated effects, (x | g), and independent ones, (x || g)")
            .at(level.span)),
    }
}

/// `||` parts terms, where `pdDiag` parts their columns too.
fn require_one_column_each(effects: &Expr, scope: &Scope) -> Result<()> {
    for variable in Formula::new(&Expr::unary(Op::Tilde, effects.clone()), scope)?.variables {
        if !matches!(scope.column(&variable), Ok(Values::Number(_))) {
            let error = error!("yhat has no counterpart of `pdDiag` over `{variable}`, which is not a plain number");
            return Err(error.hint("give each of its columns a term of its own").at(variable.span));
        }
    }
    Ok(())
}

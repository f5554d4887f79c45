//! Assignments to parts of a dataset, such as `d$z <- d$x / 2`, and assignments inside a call.

use super::choices::{Positions, is_true, which};
use super::dplyr::assign;
use super::frame::{Frame, is_data, texts};
use super::rewrite::{Pasted, Rewrite};
use crate::data::{Dataset, Type, Values};
use crate::engine::declaration::Topic;
use crate::engine::object::Object;
use crate::error;
use crate::error::{Error, Result, counted};
use crate::lang::{ASSIGN, Arg, ELEMENT, Expr, INDEX, Node, Statement};

pub const REWRITES: &[Rewrite] = &[Rewrite { names: &[ASSIGN], rewrite: assignment }];

fn assignment(call: &Pasted) -> Result<Option<Expr>> {
    let [target, value] = call.expr.children()[..] else { return Ok(None) };
    if let Some(name) = target.as_name() {
        return inner(call, name, value).map(Some);
    }
    let whole = root(target);
    let name = whole.as_name().filter(|_| call.is_whole).ok_or_else(|| unknown(target))?;
    let frame = call.frame(whole)?;
    let data = call.dataset(&frame)?;
    let changed = Change { call, whole, frame, data: &data, value }.of(target)?;
    call.line.name.replace(Some(name.into()));
    call.gives(changed)
}

/// `summary(m <- lm(y ~ x))`, or an assignment in brackets, which R prints.
fn inner(call: &Pasted, name: &str, value: &Expr) -> Result<Expr> {
    if call.is_whole && call.line.name.borrow().is_none() {
        call.line.name.replace(Some(name.into()));
        return Ok(value.clone());
    }
    let expr = call.rewritten(value)?;
    if call.workspace.verbs.topic_of(&expr) != Some(Topic::Fitting) && !is_data(&expr, call.workspace) {
        let error = error!("only a model or a dataset can be named inside a call");
        return Err(error.hint("to compare with a negative number, write `< -`"));
    }
    call.run_before(Statement { name: Some(name.into()), expr });
    Ok(Expr::name(name))
}

/// What a target is a part of.
fn root(target: &Expr) -> &Expr {
    target.children().first().map_or(target, |whole| root(whole))
}

fn unknown(target: &Expr) -> Error {
    error!("yhat cannot assign to `{target}`").hint("mutate(z = x / 2) sets a column").at(target.span)
}

struct Change<'a> {
    call: &'a Pasted<'a>,
    /// The dataset, as the line writes it.
    whole: &'a Expr,
    frame: Frame,
    data: &'a Dataset,
    value: &'a Expr,
}

impl Change<'_> {
    fn of(&self, target: &Expr) -> Result<Frame> {
        if let Some(column) = self.column(target)? {
            return Ok(self.set(&column, self.plain(self.value)?));
        }
        let Node::Call(function, _) = &target.node else { return Err(unknown(target)) };
        match (function.as_str(), &target.children()[..]) {
            _ if self.is_names(target) => self.rename(self.data.names().map(String::from).collect()),
            (INDEX, [names, index]) if self.is_names(names) => {
                self.rename(self.call.indexed_columns(index, self.data)?)
            }
            (INDEX, [part, rows]) if let Some(column) = self.column(part)? => self.set_rows(&column, rows),
            (INDEX, [whole, rows, columns]) if *whole == self.whole && !columns.is_blank() => {
                match &self.call.indexed_columns(columns, self.data)?[..] {
                    [column] => self.set_rows(column, rows),
                    _ => Err(unknown(target)),
                }
            }
            ("levels", [part]) if let Some(column) = self.column(part)? => self.relabel(&column),
            _ => Err(unknown(target)),
        }
    }

    /// The column that a part is the whole of.
    fn column(&self, part: &Expr) -> Result<Option<String>> {
        let index = match (&part.node, &part.children()[..]) {
            (Node::Member(whole, name), _) if **whole == *self.whole => return Ok(Some(name.clone())),
            (Node::Call(name, _), [whole, index])
                if [INDEX, ELEMENT].contains(&name.as_str()) && *whole == self.whole =>
            {
                *index
            }
            (Node::Call(name, _), [whole, rows, index]) if name == INDEX && *whole == self.whole && rows.is_blank() => {
                *index
            }
            _ => return Ok(None),
        };
        Ok(<[String; 1]>::try_from(self.call.indexed_columns(index, self.data)?).ok().map(|[only]| only))
    }

    fn is_names(&self, part: &Expr) -> bool {
        matches!(part.as_call("names").or(part.as_call("colnames")), Some([only]) if only.value == *self.whole)
    }

    fn plain(&self, part: &Expr) -> Result<Expr> {
        self.call.unqualified(&part.replace(&|part| self.fitted(part)), self.whole, self.data)
    }

    /// `fitted(m)`, if a part is a `predict(m)` that gives the same in R.
    fn fitted(&self, part: &Expr) -> Option<Expr> {
        let [model, options @ ..] = part.as_call("predict")? else { return None };
        let Object::Model(fit) = &self.call.workspace.get(model.value.as_name()?)?.object else { return None };
        let is_response = match options {
            [] => ["lm", "lmer", "nls"].contains(&fit.spec.parts.verb()),
            options => options == [Arg::named("type", Expr::text("response"))],
        };
        is_response.then(|| Expr { span: part.span, ..Expr::call("fitted", [model.value.clone()]) })
    }

    fn set(&self, column: &str, value: Expr) -> Frame {
        assign(self.frame.clone(), &[Arg::named(column, value)], None)
    }

    /// `d$x[d$x < 0] <- NA`, or `d$x[rows] <- d$y[rows]`.
    fn set_rows(&self, column: &str, rows: &Expr) -> Result<Frame> {
        let plain = self.plain(rows)?;
        let condition = match (which(&plain), self.call.constant(rows)) {
            (Some(condition), _) => condition,
            (_, Some(Values::Number(numbers))) => {
                Positions::new(&numbers, self.data.rows(), "rows", rows)?.condition("row_number", |at| at + 1)
            }
            _ => is_true(plain),
        };
        let in_those_rows = |part: &Expr| match part.as_call(INDEX) {
            Some([column, index]) if index.value == *rows => Some(column.value.clone()),
            _ => None,
        };
        let is_single = |part: &Expr| self.call.constant(part).is_some_and(|values| values.len() == 1);
        let value = match is_single(self.value) {
            true => self.plain(self.value)?,
            false if self.is_by_row(self.value, &in_those_rows) => self.plain(&self.value.replace(&in_those_rows))?,
            false => {
                return Err(error!("these rows take one value, or other columns in the same rows").at(self.value.span));
            }
        };
        let old = self.data.columns.iter().find(|old| old.name() == column);
        let chosen = Expr::call("ifelse", [condition, value, old.map_or(Node::Missing.into(), |_| Expr::name(column))]);
        Ok(match old.filter(|old| old.kind() == Type::Factor) {
            Some(_) => {
                self.set(column, Expr::call("factor", [chosen.into(), Arg::named("levels", self.levels(column)?)]))
            }
            None => self.set(column, chosen),
        })
    }

    /// Whether a value is arithmetic on single values and on the parts for which `column` has an answer.
    fn is_by_row(&self, value: &Expr, column: &impl Fn(&Expr) -> Option<Expr>) -> bool {
        match &value.node {
            _ if column(value).is_some() => true,
            Node::Binary(..) | Node::Unary(..) | Node::Brackets(_) => {
                value.children().into_iter().all(|part| self.is_by_row(part, column))
            }
            _ => {
                !value.any(&|part| column(part).is_some()) && self.call.constant(value).is_some_and(|it| it.len() == 1)
            }
        }
    }

    fn levels(&self, column: &str) -> Result<Expr> {
        match &self.data.column(column, self.call.line.progress)?.values {
            Values::Factor(labels) => Ok(texts(labels.levels.iter().map(String::as_str))),
            _ => {
                Err(error!("`{column}` is not a factor")
                    .hint(format!("mutate({column} = factor({column})) makes it one")))
            }
        }
    }

    fn relabel(&self, column: &str) -> Result<Frame> {
        let options = [Arg::named("levels", self.levels(column)?), Arg::named("labels", self.value.clone())];
        Ok(self.set(column, Expr::call("factor", [Expr::name(column).into()].into_iter().chain(options))))
    }

    fn rename(&self, old: Vec<String>) -> Result<Frame> {
        let new = match self.call.constant(self.value) {
            Some(new @ Values::Text(_)) if new.len() == old.len() && new.count_missing() == 0 => new,
            _ => return Err(error!("`{}` should give {}", self.value, counted(old.len(), "name")).at(self.value.span)),
        };
        let pairs = old.iter().enumerate().filter_map(|(at, old)| Some((new.text(at)?, old)));
        let changes: Vec<Arg> =
            pairs.filter(|(new, old)| new != *old).map(|(new, old)| Arg::named(&new, Expr::name(old))).collect();
        Ok(if changes.is_empty() { self.frame.clone() } else { self.frame.then("rename", changes) })
    }
}

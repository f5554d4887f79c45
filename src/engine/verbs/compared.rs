//! What a classical test is given: samples or a table of counts, in any of the ways that R takes them.

use std::sync::Arc;

use crate::analysis::classical::{Contingency, Grouped, Margin, Sample, Samples};
use crate::analysis::explore::{Counted, Variable};
use crate::data::eval::Call;
use crate::data::{Column, Dataset, Groups, Values, reshape};
use crate::design::Formula;
use crate::engine::args::Args;
use crate::error;
use crate::error::Result;
use crate::lang::Expr;

/// The first two arguments of a test, and the rows on which they are evaluated.
pub struct Compared<'a> {
    args: &'a Args<'a>,
    pub x: &'a Expr,
    pub y: Option<&'a Expr>,
    /// The data before `subset`. Values that are typed out need none.
    pub source: Option<Arc<Dataset>>,
    data: Option<Arc<Dataset>>,
}

/// The columns that a table is made from, and the column of its frequencies.
pub type Classification<'a> = (Vec<&'a Expr>, Option<&'a Expr>);

impl<'a> Compared<'a> {
    /// `second` names the parameter after `x`. After a formula it is the data, as in R.
    pub fn new(args: &'a Args<'a>, second: &str) -> Result<Self> {
        let x = args.expr("x")?.bare();
        let tabulated = x.as_call("xtabs").map(|_| Call::new(x, &["formula", "data"])).transpose()?;
        let (x, y) = match tabulated {
            Some(call) => (call.required("formula")?, call.get("data")),
            None => (x, args.get(second)),
        };
        let (source, y) = match y {
            Some(data) if x.as_formula().is_some() => (Some(args.dataset_of(data)?), None),
            _ if args.get("data").is_none() && args.workspace.data().is_none() => (None, y),
            _ => (Some(args.data()?), y),
        };
        let data = match (&source, args.get("subset")) {
            (Some(data), Some(subset)) => {
                Some(args.on(Some(data), |scope| reshape::filter(data, subset, scope))?.shared())
            }
            (None, Some(_)) => Some(args.data()?),
            _ => source.clone(),
        };
        Ok(Compared { args, x, y, source, data })
    }

    /// Values of any length, under their name.
    fn column(&self, expr: &Expr) -> Result<Column> {
        self.args.on(self.data.as_deref(), |scope| match expr.as_name().and_then(|name| scope.column_named(name)) {
            Some(_) => reshape::named_values(expr, scope),
            None => Ok(Column::new(expr.to_string(), scope.eval(expr)?)),
        })
    }

    fn variable(&self, expr: &Expr) -> Result<Variable> {
        let column = self.column(expr)?;
        let numbers = self.args.on(self.data.as_deref(), |scope| scope.require_numbers(expr, &column.values))?;
        let Some(position) = numbers.iter().position(|value| value.is_infinite()) else {
            return Ok((column.name, numbers));
        };
        let data = self.data.as_ref().filter(|data| data.rows() == numbers.len());
        Err(error!("`{expr}` is infinite in row {}", data.map_or(position + 1, |data| data.row_number(position)))
            .at(expr.span))
    }

    fn groups(&self, keys: &[&Expr], rows: usize) -> Result<Groups> {
        let key = |expr: &&Expr| match self.column(expr)? {
            key if key.values.len() == rows => Ok(key),
            key => Err(error!("`{expr}` has {} values, and the response has {rows}", key.values.len()).at(expr.span)),
        };
        Groups::new(&keys.iter().map(key).collect::<Result<Vec<_>>>()?, rows, self.args.progress)
    }

    /// The response and the grouping variables of `y ~ g`, which `y ~ 1` has none of.
    pub fn formula(&self) -> Result<Option<(Expr, Vec<Expr>)>> {
        let Some((response, _)) = self.x.as_formula() else { return Ok(None) };
        let response =
            response.ok_or_else(|| error!("the formula has no response").hint("write it as y ~ g").at(self.x.span))?;
        let formula = self.args.on(self.data.as_deref(), |scope| Formula::new(self.x, scope))?;
        if formula.terms.len() > 1 || !formula.random.is_empty() {
            let error = error!("this test takes one grouping, and adjusts for nothing else");
            return Err(error.hint("a:b compares the combinations, and lm() takes several terms").at(self.x.span));
        }
        Ok(Some((response.clone(), formula.variables)))
    }

    /// Runs a test of `y ~ g`, or of `x` split by the second argument.
    pub fn grouped<T>(&self, test: impl FnOnce(&Grouped) -> Result<T>) -> Result<T> {
        let (response, keys) = self.formula()?.unwrap_or_else(|| (self.x.clone(), Vec::from_iter(self.y.cloned())));
        if keys.is_empty() {
            return Err(error!("the test needs a grouping, as in y ~ g").at(self.x.span));
        }
        let response = self.variable(&response)?;
        test(&Grouped { response: &response, groups: &self.groups(&Vec::from_iter(&keys), response.1.len())? })
    }

    pub fn samples(&self) -> Result<Samples> {
        let id = self.args.get("id");
        let paired = self.args.flag("paired")?;
        let formula = self.formula()?;
        let is_grouped = formula.as_ref().is_some_and(|(_, keys)| !keys.is_empty());
        if let Some(id) = id.filter(|_| !is_grouped || paired == Some(false)) {
            return Err(error!("`id` tells the pairs of a paired test of y ~ g").at(id.span));
        }
        if is_grouped {
            return self.grouped(|grouped| match id {
                Some(id) => grouped.paired(Some(&self.groups(&id.items(), grouped.response.1.len())?)),
                None if paired == Some(true) => grouped.paired(None),
                None => grouped.independent(),
            });
        }
        let sample = |expr: &Expr| self.variable(expr).map(|(name, values)| Sample { name, values: values.to_vec() });
        let x = formula.as_ref().map_or(self.x, |(response, _)| response);
        let second = |y: &Expr| sample(y).map_err(|error| error.or_hint(format!("to compare groups, write {x} ~ {y}")));
        match (x.as_call("Pair"), self.y, paired == Some(true)) {
            (Some([x, y]), None, _) => Samples::paired(sample(&x.value)?, sample(&y.value)?),
            (_, Some(y), true) => Samples::paired(sample(x)?, second(y)?),
            (_, None, true) => Err(error!("a paired test needs two samples").at(x.span)),
            (_, y, false) => Ok(Samples::independent(sample(x)?, y.map(second).transpose()?)),
        }
    }

    /// The columns of `a, b`, `table(a, b)`, `~ a + b` or `n ~ a + b`.
    pub fn classification(&self) -> Option<Classification<'a>> {
        match (self.x.as_formula(), self.x.as_call("table").or(self.x.as_call("count")), self.y) {
            (Some((frequency, right)), ..) => Some((right.summands(), frequency)),
            (_, Some(columns), None) if columns.iter().all(|column| column.name.is_none()) => {
                Some((columns.iter().map(|column| &column.value).collect(), None))
            }
            (_, _, Some(y)) => Some((vec![self.x, y], None)),
            _ => None,
        }
    }

    pub fn contingency(&self) -> Result<Contingency> {
        let Compared { args, x, .. } = *self;
        if let Some((keys, frequency)) = self.classification() {
            if !(1..=2).contains(&keys.len()) {
                return Err(error!("a table to test has one column or two, not {}", keys.len()).at(x.span));
            }
            if let (Some(left), [right]) = (frequency, &keys[..]) {
                let hint =
                    format!("to cross them write {left}, {right}; to test counts by their levels, write {left} alone");
                return Err(error!("`{x}` could be two classifications, or counts and their levels")
                    .hint(hint)
                    .at(x.span));
            }
            let columns = keys.into_iter().map(|key| self.column(key)).collect::<Result<Vec<_>>>()?;
            let frequency = frequency.map(|expr| self.variable(expr)).transpose()?.map(|(_, counts)| counts);
            if frequency.as_ref().is_some_and(|counts| counts.len() != columns[0].values.len()) {
                return Err(error!("the counts and their levels differ in length").at(x.span));
            }
            return Contingency::of_columns(&columns, frequency.as_ref().map(|counts| &counts[..]), args.progress);
        }
        let is_column = |name: &&str| self.data.as_ref().is_some_and(|data| data.find(name).is_some());
        let stored = x.as_name().filter(|name| !is_column(name)).and_then(|name| args.workspace.get(name));
        let counted = match stored {
            Some(item) => item.report.result::<Counted>(),
            None => x.as_call("count").map(|_| args.item("x")).transpose()?.and_then(|item| item.report.result()),
        };
        if let Some(counted) = counted {
            return Contingency::of_columns(&counted.0, None, args.progress);
        }
        if let Some(rows) = self.matrix()? {
            let across = Some(Margin::numbered("column", rows.first().map_or(0, Vec::len)));
            return Contingency::of_counts(Margin::numbered("row", rows.len()), across, &rows.concat());
        }
        match self.column(x)? {
            Column { values: Values::Number(counts), .. } => {
                let name = if x.as_name().is_some() { format!("{x} row") } else { "class".into() };
                Contingency::of_counts(Margin::numbered(&name, counts.len()), None, &counts)
            }
            labels => Contingency::of_columns(&[labels], None, args.progress),
        }
        .map_err(|error| error.at(x.span))
    }

    /// The rows of counts that are written with `matrix`, `rbind` or `cbind`.
    fn matrix(&self) -> Result<Option<Vec<Vec<f64>>>> {
        let x = self.x;
        let numbers = |expr: &Expr| self.variable(expr).map(|(_, values)| values.to_vec());
        let (lines, are_rows): (Vec<Vec<f64>>, bool) = if x.as_call("matrix").is_some() {
            let call = Call::new(x, &["data", "nrow", "ncol", "byrow", "dimnames"])?;
            let counts = numbers(call.required("data")?)?;
            let size = |param: &str| call.optional(param, |expr| self.args.on(None, |scope| scope.number(expr)));
            let by_row = call.optional("byrow", |expr| self.args.on(None, |scope| scope.flag(expr)))? == Some(true);
            let total = counts.len() as f64;
            let rows = size("nrow")?.unwrap_or(total / size("ncol")?.unwrap_or(1.0));
            let columns = size("ncol")?.unwrap_or(total / rows);
            if rows * columns != total || [rows, columns].iter().any(|size| *size < 1.0 || size.fract() != 0.0) {
                return Err(error!("{total} counts do not fill a matrix of this shape").at(x.span));
            }
            (counts.chunks(if by_row { columns } else { rows } as usize).map(<[f64]>::to_vec).collect(), by_row)
        } else if let Some(parts) = x.as_call("rbind").or(x.as_call("cbind")) {
            (parts.iter().map(|part| numbers(&part.value)).collect::<Result<_>>()?, x.as_call("rbind").is_some())
        } else {
            return Ok(None);
        };
        let length = lines.first().map_or(0, Vec::len);
        if lines.iter().any(|line| line.len() != length) {
            return Err(error!("the parts of the table differ in length").at(x.span));
        }
        Ok(Some(if are_rows {
            lines
        } else {
            (0..length).map(|i| lines.iter().map(|line| line[i]).collect()).collect()
        }))
    }
}

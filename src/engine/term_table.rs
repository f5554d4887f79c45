//! Numbers with a row for each term, as `coef` and `confint` give them, and arithmetic that keeps the terms' names.

use std::sync::Arc;

use crate::analysis::overview::long_table;
use crate::data::Values;
use crate::data::eval::Scope;
use crate::error::Result;
use crate::lang::{Expr, Node, Op};
use crate::report::{Cells, Field, Note, Report, Stat};

/// The functions that work on each value alone.
const ELEMENTWISE: [&str; 15] = [
    "abs", "exp", "expm1", "log", "log10", "log1p", "log2", "plogis", "pnorm", "qlogis", "qnorm", "round", "sign",
    "signif", "sqrt",
];

pub struct TermTable {
    /// `values` or `intervals`.
    name: &'static str,
    terms: Field,
    columns: Vec<Field>,
    notes: Vec<Note>,
}

impl TermTable {
    pub fn of_values(terms: &[String], values: Vec<f64>) -> TermTable {
        let columns = vec![Field::numbers("value", values)];
        TermTable { name: "values", terms: Field::texts("term", terms), columns, notes: Vec::new() }
    }

    /// The table of a report that this type or `confint` made.
    pub fn of(report: &Report) -> Option<TermTable> {
        let table = report.tables.first().filter(|table| matches!(table.name, "values" | "intervals"))?;
        let fields = table.in_full(&Default::default()).ok()?;
        let (terms, columns) = fields.split_first().filter(|(first, _)| first.name == "term")?;
        let notes = report.notes.iter().filter(|note| note.warns).cloned().collect();
        Some(TermTable { name: table.name, terms: terms.clone(), columns: columns.to_vec(), notes })
    }

    /// Evaluates `expr` for each column of the tables that `table_of` finds among its operands. None if there is no
    /// such table, or if their terms differ.
    pub fn evaluate(
        expr: &Expr,
        table_of: impl Fn(&Expr) -> Result<Option<TermTable>>,
        scope: &Scope,
    ) -> Result<Option<TermTable>> {
        let mut tables = Vec::new();
        for operand in operands(expr) {
            tables.extend(table_of(operand)?.map(|table| (operand, table)));
        }
        let Some((_, widest)) = tables.iter().max_by_key(|(_, table)| table.columns.len()) else { return Ok(None) };
        if tables.iter().any(|(_, table)| !table.has_terms_of(widest)) {
            return Ok(None);
        }
        let mut columns = Vec::new();
        for (index, column) in widest.columns.iter().enumerate() {
            let literal = |part: &Expr| {
                let (_, table) = tables.iter().find(|(operand, _)| std::ptr::eq(*operand, part))?;
                let cells = &table.columns[index.min(table.columns.len() - 1)].cells;
                Some(Expr::call("c", (0..cells.len()).map(|row| Expr::number(cells.get(row).number()))))
            };
            let values = scope.eval(&expr.replace(&literal))?;
            if values.len() != column.cells.len() {
                return Ok(None);
            }
            values.as_numbers().map_or(Ok(()), |numbers| scope.require_defined(expr, numbers))?;
            // Under the name `estimate` the interval would be drawn against zero, which says nothing of a ratio.
            let name = if index == 0 { "value" } else { &column.name };
            columns.push(Field { name: name.into(), cells: values.cells(), ..column.clone() });
        }
        let mut table = TermTable { name: widest.name, terms: widest.terms.clone(), columns, notes: Vec::new() };
        table.order_limits();
        table.notes = tables.into_iter().flat_map(|(_, operand)| operand.notes).collect();
        Ok(Some(table))
    }

    fn has_terms_of(&self, other: &TermTable) -> bool {
        let (own, other) = (&self.terms.cells, &other.terms.cells);
        own.len() == other.len() && (0..own.len()).all(|row| own.get(row) == other.get(row))
    }

    /// A falling function, as in `exp(-confint(m))`, makes the lower limit the upper.
    fn order_limits(&mut self) {
        if let [_, low, high] = &mut self.columns[..]
            && let (Cells::Numbers(low), Cells::Numbers(high)) = (&mut low.cells, &mut high.cells)
        {
            let pairs = Arc::make_mut(low).iter_mut().zip(Arc::make_mut(high));
            pairs.filter(|(low, high)| low > high).for_each(|(low, high)| std::mem::swap(low, high));
        }
    }

    /// The values, if there is one for each term.
    pub fn values(&self) -> Option<Values> {
        if let [only] = &self.columns[..] { Some((&only.cells).into()) } else { None }
    }

    pub fn report(self) -> Report {
        let single = self.values().filter(|values| values.len() == 1);
        let (table, excerpt) = long_table(self.name, [vec![self.terms], self.columns].concat());
        let stat = single.map(|value| Stat::unlabelled("value", value.cell(0)));
        Report::default().table(table).stats(stat).notes(self.notes).notes(excerpt)
    }
}

/// What is left of `expr` without its arithmetic.
fn operands(expr: &Expr) -> Vec<&Expr> {
    let is_elementwise = match &expr.node {
        Node::Call(function, _) => ELEMENTWISE.contains(&function.as_str()),
        Node::Unary(op, _) | Node::Binary(op, ..) => !matches!(op, Op::Tilde | Op::Colon | Op::In),
        node => matches!(node, Node::Brackets(_)),
    };
    if is_elementwise { expr.children().into_iter().flat_map(operands).collect() } else { vec![expr] }
}

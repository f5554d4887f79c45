//! Cuts a report down to what `export` was asked for: a table, its columns, its digits and its caption.

use std::sync::Arc;

use rayon::prelude::*;

use super::args::Args;
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;
use crate::report::{Cell, Cells, Field, Format, Priority, Report, Style, Table};

/// A double has no more to show.
const MOST_DIGITS: usize = 15;

/// Where the format writes `every_digit` that it is given, `digits` rounds the numbers themselves.
pub fn apply_options(args: &Args, mut report: Report, every_digit: bool) -> Result<Report> {
    let name = args.text("table")?;
    let columns = args.get("columns");
    if name.is_some() || columns.is_some() {
        report = one_table(report, name.as_deref(), columns, args.progress)?;
    }
    if let Some(digits) = args.count_between("digits", 0, MOST_DIGITS)? {
        let rounding = Rounding { decimals: digits as u8, changes_values: every_digit };
        report = report.in_full(args.progress)?;
        for table in &mut report.tables {
            let round = |field| args.progress.check().map(|()| rounding.field(field));
            table.fields = table.in_full(args.progress)?.iter().map(round).collect::<Result<_>>()?;
            table.whole = None;
        }
        for stat in &mut report.stats {
            if let Cell::Number(value) = &mut stat.value {
                (*value, stat.format) = (rounding.value(*value, stat.format), rounding.format(stat.format));
            }
        }
    }
    if let Some(caption) = args.text("caption")? {
        (report.title, report.basis.summary) = (caption, String::new());
        report.tables.iter_mut().find(|table| table.is_shown()).into_iter().for_each(|table| table.title.clear());
    }
    Ok(report)
}

/// The report with only the table of this `name`, or only these `columns`, which people then see.
pub fn one_table(
    mut report: Report,
    name: Option<&str>,
    columns: Option<&Expr>,
    progress: &Progress,
) -> Result<Report> {
    let columns = columns.map(choices).transpose()?;
    let table = pick_table(&report, name, columns.as_deref().unwrap_or_default())?;
    let all = table.in_full(progress)?;
    let fields = match &columns {
        Some(columns) => pick_columns(all, columns)?,
        None if table.is_shown() => all.to_vec(),
        None => all.iter().map(shown).collect(),
    };
    report.tables = vec![Table { fields, whole: None, ..table.clone() }];
    report.notes.retain(|note| note.code != "excerpt");
    Ok(report)
}

/// A column by its name or its label, and the heading that it is to have.
struct Choice<'a> {
    column: &'a str,
    heading: Option<&'a str>,
    expr: &'a Expr,
}

impl Choice<'_> {
    fn among<'f>(&self, fields: &'f [Field]) -> Option<&'f Field> {
        let by_name = fields.iter().find(|field| field.name == self.column);
        by_name.or_else(|| fields.iter().find(|field| field.label == self.column))
    }
}

fn choices(list: &Expr) -> Result<Vec<Choice<'_>>> {
    fn choice<'a>(heading: Option<&'a str>, expr: &'a Expr) -> Result<Choice<'a>> {
        match &expr.node {
            Node::Name(column) | Node::Text(column) => Ok(Choice { column, heading, expr }),
            _ => Err(error!("`{expr}` is not the name of a column").hint("as in c(model, AIC = aic)").at(expr.span)),
        }
    }
    match list.as_call("c") {
        Some(items @ [_, ..]) => items.iter().map(|Arg { name, value }| choice(name.as_deref(), value)).collect(),
        _ => Ok(vec![choice(None, list)?]),
    }
}

/// The table of that name, or else the first that has all the columns.
fn pick_table<'a>(report: &'a Report, name: Option<&str>, columns: &[Choice]) -> Result<&'a Table> {
    let Some(name) = name else {
        let found = |table: &&Table| columns.iter().filter(|choice| choice.among(&table.fields).is_some()).count();
        return report.tables.iter().rev().max_by_key(found).ok_or_else(|| error!("this report has no table"));
    };
    report.table_named(name).ok_or_else(|| Error::unknown("table", name, report.tables.iter().map(|table| table.name)))
}

fn pick_columns(fields: &[Field], columns: &[Choice]) -> Result<Vec<Field>> {
    let mut picked: Vec<Field> = Vec::new();
    for choice in columns {
        let unknown = || Error::unknown("column", choice.column, fields.iter().map(|field| field.name.as_str()));
        let mut field = shown(choice.among(fields).ok_or_else(|| unknown().at(choice.expr.span))?);
        if let Some(heading) = choice.heading {
            (field.name, field.label) = (heading.into(), heading.into());
        }
        if picked.iter().any(|other| other.name == field.name) {
            return Err(error!("two columns would be called `{}`", field.name).at(choice.expr.span));
        }
        picked.push(field);
    }
    Ok(picked)
}

/// A field that was for programs may have no label.
fn shown(field: &Field) -> Field {
    let label = if field.label.is_empty() { &field.name } else { &field.label };
    Field { priority: Priority::Essential, label: label.clone(), ..field.clone() }
}

struct Rounding {
    decimals: u8,
    changes_values: bool,
}

impl Rounding {
    fn format(&self, old: Format) -> Format {
        if matches!(old, Format::Exact | Format::PValue) { old } else { Format::Decimals(self.decimals) }
    }

    fn value(&self, value: f64, format: Format) -> f64 {
        match self.format(format) {
            Format::Decimals(decimals) if self.changes_values => {
                format!("{value:.*}", usize::from(decimals)).parse().unwrap_or(value)
            }
            _ => value,
        }
    }

    fn field(&self, field: &Field) -> Field {
        let Cells::Numbers(values) = &field.cells else { return field.clone() };
        let restyle = |style: &Style| Style { format: self.format(style.format), ..*style };
        Field {
            cells: Cells::Numbers(Arc::new(values.par_iter().map(|&value| self.value(value, field.format)).collect())),
            format: self.format(field.format),
            styles: field.styles.as_ref().map(|styles| Arc::new(styles.iter().map(restyle).collect())),
            ..field.clone()
        }
    }
}

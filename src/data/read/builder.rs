//! Gathering the columns of a format that names each one, and may nest them.

use std::collections::HashMap;

use super::cells::{Raw, trim};
use super::decimal::Decimal;
use super::options::Settings;
use super::table::Table;
use crate::bail;
use crate::data::{Role, Schema};
use crate::error::{Result, listing};
use crate::report::Fact;

const MOST_LISTED: usize = 5;

/// The columns found so far, and those that cannot be columns here.
#[derive(Default)]
pub struct TableBuilder {
    columns: Vec<(String, Raw)>,
    left_out: Vec<String>,
    schemas: HashMap<usize, Schema>,
}

impl TableBuilder {
    pub fn add(&mut self, name: &str, raw: Raw) {
        self.columns.push((trim(name).into(), raw));
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn into_column(self, position: usize) -> Option<Raw> {
        self.columns.into_iter().nth(position).map(|(_, raw)| raw)
    }

    /// Gives the column that is added next a label, unless that is blank.
    pub fn label_next(&mut self, label: &str) {
        if !trim(label).is_empty() {
            self.schemas.entry(self.columns.len()).or_default().label = Some(trim(label).into());
        }
    }

    /// Gives a role to the latest column of this name, if there is one.
    pub fn declare(&mut self, name: &str, role: Role) {
        if let Some(position) = self.columns.iter().rposition(|(own, _)| own == trim(name)) {
            self.schemas.entry(position).or_default().role = Some(role);
        }
    }

    /// `holds` says what is in the column, such as "lists".
    pub fn leave_out(&mut self, name: &str, holds: &str) {
        self.schemas.remove(&self.columns.len());
        self.left_out.push(format!("`{name}` ({holds})"));
    }

    /// The parts side by side, or the error of the first that failed.
    pub fn all(parts: Vec<Result<TableBuilder>>) -> Result<TableBuilder> {
        let mut all = TableBuilder::default();
        for part in parts {
            let TableBuilder { columns, left_out, schemas } = part?;
            all.schemas.extend(schemas.into_iter().map(|(position, schema)| (all.columns.len() + position, schema)));
            all.columns.extend(columns);
            all.left_out.extend(left_out);
        }
        Ok(all)
    }

    pub fn table(self, settings: &Settings) -> Result<Table> {
        let left_out = listing(&self.left_out, MOST_LISTED);
        let (headings, columns): (Vec<String>, Vec<Raw>) = self.columns.into_iter().unzip();
        match columns.first() {
            None if left_out.is_empty() => bail!("there are no columns"),
            None => bail!("no column has one plain value a row: {left_out}"),
            Some(first) if columns.iter().any(|raw| raw.len() != first.len()) => {
                bail!("the columns differ in length, so they are not a table")
            }
            Some(_) => {}
        }
        let message = format!("left out, since a cell must be one number, date, logical or text: {left_out}");
        let notes = Vec::from_iter((!left_out.is_empty()).then(|| Fact::ColumnsLeftOut.warning(message)));
        let decimal = Decimal::new(settings, None);
        Ok(Table { headings: Some(headings), columns, decimal, notes, remarks: Vec::new(), schemas: self.schemas })
    }
}

/// The name of a part of a nested column.
pub fn nested(outer: &str, inner: &str) -> String {
    if outer.is_empty() { inner.into() } else { format!("{outer}.{inner}") }
}

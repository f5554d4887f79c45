//! Every combination of some values.

use super::require_distinct_names;
use super::room::{MOST_ROWS, require_room};
use crate::bail;
use crate::data::{Column, Dataset};
use crate::error::Result;
use crate::progress::Progress;

/// The first column varies fastest.
pub fn expand_grid(columns: &[Column], progress: &Progress) -> Result<Dataset> {
    require_distinct_names(columns.iter().map(|column| column.name.as_str()))?;
    if let Some(empty) = columns.iter().find(|column| column.values.len() == 0) {
        bail!("`{}` has no values, so there are no combinations", empty.name);
    }
    let combinations: f64 = columns.iter().map(|column| column.values.len() as f64).product();
    if combinations > MOST_ROWS as f64 {
        bail!("there are {combinations} combinations, more than the {MOST_ROWS} rows allowed");
    }
    let rows = combinations as usize;
    require_room(rows, columns.len())?;
    let mut run = 1;
    let mut expanded = Vec::new();
    for column in columns {
        let count = column.values.len() as u32;
        expanded
            .push(column.with_values(column.values.gather(rows, progress, |row| (row as u32 / run % count) as usize)?));
        run *= count;
    }
    Ok(Dataset::new("grid", expanded))
}

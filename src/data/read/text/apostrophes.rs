//! Takes off the apostrophes that were written to keep a spreadsheet from calculating a text such as `+N`.

use crate::data::read::cells::shown;
use crate::data::read::table::Reading;
use crate::data::{Column, Labels, Values};
use crate::report::Fact;
use crate::report::spreadsheet::without_apostrophe;

pub fn remove(mut reading: Reading) -> Reading {
    let mut example = None;
    let mut columns: Vec<Column> = reading.data.loaded().cloned().collect();
    for column in &mut columns {
        let bare_name = without_apostrophe(&column.name).map(String::from);
        let bare_name = bare_name.filter(|bare| reading.data.names().all(|name| name != bare));
        if let Some(bare) = bare_name {
            example.get_or_insert_with(|| shown(&bare));
            column.name = bare;
        }
        if let Values::Text(labels) = &mut column.values
            && let Some(first) = labels.levels.iter().find_map(|level| without_apostrophe(level))
        {
            example.get_or_insert_with(|| format!("{} in `{}`", shown(first), column.name));
            let bare = labels.levels.iter().map(|level| Some(without_apostrophe(level).unwrap_or(level)));
            *labels = Labels::from_iter(bare).at(&labels.codes);
        }
    }
    reading.data.columns = columns.into_iter().map(Into::into).collect();
    let message = |example| {
        format!(
            "text such as {example} has an apostrophe in the file, to stop spreadsheets from calculating it; yhat reads it without"
        )
    };
    reading.notes.extend(example.map(|example| Fact::Apostrophes.info(message(example))));
    reading
}

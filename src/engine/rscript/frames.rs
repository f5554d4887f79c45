//! Finds the variable in which R has a dataset, or else makes one: from data that R has, or from the values themselves.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Script;
use super::expr::{MOST_WRITTEN, literal};
use super::literals::{name, print, texts};
use crate::data::{Column, Dataset, Rows, Values};
use crate::engine::args::Args;
use crate::engine::object::stem;
use crate::error;
use crate::error::Result;
use crate::lang::{TokenKind, quote_text, tokens};
use crate::model::Model;

const LINE_WIDTH: usize = 100;

impl Script<'_> {
    pub(super) fn frame(&mut self, data: &Arc<Dataset>) -> Result<String> {
        if let Some((_, frame)) = self.frames.iter().rfind(|(known, _)| Arc::ptr_eq(known, data)) {
            return Ok(frame.clone());
        }
        let columns = data.load(self.progress)?;
        let differing = |known: &Dataset| -> Vec<&Column> {
            let has = |column: &Column| exactly(known, column).is_some_and(|own| same(&own.values, &column.values));
            columns.iter().copied().filter(|column| !has(column)).collect()
        };
        let same_rows =
            |known: &Dataset| known.origin == data.origin && known.source_rows.iter().eq(data.source_rows.iter());
        let bases = self.frames.iter().rev().filter(|(known, _)| same_rows(known));
        let nearest = bases.map(|base| (differing(&base.0), base.clone())).min_by_key(|(columns, _)| columns.len());
        let frame = match nearest {
            Some((columns, (_, base))) if columns.is_empty() => base,
            Some((columns, (base, base_frame))) => {
                let frame = self.fresh(stem(data));
                self.lines.push(format!("{frame} <- {base_frame}"));
                columns.into_iter().try_for_each(|column| self.mend(&frame, data, column, exactly(&base, column)))?;
                frame
            }
            None => {
                let frame = self.fresh(stem(data));
                self.write_out(&frame, data)?;
                frame
            }
        };
        self.frames.push((data.clone(), frame.clone()));
        Ok(frame)
    }

    /// The variable with those rows of `frame`, which holds `data`, that have a value in each column of these names.
    pub(super) fn complete<'n>(
        &mut self,
        frame: String,
        data: &Dataset,
        names: impl Iterator<Item = &'n str>,
    ) -> String {
        let gappy = names.filter_map(|name| data.find_loaded(name)).filter(|column| column.values.count_missing() > 0);
        let gappy: IndexSet<&str> = gappy.map(|column| column.name.as_str()).collect();
        if gappy.is_empty() {
            return frame;
        }
        let complete = self.fresh(&format!("{frame}_complete"));
        let columns = texts(gappy);
        self.wrap(&format!("{complete} <- {frame}[complete.cases({frame}[{columns}]), , drop = FALSE]"));
        complete
    }

    /// The variable with the argument `newdata`, if there is one, and its values.
    pub(super) fn new_rows(&mut self, args: &Args, model: &Model) -> Result<Option<(Arc<Dataset>, String)>> {
        if args.get("newdata").is_none() {
            return Ok(None);
        }
        // R wants the very names and types that the model was fitted on.
        let mut data = self.input(args, "newdata")?.0;
        let call = model.spec.call();
        for own in call.names().into_iter().filter_map(|name| model.data().find_loaded(name)) {
            let Some(given) = data.find(&own.name) else { continue };
            let given = given.load(self.progress)?;
            let values = match (&own.values, &given.values) {
                (Values::Text(_) | Values::Factor(_), Values::Text(_) | Values::Factor(_)) => given.values.clone(),
                (Values::Text(_) | Values::Factor(_), other) => Values::Text(other.to_labels()),
                (Values::Date(_), other) => other.clone().text_as_dates()?,
                (_, other) => other.clone(),
            };
            if given.name != own.name || given.values.type_name() != values.type_name() {
                Arc::make_mut(&mut data).set(Column::new(&own.name, values));
            }
        }
        self.frame(&data).map(|frame| Some((data, frame)))
    }

    /// Sets a column of `data`, which `frame` lacks or has with `old` values.
    fn mend(&mut self, frame: &str, data: &Dataset, column: &Column, old: Option<&Column>) -> Result<()> {
        let holds_it = |known: &Dataset| {
            let own = exactly(known, column).filter(|_| known.origin == data.origin)?;
            Some(same(&own.values.take(&known.positions_of(data)?), &column.values))
        };
        let quoted = quote_text(&column.name);
        let target = format!("{frame}${}", name(&column.name));
        let code = match (self.frames.iter().rfind(|(known, _)| holds_it(known) == Some(true)), old, &column.values) {
            (Some((_, other)), ..) => format!("{target} <- {other}[rownames({frame}), {quoted}]"),
            (_, Some(Column { values: old @ Values::Number(_), .. }), new @ Values::Number(_)) => {
                let changed = Rows::keeping(data.rows(), |row| old.cell(row) != new.cell(row));
                let rows = row_names(&data.source_rows.take(&changed));
                let values = print(&literal(&new.take(&changed))?);
                format!("{frame}[{rows}, {quoted}] <- {values}")
            }
            (_, _, values) => format!("{target} <- {}", print(&literal(values)?)),
        };
        self.wrap(&code);
        Ok(())
    }

    /// Writes every value into the script.
    pub(super) fn write_out(&mut self, frame: &str, data: &Dataset) -> Result<()> {
        if data.rows() * data.columns.len() > MOST_WRITTEN {
            return Err(error!(
                "R cannot make {} in the same way, and it is too large to write into the script",
                data.name
            )
            .hint("write() it to a .csv file, and read() that"));
        }
        self.lines.push(format!("{frame} <- list2DF(list("));
        for (index, column) in data.load(self.progress)?.into_iter().enumerate() {
            let end = if index + 1 < data.columns.len() { "," } else { "" };
            self.wrap(&format!("  {} = {}{end}", name(&column.name), print(&literal(&column.values)?)));
        }
        self.lines.push("))".into());
        if !data.source_rows.iter().eq(0..data.rows()) {
            self.wrap(&format!("rownames({frame}) <- {}", row_names(&data.source_rows)));
        }
        Ok(())
    }

    pub(super) fn print(&mut self, code: &str) {
        self.wrap(&format!("print({code})"));
    }

    pub(super) fn comment(&mut self, sentence: &str) {
        self.lines.push(format!("# {sentence}"));
    }

    /// Adds code, broken after commas where it is long.
    pub(super) fn wrap(&mut self, code: &str) {
        let commas = tokens(code).into_iter().filter(|token| token.kind == TokenKind::Comma);
        let mut start = 0;
        let mut last = 0;
        let mut indent = "";
        for end in commas.map(|comma| comma.span.end).chain([code.len()]) {
            if end - start > LINE_WIDTH && last > start {
                self.lines.push(format!("{indent}{}", &code[start..last]));
                (start, indent) = (last, "   ");
            }
            last = end;
        }
        self.lines.push(format!("{indent}{}", &code[start..]));
    }
}

fn exactly<'a>(data: &'a Dataset, like: &Column) -> Option<&'a Column> {
    data.loaded().find(|column| column.name == like.name)
}

fn same(a: &Values, b: &Values) -> bool {
    let same_levels = !matches!((a, b), (Values::Factor(a), Values::Factor(b)) if a.levels != b.levels);
    a.type_name() == b.type_name() && same_levels && (0..a.len()).all(|row| a.cell(row) == b.cell(row))
}

fn row_names(source_rows: &Rows) -> String {
    texts(source_rows.iter().map(|row| (row + 1).to_string()).collect::<Vec<_>>().iter().map(String::as_str))
}

//! R's `.rds` files: a data frame of any class, a matrix, or a list of columns.

mod stream;

use super::cells::Raw;
use super::dates::SECONDS_A_DAY;
use super::declared::{self, Found, nested};
use super::guard::damaged;
use super::options::Settings;
use super::source::Source;
use super::table::Table;
use crate::data::{Labels, Values, passes};
use crate::error;
use crate::error::{Result, counted, listing};
use crate::progress::Progress;
use crate::report::Note;
use stream::{Data, Object};

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    let object = stream::read(&source, settings.encoding, progress)?;
    drop(source);
    object.require_table()?;
    let mut found = Found::default();
    if let Some(names) = object.row_names() {
        found.add("", texts(names, settings));
    }
    object.add_to(&mut found, "", settings)?;
    found.table()
}

fn texts(labels: &Labels, settings: &Settings) -> Raw {
    Raw::Declared(Values::Text(declared::tidied(labels.levels.iter(), &labels.codes, settings)), Vec::new())
}

impl Object {
    fn attribute(&self, name: &str) -> Option<&Object> {
        self.attributes.iter().find(|(known, _)| &**known == name).map(|(_, value)| value)
    }

    fn as_labels(&self) -> Option<&Labels> {
        if let Data::Texts(labels) = &self.data { Some(labels) } else { None }
    }

    fn strings(&self) -> Vec<Option<&str>> {
        self.as_labels().map_or(Vec::new(), |labels| (0..labels.codes.len()).map(|row| labels.get(row)).collect())
    }

    /// The texts of an attribute; none if there is no such attribute.
    fn words(&self, attribute: &str) -> Vec<Option<&str>> {
        self.attribute(attribute).map_or(Vec::new(), Object::strings)
    }

    fn word(&self, attribute: &str) -> Option<&str> {
        self.words(attribute).first().copied().flatten()
    }

    /// The numbers of an attribute, likewise.
    fn figures(&self, attribute: &str) -> &[f64] {
        match self.attribute(attribute).map(|value| &value.data) {
            Some(Data::Integers(numbers) | Data::Reals(numbers)) => numbers,
            _ => &[],
        }
    }

    fn is(&self, class: &str) -> bool {
        self.words("class").contains(&Some(class))
    }

    fn dimension_names(&self, dimension: usize) -> Option<&Object> {
        if let Data::List(names) = &self.attribute("dimnames")?.data { names.get(dimension) } else { None }
    }

    /// Those of a data frame are left out if they are integers, or texts that only count the rows.
    fn row_names(&self) -> Option<&Labels> {
        if !self.is("data.frame") {
            return self.dimension_names(0)?.as_labels();
        }
        let names = self.attribute("row.names")?.as_labels()?;
        names.levels.iter().zip(1_usize..).any(|(name, row)| name.parse() != Ok(row)).then_some(names)
    }

    fn require_table(&self) -> Result<()> {
        const MOST_LISTED: usize = 5;
        let what = match (&self.data, self.word("class")) {
            _ if self.is("data.frame") || self.figures("dim").len() == 2 => return Ok(()),
            (_, Some(class)) => format!("an object of class {class}"),
            (Data::List(parts), _) if !parts.iter().any(|part| matches!(part.data, Data::List(_))) => return Ok(()),
            (Data::List(parts), _) => match listing(self.words("names").iter().flatten(), MOST_LISTED) {
                names if names.is_empty() => format!("a list of {}", counted(parts.len(), "object")),
                names => format!("a list of {names}"),
            },
            _ => "a single vector or another R object".into(),
        };
        Err(error!("the file holds {what}, not a table").hint("save one data frame with saveRDS()"))
    }

    /// Adds the column or columns that the object is.
    fn add_to(mut self, found: &mut Found, name: &str, settings: &Settings) -> Result<()> {
        let data = std::mem::take(&mut self.data);
        match (data, self.figures("dim")) {
            (Data::List(parts), shape) if self.is("data.frame") || (name.is_empty() && shape.is_empty()) => {
                let names = self.words("names");
                for (at, part) in parts.into_iter().enumerate() {
                    part.add_to(found, &nested(name, names.get(at).copied().flatten().unwrap_or_default()), settings)?;
                }
            }
            (Data::List(_), _) => found.leave_out(name, "lists"),
            (Data::Complex, _) => found.leave_out(name, "complex numbers"),
            (_, [_, _, _, ..]) => found.leave_out(name, "R objects"),
            // `scale` gives a matrix of one column.
            (data, &[rows, columns]) if columns != 1.0 || name.is_empty() => {
                let names = self.dimension_names(1).map_or(Vec::new(), Object::strings);
                for (at, column) in matrix_columns(&data, (rows as usize).max(1)).into_iter().enumerate() {
                    let unnamed = format!("{}{}", if name.is_empty() { "V" } else { "" }, at + 1);
                    let name = nested(name, names.get(at).copied().flatten().unwrap_or(&unnamed));
                    self.add_column(found, &name, column, settings)?;
                }
            }
            (data, _) => self.add_column(found, name, data, settings)?,
        }
        Ok(())
    }

    /// Adds `data`, with the meaning that this object's attributes give it.
    fn add_column(&self, found: &mut Found, name: &str, data: Data, settings: &Settings) -> Result<()> {
        settings.progress.check()?;
        match data {
            Data::Texts(labels) => found.add(name, texts(&labels, settings)),
            Data::Logicals(truths) => found.add(name, declared::logicals(truths)),
            Data::Integers(numbers) | Data::Reals(numbers) => found.add(name, self.numbers(numbers, settings)?),
            _ => found.leave_out(name, "R objects"),
        }
        Ok(())
    }

    fn numbers(&self, numbers: Vec<f64>, settings: &Settings) -> Result<Raw> {
        Ok(if self.is("factor") {
            self.factor(&numbers, settings)?
        } else if self.is("Date") {
            declared::dates(numbers, None)
        } else if self.is("POSIXct") {
            let zone = self.word("tzone").unwrap_or_default();
            declared::dates(passes::map(&numbers, |seconds| seconds / SECONDS_A_DAY), Some(zone))
        } else if self.is("difftime") || self.is("ITime") {
            let unit = match self.word("units") {
                None | Some("secs") => "seconds",
                Some("mins") => "minutes",
                Some(unit) => unit,
            };
            declared::times(numbers, unit)
        } else if self.is("integer64") {
            let whole = |bits: &f64| Some(bits.to_bits() as i64).filter(|&whole| whole != i64::MIN);
            declared::wholes(numbers.iter().map(whole), settings)
        } else if self.is("haven_labelled") || self.attribute("labels").is_some() {
            self.labelled(numbers, settings)
        } else {
            Raw::Numbers(numbers)
        })
    }

    fn factor(&self, numbers: &[f64], settings: &Settings) -> Result<Raw> {
        let levels = self.words("levels");
        if passes::count(numbers, |code| code < 1.0 || code > levels.len() as f64) > 0 {
            return Err(damaged("a factor has a code without a level"));
        }
        let codes = passes::map(numbers, |code| if code.is_nan() { Labels::MISSING } else { code as u32 - 1 });
        // `addNA` makes missing a level.
        let labels = declared::tidied(levels.iter().map(|level| level.unwrap_or("<NA>")), &codes, settings);
        let note = self.is("ordered").then(|| Note::info("ordered_factor", "ordered, but read as a plain factor"));
        Ok(Raw::Declared(Values::Factor(labels), Vec::from_iter(note)))
    }

    /// A column that haven brought from Stata or SPSS. The latter declares some codes to mean missing.
    fn labelled(&self, mut numbers: Vec<f64>, settings: &Settings) -> Raw {
        let names = self.attribute("labels").map_or(Vec::new(), |labels| labels.words("names"));
        let labels = self.figures("labels").iter().zip(names).filter_map(|(&code, name)| Some((code, name?)));
        let (listed, range) = (self.figures("na_values"), self.figures("na_range"));
        let is_missing = |code: f64| listed.contains(&code) || matches!(*range, [a, b] if a <= code && code <= b);
        let missing = numbers.iter_mut().filter(|code| is_missing(**code)).map(|code| *code = f64::NAN).count();
        let message = format!("{} that the file declares missing read as missing", counted(missing, "value"));
        let notes = Vec::from_iter((missing > 0).then(|| Note::info("missing_markers", message)));
        declared::labelled(numbers, &Vec::from_iter(labels), notes, settings)
    }
}

fn matrix_columns(cells: &Data, rows: usize) -> Vec<Data> {
    let split = |cells: &[f64], make: fn(_) -> Data| cells.chunks(rows).map(|column| make(column.to_vec())).collect();
    match cells {
        Data::Logicals(cells) => split(cells, Data::Logicals),
        Data::Integers(cells) | Data::Reals(cells) => split(cells, Data::Reals),
        Data::Texts(Labels { codes, levels }) => {
            let column = |codes: &[u32]| codes.iter().map(|&code| levels.get(code as usize)).collect();
            codes.chunks(rows).map(|codes| Data::Texts(column(codes))).collect()
        }
        _ => vec![Data::Other],
    }
}

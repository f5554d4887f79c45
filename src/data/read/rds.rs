//! R's `.rds` files: a data frame of any class, a matrix, or a list of columns.

use std::sync::Arc;

use memchr::memmem;
use rds2rust::{Attributes, Logical, ParseConfig, RObject, VectorData};

use super::cells::Raw;
use super::dates::SECONDS_A_DAY;
use super::declared::{self, Found, nested};
use super::guard::damaged;
use super::options::Settings;
use super::source::Source;
use super::table::Table;
use crate::data::Values;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::lang::rounded_text;
use crate::progress::Progress;
use crate::report::Note;

type Strings = Vec<Option<Arc<str>>>;

/// What the attribute `names` is called once the file is mended.
const NAMES: &str = "NAMES";

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    let bytes = source.into_bytes()?.into_owned();
    let is_xz = bytes[0] != b'X';
    let object = rds2rust::read_rds_with_config(&mended(bytes), ParseConfig::large_data()).map_err(damaged)?.object;
    progress.check()?;
    let object = Object::new(object);
    object.require_table()?;
    let mut found = Found::default();
    let row_names = if object.is("data.frame") { object.attribute("row.names") } else { object.dimension_names(0) };
    if let RObject::Character(names) = row_names.base {
        found.add("", declared::texts(names.iter_strs(), settings));
    }
    object.add_to(&mut found, "", settings)?;
    let mut table = found.table()?;
    let message = "with xz compression, a column made by as.character() is read as numbers, and of columns with one \
                   name only the last; saveRDS() at its default settings avoids both";
    table.notes.extend(is_xz.then(|| Note::warning("xz", message)));
    Ok(table)
}

/// Steers rds2rust around two losses. It keeps a data frame's columns by name, so it drops repeated ones, unless it
/// finds no `names`. And where R has put off `as.character(x)`, it gives the numbers `x`: those are wrapped in an
/// expression vector here, by which `Object::new` knows them. The layout is in "R Internals", section 1.8.
fn mended(mut bytes: Vec<u8>) -> Vec<u8> {
    const NAMES_TAG: &[u8] = b"\0\0\x04\x02\0\0\0\x01\0\x04\0\x09\0\0\0\x05names";
    const DEFERRED_CLASS: &[u8] = b"\0\0\0\x0fdeferred_string";
    /// The end of the class of a deferred character vector, and the start of its state.
    const STATE: &[u8] = b"\0\0\0\x02\0\0\0\x0d\0\0\0\x01\0\0\0\x10\0\0\0\xfe\0\0\0\x02";
    const EXPRESSION_OF_ONE: &[u8] = b"\0\0\0\x14\0\0\0\x01";
    if let Some(start) = memmem::find(&bytes, NAMES_TAG) {
        bytes[start..start + NAMES_TAG.len()].make_ascii_uppercase();
    }
    if memmem::find(&bytes, DEFERRED_CLASS).is_none() {
        return bytes;
    }
    let (mut mended, mut start) = (Vec::new(), 0);
    for end in memmem::find_iter(&bytes, STATE).map(|at| at + STATE.len()) {
        mended.extend([&bytes[start..end], EXPRESSION_OF_ONE].into_iter().flatten());
        start = end;
    }
    mended.extend(&bytes[start..]);
    mended
}

/// A vector and its attributes, in whichever of its many ways rds2rust gave them.
struct Object {
    base: RObject,
    class: Vec<Arc<str>>,
    attributes: Attributes,
}

impl Object {
    fn new(object: RObject) -> Object {
        let bare = |base| Object { base, class: Vec::new(), attributes: Attributes::new() };
        let strings = |strings: Strings| RObject::Character(strings.into());
        match object {
            RObject::Shared(_) => Object::new(object.into_concrete()),
            RObject::WithAttributes { object, attributes } => Object::new(*object).with_all(attributes),
            RObject::S3Object(object) => {
                Object { class: object.class, ..Object::new(*object.base).with_all(object.attributes) }
            }
            RObject::Factor(factor) => {
                let class = ["factor"].into_iter().chain(factor.ordered.then_some("ordered")).map(Arc::from).collect();
                Object { class, ..bare(RObject::Integer(factor.values.into())).with("levels", strings(factor.levels)) }
            }
            RObject::DataFrame(frame) => {
                let (names, columns) = frame.columns.into_iter().map(|(name, column)| (Some(name), column)).unzip();
                let object = bare(RObject::List(columns)).with(NAMES, strings(names));
                let is_number = |name: &Arc<str>| name.parse::<i32>().is_ok();
                let are_numbers = frame.row_names.iter().flatten().all(is_number);
                let row_names = if are_numbers { RObject::Null } else { strings(frame.row_names) };
                Object { class: vec!["data.frame".into()], ..object.with("row.names", row_names) }
            }
            RObject::Expression(mut deferred) if deferred.len() == 1 => {
                bare(strings(Object::new(deferred.remove(0)).strings()))
            }
            base => bare(base),
        }
    }

    fn with(mut self, name: &str, value: RObject) -> Object {
        match name {
            "class" => self.class = Object::new(value).strings().into_iter().flatten().collect(),
            "names" => self.attributes.insert(NAMES.into(), value),
            _ => self.attributes.insert(name.into(), value),
        }
        self
    }

    fn with_all(self, attributes: Attributes) -> Object {
        attributes.attrs.into_iter().fold(self, |object, (name, value)| object.with(&name, *value))
    }

    fn is(&self, class: &str) -> bool {
        self.class.iter().any(|known| **known == *class)
    }

    /// R's `NULL` if there is none.
    fn attribute(&self, name: &str) -> Object {
        Object::new(self.attributes.get(name).cloned().unwrap_or(RObject::Null))
    }

    /// As `as.numeric` gives them; none unless the vector holds numbers or logicals.
    fn numbers(self) -> Vec<f64> {
        let whole = |&value: &i32| if value == RObject::NA_INTEGER { f64::NAN } else { f64::from(value) };
        let truth = |value: &Logical| if *value == Logical::Na { f64::NAN } else { f64::from(*value == Logical::True) };
        match self.base {
            RObject::Real(values) => values.into_vec(),
            RObject::Integer(values) => values.iter().map(whole).collect(),
            RObject::Logical(values) => values.iter().map(truth).collect(),
            _ => Vec::new(),
        }
    }

    /// As `as.character` gives them.
    fn strings(self) -> Strings {
        const DIGITS: usize = 15;
        if let RObject::Character(strings) = self.base {
            return strings.into_vec();
        }
        self.numbers().into_iter().map(|value| (!value.is_nan()).then(|| rounded_text(value, DIGITS).into())).collect()
    }

    fn word(&self, attribute: &str) -> Option<Arc<str>> {
        self.attribute(attribute).strings().into_iter().next().flatten()
    }

    fn require_table(&self) -> Result<()> {
        const MOST_LISTED: usize = 5;
        let is_vector = |part: &RObject| !matches!(Object::new(part.clone()).base, RObject::List(_));
        let what = match &self.base {
            _ if self.is("data.frame") || self.attribute("dim").numbers().len() == 2 => return Ok(()),
            RObject::List(parts) if self.class.is_empty() && parts.iter().all(is_vector) => return Ok(()),
            _ if !self.class.is_empty() => format!("an object of class {}", self.class[0]),
            RObject::List(parts) => match listing(self.attribute(NAMES).strings().iter().flatten(), MOST_LISTED) {
                names if names.is_empty() => format!("a list of {}", counted(parts.len(), "object")),
                names => format!("a list of {names}"),
            },
            _ => "a single vector or another R object".into(),
        };
        Err(error!("the file holds {what}, not a table").hint("save one data frame with saveRDS()"))
    }

    /// Adds the column or columns that the object is.
    fn add_to(self, found: &mut Found, name: &str, settings: &Settings) -> Result<()> {
        let (names, shape) = (self.attribute(NAMES).strings(), self.attribute("dim").numbers());
        let is_table = self.is("data.frame") || (name.is_empty() && shape.is_empty());
        let is_vector =
            matches!(self.base, RObject::Real(_) | RObject::Integer(_) | RObject::Logical(_) | RObject::Character(_));
        match self.base {
            RObject::List(parts) if is_table => {
                for (at, part) in parts.into_iter().enumerate() {
                    let own_name = names.get(at).cloned().flatten().unwrap_or_default();
                    Object::new(part).add_to(found, &nested(name, &own_name), settings)?;
                }
            }
            RObject::List(_) => found.leave_out(name, "lists"),
            RObject::Complex(_) => found.leave_out(name, "complex numbers"),
            _ if !is_vector || shape.len() > 2 => found.leave_out(name, "R objects"),
            // `scale` gives a matrix of one column.
            _ if shape.len() < 2 || (shape[1] == 1.0 && !name.is_empty()) => found.add(name, self.column(settings)?),
            _ => self.add_matrix(found, name, shape[0] as usize, settings)?,
        }
        Ok(())
    }

    fn add_matrix(self, found: &mut Found, name: &str, rows: usize, settings: &Settings) -> Result<()> {
        fn columns<T: Clone>(cells: &[T], rows: usize, make: fn(VectorData<T>) -> RObject) -> Vec<RObject> {
            cells.chunks(rows.max(1)).map(|column| make(column.to_vec().into())).collect()
        }
        let columns = match &self.base {
            RObject::Real(cells) => columns(cells, rows, RObject::Real),
            RObject::Integer(cells) => columns(cells, rows, RObject::Integer),
            RObject::Logical(cells) => columns(cells, rows, RObject::Logical),
            RObject::Character(cells) => columns(cells, rows, RObject::Character),
            _ => Vec::new(),
        };
        let names = self.dimension_names(1).strings();
        for (at, base) in columns.into_iter().enumerate() {
            let unnamed = || format!("{}{}", if name.is_empty() { "V" } else { "" }, at + 1).into();
            let column = Object { base, class: self.class.clone(), attributes: self.attributes.clone() };
            found.add(
                &nested(name, &names.get(at).cloned().flatten().unwrap_or_else(unnamed)),
                column.column(settings)?,
            );
        }
        Ok(())
    }

    fn dimension_names(&self, dimension: usize) -> Object {
        Object::new(match self.attribute("dimnames").base {
            RObject::List(names) => names.into_iter().nth(dimension).unwrap_or(RObject::Null),
            _ => RObject::Null,
        })
    }

    fn column(self, settings: &Settings) -> Result<Raw> {
        Ok(match &self.base {
            RObject::Character(strings) => declared::texts(strings.iter_strs(), settings),
            RObject::Logical(_) => declared::logicals(self.numbers()),
            _ if self.is("factor") => self.factor(settings)?,
            _ if self.is("Date") => declared::dates(self.numbers(), None),
            _ if self.is("POSIXct") => {
                let zone = self.word("tzone").unwrap_or_default();
                declared::dates(self.numbers().iter().map(|seconds| seconds / SECONDS_A_DAY).collect(), Some(&zone))
            }
            _ if self.is("difftime") || self.is("ITime") => {
                let unit = self.word("units");
                let unit = match unit.as_deref() {
                    None | Some("secs") => "seconds",
                    Some("mins") => "minutes",
                    Some(unit) => unit,
                };
                declared::times(self.numbers(), unit)
            }
            RObject::Real(bits) if self.is("integer64") => {
                declared::wholes(bits.iter().map(|bits| Some(bits.to_bits() as i64).filter(|&whole| whole != i64::MIN)))
            }
            _ if self.is("haven_labelled") || self.attributes.get("labels").is_some() => self.labelled(settings),
            _ => Raw::Numbers(self.numbers()),
        })
    }

    fn factor(self, settings: &Settings) -> Result<Raw> {
        let levels = self.attribute("levels").strings();
        let note = self.is("ordered").then(|| Note::info("ordered_factor", "ordered, but read as a plain factor"));
        let code = |number: f64| match number as usize {
            _ if number.is_nan() => Ok(u32::MAX),
            code if (1..=levels.len()).contains(&code) => Ok(code as u32 - 1),
            _ => Err(damaged("a factor has a code without a level")),
        };
        let codes = self.numbers().into_iter().map(code).collect::<Result<_>>()?;
        // `addNA` makes missing a level.
        let labels = declared::tidied(levels.iter().map(|level| level.as_deref().unwrap_or("<NA>")), codes, settings);
        Ok(Raw::Declared(Values::Factor(labels), Vec::from_iter(note)))
    }

    /// A column that haven brought from Stata or SPSS. The latter declares some codes to mean missing.
    fn labelled(self, settings: &Settings) -> Raw {
        let (codes, names) = (self.attribute("labels").numbers(), self.attribute("labels").attribute(NAMES).strings());
        let labels: Vec<_> =
            codes.iter().zip(&names).filter_map(|(&code, name)| Some((code, name.as_deref()?))).collect();
        let (listed, range) = (self.attribute("na_values").numbers(), self.attribute("na_range").numbers());
        let is_missing = |code: f64| listed.contains(&code) || matches!(range[..], [a, b] if a <= code && code <= b);
        let mut numbers = self.numbers();
        let missing = numbers.iter_mut().filter(|code| is_missing(**code)).map(|code| *code = f64::NAN).count();
        let message = format!("{} that the file declares missing read as missing", counted(missing, "value"));
        let notes = Vec::from_iter((missing > 0).then(|| Note::info("missing_markers", message)));
        declared::labelled(numbers, &labels, notes, settings)
    }
}

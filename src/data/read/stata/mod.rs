//! Stata's `.dta` files.

mod lengths;

use std::collections::HashMap;
use std::sync::Arc;

use dta::stata::dta::byte_order::ByteOrder;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_ref::LongStringRef;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::missing_value::MissingValue;
use dta::stata::stata_byte::StataByte;
use dta::stata::stata_double::StataDouble;
use dta::stata::stata_float::StataFloat;
use dta::stata::stata_int::StataInt;
use dta::stata::stata_long::StataLong;
use dta::stata::temporal::kind::TemporalKind;
use encoding_rs::UTF_8;

use super::builder::TableBuilder;
use super::cells::{Raw, Texts};
use super::declared;
use super::guard::{damaged, require_within};
use super::options::Settings;
use super::source::Source;
use super::table::Table;
use crate::data::{MILLISECONDS_A_DAY, Values};
use crate::error;
use crate::error::{Error, Result, counted};
use crate::progress::Progress;
use crate::report::Fact;
use lengths::Input;

/// Stata counts from 1960-01-01.
const DAYS_BEFORE_1970: f64 = 3653.0;

/// The cells of one variable, in the field that suits its type.
#[derive(Default)]
struct Cells {
    numbers: Vec<f64>,
    texts: Texts,
    long_texts: Vec<LongStringRef>,
    /// How many cells are the extended missing values `.a` to `.z`.
    extended: usize,
}

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    if source.read(0..1)? == b"<" && !source.ends_with(b"</stata_dta>")? {
        return Err(damaged("its end is missing"));
    }
    let reader = settings.encoding.map_or_else(DtaReader::new, |encoding| DtaReader::new().encoding(encoding));
    let input = Input::new(&source);
    let schema = reader.from_reader(&input).read_header().map_err(unreadable)?;
    let header = schema.header().clone();
    // Each variable takes at least so many bytes for its type, its name and its format.
    require_within(header.variable_count(), source.len() / 16)?;
    let characteristics = schema.read_schema().map_err(unreadable)?;
    input.check_characteristics(&header)?;
    let mut records = characteristics.seek_records().map_err(unreadable)?;
    let variables = records.schema().variables().to_vec();
    let encoding = records.encoding();
    if variables.is_empty() {
        return TableBuilder::default().table(settings);
    }
    let mut columns: Vec<Cells> = variables.iter().map(|_| Cells::default()).collect();
    progress.stage("", header.observation_count() as usize);
    while let Some(record) = records.read_record().map_err(unreadable)? {
        columns.iter_mut().zip(record.values()).for_each(|(cells, value)| cells.push(value));
        progress.advance(1)?;
    }
    // The place (0, 0) stands for the empty text.
    let mut long_texts: HashMap<Place, String> = HashMap::from([((0, 0), String::new())]);
    let mut rest = records.into_long_string_reader().map_err(unreadable)?;
    input.check_long_text(&header)?;
    while let Some(text) = rest.read_long_string().map_err(unreadable)? {
        long_texts.insert((text.variable(), text.observation()), encoding.decode(text.data()).0.into_owned());
        input.check_long_text(&header)?;
        progress.check()?;
    }
    let mut labels = ValueLabelTable::new();
    let mut rest = rest.into_value_label_reader().map_err(unreadable)?;
    input.check_labels(&header)?;
    while let Some(set) = rest.read_value_label_set().map_err(unreadable)? {
        labels.insert(set);
        input.check_labels(&header)?;
    }

    let mut references = columns.iter().flat_map(|cells| &cells.long_texts);
    let is_as_specified = references.all(|reference| long_texts.contains_key(&place(reference)));
    let mut builder = TableBuilder::default();
    for (variable, mut cells) in variables.iter().zip(columns) {
        progress.check()?;
        for reference in settings.watch(cells.long_texts.iter()) {
            let place =
                if is_as_specified { place(reference) } else { place_as_in_stata_14(reference, header.byte_order()) };
            cells.texts.push(long_texts.get(&place).ok_or_else(|| damaged("a long text is missing"))?);
        }
        let raw = match variable.variable_type() {
            VariableType::FixedString(_) | VariableType::LongString => {
                declared::texts(cells.texts.iter().map(Some), settings)
            }
            _ => numbers(variable, cells, &labels, settings),
        };
        builder.label_next(variable.label());
        builder.add(variable.name(), raw);
    }
    let mut table = builder.table(settings)?;
    let is_ascii = |raw: &Raw| match raw {
        Raw::Declared(Values::Text(labels) | Values::Factor(labels), _) => labels.levels.iter().all(|l| l.is_ascii()),
        _ => true,
    };
    if settings.encoding.is_none() && encoding != UTF_8 && !table.columns.iter().all(is_ascii) {
        let message = format!(
            "files of Stata 13 and before name no encoding, and {} is assumed; if letters look wrong, read with \
             encoding = \"utf-8\" or another",
            encoding.name()
        );
        table.notes.push(Fact::Encoding.warning(message));
    }
    Ok(table)
}

/// The variable and the observation under which a long text is kept.
type Place = (u32, u64);

fn place(reference: &LongStringRef) -> Place {
    (reference.variable(), reference.observation())
}

/// Format 119 splits a reference into 3 and 5 bytes, but haven goes on splitting it into the 2 and 6 of format 118.
fn place_as_in_stata_14(reference: &LongStringRef, order: ByteOrder) -> Place {
    let (variable, observation) = place(reference);
    match order {
        ByteOrder::LittleEndian => (variable & 0xffff, observation << 8 | u64::from(variable >> 16)),
        ByteOrder::BigEndian => (variable >> 8, u64::from(variable & 0xff) << 40 | observation),
    }
}

fn unreadable(cause: impl ToString) -> Error {
    match cause.to_string() {
        cause if cause.contains("encoding") => error!("a text is not in the encoding that the file should have")
            .hint(r#"name its encoding, such as `encoding = "windows-1252"`"#),
        cause => damaged(cause),
    }
}

impl Cells {
    fn push(&mut self, value: &Value) {
        let number = match value {
            Value::String(text) => return self.texts.push(text),
            Value::LongStringRef(reference) => return self.long_texts.push(*reference),
            Value::Byte(StataByte::Present(value)) => f64::from(*value),
            Value::Int(StataInt::Present(value)) => f64::from(*value),
            Value::Long(StataLong::Present(value)) => f64::from(*value),
            Value::Float(StataFloat::Present(value)) => f64::from(*value),
            Value::Double(StataDouble::Present(value)) => *value,
            Value::Byte(StataByte::Missing(kind))
            | Value::Int(StataInt::Missing(kind))
            | Value::Long(StataLong::Missing(kind))
            | Value::Float(StataFloat::Missing(kind))
            | Value::Double(StataDouble::Missing(kind)) => {
                self.extended += usize::from(*kind != MissingValue::default());
                f64::NAN
            }
        };
        self.numbers.push(number);
    }
}

fn numbers(variable: &Variable, cells: Cells, labels: &ValueLabelTable, settings: &Settings) -> Raw {
    let message = format!("{} of the kinds .a to .z read as missing", counted(cells.extended, "value"));
    let mut notes = Vec::from_iter((cells.extended > 0).then(|| Fact::MissingMarkers.info(message)));
    if let Some(labels) = labels.get(variable.value_label_name()) {
        let labels: Vec<_> = labels.entries().iter().map(|entry| (f64::from(entry.value()), entry.label())).collect();
        return declared::labelled(cells.numbers, &labels, notes, settings);
    }
    let dates = |a_day: f64| cells.numbers.iter().map(|time| (time - DAYS_BEFORE_1970 * a_day) / a_day).collect();
    // The library does not know `%-td`, which only sets the dates flush left.
    let period = match TemporalKind::from_format(&variable.format().replacen("%-", "%", 1)) {
        Some(TemporalKind::Date) => return Raw::Declared(Values::Date(Arc::new(dates(1.0))), notes),
        Some(kind @ (TemporalKind::DateTime | TemporalKind::DateTimeLeap)) => {
            let has_leaps = kind == TemporalKind::DateTimeLeap;
            notes.extend(has_leaps.then(|| Fact::Times.info("leap seconds are not taken off")));
            return Raw::Declared(Values::Date(Arc::new(dates(MILLISECONDS_A_DAY))), notes);
        }
        Some(TemporalKind::Week) => Some("weeks"),
        Some(TemporalKind::Month) => Some("months"),
        Some(TemporalKind::Quarter) => Some("quarters"),
        Some(TemporalKind::HalfYear) => Some("half-years"),
        _ => None,
    };
    notes.extend(period.map(|period| declared::times_note(&format!("{period} since 1960"))));
    Raw::Declared(Values::Number(Arc::new(cells.numbers)), notes)
}

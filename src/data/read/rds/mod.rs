//! R's `.rds` and `.rda` files: a data frame of any class, a matrix, or a list of columns.

mod stream;

use std::collections::HashMap;

use chrono::NaiveDate;

use super::builder::{TableBuilder, nested};
use super::cells::Raw;
use super::dates::SECONDS_A_DAY;
use super::declared;
use super::guard::damaged;
use super::options::Settings;
use super::source::Source;
use super::table::Table;
use crate::data::{Labels, Role, Values, passes};
use crate::error;
use crate::error::{Error, Result, counted, listing};
use crate::lang::quote_text;
use crate::progress::Progress;
use crate::report::{Fact, Note};
use stream::{Data, Object};

pub fn read(source: Source, settings: &Settings, progress: &Progress) -> Result<Table> {
    let object = stream::read(&source, 0, settings.encoding, progress)?;
    drop(source);
    object.into_table(settings)
}

/// The table of a workspace that `object =` names, or else its only one, with its name.
pub fn read_workspace(source: Source, settings: &Settings, progress: &Progress) -> Result<(Table, String)> {
    const WORKSPACE_MARK: usize = "RDX3\n".len();
    const MOST_LISTED: usize = 20;
    let Data::Pairs(mut objects) = stream::read(&source, WORKSPACE_MARK, settings.encoding, progress)?.data else {
        return Err(error!("the workspace is empty"));
    };
    drop(source);
    let names = || objects.iter().map(|(name, _)| &**name);
    let having = |test: fn(&Object) -> bool| Vec::from_iter((0..objects.len()).filter(|&at| test(&objects[at].1)));
    let frames = Some(having(|object| object.is("data.frame"))).filter(|frames| !frames.is_empty());
    let tables = frames.unwrap_or_else(|| having(|object| object.require_table().is_ok()));
    let position = match (&settings.object, &tables[..]) {
        (Some(wanted), _) => {
            names().position(|name| name == wanted).ok_or_else(|| Error::unknown("object", wanted, names()))?
        }
        (None, &[only]) => only,
        (None, []) => return Err(error!("the workspace holds no table, only {}", listing(names(), MOST_LISTED))),
        (None, &[first, ..]) => {
            let listed = listing(tables.iter().map(|&at| &objects[at].0), MOST_LISTED);
            let hint = format!("choose one, as in object = {}", quote_text(&objects[first].0));
            return Err(error!("the workspace holds {} tables: {listed}", tables.len()).hint(hint));
        }
    };
    let (name, object) = objects.swap_remove(position);
    Ok((object.into_table(settings)?, name.to_string()))
}

fn texts(labels: &Labels, settings: &Settings) -> Raw {
    Raw::Declared(Values::Text(declared::tidied(labels.levels.iter(), &labels.codes, settings)), Vec::new())
}

impl Object {
    fn into_table(self, settings: &Settings) -> Result<Table> {
        self.require_table()?;
        let mut builder = TableBuilder::default();
        if let Some(names) = self.row_names() {
            builder.add("", texts(names, settings));
        }
        self.add_to(&mut builder, "", settings)?;
        builder.table(settings)
    }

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

    /// The numbers of an attribute; none if there is no such attribute.
    fn figures(&self, attribute: &str) -> &[f64] {
        self.attribute(attribute).map_or(&[], Object::as_figures)
    }

    fn as_figures(&self) -> &[f64] {
        match &self.data {
            Data::Integers(numbers) | Data::Reals(numbers) | Data::Logicals(numbers) => numbers,
            _ => &[],
        }
    }

    fn is(&self, class: &str) -> bool {
        self.words("class").contains(&Some(class))
    }

    fn dimension_names(&self, dimension: usize) -> Option<&Object> {
        if let Data::List(names) = &self.attribute("dimnames")?.data { names.get(dimension) } else { None }
    }

    /// A data frame's row names are left out if they are integers, or texts that only count the rows.
    fn row_names(&self) -> Option<&Labels> {
        if !self.is("data.frame") {
            return self.dimension_names(0)?.as_labels();
        }
        let names = self.attribute("row.names")?.as_labels()?;
        names.levels.iter().zip(1_usize..).any(|(name, row)| name.parse() != Ok(row)).then_some(names)
    }

    /// The `g` of a `groupedData` whose formula is `y ~ x | g`.
    fn grouping(&self) -> Option<&str> {
        let Data::Pairs(formula) = &self.attribute("formula").filter(|_| self.is("groupedData"))?.data else {
            return None;
        };
        let Data::Pairs(right) = &formula.get(2)?.1.data else { return None };
        match (&right.first()?.1.data, &right.get(2)?.1.data) {
            (Data::Symbol(bar), Data::Symbol(groups)) if &**bar == "|" => Some(groups),
            _ => None,
        }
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
    fn add_to(mut self, builder: &mut TableBuilder, name: &str, settings: &Settings) -> Result<()> {
        let data = std::mem::take(&mut self.data);
        match (data, self.figures("dim")) {
            (Data::List(parts), _) if self.is("POSIXlt") => builder.add(name, self.calendar_times(&parts)?),
            (Data::List(parts), shape) if self.is("data.frame") || (name.is_empty() && shape.is_empty()) => {
                let names = self.words("names");
                for (at, part) in parts.into_iter().enumerate() {
                    part.add_to(
                        builder,
                        &nested(name, names.get(at).copied().flatten().unwrap_or_default()),
                        settings,
                    )?;
                }
                self.grouping().into_iter().for_each(|groups| builder.declare(&nested(name, groups), Role::Groups));
            }
            (Data::List(_), _) => builder.leave_out(name, "lists"),
            (Data::Complex, _) => builder.leave_out(name, "complex numbers"),
            (_, [_, _, _, ..]) => builder.leave_out(name, "R objects"),
            // `scale` gives a matrix of one column.
            (data, &[rows, columns]) if columns != 1.0 || name.is_empty() => {
                let names = self.dimension_names(1).map_or(Vec::new(), Object::strings);
                for (at, column) in matrix_columns(&data, (rows as usize).max(1)).into_iter().enumerate() {
                    let unnamed = format!("{}{}", if name.is_empty() { "V" } else { "" }, at + 1);
                    let name = nested(name, names.get(at).copied().flatten().unwrap_or(&unnamed));
                    self.add_column(builder, &name, column, settings)?;
                    builder.declare(&name, Role::OfMatrix);
                }
            }
            (data, _) => {
                builder.label_next(self.word("label").unwrap_or_default());
                self.add_column(builder, name, data, settings)?
            }
        }
        Ok(())
    }

    /// Adds `data`, with the meaning that this object's attributes give it.
    fn add_column(&self, builder: &mut TableBuilder, name: &str, data: Data, settings: &Settings) -> Result<()> {
        settings.progress.check()?;
        match data {
            Data::Texts(codes) if self.is("haven_labelled") => builder.add(name, self.labelled_texts(&codes, settings)),
            Data::Texts(labels) => builder.add(name, texts(&labels, settings)),
            Data::Logicals(truths) => builder.add(name, declared::logicals(truths)),
            Data::Integers(numbers) | Data::Reals(numbers) => builder.add(name, self.numbers(numbers, settings)?),
            _ => builder.leave_out(name, "R objects"),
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
        } else if self.is("Period") {
            declared::times(self.period_seconds(numbers), "seconds")
        } else if self.is("Duration") || self.is("Interval") {
            declared::times(numbers, "seconds")
        } else if self.is("integer64") {
            let whole = |bits: &f64| Some(bits.to_bits() as i64).filter(|&whole| whole != i64::MIN);
            declared::wholes(numbers.iter().map(whole), settings)
        } else if self.is("haven_labelled") || self.attribute("labels").is_some() {
            self.labelled(numbers, settings)
        } else {
            Raw::Numbers(numbers)
        })
    }

    /// A period of lubridate holds its `seconds`, and has the larger units as attributes. Its year has 365.25 days.
    fn period_seconds(&self, mut seconds: Vec<f64>) -> Vec<f64> {
        const YEAR: f64 = 365.25 * SECONDS_A_DAY;
        let units =
            [("year", YEAR), ("month", YEAR / 12.0), ("day", SECONDS_A_DAY), ("hour", 3600.0), ("minute", 60.0)];
        for (unit, length) in units {
            seconds.iter_mut().zip(self.figures(unit)).for_each(|(seconds, count)| *seconds += count * length);
        }
        seconds
    }

    /// A POSIXlt, whose `parts` are the calendar's and the clock's. Only its offsets, if it has them, lead to UTC.
    fn calendar_times(&self, parts: &[Object]) -> Result<Raw> {
        let names = self.words("names");
        let part = |name: &str| {
            let part = names.iter().zip(parts).find(|(known, _)| **known == Some(name));
            part.map_or(&[][..], |(_, part)| part.as_figures())
        };
        let fields = ["year", "mon", "mday", "hour", "min", "sec"].map(part);
        let rows = fields.iter().map(|field| field.len()).max().unwrap_or(0);
        if rows > 0 && fields.iter().any(|field| field.is_empty()) {
            return Err(damaged("a time lacks one of its parts"));
        }
        // R lets a part run over into the next, as 32 January does.
        let clock_time = |row: usize| {
            let [year, month, day, hour, minute, second] = fields.map(|field| field[row % field.len()]);
            let months = Some(12.0 * (1900.0 + year) + month).filter(|months| months.is_finite())? as i32;
            let first = NaiveDate::from_ymd_opt(months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1)?;
            Some(
                f64::from(first.to_epoch_days()) + day - 1.0 + (3600.0 * hour + 60.0 * minute + second) / SECONDS_A_DAY,
            )
        };
        let mut days: Vec<f64> = (0..rows).map(|row| clock_time(row).unwrap_or(f64::NAN)).collect();
        let offsets = part("gmtoff");
        let zone = self.word("tzone").unwrap_or_default();
        if offsets.len() == rows && days.iter().zip(offsets).all(|(day, offset)| day.is_nan() || !offset.is_nan()) {
            days.iter_mut().zip(offsets).for_each(|(day, offset)| *day -= offset / SECONDS_A_DAY);
            return Ok(declared::dates(days, Some(zone)));
        }
        let is_local = !declared::is_utc(zone) && days.iter().any(|day| day.fract().abs() > 0.0);
        let note = is_local.then(|| Note::info("time_zone", "times are read as the local clock showed them"));
        Ok(Raw::Declared(Values::Date(days.into()), Vec::from_iter(note)))
    }

    fn factor(&self, numbers: &[f64], settings: &Settings) -> Result<Raw> {
        let levels = self.words("levels");
        if passes::count(numbers, |code| code < 1.0 || code > levels.len() as f64) > 0 {
            return Err(damaged("a factor has a code without a level"));
        }
        let codes = passes::map(numbers, |code| if code.is_nan() { Labels::MISSING } else { code as u32 - 1 });
        // `addNA` makes missing a level.
        let labels = declared::tidied(levels.iter().map(|level| level.unwrap_or("<NA>")), &codes, settings);
        Ok(Raw::Declared(Values::Factor(labels.with_order(self.is("ordered"))), Vec::new()))
    }

    /// A column that haven brought from Stata or SPSS. The latter declares some codes to mean missing.
    fn labelled(&self, mut numbers: Vec<f64>, settings: &Settings) -> Raw {
        let names = self.attribute("labels").map_or(Vec::new(), |labels| labels.words("names"));
        let labels = self.figures("labels").iter().zip(names).filter_map(|(&code, name)| Some((code, name?)));
        let listed = self.figures("na_values");
        let range = self.figures("na_range");
        let is_missing = |code: f64| listed.contains(&code) || matches!(*range, [a, b] if a <= code && code <= b);
        let missing = numbers.iter_mut().filter(|code| is_missing(**code)).map(|code| *code = f64::NAN).count();
        declared::labelled(numbers, &Vec::from_iter(labels), declared_missing(missing), settings)
    }

    /// As [`Object::labelled`], where the codes are texts.
    fn labelled_texts(&self, codes: &Labels, settings: &Settings) -> Raw {
        let names = self.attribute("labels").map_or(Vec::new(), |labels| labels.words("names"));
        let labels: HashMap<&str, &str> =
            self.words("labels").into_iter().zip(names).filter_map(|(code, name)| code.zip(name)).collect();
        let listed = self.words("na_values");
        let present = codes.levels.iter().map(|code| Some(code).filter(|code| !listed.contains(&Some(code.as_str()))));
        let present = Labels::from_iter(present).at(&codes.codes);
        let gaps = |labels: &Labels| passes::count(&labels.codes, |code| code == Labels::MISSING);
        declared::labelled_texts(&present, &labels, declared_missing(gaps(&present) - gaps(codes)), settings)
    }
}

fn declared_missing(count: usize) -> Vec<Note> {
    let message = format!("{} that the file declares missing read as missing", counted(count, "value"));
    Vec::from_iter((count > 0).then(|| Fact::MissingMarkers.info(message)))
}

fn matrix_columns(cells: &Data, rows: usize) -> Vec<Data> {
    let split = |cells: &[f64], make: fn(_) -> Data| cells.chunks(rows).map(|column| make(column.to_vec())).collect();
    match cells {
        Data::Logicals(cells) => split(cells, Data::Logicals),
        Data::Integers(cells) | Data::Reals(cells) => split(cells, Data::Reals),
        Data::Texts(Labels { codes, levels, .. }) => {
            let column = |codes: &[u32]| codes.iter().map(|&code| levels.get(code as usize)).collect();
            codes.chunks(rows).map(|codes| Data::Texts(column(codes))).collect()
        }
        _ => vec![Data::Other],
    }
}

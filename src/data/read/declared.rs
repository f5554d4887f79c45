//! Columns whose type the file declares, as those of Parquet, Arrow, R and Stata do.

use std::collections::HashMap;
use std::sync::Arc;

use polars::prelude::{PlHashMap, PlIndexSet};

use super::cells::{Raw, Texts, shown, trim};
use super::levels;
use super::numbers::{FIRST_INEXACT, parse_number};
use super::options::Settings;
use crate::data::passes::{self, until_cancelled};
use crate::data::ranks::key;
use crate::data::{Labels, Rows, Values};
use crate::error::{counted, listing};
use crate::lang::{number_text, quote_name};
use crate::progress::Progress;
use crate::report::{Fact, Note};

const MOST_LISTED: usize = 5;

pub fn logicals(truths: Vec<f64>) -> Raw {
    Raw::Declared(Values::Logical(Arc::new(truths)), Vec::new())
}

/// Days since 1970-01-01 in UTC, which were meant to be shown in `zone`.
pub fn dates(days: Vec<f64>, zone: Option<&str>) -> Raw {
    let is_local = zone.is_some_and(|zone| !is_utc(zone));
    let note = is_local.then(|| Note::info("time_zone", "times are converted to UTC"));
    Raw::Declared(Values::Date(Arc::new(days)), Vec::from_iter(note))
}

pub fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "GMT" | "Etc/UTC" | "+00:00")
}

/// Durations or times of day, which have no type of their own.
pub fn times(amounts: Vec<f64>, unit: &str) -> Raw {
    Raw::Declared(Values::Number(Arc::new(amounts)), vec![times_note(unit)])
}

pub fn times_note(unit: &str) -> Note {
    Fact::Times.info(format!("times are read as numbers of {unit}"))
}

/// Integers that a double may not hold are handed over as text, where `typing` keeps their digits and says so.
pub fn wholes<T: Copy + Into<i128> + ToString>(
    wholes: impl Iterator<Item = Option<T>> + Clone,
    settings: &Settings,
) -> Raw {
    if wholes.clone().flatten().all(|whole| whole.into().unsigned_abs() <= FIRST_INEXACT as u128) {
        return Raw::Numbers(wholes.map(|whole| whole.map_or(f64::NAN, |whole| whole.into() as i64 as f64)).collect());
    }
    let mut texts = Texts::default();
    settings.watch(wholes).for_each(|whole| texts.push(&whole.map(|whole| whole.to_string()).unwrap_or_default()));
    Raw::Texts(texts)
}

pub fn texts<'a>(cells: impl Iterator<Item = Option<&'a str>>, settings: &Settings) -> Raw {
    Raw::Declared(Values::Text(labels([], cells, settings)), Vec::new())
}

/// Texts coded by `levels`, and then in order of appearance. Here `NA` is a text, since missing has a mark of its own.
pub fn labels<'a>(
    levels: impl IntoIterator<Item = &'a str>,
    cells: impl Iterator<Item = Option<&'a str>>,
    settings: &Settings,
) -> Labels {
    let mut distinct = PlIndexSet::from_iter(levels);
    let code = |cell: Option<&'a str>| cell.map_or(Labels::MISSING, |cell| distinct.insert_full(cell).0 as u32);
    let codes: Vec<u32> = until_cancelled(cells, &settings.progress).map(code).collect();
    tidied(distinct.into_iter(), &codes, settings)
}

/// `codes` into `levels`, which are trimmed and composed, and may so become equal or missing.
pub fn tidied<'a, T: AsRef<str> + ?Sized + 'a>(
    levels: impl Iterator<Item = &'a T>,
    codes: &[u32],
    settings: &Settings,
) -> Labels {
    let tidy = |level: &'a T| Some(trim(level.as_ref())).filter(|level| !settings.is_declared_missing(level));
    Labels::from_iter(until_cancelled(levels, &settings.progress).map(tidy)).at(codes)
}

/// Numbers with value labels: a factor in the order of the codes, unless the labels only mark a few special values.
pub fn labelled(mut numbers: Vec<f64>, labels: &[(f64, &str)], mut notes: Vec<Note>, settings: &Settings) -> Raw {
    settings.drop_missing_codes(&mut numbers);
    let labels = labels.iter().map(|&(code, label)| (key(code), trim(label)));
    let label_of: PlHashMap<u64, &str> = labels.filter(|(_, label)| !label.is_empty()).collect();
    let present = settings.watch(numbers.iter().copied()).filter(|code| !code.is_nan());
    let mut used = Vec::from_iter(PlHashMap::from_iter(present.map(|code| (key(code), code + 0.0))).into_values());
    if passes::sort(&mut used, &settings.progress, f64::total_cmp).is_err() {
        return Raw::Numbers(numbers);
    }
    let label = |code: &f64| label_of.get(&key(*code)).copied();
    let bare = used.iter().filter(|code| label(code).is_none()).count();
    if 2 * bare >= used.len() {
        let meanings =
            used.iter().filter_map(|code| Some(format!("{} is {}", number_text(*code), shown(label(code)?))));
        let message = format!(
            "read as numbers, since few values have labels ({}); `na =` takes codes that mean missing",
            listing(meanings, MOST_LISTED)
        );
        notes.extend((bare < used.len()).then(|| Fact::ValueLabels.warning(message)));
        return Raw::Declared(Values::Number(Arc::new(numbers)), notes);
    }
    if bare > 0 {
        notes.push(Fact::ValueLabels.info(format!("{} without a label kept as levels", counted(bare, "code"))));
    }
    let levels = level_names(used.iter().map(|code| (number_text(*code), label(code))));
    let position = |code: f64| used.binary_search_by(|other| other.total_cmp(&(code + 0.0)));
    let codes = passes::map(&numbers, |code| position(code).map_or(Labels::MISSING, |at| at as u32));
    Raw::Declared(Values::Factor(tidied(levels.iter(), &codes, settings)), notes)
}

/// Texts with value labels: a factor in the order of the codes, unless no code that occurs has a label.
pub fn labelled_texts(codes: &Labels, labels: &HashMap<&str, &str>, notes: Vec<Note>, settings: &Settings) -> Raw {
    let codes = tidied(codes.levels.iter(), &codes.codes, settings).used_in(&Rows::All(codes.codes.len()));
    let label = |code: &String| labels.get(code.as_str()).map(|label| trim(label)).filter(|label| !label.is_empty());
    if codes.levels.iter().all(|code| label(code).is_none()) {
        return Raw::Declared(Values::Text(codes), notes);
    }
    let codes = codes.sorted();
    let levels = level_names(codes.levels.iter().map(|code| (code.clone(), label(code))));
    Raw::Declared(Values::Factor(tidied(levels.iter(), &codes.codes, settings)), notes)
}

/// The name of each code's level: its label, with the code too if that would merge it with another.
fn level_names<'a>(codes: impl Iterator<Item = (String, Option<&'a str>)>) -> Vec<String> {
    let codes: Vec<_> = codes.collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    codes.iter().for_each(|(code, label)| *uses.entry(label.unwrap_or(code)).or_default() += 1);
    let name = |(code, label): &(String, Option<&str>)| match *label {
        Some(label) if uses[label] == 1 => label.into(),
        Some(label) => format!("{label} ({code})"),
        None => code.clone(),
    };
    codes.iter().map(name).collect()
}

/// The note, if any, on a column that was declared as text. Its message leaves naming the column to the caller.
pub fn remark(name: &str, values: &Values, progress: &Progress) -> Option<Note> {
    let Values::Text(labels) = values else { return None };
    if labels.levels.is_empty()
        || until_cancelled(labels.levels.iter(), progress).any(|level| parse_number(level).is_none())
    {
        return levels::remark(name, labels, progress);
    }
    let name = quote_name(name);
    let note = Note::info("numbers_as_text", "holds numbers, but is saved as text and stays so");
    Some(note.remedy(format!("mutate({name} = as.numeric({name}))")))
}

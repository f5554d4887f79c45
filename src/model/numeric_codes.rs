//! Notices a number column that is most likely labels: block 1 to 4, entry 1 to 56.

use super::{Model, Spec};
use crate::data::{Rows, Values};
use crate::design::Coding;
use crate::error::listing;
use crate::lang::Expr;
use crate::num::summary::range;
use crate::report::Note;

/// Codes that lie further apart than this are not counted.
const WIDEST_SPAN: f64 = 1e6;
/// With no word in its name to go by, a longer run of numbers is as likely a time or a position.
const MOST_UNNAMED_LEVELS: f64 = 12.0;
/// The most that the sizes of the levels differ in a design with a few plots lost.
const MOST_IMBALANCE: f64 = 1.25;

/// Words for things that are numbered, in any way.
const UNITS: &str = "accession animal batch bench blk bloc block bloco bloque brood cage chamber chick clinic clone code \
    cow cultivar cv entry env environment family farm field gen geno genotype herd hospital hybrid id isolate judge lab \
    line litter loc location lot mainplot operator orchard participant patient pen plate plot rater rep replicate \
    replication run school site station strain subject subplot tank tray trial var variety wholeplot";
/// Words for classes, whose numbers are codes if they run without a gap. Treatments 0, 50 and 100 are doses.
const CLASSES: &str = "arm breed category condition diet ethnicity gender group method period race region sex soil \
    species treat treatment trt type zone";
/// Words for what is measured or rated, and for times and positions.
const MEASURES: &str = "age amount area col column conc concentration dai dap dat date day density depth diameter dist \
    distance dose dosage duration east grade height hour lat latitude length level lon long longitude mass minute month \
    north pct per percent position rain rainfall range rank rate rating row scale score sev severity size spacing stage temp \
    temperature time visit volume week weight width year yield";

/// The words of a column's name, in lower case: `plotID_2` has `plot` and `id`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether a word, or the singular of it, is in a list that is separated by spaces.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word || Some(known) == word.strip_suffix('s'))
}

/// Whether a name says that its column labels things, such as plots or subjects.
pub fn is_named_as_unit(name: &str) -> bool {
    words(name).iter().any(|word| is_among(word, UNITS))
}

pub fn is_measure(word: &str) -> bool {
    is_among(word, MEASURES)
}

/// How many levels a column has in these rows, if its numbers are labels. Labels are whole and repeated, and either the
/// name says that they label, or they run 1, 2, 3, ... as balanced as only a design makes them.
pub fn coded_levels(name: &str, values: &Values, rows: &Rows) -> Option<usize> {
    let Values::Number(values) = values else { return None };
    let words = words(name);
    let noun = words.iter().rfind(|word| !is_among(word, "no nr num number"))?;
    let is_tally = words.len() > 1 && is_among(&words[0], "n no nr num number total");
    if is_tally || words.iter().any(|word| is_measure(word) || is_among(word, "count")) {
        return None;
    }
    // A plural, such as `farms`, counts things.
    let [is_unit, is_class] = [UNITS, CLASSES].map(|list| list.split(' ').any(|known| known == noun));
    let largest = if is_unit || is_class { f64::MAX } else { MOST_UNNAMED_LEVELS };
    let present = || rows.iter().map(|row| values[row]).filter(|value| !value.is_nan());
    if !present().all(|value| value.fract() == 0.0 && (0.0..=largest).contains(&value)) {
        return None;
    }
    let (low, high) = present().fold((f64::INFINITY, 0.0), |(low, high), value| (value.min(low), value.max(high)));
    // An indicator of 0 and 1 is coded as a factor would be.
    if high <= 1.0 || high - low > WIDEST_SPAN {
        return None;
    }
    let mut counts = vec![0.0; (high - low) as usize + 1];
    present().for_each(|value| counts[(value - low) as usize] += 1.0);
    let levels = counts.iter().filter(|&&count| count > 0.0).count();
    let (fewest, most) = range(&counts);
    let is_run = low <= 1.0 && fewest >= 1.0;
    let is_designed = low == 1.0 && fewest >= 2.0 && most <= MOST_IMBALANCE * fewest && noun.chars().count() > 1;
    let is_repeated = levels >= 2 && 2 * present().count() >= 3 * levels;
    (is_repeated && (is_unit || (is_class && is_run) || is_designed)).then_some(levels)
}

impl Model {
    /// Whether a number column holds labels, and more than the two for which a slope is the same fit as a factor.
    pub fn has_coded_levels(&self, name: &str) -> bool {
        let levels =
            self.data().find_loaded(name).and_then(|column| coded_levels(name, &column.values, &self.sample.rows));
        levels.is_some_and(|levels| levels > 2)
    }

    /// Warns of labels that a typed formula fits as slopes.
    pub(super) fn numeric_codes(&self) -> Option<Note> {
        let design = self.design().ok()?;
        let variables = design.variables.iter().zip(&design.formula.variables);
        let slopes = variables.filter(|(variable, _)| matches!(variable.coding, Coding::Number));
        let coded: Vec<&Expr> = slopes
            .map(|(_, written)| written)
            .filter(|written| written.as_name().is_some_and(|name| self.has_coded_levels(name)))
            .collect();
        let message = match coded[..] {
            [] => return None,
            [name] => format!("{name} is fitted as a quantity; if its numbers are labels, use factor({name})"),
            _ => format!("{} are fitted as quantities; if their numbers are labels, use factor()", listing(&coded, 5)),
        };
        let as_factor = |part: &Expr| coded.contains(&part).then(|| Expr::call("factor", [part.clone()]));
        let refit = Spec { formula: design.formula.rewrite(&self.spec.formula, as_factor)?, ..self.spec.clone() };
        Some(Note::warning("numeric_codes", message).remedy(refit.call().to_string()))
    }
}

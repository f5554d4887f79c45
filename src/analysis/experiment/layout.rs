//! The marked columns as partitions, what has been learned of their layout so far, and the questions about the rest.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::analysis::partition::Partition;
use crate::bail;
use crate::data::{Column, Dataset, Groups, Rows, Type, Values};
use crate::error::Result;
use crate::model::CorrelationStructure;
use crate::model::numeric_codes::{coded_levels, is_among, words};
use crate::progress::Progress;

/// Units of which at least this share of the treatments' places is filled are complete, but for lost plots.
const LEAST_COMPLETE: f64 = 0.8;
/// With more classes than this share of the rows, only a few checks are repeated.
const MOST_REPLICATED: f64 = 0.75;
/// The cells of every set of factors are kept, so memory grows with the rows times the strata.
const MOST_ROWS: usize = 1_000_000;
/// Fractions with more values than this were measured, not chosen.
const MOST_DOSES: usize = 24;

/// Words in the names of columns.
pub const PLACES: &str = "site loc location farm station county env environment trial centre center";
pub const YEARS: &str = "year yr season";
pub const BLOCKS: &str = "block blk bloc bloco bloque rep repl replicate replication";
pub const PLOTS: &str = "plot mainplot wholeplot subplot";
pub const SUBJECTS: &str = "subject id patient participant animal rat mouse chick calf cow pig";
pub const LINES: &str = "row rowpos col column colpos period";
pub const TIMES: &str = "time week wk day date month year yr season hour minute age visit occasion session period \
    harvest cut dai dap dat dpi";

#[derive(Clone, Default, PartialEq)]
pub struct Marks {
    /// The columns of the response.
    pub response: Vec<String>,
    /// Treatments and covariates, each with whether it was marked as crossed.
    pub predictors: Vec<(String, bool)>,
    pub blocks: Vec<String>,
    pub allows_correlation: bool,
}

#[derive(Clone)]
pub struct Question {
    pub text: String,
    pub answers: Vec<Answer>,
}

#[derive(Clone)]
pub struct Answer {
    pub text: String,
    /// What follows from it, in a few words.
    pub remark: &'static str,
}

pub struct Factor {
    pub name: String,
    pub kind: Type,
    pub levels: Partition,
    pub is_crossed: bool,
}

/// Positions among the factors, the outermost first. They stand for the combinations of those factors' levels.
pub type Set = Vec<usize>;

pub struct Layout<'a> {
    pub factors: Vec<Factor>,
    pub blocks: Set,
    pub treatments: Set,
    pub covariates: Vec<String>,
    /// The units above the single rows.
    pub strata: Vec<Set>,
    /// The strata that each hold a whole trial.
    pub environments: Vec<Set>,
    /// Whether the environments are a sample, and not treatments.
    pub are_environments_random: bool,
    pub time: Option<Time>,
    /// Rows that have every factor. Lost plots still show the layout.
    pub rows: usize,
    /// The positions among those rows that have a response.
    pub observed: Vec<usize>,
    pub remarks: Vec<String>,
    /// A sentence for each column whose labels were found to restart.
    pub restarts: Vec<String>,
    /// Why a model with one error term may be wrong.
    pub doubt: Option<String>,
    pub answered: Vec<String>,
    pub question: Option<Question>,
    answers: &'a [usize],
    /// The cells of each sorted set that has been asked for.
    known_cells: RefCell<HashMap<Set, Partition>>,
}

pub struct Time {
    pub factor: usize,
    pub subjects: Set,
    pub correlation: Option<CorrelationStructure>,
}

fn is_named(name: &str, lists: &[&str]) -> bool {
    words(name).last().is_some_and(|word| lists.iter().any(|list| is_among(word, list)))
}

pub fn is_named_as_block(name: &str) -> bool {
    is_named(name, &[BLOCKS, PLOTS, SUBJECTS])
}

/// Whether the last word of a name says time, as that of `sample_day` does and that of `days_to_heading` does not.
pub fn is_named_as_time(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among(word, TIMES) || is_among(word, "t quarter second"))
}

impl<'a> Layout<'a> {
    pub fn new(data: &Dataset, marks: &Marks, answers: &'a [usize], progress: &Progress) -> Result<Layout<'a>> {
        if data.rows() > MOST_ROWS {
            bail!("the layout of an experiment is read from {MOST_ROWS} rows at most; type the formula instead");
        }
        let load = |name: &String| data.find(name).map(|column| column.load(progress));
        let mut columns: Vec<(&Column, Option<bool>)> = Vec::new();
        let mut covariates = Vec::new();
        let mut measured: Vec<&Column> = marks.response.iter().filter_map(load).collect::<Result<_>>()?;
        let predictors = marks.predictors.iter().map(|(name, is_crossed)| (name, Some(*is_crossed)));
        for (name, is_crossed) in marks.blocks.iter().map(|name| (name, None)).chain(predictors) {
            let Some(column) = load(name).transpose()? else { continue };
            if is_crossed.is_none() || has_levels(column, progress)? {
                columns.push((column, is_crossed));
            } else {
                covariates.push(name.clone());
                measured.push(column);
            }
        }
        let rows = Rows::keeping(data.rows(), |row| columns.iter().all(|(column, _)| !column.values.is_missing(row)));
        let is_observed = |&index: &usize| measured.iter().all(|column| !column.values.is_missing(rows.get(index)));
        let observed: Vec<usize> = (0..rows.len()).filter(is_observed).collect();
        if observed.is_empty() {
            bail!("no row has a value in every marked column");
        }
        let mut layout = Layout {
            factors: Vec::new(),
            blocks: Vec::new(),
            treatments: Vec::new(),
            covariates,
            strata: Vec::new(),
            environments: Vec::new(),
            are_environments_random: false,
            time: None,
            rows: rows.len(),
            observed,
            remarks: Vec::new(),
            restarts: Vec::new(),
            doubt: None,
            answered: Vec::new(),
            question: None,
            answers,
            known_cells: RefCell::default(),
        };
        for (column, is_crossed) in columns {
            let levels = partition(&column.try_take(&rows, progress)?, progress)?;
            if levels.take(&layout.observed).classes() == 1 {
                layout.remarks.push(format!("{} has one level, and is left out.", column.name));
                continue;
            }
            if is_crossed.is_some() { &mut layout.treatments } else { &mut layout.blocks }.push(layout.factors.len());
            let is_crossed = is_crossed == Some(true);
            layout.factors.push(Factor { name: column.name.clone(), kind: column.values.kind(), levels, is_crossed });
        }
        Ok(layout)
    }

    /// The position of the answer that was given, or else of the first.
    pub fn ask(&mut self, text: String, answers: impl IntoIterator<Item = (String, &'static str)>) -> usize {
        let answers: Vec<Answer> = answers.into_iter().map(|(text, remark)| Answer { text, remark }).collect();
        match self.answers.get(self.answered.len()).filter(|&&given| given < answers.len()) {
            Some(&given) => {
                self.answered.push(answers[given].text.clone());
                given
            }
            None => {
                self.question.get_or_insert(Question { text, answers });
                0
            }
        }
    }

    pub fn name(&self, factor: usize) -> &str {
        &self.factors[factor].name
    }

    pub fn is_named(&self, factor: usize, lists: &[&str]) -> bool {
        is_named(self.name(factor), lists)
    }

    pub fn names(&self, set: &[usize]) -> Vec<String> {
        set.iter().map(|&factor| self.name(factor).into()).collect()
    }

    /// `a, b and c`.
    pub fn listed(&self, set: &[usize]) -> String {
        match set {
            [others @ .., last] if !others.is_empty() => {
                format!("{} and {}", self.names(others).join(", "), self.name(*last))
            }
            _ => self.names(set).concat(),
        }
    }

    pub fn cells(&self, set: &[usize]) -> Partition {
        let mut sorted = set.to_vec();
        sorted.sort_unstable();
        if let Some(known) = self.known_cells.borrow().get(&sorted) {
            return known.clone();
        }
        let cells = match sorted.split_last() {
            Some((&last, others)) => self.cells(others).infimum(&self.factors[last].levels),
            None => Partition::whole(self.rows),
        };
        self.known_cells.borrow_mut().insert(sorted, cells.clone());
        cells
    }

    /// The set without the factors that the others imply, as uniquely labelled blocks imply their replicate.
    pub fn shortest(&self, set: &[usize]) -> Set {
        let classes = self.cells(set).classes();
        set.iter().rev().fold(set.to_vec(), |kept, factor| {
            let fewer = without(&kept, &[*factor]);
            if self.cells(&fewer).classes() == classes { fewer } else { kept }
        })
    }

    pub fn label(&self, set: &[usize]) -> String {
        self.names(&self.shortest(set)).join(":")
    }

    /// The treatments that differ within these units.
    pub fn varying_in(&self, units: &[usize]) -> Set {
        let units = self.cells(units);
        self.treatments.iter().copied().filter(|&factor| !units.is_within(&self.factors[factor].levels)).collect()
    }

    /// Whether the combinations of these factors have several rows each, as a rule.
    pub fn is_replicated(&self, set: &[usize]) -> bool {
        self.cells(set).classes() as f64 <= MOST_REPLICATED * self.rows as f64
    }

    /// Whether each of these units holds each combination of the treatments as often as the others do.
    pub fn is_complete(&self, units: &[usize], treatments: &[usize]) -> bool {
        let [units, treatments] = [units, treatments].map(|set| self.cells(set));
        let cells = units.infimum(&treatments);
        let sizes = cells.sizes();
        let mut most = vec![0; treatments.classes()];
        for row in 0..self.rows {
            most[treatments.class(row)] = most[treatments.class(row)].max(sizes[cells.class(row)]);
        }
        self.rows as f64 >= LEAST_COMPLETE * (units.classes() * most.iter().sum::<usize>()) as f64
    }

    /// Adds a stratum, unless it is known already, or is the single rows.
    pub fn add_stratum(&mut self, set: Set) {
        let cells = self.cells(&set);
        if (2..self.rows).contains(&cells.classes()) && self.strata.iter().all(|known| self.cells(known) != cells) {
            self.strata.push(set);
        }
    }
}

pub fn union(first: &[usize], second: &[usize]) -> Set {
    [first, &without(second, first)].concat()
}

pub fn without(set: &[usize], others: &[usize]) -> Set {
    set.iter().copied().filter(|factor| !others.contains(factor)).collect()
}

/// Every choice of one or more members, in the order of a formula's terms.
pub fn subsets(set: &[usize]) -> Vec<Set> {
    let chosen =
        |bits: usize| set.iter().enumerate().filter(|(at, _)| (bits >> at) & 1 == 1).map(|(_, own)| *own).collect();
    let mut all: Vec<Set> = (1..1 << set.len()).map(chosen).collect();
    all.sort_by_key(Vec::len);
    all
}

fn partition(column: &Column, progress: &Progress) -> Result<Partition> {
    let groups = Groups::new(std::slice::from_ref(column), column.values.len(), progress)?;
    Ok(Partition::new(groups.of_row.into_iter()))
}

/// Whether a predictor's values were chosen and repeated, as doses are, and not measured, as a covariate is.
fn has_levels(column: &Column, progress: &Progress) -> Result<bool> {
    let Values::Number(numbers) = &column.values else { return Ok(true) };
    if coded_levels(&column.name, &column.values, &Rows::All(numbers.len())).is_some() {
        return Ok(true);
    }
    let present = column.try_take(&Rows::keeping(numbers.len(), |row| !numbers[row].is_nan()), progress)?;
    let sizes = partition(&present, progress)?.sizes();
    let single = sizes.iter().filter(|&&size| size == 1).count();
    let is_whole = numbers.iter().all(|number| number.is_nan() || number.fract() == 0.0);
    Ok(10 * single <= sizes.len() && (is_whole || sizes.len() <= MOST_DOSES))
}

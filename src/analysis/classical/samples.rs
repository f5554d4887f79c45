//! The values that a test compares: one sample, two, pairs, or several groups.

use super::verdict::dropped;
use crate::analysis::explore::Variable;
use crate::data::Groups;
use crate::error;
use crate::error::{Result, counted, listing};
use crate::num::summary::{complete_pairs, present};
use crate::report::Note;

#[derive(Clone)]
pub struct Sample {
    /// A column, or a level of the grouping.
    pub name: String,
    pub values: Vec<f64>,
}

/// One sample or two, without missing values.
pub struct Samples {
    pub(super) first: Sample,
    pub(super) second: Option<Sample>,
    pub(super) is_paired: bool,
    /// The names of the response and of the grouping, where the samples are its levels.
    pub(super) grouped: Option<(String, String)>,
    pub(super) notes: Vec<Note>,
}

/// A response, split by a grouping.
pub struct Grouped<'a> {
    pub response: &'a Variable,
    pub groups: &'a Groups,
}

impl Grouped<'_> {
    /// The groups that have a label and a value.
    fn usable(&self) -> Vec<usize> {
        let has_value = |group: usize| self.groups.members(group).any(|row| !self.response.1[row].is_nan());
        (0..self.groups.len()).filter(|&group| !self.groups.has_missing_key(group) && has_value(group)).collect()
    }

    /// The samples, and a note of the rows that are in none.
    pub(super) fn samples(&self) -> (Vec<Sample>, Option<Note>) {
        let sample =
            |group| Sample { name: self.groups.label(group), values: self.groups.present(group, &self.response.1) };
        let samples: Vec<Sample> = self.usable().into_iter().map(sample).collect();
        let used: usize = samples.iter().map(|sample| sample.values.len()).sum();
        (samples, dropped(self.response.1.len() - used, "row"))
    }

    fn two(&self) -> Result<[usize; 2]> {
        self.usable().try_into().map_err(|usable: Vec<usize>| {
            let (y, g) = (&self.response.0, self.groups.name());
            let labels = listing(usable.iter().map(|&group| self.groups.label(group)), 6);
            let error = error!("this test compares two groups, and `{g}` has {} with values of {y}", usable.len());
            match usable.len() {
                0 | 1 => error,
                _ => error
                    .hint(format!("choose two of {labels} with subset =, or compare all with kruskal.test() or lm()")),
            }
        })
    }

    fn names(&self) -> Option<(String, String)> {
        Some((self.response.0.clone(), self.groups.name()))
    }

    pub fn independent(&self) -> Result<Samples> {
        self.two()?;
        let (mut samples, note) = self.samples();
        let second = samples.pop();
        let first = samples.remove(0);
        Ok(Samples { first, second, is_paired: false, grouped: self.names(), notes: Vec::from_iter(note) })
    }

    /// Pairs the rows that share an `id`, or else the rows of each group in their order. A missing value takes its own
    /// pair out, and never shifts the others.
    pub fn paired(&self, id: Option<&Groups>) -> Result<Samples> {
        let Grouped { response: (_, y), groups } = *self;
        let two = self.two()?;
        let [first, second] = two.map(|group| groups.label(group));
        let name_the_pairs = "name the column that tells the pairs, as in id = subject";
        let unlabelled = (0..groups.len()).filter(|&group| groups.has_missing_key(group));
        let mut unplaced: usize = unlabelled.map(|group| groups.rows_of(group).len()).sum();
        let mut sides = two.map(|group| groups.members(group).map(|row| y[row]).collect::<Vec<f64>>());
        if let Some(id) = id {
            for (side, group) in sides.iter_mut().zip(two) {
                let mut by_id = vec![None; id.len()];
                for row in groups.members(group) {
                    let pair = id.of_row[row] as usize;
                    if id.has_missing_key(pair) {
                        unplaced += 1;
                    } else if by_id[pair].replace(y[row]).is_some() {
                        let error =
                            error!("{} {} has several rows of {}", id.name(), id.label(pair), groups.label(group));
                        return Err(error.hint("a pair has one row of each; summarize() can average the repeats"));
                    }
                }
                let known = (0..id.len()).filter(|&pair| !id.has_missing_key(pair));
                *side = known.map(|pair| by_id[pair].unwrap_or(f64::NAN)).collect();
            }
        } else if unplaced > 0 || sides[0].len() != sides[1].len() {
            let why = match unplaced {
                0 => format!("{first} has {} and {second} has {}", counted(sides[0].len(), "row"), sides[1].len()),
                _ => format!("`{}` is missing in {}", groups.name(), counted(unplaced, "row")),
            };
            return Err(error!("the rows cannot be paired by their order: {why}").hint(name_the_pairs));
        }
        let by_order = format!(
            "the first row of {first} is paired with the first of {second}, and so on; id = pairs them by a column"
        );
        let [x, y] = sides;
        let mut samples = Samples::paired(Sample { name: first, values: x }, Sample { name: second, values: y })?;
        samples.notes.extend(id.is_none().then(|| Note::warning("paired_by_order", by_order)));
        samples.notes.extend(dropped(unplaced, "row"));
        Ok(Samples { grouped: self.names(), ..samples })
    }
}

impl Samples {
    pub fn independent(first: Sample, second: Option<Sample>) -> Samples {
        let mut missing = 0;
        let mut complete = |sample: Sample| {
            let values = present(&sample.values);
            missing += sample.values.len() - values.len();
            Sample { values, ..sample }
        };
        let first = complete(first);
        let second = second.map(complete);
        Samples { first, second, is_paired: false, grouped: None, notes: Vec::from_iter(dropped(missing, "row")) }
    }

    pub fn paired(first: Sample, second: Sample) -> Result<Samples> {
        let count = first.values.len();
        if count != second.values.len() {
            return Err(error!(
                "pairs need as many values of each, but {} has {count} and {} has {}",
                first.name,
                second.name,
                second.values.len()
            ));
        }
        let (x, y) = complete_pairs(&first.values, &second.values);
        let notes = Vec::from_iter(dropped(count - x.len(), "pair"));
        let second = Some(Sample { values: y, ..second });
        Ok(Samples { first: Sample { values: x, ..first }, second, is_paired: true, grouped: None, notes })
    }

    pub(super) fn each(&self) -> impl Iterator<Item = &Sample> + Clone {
        std::iter::once(&self.first).chain(&self.second)
    }

    pub(super) fn require_at_least(&self, least: usize, test: &str) -> Result<()> {
        match self.each().find(|sample| sample.values.len() < least) {
            Some(Sample { values, .. }) if self.is_paired => {
                Err(error!("{test} needs {}, and has {}", counted(least, "complete pair"), values.len()))
            }
            Some(Sample { name, values }) => {
                Err(error!("{test} needs {} of {name}, and has {}", counted(least, "value"), values.len()))
            }
            None => Ok(()),
        }
    }

    /// The second sample, if it is independent of the first.
    pub(super) fn other(&self) -> Option<&[f64]> {
        self.second.as_ref().filter(|_| !self.is_paired).map(|sample| &sample.values[..])
    }

    /// The first sample, or the differences within the pairs.
    pub(super) fn values(&self) -> Vec<f64> {
        match self.second.as_ref().filter(|_| self.is_paired) {
            Some(second) => self.first.values.iter().zip(&second.values).map(|(x, y)| x - y).collect(),
            None => self.first.values.clone(),
        }
    }

    /// What a title says is tested: "len by supp".
    pub(super) fn subject(&self) -> String {
        match (&self.grouped, &self.second) {
            (Some((response, grouping)), _) => format!("{response} by {grouping}"),
            (None, Some(second)) => format!("{} against {}", self.first.name, second.name),
            (None, None) => self.first.name.clone(),
        }
    }

    /// The first sample against the second: "len {relation} where supp is OJ {link} where it is VC".
    pub(super) fn comparison(&self, relation: &str, link: &str) -> String {
        let first = &self.first.name;
        let second = self.second.as_ref().map_or("", |sample| &sample.name);
        match &self.grouped {
            Some((response, grouping)) => format!("{response} {relation} for {grouping} {first} {link} for {second}"),
            None => format!("{first} {relation} {link} {second}"),
        }
    }

    /// "OJ - VC", for two samples.
    pub(super) fn contrast(&self) -> Option<String> {
        self.second.as_ref().map(|second| format!("{} - {}", self.first.name, second.name))
    }

    /// The heading of the samples' names.
    pub(super) fn heading(&self) -> &str {
        self.grouped.as_ref().map_or("sample", |(_, grouping)| grouping)
    }
}

//! The structure of the units: which columns are blocks, what is nested in what, and which units hold a whole trial.

use super::layout::{BLOCKS, LINES, Layout, PLACES, PLOTS, Set, YEARS, is_named_as_block, subsets, union, without};
use crate::error;
use crate::error::Result;
use crate::progress::Progress;

/// The terms and the strata double with each further column.
const MOST_FACTORS: usize = 6;
/// A label with this many times the treatments of one block has more than lost plots could explain.
const LEAST_MIXTURE: f64 = 1.25;

#[derive(Clone, Copy)]
enum Relation {
    Crossed,
    /// The second is nested in the first.
    Holds,
    LiesIn,
}

impl Layout<'_> {
    /// Blocks are often marked as predictors, as a formula has them.
    pub fn find_blocks(&mut self) -> Result<()> {
        let among =
            |test: &dyn Fn(usize) -> bool| Set::from_iter(self.treatments.iter().copied().filter(|&own| test(own)));
        let mut found = among(&|factor| is_named_as_block(self.name(factor)) && !self.factors[factor].is_crossed);
        if !found.is_empty() || !self.blocks.is_empty() {
            found.extend(among(&|factor| self.is_named(factor, &[PLACES])));
        }
        if found.len() == self.treatments.len() {
            found.clear();
        }
        let all = self.treatments.clone();
        let has_none = found.is_empty() && self.blocks.is_empty();
        if has_none && all.len() > 1 && !self.is_replicated(&all) && self.is_complete(&all[..1], &all[1..]) {
            found = among(&|factor| !self.factors[factor].is_crossed);
            if found.len() != 1 || all.len() == 2 {
                let text = format!("Each combination of {} occurs once. Which are the blocks?", self.listed(&all));
                let answers = all.iter().map(|&factor| (format!("{} marks the blocks", self.name(factor)), ""));
                let answers: Vec<_> =
                    answers.chain([("All are treatments".into(), "an unreplicated factorial")]).collect();
                found = Vec::from_iter(all.get(self.ask(text, answers)).copied());
            }
        }
        self.treatments = without(&all, &found);
        self.blocks.extend(found);
        if self.treatments.len().max(self.blocks.len()) > MOST_FACTORS {
            let error = error!("an experiment can have {MOST_FACTORS} treatment factors and as many blocking columns");
            return Err(error.hint("mark fewer, or type the formula"));
        }
        Ok(())
    }

    /// The strata are the blocks, each with those that it is nested in, and the cells where blocks cross.
    pub fn nest_blocks(&mut self, progress: &Progress) -> Result<()> {
        let mut blocks = self.blocks.clone();
        blocks.sort_by_key(|&block| {
            (!self.is_named(block, &[PLACES, YEARS]), !self.is_named(block, &[BLOCKS]), self.is_named(block, &[PLOTS]))
        });
        let mut units: Vec<Set> = blocks.iter().map(|&block| vec![block]).collect();
        for second in 1..units.len() {
            // The nearest holder comes first, and brings its own.
            for first in (0..second).rev() {
                progress.check()?;
                let (outer, inner) = match self.relation(&units[first], &units[second]) {
                    Relation::Crossed => continue,
                    Relation::Holds => (first, second),
                    Relation::LiesIn => (second, first),
                };
                let holders = without(&units[outer], &[blocks[inner]]);
                for unit in units.iter_mut().filter(|unit| unit.contains(&blocks[inner])) {
                    *unit = union(&holders, unit);
                }
            }
        }
        for chosen in subsets(&Vec::from_iter(0..units.len())) {
            progress.check()?;
            self.add_stratum(chosen.iter().fold(Vec::new(), |set, &index| union(&set, &units[index])));
        }
        self.blocks = units.iter().fold(Vec::new(), |set, unit| union(&set, unit));
        Ok(())
    }

    /// Each unit is a blocking column, after those that it is known to be nested in.
    fn relation(&mut self, first: &[usize], second: &[usize]) -> Relation {
        let [of_first, of_second] = [first, second].map(|unit| self.cells(unit));
        if of_second.is_within(&of_first) {
            return Relation::Holds;
        } else if of_first.is_within(&of_second) {
            return Relation::LiesIn;
        }
        let [a, b] = [first, second].map(|unit| unit[unit.len() - 1]);
        let [name_a, name_b] = [a, b].map(|block| self.name(block).to_owned());
        let restarts = |inner: &str, outer: &str| format!("The labels of {inner} restart in each {outer}");
        let evident = self.evident_relation([a, b], [first, second]);
        match evident {
            Some(Relation::Holds) => self.restarts.push(restarts(&name_b, &name_a) + "."),
            Some(Relation::LiesIn) => self.restarts.push(restarts(&name_a, &name_b) + "."),
            _ => {}
        }
        evident.unwrap_or_else(|| {
            let text = format!("The labels of {name_b} recur in each {name_a}. Do they name the same things there?");
            let answers = [
                (restarts(&name_b, &name_a), "nested"),
                (restarts(&name_a, &name_b), "nested"),
                (format!("Each {name_b} is the same one in every {name_a}"), "crossed"),
            ];
            [Relation::Holds, Relation::LiesIn, Relation::Crossed][self.ask(text, answers)]
        })
    }

    /// What the names or the treatments tell of two blocking columns whose labels cross.
    fn evident_relation(&self, [a, b]: [usize; 2], [first, second]: [&[usize]; 2]) -> Option<Relation> {
        let are_named = |one: &[&str], other: &[&str]| self.is_named(a, one) && self.is_named(b, other);
        if are_named(&[PLACES], &[BLOCKS, PLOTS]) || are_named(&[BLOCKS], &[PLOTS]) {
            return Some(Relation::Holds);
        } else if are_named(&[PLACES], &[YEARS]) || are_named(&[YEARS], &[PLACES]) || are_named(&[LINES], &[LINES]) {
            return Some(Relation::Crossed);
        }
        let cells = union(first, second);
        let treatments_in = |units: &[usize]| {
            self.cells(&union(units, &self.treatments)).classes() as f64 / self.cells(units).classes() as f64
        };
        let is_arbitrary = |label: &[usize]| {
            self.is_replicated(&cells) && treatments_in(label) > LEAST_MIXTURE * treatments_in(&cells)
        };
        let is_replicate = |units: &[usize]| !self.is_replicated(&union(units, &self.treatments));
        match [first, second, &cells].map(|units| self.is_complete(units, &self.treatments)) {
            // Treatments are balanced in two directions only by design.
            [true, true, false] => Some(Relation::Crossed),
            // Incomplete blocks make up a replicate, and one label has other treatments in each replicate.
            [true, false, false] if is_replicate(first) && is_arbitrary(second) => Some(Relation::Holds),
            [false, true, false] if is_replicate(second) && is_arbitrary(first) => Some(Relation::LiesIn),
            _ => None,
        }
    }

    /// Where units hold replicates of the treatments, the treatments' effects may differ among them.
    pub fn find_series(&mut self) {
        let holds_trial = |unit: &&Set| {
            let own = self.cells(unit);
            let with_treatments = union(unit, &self.treatments);
            let plots = self.cells(&with_treatments);
            // The rows of a Latin square are no trials, however often they repeat a treatment.
            let is_cut_by = |other: &Set| {
                let theirs = self.cells(other);
                !own.is_within(&theirs) && !theirs.is_within(&own) && self.varying_in(&union(unit, other)).is_empty()
            };
            plots != own
                && self.is_replicated(&with_treatments)
                && self.strata.iter().all(|other| self.cells(other) != plots && !is_cut_by(other))
        };
        self.environments = self.strata.iter().filter(holds_trial).cloned().collect();
        let columns = self.environments.iter().fold(Vec::new(), |set, unit| union(&set, unit));
        if columns.is_empty() {
            return;
        }
        let places = self.listed(&columns);
        let text = format!("The treatments are replicated within each {places}. Where should the conclusions hold?");
        let answers = [
            (format!("In any {places} like these"), "a sample, or subsampled plots"),
            ("In just these ones".into(), "fixed, like a treatment"),
        ];
        self.are_environments_random = self.ask(text, answers) == 0;
        if !self.are_environments_random {
            self.treatments = union(&columns, &self.treatments);
            self.strata.retain(|unit| !self.environments.contains(unit));
        }
    }
}

//! The units that have no column of their own: subjects that were measured again and again, whole plots and strips.

use super::layout::{Layout, SUBJECTS, Set, TIMES, Time, union, without};
use crate::data::Type;
use crate::model::CorrelationStructure;

/// An unstructured covariance of more times has too many parameters for most trials.
const MOST_UNSTRUCTURED: usize = 6;

impl Layout<'_> {
    /// Times cannot be randomized, so the rows of one subject may be the more alike the nearer they are.
    pub fn find_time(&mut self, allows_correlation: bool) {
        let has_subjects = self.blocks.iter().any(|&block| self.is_named(block, &[SUBJECTS]));
        for factor in if self.blocks.is_empty() { Vec::new() } else { self.varying_in(&self.blocks) } {
            let kind = self.factors[factor].kind;
            if !(kind == Type::Date || self.is_named(factor, &[TIMES]) || (has_subjects && kind == Type::Number)) {
                continue;
            }
            let subjects = union(&self.blocks, &without(&self.treatments, &[factor]));
            let count = self.factors[factor].levels.classes();
            let are_series = self.cells(&union(&subjects, &[factor])).classes() == self.rows;
            if self.cells(&subjects).classes() == self.rows {
                continue;
            }
            let name = self.name(factor);
            let mut answers = vec![((format!("No: {name} was randomized"), "a treatment like the others"), None)];
            if allows_correlation && are_series && count > 2 {
                if kind != Type::Text {
                    let answer = (format!("Yes, and rows near in {name} are more alike"), "AR(1)");
                    answers.push((answer, Some(CorrelationStructure::Ar1)));
                } else if count <= MOST_UNSTRUCTURED {
                    let answer = (format!("Yes, and each pair of {name} has its own likeness"), "unstructured");
                    answers.push((answer, Some(CorrelationStructure::Unstructured)));
                }
            }
            answers.push(((format!("Yes, and rows are equally alike at any {name}"), "a split-plot in time"), None));
            let text = format!("Is {name} the time at which each {} was measured again?", self.label(&subjects));
            let given = self.ask(text, answers.iter().map(|(answer, _)| answer.clone()));
            if given > 0 {
                self.add_stratum(subjects.clone());
                self.time = Some(Time { factor, subjects, correlation: answers[given].1 });
                return;
            }
        }
    }

    /// A split-plot with no column for its whole plots looks just like a factorial in blocks.
    pub fn find_whole_plots(&mut self) {
        let blocks = self.blocks.clone();
        let time = Set::from_iter(self.time.as_ref().map(|time| time.factor));
        let free = without(&self.varying_in(&blocks), &time);
        if blocks.is_empty() || free.len() < 2 || self.is_replicated(&union(&blocks, &self.treatments)) {
            return;
        }
        if self.is_complete(&blocks, &free) {
            let [units, treatments] = [self.label(&blocks), self.listed(&free)];
            self.doubt = Some(format!(
                "{treatments} are crossed within each {units}. The right tests depend on how those were applied."
            ));
        }
        self.split(&blocks, &free);
    }

    /// Finds the units within each of `parent` to which the treatments `free` were applied.
    fn split(&mut self, parent: &[usize], free: &[usize]) {
        if free.len() < 2 {
            return;
        }
        let whole = self.cells(&union(parent, free)).classes();
        let are_larger = |set: &[usize]| self.cells(&union(parent, set)).classes() < whole;
        // Each way is its answer, and the treatments of each kind of larger plot.
        let mut ways: Vec<((String, &'static str), Vec<Set>)> = Vec::new();
        for &factor in free.iter().filter(|&&factor| are_larger(&[factor])) {
            let rest = self.listed(&without(free, &[factor]));
            let text = format!("{} to whole plots, split for {rest}", self.name(factor));
            ways.push(((text, "a split-plot"), vec![vec![factor]]));
        }
        if let &[a, b] = free {
            let text = format!("{} in strips, and {} across them", self.name(a), self.name(b));
            ways.extend((ways.len() == 2).then(|| ((text, "a strip-plot"), vec![vec![a], vec![b]])));
        } else {
            for &factor in free {
                let rest = without(free, &[factor]);
                let text = format!("{} first, then split for {}", self.listed(&rest), self.name(factor));
                ways.extend(are_larger(&rest).then(|| ((text, "together, or in strips"), vec![rest])));
            }
        }
        if ways.is_empty() {
            return;
        }
        let together = format!("Each combination of {} at random", self.listed(free));
        ways.insert(0, ((together, "a factorial"), Vec::new()));
        let text = format!("How were {} applied within each {}?", self.listed(free), self.label(parent));
        let given = self.ask(text, ways.iter().map(|(answer, _)| answer.clone()));
        let larger = &ways[given].1;
        larger.iter().for_each(|set| self.add_stratum(union(parent, set)));
        if let [first] = &larger[..] {
            self.split(parent, first);
            self.split(&union(parent, first), &without(free, first));
        }
    }
}

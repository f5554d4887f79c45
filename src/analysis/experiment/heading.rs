//! The textbook's name for a layout. Nothing but the heading depends on it.

use super::layout::{Layout, Set, union, without};

impl Layout<'_> {
    pub fn heading(&self) -> String {
        let environments = self.environments.iter().fold(Vec::new(), |set, unit| union(&set, unit));
        let name = self.name_of_trial(&without(&self.treatments, &environments));
        if environments.is_empty() { name.into() } else { format!("{name}, in each {}", self.listed(&environments)) }
    }

    fn name_of_trial(&self, treatments: &[usize]) -> &'static str {
        let mut strata: Vec<&Set> = self.strata.iter().filter(|unit| !self.environments.contains(unit)).collect();
        strata.sort_by_key(|unit| self.cells(unit).classes());
        let cross = |units: &[&Set]| units.windows(2).any(|pair| !self.cells(pair[1]).is_within(&self.cells(pair[0])));
        // The stratum that each treatment was applied in; the single rows come after the last.
        let stratum = |factor: &usize| strata.iter().take_while(|unit| self.varying_in(unit).contains(factor)).count();
        let mut applied: Vec<usize> = treatments.iter().map(stratum).collect();
        applied.sort_unstable();
        applied.dedup();
        let plots: Vec<&Set> = applied.iter().filter_map(|&index| strata.get(index).copied()).collect();
        let blocks = &strata[..applied.first().copied().unwrap_or(strata.len())];
        let are_complete = blocks.iter().all(|unit| self.is_complete(unit, treatments));
        let is_square = blocks.iter().all(|unit| self.cells(unit).classes() == self.cells(treatments).classes());
        match applied.len() {
            _ if self.time.is_some() => "Repeated measures",
            0 if blocks.is_empty() => "One sample",
            0 if cross(blocks) => "Crossed groups",
            0 => "Nested groups",
            1 if blocks.is_empty() => "Completely randomized",
            1 if cross(blocks) && are_complete && is_square => "Latin square",
            1 if cross(blocks) => "Rows and columns",
            1 if are_complete => "Randomized complete blocks",
            1 => "Incomplete blocks",
            _ if cross(&plots) => "Strip-plot",
            2 => "Split-plot",
            _ => "Split-split-plot",
        }
    }
}

//! The skeleton analysis of variance of a layout, and the terms of the model that has those strata.

use super::layout::{Layout, Question, Set, subsets, union};
use crate::analysis::partition::Partition;
use crate::analysis::strata::RESIDUAL;
use crate::error::{Result, counted};
use crate::lang::Expr;
use crate::model::{Correlation, CorrelationStructure};
use crate::progress::Progress;

/// More complete blocks than this are random, which gives the same tests without a coefficient for each.
const MOST_FIXED_BLOCKS: usize = 30;

/// The names of the columns whose combinations make a term.
type Names = Vec<String>;

#[derive(Clone)]
pub struct Experiment {
    pub heading: String,
    /// From the coarsest to the single rows.
    pub strata: Vec<Stratum>,
    pub remarks: Vec<String>,
    /// The answers that were given, in words.
    pub answered: Vec<String>,
    /// The first question that has no answer yet.
    pub question: Option<Question>,
    pub fixed_blocks: Vec<Names>,
    pub covariates: Names,
    pub treatments: Names,
    /// The treatments' terms, unless they are all that crossing gives.
    pub terms: Option<Vec<Names>>,
    pub random: Vec<Names>,
    pub correlation: Option<Correlation>,
}

#[derive(Clone)]
pub struct Stratum {
    pub name: String,
    /// How many strata lie above it, one within the other.
    pub depth: usize,
    pub units: usize,
    pub df: usize,
    /// The terms that are tested here, with their degrees of freedom; 0 for one that an earlier stratum has counted.
    pub terms: Vec<(String, usize)>,
}

impl Stratum {
    pub fn error_df(&self) -> usize {
        self.df.saturating_sub(self.terms.iter().map(|(_, df)| df).sum())
    }
}

/// Combinations of some factors, on the rows that have a response.
struct Cells {
    set: Set,
    rows: Partition,
}

fn partitions(all: &[Cells]) -> impl Iterator<Item = &Partition> {
    all.iter().map(|cells| &cells.rows)
}

impl Layout<'_> {
    pub fn conclude(mut self, progress: &Progress) -> Result<Experiment> {
        let heading = self.heading();
        // A treatment that is nested in another, as varieties are in their types, comes after it.
        let levels = |factor: usize| &self.factors[factor].levels;
        let mut treatments = self.treatments.clone();
        treatments
            .sort_by_key(|&own| self.treatments.iter().filter(|&&all| levels(own).is_within(levels(all))).count());
        let crossing = subsets(&treatments);
        for environment in if self.are_environments_random { self.environments.clone() } else { Vec::new() } {
            progress.check()?;
            crossing.iter().for_each(|term| self.add_stratum(union(&environment, term)));
        }
        let mut terms = self.with_df(&crossing, progress)?;
        let mut sets = self.strata.clone();
        sets.sort_by_key(|set| self.cells(set).classes());
        let mut units = self.with_df(&sets, progress)?;
        units.retain(|unit| unit.rows.classes() < self.observed.len());
        let mut strata = self.skeleton(&units, &terms, progress)?;

        if let (Some(last), Some(term)) = (strata.last_mut(), terms.last())
            && last.error_df() == 0
            && term.set.len() > 1
            && let Some((label, _)) = last.terms.pop_if(|(label, _)| *label == self.names(&term.set).join(":"))
        {
            self.remarks.push(format!("Nothing is replicated, so {label} serves as the error, and has no test."));
            terms.pop();
        }
        let mut is_fixed: Vec<bool> = units.iter().map(|unit| self.is_fixed_block(unit, &units)).collect();
        for (index, stratum) in strata.iter().enumerate().filter(|(_, stratum)| stratum.error_df() == 0) {
            let untested: Vec<&str> = stratum.terms.iter().map(|(label, _)| label.as_str()).collect();
            let among = units.get(index).map_or(String::new(), |_| format!(" among {}", stratum.name));
            self.remarks.push(format!("No df are left{among} to test {}.", untested.join(", ")));
            // Fixed units absorb those terms, which would otherwise be tested against too small an error.
            for (outer, is_fixed) in units.iter().zip(&mut is_fixed) {
                *is_fixed |= units.get(index).is_some_and(|unit| unit.rows.is_within(&outer.rows));
            }
        }
        if strata.iter().flat_map(|stratum| &stratum.terms).any(|(_, df)| *df == 0) {
            self.remarks.push("A term in several strata is tested against their errors together.".into());
        }
        let lost = self.rows - self.observed.len();
        self.remarks.extend((lost > 0).then(|| format!("The df allow for {}.", counted(lost, "missing value"))));
        if !self.covariates.is_empty() {
            self.remarks.push(format!("Covariates take their df from the error: {}.", self.covariates.join(", ")));
        }

        let correlation = self.time.as_ref().and_then(|time| {
            let subject = self.names(&self.shortest(&time.subjects)).into_iter().map(Expr::name).collect();
            Some(Correlation { structure: time.correlation?, time: Expr::name(self.name(time.factor)), subject })
        });
        // An unstructured covariance holds the subjects' variance already.
        let held = self.time.as_ref().filter(|time| time.correlation == Some(CorrelationStructure::Unstructured));
        let held = held.map(|time| self.observed_cells(&time.subjects).rows);
        let chosen = |fixed: bool| {
            let own =
                units.iter().zip(&is_fixed).filter(|(unit, own)| **own == fixed && Some(&unit.rows) != held.as_ref());
            own.map(|(unit, _)| self.names(&self.shortest(&unit.set))).collect()
        };
        Ok(Experiment {
            heading,
            strata,
            fixed_blocks: chosen(true),
            random: chosen(false),
            treatments: self.names(&treatments),
            terms: (terms.len() < crossing.len()).then(|| terms.iter().map(|term| self.names(&term.set)).collect()),
            correlation,
            covariates: self.covariates,
            remarks: [self.restarts, self.remarks].concat(),
            answered: self.answered,
            question: self.question,
        })
    }

    fn observed_cells(&self, set: &[usize]) -> Cells {
        Cells { set: set.to_vec(), rows: self.cells(set).take(&self.observed) }
    }

    /// The sets that add degrees of freedom to those before them.
    fn with_df(&self, sets: &[Set], progress: &Progress) -> Result<Vec<Cells>> {
        let mut kept: Vec<Cells> = Vec::new();
        for set in sets {
            progress.check()?;
            let cells = self.observed_cells(set);
            kept.extend((cells.rows.df_after(partitions(&kept)) > 0).then_some(cells));
        }
        Ok(kept)
    }

    /// A term has in each stratum the degrees of freedom that it loses once those units are allowed for.
    fn skeleton(&self, units: &[Cells], terms: &[Cells], progress: &Progress) -> Result<Vec<Stratum>> {
        let rows = Partition::units(self.observed.len());
        let all: Vec<&Partition> = partitions(units).chain([&rows]).collect();
        let df_after = |strata: usize| -> Result<Vec<usize>> {
            let earlier = |term: usize| partitions(&terms[..term]).chain(all[..strata].iter().copied());
            (0..terms.len()).map(|term| progress.check().map(|()| terms[term].rows.df_after(earlier(term)))).collect()
        };
        let mut strata: Vec<Stratum> = Vec::new();
        let mut before = df_after(0)?;
        for (index, own) in all.iter().enumerate() {
            let after = df_after(index + 1)?;
            let lost = before.iter().zip(&after).map(|(before, after)| before.saturating_sub(*after));
            let labels = terms.iter().map(|term| self.names(&term.set).join(":"));
            let above = strata.iter().zip(&all).filter(|(_, outer)| own.is_within(outer));
            // In a series over sites and years, a treatment lies in two strata of which neither holds the other.
            let is_shared =
                |term: &Partition| own.is_within(term) && !above.clone().any(|(_, outer)| outer.is_within(term));
            let tested = labels.zip(lost).zip(partitions(terms)).filter(|((_, df), term)| *df > 0 || is_shared(term));
            let tested = tested.map(|(own, _)| own).collect();
            strata.push(Stratum {
                name: units.get(index).map_or(RESIDUAL.into(), |unit| self.label(&unit.set)),
                depth: above.map(|(outer, _)| outer.depth + 1).max().unwrap_or(0),
                units: own.classes(),
                df: own.df_after(all[..index].iter().copied()),
                terms: tested,
            });
            before = after;
        }
        Ok(strata)
    }

    /// Complete blocks say nothing of the treatments. As fixed terms they give the textbook's tests even where they
    /// differ less than their plots do, when a random term would be pooled with the error.
    fn is_fixed_block(&self, unit: &Cells, units: &[Cells]) -> bool {
        let is_subject = self.time.as_ref().is_some_and(|time| self.cells(&time.subjects) == self.cells(&unit.set));
        !self.treatments.is_empty()
            && !is_subject
            && !self.environments.contains(&unit.set)
            && self.shortest(&unit.set).len() == 1
            && unit.rows.classes() <= MOST_FIXED_BLOCKS
            && units.iter().filter(|outer| unit.rows.is_within(&outer.rows)).count() == 1
            && self.is_complete(&unit.set, &self.treatments)
    }
}

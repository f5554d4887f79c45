//! The report of average marginal effects.

use indexmap::IndexSet;

use super::{Effect, Gap, Margins};
use crate::analysis::held::Held;
use crate::analysis::overview::long_table;
use crate::analysis::plots::forest;
use crate::error::{counted, listing};
use crate::model::{Estimate, Link, percent, wald_intervals};
use crate::report::{Field, Note, Priority, Report};

/// The code of each gap's note, and what it says after naming the effects.
const GAPS: [(Gap, &str, &str); 4] = [
    (
        Gap::NotEstimable,
        "not_estimable",
        "blank, since the average needs a combination of values that the data never had; by = looks within groups",
    ),
    (Gap::Undefined, "undefined", "blank, since the fit or its slope is not finite in some row"),
    (Gap::NoSlope, "no_slope", "blank, since the fit is flat between jumps; make the classes a column with mutate()"),
    (
        Gap::Separation,
        "separation",
        "separation leaves only a limit, or nothing, and no standard error; anova() tests by likelihood ratio",
    ),
];

impl Margins<'_> {
    /// The report, with confidence intervals of this `level`.
    pub fn report(&self, level: f64) -> Report {
        let effects = &self.effects;
        let estimates: Vec<Estimate> = effects.iter().map(|effect| effect.estimate).collect();
        let mut fields =
            self.model.estimate_fields(effects.iter().map(|own| own.term.clone()).collect(), &estimates, level);
        // The interval is what gets quoted, so nothing may crowd it out.
        for field in fields.iter_mut().filter(|field| field.is_shown()) {
            field.priority = match field.name.as_str() {
                "statistic" => Priority::Hidden,
                "std_error" => Priority::Optional,
                "conf_low" | "conf_high" => Priority::Essential,
                _ => field.priority,
            };
        }
        let contrasts = Field::texts("contrast", effects.iter().map(Effect::contrast));
        let groups = self
            .by
            .as_ref()
            .map(|by| Field::optional_texts("group", effects.iter().map(|own| own.group.clone())).label(by));
        let at =
            (self.held.len() > 1).then(|| Field::texts("at", effects.iter().map(|own| self.held[own.held].label())));
        fields.splice(1..1, std::iter::once(contrasts).chain(groups).chain(at));
        if !self.held[0].columns.is_empty() {
            let is_outside = |held: &Held| !held.outside.is_empty();
            let field = Field::logicals("extrapolation", effects.iter().map(|own| is_outside(&self.held[own.held])));
            let is_telling = self.held.len() > 1 && self.held.iter().any(is_outside);
            fields.push(if is_telling { field.label("outside") } else { field.hidden() });
        }
        let (table, excerpt) = long_table("margins", fields);
        let report = Report::new(format!("Average marginal effects on {}", self.response))
            .lead(self.lead())
            .table(table)
            .notes(Held::extrapolation_note(&self.held))
            .notes(self.notes())
            .notes(self.model.caveats())
            .notes(excerpt);
        let title = format!("Effects, with {} intervals", percent(level));
        let rows = effects.iter().zip(wald_intervals(&estimates, level));
        let rows = rows.map(|(effect, interval)| (self.label(effect), effect.estimate.value, interval));
        match forest(title, format!("change in {}", self.response), rows.collect()) {
            Some(plot) => report.figure(move |_| Ok(plot.clone().into())),
            None => report,
        }
    }

    /// What tells an effect from the others, such as `cyl 6 - 4, A`.
    fn label(&self, effect: &Effect) -> String {
        let own = if effect.levels.is_some() {
            format!("{} {}", effect.term, effect.contrast())
        } else {
            effect.term.clone()
        };
        let group = self.by.iter().zip(&effect.group).map(|(by, group)| format!("{by} = {group}"));
        let held = (self.held.len() > 1).then(|| self.held[effect.held].label());
        std::iter::once(own).chain(group).chain(held).collect::<Vec<_>>().join(", ")
    }

    fn lead(&self) -> Vec<String> {
        let model = self.model;
        let response = &model.sample.response;
        let rows = match &self.by {
            Some(by) => format!("the rows of each {by}"),
            None => format!("the model's {}", counted(model.sample.len(), "row")),
        };
        let counting = match (&model.sample.weights, self.is_weighted) {
            (None, _) => "",
            (Some(_), true) => ", by their weights",
            (Some(_), false) => ", each counted once whatever its weight",
        };
        let held = match &self.held[..] {
            [only] if !only.columns.is_empty() => format!(", with {} in all", only.label()),
            _ => String::new(),
        };
        let has_slope = self.effects.iter().any(|effect| effect.levels.is_none());
        let scale = response.transforms().first().map(|transform| match self.is_on_original_scale {
            true => format!("Taken back from {}, the fit is a median, not a mean.", response.label),
            false => format!(
                "These are changes in {}, not in {}; scale = \"original\" gives those.",
                response.label, transform.name
            ),
        });
        let is_mixed = model.has_dependent_rows() && model.link() != Link::Identity;
        let sentences = [
            Some(format!("Averaged over {rows}{counting}{held}.")),
            has_slope.then(|| "A slope is the change for one unit of the term.".into()),
            scale,
            response.ratings.as_ref().map(|ratings| format!("These are changes in the {}.", ratings.mean_name())),
            model.family().is_for_censoring().then(|| "These are changes in the median.".into()),
            is_mixed.then(|| "Random effects are held at zero: a typical group, not the mean of all groups.".into()),
            model.require_standard_errors().is_err().then(|| "A penalized fit has no standard errors.".into()),
        ];
        sentences.into_iter().flatten().collect()
    }

    fn notes(&self) -> Vec<Note> {
        let of_gap = |&(gap, code, what): &(Gap, &'static str, &str)| {
            let own = self.effects.iter().filter(|effect| effect.gap == Some(gap));
            let labels: IndexSet<String> = own.map(|effect| self.label(effect)).collect();
            (!labels.is_empty()).then(|| Note::warning(code, format!("{}: {what}", listing(&labels, 4))))
        };
        let jumps = format!("the fit also jumps along {}, which its slope leaves out", listing(&self.jumping, 4));
        let jumps = (!self.jumping.is_empty()).then(|| Note::warning("jumps", jumps));
        GAPS.iter().filter_map(of_gap).chain(jumps).collect()
    }
}

//! The tables, notes and plot of adjusted means.

use super::letters::letters;
use super::pairs::Pair;
use super::{Group, Means};
use crate::analysis::overview::long_table;
use crate::error::listing;
use crate::model::{Estimate, Link, Prediction, interval_fields, percent, wald_intervals};
use crate::report::plot::{Mark, Plot, Role, Ticks};
use crate::report::{Field, Format, Note, Report, Table};

impl Means<'_> {
    pub fn report(&self) -> Report {
        let model = self.model;
        let response = &self.model.sample.response;
        let estimates: Vec<Estimate> = self.each().map(|(_, _, mean)| mean).collect();
        let column = |of: fn(&Estimate) -> f64| estimates.iter().map(of).collect::<Vec<_>>();
        let (lower, upper): (Vec<f64>, Vec<f64>) = wald_intervals(&estimates, self.level).unzip();
        let mut fields = Vec::from_iter(self.group_field(self.each().map(|(group, ..)| group)));
        let labels = self.each().map(|(_, level, _)| &self.levels.labels[level]);
        fields.push(Field::texts("level", labels).label(self.levels.name(self.design)));
        fields.push(Field::numbers("estimate", column(|mean| mean.value)).label("mean"));
        fields.push(Field::numbers("std_error", column(|mean| mean.std_error)).label("std.err"));
        fields
            .extend(interval_fields(lower.iter().copied().zip(upper.iter().copied()), self.level).map(Field::optional));

        let fit = column(|mean| mean.value);
        let se_fit = column(|mean| mean.std_error);
        let original = model
            .back_transform(&Prediction { fit, se_fit, lower, upper, notes: Vec::new() }.inverse_link(model.link()));
        if model.link() != Link::Identity || !response.transforms().is_empty() {
            let name = if model.is_binomial() { "probability" } else { response.original().0 };
            let names = [("estimate_original", name), ("conf_low_original", "from"), ("conf_high_original", "to")];
            fields.extend(
                names
                    .iter()
                    .zip(&original)
                    .map(|((name, label), values)| Field::numbers(*name, values.clone()).label(*label)),
            );
        }
        fields.extend(
            (!self.has_control)
                .then(|| Field::texts("letters", self.groups.iter().flat_map(|group| self.letters(group)))),
        );

        let plot = self.plot(&original);
        let (pairs, excerpt) = long_table("pairs", self.pair_fields());
        let key = format!("Means that share a letter do not differ at {}.", percent(1.0 - self.level));
        let scale = format!("Means and differences are on the {} scale.", model.link().name());
        let method = if self.has_control { "Dunnett's" } else { "Tukey's" };
        Report::new(format!("Adjusted means of {}", response.label))
            .lead((!self.has_control).then_some(key))
            .lead((model.link() != Link::Identity).then_some(scale))
            .table(Table::new("means", fields))
            .table(pairs.title(format!("Differences, with {method} p-values")))
            .notes(excerpt)
            .notes(self.notes())
            .figure(move |_| Ok(plot.clone().into()))
    }

    /// Each mean with its group and its level.
    fn each(&self) -> impl Iterator<Item = (&Group, usize, Estimate)> {
        self.groups
            .iter()
            .flat_map(|group| group.levels.iter().zip(&group.means).map(move |(&level, &mean)| (group, level, mean)))
    }

    fn group_field<'a>(&self, groups: impl Iterator<Item = &'a Group>) -> Option<Field> {
        let labels = groups.map(|group| &self.by.labels[group.cell]);
        (!self.by.variables.is_empty()).then(|| Field::texts("group", labels).label(self.by.name(self.design)))
    }

    /// A shared letter says that a test found no difference, so an infinite mean that was not tested gets none.
    fn letters(&self, Group { means, pairs, .. }: &Group) -> Vec<String> {
        let mut values: Vec<f64> = means.iter().map(|mean| mean.value).collect();
        for &Pair { levels: (a, b), .. } in pairs.iter().filter(|pair| pair.p_value.is_nan()) {
            if !means[a].value.is_nan() && !means[b].value.is_nan() {
                let blank = [a, b].into_iter().filter(|&level| !means[level].std_error.is_finite());
                blank.for_each(|level| values[level] = f64::NAN);
            }
        }
        letters(&values, pairs.iter().filter(|pair| pair.p_value < 1.0 - self.level).map(|pair| pair.levels))
    }

    fn notes(&self) -> impl Iterator<Item = Note> {
        let names = |test: fn(f64) -> bool| {
            let name = |(group, level, _): (&Group, usize, _)| match &self.by.labels[group.cell][..] {
                "" => self.levels.labels[level].clone(),
                within => format!("{} in {within}", self.levels.labels[level]),
            };
            Some(listing(self.each().filter(|(.., mean)| test(mean.value)).map(name), 6))
                .filter(|names| !names.is_empty())
        };
        let cause = if self.model.estimates.separation.is_some() {
            "is empty, or cells separated both ways"
        } else {
            "is empty"
        };
        let blank = names(f64::is_nan).map(|names| {
            Note::warning("not_estimable", format!("no mean for {names}: it would average over a cell that {cause}"))
        });
        let infinite =
            || self.groups.iter().flat_map(|group| &group.pairs).filter(|pair| pair.estimate.value.is_infinite());
        let tests = match infinite().any(|pair| pair.p_value.is_nan()) {
            true => "; too many differences are infinite to test each by likelihood ratio",
            false if infinite().next().is_some() => "; infinite differences are tested by likelihood ratio",
            false => "",
        };
        let separated = names(f64::is_infinite).map(|names| {
            Note::warning("separation", format!("separation puts {names} at the limit, with no standard error{tests}"))
        });
        blank.into_iter().chain(separated)
    }

    /// The plot of the means and their confidence intervals, on the original scale.
    fn plot(&self, original: &[Vec<f64>; 3]) -> Plot {
        let name = self.model.sample.response.original().0;
        let mut plot = Plot::new("Means with their intervals", self.levels.name(self.design), name);
        plot.x.ticks = Ticks::Named(self.levels.labels.clone());
        let mut first = 0;
        for (index, group) in self.groups.iter().enumerate() {
            let shift = 0.6 * ((index as f64 + 0.5) / self.groups.len() as f64 - 0.5);
            let x = group.levels.iter().map(|&level| level as f64 + shift).collect();
            let [y, low, high] = original.each_ref().map(|values| values[first..][..group.levels.len()].to_vec());
            let mark = Mark::Intervals { x, y, low, high };
            plot = match &self.by.labels[group.cell][..] {
                "" => plot.layer(Role::Fit, mark),
                label => plot.layer(Role::Series(index), mark).legend(label),
            };
            first += group.levels.len();
        }
        plot
    }

    fn pair_fields(&self) -> Vec<Field> {
        let each = || self.groups.iter().flat_map(|group| group.pairs.iter().map(move |pair| (group, pair)));
        let column = |of: fn(&Pair) -> f64| each().map(move |(_, pair)| of(pair));
        let contrast = |(group, pair): (&Group, &Pair)| {
            let [a, b] = [pair.levels.0, pair.levels.1].map(|level| &self.levels.labels[group.levels[level]]);
            format!("{a} - {b}")
        };
        let mut fields = Vec::from_iter(self.group_field(each().map(|(group, _)| group)));
        fields.extend([
            Field::texts("contrast", each().map(contrast)),
            Field::numbers("estimate", column(|pair| pair.estimate.value)),
            Field::numbers("std_error", column(|pair| pair.estimate.std_error)).label("std.err"),
            Field::numbers("statistic", column(|pair| pair.statistic))
                .label(if self.model.estimates.df.is_finite() { "t" } else { "z" })
                .format(Format::Decimals(2))
                .optional(),
            Field::p_values("p_value", column(|pair| pair.p_value)),
        ]);
        let ratio = |(name, label)| Field::numbers(name, column(|pair| pair.estimate.value.exp())).label(label);
        fields.extend(self.model.ratio_name().map(ratio));
        fields
    }
}

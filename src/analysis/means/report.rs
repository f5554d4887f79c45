//! The tables, notes and plot of adjusted means.

use super::pairs::{Adjustment, Comparison, Pair};
use super::{Group, Means};
use crate::analysis::overview::long_table;
use crate::error::listing;
use crate::model::{Estimate, Link, interval_fields, percent, wald_intervals};
use crate::report::plot::{Mark, Plot, Role, Ticks};
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// A mean with more letters than the alphabet has gets them as ranges.
const MOST_LETTERS: usize = 26;

impl Adjustment {
    /// Whose method it is, as in `Tukey's`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Adjustment::Tukey => "Tukey's",
            Adjustment::Dunnett => "Dunnett's",
            Adjustment::None => "unadjusted",
            Adjustment::Bonferroni => "Bonferroni's",
            Adjustment::Holm => "Holm's",
            Adjustment::Sidak => "Sidak's",
        }
    }
}

impl Means<'_> {
    pub fn report(&self) -> Report {
        let model = self.model;
        let estimates: Vec<Estimate> = self.each().map(|(_, _, mean)| mean).collect();
        let positions = self.groups.iter().flat_map(|own| self.listed(own).into_iter().map(move |mean| (own, mean)));
        let positions: Vec<(&Group, usize)> = positions.collect();
        let original = self.on_original_scale(&positions);
        let plot = self.plot(&original);
        let has_letters = self.request.control.is_none();
        let key = format!("Means that share a letter do not differ at {}{}.", percent(1.0 - self.level), self.method());
        let scale = match (&model.sample.response.ratings, model.link().name()) {
            (Some(own), link) => {
                format!("Means and differences are on the latent {link} scale, from {}.", own.origin())
            }
            (None, link) => format!("Means and differences are on the {link} scale."),
        };
        let precision = self.precision(self.groups.iter().flat_map(|group| &group.pairs));
        let averages = "The pairs differ in precision, so SED and LSD are averages.".to_owned();
        let shown = |stat: Stat, is_shown: bool| if is_shown { stat } else { Stat { label: None, ..stat } };
        // Means may be compared in a higher stratum than the residual one.
        let stratum = if model.spec.parts.has_random_terms { "residual " } else { "" };
        let cv_label = format!("{stratum}CV%{}", if model.sample.weights.is_some() { " at weight 1" } else { "" });
        let stats = [
            shown(Stat::new("sed", "SED", precision.sed), precision.sed.is_finite()),
            shown(
                Stat::new("lsd", format!("{} LSD", percent(1.0 - self.level)), precision.lsd),
                precision.lsd.is_finite(),
            ),
            shown(
                Stat::new("cv_percent", cv_label, precision.cv_percent).format(Format::Decimals(1)),
                precision.has_meaningful_cv,
            ),
        ];
        let (pairs, excerpt) = long_table("pairs", self.pair_fields());
        let limits = if self.request.adjustment == Adjustment::Holm { "Bonferroni's " } else { "" };
        let title = format!(
            "Differences, with {} p-values and {limits}{} limits",
            self.request.adjustment.name(),
            percent(self.level)
        );
        let report = Report::new(format!("Adjusted means of {}", model.sample.response.label))
            .lead(has_letters.then_some(key))
            .lead((model.link() != Link::Identity).then_some(scale))
            .lead(self.conditions.iter().cloned())
            .lead(
                model
                    .spec
                    .parts
                    .has_absorbed
                    .then(|| "The absorbed effects are at their average over the rows.".into()),
            )
            .lead(precision.is_average.then_some(averages))
            .lead(precision.has_meaningful_cv.then(|| self.caveat_on_cv()).flatten())
            .table(Table::new("means", self.mean_fields(&estimates, &original)))
            .stats(stats)
            .stats(self.scale().map(|scale| Stat::new("scale", "scale", scale.as_str())));
        let report = self.class_tables(&positions).into_iter().flatten().fold(report, Report::table);
        let report = match self.request.contrasts.as_ref().map(|_| self.contrast_table()) {
            // Whoever planned the contrasts does not want every pair as well.
            Some(contrasts) if has_letters => report.table(contrasts).table(pairs.hidden()),
            Some(contrasts) => report.table(contrasts).table(pairs.title(title)).notes(excerpt),
            None if pairs.rows() == 0 => report.table(pairs.hidden()),
            None => report.table(pairs.title(title)).notes(excerpt),
        };
        report.notes(self.all_notes()).figure(move |_| Ok(plot.clone().into()))
    }

    /// The probability of each class of an ordinal response at each mean: a row for each, and side by side for people.
    fn class_tables(&self, positions: &[(&Group, usize)]) -> Option<[Table; 2]> {
        let thresholds = self.model.thresholds()?;
        let classes = &thresholds.ratings.labels;
        let of_mean = |&(group, mean): &(&Group, usize)| group.latent[mean].probabilities.clone();
        let probabilities: Vec<Vec<f64>> = positions.iter().map(of_mean).collect();
        let levels = positions.iter().map(|(group, mean)| &self.levels.labels[group.levels[*mean]]);
        let keys = self.group_field(positions.iter().map(|(group, _)| group.cell)).into_iter();
        let keys: Vec<Field> = keys.chain([Field::texts("level", levels).label(self.levels.name())]).collect();
        let rows: Vec<usize> = (0..positions.len() * classes.len()).map(|cell| cell / classes.len()).collect();
        let long = keys.iter().map(|key| key.take(&rows)).chain([
            Field::texts("class", classes.iter().cycle().take(rows.len())),
            Field::numbers("probability", probabilities.concat()),
        ]);
        let wide = classes.iter().enumerate().map(|(class, label)| {
            let field = Field::numbers(format!("p_{label}"), probabilities.iter().map(|own| own[class]));
            field.label(label).format(Format::Decimals(3))
        });
        let wide = Table::new("classes", keys.iter().cloned().chain(wide)).title("Probability of each class");
        Some([Table::new("probabilities", long).hidden(), wide])
    }

    /// The coefficient of variation of a logarithm even changes with the units, and is easily quoted as the response's.
    fn caveat_on_cv(&self) -> Option<String> {
        let response = &self.model.sample.response;
        let sentence = format!("CV% is that of {}, and not of {}.", response.label, response.original().0);
        (!response.transforms().is_empty()).then_some(sentence)
    }

    /// How the letters were decided, where that is not by Tukey's method.
    fn method(&self) -> String {
        match self.request.adjustment {
            Adjustment::Tukey => String::new(),
            Adjustment::None => ", by unadjusted tests (LSD)".into(),
            other => format!(", by {} method", other.name()),
        }
    }

    /// Each mean with its group and its level, as they are listed.
    fn each(&self) -> impl Iterator<Item = (&Group<'_>, usize, Estimate)> {
        self.groups.iter().flat_map(|group| {
            self.listed(group).into_iter().map(move |mean| (group, group.levels[mean], group.means[mean]))
        })
    }

    fn group_field(&self, cells: impl Iterator<Item = usize>) -> Option<Field> {
        let labels = cells.map(|cell| &self.by.labels[cell]);
        (!self.by.axes.is_empty()).then(|| Field::texts("group", labels).label(self.by.name()))
    }

    fn mean_fields(&self, estimates: &[Estimate], original: &[Vec<f64>; 3]) -> Vec<Field> {
        let mut fields = Vec::from_iter(self.group_field(self.each().map(|(group, ..)| group.cell)));
        let labels = self.each().map(|(_, level, _)| &self.levels.labels[level]);
        fields.extend([
            Field::texts("level", labels).label(self.levels.name()),
            Field::numbers("estimate", estimates.iter().map(|mean| mean.value)).label("mean"),
            Field::numbers("std_error", estimates.iter().map(|mean| mean.std_error)).label("std.err"),
        ]);
        fields.extend(interval_fields(wald_intervals(estimates, self.level), self.level).map(Field::optional));
        if self.scale().is_some() || self.model.family().is_for_censoring() {
            let name = match &self.model.sample.response.ratings {
                Some(ratings) => ratings.mean_name(),
                None if self.model.is_binomial() => "probability",
                None if self.model.family().is_for_censoring() => "median",
                None => self.model.sample.response.original().0,
            };
            let names = [("estimate_original", name), ("conf_low_original", "from"), ("conf_high_original", "to")];
            let each = names.iter().zip(original);
            fields.extend(each.map(|((name, label), values)| Field::numbers(*name, values.clone()).label(*label)));
        }
        let of_group = |group: &Group| {
            let letters = self.letters(group);
            self.listed(group).into_iter().map(move |mean| letters[mean].text(MOST_LETTERS))
        };
        let has_letters = self.request.control.is_none();
        fields.extend(has_letters.then(|| Field::texts("letters", self.groups.iter().flat_map(of_group))));
        fields
    }

    pub(super) fn all_notes(&self) -> Vec<Note> {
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
            || self.groups.iter().flat_map(|group| &group.pairs).filter(|pair| pair.test.estimate.value.is_infinite());
        let tests = match infinite().any(|pair| pair.test.p_value.is_nan()) {
            true if self.model.spec.parts.has_robust_errors() => "",
            true => "; too many differences are infinite to test each by likelihood ratio",
            false if infinite().next().is_some() => "; infinite differences are tested by likelihood ratio",
            false => "",
        };
        let separated = names(f64::is_infinite).map(|names| {
            Note::warning("separation", format!("separation puts {names} at the limit, with no standard error{tests}"))
        });
        let fixed = self.groups.iter().flat_map(|group| &group.contrasts).filter(|contrast| contrast.is_fixed);
        let fixed = listing(fixed.map(|contrast| &contrast.name).collect::<indexmap::IndexSet<_>>(), 6);
        let fixed = (!fixed.is_empty()).then(|| {
            Note::warning("fixed_contrast", format!("no test of {fixed}: the formula has no term that could show it"))
        });
        blank.into_iter().chain(separated).chain(fixed).chain(self.notes.iter().cloned()).collect()
    }

    /// The plot of the means and their confidence intervals, on the original scale.
    fn plot(&self, original: &[Vec<f64>; 3]) -> Plot {
        let name = self.model.sample.response.original().0;
        let mut plot = Plot::new("Means with their intervals", self.levels.name(), name);
        let ticks: Vec<usize> = match &self.groups[..] {
            [_] => self.each().map(|(_, level, _)| level).collect(),
            _ => (0..self.levels.labels.len()).collect(),
        };
        let mut places = vec![0.0; self.levels.labels.len()];
        ticks.iter().enumerate().for_each(|(place, &level)| places[level] = place as f64);
        plot.x.ticks = Ticks::Named(ticks.iter().map(|&level| self.levels.labels[level].clone()).collect());
        let mut first = 0;
        for (index, group) in self.groups.iter().enumerate() {
            let shift = 0.6 * ((index as f64 + 0.5) / self.groups.len() as f64 - 0.5);
            let x = self.listed(group).into_iter().map(|mean| places[group.levels[mean]] + shift).collect();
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
        let contrast = |(group, pair): (&Group, &Pair)| {
            let [a, b] = [pair.levels.0, pair.levels.1].map(|level| &self.levels.labels[group.levels[level]]);
            format!("{a} - {b}")
        };
        let tests: Vec<&Comparison> = each().map(|(_, pair)| &pair.test).collect();
        let group = self.group_field(each().map(|(group, _)| group.cell));
        group
            .into_iter()
            .chain([Field::texts("contrast", each().map(contrast))])
            .chain(self.test_fields(&tests, true))
            .collect()
    }

    fn contrast_table(&self) -> Table {
        let each = || self.groups.iter().flat_map(|group| group.contrasts.iter().map(move |own| (group.cell, own)));
        let tests: Vec<&Comparison> = each().map(|(_, contrast)| &contrast.test).collect();
        let names = Field::texts("contrast", each().map(|(_, contrast)| &contrast.name));
        let tests = self.test_fields(&tests, each().all(|(_, contrast)| contrast.is_difference));
        let fields = self.group_field(each().map(|(cell, _)| cell)).into_iter().chain([names]).chain(tests);
        Table::new("contrasts", fields)
            .title(format!("Contrasts, with unadjusted p-values and {} limits", percent(self.level)))
    }

    /// People read the limits beside a ratio as its own, so they see either those or the difference's.
    fn test_fields(&self, tests: &[&Comparison], shows_ratios: bool) -> Vec<Field> {
        let column = |name: &str, of: fn(&Comparison) -> f64| Field::numbers(name, tests.iter().map(|test| of(test)));
        let optional = |field: Field, is_shown: bool| if is_shown { field.optional() } else { field.hidden() };
        let ratio = self.model.ratio_name();
        let shows_ratios = shows_ratios && ratio.is_some();
        let has_own_df = tests.iter().any(|test| test.estimate.df != self.model.estimates.df);
        let letter = if self.model.estimates.df.is_finite() { "t" } else { "z" };
        let mut fields = vec![
            column("estimate", |test| test.estimate.value),
            column("std_error", |test| test.estimate.std_error).label("std.err"),
            optional(column("df", |test| test.estimate.df).format(Format::Decimals(1)), has_own_df),
            column("statistic", |test| test.statistic).label(letter).format(Format::Decimals(2)).optional(),
            Field::p_values("p_value", tests.iter().map(|test| test.p_value)),
            optional(column("conf_low", |test| test.estimate.value - test.margin).label("from"), !shows_ratios),
            optional(column("conf_high", |test| test.estimate.value + test.margin).label("to"), !shows_ratios),
        ];
        if let Some((name, label)) = ratio {
            let ratios = [
                column(name, |test| test.estimate.value.exp()).label(label),
                column("ratio_low", |test| (test.estimate.value - test.margin).exp()).label("from"),
                column("ratio_high", |test| (test.estimate.value + test.margin).exp()).label("to"),
            ];
            fields.extend(ratios.map(|field| if shows_ratios { field } else { field.hidden() }));
        }
        fields
    }
}

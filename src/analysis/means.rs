//! Adjusted means of a factor's levels and their comparisons (Searle, Speed and Milliken 1980, American Statistician 34,
//! 216-221), as R's emmeans gives them.

use super::letters::letters;
use super::overview::long_table;
use super::typical::{held_text, two_values, typical_rows, typical_settings};
use crate::design::{Design, Setting};
use crate::error::{Error, Result, listing};
use crate::lang::{Expr, Node, rounded_text};
use crate::model::{Estimate, Link, Model, Prediction, limit_fields, wald_limits};
use crate::num::multiplicity::Family;
use crate::num::summary;
use crate::num::vector::dot;
use crate::progress::Progress;
use crate::report::plot::{Mark, Plot, Role, Ticks};
use crate::report::{Field, Format, Note, Report, Table};
use crate::{bail, error};

/// Their pairs are two million.
const MOST_MEANS: usize = 2_000;

pub struct Request<'a> {
    pub factors: Vec<&'a Expr>,
    pub by: Vec<&'a Expr>,
    pub control: Option<String>,
    pub level: f64,
}

struct Mean {
    estimate: Estimate,
    image: Vec<f64>,
}

struct Pair {
    group: usize,
    levels: (usize, usize),
    estimate: Estimate,
    p_value: f64,
}

/// Each combination of the levels of some factors, the first changing fastest.
struct Cells {
    variables: Vec<usize>,
    labels: Vec<String>,
}

impl Cells {
    fn new(design: &Design, factors: &[&Expr]) -> Result<Cells> {
        let variables: Vec<usize> = factors.iter().map(|factor| find_factor(design, factor)).collect::<Result<_>>()?;
        let mut labels = vec![Vec::new()];
        for levels in variables.iter().filter_map(|&variable| design.variables[variable].levels()) {
            if labels.len() * levels.len() > MOST_MEANS {
                bail!("there would be more than {MOST_MEANS} means to compare");
            }
            labels = levels
                .iter()
                .flat_map(|level| labels.iter().map(move |label| [label, &[level.as_str()][..]].concat()))
                .collect();
        }
        Ok(Cells { variables, labels: labels.iter().map(|label| label.join(" ")).collect() })
    }

    fn set(&self, design: &Design, mut cell: usize, settings: &mut [Setting]) {
        for &variable in &self.variables {
            let count = design.variables[variable].levels().map_or(1, |levels| levels.len());
            settings[variable] = Setting::only(&design.variables[variable], cell % count);
            cell /= count;
        }
    }

    fn name(&self, design: &Design) -> String {
        self.variables.iter().map(|&variable| design.variables[variable].label.as_str()).collect::<Vec<_>>().join(" ")
    }
}

/// The factor that is written so in the formula, or is made from the column of that name.
fn find_factor(design: &Design, factor: &Expr) -> Result<usize> {
    let written = if let Node::Text(name) = &factor.node {
        name.clone()
    } else {
        factor.as_name().map_or(factor.to_string(), String::from)
    };
    let named = |exactly: bool| {
        let is_it = move |name: &str| if exactly { name == written } else { name.eq_ignore_ascii_case(&written) };
        (0..design.variables.len()).filter(move |&index| {
            let variable = &design.variables[index];
            is_it(&variable.label) || matches!(variable.source.names()[..], [name] if is_it(name))
        })
    };
    let found: Vec<usize> = named.clone()(true).chain(named(false)).collect();
    let factors =
        design.variables.iter().filter(|variable| variable.levels().is_some()).map(|variable| variable.label.as_str());
    match found.iter().find(|&&index| design.variables[index].levels().is_some()) {
        Some(&index) => Ok(index),
        None if found.is_empty() => {
            Err(Error::unknown("factor in the model called", &factor.to_string(), factors).at(factor.span))
        }
        None => Err(error!("`{factor}` is a number in this model")
            .hint(format!("fit it as factor({factor})"))
            .at(factor.span)),
    }
}

pub fn means(model: &Model, request: &Request, progress: &Progress) -> Result<Report> {
    model.require_errors()?;
    let (design, triangle) = (model.design()?, &model.estimates.triangle);
    let (levels, groups) = (Cells::new(design, &request.factors)?, Cells::new(design, &request.by)?);
    if levels.variables.iter().any(|variable| groups.variables.contains(variable))
        || levels.labels.len() * groups.labels.len() > 10 * MOST_MEANS
    {
        bail!("`by` must be other factors, of few levels, than those compared");
    }
    let unknown = |control: &str| Error::unknown("level", control, levels.labels.iter().map(String::as_str));
    let control = request
        .control
        .as_ref()
        .map(|control| levels.labels.iter().position(|label| label == control).ok_or_else(|| unknown(control)))
        .transpose()?;

    let typical = typical_rows(model);
    let mut settings = typical_settings(model, progress)?;
    let offset =
        design.offset(&model.sample.rows, &model.scope(model.data(), progress))?.map(|offsets| summary::mean(&offsets));
    let is_labels = |name: &&str| model.data().find(name).is_some_and(|column| model.treats_as_factor(column));
    let averaged = (0..settings.len()).filter(|&v| {
        let variable = &design.variables[v];
        let is_classes = variable.source.as_call("cut").is_some() || variable.source.names().iter().any(is_labels);
        variable.levels().is_some() && is_classes
    });
    let averaged: Vec<usize> =
        averaged.filter(|v| !levels.variables.contains(v) && !groups.variables.contains(v)).collect();
    averaged.iter().for_each(|&v| settings[v] = Setting::average(&design.variables[v]));

    let (estimability, count) = (triangle.estimability(), levels.labels.len());
    let mean = |cell: usize| {
        levels.set(design, cell % count, &mut settings);
        groups.set(design, cell / count, &mut settings);
        let weights = design.combination(&settings);
        let is_estimable =
            estimability.row_iter().all(|null| null.iter().zip(&weights).map(|(a, b)| a * b).sum::<f64>().abs() <= 1.0);
        let (image, value) = (
            triangle.whiten(&weights),
            if is_estimable { offset.unwrap_or(0.0) + dot(&weights, &model.estimates.solution) } else { f64::NAN },
        );
        Mean { estimate: model.estimate(value, is_estimable.then_some(&image)), image }
    };
    let means: Vec<Mean> = (0..count * groups.labels.len()).map(mean).collect();
    let mut pairs = Vec::new();
    for (group, means) in means.chunks(count).enumerate() {
        pairs.extend(compare(model, group, means, control, progress)?);
    }

    let is_held = |name: &str| {
        let uses = |v: &usize| design.variables[*v].source.names().contains(&name) && !averaged.contains(v);
        let mut users = (0..design.variables.len()).filter(uses).peekable();
        !is_labels(&name)
            && users.peek().is_some()
            && users.all(|v| !levels.variables.contains(&v) && !groups.variables.contains(&v))
    };
    let is_pair = |name: &str| model.data().find(name).is_some_and(|column| two_values(model, column).is_some());
    let (pairs_of_values, held): (Vec<_>, Vec<_>) =
        typical.columns.iter().filter(|column| is_held(&column.name)).partition(|column| is_pair(&column.name));
    let held = held.into_iter().map(held_text);
    let held = listing(held.chain(offset.map(|offset| format!("the mean offset, {}", rounded_text(offset, 3)))), 6);
    let over = averaged.iter().map(|&v| &design.variables[v].label);
    let over = listing(over.chain(pairs_of_values.iter().map(|column| &column.name)), 6);
    let lead = [
        (!over.is_empty()).then(|| format!("Averaged over the levels of {over}.")),
        (!held.is_empty()).then(|| format!("At {held}.")),
    ];
    let layout = Layout { model, levels: &levels, groups: &groups, design, level: request.level };
    let blank = means.iter().filter(|mean| mean.estimate.value.is_nan()).count();
    Ok(layout
        .report(&means, &pairs, control.is_some())
        .lead(lead.into_iter().flatten())
        .notes(interaction_note(design, &levels, &groups))
        .notes((blank > 0).then(|| {
            Note::warning(
                "not_estimable",
                format!("{blank} of the means need a cell that is empty or separated, and are left blank"),
            )
        })))
}

/// All pairs by Tukey's method, or each level against the control by Dunnett's.
fn compare(
    model: &Model,
    group: usize,
    means: &[Mean],
    control: Option<usize>,
    progress: &Progress,
) -> Result<Vec<Pair>> {
    let covariance = model.estimates.covariance_of(&means.iter().map(|mean| mean.image.clone()).collect::<Vec<_>>());
    let between = |(a, b): (usize, usize), (c, d): (usize, usize)| {
        covariance[(a, c)] - covariance[(a, d)] - covariance[(b, c)] + covariance[(b, d)]
    };
    let known: Vec<usize> = (0..means.len()).filter(|&level| !means[level].estimate.value.is_nan()).collect();
    let (pairs, mut family): (Vec<(usize, usize)>, _) = match control {
        None => (
            (0..means.len()).flat_map(|a| (a + 1..means.len()).map(move |b| (a, b))).collect(),
            Family::tukey(known.len()),
        ),
        Some(control) => {
            let against = |levels: &[usize]| {
                levels.iter().filter(|&&level| level != control).map(|&level| (level, control)).collect::<Vec<_>>()
            };
            let tested = against(&known);
            let correlation = |i: usize, j: usize| {
                between(tested[i], tested[j]) / (between(tested[i], tested[i]) * between(tested[j], tested[j])).sqrt()
            };
            (against(&(0..means.len()).collect::<Vec<_>>()), Family::dunnett(loadings(tested.len(), correlation)))
        }
    };
    let pair = |levels: (usize, usize)| {
        let (a, b) = (&means[levels.0], &means[levels.1]);
        let value = a.estimate.value - b.estimate.value;
        let std_error = if value.is_nan() { f64::NAN } else { between(levels, levels).sqrt() };
        let df = model.df_of(|| a.image.iter().zip(&b.image).map(|(a, b)| a - b).collect());
        progress.check().map(|()| Pair {
            group,
            levels,
            estimate: Estimate { value, std_error, df },
            p_value: family.p_value(value / std_error, df),
        })
    };
    pairs.into_iter().map(pair).collect()
}

/// Loadings whose products fit the correlations: exactly in a one-way or balanced design, and closely otherwise
/// (Hsu 1992, JCGS 1, 151-168).
fn loadings(count: usize, correlation: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let logs: Vec<f64> = (0..count)
        .map(|i| (0..count).filter(|&j| j != i).map(|j| correlation(i, j).clamp(1e-6, 1.0).ln()).sum())
        .collect();
    let (m, total) = (count as f64, logs.iter().sum::<f64>() / 2.0);
    logs.iter()
        .map(|own| if count > 2 { (own - total / (m - 1.0)) / (m - 2.0) } else { own / 2.0 }.exp().min(0.999))
        .collect()
}

fn interaction_note(design: &Design, levels: &Cells, groups: &Cells) -> Option<Note> {
    let is_outside = |variable: &usize| !levels.variables.contains(variable) && !groups.variables.contains(variable);
    let mut terms = design.formula.terms.iter();
    let term =
        terms.find(|term| term.0.iter().any(|v| levels.variables.contains(v)) && term.0.iter().any(is_outside))?;
    let (name, label) = (levels.name(design), design.formula.label(term));
    Some(Note::warning(
        "interaction",
        format!("{name} is in the interaction {label}, so its overall means may mislead; by = looks within levels"),
    ))
}

struct Layout<'a> {
    model: &'a Model,
    design: &'a Design,
    levels: &'a Cells,
    groups: &'a Cells,
    level: f64,
}

impl Layout<'_> {
    fn group_field(&self, groups: impl Iterator<Item = usize>) -> Option<Field> {
        let labels = groups.map(|group| &self.groups.labels[group]);
        (!self.groups.variables.is_empty()).then(|| Field::texts("group", labels).label(self.groups.name(self.design)))
    }

    fn report(&self, means: &[Mean], pairs: &[Pair], has_control: bool) -> Report {
        let (labels, response) = (&self.levels.labels, &self.model.sample.response);
        let estimates: Vec<Estimate> = means.iter().map(|mean| mean.estimate).collect();
        let column = |of: fn(&Estimate) -> f64| estimates.iter().map(of).collect::<Vec<_>>();
        let (lower, upper): (Vec<f64>, Vec<f64>) = wald_limits(&estimates, self.level).unzip();
        let mut fields = Vec::from_iter(self.group_field((0..means.len()).map(|cell| cell / labels.len())));
        fields
            .push(Field::texts("level", labels.iter().cycle().take(means.len())).label(self.levels.name(self.design)));
        fields.push(Field::numbers("estimate", column(|mean| mean.value)).label("mean"));
        fields.push(Field::numbers("std_error", column(|mean| mean.std_error)).label("std.err"));
        fields.extend(limit_fields(lower.iter().copied().zip(upper.iter().copied()), self.level).map(Field::optional));

        let on_link = Prediction {
            fit: column(|mean| mean.value),
            se_fit: column(|mean| mean.std_error),
            lower,
            upper,
            notes: Vec::new(),
        };
        let [y, low, high] = self.model.back_transform(&on_link.through(self.model.link()));
        let (name, is_transformed) =
            (response.original().0, self.model.link() != Link::Identity || !response.transforms().is_empty());
        if is_transformed {
            fields.push(Field::numbers("estimate_original", y.clone()).label(if self.model.is_binomial() {
                "probability"
            } else {
                name
            }));
            fields.push(Field::numbers("conf_low_original", low.clone()).label("from"));
            fields.push(Field::numbers("conf_high_original", high.clone()).label("to"));
        }
        let by_group = pairs.chunk_by(|a, b| a.group == b.group).zip(estimates.chunks(labels.len()));
        let shared = by_group.flat_map(|(pairs, means)| {
            let differing = pairs.iter().filter(|pair| pair.p_value < 1.0 - self.level).map(|pair| pair.levels);
            letters(&means.iter().map(|mean| mean.value).collect::<Vec<_>>(), differing)
        });
        fields.extend((!has_control).then(|| Field::texts("letters", shared)));

        let mut plot = Plot::new("Means with their intervals", self.levels.name(self.design), name);
        plot.x.ticks = Ticks::Named(labels.clone());
        for (group, label) in self.groups.labels.iter().enumerate() {
            let (part, count) = (
                |values: &[f64]| values[group * labels.len()..][..labels.len()].to_vec(),
                self.groups.labels.len() as f64,
            );
            let x = (0..labels.len()).map(|level| level as f64 + 0.6 * ((group as f64 + 0.5) / count - 0.5)).collect();
            let mark = Mark::Intervals { x, y: part(&y), low: part(&low), high: part(&high) };
            plot = if label.is_empty() {
                plot.layer(Role::Fit, mark)
            } else {
                plot.layer(Role::Series(group), mark).legend(label)
            };
        }
        let (pairs, excerpt) = long_table("pairs", self.pair_fields(pairs));
        let (method, key) = if has_control {
            ("Dunnett's", None)
        } else {
            (
                "Tukey's",
                Some(format!(
                    "Means that share a letter do not differ at {}.",
                    crate::model::percent(1.0 - self.level)
                )),
            )
        };
        Report::new(format!("Adjusted means of {}", response.label))
            .lead(key)
            .lead(
                (self.model.link() != Link::Identity)
                    .then(|| format!("Means and differences are on the {} scale.", self.model.link().name())),
            )
            .table(Table::new("means", fields))
            .table(pairs.title(format!("Differences, with {method} p-values")))
            .notes(excerpt)
            .figure(move |_| Ok(plot.clone().into()))
    }

    fn pair_fields(&self, pairs: &[Pair]) -> Vec<Field> {
        let (labels, column) = (&self.levels.labels, |of: fn(&Pair) -> f64| pairs.iter().map(of));
        let mut fields = Vec::from_iter(self.group_field(pairs.iter().map(|pair| pair.group)));
        fields.extend([
            Field::texts(
                "contrast",
                pairs.iter().map(|pair| format!("{} - {}", labels[pair.levels.0], labels[pair.levels.1])),
            ),
            Field::numbers("estimate", column(|pair| pair.estimate.value)),
            Field::numbers("std_error", column(|pair| pair.estimate.std_error)).label("std.err"),
            Field::numbers("statistic", column(|pair| pair.estimate.statistic()))
                .label(if self.model.estimates.df.is_finite() { "t" } else { "z" })
                .format(Format::Decimals(2))
                .optional(),
            Field::p_values("p_value", column(|pair| pair.p_value)),
        ]);
        fields.extend(
            self.model
                .ratio_name()
                .map(|(name, label)| Field::numbers(name, column(|pair| pair.estimate.value.exp())).label(label)),
        );
        fields
    }
}

//! The test of Kruskal and Wallis (1952), with Dunn's (1964) comparisons of pairs under Holm's (1979) adjustment.

use super::samples::Grouped;
use super::verdict::{USUAL_LEVEL, p_stat, verdict};
use super::wilcoxon::ties;
use crate::analysis::means::letters::letters;
use crate::analysis::overview::long_table;
use crate::bail;
use crate::error::Result;
use crate::num::distributions::{chi_square, two_sided};
use crate::num::multiplicity::holm;
use crate::num::summary::{mean, median, order, ranks};
use crate::progress::Progress;
use crate::report::{Field, Format, Note, Report, Stat, Table};

/// The most groups whose pairs are compared.
const MOST_PAIRED: usize = 200;

pub fn kruskal_wallis(grouped: &Grouped, progress: &Progress) -> Result<Report> {
    let response = &grouped.response.0;
    let grouping = grouped.groups.name();
    let (mut samples, dropped) = grouped.samples();
    if samples.len() < 2 {
        bail!("`{grouping}` makes fewer than two groups with values of {response}");
    }
    let all: Vec<f64> = samples.iter().flat_map(|sample| &sample.values).copied().collect();
    if all.iter().all(|&value| value == all[0]) {
        bail!("the values of {response} are all tied, so there is nothing to rank");
    }
    let n = all.len() as f64;
    let variance = n * (n + 1.0) / 12.0 - ties(&all) / (12.0 * (n - 1.0));
    progress.check()?;
    let ranks = ranks(&all);
    let sizes: Vec<usize> = samples.iter().map(|sample| sample.values.len()).collect();
    let mut later = &ranks[..];
    let mean_ranks: Vec<f64> = sizes.iter().map(|&size| mean(later.split_off(..size).unwrap_or_default())).collect();
    let between = sizes.iter().zip(&mean_ranks).map(|(&size, rank)| size as f64 * (rank - (n + 1.0) / 2.0).powi(2));
    let statistic = between.sum::<f64>() / variance;
    let df = samples.len() - 1;
    let p_value = chi_square(statistic, df as f64).upper;

    let rising = order(&mean_ranks);
    let [lowest, highest] = [rising[0], rising[df]].map(|group| &samples[group].name);
    let observed = match statistic {
        0.0 => format!("{response} ranks alike for every {grouping}"),
        _ => format!("{response} ranks highest for {grouping} {highest} and lowest for {lowest}"),
    };
    let mut report = Report::new(format!("Kruskal-Wallis test of {response} by {grouping}"))
        .lead([verdict(&observed, "the Kruskal-Wallis test", p_value, USUAL_LEVEL, "the groups differ")])
        .stats([
            Stat::new("statistic", "χ²", statistic).format(Format::Decimals(2)),
            Stat::count("df", "df", df),
            p_stat(p_value),
        ])
        .notes(dropped);
    let mut groups = vec![
        Field::texts("level", samples.iter().map(|sample| &sample.name)).label(&grouping),
        Field::counts("n", sizes.clone()),
        Field::numbers("median", samples.iter_mut().map(|sample| median(&mut sample.values))),
        Field::numbers("mean_rank", mean_ranks.clone()).label("mean rank").format(Format::Decimals(1)),
    ];
    if samples.len() > MOST_PAIRED {
        let (table, excerpt) = long_table("groups", groups);
        let message = format!("pairs are compared for up to {MOST_PAIRED} groups, and there are {}", samples.len());
        return Ok(report.table(table).notes(excerpt).notes([Note::info("many_levels", message)]));
    }
    let pairs: Vec<(usize, usize)> = (0..df).flat_map(|a| (a + 1..=df).map(move |b| (a, b))).collect();
    let z = |&(a, b): &(usize, usize)| {
        (mean_ranks[a] - mean_ranks[b]) / (variance * (1.0 / sizes[a] as f64 + 1.0 / sizes[b] as f64)).sqrt()
    };
    let p_values = holm(&pairs.iter().map(|pair| two_sided(z(pair), f64::INFINITY)).collect::<Vec<_>>());
    let differing = pairs.iter().zip(&p_values).filter(|(_, p)| **p < 1.0 - USUAL_LEVEL).map(|(pair, _)| *pair);
    groups.push(Field::texts("letters", letters(&mean_ranks, differing).iter().map(|own| own.text(usize::MAX))));
    let fields = vec![
        Field::texts("contrast", pairs.iter().map(|&(a, b)| format!("{} - {}", samples[a].name, samples[b].name))),
        Field::numbers("statistic", pairs.iter().map(z)).label("z").format(Format::Decimals(2)),
        Field::p_values("p_value", p_values),
    ];
    report.lead.push("Groups that share a letter do not differ by Dunn's test at the 5% level.".into());
    let (groups, excerpt) = long_table("groups", groups);
    let (pairs, pairs_excerpt) = long_table("pairs", fields);
    let pairs = Table { title: "Dunn's pairs, with Holm's adjustment".into(), ..pairs };
    Ok(report.table(groups).table(pairs).notes(pairs_excerpt.or(excerpt)))
}

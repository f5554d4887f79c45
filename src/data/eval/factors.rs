//! The functions that make factors, and those that merge their levels or put them in another order.

use std::cmp::Reverse;
use std::sync::Arc;

use super::conversions::note_lost;
use super::functions::{Function, Reach, function};
use super::windows::visit_groups;
use super::{Call, Scope, broadcast, intervals, is_summary};
use crate::data::ranks::key;
use crate::data::{Column, Groups, Labels, Rows, Values};
use crate::error::{Error, Result};
use crate::lang::{Arg, Expr};
use crate::report::Note;
use crate::{bail, error};

pub const FUNCTIONS: &[Function] = &[
    function("factor", "x, levels, labels, ordered", "The values as levels; the first is the reference", factor),
    function("ordered", "x, levels, labels", "A factor whose levels compare with <", factor),
    function("as.factor", "x", "The values as levels", |scope, call| subject(scope, call).map(Values::Factor)),
    function("cut", "x, breaks, labels, right, include.lowest, ordered_result", "Numbers as intervals", intervals::cut),
    function("droplevels", "x", "The factor without the levels that no row has", |scope, call| {
        Ok(Values::Factor(used(&subject(scope, call)?)))
    }),
    function("relevel", "x, ref", "The factor with ref as its first level", |scope, call| {
        moved(scope, call, &[call.required("ref")?], 0)
    }),
    function("fct_relevel", ".f, ..., after", "The factor with the given levels first", fct_relevel),
    function("reorder", "x, X, FUN, decreasing", "The levels in the order of X's mean, or its FUN", |scope, call| {
        reorder(scope, call, ["X", "FUN", "decreasing"], "mean")
    }),
    function("fct_reorder", ".f, .x, .fun, .desc", "The levels in the order of the median of .x", |scope, call| {
        reorder(scope, call, [".x", ".fun", ".desc"], "median")
    }),
    function("fct_rev", "f", "The levels from last to first", |s, c| Ok(sorted_by(&subject(s, c)?, Reverse))),
    function("fct_infreq", "f", "The levels from commonest to rarest", |scope, call| {
        let factor = subject(scope, call)?;
        let counts = factor.counts(&Rows::All(factor.codes.len()));
        Ok(sorted_by(&factor, |level| Reverse(counts[level])))
    }),
    function("fct_inorder", "f", "The levels in the order in which they first come", |scope, call| {
        let factor = used(&subject(scope, call)?);
        let firsts = factor.first_rows();
        Ok(sorted_by(&factor, |level| firsts.get(level)))
    }),
    function("fct_recode", ".f, ...", "Renames levels, each given as new = \"old\"", collapse),
    function("fct_collapse", ".f, ..., other_level", "Merges levels, given as new = c(\"a\", \"b\")", collapse),
    function("fct_other", "f, keep, drop, other_level", "Merges the levels not kept, or those dropped", fct_other),
    function("fct_lump_n", "f, n, other_level", "Merges all but the n commonest levels", lump).reach(Reach::Learned),
    function("fct_lump_min", "f, min, other_level", "Merges the levels with under min rows", lump)
        .reach(Reach::Learned),
];

/// The values of `expr` as a factor. Only a factor has levels that none of its rows has.
pub fn as_factor(scope: &Scope, expr: &Expr) -> Result<Labels> {
    match scope.labelled(expr)? {
        Values::Text(text) => used(&text).try_sorted(scope.progress),
        values => values.try_to_factor(scope.progress),
    }
}

/// The first argument, which base R and forcats call by different names.
pub fn first_argument<'a>(call: &Call<'a>) -> Result<&'a Expr> {
    call.required(Function::of(call.expr).map_or("x", |function| function.params()[0]))
}

fn subject(scope: &Scope, call: &Call) -> Result<Labels> {
    as_factor(scope, first_argument(call)?)
}

fn used(factor: &Labels) -> Labels {
    factor.used_in(&Rows::All(factor.codes.len()))
}

/// The levels of `factor` or `ordered`, before any labels take their place.
pub fn with_levels(scope: &Scope, call: &Call) -> Result<Labels> {
    let factor = subject(scope, call)?;
    let is_ordered = scope.flag_or(call, "ordered", call.name == "ordered" || factor.is_ordered)?;
    let Some(given) = call.get("levels") else { return Ok(used(&factor).with_order(is_ordered)) };
    // A missing value is no level, so that `levels = unique(x)` serves a column with gaps.
    let levels = scope.eval(given)?;
    let levels: Vec<String> = (0..levels.len()).filter_map(|level| levels.text(level)).collect();
    if let Some(repeated) = first_repeat(&levels) {
        return Err(error!("the level \"{repeated}\" is listed twice").at(given.span));
    }
    let listed = factor.recode(Arc::new(levels)).with_order(is_ordered);
    note_lost(scope, call, &Values::Factor(factor), &Values::Factor(listed.clone()), "is not among the levels");
    Ok(listed)
}

fn factor(scope: &Scope, call: &Call) -> Result<Values> {
    relabel(scope, call, with_levels(scope, call)?)
}

pub fn first_repeat(texts: &[String]) -> Option<&String> {
    let mut seen = std::collections::HashSet::new();
    texts.iter().find(|text| !seen.insert(*text))
}

/// Gives the levels the names in `labels`, if the call has them.
pub fn relabel(scope: &Scope, call: &Call, factor: Labels) -> Result<Values> {
    let Some(labels) = call.optional("labels", |labels| scope.texts(labels))? else {
        return Ok(Values::Factor(factor));
    };
    if labels.len() != factor.levels.len() {
        bail!("there are {} labels for {} levels", labels.len(), factor.levels.len());
    }
    Ok(Values::Factor(renamed(&factor, labels.iter().map(String::as_str))))
}

/// Levels that are given the same name merge.
fn renamed<'a>(factor: &Labels, names: impl Iterator<Item = &'a str>) -> Labels {
    Labels::from_iter(names.map(Some)).with_order(factor.is_ordered).at(&factor.codes)
}

/// The levels in the order of the keys of their positions. Ties keep their order.
fn sorted_by<K: Ord>(factor: &Labels, key: impl Fn(usize) -> K) -> Values {
    let mut order: Vec<usize> = (0..factor.levels.len()).collect();
    order.sort_by_key(|&level| key(level));
    Values::Factor(factor.recode(Arc::new(order.into_iter().map(|level| factor.levels[level].clone()).collect())))
}

fn fct_relevel(scope: &Scope, call: &Call) -> Result<Values> {
    let after = call.optional("after", |after| scope.number(after))?.unwrap_or(0.0);
    moved(scope, call, &call.unnamed(&["after"])?, after as usize)
}

/// The factor with the `wanted` levels behind the first `after` of the others.
fn moved(scope: &Scope, call: &Call, wanted: &[&Expr], after: usize) -> Result<Values> {
    let factor = subject(scope, call)?;
    let mut chosen = indexmap::IndexSet::new();
    for expr in wanted {
        for level in scope.texts(expr)? {
            if !factor.levels.contains(&level) {
                return Err(Error::unknown("level", &level, factor.levels.iter().map(String::as_str)).at(expr.span));
            }
            chosen.insert(level);
        }
    }
    let mut levels: Vec<String> = factor.levels.iter().filter(|level| !chosen.contains(*level)).cloned().collect();
    let place = after.min(levels.len());
    levels.splice(place..place, chosen);
    Ok(Values::Factor(factor.recode(Arc::new(levels))))
}

/// A column has one order of levels, so its groups under `by =` play no part. Levels with no score come last.
fn reorder(scope: &Scope, call: &Call, [by, summary, descending]: [&str; 3], usual: &str) -> Result<Values> {
    let factor = subject(scope, call)?;
    let by = call.required(by)?;
    let named = call.get(summary);
    let score =
        match named.map(|given| given.as_name().map_or_else(|| scope.single_text(given), |name| Ok(name.into()))) {
            Some(Ok(name)) if name == "length" => Expr::call("n", Vec::<Arg>::new()),
            name => Expr::call(&name.unwrap_or(Ok(usual.into()))?, [by.clone()]),
        };
    if let Some(given) = named.filter(|_| !is_summary(&score)) {
        return Err(error!("`{given}` is not a summary").hint("name one such as mean, median or max").at(given.span));
    }
    let length = factor.codes.len();
    let levels = Groups::new(&[Column::new("level", Values::Factor(factor.clone()))], length, scope.progress)?;
    let within = Scope::new(scope.data, scope.environment, scope.progress).grouped(Some(&levels));
    let scores = within.require_numbers(by, &broadcast(within.defined(&score)?, length)?)?;
    within.take_notes().into_iter().for_each(|note| scope.note(note));
    let sign = if scope.flag_or(call, descending, false)? { -1.0 } else { 1.0 };
    let mut keys = vec![u64::MAX; factor.levels.len()];
    for row in levels.first_rows().iter().filter(|&row| factor.codes[row] != Labels::MISSING) {
        keys[factor.codes[row] as usize] = key(sign * scores[row]);
    }
    Ok(sorted_by(&factor, |level| keys[level]))
}

/// Warns of a name that matches no level. The new rows of a prediction need not have every level.
pub fn note_unknown_levels<'a>(scope: &Scope, call: &Call, labels: &Labels, names: impl Iterator<Item = &'a str>) {
    let known = || labels.levels.iter().map(String::as_str);
    for name in names.filter(|name| !scope.has_new_rows() && known().all(|level| level != *name)) {
        scope
            .note(Note::warning("unknown_level", Error::unknown("level", name, known()).within(call.name).to_string()));
    }
}

fn collapse(scope: &Scope, call: &Call) -> Result<Values> {
    let factor = subject(scope, call)?;
    let mut new_names = indexmap::IndexMap::new();
    for Arg { name, value } in &call.rest {
        let unnamed = || error!("`{value}` has no new name").hint(format!("write new = {value}")).at(value.span);
        let name = name.as_deref().ok_or_else(unnamed)?;
        for old in scope.texts(value)? {
            if let Some(other) = new_names.insert(old.clone(), name).filter(|other| *other != name) {
                return Err(error!("\"{old}\" cannot become both \"{other}\" and \"{name}\"").at(value.span));
            }
        }
    }
    note_unknown_levels(scope, call, &factor, new_names.keys().map(String::as_str));
    let merged = renamed(&factor, factor.levels.iter().map(|level| new_names.get(level).copied().unwrap_or(level)));
    match call.get("other_level") {
        Some(_) => with_other(scope, call, &merged, |level| new_names.values().any(|new| *new == merged.levels[level])),
        None => Ok(Values::Factor(merged)),
    }
}

pub fn other_level(scope: &Scope, call: &Call) -> Result<String> {
    Ok(call.optional("other_level", |name| scope.single_text(name))?.unwrap_or("Other".into()))
}

/// The factor with the levels that are not kept merged into one, which comes last.
fn with_other(scope: &Scope, call: &Call, factor: &Labels, is_kept: impl Fn(usize) -> bool) -> Result<Values> {
    let other = other_level(scope, call)?;
    let names = factor.levels.iter().enumerate().map(|(level, name)| if is_kept(level) { name } else { &other });
    let merged = renamed(factor, names.map(String::as_str));
    Ok(sorted_by(&merged, |level| merged.levels[level] == other))
}

fn fct_other(scope: &Scope, call: &Call) -> Result<Values> {
    let factor = subject(scope, call)?;
    let (listed, are_kept) = match (call.get("keep"), call.get("drop")) {
        (Some(keep), None) => (scope.texts(keep)?, true),
        (None, Some(drop)) => (scope.texts(drop)?, false),
        _ => bail!("`fct_other` needs either `keep` or `drop`"),
    };
    note_unknown_levels(scope, call, &factor, listed.iter().map(String::as_str));
    with_other(scope, call, &factor, |level| listed.contains(&factor.levels[level]) == are_kept)
}

/// Levels that tie with the last one kept are kept too. A negative `n` keeps the rarest.
fn lump(scope: &Scope, call: &Call) -> Result<Values> {
    let factor = subject(scope, call)?;
    let by_rank = call.name == "fct_lump_n";
    let limit = scope.number(call.required(if by_rank { "n" } else { "min" })?)?;
    let step = if by_rank && limit < 0.0 { -1.0 } else { 1.0 };
    let other = factor.levels.len();
    let mut codes = factor.codes.to_vec();
    let mut counts = vec![0.0_f64; other];
    let mut seen = Vec::new();
    visit_groups(scope, codes.len(), None, |rows| {
        let present =
            || rows.iter().map(|&row| (row as usize, factor.codes[row as usize] as usize)).filter(|it| it.1 < other);
        for (_, level) in present() {
            seen.extend((counts[level] == 0.0).then_some(level));
            counts[level] += step;
        }
        let least = match limit.abs() as usize {
            _ if !by_rank => limit,
            0 => f64::INFINITY,
            kept if kept >= seen.len() => f64::NEG_INFINITY,
            kept => counts[*seen.select_nth_unstable_by(kept - 1, |&a, &b| counts[b].total_cmp(&counts[a])).1],
        };
        present().filter(|&(_, level)| counts[level] < least).for_each(|(row, _)| codes[row] = other as u32);
        seen.drain(..).for_each(|level| counts[level] = 0.0);
    })?;
    let name = other_level(scope, call)?;
    let names = Labels::from_iter(factor.levels.iter().chain([&name]).map(Some)).with_order(factor.is_ordered);
    let lumped = used(&names.at(&codes));
    Ok(sorted_by(&lumped, |level| lumped.levels[level] == name))
}

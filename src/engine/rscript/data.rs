//! The verbs that make datasets, in base R.

use std::sync::Arc;

use super::expr::literal;
use super::literals::{name, numbers, print, texts};
use super::{Script, read};
use crate::data::eval::{Scope, is_by_group};
use crate::data::reshape::{self, Direction, Separator, Size};
use crate::data::{Dataset, Values};
use crate::engine::args::Args;
use crate::engine::object::stem;
use crate::engine::results::stored_or_made;
use crate::engine::verbs::{
    columns_to_check, computed_keys, condition, directions, distinct_keys, join_keys, labels, separation, slice_size,
    sliced_rows, stacked_ids, stacks_own_data, widening,
};
use crate::engine::{Item, Object, Workspace};
use crate::error::Result;
use crate::lang::{Expr, Node, Op, quote_text};

/// A verb's result, and the variable that R is to have it in.
struct Made<'a> {
    data: &'a Dataset,
    item: &'a Item,
    frame: &'a str,
}

type Repeat = fn(&mut Script, &Args, &Made) -> Result<()>;

const STEPS: &[(&str, Repeat)] = &[
    ("read", |script, args, made| read::read(script, args, made.data, &made.item.report, made.frame)),
    ("dataset", |script, _, made| script.write_out(made.frame, made.data)),
    ("data.frame", data_frame),
    ("filter", filter),
    ("mutate", mutate),
    ("select", select),
    ("rename", rename),
    ("arrange", arrange),
    ("drop_na", drop_na),
    ("summarize", summarize),
    ("pivot_longer", pivot_longer),
    ("pivot_wider", pivot_wider),
    ("join", join),
    ("bind_rows", bind_rows),
    ("expand.grid", expand_grid),
    ("distinct", distinct),
    ("slice", slice),
    ("slice_head", slice),
    ("slice_tail", slice),
    ("slice_min", slice),
    ("slice_max", slice),
    ("slice_sample", slice),
    ("label", label),
    ("fill", fill),
    ("separate", separate),
];

impl Script<'_> {
    /// Repeats the statement that gave a dataset, if R can. Any other is made by [`Script::frame`] once it is needed.
    pub(super) fn data_step(&mut self, expr: &Expr, item: &Item, name: Option<&str>, before: &Workspace) -> Result<()> {
        let (Some(verb), Object::Data(data)) = (before.verbs.of(expr), &item.object) else { return Ok(()) };
        let Some((_, repeat)) = STEPS.iter().find(|step| step.0 == verb.name) else { return Ok(()) };
        let frame = self.fresh(name.unwrap_or(stem(data)));
        let args = Args::new(verb, expr, before.data().cloned(), before, self.progress)?;
        repeat(self, &args, &Made { data, item, frame: &frame })?;
        self.frames.push((data.clone(), frame));
        Ok(())
    }

    /// The dataset that is given as `param`, or else the current one, and its variable.
    pub(super) fn input(&mut self, args: &Args, param: &str) -> Result<(Arc<Dataset>, String)> {
        self.dataset(args, args.get(param))
    }

    fn dataset(&mut self, args: &Args, given: Option<&Expr>) -> Result<(Arc<Dataset>, String)> {
        let mut nested = None;
        if let Some(expr) = given {
            let item = stored_or_made(args.workspace, expr, args.progress)?;
            self.data_step(expr, &item, None, args.workspace)?;
            nested = if let Object::Data(data) = item.object { Some(data) } else { None };
        }
        let data = nested.map_or_else(|| args.data(), Ok)?;
        self.frame(&data).map(|frame| (data, frame))
    }

    /// R's code for each key of `by`.
    fn keys(&self, by: &Expr, scope: &Scope, frame: &str) -> Result<Vec<String>> {
        let key = |key: &&Expr| match &key.node {
            Node::Text(column) => self.code(&Expr::name(column), scope, frame),
            _ => self.code(key, scope, frame),
        };
        by.items().iter().map(key).collect()
    }

    /// Sets `.groups` by the argument `by`, or else to one group of all the rows.
    fn group_or_all(&mut self, args: &Args, scope: &Scope, frame: &str) -> Result<()> {
        match args.get("by") {
            Some(by) => self.group(by, scope, frame)?,
            None => self.lines.push(format!(".groups <- list(seq_len(nrow({frame})))")),
        }
        Ok(())
    }

    /// Sets `.groups` to the positions of the rows in each group.
    pub(super) fn group(&mut self, by: &Expr, scope: &Scope, frame: &str) -> Result<()> {
        let keys = self.keys(by, scope, frame)?.join(", ");
        self.lines.push(format!(".groups <- with({frame}, group_rows({keys}))"));
        Ok(())
    }
}

fn scope<'a>(args: &'a Args, data: &'a Dataset) -> Scope<'a> {
    Scope::new(Some(data), args.workspace, args.progress)
}

fn names_at(data: &Dataset, positions: impl IntoIterator<Item = usize>) -> String {
    texts(positions.into_iter().map(|position| data.columns[position].name()))
}

fn data_frame(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let column = |(column, expr)| Ok(format!("{} = {}", name(column), script.evaluated(expr, args.workspace)?));
    let columns = args.assignments()?.into_iter().map(column).collect::<Result<Vec<_>>>()?;
    script.wrap(&format!("{} <- data.frame({}, check.names = FALSE)", made.frame, columns.join(", ")));
    Ok(())
}

fn filter(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let condition = condition(args)?;
    // As in yhat, a number is true unless it is zero.
    let is_logical = matches!(scope(args, &data).eval(&condition)?, Values::Logical(_));
    let condition = if is_logical { condition } else { Expr::binary(Op::Unequal, condition, Expr::number(0.0)) };
    let code = match args.get("by") {
        Some(by) => {
            script.group(by, &scope(args, &data), &old)?;
            format!("within_groups({old}, .groups, quote({}))", script.code(&condition, &scope(args, &data), ".part")?)
        }
        None => script.code(&condition, &scope(args, &data), &old)?,
    };
    script.wrap(&format!("{} <- subset({old}, {code})", made.frame));
    Ok(())
}

fn mutate(script: &mut Script, args: &Args, &Made { frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let groups = args.groups(&data)?;
    let mut data = Dataset::clone(&data);
    script.lines.push(format!("{frame} <- {old}"));
    args.call.optional("by", |by| script.group(by, &scope(args, &data), frame))?;
    for (column, expr) in args.assignments()? {
        let is_grouped = groups.is_some() && expr.any(&is_by_group);
        let value = match is_grouped {
            true => {
                format!("within_groups({frame}, .groups, quote({}))", script.code(expr, &scope(args, &data), ".part")?)
            }
            false => format!("with({frame}, {})", script.code(expr, &scope(args, &data), frame)?),
        };
        script.wrap(&format!("{frame}${} <- {value}", name(column)));
        data.set(args.on_groups(Some(&data), groups.as_ref(), |scope| reshape::compute(column, expr, scope))?);
    }
    Ok(())
}

fn select(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let (_, old) = script.input(args, "data")?;
    script.wrap(&format!("{} <- {old}[{}]", made.frame, texts(made.data.names())));
    Ok(())
}

fn rename(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let (_, old) = script.input(args, "data")?;
    script.wrap(&format!("{} <- setNames({old}, {})", made.frame, texts(made.data.names())));
    Ok(())
}

fn arrange(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let scope = scope(args, &data);
    let mut keys = Vec::new();
    for given in args.rest()? {
        let downwards = given.as_call("desc").and_then(<[_]>::first).map(|arg| &arg.value);
        let key = downwards.unwrap_or(given);
        let code = script.code(key, &scope, &old)?;
        let code = if matches!(scope.eval(key)?, Values::Text(_)) { format!("as_levels({code})") } else { code };
        keys.push(if downwards.is_some() { format!("-xtfrm({code})") } else { code });
    }
    let rows = if keys.is_empty() { String::new() } else { format!("with({old}, order({}))", keys.join(", ")) };
    script.wrap(&format!("{} <- {old}[{rows}, , drop = FALSE]", made.frame));
    Ok(())
}

fn drop_na(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let chosen = columns_to_check(args, &data)?;
    script.wrap(&format!(
        "{} <- {old}[complete.cases({old}[{}]), , drop = FALSE]",
        made.frame,
        names_at(&data, chosen)
    ));
    Ok(())
}

fn summarize(script: &mut Script, args: &Args, &Made { data: summary, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let scope = scope(args, &data);
    script.group_or_all(args, &scope, &old)?;
    script.lines.push(format!("{frame} <- data.frame(row.names = seq_along(.groups))"));
    let keys = args.call.optional("by", |by| script.keys(by, &scope, &old))?.unwrap_or_default();
    for (column, key) in summary.names().zip(keys) {
        script.wrap(&format!("{frame}${} <- with({old}, {key})[sapply(.groups, min)]", name(column)));
    }
    for (column, expr) in reshape::spelled_out(&data, &args.assignments()?)? {
        let code = script.code(&expr, &scope, ".part")?;
        script.wrap(&format!("{frame}${} <- for_each_group({old}, .groups, quote({code}))", name(column)));
    }
    Ok(())
}

fn pivot_longer(script: &mut Script, args: &Args, &Made { data: long, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let chosen = reshape::positions(&data, &[args.expr("cols")?])?;
    let count = chosen.len();
    let stacked = names_at(&data, chosen);
    let [kept @ .., names, values] = &long.columns[..] else { return Ok(()) };
    let kept = texts(kept.iter().map(|column| column.name()));
    let mut stack = format!("c(t({old}[{stacked}]))");
    // A matrix holds dates and factors as text.
    match &values.load(args.progress)?.values {
        Values::Date(_) => stack = format!("as.Date({stack})"),
        Values::Factor(labels) => {
            stack = format!("factor({stack}, {})", texts(labels.levels.iter().map(String::as_str)))
        }
        _ => {}
    }
    script.wrap(&format!("{frame} <- {old}[rep(seq_len(nrow({old})), each = {count}), {kept}, drop = FALSE]"));
    script.wrap(&format!("{frame}[[{}]] <- rep({stacked}, nrow({old}))", quote_text(names.name())));
    script.wrap(&format!("{frame}[[{}]] <- {stack}", quote_text(values.name())));
    script.lines.push(format!("rownames({frame}) <- NULL"));
    Ok(())
}

fn join(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let ((left, left_frame), (right, right_frame)) = (script.input(args, "data")?, script.input(args, "other")?);
    let keys = join_keys(args, &left, &right)?;
    let here = names_at(&left, keys.iter().filter_map(|key| left.position(&key.0)));
    let there = names_at(&right, keys.iter().filter_map(|key| right.position(&key.1)));
    let how = quote_text(args.choice("how")?.unwrap_or("left"));
    script.wrap(&format!("{} <- join_rows({left_frame}, {right_frame}, {here}, {there}, {how})", made.frame));
    script.wrap(&format!("names({}) <- {}", made.frame, texts(made.data.names())));
    Ok(())
}

fn pivot_wider(script: &mut Script, args: &Args, &Made { data: wide, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let how = widening(args, &data)?;
    let [ids, names, values] = [how.ids, how.names_from, how.values_from].map(|chosen| names_at(&data, chosen));
    let fill = |fill: &Option<Values>| fill.as_ref().map_or(Ok("NA".into()), |fill| literal(fill).map(|it| print(&it)));
    let fills = how.fills.iter().map(fill).collect::<Result<Vec<_>>>()?.join(", ");
    let sorted = truth(how.sorts_names);
    script.wrap(&format!("{frame} <- widen({old}, {ids}, {names}, {values}, list({fills}), {sorted})"));
    script.wrap(&format!("names({frame}) <- {}", texts(wide.names())));
    Ok(())
}

fn truth(flag: bool) -> &'static str {
    if flag { "TRUE" } else { "FALSE" }
}

fn distinct(script: &mut Script, args: &Args, &Made { data: kept, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let (keyed, keys) = distinct_keys(args, &data)?;
    script.lines.push(format!("{frame} <- {old}"));
    for (column, expr) in computed_keys(args, &data) {
        let code = script.code(expr, &scope(args, &keyed), frame)?;
        script.wrap(&format!("{frame}${} <- with({frame}, {code})", name(&column)));
    }
    let keys = names_at(&keyed, keys);
    script.wrap(&format!("{frame} <- {frame}[!duplicated({frame}[{keys}]), {}, drop = FALSE]", texts(kept.names())));
    Ok(())
}

fn slice(script: &mut Script, args: &Args, &Made { data: kept, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let scope = scope(args, &data);
    let size = || {
        slice_size(args).map(|size| match size {
            Size::Count(count) => format!("slice_size(rows, {})", print(&Expr::number(count))),
            Size::Share(share) => format!("slice_size(rows, {} * length(rows))", print(&Expr::number(share))),
        })
    };
    let choice = match args.verb.name {
        "slice_sample" => None,
        "slice_head" => Some(format!("head(rows, {})", size()?)),
        "slice_tail" => Some(format!("tail(rows, {})", size()?)),
        "slice" if args.rest()?.iter().any(|expr| expr.any(&is_by_group)) => {
            let code = script.code(&Expr::vector(args.rest()?.into_iter().cloned()), &scope, ".part")?;
            Some(format!("na.omit(rows[na.omit(on_rows({old}, rows, quote({code})))])"))
        }
        "slice" => {
            let each = args.rest()?.into_iter().map(|expr| literal(&scope.eval(expr)?).map(|it| print(&it)));
            Some(format!("na.omit(rows[na.omit(c({}))])", each.collect::<Result<Vec<_>>>()?.join(", ")))
        }
        verb => {
            let sign = if verb == "slice_max" { "-" } else { "" };
            let with_ties = truth(args.flag("with_ties")? != Some(false));
            let na_rm = truth(args.flag("na_rm")? == Some(true));
            let code = script.code(args.expr("order_by")?, &scope, ".part")?;
            script.group_or_all(args, &scope, &old)?;
            script.wrap(&format!(".keys <- within_groups({old}, .groups, quote({code}))"));
            script.lines.push(format!(".keys <- {sign}xtfrm(if (is.character(.keys)) as_levels(.keys) else .keys)"));
            Some(format!("lowest_rows(rows, .keys[rows], {}, {with_ties}, {na_rm})", size()?))
        }
    };
    let rows = match choice {
        Some(choice) => {
            if args.get("order_by").is_none() {
                script.group_or_all(args, &scope, &old)?;
            }
            format!("unlist(lapply(.groups[order(sapply(.groups, min))], function(rows) {choice}))")
        }
        None => {
            script.comment("R would draw other rows from the same seed, so these are the ones that yhat drew.");
            print(&literal(&Values::numbers(sliced_rows(args, &data)?.0.iter().map(|row| (row + 1) as f64)))?)
        }
    };
    script.wrap(&format!("{frame} <- {old}[{rows}, , drop = FALSE]"));
    script.lines.extend((kept.origin != data.origin).then(|| format!("rownames({frame}) <- NULL")));
    Ok(())
}

fn label(script: &mut Script, args: &Args, &Made { frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    script.lines.push(format!("{frame} <- {old}"));
    for (position, label) in labels(args, &data)? {
        let label = label.map_or("NULL".into(), |label| quote_text(&label));
        script.wrap(&format!("attr({frame}${}, \"label\") <- {label}", name(data.columns[position].name())));
    }
    Ok(())
}

fn fill(script: &mut Script, args: &Args, &Made { frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let chosen = names_at(&data, reshape::positions(&data, &args.rest()?)?);
    script.lines.push(format!("{frame} <- {old}"));
    script.group_or_all(args, &scope(args, &data), frame)?;
    for direction in directions(args)? {
        let groups = if *direction == Direction::Down { ".groups" } else { "lapply(.groups, rev)" };
        script.wrap(&format!("{frame}[{chosen}] <- lapply({frame}[{chosen}], carry_values, {groups})"));
    }
    Ok(())
}

fn separate(script: &mut Script, args: &Args, &Made { data: split, frame, .. }: &Made) -> Result<()> {
    let (data, old) = script.input(args, "data")?;
    let source = name(data.columns[reshape::position(&data, args.expr("col")?)?].name());
    let how = separation(args)?;
    let pieces = match &how.separator {
        Separator::Places(places) => {
            format!("cut_texts({old}${source}, {})", print(&numbers(places.iter().map(|&place| place as f64))))
        }
        Separator::Pattern(pattern) => {
            let [merge, left] = [how.merges_extra, how.fills_left].map(truth);
            format!(
                "split_texts({old}${source}, {}, {}, {merge}, {left})",
                quote_text(pattern.as_str()),
                how.into.len()
            )
        }
    };
    script.wrap(&format!(".pieces <- {pieces}"));
    script.lines.push(format!("{frame} <- {old}"));
    for (place, column) in (1..).zip(&how.into) {
        let Some(column) = column else { continue };
        let piece = format!("replace(.pieces[[{place}]], .pieces[[{place}]] %in% \"\", NA)");
        let piece = match split.column(column, args.progress)?.values {
            Values::Number(_) => format!("as_number({piece})"),
            Values::Logical(_) => format!("as.logical({piece})"),
            _ => piece,
        };
        script.wrap(&format!("{frame}${} <- {piece}", name(column)));
    }
    script.wrap(&format!("{frame} <- {frame}[{}]", texts(split.names())));
    Ok(())
}

fn bind_rows(script: &mut Script, args: &Args, &Made { frame, .. }: &Made) -> Result<()> {
    let mut parts = Vec::new();
    if stacks_own_data(args) {
        parts.push(script.input(args, "data")?.1);
    }
    for arg in &args.call.rest {
        parts.push(script.dataset(args, Some(&arg.value))?.1);
    }
    let parts = format!("list({})", parts.join(", "));
    script.wrap(&format!("{frame} <- stack_rows({parts})"));
    if let Some(id) = args.text(".id")?.filter(|id| !id.is_empty()) {
        let ids = texts(stacked_ids(args).iter().map(String::as_str));
        script
            .wrap(&format!("{frame} <- list2DF(c(list({} = rep({ids}, sapply({parts}, nrow))), {frame}))", name(&id)));
    }
    Ok(())
}

fn expand_grid(script: &mut Script, args: &Args, made: &Made) -> Result<()> {
    let column = |(column, expr)| Ok(format!("{} = {}", name(column), script.evaluated(expr, args.workspace)?));
    let columns = args.assignments()?.into_iter().map(column).collect::<Result<Vec<_>>>()?.join(", ");
    let factors = truth(args.flag("stringsAsFactors")? != Some(false));
    script.wrap(&format!("{} <- expand.grid({columns}, stringsAsFactors = {factors})", made.frame));
    Ok(())
}

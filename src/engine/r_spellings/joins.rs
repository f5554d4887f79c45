//! The joins of dplyr and `merge`, with R's names and order of columns.

use std::collections::BTreeSet;

use super::frame::{Frame, texts};
use super::rewrite::{Pasted, Rewrite};
use crate::data::eval::REST;
use crate::data::{Dataset, Values};
use crate::error::{Error, Result, listing};
use crate::lang::{Arg, Expr, Node, Op};
use crate::report::Note;
use crate::{bail, error};

pub const REWRITES: &[Rewrite] = &[
    Rewrite {
        names: &["left_join", "right_join", "inner_join", "full_join", "semi_join", "anti_join"],
        rewrite: dplyr_join,
    },
    Rewrite { names: &["merge"], rewrite: merge },
    Rewrite { names: &["rbind"], rewrite: rbind },
    Rewrite { names: &["cbind"], rewrite: cbind },
];

struct Join {
    frames: [Frame; 2],
    /// The name of each key on the left and on the right. None stands for the names that both sides have.
    keys: Option<Vec<[String; 2]>>,
    suffixes: Vec<String>,
    how: String,
}

/// A join, with the names of its keys and of all its columns in R's order.
struct Joined {
    frame: Frame,
    keys: Vec<String>,
    columns: Vec<String>,
}

fn dplyr_join(call: &Pasted) -> Result<Option<Expr>> {
    let given = call.matched(&["x", "y", "by", "copy", "suffix", REST, "na_matches"])?;
    let given = given.only(&["x", "y", "by", "suffix", "na_matches", "relationship"])?;
    let is_strict = |arg: &&&Arg| arg.value.as_text() != Some("many-to-many");
    if let Some(arg) = given.rest.iter().find(is_strict) {
        return Err(given.refusal(arg.name.as_deref(), &arg.value));
    }
    let join = Join {
        frames: [call.frame(given.required("x")?)?, call.frame(given.required("y")?)?],
        keys: given.get("by").map(|by| key_pairs(call, by)).transpose()?,
        suffixes: suffixes(call, given.get("suffix"))?,
        how: call.name.trim_end_matches("_join").into(),
    };
    let Joined { frame, columns, .. } = join.spelled_out(call)?;
    call.gives(if join.how == "right" { frame.then("select", columns.iter().map(Expr::name)) } else { frame })
}

fn merge(call: &Pasted) -> Result<Option<Expr>> {
    const PARAMS: [&str; 10] = ["x", "y", "by", "by.x", "by.y", "all", "all.x", "all.y", "sort", "suffixes"];
    let given = call.matched(&PARAMS)?;
    let names = |side| given.get(side).or(given.get("by")).map(|by| names(call, by)).transpose();
    let keeps_all = |side| Ok::<_, Error>(given.flag(side)?.or(given.flag("all")?).unwrap_or(false));
    let join = Join {
        frames: [call.frame(given.required("x")?)?, call.frame(given.required("y")?)?],
        keys: match (names("by.x")?, names("by.y")?) {
            (None, None) => None,
            (Some(x), Some(y)) if x.len() == y.len() => Some(x.into_iter().zip(y).map(Into::into).collect()),
            _ => bail!("`by.x` and `by.y` must name as many columns as each other"),
        },
        suffixes: suffixes(call, given.get("suffixes"))?,
        how: match (keeps_all("all.x")?, keeps_all("all.y")?) {
            (false, false) => "inner",
            (true, false) => "left",
            (false, true) => "right",
            (true, true) => "full",
        }
        .into(),
    };
    let Joined { mut frame, keys, columns } = join.spelled_out(call)?;
    if given.flag("sort")? != Some(false) {
        frame = frame.then("arrange", keys.iter().map(Expr::name));
    }
    if !columns.starts_with(&keys) || join.how == "right" {
        let others = columns.iter().filter(|name| !keys.contains(name));
        frame = frame.then("select", keys.iter().chain(others).map(Expr::name));
    }
    call.gives(Frame { keys: Vec::new(), ..frame })
}

fn names(call: &Pasted, given: &Expr) -> Result<Vec<String>> {
    match call.constant(given) {
        Some(names @ Values::Text(_)) => Ok((0..names.len()).filter_map(|at| names.text(at)).collect()),
        _ => Err(error!("`{given}` should be names in quotes").at(given.span)),
    }
}

fn suffixes(call: &Pasted, given: Option<&Expr>) -> Result<Vec<String>> {
    let suffixes = given.map_or(Ok(vec![".x".into(), ".y".into()]), |given| {
        given
            .items()
            .into_iter()
            .map(|item| Ok(item.as_text().map_or(names(call, item)?.concat(), String::from)))
            .collect()
    });
    suffixes.and_then(
        |suffixes: Vec<String>| if suffixes.len() == 2 { Ok(suffixes) } else { bail!("there must be two suffixes") },
    )
}

/// `"a"`, `c("a", here = "there")` or `join_by(a, here == there)`.
fn key_pairs(call: &Pasted, by: &Expr) -> Result<Vec<[String; 2]>> {
    let word = |part: &Expr| {
        let word = part.as_name().or(part.as_text()).map(String::from);
        word.ok_or_else(|| error!("yhat joins on equal keys alone, and `{part}` names none").at(part.span))
    };
    if let Some(args) = by.as_call("join_by") {
        let pair = |arg: &Arg| match &arg.value.node {
            Node::Binary(Op::Equal, here, there) => Ok([word(here)?, word(there)?]),
            _ => Ok([word(&arg.value)?, word(&arg.value)?]),
        };
        return args.iter().map(pair).collect();
    }
    let pairs = |arg: &Arg| {
        let there = names(call, &arg.value)?.into_iter();
        Ok(there.map(|there| [arg.name.clone().unwrap_or(there.clone()), there]).collect())
    };
    Ok(by.as_call("c").unwrap_or(&[by.clone().into()]).iter().map(pairs).collect::<Result<Vec<Vec<_>>>>()?.concat())
}

impl Join {
    fn spelled_out(&self, call: &Pasted) -> Result<Joined> {
        let sides = [call.dataset(&self.frames[0])?, call.dataset(&self.frames[1])?];
        let has = |side: usize, name: &str| sides[side].names().any(|own| own == name);
        let shared = || sides[0].names().filter(|name| has(1, name)).map(|name| [name.into(), name.into()]).collect();
        let keys: Vec<[String; 2]> = self.keys.clone().unwrap_or_else(shared);
        if keys.is_empty() {
            return Err(error!("the two datasets share no column").hint("name the keys"));
        }
        note_missing_keys(call, [&sides[0], &sides[1]], &keys)?;

        let only_filters = matches!(self.how.as_str(), "semi" | "anti");
        let key_of = |side: usize, name: &str| keys.iter().find(|key| key[side] == name);
        // The keys take their names from the left, and any other name that both sides have takes a suffix.
        let new_name = |side: usize, name: &str| match key_of(side, name) {
            Some(key) => key[0].clone(),
            None if has(1 - side, name) && (side == 1 || key_of(1, name).is_none()) => {
                format!("{name}{}", self.suffixes[side])
            }
            None => name.into(),
        };
        let is_swapped = self.how == "right";
        let mut frames = self.frames.clone();
        let mut suffixes = self.suffixes.clone();
        if is_swapped {
            let unlike = keys.iter().filter(|[here, there]| here != there);
            let renamings: Vec<Arg> = unlike.map(|[here, there]| Arg::named(here, Expr::name(there))).collect();
            if !renamings.is_empty() {
                frames[1] = frames[1].then("rename", renamings);
            }
            frames.reverse();
            suffixes.reverse();
        }
        let pair = |[here, there]: &[String; 2]| match here == there || is_swapped {
            true => Arg::from(Expr::name(here)),
            false => Arg::named(here, Expr::name(there)),
        };
        let by = match &keys.iter().map(pair).collect::<Vec<_>>()[..] {
            [Arg { name: None, value }] => value.clone(),
            pairs => Expr::call("c", pairs.to_vec()),
        };
        let how = Arg::named("how", Expr::text(if is_swapped { "left" } else { &self.how }));
        let clashes = !only_filters && sides[1].names().any(|name| key_of(1, name).is_none() && has(0, name));
        let options = [
            (!only_filters).then(|| Arg::named("multiple", Expr::logical(true))),
            clashes.then(|| Arg::named("suffix", texts(suffixes.iter().map(String::as_str)))),
        ];
        let args = [frames[1].expr.clone().into(), Arg::named("by", by), how];
        let frame = frames[0].then("join", args.into_iter().chain(options.into_iter().flatten()));
        let brought = sides[1].names().filter(|name| key_of(1, name).is_none()).map(|name| new_name(1, name));
        Ok(Joined {
            frame: Frame { keys: self.frames[0].keys.clone(), ..frame },
            columns: sides[0].names().map(|name| new_name(0, name)).chain(brought).collect(),
            keys: keys.iter().map(|[here, _]| here.clone()).collect(),
        })
    }
}

/// R matches a missing key with another, which makes a difference only if both sides have one.
fn note_missing_keys(call: &Pasted, sides: [&Dataset; 2], keys: &[[String; 2]]) -> Result<()> {
    let mut gappy = Vec::new();
    let mut differs = false;
    for key in keys {
        let has_gaps = |side: usize| {
            let column = sides[side].column(&key[side], call.line.progress);
            column.map(|column| column.values.count_missing() > 0).map_err(|error| error.within(&sides[side].name))
        };
        let (left, right) = (has_gaps(0)?, has_gaps(1)?);
        gappy.extend((left || right).then_some(&key[0]));
        differs |= left && right;
    }
    if !gappy.is_empty() {
        let message = format!("a missing {} matches nothing here, where R matches it with another", listing(gappy, 8));
        call.note(Note { warns: differs, ..Note::info("missing_keys", message) });
    }
    Ok(())
}

/// `cbind(d, z = values)`, where the names are new.
fn cbind(call: &Pasted) -> Result<Option<Expr>> {
    let [first, added @ ..] = call.args else { return Ok(None) };
    let names: Option<Vec<&str>> = added.iter().map(|arg| arg.name.as_deref()).collect();
    let Some(names) = names.filter(|names| !names.is_empty()) else { return Ok(None) };
    let Some(frame) = call.frame_if_data(&first.value)? else { return Ok(None) };
    let data = call.dataset(&frame)?;
    if let Some(name) = data.names().find(|name| names.contains(name)) {
        bail!("there would be two columns called `{name}`");
    }
    let plain =
        |arg: &Arg| Ok(Arg { name: arg.name.clone(), value: call.unqualified(&arg.value, &first.value, &data)? });
    call.gives(frame.then("mutate", added.iter().map(plain).collect::<Result<Vec<_>>>()?))
}

fn rbind(call: &Pasted) -> Result<Option<Expr>> {
    let mut parts = Vec::new();
    let mut columns = Vec::new();
    for arg in call.args {
        let Some(frame) = call.frame_if_data(&arg.value)? else { return Ok(None) };
        columns.push(call.dataset(&frame)?.names().map(String::from).collect::<BTreeSet<_>>());
        parts.push(frame.expr);
    }
    if columns.iter().any(|names| *names != columns[0]) {
        return Err(error!("the datasets have different columns").hint("bind_rows() stacks them with missing values"));
    }
    Ok(Some(Expr::call("bind_rows", parts)))
}

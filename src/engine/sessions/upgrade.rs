//! Opens a session of format 1, which yhat 0.1.0 wrote.
//!
//! Where a default has changed, the statement spells out the old value. Where the old result was wrong, a note says
//! that it has changed.

use std::collections::HashSet;

use crate::data::eval::match_arguments;
use crate::data::{Column, Values};
use crate::engine::results::verb_of;
use crate::engine::{Item, Object};
use crate::lang::{Arg, Expr, Node, Statement};
use crate::report::Note;

/// Takes the statements of a session in order.
#[derive(Default)]
pub struct Upgrade {
    /// The names of results that rest on coordinates with `lonlat = TRUE`.
    in_km: HashSet<String>,
}

impl Upgrade {
    /// Returns a note if 0.1.0 gave a result that is not to be brought back.
    pub fn spell_out_old_defaults(&mut self, statement: &mut Statement) -> Option<Note> {
        let mut is_mended = false;
        statement.expr = self.spelled_out(&statement.expr, true, &mut is_mended);
        if let Some(name) = &statement.name {
            match self.is_in_km(&statement.expr) {
                true => self.in_km.insert(name.clone()),
                false => self.in_km.remove(name),
            };
        }
        is_mended.then(|| changed(statement, "a variogram model fitted in km is no longer applied to degrees"))
    }

    fn spelled_out(&self, expr: &Expr, is_whole: bool, is_mended: &mut bool) -> Expr {
        let inner_is_whole = is_whole && matches!(expr.node, Node::Brackets(_));
        let Ok(mut expr) =
            expr.try_map(|part| Ok::<_, std::convert::Infallible>(self.spelled_out(part, inner_is_whole, is_mended)));
        // The figures of a nested `write` are those of its data.
        if !is_whole && expr.as_call("write").is_some() {
            let call = match_arguments(&expr, &["path", "data", "overwrite"], |_, _| true).ok();
            let data = call.and_then(|call| call.get("data").cloned());
            return data.unwrap_or_else(|| Expr::call("use", Vec::<Arg>::new()));
        }
        if !may_now_be_degrees(&expr) {
            return expr;
        }
        let is_in_km = self.is_in_km(&expr);
        if let Node::Call(verb, args) = &mut expr.node {
            match is_in_km {
                true if verb.starts_with("krige") => *is_mended = true,
                true if verb == "update" => {}
                _ => args.push(Arg::named("lonlat", Node::Logical(false).into())),
            }
        }
        expr
    }

    fn is_in_km(&self, expr: &Expr) -> bool {
        let asks = |part: &Expr| named(part, "lonlat").is_some_and(|value| value.node != Node::Logical(false));
        expr.any(&asks) || expr.names().iter().any(|name| self.in_km.contains(*name))
    }
}

/// Whether it is a call that leaves `lonlat` out, with coordinates whose names may say longitude and latitude.
fn may_now_be_degrees(expr: &Expr) -> bool {
    let (Node::Call(_, args), Some(verb)) = (&expr.node, verb_of(expr)) else { return false };
    let takes = |name: &str| verb.params().any(|param| param.name == name);
    // Coordinates without their name are the only one-sided formula among the arguments.
    let one_sided = |arg: &&Arg| arg.name.is_none() && matches!(arg.value.as_formula(), Some((None, _)));
    let unnamed = args.iter().find(one_sided).map(|arg| &arg.value).filter(|_| takes("coords"));
    let Some(coords) = named(expr, "coords").or(unnamed) else { return false };
    let says =
        |words: &[&str]| coords.names().iter().any(|name| words.iter().any(|word| name.to_lowercase().contains(word)));
    (takes("lonlat") || verb.name == "update")
        && named(expr, "lonlat").is_none()
        && says(&["lon", "lng"])
        && says(&["lat"])
}

fn named<'a>(call: &'a Expr, param: &str) -> Option<&'a Expr> {
    let Node::Call(_, args) = &call.node else { return None };
    args.iter().find(|arg| arg.name.as_deref() == Some(param)).map(|arg| &arg.value)
}

/// A statement of 0.1.0, with the result that it has now.
struct Rerun<'a> {
    expr: &'a Expr,
    item: &'a Item,
}

impl Rerun<'_> {
    fn calls(&self, verbs: &[&str]) -> bool {
        self.expr.any(&|part| verbs.iter().any(|verb| part.as_call(verb).is_some()))
    }

    fn has_note(&self, code: &str) -> bool {
        self.item.report.notes.iter().any(|note| note.code == code)
    }

    /// Whether it reads a file whose name has one of these `endings`, and finds a column that passes `test`.
    fn reads(&self, endings: &[&str], test: impl Fn(&Column) -> bool) -> bool {
        let Object::Data(data) = &self.item.object else { return false };
        let is_path = |part: &Expr| matches!(&part.node, Node::Text(path) if endings.iter().any(|end| path.to_lowercase().ends_with(end)));
        self.calls(&["read"]) && self.expr.any(&is_path) && data.columns.iter().any(test)
    }

    fn says(&self, code: &str, words: &str) -> bool {
        self.calls(&["read"]) && self.item.report.notes.iter().any(|it| it.code == code && it.message.contains(words))
    }

    fn dot_took_row_names(&self) -> bool {
        let has_row_names = self.item.object.models().iter().any(|named| named.model.data().find("row_name").is_some());
        let names = self.expr.names();
        has_row_names && names.contains(&".") && !names.contains(&"row_name") && !self.calls(&["update"])
    }
}

/// How to tell that a change bears on a result, and the change in a few words.
type Change = (fn(&Rerun) -> bool, &'static str);

const CHANGES: &[Change] = &[
    (
        |rerun| {
            [("closing_row", ""), ("totals_row", "row of means"), ("stray_text", "in row 1 ")]
                .iter()
                .any(|(code, words)| rerun.says(code, words))
                || rerun.reads(&[""], |column| column.name.starts_with('#'))
        },
        "a first or last row is now left out only if it holds a comment, units, totals or means",
    ),
    (
        |rerun| rerun.says("ambiguous_numbers", "") && rerun.has_note("decimal_mark"),
        "a comma in one column no longer sets the decimal mark of another",
    ),
    (|rerun| rerun.says("two_digit_years", ""), "years of two digits are now 1930 to 2029"),
    (
        |rerun| {
            const START_OF_1900: f64 = -25_567.0;
            let is_early = |column: &Column| matches!(&column.values, Values::Date(days) if days.iter().any(|&day| day < START_OF_1900));
            rerun.says("formulas", "")
                || (rerun.says("merged_cells", "") && rerun.reads(&[".ods"], |_| true))
                || rerun.reads(&[".xlsx", ".xlsm", ".xlsb", ".xls"], is_early)
        },
        "dates before 1900, placeholder results of formulas and merged cells in .ods were misread",
    ),
    (
        |rerun| {
            let has_numbered_levels = |column: &Column| matches!(&column.values, Values::Factor(labels) if labels.levels.iter().all(|level| level.parse::<f64>().is_ok()));
            rerun.reads(&[".arrow", ".arrows", ".feather", ".ipc", ".parquet", ".pq"], has_numbered_levels)
        },
        "categories of numbers are now factors",
    ),
    (
        |rerun| (rerun.says("times", "") || rerun.says("missing_markers", "")) && rerun.reads(&[".rds"], |_| true),
        "lubridate's periods and the missing codes of labelled text were misread",
    ),
    (|rerun| rerun.has_note("mixed_keys"), "a number key now matches text such as 007"),
    (
        |rerun| rerun.item.object.is_fit() && rerun.has_note("unknown_trials"),
        "proportions with no number of trials are now quasibinomial, so the standard errors differ",
    ),
    (
        |rerun| rerun.calls(&["glmer"]) || (rerun.calls(&["spatial"]) && named(rerun.expr, "family").is_some()),
        "its derivatives are now exact, which can move the standard errors and the log likelihood",
    ),
    (|rerun| rerun.dot_took_row_names(), "`.` no longer stands for row_name"),
    (
        |rerun| {
            rerun.calls(&["growth"])
                && rerun.expr.any(&|part| *part == Expr::text("fit") || part.as_name() == Some("fit"))
        },
        "a fitted maximum now stays between 0 and the top of the response's scale",
    ),
    (|rerun| rerun.has_note("audpc_span"), "an AUDPC over a shorter span than the others is now missing"),
    (
        |rerun| {
            let verbs = ["anova", "check", "coef_table", "compare", "cv", "influence", "means", "moran", "predict"];
            matches!(rerun.item.object, Object::Report | Object::Values(_) | Object::Data(_)) && rerun.calls(&verbs)
        },
        "some of its figures were wrong for some models, as CHANGELOG.md lists",
    ),
];

/// Notes on how a result may differ from that of 0.1.0. One that is neither shown nor kept needs none.
pub fn changes_since_format_1(statement: &Statement, item: &Item, is_shown: bool) -> Vec<Note> {
    let is_kept = statement.name.is_some() || matches!(item.object, Object::Data(_));
    let rerun = Rerun { expr: &statement.expr, item };
    let changes = CHANGES.iter().filter(|(applies, _)| (is_shown || is_kept) && applies(&rerun));
    changes.map(|(_, how)| changed(statement, how)).collect()
}

fn changed(statement: &Statement, how: &str) -> Note {
    let verb = || verb_of(&statement.expr).map(|verb| format!("{}()", verb.name));
    let subject = statement.name.clone().or_else(verb).unwrap_or_else(|| statement.to_string());
    Note::warning("session_upgraded", format!("{subject} may differ from yhat 0.1.0, which saved it: {how}"))
}

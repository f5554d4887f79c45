//! A censored response, as `censored(low, high)` or R's `Surv` writes it: an interval for each row.

use std::sync::Arc;

use crate::data::eval::{Call, Scope};
use crate::data::{Numbers, Rows, Values};
use crate::design::Evaluated;
use crate::error;
use crate::error::{Error, Result};
use crate::lang::{Expr, Op, number_text};

/// The lower and the upper end of each row. They are equal for an exact value, and an open end is infinite.
pub type Intervals = Arc<Vec<[f64; 2]>>;

const SURV: &[&str] = &["time", "time2", "event", "type"];

pub fn is_censored(response: &Expr) -> bool {
    response.as_call("censored").or(response.as_call("Surv")).is_some()
}

/// The formula with an event of codes 1 and 2 written as a condition. In a group or a fold whose codes are all 1, those
/// would otherwise be taken for events.
pub fn with_explicit_event(formula: &Expr, scope: &Scope) -> Expr {
    formula.replace(&|part| {
        part.as_call("Surv")?;
        let call = Call::new(part, SURV).ok()?;
        let is_interval = call.get("type").and_then(Expr::as_text).is_some_and(|kind| kind.starts_with("interval"));
        let event = call.get("event").or(call.get("time2")).filter(|_| !is_interval)?;
        let codes = scope.numbers(event).ok()?;
        let is_coded = codes.contains(&2.0) && codes.iter().all(|&code| code == 1.0 || code == 2.0 || code.is_nan());
        let condition = Expr::binary(Op::Equal, event.clone(), Expr::number(2.0));
        is_coded.then(|| part.replace(&|own| std::ptr::eq(own, event).then(|| condition.clone())))
    })
}

/// A censored response on every row of the data.
pub struct Censoring {
    written: Expr,
    /// NaN in a row that tells nothing.
    pub ends: Intervals,
    /// For each row, whether its event is no known code.
    unknown_events: Vec<bool>,
}

impl Censoring {
    /// `None` for any other response. Under a family of logs, a lower end of 0 is open.
    pub fn new(written: &Expr, is_of_logs: bool, scope: &Scope) -> Result<Option<Censoring>> {
        let numbers = |expr: &Expr| -> Result<Numbers> {
            let values = Evaluated::new(expr, scope)?.values;
            match values.count_missing() == values.len() {
                true => Ok(vec![f64::NAN; values.len()].into()),
                false => scope.require_numbers(expr, &values),
            }
        };
        let between = |low: &Expr, high: &Expr| -> Result<Vec<[f64; 2]>> {
            let open = |end: f64, sign: f64| if end.is_nan() { sign * f64::INFINITY } else { end };
            let (low, high) = (numbers(low)?, numbers(high)?);
            Ok(low.iter().zip(high.iter()).map(|(&low, &high)| [open(low, -1.0), open(high, 1.0)]).collect())
        };
        let mut unknown_events = Vec::new();
        let mut ends = if written.as_call("censored").is_some() {
            let call = Call::new(written, &["low", "high"])?;
            between(call.required("low")?, call.required("high")?)?
        } else if written.as_call("Surv").is_some() {
            let call = Call::new(written, SURV)?;
            let time = call.required("time")?;
            let kind = call.get("type").map_or(Some("right"), Expr::as_text);
            match (kind, call.get("time2"), call.get("event")) {
                (Some("interval2"), Some(high), None) => between(time, high)?,
                (Some("right" | "left"), None, None) => numbers(time)?.iter().map(|&time| [time; 2]).collect(),
                (Some(side @ ("right" | "left")), Some(event), None)
                | (Some(side @ ("right" | "left")), None, Some(event)) => {
                    let hint = format!("name the event, as in Surv({time}, {event} == \"dead\")");
                    let events = numbers(event).map_err(|error| error.hint(hint))?;
                    // As in R, codes that reach 2 and have no 0 are 1 for censored and 2 for the event.
                    let shift = f64::from(events.contains(&2.0) && !events.contains(&0.0));
                    unknown_events = events.iter().map(|&e| !e.is_nan() && e != shift && e != shift + 1.0).collect();
                    let of_row = |(&time, &event): (&f64, &f64)| match event - shift {
                        _ if time.is_nan() || event.is_nan() => [f64::NAN; 2],
                        0.0 if side == "left" => [f64::NEG_INFINITY, time],
                        0.0 => [time, f64::INFINITY],
                        _ => [time; 2],
                    };
                    numbers(time)?.iter().zip(events.iter()).map(of_row).collect()
                }
                _ => {
                    let error = error!("Surv takes a time and an event, or two times with type = \"interval2\"");
                    let hint = "censored(low, high) gives any interval; there is no model of late entry";
                    return Err(error.hint(hint).at(written.span));
                }
            }
        } else {
            return Ok(None);
        };
        let least = if is_of_logs { 0.0 } else { f64::NEG_INFINITY };
        let tells_nothing =
            |&[low, high]: &[f64; 2]| (low == least || low == f64::NEG_INFINITY) && high == f64::INFINITY;
        ends.iter_mut().filter(|own| tells_nothing(own)).for_each(|own| *own = [f64::NAN; 2]);
        Ok(Some(Censoring { written: written.clone(), ends: ends.into(), unknown_events }))
    }

    /// A value that stands for each row in plots and starts: the middle of its interval, or its one finite end.
    pub fn evaluated(&self) -> Evaluated {
        let typical = |&[low, high]: &[f64; 2]| match (low == f64::NEG_INFINITY, high == f64::INFINITY) {
            (true, _) => high,
            (_, true) => low,
            _ => low + (high - low) / 2.0,
        };
        let values = Values::numbers(self.ends.iter().map(typical));
        Evaluated { written: self.written.clone(), source: self.written.clone(), values }
    }

    /// The intervals of these rows, or an error that names the first that is none. `positive` is the name of a family
    /// that has only positive values.
    pub fn checked(&self, rows: &Rows, positive: Option<&str>, scope: &Scope) -> Result<Intervals> {
        let written = &self.written;
        let fault = |row: usize| -> Option<Error> {
            let [low, high] = self.ends[row];
            let place = || scope.row_number(row);
            if self.unknown_events.get(row) == Some(&true) {
                let error = error!("the event of `{written}` is neither censored nor observed in row {}", place());
                return Some(error.hint("code it as 0 and 1, as 1 and 2, or as a condition such as status == 2"));
            }
            if low > high {
                let [low, high] = [low, high].map(number_text);
                return Some(error!("`{written}` ends before it begins in row {}: from {low} to {high}", place()));
            }
            let family = positive.filter(|_| high <= 0.0 || (low < 0.0 && low.is_finite()))?;
            let value = number_text(if high <= 0.0 { high } else { low });
            let error = error!("a {family} response must be positive, but `{written}` has {value} in row {}", place());
            Some(error.hint("a value below a limit is censored(NA, limit); family = gaussian takes any value"))
        };
        match rows.iter().find_map(fault) {
            Some(error) => Err(error.at(written.span)),
            None => Ok(Arc::new(rows.iter().map(|row| self.ends[row]).collect())),
        }
    }
}

/// How many rows are of each kind, as a sentence.
pub fn census(intervals: &[[f64; 2]], is_of_logs: bool) -> String {
    const KINDS: [&str; 4] = ["exact", "left-censored", "right-censored", "within an interval"];
    let mut counts = [0_usize; 4];
    for &[low, high] in intervals {
        let is_open_below = low == f64::NEG_INFINITY || (is_of_logs && low == 0.0);
        counts[[low == high, is_open_below, high == f64::INFINITY].iter().position(|&is| is).unwrap_or(3)] += 1;
    }
    let parts =
        counts.iter().zip(KINDS).filter(|(count, _)| **count > 0).map(|(count, kind)| format!("{count} {kind}"));
    format!("Rows: {}.", parts.collect::<Vec<_>>().join(", "))
}

//! The formats of `as.Date` that some cells look like.

use std::cmp::Reverse;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

const MOST_FORMATS: usize = 8;

/// Three parts with what stands between them, and perhaps a time of day.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = r"([0-9]{1,4}|[A-Za-z]{3,9})([-/., ]{0,2})([0-9]{1,2}|[A-Za-z]{3,9})([-/., ]{0,2})([0-9]{1,4})";
    pattern(&format!(r"^{parts}(?:([ T])[0-9]{{1,2}}:[0-9]{{2}}(:[0-9]{{2}})?)?$"))
});

/// For a pattern that is written in the code.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is sound")
}

/// What comes first in a date whose parts could be taken for each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    Day,
    Month,
    Year,
}

impl Order {
    pub const ALL: [Order; 3] = [Order::Day, Order::Month, Order::Year];

    pub fn name(self) -> &'static str {
        match self {
            Order::Day => "day first",
            Order::Month => "month first",
            Order::Year => "year first",
        }
    }
}

/// A format, with the order that it assumes if the cells leave that open.
pub type Format = (String, Option<Order>);

/// The commonest first.
pub fn formats<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<Format> {
    let mut counts = IndexMap::<Format, usize>::new();
    cells.filter_map(formats_of).flatten().for_each(|format| *counts.entry(format).or_default() += 1);
    counts.sort_by_cached_key(|_, count| Reverse(*count));
    counts.into_keys().take(MOST_FORMATS).collect()
}

fn formats_of(cell: &str) -> Option<Vec<Format>> {
    let found = DATE.captures(cell.trim())?;
    let [first, gap, second, last_gap, third] = [1, 2, 3, 4, 5].map(|group| &found[group]);
    let seconds = found.get(7).map_or("", |_| ":%S");
    let time = found.get(6).map_or(String::new(), |gap| format!("{}%H:%M{seconds}", gap.as_str()));
    let format = |[a, b, c]: [&str; 3], order| (format!("{a}{gap}{b}{last_gap}{c}{time}"), order);
    let is_name = |part: &str| part.starts_with(char::is_alphabetic);
    let month = |part: &str| match part.len() {
        _ if !is_name(part) => "%m",
        3 => "%b",
        _ => "%B",
    };
    let year = if third.len() == 4 { "%Y" } else { "%y" };
    let is_unbroken = !is_name(second) && (gap.is_empty() || last_gap.is_empty());
    Some(match (first.len(), third.len()) {
        (4, 2) if is_unbroken && gap == last_gap && !is_name(first) => vec![
            format(["%Y", "%m", "%d"], Some(Order::Year)),
            format(["%d", "%m", "%Y"], Some(Order::Day)),
            format(["%m", "%d", "%Y"], Some(Order::Month)),
        ],
        _ if is_unbroken => return None,
        (_, 2 | 4) if is_name(first) => vec![format([month(first), "%d", year], None)],
        (4, 1 | 2) => vec![format(["%Y", month(second), "%d"], None)],
        (1 | 2, 2 | 4) if is_name(second) => vec![format(["%d", month(second), year], None)],
        (1 | 2, 2 | 4) => {
            let mut all =
                vec![format(["%d", "%m", year], Some(Order::Day)), format(["%m", "%d", year], Some(Order::Month))];
            all.extend((first.len() == 2 && third.len() == 2).then(|| format(["%y", "%m", "%d"], Some(Order::Year))));
            all
        }
        _ => return None,
    })
}

//! Puts the labels of columns where people would read their names. What programs read stays as it is.
//!
//! A verb need do nothing for this: its report's [`Basis`](super::Basis) lists the columns of the data. Formulas,
//! equations and notes keep the names, since those are what one types.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::plot::{Axis, Figure, Ticks};
use super::{Cells, Deferred, Field, Heading, Report};
use crate::lang::{TokenKind, tokens};

/// The names or headings of the fields whose cells are names of columns or terms of a model.
const FIELDS_OF_TERMS: [&str; 10] = ["term", "term2", "column", "variable", "trait", "response", "group", "x", "y", ""];
/// Words of yhat's own on axes and in titles. They mean a column only if the statement or the model names it.
const OWN_WORDS: [&str; 9] =
    ["count", "density", "distance", "row", "column", "step", "iteration", "estimate", "leverage"];
/// In a title or on an axis, a column's name stands alone, or after one of these words, or first and before one.
const LINKING_WORDS: [&str; 12] =
    ["of", "on", "given", "by", "against", "across", "in", "fitted", "median", "mean", "to", "is"];

/// A column of the data that a report rests on.
#[derive(Clone, Debug)]
pub struct SourceColumn {
    pub name: String,
    /// The same for every version of the column.
    pub identity: u64,
    pub label: Option<String>,
    /// Those of text or of a factor, which follow its name in the names of coefficients.
    pub levels: Arc<Vec<String>>,
    /// Whether the statement or the model's formula names the column.
    pub is_named: bool,
}

impl Report {
    /// The report as people read it, if any of its columns has a label. `newer` gives a column's present label.
    pub fn labelled(&self, newer: impl Fn(u64) -> Option<Option<String>>) -> Option<Report> {
        let label_of = |column: &SourceColumn| newer(column.identity).unwrap_or_else(|| column.label.clone());
        self.basis.columns.iter().find_map(label_of)?;
        let mut report = self.clone();
        // Taking the columns away keeps the report from being labelled twice.
        let mut columns = std::mem::take(&mut report.basis.columns);
        columns.iter_mut().for_each(|column| column.label = label_of(column));
        let shared = Arc::new((columns, std::mem::take(&mut report.basis.typed)));
        let labeller = Labeller::new(&shared);
        report.title = labeller.phrase(&report.title);
        for table in &mut report.tables {
            table.title = labeller.phrase(&table.title);
            table.fields = labeller.fields(&table.fields, table.footer);
            if let Some(whole) = table.whole.take() {
                let shared = shared.clone();
                let footer = table.footer;
                table.whole =
                    Some(Deferred::new(
                        move |progress| Ok(Labeller::new(&shared).fields(whole.get(progress)?, footer)),
                    ));
            }
        }
        Some(match report.figure.take() {
            Some(figure) => {
                let shared = shared.clone();
                report.figure(move |progress| Ok(Labeller::new(&shared).figure(figure.get(progress)?.clone())))
            }
            None => report,
        })
    }
}

struct Labeller<'a> {
    /// Each column, with its levels once they have been looked at.
    columns: HashMap<&'a str, (&'a SourceColumn, OnceCell<HashSet<&'a str>>)>,
    typed: &'a [String],
}

impl<'a> Labeller<'a> {
    fn new((columns, typed): &'a (Vec<SourceColumn>, Vec<String>)) -> Self {
        let entry = |column: &'a SourceColumn| (column.name.as_str(), (column, OnceCell::new()));
        Labeller { columns: columns.iter().map(entry).collect(), typed }
    }

    fn label(&self, name: &str) -> Option<&'a str> {
        let name = name.strip_prefix('`').and_then(|name| name.strip_suffix('`')).unwrap_or(name);
        self.columns.get(name)?.0.label.as_deref()
    }

    fn has_level(&self, name: &str, level: &str) -> bool {
        self.columns.get(name.trim_matches('`')).is_some_and(|(column, levels)| {
            let known = || column.levels.iter().map(String::as_str).collect();
            level == "TRUE" || level == "FALSE" || levels.get_or_init(known).contains(level)
        })
    }

    /// `yield`, `log(yield)`, `genB`, `factor(block)2`, or a product such as `genB:dose`. None if no label applies.
    fn term(&self, text: &str) -> Option<String> {
        if self.columns.contains_key(text) {
            return self.label(text).map(String::from);
        }
        self.level(text).or_else(|| {
            let parts = Vec::from_iter(text.split(':').map(|part| (part, self.variable(part))));
            let is_labelled = parts.iter().any(|(_, label)| label.is_some());
            let each = parts.iter().map(|(part, label)| label.as_deref().unwrap_or(part));
            is_labelled.then(|| Vec::from_iter(each).join(" × "))
        })
    }

    fn variable(&self, text: &str) -> Option<String> {
        if self.columns.contains_key(text) {
            return self.label(text).map(String::from);
        }
        if let Some((name, level)) = text.strip_prefix("factor(").and_then(|rest| rest.split_once(')'))
            && let Some(label) = self.label(name)
        {
            return Some(if level.is_empty() { label.into() } else { format!("{label}: {level}") });
        }
        self.label(text).map(String::from).or_else(|| self.level(text)).or_else(|| self.inside_brackets(text))
    }

    /// A name and then one of its levels: `genB`, or `g[4]`.
    fn level(&self, text: &str) -> Option<String> {
        text.char_indices().rev().find_map(|(cut, _)| {
            let (name, rest) = text.split_at(cut);
            let label = self.label(name)?;
            let bracketed = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let level = [Some(rest), bracketed].into_iter().flatten().find(|level| self.has_level(name, level))?;
            Some(format!("{label}: {level}"))
        })
    }

    /// A call such as `log(yield + 1)`, with labels for the columns in it.
    fn inside_brackets(&self, text: &str) -> Option<String> {
        let all = tokens(&text[..text.rfind(')')? + 1]);
        let mut labelled = String::new();
        let mut done = 0;
        for (token, next) in all.iter().skip(1).zip(all.iter().skip(2)) {
            if let TokenKind::Name(name) | TokenKind::QuotedName(name) = &token.kind
                && all[1].kind == TokenKind::Open
                && !matches!(next.kind, TokenKind::Open | TokenKind::Equals)
                && let Some(label) = self.label(name)
            {
                labelled.extend([&text[done..token.span.start], label]);
                done = token.span.end;
            }
        }
        (done > 0).then(|| labelled + &text[done..])
    }

    /// A cell, tick or legend that may be a term, unless it is also a level, as `N` may be of a treatment.
    fn term_or_level(&self, text: &str) -> Option<String> {
        let is_level = || self.columns.values().any(|(column, _)| column.levels.iter().any(|level| level == text));
        self.term(text).filter(|_| !(self.columns.contains_key(text) && is_level()))
    }

    /// A title or the label of an axis, unless it holds a formula or was typed by the user.
    fn phrase(&self, text: &str) -> String {
        if text.contains('~') || self.typed.iter().any(|typed| typed == text) {
            return text.into();
        }
        let meant = |words: &str| {
            let is_own = OWN_WORDS.contains(&words) && self.columns.get(words).is_none_or(|(own, _)| !own.is_named);
            // Several words are one term only as a name with spaces, or as a call.
            let is_whole = !words.contains(' ') || self.label(words).is_some() || words.ends_with(')');
            self.term(words).filter(|_| is_whole && !is_own && words != "variance")
        };
        if let Some(label) = meant(text) {
            return label;
        }
        let words: Vec<&str> = text.split(' ').collect();
        let links = |at: usize| words.get(at).is_some_and(|word| LINKING_WORDS.contains(word));
        let mut said = Vec::new();
        let mut at = 0;
        while at < words.len() {
            let found = (at + 1..=words.len()).find_map(|end| {
                let is_placed = if at == 0 { links(end) } else { links(at - 1) };
                let run = words[at..end].join(" ");
                let name = run.trim_end_matches(',');
                let is_own = words[..end].ends_with(&["by", "row"]) && words[0] == "Residuals";
                let is_balanced = name.matches('(').count() == name.matches(')').count();
                let label = meant(name).filter(|_| is_placed && is_balanced && !is_own)?;
                Some((label + &run[name.len()..], end))
            });
            let (word, next) = found.unwrap_or_else(|| (words[at].into(), at + 1));
            said.push(word);
            at = next;
        }
        said.join(" ")
    }

    /// The last `footer` rows sum up the others, and name no column.
    fn fields(&self, fields: &[Field], footer: usize) -> Vec<Field> {
        let labelled = |field: &Field| {
            let mut field = field.clone();
            let is_of_data = field.heading == Heading::Column;
            let Cells::Texts(codes, texts) = &field.cells else { return self.headed(field, is_of_data) };
            let heads_terms = FIELDS_OF_TERMS.contains(&field.label.as_str()) && field.name != "name";
            // A heading that is not the field's name says which column the levels are of.
            let heads_levels = field.label != field.name && (!heads_terms || field.name == "level");
            if heads_terms && !heads_levels && !is_of_data {
                let closing = &codes[codes.len().saturating_sub(footer)..];
                let shown = |(text, code): (&String, u32)| {
                    let label = if field.label == "group" { self.term_or_level(text) } else { self.term(text) };
                    label.filter(|_| !closing.contains(&code)).unwrap_or_else(|| text.clone())
                };
                let shown: Vec<String> = texts.iter().zip(0..).map(shown).collect();
                field.shown = (shown != **texts).then(|| shown.into());
            }
            self.headed(field, is_of_data || heads_levels)
        };
        fields.iter().map(labelled).collect()
    }

    fn headed(&self, field: Field, names_a_column: bool) -> Field {
        match names_a_column.then(|| self.crossed(&field.label)).flatten() {
            Some(label) => Field { label, heading: Heading::Label, ..field },
            None => field,
        }
    }

    /// A term, or several columns a space apart, as the levels of a table of means are.
    fn crossed(&self, text: &str) -> Option<String> {
        let are_columns = || text.split(' ').all(|name| self.columns.contains_key(name));
        self.term(text).or_else(|| are_columns().then(|| self.term(&text.replace(' ', ":"))).flatten())
    }

    fn figure(&self, mut figure: Figure) -> Figure {
        for plot in &mut figure.plots {
            // The density of a column that is called `density` is on the second axis.
            let repeats_x = plot.y.label == plot.x.label && OWN_WORDS.contains(&plot.y.label.as_str());
            plot.title = self.phrase(&plot.title);
            self.axis(&mut plot.x);
            if !repeats_x {
                self.axis(&mut plot.y);
            }
            for legend in plot.layers.iter_mut().filter_map(|layer| layer.legend.as_mut()) {
                self.term_or_level(legend).into_iter().for_each(|label| *legend = label);
            }
        }
        figure
    }

    fn axis(&self, axis: &mut Axis) {
        match &mut axis.ticks {
            Ticks::Whole if OWN_WORDS.contains(&axis.label.as_str()) => return,
            Ticks::Named(ticks) if axis.label.is_empty() => {
                ticks.iter_mut().for_each(|tick| self.term_or_level(tick).into_iter().for_each(|label| *tick = label));
            }
            Ticks::Named(_)
                if let Some(label) = self.crossed(&axis.label).filter(|_| !self.typed.contains(&axis.label)) =>
            {
                return axis.label = label;
            }
            _ => {}
        }
        axis.label = self.phrase(&axis.label);
    }
}

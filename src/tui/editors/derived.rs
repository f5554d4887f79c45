//! The preview of a column whose expression is being typed.

use super::editor::{Editor, filled};
use super::excerpt::{Excerpt, fields, values_of};
use crate::data::Rows;
use crate::engine::Workspace;
use crate::error::{Result, counted};
use crate::lang::{Expr, parse_statement};
use crate::progress::Progress;
use crate::render::{Ink, Line, text};
use crate::report::Note;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::state::column_summary::ColumnSummary;
use crate::tui::views::{Page, shorten};
use crate::tui::worker::{Job, Latest, Snapshot, Waker};
use crate::{bail, error};

const ROWS: usize = 8;
/// So many of the columns that the expression uses are shown beside it.
const MOST_INPUTS: usize = 3;
/// The lines for an error or the notes.
const FOOT: usize = 4;
const EXAMPLES: [&str; 5] = [
    "100 * diseased / total",
    "ifelse(score >= 3, \"high\", \"low\")",
    "paste(site, year)",
    "cut(dose, c(0, 10, 50))",
    "yield - mean(yield), by = block",
];

pub struct Derived {
    workspace: Snapshot,
    /// Each answer comes with its statement, into which an error points.
    attempts: Latest<String, (String, Result<Preview>)>,
    /// Stays on show while a half-typed expression fails.
    last: Option<Preview>,
}

#[derive(Clone)]
struct Preview {
    excerpt: Excerpt,
    notes: Vec<Note>,
}

impl Derived {
    pub fn new(workspace: Snapshot) -> Derived {
        Derived { workspace, attempts: Latest::default(), last: None }
    }
}

fn preview(workspace: &Workspace, statement: &str, progress: &Progress) -> Result<Preview> {
    let expr = parse_statement(statement)?.expr;
    // What is typed may close the bracket and go on to another verb, such as one that writes a file.
    let first = expr.as_call("mutate").and_then(|args| Some((args.first()?.name.as_deref()?, args)));
    let (name, args) = first.ok_or_else(|| error!("only the expression of a column has a preview"))?;
    let outcome = workspace.run(statement, progress)?;
    let (Some(old), Some(new)) = (workspace.data(), outcome.workspace.data()) else { bail!("there is no data") };
    let values = values_of(new, name, progress)?;
    let summary = new.find(name).map(|column| ColumnSummary::new(column, progress)).transpose()?.unwrap_or_default();

    // The first row that is missing takes the last place, since it shows why.
    let gap = (0..new.rows()).find(|&row| values.is_missing(row)).filter(|&row| row >= ROWS);
    let rows: Rows = (0..new.rows().min(ROWS) - usize::from(gap.is_some())).chain(gap).collect();
    let used = Expr::call("c", args.to_vec());
    let inputs = used.names().into_iter().filter(|input| old.find(input).is_some()).take(MOST_INPUTS);
    let mut shown = fields(old, inputs, &rows, progress)?;
    shown.extend(fields(new, [name], &rows, progress)?.pop().map(|field| field.label(format!("→ {name}"))));

    let missing = match summary.missing {
        0 => Line::new("none missing", Ink::Plain),
        count => Line::new(format!("{count} missing of {}", counted(new.rows(), "row")), Ink::Warning),
    };
    let heading = Line::new(values.type_name(), Ink::Title).spaces(3).then(missing).spaces(3);
    let replaces =
        old.names().any(|known| known == name).then(|| Note::info("replaces", format!("it replaces `{name}`")));
    Ok(Preview {
        excerpt: Excerpt::new(heading.with(summary.extent, Ink::Plain), shown),
        notes: replaces.into_iter().chain(outcome.report().notes.iter().cloned()).collect(),
    })
}

impl Editor for Derived {
    fn refresh(&mut self, typed: &str, waker: &Waker) {
        if typed.is_empty() {
            (self.attempts, self.last) = (Latest::default(), None);
            return;
        }
        self.attempts.want(typed.into(), waker, |statement| {
            let workspace = self.workspace.clone();
            let statement = statement.clone();
            move |progress: &Progress| Ok((statement.clone(), preview(&workspace, &statement, progress)))
        });
        if let Some(Ok((_, Ok(preview)))) = self.attempts.last() {
            self.last = Some(preview.clone());
        }
    }

    fn job(&self) -> Option<&Job> {
        self.attempts.job()
    }

    fn page(&mut self, _: &State, room: Room) -> Page {
        let (mut foot, has_failed) = match self.attempts.last() {
            Some(Ok((_, Ok(preview)))) => (text::notes(&preview.notes, room.width, room.charset), false),
            Some(Ok((statement, Err(error)))) => (text::error(error, statement, room.width, room.charset), true),
            Some(Err(error)) => (text::error(error, "", room.width, room.charset), true),
            None => (Vec::new(), false),
        };
        shorten(&mut foot, FOOT, room);
        let height = (ROWS + 2).min(room.height.saturating_sub(FOOT + 1));
        let body = match &self.last {
            Some(preview) => preview.excerpt.lines(Room { height, ..room }),
            None => {
                let examples = EXAMPLES.map(|example| Line::blank(2).with(example, Ink::Faint));
                let opening = Line::new("Its first values appear here as you type an expression, such as", Ink::Plain);
                [room.wrap(opening), vec![Line::default()], examples.to_vec()].concat()
            }
        };
        // Values that belong to an earlier expression are set back.
        let fade = |line: Line| if has_failed { Line::new(line.to_string(), Ink::Faint) } else { line };
        let body = filled(filled(body.into_iter().map(fade).collect(), height), height + 1);
        Page { lines: [body, filled(foot, FOOT)].concat(), ..Page::default() }
    }
}

//! Where the answer to a statement goes: to its pane, to a popup, to the message line, or back to be mended.

use crate::engine::REWRITTEN;
use crate::error::{Error, ErrorKind, Result};
use crate::lang::{Arg, Expr, Node, parse_statement};
use crate::render::{Ink, Line, text};
use crate::report::Note;
use crate::tui::menus::datasets;
use crate::tui::session::{Completed, Request, Source};
use crate::tui::state::Message;
use crate::tui::views::{Pane, moves};
use crate::tui::workbench::{Ask, Item, Popup, TerminalRequest, Workbench};

impl Workbench {
    pub fn conclude(&mut self, request: Request, result: Result<Completed>) {
        match result {
            _ if let Source::Replay(step) = &request.source => self.conclude_replay(step, result),
            Ok(completed) => {
                if !matches!(request.source, Source::Answer(_)) {
                    self.remember(&request.text);
                }
                if completed.statement.expr.as_call("exclude").is_some() {
                    self.tell_moves(&completed);
                }
                // A pane shows the result, and not what a line in R's spelling has become.
                let rewritten = completed.report.notes.iter().find(|note| note.code == REWRITTEN);
                if let Some(note) = rewritten.filter(|_| completed.has_pane) {
                    self.state.say(Line::new(&note.message, Ink::Plain));
                }
                if !completed.has_pane || completed.statement.expr.as_call("layout").is_some() {
                    self.show(completed);
                } else if let Some(data) = self.state.data()
                    && !completed.sheets.is_empty()
                    && !self.state.session.has_statements()
                {
                    self.popup = Some(datasets::sheets(&completed.statement, &completed.sheets, data));
                }
            }
            Err(error) if !matches!(request.source, Source::Draft) && self.take_up_curve(&request.text, &error) => {}
            Err(error) => self.refuse(request, error),
        }
    }

    /// Says how the coefficients moved, on one line, since a longer message would shrink the plots.
    fn tell_moves(&mut self, completed: &Completed) {
        let statement = Line::new("› ", Ink::Faint).with(completed.statement.to_string(), Ink::Plain);
        let parts = [statement].into_iter().chain(moves(self.state.workspace()).unwrap_or_default());
        let lines =
            Line::pack(parts.map(|part| part.spell(self.state.charset)), 3, self.size.width.saturating_sub(2).into());
        self.state.message = lines.into_iter().next().map(Message::Said);
    }

    fn show(&mut self, completed: Completed) {
        let report = &completed.report;
        let expr = &completed.statement.expr;
        let mut views = Pane::ALL.into_iter().flat_map(|pane| (0..pane.views().len()).map(move |tab| (pane, tab)));
        if let Some((pane, tab)) =
            views.find(|&(pane, tab)| self.statement_of(pane, &pane.views()[tab]).as_ref() == Some(expr))
        {
            (self.focus, self.tabs[pane as usize]) = (pane, tab);
        } else if report.tables.is_empty()
            && report.lead.is_empty()
            && report.figure.is_none()
            && report.stats.len() <= 1
        {
            let value = text::stats(&report.stats, usize::MAX, self.state.charset).into_iter();
            let said = value.fold(Line::new(&report.title, Ink::Strong), |line, value| line.then(value));
            let add = |line: Line, note: &Note| {
                let gap = if line.to_string().is_empty() { "" } else { "; " };
                line.with(format!("{gap}{}", note.message), Ink::Plain)
            };
            self.state.say(report.notes.iter().fold(said, add));
        } else {
            self.popup = Some(Popup::report(expr.clone(), report.clone()));
        }
    }

    fn refuse(&mut self, request: Request, error: Error) {
        let ask = match request.source {
            Source::CommandLine if self.state.workspace().journal().is_empty() => {
                return self.terminal_requests.push(TerminalRequest::Quit(Err(error)));
            }
            Source::CommandLine => Some(self.prompt().holding(&request.text)),
            Source::Answer(number) => self.answered.get(number).cloned(),
            Source::Key | Source::Draft | Source::Replay(_) => None,
        };
        match (ask, overwriting(&request.text).filter(|_| error.kind == ErrorKind::FileExists)) {
            (Some(ask), Some(statement)) => self.popup = Some(confirmation(&error.cause, statement, ask)),
            // Whatever is being typed by now is not swept away.
            (Some(ask), _) if self.ask.is_none() => self.ask(ask.failed(&request.text, error)),
            _ => self.state.message = Some(Message::Failed(error)),
        }
    }
}

fn overwriting(statement: &str) -> Option<Expr> {
    let Node::Call(verb, mut args) = parse_statement(statement).ok()?.expr.node else { return None };
    args.retain(|arg| arg.name.as_deref() != Some("overwrite"));
    args.push(Arg::named("overwrite", Node::Logical(true).into()));
    Some(Expr::call(&verb, args))
}

/// The harmless answer comes first, since Enter may have been pressed twice.
fn confirmation(title: &str, statement: Expr, ask: Ask) -> Popup {
    let again = ask.clone();
    let keep = Item::new(Line::new("No, keep it", Ink::Plain), "and give another name", move |workbench| {
        workbench.ask(again.clone())
    });
    let replace = Item::new(Line::new("Yes, replace it", Ink::Plain), "undo cannot bring it back", move |workbench| {
        workbench.answer(statement.clone(), ask.clone());
    });
    Popup::menu(format!("{title}. Replace it?"), vec![keep.key('n'), replace.key('y')])
}

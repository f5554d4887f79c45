//! What each action does: it changes what is looked at, or it writes a statement.

use crate::config::{Action, Context, Key};
use crate::data::Type;
use crate::error::counted;
use crate::lang::{Expr, Op};
use crate::render::{Ink, Line};
use crate::tui::cursor::turn;
use crate::tui::draft::{Role, Roles};
use crate::tui::fits::Fit;
use crate::tui::menus::{datasets, edit, help, kinds, picker, plots, stepwise, tests, transform};
use crate::tui::popups::Expects;
use crate::tui::session::Preview;
use crate::tui::views::{Pane, Pick, ROWS_TAB};
use crate::tui::workbench::{Ask, Popup, TerminalRequest, Workbench};
use crate::tui::worker::Job;

impl Workbench {
    pub fn act(&mut self, action: Action) {
        let pane = self.focus;
        match action {
            _ if self.tune(action) || self.browse(action) => {}
            _ if let Some(named) = Pane::of(action) => self.focus = named,
            Action::NextPane | Action::PreviousPane => {
                self.focus = Pane::ALL[turn(pane as usize, action == Action::NextPane, Pane::ALL.len())];
            }
            Action::NextView | Action::PreviousView => self.turn_view(action == Action::NextView),
            Action::Left | Action::Right if pane != Pane::Dataset => self.turn_view(action == Action::Right),
            Action::Zoom => self.is_zoomed ^= true,
            Action::Help => self.popup = Some(help::popup(&self.state)),
            Action::Open => {
                self.focus = Pane::Dataset;
                self.ask(picker::question(&self.state));
            }
            Action::Prompt => self.ask(self.prompt()),
            Action::Cancel => self.cancel(),
            Action::Quit => self.terminal_requests.push(TerminalRequest::Quit(Ok(()))),
            Action::Undo | Action::Redo => self.undo(action == Action::Undo),
            Action::Write => self.write(),
            Action::Save => self.save(),
            Action::Copy => self.copy(),
            Action::Search => {
                self.ask(Ask::new("/", "search", Expects::Words, |workbench, ask| workbench.search(ask.typed())))
            }
            Action::SearchAgain => self.search(""),
            Action::Keep | Action::Use if !self.is_drafted() && self.open_member() => {}
            Action::Keep => self.keep(),
            Action::Remedy if self.switch_rows() => {}
            Action::Remedy => self.apply_remedy(),
            _ if self.state.data().is_none() => self.state.advise("There is no data yet; {open} opens some"),
            Action::Response => self.toggle(Role::Response),
            Action::AddResponse => self.add_response(),
            Action::Predictor => self.toggle(Role::Predictor),
            Action::Interaction => self.toggle(Role::Interaction),
            Action::Transform => self.popup = transform::popup(&self.state),
            Action::EditColumn => self.popup = edit::popup(&self.state),
            Action::Tests => self.popup = tests::popup(&self.state),
            Action::Filter => self.ask(self.prompt().between("filter(", ")")),
            Action::Switch => self.popup = Some(datasets::open(self.state.workspace())),
            Action::Sort => {
                self.tabs[pane as usize] = ROWS_TAB;
                self.with_body(pane, |body, state| body.step(action, state));
            }
            Action::Group => self.toggle(Role::Group),
            Action::Experiment => self.open_experiment(),
            Action::Coordinate => self.mark_coordinate(),
            _ if action.words().context == Context::Variogram => self.act_on_variogram(action),
            Action::Kind => self.popup = Some(kinds::popup(&self.state)),
            Action::Stepwise => stepwise::open(self),
            Action::Branch => self.state.advise("A branch starts in the Steps of a search; {stepwise} starts one"),
            Action::Less | Action::More | Action::Set => {
                self.state.advise("That key tunes the start of a curve that found no fit")
            }
            Action::Pin => self.pin(),
            Action::Vary => self.vary(),
            Action::Predict => self.open_form(),
            Action::Plots => self.popup = Some(plots::popup(&self.state)),
            Action::LogAxes => {
                let said = self.state.model_view.turn_log_axes();
                self.state.advise(said);
            }
            Action::NextPoint | Action::PreviousPoint => self.move_point_cursor(action == Action::NextPoint),
            Action::Row => self.go_to_point(),
            Action::Finding => self.open_finding(),
            Action::Exclude => self.exclude_point(),
            Action::Edit => self.edit(),
            Action::Drop => self.drop_term(),
            Action::Order => self.choose_order(),
            Action::Use | Action::Mark | Action::Test | Action::Remove => self.act_on_model(action),
            _ => {
                let room = self.focused_room();
                self.with_body(pane, |body, state| {
                    // Keys typed ahead can come before any frame has told the body how long a page is.
                    body.page(state, room);
                    body.step(action, state);
                });
                self.follow_term();
            }
        }
    }

    pub fn act_on_popup(&mut self, key: Key, action: Option<Action>) {
        let Some(popup) = &mut self.popup else { return };
        if key.character().zip(popup.as_editor_mut()).is_some_and(|(key, editor)| editor.take_character(key)) {
            return;
        }
        let by_key = key.character().filter(|&key| popup.choice(Some(key)).is_some());
        match action {
            Some(action) if popup.as_editor().is_some() => self.act_on_editor(action),
            _ if by_key.is_some() || action == Some(Action::Choose) => self.choose(by_key),
            Some(Action::Cancel | Action::Quit | Action::Help) => self.popup = None,
            Some(action @ (Action::Search | Action::SearchAgain | Action::Write | Action::Copy)) => self.act(action),
            Some(action) if matches!(action, Action::Prompt | Action::Open) || Pane::of(action).is_some() => {
                self.popup = None;
                self.act(action);
            }
            Some(action) if action.words().context == Context::Lists => popup.step(action),
            _ => {}
        }
    }

    fn turn_view(&mut self, forwards: bool) {
        let tabs = self.focus.tabs(&self.state);
        let tab = &mut self.tabs[self.focus as usize];
        *tab = tabs[turn(tabs.iter().position(|own| own == tab).unwrap_or(0), forwards, tabs.len())];
    }

    fn cancel(&mut self) {
        let was_replaying = self.state.session.is_replaying();
        if self.state.session.cancel() {
            self.state.advise(if was_replaying { "Stopped; {redo} offers the rest of the session" } else { "Stopped" });
        } else if Pane::ALL.into_iter().any(|pane| self.body(pane).job().is_some_and(Job::is_slow)) {
            Pane::ALL.into_iter().for_each(|pane| self.with_body(pane, |body, _| body.stop()));
            self.state.advise("Stopped");
        } else if self.state.summarizer.stop() {
            self.state.advise("Stopped");
        } else if self.state.model_view.findings.job().is_some_and(Job::is_slow) {
            self.state.model_view.findings.stop();
        } else if self.pointed_row().is_some() {
            self.state.model_view.point = None;
        } else if self.focus == Pane::Diagnostics && self.state.model_view.is_check_open {
            self.state.model_view.is_check_open = false;
        } else if !std::mem::take(&mut self.is_zoomed) {
            self.state.advise("Nothing is running; {quit} quits");
        }
    }

    fn undo(&mut self, backwards: bool) {
        let session = &mut self.state.session;
        let (statement, done, none) = match backwards {
            true if session.workspace().journal().is_empty() => (None, "", "Nothing to undo"),
            true => (session.undo(), "Undid ", "Undo goes back no further: older results were freed to save memory"),
            false => (session.redo(), "Redid ", "Nothing to redo"),
        };
        if statement.is_none() && !backwards && self.offer_the_rest() {
            return;
        }
        let said = statement.map(|statement| Line::new(done, Ink::Plain).with(statement, Ink::Accent));
        self.state.say(said.unwrap_or_else(|| Line::new(none, Ink::Plain)));
    }

    fn search(&mut self, text: &str) {
        let text = if text.is_empty() { self.last_search.clone() } else { text.into() };
        let is_found = match &mut self.popup {
            _ if text.is_empty() => return,
            Some(popup) => popup.find(&text),
            None => self.with_body(self.focus, |body, state| body.find(&text, state)),
        };
        if !is_found {
            self.state.say(Line::new("Not found: ", Ink::Plain).with(&text, Ink::Accent));
        }
        self.last_search = text;
    }

    /// The statement behind what is shown, as it would be written in the session's own workspace.
    fn shown_statement(&self) -> Option<Expr> {
        if let Some(popup) = &self.popup {
            return popup.statement.clone();
        }
        let statement = self.of_marked(self.statement_of(self.focus, self.view(self.focus))?);
        match self.state.session.preview().filter(|_| self.focus.shows_draft()) {
            None => Some(statement),
            Some(Preview::Fitted(draft)) => {
                let is_draft = |part: &Expr| part.as_name() == draft.statement.name.as_deref();
                Some(statement.replace(&|part| is_draft(part).then(|| draft.statement.expr.clone())))
            }
            Some(_) => None,
        }
    }

    fn write(&mut self) {
        let Some(statement) = self.shown_statement() else {
            return self.state.advise("There is nothing here to write");
        };
        let is_data = statement.as_call("write").is_some();
        let what = if is_data { "the rows in use".into() } else { statement.to_string() };
        let about = format!("a file name, such as out.csv, for {what}");
        self.ask(Ask::new("write to", about, Expects::Path, move |workbench, ask| {
            if !ask.typed().trim().is_empty() {
                let path = Expr::text(ask.typed().trim());
                let call =
                    if is_data { Expr::call("write", [path]) } else { Expr::call("export", [statement.clone(), path]) };
                workbench.answer(call, ask);
            }
        }));
    }

    fn copy(&mut self) {
        let room = self.focused_room();
        let picture = self.popup.as_ref().map_or_else(|| Some(self.body(self.focus).picture()?.0), Popup::picture);
        let text = match picture.map(|picture| picture.text()) {
            Some(text) => text,
            None if self.shown_statement().is_none() => return self.state.advise("There is nothing here to copy"),
            None => {
                let lines = self.with_body(self.focus, |body, state| body.page(state, room)).lines;
                lines.into_iter().map(|line| format!("{}\n", line.trim_end())).collect()
            }
        };
        self.state.say(Line::new(format!("Copied {}", counted(text.lines().count(), "line")), Ink::Plain));
        self.terminal_requests.push(TerminalRequest::Copy(text));
    }

    fn toggle(&mut self, role: Role) {
        let Some(column) = self.state.selected_column().map(|column| column.name().to_owned()) else { return };
        self.state.session.change_roles(|roles| roles.toggle(&column, role));
        self.state.ask_for_response();
    }

    fn add_response(&mut self) {
        let Some(column) = self.state.selected_column().map(|column| column.name().to_owned()) else { return };
        self.state.session.change_roles(|roles| roles.toggle_among_responses(&column));
    }

    fn mark_coordinate(&mut self) {
        let numbers = self.state.selected_column().filter(|column| column.kind() == Type::Number);
        let Some(column) = numbers.map(|column| column.name().to_owned()) else {
            return self.state.advise("A coordinate must be a number");
        };
        self.state.session.mark_coordinate(&column);
        self.state.advise(match self.state.session.roles().places.coordinates() {
            Some(_) if self.state.session.roles().method.takes("coords") => return,
            Some(_) => "{plots} in {diagnostics} Diagnostics now offers Variogram and Map",
            None => "A place needs two coordinates; {coordinate} marks each",
        });
    }

    fn edit(&mut self) {
        let session = &self.state.session;
        let prompt = self.prompt();
        let ask = match (Fit::current(session.workspace()), session.draft().and(session.roles().call())) {
            (_, Some(draft)) => {
                let call = draft.to_string();
                let formula = session.roles().formula().map(|formula| formula.to_string()).unwrap_or_default();
                let (before, after) = call.split_once(&formula).unwrap_or_default();
                prompt.between(before, after).holding(&formula)
            }
            (Some(named), _) => prompt
                .between(format!("update({}, ", session.workspace().naming(named.name)), ")")
                .holding(named.formula().to_string()),
            _ => prompt.between("lm(", ")"),
        };
        self.ask(ask);
    }

    fn drop_term(&mut self) {
        let (Some(Pick::Term(term)), Some(named)) = (self.pick(), Fit::current(self.state.session.shown())) else {
            return self.state.advise("Select a term to drop, or change the formula with {edit}");
        };
        if self.state.session.preview().is_some() {
            let fewer = Roles::of(&named).without(&term);
            return self.state.session.change_roles(|roles| *roles = fewer);
        }
        let change = Expr::binary(Op::Tilde, Expr::name("."), Expr::binary(Op::Subtract, Expr::name("."), term));
        self.run(Expr::call("update", [self.state.workspace().naming(named.name), change]));
    }
}

//! The workbench on a screen in memory, for tests.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crossterm::event::{KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use crate::config::{Config, Key};
use crate::engine::{Script, ScriptStep, Workspace, opening_statement};
use crate::render::Charset;
use crate::tui::event::{Event, Input};
use crate::tui::workbench::{Start, TerminalRequest, Workbench};

/// Work that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// Every method returns once the workers are idle, so no test sleeps.
pub struct TestScreen {
    workbench: Workbench,
    events: Receiver<Event>,
}

impl TestScreen {
    /// Opens a file or a bundled dataset, with the built-in configuration.
    pub fn open(name: &str, width: u16, height: u16) -> TestScreen {
        let config = Config::built_in().expect("the built-in configuration is sound");
        TestScreen::new(&[&opening_statement(name)], config, Charset::Unicode, (width, height))
    }

    pub fn new(statements: &[&str], config: Config, charset: Charset, size: (u16, u16)) -> TestScreen {
        let script = Script { steps: statements.iter().copied().map(ScriptStep::new).collect(), ..Script::default() };
        TestScreen::start(Start { script, ..Start::default() }, config, charset, size)
    }

    pub fn start(start: Start, config: Config, charset: Charset, size: (u16, u16)) -> TestScreen {
        let (waker, events) = mpsc::channel();
        let mut screen = TestScreen { workbench: Workbench::new(start, config, charset, size.into(), waker), events };
        screen.settle();
        screen
    }

    /// Presses each key and waits for it. Keys are named as in `config.toml`, and any other word is typed.
    pub fn press(&mut self, keys: &str) -> &mut TestScreen {
        for key in keys_of(keys) {
            self.send([Input::Key(key)]);
        }
        self
    }

    /// Presses all the keys before any work has been heard from.
    pub fn type_ahead(&mut self, keys: &str) -> &mut TestScreen {
        self.send(keys_of(keys).map(Input::Key))
    }

    pub fn paste(&mut self, text: &str) -> &mut TestScreen {
        self.send([Input::Paste(text.into())])
    }

    /// Types a statement at the prompt and runs it.
    pub fn run(&mut self, statement: &str) -> &mut TestScreen {
        self.press(":").paste(statement).press("Enter")
    }

    /// Uses the mouse on the first place that shows `text`.
    pub fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut TestScreen {
        let screen = self.text();
        let place = |(line, row): (&str, u16)| Some((line[..line.find(text)?].width() as u16, row));
        let (column, row) = screen.lines().zip(0..).find_map(place).expect("the text is on the screen");
        self.send([Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })])
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut TestScreen {
        self.workbench.resize(Size { width, height });
        self.settle()
    }

    pub fn text(&mut self) -> String {
        let Size { width, height } = self.workbench.size;
        let Ok(mut terminal) = Terminal::new(TestBackend::new(width, height));
        let Ok(frame) = terminal.draw(|frame| self.workbench.draw(frame));
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                // A wide character covers the cell after it.
                line += if column > 0 && cells[column - 1].symbol().width() > 1 { "" } else { cell.symbol() };
            }
            format!("{}\n", line.trim_end())
        };
        frame.buffer.content.chunks(usize::from(width).max(1)).map(line).collect()
    }

    pub fn journal(&self) -> Vec<String> {
        self.workbench.state.workspace().journal().iter().map(ToString::to_string).collect()
    }

    pub fn workspace(&self) -> &Workspace {
        self.workbench.state.workspace()
    }

    /// What was copied last.
    pub fn clipboard(&self) -> Option<&str> {
        self.workbench
            .terminal_requests
            .iter()
            .rev()
            .find_map(|request| if let TerminalRequest::Copy(text) = request { Some(&**text) } else { None })
    }

    pub fn has_quit(&self) -> bool {
        self.workbench.has_quit()
    }

    fn send(&mut self, inputs: impl IntoIterator<Item = Input>) -> &mut TestScreen {
        inputs.into_iter().for_each(|input| self.workbench.take(input));
        self.settle()
    }

    fn settle(&mut self) -> &mut TestScreen {
        while !self.workbench.is_idle() {
            assert!(self.events.recv_timeout(PATIENCE).is_ok(), "a worker has hung");
            self.workbench.advance();
        }
        self.text();
        self
    }
}

fn keys_of(words: &str) -> impl Iterator<Item = Key> {
    let typed = |word: &str| word.chars().map(|character| KeyCode::Char(character).into()).collect();
    words.split_whitespace().flat_map(move |word| word.parse().map_or_else(|_| typed(word), |key| vec![key]))
}

//! The workbench.
//!
//! Each file or folder imports only those before it:
//!
//! 1. `event`, `worker`, `cursor`, `room`, `spinner`, `cells` and `fits` are small tools. All work that grows with the
//!    data is a `worker` task, so the thread that runs this loop only ever waits for an event.
//! 2. `draft` spells a model from the marked columns, and `session` runs statements and fits the draft.
//! 3. `state` holds the session with all that is selected in it. `views`, `editors` and `popups` turn that into pages.
//! 4. `workbench` holds all of the above. `menus` act on it, and `screen` paints it.
//! 5. `control` takes the keys of the `terminal`, or of `testing`, in order, and carries them out.
//!
//! The files of a folder have an order too, in which its `mod.rs` comes last.

mod cells;
mod control;
mod cursor;
mod draft;
mod editors;
mod event;
mod fits;
mod menus;
mod popups;
mod room;
mod screen;
mod session;
mod spinner;
mod state;
mod terminal;
mod testing;
mod views;
mod workbench;
mod worker;

use std::io::Write;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCONT, SIGTSTP, SIGWINCH};

pub use testing::TestScreen;
pub use workbench::Start;

use crate::config::Config;
use crate::error::Result;
use crate::render::{Charset, visible};
use event::{Event, TICK};
use state::autosave::Autosave;
use terminal::{Terminal, clipboard};
use workbench::{TerminalRequest, Workbench};

/// How long a frame waits for work that is about to finish, so that one key paints one frame.
const GRACE: Duration = Duration::from_millis(2);

/// Runs the statements, then takes keys until the user quits. It fails if the first statement does.
pub fn run(start: Start, config: Config, charset: Charset) -> Result<()> {
    let way_back = |argument: &str| format!("# To go on, in this folder: yhat {argument}");
    let is_reopened = start.script.steps.first().is_some_and(|step| step.is_replay && step.is_quiet);
    let (sender, events) = mpsc::channel();
    let mut terminal = Terminal::open(config.mouse, config.theme.depth, &sender)?;
    let mut workbench = Workbench::new(start, config, charset, terminal.size(), sender);
    let ending = serve(&mut workbench, &mut terminal, &events);
    drop(terminal);
    let reopening = workbench.file.as_deref().or(is_reopened.then_some("--resume")).map(way_back);
    let last_word = match finish_journal(&mut workbench) {
        Some(Ok(())) => Some(way_back("--resume")),
        Some(Err(error)) => Some(format!("# The journal could not be written: {}", error.cause)),
        None if let Some(error) = &workbench.no_journal => Some(format!("# No journal was kept: {error}")),
        None => reopening.filter(|_| workbench.state.session.own_work().is_none()),
    };
    // The work is left on the screen as the script that repeats it.
    let journal = workbench.state.workspace().journal();
    let mut lines = journal.iter().filter(|_| journal.len() > 1).map(|entry| &*entry.text).chain(last_word.as_deref());
    lines.try_for_each(|line| writeln!(std::io::stdout(), "{}", charset.spell(&visible(line))))?;
    ending
}

fn finish_journal(workbench: &mut Workbench) -> Option<Result<()>> {
    workbench.autosave.as_mut()?.finish(&mut workbench.state)
}

fn serve(workbench: &mut Workbench, terminal: &mut Terminal, events: &Receiver<Event>) -> Result<()> {
    // When the next frame is due; never, while nothing changes.
    let mut due = Some(Instant::now() + GRACE);
    loop {
        for request in std::mem::take(&mut workbench.terminal_requests) {
            match request {
                TerminalRequest::Quit(ending) => return ending,
                TerminalRequest::Suspend => terminal.suspend()?,
                TerminalRequest::Copy(text) => {
                    if let Err(error) = clipboard::copy(text) {
                        workbench.state.message = Some(state::Message::Failed(error.within("cannot copy")));
                    }
                }
            }
        }
        if terminal.size() != workbench.size {
            workbench.resize(terminal.size());
        }
        // What is on the screen is in the journal, unless the disk is slow.
        if workbench.autosave.as_ref().and_then(Autosave::job).is_some_and(|job| !job.is_slow()) {
            due = Some(Instant::now() + GRACE);
        } else if due.is_some_and(|due| due <= Instant::now()) {
            terminal.draw(|frame| workbench.draw(frame))?;
            due = (!workbench.is_idle()).then(|| Instant::now() + TICK);
        }
        let patience = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let Ok(event) = events.recv_timeout(patience) else {
            // Work that goes on may have more to show.
            workbench.advance();
            continue;
        };
        match event {
            Event::Input(input) => workbench.take(input),
            Event::Woken => workbench.advance(),
            Event::Signal(SIGTSTP) => terminal.suspend()?,
            Event::Signal(SIGCONT) => terminal.resume()?,
            Event::Signal(SIGWINCH) => terminal.refit()?,
            Event::Signal(signal) => {
                finish_journal(workbench);
                terminal.die_of(signal)?
            }
            Event::Lost(error) => return Err(error),
        }
        let soon = Instant::now() + GRACE;
        due = Some(due.map_or(soon, |due| due.min(soon)));
    }
}

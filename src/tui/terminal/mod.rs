//! Takes over the terminal, hears its keys and signals, and gives it back as it was however the workbench ends.

pub mod clipboard;
mod frames;

use std::io::{self, Write, stdout};
use std::sync::mpsc::Sender;
use std::{panic, ptr, thread};

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::{Frame, TerminalOptions, Viewport};
use signal_hook::consts::{SIGABRT, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, SIGXCPU};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, register};

use crate::config::Depth;
use crate::engine::{abandon_writes, abandon_writes_in_haste};
use crate::error::{Error, Result};
use crate::num::memory;
use crate::tui::event::{Event, Input};
use clipboard::is_in_gnu_screen;
use frames::Frames;

/// Buttons and the wheel only. crossterm's own command also asks for every movement, which a slow link pays for.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// The size of a terminal that does not know its size, as on a serial line.
const USUAL_SIZE: Size = Size::new(80, 24);

type Screen = ratatui::Terminal<CrosstermBackend<Frames>>;

pub struct Terminal {
    screen: Screen,
    mouse: bool,
    depth: Depth,
}

impl Terminal {
    pub fn open(mouse: bool, depth: Depth, events: &Sender<Event>) -> Result<Terminal> {
        let screen_thread = thread::current().id();
        let report = panic::take_hook();
        // A panic on any other thread is caught, and shown as an error.
        panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == screen_thread {
                leave();
                report(panic);
            }
        }));
        let shortage = memory::shortage();
        // SAFETY: the process raises this itself when memory is refused, from outside the allocator and the terminal's
        // locks, and it ends within the handler.
        unsafe { register(SIGABRT, move || leave_in_haste(&shortage)) }?;
        let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGXCPU, SIGTSTP, SIGCONT, SIGWINCH])?;
        let sender = events.clone();
        thread::Builder::new()
            .spawn(move || signals.forever().try_for_each(|signal| sender.send(Event::Signal(signal))))?;
        // While the mouse is on, GNU screen holds an Esc back until the next key shows that no click follows.
        let mouse = mouse && !is_in_gnu_screen();
        let mut terminal = Terminal { screen: blank_screen(depth)?, mouse, depth };
        terminal.resume()?;
        let sender = events.clone();
        thread::Builder::new().spawn(move || while sender.send(next_event()).is_ok() {})?;
        let sender = events.clone();
        thread::Builder::new().spawn(move || hangs_up().then(|| sender.send(Event::Signal(SIGHUP))))?;
        Ok(terminal)
    }

    pub fn size(&mut self) -> Size {
        self.screen.get_frame().area().as_size()
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> Result<()> {
        self.screen.draw(paint)?;
        Ok(())
    }

    /// Stops the job, and returns once the shell has brought it back; at once, if there is no shell to go to.
    pub fn suspend(&mut self) -> Result<()> {
        leave();
        // Raw mode has kept the key from a script that started this, which must stop too. signal-hook would send
        // SIGSTOP, which also stops a process that nobody can continue.
        // SAFETY: `handler` and `stop` are plain data, and outlive the calls that fill and read them.
        unsafe {
            let (mut handler, mut stop): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
            libc::sigaction(SIGTSTP, ptr::null(), &mut handler);
            libc::signal(SIGTSTP, libc::SIG_DFL);
            // The job's signal may go to any thread. This one holds another, so as not to run on before the stop;
            // if the job has been continued by then, that has discarded it.
            libc::sigaddset(&mut stop, SIGTSTP);
            libc::pthread_sigmask(libc::SIG_BLOCK, &stop, ptr::null_mut());
            libc::raise(SIGTSTP);
            libc::kill(0, SIGTSTP);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &stop, ptr::null_mut());
            libc::sigaction(SIGTSTP, &handler, ptr::null_mut());
        }
        self.resume()
    }

    /// Sets the terminal up again, since anything may have used it in the meantime.
    pub fn resume(&mut self) -> Result<()> {
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        let mouse = Print(if self.mouse { MOUSE_ON } else { "" });
        execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste, mouse)?;
        self.refit()
    }

    /// Takes the terminal's size anew. Even at the old size all is painted again, for it may have been smaller since.
    pub fn refit(&mut self) -> Result<()> {
        self.screen = blank_screen(self.depth)?;
        Ok(())
    }

    /// Ends the process as the signal would have, so that its parent learns why.
    pub fn die_of(&self, signal: i32) -> Result<()> {
        abandon_writes();
        leave();
        Ok(emulate_default_handler(signal)?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave();
    }
}

/// A screen whose first frame wipes the terminal.
fn blank_screen(depth: Depth) -> io::Result<Screen> {
    let size = terminal::window_size().ok().map(|size| Size::new(size.columns, size.rows));
    let size = size.filter(|size| size.width > 0 && size.height > 0).unwrap_or(USUAL_SIZE);
    let mut frames = Frames::new(depth);
    queue!(frames, Clear(ClearType::All))?;
    Screen::with_options(CrosstermBackend::new(frames), TerminalOptions { viewport: Viewport::Fixed(size.into()) })
}

/// Failures are passed over: the terminal may be gone.
fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        execute!(stdout(), Print(MOUSE_OFF), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

/// What the runtime said of the cause goes with the alternate screen.
fn leave_in_haste(shortage: &str) {
    let cause = if memory::was_refused() { shortage } else { "yhat had to stop" };
    abandon_writes_in_haste();
    // The screen thread may still be drawing, and must not send a frame after the terminal is given back.
    let _no_frames = stdout().lock();
    leave();
    writeln!(io::stderr(), "error: {cause}\n hint: yhat --resume goes on").ok();
    emulate_default_handler(SIGABRT).ok();
}

/// Waits for the terminal to go. A wrapper may keep SIGHUP from arriving, and crossterm would then read on for ever.
fn hangs_up() -> bool {
    let mut terminal = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: `terminal` outlives the call that fills it.
    while unsafe { libc::poll(&mut terminal, 1, -1) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    terminal.revents & libc::POLLHUP != 0
}

fn next_event() -> Event {
    loop {
        return match panic::catch_unwind(event::read) {
            Ok(Ok(event::Event::Key(key))) => Event::Input(Input::Key(key.into())),
            Ok(Ok(event::Event::Paste(text))) => Event::Input(Input::Paste(text)),
            Ok(Ok(event::Event::Mouse(mouse))) => Event::Input(Input::Mouse(mouse)),
            Ok(Ok(_)) => continue,
            Ok(Err(error)) => Event::Lost(Error::from(error).within("cannot read the terminal")),
            Err(_) => Event::Lost(Error::new("cannot read the terminal")),
        };
    }
}

//! What wakes the screen thread.

use std::time::Duration;

use crossterm::event::MouseEvent;

use crate::config::Key;
use crate::error::Error;

/// How often progress is redrawn.
pub const TICK: Duration = Duration::from_millis(100);

pub enum Event {
    Input(Input),
    /// A task has ended.
    Woken,
    Signal(i32),
    /// The terminal can no longer be read.
    Lost(Error),
}

pub enum Input {
    Key(Key),
    Paste(String),
    Mouse(MouseEvent),
}

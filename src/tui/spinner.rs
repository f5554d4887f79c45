//! The sign that work is under way.

use crate::render::{Charset, Ink, Line};
use crate::tui::event::TICK;
use crate::tui::worker::Job;

pub fn spinner(job: &Job, charset: Charset) -> Line {
    let frames = charset.pick(["◐", "◓", "◑", "◒"], ["|", "/", "-", "\\"]);
    Line::new(frames[(job.started.elapsed().as_millis() / TICK.as_millis()) as usize % frames.len()], Ink::Accent)
}

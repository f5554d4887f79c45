//! Sends each frame to the terminal in one write, in the codes that it knows for colours.

use std::io::{self, Write, stdout};

use crate::config::Depth;

pub struct Frames {
    depth: Depth,
    frame: Vec<u8>,
}

impl Frames {
    pub fn new(depth: Depth) -> Frames {
        Frames { depth, frame: Vec::new() }
    }
}

impl Write for Frames {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.frame.write(bytes)
    }

    /// Flushing never fails. A terminal that has gone is noticed by its hang-up, and ratatui, told of a failure as it is
    /// dropped, would panic in saying so there before the journal is finished.
    fn flush(&mut self) -> io::Result<()> {
        let mut out = stdout().lock();
        out.write_all(self.depth.spell(&String::from_utf8_lossy(&self.frame)).as_bytes())
            .and_then(|()| out.flush())
            .ok();
        self.frame.clear();
        Ok(())
    }
}

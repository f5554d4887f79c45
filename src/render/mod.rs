//! Gives a report a form: text for a terminal, or a file format. Renderers know no statistics.

mod styled;

pub use styled::{Charset, Ink, Line, Run};

//! Gives a report a form: text for a terminal, or a file format. Renderers know no statistics.

mod cells;
mod charset;
pub mod csv;
mod form;
mod glyphs;
mod html;
pub mod json;
mod latex;
mod markdown;
mod numbers;
mod paper;
pub mod plot;
mod rows;
mod styled;
#[cfg(test)]
mod tests;
pub mod text;
pub mod xlsx;

pub use charset::{Charset, visible};
pub use form::Form;
pub use glyphs::{bar, sparkline};
pub use numbers::number;
pub use styled::{Ink, Line, Run, Tone};

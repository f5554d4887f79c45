//! A keyboard-driven terminal workbench for regression. `docs/architecture.md` maps the code.

pub mod data;
pub mod error;
pub mod lang;
pub mod progress;
pub mod render;
pub mod report;

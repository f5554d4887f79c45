//! A keyboard-driven terminal workbench for regression. `docs/architecture.md` maps the code.

pub mod analysis;
pub mod cli;
pub mod config;
pub mod data;
pub mod design;
pub mod engine;
pub mod error;
pub mod geo;
pub mod lang;
pub mod model;
pub mod num;
pub mod progress;
pub mod render;
pub mod report;
pub mod tui;

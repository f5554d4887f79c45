//! Parquet and Arrow, which polars decodes.

mod columnar;
mod columns;
mod gather;
mod ipc;
mod messages;
pub mod on_demand;
mod pages;
mod parquet;

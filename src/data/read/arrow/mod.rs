//! Parquet and Arrow, which polars decodes. Columns are read a few at a time, so that the table is never held twice.

mod columns;
pub mod ipc;
mod messages;
pub mod on_demand;
mod pages;
pub mod parquet;

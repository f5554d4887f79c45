//! The menus and questions that keys open, and what each choice in them does to the workbench.

pub mod datasets;
pub mod edit;
mod gallery;
pub mod help;
pub mod kinds;
mod offers;
mod order;
pub mod picker;
pub mod plots;
mod random;
mod retype;
mod sessions;
pub mod stepwise;
pub mod tests;
pub mod transform;

//! The tests that go in by a statement or a key. They share one binary, since linking is slow.

mod browsing;
mod command_line;
mod comparison_pane;
mod correlated;
mod dataset_pane;
mod examples;
mod exploring;
mod exports;
mod field_trials;
mod findings;
mod formats;
mod generalized;
mod geostat;
mod language;

mod linear;
mod manual;
mod maps;
mod model_panes;
mod nonlinear;
mod pictures;
mod reading;
mod reference;
mod screen;
mod selection;
mod sessions;
mod support;
mod terminal;

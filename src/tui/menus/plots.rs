//! The menu of all the plots that suit the model on show.

use crate::render::{Ink, Line};
use crate::tui::state::State;
use crate::tui::views::{Pane, PlotChoice, plot_choices};
use crate::tui::workbench::{Item, Popup, Workbench};

pub fn popup(state: &State) -> Popup {
    let item = |PlotChoice { key, name, about, tab, which }| {
        let show = move |workbench: &mut Workbench| {
            workbench.show_tab(Pane::Diagnostics, tab);
            workbench.state.model_view.plot = which.or(workbench.state.model_view.plot);
        };
        Item::new(Line::new(name, Ink::Plain), about, show).key(key)
    };
    Popup::menu("Plots", plot_choices(state).into_iter().map(item).collect())
}

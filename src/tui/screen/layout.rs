//! Which panes are on the screen, and where.

use ratatui::layout::{Constraint, Layout, Margin, Rect, Size};

use crate::tui::room::Room;
use crate::tui::views::{EFFECTS_TAB, Pane, START_TAB, STEPS_TAB};
use crate::tui::workbench::Workbench;

/// The least screen on which all four panes are worth reading, and on which three are.
const FOUR_PANES: Size = Size::new(110, 28);
const THREE_PANES: Size = Size::new(78, 22);
/// The lines of Dataset that are not columns, and those that are always left to Comparison.
const DATASET_FRAME: usize = 6;
const LEAST_COMPARISON: u16 = 12;
/// In less room than this, a border would take what little there is.
const BORDERED: Size = Size::new(12, 3);

/// The `screen` picks the arrangement, so that a long message cannot change it.
/// `is_drafting` says that the focus is where roles are given, so that the model should be in sight.
fn panes(
    screen: Size,
    area: Rect,
    focus: Pane,
    is_zoomed: bool,
    is_drafting: bool,
    is_model_tall: bool,
    columns: usize,
) -> Vec<(Pane, Rect)> {
    let holds = |size: Size| !is_zoomed && screen.width >= size.width && screen.height >= size.height;
    let beside = |left: u16| area.layout(&Layout::horizontal([Constraint::Length(left), Constraint::Fill(1)]));
    let above = |area: Rect, top: u16| area.layout(&Layout::vertical([Constraint::Length(top), Constraint::Fill(1)]));
    if holds(FOUR_PANES) {
        let [left, right] = beside((area.width / 5 * 2).min(72));
        let top = (area.height / 5 * 2).max(12);
        // A long list of columns borrows from Comparison, which seldom needs its share; so do the grid and the plots.
        let listed = columns.saturating_add(DATASET_FRAME).min(area.height.saturating_sub(LEAST_COMPARISON).into());
        let left_top =
            if focus == Pane::Dataset && !is_drafting { area.height / 4 * 3 } else { top.max(listed as u16) };
        let right_top = if is_model_tall { area.height / 3 * 2 } else { top };
        let ([dataset, comparison], [model, diagnostics]) = (above(left, left_top), above(right, right_top));
        vec![
            (Pane::Dataset, dataset),
            (Pane::Model, model),
            (Pane::Diagnostics, diagnostics),
            (Pane::Comparison, comparison),
        ]
    } else if holds(THREE_PANES) && is_drafting {
        let [dataset, right] = beside(area.width / 5 * 2 + 2);
        let [model, diagnostics] = above(right, area.height / 2);
        vec![(Pane::Dataset, dataset), (Pane::Model, model), (Pane::Diagnostics, diagnostics)]
    } else {
        vec![(focus, area)]
    }
}

/// Inside the border and a space on each side. The space on the left is where a cursor is shown.
pub fn inside(area: Rect) -> Rect {
    if area.width >= BORDERED.width && area.height >= BORDERED.height { area.inner(Margin::new(2, 1)) } else { area }
}

impl Workbench {
    pub fn room(&self, area: Rect) -> Room {
        Room::new(inside(area).as_size(), self.state.charset)
    }

    /// The panes on the screen, found without measuring the footer, so that the footer may ask.
    pub fn panes_in_sight(&self) -> impl Iterator<Item = Pane> {
        self.panes_in(self.size.into()).into_iter().map(|(pane, _)| pane)
    }

    pub(super) fn panes_in(&self, area: Rect) -> Vec<(Pane, Rect)> {
        let is_drafting = self.focus == Pane::Dataset && self.tabs[Pane::Dataset as usize] == 0;
        let columns = self.state.data().map_or(0, |data| data.columns.len());
        let is_model_tall =
            [EFFECTS_TAB, STEPS_TAB, START_TAB].into_iter().any(|tab| self.is_showing(Pane::Model, tab));
        panes(self.size, area, self.focus, self.is_zoomed, is_drafting, is_model_tall, columns)
    }
}

//! The wheel and clicks, which do nothing that keys cannot.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use crate::config::Action;
use crate::tui::workbench::{Target, Workbench};

impl Workbench {
    pub fn point(&mut self, mouse: MouseEvent) {
        let hit = self.targets.iter().rfind(|(area, _)| area.contains(Position::new(mouse.column, mouse.row))).copied();
        let target = hit.map(|(_, target)| target);
        let pane = match target {
            Some(Target::Pane(pane) | Target::Tab(pane, _) | Target::Row(pane, _)) => Some(pane),
            _ => None,
        };
        let step = match mouse.kind {
            MouseEventKind::ScrollDown => Action::Down,
            MouseEventKind::ScrollUp => Action::Up,
            MouseEventKind::Down(MouseButton::Left) => {
                self.focus = pane.filter(|_| self.popup.is_none()).unwrap_or(self.focus);
                return hit.into_iter().for_each(|(area, target)| self.click(target, (mouse.column - area.x).into()));
            }
            _ => return,
        };
        match (&mut self.popup, pane) {
            (Some(popup), _) => popup.step(step),
            (None, Some(pane)) => self.with_body(pane, |body, state| body.step(step, state)),
            _ => {}
        }
    }

    fn click(&mut self, target: Target, cell: usize) {
        match (&mut self.popup, target) {
            (Some(popup), Target::Item(row)) if popup.is_menu() => {
                popup.cursor.at = row;
                self.choose(None);
            }
            (Some(popup), Target::Item(row)) => popup.as_editor_mut().into_iter().for_each(|editor| editor.select(row)),
            (_, Target::Popup | Target::Item(_)) | (None, Target::Pane(_)) => {}
            (Some(_), _) => drop(self.close_popup()),
            (None, Target::Tab(pane, tab)) => self.tabs[pane as usize] = tab,
            (None, Target::Row(pane, row)) => self.with_body(pane, |body, state| body.select(row, cell, state)),
        }
    }
}

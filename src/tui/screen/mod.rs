//! Paints a frame: the status line, the panes, any popup, and the footer.

mod footer;
mod layout;
mod paint;
mod remedies;

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};

use crate::error::counted;
use crate::lang::Expr;
use crate::render::{Ink, Line};
use crate::tui::room::Room;
use crate::tui::session::Preview;
use crate::tui::spinner::spinner;
use crate::tui::views::{Page, Pane, View};
use crate::tui::workbench::{Target, Workbench};
use layout::inside;
use paint::{Painter, after, padded};

/// Reports read no better in a wider popup.
const WIDEST_POPUP: u16 = 132;
/// On a lower screen the status line gives way, and then the footer, unless it is being typed in.
const ROWS_FOR_STATUS: u16 = 8;
const ROWS_FOR_FOOTER: u16 = 5;

impl Workbench {
    /// The status line, the room for the panes, and the footer.
    fn bands(&self) -> [Rect; 3] {
        let area = Rect::from(self.size);
        let lines = self.footer().0.len() as u16;
        let status = u16::from(area.height >= ROWS_FOR_STATUS);
        let footer =
            if area.height >= ROWS_FOR_FOOTER || self.ask.is_some() { lines.min(area.height - status) } else { 0 };
        let middle = Rect { y: status, height: area.height - status - footer, ..area };
        [Rect { height: status, ..area }, middle, Rect { y: middle.bottom(), height: footer, ..area }]
    }

    pub fn panes(&self) -> Vec<(Pane, Rect)> {
        self.panes_in(self.bands()[1])
    }

    pub fn popup_bounds(&self) -> Rect {
        let area = self.bands()[1];
        let margin = Margin::new(area.width.saturating_sub(80).min(8) / 2, area.height.saturating_sub(22).min(2) / 2);
        area.inner(margin).centered_horizontally(Constraint::Max(WIDEST_POPUP))
    }

    pub fn focused_room(&self) -> Room {
        self.room(self.panes().into_iter().find(|(pane, _)| *pane == self.focus).map_or(Rect::ZERO, |(_, area)| area))
    }

    /// What a view would show in the room that its pane has, or else in that of the focused pane.
    pub fn statement_of(&self, pane: Pane, view: &View) -> Option<Expr> {
        let own = self.panes().into_iter().find(|(shown, _)| *shown == pane).map(|(_, area)| self.room(area));
        (view.statement)(&self.state, own.unwrap_or_else(|| self.focused_room()))
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let theme = self.state.config.theme.clone();
        let area = frame.area();
        let mut painter = Painter { buffer: frame.buffer_mut(), theme: &theme, charset: self.state.charset };
        let [status, _, footer] = self.bands().map(|band| band.inner(Margin::new(u16::from(band.width > 2), 0)));
        let panes = self.panes();
        painter.clear(area);
        self.targets.clear();
        self.draw_status(&mut painter, status, panes.len() < Pane::ALL.len());
        panes.into_iter().for_each(|(pane, area)| self.draw_pane(&mut painter, pane, area));
        self.draw_popup(&mut painter);
        let (lines, cursor) = self.footer();
        painter.lines(footer, lines);
        if let Some((line, cell)) =
            cursor.filter(|(line, cell)| *line < footer.height.into() && *cell < footer.width.into())
        {
            frame.set_cursor_position((footer.x + cell as u16, footer.y + line as u16));
        }
    }

    /// The dataset, its rows and its filters; and the way to each pane, if some are out of sight.
    fn draw_status(&mut self, painter: &mut Painter, area: Rect, names_panes: bool) {
        let names = |is_short: bool| Pane::ALL.map(|pane| self.pane_name(pane, !is_short || pane == self.focus));
        let width_of = |names: &[Line; 4]| names.iter().map(|name| name.width() + 2).sum::<usize>();
        let spare = usize::from(area.width).saturating_sub(if names_panes { width_of(&names(false)) } else { 0 });
        let status = self.state.data().map_or(Line::new("yhat", Ink::Title), |data| {
            let rows = match data.rows() == data.rows_read {
                true => counted(data.rows(), "row"),
                false => format!("{} of {}", data.rows(), counted(data.rows_read, "row")),
            };
            let name = Line::new(&data.name, Ink::Title).clip(usize::from(area.width / 3), painter.charset);
            let line = name.with("  ", Ink::Plain).with(rows, Ink::Plain);
            let whole = line.clone().with(format!(" × {}", counted(data.columns.len(), "column")), Ink::Plain);
            match data.filters.is_empty() {
                // The count of columns gives way to the names of the panes that are out of sight.
                true if (line.width()..whole.width()).contains(&spare) => line,
                true => whole,
                false => line.with(" where ", Ink::Faint).with(data.filters.join(" & "), Ink::Warning),
            }
        });
        let mut free = after(area, painter.line(area, status).width + 2);
        let fits = |names: &[Line; 4]| names_panes && width_of(names) <= usize::from(free.width) + 2;
        let Some(names) = [names(false), names(true)].into_iter().find(fits) else { return };
        for (pane, name) in Pane::ALL.into_iter().zip(names).rev() {
            let taken = painter.line_right(free, name);
            free.width = free.width.saturating_sub(taken.width + 2);
            self.targets.push((taken, Target::Pane(pane)));
        }
    }

    fn pane_name(&self, pane: Pane, in_full: bool) -> Line {
        let key = self.state.key(pane.action()).unwrap_or_default();
        let ink = if pane == self.focus { Ink::Title } else { Ink::Plain };
        Line::new(key, Ink::Accent).with(if in_full { format!(" {}", pane.name()) } else { String::new() }, ink)
    }

    fn draw_pane(&mut self, painter: &mut Painter, pane: Pane, area: Rect) {
        let is_focused = pane == self.focus && self.popup.is_none();
        let room = self.room(area);
        let page = self.with_body(pane, |body, state| body.page(state, room));
        let [top, bottom] = painter.border(area, is_focused);
        painter.page(area, &page, is_focused);
        self.targets.push((area, Target::Pane(pane)));
        self.aim_at_rows(area, &page, |row| Target::Row(pane, row));

        let title = painter.line(top, padded(self.pane_name(pane, true)));
        self.draw_tabs(painter, pane, after(top, title.width + 1));
        let job = self.body(pane).job().or(self.state.summarizing().filter(|_| pane == Pane::Dataset));
        let fit =
            self.state.session.work().map(|(_, job)| job).filter(|_| pane.shows_draft() && self.state.data().is_some());
        let status = match (job.or(fit).filter(|job| job.is_slow()), self.state.session.preview()) {
            (Some(job), _) => spinner(job, room.charset).with(" working", Ink::Plain),
            (_, Some(Preview::Fitted(_))) if pane == Pane::Model => {
                let method = &self.state.session.roles().method;
                let has_independent_rows = !method.is_mixed() && !method.roles().needs_coordinates;
                let kind =
                    method.family().filter(|_| has_independent_rows).map_or(method.verb(), |family| family.name());
                Line::new(format!("draft {kind}"), Ink::Warning)
                    .then(self.state.phrase("  {keep} keeps it", Ink::Plain))
            }
            _ => self.other_rows_mark(pane).unwrap_or_default(),
        };
        let taken = painter.line(bottom, padded(status)).width;
        let place =
            Some(padded(page.position())).filter(|place| place.width() + usize::from(taken) <= bottom.width.into());
        painter.line_right(bottom, place.unwrap_or_default());
    }

    fn other_rows_mark(&self, pane: Pane) -> Option<Line> {
        let note = self.other_rows_in(pane)?;
        let (name, _) = self.state.workspace().fit()?;
        let mark = Line::new(format!("{name} is of {}", note.code.replace('_', " ")), Ink::Warning);
        let is_offered = !self.is_filling() && note.remedy.is_some() && note.remedy == self.remedy_in(pane);
        Some(mark.then(self.state.phrase(if is_offered { "  {remedy} refits" } else { "" }, Ink::Plain)))
    }

    /// The names of a pane's views: as many as fit, the one on show among them.
    fn draw_tabs(&mut self, painter: &mut Painter, pane: Pane, mut area: Rect) {
        let views = pane.tabs(&self.state);
        let charset = painter.charset;
        let shown = views.iter().position(|&tab| tab == self.tabs[pane as usize]).unwrap_or(0);
        let names: Vec<&str> = views.iter().map(|&tab| pane.tab_name(tab, &self.state)).collect();
        let tab = |index: usize| match (index == shown, charset.pick(["‹", "›"], ["[", "]"])) {
            (true, [open, close]) => {
                Line::new(open, Ink::Faint).with(names[index], Ink::Accent).with(close, Ink::Faint)
            }
            (false, _) => padded(Line::new(names[index], Ink::Faint)),
        };
        let more = Line::new(charset.ellipsis(), Ink::Faint);
        let fits = |tabs: std::ops::Range<usize>| {
            let ends = 1 + (2 + more.width()) * (usize::from(tabs.start > 0) + usize::from(tabs.end < views.len()));
            tabs.map(|index| tab(index).width()).sum::<usize>() + ends <= area.width.into()
        };
        let Some(first) = (0..=shown).find(|&first| fits(first..shown + 1)) else {
            painter.line(area, Some(tab(shown)).filter(|tab| tab.width() <= area.width.into()).unwrap_or_default());
            return;
        };
        let end = (shown + 1..=views.len()).rfind(|&end| fits(first..end)).unwrap_or(shown + 1);
        let edge = |has_more: bool, tab: usize| match has_more {
            true => padded(more.clone()),
            false => Line::blank(usize::from(tab == shown)),
        };
        area = after(area, painter.line(area, edge(first > 0, first)).width);
        for (index, &view) in views.iter().enumerate().take(end).skip(first) {
            let taken = painter.line(area, tab(index));
            self.targets.push((taken, Target::Tab(pane, view)));
            area = after(area, taken.width);
        }
        painter.line(area, edge(end < views.len(), end - 1));
    }

    fn draw_popup(&mut self, painter: &mut Painter) {
        let bounds = self.popup_bounds();
        let room = self.room(bounds);
        let Some(mut page) = self.popup.as_mut().map(|popup| popup.page(&self.state, room)) else { return };
        let Some(popup) = &self.popup else { return };
        let title = padded(Line::new(&popup.title, Ink::Title));
        match popup.job().filter(|_| page.lines.is_empty()) {
            Some(job) if job.is_slow() => page.lines.push(spinner(job, room.charset).with(" working", Ink::Plain)),
            Some(_) => return,
            None => {}
        }
        // A popup keeps its size while it scrolls.
        let lines = popup.picture().map_or(&page.lines, |picture| &picture.rows);
        let width =
            lines.iter().take(u16::MAX.into()).chain([&title]).map(Line::width).max().unwrap_or(0).min(room.width);
        // A sliver of the panes beside it would look like a fault.
        let width = if width + 6 > room.width { room.width } else { width };
        let spare = |all: u16, unused: usize| Constraint::Length(all - unused as u16);
        let unused_height = room.height.saturating_sub(page.lines.len().max(1));
        let area = bounds.centered(
            spare(bounds.width, room.width - width.max(room.width.min(16))),
            spare(bounds.height, unused_height),
        );
        painter.dim(self.bands()[1]);
        painter.clear(area);
        let [top, bottom] = painter.border(area, true);
        painter.line(top, title);
        painter.line_right(bottom, padded(page.position()));
        if let Some(job) = popup.as_editor().and_then(|editor| editor.job()).filter(|job| job.is_slow()) {
            painter.line(bottom, padded(spinner(job, room.charset).with(" working", Ink::Plain)));
        }
        painter.page(area, &page, true);
        self.targets.push((area, Target::Popup));
        self.aim_at_rows(area, &page, Target::Item);
    }

    fn aim_at_rows(&mut self, area: Rect, page: &Page, target: impl Fn(usize) -> Target) {
        let rows = inside(area).rows().skip(page.first_line).zip(page.rows.clone());
        self.targets.extend(rows.map(|(line, row)| (line, target(row))));
    }
}

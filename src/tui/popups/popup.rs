//! A menu, a text or an editor over the panes.

use std::rc::Rc;
use std::sync::Arc;

use crate::config::{Action, Context};
use crate::error::{Error, Result};
use crate::lang::Expr;
use crate::progress::Progress;
use crate::render::{Ink, Line, plot, text};
use crate::report::Report;
use crate::tui::cursor::Cursor;
use crate::tui::editors::{Editor, framed};
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::views::{Page, Pick, Picture};
use crate::tui::worker::{Job, Latest, Task, Waker};

/// Labels longer than this push their own remark aside, not everyone's.
const WIDEST_LABEL: usize = 36;

pub type Choice<H> = Rc<dyn Fn(&mut H)>;
type LayOutText = Arc<dyn Fn(Room, &Progress) -> Result<Vec<Line>> + Send + Sync>;

pub struct Popup<H> {
    pub title: String,
    /// The statement whose report it shows.
    pub statement: Option<Expr>,
    pub cursor: Cursor,
    content: Content<H>,
}

enum Content<H> {
    Menu(Vec<Item<H>>, Picture),
    Text(LayOutText, Latest<Room, Picture>),
    /// An editor that a worker is preparing.
    Loading(Task<Box<dyn Editor>>),
    Editor(Box<dyn Editor>),
}

pub struct Item<H> {
    /// A character that chooses it at once.
    key: Option<char>,
    label: Line,
    remark: String,
    choice: Choice<H>,
}

impl<H> Item<H> {
    pub fn new(label: Line, remark: impl Into<String>, choice: impl Fn(&mut H) + 'static) -> Item<H> {
        Item { key: None, label, remark: remark.into(), choice: Rc::new(choice) }
    }

    pub fn key(self, key: impl Into<Option<char>>) -> Item<H> {
        Item { key: key.into(), ..self }
    }

    /// Gives the first nine their digits as keys.
    pub fn numbered(items: impl IntoIterator<Item = Item<H>>) -> Vec<Item<H>> {
        items.into_iter().zip(1..).map(|(item, number)| item.key(char::from_digit(number, 10))).collect()
    }
}

impl<H> Popup<H> {
    pub fn menu(title: impl Into<String>, items: Vec<Item<H>>) -> Popup<H> {
        let width = items.iter().map(|item| item.label.width()).max().unwrap_or(0).min(WIDEST_LABEL);
        let has_keys = items.iter().any(|item| item.key.is_some());
        let row = |item: &Item<H>| {
            let key = if has_keys { format!("{} ", item.key.unwrap_or(' ')) } else { String::new() };
            let start = Line::new(key, Ink::Accent).then(item.label.clone().pad(width));
            start.then(Line::blank(3)).with(&item.remark, Ink::Faint).trim_end()
        };
        let picture =
            Picture { picks: vec![Pick::Nothing; items.len()], ..Picture::of_lines(items.iter().map(row).collect()) };
        Popup {
            title: title.into(),
            statement: None,
            cursor: Cursor::default(),
            content: Content::Menu(items, picture),
        }
    }

    /// `lay_out` runs on a worker, and again whenever the room changes.
    pub fn text(
        title: impl Into<String>,
        lay_out: impl Fn(Room, &Progress) -> Result<Vec<Line>> + Send + Sync + 'static,
    ) -> Popup<H> {
        let content = Content::Text(Arc::new(lay_out), Latest::default());
        Popup { title: title.into(), statement: None, cursor: Cursor::default(), content }
    }

    pub fn editor(title: impl Into<String>, editor: Box<dyn Editor>) -> Popup<H> {
        Popup { title: title.into(), statement: None, cursor: Cursor::default(), content: Content::Editor(editor) }
    }

    /// Becomes the editor that `task` gives, or shows its error.
    pub fn loading(title: String, task: Task<Box<dyn Editor>>) -> Popup<H> {
        Popup { title, statement: None, cursor: Cursor::default(), content: Content::Loading(task) }
    }

    pub fn report(statement: Expr, report: Arc<Report>) -> Popup<H> {
        let lay_out = move |Room { width, height, charset }, progress: &Progress| match &report.figure {
            // Plots that stand alone are fitted to the screen, since half of one says little.
            Some(figure) if text::body(&report, width, charset).is_empty() => {
                let figure = figure.get(progress)?;
                Ok(plot::draw_figure(figure, width, plot::natural_height(figure, width).min(height), charset))
            }
            Some(figure) if figure.get(progress)?.plots.iter().any(|plot| plot.is_map) => {
                // The words close up, to leave a map what rows there are.
                let figure = figure.get(progress)?;
                let mut words = text::body(&report, width, charset);
                let is_brief = 2 * words.len() < height;
                words.retain(|line| !line.is_empty() || !is_brief);
                let rows = plot::natural_height(figure, width).min(height - if is_brief { words.len() } else { 0 });
                let mut map = plot::draw_figure(figure, width, rows, charset);
                map.dedup_by(|line, above| line.is_empty() && above.is_empty());
                Ok(if is_brief { [words, map] } else { [map, words] }.concat())
            }
            _ => text::report(&report, width, charset, progress),
        };
        let popup = Popup::text(statement.to_string(), lay_out);
        Popup { statement: Some(statement), ..popup }
    }

    /// `typed` is the statement that an editor previews.
    pub fn refresh(&mut self, room: Room, typed: &str, waker: &Waker) {
        if let Content::Loading(task) = &self.content
            && let Some(result) = task.finished()
        {
            let failed = |error: Error| Content::Text(Arc::new(move |_, _| Err(error.clone())), Latest::default());
            self.content = result.map_or_else(failed, Content::Editor);
        }
        if let Content::Editor(editor) = &mut self.content {
            editor.refresh(typed, waker);
        }
        if let Content::Text(lay_out, pictures) = &mut self.content {
            pictures.want(room, waker, |_| {
                let lay_out = lay_out.clone();
                move |progress: &Progress| lay_out(room, progress).map(Picture::of_lines)
            });
        }
    }

    pub fn job(&self) -> Option<&Job> {
        match &self.content {
            Content::Menu(..) => None,
            Content::Text(_, pictures) => pictures.job(),
            Content::Loading(task) => Some(&task.job),
            Content::Editor(editor) => editor.job(),
        }
    }

    pub fn is_loading(&self) -> bool {
        matches!(self.content, Content::Loading(_))
    }

    pub fn as_editor(&self) -> Option<&dyn Editor> {
        if let Content::Editor(editor) = &self.content { Some(&**editor) } else { None }
    }

    pub fn as_editor_mut(&mut self) -> Option<&mut Box<dyn Editor>> {
        if let Content::Editor(editor) = &mut self.content { Some(editor) } else { None }
    }

    /// The table of keys that comes first.
    pub fn context(&self) -> Context {
        self.as_editor().map_or(Context::Popups, Editor::context)
    }

    pub fn is_menu(&self) -> bool {
        matches!(self.content, Content::Menu(..))
    }

    pub fn picture(&self) -> Option<&Picture> {
        match &self.content {
            Content::Menu(_, picture) => Some(picture),
            Content::Text(_, pictures) => pictures.last()?.as_ref().ok(),
            Content::Loading(_) | Content::Editor(_) => None,
        }
    }

    pub fn page(&mut self, state: &State, room: Room) -> Page {
        if let Some(editor) = self.as_editor_mut() {
            return framed(&mut **editor, state, room);
        }
        if let Content::Text(_, pictures) = &self.content
            && let Some(Err(error)) = pictures.last()
        {
            return Page { lines: text::error(error, "", room.width, room.charset), ..Page::default() };
        }
        self.with_cursor(|picture, cursor| picture.page(cursor, room))
    }

    pub fn step(&mut self, action: Action) {
        if let Some(editor) = self.as_editor_mut() {
            editor.act(action);
        }
        self.with_cursor(|picture, cursor| cursor.step(action, picture.rows.len()));
    }

    pub fn find(&mut self, text: &str) -> bool {
        if let Some(editor) = self.as_editor_mut() {
            return editor.find(text);
        }
        self.with_cursor(|picture, cursor| picture.find(cursor, text))
    }

    fn with_cursor<T: Default>(&mut self, act: impl FnOnce(&Picture, &mut Cursor) -> T) -> T {
        let mut cursor = self.cursor;
        let result = self.picture().map(|picture| act(picture, &mut cursor));
        self.cursor = cursor;
        result.unwrap_or_default()
    }

    /// What the item with this key does, or with none, the selected item.
    pub fn choice(&self, key: Option<char>) -> Option<Choice<H>> {
        let Content::Menu(items, _) = &self.content else { return None };
        let item = if key.is_some() { items.iter().find(|item| item.key == key) } else { items.get(self.cursor.at) };
        item.map(|item| item.choice.clone())
    }
}

//! A line of text being typed: the prompt, and every question that needs words for an answer.

use std::rc::Rc;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use super::complete::{self, Completion};
use super::popup::Popup;
use crate::config::Key;
use crate::engine::Workspace;
use crate::error::{Error, Span};
use crate::render::{Ink, Line, text};
use crate::tui::room::Room;
use crate::tui::state::State;

type Answer<H> = dyn Fn(&mut H, Ask<H>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expects {
    Statement,
    Path,
    Words,
}

pub struct Ask<H> {
    label: &'static str,
    /// Shown while there is nothing better to say.
    about: String,
    expects: Expects,
    /// Fixed text on each side of what is typed, such as `filter(` and `)`.
    before: String,
    after: String,
    input: Input,
    pub answer: Rc<Answer<H>>,
    /// Makes the menu that stands above it, from what is typed.
    pub menu: Option<fn(&str) -> Popup<H>>,
    /// Makes the editor that stands above it, and follows what is typed.
    pub preview: Option<fn(&State) -> Popup<H>>,
    /// Why the last answer failed. The place of the error is within [`text`](Ask::text).
    error: Option<Error>,
    completion: Completion,
    /// The choice that has been put in, while the user goes round them.
    chosen: Option<usize>,
    /// How far back in the history it is, and what was being typed before.
    recalled: Option<(usize, String)>,
}

/// Deriving `Clone` would demand it of the host too.
impl<H> Clone for Ask<H> {
    fn clone(&self) -> Self {
        Ask {
            about: self.about.clone(),
            before: self.before.clone(),
            after: self.after.clone(),
            input: self.input.clone(),
            answer: self.answer.clone(),
            error: self.error.clone(),
            completion: self.completion.clone(),
            recalled: self.recalled.clone(),
            ..*self
        }
    }
}

impl<H> Ask<H> {
    pub fn new(
        label: &'static str,
        about: impl Into<String>,
        expects: Expects,
        answer: impl Fn(&mut H, Ask<H>) + 'static,
    ) -> Ask<H> {
        let (before, after, input, error, completion, chosen, recalled) = Default::default();
        let about = about.into();
        let answer = Rc::new(answer);
        Ask {
            label,
            about,
            expects,
            before,
            after,
            input,
            answer,
            menu: None,
            preview: None,
            error,
            completion,
            chosen,
            recalled,
        }
    }

    pub fn between(self, before: impl Into<String>, after: impl Into<String>) -> Ask<H> {
        Ask { before: before.into(), after: after.into(), ..self }
    }

    pub fn holding(mut self, typed: impl Into<String>) -> Ask<H> {
        self.input = Input::new(typed.into());
        self
    }

    /// Comes back to be mended, with the cursor where the `error` in its `statement` ends.
    pub fn failed(mut self, statement: &str, mut error: Error) -> Ask<H> {
        let offset = self.text().find(statement).filter(|_| self.expects == Expects::Statement);
        error.place = error
            .place
            .zip(offset)
            .map(|(place, offset)| Span { start: place.start + offset, end: place.end + offset });
        if let Some(lead) =
            error.place.and_then(|place| self.typed().get(..place.end.saturating_sub(self.before.len())))
        {
            self.input.handle(InputRequest::SetCursor(lead.chars().count()));
        }
        Ask { error: Some(error), ..self }
    }

    pub fn typed(&self) -> &str {
        self.input.value()
    }

    /// What is typed, with the fixed text around it.
    pub fn text(&self) -> String {
        format!("{}{}{}", self.before, self.typed(), self.after)
    }

    /// Whether the popup is its own, and closes with it.
    pub fn has_popup(&self) -> bool {
        self.menu.is_some() || self.preview.is_some()
    }

    /// The statement to preview: none while nothing is typed, or while it shows its own error.
    pub fn previewed(&self) -> Option<String> {
        (self.preview.is_some() && self.error.is_none() && !self.typed().trim().is_empty()).then(|| self.text())
    }

    pub fn is_framed(&self) -> bool {
        !self.before.is_empty()
    }

    /// The cursor's place in what is typed, in bytes.
    fn cursor(&self) -> usize {
        self.typed().char_indices().nth(self.input.cursor()).map_or(self.typed().len(), |(at, _)| at)
    }

    /// Whether a key that is held with Alt means something here.
    pub fn takes_alt(key: Key) -> bool {
        matches!(key.code, KeyCode::Char('b' | 'f' | 'd') | KeyCode::Backspace)
    }

    pub fn edit(&mut self, key: Key, workspace: &Workspace) {
        // The editor knows Alt as Meta.
        let modifiers = if key.modifiers == KeyModifiers::ALT { KeyModifiers::META } else { key.modifiers };
        let request = match (key.code, modifiers) {
            // The editor would delete the word before, where a shell deletes the one after.
            (KeyCode::Char('d'), KeyModifiers::META) => Some(InputRequest::DeleteNextWord),
            _ => to_input_request(&Event::Key(KeyEvent::new(key.code, modifiers))),
        };
        if let Some(request) = request {
            let has_changed = self.input.handle(request).is_some_and(|change| change.value);
            self.error.take_if(|_| has_changed);
            self.suggest(workspace);
        }
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.replace(self.cursor(), text.trim_end_matches('\n'));
    }

    /// Puts `text` in place of what stands between `start` and the cursor.
    fn replace(&mut self, start: usize, text: &str) {
        let lead = format!("{}{text}", &self.typed()[..start]);
        let cursor = lead.chars().count();
        self.input = Input::new(lead + &self.typed()[self.cursor()..]).with_cursor(cursor);
        self.error = None;
    }

    pub fn suggest(&mut self, workspace: &Workspace) {
        let lead = &self.typed()[..self.cursor()];
        let mut completion = match self.expects {
            Expects::Statement => complete::statement(&format!("{}{lead}", self.before), workspace),
            Expects::Path => Completion { choices: complete::paths(lead), ..Completion::default() },
            Expects::Words => Completion::default(),
        };
        completion.start = completion.start.saturating_sub(self.before.len());
        (self.completion, self.chosen) = (completion, None);
    }

    /// Puts in the next choice, or the one before.
    pub fn complete(&mut self, forwards: bool, workspace: &Workspace) {
        let count = self.completion.choices.len();
        let next = match (self.chosen, forwards) {
            _ if count == 0 => return,
            (chosen, true) => chosen.map_or(0, |chosen| (chosen + 1) % count),
            (chosen, false) => (chosen.unwrap_or(0) + count - 1) % count,
        };
        self.replace(self.completion.start, &self.completion.choices[next].clone());
        self.chosen = Some(next);
        if count == 1 {
            self.suggest(workspace);
        }
    }

    /// Steps through the statements of the `history`, whose newest is last.
    pub fn recall(&mut self, older: bool, history: &[String], workspace: &Workspace) {
        if self.expects != Expects::Statement || self.is_framed() {
            return;
        }
        let (back, own) = self.recalled.take().unwrap_or_else(|| (0, self.typed().into()));
        let back = if older { history.len().min(back + 1) } else { back.saturating_sub(1) };
        self.input = Input::new(history.get(history.len() - back).unwrap_or(&own).clone());
        (self.recalled, self.error) = ((back > 0).then_some((back, own)), None);
        self.suggest(workspace);
    }

    /// The line being typed and those below it, with the cell of the cursor.
    pub fn lines(&self, room: Room) -> (Vec<Line>, usize) {
        let text = self.text();
        let cursor = self.before.len() + self.cursor();
        let width = |text: &str| Line::new(text, Ink::Plain).spell(room.charset).width();
        let mut line = Line::new(self.label, Ink::Accent).with(" ", Ink::Plain);
        // A long line scrolls, so that the cursor stays in sight with a little of what follows it.
        let mut space = room.width.saturating_sub(line.width() + room.width / 8 + 3);
        let in_sight = text[..cursor].char_indices().rev().take_while(|(at, character)| {
            space.checked_sub(width(&text[*at..at + character.len_utf8()])).map(|left| space = left).is_some()
        });
        let start = in_sight.last().map_or(cursor, |(at, _)| at);
        line.push(if start > 0 { room.charset.ellipsis() } else { "" }, Ink::Faint);

        let margin = line.width();
        let typed = self.before.len()..text.len() - self.after.len();
        let place = self.error.as_ref().and_then(|error| error.place).map(|place| place.start..place.end);
        for (at, character) in text.char_indices().skip_while(|(at, _)| *at < start).take(2 * room.width) {
            let ink = if typed.contains(&at) { Ink::Plain } else { Ink::Label };
            line.push(
                character.to_string(),
                if place.as_ref().is_some_and(|place| place.contains(&at)) { Ink::Error } else { ink },
            );
        }
        let cell = |at: usize| margin + text.get(start..at).map_or(0, width);
        let mut below = Vec::from_iter(place.map(|place| {
            Line::blank(cell(place.start))
                .with("^".repeat(cell(place.end).saturating_sub(cell(place.start)).max(1)), Ink::Error)
        }));
        match &self.error {
            Some(error) => below.extend(text::error(error, "", room.width, room.charset)),
            None if self.chosen.is_some() => below.push(self.choices(room.width)),
            None => {
                below.push(self.completion.signature.clone().unwrap_or_else(|| Line::new(&self.about, Ink::Faint)));
                let spare = room.width.saturating_sub(line.clone().spell(room.charset).width() + 4);
                if self.completion.start < self.cursor() && spare > 0 && self.menu.is_none() {
                    line.append(Line::blank(4).then(self.choices(spare).clip(spare, room.charset)));
                }
            }
        }
        ([vec![line], below].concat(), cell(cursor))
    }

    /// As many completions as fit in `width`, the chosen one among them.
    fn choices(&self, width: usize) -> Line {
        let shown = |index: usize| {
            let ink = if Some(index) == self.chosen { Ink::Accent } else { Ink::Faint };
            Line::new(&self.completion.choices[index], ink).then(Line::blank(2))
        };
        let mut used = 0;
        let before = (0..self.chosen.map_or(0, |chosen| chosen + 1)).rev().take_while(|&index| {
            used += shown(index).width();
            used <= width
        });
        let first = before.last().or(self.chosen).unwrap_or(0);
        (first..self.completion.choices.len()).take(width).map(shown).fold(Line::default(), Line::then).trim_end()
    }
}

//! The help, which is the keymap put into words.

use crate::config::{Action, Context, Keymap};
use crate::render::{Ink, Line};
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::workbench::Popup;

const GAP: usize = 3;

pub fn popup(state: &State) -> Popup {
    let opening = [
        "Mark a response with {response} and predictors with {predictor}: the model follows as you go.",
        "{keep} keeps it for comparison. {prompt} takes statements; help() lists them.",
    ];
    let opening = opening.map(|phrase| state.phrase(phrase, Ink::Plain));
    let sections = Context::ALL.map(|(name, context)| section(name, context, &state.config.keymap));
    Popup::text("Keys", move |room, _| {
        let opening = opening.iter().flat_map(|line| room.wrap(line.clone()));
        Ok(opening.chain([Line::default()]).chain(in_columns(&sections, room)).collect())
    })
}

fn section(name: &str, context: Context, keymap: &Keymap) -> Vec<Line> {
    let keys = |action| keymap.keys(action).map(|key| key.to_string()).collect::<Vec<_>>().join(" ");
    let actions = Action::ALL.iter().filter(|action| action.words().context == context);
    let entries: Vec<(String, &str)> =
        actions.map(|action| (keys(*action), action.words().about)).filter(|(keys, _)| !keys.is_empty()).collect();
    let width = entries.iter().map(|(keys, _)| keys.len()).max().unwrap_or(0);
    let entry = |(keys, about)| Line::new(keys, Ink::Accent).pad(width + 1).with(about, Ink::Plain);
    let heading = Line::new(name[..1].to_uppercase() + &name[1..], Ink::Title);
    [heading].into_iter().chain(entries.into_iter().map(entry)).chain([Line::default()]).collect()
}

/// Each section goes in the column that is shortest so far.
fn in_columns(sections: &[Vec<Line>], room: Room) -> Vec<Line> {
    let each = sections.iter().flatten().map(Line::width).max().unwrap_or(0) + GAP;
    let mut columns = vec![Vec::new(); ((room.width + GAP) / each).clamp(1, 3)];
    for section in sections {
        columns.iter_mut().min_by_key(|column| column.len()).into_iter().for_each(|column| column.extend(section));
    }
    let cell = |column: &Vec<&Line>, row: usize| column.get(row).copied().cloned().unwrap_or_default().pad(each);
    let line = |row| columns.iter().map(|column| cell(column, row)).fold(Line::default(), Line::then).trim_end();
    (0..columns.iter().map(Vec::len).max().unwrap_or(1) - 1).map(line).collect()
}

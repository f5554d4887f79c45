//! The editor that merges, renames and reorders the levels of a column.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use super::editor::{Editor, Reply, filled, mutation, offer};
use super::excerpt::{spelled, values_of};
use crate::bail;
use crate::config::{Action, Context};
use crate::data::{Dataset, Rows, Values, lower};
use crate::design::MOST_COLUMNS;
use crate::error::{Result, listing};
use crate::lang::{Arg, Expr};
use crate::progress::Progress;
use crate::render::{Ink, Line};
use crate::tui::cursor::Cursor;
use crate::tui::room::Room;
use crate::tui::state::State;
use crate::tui::views::Page;

const MOST_UNDONE: usize = 100;
const MARK_WIDTH: usize = 2;
const BAR_WIDTH: usize = 8;
const STATEMENT_LINES: usize = 3;

#[derive(Clone)]
struct Level {
    name: String,
    count: usize,
    /// The positions of the column's own levels that it stands for, in order.
    members: Vec<usize>,
    is_marked: bool,
}

pub struct Levels {
    column: String,
    /// Whether the column is text or a factor already.
    has_labels: bool,
    /// An ordered factor cannot be given to `relevel`.
    is_ordered: bool,
    original: Vec<String>,
    missing: usize,
    levels: Vec<Level>,
    /// For each level that differs from others only by case or spaces, the position of the commonest of them.
    alike: Vec<Option<usize>>,
    past: VecDeque<Vec<Level>>,
    /// The positions of the levels whose name is being asked for.
    naming: Vec<usize>,
    cursor: Cursor,
}

impl Levels {
    /// For a worker: it counts every row.
    pub fn of(data: &Dataset, column: &str, progress: &Progress) -> Result<Levels> {
        let values = values_of(data, column, progress)?;
        let rows = Rows::All(data.rows());
        let labels = match &values {
            Values::Factor(labels) => labels.clone(),
            Values::Text(labels) => labels.used_in(&rows).try_sorted(progress)?,
            _ => values.try_to_factor(progress)?,
        };
        match labels.levels.len() {
            0 => bail!("`{column}` has no values"),
            count if count > MOST_COLUMNS => bail!("`{column}` has {count} levels, more than any model has room for"),
            _ => {}
        }
        let level = |(index, (name, count)): (usize, (&String, usize))| Level {
            name: name.clone(),
            count,
            members: vec![index],
            is_marked: false,
        };
        let levels: Vec<Level> = labels.levels.iter().zip(labels.counts(&rows)).enumerate().map(level).collect();
        Ok(Levels {
            column: column.into(),
            has_labels: values.as_labels().is_some(),
            is_ordered: labels.is_ordered,
            original: labels.levels.to_vec(),
            missing: values.count_missing(),
            alike: alike(&levels),
            levels,
            past: VecDeque::new(),
            naming: Vec::new(),
            cursor: Cursor::default(),
        })
    }

    /// Makes one change that undo can take back.
    fn change(&mut self, change: impl FnOnce(&mut Levels)) {
        self.past.push_back(self.levels.clone());
        if self.past.len() > MOST_UNDONE {
            self.past.pop_front();
        }
        change(self);
        self.alike = alike(&self.levels);
    }

    fn move_to(&mut self, place: usize) {
        if place < self.levels.len() && place != self.cursor.at {
            self.change(|own| {
                let level = own.levels.remove(own.cursor.at);
                own.levels.insert(place, level);
                own.cursor.at = place;
            });
        }
    }

    /// Gives each level the name that `name_of` has for its position. Levels of one name merge, where the first stood.
    fn rename(&mut self, name_of: impl Fn(usize) -> Option<String>) {
        self.change(|own| {
            let mut merged = indexmap::IndexMap::<String, Level>::new();
            let selected = own.cursor.at;
            for (index, level) in std::mem::take(&mut own.levels).into_iter().enumerate() {
                let name = name_of(index).unwrap_or(level.name);
                let entry = merged.entry(name.clone());
                if index == selected {
                    own.cursor.at = entry.index();
                }
                let into = entry.or_insert(Level { name, count: 0, members: Vec::new(), is_marked: false });
                into.count += level.count;
                into.members.extend(level.members);
            }
            own.levels = merged.into_values().collect();
            own.levels.iter_mut().for_each(|level| level.members.sort_unstable());
        });
    }

    fn ask_name(&mut self, label: &'static str, positions: Vec<usize>) -> Reply {
        self.naming = positions;
        let commonest = self.naming.iter().map(|&index| &self.levels[index]).min_by_key(|level| Reverse(level.count));
        Reply::AskName(label, commonest.map(|level| level.name.clone()).unwrap_or_default())
    }

    fn is_renamed(&self, level: &Level) -> bool {
        level.members.len() > 1 || level.name != self.original[level.members[0]]
    }

    /// `None` while nothing has changed.
    fn statement(&self) -> Option<Expr> {
        let column = Expr::name(&self.column);
        let texts = |names: Vec<&String>| Expr::vector(names.into_iter().map(Expr::text));
        let old_names = |level: &Level| texts(level.members.iter().map(|&member| &self.original[member]).collect());
        let renamed = self.levels.iter().filter(|level| self.is_renamed(level));
        let renamings: Vec<Arg> = renamed.map(|level| Arg::named(&level.name, old_names(level))).collect();
        let merged = (!renamings.is_empty()).then(|| {
            let factor = if self.has_labels { column.clone() } else { Expr::call("factor", [column.clone()]) };
            Expr::call("fct_collapse", [factor.into()].into_iter().chain(renamings))
        });
        // Merging leaves each level where its first member stood.
        let are_in_order = |levels: &[Level]| levels.is_sorted_by_key(|level| level.members[0]);
        let (function, order) = match &self.levels[..] {
            all if are_in_order(all) => return merged.map(|merged| mutation(&self.column, merged)),
            [first, rest @ ..] if are_in_order(rest) && !self.is_ordered => {
                ("relevel", Arg::named("ref", Expr::text(&first.name)))
            }
            all => ("factor", Arg::named("levels", texts(all.iter().map(|level| &level.name).collect()))),
        };
        Some(mutation(&self.column, Expr::call(function, [merged.unwrap_or(column).into(), order])))
    }

    fn remark(&self, index: usize) -> Line {
        let level = &self.levels[index];
        let mut parts = Vec::from_iter((index == 0).then(|| Line::new("reference", Ink::Accent)));
        if let Some(commonest) = self.alike[index].filter(|&commonest| commonest != index) {
            parts.push(Line::new(format!("like {}", spelled(&self.levels[commonest].name)), Ink::Warning));
        }
        if self.is_renamed(level) {
            let members = level.members.iter().map(|&member| spelled(&self.original[member]));
            parts.push(Line::new(format!("from {}", listing(members, 8)), Ink::Faint));
        }
        parts.into_iter().fold(Line::default(), |line, part| line.then(part).spaces(2)).trim_end()
    }

    /// What is worth knowing before the next key.
    fn advice(&self, state: &State) -> Line {
        let strays = self.alike.iter().zip(0..).filter(|(alike, index)| alike.is_some_and(|to| to != *index)).count();
        match (self.levels.iter().filter(|level| level.is_marked).count(), strays) {
            (0, 0) if self.missing > 0 => Line::new(format!("Missing in {} of the rows", self.missing), Ink::Faint),
            (0, 0) => Line::default(),
            (0, 1) => Line::new("! 1 level differs from another only by case or spaces", Ink::Warning)
                .then(state.phrase("; {merge_alike} merges them", Ink::Plain)),
            (0, _) => Line::new(format!("! {strays} levels differ from others only by case or spaces"), Ink::Warning)
                .then(state.phrase("; {merge_alike} merges them", Ink::Plain)),
            (1, _) => state.phrase("1 marked; {merge} merges it with the selected level", Ink::Plain),
            (marked, _) => Line::new(format!("{marked} marked"), Ink::Plain)
                .then(state.phrase("; {merge} merges them", Ink::Plain)),
        }
    }
}

fn alike(levels: &[Level]) -> Vec<Option<usize>> {
    let mut sets = HashMap::<String, Vec<usize>>::new();
    for (index, level) in levels.iter().enumerate() {
        sets.entry(lower(&level.name).filter(|letter| !letter.is_whitespace()).collect()).or_default().push(index);
    }
    let mut alike = vec![None; levels.len()];
    for set in sets.values().filter(|set| set.len() > 1) {
        // A spelling with stray spaces is never the one to keep.
        let rank =
            |index: &usize| (spelled(&levels[*index].name) != levels[*index].name, Reverse(levels[*index].count));
        let commonest = set.iter().copied().min_by_key(rank);
        set.iter().for_each(|&index| alike[index] = commonest);
    }
    alike
}

impl Editor for Levels {
    fn context(&self) -> Context {
        Context::Levels
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        &[
            (Action::MarkLevel, "mark"),
            (Action::Merge, "merge"),
            (Action::RenameLevel, "rename"),
            (Action::MoveUp, "up"),
            (Action::MoveDown, "down"),
            (Action::Reference, "reference"),
            (Action::Undo, "undo"),
            (Action::Search, "search"),
        ]
    }

    fn page(&mut self, state: &State, room: Room) -> Page {
        let mut foot = vec![Line::default(), self.advice(state)];
        let statement = self.statement().map(|statement| offer(&statement, state, room, STATEMENT_LINES));
        let unchanged = || vec![state.phrase("The statement appears here, and {choose} runs it", Ink::Faint)];
        foot.extend(filled(statement.unwrap_or_else(unchanged), STATEMENT_LINES));
        let count = self.levels.len();
        let height = self.original.len().min(room.height.saturating_sub(foot.len() + 1).max(1));
        let rows = self.cursor.window(count, height);

        let name = |text: &str| Line::new(spelled(text), Ink::Plain).clip(room.width / 5 * 2, room.charset);
        let longest = self.levels.iter().map(|level| &level.name).max_by_key(|name| name.len());
        let in_sight = self.levels[rows.clone()].iter().map(|level| &level.name);
        let width = in_sight.chain(longest).map(|text| name(text).width()).fold("level".len(), usize::max);
        let most = self.levels.iter().map(|level| level.count).fold(1, usize::max);
        let digits = most.to_string().len().max("rows".len()) + 2;
        let heading = Line::blank(MARK_WIDTH).then(Line::new("level", Ink::Label).pad(width));
        let row = |index: usize| {
            let level = &self.levels[index];
            let mark = Line::new(if level.is_marked { "●" } else { "" }, Ink::Accent).pad(MARK_WIDTH);
            let share =
                Line::new(room.charset.pick("━", "#").repeat((level.count * BAR_WIDTH).div_ceil(most)), Ink::Fit);
            let start = mark.then(name(&level.name).pad(width));
            let start = start.then(Line::new(level.count.to_string(), Ink::Plain).align_right(digits));
            start.spaces(1).then(share.pad(BAR_WIDTH + 2)).then(self.remark(index))
        };
        let heading = heading.then(Line::new("rows", Ink::Label).align_right(digits));
        let lines = [vec![heading], filled(rows.clone().map(row).collect(), height), foot].concat();
        let selection = Some((1 + self.cursor.at - rows.start, MARK_WIDTH..MARK_WIDTH + width));
        Page { lines, first_line: 1, rows, count, selection, ..Page::default() }
    }

    fn act(&mut self, action: Action) -> Reply {
        let at = self.cursor.at;
        match action {
            Action::Choose => return self.statement().map_or(Reply::Close("Nothing was changed"), Reply::Run),
            Action::MarkLevel => self.levels[at].is_marked ^= true,
            Action::RenameLevel => return self.ask_name("rename to", vec![at]),
            Action::Merge => {
                let mut marked: Vec<usize> = (0..self.levels.len()).filter(|&at| self.levels[at].is_marked).collect();
                marked.extend(Some(at).filter(|_| marked.len() == 1 && marked[0] != at));
                return match marked.len() {
                    0 | 1 => Reply::Advise("First mark the levels to merge, with {mark_level}"),
                    _ => self.ask_name("merge as", marked),
                };
            }
            Action::MergeAlike if self.alike.iter().all(Option::is_none) => {
                return Reply::Advise("No levels differ only by case or spaces");
            }
            Action::MergeAlike => {
                let name = |alike: &Option<usize>| alike.map(|commonest| self.levels[commonest].name.clone());
                let names: Vec<Option<String>> = self.alike.iter().map(name).collect();
                self.rename(|index| names[index].clone());
            }
            Action::MoveUp => self.move_to(at.saturating_sub(1)),
            Action::MoveDown => self.move_to(at + 1),
            Action::Reference => self.move_to(0),
            Action::Undo => {
                let Some(levels) = self.past.pop_back() else { return Reply::Advise("Nothing to undo here") };
                self.alike = alike(&levels);
                self.levels = levels;
            }
            _ => self.cursor.step(action, self.levels.len()),
        }
        Reply::Nothing
    }

    fn name(&mut self, name: &str) {
        let naming = std::mem::take(&mut self.naming);
        self.cursor.at = naming.first().copied().unwrap_or(self.cursor.at);
        self.rename(|index| naming.contains(&index).then(|| name.into()));
    }

    fn select(&mut self, row: usize) {
        self.cursor.at = row.min(self.levels.len() - 1);
    }

    fn find(&mut self, text: &str) -> bool {
        self.cursor.find(text, self.levels.len(), |index| self.levels[index].name.clone())
    }
}

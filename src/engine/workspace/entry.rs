//! A line of the journal, which keeps no result alive.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Weak};

use crate::data::Dataset;
use crate::engine::object::{Item, Object, stem};
use crate::engine::output::Effect;
use crate::engine::sessions::{Comments, Source};
use crate::lang::Statement;
use crate::report::{Note, Report};

/// A statement that has run.
pub struct Entry {
    pub text: Arc<str>,
    pub(in crate::engine) comments: Comments,
    /// The data that the statement read.
    pub(in crate::engine) sources: Vec<Arc<Source>>,
    /// The columns that the statement brought in, or else the name that it assigned.
    pub(in crate::engine) new_names: Vec<String>,
    /// Notes from the replay of a session, such as that the statement's data has changed.
    pub(super) notes: Vec<Note>,
    pub(super) effect: Effect,
    pub(super) item: Held,
    pub(super) report: Weak<Report>,
    pub(super) data: Option<MadeData>,
    /// The name of the model that was current after the statement.
    pub(super) model: Option<String>,
}

pub(super) enum Held {
    /// The result of a write or of reading a pipe, neither of which can be done again.
    Always(Arc<Item>),
    /// A result that lasts as long as a name, or a workspace that undo can go back to, holds it.
    WhileUsed(Weak<Item>),
}

/// A dataset may outlive the result that it came in, as the current data or as that of a model.
pub(super) struct MadeData {
    pub data: Weak<Dataset>,
    pub origin: u64,
    pub stem: String,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Entry {
    pub(super) fn new(
        statement: &Statement,
        item: &Arc<Item>,
        effect: Effect,
        sources: Vec<Arc<Source>>,
        old_data: Option<&Dataset>,
        is_write: bool,
    ) -> Entry {
        let data = if let Object::Data(data) = &item.object { Some(data) } else { None };
        let new_names = data.map_or(Vec::from_iter(statement.name.clone()), |data| {
            let old: HashSet<&str> = old_data.into_iter().flat_map(Dataset::names).collect();
            data.names().filter(|name| !old.contains(name)).map(String::from).collect()
        });
        let is_unrepeatable = is_write || sources.iter().any(|source| source.piped.is_some());
        Entry {
            text: statement.to_string().into(),
            comments: Comments::default(),
            notes: Vec::new(),
            sources,
            new_names,
            effect,
            item: if is_unrepeatable { Held::Always(item.clone()) } else { Held::WhileUsed(Arc::downgrade(item)) },
            report: Arc::downgrade(&item.report),
            data: data.map(|data| MadeData {
                data: Arc::downgrade(data),
                origin: data.origin,
                stem: stem(data).into(),
            }),
            model: None,
        }
    }
}

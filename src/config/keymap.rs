//! Which key does what, and where.

use super::{Action, Context, Entries, Key, look_up, read};
use crate::bail;
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Keymap {
    bindings: Vec<(Key, Action)>,
}

impl Keymap {
    /// What `key` does in the first of `contexts` that knows it.
    pub fn action(&self, key: Key, contexts: &[Context]) -> Option<Action> {
        let actions = || self.bindings.iter().filter(|(known, _)| *known == key).map(|(_, action)| *action);
        contexts.iter().find_map(|context| actions().find(|action| action.words().context == *context))
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.bindings.iter().filter(move |(_, known)| *known == action).map(|(key, _)| *key)
    }

    pub fn binds(&self, key: Key) -> bool {
        self.bindings.iter().any(|(known, _)| *known == key)
    }

    /// Gives each action that is named its new keys, and takes those keys from whatever could hide it.
    pub(super) fn apply(&mut self, tables: &Entries<Entries>) -> Result<()> {
        let old = self.bindings.clone();
        let mut new = Keymap::default();
        for (context, table) in tables {
            let context = read(context, |name| look_up("context of keys", name, Context::ALL))?;
            let actions = Action::ALL.iter().filter(|action| action.words().context == context);
            let actions = actions.map(|action| (action.words().name, *action));
            for (name, keys) in table {
                let action = read(name, |name| look_up("action", name, actions.clone()))?;
                self.bindings.retain(|(_, old)| *old != action);
                read(keys, |keys| keys.split_whitespace().try_for_each(|key| new.bind(key.parse()?, action)))?;
            }
        }
        for (key, action) in new.bindings.iter().filter(|binding| !old.contains(binding)) {
            let context = action.words().context;
            self.bindings.retain(|(other_key, other)| other_key != key || !other.words().context.hides(context));
        }
        self.bindings.extend(new.bindings);
        Ok(())
    }

    fn bind(&mut self, key: Key, action: Action) -> Result<()> {
        if let Some(other) = self.action(key, &[action.words().context]).filter(|other| *other != action) {
            bail!("{key} is given to both `{}` and `{}`", other.words().name, action.words().name);
        }
        self.bindings.push((key, action));
        Ok(())
    }
}

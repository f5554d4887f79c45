//! What each column of a design stands for, and its name.

use std::collections::HashMap;

/// One variable's share in a column: the number itself, a column of its basis, or one of its levels.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Component {
    pub variable: String,
    /// The level, or the number of a basis column.
    pub suffix: String,
    pub is_level: bool,
    /// The level that this one is measured from, if the term has no column for that.
    pub reference: Option<String>,
}

impl Component {
    /// A number, a parameter or the intercept.
    pub fn plain(name: impl Into<String>) -> Component {
        Component { variable: name.into(), suffix: String::new(), is_level: false, reference: None }
    }

    fn usual_name(&self) -> String {
        format!("{}{}", self.variable, self.suffix)
    }
}

/// The name of each product of components. They are R's, but for a level that would be spelled as part of another
/// variable is: beside a column `g4`, level 4 of `g` is `g[4]`.
pub fn column_names(columns: &[Vec<Component>]) -> Vec<String> {
    let mut owners: HashMap<String, Vec<&str>> = HashMap::new();
    for component in columns.iter().flatten() {
        let variables = owners.entry(component.usual_name()).or_default();
        if !variables.contains(&component.variable.as_str()) {
            variables.push(&component.variable);
        }
    }
    let name = |component: &Component| match component.usual_name() {
        usual if component.is_level && owners[&usual].len() > 1 => {
            format!("{}[{}]", component.variable, component.suffix)
        }
        usual => usual,
    };
    columns.iter().map(|column| column.iter().map(name).collect::<Vec<_>>().join(":")).collect()
}

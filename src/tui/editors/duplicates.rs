//! The ways to drop repeated rows, and the rows that each would drop.

use super::excerpt::{Excerpt, MOST_ROWS, fields};
use super::proposals::{Proposal, Proposals};
use crate::data::{Dataset, Rows};
use crate::engine::Workspace;
use crate::error::{Result, counted};
use crate::lang::{Arg, Expr, Node};
use crate::progress::Progress;
use crate::render::{Ink, Line};

/// More columns than this never fit in a popup.
const MOST_COLUMNS: usize = 24;

/// By all the columns of `data`, which is the workspace's own, and by `column` alone.
pub fn proposals(workspace: &Workspace, data: &Dataset, column: &str, progress: &Progress) -> Result<Proposals> {
    let propose = |name: String, args: Vec<Arg>| -> Result<Proposal> {
        let is_by_column = !args.is_empty();
        let statement = Expr::call("distinct", args);
        let after = workspace.run(&statement.to_string(), progress)?.workspace;
        let kept = after.data().map_or(data, |kept| kept);
        let count = data.rows() - kept.rows();
        if count == 0 {
            let excerpts = vec![Excerpt::new(Line::new("No row repeats an earlier one.", Ink::Plain), [])];
            return Ok(Proposal { name, outcome: Line::new("none", Ink::Faint), statement: None, excerpts });
        }
        let others = data.names().filter(|name| !is_by_column || *name != column);
        let columns = is_by_column.then_some(column).into_iter().chain(others).take(MOST_COLUMNS);
        let heading = Line::new("Rows that would go", Ink::Title).with("  the first of each kind stays", Ink::Faint);
        let excerpt = Excerpt::new(heading, fields(data, columns, &first_dropped(data, kept), progress)?);
        let outcome = Line::new(format!("drops {}", counted(count, "row")), Ink::Warning)
            .with(format!(", keeps {}", kept.rows()), Ink::Plain);
        Ok(Proposal { name, outcome, statement: Some(statement), excerpts: vec![excerpt.out_of(count)] })
    };
    let by_column = vec![Expr::name(column).into(), Arg::named(".keep_all", Node::Logical(true).into())];
    let list = vec![
        propose("the same in every column".into(), Vec::new())?,
        propose(format!("the same {column}"), by_column)?,
    ];
    Ok(Proposals::new(list, None))
}

/// The positions in `data` of the first rows that `kept`, which has the others in their order, lacks.
fn first_dropped(data: &Dataset, kept: &Dataset) -> Rows {
    let mut kept = kept.source_rows.iter().peekable();
    (0..data.rows()).filter(|&row| kept.next_if_eq(&data.source_rows.get(row)).is_none()).take(MOST_ROWS).collect()
}

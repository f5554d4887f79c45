//! The columns that the model menu offers as the values of its options.

use crate::data::Type;
use crate::lang::Expr;
use crate::tui::draft::Role;
use crate::tui::draft::terms::one_sided;
use crate::tui::state::State;

/// The columns of these types, but for the response.
pub fn columns(state: &State, suits: fn(Type) -> bool) -> Vec<Expr> {
    let response = state.session.roles().response().and_then(|response| response.names().first().copied());
    let columns = state.data().into_iter().flat_map(|data| &data.columns);
    let suitable = columns.filter(|column| suits(column.kind()) && Some(column.name()) != response);
    suitable.map(|column| Expr::name(column.name())).collect()
}

pub fn numbers(state: &State) -> Vec<Expr> {
    columns(state, |kind| kind == Type::Number)
}

/// `~ site` for each column that has levels, the marked ones first.
pub fn dispersions(state: &State) -> Vec<Expr> {
    let roles = state.session.roles();
    let mut offers = Vec::new();
    for column in state.data().into_iter().flat_map(|data| &data.columns) {
        let role = roles.role(column.name());
        let name = Expr::name(column.name());
        let is_coded = role == Some(Role::Group) || roles.coded_levels(column.name()).is_some();
        let term = match role {
            Some(Role::Response) => continue,
            _ if column.kind().has_labels() => name,
            _ if is_coded => Expr::call("factor", [name]),
            Some(_) => roles.written(column.name()),
            None => continue,
        };
        offers.push((role.is_none(), one_sided(term)));
    }
    offers.sort_by_key(|(is_unmarked, _)| *is_unmarked);
    offers.into_iter().map(|(_, terms)| terms).collect()
}

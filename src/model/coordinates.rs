//! Where the rows of a dataset lie.

use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::{Result, counted, listing};
use crate::geo::{Site, bounding_box, duplicates};
use crate::lang::{Expr, Node, Op};
use crate::report::Note;
use crate::{bail, error};

/// East and north; or one alone, along a transect.
#[derive(Clone, Debug, PartialEq)]
pub struct Coordinates(pub Vec<Expr>);

impl Coordinates {
    /// From `~ x + y` or `c(x, y)`.
    pub fn new(written: &Expr, scope: &Scope) -> Result<Coordinates> {
        let right = written.as_formula().map_or(written, |(_, right)| right);
        let parts = if let Node::Binary(Op::Add, ..) = right.node { right.children() } else { right.items() };
        if !(1..=2).contains(&parts.len()) || matches!(parts[0].node, Node::Binary(Op::Add, ..)) {
            return Err(error!("coordinates are two columns").hint("write coords = ~ x + y").at(written.span));
        }
        parts.iter().try_for_each(|part| scope.numbers(part).map(drop))?;
        Ok(Coordinates(parts.into_iter().map(|part| scope.respell(part).detached()).collect()))
    }

    pub fn to_expr(&self) -> Expr {
        Node::Unary(
            Op::Tilde,
            self.0.iter().cloned().reduce(|a, b| Expr::binary(Op::Add, a, b)).unwrap_or(Expr::number(1.0)).into(),
        )
        .into()
    }

    pub fn names(&self) -> [String; 2] {
        [0, 1].map(|axis| {
            self.0.get(axis).map_or(String::new(), |expr| expr.as_name().map_or(expr.to_string(), String::from))
        })
    }

    /// Which of the two runs from one row of a field to the next: the first, unless their names say otherwise.
    pub fn row_axis(&self) -> usize {
        let [first, second] = self.names().map(|name| name.to_lowercase());
        let says = |name: &str, letter: &str, words: &[&str]| {
            name == letter || words.iter().any(|word| name.starts_with(word))
        };
        usize::from(says(&first, "x", &["col", "lon", "east"]) || says(&second, "y", &["row", "lat", "north"]))
    }

    /// Of these rows of the scope's dataset; NaN where missing.
    pub fn sites(&self, rows: &Rows, scope: &Scope) -> Result<Vec<Site>> {
        let mut sites = vec![[0.0; 2]; rows.len()];
        for (axis, expr) in self.0.iter().enumerate() {
            let values = scope.number_column(expr)?;
            scope.require_finite(expr, &values, rows)?;
            sites.iter_mut().zip(rows.iter()).for_each(|(site, row)| site[axis] = values[row]);
        }
        Ok(sites)
    }

    /// Fails unless the sites differ, and says so if they lie along one axis.
    pub fn require_spread(&self, sites: &[Site]) -> Result<Option<Note>> {
        let ([low, high], names) = (bounding_box(sites), self.names());
        match [0, 1].map(|axis| high[axis] > low[axis]) {
            _ if sites.len() < 3 => {
                bail!("only {} with coordinates: too few for a spatial analysis", counted(sites.len(), "row"))
            }
            [false, false] => {
                bail!("the coordinates {} are constant: every row lies in one place", listing(&self.0, 2))
            }
            varies => Ok((0..self.0.len()).find(|&axis| !varies[axis]).map(|axis| {
                Note::warning(
                    "constant_coordinate",
                    format!("{} is constant, so the rows lie along a line", names[axis]),
                )
            })),
        }
    }
}

/// Sites that coincide are repeated measurements if there is a nugget, and else an error. `row` numbers a site.
pub fn repeated_sites(sites: &[Site], has_nugget: bool, row: impl Fn(usize) -> usize) -> Result<Option<Note>> {
    let sets = duplicates(sites);
    let rows = listing(
        sets.iter().map(|set| set.iter().take(4).map(|&site| row(site).to_string()).collect::<Vec<_>>().join(" and ")),
        3,
    );
    match (sets.len(), has_nugget) {
        (0, _) => Ok(None),
        (_, false) => Err(error!("some rows share a location ({rows}), which a model without a nugget cannot allow")
            .hint("add a nugget, or average them")),
        (count, true) => Ok(Some(Note::info(
            "duplicate_locations",
            format!(
                "rows at the same location are taken as repeated measurements: {} (rows {rows})",
                counted(count, "location")
            ),
        ))),
    }
}

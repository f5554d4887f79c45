//! Where the rows of a dataset lie.

use crate::data::Rows;
use crate::data::eval::Scope;
use crate::error::{Result, counted, listing};
use crate::geo::{Geometry, Site, bounding_box, duplicates, is_lattice, is_on_earth};
use crate::lang::{Expr, Node, Op};
use crate::report::Note;
use crate::{bail, error};

const LONGITUDE: &[&str] = &["lon", "long", "lng", "longitude", "longitud"];
const LATITUDE: &[&str] = &["lat", "latitude", "latitud"];

/// The coordinates of the rows: east and north, or one alone along a transect.
#[derive(Clone, Debug, PartialEq)]
pub struct Coordinates {
    pub axes: Vec<Expr>,
    pub geometry: Geometry,
    /// The argument `lonlat`. If it was left out, the geometry was inferred from the names and the values.
    pub lonlat: Option<bool>,
}

/// Whether a column's name has one of `words` in it, as `gps_lat` and `decimalLatitude` do.
fn is_named(axis: &Expr, words: &[&str]) -> bool {
    let mut spaced = String::new();
    for letter in axis.as_name().unwrap_or_default().chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
}

impl Coordinates {
    pub fn planar(axes: Vec<Expr>) -> Coordinates {
        Coordinates { axes, geometry: Geometry::Plane, lonlat: None }
    }

    /// Reads coordinates that are written as `~ x + y` or `c(x, y)`.
    pub fn new(written: &Expr, lonlat: Option<bool>, scope: &Scope) -> Result<Coordinates> {
        let right = written.as_formula().map_or(written, |(_, right)| right);
        let parts = if let Node::Binary(Op::Add, ..) = right.node { right.children() } else { right.items() };
        if !(1..=2).contains(&parts.len()) || matches!(parts[0].node, Node::Binary(Op::Add, ..)) {
            return Err(error!("coordinates are two columns").hint("write coords = ~ x + y").at(written.span));
        }
        parts.iter().try_for_each(|part| scope.numbers(part).map(drop))?;
        let axes = parts.into_iter().map(|part| scope.respell(part).detached()).collect();
        let planar = Coordinates { lonlat, ..Coordinates::planar(axes) };
        match lonlat {
            Some(true) if planar.axes.len() < 2 => {
                Err(error!("longitude and latitude are two columns").at(written.span))
            }
            Some(true) => Ok(planar.on_earth()),
            None if planar.look_like_degrees(scope)? => Ok(planar.on_earth()),
            _ => Ok(planar),
        }
    }

    /// The coordinates as degrees, with longitude first whichever way the names were written.
    fn on_earth(&self) -> Coordinates {
        let mut axes = self.axes.clone();
        let says_east = |axis: &Expr| is_named(axis, LONGITUDE) || is_named(axis, &["x", "east", "easting"]);
        let says_north = |axis: &Expr| is_named(axis, LATITUDE) || is_named(axis, &["y", "north", "northing"]);
        if says_north(&axes[0]) && !says_east(&axes[0]) || says_east(&axes[1]) && !says_north(&axes[1]) {
            axes.reverse();
        }
        Coordinates { axes, geometry: Geometry::Earth, ..*self }
    }

    /// Whether the names say longitude and latitude, and the values bear them out. Trials often give those names to the
    /// rows and columns of their plots. A doubtful case is taken as planar, with a warning.
    fn look_like_degrees(&self, scope: &Scope) -> Result<bool> {
        let ordered = if self.axes.len() == 2 { self.on_earth().axes } else { return Ok(false) };
        if !is_named(&ordered[0], LONGITUDE) || !is_named(&ordered[1], LATITUDE) {
            return Ok(false);
        }
        let (east, north) = (scope.number_column(&ordered[0])?, scope.number_column(&ordered[1])?);
        let placed = (0..east.len()).filter(|&row| (east[row] + north[row]).is_finite());
        let (inside, outside): (Vec<usize>, Vec<usize>) = placed.partition(|&row| is_on_earth([east[row], north[row]]));
        if inside.len() <= outside.len() {
            return Ok(false);
        }
        let sites: Vec<Site> = inside.iter().map(|&row| [east[row], north[row]]).collect();
        let [low, high] = bounding_box(&sites);
        let starts_at_corner = (0..2).all(|axis| (0.0..=high[axis] - low[axis]).contains(&low[axis]));
        let doubt = match (is_lattice(&sites), outside.first()) {
            (false, None) => return Ok(true),
            (true, _) if starts_at_corner => return Ok(false),
            (true, _) => "they form a lattice, as plots do; if they are degrees, add lonlat = TRUE".into(),
            (false, Some(&row)) => {
                format!(
                    "row {} is out of range ({}, {}); if they are degrees, correct it",
                    scope.row_number(row),
                    east[row],
                    north[row]
                )
            }
        };
        let message = format!("{} and {} are taken as distances in a plane, since {doubt}", ordered[0], ordered[1]);
        scope.note(Note::warning("not_lonlat", message));
        Ok(false)
    }

    /// The geometry that a variogram model fitted on these coordinates imposes wherever it is used.
    pub fn settled_geometry(&self) -> Option<Geometry> {
        (self.geometry == Geometry::Earth || self.lonlat.is_some()).then_some(self.geometry)
    }

    pub fn lonlat_note(&self) -> Option<Note> {
        let [east, north] = self.names();
        let message = format!("{east} and {north} are taken as degrees, so distances and ranges are in km");
        (self.geometry == Geometry::Earth).then(|| Note::info("lonlat", message))
    }

    pub fn to_expr(&self) -> Expr {
        Node::Unary(
            Op::Tilde,
            self.axes.iter().cloned().reduce(|a, b| Expr::binary(Op::Add, a, b)).unwrap_or(Expr::number(1.0)).into(),
        )
        .into()
    }

    pub fn names(&self) -> [String; 2] {
        [0, 1].map(|axis| {
            self.axes.get(axis).map_or(String::new(), |expr| expr.as_name().map_or(expr.to_string(), String::from))
        })
    }

    /// The axis that runs from one row of a field to the next: the first, unless the names say otherwise.
    pub fn row_axis(&self) -> usize {
        let [first, second] = self.names().map(|name| name.to_lowercase());
        let says = |name: &str, letter: &str, words: &[&str]| {
            name == letter || words.iter().any(|word| name.starts_with(word))
        };
        usize::from(
            self.geometry == Geometry::Earth
                || says(&first, "x", &["col", "lon", "east"])
                || says(&second, "y", &["row", "lat", "north"]),
        )
    }

    /// The coordinates with any statistics of the scope's dataset made constants, so that new rows fall on the same
    /// map.
    pub fn frozen(&self, scope: &Scope) -> Result<Coordinates> {
        let axes = self.axes.iter().map(|axis| Ok(scope.freeze(axis)?.detached())).collect::<Result<_>>()?;
        Ok(Coordinates { axes, ..*self })
    }

    /// The site of each of these rows of the scope's dataset; NaN where a coordinate is missing.
    pub fn sites(&self, rows: &Rows, scope: &Scope) -> Result<Vec<Site>> {
        let mut sites = vec![[0.0; 2]; rows.len()];
        for (axis, expr) in self.axes.iter().enumerate() {
            let values = scope.number_column(expr)?;
            scope.require_finite(expr, &values, rows)?;
            sites.iter_mut().zip(rows.iter()).for_each(|(site, row)| site[axis] = values[row]);
        }
        let is_astray =
            |site: &Site| self.geometry == Geometry::Earth && !(site[0] + site[1]).is_nan() && !is_on_earth(*site);
        if let Some(index) = sites.iter().position(is_astray) {
            let [east, north] = sites[index];
            let row = scope.row_number(rows.get(index));
            return Err(error!("row {row} lies at longitude {east} and latitude {north}, which is out of range")
                .hint("with lonlat, or a variogram model that was fitted with it, coords = ~ longitude + latitude are degrees"));
        }
        Ok(sites)
    }

    /// Fails unless the sites differ, and says if they are degrees, or lie along one axis.
    pub fn require_spread(&self, sites: &[Site]) -> Result<Vec<Note>> {
        let [low, high] = bounding_box(sites);
        let names = self.names();
        match [0, 1].map(|axis| high[axis] > low[axis]) {
            _ if sites.len() < 3 => {
                bail!("only {} with coordinates: too few for a spatial analysis", counted(sites.len(), "row"))
            }
            [false, false] => {
                bail!("the coordinates {} are constant: every row lies in one place", listing(&self.axes, 2))
            }
            varies => Ok((0..self.axes.len())
                .find(|&axis| !varies[axis])
                .map(|axis| {
                    Note::warning(
                        "constant_coordinate",
                        format!("{} is constant, so the rows lie along a line", names[axis]),
                    )
                })
                .into_iter()
                .chain(self.lonlat_note())
                .collect()),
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

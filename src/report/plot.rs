//! Plots as data: marks in the units of the data, with no thought of cells or pixels.

use std::sync::Arc;

pub type Series = Arc<Vec<f64>>;

/// One plot, or several that are laid out in a grid.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub plots: Vec<Plot>,
}

#[derive(Clone, Debug, Default)]
pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Marks with a missing or infinite coordinate are skipped.
    pub layers: Vec<Layer>,
    /// The figure's plots are the cells of a square matrix, row by row, with shared axes along its edges.
    pub in_matrix: bool,
    /// A unit is as long on one axis as on the other.
    pub is_map: bool,
    /// For a map whose units differ, as degrees do: the length of a unit across, over that of a unit up.
    pub aspect: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub label: String,
    /// Without limits, the axis spans the layers, apart from guides.
    pub limits: Option<(f64, f64)>,
    pub ticks: Ticks,
    /// Whether the axis is logarithmic. The marks and the limits stay in the units of the data.
    pub is_log: bool,
    /// Whether a logarithmic x axis has a place for 0, before a break, as doses need.
    pub places_zero: bool,
}

/// Where values stand along a log axis.
#[derive(Clone, Copy, Debug)]
pub struct LogScale {
    /// The logarithm that stands at the place 0.
    pub origin: f64,
    /// The place of zero, if it has one, and that of the least positive value.
    pub zero: Option<[f64; 2]>,
}

impl LogScale {
    /// NaN for a value that has no place.
    pub fn place(self, value: f64) -> f64 {
        match self.zero {
            _ if value > 0.0 => value.log10() - self.origin,
            Some([zero, _]) if value == 0.0 => zero,
            _ => f64::NAN,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Ticks {
    #[default]
    Round,
    /// Whole numbers only, as for row numbers.
    Whole,
    /// Days since 1970-01-01.
    Dates,
    /// Categories, which stand at 0, 1, 2, ...
    Named(Vec<String>),
    /// The ticks of a log axis whose marks a renderer has moved to their places. A plot asks by [`Axis::is_log`].
    Powers(LogScale),
}

impl Ticks {
    /// Where a value of the data stands among the marks.
    pub fn place(&self, value: f64) -> f64 {
        if let Ticks::Powers(scale) = self { scale.place(value) } else { value }
    }
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub mark: Mark,
    pub role: Role,
    /// The layer's name in the legend. A layer of no points is a remark there, with no symbol.
    pub legend: Option<String>,
}

/// What a layer is for, which decides its colour and its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// A fitted curve, its band, or a smooth.
    Fit,
    /// A reference such as the zero line or a contour. A guide does not widen the axes.
    Guide,
    /// One of several groups or models, told apart by symbol as well as by colour.
    Series(usize),
}

#[derive(Clone, Debug)]
pub enum Mark {
    Points(Points),
    /// Vertical lines from zero to each point.
    Stems(Points),
    /// A curve, broken at missing values.
    Line {
        x: Vec<f64>,
        y: Vec<f64>,
    },
    Band {
        x: Vec<f64>,
        low: Vec<f64>,
        high: Vec<f64>,
    },
    /// A vertical interval around an estimate at each `x`.
    Intervals {
        x: Vec<f64>,
        y: Vec<f64>,
        low: Vec<f64>,
        high: Vec<f64>,
    },
    /// Bars that stand on zero, each between two neighbouring `breaks`.
    Bars {
        breaks: Vec<f64>,
        heights: Vec<f64>,
    },
    /// Horizontal bars from zero, of these lengths, at y = 0, 1, 2, ...
    HorizontalBars(Vec<f64>),
    /// Horizontal boxes at y = 0, 1, 2, ...: the end of a whisker, a hinge, the median, a hinge, the end of a whisker.
    Boxes(Vec<[f64; 5]>),
    Tiles(Tiles),
    Horizontal(f64),
    Vertical(f64),
}

#[derive(Clone, Debug, Default)]
pub struct Points {
    pub x: Series,
    pub y: Series,
    /// The 1-based data row of each point; empty if the points are not rows.
    pub rows: Arc<Vec<u32>>,
    /// Indices of the most extreme points, in falling order. The first `named` get their row written beside them.
    pub extremes: Vec<usize>,
    pub named: usize,
    /// `rows` holds how many pairs or cases each point stands for, not its row.
    pub are_counts: bool,
}

/// Values in their places, each shown by a colour or a shade that a legend explains.
#[derive(Clone, Debug, Default)]
pub struct Tiles {
    pub x: Series,
    pub y: Series,
    pub values: Series,
    /// The width and height of each tile, if the tiles are cells of a grid; else they are scattered points.
    pub size: Option<[f64; 2]>,
    /// Where cells meet along each axis, in order. With none, each cell has `size` and is centred on its place.
    pub edges: [Vec<f64>; 2],
    /// The 1-based data row of each tile; empty if the tiles are not rows.
    pub rows: Arc<Vec<u32>>,
    /// The values fall on both sides of zero, which is the middle of the scale.
    pub is_signed: bool,
    /// Text for each cell of a grid, or none. The values then only tell the texts apart, and need no legend.
    pub labels: Vec<String>,
}

impl Tiles {
    /// Where the cell at a place starts and ends, along each axis.
    pub fn bounds(&self, place: [f64; 2]) -> [[f64; 2]; 2] {
        [0, 1].map(|axis| {
            let edges = &self.edges[axis];
            let half = self.size.unwrap_or_default()[axis] / 2.0;
            match edges.partition_point(|&edge| edge <= place[axis]) {
                next if (1..edges.len()).contains(&next) => [edges[next - 1], edges[next]],
                _ => [place[axis] - half, place[axis] + half],
            }
        })
    }
}

impl Plot {
    pub fn new(title: impl Into<String>, x_label: impl Into<String>, y_label: impl Into<String>) -> Plot {
        let axis = |label| Axis { label, ..Axis::default() };
        Plot { title: title.into(), x: axis(x_label.into()), y: axis(y_label.into()), ..Plot::default() }
    }

    pub fn layer(mut self, role: Role, mark: Mark) -> Plot {
        self.layers.push(Layer { mark, role, legend: None });
        self
    }

    pub fn tiles(&self) -> Option<&Tiles> {
        self.layers.iter().find_map(|layer| if let Mark::Tiles(tiles) = &layer.mark { Some(tiles) } else { None })
    }

    /// Names the last layer in the legend.
    pub fn legend(mut self, name: impl Into<String>) -> Plot {
        if let Some(layer) = self.layers.last_mut() {
            layer.legend = Some(name.into());
        }
        self
    }
}

impl Figure {
    /// How many rows and columns the figure has, if it is a matrix.
    pub fn matrix_side(&self) -> Option<usize> {
        self.plots.first().filter(|plot| plot.in_matrix).map(|_| self.plots.len().isqrt())
    }
}

impl From<Plot> for Figure {
    fn from(plot: Plot) -> Figure {
        Figure { plots: vec![plot] }
    }
}

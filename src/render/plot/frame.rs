//! What surrounds the data: the title, the axes and the legend. These parts share lines as the plot gets lower.

use super::canvas::Window;
use super::powers::BREAK;
use super::scale::{Bars, Extent, Scale, Spacing, Tick};
use super::{proportions, symbols, tiles};
use crate::render::{Charset, Ink, Line};
use crate::report::plot::{Layer, Mark, Plot, Role, Ticks};

// The least heights at which each part appears, or gets a line of its own.
const HEIGHT_FOR_AXIS: usize = 3;
const HEIGHT_FOR_LABELS: usize = 6;
const HEIGHT_FOR_LONG_TITLE: usize = 10;
const HEIGHT_FOR_TICK_LINE: usize = 12;
const HEIGHT_FOR_TITLE_LINE: usize = 15;
const HEIGHT_FOR_ROOMY_MAP: usize = 26;
const WIDTH_FOR_AXIS: usize = 8;
const GAP: usize = 3;

pub struct Frame {
    window: Window,
    above: Vec<Line>,
    /// The y axis, a line for each row of the data.
    beside: Vec<Line>,
    /// The legend of a map, a line for each row of the data.
    after: Vec<Line>,
    below: Vec<Line>,
}

impl Frame {
    pub fn new(plot: &Plot, width: usize, height: usize, charset: Charset) -> Frame {
        let has_axes = height >= HEIGHT_FOR_AXIS && width >= WIDTH_FOR_AXIS;
        // A row of a map is worth two columns too, so its captions keep close for longer.
        let felt_height =
            if plot.is_map && height < HEIGHT_FOR_ROOMY_MAP { height.min(HEIGHT_FOR_TICK_LINE - 1) } else { height };
        let mut captions = Captions::new(plot, width, if has_axes { felt_height } else { 0 }, charset);
        let axis_lines = if has_axes { 1 + usize::from(felt_height >= HEIGHT_FOR_TICK_LINE) } else { 0 };
        let rows =
            height - captions.above.len() - usize::from(captions.x_label.is_some()) - captions.below.len() - axis_lines;
        if plot.is_map && has_axes {
            return Frame::of_map(plot, captions, (width, rows), axis_lines, charset);
        }
        let (across, up) = Extent::of(plot);

        let least = if rows < 5 { |_| 1 } else { |_| 2 };
        let (bars_across, bars_up) = Bars::of(plot);
        let (y, ticks) = match &plot.y.ticks {
            Ticks::Named(names) if names.len() > rows && rows > 1 => Scale::shortlist(names, rows),
            _ => Scale::fit(&plot.y, up, rows, Spacing { ideal: (rows as f64).sqrt(), least, bars: bars_up }),
        };
        let named = matches!(plot.y.ticks, Ticks::Named(_));
        let beside = if has_axes { y_axis(&ticks, named, rows, width, charset) } else { vec![Line::default(); rows] };

        let margin = beside[0].width();
        let columns = width - margin;
        let spacing = Spacing { ideal: 1.4 * (columns as f64).sqrt(), least: |length| length + GAP, bars: bars_across };
        let (x, ticks) = Scale::fit(&plot.x, across, columns, spacing);
        let axis = XAxis { ticks, named: matches!(plot.x.ticks, Ticks::Named(_)), margin, width, charset };
        let below = captions.under(&axis, axis_lines, width);
        Frame { window: Window { x, y }, above: captions.above, beside, after: Vec::new(), below }
    }

    /// A map's frame, which takes only the rows and columns that true proportions fill.
    fn of_map(
        plot: &Plot,
        mut captions: Captions,
        (width, rows): (usize, usize),
        axis_lines: usize,
        charset: Charset,
    ) -> Frame {
        const WIDTH_FOR_LEGEND: usize = 20;
        let extents = Extent::of_map(plot);
        let has_legend = width >= WIDTH_FOR_LEGEND;
        // The margins and the ticks depend on each other. The margins only grow, so the loop ends.
        let mut margins = 0;
        loop {
            let room = (width.saturating_sub(margins).max(1), rows);
            let [(x, ticks), (y, up)] = proportions::scales(plot, extents, room);
            let beside = y_axis(&up, false, y.places, width, charset);
            let after = plot.tiles().filter(|_| has_legend).map(|own| tiles::legend(own, y.places, charset));
            let after = after.filter(|lines| lines.iter().all(|line| 2 * line.width() < width)).unwrap_or_default();
            let margin = beside[0].width();
            let needed = margin + after.iter().map(Line::width).max().unwrap_or(0);
            if needed <= margins {
                let axis = XAxis { ticks, named: false, margin, width: margin + x.places, charset };
                let below = captions.under(&axis, axis_lines, width);
                return Frame { window: Window { x, y }, above: captions.above, beside, after, below };
            }
            margins = needed;
        }
    }

    pub fn window(&self) -> Window {
        self.window
    }

    /// The column and row at which the data starts.
    pub fn corner(&self) -> (usize, usize) {
        (self.beside[0].width(), self.above.len())
    }

    pub fn around(self, data: Vec<Line>) -> Vec<Line> {
        let after = self.after.into_iter().chain(std::iter::repeat(Line::default()));
        let middle =
            self.beside.into_iter().zip(data).zip(after).map(|((axis, row), legend)| axis.then(row).then(legend));
        self.above.into_iter().chain(middle).chain(self.below).map(Line::trim_end).collect()
    }
}

/// The title, the labels of the axes and the legend.
#[derive(Default)]
struct Captions {
    above: Vec<Line>,
    /// The legend, if it shares this line, and the label.
    x_label: Option<(Line, Line)>,
    below: Vec<Line>,
}

impl Captions {
    fn new(plot: &Plot, width: usize, height: usize, charset: Charset) -> Captions {
        const SHORTEST_LABEL: usize = 8;
        let mut captions = Captions::default();
        if height < HEIGHT_FOR_LABELS {
            return captions;
        }
        let line = |text: &str, ink| Line::new(text, ink).clip(width, charset);
        let title = line(&plot.title, Ink::Title);
        let x_label = line(&plot.x.label, Ink::Label);
        let mut y_label = line(if plot.y.label == plot.title { "" } else { &plot.y.label }, Ink::Label);
        let entries = legend(&plot.layers, charset).into_iter().map(|entry| entry.clip(width, charset));
        let mut legend = Line::pack(entries, GAP, width);
        let mut legend_beside = |label: &Line| match legend.as_slice() {
            [only] if label.width() + GAP + only.width() <= width => legend.remove(0),
            _ => Line::default(),
        };
        let is_tight = y_label.width() + GAP + title.width() > width;
        if height >= if is_tight { HEIGHT_FOR_LONG_TITLE } else { HEIGHT_FOR_TITLE_LINE } || y_label.is_empty() {
            captions.above.push(title);
            y_label = spread(y_label.clone(), legend_beside(&y_label), width);
        } else {
            y_label = y_label.clip(width.saturating_sub(title.width() + GAP).max(SHORTEST_LABEL).min(width), charset);
            let start = (y_label.width() + GAP).min(width);
            let title = title.clip(width - start, charset);
            // A map may not fill the width.
            let middle = if plot.is_map { 0 } else { (width - title.width()) / 2 };
            y_label = y_label.pad(middle.max(start)).then(title);
        }
        captions.above.push(y_label);
        captions.above.retain(|line| !line.is_empty());
        captions.x_label = (!x_label.is_empty()).then(|| (legend_beside(&x_label), x_label));
        let most = height / HEIGHT_FOR_LABELS;
        if legend.len() > most {
            legend.truncate(most);
            let last = legend.pop().map(|last| last.with(" ", Ink::Plain).with(charset.ellipsis(), Ink::Faint));
            legend.extend(last.map(|last| last.clip(width, charset)));
        }
        Captions { below: legend, ..captions }
    }

    /// The x axis in so many `lines`, and the captions below it.
    fn under(&mut self, axis: &XAxis, lines: usize, width: usize) -> Vec<Line> {
        let mut below = match lines {
            0 => Vec::new(),
            1 => vec![axis.through_labels()],
            _ => axis.over_labels(),
        };
        below.extend(self.x_label.take().map(|(legend, label)| {
            let centred = axis.margin + (axis.width - axis.margin).saturating_sub(label.width()) / 2;
            let start = if legend.is_empty() { centred.min(width - label.width()) } else { width - label.width() };
            legend.pad(start).then(label)
        }));
        below.append(&mut self.below);
        below
    }
}

fn spread(left: Line, right: Line, width: usize) -> Line {
    if right.is_empty() { left } else { left.pad(width - right.width()).then(right) }
}

/// A sample and a name for each layer that has one. The sample of a series shows both its points and its curve.
fn legend(layers: &[Layer], charset: Charset) -> Vec<Line> {
    let entry = |named: &Layer| {
        let name = Line::new(" ", Ink::Plain).with(named.legend.as_ref()?, Ink::Plain);
        let is_kin = |layer: &&Layer| {
            let is_drawn = matches!(layer.mark, Mark::Points(_) | Mark::Line { .. });
            matches!(layer.role, Role::Series(_)) && layer.role == named.role && layer.legend.is_none() && is_drawn
        };
        let mut samples: Vec<Line> = layers.iter().filter(is_kin).map(|layer| sample(layer, layers, charset)).collect();
        samples.insert(0, sample(named, layers, charset));
        samples.dedup();
        Some(samples.into_iter().fold(Line::default(), Line::then).then(name))
    };
    layers.iter().filter_map(entry).collect()
}

fn sample(layer: &Layer, layers: &[Layer], charset: Charset) -> Line {
    let role = layer.role;
    let ink = symbols::ink(layer.role);
    let (horizontal, vertical) = symbols::rules(role, charset);
    let text = match &layer.mark {
        Mark::Band { .. } => return Line::new(charset.pick("⠌⠌", ".."), symbols::band_ink(role)),
        Mark::Bars { .. } | Mark::HorizontalBars(_) | Mark::Boxes(_) | Mark::Tiles(_) => charset.pick("█", "#").into(),
        Mark::Points(points) if points.x.is_empty() => String::new(),
        Mark::Points(_) => symbols::point(role, 1, charset).into(),
        Mark::Intervals { .. } => symbols::estimate(role, charset).into(),
        Mark::Line { .. } if role == Role::Guide => charset.pick("⠂⠂", "..").into(),
        Mark::Line { .. } if let Some(tag) = symbols::tag(layer, layers) => format!("{horizontal}{tag}{horizontal}"),
        Mark::Line { .. } | Mark::Horizontal(_) => format!("{horizontal}{horizontal}"),
        Mark::Vertical(_) | Mark::Stems(_) => vertical.into(),
    };
    Line::new(text, ink)
}

/// Names are shortened to leave room for the data. Numbers cannot be, so they are left out instead.
fn y_axis(ticks: &[Tick], named: bool, rows: usize, width: usize, charset: Charset) -> Vec<Line> {
    let label =
        |tick: &Tick| Line::new(&tick.label, Ink::Label).clip(if named { width / 3 } else { usize::MAX }, charset);
    let mut labels = vec![None; rows];
    ticks
        .iter()
        .filter(|tick| !tick.label.is_empty())
        .for_each(|tick| labels[rows - 1 - tick.place] = Some(label(tick)));
    let mut widest = labels.iter().flatten().map(Line::width).max().unwrap_or(0);
    if widest > width / 2 {
        (labels, widest) = (vec![None; rows], 0);
    }
    let line = |label: Option<Line>| match label {
        Some(label) => label.align_right(widest).with(charset.pick(" ┤", " +"), Ink::Faint),
        None => Line::blank(widest + 1).with(charset.pick("│", "|"), Ink::Faint),
    };
    labels.into_iter().map(line).collect()
}

struct XAxis {
    ticks: Vec<Tick>,
    named: bool,
    /// The columns to the left of the data.
    margin: usize,
    width: usize,
    charset: Charset,
}

impl XAxis {
    /// The axis with its ticks, and their labels on a second line.
    fn over_labels(&self) -> Vec<Line> {
        let mut axis = self.corner();
        let mut labels = Line::default();
        let (breaks, ticks): (Vec<Tick>, Vec<Tick>) =
            self.ticks.iter().cloned().partition(|tick| !self.named && tick.label == BREAK);
        for (column, start, label) in (XAxis { ticks, ..*self }).labels(0, 1) {
            axis = self.rule_to(axis, column).with(self.charset.pick("┬", "+"), Ink::Faint);
            labels = labels.pad(start).then(label);
        }
        let broken = |axis: Line, tick: &Tick| axis.overwrite(self.margin + tick.place, Line::new(BREAK, Ink::Faint));
        let breaks = breaks.iter().filter(|tick| self.margin + tick.place + BREAK.len() <= self.width);
        vec![breaks.fold(self.rule_to(axis, self.width), broken), labels]
    }

    /// The axis with the labels set into it.
    fn through_labels(&self) -> Line {
        let mut axis = self.corner();
        for (_, start, label) in self.labels(self.margin, 2) {
            axis = self.rule_to(axis, start - 1).pad(start).then(label);
            axis.append(Line::blank(usize::from(axis.width() < self.width)));
        }
        self.rule_to(axis, self.width)
    }

    fn corner(&self) -> Line {
        Line::blank(self.margin - 1).with(self.charset.pick("└", "+"), Ink::Faint)
    }

    fn rule_to(&self, axis: Line, column: usize) -> Line {
        let rule = self.charset.pick("─", "-").repeat(column.saturating_sub(axis.width()));
        axis.with(rule, Ink::Faint)
    }

    /// The labels that fit from column `first` on, `gap` apart: the column of each one's tick, its start, and itself.
    fn labels(&self, first: usize, gap: usize) -> Vec<(usize, usize, Line)> {
        const SHORTEST_NAME: usize = 5;
        let apart = ((self.width - self.margin) / self.ticks.len().max(1)).saturating_sub(gap);
        let longest = if self.named { apart.max(SHORTEST_NAME) } else { usize::MAX };
        let mut placed = Vec::new();
        let mut free = first;
        for tick in &self.ticks {
            let label = Line::new(&tick.label, Ink::Label).clip(longest, self.charset);
            let column = self.margin + tick.place;
            let length = label.width().max(1);
            let Some(last_start) = self.width.checked_sub(length) else { continue };
            // A number is centred without its sign.
            let before = (length - 1 + usize::from(tick.label.starts_with('-'))) / 2;
            let start = column.saturating_sub(before).max(first).min(last_start);
            if start >= free {
                free = start + length + gap;
                placed.push((column, start, label));
            }
        }
        placed
    }
}

//! Writes SVG's elements, and knows the look of each role.

use unicode_width::UnicodeWidthStr;

use crate::render::html::escape;
use crate::render::{Charset, Ink, Line, visible};
use crate::report::plot::Role;

/// Pixels across and down.
pub type Point = (f64, f64);

#[derive(Clone, Copy, PartialEq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    pub const INK: Colour = Colour([0x22; 3]);
    pub const WHITE: Colour = Colour([0xff; 3]);
    pub const FRAME: Colour = Colour([0x99; 3]);
    pub const GRID: Colour = Colour([0xec; 3]);

    /// From the palette of Okabe and Ito, which stays distinct in every common form of colour blindness. Its yellow is
    /// left out, as too pale on white.
    pub fn of(role: Role) -> Colour {
        const PALETTE: [u32; 7] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x333333];
        let [_, rgb @ ..] = match role {
            Role::Data => PALETTE[0],
            Role::Fit => PALETTE[1],
            Role::Guide => 0x777777,
            Role::Series(index) => PALETTE[index % PALETTE.len()],
        }
        .to_be_bytes();
        Colour(rgb)
    }

    /// A `share` of the way to another colour.
    pub fn toward(self, other: Colour, share: f64) -> Colour {
        Colour([0, 1, 2].map(|at| (f64::from(self.0[at]) * (1.0 - share) + f64::from(other.0[at]) * share) as u8))
    }
}

impl std::fmt::Display for Colour {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0[0], self.0[1], self.0[2])
    }
}

/// How a line is drawn. Series differ in dashes as well as in colour.
#[derive(Clone, Copy)]
pub struct Stroke {
    pub colour: Colour,
    pub width: f64,
    dashes: &'static str,
}

impl Stroke {
    pub fn solid(colour: Colour, width: f64) -> Stroke {
        Stroke { colour, width, dashes: "" }
    }

    pub fn of(role: Role) -> Stroke {
        const DASHES: [&str; 5] = ["", "7 3", "2 2.5", "9 3 2 3", "13 4"];
        let colour = Colour::of(role);
        match role {
            Role::Guide => Stroke { colour, width: 1.0, dashes: "4 3" },
            Role::Series(index) => Stroke { colour, width: 1.8, dashes: DASHES[index % DASHES.len()] },
            Role::Data | Role::Fit => Stroke::solid(colour, 1.8),
        }
    }
}

/// How a text is set.
#[derive(Clone, Copy)]
pub struct Label {
    pub size: f64,
    pub colour: Colour,
    attributes: &'static str,
    anchor: &'static str,
}

impl Label {
    pub const TITLE: Label = Label { size: 13.5, attributes: " font-weight=\"bold\"", ..Label::AXIS };
    pub const AXIS: Label = Label { size: 12.5, colour: Colour::INK, attributes: "", anchor: "start" };
    pub const SMALL: Label = Label { size: 11.0, colour: Colour([0x44; 3]), ..Label::AXIS };

    pub fn centred(self) -> Label {
        Label { anchor: "middle", ..self }
    }

    pub fn flush_right(self) -> Label {
        Label { anchor: "end", ..self }
    }

    /// A little more than the average letter, since the font is the viewer's.
    fn letter(self) -> f64 {
        self.size * 0.57
    }

    pub fn width(self, text: &str) -> f64 {
        visible(text).width() as f64 * self.letter()
    }

    pub fn shorten(self, text: &str, room: f64) -> String {
        Line::new(text, Ink::Plain).clip((room / self.letter()).round() as usize, Charset::Unicode).to_string()
    }
}

/// The outline of a path.
#[derive(Default)]
pub struct Outline(String);

impl Outline {
    pub fn polygon(corners: impl IntoIterator<Item = Point>) -> Outline {
        Outline(Outline::default().through(corners).0 + "z")
    }

    pub fn rectangle((left, top): Point, (right, bottom): Point) -> Outline {
        Outline::polygon([(left, top), (right, top), (right, bottom), (left, bottom)])
    }

    /// Adds a line through these points, apart from any that is too near the one before to be seen.
    pub fn through(mut self, points: impl IntoIterator<Item = Point>) -> Outline {
        const UNSEEN: f64 = 0.4;
        let mut last: Option<Point> = None;
        for (x, y) in points {
            if last.is_none_or(|last| (x - last.0).abs() + (y - last.1).abs() > UNSEEN) {
                self.0 += &format!("{}{x:.1} {y:.1}", if last.is_some() { "L" } else { "M" });
                last = Some((x, y));
            }
        }
        self
    }

    /// Adds a rectangle, however small.
    pub fn block(&mut self, (left, top): Point, (right, bottom): Point) {
        self.0 += &format!("M{left:.1} {top:.1}H{right:.1}V{bottom:.1}H{left:.1}z");
    }

    /// Adds a line of next to no length, whose round ends make a dot in few bytes.
    pub fn dot(&mut self, (x, y): Point) {
        self.0 += &format!("M{x:.1} {y:.1}h.1");
    }
}

#[derive(Default)]
pub struct Pen(String);

impl Pen {
    pub fn finish(self) -> String {
        self.0
    }

    pub fn raw(&mut self, markup: &str) {
        self.0 += markup;
    }

    pub fn path(&mut self, outline: &Outline, attributes: &str) {
        if outline.0.starts_with('M') {
            self.0 += &format!("<path d=\"{}\" {attributes}/>\n", outline.0);
        }
    }

    pub fn stroke(&mut self, outline: &Outline, Stroke { colour, width, dashes }: Stroke) {
        let dashes = if dashes.is_empty() { String::new() } else { format!(" stroke-dasharray=\"{dashes}\"") };
        self.path(outline, &format!("fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\"{dashes}"));
    }

    pub fn line(&mut self, from: Point, to: Point, stroke: Stroke) {
        self.stroke(&Outline::default().through([from, to]), stroke);
    }

    pub fn fill(&mut self, outline: &Outline, colour: Colour, opacity: f64) {
        self.path(outline, &format!("fill=\"{colour}\" fill-opacity=\"{opacity}\""));
    }

    /// `y` is the middle of a digit's height.
    pub fn text(&mut self, x: f64, y: f64, text: &str, Label { size, colour, attributes, anchor }: Label) {
        const MIDDLE_TO_BASELINE: f64 = 0.36;
        if !text.is_empty() {
            self.0 += &format!(
                "<text x=\"{x:.1}\" y=\"{:.1}\" font-size=\"{size}\" fill=\"{colour}\" text-anchor=\"{anchor}\"{attributes}>{}</text>\n",
                y + MIDDLE_TO_BASELINE * size,
                escape(text)
            );
        }
    }

    /// Draws inside a group with these attributes.
    pub fn group(&mut self, attributes: &str, draw: impl FnOnce(&mut Pen)) {
        self.0 += &format!("<g {attributes}>\n");
        draw(self);
        self.0 += "</g>\n";
    }
}

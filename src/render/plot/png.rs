//! A figure as PNG: its SVG, painted with a font that is built in, so that it looks the same on every machine.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

use super::svg;
use crate::error;
use crate::error::Result;
use crate::progress::Progress;
use crate::report::plot::Figure;

/// Pixels to a unit of the SVG: about 300 to the inch.
const SHARPNESS: f32 = 3.0;
/// A large grid of plots is painted less sharply, to keep within this.
const MOST_PIXELS: f32 = 25e6;
const LEAST_BOLD_WEIGHT: u16 = 600;

pub fn draw(figure: &Figure, progress: &Progress) -> Result<Vec<u8>> {
    let resolvers = Resolvers { font: &BuiltInFont, ..Resolvers::default() };
    let tree = Tree::from_str(&svg::draw(figure, progress)?, &Options::default(), &resolvers)
        .map_err(|cause| error!("the figure cannot be painted: {cause}"))?;
    let width = tree.size().width();
    let height = tree.size().height();
    let zoom = SHARPNESS.min((MOST_PIXELS / (width * height)).sqrt());
    let mut pixels =
        Pixmap::new((zoom * width) as u32, (zoom * height) as u32).ok_or_else(|| error!("the figure has no size"))?;
    resvg::render(&tree, Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
    progress.check()?;
    pixels.encode_png().map_err(|cause| error!("the figure cannot be encoded: {cause}"))
}

/// DejaVu Sans Condensed, which is about as wide as the Helvetica that the SVG asks for. Face 1 is the bold one.
struct BuiltInFont;

impl FontResolver for BuiltInFont {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        Some(FontKey(u64::from(font.weight() >= LEAST_BOLD_WEIGHT)))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        let face = if key.0 == 1 { dejavu::sans_condensed::bold() } else { dejavu::sans_condensed::regular() };
        Some(FontData::new(face, 0))
    }
}

//! A chart as plain data.

use plotters::style::{Color, HSLColor, RGBColor};

use super::axis::Axis;

/// Panels stacked on one horizontal axis.
pub(crate) struct Figure {
    /// The file stem of the figure's SVG and PNG.
    pub(super) name: String,
    pub title: String,
    pub(super) x: Axis,
    pub(super) panels: Vec<Panel>,
}

/// Where a figure is shown: in its own file, on a wide page or on a phone. Only a file has the title drawn in; a page
/// shows it as a caption.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    File,
    Page,
    Phone,
}

pub(super) struct Panel {
    pub title: String,
    pub y: Axis,
    /// The height in points, without the heading.
    pub height: u32,
    pub series: Vec<Series>,
}

impl Panel {
    /// A panel whose y axis runs from zero to just above its highest point, with ticks at least `min_step` apart.
    pub fn from_zero(title: &str, unit: &str, min_step: f64, height: u32, series: Vec<Series>) -> Self {
        let highest = series.iter().flat_map(|series| &series.points).map(|point| point.1).fold(0.0, f64::max);
        Self { title: title.into(), y: Axis::up_to(highest, min_step, unit), height, series }
    }
}

pub(super) struct Series {
    /// The legend's text. An empty label keeps the series out of the legend.
    pub label: String,
    pub colour: RGBColor,
    pub mark: Mark,
    pub points: Vec<(f64, f64)>,
}

/// How a series is drawn.
#[derive(Clone, PartialEq)]
pub(super) enum Mark {
    Line,
    FaintLine,
    Area,
    /// The area between two lines. The points are those of the lower line and then, as many again, those of the upper.
    Ribbon,
    /// Like a ribbon, in a stronger colour, as one of several that are stacked.
    Layer,
    /// Vertical shading. Each point holds the start and the end of a range on the x axis.
    Band,
    Dot,
    SmallDot,
    /// Text above a point.
    Label(String),
    /// A unit square of a heatmap, with this text in it if there is room.
    HeatmapCell(String),
    /// A box of a diagram, around this text.
    Box(String),
    /// An arrow from the bottom of the box at the first point to the top of that at the second, with this text beside it.
    Arrow(String),
}

pub(super) const TEXT_COLOUR: RGBColor = RGBColor(34, 34, 34);
pub(super) const GREY: RGBColor = RGBColor(150, 150, 150);

/// A policy's colour, by its index in the comparison: Okabe and Ito's palette, then Paul Tol's, both made for
/// colour-blind readers. Black is left out, because its faint line looks like that of the starting replicas. Further
/// colours go round the hues by the golden angle, so that none repeats.
pub(super) fn colour(index: usize) -> RGBColor {
    const PALETTE: [u32; 12] = [
        0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x332288, 0x999933, 0x882255, 0x117733, 0x44aa99,
        0xaa4499,
    ];
    const GOLDEN_ANGLE_TURNS: f64 = 0.381_966;
    let (red, green, blue) = match PALETTE.get(index).map(|colour| colour.to_be_bytes()) {
        Some([_, red, green, blue]) => (red, green, blue),
        None => HSLColor(((index - PALETTE.len()) as f64 * GOLDEN_ANGLE_TURNS).fract(), 0.8, 0.45).to_rgba().rgb(),
    };
    RGBColor(red, green, blue)
}

pub(crate) fn css_colour(index: usize) -> String {
    let RGBColor(red, green, blue) = colour(index);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Splits the x range into `buckets`, and keeps the first, lowest, highest and last point of each, so that peaks and
/// troughs survive.
pub(super) fn downsample(points: &[(f64, f64)], buckets: u32) -> Vec<(f64, f64)> {
    let mut kept: Vec<(f64, f64)> = Vec::new();
    for &point in points {
        // A point in the middle of a horizontal line adds nothing.
        if let [.., before, last] = kept[..]
            && before.1 == last.1
            && last.1 == point.1
        {
            kept.pop();
        }
        kept.push(point);
    }
    let (Some(&first), Some(&last)) = (kept.first(), kept.last()) else { return kept };
    let bucket = |x: f64| ((x - first.0) / (last.0 - first.0) * f64::from(buckets)) as usize;
    let extremes = |points: &[(f64, f64)]| {
        let by_y = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
        let (low, high) = ((0..points.len()).min_by(by_y), (0..points.len()).max_by(by_y));
        let wanted = [Some(0), low, high, Some(points.len() - 1)];
        (0..points.len()).filter(|&index| wanted.contains(&Some(index))).map(|index| points[index]).collect::<Vec<_>>()
    };
    kept.chunk_by(|a, b| bucket(a.0) == bucket(b.0)).flat_map(extremes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_policies_have_the_same_colour() {
        assert_eq!(std::collections::BTreeSet::from_iter((0..100).map(css_colour)).len(), 100);
    }

    #[test]
    fn downsampling_keeps_a_lone_peak_and_a_lone_trough() {
        let mut points: Vec<_> = (0..50_000).map(|x| (f64::from(x), 10.0 + f64::from(x % 3))).collect();
        (points[12_345].1, points[40_001].1) = (99.0, 0.0);
        let kept = downsample(&points, 900);
        assert!(kept.len() < 4000 && kept.contains(&(12_345.0, 99.0)) && kept.contains(&(40_001.0, 0.0)));
    }
}

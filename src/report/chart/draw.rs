//! Renders a figure as SVG or PNG with plotters, using a font embedded in the binary.

use std::io;
use std::path::Path;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::figure::{Figure, GREY, Layout, Mark, Panel, Series, TEXT_COLOUR, downsample};
use crate::report::folder::Folder;
use crate::report::text::printable;

// Heights and margins are in points.
const TITLE_HEIGHT: u32 = 40;
const LINE_HEIGHT: u32 = 20;
const LEFT_MARGIN: u32 = 90;
const RIGHT_MARGIN: u32 = 36;
const X_LABELS_HEIGHT: u32 = 42;
const BOX_HEIGHT: u32 = 28;
/// Pixels per point in a PNG. Small text renders unevenly at one pixel per point.
const PNG_SCALE: u32 = 2;

type DrawResult<Backend> = Result<(), DrawingAreaErrorKind<<Backend as DrawingBackend>::ErrorType>>;
type Plot<Backend> = DrawingArea<Backend, Cartesian2d<Axis, Axis>>;

pub(crate) fn svg(figure: &Figure, layout: Layout) -> io::Result<String> {
    let mut svg = String::new();
    Canvas { scale: 1, layout }
        .draw_figure(figure, |size| SVGBackend::with_string(&mut svg, size))
        .map_err(io::Error::other)?;
    Ok(svg)
}

/// Writes a figure to `charts/` as SVG and PNG.
pub(crate) fn save(figure: &Figure, folder: &Folder) -> io::Result<()> {
    folder.write(&["charts", &figure.name], "svg", svg(figure, Layout::File)?)?;
    let file = folder.draft(&["charts", &figure.name], "png")?;
    png(figure, file.path())?;
    file.publish()
}

fn png(figure: &Figure, path: &Path) -> io::Result<()> {
    let canvas = Canvas { scale: PNG_SCALE, layout: Layout::File };
    canvas.draw_figure(figure, |size| BitMapBackend::new(path, size)).map_err(io::Error::other)
}

fn font(size: u32) -> TextStyle<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let registered = plotters::style::register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the bundled font is broken");
    });
    ("sans-serif", size).into_font().color(&TEXT_COLOUR)
}

fn text_width(text: &str, size: u32) -> u32 {
    // Browsers pick their own sans-serif, so leave a little room.
    font(size).font.box_size(text).map_or(0, |(width, _)| width + width / 20)
}

/// Printable text of at most `max_chars` characters, with an ellipsis if it was cut.
fn ellipsised(text: &str, max_chars: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= max_chars { text } else { text.chars().take(max_chars - 1).chain(['…']).collect() }
}

/// Draws a figure in one layout. Lengths are in points, and `scale` is pixels per point.
#[derive(Clone, Copy)]
struct Canvas {
    scale: u32,
    layout: Layout,
}

impl Canvas {
    fn width(self) -> u32 {
        if self.layout == Layout::Phone { 460 } else { 1100 }
    }

    /// The left edge of the panels' headings.
    fn indent(self) -> u32 {
        if self.layout == Layout::Phone { 4 } else { LEFT_MARGIN }
    }

    fn to_pixels(self, x: u32, y: u32) -> (i32, i32) {
        ((x * self.scale) as i32, (y * self.scale) as i32)
    }

    /// The series, label and position of each legend entry. Entries follow the panel's title, and wrap as needed.
    fn legend_entries(self, panel: &Panel) -> Vec<(&Series, String, (u32, u32))> {
        let (mut x, mut y) = (self.indent() + text_width(&ellipsised(&panel.title, 80), 17) + 24, 0);
        let entries = panel.series.iter().filter(|series| !series.label.is_empty()).map(|series| {
            let label = ellipsised(&series.label, 40);
            let width = 40 + text_width(&label, 15);
            if x + width > self.width() {
                (x, y) = (self.indent(), y + LINE_HEIGHT);
            }
            x += width;
            (series, label, (x - width, y))
        });
        entries.collect()
    }

    fn heading_height(self, panel: &Panel) -> u32 {
        self.legend_entries(panel).last().map_or(0, |&(_, _, (_, y))| y) + LINE_HEIGHT + 2
    }

    fn draw_figure<B: DrawingBackend>(self, figure: &Figure, backend: impl FnOnce((u32, u32)) -> B) -> DrawResult<B> {
        let height = |panel: &Panel| self.heading_height(panel) + panel.height;
        let top = if self.layout == Layout::File { TITLE_HEIGHT } else { 4 };
        let total_height = top + figure.panels.iter().map(height).sum::<u32>() + X_LABELS_HEIGHT;
        let root = backend((self.width() * self.scale, total_height * self.scale)).into_drawing_area();
        root.fill(&WHITE)?;
        if self.layout == Layout::File {
            root.draw_text(&ellipsised(&figure.title, 105), &font(21 * self.scale), self.to_pixels(LEFT_MARGIN, 10))?;
        }
        let mut x = figure.x.clone();
        let label_width = x.ticks.iter().map(|(_, name)| text_width(&ellipsised(name, 14), 14) + 12).max().unwrap_or(1);
        let stride = x.ticks.len().div_ceil(((self.width() - LEFT_MARGIN) / label_width).max(1) as usize);
        x.ticks = x.ticks.into_iter().step_by(stride.max(1)).collect();

        let mut rest = root.split_vertically(top * self.scale).1;
        for (index, panel) in figure.panels.iter().enumerate() {
            let last = index + 1 == figure.panels.len();
            let area;
            (area, rest) = rest.split_vertically((height(panel) + if last { X_LABELS_HEIGHT } else { 0 }) * self.scale);
            self.draw_heading(&area, panel)?;
            self.draw_plot(&area, panel, &x, last)?;
        }
        root.present()
    }

    fn draw_heading<B: DrawingBackend>(self, area: &DrawingArea<B, Shift>, panel: &Panel) -> DrawResult<B> {
        area.draw_text(&ellipsised(&panel.title, 80), &font(17 * self.scale), self.to_pixels(self.indent(), 2))?;
        for (series, label, (x, y)) in self.legend_entries(panel) {
            let swatch = |half_height| {
                Rectangle::new(
                    [self.to_pixels(x, y + 9 - half_height), self.to_pixels(x + 18, y + 9 + half_height)],
                    self.style(series).filled(),
                )
            };
            match series.mark {
                Mark::Dot | Mark::SmallDot => {
                    area.draw(&Circle::new(self.to_pixels(x + 12, y + 9), self.radius(series), self.style(series)))
                }
                Mark::Line | Mark::FaintLine | Mark::Arrow(_) | Mark::Label(_) => area.draw(&swatch(1)),
                Mark::Area | Mark::Ribbon | Mark::Layer | Mark::Band | Mark::HeatmapCell(_) | Mark::Box(_) => {
                    area.draw(&swatch(5))
                }
            }?;
            area.draw_text(&label, &font(15 * self.scale), self.to_pixels(x + 23, y + 4))?;
        }
        Ok(())
    }

    fn draw_plot<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        panel: &Panel,
        x: &Axis,
        has_x_labels: bool,
    ) -> DrawResult<B> {
        let mut chart = ChartBuilder::on(area)
            .margin_top(self.heading_height(panel) * self.scale)
            .margin_bottom(8 * self.scale)
            .margin_right(RIGHT_MARGIN * self.scale)
            .margin_left(4 * self.scale)
            .y_label_area_size((LEFT_MARGIN - 4) * self.scale)
            .x_label_area_size(if has_x_labels { X_LABELS_HEIGHT * self.scale } else { 0 })
            .build_cartesian_2d(x.clone(), panel.y.clone())?;
        let (background, foreground): (Vec<_>, Vec<_>) =
            panel.series.iter().partition(|series| series.mark == Mark::Band);
        background.into_iter().try_for_each(|series| self.draw_series(chart.plotting_area(), series))?;
        let mut mesh = chart.configure_mesh();
        if x.is_hidden() {
            mesh.disable_axes();
        }
        mesh.bold_line_style(GREY.mix(0.25).stroke_width(self.scale))
            .axis_style(GREY.stroke_width(self.scale))
            .set_all_tick_mark_size(4 * self.scale)
            .label_style(font(14 * self.scale))
            .x_label_formatter(&|&at| ellipsised(&x.tick_label(at), 14))
            .y_label_formatter(&|&at| ellipsised(&panel.y.tick_label(at), 9))
            .x_desc(ellipsised(&x.label, 70))
            .y_desc(ellipsised(&panel.y.label, 36))
            .draw()?;
        foreground.into_iter().try_for_each(|series| self.draw_series(chart.plotting_area(), series))
    }

    fn draw_series<B: DrawingBackend>(self, plot: &Plot<B>, series: &Series) -> DrawResult<B> {
        let (style, downsampled) = (self.style(series), || downsample(&series.points, self.width() / 2));
        // A line has a gap wherever its value is NaN.
        let lines = || {
            let stretches = series.points.split(|point| point.1.is_nan()).filter(|stretch| !stretch.is_empty());
            stretches.map(|stretch| downsample(stretch, self.width() / 2))
        };
        let mut points = series.points.iter().copied();
        match &series.mark {
            Mark::Area => {
                let base_corners =
                    [series.points.last(), series.points.first()].into_iter().flatten().map(|&(x, _)| (x, 0.0));
                plot.draw(&Polygon::new(Vec::from_iter(downsampled().into_iter().chain(base_corners)), style))
            }
            Mark::Ribbon | Mark::Layer => {
                let (lower, upper) = series.points.split_at(series.points.len() / 2);
                let [lower, upper] = [lower, upper].map(|line| downsample(line, self.width() / 2));
                plot.draw(&Polygon::new(Vec::from_iter(lower.into_iter().chain(upper.into_iter().rev())), style))
            }
            // Draw each segment separately, because plotters draws long spikes at the sharp corners of a thick line.
            Mark::Line | Mark::FaintLine if self.scale > 1 => lines().try_for_each(|line| {
                line.windows(2).try_for_each(|segment| plot.draw(&PathElement::new(segment, style)))
            }),
            Mark::Line | Mark::FaintLine => lines().try_for_each(|line| plot.draw(&PathElement::new(line, style))),
            Mark::Band => points.try_for_each(|(from, until)| {
                let (x, y) = (plot.get_x_range(), plot.get_y_range());
                let until = until.max(from + (x.end - x.start) / 400.0);
                plot.draw(&Rectangle::new([(from, y.start), (until, y.end)], style))
            }),
            Mark::Dot | Mark::SmallDot => {
                points.try_for_each(|point| plot.draw(&Circle::new(point, self.radius(series), style)))
            }
            // On a phone, the labels would cover each other.
            Mark::Label(_) if self.layout == Layout::Phone => Ok(()),
            Mark::Label(text) => points.try_for_each(|point| {
                let (style, above) =
                    (font(13 * self.scale).pos(Pos::new(HPos::Center, VPos::Bottom)), self.to_pixels(0, 7).1);
                plot.draw(&(EmptyElement::at(point) + Text::new(printable(text), (0, -above), style)))
            }),
            Mark::HeatmapCell(text) => points.try_for_each(|point| self.draw_cell(plot, point, series.colour, text)),
            Mark::Box(text) => points.try_for_each(|point| self.draw_box(plot, point, style, text)),
            Mark::Arrow(text) => self.draw_arrow(plot, [series.points[0], series.points[1]], style, text),
        }
    }

    fn draw_box<B: DrawingBackend>(
        self,
        plot: &Plot<B>,
        at: (f64, f64),
        style: ShapeStyle,
        text: &str,
    ) -> DrawResult<B> {
        let text = ellipsised(text, if self.layout == Layout::Phone { 10 } else { 20 });
        let (x, y) = self.to_pixels(text_width(&text, 15) / 2 + 10, BOX_HEIGHT / 2);
        let centred = font(15 * self.scale).pos(Pos::new(HPos::Center, VPos::Center));
        plot.draw(
            &(EmptyElement::at(at) + Rectangle::new([(-x, -y), (x, y)], style) + Text::new(text, (0, 0), centred)),
        )
    }

    fn draw_arrow<B: DrawingBackend>(
        self,
        plot: &Plot<B>,
        ends: [(f64, f64); 2],
        style: ShapeStyle,
        text: &str,
    ) -> DrawResult<B> {
        let [from, to] = ends.map(|end| plot.map_coordinate(&end));
        let (head, inset) = self.to_pixels(8, BOX_HEIGHT / 2);
        let (tail, tip) = ((0, inset), (to.0 - from.0, to.1 - from.1 - inset));
        let angle = libm::atan2(f64::from(tail.1 - tip.1), f64::from(tail.0 - tip.0));
        let barb = |turn: f64| {
            let (sin, cos) = libm::sincos(angle + turn);
            (tip.0 + (f64::from(head) * cos) as i32, tip.1 + (f64::from(head) * sin) as i32)
        };
        let label = Text::new(text.to_owned(), (tip.0 / 2 + head, (tail.1 + tip.1) / 2 - head), font(13 * self.scale));
        let head = Polygon::new([tip, barb(0.4), barb(-0.4)], style.filled());
        plot.draw(&(EmptyElement::at(ends[0]) + PathElement::new([tail, tip], style) + head + label))
    }

    /// Draws one cell of a heatmap, with its text if the text fits.
    fn draw_cell<B: DrawingBackend>(
        self,
        plot: &Plot<B>,
        (x, y): (f64, f64),
        colour: RGBColor,
        text: &str,
    ) -> DrawResult<B> {
        let corners = [(x - 0.5, y + 0.5), (x + 0.5, y - 0.5)];
        plot.draw(&Rectangle::new(corners, colour.filled()))?;
        let [from, to] = corners.map(|corner| plot.map_coordinate(&corner));
        let (width, height) = self.to_pixels(text_width(text, 13) + 2, 14);
        if to.0 - from.0 < width || to.1 - from.1 < height {
            return Ok(());
        }
        let style = font(13 * self.scale)
            .color(if colour.1 < 150 { &WHITE } else { &TEXT_COLOUR })
            .pos(Pos::new(HPos::Center, VPos::Center));
        plot.draw(&Text::new(text.to_owned(), (x, y), style))
    }

    fn radius(self, series: &Series) -> u32 {
        self.scale
            * if series.mark == Mark::SmallDot {
                2
            } else if series.points.len() > 1 {
                4
            } else {
                6
            }
    }

    fn style(self, series: &Series) -> ShapeStyle {
        // Blend with white instead of using transparency, so that overlapping strokes do not darken.
        let tint = |opacity: f64| {
            let RGBColor(red, green, blue) = series.colour;
            let mix = |channel: u8| (255.0 - opacity * f64::from(255 - channel)) as u8;
            RGBColor(mix(red), mix(green), mix(blue))
        };
        match series.mark {
            Mark::Line | Mark::Arrow(_) => series.colour.stroke_width(self.scale + self.scale / 2),
            Mark::FaintLine => tint(0.55).stroke_width(self.scale),
            Mark::Area | Mark::SmallDot | Mark::Box(_) => tint(0.4).filled(),
            Mark::Ribbon => tint(0.3).filled(),
            Mark::Layer => tint(0.75).filled(),
            Mark::Band => tint(0.18).filled(),
            Mark::Dot | Mark::HeatmapCell(_) | Mark::Label(_) => series.colour.filled(),
        }
    }
}

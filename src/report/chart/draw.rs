//! Renders a figure with plotters, in a font that the binary carries.

use std::io;
use std::path::Path;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::Axis;
use super::{Figure, GREY, INK, Mark, Panel, Series};
use crate::report::text::printable;

const WIDTH: u32 = 1100;
const TITLE_HEIGHT: u32 = 40;
const LINE_HEIGHT: u32 = 20;
const LEFT: u32 = 84;
const RIGHT: u32 = 36;
const X_LABELS_HEIGHT: u32 = 42;
/// Small text is uneven at one pixel to the point.
const PNG_ZOOM: u32 = 2;

type Drawn<Backend, T = ()> = Result<T, DrawingAreaErrorKind<<Backend as DrawingBackend>::ErrorType>>;

pub(super) fn svg(figure: &Figure) -> io::Result<String> {
    let mut svg = String::new();
    Canvas { zoom: 1 }.figure(figure, |size| SVGBackend::with_string(&mut svg, size)).map_err(io::Error::other)?;
    Ok(svg)
}

pub(super) fn png(figure: &Figure, path: &Path) -> io::Result<()> {
    Canvas { zoom: PNG_ZOOM }.figure(figure, |size| BitMapBackend::new(path, size)).map_err(io::Error::other)
}

fn font(size: u32) -> TextStyle<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let registered = plotters::style::register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the bundled font is broken");
    });
    ("sans-serif", size).into_font().color(&INK)
}

fn text_width(text: &str, size: u32) -> u32 {
    // Browsers pick their own sans-serif, so leave a little room.
    font(size).font.box_size(text).map_or(0, |(width, _)| width + width / 20)
}

fn shortened(text: &str, most: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= most { text } else { text.chars().take(most - 1).chain(['…']).collect() }
}

/// Where each entry of a panel's legend goes: after the title, and on further lines as needed.
fn legend(panel: &Panel) -> Vec<(&Series, String, (u32, u32))> {
    let (mut x, mut y) = (LEFT + text_width(&shortened(&panel.title, 80), 17) + 24, 0);
    let entries = panel.series.iter().filter(|series| !series.label.is_empty()).map(|series| {
        let label = shortened(&series.label, 40);
        let width = 40 + text_width(&label, 15);
        if x + width > WIDTH {
            (x, y) = (LEFT, y + LINE_HEIGHT);
        }
        x += width;
        (series, label, (x - width, y))
    });
    entries.collect()
}

fn heading_height(panel: &Panel) -> u32 {
    legend(panel).last().map_or(0, |&(_, _, (_, y))| y) + LINE_HEIGHT + 2
}

/// Lengths are given in points, and drawn `zoom` pixels to the point.
#[derive(Clone, Copy)]
struct Canvas {
    zoom: u32,
}

impl Canvas {
    fn at(self, x: u32, y: u32) -> (i32, i32) {
        ((x * self.zoom) as i32, (y * self.zoom) as i32)
    }

    fn figure<B: DrawingBackend>(self, figure: &Figure, backend: impl FnOnce((u32, u32)) -> B) -> Drawn<B> {
        let height = |panel: &Panel| heading_height(panel) + panel.height;
        let total = TITLE_HEIGHT + figure.panels.iter().map(height).sum::<u32>() + X_LABELS_HEIGHT;
        let root = backend((WIDTH * self.zoom, total * self.zoom)).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(&shortened(&figure.title, 105), &font(21 * self.zoom), self.at(LEFT, 10))?;
        let mut rest = root.split_vertically(TITLE_HEIGHT * self.zoom).1;
        for (index, panel) in figure.panels.iter().enumerate() {
            let last = index + 1 == figure.panels.len();
            let area;
            (area, rest) = rest.split_vertically((height(panel) + if last { X_LABELS_HEIGHT } else { 0 }) * self.zoom);
            self.heading(&area, panel)?;
            self.plot(&area, panel, &figure.x, last)?;
        }
        root.present()
    }

    fn heading<B: DrawingBackend>(self, area: &DrawingArea<B, Shift>, panel: &Panel) -> Drawn<B> {
        area.draw_text(&shortened(&panel.title, 80), &font(17 * self.zoom), self.at(LEFT, 2))?;
        for (series, label, (x, y)) in legend(panel) {
            let thickness = if series.mark == Mark::Area { 5 } else { 1 };
            let corners = [self.at(x, y + 9 - thickness), self.at(x + 18, y + 9 + thickness)];
            area.draw(&Rectangle::new(corners, self.style(series).filled()))?;
            area.draw_text(&label, &font(15 * self.zoom), self.at(x + 23, y + 4))?;
        }
        Ok(())
    }

    fn plot<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        panel: &Panel,
        x: &Axis,
        labelled: bool,
    ) -> Drawn<B> {
        let mut chart = ChartBuilder::on(area)
            .margin_top(heading_height(panel) * self.zoom)
            .margin_bottom(8 * self.zoom)
            .margin_right(RIGHT * self.zoom)
            .margin_left(8 * self.zoom)
            .y_label_area_size((LEFT - 8) * self.zoom)
            .x_label_area_size(if labelled { X_LABELS_HEIGHT * self.zoom } else { 0 })
            .build_cartesian_2d(x.clone(), panel.y.clone())?;
        chart
            .configure_mesh()
            .bold_line_style(GREY.mix(0.25).stroke_width(self.zoom))
            .axis_style(GREY.stroke_width(self.zoom))
            .set_all_tick_mark_size(4 * self.zoom)
            .label_style(font(14 * self.zoom))
            .x_label_formatter(&|&at| x.tick_name(at))
            .y_label_formatter(&|&at| panel.y.tick_name(at))
            .x_desc(printable(&x.label))
            .y_desc(printable(&panel.y.label))
            .draw()?;
        for series in &panel.series {
            let (points, style) = (series.points.iter().copied(), self.style(series));
            match series.mark {
                Mark::Area => chart.draw_series(AreaSeries::new(points, 0.0, style))?,
                // As separate strokes: plotters gives the sharp corners of a thick line long spikes.
                _ if self.zoom > 1 => {
                    chart.draw_series(series.points.windows(2).map(|two| PathElement::new(two, style)))?
                }
                _ => chart.draw_series(LineSeries::new(points, style))?,
            };
        }
        Ok(())
    }

    fn style(self, series: &Series) -> ShapeStyle {
        // Paler, not transparent, so that strokes which overlap do not darken.
        let paler = |share: f64| {
            let RGBColor(red, green, blue) = series.colour;
            let mix = |channel: u8| (255.0 - share * f64::from(255 - channel)) as u8;
            RGBColor(mix(red), mix(green), mix(blue))
        };
        match series.mark {
            Mark::Line => series.colour.stroke_width(self.zoom + self.zoom / 2),
            Mark::Faint => paler(0.45).stroke_width(self.zoom),
            Mark::Area => paler(0.35).filled(),
        }
    }
}

//! Renders a document as one HTML page that needs no other file, no script and no network.

use std::io;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use super::chart::draw;
use super::chart::figure::{Layout, css_colour};
use super::document::{Block, Document, Grid, printable_lines};
use super::folder::Folder;
use super::text::printable;

/// Writes `report.html`, and each chart as files of its own.
pub(crate) fn save(Document(blocks): &Document, folder: &Folder) -> io::Result<()> {
    let charts =
        blocks.par_iter().filter_map(|block| if let Block::Chart(figure) = block { Some(figure) } else { None });
    let (page, charts) = rayon::join(|| page(blocks), || charts.try_for_each(|figure| draw::save(figure, folder)));
    charts.and_then(|()| folder.write(&["report"], "html", page?))
}

/// The blocks alone, for a part of the page of `serve`.
pub(super) fn fragment(blocks: &[Block]) -> io::Result<String> {
    render_blocks(blocks).map(Markup::into_string)
}

fn page(blocks: &[Block]) -> io::Result<String> {
    let title =
        blocks.iter().find_map(|block| if let Block::Title(title) = block { Some(printable(title)) } else { None });
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { (title.unwrap_or_default()) " - scalesim" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main { (render_blocks(blocks)?) } }
        }
    };
    Ok(page.into_string())
}

fn render_blocks(blocks: &[Block]) -> io::Result<Markup> {
    blocks
        .par_iter()
        .map(|block| Ok(render_block(block)?.into_string()))
        .collect::<io::Result<String>>()
        .map(PreEscaped)
}

fn render_block(block: &Block) -> io::Result<Markup> {
    Ok(html! {
        @match block {
            Block::Title(text) => h1 { (printable(text)) },
            Block::Heading(text) => h2 { (printable(text)) },
            Block::Lead(text) => p.lead { (prose(text)) },
            Block::Text(text) => @if !text.is_empty() { p { (prose(text)) } },
            Block::List(items) => @if !items.is_empty() { ul { @for item in items { li { (prose(item)) } } } },
            Block::Grid(grid) => (table(grid)),
            Block::Command(command) => pre { (printable(command)) },
            Block::Preformatted(lines) | Block::Diff(lines) => pre { (printable_lines(lines)) },
            Block::KeyFigures(figures) => div.key-figures {
                @for (figure, label) in figures { p { strong { (printable(figure)) } " " (printable(label)) } }
            },
            Block::Ranking(items) => ol {
                @for (first, rest) in items { li { strong { (prose(first)) } " " (prose(rest)) } }
            },
            Block::NextStep(text, command) => { p { (printable(text)) } pre { (printable(command)) } },
            Block::Chart(figure) => figure {
                figcaption { (printable(&figure.title)) }
                // plotters escapes the text in a chart.
                div.wide { (PreEscaped(draw::svg(figure, Layout::Page)?)) }
                div.narrow { (PreEscaped(draw::svg(figure, Layout::Phone)?)) }
            },
            Block::Details(label, blocks) => details { summary { (printable(label)) } (render_blocks(blocks)?) },
        }
    })
}

/// A sentence in which the parts between backticks are set as code. With an odd number of backticks, it stays as it is.
fn prose(text: &str) -> Markup {
    let text = printable(text);
    let parts = if text.matches('`').count().is_multiple_of(2) { text.split('`').collect() } else { vec![&text[..]] };
    html! {
        @for (index, part) in parts.into_iter().enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn table(grid: &Grid) -> Markup {
    let classes: Vec<_> = (0..grid.headings.len()).map(|column| grid.is_numeric(column).then_some("figure")).collect();
    html! {
        table {
            thead { tr { @for (heading, class) in grid.headings.iter().zip(&classes) { th class=[class] { (printable(heading)) } } } }
            tbody {
                @for (index, row) in grid.rows.iter().enumerate() {
                    tr {
                        th {
                            @if grid.by_policy { i style={ "background:" (css_colour(index)) } {} }
                            (printable(&row[0]))
                        }
                        @for ((cell, heading), class) in row.iter().zip(&grid.headings).zip(&classes).skip(1) {
                            td class=[class] data-label=(printable(heading)) { (prose(cell)) }
                        }
                    }
                }
            }
        }
    }
}

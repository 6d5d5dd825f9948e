//! A report as a list of blocks, which can be rendered for a terminal, as Markdown or as HTML.

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use textwrap::core::display_width;

use super::chart::figure::Figure;
use super::text::{self, printable};

/// The width at which sentences are wrapped for a terminal.
const TERMINAL_COLUMNS: usize = 100;

/// How much of a result to print.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// The answer, one table, and the problems.
    Brief,
    Full,
}

#[derive(Default)]
pub(crate) struct Document(pub(super) Vec<Block>);

pub(super) enum Block {
    Title(String),
    Heading(String),
    /// The main conclusion, which is emphasised.
    Lead(String),
    Text(String),
    List(Vec<String>),
    Grid(Grid),
    Command(String),
    /// Lines that keep their layout, such as an error.
    Preformatted(String),
    /// A unified diff.
    Diff(String),
    /// A few large figures, each with its label. Shown only in HTML.
    KeyFigures(Vec<(String, String)>),
    /// A numbered list, in which each item has a first sentence that is emphasised.
    Ranking(Vec<(String, String)>),
    /// What to do next, and the command that does it.
    NextStep(String, String),
    /// A chart. Shown only in HTML.
    Chart(Figure),
    /// A collapsed section with its label. Shown only in HTML.
    Details(String, Vec<Block>),
}

/// A table of text.
#[derive(Clone)]
pub(super) struct Grid {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Whether the rows are the policies in order, so that HTML can mark each row with its policy's colour.
    pub by_policy: bool,
    /// The column of passes and failures, with whether each row passes. A terminal shows it in colour.
    pub results: Option<(usize, Vec<bool>)>,
}

impl Document {
    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// The text with colour codes, which must be left out where they are not wanted.
    pub fn terminal(&self) -> String {
        self.joined(|block| match block {
            Block::Title(text) | Block::Heading(text) | Block::Lead(text) | Block::Text(text) => {
                Some(wrapped(text, ""))
            }
            Block::List(items) => Some(Vec::from_iter(items.iter().map(|item| wrapped(item, "  "))).join("\n")),
            Block::Grid(grid) => Some(grid.terminal()),
            Block::Command(command) => Some(format!("    {}", printable(command))),
            Block::Preformatted(lines) | Block::Diff(lines) => Some(printable_lines(lines)),
            Block::Ranking(items) => Some(numbered(items, |number, first, rest| {
                format!("{}\n{}", wrapped(&format!("{number}. {first}"), "   "), wrapped(&format!("   {rest}"), "   "))
            })),
            Block::NextStep(text, command) => {
                let fits = display_width(text) + display_width(command) < TERMINAL_COLUMNS;
                Some(format!("{}{}{}", wrapped(text, ""), if fits { " " } else { "\n    " }, printable(command)))
            }
            Block::Chart(_) | Block::KeyFigures(_) | Block::Details(..) => None,
        })
    }

    pub fn markdown(&self) -> String {
        let item = |item: &String| format!("- {}", text::markdown(item));
        self.joined(|block| match block {
            Block::Title(title) => Some(format!("### {}", text::markdown(title))),
            Block::Heading(heading) => Some(format!("#### {}", text::markdown(heading))),
            Block::Lead(lead) => Some(format!("**{}**", text::markdown(lead.trim()))),
            Block::Text(text) => Some(text::markdown(text)),
            Block::List(items) => Some(Vec::from_iter(items.iter().map(item)).join("\n")),
            Block::Grid(grid) => Some(grid.markdown()),
            Block::Command(command) => Some(fenced("sh", &printable(command))),
            Block::Preformatted(lines) => Some(fenced("text", &printable_lines(lines))),
            Block::Ranking(items) => Some(numbered(items, |number, first, rest| {
                format!("{number}. **{}** {}", text::markdown(first), text::markdown(rest))
            })),
            Block::Diff(diff) => Some(fenced("diff", &printable_lines(diff))),
            Block::NextStep(text, command) => {
                Some(format!("{}\n\n{}", text::markdown(text), fenced("sh", &printable(command))))
            }
            Block::Chart(_) | Block::KeyFigures(_) | Block::Details(..) => None,
        })
    }

    fn joined(&self, render: impl Fn(&Block) -> Option<String>) -> String {
        Vec::from_iter(self.0.iter().filter_map(render).filter(|part| !part.is_empty())).join("\n\n") + "\n"
    }
}

impl Grid {
    pub fn new(
        headings: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            headings: headings.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().collect(),
            by_policy: false,
            results: None,
        }
    }

    /// Whether a column holds numbers, which are right-aligned.
    pub fn is_numeric(&self, column: usize) -> bool {
        let is_number =
            |cell: &str| cell.is_empty() || cell.starts_with(|c: char| c.is_ascii_digit() || "+-<".contains(c));
        // A sentence may begin with a number too.
        let is_short = |cell: &str| cell.split_whitespace().count() <= 7;
        column > 0 && self.rows.iter().all(|row| is_number(&row[column]) && is_short(&row[column]))
    }

    fn terminal(&self) -> String {
        let lines = [&self.headings].into_iter().chain(&self.rows);
        let lines = Vec::from_iter(lines.map(|line| Vec::from_iter(line.iter().map(|cell| printable(cell)))));
        let width = |column: usize| lines.iter().map(|line| display_width(&line[column])).max().unwrap_or(0);
        let columns = Vec::from_iter((0..self.headings.len()).map(|column| (width(column), self.is_numeric(column))));
        let cell = |line: usize, column: usize| {
            let ((width, is_numeric), text) = (columns[column], &lines[line][column]);
            let (padding, style) = (" ".repeat(width - display_width(text)), self.style(line, column));
            if is_numeric {
                format!("{padding}{style}{text}{style:#}")
            } else {
                format!("{style}{text}{style:#}{padding}")
            }
        };
        let line =
            |line| Vec::from_iter((0..columns.len()).map(|column| cell(line, column))).join("  ").trim_end().to_owned();
        Vec::from_iter((0..lines.len()).map(line)).join("\n")
    }

    /// Line 0 has the headings.
    fn style(&self, line: usize, column: usize) -> Style {
        match &self.results {
            Some((results, passes)) if *results == column && line > 0 => {
                if passes[line - 1] { AnsiColor::Green } else { AnsiColor::Red }.on_default()
            }
            _ => Style::new(),
        }
    }

    fn markdown(&self) -> String {
        let (mut table, escaped) =
            (Table::new(), |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| text::markdown(cell))));
        table.set_header(escaped(&self.headings)).add_rows(self.rows.iter().map(escaped));
        for column in table.column_iter_mut().filter(|column| self.is_numeric(column.index)) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.load_style(presets::ASCII_MARKDOWN).to_string()
    }
}

/// A paragraph in lines that fit a terminal. What stands in backticks is to be typed, and is never broken.
fn wrapped(text: &str, indent: &str) -> String {
    const NO_BREAK_SPACE: &str = "\u{a0}";
    let parts = Vec::from_iter(printable(text).split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => part.replace(' ', NO_BREAK_SPACE),
    }));
    let options = textwrap::Options::new(TERMINAL_COLUMNS)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&parts.join("`"), options).replace(NO_BREAK_SPACE, " ")
}

fn numbered(items: &[(String, String)], render: impl Fn(usize, &str, &str) -> String) -> String {
    Vec::from_iter((1..).zip(items).map(|(number, (first, rest))| render(number, first, rest))).join("\n")
}

fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(3 + code.matches('`').count());
    format!("{fence}{language}\n{code}\n{fence}")
}

pub(super) fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(printable)).join("\n")
}

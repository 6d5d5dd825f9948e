//! Writes a calibrated scenario as commented TOML, and the history that it takes its load from.

use std::fmt::Write;
use std::io;

use super::words;
use crate::error::Result;
use crate::history::History;
use crate::input::calibration::{Template, key};
use crate::input::doc::node::{ConfigNode, Data};
use crate::input::scenario::GUESS;
use crate::report::printable;
use crate::report::sheet::{Cell, CsvWriter};
use crate::scenario::points::Interpolation;
use crate::study::calibrate::Calibration;
use crate::study::calibrate::figure::Figure;
use crate::study::calibrate::fit::{Fit, Source};

/// The first line of a calibrated scenario, which marks it as one that may be written over.
pub(crate) const HEADER: &str = "# Written by `scalesim calibrate`.";

/// The stem of the file that has the history, with a column for each role.
pub(crate) const OBSERVED: &str = "observed";

pub(crate) fn observed_csv(history: &History) -> io::Result<Vec<u8>> {
    let headings = Vec::from_iter(history.columns.keys().map(|role| role.name()));
    let time_heading = if history.start.is_some() { "time" } else { "seconds" };
    let mut writer = CsvWriter::new(Vec::new(), &[&[time_heading], &headings[..]].concat())?;
    for row in 0..history.rows() {
        let time = history.timestamp(row).map_or(history.time(row).seconds().into(), |at| Cell::Text(at.to_string()));
        let values = history.columns.values().map(|column| Some(column[row]).filter(|it| !it.is_nan()).into());
        writer.row(&Vec::from_iter([time].into_iter().chain(values)))?;
    }
    writer.finish()
}

/// The scenario with the figures of `fit`. `policy` and `bases` are the paths from the scenario's folder to the policy,
/// and to the scenario of each callee.
pub(crate) fn text(
    template: &Template,
    calibration: &Calibration,
    fit: &Fit,
    policy: &str,
    bases: &[String],
) -> Result<String> {
    let (playback, mut tree) = (&calibration.playback, template.tree(&fit.values(), bases)?);
    ["duration", "load"].into_iter().for_each(|placeholder| _ = tree.take(placeholder));
    let mut text = format!("{HEADER} A range is where its figure lies with a probability of 90%.\n");
    calibration.findings.iter().for_each(|&finding| comment(&mut text, &words::finding(finding)));
    _ = writeln!(text, "policies = [{}]", toml::Value::from(policy));
    let (tables, values): (Vec<_>, Vec<_>) =
        tree.entries().iter().partition(|entry| matches!(entry.value.data, Data::Table(_)));
    let writer = KeyWriter { template, fit };
    values.iter().for_each(|entry| writer.write(&mut text, &[], &[&entry.key], &entry.value));
    _ = write!(
        text,
        "\n[[load]]\nshape = \"trace\"\nfile = \"{OBSERVED}.csv\"\ncolumn = \"load\"\nvalues = \"per-second\"\nwindow = \"{}\"\n",
        playback.history.window
    );
    if playback.interpolation() == Interpolation::Linear {
        text.push_str("between = \"linear\"\n");
    }
    let services = tree.get("service").into_iter().flat_map(ConfigNode::entries);
    let sections = tables.into_iter().filter(|table| table.key != "service").map(|table| (vec![&*table.key], table));
    for (path, table) in sections.chain(services.map(|table| (vec!["service", &table.key], table))) {
        _ = writeln!(text, "\n[{}]", dotted(&path));
        table.value.entries().iter().for_each(|entry| writer.write(&mut text, &path, &[&entry.key], &entry.value));
    }
    let draws = template.draws(fit);
    if !draws.is_empty() {
        text.push('\n');
        comment(
            &mut text,
            "Plausible sets of the figures. Each seed runs one set, and results give their range. A figure that you change above is taken as certain.",
        );
        text.push_str("[uncertainty]\n");
    }
    for (key, values) in draws {
        let values = Vec::from_iter(values.iter().map(|value| value.trim_end_matches(".0")));
        _ = writeln!(text, "\"{key}\" = {{ fitted = {}, draws = [{}] }}", values[0], values.join(", "));
    }
    Ok(text)
}

fn comment(text: &mut String, sentences: &str) {
    const WIDTH: usize = 110;
    let mut line = String::from("#");
    for word in printable(sentences).split(' ') {
        if line.len() + word.len() >= WIDTH {
            _ = writeln!(text, "{}", std::mem::replace(&mut line, "#".into()));
        }
        _ = write!(line, " {word}");
    }
    _ = writeln!(text, "{line}");
}

fn dotted(path: &[&str]) -> String {
    Vec::from_iter(path.iter().map(|name| toml_key(name))).join(".")
}

fn toml_key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { serde_json::Value::from(name).to_string() }
}

fn toml_value(node: &ConfigNode) -> toml::Value {
    match &node.data {
        Data::Bool(flag) => (*flag).into(),
        Data::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Data::Number(number) => (*number).into(),
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => toml::Value::Array(items.iter().map(toml_value).collect()),
        Data::Table(entries) => {
            toml::Value::Table(entries.iter().map(|it| (it.key.clone(), toml_value(&it.value))).collect())
        }
    }
}

/// Writes a line for each key, with a comment on where its value came from.
struct KeyWriter<'a> {
    template: &'a Template,
    fit: &'a Fit,
}

impl KeyWriter<'_> {
    /// `table` is the path of the table that is open, and `path` that of the node within it.
    fn write(&self, text: &mut String, table: &[&str], path: &[&str], node: &ConfigNode) {
        if !node.entries().is_empty() {
            return node
                .entries()
                .iter()
                .for_each(|it| self.write(text, table, &[path, &[&it.key]].concat(), &it.value));
        }
        let line = format!("{} = {}", dotted(path), toml_value(node));
        _ = match self.remark(&[table, path].concat()) {
            Some(remark) => writeln!(text, "{line:<32}  {remark}"),
            None => writeln!(text, "{line}"),
        };
    }

    fn remark(&self, path: &[&str]) -> Option<String> {
        let figure = match path {
            ["cold_start", "stages"] => Figure::ColdStart,
            ["metrics", "interval"] if self.fit.value(Figure::MetricsWindow).is_some() => {
                return Some("# as the window".into());
            }
            ["metrics", "offset"] if self.fit.value(Figure::MetricsDelay).is_some() => {
                return Some("# a sample arrives just as the policy wakes".into());
            }
            ["metrics", "names", name] if self.template.guessed_metrics.iter().any(|guessed| guessed == name) => {
                return Some(format!("{GUESS}: what this metric measures, from its name"));
            }
            _ => Figure::ALL.into_iter().find(|&figure| key(figure) == path.join("."))?,
        };
        let fitted = self.fit.0.get(&figure)?;
        let source = match fitted.source {
            Source::Fitted => "fitted",
            Source::Given => "given",
            Source::Bound => "only a lower bound",
            Source::Default => "assumed",
        };
        let range = words::range(figure, fitted);
        Some(format!("# {source}{}{range}", if range.is_empty() { "" } else { ": " }))
    }
}

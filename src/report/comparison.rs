//! The table that people read: one scenario's policies, side by side.

use comfy_table::{CellAlignment, Table, presets};

use super::text::{self, printable};
use crate::measure::{Measure, Unit};
use crate::scenario::Scenario;
use crate::scenario::workload::Kind;
use crate::study::Outcome;
use crate::study::caveat::Caveat;

pub(crate) struct Comparison {
    title: String,
    description: String,
    method: String,
    headings: Vec<&'static str>,
    rows: Vec<Vec<String>>,
    remarks: Vec<String>,
}

impl Comparison {
    /// `outcomes` are those of one scenario.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let case = &outcomes[0].case;
        let columns = columns(&case.scenario);
        let row = |outcome: &Outcome| {
            let figure =
                |measure: Measure| outcome.estimate(measure).map(|value| text::estimate(value, measure.unit()));
            let figures = columns.iter().map(|&(_, measure)| figure(measure).unwrap_or("-".into()));
            [outcome.case.policy.name.clone()].into_iter().chain(figures).collect()
        };
        let remarks = outcomes.iter().flat_map(|outcome| {
            outcome.caveats().into_iter().map(|caveat| format!("{}: {}", outcome.case.policy.name, sentence(caveat)))
        });
        let seeds = match case.runs() {
            1 => format!("seed {}", case.seeds.start),
            seeds => format!("means of {seeds} seeds, ± 95% intervals"),
        };
        let measured = case.scenario.end - case.scenario.measure_from;
        Self {
            title: case.scenario.name.clone(),
            description: case.scenario.description.clone(),
            method: format!("{measured}, {} engine, {seeds}", case.engine.name()),
            headings: ["policy"].into_iter().chain(columns.iter().map(|&(heading, _)| heading)).collect(),
            rows: outcomes.iter().map(row).collect(),
            remarks: remarks.collect(),
        }
    }

    pub fn terminal(&self) -> String {
        let mut table = self.table(printable);
        table.load_style(presets::NOTHING);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        let mut lines = vec![printable(&format!("{} ({})", self.title, self.method))];
        lines.extend((!self.description.is_empty()).then(|| printable(&self.description)));
        lines.extend([String::new(), table.trim_fmt()]);
        lines.extend((!self.remarks.is_empty()).then(String::new));
        lines.extend(self.remarks.iter().map(|remark| printable(remark)));
        lines.join("\n") + "\n"
    }

    pub fn markdown(&self) -> String {
        let mut table = self.table(text::markdown);
        table.load_style(presets::ASCII_MARKDOWN);
        let mut parts = vec![format!("### {}", text::markdown(&self.title))];
        parts.push(text::markdown(format!("{} ({})", self.description, self.method).trim_start()));
        parts.push(table.to_string());
        parts.extend(self.remarks.iter().map(|remark| format!("- {}", text::markdown(remark))));
        parts.join("\n\n") + "\n"
    }

    fn table(&self, escape: fn(&str) -> String) -> Table {
        let mut table = Table::new();
        table.set_header(&self.headings).add_rows(self.rows.iter().map(|row| row.iter().map(|cell| escape(cell))));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table
    }
}

fn columns(scenario: &Scenario) -> Vec<(&'static str, Measure)> {
    let mut columns = vec![("error rate", Measure::ErrorRate), ("p99 latency", Measure::LatencyP99)];
    if let Kind::Pool(_) = scenario.workload.kind {
        columns.extend([("worst lag", Measure::MaxLag), ("pending", Measure::Pending)]);
    }
    columns.extend([
        ("machine-hours", Measure::MachineHours),
        ("changes", Measure::Changes),
        ("reversals", Measure::Reversals),
        ("swing", Measure::Swing),
        ("period", Measure::Period),
    ]);
    columns
}

fn sentence(caveat: Caveat) -> String {
    match caveat {
        Caveat::PinnedAtMaximum { share, max } => {
            format!("at its maximum of {max} for {} of the time", text::amount(share, Unit::Share))
        }
    }
}

//! The tables that people read: one scenario's policies, side by side.

use comfy_table::{CellAlignment, Table, presets};

use super::caveat::sentence;
use super::text::{self, printable};
use crate::measure::Measure;
use crate::study::Outcome;

type Column = (&'static str, Measure);

const MAIN: [Column; 7] = [
    ("error rate", Measure::ErrorRate),
    ("p99 latency", Measure::LatencyP99),
    ("machine-hours", Measure::MachineHours),
    ("changes", Measure::Changes),
    ("reversals", Measure::Reversals),
    ("swing", Measure::Swing),
    ("period", Measure::Period),
];

const LEDGER: [Column; 8] = [
    ("worst lag", Measure::MaxLag),
    ("over budget", Measure::OverBudgetSeconds),
    ("pauses", Measure::Pauses),
    ("paused", Measure::PauseSeconds),
    ("catching up", Measure::CatchUpSeconds),
    ("lost work", Measure::LostWork),
    ("fixed width", Measure::FixedWidth),
    ("hours saved", Measure::HoursSaved),
];

const OUTAGE: [Column; 11] = [
    ("fewest ready", Measure::MinReady),
    ("creates failed", Measure::CreatesFailed),
    ("lost to scale-in", Measure::DestroyedByScaleIn),
    ("lost to health", Measure::DestroyedByHealth),
    ("lost to rollout", Measure::DestroyedByRollout),
    ("lost to retirement", Measure::DestroyedByRetirement),
    ("crashed", Measure::Crashed),
    ("deferred", Measure::Deferred),
    ("probes", Measure::Probes),
    ("retries", Measure::Retries),
    ("recovery", Measure::RecoverySeconds),
];

pub(crate) struct Comparison {
    title: String,
    description: String,
    method: String,
    grids: Vec<Grid>,
    remarks: Vec<String>,
}

/// A table with a row for each policy.
struct Grid {
    headings: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

impl Comparison {
    /// `outcomes` are those of one scenario.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let case = &outcomes[0].case;
        let mut main = Vec::from(MAIN);
        let mut further = Vec::new();
        if case.scenario.workload.pool().is_some() {
            main.insert(1, ("unserved", Measure::UnservedRate));
            further.extend(Grid::of_those_in_use("ledger", &LEDGER, outcomes));
        }
        if !case.scenario.faults.is_empty() || outcomes.iter().any(|outcome| outcome.case.policy.guard.is_some()) {
            further.extend(Grid::of_those_in_use("faults", &OUTAGE, outcomes));
        }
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
            grids: [Grid::of("policy", &main, outcomes)].into_iter().chain(further).collect(),
            remarks: remarks.collect(),
        }
    }

    /// What stands under the tables, for output that has no place for it.
    pub fn remarks(self) -> impl Iterator<Item = String> {
        self.remarks.into_iter().map(move |remark| format!("{}, {remark}", self.title))
    }

    pub fn terminal(&self) -> String {
        let mut lines = vec![printable(&format!("{} ({})", self.title, self.method))];
        lines.extend((!self.description.is_empty()).then(|| printable(&self.description)));
        lines.extend(self.grids.iter().flat_map(|grid| [String::new(), grid.terminal()]));
        lines.extend((!self.remarks.is_empty()).then(String::new));
        lines.extend(self.remarks.iter().map(|remark| printable(remark)));
        lines.join("\n") + "\n"
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("### {}", text::markdown(&self.title))];
        parts.push(text::markdown(format!("{} ({})", self.description, self.method).trim_start()));
        parts.extend(self.grids.iter().map(Grid::markdown));
        parts.extend(self.remarks.iter().map(|remark| format!("- {}", text::markdown(remark))));
        parts.join("\n\n") + "\n"
    }
}

impl Grid {
    fn of(corner: &'static str, columns: &[Column], outcomes: &[Outcome]) -> Self {
        let row = |outcome: &Outcome| {
            let figure =
                |measure: Measure| outcome.estimate(measure).map(|value| text::estimate(value, measure.unit()));
            let figures = columns.iter().map(|&(_, measure)| figure(measure).unwrap_or("-".into()));
            [outcome.case.policy.name.clone()].into_iter().chain(figures).collect()
        };
        let headings = [corner].into_iter().chain(columns.iter().map(|&(heading, _)| heading)).collect();
        Self { headings, rows: outcomes.iter().map(row).collect() }
    }

    /// Leaves out the columns that are zero or empty for every policy.
    fn of_those_in_use(corner: &'static str, columns: &[Column], outcomes: &[Outcome]) -> Option<Self> {
        let in_use = |&(_, measure): &Column| {
            measure == Measure::MinReady || outcomes.iter().any(|one| one.mean(measure).is_some_and(|mean| mean != 0.0))
        };
        let columns: Vec<_> = columns.iter().copied().filter(in_use).collect();
        (!columns.is_empty()).then(|| Self::of(corner, &columns, outcomes))
    }

    fn terminal(&self) -> String {
        let mut table = self.table(printable);
        table.load_style(presets::NOTHING);
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.trim_fmt()
    }

    fn markdown(&self) -> String {
        self.table(text::markdown).load_style(presets::ASCII_MARKDOWN).to_string()
    }

    fn table(&self, escape: fn(&str) -> String) -> Table {
        let mut table = Table::new();
        table.set_header(&self.headings).add_rows(self.rows.iter().map(|row| row.iter().map(|cell| escape(cell))));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table
    }
}

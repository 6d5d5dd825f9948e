//! The answers for one service, tidied into a history.

use std::ops::Range;

use super::grid::Grid;
use super::inventory::Hpa;
use super::own_query::OwnQuery;
use super::sources;
use crate::error::{Error, Result, listed};
use crate::history::role::Role;
use crate::input::history::MIN_ROWS;
use crate::statistics::median;

pub(crate) struct Column {
    pub name: &'static str,
    pub query: String,
    /// A value for each row of the grid, with NaN for those that are missing.
    pub values: Vec<f64>,
}

/// A pod that was created in the range and became ready. Its times are Unix times in seconds.
pub(crate) struct Start {
    pub pod: String,
    pub created: f64,
    pub ready: f64,
}

/// A service's history. Its first column is the load.
pub(crate) struct Pulled {
    pub grid: Grid,
    pub columns: Vec<Column>,
    pub starts: Vec<Start>,
    /// Where the load came from.
    pub source: String,
    pub warnings: Vec<String>,
}

impl Pulled {
    fn get(&self, role: Role) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == role.name() && column.values.iter().any(|it| !it.is_nan()))
    }

    /// Cuts the history to the time in which it has a load and a count, fills in what an empty answer means, and adds the
    /// cold starts. Fails if too little is left.
    ///
    /// `range` is the seconds in the queries' `[range]`, and `window` the seconds that a rate really averages over.
    pub(super) fn tidy(&mut self, hpa: &Hpa, own_queries: &[OwnQuery], range: i64, window: Option<i64>) -> Result<()> {
        if let Some(own) = own_queries.iter().find(|own| own.role != Role::Errors && self.get(own.role).is_none()) {
            let query = self.columns.iter().find(|column| column.name == own.role.name()).map_or("", |it| &it.query);
            return Err(Error::new(format!("your query for `{}` matches nothing: {query}", own.role.name()))
                .remedy("try it in Prometheus's own page, over the same range"));
        }
        let counts = [Role::Replicas, Role::Desired, Role::Ready].into_iter().find_map(|role| self.get(role));
        let counts = counts.ok_or_else(|| no_count(hpa))?.values.clone();
        self.blank_edges_of_gaps(&counts, (range / self.grid.step) as usize);
        let load = self.get(Role::Load).ok_or_else(|| no_load(hpa))?.values.clone();
        let is_whole = |&row: &usize| counts[row] == 0.0 || !(load[row] + counts[row]).is_nan();
        let whole = Vec::from_iter((0..self.grid.rows).filter(is_whole));
        if whole.len() < MIN_ROWS as usize {
            let cause = format!("{} has both a load and a count of replicas in only {} rows", hpa.name, whole.len());
            return Err(Error::new(cause).remedy("pull another range"));
        }
        let rows = whole[0]..whole[whole.len() - 1] + 1;
        if 10 * rows.len() < 9 * self.grid.rows {
            let share = 100 * rows.len() / self.grid.rows;
            self.warnings.push(format!("it has a load and a count for only {share}% of the range"));
        }
        for Column { name, values, .. } in &mut self.columns {
            // An error counter does not exist before the first error, and a service with no replicas exports no counters.
            let is_zero = |row: usize| match Role::named(name) {
                Ok(Role::Errors) => !load[row].is_nan() || counts[row] == 0.0,
                Ok(Role::Load) => counts[row] == 0.0,
                _ => false,
            };
            *values =
                rows.clone().map(|row| if values[row].is_nan() && is_zero(row) { 0.0 } else { values[row] }).collect();
        }
        self.grid = self.grid.slice(rows);
        self.columns.retain(|column| column.values.iter().any(|value| !value.is_nan()));
        self.add_cold_starts();
        let query = "the seconds that each rate is a mean over".to_owned();
        self.columns.extend(window.map(|it| Column {
            name: Role::Window.name(),
            query,
            values: vec![it as f64; self.grid.rows],
        }));
        self.warnings.extend(self.missing_column_warnings());
        Ok(())
    }

    /// Empties the rows within `reach` of a gap in a rate. Prometheus takes a counter to stand still where it has no
    /// samples, so a rate falls towards a gap. A gap with no replicas is left alone, since the rate really is zero.
    fn blank_edges_of_gaps(&mut self, counts: &[f64], reach: usize) {
        for roles in [[Role::Load, Role::Errors], [Role::CpuCores, Role::Cpu]] {
            let Some(values) = self.get(roles[0]).map(|column| &column.values) else { continue };
            let is_idle = |gap: &Range<usize>| {
                counts[gap.start.saturating_sub(1)..(gap.end + 1).min(counts.len())].contains(&0.0)
            };
            let runs = values.chunk_by(|a, b| a.is_nan() == b.is_nan()).scan(0, |end, run| {
                *end += run.len();
                Some((run[0].is_nan(), *end - run.len()..*end))
            });
            let gaps = Vec::from_iter(runs.filter(|(is_gap, rows)| *is_gap && !is_idle(rows)).map(|(_, rows)| rows));
            for column in self.columns.iter_mut().filter(|column| roles.iter().any(|role| role.name() == column.name)) {
                let widened = |gap: &Range<usize>| gap.start.saturating_sub(reach)..(gap.end + reach).min(counts.len());
                gaps.iter().for_each(|gap| column.values[widened(gap)].fill(f64::NAN));
            }
        }
    }

    /// Keeps the starts that lie within the history, since an older pod may have become ready a second time. A row in
    /// which several ended gets their median.
    fn add_cold_starts(&mut self) {
        let Grid { first, step, rows } = self.grid;
        self.starts.retain(|start| {
            first as f64 <= start.created && (start.created..=self.grid.last() as f64).contains(&start.ready)
        });
        self.starts.sort_by(|a, b| a.ready.total_cmp(&b.ready));
        let (mut values, row_of) =
            (vec![f64::NAN; rows], |start: &Start| ((start.ready - first as f64) / step as f64).ceil() as usize);
        for starts in self.starts.chunk_by(|a, b| row_of(a) == row_of(b)) {
            values[row_of(&starts[0])] =
                median(starts.iter().map(|start| start.ready - start.created)).unwrap_or(f64::NAN);
        }
        if !self.starts.is_empty() && self.get(Role::ColdStart).is_none() {
            let query = "kube_pod_status_ready_time - kube_pod_created, of each pod in starts.csv".into();
            self.columns.push(Column { name: Role::ColdStart.name(), query, values });
        }
    }

    /// A warning for each missing column that a calibration would use.
    fn missing_column_warnings(&self) -> Vec<String> {
        let wanted: [(&[Role], &str, &str); 4] = [
            (&[Role::Ready], "ready replicas", "`kube_deployment_status_replicas_ready`"),
            (
                &[Role::CpuCores, Role::Cpu, Role::CpuPerReplica],
                "CPU",
                "cAdvisor's `container_cpu_usage_seconds_total`",
            ),
            (&[Role::CpuRequest], "CPU request", "`kube_pod_container_resource_requests`"),
            (
                &[Role::LatencyMean, Role::LatencyP50, Role::LatencyP99],
                "latency",
                "a histogram of the requests' durations",
            ),
        ];
        let missing = wanted.into_iter().filter(|(roles, ..)| roles.iter().all(|&role| self.get(role).is_none()));
        let sentence = |(roles, what, metric): (&[Role], _, _)| {
            format!("it has no {what}: scrape {metric}, or add `--query {}=PROMQL`", roles[0].name())
        };
        missing.map(sentence).collect()
    }
}

fn no_load(hpa: &Hpa) -> Error {
    let cause = format!("none of {} counts requests of `{}`", listed(&sources::counters()), hpa.workload.name);
    Error::new(cause).remedy(r#"give your own, as in --query 'load=sum(rate(requests_total{app="$name"}[$window]))'"#)
}

fn no_count(hpa: &Hpa) -> Error {
    Error::new(format!(
        "`kube_deployment_status_replicas` and the HPA's own status have no count of `{}`",
        hpa.workload.name
    ))
    .remedy("let kube-state-metrics report them, or add `--query replicas=PROMQL`")
}

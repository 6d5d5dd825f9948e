//! Chooses the queries for one service, and asks them.

use jiff::Timestamp;

use super::client::{Client, Labels};
use super::grid::Grid;
use super::inventory::Hpa;
use super::kubernetes;
use super::own_query::OwnQuery;
use super::promql::{Placeholders, in_cluster};
use super::pulled::{Column, Pulled, Start};
use super::sources::{self, Candidate};
use crate::error::{Error, Result};
use crate::history::role::Role;

/// A history or, if Prometheus lacks what every history needs, the reason.
pub(crate) type Outcome = Result<Pulled>;

pub(crate) struct Puller<'a> {
    pub client: &'a Client,
    pub grid: Grid,
    pub own_queries: &'a [OwnQuery],
}

/// The window in which a source is looked for. It holds two samples at any usual scrape interval.
const PROBE_SECONDS: i64 = 600;

impl Puller<'_> {
    /// Fails only if Prometheus does.
    pub fn pull(&self, hpa: &Hpa) -> Result<Outcome> {
        let (found, has_own_load) = (self.sources_of(hpa)?, self.own_queries.iter().any(|own| own.role == Role::Load));
        let (chosen, warning) = choose(&found);
        let changed = hpa.changed_at.and_then(|at| Timestamp::from_second(at).ok());
        let changed =
            changed.map(|at| format!("its bounds or targets changed at or before {at}; calibrate with `--from {at}`"));
        let usable = Vec::from_iter(found[chosen..].iter().map(|&(candidate, _)| candidate));
        let scrape = self.scrape_seconds(hpa, usable.first().copied())?;
        // With four scrapes in a window, one that is lost does no harm.
        let names = placeholders(hpa, (4 * scrape).max(self.grid.step));

        let mut queries = Vec::from_iter(usable.first().map(|it| (Role::Load.name(), it.load())));
        queries.extend(usable.first().map(|it| (Role::Errors.name(), it.errors())));
        queries.extend(self.latencies(hpa, &usable)?.into_iter().flatten().map(|(role, query)| (role.name(), query)));
        queries.extend(kubernetes::queries(hpa));
        queries.retain(|(column, _)| !self.own_queries.iter().any(|own| own.replaces(column)));
        queries.iter_mut().for_each(|(_, query)| *query = in_cluster(query, hpa.cluster.as_deref()));
        queries.extend(self.own_queries.iter().map(|own| (own.role.name(), own.text.clone())));
        queries.sort_by_key(|(column, _)| Role::named(column).map_or(usize::MAX, |role| role as usize));
        let columns = queries.into_iter().map(|(name, query)| self.column(name, names.fill(&query)));

        let source =
            usable.first().filter(|_| !has_own_load).map(|it| format!("{} (`{}`)", it.source.name, it.source.counter));
        let mut pulled = Pulled {
            grid: self.grid,
            columns: columns.collect::<Result<_>>()?,
            starts: self.starts(hpa)?,
            source: source.unwrap_or("your query".into()),
            warnings: warning.filter(|_| !has_own_load).into_iter().chain(changed).collect(),
        };
        // A rate spans the time from the first sample in its range to the last.
        let is_ours = self.own_queries.iter().all(|own| own.role != Role::Load || own.text.contains("$window"));
        let window = is_ours.then(|| (3 * scrape).max(self.grid.step));
        Ok(pulled.tidy(hpa, self.own_queries, names.window_seconds, window).map(|()| pulled))
    }

    /// The sources that count any request of a service, in order of preference, each with a sample of its load.
    fn sources_of(&self, hpa: &Hpa) -> Result<Vec<(Candidate, Vec<f64>)>> {
        let mut found = Vec::new();
        for candidates in sources::candidates() {
            for candidate in candidates {
                let load = self.probe(hpa, &candidate.load())?;
                if load.iter().any(|&rate| rate > 0.0) {
                    found.push((candidate, load));
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The queries of the first source that has a latency.
    fn latencies(&self, hpa: &Hpa, sources: &[Candidate]) -> Result<Option<[(Role, String); 3]>> {
        for queries in sources.iter().filter_map(|source| source.latencies()) {
            if self.probe(hpa, &queries[0].1)?.iter().any(|&seconds| seconds > 0.0) {
                return Ok(Some(queries));
            }
        }
        Ok(None)
    }

    /// The longer of the scrape intervals of the load and the CPU, to the nearest 5 s.
    fn scrape_seconds(&self, hpa: &Hpa, source: Option<Candidate>) -> Result<i64> {
        let mut slowest = None;
        for series in source.map(Candidate::series).into_iter().chain([kubernetes::cpu_series(hpa)]) {
            let samples =
                self.probe(hpa, &format!("max(count_over_time({series}[$window]))"))?.into_iter().fold(0.0, f64::max);
            slowest = slowest
                .max((samples > 0.0).then(|| 5 * (PROBE_SECONDS as f64 / samples / 5.0).round().max(1.0) as i64));
        }
        Ok(slowest.unwrap_or(15))
    }

    /// The values of one of our queries at a few times in the range, with zero where it has none.
    fn probe(&self, hpa: &Hpa, query: &str) -> Result<Vec<f64>> {
        let (grid, query) = (self.grid.sampled(50), in_cluster(query, hpa.cluster.as_deref()));
        let (all, mut values) =
            (self.client.range(&placeholders(hpa, PROBE_SECONDS).fill(&query), grid)?, vec![0.0; grid.rows]);
        all.into_values().flatten().for_each(|(row, value)| values[row] = value);
        Ok(values)
    }

    fn column(&self, name: &'static str, query: String) -> Result<Column> {
        let (all, mut values) = (self.client.range(&query, self.grid)?, vec![f64::NAN; self.grid.rows]);
        for &(row, value) in all.values().flatten() {
            if !std::mem::replace(&mut values[row], value).is_nan() {
                let cause = format!("the query for `{name}` gives {} series, and must give one", all.len());
                return Err(Error::new(cause).remedy("wrap it in `sum(...)`, `avg(...)` or `max(...)`"));
            }
        }
        Ok(Column { name, query, values })
    }

    fn starts(&self, hpa: &Hpa) -> Result<Vec<Start>> {
        // Each time looks back over the step before it, so one more covers the end of the range.
        let coarse = self.grid.sampled(200);
        let (grid, names) =
            (Grid { rows: coarse.rows + 1, ..coarse }, placeholders(hpa, coarse.step.max(PROBE_SECONDS)));
        let [created, ready] = kubernetes::pod_times()
            .map(|query| self.client.range(&names.fill(&in_cluster(&query, hpa.cluster.as_deref())), grid));
        let (created, earliest) =
            (created?, |points: &[(usize, f64)]| points.iter().map(|it| it.1).fold(f64::MAX, f64::min));
        let start = |(labels, ready): (Labels, Vec<_>)| {
            Some(Start {
                created: earliest(created.get(&labels)?),
                ready: earliest(&ready),
                pod: labels.get("pod")?.clone(),
            })
        };
        Ok(ready?.into_iter().filter_map(start).collect())
    }
}

/// The index of the first source that sees nearly all of the load throughout, or else of the one that sees most. Any
/// result but a complete first source comes with a warning.
///
/// A load balancer does not see what other services send directly, and traffic may move to another balancer.
fn choose(found: &[(Candidate, Vec<f64>)]) -> (usize, Option<String>) {
    let Some((first, its_load)) = found.first() else { return (0, None) };
    let most =
        Vec::from_iter((0..its_load.len()).map(|row| found.iter().map(|(_, load)| load[row]).fold(0.0, f64::max)));
    let total: f64 = most.iter().sum();
    let share = |load: &[f64]| load.iter().sum::<f64>() / total;
    let is_whole = |load: &[f64]| {
        let missed = load.iter().zip(&most).filter(|&(seen, most)| *seen < 0.6 * most).map(|(seen, most)| most - seen);
        share(load) >= 0.7 && missed.sum::<f64>() <= 0.02 * total
    };
    match found.iter().position(|(_, load)| is_whole(load)) {
        Some(0) => (0, None),
        Some(index) => {
            let seen = format!("{} sees only {:.0}% of its requests", first.source.name, 100.0 * share(its_load));
            (index, Some(format!("{seen}, so another source was used")))
        }
        None => {
            let best = (0..found.len()).max_by(|&a, &b| share(&found[a].1).total_cmp(&share(&found[b].1))).unwrap_or(0);
            (
                best,
                Some(
                    "no single source sees its requests throughout; pull a shorter range, or give `--query load=PROMQL`"
                        .into(),
                ),
            )
        }
    }
}

fn placeholders(hpa: &Hpa, window_seconds: i64) -> Placeholders<'_> {
    let (namespace, name, pods) = (&hpa.namespace, &hpa.workload.name, hpa.workload.pods());
    Placeholders { namespace, hpa: &hpa.name, name, pods, window_seconds }
}

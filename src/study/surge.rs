//! A sudden rise in load that is added to a scenario, and judged only while it lasts.

use std::ops::Range;

use serde::Serialize;

use super::case::Case;
use crate::scenario::Scenario;
use crate::scenario::fault::{Fault, FaultKind, FaultTarget};
use crate::scenario::load_cursor::LoadCursor;
use crate::units::{Span, Time};

/// How long a surge lasts, in a run that is long enough.
const LENGTH: Span = Span::of_seconds(1800);

/// At how many times a surge is tried. A policy's headroom depends on where it stands between two scaling steps, so a few
/// times would flatter it.
const TIMES: usize = 12;

/// A surge tests headroom and not rare events, so a few seeds are enough.
const SEEDS: u64 = 3;

#[derive(Clone, Serialize)]
pub(crate) struct Surge {
    pub during: Range<Time>,
    /// The extra load, as a share of the scenario's own.
    pub rise: f64,
}

impl Surge {
    /// The times before `end` at which to try a surge, spread from the scenario's peak load to its lowest.
    pub fn times(scenario: &Scenario, end: Time, seed: u64) -> Vec<Range<Time>> {
        let length = LENGTH.min((end - scenario.timing.measure_from) / 2);
        // A run starts with the replicas for its first load, so a surge must come later than that.
        let (earliest, stride) = (scenario.timing.measure_from + length / 3, length / 3);
        let means = LoadCursor::new(scenario, scenario.focus, seed).means(stride.max(Span::TICK), end);
        let stretches =
            (0..).zip(means.windows(3)).map(|(index, means)| (Time::ZERO + stride * index, means.iter().sum()));
        let mut stretches: Vec<(Time, f64)> =
            stretches.filter(|&(from, load)| from >= earliest && from + length <= end && load > 0.0).collect();
        stretches.sort_by(|a, b| b.1.total_cmp(&a.1));
        let count = stretches.len().min(TIMES);
        let starts = (0..count).map(|nth| stretches[nth * stretches.len() / count].0);
        starts.map(|from| from..from + length).collect()
    }

    /// The case with this surge, on its first few seeds. It ends when the surge does, and measures nothing before it.
    pub fn added_to(&self, case: &Case) -> Option<Case> {
        let Range { start: from, end: until } = self.during;
        Case { seeds: case.first_seeds(SEEDS), ..case.clone() }.changed(|scenario, _| {
            for id in scenario.measured_ids() {
                let (kind, target) = (FaultKind::LoadSurge { factor: 1.0 + self.rise }, FaultTarget::Service(id));
                // A fault that never ends spares the run from watching for its recovery.
                let surge = Fault { from, until: Time::NEVER, kind, target };
                scenario.faults.extend(scenario.service(id).has_clients().then_some(surge));
            }
            (scenario.timing.measure_from, scenario.timing.end) = (from, until);
        })
    }
}

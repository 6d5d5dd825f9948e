//! Counts of the replicas that were started and removed, with the removals by cause.

use super::record::{Removal, RemovalCause};
use super::{Measure, Measures};
use crate::policy::guard::{PerSource, RemovalSource};

#[derive(Default)]
pub(crate) struct Churn {
    pub started: u64,
    pub creates_failed: u64,
    pub probes: u64,
    pub deferred: u64,
    pub evictions: u64,
    pub preempted: u64,
    pub resizes: u64,
    removed: u64,
    crashed: u64,
    /// Replicas destroyed while creates were failing, by the controller that removed them.
    destroyed: PerSource<u64>,
}

impl Churn {
    pub fn removal(&mut self, removal: &Removal) {
        self.removed += 1;
        match removal.cause {
            RemovalCause::Destroyed(by) => self.destroyed[by] += u64::from(removal.creates_failing),
            RemovalCause::Crash | RemovalCause::MachineLost => self.crashed += 1,
            RemovalCause::NeverReady | RemovalCause::Finished | RemovalCause::Probe => {}
        }
    }

    pub(super) fn finish(self, measures: &mut Measures) {
        for (measure, count) in [
            (Measure::Started, self.started),
            (Measure::Removed, self.removed),
            (Measure::CreatesFailed, self.creates_failed),
            (Measure::Crashed, self.crashed),
            (Measure::Destroyed, RemovalSource::all().map(|by| self.destroyed[by]).sum()),
            (Measure::DestroyedByScaleIn, self.destroyed[RemovalSource::ScaleIn]),
            (Measure::DestroyedByHealth, self.destroyed[RemovalSource::Health]),
            (Measure::DestroyedByRollout, self.destroyed[RemovalSource::Rollout]),
            (Measure::DestroyedByRetirement, self.destroyed[RemovalSource::Retirement]),
            (Measure::DestroyedByNodes, self.destroyed[RemovalSource::Nodes]),
            (Measure::DestroyedByResize, self.destroyed[RemovalSource::Resize]),
            (Measure::Evictions, self.evictions),
            (Measure::Preempted, self.preempted),
            (Measure::Resizes, self.resizes),
            (Measure::Deferred, self.deferred),
            (Measure::Probes, self.probes),
        ] {
            measures[measure] = Some(count as f64);
        }
    }
}

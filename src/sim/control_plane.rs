//! Brings the fleet to the size that is asked for, as far as creates succeed.

use super::fleet::Fleet;
use crate::measure::tally::Tally;
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::fault::{self, FaultKind};
use crate::units::Time;

pub(super) struct ControlPlane<'a> {
    scenario: &'a Scenario,
    idle_first: bool,
    /// Rounds of creates in a row in which some failed.
    failed_rounds: u32,
    /// No create is tried before this.
    backoff_until: Time,
    luck: Stream,
}

impl<'a> ControlPlane<'a> {
    pub fn new(scenario: &'a Scenario, idle_first: bool, seed: u64) -> Self {
        Self {
            scenario,
            idle_first,
            failed_rounds: 0,
            backoff_until: Time::ZERO,
            luck: Stream::new(seed, Source::CreateFailure),
        }
    }

    pub fn next_event(&self, now: Time) -> Time {
        if self.backoff_until > now { self.backoff_until } else { Time::NEVER }
    }

    pub fn reconcile(&mut self, now: Time, size: u32, fleet: &mut Fleet<'_>, tally: &mut Tally) {
        for _ in size..fleet.size() {
            fleet.remove_one(now, self.idle_first);
        }
        if fleet.size() == size {
            // The creates that failed are no longer wanted, and later ones start afresh.
            (self.failed_rounds, self.backoff_until) = (0, now);
        }
        if now < self.backoff_until {
            return;
        }
        let mut failed = 0;
        for _ in fleet.size()..size {
            if self.refuses(now) {
                failed += 1;
            } else {
                fleet.create(now);
            }
        }
        tally.creates_failed += failed;
        self.failed_rounds = if failed > 0 { self.failed_rounds + 1 } else { 0 };
        if failed > 0 {
            self.backoff_until = now + self.scenario.retry.after(self.failed_rounds);
        }
    }

    fn refuses(&mut self, now: Time) -> bool {
        fault::active(&self.scenario.faults, now)
            .any(|fault| matches!(*fault, FaultKind::CreateFailure { share } if self.luck.chance(share)))
    }
}

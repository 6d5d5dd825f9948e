//! Phase 6 for one service: adds each step of its traffic to its metrics and totals, and shows it to its observer.

use super::Service;
use super::view::ObservableState;
use crate::measure::record::{Observers, StepBlame};
use crate::sim::call_group::CallGroup;
use crate::sim::traffic::{LoadFactors, ReplicaClass};
use crate::units::Time;

impl Service {
    /// Phase 6 for a service with no calls: one step of traffic from `now`. Returns where it ended, which may be before
    /// `until`.
    #[inline(always)]
    pub fn step_alone(&mut self, now: Time, until: Time, group: &mut CallGroup, observers: &mut dyn Observers) -> Time {
        if group.try_repeat(now, until) {
            self.repeat_step(until);
            return until;
        }
        let factors = self.begin_step(now, until);
        group.advance(now, until, &[factors], std::slice::from_mut(&mut self.step));
        self.end_step(now, None, group, observers);
        self.step.until
    }

    /// Returns the load factors of a step that is about to be computed.
    #[inline(always)]
    pub fn begin_step(&mut self, now: Time, until: Time) -> LoadFactors {
        self.totals.begin_new_step(now);
        if self.needs_slow_path && self.work_factor.is_changing() {
            self.factors.work_factor = self.work_factor.mean(now, until);
        }
        self.factors
    }

    /// Records the step that has just been computed. `blame` is present for a service that has calls.
    #[inline(always)]
    pub fn end_step(
        &mut self,
        from: Time,
        blame: Option<&StepBlame>,
        group: &mut CallGroup,
        observers: &mut dyn Observers,
    ) {
        if self.needs_slow_path {
            group.flush_repeated_steps();
            self.record_step_details(from, blame, observers);
        }
        for pipeline in &mut self.state.pipelines {
            pipeline.record(&self.step, &self.state.replicas);
        }
        self.totals.add_step(&self.step.traffic);
    }

    /// Records the last step once more, as ending at `until`.
    #[inline(always)]
    pub fn repeat_step(&mut self, until: Time) {
        for pipeline in &mut self.state.pipelines {
            pipeline.record_again(until, &self.state.replicas);
        }
        self.totals.add_step(&self.step.traffic);
    }

    #[inline(always)]
    pub fn add_blame(&mut self, blame: &StepBlame) {
        self.totals.add_blame(blame);
    }

    /// Records what only some runs need from a step: a stream job's checkpoints, per-step measures or an observer. Such
    /// a step is never repeated.
    #[inline(never)]
    fn record_step_details(&mut self, from: Time, blame: Option<&StepBlame>, observers: &mut dyn Observers) {
        let step = &mut self.step;
        if let Some(rescaler) = &mut self.state.rescaler {
            rescaler.record(step, &self.state.replicas.count);
        }
        self.totals.add_step_details(from, step.seconds, &step.traffic);
        if let Some(true_load) = &mut self.true_load
            && let Some(observer) = observers.of(self.id)
        {
            let ObservableState { replicas, status, .. } = &self.state;
            let millicores = if replicas.resized { (1000.0 * status.cpu_request).round() as u32 } else { 0 };
            let speed = ReplicaClass { millicores, ..ReplicaClass::default() }.speed(&replicas.spec, self.factors);
            step.traffic.demand = true_load.total(from, step.until) / (replicas.spec.capacity_with_calls() * speed);
            step.traffic.busy = step.usage.busy;
            step.traffic.caused = blame.map_or(step.traffic.failed, |blame| blame.caused);
            observer.step(from, step.until, *status, &step.traffic);
        }
        self.needs_slow_path = self.work_factor.is_changing()
            || self.state.rescaler.is_some()
            || self.true_load.is_some()
            || self.totals.needs_step_details();
    }
}

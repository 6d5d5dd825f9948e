//! A baseline that scales on a perfect forecast of the load, but has the same cold starts and pauses as any policy.

use std::sync::Arc;

use super::fixed::start_with;
use crate::error::Result;
use crate::policy::actions::{Actions, Decision};
use crate::policy::controller::Controller;
use crate::policy::observation::Observation;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::metrics::Signal;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::units::{Span, Time, round_up};

#[derive(Clone, Copy)]
pub(crate) struct Oracle {
    /// The target utilisation of the replicas, from 0 to 1.
    pub utilization: f64,
    /// A replica is kept if it will be needed again within this time.
    pub hold: Span,
}

impl Oracle {
    /// The setup with a schedule for one seed's load in place of each scaled service's controllers.
    pub fn setup(self, setup: &Setup, seed: u64) -> Result<Setup> {
        let ids = setup.policy().scaled_ids(setup.scenario());
        let schedules = Vec::from_iter(ids.into_iter().map(|id| (id, self.schedule(setup.scenario(), id, seed))));
        setup.changed(|scenario, policy| {
            for (id, schedule) in &schedules {
                start_with(scenario, *id, schedule.counts.first().copied().unwrap_or(0));
                policy.services[id.0].controllers = vec![Arc::new(schedule.clone())];
            }
        })
    }

    fn schedule(self, scenario: &Scenario, id: ServiceId, seed: u64) -> Schedule {
        let service = scenario.service(id);
        let workload = &service.workload;
        // Each rescale pauses a stream job, so a stream job changes at most once in each `hold`.
        let slot_length = if workload.state().is_some() { self.hold } else { self.hold / 8 };
        let sample_step = Span::of_seconds(15).max(scenario.timing.end.since_start() / 100_000);
        let samples_per_slot = (slot_length.nanos() / sample_step.nanos()).max(1);
        let (slot_length, mut cursor) = (sample_step * samples_per_slot, 0);
        let required = (0..).zip(LoadCursor::new(scenario, id, seed).means(sample_step, scenario.timing.end)).map(
            |(index, rate)| {
                let at = Time::ZERO + sample_step * index;
                let work_factor = workload.work_factor.line_at(at, &mut cursor).mean(at, at);
                round_up(rate * work_factor / service.capacity_with_calls() / self.utilization)
            },
        );
        let peaks = Vec::from_iter(
            Vec::from_iter(required).chunks(samples_per_slot as usize).filter_map(|it| it.iter().copied().max()),
        );

        let hold_slots = (self.hold.nanos() / slot_length.nanos()).max(1) as usize;
        // A trailing maximum and then a leading minimum fill in every dip that is shorter than `hold`.
        let trailing_max: Vec<_> = (0..peaks.len() + hold_slots)
            .map(|end| max_between(&peaks, end.saturating_sub(hold_slots - 1), end))
            .collect();
        let counts = (0..peaks.len()).filter_map(|index| trailing_max[index..index + hold_slots].iter().copied().min());
        let node_type = scenario.nodes.as_ref().and_then(|nodes| service.placement.first_type(nodes));
        let node_startup = node_type.map_or(Span::ZERO, |nodes| nodes.boot.p95_until_warm() + nodes.image_pull);
        let lead_time = node_startup + service.cold_start.p95_until_warm();
        Schedule { counts: counts.collect(), slot_length, lead_time }
    }
}

/// The highest count from index `first` to `last` inclusive, or zero if there is none.
fn max_between(counts: &[u32], first: usize, last: usize) -> u32 {
    counts.iter().take(last + 1).skip(first).copied().max().unwrap_or(0)
}

/// A controller that requests each scheduled count `lead_time` early, so that it is ready when its slot starts.
#[derive(Clone)]
struct Schedule {
    counts: Arc<[u32]>,
    slot_length: Span,
    lead_time: Span,
}

impl Controller for Schedule {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let slot_at = |at: Time| (at.since_start().nanos() / self.slot_length.nanos()) as usize;
        actions.scale(Decision::recommend(max_between(
            &self.counts,
            slot_at(seen.now),
            slot_at(seen.now + self.lead_time),
        )));
        let next = |origin: Time| seen.now.round_down(origin, self.slot_length) + self.slot_length;
        next(Time::ZERO).min(next(Time::ZERO - self.lead_time))
    }
}

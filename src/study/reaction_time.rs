//! How long a policy takes to respond to a rise in load, and the headroom that is needed meanwhile.

use serde::Serialize;

use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::setup::Setup;
use crate::units::{Span, Time};

/// The parts of the delay from a step in load until the capacity for it is ready, in the worst case: the step just
/// misses a sample and a decision.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct ReactionTime {
    /// Half of the metric's window.
    pub averaging: Span,
    /// The wait for the next sample.
    pub sampling: Span,
    /// The delay before a sample reaches the controller.
    pub delivery: Span,
    /// The wait for the controller's next decision.
    pub deciding: Span,
    pub scale_up_delay: Span,
    /// A node's boot and image pull, if the scenario has a node pool.
    pub new_node: Span,
    pub cold_start: Span,
    /// Half of the warm-up, or a stream job's pause.
    pub settling: Span,
}

impl ReactionTime {
    /// The reaction time through the policy's fastest signal. `None` if the policy reads no signal.
    pub fn of(setup: &Setup, replicas: u32) -> Option<Self> {
        let (scenario, policy) = (setup.scenario(), setup.policy());
        let samplings = policy.signals(scenario).into_iter().map(|signal| scenario.primary().metrics[signal]);
        let quickest = samplings.min_by_key(|sampling| sampling.window / 2 + sampling.interval + sampling.delay)?;
        let pause = scenario.primary().workload.state().map(|state| state.pause(Time::ZERO, replicas, replicas + 1));
        Some(Self {
            averaging: quickest.window / 2,
            sampling: quickest.interval,
            delivery: quickest.delay,
            deciding: policy.primary().summary.interval,
            scale_up_delay: policy.primary().summary.scale_up_delay,
            new_node: scenario.primary_node_type().map_or(Span::ZERO, |nodes| nodes.boot.typical() + nodes.image_pull),
            cold_start: scenario.primary().cold_start.typical(),
            settling: pause.unwrap_or_default()
                + scenario.primary().cold_start.warmup.map_or(Span::ZERO, |it| it.time / 2),
        })
    }

    pub fn total(self) -> Span {
        let parts = [
            self.sampling,
            self.delivery,
            self.deciding,
            self.scale_up_delay,
            self.new_node,
            self.cold_start,
            self.settling,
        ];
        parts.into_iter().fold(self.averaging, |total, part| (total + part).min(Span::LONGEST))
    }

    /// The largest relative growth of the load within this reaction time. A starting load below one replica's capacity
    /// counts as one replica's capacity.
    pub fn headroom(self, scenario: &Scenario, seed: u64) -> f64 {
        let step = (self.total() / 10).max(scenario.timing.end.since_start() / 100_000);
        let lookahead_steps = (self.total().nanos() / step.nanos()).max(1) as usize;
        let rates = LoadCursor::new(scenario, scenario.focus, seed).means(step, scenario.timing.end);
        let rise = |(index, before): (usize, &f64)| {
            rates[index..].iter().take(lookahead_steps + 1).fold(0.0, |peak, &rate| rate.max(peak))
                / before.max(scenario.primary().workload.capacity)
        };
        rates.iter().enumerate().map(rise).fold(1.0, f64::max) - 1.0
    }
}

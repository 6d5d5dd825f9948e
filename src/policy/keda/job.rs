//! A ScaledJob of KEDA 2.20: each poll creates jobs, and each job takes one item and ends.

use std::sync::Arc;

use super::trigger::{Trigger, TriggerValue};
use crate::policy::actions::{Actions, Decision};
use crate::policy::controller::Controller;
use crate::policy::fleet_view::ReplicaPhase;
use crate::policy::observation::Observation;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

#[derive(Clone)]
pub(crate) struct ScaledJob {
    pub triggers: Arc<[Trigger]>,
    pub poll: Span,
    pub min: u32,
    /// The most jobs above `min`.
    pub most_extra: u32,
    pub strategy: Strategy,
    pub combination: Combination,
    pub pending_until: PendingUntil,
}

#[derive(Clone, Copy)]
pub(crate) enum Strategy {
    Default,
    Custom { deduction: u32, running_share: f64 },
    Accurate,
    Eager,
}

/// `multipleScalersCalculation`: how the active triggers are combined.
#[derive(Clone, Copy)]
pub(crate) enum Combination {
    Max,
    Min,
    Average,
    Sum,
}

/// Until when KEDA counts a job as pending, and so expects it to take a waiting item.
#[derive(Clone, Copy)]
pub(crate) enum PendingUntil {
    Created,
    Scheduled,
    Ready,
}

/// What the active triggers report.
#[derive(Clone, Copy, Default)]
struct Demand {
    queue_length: f64,
    jobs: f64,
}

impl Controller for ScaledJob {
    fn signals(&self) -> Vec<Signal> {
        self.triggers.iter().filter_map(|trigger| trigger.activation_signal).collect()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let reads = Vec::from_iter(self.triggers.iter().map(|trigger| trigger.read(seen)));
        let (demand, pending) = (self.demand(&reads), self.pending(seen));
        let created = match demand {
            None if self.min == 0 => 0,
            _ if seen.desired < self.min => self.min - seen.desired,
            demand => self.jobs_to_create(demand.unwrap_or_default(), seen.desired - self.min, pending),
        };
        // The `custom` strategy limits each poll, and so may run more jobs than the maximum.
        actions.emit_unbounded(Decision::recommend(seen.desired.saturating_add(created).min(MAX_REPLICAS)));
        actions.explain(|| {
            let triggers = self.triggers.iter().zip(reads).map(|(trigger, read)| trigger.metric_target.explain(read));
            let jobs = format!("{} jobs are unfinished and {pending} pending, so {created} are created", seen.desired);
            Vec::from_iter(triggers.chain([jobs])).join("; ")
        });
        seen.now + self.poll
    }
}

impl ScaledJob {
    /// The combined demand of the active triggers. `None` if there are none.
    fn demand(&self, reads: &[TriggerValue]) -> Option<Demand> {
        let active = self.triggers.iter().zip(reads).filter(|(_, read)| read.is_active());
        let demands = Vec::from_iter(active.filter_map(|(trigger, read)| {
            let queue_length = read.value()?;
            Some(Demand {
                queue_length,
                jobs: (queue_length / trigger.metric_target.target).min(self.most_extra.into()),
            })
        }));
        let count = if let Combination::Average = self.combination { demands.len() as f64 } else { 1.0 };
        let combined = demands.into_iter().reduce(|first, second| match self.combination {
            Combination::Max if second.queue_length > first.queue_length => second,
            Combination::Min if second.queue_length < first.queue_length => second,
            Combination::Max | Combination::Min => first,
            Combination::Average | Combination::Sum => {
                Demand { queue_length: first.queue_length + second.queue_length, jobs: first.jobs + second.jobs }
            }
        })?;
        let jobs = (combined.jobs / count).min(self.most_extra.into());
        Some(Demand { queue_length: (combined.queue_length / count).ceil(), jobs: jobs.ceil() })
    }

    fn pending(&self, seen: &Observation<'_>) -> u32 {
        let has_no_node = |phase| matches!(phase, ReplicaPhase::Pending | ReplicaPhase::CreateHanging);
        seen.desired.saturating_sub(match self.pending_until {
            PendingUntil::Created => seen.desired,
            PendingUntil::Scheduled => seen.fleet.replicas().filter(|it| !has_no_node(it.phase)).count() as u32,
            PendingUntil::Ready => seen.ready,
        })
    }

    /// `running` is the unfinished jobs above the minimum.
    fn jobs_to_create(&self, Demand { queue_length, jobs }: Demand, running: u32, pending: u32) -> u32 {
        let [most, running, pending] = [self.most_extra, running, pending].map(f64::from);
        let created = match self.strategy {
            Strategy::Default => queue_length.min(jobs - running),
            Strategy::Custom { deduction, running_share } => {
                queue_length.min(most).min(jobs - f64::from(deduction) - (running * running_share).trunc())
            }
            Strategy::Accurate if jobs + running - pending > most => queue_length.min(most - running),
            Strategy::Accurate => queue_length.min(jobs - pending),
            Strategy::Eager => jobs.min(most - running - pending),
        };
        created.max(0.0) as u32
    }
}

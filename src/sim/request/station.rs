//! One service of the `request` engine, of either kind of workload.

use std::sync::Arc;

use super::arrivals::ClientLoad;
use super::queue::QueueItems;
use super::servers::Servers;
use super::service::ServiceRequests;
use super::stats::StepStats;
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::workload::Kind;
use crate::sim::topology::Member;
use crate::sim::traffic::{LoadFactors, Step};
use crate::units::Time;

pub(super) enum Station {
    Service(Box<ServiceRequests>),
    Queue(Box<QueueItems>),
}

impl Station {
    /// `seed` is the run's seed.
    pub fn new(scenario: &Arc<Scenario>, policy: &Policy, Member { id, spec, .. }: &Member, seed: u64) -> Self {
        let stats = StepStats::new(spec, scenario.graph.calls_to(*id).any(|call| call.retries.is_some()));
        match &spec.workload.kind {
            Kind::Service(service) => Self::Service(ServiceRequests::new(spec, service, spec.seed(seed), stats).into()),
            // A queue workload reads the arrivals twice, for the tail and the head of its backlog, so it owns its load.
            Kind::Queue(queue) => {
                let (load, policy) = (ClientLoad::new(scenario, *id, seed), &policy.services[id.0]);
                let job_interval = policy.runs_jobs().then_some(policy.summary.interval);
                Self::Queue(QueueItems::new(spec, queue, spec.seed(seed), load, job_interval, stats).into())
            }
        }
    }

    pub fn servers(&self) -> &Servers {
        match self {
            Self::Service(service) => &service.servers,
            Self::Queue(queue) => &queue.servers,
        }
    }

    pub fn stats(&mut self) -> &mut StepStats {
        match self {
            Self::Service(service) => &mut service.stats,
            Self::Queue(queue) => &mut queue.stats,
        }
    }

    pub fn begin_step(&mut self, from: Time, until: Time, factors: LoadFactors) {
        match self {
            Self::Service(service) => service.begin_step(from, until, factors),
            Self::Queue(queue) => queue.begin_step(from, until, factors),
        }
    }

    pub fn end_step(&mut self, from: Time) -> Step {
        match self {
            Self::Service(service) => service.end_step(),
            Self::Queue(queue) => queue.end_step(from),
        }
    }

    #[inline]
    pub fn next_event(&mut self, now: Time) -> Time {
        match self {
            Self::Service(service) => service.servers.running.next().min(service.servers.next_kill),
            Self::Queue(queue) => queue.next_event(now),
        }
    }

    /// Keeps a request on server `index` while it waits for its calls.
    pub fn block(&mut self, now: Time, index: usize) {
        match self {
            Self::Service(service) => service.block(now, index),
            Self::Queue(queue) => queue.add_blocked(now, index, 1),
        }
    }

    /// Ends a request's wait for its calls. The request must be released next.
    pub fn unblock(&mut self, now: Time, index: usize) {
        match self {
            Self::Service(service) => _ = service.servers.add_blocked(now, index, -1, &mut service.stats),
            Self::Queue(queue) => queue.add_blocked(now, index, -1),
        }
    }
}

//! A service workload in the `request` engine: the load balancer, and a queue at each replica.

use std::collections::VecDeque;
use std::iter::repeat_n;
use std::sync::Arc;

use super::arrivals::RequestSizes;
use super::load_balancer::LoadBalancer;
use super::servers::{Job, Servers, settling_time};
use super::stats::StepStats;
use crate::policy::fleet_view::ReplicaId;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{Balancer, ServiceWorkload};
use crate::sim::traffic::{LoadFactors, ReplicaClass, ServiceTraffic, Step, Termination};
use crate::units::{Span, Time};

pub(super) struct ServiceRequests {
    spec: Arc<ServiceSpec>,
    pub workload: ServiceWorkload,
    sizes: RequestSizes,
    /// The stream for every draw that depends on the fleet, and so on the policy.
    rng: RandomStream,
    pub servers: Servers,
    /// The balancers of the ordinary replicas (index 0) and of the hot replicas of a skewed load (index 1).
    balancers: [LoadBalancer; 2],
    /// With even arrivals, the accumulated share of requests owed to the hot replicas. They get one when it reaches 1.
    hot_credit: f64,
    /// The requests waiting in the service's `buffer`. While any wait here, no slot is free.
    front_queue: VecDeque<Job>,
    /// The requests that have timed out in the front queue, and have not been taken from here.
    pub expired: Vec<Job>,
    pub stats: StepStats,
}

impl ServiceRequests {
    pub fn new(spec: &Arc<ServiceSpec>, service: &ServiceWorkload, seed: u64, stats: StepStats) -> Self {
        Self {
            spec: Arc::clone(spec),
            workload: service.clone(),
            sizes: RequestSizes::new(spec, seed, RandomSource::Sizes),
            rng: RandomStream::new(seed, RandomSource::Routing),
            servers: Servers::new(spec),
            balancers: [service.balancer; 2].map(LoadBalancer::new),
            hot_credit: 0.0,
            front_queue: VecDeque::new(),
            expired: Vec::new(),
            stats,
        }
    }

    /// How long to simulate a constant `rate` so that the empty start no longer shows.
    pub fn settling_time(&self, rate: f64) -> Span {
        settling_time(&self.spec, rate, self.workload.queue)
    }

    pub fn begin_step(&mut self, from: Time, until: Time, factors: LoadFactors) {
        if self.servers.needs_reconfiguring(factors) {
            self.servers.reconfigure(from, factors, 1.0);
            self.fill_slots(from);
        }
        self.drop_timed_out(from);
        let queued: usize = self.servers.serving().map(|(_, index, _)| self.servers.queues[index].len()).sum();
        self.stats.begin_step(from, until, (queued + self.front_queue.len()) as f64);
        self.servers.account_in_flight(from, &mut self.stats);
    }

    /// Counts a new request, and returns its size.
    #[inline(always)]
    pub fn offer(&mut self) -> f32 {
        self.stats.step.traffic.offered += 1.0;
        self.sizes.next()
    }

    /// Counts a retry, and returns its size.
    pub fn retry(&mut self) -> f32 {
        self.stats.totals.retries += 1.0;
        self.rng.gamma(self.spec.workload.service_cv) as f32
    }

    pub fn end_step(&mut self) -> Step {
        self.servers.finish_step(&mut self.stats);
        let mut step = self.stats.end_step();
        let slots = f64::from(self.spec.workload.concurrency);
        let capacity: f64 = self.servers.serving().map(|(_, _, server)| slots / server.service_seconds).sum();
        if capacity > 0.0 {
            (step.traffic.lag, step.usage.lag) = (step.traffic.backlog / capacity, step.usage.waiting / capacity);
        }
        if let Some(oldest) = self.front_queue.front() {
            step.traffic.lag = (step.until - oldest.arrived).min(self.workload.timeout).seconds();
            step.usage.lag = step.traffic.lag * step.seconds;
        }
        step
    }

    /// Routes an attempt to a replica. Returns false if it has failed at once.
    #[inline(always)]
    pub fn admit(&mut self, now: Time, job: Job) -> bool {
        let Some(index) = self.route() else { return self.buffer(now, job, true) };
        let server = &mut self.servers.all[index];
        if server.class.broken {
            return false;
        } else if server.load >= self.spec.workload.concurrency + self.workload.queue {
            return self.buffer(now, job, false);
        }
        server.load += 1;
        if server.load <= server.slots {
            self.servers.start(now, index, job, &mut self.stats);
        } else {
            self.servers.queues[index].push_back(job);
            self.stats.add_waiting(now, 1.0);
        }
        self.balancers[usize::from(self.servers.all[index].class.hot)].increment_load(index);
        true
    }

    /// Counts an attempt, and chooses its server. `None` if there is none, or if earlier requests are in the front queue.
    #[inline(always)]
    pub fn route(&mut self) -> Option<usize> {
        self.stats.step.usage.attempts += 1.0;
        let group = usize::from(!self.balancers[1].is_empty() && self.routes_to_hot());
        if self.front_queue.is_empty() { self.balancers[group].choose(&mut self.rng) } else { None }
    }

    /// Whether a request depends only on those that were sent to its replica before it.
    pub fn has_independent_replicas(&self) -> bool {
        let ServiceWorkload { balancer, buffer, retries, .. } = self.workload;
        balancer != Balancer::LeastBusy
            && buffer.is_none()
            && retries.is_none()
            && self.spec.workload.request_contention().is_none()
    }

    /// Puts a request in the front queue if the buffer takes it, and returns whether it did. The request found its
    /// replica full or, if `unrouted`, was sent to no replica.
    #[cold]
    fn buffer(&mut self, now: Time, job: Job, unrouted: bool) -> bool {
        let buffer = self.workload.buffer.filter(|buffer| unrouted || buffer.takes_overflow);
        if buffer.is_none_or(|buffer| self.front_queue.len() >= buffer.capacity as usize) {
            return false;
        }
        self.front_queue.push_back(job);
        self.stats.add_waiting(now, 1.0);
        if !unrouted {
            self.fill_slots(now);
        }
        true
    }

    /// Starts requests from the front queue in every free slot, then rebuilds the balancers.
    fn fill_slots(&mut self, now: Time) {
        for (index, load) in self.servers.loads(|class| !self.front_queue.is_empty() && !class.broken) {
            (load..self.servers.all[index].slots).take_while(|_| self.start_buffered(now, index)).for_each(drop);
        }
        for (balancer, hot) in self.balancers.iter_mut().zip([false, true]) {
            let mut members = self.servers.loads(|class| class.hot == hot);
            if self.workload.max_connection_age.is_some() {
                // The choice is random, so a replica that is listed more often gets more.
                let copies =
                    |member: &(usize, u32)| repeat_n(*member, self.servers.all[member.0].class.weight() as usize);
                members = members.iter().flat_map(copies).collect();
            }
            balancer.rebuild(members);
        }
    }

    /// Starts the oldest request in the front queue on server `index`. Returns false if there is none.
    #[cold]
    fn start_buffered(&mut self, now: Time, index: usize) -> bool {
        self.drop_timed_out(now);
        let Some(job) = self.front_queue.pop_front() else { return false };
        self.end_wait(now, index, job);
        self.servers.all[index].load += 1;
        self.servers.start(now, index, job, &mut self.stats);
        true
    }

    fn drop_timed_out(&mut self, now: Time) {
        while let Some(job) = self.front_queue.pop_front_if(|job| job.arrived + self.workload.timeout <= now) {
            self.expired.push(job);
            self.stats.add_waiting(now, -1.0);
        }
    }

    fn routes_to_hot(&mut self) -> bool {
        let share = self.spec.workload.skew.map_or(0.0, |skew| skew.load);
        if self.spec.workload.arrivals.scv() > 0.0 {
            return self.rng.chance(share);
        }
        self.hot_credit = self.hot_credit.fract() + share;
        self.hot_credit >= 1.0
    }

    /// Records work that was done for a client who had given up.
    pub fn waste(&mut self, index: usize, job: Job) {
        self.stats.totals.lost_work += f64::from(job.size) * self.servers.all[index].service_seconds;
    }

    /// Keeps a request on server `index` while it waits for its calls. If a thread is spare, another request starts.
    pub fn block(&mut self, now: Time, index: usize) {
        if self.servers.add_blocked(now, index, 1, &mut self.stats) {
            self.start_waiting(now, index);
            if !self.front_queue.is_empty() {
                self.fill_slots(now);
            }
        }
    }

    /// Takes an answered request off server `index`, and gives its slot to the next waiting request.
    #[inline(always)]
    pub fn release(&mut self, now: Time, index: usize) {
        let server = &mut self.servers.all[index];
        server.load -= 1;
        let is_free = || server.in_service && server.load < server.slots && !server.class.broken;
        if !self.front_queue.is_empty() && is_free() && self.start_buffered(now, index) {
            return;
        }
        let server = &self.servers.all[index];
        if server.in_service {
            self.balancers[usize::from(server.class.hot)].decrement_load(index, server.load);
        }
        self.start_waiting(now, index);
    }

    /// Starts the first request in the queue of server `index`, if it has a free slot.
    #[inline(always)]
    fn start_waiting(&mut self, now: Time, index: usize) {
        let server = &self.servers.all[index];
        if server.load >= server.slots
            && let queue = &mut self.servers.queues[index]
            && server.load - (queue.len() as u32) < server.slots
            && let Some(next) = queue.pop_front()
        {
            self.end_wait(now, index, next);
            self.servers.start(now, index, next, &mut self.stats);
        }
    }

    /// Records that a request which has waited starts on server `index` at `now`.
    #[inline(always)]
    pub fn end_wait(&mut self, now: Time, index: usize, job: Job) {
        self.stats.add_waiting(now, if self.servers.all[index].in_service { -1.0 } else { 0.0 });
        self.stats.totals.max_lag = self.stats.totals.max_lag.max(now - job.arrived);
    }
}

impl ServiceTraffic for ServiceRequests {
    fn set_class(&mut self, id: ReplicaId, _: Option<ReplicaClass>, to: ReplicaClass) {
        self.servers.set_class(id, to);
    }

    fn leave(&mut self, now: Time, id: ReplicaId, _: ReplicaClass, termination: Termination) -> Span {
        self.servers.leave(now, id, termination);
        Span::ZERO
    }

    fn in_flight(&self, id: ReplicaId, _: ReplicaClass) -> f64 {
        self.servers.get(id).map_or(0.0, |server| server.load.into())
    }

    fn rejection_probability(&self, id: ReplicaId, _: ReplicaClass, timeout: Span) -> f64 {
        let slots = self.spec.workload.concurrency;
        let rejected = self.servers.get(id).is_some_and(|server| {
            let seconds_per_request = (server.service_seconds / f64::from(slots))
                .max((server.service_seconds + self.spec.idle_call_seconds) / f64::from(self.spec.threads()));
            let wait = f64::from((server.load + 1).saturating_sub(server.slots)) * seconds_per_request;
            server.load == slots + self.workload.queue || wait > timeout.seconds()
        });
        f64::from(u8::from(rejected))
    }

    fn least_loaded(&self) -> Option<ReplicaId> {
        self.servers.least_loaded()
    }
}

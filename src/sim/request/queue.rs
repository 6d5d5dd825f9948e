//! A queue workload in the `request` engine: workers that share one backlog, simulated item by item.
//!
//! The backlog's items are not stored. They start in arrival order, so the head of the backlog is a second cursor over
//! the same arrivals, which trails the cursor at the tail. Only items from other services, and interrupted ones, are
//! stored.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::arrivals::{Arrivals, ClientLoad, RequestSizes};
use super::clients::AttemptId;
use super::event_queue::EventQueue;
use super::load_balancer::LoadBalancer;
use super::servers::{Job, Servers, settling_time};
use super::stats::StepStats;
use crate::measure::record::Totals;
use crate::policy::fleet_view::ReplicaId;
use crate::random::{RandomSource, RandomStream};
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{Balancer, OnTermination, QueueWorkload};
use crate::sim::traffic::{
    LoadFactors, Repeat, ReplicaClass, ServiceTraffic, Step, Termination, Traffic, stream_buffer,
};
use crate::units::{Span, Time, round_up};

/// The `attempt` of an item that has never been interrupted.
const FIRST_ATTEMPT: AttemptId = 0;

pub(super) struct QueueItems {
    spec: Arc<ServiceSpec>,
    queue: QueueWorkload,
    /// The seed of the service.
    seed: u64,
    load: ClientLoad,
    /// The arrivals that have yet to join the backlog.
    tail: Arrivals,
    /// The arrivals that have yet to leave the backlog.
    head: Arrivals,
    sizes: RequestSizes,
    rng: RandomStream,
    /// Interrupted items that are waiting out their requeue delay.
    requeued: EventQueue<Job>,
    /// The items of the backlog that are not among the arrivals: those from calls, and interrupted ones that are back.
    stored: VecDeque<Job>,
    /// When each unfinished item that was interrupted first arrived, by the `attempt` of its job.
    first_arrivals: BTreeMap<AttemptId, Time>,
    backlog: f64,
    /// When the last item left the backlog, or the step began.
    head_changed_at: Time,
    pub servers: Servers,
    balancer: LoadBalancer,
    /// How many more items can start. Negative if a scale-in has left more items running than there are slots.
    free_slots: i64,
    /// The items that the workers can work on at once.
    whole_slots: u32,
    /// When the backlog was first empty with a slot free in this step, or else the end of the step.
    cleared: Time,
    paused: bool,
    /// Whether each worker takes one item as it starts, and no other.
    runs_jobs: bool,
    /// How long an item waits although the workers keep up: for a job, the time to be launched and to start.
    normal_wait: Span,
    /// The load factors of the last step.
    factors: LoadFactors,
    pub stats: StepStats,
}

impl QueueItems {
    /// `job_interval` is the time between launches of jobs, if each replica takes only one item.
    pub fn new(
        spec: &Arc<ServiceSpec>,
        queue: &QueueWorkload,
        seed: u64,
        load: ClientLoad,
        job_interval: Option<Span>,
        stats: StepStats,
    ) -> Self {
        Self {
            spec: Arc::clone(spec),
            queue: queue.clone(),
            seed,
            tail: load.arrivals(),
            head: load.arrivals(),
            load,
            sizes: RequestSizes::new(spec, seed, RandomSource::Routing),
            rng: RandomStream::new(seed, RandomSource::Routing),
            requeued: EventQueue::new(),
            stored: VecDeque::new(),
            first_arrivals: BTreeMap::new(),
            backlog: 0.0,
            head_changed_at: Time::ZERO,
            servers: Servers::new(spec),
            balancer: LoadBalancer::new(Balancer::LeastBusy),
            free_slots: 0,
            whole_slots: 0,
            cleared: Time::ZERO,
            paused: false,
            runs_jobs: job_interval.is_some(),
            normal_wait: job_interval.map_or(Span::ZERO, |interval| interval + spec.cold_start.p95_until_warm()),
            factors: LoadFactors::initial(&spec.workload, 1),
            stats,
        }
    }

    fn reconfigure(&mut self, now: Time, factors: LoadFactors) {
        let (workload, workers) = (&self.spec.workload, self.servers.loads(|class| !class.broken));
        // Partitions and skew can leave a fraction of a slot, which slows all the whole ones a little.
        let slots =
            workload.effective_workers((workers.len() as u32).min(factors.width)) * f64::from(workload.concurrency);
        let whole_slots = round_up(slots);
        self.servers.reconfigure(now, factors, if whole_slots > 0 { slots / f64::from(whole_slots) } else { 1.0 });
        let used_slots = |&(index, load): &(usize, u32)| {
            i64::from(load + workload.concurrency) - i64::from(self.servers.all[index].slots)
        };
        self.free_slots = i64::from(whole_slots) - workers.iter().map(used_slots).sum::<i64>();
        self.free_slots = if self.runs_jobs { 0 } else { self.free_slots };
        (self.whole_slots, self.paused, self.factors) = (whole_slots, factors.width == 0, factors);
        self.balancer.rebuild(workers);
    }

    /// The arrival time of the item at the head of the backlog, or of the next item if the backlog is empty.
    #[inline]
    fn oldest(&self) -> Time {
        self.stored.front().map_or(self.head.next, |job| job.arrived.min(self.head.next))
    }

    #[inline(always)]
    fn take_oldest(&mut self, now: Time) -> Job {
        let job = self.stored.pop_front_if(|job| job.arrived < self.head.next).unwrap_or_else(|| {
            let arrived = self.head.next;
            self.head.pop();
            Job { arrived, size: self.sizes.next(), attempt: FIRST_ATTEMPT }
        });
        self.stats.add_waiting(now, -1.0);
        self.record_lag(job.arrived, now);
        job
    }

    /// Records the lag of an item that has been at the head of the backlog until `now`.
    #[inline]
    fn record_lag(&mut self, arrived: Time, now: Time) {
        let [before, after] = [self.head_changed_at.max(arrived), now].map(|at| (at - arrived).approx_seconds());
        self.stats.step.usage.lag += (after * after - before * before) / 2.0;
        (self.head_changed_at, self.stats.totals.max_lag) = (now, self.stats.totals.max_lag.max(now - arrived));
    }

    /// When the next event is due, which is not before `now`.
    #[inline(always)]
    pub fn next_event(&mut self, now: Time) -> Time {
        let oldest = self.oldest();
        let head_leaves_at = match (self.free_slots > 0, self.queue.deadline) {
            (true, _) => oldest.max(now),
            (false, deadline) => deadline.map_or(Time::NEVER, |deadline| oldest + deadline),
        };
        if self.free_slots > 0 && oldest > now {
            self.cleared = self.cleared.min(now);
        }
        self.servers.running.next().min(head_leaves_at).min(self.requeued.next()).min(self.servers.next_kill)
    }

    /// Handles one event that is due at `now`. If an item has finished its own work, returns it with its worker's index.
    #[inline(always)]
    pub fn process_event(&mut self, now: Time) -> Option<(usize, Job)> {
        if let Some(finished) = self.servers.finish(now) {
            return Some(finished);
        } else if now == self.requeued.next().min(self.servers.next_kill) {
            self.interrupt(now);
        } else {
            let job = self.take_oldest(now);
            self.start_or_drop(now, job);
        }
        None
    }

    /// Adds an item from another service to the backlog.
    pub fn push(&mut self, now: Time) {
        self.stored.push_back(Job { arrived: now, size: self.sizes.next(), attempt: FIRST_ATTEMPT });
        self.stats.add_waiting(now, 1.0);
        self.stats.step.traffic.offered += 1.0;
    }

    /// Whether the buffer between two vertices of a stream job is full.
    pub fn is_full(&self) -> bool {
        self.stored.len() > stream_buffer(self.whole_slots.into()) as usize
    }

    /// Counts one more item on a worker as waiting for its calls, or one fewer if `change` is -1.
    pub fn add_blocked(&mut self, now: Time, index: usize, change: i32) {
        if self.servers.add_blocked(now, index, change, &mut self.stats) && self.takes_items(index) {
            self.free_slots += i64::from(change);
        }
    }

    /// Takes an item that has ended off its worker.
    #[inline(always)]
    pub fn release(&mut self, now: Time, index: usize, job: Job, is_served: bool) {
        let earlier = job.arrived - self.take_first_arrival(job);
        self.stats.record_answer(now - job.arrived, is_served.then_some(earlier.approx_seconds() as f32));
        self.stats.step.traffic.failed += f64::from(u8::from(!is_served));
        self.servers.all[index].load -= 1;
        if self.takes_items(index) {
            self.balancer.decrement_load(index, self.servers.all[index].load);
            self.free_slots += 1;
        }
    }

    #[inline(always)]
    fn takes_items(&self, index: usize) -> bool {
        let worker = &self.servers.all[index];
        worker.in_service && !worker.class.broken && !self.runs_jobs
    }

    /// Starts an item on the least busy worker. With no slot free the item has reached its deadline, and fails.
    #[inline(always)]
    fn start_or_drop(&mut self, now: Time, job: Job) {
        match self.balancer.choose(&mut self.rng).filter(|_| self.free_slots > 0) {
            Some(index) => {
                self.servers.all[index].load += 1;
                self.servers.start(now, index, job, &mut self.stats);
                self.balancer.increment_load(index);
                self.free_slots -= 1;
            }
            None => self.fail(job),
        }
    }

    fn fail(&mut self, job: Job) {
        self.take_first_arrival(job);
        self.stats.step.traffic.failed += 1.0;
    }

    /// When the item of a job that has ended first arrived.
    #[inline(always)]
    fn take_first_arrival(&mut self, job: Job) -> Time {
        let interrupted = (job.attempt != FIRST_ATTEMPT).then(|| self.first_arrivals.remove(&job.attempt));
        interrupted.flatten().unwrap_or(job.arrived)
    }

    /// Handles a requeued item that rejoins the backlog, or else the workers that are due to be killed.
    #[cold]
    fn interrupt(&mut self, now: Time) {
        if let Some(job) = self.requeued.pop(now) {
            let first_arrival = self.take_first_arrival(job);
            let attempt = 1 + self.first_arrivals.last_key_value().map_or(FIRST_ATTEMPT, |(&last, _)| last);
            self.first_arrivals.insert(attempt, first_arrival);
            self.stored.push_back(Job { arrived: now, attempt, ..job });
            return self.stats.add_waiting(now, 1.0);
        }
        let killed = self.servers.kill_due(now, &mut self.stats);
        killed.into_iter().for_each(|(job, on_termination)| self.lose(now, job, on_termination));
    }

    /// Handles an item whose worker has been killed.
    pub fn lose(&mut self, now: Time, job: Job, on_termination: OnTermination) {
        match on_termination {
            OnTermination::Requeue(delay) => self.requeued.push(now + delay, job),
            OnTermination::Fail | OnTermination::Finish => self.fail(job),
        }
    }

    /// The rate of its own load before t = 0. An overloaded workload starts with no backlog, so that rate is capped at its
    /// throughput.
    pub fn past_rate(&self, factors: LoadFactors) -> f64 {
        let workload = &self.spec.workload;
        let workers = workload.effective_workers(self.servers.serving().count() as u32);
        self.load.first_rate().min(workers * workload.capacity * ReplicaClass::default().speed(&self.spec, factors))
    }

    /// Prepares to run for `span` before t = 0.
    pub fn begin_warm_up(&mut self, span: Span, factors: LoadFactors) {
        [self.tail, self.head] = [(); 2].map(|()| self.load.warmup_arrivals(self.past_rate(factors), span));
    }

    /// Empties the backlog, and corrects `step`, which is one second of the warm-up.
    pub fn end_warm_up(&mut self, factors: LoadFactors, step: &mut Step) {
        [self.tail, self.head] = [(); 2].map(|()| self.load.arrivals());
        (self.sizes, self.backlog) = (RequestSizes::new(&self.spec, self.seed, RandomSource::Sizes), 0.0);
        self.stored.clear();
        (step.traffic.backlog, step.traffic.lag) = (0.0, 0.0);
        step.usage.attempts += self.load.first_rate() - self.past_rate(factors);
    }

    pub fn begin_step(&mut self, from: Time, until: Time, factors: LoadFactors) {
        if self.servers.needs_reconfiguring(factors) {
            self.reconfigure(from, factors);
        }
        self.stats.begin_step(from, until, self.backlog);
        if self.paused {
            self.servers.retime(from, |finish, _| finish + (until - from));
        } else {
            self.servers.account_in_flight(from, &mut self.stats);
        }
        while self.tail.next < until {
            self.stats.add_waiting(self.tail.next, 1.0);
            self.stats.step.traffic.offered += 1.0;
            self.tail.pop();
        }
        (self.head_changed_at, self.cleared) = (from, until);
    }

    pub fn end_step(&mut self, from: Time) -> Step {
        let until = self.stats.step.until;
        let oldest = self.oldest().min(until);
        self.record_lag(oldest, until);
        self.servers.finish_step(&mut self.stats);
        let mut step = self.stats.end_step();
        step.usage.attempts = step.traffic.offered;
        step.traffic.lag = (until - oldest).seconds();
        let was_backlogged = self.cleared < until || oldest + self.normal_wait < until;
        step.traffic.backlogged_seconds = if was_backlogged { (self.cleared - from).seconds() } else { 0.0 };
        self.backlog = step.traffic.backlog;
        step
    }

    /// The items that are waiting or doing their own work.
    pub fn unblocked_items(&self) -> f64 {
        self.backlog + (self.servers.running.len() + self.requeued.len()) as f64
    }
}

/// A queue workload with no calls.
impl Traffic for QueueItems {
    fn service(&self, _: usize) -> &dyn ServiceTraffic {
        self
    }

    fn service_mut(&mut self, _: usize) -> &mut dyn ServiceTraffic {
        self
    }

    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]) {
        let span = settling_time(&self.spec, self.past_rate(factors[0]), 0);
        self.begin_warm_up(span * 2, factors[0]);
        self.warm_up(span, factors, steps);
        self.end_warm_up(factors[0], &mut steps[0]);
    }

    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat {
        self.begin_step(from, until, factors[0]);
        let mut now = self.next_event(from);
        while now < until {
            if let Some((index, job)) = self.process_event(now) {
                self.release(now, index, job, true);
            }
            now = self.next_event(now);
        }
        steps[0] = self.end_step(from);
        Repeat::NEVER
    }

    fn pending(&self, _: usize) -> f64 {
        self.unblocked_items()
    }

    fn take_totals(&mut self, _: usize) -> Totals {
        self.stats.take_totals()
    }
}

impl ServiceTraffic for QueueItems {
    fn set_class(&mut self, id: ReplicaId, _: Option<ReplicaClass>, to: ReplicaClass) {
        self.servers.set_class(id, to);
    }

    fn leave(&mut self, now: Time, id: ReplicaId, _: ReplicaClass, termination: Termination) -> Span {
        // A stream job's items move with its state, so they are never interrupted.
        let is_stream = self.queue.state.is_some();
        self.servers.leave(
            now,
            id,
            if is_stream { Termination { in_flight_work: OnTermination::Finish, ..termination } } else { termination },
        );
        let finishing = self
            .servers
            .get(id)
            .filter(|worker| worker.load > 0 && termination.in_flight_work == OnTermination::Finish && !is_stream);
        finishing.map_or(Span::ZERO, |worker| (worker.idle_at - now).max(Span::ZERO))
    }

    fn in_flight(&self, id: ReplicaId, _: ReplicaClass) -> f64 {
        self.servers.get(id).map_or(0.0, |worker| worker.load.into())
    }

    fn rejection_probability(&self, _: ReplicaId, _: ReplicaClass, timeout: Span) -> f64 {
        f64::from(u8::from(self.oldest() + timeout < self.stats.step.until))
    }

    fn least_loaded(&self) -> Option<ReplicaId> {
        self.servers.least_loaded()
    }

    fn start_and_end_jobs(&mut self, now: Time) -> (Vec<ReplicaId>, Time) {
        self.reconfigure(now, self.factors);
        let (mut done, mut next) = (Vec::new(), Time::NEVER);
        for (id, index) in Vec::from_iter(self.servers.serving().map(|(id, index, _)| (id, index))) {
            let worker = &mut self.servers.all[index];
            if !std::mem::replace(&mut worker.has_polled, true) && !worker.class.broken && self.backlog > 0.0 {
                let item = self.take_oldest(now);
                self.backlog -= 1.0;
                self.servers.all[index].load += 1;
                self.servers.start(now, index, item, &mut self.stats);
            }
            match &self.servers.all[index] {
                worker if worker.idle_at > now => next = next.min(worker.idle_at),
                // No one knows when its calls will end, so look again soon.
                worker if worker.load > 0 && self.spec.idle_call_seconds > 0.0 => {
                    next = next.min(now + Span::of_seconds(1))
                }
                _ => done.push(id),
            }
        }
        (done, next)
    }

    fn update_gauges(&self, step: &mut Step) {
        let in_service: u32 = self.servers.serving().map(|(_, _, worker)| worker.load).sum();
        (step.traffic.backlog, step.in_system) = (self.backlog, self.backlog + f64::from(in_service));
    }
}

//! The replicas in the `request` engine, called servers here, and the jobs in progress on them.
//!
//! A server that has left service carries on with the jobs that it has, and counts toward no signal.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::clients::AttemptId;
use super::event_queue::EventQueue;
use super::stats::StepStats;
use crate::policy::fleet_view::ReplicaId;
use crate::scenario::scalability::Scalability;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::OnTermination;
use crate::sim::traffic::{LoadFactors, ReplicaClass, Termination};
use crate::units::{Span, Time};

/// One attempt of a request, or one item of a queue workload.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub arrived: Time,
    /// The job's work, in mean service times.
    pub size: f32,
    pub attempt: AttemptId,
}

#[derive(Default)]
pub(super) struct Server {
    pub class: ReplicaClass,
    pub in_service: bool,
    /// Requests in service or waiting.
    pub load: u32,
    /// Requests that have done their own work, and wait for their calls.
    pub blocked: u32,
    /// How many requests can be in service now: a blocked one holds a thread, and leaves its slot to a spare thread.
    pub slots: u32,
    /// The server's mean service time.
    pub service_seconds: f64,
    /// The work that one slot does in a second, in requests with a work factor of 1.
    work_per_second: f64,
    /// When the last of the server's running jobs will finish.
    pub idle_at: Time,
    /// For a server that takes only one item: whether it has looked for it.
    pub has_polled: bool,
}

pub(super) struct Servers {
    spec: Arc<ServiceSpec>,
    pub all: Vec<Server>,
    /// The waiting jobs, by server index. Kept out of [`Server`] so that a large fleet fits the processor's cache.
    pub queues: Vec<VecDeque<Job>>,
    /// By server index: when a terminating server is killed, and what then happens to its jobs.
    kill_deadlines: BTreeMap<usize, (Time, OnTermination)>,
    by_id: BTreeMap<ReplicaId, usize>,
    /// The indexes in `all` that are free for reuse.
    vacant: Vec<usize>,
    /// The running jobs, each with its server's index, by finish time.
    pub running: EventQueue<(u32, Job)>,
    /// The earliest time in `kill_deadlines`.
    pub next_kill: Time,
    /// The load factors that the servers' speeds were computed for. `None` once the fleet has changed.
    configured_for: Option<LoadFactors>,
    contention: Option<Scalability>,
}

impl Servers {
    pub fn new(spec: &Arc<ServiceSpec>) -> Self {
        let (all, queues, kill_deadlines, by_id, vacant) = Default::default();
        Self {
            spec: Arc::clone(spec),
            all,
            queues,
            kill_deadlines,
            by_id,
            vacant,
            running: EventQueue::new(),
            next_kill: Time::NEVER,
            configured_for: None,
            contention: spec.workload.request_contention(),
        }
    }

    pub fn get(&self, id: ReplicaId) -> Option<&Server> {
        self.by_id.get(&id).map(|&index| &self.all[index])
    }

    /// The servers in service, oldest first, each with its id and index.
    pub fn serving(&self) -> impl DoubleEndedIterator<Item = (ReplicaId, usize, &Server)> {
        self.by_id.iter().map(|(&id, &index)| (id, index, &self.all[index])).filter(|(_, _, server)| server.in_service)
    }

    /// The index and load of each server in service whose class passes `filter`.
    pub fn loads(&self, filter: impl Fn(ReplicaClass) -> bool) -> Vec<(usize, u32)> {
        let matching = self.serving().filter(|(_, _, server)| filter(server.class));
        matching.map(|(_, index, server)| (index, server.load)).collect()
    }

    pub fn least_loaded(&self) -> Option<ReplicaId> {
        self.serving().rev().min_by_key(|(_, _, server)| server.load).map(|(id, ..)| id)
    }

    /// Puts a replica in service with `class`. A replica that returns to service keeps the jobs still in its queue.
    pub fn set_class(&mut self, id: ReplicaId, class: ReplicaClass) {
        let index = *self.by_id.entry(id).or_insert_with(|| self.vacant.pop().unwrap_or(self.all.len()));
        self.all.resize_with(self.all.len().max(index + 1), Server::default);
        self.queues.resize_with(self.all.len(), VecDeque::new);
        (self.all[index].class, self.all[index].in_service, self.configured_for) = (class, true, None);
        self.update_slots(index);
    }

    pub fn leave(&mut self, now: Time, id: ReplicaId, termination: Termination) {
        let server = &mut self.all[self.by_id[&id]];
        (server.in_service, self.configured_for) = (false, None);
        if termination.in_flight_work != OnTermination::Finish && server.load > 0 {
            self.kill_deadlines.insert(self.by_id[&id], (now + termination.grace, termination.in_flight_work));
            self.next_kill = self.next_kill.min(now + termination.grace);
        }
    }

    pub fn needs_reconfiguring(&self, factors: LoadFactors) -> bool {
        self.configured_for != Some(factors)
    }

    /// Recomputes each server's speed, multiplied by `speed_factor`, and moves the finish of its running jobs to match.
    /// Also frees the servers that have left service and are empty.
    pub fn reconfigure(&mut self, now: Time, factors: LoadFactors, speed_factor: f64) {
        let mut time_scales = vec![1.0; self.all.len()];
        self.by_id.retain(|_, &mut index| {
            let server = &mut self.all[index];
            if !server.in_service && server.load == 0 {
                *server = Server::default();
                self.kill_deadlines.remove(&index);
                self.vacant.push(index);
                return false;
            }
            let seconds =
                self.spec.workload.service_seconds() / (speed_factor * server.class.speed(&self.spec, factors));
            time_scales[index] = if server.load > 0 { seconds / server.service_seconds } else { 1.0 };
            (server.service_seconds, server.work_per_second) = (seconds, factors.work_factor / seconds);
            true
        });
        if time_scales.iter().any(|&scale| scale != 1.0) {
            self.retime(now, |finish, index| now + Span::nearest((finish - now).seconds() * time_scales[index]));
        }
        self.configured_for = Some(factors);
    }

    /// Moves each running job's finish to `time(old finish, server index)`.
    pub fn retime(&mut self, now: Time, time: impl Fn(Time, usize) -> Time) {
        self.all.iter_mut().for_each(|server| server.idle_at = Time::BEFORE_START);
        self.running.reschedule(now, |finish, (index, _)| {
            let index = index as usize;
            let finish = time(finish, index);
            self.all[index].idle_at = self.all[index].idle_at.max(finish);
            Some(finish)
        });
    }

    /// Adds the usage of the jobs already running to a step that begins at `now`.
    pub fn account_in_flight(&mut self, now: Time, stats: &mut StepStats) {
        self.running.refit(now);
        stats.add_blocked(now, self.serving().map(|(_, _, server)| f64::from(server.blocked)).sum());
        self.running.iter().for_each(|(finish, (index, _))| account_job(&self.all[index as usize], now, finish, stats));
    }

    #[inline(always)]
    pub fn start(&mut self, now: Time, index: usize, job: Job, stats: &mut StepStats) {
        let finish = self.work(now, index, job, stats);
        self.running.push(finish, (index as u32, job));
    }

    /// Accounts for the work of a job that starts at `now`, and returns when it will finish.
    #[inline(always)]
    pub fn work(&mut self, now: Time, index: usize, job: Job, stats: &mut StepStats) -> Time {
        let server = &mut self.all[index];
        let mut seconds = f64::from(job.size) * server.service_seconds;
        if let Some(law) = self.contention {
            seconds *= law.slowdown(f64::from(server.load - server.blocked) - self.queues[index].len() as f64);
        }
        let finish = now + Span::nearest(seconds);
        server.idle_at = server.idle_at.max(finish);
        account_job(server, now, finish, stats);
        finish
    }

    /// Takes one job whose own work has finished by `now`, with its server's index. The job still counts in `load`.
    #[inline(always)]
    pub fn finish(&mut self, now: Time) -> Option<(usize, Job)> {
        self.running.pop(now).map(|(index, job)| (index as usize, job))
    }

    /// Counts one more request on a server as waiting for its calls, or one fewer if `change` is -1. Returns whether
    /// that has changed the server's `slots`.
    pub fn add_blocked(&mut self, now: Time, index: usize, change: i32, stats: &mut StepStats) -> bool {
        let server = &mut self.all[index];
        server.blocked = server.blocked.strict_add_signed(change);
        if server.in_service {
            stats.add_blocked(now, change.into());
        }
        let before = server.slots;
        self.update_slots(index);
        self.all[index].slots != before
    }

    fn update_slots(&mut self, index: usize) {
        self.all[index].slots = (self.spec.workload.concurrency + self.all[index].blocked).min(self.spec.threads());
    }

    /// The servers whose grace period has ended, each with what must happen to its jobs.
    pub fn due_to_be_killed(&self, now: Time) -> BTreeMap<usize, OnTermination> {
        let due = self.kill_deadlines.iter().filter(|(_, (at, _))| *at <= now);
        due.map(|(&index, &(_, on_termination))| (index, on_termination)).collect()
    }

    /// Removes the jobs from the servers whose grace period has ended, and returns each with what must happen to it.
    /// Blocked jobs are not returned, since only the caller knows them.
    pub fn kill_due(&mut self, now: Time, stats: &mut StepStats) -> Vec<(Job, OnTermination)> {
        let due: BTreeMap<_, _> = self.kill_deadlines.extract_if(.., |_, (at, _)| *at <= now).collect();
        let mut killed = Vec::new();
        self.running.reschedule(now, |finish, (index, job)| {
            let Some(&(_, on_termination)) = due.get(&(index as usize)) else { return Some(finish) };
            let job_seconds = f64::from(job.size) * self.all[index as usize].service_seconds;
            stats.totals.lost_work += (job_seconds - (finish - now).seconds()).max(0.0);
            killed.push((job, on_termination));
            None
        });
        for (index, (_, on_termination)) in due {
            killed.extend(self.queues[index].drain(..).map(|job| (job, on_termination)));
            stats.totals.interrupted += f64::from(self.all[index].blocked);
            (self.all[index].load, self.all[index].blocked) = (0, 0);
        }
        self.next_kill = self.kill_deadlines.values().fold(Time::NEVER, |next, &(at, _)| next.min(at));
        stats.totals.interrupted += killed.len() as f64;
        killed
    }

    /// Fills in the step's busy time, and the number of jobs in service at its end.
    pub fn finish_step(&self, stats: &mut StepStats) {
        let usage = &mut stats.step.usage;
        usage.busy = usage.in_system / f64::from(self.spec.workload.concurrency);
        usage.in_system += stats.blocked_seconds;
        // A vertex of a stream job is not busy while backpressure stalls it.
        if self.spec.idle_call_seconds > 0.0 {
            usage.busy = usage.busy.max(usage.in_system / f64::from(self.spec.threads()));
        }
        stats.step.in_system = self.serving().map(|(_, _, server)| f64::from(server.load.min(server.slots))).sum();
    }
}

/// Adds to the current step the usage of a job that runs from `now` to `finish`, if its server is in service.
#[inline]
fn account_job(server: &Server, now: Time, finish: Time, stats: &mut StepStats) {
    if server.in_service {
        let seconds = (finish.min(stats.step.until) - now).approx_seconds();
        stats.step.usage.in_system += seconds;
        stats.step.usage.work += seconds * server.work_per_second;
    }
}

/// How long to simulate a constant `rate` so that the empty start no longer shows. Capped by a number of requests, to
/// bound the run time.
pub(super) fn settling_time(spec: &ServiceSpec, rate: f64, queue_capacity: u32) -> Span {
    const MAX_REQUESTS: f64 = 5e6;
    let workload = &spec.workload;
    let queue_seconds = (4.0 * f64::from(queue_capacity) / workload.capacity).min(3600.0);
    Span::nearest((10.0 * workload.service_seconds()).max(queue_seconds).max(15.0).min(MAX_REQUESTS / rate))
        .min(Span::LONGEST / 2)
}

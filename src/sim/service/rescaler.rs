//! Rescales a stream job: its width (parallelism) follows the desired count, and each change pauses the job.
//!
//! New workers go through the cold start while the job runs on, and the pause begins when they are ready.
//! A decision that is made during a pause takes effect after it.

use super::replica::ReplicaCounts;
use crate::policy::fleet_view::StreamJobStatus;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::state::{Runtime, State};
use crate::scenario::workload::Workload;
use crate::sim::traffic::Step;
use crate::units::{Span, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    /// Paused while state is restored at the new width. `from` is the width before the rescale.
    Restoring {
        from: u32,
        until: Time,
        replay: Span,
    },
    /// Paused while the items since the last checkpoint are processed again.
    Replaying {
        until: Time,
    },
}

pub(crate) struct Rescaler {
    workload: Workload,
    state: State,
    /// The job's parallelism. During a pause, the parallelism that the job will resume with.
    pub width: u32,
    /// The width to reach: the desired count, or the fewest workers that can hold the state if that is more.
    wanted: u32,
    /// The width that a rescale would give now.
    reachable: u32,
    pub readiness: Readiness,
    phase: Phase,
    /// When the job's last pause ended.
    resumed_at: Time,
    /// When the workers that are ready stop waiting for the rest.
    patience_ends: Option<Time>,
    /// When the running micro-batch began, and when it ends.
    batch: (Time, Time),
    next_checkpoint: Time,
    /// Items processed since the last checkpoint.
    items_since_checkpoint: f64,
}

/// Whether a vertex can be rescaled now. A job's value is the greatest among its vertices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Readiness {
    NotNeeded,
    Ready,
    /// The vertex is paused, or has to wait for workers or for the end of a batch.
    Waiting,
    /// The vertex has lost a worker.
    Forced,
}

impl Rescaler {
    /// `None` unless the workload is a stream job.
    pub(super) fn new(workload: &Workload, workers: u32) -> Option<Self> {
        let state = workload.state()?.clone();
        let width = if workers < state.min_workers(Time::ZERO).min(MAX_REPLICAS) { 0 } else { workers };
        let mut rescaler = Self {
            workload: workload.clone(),
            state,
            width,
            wanted: width,
            reachable: width,
            readiness: Readiness::NotNeeded,
            phase: Phase::Running,
            resumed_at: Time::BEFORE_START,
            patience_ends: None,
            batch: (Time::ZERO, Time::ZERO),
            next_checkpoint: Time::NEVER,
            items_since_checkpoint: 0.0,
        };
        rescaler.resume(Time::ZERO);
        Some(rescaler)
    }

    pub fn next_event(&self, now: Time) -> Time {
        let next = match self.phase {
            Phase::Restoring { until, .. } | Phase::Replaying { until } => until,
            Phase::Running => {
                let times = [self.patience_ends.unwrap_or(now), self.batch.1, self.next_checkpoint];
                times.into_iter().filter(|&at| at > now).min().unwrap_or(Time::NEVER)
            }
        };
        next.min(self.state.next_min_workers_change(now))
    }

    pub fn view(&self) -> StreamJobStatus {
        StreamJobStatus {
            width: self.width,
            effective_parallelism: self.workload.effective_workers(self.width),
            running_since: (self.working() > 0).then_some(self.resumed_at),
            input: None,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.phase != Phase::Running
    }

    pub fn is_settled(&self) -> bool {
        !self.is_paused() && self.width == self.wanted
    }

    /// The workers that are taking items.
    pub fn working(&self) -> u32 {
        if self.is_paused() { 0 } else { self.width }
    }

    /// The workers that the job needs: those it is waiting for, and those that hold state and so cannot be removed.
    pub fn required_workers(&self) -> u32 {
        let previous_width = if let Phase::Restoring { from, .. } = self.phase { from } else { 0 };
        self.wanted.max(self.width).max(previous_width)
    }

    /// Ends a pause that is due, and works out whether the workers for the next are ready.
    pub fn reconcile(&mut self, now: Time, desired: u32, ready: u32, pending: f64) {
        let min_workers = self.state.min_workers(now).min(MAX_REPLICAS);
        self.wanted = desired.max(min_workers);
        self.process_due(now, pending);
        if self.is_paused() {
            self.readiness = Readiness::Waiting;
            return;
        }
        let lost_a_worker = ready < self.width;
        self.reachable = match self.wanted.min(ready) {
            reachable if reachable >= min_workers => reachable,
            _ if lost_a_worker => 0,
            _ => self.width,
        };
        if self.reachable == self.width {
            (self.patience_ends, self.readiness) = (None, Readiness::NotNeeded);
            return;
        }
        let mid_batch = self.batch.0 < now && now < self.batch.1;
        let waiting =
            self.reachable < self.wanted && now < *self.patience_ends.get_or_insert(now + self.state.patience);
        self.readiness = match () {
            () if lost_a_worker => Readiness::Forced,
            () if waiting || mid_batch => Readiness::Waiting,
            () => Readiness::Ready,
        };
    }

    /// Whether the vertex has asked for more workers, and none of them is ready yet.
    pub fn awaits_workers(&self) -> bool {
        self.readiness == Readiness::NotNeeded && self.wanted > self.width
    }

    /// How long a rescale at `now` would restore state, and how long it would then replay items.
    pub fn pause_lengths(&self, now: Time) -> [Span; 2] {
        match self.reachable {
            0 => [Span::ZERO; 2],
            to => [self.state.pause(now, self.width, to), self.time_for(self.items_since_checkpoint, to)],
        }
    }

    /// Changes the width, and pauses unless that leaves no worker. Returns the work since the last checkpoint, in seconds
    /// of service time, which must be done again.
    pub fn rescale(&mut self, now: Time, [restore, replay]: [Span; 2]) -> Option<f64> {
        (self.patience_ends, self.readiness) = (None, Readiness::NotNeeded);
        let from = std::mem::replace(&mut self.width, self.reachable);
        (self.width > 0).then(|| {
            self.phase = Phase::Restoring { from, until: now + restore, replay };
            self.items_since_checkpoint * self.workload.service_seconds()
        })
    }

    /// Counts a step's items as not yet checkpointed or, during a pause, adds the work of the pause to the step.
    #[inline(never)]
    pub(super) fn record(&mut self, step: &mut Step, count: &ReplicaCounts) {
        if let Phase::Restoring { .. } = self.phase {
            let cpu = &self.workload.cpu;
            let above = |baseline: f64| (self.state.restore_cpu.min(cpu.max_cores()) - baseline).max(0.0);
            step.usage.restore_cpu = step.seconds
                * (above(cpu.baseline(true)) * f64::from(count.in_startup_burst)
                    + above(cpu.baseline(false)) * f64::from(count.ready - count.in_startup_burst));
        }
        if let Phase::Replaying { .. } = self.phase {
            let items = self.throughput(self.width) * step.seconds;
            step.usage.work += items;
            step.usage.busy += items / self.workload.capacity;
            step.traffic.responses += items;
            step.traffic.latency_sum += items * step.traffic.lag;
        } else if self.next_checkpoint < Time::NEVER {
            self.items_since_checkpoint += step.traffic.served;
        }
    }

    fn process_due(&mut self, now: Time, pending: f64) {
        if let Phase::Restoring { until, replay, .. } = self.phase
            && until <= now
        {
            self.phase = Phase::Replaying { until: now + replay };
        }
        let replayed = matches!(self.phase, Phase::Replaying { until } if until <= now);
        if replayed {
            self.resumed_at = now;
        }
        if replayed || (self.phase == Phase::Running && self.next_checkpoint <= now) {
            self.resume(now);
        }
        if let Runtime::MicroBatch { batch } = self.state.runtime
            && (replayed || self.batch.1 <= now)
        {
            // A batch takes all that is waiting, so a job that is behind has long batches.
            self.batch =
                (now, (now.round_down(Time::ZERO, batch) + batch).max(now + self.time_for(pending, self.width)));
        }
    }

    /// Takes a checkpoint at `now`, and puts the job in the running phase.
    fn resume(&mut self, now: Time) {
        (self.phase, self.items_since_checkpoint) = (Phase::Running, 0.0);
        if let Runtime::Restart { checkpoint: Some(interval) } = self.state.runtime {
            self.next_checkpoint = now + interval;
        }
    }

    /// Items per second at a width.
    fn throughput(&self, width: u32) -> f64 {
        self.workload.effective_workers(width) * self.workload.capacity
    }

    fn time_for(&self, items: f64, width: u32) -> Span {
        if width == 0 { Span::ZERO } else { Span::nearest(items / self.throughput(width)) }
    }
}

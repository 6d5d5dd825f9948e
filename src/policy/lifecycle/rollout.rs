//! A rolling deployment: one set of replicas shrinks as another grows.

use crate::policy::actions::{Actions, Decision, FleetOperation};
use crate::policy::bounds::IntOrPercent;
use crate::policy::controller::Controller;
use crate::policy::fleet_view::{ReplicaPhase, ReplicaRole};
use crate::policy::guard::RemovalSource;
use crate::policy::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time, round_down, round_up};

/// Real controllers act on events. Polling this often has the same effect.
const POLL_INTERVAL: Span = Span::of_seconds(1);

/// Kubernetes' default for `maxSurge` and `maxUnavailable`.
pub(crate) const DEFAULT_STEP: IntOrPercent = IntOrPercent::Share(0.25);

#[derive(Clone)]
pub(crate) struct Rollout {
    /// The commands and their times, in order of time.
    pub script: Vec<(Time, Command)>,
    pub strategy: Strategy,
    /// How long a replica must have been ready to count as available.
    pub min_ready: Span,
    /// The count that the deploy writes when it starts, over the autoscaler's and whatever its bounds.
    pub replicas: Option<u32>,
    pub progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Command {
    Start,
    Pause,
    Resume,
    RollBack,
}

#[derive(Clone, Copy)]
pub(crate) enum Strategy {
    /// A Kubernetes Deployment's rolling update.
    Surge { max_surge: IntOrPercent, max_unavailable: IntOrPercent },
    /// Retires a batch, and the next when the replacements are available or `wait` is over.
    RetireFirst { batch: IntOrPercent, wait: Span },
}

/// The state of a rollout during a run.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    commands_done: usize,
    /// The version that is being rolled out.
    target: usize,
    paused: bool,
    /// The sizes of the two ReplicaSets. `None` unless a rollout is in progress.
    sets: Option<ReplicaSets>,
    next_batch: Time,
    /// Whether a release has come during the rollout. There are only two versions, so it waits for that one to end.
    has_queued_release: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct ReplicaSets {
    old: i64,
    new: i64,
    /// The desired count that `old` and `new` were sized for.
    desired: u32,
}

impl Controller for Rollout {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let before = (self.progress.sets, self.progress.target);
        let mut desired = seen.desired;
        if self.progress.sets.is_none() && std::mem::take(&mut self.progress.has_queued_release) {
            self.progress.switch_target(desired);
        }
        while let Some(&(_, command)) = self.script.get(self.progress.commands_done).filter(|(at, _)| *at <= seen.now) {
            if let (Command::Start, Some(replicas)) = (command, self.replicas) {
                desired = actions.emit_unbounded(Decision::recommend(replicas).with_platform_reason("deploy"));
                actions.explain(|| format!("the deploy sets the count to {replicas}"));
            }
            self.progress.apply(command, desired);
        }
        let Some(mut sets) = self.progress.sets else {
            return self.script.get(self.progress.commands_done).map_or(Time::NEVER, |&(at, _)| at);
        };
        if sets.desired != desired {
            sets = self.rescaled(sets, desired);
            actions.operations.push(self.set_sizes_operation(sets, RemovalSource::ScaleIn));
        }
        if !self.progress.paused {
            sets = self.advanced(sets, seen, actions);
        }
        self.progress.sets = Some(sets).filter(|sets| sets.old > 0);
        if (self.progress.sets, self.progress.target) != before {
            actions.operations.push(self.set_sizes_operation(sets, RemovalSource::Rollout));
        }
        if sets.old == 0 {
            actions.operations.push(FleetOperation::PromoteVersion(self.progress.target));
        }
        seen.now + POLL_INTERVAL
    }
}

impl Progress {
    fn apply(&mut self, command: Command, desired: u32) {
        self.commands_done += 1;
        self.paused = command == Command::Pause;
        match command {
            Command::Start if self.sets.is_some() => self.has_queued_release = true,
            Command::Start | Command::RollBack => self.switch_target(desired),
            Command::Pause | Command::Resume => {}
        }
    }

    /// Begins to roll out the other version.
    fn switch_target(&mut self, desired: u32) {
        let sets = self.sets.unwrap_or(ReplicaSets { old: 0, new: desired.into(), desired });
        (self.target, self.sets) = (1 - self.target, Some(ReplicaSets { old: sets.new, new: sets.old, ..sets }));
        self.next_batch = Time::ZERO;
    }
}

/// A Deployment's rolling update with its defaults, and no time at which to start.
impl Default for Rollout {
    fn default() -> Self {
        let strategy = Strategy::Surge { max_surge: DEFAULT_STEP, max_unavailable: DEFAULT_STEP };
        Self { script: Vec::new(), strategy, min_ready: Span::ZERO, replicas: None, progress: Progress::default() }
    }
}

impl Rollout {
    /// This rollout, with further times at which it starts.
    pub fn also_at(&self, starts: &[Time]) -> Self {
        let mut script = self.script.clone();
        script.extend(starts.iter().map(|&at| (at, Command::Start)));
        script.sort_by_key(|&(at, _)| at);
        Self { script, ..self.clone() }
    }

    fn set_sizes_operation(&self, sets: ReplicaSets, source: RemovalSource) -> FleetOperation {
        let mut sizes = [sets.old as u32; 2];
        sizes[self.progress.target] = sets.new as u32;
        FleetOperation::SetReplicaSetSizes(sizes, source)
    }

    /// The most replicas of both versions together.
    fn ceiling(&self, desired: u32) -> i64 {
        match self.strategy {
            Strategy::Surge { max_surge, .. } if desired > 0 => i64::from(desired) + max_surge.of(desired, round_up),
            _ => desired.into(),
        }
    }

    /// Shares a change of the desired count between the sets, in proportion to their sizes.
    fn rescaled(&self, sets: ReplicaSets, desired: u32) -> ReplicaSets {
        if sets.new == 0 {
            return ReplicaSets { old: desired.into(), new: 0, desired };
        }
        let (before, after) = (self.ceiling(sets.desired).max(1), self.ceiling(desired));
        let mut remaining = after - sets.old - sets.new;
        let new_first = sets.new > sets.old || (sets.new == sets.old && remaining > 0);
        let mut sizes = if new_first { [sets.new, sets.old] } else { [sets.old, sets.new] };
        for size in &mut sizes {
            let change = (2 * *size * after + before) / (2 * before) - *size;
            let change = match remaining {
                0 => 0,
                1.. => change.min(remaining),
                _ => change.max(remaining),
            };
            (*size, remaining) = (*size + change, remaining - change);
        }
        sizes[0] = (sizes[0] + remaining).max(0);
        ReplicaSets { old: sizes[usize::from(new_first)], new: sizes[usize::from(!new_first)], desired }
    }

    /// Grows the new set and shrinks the old, as far as the strategy and the guard allow now.
    fn advanced(&mut self, mut sets: ReplicaSets, seen: &Observation<'_>, actions: &mut Actions) -> ReplicaSets {
        let mut available = [0, 0];
        for replica in seen
            .fleet
            .replicas()
            .filter(|replica| replica.role == ReplicaRole::Owned && replica.phase == ReplicaPhase::Ready)
        {
            available[replica.version] += i64::from(replica.since + self.min_ready <= seen.now);
        }
        let (target, desired, ceiling) = (self.progress.target, i64::from(sets.desired), self.ceiling(sets.desired));
        loop {
            sets.new = (ceiling - sets.old).max(sets.new).min(desired);
            let (old, new) = (available[1 - target].min(sets.old), available[target].min(sets.new));
            let retire = match self.strategy {
                Strategy::Surge { max_unavailable, .. } => {
                    let unavailable = max_unavailable.of(sets.desired, round_down).max(i64::from(ceiling == desired));
                    let min_available = (desired - unavailable).max(0);
                    let room = sets.old + new - min_available;
                    if room > 0 { room.min(sets.old - old) + (old + new - min_available).clamp(0, old) } else { 0 }
                }
                Strategy::RetireFirst { batch, .. } if new == sets.new || seen.now >= self.progress.next_batch => {
                    batch.of(sets.desired, round_up).clamp(0, sets.old)
                }
                Strategy::RetireFirst { .. } => 0,
            };
            if retire == 0 || !actions.may_destroy(RemovalSource::Rollout, retire as u32) {
                return sets;
            }
            sets.old -= retire;
            if let Strategy::RetireFirst { wait, .. } = self.strategy {
                self.progress.next_batch = seen.now + wait;
            }
        }
    }
}

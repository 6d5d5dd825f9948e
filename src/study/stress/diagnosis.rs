//! Says which service gave way in a breach, and why, from the state of its fleet while it did harm.

use super::breach::{Breach, Symptom};
use super::cause::Cause;
use super::trial::Trials;
use crate::error::Result;
use crate::measure::Measure;
use crate::measure::record::{FleetStatus, Observer, Removal, RemovalCause, StepTraffic};
use crate::policy::actions::Decision;
use crate::policy::guard::RemovalSource;
use crate::scenario::fault::FaultKind;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::scenario::slo::ASSUMED_AVAILABILITY;
use crate::setup::Setup;
use crate::study::bottleneck::Bottleneck;
use crate::study::case::CaseResult;
use crate::study::runs::Runs;
use crate::units::{Span, Time};

/// The utilisation from which queues form, so that a fleet counts as full.
const FULL: f64 = 0.7;

/// Whether a fall in the replicas is large enough to be blamed. One replica more or less is normal, unless there are few.
fn has_shrunk(from: u32, to: u32) -> bool {
    f64::from(to) < f64::from(from) * if to + 1 < from { 0.85 } else { 0.7 }
}

/// Runs a breach again, and returns the service that gave way with the cause.
pub(super) fn diagnose(trials: &Trials<'_>, breach: &Breach) -> Result<(ServiceId, Cause)> {
    let (mut case, seed) = (trials.case(&breach.day, &breach.sample)?, breach.seed());
    case.setup = case.setup.for_seed(seed);
    let (setup, ids) = (case.setup.clone(), Vec::from_iter(case.scenario().measured_ids()));
    let from = breach.day.onset() - breach.day.skip;
    let mut logs = Vec::from_iter(ids.iter().map(|&id| HarmLog::new(&setup, id, from)));
    let run = case.observe(seed, logs.iter_mut().map(|it| it as _).collect())?;
    let most = |figure: &dyn Fn(ServiceId) -> f64| {
        ids.iter().rev().copied().max_by(|&a, &b| figure(a).total_cmp(&figure(b))).unwrap_or(ServiceId::FIRST)
    };
    if breach.symptom == Symptom::Flapping {
        let reversals = |id| run.of_service(id).or_zero(Measure::Reversals);
        let id = most(&reversals);
        return Ok((id, Cause::Swings { reversals: reversals(id) }));
    } else if !breach.missed().measure().is_some_and(Measure::is_felt_by_clients) {
        return Ok((setup.scenario().focus, Cause::Requirement));
    }
    let bottleneck = Bottleneck::of(&CaseResult { case, runs: Runs(vec![run.clone()]) });
    let most_harmed = most(&|id| logs[id.0].by_state.iter().map(|it| it.total).sum());
    let with_cause = |id: ServiceId| {
        let own = run.of_service(id);
        let retries = own.or_zero(Measure::Retries) / own.or_zero(Measure::Offered).max(1.0);
        (id, logs[id.0].cause(retries, trials.reaction))
    };
    // A callee that is slow and has room does not give way. Its caller does, if it runs out of threads.
    let suspects = [bottleneck.map_or(most_harmed, |it| it.id), most_harmed].map(with_cause);
    Ok(suspects.into_iter().find(|it| !matches!(it.1, Cause::NotCapacity)).unwrap_or(suspects[0]))
}

/// Why a fleet does not do its work in one step. The first that applies is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Paused,
    LostMachines,
    NodesFull,
    NoCreates,
    Connections,
    Unready,
    AtMaximum,
    Starting,
    Damper,
    Unseen,
    HasRoom,
}

const STATES: [State; 11] = {
    use State::*;
    [Paused, LostMachines, NodesFull, NoCreates, Connections, Unready, AtMaximum, Starting, Damper, Unseen, HasRoom]
};

/// The harm that was done in one [`State`], counted in requests beyond those that the SLO allows.
#[derive(Clone, Copy, Default)]
struct Harm {
    total: f64,
    /// The fleet in the step with the most harm per second, and that rate.
    worst: (FleetStatus, f64),
    /// The longest time for which the harm went on in this state.
    longest: Span,
}

/// An unbroken time of harm, and then of waiting for the first replica that was asked for.
#[derive(Clone, Copy, Default)]
struct Episode {
    began: Time,
    length: Span,
    harm: f64,
    ready_at_first: u32,
    fewest_ready: u32,
    has_new_replica: bool,
}

/// An observer of one service that notes the state of the fleet whenever requests fail, are slow or pile up.
struct HarmLog<'a> {
    setup: &'a Setup,
    id: ServiceId,
    service: &'a ServiceSpec,
    /// Whether the policy reads signals, and has room to act on them.
    can_scale: bool,
    /// When the trouble begins, which may be before the window.
    from: Time,
    seen: Seen,
    by_state: [Harm; STATES.len()],
}

#[derive(Default)]
struct Seen {
    recommended: Option<u32>,
    /// The reason of the last decision that gave fewer replicas than were recommended.
    held_by: &'static str,
    /// The ready replicas and the backlog of the last step.
    previous: (u32, f64),
    /// The state of the last step, and since when it has held. `None` if that step did no harm.
    state: Option<(State, Time)>,
    ready_at_first: Option<u32>,
    episode: Option<Episode>,
    worst_episode: Episode,
    removals: Vec<Removal>,
}

impl<'a> HarmLog<'a> {
    fn new(setup: &'a Setup, id: ServiceId, from: Time) -> Self {
        let (scenario, policy) = (setup.scenario(), setup.policy());
        let bounds = policy.services[id.0].bounds;
        let can_scale = bounds.min < bounds.max && !policy.signals_of(scenario, id).is_empty();
        let (seen, by_state) = Default::default();
        Self { setup, id, service: scenario.service(id), can_scale, from, seen, by_state }
    }

    fn max(&self) -> u32 {
        self.setup.policy().services[self.id.0].bounds.max
    }

    fn state(&self, status: FleetStatus, traffic: &StepTraffic, seconds: f64) -> State {
        let workload = &self.service.workload;
        let needed = traffic.demand.max(traffic.busy) / seconds;
        let is_full = needed >= FULL * workload.effective_workers(status.ready);
        let is_adding = status.starting + status.warming > 0;
        let is_at_max = !self.can_scale || status.desired >= self.max();
        match () {
            () if status.paused => State::Paused,
            () if status.lost_machines => State::LostMachines,
            () if status.node_pool_full => State::NodesFull,
            () if status.creates_blocked => State::NoCreates,
            () if status.unconnected > 0 => State::Connections,
            () if workload.readiness.is_some() && status.ready + status.starting < status.desired => State::Unready,
            () if is_at_max && is_full && (!is_adding || needed > workload.effective_workers(status.desired)) => {
                State::AtMaximum
            }
            () if is_adding => State::Starting,
            () if self.seen.recommended.is_some_and(|it| it > status.desired) => State::Damper,
            () if is_full => State::Unseen,
            () => State::HasRoom,
        }
    }

    fn removed(&self, is_counted: impl Fn(&Removal) -> bool) -> u32 {
        self.seen.removals.iter().filter(|it| is_counted(it)).count() as u32
    }

    /// The requests of a step that fail or are slow beyond what the SLO allows, or that join a backlog.
    fn harm(&self, traffic: &StepTraffic, seconds: f64, backlog_before: f64) -> f64 {
        let slo = self.service.slo;
        let beyond = |bad: f64, good_share: f64| (bad - (1.0 - good_share) * traffic.offered).max(0.0);
        let is_behind = self.service.workload.as_queue().is_some() && traffic.backlogged_seconds >= seconds;
        // A backlog that is late and shrinks counts for little, so that it matters only if none grows.
        let while_late =
            if slo.lag.is_some_and(|lag| traffic.lag > lag.seconds()) { 1e-4 * traffic.offered } else { 0.0 };
        beyond(traffic.caused, slo.availability.unwrap_or(ASSUMED_AVAILABILITY))
            + slo.latency.map_or(0.0, |latency| beyond(traffic.slow, latency.share))
            + if is_behind { (traffic.backlog - backlog_before).max(while_late) } else { 0.0 }
    }

    fn cause(&self, retries_per_request: f64, reaction: Span) -> Cause {
        let removed_by = |source| self.removed(|removal| removal.cause == RemovalCause::Destroyed(source));
        let is_injected = |at: Time| {
            self.setup.scenario().faults_affecting(self.id).any(|fault| match fault.kind {
                FaultKind::Crash { .. } => fault.from == at,
                FaultKind::Crashes { .. } => fault.covers(at),
                _ => false,
            })
        };
        let crashed = self.removed(|it| it.cause == RemovalCause::Crash);
        let out_of_memory = self.removed(|it| it.cause == RemovalCause::Crash && !is_injected(it.at));
        let total = |state: &State| self.by_state[*state as usize].total;
        // A tie goes to the last state, which is the one for no harm at all.
        let state = STATES.into_iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(State::HasRoom);
        let (Harm { worst: (worst, _), longest, .. }, episode) =
            (self.by_state[state as usize], self.seen.worst_episode);
        let is_scaled_in =
            |from: u32, to: u32| has_shrunk(from, to) && crashed == 0 && removed_by(RemovalSource::ScaleIn) > 0;
        let (before, first, fewest) =
            (self.seen.ready_at_first.unwrap_or(0), episode.ready_at_first, episode.fewest_ready);
        let late = self.seen.episode.is_none_or(|open| open.began != episode.began).then_some(episode.length);
        match state {
            _ if retries_per_request > 0.2 && out_of_memory == 0 => Cause::Retries { per_request: retries_per_request },
            State::AtMaximum if self.can_scale => Cause::Maximum { max: self.max() },
            State::AtMaximum => Cause::FixedCount { ready: worst.ready },
            _ if out_of_memory > 0 => Cause::OutOfMemory { replicas: out_of_memory },
            _ if removed_by(RemovalSource::Health) > 0 => {
                Cause::HealthChecks { replicas: removed_by(RemovalSource::Health) }
            }
            State::Paused => Cause::Paused,
            State::LostMachines => Cause::LostMachines,
            State::NodesFull => Cause::NodesFull,
            State::Connections => Cause::Connections,
            State::Unready => Cause::Unready,
            State::NoCreates => self.removal_in_outage().unwrap_or(Cause::NoCreates { ready: worst.ready }),
            State::HasRoom => Cause::NotCapacity,
            _ if removed_by(RemovalSource::Rollout) > 0 && longest <= reaction * 2 => Cause::Rollout,
            _ if is_scaled_in(before, first) => Cause::ScaledIn { from: before, to: first, late },
            _ if is_scaled_in(first, fewest) => Cause::ScaledInWhileOverloaded { from: first, to: fewest },
            State::Unseen if longest > reaction => Cause::Unseen { lasts: longest },
            State::Damper => Cause::Damper { reason: self.seen.held_by },
            State::Starting | State::Unseen => Cause::Late { by: late, waits_for_nodes: worst.pending > 0 },
        }
    }

    /// The controller that destroyed most replicas while creates failed, if any did.
    fn removal_in_outage(&self) -> Option<Cause> {
        let count = |by| self.removed(|it| it.creates_failing && it.cause == RemovalCause::Destroyed(by));
        let (replicas, by) = RemovalSource::NAMED.map(|(_, by)| (count(by), by)).into_iter().max_by_key(|it| it.0)?;
        (replicas > 0).then_some(Cause::RemovedInOutage { by, replicas })
    }
}

impl Seen {
    fn follow_episode(&mut self, (from, until): (Time, Time), status: FleetStatus, ready_before: u32, harm: f64) {
        let ready = status.ready;
        let new = Episode { began: from, ready_at_first: ready, fewest_ready: ready, ..Episode::default() };
        self.episode = self.episode.or((harm > 0.0).then_some(new)).and_then(|mut episode| {
            episode.has_new_replica |= ready > ready_before && from > episode.began;
            let goes_on = harm > 0.0 || (!episode.has_new_replica && status.starting > 0);
            (episode.length, episode.harm) = (until - episode.began, episode.harm + harm);
            episode.fewest_ready = episode.fewest_ready.min(ready);
            goes_on.then_some(episode)
        });
        self.worst_episode = self.episode.filter(|it| it.harm >= self.worst_episode.harm).unwrap_or(self.worst_episode);
    }
}

impl Observer for HarmLog<'_> {
    fn step(&mut self, from: Time, until: Time, status: FleetStatus, traffic: &StepTraffic) {
        let (ready_before, backlog) = std::mem::replace(&mut self.seen.previous, (status.ready, traffic.backlog));
        if from < self.from {
            return;
        }
        self.seen.ready_at_first.get_or_insert(ready_before.max(status.ready));
        let seconds = (until - from).seconds();
        let harm = self.harm(traffic, seconds, backlog);
        self.seen.follow_episode((from, until), status, ready_before, harm);
        let is_counted = harm > 0.0 && from >= self.setup.scenario().timing.measure_from;
        let state = is_counted.then(|| self.state(status, traffic, seconds));
        self.seen.state = state.map(|state| self.seen.state.filter(|it| it.0 == state).unwrap_or((state, from)));
        if let Some((state, since)) = self.seen.state {
            let in_state = &mut self.by_state[state as usize];
            (in_state.total, in_state.longest) = (in_state.total + harm, in_state.longest.max(until - since));
            if harm / seconds > in_state.worst.1 {
                in_state.worst = (status, harm / seconds);
            }
        }
    }

    fn decision(&mut self, _: Time, _: FleetStatus, decision: Decision, _: &str) {
        self.seen.recommended = decision.recommended;
        if decision.recommended > Some(decision.desired) {
            self.seen.held_by = decision.reason_name();
        }
    }

    fn removal(&mut self, removal: &Removal) {
        self.seen.removals.extend(Some(*removal).filter(|it| it.at >= self.from));
    }
}

//! One service in a run: its replicas, control plane, metrics, controllers and running totals.
//!
//! The service owns neither its traffic nor its nodes. The world passes both in, as a [`Context`].

mod client_connections;
mod control_plane;
mod eviction;
mod faults;
mod fleet;
mod health_checks;
pub(super) mod initial;
mod losses;
mod metrics;
mod per_replica;
mod placement;
mod replica;
mod replica_set;
pub(super) mod rescaler;
pub(super) mod starting;
mod steps;
mod vertex;
pub(super) mod view;
mod work_factor;

use super::call_group::CallGroup;
use super::cluster::Cluster;
use super::traffic::{LoadFactors, Step};
use crate::error::Error;
use crate::measure::accumulator::Accumulator;
use crate::measure::churn::Churn;
use crate::measure::outcome::ServiceOutcome;
use crate::measure::record::{FleetStatus, Observers, RemovalCause};
use crate::measure::running::RunningTotals;
use crate::policy::Policy;
use crate::policy::actions::{Actions, Interrupt};
use crate::policy::controller::Controller;
use crate::policy::guard::RemovalSource;
use crate::scenario::Scenario;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time, grouped};
use client_connections::ClientConnections;
use control_plane::ControlPlane;
use faults::FaultInjector;
use fleet::Fleet;
use losses::Losses;
use metrics::Source;
use rescaler::{Readiness, Rescaler};
use view::{ObservableState, View};
use work_factor::WorkFactor;

/// How often a replica whose connections were refused tries again.
const RECONNECT_PERIOD: Span = Span::of_seconds(10);

pub(super) struct Service {
    pub id: ServiceId,
    state: ObservableState,
    /// The last step of the service's traffic.
    pub step: Step,
    control: ControlPlane,
    faults: FaultInjector,
    losses: Option<Box<Losses>>,
    /// The service's controllers in the policy's order, which is the order in which they wake at one instant.
    controllers: Vec<ScheduledController>,
    /// What the controller that woke last has asked for.
    pub actions: Actions,
    /// Whether each replica takes one item and then ends.
    runs_jobs: bool,
    /// Whether the service is one of several vertices of a stream job, which decides when they all pause.
    pub is_vertex: bool,
    client_connections: Option<ClientConnections>,
    work_factor: WorkFactor,
    factors: LoadFactors,
    /// When something other than a metric or a controller is next due.
    pub next_event: Time,
    /// Whether steps must go through [`Self::record_step_details`], because traffic, metrics and totals alone may not
    /// be enough. Set by every event, and cleared by the first step that finds no need.
    needs_slow_path: bool,
    /// The offered load, for the observer. Present only while the service is observed, and never shown to a controller.
    true_load: Option<LoadCursor>,
    totals: Accumulator,
}

/// A controller, and when it next wakes.
struct ScheduledController {
    due: Time,
    controller: Box<dyn Controller + Send>,
}

/// The parts of the world that a service borrows at one instant.
pub(super) struct Context<'a> {
    pub now: Time,
    pub group: &'a mut CallGroup,
    /// `None` unless this service's pods run on the cluster.
    pub cluster: Option<(&'a mut Cluster, ServiceId)>,
    pub observers: &'a mut dyn Observers,
}

impl Context<'_> {
    fn fleet<'a>(&'a mut self, state: &'a mut ObservableState) -> Fleet<'a> {
        Fleet {
            now: self.now,
            replicas: &mut state.replicas,
            traffic: self.group.traffic.service_mut(state.member),
            cluster: self.cluster.as_mut().map(|(cluster, service)| cluster.api(*service)),
        }
    }
}

impl Service {
    /// Starts reporting this service's steps, decisions and removals to its observer, if it has one.
    pub fn start_observing(&mut self, scenario: &Scenario, seed: u64, observers: &mut dyn Observers) {
        let Some(observer) = observers.of(self.id) else { return };
        self.true_load = Some(LoadCursor::new(scenario, self.id, seed));
        self.actions.start_logging(observer.reads_explanations());
        observer.start(self.state.status, &self.step.traffic);
    }

    /// Resets the totals and the churn counts, so that the measures cover only the time from `now`.
    pub fn start_measuring(&mut self, (scenario, policy): (&Scenario, &Policy), now: Time, group: &mut CallGroup) {
        group.take_totals(self.state.member);
        let (service_policy, last, in_flight) =
            (&policy.services[self.id.0], &self.step.traffic, group.traffic.pending(self.state.member));
        self.totals = Accumulator::starting(scenario, self.id, service_policy, now, self.state.status, last, in_flight);
        (self.control.churn, self.needs_slow_path) = (Churn::default(), true);
    }

    pub fn running_totals(&self, now: Time) -> RunningTotals {
        self.totals.totals(now)
    }

    pub fn into_outcome(self, end: Time, group: &mut CallGroup) -> ServiceOutcome {
        let member = self.state.member;
        self.totals.finish(end, group.traffic.pending(member), group.take_totals(member), self.control.churn)
    }

    pub fn runs_on_nodes(&self) -> bool {
        self.state.replicas.spec.runs_on_nodes()
    }

    pub fn status(&self) -> FleetStatus {
        self.state.status
    }

    /// The number of replicas that hold connections to the services that they call.
    pub fn connected(&self) -> u32 {
        self.state.replicas.connected()
    }

    /// Sets how many replicas the services that this one calls have connections for.
    pub fn set_connection_room(&mut self, replicas: u32) {
        self.state.replicas.connection_room = Some(replicas);
    }

    /// Phases 1 and 2: applies the faults and replica events that are due, and reconciles the replica count.
    #[inline(never)]
    pub fn process_due_events(&mut self, context: &mut Context<'_>) {
        context.group.flush_repeated_steps();
        let now = context.now;
        if now >= self.work_factor.next_event() {
            self.factors.work_factor = self.work_factor.move_to(now, &self.state.replicas.spec.workload);
        }
        let (desired, fleet) = (self.state.status.desired, &mut context.fleet(&mut self.state));
        self.control.receive_notices(fleet, &mut self.losses);
        self.control.process_due(fleet);
        let (ended, next_job_ends) = if self.runs_jobs { self.control.end_jobs(fleet) } else { (0, Time::NEVER) };
        let desired = desired.saturating_sub(ended);
        for id in self.faults.process_due(fleet, desired) {
            self.control.remove_dead(fleet, id, RemovalCause::Crash);
        }
        for id in self.losses.as_mut().map(|losses| losses.process_due(fleet)).unwrap_or_default() {
            self.control.remove_dead(fleet, id, RemovalCause::MachineLost);
        }
        self.state.status.desired = desired;
        let (extra, next_rescale) = self.reconcile_width(context);
        let fleet = &mut context.fleet(&mut self.state);
        self.control.reconcile(fleet, desired, extra);
        self.control.receive_notices(fleet, &mut self.losses);
        fleet.assign_hot_replicas();
        if fleet.replicas.created() > MAX_CREATES {
            self.actions.interrupt = Some(Interrupt::Failed(too_many_creates(now)));
        }
        self.next_event =
            self.faults.next_event().min(self.work_factor.next_event()).min(next_rescale).min(next_job_ends);
        self.losses.iter().for_each(|losses| self.next_event = self.next_event.min(losses.next_event()));
        if fleet.replicas.count.unconnected > 0 {
            fleet.replicas.connect(now);
            self.next_event = self.next_event.min(now + RECONNECT_PERIOD);
        }
        if let Some(connections) = &mut self.client_connections {
            connections.process_due(fleet);
            self.next_event = self.next_event.min(connections.next_event);
        }
        self.next_event = self.next_event.min(self.control.next_event(fleet));
        if self.runs_jobs {
            fleet.traffic.update_gauges(&mut self.step);
        }
        self.refresh_status(context);
    }

    /// Moves a stream job toward its desired width. Returns the workers that it needs beyond the desired count, and when
    /// it is next due.
    #[inline(always)]
    fn reconcile_width(&mut self, Context { now, group, .. }: &Context<'_>) -> (u32, Time) {
        let ObservableState { rescaler: Some(rescaler), status, replicas, member, .. } = &mut self.state else {
            return (0, Time::NEVER);
        };
        rescaler.reconcile(*now, status.desired, replicas.count.ready, group.traffic.pending(*member));
        if !self.is_vertex && matches!(rescaler.readiness, Readiness::Ready | Readiness::Forced) {
            let lost_work = rescaler.rescale(*now, rescaler.pause_lengths(*now));
            lost_work.into_iter().for_each(|lost_work| self.totals.pause(lost_work));
        }
        (rescaler.required_workers() - status.desired, rescaler.next_event(*now))
    }

    /// Recomputes everything derived from the replicas: the fleet status, the load factors and the limits on actions.
    fn refresh_status(&mut self, context: &mut Context<'_>) {
        let (now, before, count) = (context.now, self.state.status, self.state.replicas.count);
        let (control, job, desired) = (&self.control, self.state.rescaler.as_ref(), before.desired);
        let cluster = context.cluster.as_mut().map(|(cluster, service)| cluster.api(*service));
        let traffic = context.group.traffic.service_mut(self.state.member);
        let fleet = &mut Fleet { now, replicas: &mut self.state.replicas, traffic, cluster };
        let (billed, may_evict) = (fleet.replicas.billed(), control.may_evict(fleet));
        let (mut machines, mut unallocated_nodes) = (billed.div_ceil(fleet.replicas.spec.workload.per_machine), 0.0);
        if let Some(cluster) = &mut fleet.cluster {
            cluster.report(fleet.replicas.template, may_evict, control.blocks(RemovalSource::Nodes, now));
            (machines, unallocated_nodes) = cluster.machines();
            if count.pending > before.pending {
                cluster.wake_autoscaler(now);
            }
        }
        self.state.status = FleetStatus {
            desired,
            starting: count.starting + count.pending,
            pending: count.pending,
            node_pool_full: count.pending > 0 && fleet.cluster.as_ref().is_some_and(|it| it.is_at_limit()),
            lost_machines: self.losses.as_mut().is_some_and(|losses| losses.is_short(fleet.replicas, desired)),
            unconnected: count.unconnected,
            ready: count.ready,
            warming: count.warming,
            broken: count.broken,
            creates_blocked: count.ready < desired && (count.alive < desired || control.creates_fail(fleet)),
            billed,
            requested: count.billed_requests,
            machines,
            unallocated_nodes,
            cpu_request: match fleet.replicas.resized && count.ready > 0 {
                true => count.ready_requests.cores() / f64::from(count.ready),
                false => before.cpu_request,
            },
            width: job.map_or(count.ready, |job| job.width),
            paused: job.is_some_and(Rescaler::is_paused),
            degraded: control.is_degraded(now),
        };
        self.totals.set_status(now, self.state.status);
        if count.ready >= desired && job.is_none_or(Rescaler::is_settled) {
            self.state.scale_completed_at = self.state.scale_completed_at.min(now);
        }
        self.factors.latency_factor =
            self.faults.latency_factor * fleet.replicas.spec.workload.slowdown_with(count.ready);
        self.factors.width = job.map_or(u32::MAX, Rescaler::working);
        self.needs_slow_path = true;

        self.actions.set_current(desired);
        self.actions.may_evict = may_evict;
        if control.rules.guard.is_some() {
            RemovalSource::all().for_each(|source| self.actions.blocked[source] = control.blocks(source, now));
            self.actions.floor =
                if self.actions.blocked[RemovalSource::ScaleIn] { desired.min(count.alive) } else { 0 };
        }
        if self.true_load.is_some()
            && let Some(observer) = context.observers.of(self.id)
        {
            control.removals.iter().for_each(|removal| observer.removal(removal));
        }
        self.control.removals.clear();
    }

    /// Phase 3: takes and delivers the samples that are due. Returns `until`, or when a metric is next due if sooner.
    #[inline(always)]
    pub fn sample_metrics(&mut self, now: Time, group: &CallGroup, mut until: Time) -> Time {
        let ObservableState { pipelines, replicas, readings, member, .. } = &mut self.state;
        for pipeline in pipelines {
            let source = Source { replicas, step: &self.step, traffic: &*group.traffic, member: *member };
            pipeline.tick(now, source, &mut readings[pipeline.signal as usize]);
            until = until.min(pipeline.next_event());
        }
        until
    }

    /// Lets each of two services see the latest readings of the other.
    pub fn exchange_readings(&mut self, peer: &mut Self) {
        self.state.peer_readings = Some(peer.state.readings.into());
        peer.state.peer_readings = Some(self.state.readings.into());
    }

    /// Phase 4: wakes the due controllers in order. Returns `until`, or when a controller is next due if that is sooner.
    /// Returns `None` as soon as one has left something in `actions`: carry that out, and call again for the rest.
    #[inline(always)]
    pub fn wake_controllers(&mut self, now: Time, group: &CallGroup, mut until: Time) -> Option<Time> {
        for ScheduledController { due, controller } in &mut self.controllers {
            if *due <= now {
                let view = View { now, state: &self.state, traffic: &*group.traffic };
                *due = controller.wake(&view.observation(), &mut self.actions);
                assert!(*due > now, "a controller named a wake-up that does not lie ahead");
                if !self.actions.is_empty() {
                    return None;
                }
            }
            until = until.min(*due);
        }
        Some(until)
    }

    /// The view that an external policy decides on, and the actions that receive its decision.
    pub fn view_and_actions<'a>(&'a mut self, now: Time, group: &'a CallGroup) -> (View<'a>, &'a mut Actions) {
        (View { now, state: &self.state, traffic: &*group.traffic }, &mut self.actions)
    }

    /// Carries out the decision and the operations in `actions`, each at once.
    #[inline(never)]
    pub fn apply_actions(&mut self, context: &mut Context<'_>) {
        context.group.flush_repeated_steps();
        // Another service may have made room for a pod that is about to be changed.
        if context.cluster.as_mut().is_some_and(|(cluster, service)| cluster.api(*service).is_woken()) {
            self.process_due_events(context);
        }
        if let Some(decision) = self.actions.decision.take() {
            let (now, status) = (context.now, self.state.status);
            if self.true_load.is_some()
                && let Some(observer) = context.observers.of(self.id)
            {
                observer.decision(now, status, decision, self.actions.explanation.as_deref().unwrap_or(""));
            }
            if decision.desired != status.desired {
                self.totals.change(now, status.desired, decision.desired);
                self.state.status.desired = decision.desired;
                (self.state.last_scaled_at, self.state.scale_completed_at) = (now, Time::NEVER);
                self.process_due_events(context);
            }
        }
        if !self.actions.operations.is_empty() {
            for operation in std::mem::take(&mut self.actions.operations) {
                self.control.apply(&mut context.fleet(&mut self.state), operation);
                self.process_due_events(context);
            }
        }
    }
}

/// The most replicas that one service may create in a run. The time that a run takes grows with this number.
const MAX_CREATES: u64 = 20_000_000;

#[cold]
fn too_many_creates(now: Time) -> Error {
    let cause = format!("by t = {now} the run has created over the limit of {} replicas", grouped(MAX_CREATES as f64));
    Error::new(cause).remedy("shorten the run, or damp the policy that starts and stops so many")
}

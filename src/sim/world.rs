//! The event loop: a clock, the services and their traffic.
//!
//! An instant has six phases. Each runs for all services, callers first, before the next begins.
//!
//! 1. Faults start and end.
//! 2. Replicas and nodes change phase, control planes reconcile, and pending pods are placed.
//! 3. Metrics are sampled and delivered.
//! 4. The services' controllers decide, and each decision is applied at once.
//! 5. The node autoscaler decides.
//! 6. Traffic advances to the next instant.
//!
//! A world that is on nodes has its phases run by a [`super::cluster_loop::ClusterLoop`].

use std::sync::Arc;

use super::call_group::CallGroup;
use super::cluster::Cluster;
use super::couplings::Couplings;
use super::engine::Engine;
use super::service::initial::GroupPlan;
use super::service::starting::Starting;
use super::service::view::View;
use super::service::{Context, Service};
use super::stream_job::StreamJob;
use super::traffic::Step;
use super::{flow, request};
use crate::measure::outcome::ServiceOutcome;
use crate::measure::record::Observers;
use crate::measure::running::RunningTotals;
use crate::policy::Policy;
use crate::policy::actions::Actions;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::units::{Span, Time};

/// No step is longer, so that a policy with a long interval does not coarsen the traffic model.
const MAX_STEP: Span = Span::of_seconds(30);

/// Each instant ends a step of every service in its call group. In a larger group than this, `flow` rounds cold starts,
/// or it would spend most of its time on the instants at which one replica becomes ready.
const FEW_SERVICES: usize = 4;

/// Services that affect each other, and so share a clock: one call group, or a service and its `[neighbour]`.
pub(super) struct World {
    scenario: Arc<Scenario>,
    policy: Arc<Policy>,
    seed: u64,
    pub now: Time,
    services: Vec<Service>,
    /// One group of all the services if `couplings` is present, and otherwise a group for each.
    groups: Vec<CallGroup>,
    couplings: Option<Couplings>,
    stream_jobs: Vec<StreamJob>,
    /// Whether any of the services runs on the cluster.
    pub is_on_nodes: bool,
    /// On nodes: the latest time for the next instant, as far as metrics and controllers go.
    until: Time,
    is_measuring: bool,
    /// Where to resume. Present only while a controller has interrupted the run in phase 4.
    resume_at: Option<ResumePoint>,
}

/// The point in phase 4 at which a controller interrupted an instant.
#[derive(Clone, Copy)]
struct ResumePoint {
    /// The index of the service whose controller interrupted.
    service: usize,
    /// The latest time for the next instant, as far as phases 1 to 4 have found.
    until: Time,
}

impl World {
    /// The worlds of a scenario at t = 0, that of its first service first. `policy` must have a part for every service,
    /// and `counts` a replica count. The first pods are placed on `cluster`, if the scenario has one.
    pub fn all(
        (scenario, policy): (&Arc<Scenario>, &Arc<Policy>),
        engine: Engine,
        seed: u64,
        counts: &[u32],
        cluster: Option<&mut Cluster>,
    ) -> Vec<Self> {
        let plans = GroupPlan::all(scenario, counts, seed, cluster);
        let (mut plans, mut worlds) = (plans.into_iter().peekable(), Vec::new());
        while plans.peek().is_some() {
            let world = worlds.push_mut(Self {
                scenario: Arc::clone(scenario),
                policy: Arc::clone(policy),
                seed,
                now: Time::ZERO,
                services: Vec::new(),
                groups: Vec::new(),
                couplings: None,
                stream_jobs: Vec::new(),
                is_on_nodes: false,
                until: Time::ZERO,
                is_measuring: false,
                resume_at: None,
            });
            plans
                .by_ref()
                .take(if scenario.has_neighbour() { 2 } else { 1 })
                .for_each(|it| world.add_group(it, engine));
        }
        worlds
    }

    /// Adds the services of one call group, in the steady state of their initial load.
    fn add_group(&mut self, GroupPlan { ids, topology, connection_limits, initial }: GroupPlan, engine: Engine) {
        let Self { scenario, policy, seed, .. } = self;
        self.is_on_nodes |= ids.iter().any(|&id| scenario.service(id).runs_on_nodes());
        let mut traffic = match engine {
            Engine::Flow => flow::traffic(scenario, &topology, *seed),
            Engine::Request => request::traffic(scenario, policy, &topology, *seed),
        };
        let mut starting =
            Vec::from_iter(ids.iter().zip(initial).enumerate().map(|(member, (&id, initial))| {
                Starting::new(scenario, id, *seed, initial, traffic.service_mut(member))
            }));
        if engine == Engine::Flow && ids.len() > FEW_SERVICES {
            starting.iter_mut().for_each(Starting::round_cold_starts);
        }
        let mut steps = vec![Step::default(); ids.len()];
        traffic.init_steady_state(&Vec::from_iter(starting.iter().map(|service| service.factors)), &mut steps);
        let group = self.groups.push_mut(CallGroup::new(topology, traffic));
        for (member, (starting, step)) in starting.into_iter().zip(steps).enumerate() {
            self.services.push(Service::new((scenario, policy), starting, step, (group, member)));
        }
        if ids.len() > 1 {
            self.stream_jobs = StreamJob::all(scenario, &self.services);
            self.stream_jobs
                .iter()
                .flat_map(|job| &job.vertices)
                .for_each(|&vertex| self.services[vertex].is_vertex = true);
            self.couplings = Some(Couplings::new(connection_limits, ids.len()));
        }
    }

    pub fn end(&self) -> Time {
        self.scenario.timing.end
    }

    /// Starts reporting to the observers that each later call passes. Call before the first instant.
    pub fn start_observing(&mut self, observers: &mut dyn Observers) {
        self.services.iter_mut().for_each(|service| service.start_observing(&self.scenario, self.seed, observers));
    }

    /// Runs up to the first instant at or after `stop`, or to the end, unless a controller interrupts. Stopping never
    /// cuts a step short, because the results of the flow engine depend on where steps end.
    pub fn run_until(&mut self, stop: Time, observers: &mut dyn Observers) {
        if let Some(resume_at) = self.resume_at {
            self.resume_at = self.phases(None, observers).resume(resume_at).err();
        }
        while self.resume_at.is_none() && self.now < stop.min(self.end()) {
            let horizon = self.start_measuring_if_due();
            self.resume_at = match self.services.len() {
                1 => self.run_one_service(stop.min(horizon), horizon, observers).err(),
                _ => self.phases(None, observers).run(stop.min(horizon), horizon).err(),
            };
        }
    }

    /// [`Phases::run`] specialised for one service. Slices of length 1 let the compiler drop the loops over services.
    #[inline(never)]
    fn run_one_service(&mut self, stop: Time, horizon: Time, observers: &mut dyn Observers) -> Result<(), ResumePoint> {
        let phases = self.phases(None, observers);
        Phases {
            services: &mut phases.services[..1],
            groups: &mut phases.groups[..1],
            couplings: None,
            stream_jobs: &[],
            ..phases
        }
        .run(stop, horizon)
    }

    pub fn service_ids(&self) -> impl Iterator<Item = ServiceId> {
        self.services.iter().map(|service| service.id)
    }

    /// On nodes: when something is next due.
    pub fn next_instant(&self) -> Time {
        self.services.iter().fold(self.until, |until, service| until.min(service.next_event))
    }

    /// On nodes: phase 6, up to a time that is no later than [`Self::next_instant`].
    pub fn catch_up(&mut self, now: Time, observers: &mut dyn Observers) {
        while self.now < now {
            self.phases(None, observers).advance_traffic(now);
        }
    }

    /// On nodes: phases 1 and 2.
    pub fn begin_instant(&mut self, cluster: &mut Cluster, observers: &mut dyn Observers) {
        self.until = self.start_measuring_if_due().min(self.now + MAX_STEP);
        self.phases(Some(cluster), observers).process_due_events();
    }

    /// On nodes: phases 3 and 4, or the rest of them after an interrupt.
    pub fn decide(&mut self, cluster: &mut Cluster, observers: &mut dyn Observers) {
        let (until, resume_at) = (self.until, self.resume_at);
        let mut phases = self.phases(Some(cluster), observers);
        let until = match resume_at {
            Some(resume_at) => phases.apply_actions(resume_at).map(|()| resume_at.until),
            None => Ok(phases.sample_metrics(until)),
        };
        let until = until.and_then(|until| phases.decide(until));
        (self.until, self.resume_at) = (until.unwrap_or(self.now), until.err());
    }

    /// On nodes: lets a service act on what the cluster has told it.
    pub fn wake(&mut self, id: ServiceId, cluster: &mut Cluster, observers: &mut dyn Observers) {
        if let Some(index) = self.services.iter().position(|service| service.id == id) {
            let mut phases = self.phases(Some(cluster), observers);
            let (service, mut context) = phases.split(index);
            service.process_due_events(&mut context);
        }
    }

    /// `None` if the service is in another world, or if measuring has not begun.
    pub fn running_totals(&self, id: ServiceId) -> Option<RunningTotals> {
        let service = self.services.iter().find(|service| service.id == id).filter(|_| self.is_measuring)?;
        Some(service.running_totals(self.now))
    }

    pub fn is_interrupted(&self) -> bool {
        self.resume_at.is_some()
    }

    /// The view and the actions of the service whose controller has interrupted the run, if any.
    pub fn interrupted(&mut self) -> Option<(View<'_>, &mut Actions)> {
        let index = self.resume_at?.service;
        Some(self.services[index].view_and_actions(self.now, &self.groups[group_of(index, &self.groups)]))
    }

    /// The outcome of each service that is measured.
    pub fn into_outcomes(mut self) -> Vec<(ServiceId, ServiceOutcome)> {
        let measured = self.services.into_iter().enumerate().filter(|(_, it)| self.scenario.service(it.id).is_measured);
        let outcome = |(index, service): (usize, Service)| {
            let group = group_of(index, &self.groups);
            (service.id, service.into_outcome(self.now, &mut self.groups[group]))
        };
        measured.map(outcome).collect()
    }

    /// Returns the time that no step may cross: when measuring starts, or else the end.
    fn start_measuring_if_due(&mut self) -> Time {
        if !self.is_measuring && self.now >= self.scenario.timing.measure_from {
            self.start_measuring();
        }
        if self.is_measuring { self.end() } else { self.scenario.timing.measure_from }
    }

    fn start_measuring(&mut self) {
        self.is_measuring = true;
        for (index, service) in self.services.iter_mut().enumerate() {
            let group = group_of(index, &self.groups);
            if self.scenario.service(service.id).is_measured {
                service.start_measuring((&self.scenario, &self.policy), self.now, &mut self.groups[group]);
            }
        }
    }

    #[inline(always)]
    fn phases<'a>(&'a mut self, cluster: Option<&'a mut Cluster>, observers: &'a mut dyn Observers) -> Phases<'a> {
        let Self { now, services, groups, couplings, stream_jobs, .. } = self;
        Phases { now, services, groups, couplings: couplings.as_mut(), stream_jobs, cluster, observers }
    }
}

/// The index of the group that the service at `index` is in.
#[inline(always)]
fn group_of(index: usize, groups: &[CallGroup]) -> usize {
    index.min(groups.len() - 1)
}

/// The parts of a world that the phases of an instant work on. An `Err` is where a controller interrupted them.
struct Phases<'a> {
    now: &'a mut Time,
    services: &'a mut [Service],
    groups: &'a mut [CallGroup],
    couplings: Option<&'a mut Couplings>,
    stream_jobs: &'a [StreamJob],
    cluster: Option<&'a mut Cluster>,
    observers: &'a mut dyn Observers,
}

impl Phases<'_> {
    /// Runs the instants before `stop`. No step crosses `horizon`.
    #[inline(always)]
    fn run(mut self, stop: Time, horizon: Time) -> Result<(), ResumePoint> {
        while *self.now < stop {
            self.process_due_events();
            let until = self.sample_metrics(horizon.min(*self.now + MAX_STEP));
            self.finish_instant(until)?;
        }
        Ok(())
    }

    /// Finishes an interrupted instant, if the interrupt has been cleared. The controllers that have woken at this
    /// instant are no longer due, so phase 4 can start again from the first.
    fn resume(mut self, resume_at: ResumePoint) -> Result<(), ResumePoint> {
        self.apply_actions(resume_at)?;
        self.finish_instant(resume_at.until)
    }

    /// Phase 4. Returns `until`, or when a controller is next due if that is sooner.
    #[inline(always)]
    fn decide(&mut self, until: Time) -> Result<Time, ResumePoint> {
        let until = self.wake_controllers(until)?;
        self.rescale_stream_jobs();
        Ok(until)
    }

    /// Phases 4 and 6.
    #[inline(always)]
    fn finish_instant(&mut self, until: Time) -> Result<(), ResumePoint> {
        let until = self.decide(until)?;
        self.advance_traffic(self.services.iter().fold(until, |until, service| until.min(service.next_event)));
        Ok(())
    }

    /// Phases 1 and 2.
    #[inline(always)]
    fn process_due_events(&mut self) {
        for index in 0..self.services.len() {
            if *self.now >= self.services[index].next_event {
                let (service, mut context) = self.split(index);
                service.process_due_events(&mut context);
            }
        }
    }

    /// Phase 3: samples metrics. Returns `until`, or when a metric is next due if that is sooner.
    #[inline(always)]
    fn sample_metrics(&mut self, mut until: Time) -> Time {
        for (index, service) in self.services.iter_mut().enumerate() {
            until = service.sample_metrics(*self.now, &self.groups[group_of(index, self.groups)], until);
        }
        for job in self.stream_jobs {
            job.share_input(self.services);
        }
        if let (None, [first, neighbour]) = (&self.couplings, &mut *self.services) {
            first.exchange_readings(neighbour);
        }
        until
    }

    /// Phase 4: wakes the due controllers. Returns `until`, or when a controller is next due if that is sooner.
    #[inline(always)]
    fn wake_controllers(&mut self, mut until: Time) -> Result<Time, ResumePoint> {
        for service in 0..self.services.len() {
            until = loop {
                let group = &self.groups[group_of(service, self.groups)];
                match self.services[service].wake_controllers(*self.now, group, until) {
                    Some(until) => break until,
                    None => self.apply_actions(ResumePoint { service, until })?,
                }
            };
        }
        Ok(until)
    }

    /// Carries out what a controller of `resume_at.service` has asked for, unless it has interrupted.
    #[inline(always)]
    fn apply_actions(&mut self, resume_at: ResumePoint) -> Result<(), ResumePoint> {
        let (service, mut context) = self.split(resume_at.service);
        if service.actions.interrupt.is_some() {
            return Err(resume_at);
        } else if !service.actions.is_empty() {
            service.apply_actions(&mut context);
        }
        Ok(())
    }

    /// The end of phase 4: in each stream job, changes the vertices that wait for another to be rescaled, and starts the
    /// pause if it is due.
    #[inline(always)]
    fn rescale_stream_jobs(&mut self) {
        let now = *self.now;
        for job in self.stream_jobs {
            let was_rescaled = job.was_rescaled(self.services, now);
            for &vertex in job.vertices.iter().filter(|_| was_rescaled) {
                let (service, mut context) = self.split(vertex);
                if let Some((_, decision)) = service.actions.if_job_rescales.take_if(|(at, _)| *at == now) {
                    service.actions.scale(decision);
                    service.actions.explain(|| "within the band, and rescaled with another vertex".into());
                    service.apply_actions(&mut context);
                }
            }
            let is_paused = job.pause_if_due(self.services, now);
            for &vertex in job.vertices.iter().filter(|_| is_paused) {
                let (service, mut context) = self.split(vertex);
                service.process_due_events(&mut context);
            }
        }
    }

    /// Phase 6: advances traffic. With one group, the end of each step is an instant. Several groups each take as many
    /// steps as they need to reach `until`.
    #[inline(always)]
    fn advance_traffic(&mut self, until: Time) {
        if until <= *self.now {
            return;
        }
        if let ([service], [group]) = (&mut *self.services, &mut *self.groups) {
            return *self.now = service.step_alone(*self.now, until, group, self.observers);
        } else if let Some(couplings) = &mut self.couplings {
            return *self.now = couplings.step(*self.now, until, self.services, &mut self.groups[0], self.observers);
        }
        for (service, group) in self.services.iter_mut().zip(&mut *self.groups) {
            let mut now = *self.now;
            while now < until {
                now = service.step_alone(now, until, group, self.observers);
            }
        }
        *self.now = until;
    }

    /// Borrows the service at `index` together with its [`Context`].
    #[inline(always)]
    fn split(&mut self, index: usize) -> (&mut Service, Context<'_>) {
        if let Some(room) =
            self.couplings.as_ref().and_then(|couplings| couplings.connection_room(self.services, index))
        {
            self.services[index].set_connection_room(room.replicas);
        }
        let (service, group) = (&mut self.services[index], group_of(index, self.groups));
        let cluster =
            self.cluster.as_deref_mut().filter(|_| service.runs_on_nodes()).map(|cluster| (cluster, service.id));
        (service, Context { now: *self.now, group: &mut self.groups[group], cluster, observers: self.observers })
    }
}

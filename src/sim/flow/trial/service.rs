//! Trial steps of a service workload.

use std::ops::Range;
use std::sync::Arc;

use super::finite_population::FinitePopulation;
use super::station::{Capacity, Demand, Response, Station};
use crate::measure::record::Totals;
use crate::scenario::service::ServiceSpec;
use crate::scenario::workload::{Balancer, ServiceWorkload};
use crate::sim::flow::model::FlowModel;
use crate::sim::flow::moments::{Branch, Moments, NEGLIGIBLE};
use crate::sim::flow::queue_model::{Slots, SteadyState};
use crate::sim::flow::replica_group::{ReplicaGroup, reaches_steady_state};
use crate::sim::flow::service::ServiceFlow;
use crate::sim::flow::table::Position;
use crate::sim::traffic::{LoadFactors, ServiceTraffic, Step};
use crate::units::{FastMinMax, Span, Time};

pub(in crate::sim::flow) struct ServiceStation {
    /// The model has no timeout and no retries, since each caller has its own.
    model: ServiceFlow,
    /// One for each of the model's groups.
    trials: Vec<GroupTrial>,
    capacity: Capacity,
    /// Whether the last trial went through the front queue.
    is_buffered: bool,
    /// Whether any trial has been made since the last step.
    was_tried: bool,
}

/// The state in which a replica group would end the step.
#[derive(Clone, Copy, Default)]
struct GroupTrial {
    position: Position,
    steady: SteadyState,
    jobs: f64,
    /// The share of the arrivals that is shed.
    shed: f64,
    /// The variance of the position at which a delayed request joins the queue.
    position_variance: f64,
    /// Whether the step is solved by [`Self::implicit_step`], and not by jumping to the steady state. This stays set for
    /// the step's later trials, which keeps the search from alternating between the two.
    needs_implicit_step: bool,
    /// The requests waiting, and all the requests, in the trial that callers have been told of.
    anchor: (f64, f64),
}

impl ServiceStation {
    pub fn new(spec: &Arc<ServiceSpec>, service: &ServiceWorkload, dispersion: f64) -> Self {
        let mut model =
            ServiceFlow::new(spec, &ServiceWorkload { timeout: Span::LONGEST, retries: None, ..service.clone() });
        model.dispersion = dispersion;
        model.front_queue.iter_mut().for_each(|queue| queue.timeout = service.timeout);
        Self { model, trials: Vec::new(), capacity: Capacity::default(), is_buffered: false, was_tried: false }
    }

    /// The response through the front queue, if that is needed.
    #[inline(never)]
    fn try_front_queue(&mut self, demand @ &Demand { seconds, rate, .. }: &Demand) -> Option<Response> {
        let groups = &mut self.model.groups;
        groups.iter_mut().for_each(|group| group.hold_slots_for(demand.slot_seconds(group.own_seconds)));
        let (lost, in_groups) =
            (if groups.is_empty() { 0.0 } else { self.model.lost_share }, groups.iter().map(|it| it.jobs).sum::<f64>());
        let serving = self.model.serving_capacity();
        let queue = self.model.front_queue.as_ref().filter(|queue| queue.is_needed(rate * (1.0 - lost), serving))?;
        let available = queue.waiting.items() + in_groups + rate * (1.0 - lost) * seconds;
        let (done, timeout) = (available.min(serving.capacity * seconds), queue.timeout.seconds());
        let age = queue.waiting.span_seconds() + seconds;
        let room = f64::from(queue.config.capacity).min(if age > timeout { rate * timeout } else { f64::INFINITY });
        let waiting = (available - done).min(room);
        let wait = (waiting / serving.capacity.max(NEGLIGIBLE)).min(age).min(timeout);
        Some(Response {
            started: done / seconds,
            rejected: (lost + (available - done - waiting) / (rate * seconds).max(NEGLIGIBLE)).min(1.0),
            until_calls: Moments::fixed(wait) + self.own_time(self.capacity.own_seconds * demand.slowdown),
            saturation: 1.0,
            jobs: waiting,
            waiting,
            queue_variance: waiting * waiting,
            change: 1.0,
            is_steady: false,
            needs_implicit_step: true,
            damped_share: 0.0,
        })
    }

    fn own_time(&self, seconds: f64) -> Moments {
        Moments::gamma(seconds, self.model.spec.workload.service_scv())
    }
}

impl Station for ServiceStation {
    fn traffic(&self) -> &dyn ServiceTraffic {
        &self.model
    }

    fn traffic_mut(&mut self) -> &mut dyn ServiceTraffic {
        &mut self.model
    }

    #[inline]
    fn prepare(&mut self, now: Time, factors: LoadFactors, slots: Slots) -> bool {
        let model = &mut self.model;
        if model.slots != slots {
            (model.slots, model.configured_for) = (slots, None);
        }
        let (was_configured, groups) = (model.configured_for == Some(factors), model.groups.len());
        model.prepare(now, factors);
        if was_configured && model.groups.len() == groups {
            return false;
        }
        self.trials.clear();
        self.trials.extend(model.groups.iter().map(GroupTrial::of));
        let working = || model.groups.iter().filter(|group| !group.class.broken);
        let (slots, per_second) =
            working().fold((0.0, 0.0), |sum, it| (sum.0 + it.servers(), sum.1 + it.servers() / it.own_seconds));
        self.capacity = Capacity {
            replicas: slots / f64::from(model.slots.count),
            slots,
            own_seconds: if slots > 0.0 { slots / per_second } else { model.spec.workload.service_seconds() },
            arrival_scv: working()
                .next()
                .map_or(1.0, |it| it.params.model.arrival_scv / f64::from(it.params.model.pooled)),
            backlog: 0.0,
        };
        true
    }

    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn try_step(&mut self, demand: &Demand) -> Response {
        self.was_tried = true;
        self.model.set_rate(demand.rate);
        let buffered = if self.model.front_queue.is_some() { self.try_front_queue(demand) } else { None };
        self.is_buffered = buffered.is_some();
        if let Some(response) = buffered {
            return response;
        }
        let (arrivals, mut admitted) = (demand.rate * demand.seconds, Branch::NONE);
        let mut response = Response { is_steady: self.model.interrupted == 0.0, ..Response::default() };
        // Requests that are killed are counted among the step's own, so that their callers learn of it.
        response.rejected = self.model.lost_share + self.model.interrupted / arrivals.fast_max(NEGLIGIBLE);
        let workload = &self.model.spec.workload;
        let own_scv = workload.service_scv();
        let fleet =
            (self.capacity.replicas, workload.as_service().is_some_and(|it| it.balancer == Balancer::RoundRobin));
        for (group, trial) in self.model.groups.iter().zip(&mut self.trials) {
            let (share, wait) = (group.params.share, trial.solve(group, demand, fleet, &mut response));
            response.rejected += share * trial.shed;
            let time = wait + Moments::gamma(group.own_seconds * demand.slowdown, own_scv);
            admitted = admitted.or(Branch { share: share * (1.0 - trial.shed), time });
        }
        Response { rejected: response.rejected.fast_min(1.0), until_calls: admitted.time, ..response }
    }

    fn anchor(&mut self) {
        for (group, trial) in self.model.groups.iter().zip(&mut self.trials) {
            trial.anchor = (trial.steady.waiting * f64::from(group.replicas), trial.jobs);
        }
    }

    fn commit(&mut self, during: Range<Time>, demand: &Demand, step: &mut Step) {
        let (model, arrivals) = (&mut self.model, demand.rate * demand.seconds);
        let noise_unchanged = !std::mem::take(&mut self.was_tried);
        *step = Step { until: during.end, seconds: demand.seconds, noise_unchanged, ..Step::default() };
        (step.usage.attempts, step.traffic.offered) = (arrivals, arrivals);
        (model.finishing, model.interrupted) = (0.0, 0.0);
        if self.is_buffered && model.try_front_queue(step) {
            return;
        }
        for (group, trial) in model.groups.iter_mut().zip(&mut self.trials) {
            let available = group.jobs + arrivals * group.params.share * (1.0 - trial.shed);
            group.hold_slots_for(demand.slot_seconds(group.own_seconds));
            group.move_to(trial.position);
            (group.steady, group.queue_variance) = (trial.steady, trial.position_variance);
            [group.jobs, group.awaited_jobs] = [trial.jobs.fast_min(available); 2];
            // A queue that is over four standard deviations from empty is in no steady state.
            group.is_transient = trial.steady.waiting * trial.steady.waiting > 16.0 * trial.position_variance + 1.0;
            group.add_usage(available - group.jobs, trial.steady.waiting, step);
            trial.needs_implicit_step = false;
        }
    }

    fn commit_steady_state(&mut self, demand: &Demand) {
        if !self.is_buffered {
            self.commit(Time::ZERO..Time::ZERO, demand, &mut Step::default());
        }
    }

    fn pending(&self) -> Option<f64> {
        None
    }

    fn take_totals(&mut self) -> Totals {
        std::mem::take(&mut self.model.totals)
    }
}

impl GroupTrial {
    /// The trial that leaves a group as it is.
    fn of(group: &ReplicaGroup) -> Self {
        let ReplicaGroup { position, steady, jobs, .. } = *group;
        Self { position, steady, jobs, anchor: (waiting_jobs(group), jobs), ..Self::default() }
    }

    /// Finds the group's state at the end of the step, and adds it to `response`. Returns the wait of an admitted request.
    #[inline]
    fn solve(
        &mut self,
        group: &ReplicaGroup,
        demand: &Demand,
        (all_replicas, is_round_robin): (f64, bool),
        response: &mut Response,
    ) -> Moments {
        let (model, replicas, share) = (&group.params.model, f64::from(group.replicas), group.params.share);
        let slot_seconds = demand.slot_seconds(group.own_seconds);
        let (arrivals, capacity) =
            (demand.rate * share * demand.seconds, group.servers() * demand.seconds / slot_seconds);
        let sharing = if model.pooled > 1 { replicas } else { 1.0 };
        // Senders in the other replicas' queues can move to this one, so they count with those outside the service.
        let others = || {
            (all_replicas / sharing - 1.0).fast_max(0.0)
                * (self.queue_variance(group, sharing) + self.jobs * sharing / replicas)
        };
        // Under round-robin, the queues grow and shrink together for the most part.
        let apart = if is_round_robin { 0.2 } else { 1.0 };
        let elasticity = if demand.elasticity > 0.0 { 1.0 / (1.0 / demand.elasticity + apart * others()) } else { 0.0 };
        let population = FinitePopulation::new(model, sharing, elasticity, demand.overflow_chance);

        let mut queued = 0.0;
        if !self.needs_implicit_step {
            let reached = population
                .steady_state(&group.table, arrivals / capacity)
                .filter(|(_, steady)| reaches_steady_state(group.jobs_at(steady) - group.jobs, arrivals, capacity));
            self.needs_implicit_step = reached.is_none();
            if let Some((position, steady)) = reached {
                (self.position, self.steady, self.jobs, self.shed) =
                    (position, steady, group.jobs_at(&steady), steady.loss);
            }
        }
        response.needs_implicit_step |= self.needs_implicit_step;
        if self.needs_implicit_step {
            response.damped_share += self.implicit_step(group, demand.damping, &population, arrivals, capacity) * share;
            let waiting = self.steady.waiting * replicas;
            queued = waiting - waiting_jobs(group);
            response.change =
                response.change.fast_max(queued.abs() / (waiting.fast_max(waiting - queued) + group.servers()));
            response.is_steady &=
                (self.jobs - group.jobs).abs() <= (1e-5 * arrivals).fast_min(1e-3 * self.jobs) + 1e-12;
        }
        response.started += (arrivals * (1.0 - self.shed) - queued).fast_max(0.0) / demand.seconds;
        response.saturation += share * (self.shed + (1.0 - self.shed) * self.steady.delayed);
        response.jobs += self.jobs;
        response.waiting += self.steady.waiting * replicas;
        response.queue_variance += self.queue_variance(group, sharing) * replicas / sharing;
        // Randomness takes time to spread a queue's length.
        let diffusion = 2.0 * model.variability() * capacity * sharing / replicas;
        let max_variance = if self.needs_implicit_step { group.queue_variance + diffusion } else { f64::INFINITY };
        self.wait(group, slot_seconds, sharing, population.precision, max_variance)
    }

    /// Takes one backward Euler step: finds the state that holds, serves and sheds exactly the requests already there plus
    /// the arrivals. Returns the share of the arrivals that the damping accounts for.
    #[inline(never)]
    fn implicit_step(
        &mut self,
        group: &ReplicaGroup,
        damping: f64,
        population: &FinitePopulation,
        arrivals: f64,
        capacity: f64,
    ) -> f64 {
        let ((anchor_waiting, anchor_jobs), replicas) = (self.anchor, f64::from(group.replicas));
        let stiffness = damping * arrivals.max(capacity * self.steady.busy) / anchor_jobs.max(1.0);
        let held_back = |steady: &SteadyState| stiffness * (steady.waiting * replicas - anchor_waiting);
        let accounted_for = |steady: &SteadyState| group.jobs_at(steady) + capacity * steady.busy + held_back(steady);
        self.position = group.table.solve(self.position, group.jobs + arrivals, |open| {
            let steady = population.constrain(open);
            accounted_for(&steady) + arrivals * steady.loss
        });
        self.steady = population.constrain(&group.table.at(self.position));
        // Beyond the table the loss is whatever did not fit.
        let overflow = (group.jobs + arrivals - accounted_for(&self.steady)) / arrivals.max(NEGLIGIBLE);
        self.shed = if self.position.toward_next < 1.0 { self.steady.loss } else { overflow.clamp(0.0, 1.0) };
        self.jobs = group.jobs_at(&self.steady);
        held_back(&self.steady).abs() / arrivals.max(capacity * self.steady.busy).max(NEGLIGIBLE)
    }

    /// The variance that the length of a queue which `sharing` replicas share would have under a fixed rate.
    #[inline]
    fn queue_variance(&self, group: &ReplicaGroup, sharing: f64) -> f64 {
        let waiting = self.steady.waiting * sharing;
        waiting
            + waiting * waiting * (2.0 / self.steady.delayed.fast_max(NEGLIGIBLE) - 1.0)
                / group.params.model.variability()
    }

    /// The wait of an admitted request. `precision` is that of [`FinitePopulation`].
    #[inline]
    fn wait(
        &mut self,
        group: &ReplicaGroup,
        slot_seconds: f64,
        sharing: f64,
        precision: f64,
        max_variance: f64,
    ) -> Moments {
        let (model, SteadyState { busy, waiting, delayed, .. }) = (&group.params.model, self.steady);
        if waiting <= NEGLIGIBLE || delayed <= NEGLIGIBLE {
            self.position_variance = 0.0;
            return Moments::ZERO;
        }
        // By Little's law a delayed request waits for this many completions, of which the queue has room for `most`.
        let ahead = waiting * sharing / (busy * delayed);
        let most = (f64::from(model.queue_capacity) * sharing + model.residual()).fast_max(ahead * 1.0001);
        // The position is geometric in a long queue, and even in one that is half full.
        let bounds = 1.0 / (ahead * ahead) + 1.0 / ((most - ahead) * (most - ahead)) + 4.0 / (most * most);
        self.position_variance = (1.0 / (bounds + precision)).fast_min(max_variance);
        let scv = ((ahead * model.service_scv + self.position_variance) / (ahead * ahead))
            .fast_min(model.service_scv.fast_max(1.0));
        let if_delayed = Moments::gamma(ahead * slot_seconds / (f64::from(model.slots) * sharing), scv);
        let skew = (1.0 - 2.0 * ahead / most).fast_max(0.3);
        Moments { third: skew * if_delayed.third, ..if_delayed }.with_chance(delayed)
    }
}

/// The requests that were waiting in a group at the end of the last step.
fn waiting_jobs(group: &ReplicaGroup) -> f64 {
    let SteadyState { busy, waiting, .. } = group.steady;
    if waiting > 0.0 { group.jobs * waiting / (waiting + busy * f64::from(group.params.model.slots)) } else { 0.0 }
}

//! One service whose clients send their load however it responds, in the `request` engine.

use super::arrivals::{Arrivals, ClientLoad};
use super::by_replica::ByReplica;
use super::clients::{Attempt, AttemptId, ClientAction, Clients};
use super::replica_queue::ReplicaQueue;
use super::servers::Job;
use super::service::ServiceRequests;
use crate::measure::record::Totals;
use crate::sim::traffic::{LoadFactors, Repeat, ServiceTraffic, Step, Traffic};
use crate::units::Time;

pub(super) struct OpenLoop {
    load: ClientLoad,
    arrivals: Arrivals,
    clients: Clients<()>,
    service: ServiceRequests,
    /// Present if the replicas are independent, so that steps can be computed [`ByReplica`].
    queues: Option<Vec<ReplicaQueue>>,
}

impl OpenLoop {
    pub fn new(service: ServiceRequests, load: ClientLoad, seed: u64) -> Self {
        let (arrivals, clients) = (load.arrivals(), Clients::new(service.workload.timeout, seed));
        Self { load, arrivals, clients, queues: service.has_independent_replicas().then(Vec::new), service }
    }

    #[inline(always)]
    fn send(&mut self, now: Time, attempt: Attempt<()>, size: f32) {
        let job = Job { arrived: now, size, attempt: self.clients.send(now, attempt) };
        if !self.service.admit(now, job) {
            self.fail(now, job.attempt);
        }
    }

    fn fail(&mut self, now: Time, attempt: AttemptId) {
        self.service.stats.step.traffic.failed += f64::from(u8::from(self.clients.fail(now, attempt).is_some()));
    }

    #[inline(always)]
    fn answer(&mut self, now: Time, index: usize, job: Job) {
        let awaited = self.clients.close(job.attempt);
        self.service.stats.record_answer(now - job.arrived, awaited.map(|attempt| attempt.earlier_seconds));
        if awaited.is_none() {
            self.service.waste(index, job);
        }
        self.service.release(now, index);
    }

    /// Handles the replicas that are due to be killed, or else one client's timeout or retry.
    #[cold]
    fn interrupt(&mut self, now: Time) {
        if self.service.servers.next_kill <= now {
            let killed = self.service.servers.kill_due(now, &mut self.service.stats);
            return killed.into_iter().for_each(|(job, _)| self.fail(now, job.attempt));
        }
        match self.clients.process_due(now) {
            Some(ClientAction::Retry(attempt)) => {
                let size = self.service.retry();
                self.send(now, attempt, size);
            }
            Some(ClientAction::GiveUp(())) => self.service.stats.step.traffic.failed += 1.0,
            None => {}
        }
    }
}

impl Traffic for OpenLoop {
    fn service(&self, _: usize) -> &dyn ServiceTraffic {
        &self.service
    }

    fn service_mut(&mut self, _: usize) -> &mut dyn ServiceTraffic {
        &mut self.service
    }

    fn init_steady_state(&mut self, factors: &[LoadFactors], steps: &mut [Step]) {
        let rate = self.load.first_rate();
        let span = self.service.settling_time(rate);
        let arrivals = std::mem::replace(&mut self.arrivals, self.load.warmup_arrivals(rate, span * 2));
        self.warm_up(span, factors, steps);
        // Clients start to retry only now, so that no run starts in a retry storm.
        (self.arrivals, self.clients.retry_config) = (arrivals, self.service.workload.retries);
    }

    /// Events at the same instant run in this order: completions, then kills, retries and timeouts, then arrivals.
    fn advance(&mut self, from: Time, until: Time, factors: &[LoadFactors], steps: &mut [Step]) -> Repeat {
        self.service.begin_step(from, until, factors[0]);
        self.service.expired.clear();
        if let Some(queues) = self.queues.as_mut().filter(|_| self.service.servers.next_kill >= until) {
            // This leaves only timeouts for the loop below.
            ByReplica { service: &mut self.service, clients: &mut self.clients, queues, until }
                .run(from, &mut self.arrivals);
        }
        loop {
            let interrupt = self.clients.next.min(self.service.servers.next_kill).min(until);
            let now = self.service.servers.running.next().min(self.arrivals.next).min(interrupt);
            if now >= until {
                break;
            } else if let Some((index, job)) = self.service.servers.finish(now) {
                self.answer(now, index, job);
            } else if now < interrupt {
                self.arrivals.pop();
                let size = self.service.offer();
                self.send(now, Attempt::first(()), size);
            } else {
                self.interrupt(now);
            }
        }
        steps[0] = self.service.end_step();
        Repeat::NEVER
    }

    fn quiet_until(&self, _: usize, _: Time) -> Time {
        self.arrivals.next
    }

    fn pending(&self, _: usize) -> f64 {
        self.clients.pending() as f64
    }

    fn take_totals(&mut self, _: usize) -> Totals {
        self.service.stats.take_totals()
    }
}

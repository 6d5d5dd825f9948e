//! A step of a service whose replicas are independent, computed without an event for each request.
//!
//! Only the requests that are unfinished at the end of the step are handed to the servers and the clients. The step
//! begins and ends in the same state as one that runs event by event, so a run can use either for each step.

use super::arrivals::Arrivals;
use super::clients::{Attempt, Clients};
use super::replica_queue::ReplicaQueue;
use super::servers::Job;
use super::service::ServiceRequests;
use crate::units::Time;

/// One step. No replica may be killed before `until`.
pub(super) struct ByReplica<'a> {
    pub service: &'a mut ServiceRequests,
    pub clients: &'a mut Clients<()>,
    /// By server index.
    pub queues: &'a mut Vec<ReplicaQueue>,
    pub until: Time,
}

impl ByReplica<'_> {
    /// Serves the requests from earlier steps, then the new ones. Timeouts of unfinished requests are left to the caller.
    pub fn run(mut self, from: Time, arrivals: &mut Arrivals) {
        self.queues.resize_with(self.service.servers.all.len(), ReplicaQueue::default);
        self.queues.iter_mut().for_each(ReplicaQueue::clear);
        self.finish_running();
        (0..self.queues.len()).for_each(|index| self.start_waiting(from, index));
        while arrivals.next < self.until {
            let (arrived, size) = (arrivals.next, self.service.offer());
            arrivals.pop();
            if !self.admit(Job { arrived, size, attempt: 0 }) {
                self.service.stats.step.traffic.failed += 1.0;
            }
        }
    }

    fn finish_running(&mut self) {
        for (finish, (index, _)) in self.service.servers.running.iter() {
            self.queues[index as usize].occupy(Time::BEFORE_START, finish);
        }
        while let finish = self.service.servers.running.next()
            && finish < self.until
            && let Some((index, job)) = self.service.servers.finish(finish)
        {
            self.answer_earlier(finish, index, job);
        }
    }

    fn start_waiting(&mut self, from: Time, index: usize) {
        while let start = self.queues[index].next_start(from, self.service.servers.all[index].slots)
            && start < self.until
            && let Some(job) = self.service.servers.queues[index].pop_front()
        {
            self.queues[index].wait_until(start);
            self.service.end_wait(start, index, job);
            match self.work(start, index, job) {
                finish if finish < self.until => self.answer_earlier(finish, index, job),
                finish => self.service.servers.running.push(finish, (index as u32, job)),
            }
        }
    }

    /// Routes and serves a new request. Returns false if it has failed at once.
    #[inline(always)]
    fn admit(&mut self, job: Job) -> bool {
        let Some(index) = self.service.route().filter(|&index| !self.service.servers.all[index].class.broken) else {
            return false;
        };
        let (servers, queue) = (&mut self.service.servers, &mut self.queues[index]);
        let start = queue.next_start(job.arrived, servers.all[index].slots);
        if start > job.arrived {
            if queue.waiting(job.arrived) + servers.queues[index].len() >= self.service.workload.queue as usize {
                return false;
            }
            self.service.stats.add_waiting(job.arrived, 1.0);
            if start >= self.until {
                let job = self.carry_over(index, job);
                self.service.servers.queues[index].push_back(job);
                return true;
            }
            queue.wait_until(start);
            self.service.end_wait(start, index, job);
        }
        match self.work(start, index, job) {
            finish if finish < self.until => self.answer(finish, index, job, true),
            finish => {
                let job = self.carry_over(index, job);
                self.service.servers.running.push(finish, (index as u32, job));
            }
        }
        true
    }

    /// Gives a request a slot from `start`, and returns when it finishes.
    #[inline(always)]
    fn work(&mut self, start: Time, index: usize, job: Job) -> Time {
        let finish = self.service.servers.work(start, index, job, &mut self.service.stats);
        self.queues[index].occupy(start, finish);
        finish
    }

    /// Tells the clients and the server of a new request that outlasts the step.
    fn carry_over(&mut self, index: usize, job: Job) -> Job {
        self.service.servers.all[index].load += 1;
        Job { attempt: self.clients.send(job.arrived, Attempt::first(())), ..job }
    }

    /// Answers a request that was carried over from an earlier step.
    fn answer_earlier(&mut self, finish: Time, index: usize, job: Job) {
        self.service.servers.all[index].load -= 1;
        let is_open = self.clients.close(job.attempt).is_some();
        self.answer(finish, index, job, is_open);
    }

    /// `is_open` is false for a request that has already been counted as timed out.
    #[inline(always)]
    fn answer(&mut self, finish: Time, index: usize, job: Job, is_open: bool) {
        let is_in_time = finish - job.arrived <= self.service.workload.timeout;
        self.service.stats.record_answer(finish - job.arrived, is_in_time.then_some(0.0));
        if !is_in_time {
            self.service.stats.step.traffic.failed += f64::from(u8::from(is_open));
            self.service.waste(index, job);
        }
    }
}

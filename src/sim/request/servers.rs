//! The replicas as requests meet them, and the work in progress on them.
//!
//! One that has left service carries on with what it has, and counts toward no signal.

use std::collections::{BTreeMap, VecDeque};

use super::agenda::Agenda;
use super::books::Books;
use super::clients::Ticket;
use crate::policy::roster::Id;
use crate::scenario::Scenario;
use crate::scenario::workload::Fate;
use crate::sim::traffic::{Class, Conditions, Exit};
use crate::units::{Span, Time};

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub arrived: Time,
    /// In mean service times.
    pub size: f64,
    pub ticket: Ticket,
}

#[derive(Default)]
pub(super) struct Server {
    pub class: Class,
    pub in_service: bool,
    /// Slots in use.
    pub busy: u32,
    pub queue: VecDeque<Job>,
    /// Its mean service time.
    pub seconds: f64,
    /// The work that one slot does in a second, in requests of the scenario's own cost.
    output: f64,
    /// When the last job that it has started will be finished.
    pub free: Time,
    /// When it is cut off, and what becomes of its jobs then.
    doom: Option<(Time, Fate)>,
}

impl Server {
    pub fn load(&self) -> usize {
        self.busy as usize + self.queue.len()
    }
}

pub(super) struct Servers<'a> {
    scenario: &'a Scenario,
    pub all: Vec<Server>,
    by_id: BTreeMap<Id, usize>,
    vacant: Vec<usize>,
    /// Each job with its server, by the time at which it is finished.
    pub running: Agenda<(usize, Job)>,
    pub next_cut: Time,
    /// What the servers' speeds are for. None once the fleet has changed.
    tuned: Option<Conditions>,
}

impl<'a> Servers<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let (all, by_id, vacant) = Default::default();
        Self { scenario, all, by_id, vacant, running: Agenda::new(), next_cut: Time::NEVER, tuned: None }
    }

    pub fn get(&self, id: Id) -> Option<&Server> {
        self.by_id.get(&id).map(|&index| &self.all[index])
    }

    /// Those in service, oldest first, each with its id and index.
    pub fn serving(&self) -> impl DoubleEndedIterator<Item = (Id, usize, &Server)> {
        self.by_id.iter().map(|(&id, &index)| (id, index, &self.all[index])).filter(|(_, _, server)| server.in_service)
    }

    /// The index and the load of those in service that are chosen.
    pub fn loads(&self, chosen: impl Fn(Class) -> bool) -> Vec<(usize, usize)> {
        let chosen = self.serving().filter(|(_, _, server)| chosen(server.class));
        chosen.map(|(_, index, server)| (index, server.load())).collect()
    }

    pub fn idlest(&self) -> Option<Id> {
        self.serving().rev().min_by_key(|(_, _, server)| server.load()).map(|(id, ..)| id)
    }

    /// One that comes back into service finds its queue as it has become.
    pub fn reclass(&mut self, id: Id, class: Class) {
        let index = *self.by_id.entry(id).or_insert_with(|| self.vacant.pop().unwrap_or(self.all.len()));
        self.all.resize_with(self.all.len().max(index + 1), Server::default);
        (self.all[index].class, self.all[index].in_service, self.tuned) = (class, true, None);
    }

    pub fn leave(&mut self, now: Time, id: Id, exit: Exit) {
        let server = &mut self.all[self.by_id[&id]];
        (server.in_service, self.tuned) = (false, None);
        if exit.fate != Fate::Finish && server.load() > 0 {
            server.doom = Some((now + exit.grace, exit.fate));
            self.next_cut = self.next_cut.min(now + exit.grace);
        }
    }

    pub fn needs_tuning(&self, conditions: Conditions) -> bool {
        self.tuned != Some(conditions)
    }

    /// Sets each server's speed, times `pace`. What is left of its jobs is done at that speed.
    pub fn tune(&mut self, now: Time, conditions: Conditions, pace: f64) {
        let mut stretches = vec![1.0; self.all.len()];
        self.by_id.retain(|_, &mut index| {
            let server = &mut self.all[index];
            if !server.in_service && server.load() == 0 {
                *server = Server::default();
                self.vacant.push(index);
                return false;
            }
            let seconds =
                self.scenario.workload.service_seconds() / (pace * server.class.speed(self.scenario, conditions));
            stretches[index] = if server.busy > 0 { seconds / server.seconds } else { 1.0 };
            (server.seconds, server.output) = (seconds, conditions.cost / seconds);
            true
        });
        if stretches.iter().any(|&stretch| stretch != 1.0) {
            self.retime(|finish, index| now + Span::nearest((finish - now).seconds() * stretches[index]));
        }
        self.tuned = Some(conditions);
    }

    /// Moves the finish of each job, given that and its server.
    pub fn retime(&mut self, time: impl Fn(Time, usize) -> Time) {
        self.all.iter_mut().for_each(|server| server.free = Time::LONG_AGO);
        self.running.revise(|finish, &(index, _)| {
            let finish = time(finish, index);
            self.all[index].free = self.all[index].free.max(finish);
            Some(finish)
        });
    }

    /// Books the part that the jobs in progress have in a step that begins now.
    pub fn carry_on(&self, now: Time, books: &mut Books<'_>) {
        self.running.iter().for_each(|(finish, &(index, _))| book(&self.all[index], now, finish, books));
    }

    #[inline]
    pub fn start(&mut self, now: Time, index: usize, job: Job, books: &mut Books<'_>) {
        let server = &mut self.all[index];
        let finish = now + Span::nearest(job.size * server.seconds);
        (server.busy, server.free) = (server.busy + 1, server.free.max(finish));
        book(server, now, finish, books);
        self.running.push(finish, (index, job));
    }

    /// A job that is finished by now, with its server.
    #[inline]
    pub fn finish(&mut self, now: Time) -> Option<(usize, Job)> {
        self.running.pop(now).inspect(|&(index, _)| self.all[index].busy -= 1)
    }

    /// Takes the jobs off the servers whose time is up, and returns each with its fate.
    pub fn cut(&mut self, now: Time, books: &mut Books<'_>) -> Vec<(Job, Fate)> {
        let (mut cut, fate) =
            (Vec::new(), |server: &Server| server.doom.filter(|&(at, _)| at <= now).map(|doom| doom.1));
        self.running.revise(|finish, &(index, job)| {
            let Some(fate) = fate(&self.all[index]) else { return Some(finish) };
            books.totals.lost_work += (job.size * self.all[index].seconds - (finish - now).seconds()).max(0.0);
            cut.push((job, fate));
            None
        });
        for server in &mut self.all {
            if let Some(fate) = fate(server) {
                cut.extend(server.queue.drain(..).map(|job| (job, fate)));
                (server.busy, server.doom) = (0, None);
            }
        }
        self.next_cut = self.all.iter().filter_map(|server| Some(server.doom?.0)).fold(Time::NEVER, Time::min);
        books.totals.interrupted += cut.len() as f64;
        cut
    }

    /// Adds to a step what follows from the jobs that it has booked.
    pub fn sum_up(&self, books: &mut Books<'_>) {
        books.step.usage.busy = books.step.usage.in_system / f64::from(self.scenario.workload.concurrency);
        books.step.in_system = self.serving().map(|(_, _, server)| f64::from(server.busy)).sum();
    }
}

#[inline]
fn book(server: &Server, now: Time, finish: Time, books: &mut Books<'_>) {
    if server.in_service {
        let seconds = (finish.min(books.step.until) - now).about_seconds();
        books.step.usage.in_system += seconds;
        books.step.usage.work += seconds * server.output;
    }
}

/// How long a steady load must have run for its start to be forgotten, as far as that is affordable.
pub(super) fn settling_time(scenario: &Scenario, rate: f64, places: u32) -> Span {
    const MOST_REQUESTS: f64 = 5e6;
    let workload = &scenario.workload;
    let queue = (4.0 * f64::from(places) / workload.capacity).min(3600.0);
    Span::nearest((10.0 * workload.service_seconds()).max(queue).max(15.0).min(MOST_REQUESTS / rate))
        .min(Span::LONGEST / 2)
}

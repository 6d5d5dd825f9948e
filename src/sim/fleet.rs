//! The replicas, from an accepted create to the end of termination.
//!
//! A replica costs work only when it changes stage. Everything that a step needs is a count.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::traffic::{Class, Exit, Traffic};
use crate::policy::observation::Id;
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::cold_start::Warmup;
use crate::units::{Span, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Starting,
    Ready,
}

#[derive(Clone, Copy)]
struct Replica {
    id: Id,
    stage: Stage,
    class: Class,
}

impl Replica {
    /// Its class, if it is taking traffic.
    fn serving(&self) -> Option<Class> {
        (self.stage == Stage::Ready).then_some(self.class)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ready(Id),
    Warmer(Id),
    BurnOver(Id),
    Terminated,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Headcount {
    pub starting: u32,
    pub ready: u32,
    /// Ready, and still using their start-up CPU.
    pub burning: u32,
    hot: u32,
    /// Out of service and still paid for.
    pub terminating: u32,
}

impl Headcount {
    fn add(&mut self, replica: &Replica, sign: i32) {
        let add = |count: &mut u32, applies: bool| *count = count.strict_add_signed(sign * i32::from(applies));
        let serving = replica.serving();
        add(&mut self.starting, replica.stage == Stage::Starting);
        add(&mut self.ready, serving.is_some());
        add(&mut self.burning, serving.is_some_and(|class| class.burning));
        add(&mut self.hot, serving.is_some_and(|class| class.hot));
    }
}

pub(super) struct Fleet<'a> {
    scenario: &'a Scenario,
    pub traffic: Box<dyn Traffic + 'a>,
    /// Oldest first. One that is terminating is only a count.
    replicas: VecDeque<Replica>,
    next_id: Id,
    pub count: Headcount,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    cold_starts: Stream,
}

impl<'a> Fleet<'a> {
    /// A fleet that has been warm for ever.
    pub fn new(scenario: &'a Scenario, seed: u64, traffic: Box<dyn Traffic + 'a>, replicas: u32) -> Self {
        let mut fleet = Self {
            scenario,
            traffic,
            replicas: VecDeque::with_capacity(replicas as usize),
            next_id: 0,
            count: Headcount::default(),
            events: BinaryHeap::new(),
            cold_starts: Stream::new(seed, Source::ColdStart),
        };
        for _ in 0..replicas {
            fleet.insert(Stage::Ready, Class::default());
        }
        fleet.spread_heat();
        fleet
    }

    /// The replicas that count toward the desired number.
    pub fn size(&self) -> u32 {
        self.replicas.len() as u32
    }

    pub fn next_event(&self) -> Time {
        self.events.peek().map_or(Time::NEVER, |&Reverse((at, _))| at)
    }

    pub fn create(&mut self, now: Time) {
        let burn = self.scenario.workload.cpu.startup;
        let id = self.insert(Stage::Starting, Class { burning: burn.is_some(), ..Class::default() });
        let ready = now + self.scenario.cold_start.draw(&mut self.cold_starts);
        self.schedule(ready, Event::Ready(id));
        if let Some(burn) = burn {
            self.schedule(now + burn.time, Event::BurnOver(id));
        }
    }

    /// Removes the youngest replica that is still starting, or else the youngest of all.
    pub fn remove_one(&mut self, now: Time, idle_first: bool) {
        let starting = self.count.starting > 0;
        let index = self.replicas.iter().rposition(|replica| !starting || replica.stage == Stage::Starting);
        let Some(replica) = index.and_then(|index| self.replicas.remove(index)) else { return };
        self.count.add(&replica, -1);
        let Some(class) = replica.serving() else { return };
        let workload = &self.scenario.workload;
        let exit = Exit { grace: workload.drain, fate: workload.removal, idlest: idle_first };
        // Whole seconds, so that short items cost no event.
        let finishing = Span::of_seconds(self.traffic.leave(now, replica.id, class, exit).seconds() as i64);
        let stay = finishing.max(workload.drain);
        if !stay.is_zero() {
            self.count.terminating += 1;
            self.schedule(now + stay, Event::Terminated);
        }
    }

    /// Moves every replica that is due on to its next stage.
    pub fn fire(&mut self, now: Time) {
        while self.next_event() <= now {
            let Some(Reverse((_, event))) = self.events.pop() else { break };
            match event {
                Event::Ready(id) => self.warm(now, id, |replica| {
                    replica.stage = Stage::Ready;
                    Warmup::STEPS
                }),
                Event::Warmer(id) => self.warm(now, id, |replica| replica.class.warming - 1),
                Event::BurnOver(id) => {
                    self.update(id, |replica| replica.class.burning = false);
                }
                Event::Terminated => self.count.terminating -= 1,
            }
        }
    }

    /// Keeps the right number of replicas hot. The oldest are, as with long-lived connections.
    pub fn spread_heat(&mut self) {
        let Some(skew) = self.scenario.workload.skew else { return };
        let wanted = skew.hot(self.count.ready);
        let heating = self.count.hot < wanted;
        let candidates = self.replicas.iter().filter(|r| r.serving().is_some_and(|class| class.hot != heating));
        let chosen: Vec<_> = candidates.take(self.count.hot.abs_diff(wanted) as usize).map(|r| r.id).collect();
        for id in chosen {
            self.update(id, |replica| replica.class.hot = heating);
        }
    }

    /// Applies `step`, which says how much of a warm-up would be left, and schedules the next.
    fn warm(&mut self, now: Time, id: Id, step: impl FnOnce(&mut Replica) -> u8) {
        let warmup = self.scenario.cold_start.warmup;
        let updated = self.update(id, |replica| {
            let left = step(replica);
            replica.class.warming = if warmup.is_some() { left } else { 0 };
        });
        if let Some(warmup) = warmup
            && updated.is_some_and(|replica| replica.class.warming > 0)
        {
            self.schedule(now + warmup.step_time(), Event::Warmer(id));
        }
    }

    fn insert(&mut self, stage: Stage, class: Class) -> Id {
        let replica = Replica { id: self.next_id, stage, class };
        self.next_id += 1;
        self.count.add(&replica, 1);
        if let Some(class) = replica.serving() {
            self.traffic.reclass(replica.id, None, class);
        }
        self.replicas.push_back(replica);
        replica.id
    }

    /// The one way to change a replica, so that the counts and the traffic model stay in step. Events
    /// outlive removed replicas, and then find nothing.
    fn update(&mut self, id: Id, change: impl FnOnce(&mut Replica)) -> Option<Replica> {
        let index = self.replicas.binary_search_by_key(&id, |replica| replica.id).ok()?;
        let before = self.replicas[index];
        change(&mut self.replicas[index]);
        let after = self.replicas[index];
        self.count.add(&before, -1);
        self.count.add(&after, 1);
        if let Some(class) = after.serving().filter(|_| before.serving() != after.serving()) {
            self.traffic.reclass(id, before.serving(), class);
        }
        Some(after)
    }

    fn schedule(&mut self, at: Time, event: Event) {
        self.events.push(Reverse((at, event)));
    }
}

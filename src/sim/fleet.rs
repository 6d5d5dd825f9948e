//! The replicas, from an accepted create to the end of termination.
//!
//! A replica costs work only when it changes stage. Everything that a step needs is a count.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::nodes::Nodes;
use super::replica::{Headcount, Replica};
use super::traffic::{Class, Exit, Traffic};
use crate::policy::roster::{Id, Member, NodeId, Role, Stage};
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::cold_start::Warmup;
use crate::scenario::fault::CreateMode;
use crate::scenario::nodes::Size;
use crate::scenario::workload::Fate;
use crate::units::{Span, Time};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ready(Id),
    GivenUp(Id),
    Warmer(Id),
    BurnOver(Id),
    /// With the room that it has held on to.
    Terminated(Option<(NodeId, Size)>),
}

/// A create that is over, for better or worse.
pub(super) struct Created {
    pub member: Member,
    pub succeeded: bool,
}

pub(super) struct Fleet<'a> {
    pub scenario: &'a Scenario,
    pub seed: u64,
    pub traffic: Box<dyn Traffic + 'a>,
    pub nodes: Option<Nodes<'a>>,
    /// The requests that a new replica gets.
    pub template: Size,
    /// Whether that has ever changed.
    pub resized: bool,
    pub out_of_memory: Option<(Time, Member)>,
    /// Oldest first. One that is terminating is only a count.
    replicas: VecDeque<Replica>,
    next_id: Id,
    pub count: Headcount,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    cold_starts: Stream,
    /// The longest that any create has taken, or is going to.
    longest_start: Span,
    /// When a replica last left or regained readiness.
    disturbed: Time,
}

impl<'a> Fleet<'a> {
    /// A fleet that has been warm for ever.
    pub fn new(scenario: &'a Scenario, seed: u64, traffic: Box<dyn Traffic + 'a>, replicas: u32) -> Self {
        let mut fleet = Self {
            scenario,
            seed,
            traffic,
            nodes: scenario.nodes.as_ref().map(|pool| Nodes::new(scenario, pool, seed, replicas)),
            template: scenario.workload.size(),
            resized: false,
            out_of_memory: None,
            replicas: VecDeque::with_capacity(replicas as usize),
            next_id: 0,
            count: Headcount::default(),
            events: BinaryHeap::new(),
            cold_starts: Stream::new(seed, Source::ColdStart),
            longest_start: Span::ZERO,
            disturbed: Time::LONG_AGO,
        };
        for _ in 0..replicas {
            let id = fleet.insert(Time::LONG_AGO, Stage::Ready, Role::Owned, 0, Class::default());
            let placed = fleet.nodes.as_mut().and_then(|nodes| nodes.place(Time::LONG_AGO, fleet.template));
            fleet.replicas[id as usize].member.node = placed.map(|(node, _)| node);
        }
        fleet.spread_heat();
        fleet
    }

    pub fn replicas(&self) -> impl DoubleEndedIterator<Item = &Replica> + Clone {
        self.replicas.iter()
    }

    pub fn get(&self, id: Id) -> Option<&Replica> {
        self.index_of(id).map(|index| &self.replicas[index])
    }

    /// How many of the oldest replicas are known to have been ready since before a time.
    pub fn steady_since(&self, time: Time) -> usize {
        if self.disturbed >= time.max(Time::ZERO)
            || self.count.unready + self.count.drained + self.count.pending > 0
            || self.resized
        {
            return 0;
        }
        self.replicas.partition_point(|replica| replica.member.created < (time - self.longest_start).max(Time::ZERO))
    }

    pub fn billed(&self) -> u32 {
        self.replicas.len() as u32 - self.count.hung + self.count.terminating
    }

    pub fn next_event(&self) -> Time {
        self.events.peek().map_or(Time::NEVER, |&Reverse((at, _))| at)
    }

    /// The room that terminating pods still hold.
    pub fn lingering(&self) -> impl Iterator<Item = (NodeId, Size)> {
        self.events.iter().filter_map(|event| if let Event::Terminated(held) = event.0.1 { held } else { None })
    }

    /// Begins a create that was not refused, and is bound to fail if it has a `mode`.
    pub fn create(&mut self, now: Time, role: Role, version: usize, mode: Option<CreateMode>) -> Id {
        let stage = match (mode, &self.nodes) {
            (Some(CreateMode::Hang(_)), _) => Stage::Hung,
            (_, Some(_)) => Stage::Pending,
            (_, None) => Stage::Starting,
        };
        let class = Class {
            burning: self.scenario.workload.cpu.startup.is_some(),
            millicores: self.millicores(),
            ..Class::default()
        };
        let id = self.insert(now, stage, role, version, class);
        if let Some(CreateMode::Hang(timeout) | CreateMode::NeverReady(timeout)) = mode {
            self.update(now, id, |replica| replica.doomed = true);
            self.longest_start = self.longest_start.max(timeout);
            self.schedule(now + timeout, Event::GivenUp(id));
        }
        if stage == Stage::Starting && mode.is_none() {
            self.launch(id, now, now);
        }
        id
    }

    /// Starts the process of a replica that was created at one time, from another.
    pub fn launch(&mut self, id: Id, created: Time, from: Time) {
        let ready = from + self.scenario.cold_start.draw(&mut self.cold_starts);
        self.longest_start = self.longest_start.max(ready - created);
        self.schedule(ready, Event::Ready(id));
        if let Some(burn) = self.scenario.workload.cpu.startup {
            self.schedule(from + burn.time, Event::BurnOver(id));
        }
    }

    /// The replica of a version that scale-in takes next: the youngest of the furthest from serving.
    pub fn least_needed(&self, version: usize, idle_first: bool) -> Option<Member> {
        let owned = self.replicas().rev().map(|replica| replica.member);
        let mut owned = owned.filter(|member| member.role == Role::Owned && member.version == version);
        let Headcount { hung, pending, starting, unready, .. } = self.count;
        let stages =
            [(Stage::Hung, hung), (Stage::Pending, pending), (Stage::Starting, starting), (Stage::Unready, unready)];
        let mut present = stages.into_iter().filter(|&(_, count)| count > 0);
        present.find_map(|(stage, _)| owned.clone().find(|member| member.stage == stage)).or_else(|| {
            let idlest = self.traffic.idlest().filter(|_| idle_first).and_then(|id| self.get(id));
            let idlest = idlest.map(|replica| replica.member);
            idlest.filter(|member| member.role == Role::Owned && member.version == version).or(owned.next())
        })
    }

    pub fn remove(&mut self, now: Time, id: Id, exit: Exit) {
        let Some(replica) = self.index_of(id).and_then(|index| self.replicas.remove(index)) else { return };
        self.count.add(&replica, -1);
        let finishing = replica.serving().map_or(0.0, |class| self.traffic.leave(now, id, class, exit).seconds());
        // Whole seconds, so that short items cost no event.
        let stay = Span::of_seconds(finishing as i64).max(exit.grace);
        let held = replica.member.node.map(|node| (node, replica.member.size));
        if replica.member.has_started() && !stay.is_zero() {
            self.count.terminating += 1;
            self.schedule(now + stay, Event::Terminated(held));
        } else {
            self.release(now, held);
        }
    }

    /// Moves replicas that are due on to their next stage, and stops to report the end of each create.
    pub fn fire(&mut self, now: Time) -> Option<Created> {
        while self.next_event() <= now {
            let Reverse((_, event)) = self.events.pop()?;
            match event {
                Event::Ready(id) | Event::GivenUp(id) => {
                    let Some(&Replica { member, .. }) = self.get(id) else { continue };
                    let succeeded = event == Event::Ready(id);
                    if succeeded && member.role != Role::Probe {
                        self.warm(now, id, |replica| {
                            (replica.member.stage, replica.member.since) = (Stage::Ready, now);
                            Warmup::STEPS
                        });
                    }
                    return Some(Created { member, succeeded });
                }
                Event::Warmer(id) => self.warm(now, id, |replica| replica.class.warming - 1),
                Event::BurnOver(id) => _ = self.update(now, id, |replica| replica.class.burning = false),
                Event::Terminated(held) => {
                    self.count.terminating -= 1;
                    self.release(now, held);
                }
            }
        }
        None
    }

    /// Keeps the right number of replicas hot. The oldest are, as with long-lived connections.
    pub fn spread_heat(&mut self) {
        let Some(skew) = self.scenario.workload.skew else { return };
        let wanted = skew.hot(self.count.ready);
        let heating = self.count.hot < wanted;
        let candidates = self.replicas().filter(|replica| replica.serving().is_some_and(|class| class.hot != heating));
        let chosen = candidates.take(self.count.hot.abs_diff(wanted) as usize).map(|replica| replica.member.id);
        for id in chosen.collect::<Vec<_>>() {
            // It stays in service, so the time is of no account.
            self.update(Time::ZERO, id, |replica| replica.class.hot = heating);
        }
    }

    /// The one way to change a replica, so that the counts and the traffic model stay in step. Events
    /// outlive removed replicas, and then find nothing.
    pub fn update(&mut self, now: Time, id: Id, change: impl FnOnce(&mut Replica)) -> Option<Replica> {
        let index = self.index_of(id)?;
        let before = self.replicas[index];
        change(&mut self.replicas[index]);
        let after = self.replicas[index];
        self.count.add(&before, -1);
        self.count.add(&after, 1);
        if before.member.has_started() && before.member.stage != after.member.stage {
            self.disturbed = now;
        }
        match (before.serving(), after.serving()) {
            (from, Some(to)) if from != Some(to) => self.traffic.reclass(id, from, to),
            (Some(from), None) => {
                self.traffic.leave(now, id, from, Exit { grace: Span::ZERO, fate: Fate::Finish, idlest: false });
            }
            _ => {}
        }
        Some(after)
    }

    /// Applies `step`, which says how much of a warm-up would be left, and schedules the next.
    fn warm(&mut self, now: Time, id: Id, step: impl FnOnce(&mut Replica) -> u8) {
        let warmup = self.scenario.cold_start.warmup;
        let updated = self.update(now, id, |replica| {
            let left = step(replica);
            replica.class.warming = if warmup.is_some() { left } else { 0 };
        });
        if let Some(warmup) = warmup
            && updated.is_some_and(|replica| replica.class.warming > 0)
        {
            self.schedule(now + warmup.step_time(), Event::Warmer(id));
        }
    }

    fn insert(&mut self, now: Time, stage: Stage, role: Role, version: usize, class: Class) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        let member = Member {
            id,
            created: now,
            launched: now,
            stage,
            since: now,
            role,
            version,
            size: self.template,
            node: None,
        };
        let replica =
            self.replicas.push_back_mut(Replica { member, class, failing_open: false, streak: 0, doomed: false });
        self.count.add(replica, 1);
        if let Some(class) = replica.serving() {
            self.traffic.reclass(id, None, class);
        }
        id
    }

    fn index_of(&self, id: Id) -> Option<usize> {
        // Most events concern the youngest, whose ids have no gaps between them.
        let guess = self.replicas.len().wrapping_sub(1 + self.replicas.back()?.member.id.checked_sub(id)? as usize);
        if self.replicas.get(guess).is_some_and(|replica| replica.member.id == id) {
            return Some(guess);
        }
        self.replicas.binary_search_by_key(&id, |replica| replica.member.id).ok()
    }

    fn schedule(&mut self, at: Time, event: Event) {
        self.events.push(Reverse((at, event)));
    }
}

//! What befalls replicas that no loop asked for: they break, crash, run out of memory or go unready.

use super::checks::check_readiness;
use super::fleet::Fleet;
use super::replica::Replica;
use crate::policy::Policy;
use crate::policy::roster::Id;
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::fault::{Fault, FaultKind};
use crate::units::{Span, Time, round_up};

/// The time between two looks at memory.
const MEMORY_PERIOD: Span = Span::of_seconds(1);

pub(super) struct Mishaps<'a> {
    scenario: &'a Scenario,
    faults: Vec<Course<'a>>,
    next_readiness: Time,
    next_memory: Time,
    /// How many times as long a request takes, for the sake of a dependency.
    pub slowness: f64,
}

/// How far a fault has got.
struct Course<'a> {
    fault: &'a Fault,
    next: Time,
    luck: Stream,
    broken: Vec<Id>,
}

impl<'a> Mishaps<'a> {
    pub fn new(scenario: &'a Scenario, policy: &Policy, seed: u64) -> Self {
        let workload = &scenario.workload;
        let course = |(index, fault): (usize, &'a Fault)| {
            let luck = Stream::new(seed, Source::Crashes(index));
            Course { fault, next: fault.from.max(Time::ZERO), luck, broken: Vec::new() }
        };
        let from_the_start = |applies: bool| if applies { Time::ZERO } else { Time::NEVER };
        Self {
            scenario,
            faults: scenario.faults.iter().filter(|fault| fault.until > Time::ZERO).enumerate().map(course).collect(),
            next_readiness: from_the_start(workload.readiness.is_some()),
            next_memory: from_the_start(
                workload
                    .memory
                    .limit
                    .is_some_and(|limit| workload.fullest_memory() > limit || policy.resizing.is_some()),
            ),
            slowness: 1.0,
        }
    }

    pub fn next_event(&self) -> Time {
        self.faults.iter().map(|course| course.next).fold(self.next_readiness.min(self.next_memory), Time::min)
    }

    /// Lets everything happen that is due, and returns the replicas that die.
    pub fn strike(&mut self, now: Time, fleet: &mut Fleet<'_>) -> Vec<Id> {
        let (mut dead, workload) = (Vec::new(), &self.scenario.workload);
        self.slowness = 1.0;
        for course in &mut self.faults {
            if course.next <= now {
                course.strike(now, fleet, &mut dead);
            }
            if let FaultKind::SlowDependency { factor } = course.fault.kind
                && course.fault.covers(now)
            {
                self.slowness *= factor;
            }
        }
        if let Some(readiness) = workload.readiness.filter(|_| self.next_readiness <= now) {
            check_readiness(readiness, now, fleet);
            self.next_readiness += readiness.period;
        }
        if self.next_memory <= now {
            let is_over = |replica: &&Replica| {
                let (Some(class), Some(limit)) = (replica.serving(), workload.memory_limit(replica.member.size)) else {
                    return false;
                };
                workload.memory.idle + workload.memory.per_request * fleet.traffic.held(replica.member.id, class)
                    > limit
            };
            let over: Vec<_> = fleet.replicas().filter(is_over).map(|replica| replica.member).collect();
            fleet.out_of_memory = over.last().map(|&member| (now, member)).or(fleet.out_of_memory);
            dead.extend(over.iter().map(|member| member.id));
            self.next_memory += MEMORY_PERIOD;
        }
        dead
    }
}

impl Course<'_> {
    fn strike(&mut self, now: Time, fleet: &mut Fleet<'_>, dead: &mut Vec<Id>) {
        let (begins, ends) = (now == self.fault.from.max(Time::ZERO), now >= self.fault.until);
        self.next = if ends { Time::NEVER } else { self.fault.until };
        let mut serving = fleet.replicas().filter(|replica| replica.serving().is_some()).map(|r| r.member.id);
        let of_fleet = |share: f64| round_up(share * f64::from(fleet.count.ready)) as usize;
        match self.fault.kind {
            FaultKind::Crash { share } if begins => dead.extend(serving.take(of_fleet(share))),
            FaultKind::Crashes { every } if !ends => {
                let victim = self.luck.below(u32::MAX) % fleet.count.ready.max(1);
                dead.extend(serving.nth(victim as usize).filter(|_| !begins));
                self.next = self.next.min(now + Span::nearest(every.seconds() * self.luck.exponential()) + Span::TICK);
            }
            FaultKind::Broken { share } => {
                if begins {
                    self.broken = serving.take(of_fleet(share)).collect();
                } else {
                    drop(serving);
                }
                self.broken.iter().for_each(|&id| _ = fleet.update(now, id, |replica| replica.class.broken = !ends));
            }
            _ => {}
        }
    }
}

//! The simulated cloud API, which decides from the scenario's faults whether each create and delete succeeds.

use crate::random::{RandomSource, RandomStream};
use crate::scenario::cluster::{NodeScope, Offering};
use crate::scenario::fault::{self, CreateMode, Fault, FaultKind, FaultTarget};
use crate::units::{Span, Time};

pub(super) struct CloudApi {
    /// The faults that apply to this API: either those of a service's replicas or those of the nodes.
    faults: Vec<Fault>,
    /// The rate-limit window of each fault, at the same index. Only a `create-throttle` uses its own.
    throttles: Vec<Throttle>,
    create_rng: RandomStream,
    delete_rng: RandomStream,
}

/// The current rate-limit window of a `create-throttle` fault.
#[derive(Clone)]
struct Throttle {
    since: Time,
    attempts: u32,
}

impl CloudApi {
    pub fn for_replicas(faults: &[Fault], seed: u64) -> Self {
        Self::new(faults.iter().filter(|fault| scope_of(fault).is_none()), seed, RandomSource::CreateFailure)
    }

    pub fn for_nodes(faults: &[Fault], seed: u64) -> Self {
        Self::new(faults.iter().filter(|fault| scope_of(fault).is_some()), seed, RandomSource::NodeFailure)
    }

    fn new<'a>(faults: impl Iterator<Item = &'a Fault>, seed: u64, create_source: RandomSource) -> Self {
        let faults = Vec::from_iter(faults.cloned());
        Self {
            throttles: vec![Throttle { since: Time::BEFORE_START, attempts: 0 }; faults.len()],
            faults,
            create_rng: RandomStream::new(seed, create_source),
            delete_rng: RandomStream::new(seed, RandomSource::DeleteFailure),
        }
    }

    /// Attempts a create, and returns how it fails, or `None` if it succeeds. `existing` counts against any quota.
    pub fn create(&mut self, now: Time, existing: u32) -> Option<CreateMode> {
        self.attempt(now, |_, _| Some(existing))
    }

    /// The nodes that each fault affects.
    pub fn scopes(&self) -> impl Iterator<Item = NodeScope> {
        self.faults.iter().filter_map(scope_of)
    }

    /// Like [`Self::create`], for a node. `existing` has the number of nodes in each of [`Self::scopes`].
    pub fn create_node(&mut self, now: Time, offering: Offering, existing: &[u32]) -> Option<CreateMode> {
        self.attempt(now, |index, fault| scope_of(fault).filter(|it| it.contains(offering)).map(|_| existing[index]))
    }

    /// `existing` gives what counts against the quota of the fault at an index, or `None` if the fault does not apply.
    fn attempt(&mut self, now: Time, existing: impl Fn(usize, &Fault) -> Option<u32>) -> Option<CreateMode> {
        let active =
            self.faults.iter().zip(&mut self.throttles).enumerate().filter(|(_, (fault, _))| fault.covers(now));
        let applying = active.filter_map(|(index, (fault, throttle))| Some((fault, throttle, existing(index, fault)?)));
        let failures = applying.filter_map(|(fault, throttle, existing)| match fault.kind {
            FaultKind::CreateFailure { share, mode } => self.create_rng.chance(share).then_some(mode),
            FaultKind::Quota { replicas } => (existing >= replicas).then_some(CreateMode::Refuse),
            FaultKind::CreateThrottle { count, per } => {
                if now >= throttle.since + per {
                    *throttle = Throttle { since: now, attempts: 0 };
                }
                throttle.attempts = throttle.attempts.saturating_add(1);
                (throttle.attempts > count).then_some(CreateMode::Refuse)
            }
            _ => None,
        });
        // Of several faults, the one that is slowest to report the failure applies, so that none softens another.
        failures.max_by_key(|mode| match *mode {
            CreateMode::Refuse => Span::ZERO,
            CreateMode::Hang(timeout) | CreateMode::NeverReady(timeout) => timeout,
        })
    }

    pub fn refuses_delete(&mut self, now: Time) -> bool {
        fault::active(&self.faults, now)
            .any(|fault| matches!(*fault, FaultKind::DeleteFailure { share } if self.delete_rng.chance(share)))
    }

    /// Whether a create could fail now.
    pub fn is_failing(&self, now: Time, existing: u32) -> bool {
        fault::active(&self.faults, now).any(|fault| can_fail(fault, existing))
    }

    /// Whether the create of a node could fail now. `existing` counts the nodes in a scope.
    pub fn is_failing_for(&self, now: Time, offering: Offering, existing: impl Fn(NodeScope) -> u32) -> bool {
        self.faults.iter().filter(|fault| fault.covers(now)).any(|fault| {
            scope_of(fault).is_some_and(|scope| scope.contains(offering) && can_fail(&fault.kind, existing(scope)))
        })
    }
}

fn scope_of(fault: &Fault) -> Option<NodeScope> {
    if let FaultTarget::Nodes(scope) = fault.target { Some(scope) } else { None }
}

fn can_fail(fault: &FaultKind, existing: u32) -> bool {
    match *fault {
        FaultKind::CreateFailure { share, .. } => share > 0.0,
        // At exactly the quota, a removal frees the room for its own replacement.
        FaultKind::Quota { replicas } => existing > replicas,
        FaultKind::CreateThrottle { .. } => true,
        _ => false,
    }
}

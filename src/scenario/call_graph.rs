//! Who calls whom: the order of services along their calls, and the sets of services that calls join.

use super::call::{Call, CallKind};
use super::service_id::ServiceId;

/// The calls between a scenario's services, which have no cycle.
#[derive(Clone, Debug)]
pub(crate) struct CallGraph {
    /// Every service, each before those that it calls.
    order: Vec<ServiceId>,
    /// In the `order` of their callers. The calls of one service are in the order in which it makes them.
    calls: Vec<Call>,
}

impl CallGraph {
    /// The graph of `services` services. Fails with a cycle if there is one, as a path that ends where it begins.
    pub fn new(services: usize, mut calls: Vec<Call>) -> Result<Self, Vec<ServiceId>> {
        let mut walk = Walk { calls: &calls, order: Vec::new(), is_placed: vec![false; services], path: Vec::new() };
        (0..services).try_for_each(|index| walk.place(ServiceId(index)))?;
        let order = walk.order;
        calls.sort_by_cached_key(|call| order.iter().position(|&id| id == call.from));
        Ok(Self { order, calls })
    }

    pub fn without_calls(services: usize) -> Self {
        Self { order: (0..services).map(ServiceId).collect(), calls: Vec::new() }
    }

    pub fn callers_first(&self) -> &[ServiceId] {
        &self.order
    }

    /// Every call, after all the calls that lead to it.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    pub fn calls_from(&self, id: ServiceId) -> impl Iterator<Item = &Call> + Clone {
        self.calls.iter().filter(move |call| call.from == id)
    }

    pub fn calls_to(&self, id: ServiceId) -> impl Iterator<Item = &Call> + Clone {
        self.calls.iter().filter(move |call| call.to == id)
    }

    /// For each service, how many requests reach `id` for each request that it gets, when none fails.
    pub fn requests_reaching(&self, id: ServiceId) -> Vec<f64> {
        let mut requests = vec![0.0; self.order.len()];
        requests[id.0] = 1.0;
        self.calls.iter().rev().for_each(|call| requests[call.from.0] += call.per_request * requests[call.to.0]);
        requests
    }

    /// The sets of services that calls join, callers first. A service with no calls is a set of its own.
    pub fn groups(&self) -> Vec<Vec<ServiceId>> {
        self.joined_by(|_| true)
    }

    /// The vertices of each stream job that has several, sources first.
    pub fn stream_jobs(&self) -> Vec<Vec<ServiceId>> {
        let mut jobs = self.joined_by(|call| call.kind == CallKind::Stream);
        jobs.retain(|vertices| vertices.len() > 1);
        jobs
    }

    fn joined_by(&self, joins: impl Fn(&Call) -> bool) -> Vec<Vec<ServiceId>> {
        let mut sets = Vec::from_iter(0..self.order.len());
        for call in self.calls.iter().filter(|call| joins(call)) {
            let (from, to) = (sets[call.from.0], sets[call.to.0]);
            sets.iter_mut().filter(|set| **set == from.max(to)).for_each(|set| *set = from.min(to));
        }
        let mut members = vec![Vec::new(); sets.len()];
        self.order.iter().for_each(|&id| members[sets[id.0]].push(id));
        members.retain(|set| !set.is_empty());
        members
    }
}

/// A depth-first walk from each service to its callers.
struct Walk<'a> {
    calls: &'a [Call],
    order: Vec<ServiceId>,
    is_placed: Vec<bool>,
    /// The services that wait for a caller to be placed.
    path: Vec<ServiceId>,
}

impl Walk<'_> {
    fn place(&mut self, id: ServiceId) -> Result<(), Vec<ServiceId>> {
        if let Some(start) = self.path.iter().position(|&waiting| waiting == id) {
            return Err([id].into_iter().chain(self.path.drain(start..).rev()).collect());
        }
        if !self.is_placed[id.0] {
            self.path.push(id);
            self.calls.iter().filter(|call| call.to == id).try_for_each(|call| self.place(call.from))?;
            self.order.extend(self.path.pop());
            self.is_placed[id.0] = true;
        }
        Ok(())
    }
}

//! The event loop of the worlds whose services share a cluster.
//!
//! Each world keeps its own instants. Its traffic is advanced only when its next instant comes or the cluster needs it, so
//! that one service's pods cost the others no steps.

use std::collections::{BTreeSet, VecDeque};

use super::cluster::Cluster;
use super::world::World;
use crate::measure::record::Observers;
use crate::units::Time;

pub(super) struct ClusterLoop {
    pub cluster: Cluster,
    pub now: Time,
    /// The index of each service's world.
    world_of: Vec<usize>,
    /// The next instant of each world that is on the cluster, with the world's index.
    queue: BTreeSet<(Time, usize)>,
    /// The entry that each world has in `queue`.
    queued_at: Vec<Time>,
    /// The worlds whose controllers have yet to decide at this instant. A controller may have interrupted the first.
    deciding: VecDeque<usize>,
}

impl ClusterLoop {
    pub fn new(cluster: Cluster, worlds: &[World]) -> Self {
        let mut world_of =
            Vec::from_iter((0..).zip(worlds).flat_map(|(index, it)| it.service_ids().map(move |id| (id, index))));
        world_of.sort_unstable();
        Self {
            cluster,
            now: Time::ZERO,
            world_of: world_of.into_iter().map(|(_, index)| index).collect(),
            queue: (0..worlds.len())
                .filter(|&index| worlds[index].is_on_nodes)
                .map(|index| (Time::ZERO, index))
                .collect(),
            queued_at: vec![Time::ZERO; worlds.len()],
            deciding: VecDeque::new(),
        }
    }

    /// Runs the instants before `stop`, unless a controller interrupts.
    pub fn run_until(&mut self, stop: Time, worlds: &mut [World], observers: &mut dyn Observers) {
        let end = worlds[0].end();
        while !self.deciding.is_empty() || self.now < stop.min(end) {
            if self.deciding.is_empty() {
                self.begin_instant(worlds, observers);
            }
            while let Some(&index) = self.deciding.front() {
                worlds[index].decide(&mut self.cluster, observers);
                if worlds[index].is_interrupted() {
                    return;
                }
                self.deciding.pop_front();
                self.requeue(index, worlds);
                self.settle(worlds, observers);
            }
            for operation in self.cluster.wake_autoscaler(self.now) {
                self.cluster.apply(self.now, operation);
                self.settle(worlds, observers);
            }
            self.settle(worlds, observers);
            self.cluster.record(self.now);
            self.now = self.queue.first().map_or(end, |&(at, _)| at).min(self.cluster.next_event());
        }
        if self.now >= end {
            worlds.iter_mut().filter(|world| world.is_on_nodes).for_each(|world| world.catch_up(end, observers));
        }
    }

    /// Phases 1 and 2, for the cluster and for the worlds that are due.
    fn begin_instant(&mut self, worlds: &mut [World], observers: &mut dyn Observers) {
        // A world that has the cluster to itself shares all its instants.
        let latest = if self.queue.len() == 1 { Time::NEVER } else { self.now };
        self.deciding.extend(self.queue.iter().take_while(|&&(at, _)| at <= latest).map(|&(_, index)| index));
        self.cluster.process_due(self.now);
        for &index in &self.deciding {
            worlds[index].catch_up(self.now, observers);
            worlds[index].begin_instant(&mut self.cluster, observers);
        }
        self.settle(worlds, observers);
    }

    /// Lets services act on what the cluster has told them, until it has nothing more to tell.
    fn settle(&mut self, worlds: &mut [World], observers: &mut dyn Observers) {
        while let Some(service) = self.cluster.next_woken(self.now) {
            let index = self.world_of[service.0];
            worlds[index].catch_up(self.now, observers);
            worlds[index].wake(service, &mut self.cluster, observers);
            self.requeue(index, worlds);
        }
    }

    fn requeue(&mut self, index: usize, worlds: &[World]) {
        let next = worlds[index].next_instant();
        if self.queued_at[index] != next {
            self.queue.remove(&(std::mem::replace(&mut self.queued_at[index], next), index));
            self.queue.insert((next, index));
        }
    }
}

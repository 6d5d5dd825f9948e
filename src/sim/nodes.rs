//! The nodes, from a request for one until it is given back, and the room on each.

use super::provider::Provider;
use crate::policy::roster::{Cluster, Node, NodeId};
use crate::random::{Source, Stream};
use crate::scenario::Scenario;
use crate::scenario::fault::CreateMode;
use crate::scenario::nodes::{NodePool, Size};
use crate::units::Time;

pub(super) struct Nodes<'a> {
    pub pool: &'a NodePool,
    /// Oldest first, each with what its loop cannot see at the same place in `fates`.
    all: Vec<Node>,
    fates: Vec<Fate>,
    next_id: NodeId,
    pub provider: Provider<'a>,
    boots: Stream,
    refused: Time,
}

#[derive(Clone, Copy)]
struct Fate {
    /// When it will be ready. Never, once it is.
    boots: Time,
    /// When the provider gives up on one that will never be.
    fails: Time,
    paid: bool,
    /// When it has the image, once a pod has asked for that.
    image: Option<Time>,
}

impl<'a> Nodes<'a> {
    /// With room for so many replicas, and the image on every node.
    pub fn new(scenario: &'a Scenario, pool: &'a NodePool, seed: u64, replicas: u32) -> Self {
        let (provider, boots) = (Provider::of_nodes(&scenario.faults, seed), Stream::new(seed, Source::NodeBoot));
        let mut nodes =
            Self { pool, all: Vec::new(), fates: Vec::new(), next_id: 0, provider, boots, refused: Time::LONG_AGO };
        for _ in 0..pool.count.unwrap_or(pool.nodes_for(replicas, scenario.workload.size())) {
            nodes.push(
                Time::LONG_AGO,
                Fate { boots: Time::LONG_AGO, fails: Time::NEVER, paid: true, image: Some(Time::LONG_AGO) },
            );
        }
        nodes.keep_time(Time::LONG_AGO);
        nodes
    }

    pub fn view(&self, pod: Size) -> Cluster<'_> {
        Cluster { pool: self.pool, nodes: &self.all, refused: self.refused, pod }
    }

    pub fn billed(&self) -> u32 {
        self.fates.iter().filter(|fate| fate.paid).count() as u32
    }

    /// How many nodes' worth of room no pod has asked for.
    pub fn unfilled(&self) -> f64 {
        f64::from(self.billed()) - self.all.iter().map(|node| node.used.share_of(self.pool.room())).sum::<f64>()
    }

    pub fn leaving(&self) -> impl Iterator<Item = NodeId> {
        self.all.iter().filter(|node| node.leaving).map(|node| node.id)
    }

    pub fn next_event(&self) -> Time {
        self.fates.iter().map(|fate| fate.boots.min(fate.fails)).fold(Time::NEVER, Time::min)
    }

    /// Opens those that have booted, and gives back those that have failed, or were leaving and are empty.
    pub fn keep_time(&mut self, now: Time) {
        for (node, fate) in self.all.iter_mut().zip(&mut self.fates).filter(|(_, fate)| fate.boots <= now) {
            (node.open, node.disturbed, fate.boots) = (!node.leaving, now, Time::NEVER);
        }
        for (node, _) in self.all.iter_mut().zip(&self.fates).filter(|(_, fate)| fate.fails <= now) {
            (node.leaving, self.refused) = (true, now);
        }
        while let Some(index) = self.all.iter().position(|node| node.leaving && node.used == Size::default()) {
            self.all.remove(index);
            self.fates.remove(index);
        }
    }

    /// Returns how it fails, if it does. One that hangs or never gets ready stays until its timeout, unless
    /// its loop gives it up first.
    pub fn create(&mut self, now: Time) -> Option<CreateMode> {
        let existing = self.all.len() as u32;
        let mode =
            if existing < self.pool.max { self.provider.create(now, existing) } else { Some(CreateMode::Refuse) };
        let boots = if mode.is_none() { now + self.pool.boot.draw(&mut self.boots) } else { Time::NEVER };
        let fails = match mode {
            Some(CreateMode::Hang(timeout) | CreateMode::NeverReady(timeout)) => now + timeout,
            _ => Time::NEVER,
        };
        match mode {
            Some(CreateMode::Refuse) => self.refused = now,
            _ => self.push(now, Fate { boots, fails, paid: !matches!(mode, Some(CreateMode::Hang(_))), image: None }),
        }
        mode
    }

    pub fn close(&mut self, id: NodeId) {
        self.all.iter_mut().filter(|node| node.id == id).for_each(|node| (node.open, node.leaving) = (false, true));
    }

    /// Puts a pod on a node, and returns that with the time from which the pod has its image.
    pub fn place(&mut self, now: Time, pod: Size) -> Option<(NodeId, Time)> {
        let (room, sign) = (self.pool.room(), if self.pool.packs { -1.0 } else { 1.0 });
        let fitting =
            self.all.iter_mut().zip(&mut self.fates).filter(|(node, _)| node.open && (node.used + pod).fits(room));
        let (node, fate) =
            fitting.min_by(|a, b| (sign * a.0.used.share_of(room)).total_cmp(&(sign * b.0.used.share_of(room))))?;
        (node.used, node.disturbed) = (node.used + pod, now);
        Some((node.id, now.max(*fate.image.get_or_insert(now + self.pool.image_pull))))
    }

    /// Changes what a pod takes of its node, unless that has no room for it.
    pub fn exchange(&mut self, now: Time, id: NodeId, from: Size, to: Size) -> bool {
        let Some(node) = self.all.iter_mut().find(|node| node.id == id) else { return false };
        let used = Some(node.used - from + to).filter(|used| used.fits(self.pool.room()));
        used.map(|used| (node.used, node.disturbed) = (used, now)).is_some()
    }

    /// Checks the books against the pods themselves: those that are placed, and those that are terminating.
    pub fn assert_holds(&self, pods: impl Iterator<Item = (NodeId, Size)>) {
        let mut used = vec![Size::default(); self.all.len()];
        for (id, size) in pods {
            let index = self.all.binary_search_by_key(&id, |node| node.id).expect("a pod is on a node that is gone");
            used[index] = used[index] + size;
        }
        assert!(
            self.all.iter().zip(used).all(|(node, used)| node.used == used && used.fits(self.pool.room())),
            "a node is over-committed"
        );
    }

    fn push(&mut self, now: Time, fate: Fate) {
        self.all.push(Node {
            id: self.next_id,
            requested: now,
            open: false,
            leaving: false,
            used: Size::default(),
            disturbed: now,
        });
        self.fates.push(fate);
        self.next_id += 1;
    }
}

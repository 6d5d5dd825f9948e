//! One replica, and the counts that sum up a fleet of them.

use crate::policy::fleet_view::{ReplicaInfo, ReplicaPhase, ReplicaRole};
use crate::scenario::resources::Resources;
use crate::sim::traffic::ReplicaClass;

#[derive(Clone, Copy)]
pub(super) struct Replica {
    pub info: ReplicaInfo,
    pub class: ReplicaClass,
    /// Whether the load balancer sends the replica traffic even when it is unready.
    pub failing_open: bool,
    /// Consecutive readiness probes whose result contradicted the replica's phase.
    pub consecutive_probes: u32,
    /// Whether the replica's create is going to time out.
    pub create_will_fail: bool,
    /// Whether the replica's machine has stopped.
    pub is_lost: bool,
    pub pools: Pools,
}

/// Whether a replica holds the connections that its calls need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pools {
    Connected,
    /// The replica is still starting, and has not connected yet.
    Unconnected,
    /// The replica has finished starting, and becomes ready as soon as it can connect.
    Refused,
}

impl Replica {
    /// The replica's class, if it is taking traffic.
    pub fn serving(&self) -> Option<ReplicaClass> {
        let phase = self.info.phase;
        (phase == ReplicaPhase::Ready || (phase == ReplicaPhase::Unready && self.failing_open)).then_some(self.class)
    }
}

/// The number of replicas in each state, updated on every change so that no step has to visit each replica.
#[derive(Clone, Copy, Default)]
pub(super) struct ReplicaCounts {
    pub create_hanging: u32,
    pub pending: u32,
    pub starting: u32,
    /// The `starting` replicas that do not hold their connections.
    pub unconnected: u32,
    /// Replicas that are taking traffic, including unready ones while the load balancer fails open.
    pub ready: u32,
    pub unready: u32,
    pub drained: u32,
    /// Serving replicas that are still using their start-up CPU.
    pub in_startup_burst: u32,
    pub warming: u32,
    pub hot: u32,
    /// Broken replicas, except the lost ones that get no more requests.
    pub broken: u32,
    pub lost: u32,
    /// The replicas of each version that count toward the desired number.
    pub owned: [u32; 2],
    /// The `owned` replicas, except those whose create is hanging.
    pub alive: u32,
    /// All replicas, except the guard's probes and those whose create is hanging.
    pub existing: u32,
    /// Replicas that have been removed and are still billed.
    pub terminating: u32,
    /// The sum of the resource requests of the `ready` replicas.
    pub ready_requests: Resources,
    /// The sum of the resource requests of the replicas that are paid for, including terminating ones.
    pub billed_requests: Resources,
}

impl ReplicaCounts {
    /// Adds a replica to the counts if `sign` is 1, or subtracts it if `sign` is -1.
    #[inline(always)]
    pub fn add(&mut self, replica: &Replica, sign: i32) {
        let add = |count: &mut u32, applies: bool| *count = count.strict_add_signed(sign * i32::from(applies));
        let (ReplicaInfo { phase, role, version, .. }, serving) = (replica.info, replica.serving());
        add(&mut self.create_hanging, phase == ReplicaPhase::CreateHanging);
        let add_requests = |sum: &mut Resources, applies: bool| {
            if applies {
                *sum = if sign > 0 { *sum + replica.info.requests } else { *sum - replica.info.requests };
            }
        };
        add_requests(&mut self.ready_requests, serving.is_some());
        add_requests(&mut self.billed_requests, phase != ReplicaPhase::CreateHanging);
        add(&mut self.pending, phase == ReplicaPhase::Pending);
        add(&mut self.starting, phase == ReplicaPhase::Starting);
        add(&mut self.unconnected, phase == ReplicaPhase::Starting && replica.pools != Pools::Connected);
        add(&mut self.ready, serving.is_some());
        add(&mut self.unready, phase == ReplicaPhase::Unready);
        add(&mut self.drained, phase == ReplicaPhase::Drained);
        add(&mut self.existing, role != ReplicaRole::Probe && phase != ReplicaPhase::CreateHanging);
        add(&mut self.in_startup_burst, serving.is_some_and(|class| class.in_startup_burst));
        add(&mut self.warming, serving.is_some_and(|class| class.warmup_steps_left > 0));
        add(&mut self.hot, serving.is_some_and(|class| class.hot));
        add(&mut self.broken, replica.class.broken && (!replica.is_lost || serving.is_some()));
        add(&mut self.lost, replica.is_lost);
        add(&mut self.owned[version], role == ReplicaRole::Owned);
        add(&mut self.alive, role == ReplicaRole::Owned && phase != ReplicaPhase::CreateHanging);
    }
}

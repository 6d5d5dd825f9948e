//! Shares out the connections that a service accepts among the pools of its callers' replicas.

use super::topology::Topology;

/// The services of a call group that limit their connections.
pub(super) struct ConnectionLimits(Vec<Limit>);

struct Limit {
    callee: usize,
    per_replica: u32,
    /// Each caller, with the connections that one of its replicas holds.
    pools: Vec<(usize, u32)>,
}

/// How many replicas of a service can be connected at once, and the callee that sets this limit.
#[derive(Clone, Copy)]
pub(super) struct ConnectionRoom {
    pub replicas: u32,
    pub callee: usize,
}

impl ConnectionLimits {
    pub fn of(topology: &Topology) -> Self {
        let limits = topology.members.iter().enumerate().filter_map(|(callee, member)| {
            let edges = member.incoming.iter().map(|&edge| &topology.edges[edge]);
            let pools = edges.filter_map(|edge| Some((edge.from, edge.call.pool?))).collect();
            Some(Limit { callee, per_replica: member.spec.workload.max_connections?, pools })
        });
        Self(limits.collect())
    }

    /// The room for one member, if it has a pool that is limited. `ready` and `connected` count each member's replicas.
    pub fn room_for(
        &self,
        member: usize,
        ready: impl Fn(usize) -> u32,
        connected: impl Fn(usize) -> u32,
    ) -> Option<ConnectionRoom> {
        let room = |Limit { callee, per_replica, pools }: &Limit| {
            let (mut own_pools, mut free) = (0, u64::from(*per_replica) * u64::from(ready(*callee)));
            for &(caller, pool) in pools {
                match caller == member {
                    true => own_pools += u64::from(pool),
                    false => free = free.saturating_sub(u64::from(pool) * u64::from(connected(caller))),
                }
            }
            Some(ConnectionRoom {
                replicas: free.checked_div(own_pools)?.try_into().unwrap_or(u32::MAX),
                callee: *callee,
            })
        };
        self.0.iter().filter_map(room).min_by_key(|room| room.replicas)
    }
}

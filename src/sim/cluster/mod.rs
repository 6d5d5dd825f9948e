//! The cluster: the simulated nodes, and the autoscaler that adds and removes them.

pub(super) mod node_set;

use crate::policy::actions::Actions;
use crate::policy::fleet_view::ReplicaInfo;
use crate::policy::nodes::NodePolicy;
use crate::policy::nodes::controller::{ClusterView, NodeController};
use crate::scenario::Scenario;
use crate::scenario::nodes::Resources;
use crate::scenario::service_id::ServiceId;
use crate::scenario::timing::Calendar;
use crate::units::Time;
use node_set::NodeSet;

pub(super) struct Cluster {
    /// The service whose pods run on the nodes. Evictions go through its control plane, so its guard applies.
    pub tenant: ServiceId,
    pub nodes: NodeSet,
    /// The node autoscaler. `None` if the policy keeps the node pool at a fixed size.
    autoscaler: Option<Box<dyn NodeController>>,
    /// When the autoscaler next wakes.
    pub due: Time,
    calendar: Calendar,
}

impl Cluster {
    /// The initial cluster, if the scenario has nodes. Unless the scenario gives their count, there are just enough for
    /// the `ready` pods that the tenant starts with.
    pub fn new(scenario: &Scenario, policy: &NodePolicy, seed: u64, tenant: ServiceId, ready: u32) -> Option<Self> {
        let pool = scenario.nodes.as_ref()?;
        let needed = pool.nodes_for(ready, scenario.service(tenant).workload.requests());
        let nodes =
            NodeSet::new(pool.clone(), pool.count.unwrap_or(needed), policy.drain_rules(), &scenario.faults, seed);
        let autoscaler = policy.start();
        let due = if autoscaler.is_some() { Time::ZERO } else { Time::NEVER };
        Some(Self { tenant, nodes, autoscaler, due, calendar: scenario.timing.calendar })
    }

    /// Whether the node pool cannot grow: it has no autoscaler, or is at its maximum.
    pub fn is_at_limit(&self) -> bool {
        self.autoscaler.is_none() || self.nodes.billed() >= self.nodes.pool.max
    }

    /// Brings the autoscaler's next wake-up forward, as a newly pending pod does.
    pub fn wake_autoscaler_at(&mut self, now: Time) {
        if self.autoscaler.is_some() {
            self.due = now;
        }
    }

    /// Runs the node autoscaler once. `pod_template` has the requests that a new pod would get.
    pub fn wake_autoscaler(&mut self, now: Time, pods: &[ReplicaInfo], pod_template: Resources, actions: &mut Actions) {
        let Some(autoscaler) = &mut self.autoscaler else { return };
        let NodeSet { pool, all: nodes, last_refused_at, .. } = &self.nodes;
        let view = ClusterView {
            now,
            calendar: self.calendar,
            pool,
            nodes,
            pods,
            last_refused_at: *last_refused_at,
            pod_template,
        };
        self.due = autoscaler.wake(view, actions);
        assert!(self.due > now, "a node autoscaler named a wake-up that does not lie ahead");
    }
}

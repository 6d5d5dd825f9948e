//! The cluster that services share: its nodes, its scheduler, its node autoscaler and its faults.
//!
//! The cluster never changes a replica. It leaves a [`Notice`] for the owner and wakes it, and the owner's control plane
//! acts. So every removal passes the owner's guard.

pub(super) mod api;
mod first_nodes;
mod losses;
mod node_set;
mod preemption;
mod provisioning;
mod scheduler;
mod waits;

use std::collections::{BTreeMap, BTreeSet};

use super::cloud_api::CloudApi;
use super::loss_timer::LossTimer;
use crate::measure::cluster::{ClusterOutcome, ClusterTotals};
use crate::measure::cluster_log::ClusterLog;
use crate::policy::fleet_view::{NodeId, ReplicaId};
use crate::policy::nodes::NodePolicy;
use crate::policy::nodes::controller::{NodeController, NodeOperation};
use crate::policy::nodes::view::{ClusterView, Tenant};
use crate::random::{RandomSource, RandomStream};
use crate::scenario::Scenario;
use crate::scenario::cluster::ClusterSpec;
use crate::scenario::fault::{FaultTarget, LossResponse};
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::scenario::timing::Calendar;
use crate::scenario::zones::ZoneSet;
use crate::units::{Span, Time};
use node_set::NodeSet;

pub(super) struct Cluster {
    nodes: NodeSet,
    /// Every service of the scenario, at its id.
    tenants: Vec<Tenant>,
    tenant_states: Vec<TenantState>,
    /// Whether the scenario names its services. Otherwise all the nodes are attributed to its one service.
    is_shared: bool,
    /// The services that have a notice, a pod to evict or a new status.
    woken: BTreeSet<ServiceId>,
    /// The services that have pending pods.
    waiting: BTreeSet<ServiceId>,
    /// The pending pods for which a node is being cleared.
    nominated: BTreeSet<(ServiceId, ReplicaId)>,
    /// Whether a pending pod may fit that did not at the last try.
    needs_scheduling: bool,
    lowest_priority: i32,
    /// False only while the first pods are placed by their size alone.
    follows_priority: bool,
    autoscaler: Box<dyn NodeController>,
    /// When the autoscaler next wakes. [`Time::NEVER`] if it scales no pool.
    autoscaler_due: Time,
    pools: Vec<PoolControl>,
    /// For each type, how many nodes it keeps if the autoscaler does not scale its pool.
    fixed_counts: Vec<u32>,
    /// When a pool of a fixed size next retries a replacement node that was refused.
    replace_at: Time,
    cloud: CloudApi,
    boot_rng: RandomStream,
    losses: Vec<LossTimer>,
    lost_zones: ZoneSet,
    calendar: Calendar,
    /// Present only while the run is recorded.
    pub log: Option<ClusterLog>,
}

/// What the cluster keeps for a service, beyond what a node autoscaler sees.
#[derive(Default)]
struct TenantState {
    notices: Vec<Notice>,
    /// The service's pods that have been preempted, and are yet to be evicted.
    preempted: BTreeSet<ReplicaId>,
    /// Whether the service's pods have not all had the same requests.
    has_mixed_sizes: bool,
}

/// What the policy does about one pool.
struct PoolControl {
    is_scaled: bool,
    /// Whether Karpenter drains the pool's nodes, and so honours `do-not-disrupt`.
    has_node_pool: bool,
    termination_grace: Option<Span>,
}

/// What the cluster tells a service.
pub(super) enum Notice {
    /// A pending pod has a node, on which its process starts at `launched`.
    Bound { replica: ReplicaId, node: NodeId, launched: Time },
    /// A pod's node has stopped.
    Lost(ReplicaId, LossResponse),
    /// A pod's node is going to be taken back at this time.
    Reclaimed(ReplicaId, Time),
    /// The cloud has refused a node that the service could have used.
    NodeRefused,
    /// The service's guard has kept this many nodes from being removed.
    RemovalsDeferred(u32),
}

impl Cluster {
    /// A cluster with no nodes. [`Self::place_first_pods`] adds them.
    pub fn new(scenario: &Scenario, spec: &ClusterSpec, policy: &NodePolicy, seed: u64) -> Self {
        let pools = Vec::from_iter((0..spec.pools.len()).map(|pool| PoolControl {
            is_scaled: policy.scales(spec, pool),
            has_node_pool: policy.node_pool(spec, pool).is_some(),
            termination_grace: policy.node_pool(spec, pool).and_then(|it| it.rules.termination_grace),
        }));
        let on_nodes = scenario.services.iter().filter(|service| service.runs_on_nodes());
        let faults = scenario.faults.iter().filter(|fault| matches!(fault.target, FaultTarget::Nodes(_)));
        Self {
            nodes: NodeSet::new(spec.clone(), ClusterTotals::new(scenario)),
            tenants: scenario.services.iter().map(|service| tenant(service, spec)).collect(),
            tenant_states: scenario.services.iter().map(|_| TenantState::default()).collect(),
            is_shared: scenario.names_services,
            woken: BTreeSet::new(),
            waiting: BTreeSet::new(),
            nominated: BTreeSet::new(),
            needs_scheduling: false,
            lowest_priority: on_nodes.map(|service| service.placement.rules.priority).min().unwrap_or(0),
            follows_priority: true,
            autoscaler: policy.start(spec, seed),
            autoscaler_due: if pools.iter().any(|pool| pool.is_scaled) { Time::ZERO } else { Time::NEVER },
            pools,
            fixed_counts: Vec::new(),
            replace_at: Time::NEVER,
            cloud: CloudApi::for_nodes(&scenario.faults, seed),
            boot_rng: RandomStream::new(seed, RandomSource::NodeBoot),
            losses: LossTimer::all(faults, seed),
            lost_zones: ZoneSet::NONE,
            calendar: scenario.timing.calendar,
            log: None,
        }
    }

    pub fn next_event(&self) -> Time {
        let next = self.nodes.next_event().min(self.autoscaler_due).min(self.replace_at);
        self.losses.iter().map(|timer| timer.next).fold(next, Time::min)
    }

    /// Phase 1: nodes boot, time out or are lost.
    pub fn process_due(&mut self, now: Time) {
        self.nodes.process_due(now);
        self.lose_nodes(now);
        if self.nodes.has_changed || self.replace_at <= now {
            self.nodes.delete_emptied(now);
            self.replace_fixed_nodes(now);
        }
    }

    /// Phase 5: wakes the node autoscaler if it is due. Each of its operations is for [`Self::apply`].
    pub fn wake_autoscaler(&mut self, now: Time) -> Vec<NodeOperation> {
        let mut operations = Vec::new();
        if self.autoscaler_due <= now {
            let (view, autoscaler) = self.view_and_autoscaler(now);
            self.autoscaler_due = autoscaler.wake(view, &mut operations);
            assert!(self.autoscaler_due > now, "a node autoscaler named a wake-up that does not lie ahead");
            self.apply_guards(&mut operations);
        }
        operations
    }

    /// Places the pods that fit, and returns a service that must act before the instant goes on.
    pub fn next_woken(&mut self, now: Time) -> Option<ServiceId> {
        self.schedule(now);
        self.woken.pop_first()
    }

    pub fn into_outcome(self, end: Time) -> ClusterOutcome {
        self.nodes.totals.finish(end)
    }

    fn notify(&mut self, service: ServiceId, notice: Notice) {
        self.tenant_states[service.0].notices.push(notice);
        self.woken.insert(service);
    }

    fn view_and_autoscaler(&mut self, now: Time) -> (ClusterView<'_>, &mut dyn NodeController) {
        let NodeSet { spec, all: nodes, pools, offerings, next_id, .. } = &self.nodes;
        let (calendar, tenants, lost_zones) = (self.calendar, &self.tenants[..], self.lost_zones);
        let view =
            ClusterView { now, calendar, spec, nodes, next_node_id: *next_id, pools, offerings, tenants, lost_zones };
        (view, &mut *self.autoscaler)
    }
}

fn tenant(service: &ServiceSpec, cluster: &ClusterSpec) -> Tenant {
    Tenant {
        placement: service.placement.clone(),
        zones: service.placement.offerings(cluster).map(|offering| offering.zone).collect(),
        template: service.workload.requests(),
        smallest: service.workload.requests(),
        pending: BTreeMap::new(),
        by_zone: vec![0; cluster.zones],
        may_evict: true,
        is_guarded: false,
    }
}

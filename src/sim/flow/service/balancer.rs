//! The load balancer of a service in the `flow` engine: which replicas form a group, and what each group is sent.

use super::{ServiceFlow, queue_model};
use crate::policy::fleet_view::ReplicaId;
use crate::scenario::workload::Balancer;
use crate::sim::flow::replica_group::{GroupParams, ReplicaGroup};
use crate::sim::traffic::{LoadFactors, ReplicaClass};

/// Replicas that join later than this many cohorts share the last.
const MAX_COHORTS: u8 = 8;

impl ServiceFlow {
    /// The class of the group that a replica of `class` belongs to. A least-busy balancer sends a slow replica less, so
    /// under it replicas of every speed share one group.
    fn group_class(&self, class: ReplicaClass) -> ReplicaClass {
        match self.service.balancer {
            Balancer::LeastBusy => {
                ReplicaClass { warmup_steps_left: 0, in_startup_burst: false, millicores: 0, ..class }
            }
            Balancer::RoundRobin | Balancer::Random => class,
        }
    }

    pub(super) fn cohort(&self, id: ReplicaId) -> u8 {
        self.cohorts.get(&id).copied().unwrap_or(0)
    }

    pub(super) fn group(&self, id: ReplicaId, class: ReplicaClass) -> Option<&ReplicaGroup> {
        self.groups.iter().find(|group| (group.class, group.cohort) == (self.group_class(class), self.cohort(id)))
    }

    pub(super) fn group_mut(&mut self, class: ReplicaClass, cohort: u8) -> &mut ReplicaGroup {
        let class = self.group_class(class);
        match self.groups.iter().position(|group| (group.class, group.cohort) == (class, cohort)) {
            Some(index) => &mut self.groups[index],
            None => self.groups.push_mut(ReplicaGroup::new(
                class,
                cohort,
                queue_model(&self.spec, &self.service, self.slots, 1),
            )),
        }
    }

    /// The cohort for a replica that enters service now: the newest, unless its replicas have long queues.
    pub(super) fn cohort_to_join(&self) -> u8 {
        let newest = self.groups.iter().map(|group| group.cohort).max().unwrap_or(0);
        let slots = f64::from(self.slots.count);
        let has_long_queues =
            |group: &ReplicaGroup| group.cohort == newest && group.jobs_per_replica() > 1.5 * slots + 2.0;
        let may_split = self.service.balancer != Balancer::LeastBusy && newest + 1 < MAX_COHORTS;
        newest + u8::from(may_split && self.groups.iter().any(has_long_queues))
    }

    /// Puts every replica back in cohort 0 once those of one class all hold about as many requests.
    #[inline(never)]
    pub(super) fn merge_cohorts_if_even(&mut self) {
        let differ = |a: &ReplicaGroup, b: &ReplicaGroup| {
            a.class == b.class && a.jobs_per_replica() > 1.1 * b.jobs_per_replica() + 0.5
        };
        if self.groups.iter().any(|a| self.groups.iter().any(|b| differ(a, b))) {
            return;
        }
        self.flush_steady_run();
        self.cohorts.clear();
        self.configured_for = None;
        for later in Vec::from_iter(self.groups.extract_if(.., |group| group.cohort > 0)) {
            self.group_mut(later.class, 0).add(later.replicas, later.jobs, later.awaited_jobs);
        }
    }

    /// The share of `rate` that reaches the working ones among some replicas. A least-busy balancer picks any replica
    /// that holds nothing, and a broken replica never holds anything.
    fn share_to_working(&self, rate: f64, working: f64, broken: f64, service_seconds: f64) -> f64 {
        let offered = rate * service_seconds;
        if self.service.balancer != Balancer::LeastBusy || broken == 0.0 || offered == 0.0 {
            return working / (working + broken);
        }
        // The working replicas that hold a request: busy = offered * (working - busy) / (working - busy + broken).
        let sum = offered + working + broken;
        2.0 * working / (sum + (sum * sum - 4.0 * offered * working).sqrt())
    }

    /// Removes one replica from its group. Returns its share of the group's `jobs` and `awaited_jobs`.
    pub(super) fn remove_replica(&mut self, id: ReplicaId, class: ReplicaClass) -> (f64, f64) {
        let group = self.group_mut(class, self.cohort(id));
        let (jobs, awaited_jobs) =
            (group.jobs / f64::from(group.replicas), group.awaited_jobs / f64::from(group.replicas));
        (group.replicas, group.jobs, group.awaited_jobs) =
            (group.replicas - 1, group.jobs - jobs, group.awaited_jobs - awaited_jobs);
        (jobs, awaited_jobs)
    }

    /// Sets each group's share of the arrivals, its service time and its queue model.
    #[inline(never)]
    pub(super) fn reconfigure(&mut self, factors: LoadFactors) {
        let workload = &self.spec.workload;
        self.groups.retain(|group| group.replicas > 0);
        let hot_load =
            workload.skew.filter(|_| self.classes.count(|class| class.hot) > 0).map_or(0.0, |skew| skew.load);
        self.lost_share = if self.groups.is_empty() { 1.0 } else { 0.0 };
        for index in 0..self.groups.len() {
            let ReplicaGroup { class, replicas, .. } = self.groups[index];
            let peers = self.classes.count(|peer| peer.hot == class.hot);
            let speed = self.classes.mean_speed(&self.spec, factors, |member| self.group_class(member) == class);
            let side = if class.hot { hot_load } else { 1.0 - hot_load };
            let mut share = side * (f64::from(replicas) / f64::from(peers));
            let broken = f64::from(self.classes.count(|peer| peer.hot == class.hot && peer.broken));
            if self.service.max_connection_age.is_some() {
                share = f64::from(replicas) * f64::from(class.weight()) / self.classes.total_weight();
            } else if broken > 0.0 {
                let working = f64::from(peers) - broken;
                let working_speed = self.classes.mean_speed(&self.spec, factors, |peer| !peer.broken);
                let to_working = self.share_to_working(
                    side * self.rate,
                    working,
                    broken,
                    workload.service_seconds() / working_speed,
                );
                share = side
                    * f64::from(replicas)
                    * if class.broken { (1.0 - to_working) / broken } else { to_working / working };
            }
            self.lost_share += if class.broken { share } else { 0.0 };
            let params = GroupParams {
                model: queue_model(&self.spec, &self.service, self.slots, peers),
                share: if class.broken { 0.0 } else { share },
                service_seconds: workload.service_seconds() / speed,
                work_factor: factors.work_factor,
            };
            self.groups[index].reconfigure(params, &self.state);
        }
        (self.configured_for, self.settled_rate) = (Some(factors), 0.0);
    }
}

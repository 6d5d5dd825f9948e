//! Long-lived connections from clients to replicas. A new replica gets traffic only as clients reconnect.
//!
//! The connections are many, and their ages are evenly spread. One that reaches the maximum age, or whose replica leaves
//! service, goes to any of the serving replicas with the same chance.

use std::collections::{BTreeMap, VecDeque};

use super::fleet::Fleet;
use crate::policy::fleet_view::ReplicaId;
use crate::sim::traffic::ReplicaClass;
use crate::units::{Span, Time};

/// The number of groups of equal size that the connections are in, by age.
const COHORTS: usize = 16;

pub(super) struct ClientConnections {
    /// For each cohort, oldest first, the share of its connections that each replica has.
    cohorts: VecDeque<BTreeMap<ReplicaId, f64>>,
    time_between_cohorts: Span,
    /// When the oldest cohort reconnects. [`Time::NEVER`] while that would change nothing.
    pub next_event: Time,
}

impl ClientConnections {
    pub fn new(max_age: Span) -> Self {
        let cohorts = vec![BTreeMap::new(); COHORTS].into();
        Self { cohorts, time_between_cohorts: max_age / COHORTS as i64, next_event: Time::NEVER }
    }

    /// Reconnects the clients that must, and weights each replica by the connections that it then has.
    pub fn process_due(&mut self, fleet: &mut Fleet<'_>) {
        if fleet.now >= self.next_event {
            self.cohorts.rotate_left(1);
            self.cohorts[COHORTS - 1].clear();
        }
        let serving = Vec::from_iter(fleet.replicas.iter().filter(|it| it.serving().is_some()).map(|it| it.info.id));
        let (even_share, mut is_even) = (1.0 / serving.len() as f64, true);
        for cohort in &mut self.cohorts {
            cohort.retain(|id, _| serving.binary_search(id).is_ok());
            let reconnecting = (1.0 - cohort.values().sum::<f64>()).max(0.0);
            for &id in &serving {
                let share = cohort.entry(id).or_default();
                *share += reconnecting * even_share;
                is_even &= (*share - even_share).abs() < 1e-3 * even_share;
            }
        }
        for id in serving {
            let share = self.cohorts.iter().map(|cohort| cohort[&id]).sum::<f64>() / COHORTS as f64;
            let extra_weight = ((share / even_share - 1.0) * f64::from(ReplicaClass::EVEN_WEIGHT)).round() as i32;
            fleet.update(id, |replica| replica.class.extra_weight = extra_weight);
        }
        let next_cohort = (fleet.now + Span::TICK).round_up(Time::ZERO, self.time_between_cohorts);
        self.next_event = if is_even { Time::NEVER } else { next_cohort };
    }
}

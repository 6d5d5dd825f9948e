//! Health supervision: replaces a replica that has failed several checks in a row.

use std::collections::BTreeMap;

use super::Replace;
use crate::policy::actions::{Actions, FleetOperation};
use crate::policy::controller::Controller;
use crate::policy::fleet_view::ReplicaId;
use crate::policy::guard::RemovalSource;
use crate::policy::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

#[derive(Clone)]
pub(crate) struct Health {
    pub interval: Span,
    /// The number of consecutive failed checks after which a replica is replaced.
    pub failures: u32,
    pub replace: Replace,
    /// The number of consecutive failed checks, for each replica that failed the last one.
    pub consecutive_failures: BTreeMap<ReplicaId, u32>,
}

impl Controller for Health {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let (mut victims, mut before) = (seen.fleet.failing(), std::mem::take(&mut self.consecutive_failures));
        self.consecutive_failures
            .extend(victims.iter().map(|replica| (replica.id, before.remove(&replica.id).unwrap_or(0) + 1)));
        let recovered = before.into_iter().filter(|&(_, failures)| failures >= self.failures);
        actions.operations.extend(recovered.map(|(id, _)| FleetOperation::Restore(id)));

        victims.retain(|replica| self.consecutive_failures[&replica.id] >= self.failures);
        self.replace.apply(RemovalSource::Health, &victims, seen, actions);
        seen.now + self.interval
    }
}

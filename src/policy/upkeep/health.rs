//! Health supervision: replaces a replica that has failed several checks in a row.

use std::collections::BTreeMap;

use super::Replace;
use crate::policy::Controller;
use crate::policy::actions::{Actions, Order};
use crate::policy::guard::Loop;
use crate::policy::observation::Observation;
use crate::policy::roster::Id;
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

#[derive(Clone)]
pub(crate) struct Health {
    pub interval: Span,
    pub failures: u32,
    pub replace: Replace,
    /// Failed checks in a row, of the replicas that failed the last one.
    pub streaks: BTreeMap<Id, u32>,
}

impl Controller for Health {
    fn signals(&self) -> Vec<Signal> {
        Vec::new()
    }

    fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
        let (mut victims, mut before) = (seen.roster.failing(), std::mem::take(&mut self.streaks));
        self.streaks.extend(victims.iter().map(|member| (member.id, before.remove(&member.id).unwrap_or(0) + 1)));
        let recovered = before.into_iter().filter(|&(_, streak)| streak >= self.failures);
        actions.orders.extend(recovered.map(|(id, _)| Order::Restore(id)));

        victims.retain(|member| self.streaks[&member.id] >= self.failures);
        self.replace.apply(Loop::Health, &victims, seen, actions);
        seen.now + self.interval
    }
}

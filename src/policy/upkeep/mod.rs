//! The loops that destroy replicas for reasons other than load.

pub(crate) mod health;
pub(crate) mod retirement;
pub(crate) mod rollout;

use super::actions::{Actions, Order};
use super::guard::Loop;
use super::observation::Observation;
use super::roster::{Member, Role, Stage};

/// How a loop gets rid of a replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Replace {
    /// Destroy it, and let the control plane make another.
    Terminate,
    /// Destroy it once another is ready.
    CreateFirst,
    /// Take it out of traffic and keep it, with another made in its place.
    Drain,
}

impl Replace {
    /// Takes the next step with each victim. A loop names its victims at every waking until they are gone.
    fn apply(self, by: Loop, victims: &[Member], seen: &Observation<'_>, actions: &mut Actions) {
        if victims.is_empty() {
            return;
        }
        let mut doomed = Vec::from(victims);
        if self != Self::Terminate {
            let count = |chosen: fn(&Member) -> bool| seen.roster.members().filter(chosen).count();
            let aside = count(|member| member.role == Role::SetAside);
            let ready = count(|member| member.role == Role::Owned && member.stage == Stage::Ready);
            // If replacements fail as well, the fleet must not grow without end.
            let room = (actions.bounds.max as usize).saturating_sub(aside);
            let order = if self == Self::Drain { Order::Drain } else { Order::SetAside };
            let owned = victims.iter().filter(|victim| victim.role == Role::Owned);
            actions.orders.extend(owned.take(room).map(|victim| order(victim.id)));

            doomed.retain(|victim| victim.role == Role::SetAside && self == Self::CreateFirst);
            doomed.truncate(aside.saturating_sub((seen.desired as usize).saturating_sub(ready)));
        }
        if actions.may_destroy(by, doomed.len() as u32) {
            actions.orders.extend(doomed.iter().map(|victim| Order::Destroy(victim.id, by)));
        }
    }
}

//! Decides when a fault takes machines, and which. The machines are nodes, or replicas that are on none.

use std::cmp::Reverse;

use crate::random::{RandomSource, RandomStream};
use crate::scenario::fault::{Fault, FaultKind, Victims};
use crate::scenario::zones::ZoneSet;
use crate::units::{Span, Time, round_up};

pub(super) struct LossTimer {
    pub fault: Fault,
    /// When the fault next starts, takes a machine or ends.
    pub next: Time,
    rng: RandomStream,
}

impl LossTimer {
    /// A timer for each of `faults` that takes machines.
    pub fn all<'a>(faults: impl Iterator<Item = &'a Fault>, seed: u64) -> Vec<Self> {
        let timer = |(index, fault): (usize, &Fault)| {
            let (next, rng) = (fault.from.max(Time::ZERO), RandomStream::new(seed, RandomSource::Losses(index)));
            fault.kind.victims().map(|_| Self { fault: fault.clone(), next, rng })
        };
        faults.filter(|fault| fault.until > Time::ZERO).enumerate().filter_map(timer).collect()
    }

    /// Decides which zones the fault takes, if it only says how many. `replicas` has the number in each zone.
    pub fn choose_zones(&mut self, replicas: &[u32], already_lost: ZoneSet) {
        if let FaultKind::MachineLoss { victims, .. } = &mut self.fault.kind
            && let Victims::FullestZones(count) = *victims
        {
            let mut zones = Vec::from_iter((!already_lost).iter(replicas.len()));
            zones.sort_by_key(|&zone| Reverse(replicas[zone]));
            *victims = Victims::Zones(zones.into_iter().take(count).collect());
        }
    }

    /// Call at [`Self::next`]. Returns the machines that the fault takes now. `machines` must be oldest first.
    pub fn take_victims<T>(&mut self, now: Time, mut machines: Vec<T>) -> Vec<T> {
        let (starts, ends) = (now == self.fault.from.max(Time::ZERO), now >= self.fault.until);
        self.next = if ends { Time::NEVER } else { self.fault.until };
        let taken = match self.fault.kind.victims() {
            _ if ends => 0..0,
            Some(Victims::Share(share)) => 0..round_up(share * machines.len() as f64) as usize,
            Some(Victims::Every(every)) => {
                // Draw over all of u32, so that the random stream advances equally at any number of machines.
                let victim = self.rng.below(u32::MAX) as usize % machines.len().max(1);
                self.next = self.next.min(now + Span::nearest(every.seconds() * self.rng.exponential()) + Span::TICK);
                victim..(victim + usize::from(!starts)).min(machines.len())
            }
            _ => 0..machines.len(),
        };
        machines.drain(taken).collect()
    }
}

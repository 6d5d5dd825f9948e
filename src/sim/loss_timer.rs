//! Decides when a fault takes machines, and which. The machines are nodes, or replicas that are on none.

use crate::random::{RandomSource, RandomStream};
use crate::scenario::fault::{Fault, Victims};
use crate::units::{Span, Time, round_up};

pub(super) struct LossTimer {
    pub fault: Fault,
    victims: Victims,
    /// When the fault next starts, strikes or ends.
    pub next: Time,
    rng: RandomStream,
}

impl LossTimer {
    /// A timer for each of `faults` that takes machines.
    pub fn all<'a>(faults: impl Iterator<Item = &'a Fault>, seed: u64) -> Vec<Self> {
        let timer = |(index, fault): (usize, &Fault)| {
            let (next, rng) = (fault.from.max(Time::ZERO), RandomStream::new(seed, RandomSource::Losses(index)));
            Some(Self { victims: fault.kind.victims()?, fault: fault.clone(), next, rng })
        };
        faults.filter(|fault| fault.until > Time::ZERO).enumerate().filter_map(timer).collect()
    }

    /// Call at [`Self::next`]. Returns those of `machines`, which are oldest first, that the fault takes now.
    pub fn strike<T>(&mut self, now: Time, mut machines: Vec<T>) -> Vec<T> {
        let (starts, ends) = (now == self.fault.from.max(Time::ZERO), now >= self.fault.until);
        self.next = if ends { Time::NEVER } else { self.fault.until };
        let taken = match self.victims {
            _ if ends => 0..0,
            Victims::Zones(_) => 0..machines.len(),
            Victims::Share(share) => 0..round_up(share * machines.len() as f64) as usize,
            Victims::Every(every) => {
                // Draw over all of u32, so that the random stream advances equally at any number of machines.
                let victim = self.rng.below(u32::MAX) as usize % machines.len().max(1);
                self.next = self.next.min(now + Span::nearest(every.seconds() * self.rng.exponential()) + Span::TICK);
                victim..(victim + usize::from(!starts)).min(machines.len())
            }
        };
        machines.drain(taken).collect()
    }
}

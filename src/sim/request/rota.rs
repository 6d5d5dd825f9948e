//! Chooses among the servers of a group, in constant time whatever the balancer.

use crate::random::Stream;
use crate::scenario::workload::Balancer;

pub(super) struct Rota {
    balancer: Balancer,
    /// Indexes of servers. For the least busy they are kept in order of load.
    members: Vec<usize>,
    /// For each load, how many members have at most that.
    at_most: Vec<usize>,
    /// By the index of a server: its place among the members, and its load.
    places: Vec<(usize, usize)>,
    turn: usize,
}

impl Rota {
    pub fn new(balancer: Balancer) -> Self {
        Self { balancer, members: Vec::new(), at_most: Vec::new(), places: Vec::new(), turn: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Takes each member's index and load.
    pub fn renew(&mut self, mut members: Vec<(usize, usize)>) {
        if self.balancer == Balancer::LeastBusy {
            members.sort_by_key(|&(_, load)| load);
            let most = members.last().map_or(0, |&(_, load)| load);
            self.at_most = (0..=most).map(|level| members.partition_point(|&(_, load)| load <= level)).collect();
            self.places.resize(members.iter().map(|&(index, _)| index + 1).max().unwrap_or(0), (0, 0));
            members.iter().enumerate().for_each(|(place, &(index, load))| self.places[index] = (place, load));
        }
        self.members = members.into_iter().map(|(index, _)| index).collect();
    }

    #[inline]
    pub fn choose(&mut self, luck: &mut Stream) -> Option<usize> {
        let first = *self.members.first()?;
        self.turn = self.turn.wrapping_add(1);
        let place = match self.balancer {
            Balancer::Random => luck.below(self.members.len() as u32) as usize,
            Balancer::RoundRobin => {
                self.turn = if self.turn < self.members.len() { self.turn } else { 0 };
                self.turn
            }
            Balancer::LeastBusy => {
                // Steps of the golden ratio share out ties evenly, for less than a draw costs.
                let fraction = u64::from((self.turn as u32).wrapping_mul(0x9e37_79b9));
                ((fraction * self.at_most[self.places[first].1] as u64) >> 32) as usize
            }
        };
        Some(self.members[place])
    }

    /// A member has one request more.
    #[inline]
    pub fn raise(&mut self, index: usize) {
        if self.balancer == Balancer::LeastBusy {
            let load = self.places[index].1;
            if load + 1 == self.at_most.len() {
                self.at_most.push(self.members.len());
            }
            self.at_most[load] -= 1;
            self.put(index, self.at_most[load], load + 1);
        }
    }

    /// A member has one request fewer.
    #[inline]
    pub fn lower(&mut self, index: usize) {
        if self.balancer == Balancer::LeastBusy {
            let load = self.places[index].1 - 1;
            self.put(index, self.at_most[load], load);
            self.at_most[load] += 1;
        }
    }

    #[inline]
    fn put(&mut self, index: usize, place: usize, load: usize) {
        let (old, other) = (self.places[index].0, self.members[place]);
        (self.members[old], self.places[other].0) = (other, old);
        (self.members[place], self.places[index]) = (index, (place, load));
    }
}

//! Chooses among the servers of a group, in constant time whatever the balancer.

use crate::random::Stream;
use crate::scenario::workload::Balancer;

pub(super) struct Rota {
    balancer: Balancer,
    /// Indexes of servers. For the least busy they are kept in order of load.
    members: Vec<u32>,
    /// For each load, how many members have at most that.
    at_most: Vec<u32>,
    /// The lowest load.
    least: usize,
    /// By the index of a server, its place among the members.
    places: Vec<u32>,
    turn: u32,
}

impl Rota {
    pub fn new(balancer: Balancer) -> Self {
        Self { balancer, members: Vec::new(), at_most: Vec::new(), least: 0, places: Vec::new(), turn: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Takes each member's index and load.
    pub fn renew(&mut self, mut members: Vec<(usize, u32)>) {
        if self.balancer == Balancer::LeastBusy {
            members.sort_by_key(|&(_, load)| load);
            let [least, most] = [members.first(), members.last()].map(|member| member.map_or(0, |&(_, load)| load));
            self.least = least as usize;
            self.at_most = (0..=most).map(|level| members.partition_point(|&(_, load)| load <= level) as u32).collect();
            self.places.resize(members.iter().map(|&(index, _)| index + 1).max().unwrap_or(0), 0);
            (0..).zip(&members).for_each(|(place, &(index, _))| self.places[index] = place);
        }
        self.members = members.into_iter().map(|(index, _)| index as u32).collect();
    }

    #[inline(always)]
    pub fn choose(&mut self, luck: &mut Stream) -> Option<usize> {
        let count = self.members.len() as u32;
        let place = match self.balancer {
            _ if count == 0 => return None,
            Balancer::Random => luck.below(count),
            Balancer::RoundRobin => {
                self.turn = if self.turn + 1 < count { self.turn + 1 } else { 0 };
                self.turn
            }
            Balancer::LeastBusy => {
                // Steps of the golden ratio share out ties evenly, for less than a draw costs.
                self.turn = self.turn.wrapping_add(0x9e37_79b9);
                ((u64::from(self.turn) * u64::from(self.at_most[self.least])) >> 32) as u32
            }
        };
        Some(self.members[place as usize] as usize)
    }

    /// The member that was chosen has one request more.
    #[inline(always)]
    pub fn raise(&mut self, index: usize) {
        if self.balancer == Balancer::LeastBusy {
            if self.least + 1 == self.at_most.len() {
                self.at_most.push(self.members.len() as u32);
            }
            let last = self.at_most[self.least] - 1;
            self.at_most[self.least] = last;
            self.least += usize::from(last == 0);
            self.put(index, last);
        }
    }

    /// A member's load has fallen by one, to this.
    #[inline(always)]
    pub fn lower(&mut self, index: usize, load: u32) {
        if self.balancer == Balancer::LeastBusy {
            let first_above = self.at_most[load as usize];
            self.at_most[load as usize] += 1;
            self.least = self.least.min(load as usize);
            self.put(index, first_above);
        }
    }

    #[inline(always)]
    fn put(&mut self, index: usize, place: u32) {
        let old = std::mem::replace(&mut self.places[index], place);
        let other = std::mem::replace(&mut self.members[place as usize], index as u32);
        (self.members[old as usize], self.places[other as usize]) = (other, old);
    }
}

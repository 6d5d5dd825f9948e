//! One replica as a first-come, first-served queue with several slots, for a time in which nothing interrupts it.
//!
//! A request starts when it has arrived and the earliest slot is free (the Kiefer-Wolfowitz recursion). Its start and its
//! finish are therefore known as it arrives, and need no event.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::units::Time;

#[derive(Default)]
pub(super) struct ReplicaQueue {
    /// When each slot that has been used is free again.
    free_at: BinaryHeap<Reverse<Time>>,
    /// When the requests that had to wait start, in order. Some may have started already.
    starts: VecDeque<Time>,
}

impl ReplicaQueue {
    pub fn clear(&mut self) {
        self.free_at.clear();
        self.starts.clear();
    }

    /// When a request that arrives at `now` can start.
    #[inline(always)]
    pub fn next_start(&self, now: Time, slots: u32) -> Time {
        match self.free_at.peek() {
            Some(&Reverse(free_at)) if self.free_at.len() >= slots as usize => free_at.max(now),
            _ => now,
        }
    }

    /// Gives a slot to a request from `start`, which [`Self::next_start`] has returned, to `finish`.
    #[inline(always)]
    pub fn occupy(&mut self, start: Time, finish: Time) {
        if let Some(mut earliest) = self.free_at.peek_mut().filter(|earliest| earliest.0 <= start) {
            return earliest.0 = finish;
        }
        self.free_at.push(Reverse(finish));
    }

    /// Records that a request waits until `start`.
    #[inline(always)]
    pub fn wait_until(&mut self, start: Time) {
        self.starts.push_back(start);
    }

    /// How many of the requests given to [`Self::wait_until`] have not started by `now`, which must never go back.
    #[inline(always)]
    pub fn waiting(&mut self, now: Time) -> usize {
        while self.starts.pop_front_if(|start| *start <= now).is_some() {}
        self.starts.len()
    }
}

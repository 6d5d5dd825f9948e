//! Things that are due, soonest first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::units::Time;

/// The heap holds only keys, because moving entries is most of its cost.
pub(super) struct Agenda<T> {
    keys: BinaryHeap<Key>,
    things: Vec<T>,
    vacant: Vec<usize>,
}

struct Key {
    at: Time,
    index: usize,
}

impl<T: Copy> Agenda<T> {
    pub fn new() -> Self {
        Self { keys: BinaryHeap::new(), things: Vec::new(), vacant: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn next(&self) -> Time {
        self.keys.peek().map_or(Time::NEVER, |key| key.at)
    }

    #[inline]
    pub fn push(&mut self, at: Time, thing: T) {
        let index = self.vacant.pop().unwrap_or(self.things.len());
        match self.things.get_mut(index) {
            Some(place) => *place = thing,
            None => self.things.push(thing),
        }
        self.keys.push(Key { at, index });
    }

    /// The soonest thing, if it is due by `now`.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<T> {
        let Key { index, .. } = if self.next() <= now { self.keys.pop()? } else { return None };
        self.vacant.push(index);
        Some(self.things[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Time, &T)> {
        self.keys.iter().map(|key| (key.at, &self.things[key.index]))
    }

    /// Gives each thing a new time, or with none takes it out.
    pub fn revise(&mut self, mut time: impl FnMut(Time, &T) -> Option<Time>) {
        let mut keys = std::mem::take(&mut self.keys).into_vec();
        keys.retain_mut(|key| {
            let at = time(key.at, &self.things[key.index]);
            self.vacant.extend(at.is_none().then_some(key.index));
            at.map(|at| key.at = at).is_some()
        });
        self.keys = keys.into();
    }
}

impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.at.cmp(&self.at)
    }
}

impl PartialOrd for Key {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl Eq for Key {}

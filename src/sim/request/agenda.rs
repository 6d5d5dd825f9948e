//! Things that are due, soonest first.
//!
//! Most go on a wheel: a ring of short stretches of time, each with room for one thing, where adding and
//! taking cost the same however many there are. The rest go on a heap, so a wheel that fits badly is only slow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::units::Time;

/// A time, and where its thing is kept.
type Key = (Time, u32);

const NOTHING: Key = (Time::NEVER, 0);

pub(super) struct Agenda<T> {
    things: Vec<(Time, T)>,
    vacant: Vec<u32>,
    /// A bit for each stretch that is taken, and what has taken it.
    taken: Vec<u64>,
    wheel: Vec<u32>,
    /// A stretch is 2 to this power nanoseconds long.
    shift: u32,
    /// The number of the first stretch that the wheel covers.
    first: i64,
    on_wheel: usize,
    soonest_on_wheel: Key,
    heap: BinaryHeap<Reverse<Key>>,
    next: Time,
}

impl<T: Copy> Agenda<T> {
    pub fn new() -> Self {
        let (things, vacant, taken, wheel, heap) = Default::default();
        Self {
            things,
            vacant,
            taken,
            wheel,
            shift: 0,
            first: 0,
            on_wheel: 0,
            soonest_on_wheel: NOTHING,
            heap,
            next: Time::NEVER,
        }
    }

    pub fn len(&self) -> usize {
        self.on_wheel + self.heap.len()
    }

    #[inline]
    pub fn next(&self) -> Time {
        self.next
    }

    #[inline(always)]
    pub fn push(&mut self, at: Time, thing: T) {
        let index = self.vacant.pop().unwrap_or(self.things.len() as u32);
        match self.things.get_mut(index as usize) {
            Some(place) => *place = (at, thing),
            None => self.things.push((at, thing)),
        }
        self.next = self.next.min(at);
        let stretch = self.stretch(at);
        let place = self.place(stretch);
        if (stretch - self.first) as usize >= self.wheel.len() || self.taken[place / 64] >> (place % 64) & 1 == 1 {
            return self.heap.push(Reverse((at, index)));
        }
        self.taken[place / 64] |= 1 << (place % 64);
        (self.wheel[place], self.on_wheel) = (index, self.on_wheel + 1);
        if at < self.soonest_on_wheel.0 {
            self.soonest_on_wheel = (at, index);
        }
    }

    /// The soonest thing, if it is due by `now`.
    #[inline(always)]
    pub fn pop(&mut self, now: Time) -> Option<T> {
        if self.next > now {
            return None;
        }
        self.first = self.stretch(self.next);
        let (_, index) = if self.next == self.soonest_on_wheel.0 { self.turn() } else { self.heap.pop()?.0 };
        self.next = self.heap.peek().map_or(Time::NEVER, |key| key.0.0).min(self.soonest_on_wheel.0);
        self.vacant.push(index);
        Some(self.things[index as usize].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Time, T)> {
        let bits = move |(word, &bits): (usize, &u64)| {
            let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0).map(move |bits| self.wheel[64 * word + bits.trailing_zeros() as usize])
        };
        let on_wheel = self.taken.iter().enumerate().flat_map(bits);
        on_wheel.chain(self.heap.iter().map(|key| key.0.1)).map(|index| self.things[index as usize])
    }

    /// Gives each thing a new time, or with none takes it out, and makes the wheel fit those that stay.
    pub fn revise(&mut self, now: Time, mut time: impl FnMut(Time, T) -> Option<Time>) {
        let things: Vec<_> = self.iter().filter_map(|(at, thing)| Some((time(at, thing)?, thing))).collect();
        let (length, shift) = best_wheel(now, things.iter().map(|&(at, _)| at));
        *self = Self { taken: vec![0; length / 64], wheel: vec![0; length], shift, ..Self::new() };
        self.first = self.stretch(now);
        things.into_iter().for_each(|(at, thing)| self.push(at, thing));
    }

    /// Builds the wheel anew if it is far too small or too large, or turns too fast or too slowly.
    pub fn refit(&mut self, now: Time) {
        let (length, shift) = best_wheel(now, self.iter().map(|(at, _)| at));
        if length.trailing_zeros().abs_diff(self.wheel.len().trailing_zeros()).max(shift.abs_diff(self.shift)) > 1 {
            self.revise(now, |at, _| Some(at));
        }
    }

    /// Takes the soonest thing off the wheel, and finds the one after.
    #[inline(always)]
    fn turn(&mut self) -> Key {
        let (key, mut place) = (self.soonest_on_wheel, self.place(self.first));
        self.taken[place / 64] &= !(1 << (place % 64));
        (self.on_wheel, self.soonest_on_wheel) = (self.on_wheel - 1, NOTHING);
        if self.on_wheel > 0 {
            while self.taken[place / 64] >> (place % 64) == 0 {
                place = self.place((place | 63) as i64 + 1);
            }
            let index = self.wheel[place + (self.taken[place / 64] >> (place % 64)).trailing_zeros() as usize];
            self.soonest_on_wheel = (self.things[index as usize].0, index);
        }
        key
    }

    #[inline]
    fn stretch(&self, at: Time) -> i64 {
        at.since_start().nanos() >> self.shift
    }

    #[inline]
    fn place(&self, stretch: i64) -> usize {
        stretch as usize & self.wheel.len().wrapping_sub(1)
    }
}

/// The length and the shift of a wheel that covers a few mean waits, and on which few things collide.
fn best_wheel(now: Time, times: impl Iterator<Item = Time>) -> (usize, u32) {
    let (count, nanos) = times.fold((1_usize, 0.0), |(count, sum), at| (count + 1, sum + (at - now).nanos() as f64));
    let length = (16 * count).next_power_of_two().clamp(256, 1 << 20);
    (length, ((8.0 * nanos / (count * length) as f64) as u64).max(1).ilog2())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Source, Stream};
    use crate::units::Span;

    #[test]
    fn things_come_out_as_from_a_plain_heap_however_well_the_wheel_fits() {
        let (mut agenda, mut heap, mut luck) = (Agenda::new(), BinaryHeap::new(), Stream::new(1, Source::Sizes));
        let mut now = Time::ZERO - Span::of_seconds(3);
        for round in 0..40_000 {
            let (mean, filling) = ([1e-8, 0.1, 30.0][round / 3000 % 3], round / 1000 % 2 == 0);
            if luck.chance(if filling { 0.6 } else { 0.4 }) {
                let at = now + Span::nearest(mean * luck.exponential());
                agenda.push(at, at);
                heap.push(Reverse(at));
            } else if let Some(Reverse(at)) = heap.pop() {
                now = at;
                assert_eq!((agenda.next(), agenda.pop(now), agenda.len()), (at, Some(at), heap.len()));
            }
            if round % 700 == 0 {
                agenda.refit(now);
            }
        }
    }
}

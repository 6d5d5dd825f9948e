//! A priority queue of timed events, soonest first.
//!
//! Most events go on a timing wheel: a ring of short time buckets, each with room for one event, where pushing and
//! popping take constant time. An event whose bucket is taken moves to the next, so the ring stays in order of time. The
//! rest go on a heap, so a badly sized wheel is slow but still correct.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use crate::units::Time;

/// The most buckets that one push looks at.
const MAX_PROBES: i64 = 8;

#[derive(Clone, Copy)]
struct Entry<T> {
    at: Time,
    event: T,
}

pub(super) struct EventQueue<T> {
    /// Empty until the wheel is first fitted to some events.
    wheel: Vec<Entry<T>>,
    /// One bit for each slot of the wheel, set if the slot holds an event.
    occupied: Vec<u64>,
    /// The base-2 log of a bucket's length in nanoseconds.
    shift: u32,
    /// The number of the first bucket that the wheel covers.
    first_bucket: i64,
    on_wheel: usize,
    /// The bucket and the time of the wheel's soonest event.
    soonest_bucket: i64,
    soonest_on_wheel: Time,
    heap: BinaryHeap<Entry<T>>,
    soonest_on_heap: Time,
}

impl<T: Copy> EventQueue<T> {
    pub fn new() -> Self {
        Self {
            wheel: Vec::new(),
            occupied: Vec::new(),
            shift: 0,
            first_bucket: 0,
            on_wheel: 0,
            soonest_bucket: 0,
            soonest_on_wheel: Time::NEVER,
            heap: BinaryHeap::new(),
            soonest_on_heap: Time::NEVER,
        }
    }

    pub fn len(&self) -> usize {
        self.on_wheel + self.heap.len()
    }

    /// The time of the soonest event, or [`Time::NEVER`] if there is none.
    #[inline(always)]
    pub fn next(&self) -> Time {
        self.soonest_on_wheel.min(self.soonest_on_heap)
    }

    /// `at` must not be before the last event that was popped.
    #[inline(always)]
    pub fn push(&mut self, at: Time, event: T) {
        let bucket = self.bucket(at).max(self.first_bucket);
        if self.covers(bucket) && !self.is_occupied(bucket) {
            self.occupy(bucket, Entry { at, event });
        } else {
            self.push_past(bucket, Entry { at, event });
        }
    }

    /// Removes and returns the soonest event, if it is due by `now`.
    #[inline(always)]
    pub fn pop(&mut self, now: Time) -> Option<T> {
        match self.next() {
            next if next > now => None,
            next if next == self.soonest_on_wheel && self.on_wheel > 0 => Some(self.pop_wheel()),
            _ => self.pop_heap(),
        }
    }

    /// Every event with its time, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, T)> {
        let bits = move |(word, &bits): (usize, &u64)| {
            let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0).map(move |bits| &self.wheel[64 * word + bits.trailing_zeros() as usize])
        };
        self.occupied.iter().enumerate().flat_map(bits).chain(&self.heap).map(|entry| (entry.at, entry.event))
    }

    /// Moves each event to the time that `time` returns, or removes it on `None`, and resizes the wheel to fit.
    pub fn reschedule(&mut self, now: Time, mut time: impl FnMut(Time, T) -> Option<Time>) {
        let events: Vec<_> = self.iter().filter_map(|(at, event)| Some((time(at, event)?, event))).collect();
        let (length, shift) = best_wheel(now, events.iter().map(|&(at, _)| at));
        // What a slot holds while it is not occupied does not matter.
        let mut wheel = std::mem::take(&mut self.wheel);
        events.iter().take(1).for_each(|&(at, event)| wheel.resize(length, Entry { at, event }));
        *self = Self { occupied: vec![0; wheel.len() / 64], wheel, shift, ..Self::new() };
        self.first_bucket = self.bucket(now);
        events.into_iter().for_each(|(at, event)| self.push(at, event));
    }

    /// Rebuilds the wheel if its length or its bucket length is more than a factor of two from the best.
    pub fn refit(&mut self, now: Time) {
        let (length, shift) = best_wheel(now, self.iter().map(|(at, _)| at));
        if length.trailing_zeros().abs_diff(self.wheel.len().trailing_zeros()).max(shift.abs_diff(self.shift)) > 1 {
            self.reschedule(now, |at, _| Some(at));
        }
    }

    #[inline(always)]
    fn occupy(&mut self, bucket: i64, entry: Entry<T>) {
        let slot = self.slot(bucket);
        self.occupied[slot / 64] |= 1 << (slot % 64);
        (self.wheel[slot], self.on_wheel) = (entry, self.on_wheel + 1);
        if entry.at < self.soonest_on_wheel {
            (self.soonest_bucket, self.soonest_on_wheel) = (bucket, entry.at);
        }
    }

    /// Puts an event among those from `first` on, and moves each that is later along by one bucket.
    #[inline(never)]
    fn push_past(&mut self, first: i64, mut entry: Entry<T>) {
        for bucket in first..first + MAX_PROBES {
            let slot = self.slot(bucket);
            if !self.covers(bucket) {
                break;
            } else if !self.is_occupied(bucket) {
                return self.occupy(bucket, entry);
            }
            let held = self.wheel[slot];
            (self.wheel[slot], entry) = select_unpredictable(entry.at < held.at, (entry, held), (held, entry));
            self.soonest_on_wheel = self.soonest_on_wheel.min(self.wheel[slot].at);
        }
        self.soonest_on_heap = self.soonest_on_heap.min(entry.at);
        self.heap.push(entry);
    }

    /// Removes the soonest event from the wheel, and finds the next soonest there.
    #[inline(always)]
    fn pop_wheel(&mut self) -> T {
        let (mut bucket, slot) = (self.soonest_bucket, self.slot(self.soonest_bucket));
        let event = self.wheel[slot].event;
        self.occupied[slot / 64] &= !(1 << (slot % 64));
        (self.first_bucket, self.on_wheel, self.soonest_on_wheel) = (bucket + 1, self.on_wheel - 1, Time::NEVER);
        if self.on_wheel > 0 {
            let mut later = self.occupied[slot / 64] >> (slot % 64);
            while later == 0 {
                bucket = (bucket | 63) + 1;
                later = self.occupied[self.slot(bucket) / 64];
            }
            self.soonest_bucket = bucket + i64::from(later.trailing_zeros());
            self.soonest_on_wheel = self.wheel[self.slot(self.soonest_bucket)].at;
        }
        event
    }

    #[inline(never)]
    fn pop_heap(&mut self) -> Option<T> {
        let Entry { at, event } = self.heap.pop()?;
        self.first_bucket = self.first_bucket.max(self.bucket(at));
        self.soonest_on_heap = self.heap.peek().map_or(Time::NEVER, |entry| entry.at);
        Some(event)
    }

    #[inline(always)]
    fn covers(&self, bucket: i64) -> bool {
        ((bucket - self.first_bucket) as usize) < self.wheel.len()
    }

    #[inline(always)]
    fn is_occupied(&self, bucket: i64) -> bool {
        let slot = self.slot(bucket);
        self.occupied[slot / 64] >> (slot % 64) & 1 == 1
    }

    #[inline(always)]
    fn bucket(&self, at: Time) -> i64 {
        at.since_start().nanos() >> self.shift
    }

    #[inline(always)]
    fn slot(&self, bucket: i64) -> usize {
        bucket as usize & self.wheel.len().wrapping_sub(1)
    }
}

/// The length and `shift` of a wheel that covers a few times the mean time to an event, with few collisions.
fn best_wheel(now: Time, times: impl Iterator<Item = Time>) -> (usize, u32) {
    let (count, nanos) = times.fold((1_usize, 0.0), |(count, sum), at| (count + 1, sum + (at - now).nanos() as f64));
    let length = (16 * count).next_power_of_two().clamp(256, 1 << 20);
    (length, ((8.0 * nanos / (count * length) as f64) as u64).max(1).ilog2())
}

/// The sooner of two entries is the greater, so that it comes first out of a heap.
impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.at.cmp(&self.at)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl<T> Eq for Entry<T> {}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;
    use crate::random::{RandomSource, RandomStream};
    use crate::units::Span;

    #[test]
    fn events_come_out_as_from_a_plain_heap_however_well_the_wheel_fits() {
        let (mut event_queue, mut heap, mut rng) =
            (EventQueue::new(), BinaryHeap::new(), RandomStream::new(1, RandomSource::Sizes));
        let mut now = Time::ZERO - Span::of_seconds(3);
        for round in 0..40_000 {
            let (mean, filling) = ([1e-8, 0.1, 30.0][round / 3000 % 3], round / 1000 % 2 == 0);
            if rng.chance(if filling { 0.6 } else { 0.4 }) {
                let at = now + Span::nearest(mean * rng.exponential());
                event_queue.push(at, at);
                heap.push(Reverse(at));
            } else if let Some(Reverse(at)) = heap.pop() {
                now = at;
                assert_eq!((event_queue.next(), event_queue.pop(now), event_queue.len()), (at, Some(at), heap.len()));
            }
            if round % 700 == 0 {
                event_queue.refit(now);
            }
        }
    }
}

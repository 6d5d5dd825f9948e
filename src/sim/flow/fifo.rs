//! A first-in, first-out backlog, modelled as a fluid that records when each part of it arrived.

use std::collections::VecDeque;

use crate::units::Time;

/// The most [`ArrivalRun`]s to keep. Beyond this, adjacent runs are merged, so that memory stays bounded.
const MAX_RUNS: usize = 4096;

/// Items that arrived at a constant rate. Times are in seconds.
#[derive(Clone, Copy)]
struct ArrivalRun {
    from: f64,
    until: f64,
    items: f64,
}

#[derive(Default)]
pub(super) struct Fifo {
    runs: VecDeque<ArrivalRun>,
    items: f64,
}

impl Fifo {
    pub fn items(&self) -> f64 {
        self.items
    }

    /// The age of the oldest item, in seconds.
    pub fn lag(&self, now: Time) -> f64 {
        self.runs.front().map_or(0.0, |oldest| (now.seconds() - oldest.from).max(0.0))
    }

    /// The seconds from the arrival of the oldest item to that of the newest.
    pub fn span_seconds(&self) -> f64 {
        self.runs.front().zip(self.runs.back()).map_or(0.0, |(oldest, newest)| newest.until - oldest.from)
    }

    pub fn push(&mut self, from: Time, until: Time, items: f64) {
        if items <= 0.0 {
            return;
        }
        self.items += items;
        self.runs.push_back(ArrivalRun { from: from.seconds(), until: until.seconds(), items });
        if self.runs.len() > MAX_RUNS {
            self.coarsen();
        }
    }

    /// Removes up to `wanted` of the oldest items, and returns how many were removed.
    pub fn take(&mut self, wanted: f64) -> f64 {
        // Take everything if only rounding error would remain: it would stay at the head and show as a growing lag.
        if wanted >= self.items * (1.0 - 1e-12) {
            self.runs.clear();
            return std::mem::take(&mut self.items);
        }
        let mut left = wanted;
        while let Some(run) = self.runs.pop_front_if(|oldest| oldest.items <= left) {
            left -= run.items;
        }
        if let Some(oldest) = self.runs.front_mut() {
            oldest.from += (oldest.until - oldest.from) * left / oldest.items;
            oldest.items -= left;
        }
        self.items -= wanted;
        wanted
    }

    /// Removes the items that arrived before `cutoff`, and returns how many there were.
    pub fn expire(&mut self, cutoff: Time) -> f64 {
        let cutoff = cutoff.seconds();
        let old = self.runs.iter().take_while(|run| run.from < cutoff);
        let items: f64 = old.map(|run| run.items * ((cutoff - run.from) / (run.until - run.from)).min(1.0)).sum();
        if items > 0.0 { self.take(items) } else { 0.0 }
    }

    /// Merges adjacent runs that together span only a small part of the backlog's time range.
    fn coarsen(&mut self) {
        let max_span = 4.0 * (self.runs[self.runs.len() - 1].until - self.runs[0].from) / MAX_RUNS as f64;
        let mut runs = Vec::from(std::mem::take(&mut self.runs));
        runs.dedup_by(|later, earlier| {
            let merges = later.until - earlier.from <= max_span;
            if merges {
                (earlier.until, earlier.items) = (later.until, earlier.items + later.items);
            }
            merges
        });
        self.runs = runs.into();
    }
}

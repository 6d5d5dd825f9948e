//! The items that were on workers when those left a pool.

use super::residual::InProgress;
use crate::measure::record::Totals;
use crate::scenario::workload::Fate;
use crate::sim::traffic::Exit;
use crate::units::{Span, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Served,
    Failed,
    Requeued,
}

/// Items that have met their ends.
#[derive(Default)]
pub(super) struct Ended {
    pub served: f64,
    pub failed: f64,
    pub requeued: f64,
}

#[derive(Default)]
pub(super) struct Leavers(Vec<(Time, End, f64)>);

impl Leavers {
    /// Takes over one worker's items, and returns how long it stays for them.
    pub fn add(&mut self, now: Time, items: f64, work: InProgress, exit: Exit, totals: &mut Totals) -> Span {
        let (cut, end, delay) = match exit.fate {
            Fate::Finish => {
                let stay = Span::nearest(work.until_last(items));
                self.0.push((now + stay, End::Served, items));
                return stay;
            }
            Fate::Fail => (work.cut_after(exit.grace.seconds()), End::Failed, Span::ZERO),
            Fate::Requeue(delay) => (work.cut_after(exit.grace.seconds()), End::Requeued, delay),
        };
        let (unfinished, lost) = (items * cut.0, items * cut.1);
        totals.interrupted += unfinished;
        totals.lost_work += lost;
        self.0.push((now + exit.grace, End::Served, items - unfinished));
        self.0.push((now + exit.grace + delay, end, unfinished));
        Span::ZERO
    }

    pub fn items(&self) -> f64 {
        self.0.iter().map(|&(_, _, items)| items).sum()
    }

    /// Takes out those whose time comes by `until`.
    pub fn end(&mut self, until: Time) -> Ended {
        let mut ended = Ended::default();
        for (_, end, items) in self.0.extract_if(.., |(at, _, _)| *at <= until) {
            *match end {
                End::Served => &mut ended.served,
                End::Failed => &mut ended.failed,
                End::Requeued => &mut ended.requeued,
            } += items;
        }
        ended
    }
}

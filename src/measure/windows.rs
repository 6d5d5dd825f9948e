//! The measures of short incidents: the error rate of the worst window, and the time in windows that miss the SLO.
//!
//! The run's totals are noted wherever their rate of growth may change, and are read in batches. So a step costs almost
//! nothing, and a repeated step nothing at all.

use super::service_level::Outcomes;
use super::{Measure, Measures};
use crate::scenario::slo::Slo;
use crate::units::{Span, Time};

/// The fewest new marks between two readings.
const BATCH: usize = 256;

/// The most marks that are kept for one window. Beyond that, marks that lie close together are dropped.
const MAX_MARKS_PER_WINDOW: i64 = 4096;

/// The totals of a run up to one instant. They grow linearly from one mark to the next.
#[derive(Clone, Copy)]
struct Mark {
    at: Time,
    totals: Outcomes,
}

pub(super) struct Windows {
    slo: Slo,
    /// The SLO's window, or the whole run if that is shorter.
    length: Span,
    /// In order of time. The first is at least a window before those that have not been read, or is the run's first.
    marks: Vec<Mark>,
    /// The length of `marks` at which they are next read.
    read_at: usize,
    worst_error_rate: f64,
    /// The start of the first of the consecutive windows that has not been checked against the SLO.
    unjudged: Mark,
    breach: Span,
}

impl Windows {
    pub fn new(slo: Slo, from: Time, end: Time) -> Self {
        Self {
            slo,
            length: slo.window.min(end - from),
            marks: Vec::new(),
            read_at: BATCH,
            worst_error_rate: 0.0,
            unjudged: Mark { at: from, totals: Outcomes::default() },
            breach: Span::ZERO,
        }
    }

    /// Notes the totals at `at`, which must be later than the previous mark.
    #[inline(always)]
    pub fn mark(&mut self, at: Time, totals: Outcomes) {
        self.marks.push(Mark { at, totals });
        if self.marks.len() >= self.read_at {
            self.read_marks();
        }
    }

    /// `undone_seconds` is the age of the oldest work that a backlog never caught up on.
    pub fn finish(mut self, end: Time, totals: Outcomes, undone_seconds: f64, measures: &mut Measures) {
        self.marks.push(Mark { at: end, totals });
        self.read_marks();
        self.judge_window(Mark { at: end, totals });
        measures[Measure::WorstErrorRate] = Some(self.worst_error_rate.max(totals.error_rate()));
        // Work that is never done fails in no window, so the time in which it arrived is counted instead.
        let breach_seconds = self.breach.seconds().max(if self.slo.ignores_failures() { 0.0 } else { undone_seconds });
        measures[Measure::BreachSeconds] = self.slo.has_objective().then_some(breach_seconds);
    }

    #[inline(never)]
    fn read_marks(&mut self) {
        // The flow engine's formulas nearly always give some loss, most of it far too small to observe.
        const MIN_FAILURES: f64 = 1e-6;
        let Mark { at: last, totals } = self.marks[self.marks.len() - 1];
        if (totals - self.marks[0].totals).failed > MIN_FAILURES {
            self.find_worst_window();
        }
        let mut index = 0;
        while self.slo.has_objective() && self.unjudged.at + self.length <= last {
            let at = self.unjudged.at + self.length;
            self.judge_window(Mark { at, totals: totals_at(&self.marks, at, &mut index) });
        }
        let still_needed = self.marks.partition_point(|mark| mark.at <= last - self.length).saturating_sub(1);
        self.marks.drain(..still_needed);
        if self.marks.len() as i64 > MAX_MARKS_PER_WINDOW {
            let spacing = self.length / MAX_MARKS_PER_WINDOW;
            self.marks.dedup_by(|later, earlier| later.at - earlier.at < spacing && later.at < last);
        }
        self.read_at = 2 * self.marks.len() + BATCH;
    }

    /// Slides a window over the marks. The worst window begins or ends at a mark. No window has a higher error rate than
    /// its worst step, so only those that reach a step with a higher rate than the worst so far are looked at.
    fn find_worst_window(&mut self) {
        let (marks, length, worst) = (&self.marks[..], self.length, &mut self.worst_error_rate);
        let (first, last) = (marks[0].at, marks[marks.len() - 1].at);
        let (mut unread, mut start_index, mut end_index) = (marks.iter().peekable(), 0, 0);
        for [from, to] in marks.array_windows() {
            let step = to.totals - from.totals;
            while step.failed > *worst * step.finished()
                && let Some(&Mark { at, totals }) = unread.next_if(|mark| mark.at <= to.at + length)
            {
                if at >= from.at && at - length >= first {
                    *worst = worst.max((totals - totals_at(marks, at - length, &mut start_index)).error_rate());
                }
                if at + length >= from.at && at + length <= last {
                    *worst = worst.max((totals_at(marks, at + length, &mut end_index) - totals).error_rate());
                }
            }
        }
    }

    fn judge_window(&mut self, end: Mark) {
        let start = std::mem::replace(&mut self.unjudged, end);
        if !(end.totals - start.totals).meet(&self.slo) {
            self.breach = self.breach + (end.at - start.at);
        }
    }
}

/// The totals at a time within the marks. `index` is the caller's position in them, which only moves forward.
#[inline(always)]
fn totals_at(marks: &[Mark], at: Time, index: &mut usize) -> Outcomes {
    while marks[*index + 1].at < at {
        *index += 1;
    }
    let (before, after) = (&marks[*index], &marks[*index + 1]);
    before.totals.toward(after.totals, (at - before.at).nanos() as f64 / (after.at - before.at).nanos() as f64)
}

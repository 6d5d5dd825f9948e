//! When a run ends, which part of it is measured, and how simulated time maps to the calendar.

use jiff::Timestamp;
use serde::Serialize;

use crate::units::{Span, Time};

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Timing {
    pub end: Time,
    /// When measurement begins. Earlier time is simulated but not measured.
    pub measure_from: Time,
    pub calendar: Calendar,
    /// Whether the calendar came from the user or a trace, so that its dates mean something to a reader.
    pub has_real_dates: bool,
}

impl Timing {
    /// The length of the part of a run that is measured.
    pub fn measured(&self) -> Span {
        self.end - self.measure_from
    }
}

/// Ties simulated time to the calendar.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Calendar {
    pub start: Timestamp,
    /// Whether schedules and scripts see the time stand still at t = 0, as in the trial runs that find the initial count.
    #[serde(skip)]
    pub is_stopped: bool,
}

impl Calendar {
    /// The time that schedules and scripts see.
    pub fn clock(self, now: Time) -> Time {
        if self.is_stopped { Time::ZERO } else { now }
    }

    pub fn timestamp(self, time: Time) -> Timestamp {
        let nanos = self.start.as_nanosecond() + i128::from(time.since_start().nanos());
        Timestamp::from_nanosecond(nanos).unwrap_or(Timestamp::MAX)
    }

    /// The simulated time of a calendar instant, clamped to the range that a run can reach.
    pub fn time(self, timestamp: Timestamp) -> Time {
        let max_nanos = i128::from(Span::LONGEST.nanos()) * 2;
        let nanos = (timestamp.as_nanosecond() - self.start.as_nanosecond()).clamp(-max_nanos, max_nanos);
        Time::ZERO + Span::of_nanos(nanos as i64)
    }
}

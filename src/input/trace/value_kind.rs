//! The kinds of value that a trace may hold, and the units that imply them.

/// What one value of a trace measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueKind {
    PerSecond,
    PerMinute,
    /// The number of requests in one step.
    PerBucket,
    /// A cumulative count, which may be reset.
    Counter,
    /// A request log: each row is one request.
    OnePerRow,
}

impl ValueKind {
    pub const NAMED: [(&str, Self); 5] = [
        ("per-second", Self::PerSecond),
        ("per-minute", Self::PerMinute),
        ("per-bucket", Self::PerBucket),
        ("counter", Self::Counter),
        ("one-per-row", Self::OnePerRow),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Whether a value covers a whole step, as opposed to being the rate at its timestamp.
    pub fn is_count(self) -> bool {
        !matches!(self, Self::PerSecond | Self::PerMinute)
    }

    /// What to divide a value by, for a rate per second. `bucket_seconds` is the time that a count covers.
    pub fn seconds_in_a_value(self, bucket_seconds: f64) -> f64 {
        match self {
            Self::PerSecond => 1.0,
            Self::PerMinute => 60.0,
            Self::PerBucket | Self::Counter | Self::OnePerRow => bucket_seconds,
        }
    }
}

/// The kind of rate for the unit of time after `per` or `/`.
pub(super) fn rate_per(unit: &str) -> Option<ValueKind> {
    match unit {
        "s" | "sec" | "second" | "sekunde" | "seconde" => Some(ValueKind::PerSecond),
        "m" | "min" | "minute" => Some(ValueKind::PerMinute),
        _ => None,
    }
}

/// The kind of rate that a word such as `rps` stands for.
pub(super) fn rate_abbreviation(word: &str) -> Option<ValueKind> {
    match word {
        "rps" | "qps" | "tps" | "reqps" | "cps" | "wps" | "iops" | "eps" | "mps" => Some(ValueKind::PerSecond),
        "rpm" | "qpm" | "reqpm" | "opm" | "cpm" | "wpm" | "epm" | "mpm" => Some(ValueKind::PerMinute),
        _ => None,
    }
}

/// How much a counter grew between two readings. After a reset, the new value is the increase.
pub(super) fn counter_increase(before: f64, after: f64) -> f64 {
    if after < before { after } else { after - before }
}

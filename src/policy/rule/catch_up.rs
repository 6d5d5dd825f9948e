//! A rule that sizes a queue workload from its input rate, backlog and capacity per worker. Unlike utilisation, these
//! stay meaningful while the workers are paused.

use super::reader::{SignalReader, SignalValue};
use crate::policy::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::{Span, round_for_log, round_up};

#[derive(Clone)]
pub(crate) struct CatchUp {
    pub rate: SignalReader,
    pub capacity: SignalReader,
    /// The utilisation that the input alone should cause. The spare capacity is for catching up.
    pub target: f64,
    /// A backlog should be gone within this long.
    pub within: Span,
    /// The pause that a change is expected to cost.
    pub pause: Span,
    pub tolerance: f64,
    pub last: Option<Inputs>,
}

#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    rate: f64,
    backlog: f64,
    capacity: f64,
}

/// `None` in a gap of the metrics, where the reading of zero would make a job that is behind scale in.
fn reported_backlog(seen: &Observation<'_>) -> Option<f64> {
    seen.reported(Signal::Backlog).map(|reading| reading.value)
}

impl CatchUp {
    pub const SIGNALS: [Signal; 3] = [Signal::Rate, Signal::Backlog, Signal::Capacity];
    /// A backlog of more than this much input means that the workers are behind, and is not random variation.
    const BEHIND_THRESHOLD: Span = Span::of_seconds(10);

    #[inline(never)]
    pub fn recommend(&mut self, seen: &Observation<'_>) -> Option<u32> {
        let capacity = match self.capacity.read(seen) {
            SignalValue::Value(capacity) if capacity > 0.0 => Some(capacity),
            // A paused job reports no capacity, so use the last known value.
            _ => self.last.map(|last| last.capacity),
        };
        let (SignalValue::Value(rate), Some(backlog)) = (self.rate.read(seen), reported_backlog(seen)) else {
            return Some(seen.desired);
        };
        let Some(capacity) = capacity else { return (rate + backlog > 0.0).then_some(seen.desired.max(1)) };
        let inputs = *self.last.insert(Inputs { rate, backlog, capacity });
        Some(self.outside_tolerance(inputs, seen.desired).unwrap_or(seen.desired))
    }

    pub fn explain(&self, seen: &Observation<'_>) -> String {
        let Some(inputs) = self.last else { return "no worker has shown its capacity yet".into() };
        if self.rate.value().and(reported_backlog(seen)).is_none() {
            return "the rate or the backlog is missing, so the count holds".into();
        }
        let verdict = self.outside_tolerance(inputs, seen.desired).map(|workers| format!("asks for {workers}"));
        format!(
            "rate {} and backlog {} at {} a worker {}",
            round_for_log(inputs.rate),
            round_for_log(inputs.backlog),
            round_for_log(inputs.capacity),
            verdict.as_deref().unwrap_or("is within tolerance")
        )
    }

    /// The number of workers to change to. `None` if the current count should be kept.
    fn outside_tolerance(&self, Inputs { rate, backlog, capacity }: Inputs, current: u32) -> Option<u32> {
        let workers = |backlog: f64| (rate / self.target).max(rate + backlog / self.within.seconds()) / capacity;
        // Keeping the count causes no pause, so only a change is sized for one.
        let (needed_now, needed_after_pause) = (workers(backlog), workers(backlog + rate * self.pause.seconds()));
        let (current, band) = (f64::from(current), self.tolerance + 1e-9);
        // Scaling in while behind would add a pause to the backlog that the job is trying to clear.
        let behind = backlog > current.max(rate * Self::BEHIND_THRESHOLD.seconds());
        (needed_now > current * (1.0 + band) || (needed_after_pause < current * (1.0 - band) && !behind))
            .then(|| round_up(needed_after_pause))
    }
}

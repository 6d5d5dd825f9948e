//! Converts a series of samples to rates, filling gaps and handling counter resets.

use super::micros::{Micros, seconds, span};
use super::number::{Decimal, ParsedNumber};
use super::options::{Gaps, MAX_VALUES, Options, too_many_values};
use super::samples::Sample;
use super::step_function::StepFunction;
use super::value_kind::{ValueKind, counter_increase};
use crate::error::Result;

/// Converts series to step functions, and counts the missing values and counter resets in all of them.
pub(super) struct RateBuilder<'a> {
    options: &'a Options,
    values: ValueKind,
    decimal: Decimal,
    step: Micros,
    pub missing: u64,
    pub resets: usize,
    /// The number of steps so far, filled gaps included, which [`MAX_VALUES`] limits.
    step_count: usize,
    pub longest_gap: Micros,
}

impl<'a> RateBuilder<'a> {
    pub fn new(options: &'a Options, values: ValueKind, decimal: Decimal, step: Micros) -> Self {
        Self { options, values, decimal, step, missing: 0, resets: 0, step_count: 0, longest_gap: 0 }
    }

    /// The rates of one series, which must be in order of time. `None` if it has too few values to give a rate.
    pub fn step_function(&mut self, mut series: Vec<Sample>) -> Result<Option<StepFunction>> {
        if self.options.gaps == Gaps::Zero && self.values != ValueKind::Counter {
            for sample in series.iter_mut().filter(|sample| !sample.number.is_known()) {
                (sample.number, self.missing) = (ParsedNumber::exactly(0.0), self.missing + 1);
            }
        }
        series.retain(|sample| sample.number.is_known());
        let Some(last) = series.last() else { return Ok(None) };
        self.refuse_longer_buckets(&series)?;
        let mut steps = Vec::with_capacity(series.len());
        for pair in series.windows(2) {
            self.fill_between(&pair[0], &pair[1], &mut steps)?;
        }
        if self.values != ValueKind::Counter {
            steps.push((last.at, self.rate(last, self.step)));
            return Ok(Some(StepFunction { steps, end: last.at + self.step }));
        }
        self.count_resets(&series, &steps)?;
        Ok((!steps.is_empty()).then_some(StepFunction { steps, end: last.at }))
    }

    /// Refuses a run of equal gaps, which means that the buckets became longer. Filling those gaps would multiply the
    /// counts.
    fn refuse_longer_buckets(&self, series: &[Sample]) -> Result<()> {
        let spacing = |pair: &[Sample]| pair[1].at - pair[0].at;
        let is_longer =
            |rows: &&[Sample]| spacing(rows) >= 2 * self.step && rows.windows(2).all(|it| spacing(it) == spacing(rows));
        let is_filled =
            self.values == ValueKind::PerBucket && matches!(self.options.gaps, Gaps::Interpolate | Gaps::Hold);
        let Some(rows) = series.windows(7).find(is_longer).filter(|_| is_filled) else { return Ok(()) };
        let cause =
            format!("from this row on there is one every {}, but a bucket is {}", span(spacing(rows)), span(self.step));
        let remedy = "export with one bucket length; or, if nothing came in between, write `gaps = \"zero\"`";
        Err(self.options.error_at(rows[0].offset, cause).remedy(remedy))
    }

    /// Counts a counter's resets, and refuses decreases that cannot be resets. `steps` has one entry for each pair of
    /// consecutive samples.
    fn count_resets(&mut self, series: &[Sample], steps: &[(Micros, f64)]) -> Result<()> {
        let rates = series
            .windows(2)
            .zip(steps)
            .map(|(pair, &(_, rate))| (pair[1].offset, rate, self.value(&pair[1]) < self.value(&pair[0])));
        let (falls, rises) = (rates.clone().filter(|it| it.2), rates.filter(|it| !it.2));
        if let Some((offset, ..)) = falls.clone().nth(2 + series.len() / 10) {
            let cause = "the value falls too often to be a counter that is reset now and then";
            return Err(self.options.error_at(offset, cause).remedy("check `values`"));
        }
        let peak = rises.map(|(_, rate, _)| rate).fold(0.0, f64::max);
        if let Some((offset, ..)) = falls.clone().find(|&(_, rate, _)| peak > 0.0 && rate > 5.0 * peak) {
            let cause = "the counter falls at this row, but stays too high to have been reset";
            return Err(self.options.error_at(offset, cause).remedy(
                "a sum of counters falls like this when one of the counters disappears. Export `sum(rate(...))`, or \
                 each counter on its own",
            ));
        }
        self.resets += falls.count();
        Ok(())
    }

    fn value(&self, sample: &Sample) -> f64 {
        sample.number.with_decimal(self.decimal)
    }

    /// A sample's value in requests per second. `duration` is the length of the bucket, if the value is a count.
    fn rate(&self, sample: &Sample, duration: Micros) -> f64 {
        self.value(sample) / self.values.seconds_in_a_value(seconds(self.options.window.unwrap_or(duration)))
    }

    /// Adds the steps from one sample up to the next.
    fn fill_between(&mut self, from: &Sample, to: &Sample, steps: &mut Vec<(Micros, f64)>) -> Result<()> {
        let spacing = to.at - from.at;
        let parts = ((spacing + (self.step - 1) / 2) / self.step).max(1);
        if parts > 1 {
            if self.options.gaps == Gaps::Refuse {
                let cause = format!("{} is missing before this row", span(spacing - self.step));
                return Err(self.options.error_at(to.offset, cause).remedy("fill the gap, or change `gaps`"));
            }
            self.missing += parts as u64 - 1;
            self.longest_gap = self.longest_gap.max(spacing - self.step);
        }
        self.step_count = self.step_count.saturating_add(parts as usize);
        if self.step_count > MAX_VALUES {
            return Err(too_many_values(self.options));
        }
        if self.values == ValueKind::Counter {
            steps.push((from.at, counter_increase(self.value(from), self.value(to)) / seconds(spacing)));
            return Ok(());
        }
        if self.values == ValueKind::PerBucket && spacing < self.step / 2 {
            let cause =
                format!("this row comes {} after the one before, but a bucket is {}", span(spacing), span(self.step));
            return Err(self.options.error_at(to.offset, cause).remedy("export with one bucket length, or set `step`"));
        }
        let (first, next) = (self.rate(from, spacing / parts), self.rate(to, self.step));
        steps.extend((0..parts).map(|part| {
            let rate = match self.options.gaps {
                Gaps::Zero if part > 0 => 0.0,
                Gaps::Interpolate => first + (next - first) * part as f64 / parts as f64,
                _ => first,
            };
            (from.at + spacing / parts * part, rate)
        }));
        Ok(())
    }
}

//! Downsamples a long trace while it is being read: drops those outside `from` and `until`, and merges
//! those within one `step`.

use std::ops::Range;

use super::clock::TimeFormat;
use super::micros::{Micros, seconds};
use super::options::{Gaps, MAX_VALUES, Options, too_many_values};
use super::samples::{Sample, Samples, Thinned, median_spacing};
use super::value_kind::ValueKind;
use crate::error::Result;

/// How much is kept on each side of a slice, from which a gap or a window at its edge is filled.
const MARGIN: Micros = 3_600_000_000;

impl Samples {
    pub fn count(&self) -> usize {
        self.columns.iter().map(|(_, samples)| samples.len()).sum()
    }

    /// Thins samples that have reached the limit, and fails if that frees too little.
    pub fn make_room(&mut self, options: &Options) -> Result<()> {
        if self.has_real_times() {
            self.thin(options, false)?;
        }
        if self.count() > MAX_VALUES / 10 * 9 { Err(too_many_values(options)) } else { Ok(()) }
    }

    /// `is_whole` is whether every row of the file has been read.
    pub fn thin(&mut self, options: &Options, is_whole: bool) -> Result<()> {
        let latest_read = self.columns[0].1.last().map(|sample| sample.at);
        let extent = self.note_extent(self.first_and_last());
        let dated = self.time_format.is_some_and(TimeFormat::is_dated);
        let mut keep = options.bounds(extent.start, Micros::MIN..Micros::MAX, dated)?;
        // In a file that runs backwards, the rows still to come move a `from` that counts from the earliest.
        if !is_whole && options.is_from_relative() && latest_read == Some(extent.start) {
            keep.start = Micros::MIN;
        }
        let keep = keep.start.saturating_sub(MARGIN)..keep.end.saturating_add(MARGIN);
        for column in 0..self.columns.len() {
            let mut samples = std::mem::take(&mut self.columns[column].1);
            samples.retain(|sample| keep.contains(&sample.at));
            if options.step.is_some() {
                let mut all = self.split_series(samples, options)?;
                self.merge(&mut all, options);
                samples = all.concat();
            }
            self.columns[column].1 = samples;
        }
        Ok(())
    }

    fn first_and_last(&self) -> Vec<Micros> {
        let times = self.columns[0].1.iter().map(|sample| sample.at);
        times.clone().min().into_iter().chain(times.max()).collect()
    }

    fn has_real_times(&self) -> bool {
        !matches!(self.time_format, None | Some(TimeFormat::Elapsed(None)))
    }

    /// Widens the extent of the whole file to some times, and returns it.
    pub fn note_extent(&mut self, times: impl IntoIterator<Item = Micros>) -> Range<Micros> {
        let thinned = self.thinned.get_or_insert(Thinned { first: Micros::MAX, last: Micros::MIN, spacing: None });
        times.into_iter().for_each(|at| (thinned.first, thinned.last) = (thinned.first.min(at), thinned.last.max(at)));
        thinned.first..thinned.last
    }

    /// Adds up the samples of each series that lie in one `step`, if the rows are much closer than that.
    pub fn merge(&mut self, all: &mut [Vec<Sample>], options: &Options) -> Option<Buckets> {
        let step = options.step.filter(|_| self.has_real_times() && !options.reads_all_columns)?;
        let spacing = self.thinned.and_then(|it| it.spacing).or_else(|| median_spacing(all));
        let spacing = spacing.filter(|spacing| step > spacing + spacing / 2)?;
        let first = self.note_extent(all.iter().flatten().map(|sample| sample.at)).start;
        self.thinned.as_mut()?.spacing = Some(spacing);
        let dated = self.time_format.is_some_and(TimeFormat::is_dated);
        let slice = options.bounds(first, Micros::MIN..Micros::MAX, dated).unwrap_or(Micros::MIN..Micros::MAX);
        let buckets = Buckets { step, spacing, cuts: [slice.start, slice.end] };
        for series in all {
            series.retain(|sample| sample.number.is_known());
            if options.values.or(self.hint) == Some(ValueKind::Counter) {
                buckets.thin_counter(series)
            } else {
                buckets.add_up(series)
            }
        }
        Some(buckets)
    }
}

/// The times within which rows are merged: multiples of the step, which are also cut at `from` and `until`.
#[derive(Clone, Copy)]
pub(super) struct Buckets {
    step: Micros,
    /// The time between the rows of the file.
    pub spacing: Micros,
    cuts: [Micros; 2],
}

impl Buckets {
    fn around(self, at: Micros) -> Range<Micros> {
        let start = at.div_euclid(self.step) * self.step;
        let narrowed = |it: Range<Micros>, cut: Micros| {
            if cut <= at { it.start.max(cut)..it.end } else { it.start..it.end.min(cut) }
        };
        self.cuts.into_iter().fold(start..start + self.step, narrowed)
    }

    fn add_up(self, series: &mut Vec<Sample>) {
        series.dedup_by(|later, first| {
            let is_same_bucket = later.at < self.around(first.at).end;
            if is_same_bucket {
                (first.number, first.rows) = (first.number.plus(later.number), first.rows + later.rows);
            }
            is_same_bucket
        });
    }

    /// Keeps the first sample of each bucket, the last of all, and the two around each reset.
    fn thin_counter(self, series: &mut Vec<Sample>) {
        let falls = |pair: &[Sample]| pair[1].number.likeliest() < pair[0].number.likeliest();
        let is_needed = |three: &&[Sample]| three[1].at >= self.around(three[0].at).end || three.windows(2).any(falls);
        let inner = series.windows(3).filter(is_needed).map(|three| three[1]);
        *series = series
            .first()
            .copied()
            .into_iter()
            .chain(inner)
            .chain(series.iter().skip(1).next_back().copied())
            .collect();
    }

    /// Turns the sums of a series into requests per second. Returns when the series ends, and how many rows its buckets lack.
    pub fn to_rates(self, series: &mut [Sample], values: ValueKind, options: &Options) -> Option<(Micros, u64)> {
        let seconds_in_a_value = values.seconds_in_a_value(seconds(options.window.unwrap_or(self.spacing)));
        // A pod's series begins and ends within a bucket, and must not count for the whole of it.
        let (start, last, mut missing) = (series.first()?.at, series.last()?, 0);
        let end = last.at + Micros::from(last.rows) * self.spacing;
        for sample in series {
            let bucket = self.around(sample.at);
            sample.at = bucket.start.max(start);
            let possible_rows = (bucket.end.min(end) - sample.at) as f64 / self.spacing as f64;
            missing += (possible_rows as u64).saturating_sub(sample.rows.into());
            let rows = if options.gaps == Gaps::Zero { possible_rows } else { f64::from(sample.rows) };
            sample.number = sample.number.times(1.0 / rows / seconds_in_a_value);
        }
        Some((end, missing))
    }
}

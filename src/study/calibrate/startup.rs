//! Estimates the extra CPU that a new replica uses, from what the line through the settled rows leaves unexplained.

use std::ops::Range;

use super::figure::{Figure, Figures};
use super::fit::{Fit, SAMPLES, Source, log_between, medians, random_stream};
use super::line::Line;
use super::row_states::{RowStates, State};
use crate::history::role::Role;
use crate::history::{History, held};
use crate::statistics::{mean, quantile};
use crate::units::Span;

/// How long monitoring takes to report a new replica's CPU, since a rate needs two samples.
pub(super) const FIRST_SAMPLE: Span = Span::of_seconds(30);

/// Plausible values of the extra cores and of how long they last.
pub(super) struct Startup {
    samples: Vec<Figures>,
    /// The seconds for which the first replicas went on using the extra cores. Zero if they were old.
    left_at_first_row: f64,
}

/// One duration, with the sums of its least-squares fit in each block of rows.
struct Hypothesis {
    seconds: f64,
    /// Young replicas times unexplained cores, and young replicas squared.
    sums: Vec<[f64; 2]>,
}

impl Startup {
    /// `None` unless new replicas clearly use more than old ones. `cores` is the CPU in all at each row.
    pub fn of(history: &History, states: &RowStates, cores: &[f64], line: Line, seed: u64) -> Option<Self> {
        const DURATIONS: u32 = 40;
        let (replicas, served) = (history.averaged(history.existing().1), history.served());
        let creates = creates(history);
        // A mean over the replicas that report says nothing of one that does not report yet.
        let unreported = young_replicas(history, &creates, 0.0..FIRST_SAMPLE.seconds() / 2.0);
        let is_usable = |row: usize| {
            states.by_row[row] != State::Excluded && (history.get(Role::CpuCores).is_some() || unreported[row] == 0.0)
        };
        let unexplained = |row: usize| cores[row] - line.idle * replicas[row] - line.slope * served[row];
        let blocks = history.blocks(history.window * 2, 64);
        let hypothesis = |ages: Range<f64>| {
            let young = young_replicas(history, &creates, ages.clone());
            let sums = |rows: &Range<usize>| {
                let terms = rows
                    .clone()
                    .filter(|&row| is_usable(row))
                    .map(|row| [young[row] * unexplained(row), young[row].powi(2)]);
                terms
                    .filter(|term| term[0].is_finite())
                    .fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]])
            };
            Hypothesis { seconds: ages.end, sums: blocks.iter().map(sums).collect() }
        };
        let durations = (0..=DURATIONS).map(|step| log_between(20.0, 600.0, f64::from(step) / f64::from(DURATIONS)));
        let ages = durations.flat_map(|until| [0.0..until, FIRST_SAMPLE.seconds()..until]);
        let hypotheses = Vec::from_iter(ages.filter(|ages| ages.end >= 2.0 * ages.start).map(hypothesis));

        let mut random = random_stream(seed, Figure::StartupCpu);
        let sample = |_| {
            let weights = Vec::from_iter(blocks.iter().map(|_| random.exponential()));
            let (extra, seconds) = best_fit(&hypotheses, &weights)?;
            // A create is known only to a step, and so is the end of its extra use. Their product is known better.
            let stretch = libm::exp(random.normal() * (0.03 + history.step.seconds() / seconds / 5.0).min(0.5));
            let extra = extra * (1.0 + 0.04 * random.normal()) / stretch.sqrt();
            Some(Figures::from([(Figure::StartupCpu, extra), (Figure::StartupTime, seconds * stretch)]))
        };
        let samples = (0..SAMPLES).map(sample).collect::<Option<Vec<_>>>()?;
        let usual_cores =
            mean(cores.iter().zip(&replicas).map(|(cores, count)| cores / count).filter(|it| it.is_finite()))?;
        let least = quantile(samples.iter().map(|sample| sample[&Figure::StartupCpu]), 0.02)?;
        let samples = Vec::from_iter(
            samples.into_iter().filter(|it| it[&Figure::StartupCpu] > 0.0 && least > 0.15 * usual_cores),
        );
        let extra = quantile(samples.iter().map(|sample| sample[&Figure::StartupCpu]), 0.5)?;
        let first_rows =
            (0..history.rows()).map(|row| unexplained(row) / replicas[row] / extra).take_while(|&share| share > 0.2);
        let left_at_first_row = first_rows.map(|share| share.min(1.0) * history.step.seconds()).sum();
        Some(Self { samples, left_at_first_row })
    }

    /// The age by which a replica has surely finished starting.
    pub fn longest(&self) -> Span {
        Span::nearest(quantile(self.samples.iter().map(|sample| sample[&Figure::StartupTime]), 0.95).unwrap_or(0.0))
    }

    pub fn add_to(mut self, fit: &mut Fit) {
        for sample in self.samples.iter_mut().filter(|_| self.left_at_first_row >= FIRST_SAMPLE.seconds()) {
            sample.insert(Figure::Age, (sample[&Figure::StartupTime] - self.left_at_first_row).max(1.0));
        }
        fit.add(&medians(&self.samples), &self.samples, |_| Source::Fitted);
    }
}

/// Adds the cold start to a start-up time that was measured from a replica's readiness.
pub(super) fn date_from_creation(fit: &mut Fit) {
    let cold_start = fit.0[&Figure::ColdStart].clone();
    for figure in [Figure::StartupTime, Figure::Age] {
        let Some(time) = fit.0.get_mut(&figure).filter(|time| time.source == Source::Fitted) else { continue };
        let added = [cold_start.value].into_iter().chain(cold_start.range).chain(cold_start.draws.iter().copied());
        let values = [&mut time.value].into_iter().chain(&mut time.range).chain(&mut time.draws);
        values.zip(added).for_each(|(value, added)| *value += added.round());
    }
}

/// The cores in all that the fitted start-up CPU uses at each row.
pub(super) fn startup_cores(history: &History, fit: &Fit) -> Vec<f64> {
    let [extra, seconds] = [Figure::StartupCpu, Figure::StartupTime].map(|figure| fit.value(figure).unwrap_or(0.0));
    young_replicas(history, &creates(history), 0.0..seconds).into_iter().map(|young| extra * young).collect()
}

/// The extra cores and their duration that explain most, with the given weight on each block.
fn best_fit(hypotheses: &[Hypothesis], weights: &[f64]) -> Option<(f64, f64)> {
    let fitted = |hypothesis: &Hypothesis| {
        let total =
            |term: usize| hypothesis.sums.iter().zip(weights).map(|(sums, weight)| weight * sums[term]).sum::<f64>();
        (total(1) > 0.0).then(|| (total(0).powi(2) / total(1), total(0) / total(1), hypothesis.seconds))
    };
    hypotheses.iter().filter_map(fitted).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, extra, seconds)| (extra, seconds))
}

/// The rows at which the count of existing replicas rose, and by how many.
fn creates(history: &History) -> Vec<(usize, f64)> {
    let counts = held(history.existing().1);
    (1..counts.len()).map(|row| (row, counts[row] - counts[row - 1])).filter(|&(_, added)| added > 0.0).collect()
}

/// For each row, the mean number of replicas in its window whose age in seconds was within `ages`.
fn young_replicas(history: &History, creates: &[(usize, f64)], ages: Range<f64>) -> Vec<f64> {
    let (step, window) = (history.step.seconds(), history.window.seconds());
    let mut young = vec![0.0; history.rows()];
    for &(first_row, added) in creates {
        let rows = young[first_row..].iter_mut().take(((ages.end + window) / step) as usize + 1);
        for (steps_since, young) in rows.enumerate() {
            // A create was half a step before the row that first shows it, on average.
            let age = (steps_since as f64 + 0.5) * step;
            *young += added * (age.min(ages.end) - (age - window).max(ages.start)).max(0.0) / window;
        }
    }
    young
}

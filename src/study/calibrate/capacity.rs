//! Fits what a replica can serve: its capacity, and its service time and queue or a stream job's pause.
//!
//! The history's load and ready replicas are replayed, and the figures are those under which the errors, the latency and
//! the backlog come out as they really did.

use rayon::prelude::*;

use super::figure::{Figure, Figures};
use super::fit::{Fit, Source, log_between, medians, random_stream};
use super::misfit::{LatencyScale, Misfit};
use super::model::Model;
use super::open_loop::Episode;
use super::row_states::RowStates;
use super::severity;
use super::{pauses, sampler, saturation, service_time, throughput};
use crate::error::Result;
use crate::history::role::Role;
use crate::history::{History, held};
use crate::scenario::metrics::Signal;
use crate::setup::Setup;
use crate::statistics::{central_range, quantile};
use crate::study::backtest::playback::Playback;

/// How far above its lower bound the capacity of a service that was never overloaded is taken to reach.
pub(crate) const UNSEEN_HEADROOM: f64 = 4.0;

/// The ranges that the figures are sought in.
struct Prior {
    capacity: [f64; 2],
    /// The most that the CPU of busy workers could serve, if the history shows that.
    most_by_cpu: Option<f64>,
    given_capacity: Option<f64>,
    /// The latency of the quiet rows, if the history has one that a request's time can be read from.
    quiet_seconds: Option<f64>,
    given_seconds: Option<f64>,
    keeps_backlog: bool,
    pauses: bool,
    /// Requests wait much longer behind a random balancer, which would otherwise pass for a lower capacity.
    shows_balancer: bool,
}

pub(super) fn fit(model: &dyn Model, playback: &Playback, states: &RowStates, seed: u64, fit: &mut Fit) -> Result<()> {
    const ROUNDS: usize = 16;
    /// The relative errors from what the replay cannot show, such as a balancer that is not quite even, or just when a pause began.
    const MODEL_ERRORS: [(Figure, f64); 2] = [(Figure::Capacity, 0.02), (Figure::Pause, 0.1)];
    let (history, setup) = (&playback.history, model.setup(&fit.values())?.value);
    let prior = Prior::of(history, states, &setup, fit, model.may_pause());
    let working = if prior.pauses { history.widths() } else { held(history.serving().1) };
    let (episodes, is_overloaded) = (Episode::choose(playback, states, &working), states.has_overload());
    let (misfit, cv) =
        (Misfit::new(&episodes, states, prior.keeps_backlog), fit.value(Figure::ServiceCv).unwrap_or(1.0));
    let per_mean = severity::latency(history).map_or(1.0, |(role, _)| service_time::per_mean(role, cv));
    let loss = |point: &[f64]| -> Result<f64> {
        let mut figures = fit.values_with(&prior.at(point));
        // A bound must hold for the most regular service times too, under which requests wait least.
        figures.extend(
            fit.0.get(&Figure::ServiceCv).filter(|_| !is_overloaded).map(|cv| (Figure::ServiceCv, cv.range[0])),
        );
        let setup = model.setup(&figures)?.value;
        let simulated_seconds = setup.scenario().primary().workload.service_seconds();
        let service_seconds = figures.get(&Figure::ServiceTime).copied().unwrap_or(simulated_seconds);
        let scale = LatencyScale { service_seconds, simulated_seconds, per_mean };
        episodes.iter().map(|episode| Ok(misfit.of(episode, &episode.replay(&setup)?, scale))).sum()
    };
    let mut random = random_stream(seed, Figure::Capacity);
    let points = sampler::sample(3 + usize::from(prior.shows_balancer), ROUNDS, &mut random, |point| {
        loss(point).unwrap_or(f64::INFINITY)
    });
    let mut samples = Vec::from_iter(points.iter().map(|point| prior.at(point)));
    let mut best = likeliest(&samples);
    // The backlog may ask for less capacity than the workers have plainly had, since an estimate of it is often too high.
    let most_by_cpu = prior.most_by_cpu.filter(|&most| best[&Figure::Capacity] < (1.04 * prior.capacity[0]).min(most));
    if let Some(most) = most_by_cpu {
        let between = |position: f64| log_between(prior.capacity[0], most, position);
        samples.iter_mut().for_each(|sample| _ = sample.insert(Figure::Capacity, between(random.uniform())));
        best.insert(Figure::Capacity, between(0.5));
    } else if is_overloaded {
        for (figure, error) in MODEL_ERRORS {
            let values = samples.iter_mut().filter_map(|sample| sample.get_mut(&figure));
            values.for_each(|value| *value *= libm::exp(error * random.normal()));
        }
        prefer_whole_slots(&mut best, &samples, fit);
    } else {
        let bound = quantile(samples.iter().map(|sample| sample[&Figure::Capacity]), 0.02).unwrap_or(prior.capacity[0]);
        let highest = prior.capacity[1].clamp(bound, UNSEEN_HEADROOM * bound);
        let with_capacity = |sample: &Figures, capacity: f64, position: f64| {
            let mut figures = sample.clone();
            figures.extend(prior.completed(
                capacity,
                prior.quiet_seconds.map(|_| sample[&Figure::ServiceTime]),
                sample.get(&Figure::Pause).copied(),
                position,
            ));
            figures
        };
        best = with_capacity(&best, bound, 0.5);
        samples = samples
            .iter()
            .map(|it| with_capacity(it, log_between(0.95 * bound, highest, random.uniform()), random.uniform()))
            .collect();
    }
    // A short queue may fail requests at a load at which the history shows that none failed.
    let must_serve_all = !is_overloaded && history.errors().is_some();
    let check = |sample: Figures| {
        let setup = model.setup(&fit.values_with(&sample)).ok()?.value;
        Some((sample, !must_serve_all || serves_all(&episodes, &setup)))
    };
    let valid: Vec<(Figures, bool)> = samples.into_par_iter().filter_map(check).collect();
    // If hardly any sample is possible, the replay fails for another reason, such as a count that changed between rows.
    let keeps_all = 4 * valid.iter().filter(|(_, is_possible)| *is_possible).count() < valid.len();
    let kept = valid.into_iter().filter(|(_, is_possible)| *is_possible || keeps_all);
    let mut samples = Vec::from_iter(kept.map(|(sample, _)| sample));
    samples.push(best.clone());
    let balancers = Vec::from_iter(samples.iter().filter_map(|sample| sample.get(&Figure::RandomBalancer).copied()));
    let is_balancer_open = central_range(&balancers).is_some_and(|[low, high]| low < high);
    let shows_queue = is_overloaded && history.errors().is_some() && prior.quiet_seconds.is_some();
    fit.add(&best, &samples, |figure| match figure {
        Figure::Capacity if !is_overloaded => Source::Bound,
        Figure::ServiceTime if prior.quiet_seconds.is_none() => Source::Default,
        Figure::Queue if !shows_queue => Source::Default,
        Figure::Pause if history.get(Role::Backlog).is_none() || pauses::rescales(history).is_empty() => {
            Source::Default
        }
        Figure::RandomBalancer if is_balancer_open => Source::Default,
        _ => Source::Fitted,
    });
    Ok(())
}

/// The medians of the samples that have the likelier balancer.
fn likeliest(samples: &[Figures]) -> Figures {
    let balancer = medians(samples).get(&Figure::RandomBalancer).map(|share| share.round());
    medians(&Vec::from_iter(samples.iter().filter(|it| it.get(&Figure::RandomBalancer).copied() == balancer).cloned()))
}

/// Moves the capacity to a whole number of requests at once, if one is within its range. A pool of workers has such a
/// capacity, and only then does the model keep both the capacity and the service time.
fn prefer_whole_slots(best: &mut Figures, samples: &[Figures], fit: &Fit) {
    let Some(&seconds) = fit.values_with(best).get(&Figure::ServiceTime) else { return };
    let whole = (best[&Figure::Capacity] * seconds).round().max(1.0) / seconds;
    let range = central_range(&Vec::from_iter(samples.iter().map(|sample| sample[&Figure::Capacity])));
    if range.is_some_and(|[low, high]| (low..=high).contains(&whole)) {
        best.insert(Figure::Capacity, whole);
    }
}

impl Prior {
    fn of(history: &History, states: &RowStates, setup: &Setup, fit: &Fit, may_pause: bool) -> Self {
        let (workload, signals) = (&setup.scenario().primary().workload, setup.policy().signals(setup.scenario()));
        let keeps_backlog = workload.as_queue().is_some();
        let [most_served, low] = throughput::most_and_least(history, states, fit, keeps_backlog);
        let by_busy_cpu = saturation::rates_by_cpu(history, states, fit).filter(|_| keeps_backlog);
        let low = low.max(by_busy_cpu.map_or(0.0, |[least, _]| 0.95 * least));
        let by_cpu =
            if fit.is_known(Figure::CpuPerRequest) { 1.05 * workload.cpu.max_rate(false) } else { f64::INFINITY };
        let pauses = workload.state().is_some() || (may_pause && pauses::are_shown(history, states));
        // The latency of a stream job is that of its whole pipeline, and not the time for which a worker holds an item.
        let quiet_seconds = service_time::quiet_latency(history, states, fit.value(Figure::ServiceCv).unwrap_or(1.0))
            .filter(|seconds| !pauses && seconds * most_served < 1000.0);
        let reads_backlog = [Signal::Backlog, Signal::Lag].iter().any(|signal| signals.contains(signal));
        // The measured rate is more reliable than a replay, which starts from an empty queue and misses changes of the count between rows.
        let measured = throughput::while_backlogged(history, states, reads_backlog).filter(|_| !pauses);
        let ran_flat_out = measured.is_none() && saturation::ran_flat_out(history, states);
        Self {
            capacity: measured.unwrap_or([low, by_cpu.clamp(1.1 * low, 8.0 * low)]),
            most_by_cpu: by_busy_cpu.map(|[_, most]| most).filter(|_| ran_flat_out),
            given_capacity: fit.given(Figure::Capacity),
            quiet_seconds,
            given_seconds: fit.given(Figure::ServiceTime),
            keeps_backlog,
            pauses,
            shows_balancer: !keeps_backlog && quiet_seconds.is_some() && fit.given(Figure::RandomBalancer).is_none(),
        }
    }

    /// The figures at a point of the unit cube.
    fn at(&self, point: &[f64]) -> Figures {
        let capacity = self.given_capacity.unwrap_or(log_between(self.capacity[0], self.capacity[1], point[0]));
        let seconds = match self.quiet_seconds {
            Some(quiet) if self.keeps_backlog => quiet * log_between(0.9, 1.1, point[1]),
            Some(quiet) => quiet * log_between(0.4, 1.1, point[1]),
            None => self.assumed_seconds(capacity, point[1]),
        };
        let mut figures = self.completed(capacity, Some(seconds), Some(log_between(1.0, 400.0, point[2])), point[2]);
        figures.extend(point.get(3).map(|&at| (Figure::RandomBalancer, f64::from(at > 0.65))));
        figures
    }

    /// The figures that apply to this kind of workload. `position`, from 0 to 1, chooses those that are not given.
    fn completed(&self, capacity: f64, seconds: Option<f64>, pause: Option<f64>, position: f64) -> Figures {
        let capacity = self.given_capacity.unwrap_or(capacity);
        let seconds = self.given_seconds.or(seconds).unwrap_or(self.assumed_seconds(capacity, position));
        let places = queue_places((capacity * seconds).round().max(1.0), position);
        let own = match (self.keeps_backlog, self.pauses) {
            (false, _) => vec![(Figure::ServiceTime, seconds), (Figure::Queue, places)],
            (true, false) => vec![(Figure::ServiceTime, seconds)],
            (true, true) => Vec::from_iter(pause.map(|pause| (Figure::Pause, pause))),
        };
        own.into_iter().chain([(Figure::Capacity, capacity)]).collect()
    }

    /// The service time with no latency to go by. It is likeliest that a service runs eight requests at once, or fewer if
    /// they are slow, and that a worker takes one item at a time.
    fn assumed_seconds(&self, capacity: f64, position: f64) -> f64 {
        let usual = capacity.ceil().min(if self.keeps_backlog { 1.0 } else { 8.0 });
        (usual * log_between(0.25, 4.0, position)).max(1.0) / capacity
    }
}

/// The length of a replica's queue at a position from 0 to 1 in its prior. The default of four places for each slot is
/// the likeliest. Few distinct lengths keep the queueing tables few.
pub(super) fn queue_places(slots: f64, position: f64) -> f64 {
    let octaves = libm::log2(4.0 * slots) + (0.8 * libm::log(position / (1.0 - position))).clamp(-6.0, 6.0);
    libm::exp2((4.0 * octaves).round() / 4.0).round()
}

/// Whether a replay of the episodes fails hardly any request while there are replicas.
fn serves_all(episodes: &[Episode], setup: &Setup) -> bool {
    let is_served = |replay: History| {
        let has_replicas = |&row: &usize| replay.window_of(row).all(|row| replay.serving().1[row] > 0.0);
        let total =
            |role| (0..replay.rows()).filter(has_replicas).filter_map(|row| replay.get(role)?.get(row)).sum::<f64>();
        total(Role::Errors) <= 1e-4 * total(Role::Load)
    };
    episodes.iter().all(|episode| episode.replay(setup).is_ok_and(is_served))
}

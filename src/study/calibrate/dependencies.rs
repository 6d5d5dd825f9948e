//! Refits a service that waits for others: for the callees that the user names, or for a shared limit in its history.
//!
//! Fitted alone, a service seems to spend a request's whole time on its own work, and to have as little capacity as its
//! callees left it. Here the services are replayed together, each with its real count, to find the time that is the
//! service's own, its threads and its queue.

use super::capacity::queue_places;
use super::figure::{Figure, Figures};
use super::fit::{Fit, Source, log_between, medians, random_stream};
use super::misfit::{LatencyScale, Misfit};
use super::model::Model;
use super::open_loop::Episode;
use super::row_states::RowStates;
use super::{sampler, service_time, severity};
use crate::error::{Error, Result};
use crate::history::{History, held};
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::statistics::{central_range, median};
use crate::study::backtest::playback::Playback;
use crate::units::{Span, significant};

const ROUNDS: usize = 14;

/// One service's history, cut into the episodes that are replayed.
struct Tier {
    id: ServiceId,
    states: RowStates,
    episodes: Vec<Episode>,
    /// The history's latency as a multiple of the mean, when no request waits.
    per_mean: f64,
}

/// The ranges that the figures are sought in.
struct Prior {
    /// The time of a request with its calls, its coefficient of variation and the slots, as fitted alone.
    whole_seconds: f64,
    whole_cv: f64,
    slots: f64,
    /// The mean time of a request's calls to idle callees, and the sum of the squares of each call's.
    call_seconds: f64,
    call_squares: f64,
    shared_limit: Option<f64>,
    has_queue: bool,
}

/// `fit` has the figures of the service alone. `shared_limit` is in requests per second, and needs there to be no callee.
pub(super) fn refit(
    model: &dyn Model,
    playback: &Playback,
    shared_limit: Option<f64>,
    seed: u64,
    fit: &mut Fit,
) -> Result<()> {
    let setup = model.setup_with_callees(&fit.values())?;
    let (prior, tiers) = (Prior::of(&setup, fit, shared_limit)?, tiers(model, &setup, playback));
    let keeps_backlog = |tier: &Tier| setup.scenario().service(tier.id).workload.as_queue().is_some();
    let misfits = Vec::from_iter(tiers.iter().map(|it| Misfit::new(&it.episodes, &it.states, keeps_backlog(it))));
    let loss = |point: &[f64]| -> Result<f64> {
        let setup = model.setup_with_callees(&fit.values_with(&prior.at(point)))?;
        let of_episode = |nth: usize| {
            let callees = Vec::from_iter(tiers[1..].iter().map(|tier| (tier.id, &tier.episodes[nth])));
            let replays = tiers[0].episodes[nth].replay_with(&setup, &callees)?;
            let of_tier = |((tier, misfit), replay): ((&Tier, &Misfit<'_>), &History)| {
                let seconds = setup.scenario().service(tier.id).idle_seconds();
                let scale =
                    LatencyScale { service_seconds: seconds, simulated_seconds: seconds, per_mean: tier.per_mean };
                misfit.of(&tier.episodes[nth], replay, scale)
            };
            Ok(tiers.iter().zip(&misfits).zip(&replays).map(of_tier).sum::<f64>())
        };
        (0..tiers[0].episodes.len()).map(of_episode).sum()
    };
    let (dimensions, random) =
        (if shared_limit.is_some() { 5 } else { 3 }, &mut random_stream(seed, Figure::SharedTime));
    let points = sampler::sample(dimensions, ROUNDS, random, |point| loss(point).unwrap_or(f64::INFINITY));
    let samples = Vec::from_iter(points.iter().map(|point| prior.at(point)));
    let (best, is_bound) = likeliest(&samples);
    // A figure that the user gave for the shared limit can be read only from a scenario that has the limit.
    let with_limit = model.setup_with_callees(&fit.values_with(&best))?;
    let shared =
        with_limit.scenario().services.last().map(|service| &service.workload).filter(|_| shared_limit.is_some());
    let values = shared
        .into_iter()
        .flat_map(|it| [(Figure::SharedCapacity, it.capacity), (Figure::SharedTime, it.service_seconds())]);
    values
        .filter(|&(figure, _)| model.is_given(figure))
        .for_each(|(figure, value)| fit.add_exact(figure, value, Source::Given));
    let (alone, shows_queue) = (fit.clone(), tiers[0].states.has_overload() && playback.history.errors().is_some());
    fit.add(&best, &samples, |figure| match figure {
        Figure::Capacity if is_bound => Source::Bound,
        Figure::Queue if !shows_queue || !alone.is_known(Figure::ServiceTime) => Source::Default,
        Figure::ServiceTime | Figure::ServiceCv => alone.source(figure).unwrap_or(Source::Default),
        Figure::SharedTime if !alone.is_known(Figure::ServiceTime) => Source::Default,
        _ => Source::Fitted,
    });
    Ok(())
}

/// The service itself, and then its callees.
fn tiers(model: &dyn Model, setup: &Setup, playback: &Playback) -> Vec<Tier> {
    let scenario = setup.scenario();
    let tier = |id: ServiceId, playback: &Playback, rows_of: Option<&[Episode]>| {
        let (history, workload) = (&playback.history, &scenario.service(id).workload);
        let states = RowStates::with_dependencies(history, workload.as_queue().is_some());
        let working = if workload.state().is_some() { history.widths() } else { held(history.serving().1) };
        let episodes = match rows_of {
            Some(chosen) => chosen.iter().map(|it| Episode::of(playback, it.rows.clone(), &working)).collect(),
            None => Episode::choose(playback, &states, &working),
        };
        let per_mean =
            severity::latency(history).map_or(1.0, |(role, _)| service_time::per_mean(role, workload.service_cv));
        Tier { id, states, episodes, per_mean }
    };
    let own = tier(scenario.focus, playback, None);
    let of_callee = |(name, history): (&str, &History)| {
        Some(tier(
            scenario.service_named(name)?,
            &Playback::of(history.aligned_with(&playback.history)),
            Some(&own.episodes),
        ))
    };
    let callees = Vec::from_iter(model.callees().into_iter().filter_map(of_callee));
    [own].into_iter().chain(callees).collect()
}

/// The medians of the samples that have the likeliest number of threads. If the history sets no upper limit to that
/// number, they are of those with the fewest, and the flag is true.
fn likeliest(samples: &[Figures]) -> (Figures, bool) {
    let threads = |sample: &Figures| (sample[&Figure::Capacity] * sample[&Figure::ServiceTime]).round();
    let all = Vec::from_iter(samples.iter().map(threads));
    let [low, high] = central_range(&all).unwrap_or([1.0; 2]);
    let is_bound = high > 2.0 * low + 1.0;
    let wanted = if is_bound { low } else { median(all.iter().copied()).unwrap_or(low) };
    let chosen = all.iter().copied().min_by(|a, b| (a - wanted).abs().total_cmp(&(b - wanted).abs())).unwrap_or(1.0);
    let near = samples.iter().filter(|sample| (threads(sample) - chosen).abs() <= 0.1 * chosen);
    let mut best = medians(&Vec::from_iter(near.cloned()));
    best.insert(Figure::Capacity, chosen / best[&Figure::ServiceTime]);
    if let Some(&rate) = best.get(&Figure::SharedCapacity) {
        best.entry(Figure::SharedTime).and_modify(|seconds| *seconds = (rate * *seconds).round().max(1.0) / rate);
    }
    (best, is_bound)
}

impl Prior {
    fn of(setup: &Setup, fit: &Fit, shared_limit: Option<f64>) -> Result<Self> {
        let (scenario, ServiceSpec { workload, idle_call_seconds, .. }) =
            (setup.scenario(), setup.scenario().primary());
        let whole_seconds = fit.value(Figure::ServiceTime).unwrap_or(workload.service_seconds());
        let is_measured = fit.source(Figure::ServiceTime) == Some(Source::Fitted);
        if is_measured && *idle_call_seconds > 1.25 * whole_seconds {
            let [calls, whole] = [*idle_call_seconds, whole_seconds].map(|it| Span::nearest(significant(it, 3)));
            return Err(Error::new(format!("a request takes {whole} in all, and its calls alone would take {calls}"))
                .remedy(
                    "if they are made at the same time, add `--set scenario.calls.0.parallel=true`; if the callee has \
                 other callers too, give the calls of one request with `--set scenario.calls.0.per_request=N`",
                ));
        }
        let waited_for = scenario.graph.calls_from(scenario.focus).filter(|call| call.waits());
        Ok(Self {
            whole_seconds: if is_measured { whole_seconds } else { whole_seconds + idle_call_seconds },
            whole_cv: workload.service_cv,
            slots: workload.concurrency.into(),
            call_seconds: *idle_call_seconds,
            call_squares: waited_for
                .map(|call| call.per_request * scenario.service(call.to).idle_seconds().powi(2))
                .sum(),
            shared_limit,
            has_queue: workload.as_service().is_some(),
        })
    }

    /// The figures at a point of the unit cube.
    fn at(&self, point: &[f64]) -> Figures {
        let (mut figures, whole) = (Figures::new(), self.whole_seconds * log_between(0.8, 1.15, point[0]));
        let (mut call_seconds, mut call_squares) = (self.call_seconds, self.call_squares);
        if let Some(limit) = self.shared_limit {
            // The limit was served for minutes on end, so the true one is hardly lower.
            let rate = limit * log_between(0.99, 1.08, point[3]);
            call_seconds = (0.9 * point[4] * rate * whole).round().max(1.0) / rate;
            call_squares = call_seconds * call_seconds;
            figures.extend([(Figure::SharedCapacity, rate), (Figure::SharedTime, call_seconds)]);
        }
        let own = (whole - call_seconds).max(0.02 * whole);
        let threads = (self.slots * log_between(0.7, 6.0, point[1])).round().max(1.0);
        // The parts of a request are taken to be independent, and to vary alike.
        let cv = self.whole_cv * (own + call_seconds) / (own * own + call_squares).sqrt();
        figures.extend([(Figure::Capacity, threads / own), (Figure::ServiceTime, own)]);
        figures.extend(
            self.has_queue
                .then(|| [(Figure::ServiceCv, cv), (Figure::Queue, queue_places(threads, point[2]))])
                .into_iter()
                .flatten(),
        );
        figures
    }
}

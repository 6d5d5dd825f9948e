//! Fits what only the policy's own behaviour shows: how old its metrics were, and any figure that it reads and the history
//! lacks. The policy is run on the history's load, and the figures are those under which the count moves as it really did.

use std::ops::Range;

use super::figure::{Figure, Figures};
use super::fit::{Fit, Source, log_between, random_stream};
use super::model::Model;
use super::{cold_start, sampler};
use crate::error::Result;
use crate::history::History;
use crate::scenario::metrics::{PartialSampling, Signal};
use crate::setup::Setup;
use crate::sim::engine::Engine;
use crate::statistics::{central_range, mean, median};
use crate::study::backtest::playback::Playback;
use crate::study::memo::Memo;

/// The decisions that one evaluation of the loss may simulate, over all its seeds.
const DECISIONS_PER_EVALUATION: usize = 3000;

/// The windows that metrics usually have, in seconds, each as often as it is likely.
const WINDOWS: [f64; 9] = [15.0, 15.0, 15.0, 30.0, 30.0, 45.0, 60.0, 60.0, 90.0];

/// A parameter of the search: its figures at a position from 0 to 1 in its prior, given the figures so far.
type Parameter<'a> = Box<dyn Fn(f64, &Figures) -> Figures + Sync + 'a>;

pub(super) fn refine(
    model: &dyn Model,
    playback: &Playback,
    counts_only_ready: bool,
    seed: u64,
    fit: &mut Fit,
) -> Result<()> {
    let (setup, before) = (model.setup(&fit.values())?.value, fit.clone());
    let (playback, seeds) = most_active_part(playback, &setup);
    let parameters = parameters(&setup, &playback.history, counts_only_ready, &before);
    if parameters.is_empty() {
        return Ok(());
    }
    let figures_at = |point: &[f64]| {
        let mut figures = Figures::new();
        for (parameter, &at) in parameters.iter().zip(point) {
            figures.extend(parameter(at, &before.values_with(&figures)));
        }
        figures
    };
    // Each change of the count is about half an independent observation, up to where the model's own errors dominate.
    let observations = (changes(playback.history.asked().1) as f64 * 0.5).clamp(2.0, 25.0);
    // The metrics' window and delay take few values, so many points have the same figures.
    let losses = Memo::new();
    let loss = |point: &[f64]| {
        let figures = before.values_with(&figures_at(point));
        losses.get_or(Vec::from_iter(figures.iter().map(|(&figure, value)| (figure, value.to_bits()))), || {
            let runs = counts_under(model, &figures, &playback, seed..seed + seeds);
            runs.map_or(f64::INFINITY, |runs| observations * libm::log(crps(&runs, playback.history.asked().1) + 0.02))
        })
    };
    let rounds = (5 + 2 * parameters.len()).min(14);
    let mut random = random_stream(seed, Figure::MetricsWindow);
    let points = sampler::sample(parameters.len(), rounds, &mut random, loss);
    let along = |axis: usize| Vec::from_iter(points.iter().map(|point| point[axis]));
    let best = figures_at(&Vec::from_iter((0..parameters.len()).map(|axis| median(along(axis)).unwrap_or(0.5))));
    let is_narrowed = |&axis: &usize| central_range(&along(axis)).is_some_and(|[low, high]| high - low < 0.65);
    let narrowed = (0..parameters.len()).filter(is_narrowed);
    let fitted =
        Vec::from_iter(narrowed.flat_map(|axis| parameters[axis](0.5, &before.values_with(&best)).into_keys()));
    let source = |figure: Figure| match figure {
        _ if fitted.contains(&figure) && figure != Figure::ColdStartP95 => Source::Fitted,
        _ => before.source(figure).unwrap_or(Source::Default),
    };
    let mut samples = Vec::from_iter(points.iter().map(|point| figures_at(point)));
    // A policy's decisions drift against the samples, so one phase that happens to fit best is no evidence for it.
    let drift = setup.policy().primary().summary.interval.seconds().min(15.0) / 3.0;
    for delay in samples.iter_mut().filter_map(|sample| sample.get_mut(&Figure::MetricsDelay)) {
        *delay = (*delay + drift * random.normal()).abs();
    }
    fit.add(&best, &samples, source);
    Ok(())
}

/// The stretch of a history, as long as one evaluation can afford, in which the count changed most; and the seeds to run it on.
fn most_active_part(playback: &Playback, setup: &Setup) -> (Playback, u64) {
    let (history, interval) = (&playback.history, setup.policy().primary().summary.interval);
    let length = history.rows_in(interval * DECISIONS_PER_EVALUATION as i64 / 2).max(60).min(history.rows());
    let starts = (0..=history.rows() - length).step_by(length / 8 + 1);
    let first = starts.max_by_key(|&first| changes(&history.asked().1[first..first + length])).unwrap_or(0);
    let decisions = (history.step * length as i64).seconds() / interval.seconds();
    (playback.slice(first..first + length), (DECISIONS_PER_EVALUATION / (decisions as usize).max(1)).clamp(2, 6) as u64)
}

/// The figures that move this policy's count, and that nothing has settled.
fn parameters<'a>(setup: &Setup, history: &History, counts_only_ready: bool, fit: &'a Fit) -> Vec<Parameter<'a>> {
    let (scenario, needs) = (setup.scenario(), &setup.policy().primary().needs);
    let (signals, workload) = (setup.policy().signals(scenario), &scenario.primary().workload);
    let reads = |any: &[Signal]| any.iter().any(|signal| signals.contains(signal));
    let mut parameters: Vec<Parameter<'a>> = Vec::new();
    let mut add = |figure: Figure, applies: bool, parameter: Parameter<'a>| {
        parameters.extend((applies && !signals.is_empty() && !fit.is_known(figure)).then_some(parameter));
    };
    let one = |figure: Figure, value: f64| Figures::from([(figure, value)]);

    let mut samplings = needs.metrics.iter().map(|metric| metric.sampling).chain(needs.sampling.iter().map(|it| it.1));
    let has_default_sampling = samplings.all(|sampling| sampling == PartialSampling::default());
    add(
        Figure::MetricsWindow,
        has_default_sampling,
        Box::new(move |at, _| one(Figure::MetricsWindow, WINDOWS[(at * 8.999) as usize])),
    );
    add(
        Figure::MetricsDelay,
        has_default_sampling,
        Box::new(move |at, _| one(Figure::MetricsDelay, (60.0 * at * at).round())),
    );
    let with_cold_start = move |at: f64, so_far: &Figures| {
        let mut figures = cold_start::unknown(at);
        // A count of ready replicas dates the start-up CPU from readiness, so its end moves with the cold start.
        let moved =
            [Figure::StartupTime, Figure::Age].into_iter().filter(|it| counts_only_ready && so_far.contains_key(it));
        let longer = figures[&Figure::ColdStart] - so_far[&Figure::ColdStart];
        figures.extend(moved.map(|figure| (figure, so_far[&figure] + longer)));
        figures
    };
    add(Figure::ColdStart, true, Box::new(with_cold_start));

    // The CPU at the usual load and the idle part of it are nearly independent, where the line's two figures are not.
    let (request, traffic) = (workload.cpu.request, usual_traffic(history));
    let line = move |idle: f64, cores: f64| {
        let idle = fit.given(Figure::CpuIdle).unwrap_or(idle);
        Figures::from([(Figure::CpuIdle, idle), (Figure::CpuPerRequest, (cores - idle).max(0.05 * cores) / traffic)])
    };
    let with_idle = move |at: f64, so_far: &Figures| {
        let cores = so_far[&Figure::CpuIdle] + so_far[&Figure::CpuPerRequest] * traffic;
        line(0.5 * at * at * cores, cores)
    };
    let reads_cpu = reads(&[Signal::Cpu]);
    add(Figure::CpuPerRequest, reads_cpu, Box::new(move |at, _| line(0.0, request * log_between(0.15, 1.5, at))));
    add(Figure::CpuIdle, reads_cpu && !fit.is_known(Figure::CpuPerRequest), Box::new(with_idle));
    let most_cores = workload.cpu.max_cores().min(2.0 * request);
    let restores = reads_cpu && workload.state().is_some();
    add(Figure::RestoreCpu, restores, Box::new(move |at, _| one(Figure::RestoreCpu, at * most_cores)));
    // A new worker's CPU hides in the pause and the catching up that follow its start, so the direct estimate may miss it.
    let startup = move |at: f64, so_far: &Figures| {
        Figures::from([
            (Figure::StartupCpu, (1.5 * at - 0.5).max(0.0) * most_cores),
            (Figure::StartupTime, so_far[&Figure::ColdStart] + 90.0),
        ])
    };
    add(Figure::StartupCpu, restores, Box::new(startup));

    let [low, high] = fit.0.get(&Figure::Capacity).map_or([1.0; 2], |capacity| capacity.range);
    let reads_capacity = reads(&[Signal::Busy, Signal::Backlog, Signal::Lag, Signal::Capacity]);
    add(
        Figure::Capacity,
        reads_capacity,
        Box::new(move |at, _| one(Figure::Capacity, log_between(0.7 * low, high, at))),
    );
    let (seconds, reads_time) = (workload.service_seconds(), reads(&[Signal::Concurrency, Signal::Latency]));
    let service_time = move |at: f64, _: &Figures| one(Figure::ServiceTime, seconds * log_between(0.1, 30.0, at));
    add(Figure::ServiceTime, reads_time && workload.state().is_none(), Box::new(service_time));
    parameters
}

/// The continuous ranked probability score of some runs' counts, in replicas. Unlike the mean error, it does not favour
/// figures under which the runs scatter less than the real count did.
fn crps(runs: &[Vec<f64>], real: &[f64]) -> f64 {
    let distance = |a: &[f64], b: &[f64]| {
        let known = a.iter().zip(b).zip(real).filter(|(_, real)| !real.is_nan());
        mean(known.map(|((a, b), _)| (a - b).abs())).unwrap_or(0.0)
    };
    let pairs = runs.iter().enumerate().flat_map(|(index, run)| runs[..index].iter().map(|other| distance(run, other)));
    (mean(runs.iter().map(|run| distance(run, real))).unwrap_or(0.0) - mean(pairs).unwrap_or(0.0) / 2.0).max(0.0)
}

/// The count that the policy keeps under some figures, at each row of a history and for each seed.
pub(super) fn counts_under(
    model: &dyn Model,
    figures: &Figures,
    playback: &Playback,
    seeds: Range<u64>,
) -> Result<Vec<Vec<f64>>> {
    let setup = model.setup(figures)?.value.changed(|scenario, _| playback.apply(scenario))?.always_in_flow();
    let role = playback.history.asked().0;
    seeds
        .map(|seed| Ok(playback.record(&setup, Engine::Flow, seed)?.columns.remove(&role).unwrap_or_default()))
        .collect()
}

fn changes(counts: &[f64]) -> usize {
    counts.windows(2).filter(|pair| (pair[1] - pair[0]).abs() >= 1.0).count()
}

/// The mean load per replica.
fn usual_traffic(history: &History) -> f64 {
    let [load, count] = [history.load(), history.serving().1].map(|column| mean(column.iter().copied()).unwrap_or(1.0));
    (load / count.max(1e-9)).max(1e-9)
}

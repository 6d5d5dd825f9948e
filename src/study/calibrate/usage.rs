//! Estimates the CPU and the memory of a replica, at idle and for each request, from the rows in which it was settled.

use super::change_point::{best_step, mean_and_scatter, without_spikes};
use super::figure::{Figure, Figures};
use super::finding::Finding;
use super::fit::{Fit, SAMPLES, Source, random_stream};
use super::line::{self, Line, Point, Regression};
use super::row_states::RowStates;
use super::startup::{FIRST_SAMPLE, Startup};
use crate::history::History;
use crate::history::role::Role;
use crate::statistics::{mean, median, quantile};
use crate::units::Span;

/// The longest start-up CPU that is expected before it has been measured.
const USUAL_STARTUP: Span = Span::of_seconds(240);

/// The cores in use at each row, in all. `request` turns a share into cores.
pub(super) fn cpu_cores(history: &History, request: f64) -> Option<Vec<f64>> {
    let (role, values) = history.first_of([Role::CpuCores, Role::CpuPerReplica, Role::Cpu])?;
    let in_all = |(value, replicas): (&f64, f64)| match role {
        Role::CpuCores => *value,
        Role::CpuPerReplica => value * replicas,
        _ => value * replicas * request,
    };
    Some(values.iter().zip(history.averaged(history.existing().1)).map(in_all).collect())
}

/// The CPU request that a history's shares and cores imply together.
pub(super) fn implied_request(history: &History) -> Option<f64> {
    let (cores, shares) = (cpu_cores(history, f64::NAN)?, history.get(Role::Cpu)?);
    let requests =
        cores.iter().zip(shares).zip(history.existing().1).map(|((cores, share), count)| cores / share / count);
    median(requests.filter(|request| request.is_finite())).filter(|&request| request >= 1e-3)
}

/// Each replica's traffic and usage in the calm rows in which the count was steady, and no replica was younger than
/// `youngest`. If those are too few or nearly idle, the conditions are dropped one by one.
fn settled_points(history: &History, states: &RowStates, traffic: &[f64], usage: &[f64], youngest: Span) -> Vec<Point> {
    let (existing, ready) = (history.existing().1, history.serving().1);
    let replicas = history.averaged(existing);
    let [traffic, usage] =
        [traffic, usage].map(|all| Vec::from_iter(all.iter().zip(&replicas).map(|(all, count)| all / count)));
    let is_steady = |row: usize| {
        history.window_of(row).all(|other| existing[other] == existing[row] && ready[other] >= existing[row])
    };
    let is_old = |row: usize| {
        let earlier = &existing[row.saturating_sub(history.rows_in(youngest + history.window))..=row];
        earlier.windows(2).all(|pair| pair[1] <= pair[0])
    };
    let conditions: [&dyn Fn(usize) -> bool; 3] =
        [&|row| history.window_of(row).all(|it| states.is_calm(it)), &is_steady, &is_old];
    let length = (2 * history.window_rows()).min(history.rows() / 40).max(1);
    let with_first =
        |count: usize| line::points(&traffic, &usage, |row| conditions[..count].iter().all(|it| it(row)), length);
    let (all, usual) = (with_first(0), |points: &[Point]| median(points.iter().map(|it| it.traffic)).unwrap_or(0.0));
    let is_enough = |points: &Vec<Point>| points.len() >= 6 && usual(points) >= 0.3 * usual(&all);
    (1..=conditions.len()).rev().map(with_first).find(is_enough).unwrap_or(all)
}

/// Fits the idle CPU, the CPU per request and any start-up CPU, if the history has CPU.
pub(super) fn fit_cpu(history: &History, states: &RowStates, seed: u64, fit: &mut Fit) {
    let request = fit.value(Figure::CpuRequest).unwrap_or(1.0);
    let (Some(cores), served) = (cpu_cores(history, request), history.served()) else { return };
    let fit_without = |youngest: Span, fit: &mut Fit| {
        let points = settled_points(history, states, &served, &cores, youngest);
        fit_line(&points, [Figure::CpuIdle, Figure::CpuPerRequest], seed, fit)
    };
    let given_startup = fit.given(Figure::StartupTime).map(Span::nearest);
    let Some(line) = fit_without(given_startup.unwrap_or(USUAL_STARTUP), fit) else { return };
    if given_startup.is_some() {
        return;
    }
    let startup = Startup::of(history, states, &cores, line, seed);
    let Some(line) = fit_without(startup.as_ref().map_or(FIRST_SAMPLE, Startup::longest), fit) else { return };
    Startup::of(history, states, &cores, line, seed).into_iter().for_each(|startup| startup.add_to(fit));
}

/// Fits the memory at idle and for each request in flight, if the history has memory.
pub(super) fn fit_memory(history: &History, states: &RowStates, seed: u64, fit: &mut Fit) {
    let Some(memory) = history.get(Role::Memory) else { return };
    let bytes =
        Vec::from_iter(memory.iter().zip(history.averaged(history.existing().1)).map(|(each, count)| each * count));
    let seconds = |row: usize| history.get(Role::LatencyMean).map(|it| it[row]).or(fit.value(Figure::ServiceTime));
    let in_flight = Vec::from_iter(
        history.served().iter().enumerate().map(|(row, served)| served * seconds(row).unwrap_or(f64::NAN)),
    );
    let points = settled_points(history, states, &in_flight, &bytes, FIRST_SAMPLE);
    fit_line(&points, [Figure::MemoryIdle, Figure::MemoryPerRequest], seed, fit);
}

/// Adds the intercept and the slope of a line through some points, as the two figures.
fn fit_line(points: &[Point], [idle, slope]: [Figure; 2], seed: u64, fit: &mut Fit) -> Option<Line> {
    // The errors that resampling does not show: a scraper's rounding and extrapolation, and a line that is not quite straight.
    const LEVEL_ERROR: f64 = 0.004;
    const SLOPE_ERROR: f64 = 0.008;
    let (regression, mut random) = (Regression::of(points)?, random_stream(seed, idle));
    let has_slope = regression.leverage() > 0.03;
    let line = |centre: Point, intercept: f64| match (fit.given(idle), fit.given(slope)) {
        (Some(idle), _) => Line::through(centre, idle),
        (None, Some(slope)) => Line { idle: (centre.usage - slope * centre.traffic).max(0.0), slope },
        (None, None) => Line::through(centre, intercept),
    };
    let figures = |line: Line| Figures::from([(idle, line.idle), (slope, line.slope)]);
    let sample = |_| {
        let (centre, intercept) = regression.resample(&mut random);
        let centre = Point { usage: centre.usage * (1.0 + LEVEL_ERROR * random.normal()), ..centre };
        let guess = 0.4 * random.uniform().powi(2) * centre.usage;
        figures(line(centre, if has_slope { intercept + SLOPE_ERROR * centre.usage * random.normal() } else { guess }))
    };
    let samples = Vec::from_iter((0..SAMPLES).map(sample));
    let (centre, intercept) = regression.estimate();
    let best = line(centre, if has_slope { intercept } else { 0.1 * centre.usage });
    let is_guess = !has_slope && fit.given(slope).is_none();
    fit.add(
        &figures(best),
        &samples,
        |figure| if figure == idle && is_guess { Source::Default } else { Source::Fitted },
    );
    Some(best)
}

/// The first row after the latest lasting change in the CPU per request, and that change.
pub(super) fn cost_change(history: &History, states: &RowStates, request: f64) -> Option<(usize, Finding)> {
    let points = settled_points(history, states, &history.served(), &cpu_cores(history, request)?, USUAL_STARTUP);
    let usual_traffic = mean(points.iter().map(|point| point.traffic))?;
    let points = Vec::from_iter(points.into_iter().filter(|point| point.traffic > 0.3 * usual_traffic));
    let blocks = history.blocks(Span::of_seconds(600), 336);
    let log_costs = |idle: f64| {
        let of_block = |rows: &std::ops::Range<usize>| {
            let [from, until] = [rows.start, rows.end].map(|row| points.partition_point(|point| point.row < row));
            median(points[from..until].iter().map(|it| libm::log((it.usage - idle).max(0.01 * it.usage) / it.traffic)))
        };
        without_spikes(&Vec::from_iter(blocks.iter().map(|rows| of_block(rows).unwrap_or(f64::NAN))))
    };
    // An autoscaler holds the usage at its target, so a line through all the points would hide a change as idle CPU.
    // Each idle CPU is therefore tried, and a step must explain the costs much better than any idle CPU does alone.
    let lowest_usage = quantile(points.iter().map(|point| point.usage), 0.05)?;
    let costs = Vec::from_iter((0..18).map(|step| log_costs(lowest_usage * f64::from(step) / 20.0)));
    let without_step = costs.iter().map(|costs| mean_and_scatter(costs).1).fold(f64::INFINITY, f64::min);
    let step = costs.iter().filter_map(|costs| best_step(costs)).min_by(|a, b| a.scatter.total_cmp(&b.scatter))?;
    let (at, [before, after]) = (history.moment(blocks[step.index].start), [step.before, step.after].map(libm::exp));
    let is_clear = blocks.len() >= 16 && step.scatter < 0.4 * without_step && (step.after - step.before).abs() > 0.08;
    // The change may lie anywhere in the two blocks at the step.
    is_clear.then_some((blocks[step.index].end, Finding::CostChanged { at, before, after }))
}

//! The changes to one service that are worth trying for a problem, smallest first.

use super::lever::{Adjustable, Lever, LeverRole};
use super::problem::Problem;
use crate::measure::{Measure, Measures};
use crate::setup::{Setup, dependencies};
use crate::study::setting::Setting;

pub(super) struct Changes {
    /// The setup with the service in focus.
    setup: Setup,
    levers: Vec<Lever>,
    problem: Problem,
    peak_replicas: f64,
    /// The most replicas of the service that its callees can bear.
    bearable: f64,
}

impl Changes {
    /// `before` has the means of the service that `setup` has in focus.
    pub fn of(files: &dyn Adjustable, setup: Setup, problem: Problem, before: &Measures) -> Self {
        let bearable = dependencies::most_bearable(setup.scenario(), setup.policy(), setup.scenario().focus);
        Self {
            levers: files.levers(&setup),
            setup,
            problem,
            peak_replicas: before.or_zero(Measure::PeakReplicas),
            bearable: bearable.map_or(f64::INFINITY, f64::from),
        }
    }

    /// The changes with the levers of some roles.
    pub fn with(&self, roles: &[LeverRole]) -> Vec<Vec<Setting>> {
        roles.iter().flat_map(|&role| self.of_role(role, &|value| self.values(role, value))).collect()
    }

    /// The changes for a service that calls the one with the problem. It can ask less, with fewer retries, connections
    /// or replicas. If the callee is only slow, it can also scale so as to have threads for the longer waits.
    pub fn for_a_caller(&self) -> Vec<Vec<Setting>> {
        let below = |now: f64, floor: f64| {
            Vec::from_iter(
                [0.75, 0.5, 0.35, 0.25, 0.1]
                    .map(|share| (now * share).round().max(floor))
                    .into_iter()
                    .filter(|&it| it < now),
            )
        };
        let bounds = self.setup.policy().primary().bounds;
        let maximums = |_| below(self.peak_replicas.min(bounds.max.into()), bounds.min.max(1).into());
        let pools = |pool: Option<f64>| below(pool.unwrap_or(0.0), 1.0);
        let mut changes = [self.with(&[LeverRole::RetryBudget]), self.of_role(LeverRole::Pool, &pools)].concat();
        if self.setup.policy().primary().summary.scales {
            changes.extend(self.of_role(LeverRole::Maximum, &maximums));
            if matches!(self.problem, Problem::Bottleneck) {
                changes.extend(self.with(&[LeverRole::OtherSignal, LeverRole::Target]));
            }
        }
        changes
    }

    /// The changes to try with the levers of one role. `values` gives those to try for a number, from its present one.
    fn of_role(&self, wanted: LeverRole, values: &dyn Fn(Option<f64>) -> Vec<f64>) -> Vec<Vec<Setting>> {
        let mut changes = Vec::new();
        for lever in &self.levers {
            match lever {
                Lever::Switch { role, settings } if *role == wanted => changes.push(settings.clone()),
                Lever::Number { role, key, value, notation } if *role == wanted => {
                    for value in values(*value) {
                        let setting = Setting { key: key.clone(), value: notation.write(value) };
                        changes.push([setting].into_iter().chain(self.room_for(wanted, value)).collect());
                    }
                }
                _ => {}
            }
        }
        changes.dedup();
        changes
    }

    /// The maximum that a new fixed count needs, if that count is above the present one.
    fn room_for(&self, role: LeverRole, count: f64) -> Option<Setting> {
        let is_over = role == LeverRole::FixedCount && count > f64::from(self.setup.policy().primary().bounds.max);
        self.levers.iter().filter(|_| is_over).find_map(|lever| match lever {
            Lever::Number { role: LeverRole::Maximum, key, notation, .. } => {
                Some(Setting { key: key.clone(), value: notation.write(count) })
            }
            _ => None,
        })
    }

    /// The values to try for a lever that now has `value`.
    fn values(&self, role: LeverRole, value: Option<f64>) -> Vec<f64> {
        let (bounds, service) = (self.setup.policy().primary().bounds, self.setup.scenario().primary());
        let now = value.unwrap_or(0.0);
        let times = |base: f64, factors: &[f64]| Vec::from_iter(factors.iter().map(|factor| base * factor));
        let counts = |base: f64, factors: &[f64]| Vec::from_iter(times(base, factors).into_iter().map(f64::ceil));
        let above = |values: Vec<f64>, floor: f64| Vec::from_iter(values.into_iter().filter(|&value| value > floor));
        let bearable = |counts: Vec<f64>| Vec::from_iter(counts.into_iter().map(|count| count.min(self.bearable)));
        const GROWTH: [f64; 8] = [1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 30.0];
        match role {
            LeverRole::Minimum => {
                let shares_of_peak = counts(self.peak_replicas, &[0.35, 0.5, 0.65, 0.8, 1.0]);
                above([vec![1.0], shares_of_peak].concat(), bounds.min.into())
            }
            LeverRole::Maximum => above(bearable(counts(bounds.max.into(), &GROWTH)), bounds.max.into()),
            LeverRole::FixedCount => above(bearable(counts(now, &GROWTH)), now),
            LeverRole::Partitions | LeverRole::NodeLimit => counts(now, &GROWTH),
            LeverRole::Connections | LeverRole::Pool => counts(now, &GROWTH[..4]),
            LeverRole::Target if matches!(self.problem, Problem::Runaway) => times(now, &[1.25, 1.5, 2.0, 3.0]),
            LeverRole::Target => times(now, &[0.85, 0.7, 0.5, 0.3]),
            LeverRole::Tolerance if matches!(self.problem, Problem::TargetOutOfReach { .. }) => vec![0.0],
            LeverRole::Tolerance => above(vec![0.1, 0.2], now),
            LeverRole::ScaleDownWindow => above(vec![300.0, 900.0, 1800.0, 3600.0, 14_400.0], now),
            LeverRole::MetricWindow => above(vec![60.0, 180.0], now),
            LeverRole::QueuePlaces => {
                counts(service.workload.as_service().map_or(0, |it| it.queue.max(2)).into(), &[2.0, 4.0])
            }
            LeverRole::Drain => above(times(service.workload.service_seconds(), &[2.0, 5.0]), now),
            LeverRole::SpareNodes => vec![now + 1.0, now + 3.0],
            _ => Vec::new(),
        }
    }
}

//! The measures of a scenario of several services: requests as its clients see them, and totals over the fleets.

use super::record::{Latency, StepBlame};
use super::{Measure, MeasureKind, Measures, Unit, cost};
use crate::scenario::Scenario;

/// How the services' values of a measure make the scenario's.
enum Combination {
    /// From the requests of clients, by [`add_client_measures`].
    OfClients,
    /// From the nodes, which belong to no service.
    OfCluster,
    Sum,
    Greatest,
    /// The least value, so that the SLO is met only if every service meets its own.
    Least,
    /// The value of the service whose count reverses most.
    OfMostReversals,
    None,
}

fn combination(measure: Measure) -> Combination {
    use Measure::*;
    match measure {
        Offered | Served | Failed | Pending | ErrorRate | UnservedRate | Availability | WithinLatency | Retries
        | LatencyMean | LatencyP50 | LatencyP99 | ClientLatencyP99 | WorstErrorRate | BehindSeconds
        | RecoverySeconds => Combination::OfClients,
        MinReady | PeakReady | FinalReady | PeakReplicas | FinalReplicas | MonthlyCost | Shortfall | Surplus
        | Jitter => Combination::Sum,
        // These times overlap across services, so their sum would count some twice.
        Pauses | PauseSeconds | CatchUpSeconds | OverBudgetSeconds | DegradedSeconds | BreachSeconds
        | UnsolvedSeconds | BottleneckSeconds => Combination::Greatest,
        NodesAdded | NodesRemoved | NodeReversals | PeakNodes | NodesLost | NodeCreatesFailed | IdleNodeHours
        | IdleCost => Combination::OfCluster,
        SloMet => Combination::Least,
        Swing | Period => Combination::OfMostReversals,
        FixedWidth | HoursSaved | UnservedEven => Combination::None,
        _ if measure.kind() == MeasureKind::Total => Combination::Sum,
        _ => Combination::Greatest,
    }
}

/// The measures to which an external service adds nothing.
fn is_size_or_cost(measure: Measure) -> bool {
    use Measure::*;
    measure.unit() == Unit::Hours
        || matches!(measure, Cost | MonthlyCost | MinReady | PeakReady | FinalReady | PeakReplicas | FinalReplicas)
}

/// Sets the measures of `all` that follow from those of its services alone.
pub(crate) fn add_fleet_measures(scenario: &Scenario, all: &mut Measures) {
    let services = std::mem::take(&mut all.services);
    let reversals = |(_, service): &&(String, Measures)| service.or_zero(Measure::Reversals) as u64;
    let most_reversals = services.iter().rev().max_by_key(reversals);
    for &measure in Measure::ALL {
        let counted =
            services.iter().zip(&scenario.services).filter(|(_, spec)| !spec.is_external || !is_size_or_cost(measure));
        let values = counted.filter_map(|((_, service), _)| service[measure]);
        all[measure] = match combination(measure) {
            Combination::OfClients | Combination::OfCluster | Combination::None => continue,
            Combination::Sum => values.reduce(|sum, value| sum + value),
            Combination::Greatest => values.reduce(f64::max),
            Combination::Least => values.reduce(f64::min),
            Combination::OfMostReversals => most_reversals.and_then(|(_, service)| service[measure]),
        };
    }
    if scenario.nodes.is_some() {
        add_cluster_overhead(scenario, all);
    }
    all.verdict = services.iter().filter_map(|(_, service)| service.verdict).max();
    all.services = services;
}

/// Adds the idle room on the nodes, and the nodes that failed, to the sums over the services.
fn add_cluster_overhead(scenario: &Scenario, all: &mut Measures) {
    use Measure::*;
    for (sum, rest) in [
        (MachineHours, IdleNodeHours),
        (HoursUnfilled, IdleNodeHours),
        (Cost, IdleCost),
        (CreatesFailed, NodeCreatesFailed),
    ] {
        all[sum] = all[sum].map(|sum| sum + all.or_zero(rest));
    }
    cost::add_monthly(scenario, all);
}

/// The requests that clients sent to one service.
struct Entry<'a> {
    measures: &'a Measures,
    latency: Option<&'a Latency>,
    /// The clients' share of all the requests to the service.
    share: f64,
    failed: f64,
}

impl Entry<'_> {
    fn part_of(&self, measure: Measure) -> f64 {
        self.share * self.measures.or_zero(measure)
    }

    fn served(&self) -> f64 {
        (self.part_of(Measure::Served) + self.part_of(Measure::Failed) - self.failed).max(0.0)
    }
}

/// Sets the measures of requests. `services` has the outcome of each service, in the scenario's order.
pub(super) fn add_client_measures(
    scenario: &Scenario,
    services: &[(&Measures, Option<&Latency>, Option<StepBlame>)],
    all: &mut Measures,
) {
    let with_clients = scenario.service_ids().zip(services).filter(|&(id, _)| scenario.service(id).has_clients());
    let entries = Vec::from_iter(with_clients.map(|(id, &(measures, latency, blame))| {
        let (offered, failed) = (measures.or_zero(Measure::Offered), measures.or_zero(Measure::Failed));
        match blame.filter(|_| offered > 0.0 && scenario.graph.calls_to(id).next().is_some()) {
            Some(blame) => {
                Entry { measures, latency, share: blame.client_offered / offered, failed: blame.client_failed }
            }
            None => Entry { measures, latency, share: 1.0, failed },
        }
    }));
    let sum = |of: &dyn Fn(&Entry<'_>) -> f64| entries.iter().map(of).sum::<f64>();
    let [offered, pending, retries] =
        [Measure::Offered, Measure::Pending, Measure::Retries].map(|it| sum(&|entry| entry.part_of(it)));
    let (served, failed) = (sum(&|entry| entry.served()), sum(&|entry| entry.failed));
    let share = |part: f64| if offered > 0.0 { (part / offered).min(1.0) } else { 0.0 };
    // An entry's own figure also counts the work that its backlog never caught up on.
    let unavailable = sum(&|entry| {
        let undone = 1.0 - entry.measures.or_zero(Measure::Availability) - entry.measures.or_zero(Measure::ErrorRate);
        entry.failed + undone * entry.part_of(Measure::Offered)
    });
    for (measure, value) in [
        (Measure::Offered, offered),
        (Measure::Served, served),
        (Measure::Failed, failed),
        (Measure::Pending, pending),
        (Measure::Retries, retries),
        (Measure::ErrorRate, share(failed)),
        (Measure::UnservedRate, share(failed + pending)),
        (Measure::Availability, 1.0 - share(unavailable.max(0.0))),
    ] {
        all[measure] = Some(value);
    }
    let values = |measure: Measure| entries.iter().map(move |entry| entry.measures[measure]);
    for measure in [Measure::WorstErrorRate, Measure::BehindSeconds] {
        all[measure] = values(measure).flatten().reduce(f64::max);
    }
    all[Measure::RecoverySeconds] =
        values(Measure::RecoverySeconds).try_fold(0.0, |most, value| Some(value?.max(most)));
    all[Measure::WithinLatency] = weighted_mean(
        values(Measure::WithinLatency)
            .zip(&entries)
            .filter_map(|(value, entry)| Some((value?, entry.part_of(Measure::Offered)))),
    );
    add_latency(&Vec::from_iter(entries.iter().filter_map(|entry| Some((entry.latency?, entry.served())))), all);
}

/// `parts` has each entry's latency, with the requests that it served.
fn add_latency(parts: &[(&Latency, f64)], all: &mut Measures) {
    all[Measure::LatencyMean] = weighted_mean(parts.iter().map(|(latency, served)| (latency.mean, *served)));
    let percentile = |own: fn(&Latency) -> f64, attempts: usize, share: f64| {
        let bound = |extreme: fn(f64, f64) -> f64| parts.iter().map(|(latency, _)| own(latency)).reduce(extreme);
        let (mut low, mut high) = (bound(f64::min)?, bound(f64::max)?);
        while high - low > 1e-3 * high {
            let time = low.midpoint(high);
            let slower = weighted_mean(parts.iter().map(|(it, served)| ((it.slower_than)(time)[attempts], *served)))?;
            *(if slower > share { &mut low } else { &mut high }) = time;
        }
        Some(high)
    };
    all[Measure::LatencyP50] = percentile(|latency| latency.p50, 0, 0.5);
    all[Measure::LatencyP99] = percentile(|latency| latency.p99, 0, 0.01);
    all[Measure::ClientLatencyP99] = percentile(|latency| latency.client_p99, 1, 0.01);
}

/// The mean of (value, weight) pairs, or `None` if there are none.
fn weighted_mean(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    // Values that all have no weight count equally.
    let weighted = pairs.map(|(value, weight)| (value * weight.max(1e-12), weight.max(1e-12)));
    weighted.reduce(|sum, pair| (sum.0 + pair.0, sum.1 + pair.1)).map(|(sum, weight)| sum / weight)
}

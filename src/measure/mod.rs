//! The measures of a run, and the accumulators that compute them in constant memory.

pub(crate) mod accumulator;
pub(crate) mod attribution;
pub(crate) mod churn;
pub(crate) mod cluster;
pub(crate) mod cluster_log;
pub(crate) mod cost;
mod elasticity;
mod lag;
mod oscillation;
pub(crate) mod outcome;
mod pods;
pub(crate) mod record;
pub(crate) mod recorder;
pub(crate) mod requirement;
pub(crate) mod rescale_log;
pub(crate) mod running;
mod service_level;
pub(crate) mod timeline;
pub(crate) mod total;
pub(crate) mod verdict;
mod windows;

use std::ops::{Index, IndexMut};

use serde::{Serialize, Serializer};

use crate::scenario::service_id::ServiceId;
use verdict::Verdict;

/// A measure's unit, which decides how it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Count,
    Share,
    Seconds,
    Hours,
    Plain,
}

/// How a measure depends on the length of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MeasureKind {
    /// A sum over time: a run that is twice as long has twice as much.
    Total,
    /// A mean, a share, an extreme or a final value.
    Level,
}

/// The computation that gives a measure its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MeasureSource {
    Run,
    /// Further runs at fixed widths, for a queue or a stream job.
    FixedWidthSearch,
    /// An observer of the run, and further runs as experiments.
    Diagnosis,
}

macro_rules! measures {
    ($($(#[$doc:meta])+ $variant:ident, $name:literal, $unit:ident, $kind:ident, $source:ident;)+) => {
        /// One figure of a run. Times are in seconds and shares are plain fractions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Measure {
            $($(#[$doc])+ $variant,)+
        }

        impl Measure {
            /// Every measure, in the order of the columns of `runs.csv`.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The name of the measure's column.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            pub(crate) fn unit(self) -> Unit {
                match self { $(Self::$variant => Unit::$unit,)+ }
            }

            pub(crate) fn kind(self) -> MeasureKind {
                match self { $(Self::$variant => MeasureKind::$kind,)+ }
            }

            pub(crate) fn source(self) -> MeasureSource {
                match self { $(Self::$variant => MeasureSource::$source,)+ }
            }
        }
    };
}

measures! {
    /// Requests that arrived: served, failed or pending. A retry is not a new request.
    Offered, "offered", Count, Total, Run;
    /// Requests answered in time.
    Served, "served", Count, Total, Run;
    /// Requests shed, timed out or lost.
    Failed, "failed", Count, Total, Run;
    /// Requests waiting or in service at the end.
    Pending, "pending", Count, Level, Run;
    /// Failed requests as a share of those offered.
    ErrorRate, "error_rate", Share, Level, Run;
    /// Failed and pending requests as a share of those offered, so that a stalled job cannot look healthy.
    UnservedRate, "unserved_rate", Share, Level, Run;
    /// The mean latency of served work.
    LatencyMean, "latency_mean", Seconds, Level, Run;
    /// The median latency of served work.
    LatencyP50, "latency_p50", Seconds, Level, Run;
    /// The 99th percentile of the latency of served work.
    LatencyP99, "latency_p99", Seconds, Level, Run;
    /// The greatest age of the oldest waiting item.
    MaxLag, "max_lag", Seconds, Level, Run;
    /// The most items waiting at once.
    MaxBacklog, "max_backlog", Count, Level, Run;
    /// Replica time, counted from each accepted create to the end of that replica's termination.
    ReplicaHours, "replica_hours", Hours, Total, Run;
    /// The machine-hours that are billed.
    MachineHours, "machine_hours", Hours, Total, Run;
    /// What the run costs at the scenario's prices.
    Cost, "cost", Plain, Total, Run;
    /// Decisions that moved the desired count.
    Changes, "changes", Count, Total, Run;
    /// Changes of the desired count in the opposite direction to the previous change.
    Reversals, "reversals", Count, Total, Run;
    /// The median distance between successive turning points of the desired count.
    Swing, "swing", Count, Level, Run;
    /// The median time between peaks of the desired count.
    Period, "period", Seconds, Level, Run;
    /// The fewest replicas ready.
    MinReady, "min_ready", Count, Level, Run;
    /// The most replicas ready.
    PeakReady, "peak_ready", Count, Level, Run;
    /// The replicas ready at the end.
    FinalReady, "final_ready", Count, Level, Run;
    /// The highest desired count.
    PeakReplicas, "peak_replicas", Count, Level, Run;
    /// The desired count at the end.
    FinalReplicas, "final_replicas", Count, Level, Run;
    /// The share of the time for which the desired count was at the policy's maximum.
    TimeAtMax, "time_at_max", Share, Level, Run;
    /// Times that a stream job stopped to change width.
    Pauses, "pauses", Count, Total, Run;
    /// The time for which a stream job was paused to change width.
    PauseSeconds, "pause_seconds", Seconds, Total, Run;
    /// The time from the end of each pause until the backlog had cleared, summed over the pauses.
    CatchUpSeconds, "catch_up_seconds", Seconds, Total, Run;
    /// The time for which the lag of a queue or stream job was over its budget.
    OverBudgetSeconds, "over_budget_seconds", Seconds, Total, Run;
    /// The time, at the end of the run, since the backlog of a queue or stream job was last clear.
    BehindSeconds, "behind_seconds", Seconds, Level, Run;
    /// The smallest fixed number of workers that meets the lag budget or, without a budget, this run's worst lag.
    FixedWidth, "fixed_width", Count, Level, FixedWidthSearch;
    /// The machine-hours at [`Measure::FixedWidth`], minus this run's.
    HoursSaved, "hours_saved", Hours, Total, FixedWidthSearch;
    /// Requests that were interrupted by the termination of their replica.
    Interrupted, "interrupted", Count, Total, Run;
    /// Wasted service time: interrupted, repeated, or spent on a caller who had timed out.
    LostWork, "lost_work", Seconds, Total, Run;
    /// Creates that gave no replica.
    CreatesFailed, "creates_failed", Count, Total, Run;
    /// Replicas that were launched.
    Started, "started", Count, Total, Run;
    /// Replicas that were removed, for any cause.
    Removed, "removed", Count, Total, Run;
    /// Replicas that crashed, ran out of memory or were lost with their machine.
    Crashed, "crashed", Count, Total, Run;
    /// Replicas that the policy's own controllers destroyed while creates were failing.
    Destroyed, "destroyed", Count, Total, Run;
    /// Replicas that scale-in destroyed while creates were failing.
    DestroyedByScaleIn, "destroyed_by_scale_in", Count, Total, Run;
    /// Replicas that health supervision destroyed while creates were failing.
    DestroyedByHealth, "destroyed_by_health", Count, Total, Run;
    /// Replicas that a rollout destroyed while creates were failing.
    DestroyedByRollout, "destroyed_by_rollout", Count, Total, Run;
    /// Replicas that were retired by age or in a scheduled teardown while creates were failing.
    DestroyedByRetirement, "destroyed_by_retirement", Count, Total, Run;
    /// Replicas that the node autoscaler destroyed while creates were failing.
    DestroyedByNodes, "destroyed_by_nodes", Count, Total, Run;
    /// Replicas that the vertical autoscaler destroyed while creates were failing.
    DestroyedByResize, "destroyed_by_resize", Count, Total, Run;
    /// Removals that the guard deferred.
    Deferred, "deferred", Count, Total, Run;
    /// Creates that the guard made only to test whether creates succeed.
    Probes, "probes", Count, Total, Run;
    /// The time for which the guard was in its degraded state.
    DegradedSeconds, "degraded_seconds", Seconds, Total, Run;
    /// The time from the end of the last fault until the desired count was ready and keeping up with the load.
    RecoverySeconds, "recovery_seconds", Seconds, Level, Run;
    /// Attempts after a request's first.
    Retries, "retries", Count, Total, Run;
    /// Nodes that were launched.
    NodesAdded, "nodes_added", Count, Total, Run;
    /// Nodes that were removed.
    NodesRemoved, "nodes_removed", Count, Total, Run;
    /// Changes of the node count in the opposite direction to the previous change.
    NodeReversals, "node_reversals", Count, Total, Run;
    /// The highest node count.
    PeakNodes, "peak_nodes", Count, Level, Run;
    /// The time that pods waited for a node, added up.
    UnplacedSeconds, "unplaced_seconds", Seconds, Total, Run;
    /// Pods that were evicted: to empty a node, to make room for another pod or to be resized.
    Evictions, "evictions", Count, Total, Run;
    /// Pods that were resized, in place or by eviction.
    Resizes, "resizes", Count, Total, Run;
    /// Changes of the mean CPU request in the opposite direction to the previous change.
    ResizeReversals, "resize_reversals", Count, Total, Run;
    /// The mean CPU request at the end, in cores.
    FinalCpuRequest, "final_cpu_request", Plain, Level, Run;
    /// Requests that failed during a pause. This measure and those up to [`Measure::UnservedEven`] come only with a
    /// diagnosis.
    FailedPaused, "failed_paused", Count, Total, Diagnosis;
    /// Requests that failed while the policy's maximum, or the limit of a node pool, capped the count.
    FailedAtMax, "failed_at_max", Count, Total, Diagnosis;
    /// Requests that failed while creates were failing.
    FailedCreates, "failed_creates", Count, Total, Diagnosis;
    /// Requests that failed while replicas were starting or warming up.
    FailedColdStart, "failed_cold_start", Count, Total, Diagnosis;
    /// Requests that failed while a damper held the count below the recommendation.
    FailedDamper, "failed_damper", Count, Total, Diagnosis;
    /// Requests that failed in an overload that the policy had not detected.
    FailedUnseen, "failed_unseen", Count, Total, Diagnosis;
    /// Requests that failed through random variation, although there was enough capacity.
    FailedChance, "failed_chance", Count, Total, Diagnosis;
    /// Machine-hours spent on work.
    HoursServing, "hours_serving", Hours, Total, Diagnosis;
    /// Idle machine-hours that the rules asked for as headroom.
    HoursHeadroom, "hours_headroom", Hours, Total, Diagnosis;
    /// Machine-hours of replicas that were still starting.
    HoursStarting, "hours_starting", Hours, Total, Diagnosis;
    /// Machine-hours that were idle because a damper or the guard kept them.
    HoursDamper, "hours_damper", Hours, Total, Diagnosis;
    /// Machine-hours that were idle because the minimum kept them.
    HoursMinimum, "hours_minimum", Hours, Total, Diagnosis;
    /// Machine-hours of replicas that had been ready and were out of traffic, as when draining.
    HoursDraining, "hours_draining", Hours, Total, Diagnosis;
    /// Machine-hours of node capacity that no pod had requested.
    HoursUnfilled, "hours_unfilled", Hours, Total, Diagnosis;
    /// The mean number of replicas by which the ready ones fell short of demand.
    Shortfall, "shortfall", Plain, Level, Diagnosis;
    /// The mean number of replicas by which the ready ones exceeded demand.
    Surplus, "surplus", Plain, Level, Diagnosis;
    /// The share of the time with fewer ready replicas than demand.
    TimeShort, "time_short", Share, Level, Diagnosis;
    /// The share of the time with more ready replicas than demand.
    TimeOver, "time_over", Share, Level, Diagnosis;
    /// The total change in ready replicas minus the total change in demand, in replicas per minute.
    Jitter, "jitter", Plain, Level, Diagnosis;
    /// The longest overload in which the rules asked for nothing more.
    BlindSeconds, "blind_seconds", Seconds, Level, Diagnosis;
    /// The reversals in a rerun with the load held flat, if the diagnosis made one.
    ReversalsFlat, "reversals_flat", Count, Total, Diagnosis;
    /// The reversals in a rerun with flat load and no noise, if the diagnosis made one.
    ReversalsQuiet, "reversals_quiet", Count, Total, Diagnosis;
    /// The unserved rate in a rerun with no skew, if the diagnosis made one.
    UnservedEven, "unserved_even", Share, Level, Diagnosis;
    /// 1 if the run met every objective of the scenario's SLO, and 0 if not.
    SloMet, "slo_met", Share, Level, Run;
    /// Served requests as a share of those that were served, failed, or left in a backlog that had not caught up.
    Availability, "availability", Share, Level, Run;
    /// The share of the requests that was not served, divided by the share that the SLO allows.
    BudgetUsed, "budget_used", Plain, Level, Run;
    /// The share of the requests that was answered within the SLO's latency. A failed request never is.
    WithinLatency, "within_latency", Share, Level, Run;
    /// The highest error rate in any stretch of time as long as the SLO's window, by default five minutes.
    WorstErrorRate, "worst_error_rate", Share, Level, Run;
    /// The time in the windows that miss the SLO, when the run is cut into consecutive windows.
    BreachSeconds, "breach_seconds", Seconds, Total, Run;
    /// The 99th percentile of the latency of served work, from its first attempt and with all backoffs.
    ClientLatencyP99, "client_latency_p99", Seconds, Level, Run;
    /// The CPU that replicas requested, in core-hours.
    CoreHours, "core_hours", Hours, Total, Run;
    /// The memory that replicas requested, in GiB-hours.
    GibHours, "gib_hours", Hours, Total, Run;
    /// [`Measure::Cost`], scaled to a month of 730 hours.
    MonthlyCost, "monthly_cost", Plain, Level, Run;
    /// In a scenario of several services, the failures that a service caused: its own clients' requests, those of its
    /// callers' clients, and queued items.
    FailedCaused, "failed_caused", Count, Total, Run;
    /// The time for which a service in a call graph was the cause of failures, slow answers or a backlog.
    BottleneckSeconds, "bottleneck_seconds", Seconds, Total, Run;
    /// The time that starting replicas waited for connections to a service that they call, added up.
    UnconnectedSeconds, "unconnected_seconds", Seconds, Total, Run;
    /// The time for which the `flow` engine found no rates that agree with the response times.
    UnsolvedSeconds, "unsolved_seconds", Seconds, Total, Run;
    /// Nodes that stopped, or that the cloud took back.
    NodesLost, "nodes_lost", Count, Total, Run;
    /// Creates that gave no node. They are among [`Measure::CreatesFailed`].
    NodeCreatesFailed, "node_creates_failed", Count, Total, Run;
    /// Pods that were evicted for those of a higher priority.
    Preempted, "preempted", Count, Total, Run;
    /// The node-hours that no pod requested.
    IdleNodeHours, "idle_node_hours", Hours, Total, Run;
    /// The cost of [`Measure::IdleNodeHours`].
    IdleCost, "idle_cost", Plain, Total, Run;
    /// Requests that failed after machines were lost, and before their replicas were replaced. It comes only with a
    /// diagnosis.
    FailedMachineLoss, "failed_machine_loss", Count, Total, Diagnosis;
}

impl Measure {
    /// Whether the measure is about what clients get: errors, latency or lag.
    pub(crate) fn is_felt_by_clients(self) -> bool {
        use Measure::*;
        let of_errors = [ErrorRate, WorstErrorRate, UnservedRate, Availability, BudgetUsed, SloMet, BreachSeconds];
        let of_latency = [LatencyMean, LatencyP50, LatencyP99, ClientLatencyP99, WithinLatency];
        [&of_errors[..], &of_latency, &[MaxLag, MaxBacklog, OverBudgetSeconds]].iter().any(|it| it.contains(&self))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|measure| measure.name() == name)
    }
}

/// The figures of one run. Index it with a [`Measure`]; one that has no value, such as the period of
/// a count that never peaked twice, is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct Measures {
    values: [Option<f64>; Measure::ALL.len()],
    pub(crate) verdict: Option<Verdict>,
    /// Which draw of the scenario's uncertain figures the run had.
    pub(crate) draw: Option<usize>,
    /// The name and the measures of each service. Empty unless the scenario names its services.
    pub(crate) services: Vec<(String, Self)>,
}

impl Measures {
    pub(crate) const EMPTY: Self =
        Self { values: [None; Measure::ALL.len()], verdict: None, draw: None, services: Vec::new() };

    /// The measures of one service of a scenario that has `[service.NAME]` tables. The run's own measures are then of
    /// requests as the clients see them, and of the hours and the cost of all services.
    pub fn service(&self, name: &str) -> Option<&Self> {
        self.services.iter().find(|(known, _)| known == name).map(|(_, measures)| measures)
    }

    /// The name and the measures of each service, as for [`Measures::service`].
    pub fn services(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.services.iter().map(|(name, measures)| (name.as_str(), measures))
    }

    /// The measures of one service, which are the run's own unless the scenario names its services.
    pub(crate) fn of_service(&self, id: ServiceId) -> &Self {
        self.services.get(id.0).map_or(self, |(_, measures)| measures)
    }

    pub(crate) fn of_service_mut(&mut self, id: ServiceId) -> &mut Self {
        if self.services.is_empty() { self } else { &mut self.services[id.0].1 }
    }

    /// The failures that a service caused, which are its own unless it is one of several.
    pub(crate) fn caused(&self) -> f64 {
        self[Measure::FailedCaused].unwrap_or(self.or_zero(Measure::Failed))
    }

    pub(crate) fn with_draw(self, draw: Option<usize>) -> Self {
        Self { draw, ..self }
    }

    /// The measure's value, or zero if it has none.
    pub(crate) fn or_zero(&self, measure: Measure) -> f64 {
        self[measure].unwrap_or(0.0)
    }

    /// The sum of the reversals of the replica count, the node count and the CPU request.
    pub(crate) fn all_reversals(&self) -> f64 {
        [Measure::Reversals, Measure::NodeReversals, Measure::ResizeReversals].map(|it| self.or_zero(it)).iter().sum()
    }

    /// The measure of work not done: the error rate, or the unserved rate for a queue workload, whose items can wait
    /// for ever without failing.
    pub(crate) fn loss_measure(&self) -> Measure {
        if self[Measure::BehindSeconds].is_some() { Measure::UnservedRate } else { Measure::ErrorRate }
    }
}

impl Index<Measure> for Measures {
    type Output = Option<f64>;
    fn index(&self, measure: Measure) -> &Option<f64> {
        &self.values[measure as usize]
    }
}

impl IndexMut<Measure> for Measures {
    fn index_mut(&mut self, measure: Measure) -> &mut Option<f64> {
        &mut self.values[measure as usize]
    }
}

/// A measure is serialised as the name of its column.
impl Serialize for Measure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Measures are serialised as a map from column name to value, without those that have no value.
impl Serialize for Measures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Measure::ALL.iter().filter_map(|&measure| Some((measure.name(), self[measure]?))))
    }
}

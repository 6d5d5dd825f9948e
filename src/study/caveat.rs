//! Finds the caveats of a result: conditions under which its measures may mislead.

use std::collections::BTreeSet;

use serde::Serialize;

use super::backlog::{ends_behind, mean_load, never_catches_up, peak_throughput};
use super::case::CaseResult;
use crate::measure::Measure;
use crate::scenario::call::Call;
use crate::scenario::fault;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::metrics::{Sampling, Signal};
use crate::sim::engine::Engine;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Caveat {
    /// A caveat on one named service.
    OfService(String, Box<Self>),
    /// The count was held at the policy's maximum for `share` of the time.
    PinnedAtMaximum { share: f64, max: u32 },
    /// Even at its peak `width`, a queue workload's `throughput` is below the mean `load`. Both are per second.
    NeverCatchesUp { pending: f64, width: u32, throughput: f64, load: f64 },
    /// When the run ended, a queue workload's backlog had not been clear for `seconds`.
    EndsBehind { pending: f64, seconds: f64 },
    /// The policy saves machine-hours, but misses the lag budget that the fixed width it is compared with meets.
    SavesByBeingLate,
    /// In this number of seeds, the run ended before the service had recovered from the last fault.
    NoRecovery { seeds: usize },
    /// A stream job ends with more workers than the policy asked for, because its state needs them.
    HeldByState { workers: u32 },
    /// The node pool reached its limit, and pods were unschedulable for `seconds` in total.
    NodePoolAtLimit { nodes: u32, seconds: f64 },
    /// A check was run on other seeds or another engine than its baseline, and so was run again on the baseline's.
    BaselineOnItsOwnSeeds { engine: &'static str, first_seed: u64, last_seed: u64 },
    /// A check fails against a baseline that does not say which seeds and engine it came from.
    BaselineOfUnknownOrigin,
    /// A check compares hours of replicas with a baseline whose replicas requested other resources.
    PodSizeChanged,
    /// A check's `requirement` fails in some of the scenario's draws and passes in others.
    DependsOnTheDraw { requirement: String, failing: usize, draws: usize },
    /// The `flow` engine is known to differ from the `request` engine in this case.
    Approximate(FlowLimitation),
}

/// A condition that the `flow` engine models only roughly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FlowLimitation {
    /// A job lasts about as long as a metric's window or sampling interval, or longer.
    LongJobs,
    /// Retries exceed 2% of the offered requests.
    RetryStorm,
    /// The policy reads the queues of a few hot replicas.
    HotQueues,
    /// The fleet may go to zero, and requests are so rare that the gaps between them decide when.
    RareRequests,
    /// A replica's own queue can pass its memory limit while the mean is far below.
    MemoryPeaks,
    /// Readiness probes that fail under load can take out one replica after another.
    ReadinessCascade,
    /// A service's scale-in picks replicas by their requests in flight at that moment.
    IdleFirst,
    /// Requests are shed from a queue of at most four slots, and service times are not exponential.
    ShortQueue,
    /// Calls that one request makes at once arrive together, and wait for each other or for a pool.
    ParallelCalls,
    /// A service is short of slots or connections, so that its calls are no longer a random stream.
    BlockedCallers,
    /// For some steps, no rates were found that agree with the response times.
    Unsolved,
}

/// Whether any of some signals depends on the length of a queue.
pub(super) fn depend_on_queues(signals: &[Signal]) -> bool {
    signals.iter().any(|signal| signal.is_gauge() || *signal == Signal::Latency)
}

impl CaseResult {
    pub fn caveats(&self) -> Vec<Caveat> {
        let of_service = |service: Self| {
            let name = &service.case.scenario().primary().name;
            let named =
                |caveat| if self.is_total() { Caveat::OfService(name.clone(), Box::new(caveat)) } else { caveat };
            Vec::from_iter(service.caveats_of_service().into_iter().flatten().map(named))
        };
        let of_services = self.by_service().flat_map(of_service).chain(self.pool_at_limit()).chain(self.no_recovery());
        of_services.chain(self.flow_limitations().into_iter().map(Caveat::Approximate)).collect()
    }

    fn caveats_of_service(&self) -> [Option<Caveat>; 4] {
        [self.pinned_at_maximum(), self.backlog_at_end(), self.saves_by_being_late(), self.held_by_state()]
    }

    pub(super) fn flow_limitations(&self) -> BTreeSet<FlowLimitation> {
        let in_flow = self.case.setup.engine_for(self.case.engine) == Engine::Flow;
        self.by_service().filter(|_| in_flow).flat_map(|service| service.flow_limitations_of_service()).collect()
    }

    fn flow_limitations_of_service(&self) -> Vec<FlowLimitation> {
        let (scenario, workload) = (self.case.scenario(), &self.case.scenario().primary().workload);
        let (signals, service) = (self.case.policy().signals(scenario), workload.as_service());
        let has_short_window = |&signal: &Signal| {
            let Sampling { window, interval, .. } = scenario.primary().metrics[signal];
            signal != Signal::Rate && window.max(interval).seconds() < 2.0 * workload.service_seconds()
        };
        let (policy, memory) = (self.case.policy(), &workload.memory);
        let may_exceed_limit = |limit| {
            workload.peak_memory_bytes() > limit
                || (policy.primary().needs.vpa_limit_mode.is_some() && memory.per_request > 0.0)
        };
        let has_short_queue = service.is_some_and(|service| service.queue <= 4);
        let sheds = self.runs.or_zero(Measure::ErrorRate) > 1e-4;
        let slowdown = self.runs.or_zero(Measure::LatencyMean) / scenario.primary().idle_seconds();
        let flow_limitations = [
            (FlowLimitation::LongJobs, workload.is_random() && signals.iter().any(has_short_window)),
            (
                FlowLimitation::RetryStorm,
                self.runs.or_zero(Measure::Retries) > 0.02 * self.runs.or_zero(Measure::Offered),
            ),
            (
                FlowLimitation::ReadinessCascade,
                workload.is_random() && workload.readiness.is_some() && workload.health_probe.is_some(),
            ),
            (FlowLimitation::HotQueues, service.is_some() && workload.is_uneven() && depend_on_queues(&signals)),
            (
                FlowLimitation::RareRequests,
                policy.primary().bounds.min == 0 && !signals.is_empty() && self.has_rare_requests(),
            ),
            (FlowLimitation::MemoryPeaks, workload.is_random() && memory.limit.is_some_and(may_exceed_limit)),
            (
                FlowLimitation::IdleFirst,
                service.is_some()
                    && policy.primary().removal.is_idle_first()
                    && self.runs.or_zero(Measure::Interrupted) > 0.0,
            ),
            (
                FlowLimitation::ShortQueue,
                workload.is_random() && workload.service_cv != 1.0 && has_short_queue && sheds,
            ),
            (
                FlowLimitation::ParallelCalls,
                scenario.graph.calls_to(scenario.focus).any(Call::is_batch) && slowdown > 1.05,
            ),
            (FlowLimitation::BlockedCallers, scenario.primary().idle_call_seconds > 0.0 && (sheds || slowdown > 1.5)),
            (
                FlowLimitation::Unsolved,
                self.runs.or_zero(Measure::UnsolvedSeconds) > 0.01 * scenario.timing.measured().seconds(),
            ),
        ];
        flow_limitations.into_iter().filter(|&(_, applies)| applies).map(|(limitation, _)| limitation).collect()
    }

    /// Whether the load is above zero but below six requests a minute for more than 5% of the run.
    fn has_rare_requests(&self) -> bool {
        let (scenario, step) = (self.case.scenario(), self.case.scenario().timing.end.since_start() / 500);
        let rates = LoadCursor::new(scenario, scenario.focus, self.case.seeds.start).means(step, scenario.timing.end);
        20 * rates.iter().filter(|&&rate| rate > 0.0 && rate < 0.1).count() > rates.len()
    }

    fn pinned_at_maximum(&self) -> Option<Caveat> {
        let policy = self.case.policy();
        let share = self.runs.mean(Measure::TimeAtMax)?;
        let pinned = share >= 0.1
            && policy.primary().bounds.min < policy.primary().bounds.max
            && !policy.signals(self.case.scenario()).is_empty();
        pinned.then_some(Caveat::PinnedAtMaximum { share, max: policy.primary().bounds.max })
    }

    fn pool_at_limit(&self) -> Option<Caveat> {
        let (cluster, policy) = (self.case.scenario().nodes.as_ref()?, &self.case.policy().nodes);
        let nodes = self.runs.mean(Measure::PeakNodes)?.round() as u32;
        let seconds = self.runs.mean(Measure::UnplacedSeconds).filter(|&seconds| seconds > 0.0)?;
        let scaled = (0..cluster.pools.len()).filter(|&pool| policy.scales(cluster, pool));
        let is_at_limit = nodes >= scaled.map(|pool| cluster.pools[pool].limits.nodes).sum();
        // Pods also wait in pools that are within their limits, while lost nodes are replaced.
        (is_at_limit && self.runs.or_zero(Measure::NodesLost) == 0.0)
            .then_some(Caveat::NodePoolAtLimit { nodes, seconds })
    }

    fn backlog_at_end(&self) -> Option<Caveat> {
        let (scenario, means) = (self.case.scenario(), &self.runs.means());
        let (seconds, pending) = (means[Measure::BehindSeconds]?, means[Measure::Pending]?);
        if never_catches_up(scenario, means) {
            let (throughput, load) = (peak_throughput(scenario, means), mean_load(scenario, means));
            return Some(Caveat::NeverCatchesUp {
                pending,
                width: means[Measure::PeakReady]?.round() as u32,
                throughput,
                load,
            });
        }
        ends_behind(scenario, means).then_some(Caveat::EndsBehind { pending, seconds })
    }

    fn saves_by_being_late(&self) -> Option<Caveat> {
        let applies = self.runs.mean(Measure::HoursSaved)? > 0.0 && self.runs.mean(Measure::OverBudgetSeconds)? > 0.0;
        applies.then_some(Caveat::SavesByBeingLate)
    }

    fn no_recovery(&self) -> Option<Caveat> {
        fault::last_end(&self.case.scenario().faults)
            .filter(|&fault_end| fault_end < self.case.scenario().timing.end)?;
        let seeds = self.runs.0.iter().filter(|run| run[Measure::RecoverySeconds].is_none()).count();
        (seeds > 0).then_some(Caveat::NoRecovery { seeds })
    }

    fn held_by_state(&self) -> Option<Caveat> {
        let workers = self.case.scenario().primary().workload.state()?.min_workers(self.case.scenario().timing.end);
        (self.runs.mean(Measure::FinalReplicas)? < f64::from(workers)).then_some(Caveat::HeldByState { workers })
    }
}

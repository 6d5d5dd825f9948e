//! The queries for a workload's counts and resources, over the metrics of kube-state-metrics and cAdvisor.
//!
//! Each query takes the `max` of the series of one object, since a cluster may scrape the same figure twice.

use super::inventory::Hpa;
use super::promql::escaped;
use crate::history::role::Role;

const OF_HPA: &str = r#"{namespace="$namespace",horizontalpodautoscaler="$hpa"}"#;
const OF_PODS: &str = r#"namespace="$namespace",pod=~"$pods""#;

/// A column of `history.csv` that has no role.
const MEMORY_LIMIT: &str = "memory_limit";

/// The matchers for the containers whose use of a resource the HPA reads. cAdvisor also has a row for each whole pod, and for its sandbox.
fn containers(hpa: &Hpa, resource: &str) -> String {
    match hpa.targets.iter().find(|target| target.metric == resource && !target.container.is_empty()) {
        Some(target) => format!("{OF_PODS},container=\"{}\"", escaped(&target.container)),
        None => format!("{OF_PODS},container!~\"|POD\""),
    }
}

/// The series of the CPU counter. An old cAdvisor has one for each core too.
pub(super) fn cpu_series(hpa: &Hpa) -> String {
    format!("container_cpu_usage_seconds_total{{{},cpu=~\"total|\"}}", containers(hpa, "cpu"))
}

/// Each column's name and query.
pub(super) fn queries(hpa: &Hpa) -> Vec<(&'static str, String)> {
    let kind = if hpa.workload.kind == "StatefulSet" { "statefulset" } else { "deployment" };
    let of_workload = |metric: &str| format!("max(kube_{kind}_{metric}{{namespace=\"$namespace\",{kind}=\"$name\"}})");
    // An HPA reports no replicas before its first decision, and while its workload is scaled to zero.
    let of_hpa = |count: &str| format!("max(kube_horizontalpodautoscaler_status_{count}_replicas{OF_HPA} > 0)");
    let spec = of_workload(if kind == "deployment" { "spec_replicas" } else { "replicas" });

    let by_pod = |series: &str| format!("sum by (pod) (max by (pod, container) ({series}))");
    let cpu_rates = format!("rate({}[$window])", cpu_series(hpa));
    let working_sets = format!("container_memory_working_set_bytes{{{}}}", containers(hpa, "memory"));
    // Only running containers count. That leaves out dead pods, and takes in the init containers that are sidecars.
    let resource = |what: &str, resource: &str| {
        let [usual, init] = ["", "init_"].map(|kind| {
            format!("kube_pod_{kind}container_resource_{what}{{{},resource=\"{resource}\"}}", containers(hpa, resource))
        });
        let running = if resource == "cpu" { &cpu_rates } else { &working_sets };
        by_pod(&format!("({usual} or {init}) and on (pod, container) {running}"))
    };
    let (cpu, memory) = (by_pod(&cpu_rates), by_pod(&working_sets));
    let median = |what, name| format!("quantile(0.5, {})", resource(what, name));
    vec![
        (Role::Desired.name(), format!("{} or {spec}", of_hpa("desired"))),
        (Role::Replicas.name(), format!("{} or {}", of_workload("status_replicas"), of_hpa("current"))),
        (
            Role::Ready.name(),
            format!("{} or {}", of_workload("status_replicas_ready"), of_workload("status_replicas_available")),
        ),
        (Role::Cpu.name(), format!("avg({cpu} / {})", resource("requests", "cpu"))),
        (Role::CpuCores.name(), format!("sum({cpu})")),
        (Role::CpuRequest.name(), median("requests", "cpu")),
        (Role::CpuLimit.name(), median("limits", "cpu")),
        (Role::Memory.name(), format!("avg({memory})")),
        (Role::MemoryRequest.name(), median("requests", "memory")),
        (MEMORY_LIMIT, median("limits", "memory")),
    ]
}

/// The queries for the Unix times at which each pod was created and was first ready, looking back by `$window`.
pub(super) fn pod_times() -> [String; 2] {
    ["kube_pod_created", "kube_pod_status_ready_time"]
        .map(|metric| format!("min by (pod, uid) (min_over_time({metric}{{{OF_PODS}}}[$window]))"))
}

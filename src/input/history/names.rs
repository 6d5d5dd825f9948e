//! The role that a column's name suggests, and the unit that it states.

use crate::history::role::Role;
use crate::input::trace::heading::words;

const ERROR: &[&str] = &["error", "errors", "5xx", "failed", "failure", "failures"];
const SHARE: &[&str] = &["percent", "pct", "ratio", "share", "fraction", "utilisation", "utilization", "util"];
const LATENCY: &[&str] = &["latency", "duration", "responsetime", "targetresponsetime", "p50", "p99"];
const CPU: &[&str] = &["cpu", "cpuutilization", "cores", "millicores"];
const BACKLOG: &[&str] = &["backlog", "lag", "queue", "queued", "waiting", "approximatenumberofmessagesvisible"];
const REPLICAS: &[&str] = &[
    "replicas",
    "replica",
    "pods",
    "pod",
    "instances",
    "workers",
    "tasks",
    "parallelism",
    "runningtaskcount",
    "grouptotalinstances",
];
const DESIRED: &[&str] = &["desired", "spec", "groupdesiredcapacity", "desiredtaskcount"];
const READY: &[&str] = &["ready", "available", "healthy", "healthyhostcount", "groupinserviceinstances"];
const LOAD: &[&str] = &[
    "load",
    "rps",
    "qps",
    "tps",
    "rpm",
    "req",
    "request",
    "requests",
    "requestcount",
    "traffic",
    "arrivals",
    "throughput",
];
/// Words that say nothing of which service or which source a column is about.
const GENERAL: &[&str] = &[
    "per", "s", "sec", "second", "seconds", "min", "minute", "ms", "rate", "total", "count", "sum", "avg", "average",
    "mean", "median", "usage", "used", "current", "number", "of", "num", "time", "response", "length", "depth",
    "memory", "bytes", "users",
];

/// A role for a name, with how loosely the name fits. Of several names for one role, the closest is taken.
pub(super) fn role_of(name: &str) -> Option<(Role, usize)> {
    let words = words(name);
    if let Some(&(_, role)) = Role::NAMED.iter().find(|(known, _)| *known == words.join("_")) {
        return Some((role, 0));
    }
    let known = [ERROR, SHARE, LATENCY, CPU, BACKLOG, REPLICAS, DESIRED, READY, LOAD, GENERAL].concat();
    let other_words = words.iter().filter(|word| !known.contains(&word.as_str())).count();
    Some((suggested_role(&name.to_lowercase().replace(' ', ""), &words)?, 1 + other_words))
}

/// `text` is the name in lower case without spaces, with any PromQL in it.
fn suggested_role(text: &str, words: &[String]) -> Option<Role> {
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let is_share = has(SHARE) || text.contains(")/");
    let counts_requests = text.contains("_count") && !text.contains("_sum");
    Some(match () {
        () if has(ERROR) || text.contains("\"5..\"") => {
            let is_per_time = has(&["per", "rps"]) || text.contains("rate(");
            if is_share || (has(&["rate"]) && !is_per_time) { Role::ErrorRate } else { Role::Errors }
        }
        () if has(LATENCY) && counts_requests => Role::Load,
        () if has(LATENCY) || (has(&["response"]) && has(&["time"])) => latency_role(text, words)?,
        () if has(CPU) && has(&["throttled", "limit", "limits", "target"]) => return None,
        () if has(CPU) && is_share => Role::Cpu,
        () if has(CPU) && has(&["request", "requests", "requested"]) => return None,
        () if has(CPU) && (has(REPLICAS) && has(&["per"]) || text.starts_with("avg(")) => Role::CpuPerReplica,
        () if has(CPU) && has(&["cores", "millicores", "seconds"]) => Role::CpuCores,
        () if has(CPU) => Role::Cpu,
        () if has(&["min", "max", "limit", "unavailable", "unready", "not"]) && !has(&["per"]) => return None,
        () if has(&["memory"]) && !is_share && !has(LOAD) => Role::Memory,
        () if has(BACKLOG) && !has(&["seconds", "ms", "age", "time"]) => Role::Backlog,
        () if has(&["users", "vus"]) => Role::Users,
        () if has(DESIRED) => Role::Desired,
        () if has(READY) => Role::Ready,
        () if has(REPLICAS) && !has(LOAD) && !has(&["restarts", "pending"]) => Role::Replicas,
        () if has(LOAD) && !has(REPLICAS) && !has(&["bytes", "size", "flight", "memory"]) => Role::Load,
        () => return None,
    })
}

/// `None` for a quantile that no role holds.
fn latency_role(text: &str, words: &[String]) -> Option<Role> {
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let is_other = |word: &String| {
        ["quantile", "percentile", "max", "min"].contains(&word.as_str())
            || word.strip_prefix('p').or(word.strip_suffix("th")).is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    let is_quantile = |value: &str| text.contains(&format!("({value},")) || text.contains(&format!("\"{value}\""));
    match () {
        () if has(&["p50", "50th", "median"]) || is_quantile("0.5") || is_quantile("0.50") => Some(Role::LatencyP50),
        () if (has(&["p99", "99th"]) && !has(&["9"])) || is_quantile("0.99") => Some(Role::LatencyP99),
        () => (!words.iter().any(is_other) && !text.contains("quantile")).then_some(Role::LatencyMean),
    }
}

/// The unit that a name states for a role, with the factor that converts it to the role's own.
pub(super) fn stated_unit(name: &str, role: Role) -> Option<(&'static str, f64)> {
    type Unit = (&'static [&'static str], f64);
    const TIMES: &[Unit] = &[
        (&["milliseconds", "ms", "millis"], 1e-3),
        (&["microseconds", "us", "µs"], 1e-6),
        (&["seconds", "s", "sec"], 1.0),
        (&["nanoseconds"], 1e-9),
    ];
    const SIZES: &[Unit] = &[
        (&["kib", "ki"], 1024.0),
        (&["mib", "mi"], 1_048_576.0),
        (&["gib", "gi"], 1_073_741_824.0),
        (&["kb"], 1e3),
        (&["mb"], 1e6),
        (&["gb"], 1e9),
    ];
    let units: &[Unit] = match role {
        Role::LatencyMean | Role::LatencyP50 | Role::LatencyP99 | Role::ColdStart | Role::Window => TIMES,
        Role::Cpu | Role::ErrorRate => &[(&["percent", "pct"], 0.01)],
        Role::CpuCores | Role::CpuPerReplica | Role::CpuRequest | Role::CpuLimit => &[(&["millicores", "m"], 1e-3)],
        Role::Memory | Role::MemoryRequest => SIZES,
        _ => &[],
    };
    let mut words = words(name);
    // The `us` of a region such as `us-east-1` is not a unit.
    let is_region = |pair: &[String]| {
        pair[0] == "us" && ["east", "west", "central", "south", "gov"].iter().any(|it| pair[1].starts_with(it))
    };
    if let Some(index) = words.windows(2).position(is_region) {
        words.remove(index);
    }
    let is_named = |(names, _): &&Unit| words.iter().any(|word| names.contains(&word.as_str()));
    units.iter().find(is_named).map(|&(names, factor)| (names[0], factor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_may_state_the_unit_of_any_role_that_has_one() {
        for (name, role, factor) in [
            ("CPU request (millicores)", Role::CpuRequest, Some(1e-3)),
            ("Memory request (MiB)", Role::MemoryRequest, Some(1_048_576.0)),
            ("memory (KiB)", Role::Memory, Some(1024.0)),
            ("latency (us)", Role::LatencyMean, Some(1e-6)),
            ("latency us-east-1", Role::LatencyMean, None),
        ] {
            assert_eq!(stated_unit(name, role).map(|it| it.1), factor, "{name}");
        }
    }

    #[test]
    fn usual_names_have_their_roles() {
        for (name, role) in [
            ("Requests/s", Some(Role::Load)),
            ("sum(rate(http_requests_total{job=\"web\"}[1m]))", Some(Role::Load)),
            ("sum(rate(http_request_duration_seconds_count[1m]))", Some(Role::Load)),
            ("sum(rate(http_requests_total{code=~\"5..\"}[1m]))", Some(Role::Errors)),
            ("Error rate (%)", Some(Role::ErrorRate)),
            ("kube_horizontalpodautoscaler_status_desired_replicas", Some(Role::Desired)),
            ("kube_deployment_status_replicas_ready", Some(Role::Ready)),
            ("kube_deployment_status_replicas", Some(Role::Replicas)),
            ("Max replicas", None),
            ("CPU %", Some(Role::Cpu)),
            ("sum(rate(container_cpu_usage_seconds_total[1m]))", Some(Role::CpuCores)),
            ("CPU cores per pod", Some(Role::CpuPerReplica)),
            ("CPU request", Some(Role::CpuRequest)),
            ("CPU requested by all pods", None),
            ("histogram_quantile(0.99, sum by (le) (rate(x_duration_seconds_bucket[1m])))", Some(Role::LatencyP99)),
            ("latency p95", None),
            ("p99.9 latency", None),
            ("Response time (ms)", Some(Role::LatencyMean)),
            ("consumer lag", Some(Role::Backlog)),
            ("restarts", None),
        ] {
            assert_eq!(role_of(name).map(|it| it.0), role, "{name}");
        }
    }
}

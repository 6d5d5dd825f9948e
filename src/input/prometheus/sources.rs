//! The usual metrics of HTTP requests, and the queries for a service's load, errors and latency from each.

use crate::history::role::Role;

/// One way in which a proxy or a library counts the requests of a service.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub name: &'static str,
    pub counter: &'static str,
    /// The counter that has the status, if `counter` does not.
    responses: Option<&'static str>,
    /// Labels of which one holds the status, or its class.
    status: &'static [&'static str],
    /// The histogram of durations, and the seconds in its unit.
    histogram: Option<(&'static str, f64)>,
    /// Label matchers, with placeholders, of which one picks the service.
    selectors: &'static [&'static str],
}

const OWN_PODS: &[&str] = &[
    r#"namespace="$namespace",pod=~"$pods""#,
    r#"kubernetes_namespace="$namespace",kubernetes_pod_name=~"$pods""#,
    r#"namespace=~"$namespace_regex|",job=~"($namespace_regex/)?$name_regex""#,
];

const ISTIO_AT_CALLERS: Source = Source {
    name: "Istio, at the callers",
    counter: "istio_requests_total",
    responses: None,
    status: &["response_code"],
    histogram: Some(("istio_request_duration_milliseconds", 1e-3)),
    // A request for which there was no replica has a service, but no workload.
    selectors: &[
        r#"reporter="source",destination_service_namespace="$namespace",destination_service_name="$name""#,
        r#"reporter="source",destination_workload_namespace="$namespace",destination_workload="$name""#,
    ],
};

/// In order of preference. A balancer also counts the requests that never reached a replica.
const SOURCES: [Source; 8] = [
    ISTIO_AT_CALLERS,
    Source {
        name: "ingress-nginx",
        counter: "nginx_ingress_controller_requests",
        responses: None,
        status: &["status"],
        histogram: Some(("nginx_ingress_controller_request_duration_seconds", 1.0)),
        // A scrape that adds labels of the same names moves the controller's own to `exported_`.
        selectors: &[
            r#"exported_namespace="$namespace",exported_service="$name""#,
            r#"exported_namespace="$namespace",service="$name""#,
            r#"namespace="$namespace",service="$name",exported_service="",exported_namespace="""#,
        ],
    },
    Source {
        name: "Envoy",
        counter: "envoy_cluster_upstream_rq_xx",
        responses: None,
        status: &["envoy_response_code_class"],
        histogram: Some(("envoy_cluster_upstream_rq_time", 1e-3)),
        // Contour and Envoy Gateway put the namespace in a cluster's name.
        selectors: &[
            r#"envoy_cluster_name=~"($namespace_regex)_($name_regex)_.+|httproute/$namespace_regex/$name_regex/.+""#,
            r#"envoy_cluster_name="$name""#,
        ],
    },
    Source {
        name: "HAProxy",
        counter: "haproxy_backend_http_requests_total",
        responses: Some("haproxy_backend_http_responses_total"),
        status: &["code"],
        histogram: None,
        selectors: &[r#"proxy=~"($namespace_regex)_(svc_)?($name_regex)_.+""#, r#"proxy="$name""#],
    },
    Source {
        name: "Istio, at the replicas",
        selectors: &[
            r#"reporter="destination",destination_workload_namespace="$namespace",destination_workload="$name""#,
        ],
        ..ISTIO_AT_CALLERS
    },
    Source {
        name: "OpenTelemetry",
        counter: "http_server_request_duration_seconds_count",
        responses: None,
        status: &["http_response_status_code"],
        histogram: Some(("http_server_request_duration_seconds", 1.0)),
        selectors: &[
            OWN_PODS[0],
            r#"k8s_namespace_name="$namespace",k8s_pod_name=~"$pods""#,
            OWN_PODS[2],
            r#"k8s_namespace_name=~"$namespace_regex|",service_name="$name""#,
        ],
    },
    Source {
        name: "Micrometer",
        counter: "http_server_requests_seconds_count",
        responses: None,
        status: &["status"],
        histogram: Some(("http_server_requests_seconds", 1.0)),
        selectors: OWN_PODS,
    },
    Source {
        name: "the service's own counter",
        counter: "http_requests_total",
        responses: None,
        status: &["code", "status", "status_code"],
        histogram: Some(("http_request_duration_seconds", 1.0)),
        selectors: OWN_PODS,
    },
];

/// A status from 500 to 599, or the class `5` or `5xx`.
const SERVER_ERROR: &str = "5(..)?";

/// The rates of some counters, without the duplicates that two scrape jobs or two Prometheus replicas make.
fn rate(series: &str) -> String {
    format!("max without (job, service, endpoint, prometheus, prometheus_replica, replica) (rate({series}[$window]))")
}

/// A source with one of its selectors.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub source: Source,
    selector: &'static str,
}

/// For each source in order of preference, its candidates.
pub(super) fn candidates() -> impl Iterator<Item = impl Iterator<Item = Candidate>> {
    SOURCES.into_iter().map(|source| source.selectors.iter().map(move |&selector| Candidate { source, selector }))
}

impl Candidate {
    /// The series of the counter.
    pub fn series(self) -> String {
        format!("{}{{{}}}", self.source.counter, self.selector)
    }

    pub fn load(self) -> String {
        format!("sum({})", rate(&self.series()))
    }

    pub fn errors(self) -> String {
        let (counter, selector) = (self.source.responses.unwrap_or(self.source.counter), self.selector);
        let rate = |label: &&str| rate(&format!("{counter}{{{selector},{label}=~\"{SERVER_ERROR}\"}}"));
        format!("sum({})", Vec::from_iter(self.source.status.iter().map(rate)).join(" or "))
    }

    /// The queries for the latency of the requests that did not fail, in seconds. The mean comes first.
    pub fn latencies(self) -> Option<[(Role, String); 3]> {
        let (histogram, seconds) = self.source.histogram?;
        let served = String::from_iter(self.source.status.iter().map(|label| format!(",{label}!~\"{SERVER_ERROR}\"")));
        let rate = |part: &str| rate(&format!("{histogram}_{part}{{{}{served}}}", self.selector));
        let unit = if seconds == 1.0 { String::new() } else { format!(" * {seconds}") };
        let quantile = |share: f64| format!("histogram_quantile({share}, sum by (le) ({})){unit}", rate("bucket"));
        Some([
            (Role::LatencyMean, format!("sum({}) / sum({}){unit}", rate("sum"), rate("count"))),
            (Role::LatencyP50, quantile(0.5)),
            (Role::LatencyP99, quantile(0.99)),
        ])
    }
}

/// The names of all the counters that are looked for.
pub(super) fn counters() -> Vec<&'static str> {
    let firsts = SOURCES
        .iter()
        .enumerate()
        .filter(|(index, it)| SOURCES[..*index].iter().all(|other| other.counter != it.counter));
    firsts.map(|(_, source)| source.counter).collect()
}

//! `pull` and the manual's queries, against a real Prometheus.

mod server;

use server::{Prometheus, RECORDED, recorded, run_in, series};

use crate::calibration::assert_is_true_and_predicts;
use crate::docs::{Needs, blocks, pages, run_script, scripts};
use crate::histories::{by, recording};
use crate::lab::{Finished, Lab, assert_has, assert_near, rows};

fn pull(lab: &Lab, url: &str, flags: &[&str]) -> Finished {
    let [from, to] = RECORDED.map(|time| time.to_string());
    lab.try_run(
        &[&["pull", "--prometheus", url, "--namespace", "shop", "--from", &from, "--to", &to, "--out", "out"], flags]
            .concat(),
    )
}

fn of_hpa(metric: &str, hpa: &str, labels: &str, value: f64) -> String {
    series(
        &format!(
            r#"kube_horizontalpodautoscaler_{metric}{{namespace="shop",horizontalpodautoscaler="{hpa}"{labels}}}"#
        ),
        |_| value,
    )
}

#[test]
#[ignore = "needs Prometheus"]
fn pulled_histories_give_the_true_figures_and_predict_another_run() {
    let (server, lab) = (Prometheus::start(&[recorded()], &[]), Lab::new());
    assert_has(&pull(&lab, &server.url, &[]).stdout, &["Pulled 4 of 4", "HAProxy", "spec_target_metric"]);
    // Even the true figures give a quarter too few errors on `slow-start-b`, whose first new pods were slow by chance.
    for (name, tolerance) in [("plain", 0.3), ("slow-start", 0.4)] {
        let (history, policy) = (format!("out/{name}-a/history.csv"), recording(&format!("{name}-a"), "hpa.yaml"));
        lab.run(&["calibrate", &history, "-p", &policy, "--no-report", "--out", "fit"]);
        let scores = assert_is_true_and_predicts(&lab, name, &format!("out/{name}-b/history.csv"));
        assert_near(scores["error_rate"]["simulated"], scores["error_rate"]["real"], tolerance);
    }
}

/// The series of the HPA `plain-a` that the recording lacks.
fn target_series() -> String {
    of_hpa("spec_target_metric", "plain-a", r#",metric_name="cpu",metric_target_type="utilization""#, 60.0)
        + &of_hpa("info", "plain-a", r#",scaletargetref_kind="Deployment",scaletargetref_name="plain-a""#, 1.0)
}

#[test]
#[ignore = "needs Prometheus"]
fn the_commands_of_the_manual_run() {
    let as_web = |text: String| text.replace("plain-a", "web");
    let of_one = String::from_iter(recorded().split_inclusive('\n').filter(|line| line.contains("plain-a")));
    let (server, [from, to]) = (Prometheus::start(&[of_one, target_series()].map(as_web), &[]), RECORDED);
    for script in scripts(Needs::Prometheus) {
        let (lab, range) = (Lab::new(), format!("--from {from} --to {to}"));
        lab.write("deploy/hpa.yaml", as_web(std::fs::read_to_string(recording("plain-a", "hpa.yaml")).unwrap()));
        run_script(&lab, &script.replace("http://localhost:9090", &server.url).replace("--last 7d", &range));
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn with_its_target_series_an_hpa_is_written_and_the_next_command_runs() {
    let (server, lab) = (Prometheus::start(&[recorded(), target_series()], &[]), Lab::new());
    let printed = pull(&lab, &server.url, &["--hpa", "plain-a"]).stdout;
    assert_has(&printed, &["`behavior` is not among them"]);
    let next = shlex::split(printed.lines().last().unwrap()).unwrap();
    assert_has(&lab.run(&Vec::from_iter(next[1..].iter().map(String::as_str))).stderr, &["2 to 30 pods", "at 60%"]);
    assert_near(by("key", &lab.read("out/plain-a/fit/fit.csv"))["cold_start"]["value"], 22.0, 0.15);
}

#[test]
#[ignore = "needs Prometheus"]
fn every_query_in_the_manual_returns_data() {
    let flink = ["flink_jobmanager_job_lastCheckpointFullSize", "flink_taskmanager_job_task_numRecordsIn"];
    let flink = flink.map(|name| series(&format!(r#"{name}{{job_name="plain-a"}}"#), |seconds| seconds));
    let (server, lab, time) =
        (Prometheus::start(&[recorded(), flink.concat()], &[]), Lab::new(), format!("--time={}", RECORDED[0] + 1200));
    let mut queries = Vec::new();
    for (_, page) in pages() {
        // A query goes on in the lines that are indented.
        let text = String::from_iter(blocks(&page, "promql")).replace("\n ", " ").replace("\"web", "\"plain-a");
        queries.extend(text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned));
        queries.extend(page.split("'query=").skip(1).map(|rest| rest.split('\'').next().unwrap().to_owned()));
        for own in page.split("--query '").skip(1).map(|rest| rest.split('\'').next().unwrap()) {
            assert_eq!(pull(&lab, &server.url, &["--query", own]).code, 0, "{own}");
        }
    }
    assert!(queries.len() >= 10);
    for query in queries {
        let answer = run_in(&lab, "promtool", &["query", "instant", &time, &server.url, &query]);
        assert!(answer.contains("=>") && !answer.contains("NaN"), "{query}: {answer}");
    }
}

/// What kube-state-metrics, in two replicas, and cAdvisor tell of a Deployment of two pods and its HPA. Each pod uses 0.3 of
/// the 0.5 cores that its container and its sidecar request. A third pod was evicted. A counter is reset after 10 minutes.
fn deployment(name: &str) -> String {
    let mut text = String::new();
    for instance in ["a", "b"].map(|it| format!(r#",instance="{it}""#)) {
        text += &(of_hpa("spec_max_replicas", &format!("{name}-hpa"), &instance, 9.0));
        for metric in ["spec_replicas", "status_replicas", "status_replicas_ready"] {
            text += &series(
                &format!(r#"kube_deployment_{metric}{{namespace="shop",deployment="{name}"{instance}}}"#),
                |_| 2.0,
            );
        }
        for pod in ["bcdfg", "hjklm"].map(|it| format!(r#"namespace="shop",pod="{name}-7d9f8c6b54-{it}"{instance}"#)) {
            for (container, request, cores) in
                [("app", 0.4, 0.25), ("proxy", 0.1, 0.05), ("POD", 0.0, 0.001), ("", 0.0, 0.301)]
            {
                let (labels, kind) =
                    (format!(r#"{pod},container="{container}""#), if container == "proxy" { "init_" } else { "" });
                text += &series(&format!("container_cpu_usage_seconds_total{{{labels}}}"), |at| {
                    cores * if at > 600.0 { at - 600.0 } else { at + 900.0 }
                });
                text += &series(&format!("container_memory_working_set_bytes{{{labels}}}"), |_| cores * 1e9);
                text += &series(
                    &format!(r#"kube_pod_{kind}container_resource_requests{{{labels},resource="cpu"}}"#),
                    |_| request,
                );
            }
        }
    }
    let evicted = format!(r#"namespace="shop",pod="{name}-55d8b9c7f4-nqrst",container="app",resource="cpu""#);
    text + &series(&format!("kube_pod_container_resource_requests{{{evicted}}}"), |_| 2.0)
}

fn with_label(samples: &str, name: &str, value: &str) -> String {
    samples.replace('{', &format!("{{{name}=\"{value}\","))
}

/// A counter of 38 good requests and 2 bad ones a second, times `scale`, and a histogram in which the good take 50 ms.
fn requests(counter: &str, labels: &str, status: [&str; 3], histogram: Option<(&str, f64)>, scale: f64) -> String {
    let [good, bad] = [status[1], status[2]].map(|code| format!(r#"{labels},{}="{code}""#, status[0]));
    let mut text = String::new();
    for (labels, rate, seconds) in [(good, 38.0 * scale, 0.05), (bad, 2.0 * scale, 0.001)] {
        text += &series(&format!("{counter}{{{labels}}}"), |at| rate * at);
        if let Some((name, per_second)) = histogram {
            text += &series(&format!("{name}_sum{{{labels}}}"), |at| rate * at * seconds * per_second);
            if !counter.starts_with(name) {
                text += &series(&format!("{name}_count{{{labels}}}"), |at| rate * at);
            }
        }
    }
    text
}

#[test]
#[ignore = "needs Prometheus"]
fn each_usual_source_gives_the_same_figures_despite_resets_duplicates_and_pod_level_rows() {
    let pod = |name: &str| format!(r#"namespace="shop",pod="{name}-7d9f8c6b54-bcdfg""#);
    let istio = |name: &str, reporter: &str| {
        let labels =
            format!(r#"reporter="{reporter}",destination_workload_namespace="shop",destination_workload="{name}""#);
        requests(
            "istio_requests_total",
            &labels,
            ["response_code", "200", "503"],
            Some(("istio_request_duration_milliseconds", 1e3)),
            1.0,
        )
    };
    let nginx = |name: &str, scale| {
        let labels = format!(r#"namespace="ingress",exported_namespace="shop",exported_service="{name}""#);
        let histogram = Some(("nginx_ingress_controller_request_duration_seconds", 1.0));
        requests("nginx_ingress_controller_requests", &labels, ["status", "200", "502"], histogram, scale)
    };
    let own = |name: &str, counter: &str, label: &str, histogram: &str| {
        requests(counter, &pod(name), [label, "200", "500"], Some((histogram, 1.0)), 1.0)
    };
    let plain = |name: &str| own(name, "http_requests_total", "code", "http_request_duration_seconds");
    let envoy = requests(
        "envoy_cluster_upstream_rq_xx",
        r#"envoy_cluster_name="shop_c_80""#,
        ["envoy_response_code_class", "2", "5"],
        Some(("envoy_cluster_upstream_rq_time", 1e3)),
        1.0,
    );
    let services = [
        ("a", "Istio, at the callers", istio("a", "source") + &istio("a", "destination") + &plain("a")),
        (
            "b",
            "ingress-nginx",
            String::from_iter(["0", "1"].map(|it| with_label(&nginx("b", 1.0), "prometheus_replica", it)))
                + &plain("b"),
        ),
        ("c", "Envoy", envoy),
        (
            "d",
            "OpenTelemetry",
            own(
                "d",
                "http_server_request_duration_seconds_count",
                "http_response_status_code",
                "http_server_request_duration_seconds",
            ),
        ),
        (
            "web",
            "Micrometer",
            own("web", "http_server_requests_seconds_count", "status", "http_server_requests_seconds"),
        ),
        // Most of its requests do not pass the ingress.
        ("web-api", "the service's own counter", nginx("web-api", 0.25) + &plain("web-api")),
    ];
    let samples = String::from_iter(services.iter().map(|(name, _, requests)| deployment(name) + requests));
    let (server, lab) = (Prometheus::start(&[samples], &[]), Lab::new());
    let done = pull(&lab, &server.url, &[]);
    assert_has(&done.stderr, &["ingress-nginx sees only 25%"]);
    for (name, source, _) in services {
        let hpa = format!("{name}-hpa");
        assert!(
            done.stdout.lines().any(|line| line.starts_with(&hpa) && line.contains(source)),
            "{name}: {}",
            done.stdout
        );
        let history = rows(&lab.read(&format!("out/{hpa}/history.csv")));
        let expected = [
            ("load", 40.0),
            ("errors", 2.0),
            ("latency_mean", 0.05),
            ("desired", 2.0),
            ("replicas", 2.0),
            ("ready", 2.0),
        ];
        let resources = [("cpu_cores", 0.6), ("cpu", 0.6), ("cpu_request", 0.5), ("memory", 3e8)];
        for (column, value) in expected.into_iter().chain(resources) {
            history.iter().for_each(|row| assert_near(row[column], value, 1e-4));
        }
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn a_gap_in_the_scrapes_is_no_dip_and_clusters_are_not_mixed() {
    let cluster = |name: &str, rate: f64| {
        let counter = |at: f64| if (900.0..1300.0).contains(&at) { f64::NAN } else { 1e6 + rate * at };
        with_label(
            &(deployment("web") + &series(r#"http_requests_total{namespace="shop",job="web"}"#, counter)),
            "cluster",
            name,
        )
    };
    let (server, lab) = (Prometheus::start(&[cluster("east", 30.0) + &cluster("west", 70.0)], &[]), Lab::new());
    assert_has(&pull(&lab, &server.url, &[]).stderr, &["`east`, `west`", "--cluster"]);
    assert_eq!(pull(&lab, &server.url, &["--cluster", "east"]).code, 0);
    let (gap, known): (Vec<_>, Vec<_>) =
        rows(&lab.read("out/web-hpa/history.csv")).into_iter().partition(|row| row.text("load").is_empty());
    assert!(gap.len() >= 400 / 15 && known.len() > 100 && gap.iter().all(|row| row.text("errors").is_empty()));
    known.iter().for_each(|row| assert_near(row["load"], 30.0, 1e-6));
}

#[test]
#[ignore = "needs Prometheus"]
fn a_private_ca_is_trusted_only_when_it_is_given() {
    let lab = Lab::new();
    let new_certificate = |name: &str, more: &str| {
        let line =
            format!("req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        run_in(&lab, "openssl", &Vec::from_iter(line.split_whitespace()));
    };
    new_certificate("ca", "");
    new_certificate(
        "server",
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    lab.write("web.yaml", "tls_server_config: {cert_file: server.pem, key_file: server.key}");
    let flags = [&format!("--web.config.file={}", lab.path("web.yaml").display()), "--web.route-prefix=/prefix"];
    let server = Prometheus::start(&[recorded()], &flags);
    let url = server.url.replace("http", "https") + "/prefix";
    assert_has(&pull(&lab, &url, &[]).stderr, &["not trusted", "--ca-file"]);
    assert_has(&pull(&lab, &url, &["--ca-file", "ca.pem", "--hpa", "plain-a"]).stdout, &["Pulled 1 of 1"]);
}

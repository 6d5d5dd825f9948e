//! The scenarios and the policy that are timed.

use std::f64::consts::TAU;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use scalesim::{Policy, Scenario};
use serde_json::json;
use tempfile::TempDir;

pub const CAPACITY: f64 = 12.0;
pub const TARGET: f64 = 0.7;

const TRACE: &str = "shape = 'trace', file = 't.csv', values = 'per-second', step = '1m'";
const COLD_START: &str = "cold_start.stages = [{ time = '20s' }, { time = { median = '60s', p95 = '100s' } }]";

fn on_cpu(target: f64) -> String {
    let rule = format!("kind = 'proportional', signal = 'cpu', target = {target}, tolerance = 0.1");
    format!("max = 20000\ndown.window = '5m'\nrule = [{{ {rule} }}]")
}

pub struct Files {
    folder: TempDir,
    /// Requests per second in each minute of two weeks, sized for about 50 replicas.
    pub minutes: Vec<f64>,
}

impl Files {
    pub fn new() -> Self {
        let mut dice = ChaCha8Rng::seed_from_u64(1);
        let day = |minute| 400.0 - 250.0 * (TAU * f64::from(minute) / 1440.0).cos();
        let minutes = (0..14 * 1440).map(|minute| day(minute) * dice.random_range(0.93..1.07)).collect();
        Self { folder: TempDir::new().unwrap(), minutes }
    }

    pub fn policy(&self) -> Policy {
        self.policy_at(TARGET)
    }

    pub fn policy_at(&self, target: f64) -> Policy {
        Policy::load(self.write("p.toml", on_cpu(target))).unwrap()
    }

    /// The two-week trace, with clients who try a failed request up to three more times.
    pub fn retrying(&self, backoff: &str) -> Scenario {
        self.traced(1.0);
        let text = format!("base = 's.toml'\nworkload.retries = {{ count = 3, backoff = '{backoff}' }}");
        Scenario::load(self.write("retrying.toml", text)).unwrap()
    }

    /// The two-week trace, with metrics that have no noise.
    pub fn noiseless(&self) -> Scenario {
        self.traced(1.0);
        Scenario::load(self.write("noiseless.toml", "base = 's.toml'\nmetrics.noise = false".into())).unwrap()
    }

    /// Three days of the trace on `count` services of about 50 replicas, each of which calls the next `fan_out` that no
    /// other calls. With no fan-out, each has the trace to itself.
    pub fn graph(&self, count: usize, fan_out: usize) -> (Scenario, Policy) {
        self.traced(1.0);
        let callees = |index: usize| fan_out * index + 1..(fan_out * (index + 1) + 1).min(count);
        let mut sizes = vec![1; count];
        (0..count).rev().for_each(|index| sizes[index] += callees(index).map(|it| sizes[it]).sum::<usize>());
        let (mut scenario, mut policy) = (format!("duration = '3d'\n{COLD_START}\n"), String::new());
        for (index, size) in sizes.into_iter().enumerate() {
            let calls = Vec::from_iter(callees(index).map(|it| format!("{{ to = 's{it}' }}"))).join(", ");
            let load = if index == 0 || fan_out == 0 { format!("load = {{ {TRACE} }}") } else { String::new() };
            // Four threads for the service's own work, and four for each service that a request waits for.
            let workload =
                format!("concurrency = {}, service_time = '333ms', cpu.per_request = {}", 4 * size, 1.0 / CAPACITY);
            scenario += &format!(
                "[service.s{index}]\n{load}\nworkload = {{ {workload}, timeout = '5m' }}\ncalls = [{calls}]\n"
            );
            policy += &format!("[service.s{index}]\n{}\n", on_cpu(TARGET));
        }
        (
            Scenario::load(self.write("graph.toml", scenario)).unwrap(),
            Policy::load(self.write("each.toml", policy)).unwrap(),
        )
    }

    /// A day of 100 services with about `pods` pods each, ten to a node, under a node autoscaler of some `kind`. The services
    /// have three sizes of pod, and peak within six hours of each other.
    pub fn cluster(&self, pods: u32, kind: &str) -> (Scenario, Policy) {
        let sizes = [(8, 0.3), (16, 0.58), (32, 1.2)].map(|(cpu, price)| {
            format!("{{ name = 'm{cpu}', cpu = {cpu}, memory = '{}GiB', price = {price} }}", 4 * cpu)
        });
        let nodes = format!("boot = [{{ time = {{ median = '2m', p95 = '4m' }} }}]\ntype = [{}]", sizes.join(", "));
        let mut scenario = format!("duration = '1d'\nzones = 3\n{COLD_START}\n[nodes]\n{nodes}\n");
        let mut policy = format!("nodes.kind = '{kind}'\n");
        for index in 0..100 {
            let (mean, cpu) = (f64::from(pods) * TARGET * 100.0, [1.0, 1.5, 2.0][index % 3]);
            let load = format!("low = {}, high = {}, peak = '{}:00'", 0.6 * mean, 1.4 * mean, 12 + index % 7);
            scenario += &format!(
                "[service.s{index}]\nload = {{ shape = 'daily', {load} }}\n\
                 workload = {{ capacity = 100, cpu.request = {cpu}, memory.request = '3GiB' }}\n"
            );
            policy += &format!("[service.s{index}]\n{}\n", on_cpu(TARGET));
        }
        (
            Scenario::load(self.write("cluster.toml", scenario)).unwrap(),
            Policy::load(self.write("each.toml", policy)).unwrap(),
        )
    }

    /// The two-week trace as a scenario, with the rate and a replica's capacity both multiplied by `times`.
    pub fn traced(&self, times: f64) -> Scenario {
        self.write("t.csv", self.minutes.iter().map(|rate| format!("{rate}\n")).collect::<String>());
        let load = format!("{TRACE}, scale = {times}");
        self.scenario(14, &load, CAPACITY * times)
    }

    pub fn daily(&self, days: u32) -> Scenario {
        self.scenario(days, "shape = 'daily', low = 150, high = 650", CAPACITY)
    }

    /// A constant load with so many requests per replica that noise never changes the count.
    pub fn steady(&self, replicas: u32) -> Scenario {
        self.scenario(14, &format!("shape = 'constant', rate = {}", f64::from(replicas) * TARGET * 1000.0), 1000.0)
    }

    /// A scenario of about five million requests on about a thousand replicas.
    pub fn crowded(&self, balancer: &str) -> Scenario {
        self.lasting("10m", &format!("shape = 'constant', rate = {}", 1000.0 * TARGET * CAPACITY), CAPACITY);
        Scenario::load(self.write("crowded.toml", format!("base = 's.toml'\nworkload.balancer = '{balancer}'")))
            .unwrap()
    }

    /// The wall-clock seconds that 200 runs of the two-week trace take, through the command line.
    pub fn sweep(&self, threads: &str) -> f64 {
        self.traced(1.0);
        let mut command = Command::new(env!("CARGO_BIN_EXE_scalesim"));
        command.current_dir(&self.folder).args(["sweep", "s.toml", "-p", "p.toml", "--seeds", "10", "--no-report"]);
        let start = Instant::now();
        command.args(["--vary", "policy.down.window=1m..20m:1m", "--jobs", threads, "--out", threads]);
        assert!(command.output().unwrap().status.success());
        let seconds = start.elapsed().as_secs_f64();
        std::fs::remove_dir_all(self.folder.path().join(threads)).unwrap();
        seconds
    }

    /// The seconds that `stress` takes on one thread, for a week of the trace under an HPA.
    pub fn stress(&self, flags: &[&str]) -> f64 {
        let (mut command, start) = (self.on_a_week("stress"), Instant::now());
        assert!(command.args(flags).output().unwrap().status.success());
        start.elapsed().as_secs_f64()
    }

    /// The seconds that `serve` takes, on one thread, to answer a moved control, and then to give the figures of all
    /// ten seeds. Each answer runs the policy as given and the changed one.
    pub fn serve(&self) -> [f64; 2] {
        let mut server =
            self.on_a_week("serve").args(["--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let ask = |topic: &str, target: u32| {
            let settings = [format!("policy.spec.metrics.0.resource.target.averageUtilization={target}")];
            let question = json!({ "tab": 1, "turn": 1, "topic": topic, "settings": settings, "faults": [] });
            let start = Instant::now();
            let answer =
                agent.post(format!("{url}ask")).send(question.to_string()).unwrap().body_mut().read_to_string();
            assert!(answer.unwrap().contains("changed policy"));
            start.elapsed().as_secs_f64()
        };
        let median = |topic| {
            let mut times = Vec::from_iter((61..=71).map(|target| ask(topic, target)));
            times.sort_by(f64::total_cmp);
            times[5]
        };
        let times = ["run", "figures"].map(median);
        _ = (server.kill(), server.wait());
        times
    }

    /// A command on a week of the trace under the bundled HPA, with one thread.
    fn on_a_week(&self, name: &str) -> Command {
        self.traced(1.0);
        let mut command = Command::new(env!("CARGO_BIN_EXE_scalesim"));
        command.current_dir(&self.folder).args([name, "s.toml", "--set", "scenario.duration=7d", "--jobs", "1"]);
        command.args(["-p", concat!(env!("CARGO_MANIFEST_DIR"), "/policies/hpa.yaml")]);
        command.args(["--set", "policy.spec.maxReplicas=400"]);
        command
    }

    fn scenario(&self, days: u32, load: &str, capacity: f64) -> Scenario {
        self.lasting(&format!("{days}d"), load, capacity)
    }

    fn lasting(&self, duration: &str, load: &str, capacity: f64) -> Scenario {
        let text = format!(
            "duration = '{duration}'
             load = [{{ {load} }}]
             workload = {{ capacity = {capacity}, concurrency = 4 }}
             {COLD_START}"
        );
        Scenario::load(self.write("s.toml", text)).unwrap()
    }

    fn write(&self, name: &str, text: String) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }
}

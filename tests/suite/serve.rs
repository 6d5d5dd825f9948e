//! `scalesim serve`, over HTTP and in a real browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::lab::{Finished, Lab, assert_has, files_below, project};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

const HPA: &str = "\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 4
  maxReplicas: 40
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 50
";

const SERVICE: &str = "policies = ['hpa.yaml']\nworkload.capacity = 100\ncold_start.stages = '1m'\n";

pub struct Server {
    process: Child,
    /// The host and the port.
    address: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

impl Server {
    pub fn start(lab: &Lab, arguments: &[&str]) -> Self {
        let mut command = lab.command(&[&["serve", "--port", "0"], arguments].concat());
        let mut process =
            command.env("TMPDIR", lab.path("")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: url.trim_start_matches("http://").trim_end_matches('/').into() }
    }

    /// The status and the body.
    pub fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn ask(&self, own: Json) -> Json {
        let mut question = json!({ "tab": 1, "turn": 1, "topic": "run", "settings": [], "faults": [], "keys": [] });
        own.as_object().unwrap().iter().for_each(|(key, value)| question[key] = value.clone());
        serde_json::from_str(&self.send("POST /ask", "Host: localhost\r\n", &question.to_string()).1).unwrap()
    }
}

fn files() -> Lab {
    let lab = Lab::new();
    let day = "duration = '1d'\nload = [{ shape = 'steps', points = [['0s', 200], ['12h', 600]] }]";
    lab.write("hpa.yaml", HPA).write("day.toml", format!("{SERVICE}{day}\n"));
    let rows = (0..60).map(|minute| format!("2026-03-02T00:{minute:02}:00Z,300,{}\n", if minute < 30 { 6 } else { 7 }));
    lab.write("history.csv", format!("time,load,ready\n{}", String::from_iter(rows)));
    let trace = "load = [{ shape = 'trace', file = 'history.csv', column = 'load', values = 'per-second' }]";
    lab.write("recorded.toml", format!("{SERVICE}{trace}"));
    let services = format!(
        "description = '{MARKUP}'\nduration = '1h'\ncold_start.stages = '1m'
         [service.web]
         load = [{{ shape = 'constant', rate = 100 }}]
         workload = {{ service_time = '10ms', concurrency = 50, replicas = 4 }}
         calls = [{{ to = '{MARKUP}', per_request = 3 }}]
         [service.'{MARKUP}']
         workload = {{ capacity = 200, replicas = 4 }}\n"
    );
    lab.write(&format!("{MARKUP}.toml"), services);
    lab
}

#[test]
fn only_the_servers_own_page_is_answered() {
    let lab = files();
    let server = Server::start(&lab, &["day.toml"]);
    assert!(server.address.starts_with("127.0.0.1:"));
    let own = format!("Host: {}\r\n", server.address);
    for (request, headers, status) in [
        ("GET /", own.clone(), 200),
        ("GET /plotly.js", "Host: localhost:8000\r\nOrigin: http://localhost:8000\r\n".into(), 200),
        ("GET /", String::new(), 403),
        ("GET /", "Host: localhost.example.com\r\n".into(), 403),
        ("POST /ask", format!("{own}Origin: http://example.com\r\n"), 403),
        ("POST /ask", format!("{own}Origin: http://127.0.0.1:1\r\n"), 403),
        ("POST /ask", format!("{own}Origin: null\r\n"), 403),
        ("POST /ask", own.clone(), 400),
        ("GET /day.toml", own.clone(), 404),
        ("GET /../serve/page/main.js", own.clone(), 404),
    ] {
        assert_eq!(server.send(request, &headers, "").0, status, "{request} with {headers}");
    }
}

#[test]
fn the_page_cannot_name_a_file_or_a_script() {
    let lab = files();
    let server = Server::start(&lab, &["recorded.toml"]);
    for setting in [
        "scenario.load.0.file=other.csv",
        "scenario.load=[{ shape = 'trace', file = 'other.csv' }]",
        "scenario.neighbour={ load = { shape = 'trace', 'file' = 'other.csv' } }",
        "scenario.uncertainty.'load.0.file'.draws=['other.csv', 'other.csv']",
        "scenario.base=day.toml",
        "scenario.policies=['other.toml']",
        "policy.manifest=other.yaml",
        "policy.service.web.manifest=other.yaml",
        "policy.rule={ kind = 'script', source = '4' }",
        "policy.values.name='{{ .Files.Get \"other\" }}'",
    ] {
        let answer = server.ask(json!({ "scenario": "recorded", "settings": [setting] }));
        assert_has(answer["error"].as_str().unwrap(), &["the page cannot set a file or a script"]);
    }
    assert_has(server.ask(json!({ "scenario": "day" }))["error"].as_str().unwrap(), &["there is no scenario `day`"]);
    let steps = "policy.spec.behavior.scaleUp.policies=[{ type = 'Pods', value = 1, periodSeconds = 60 }]";
    assert_eq!(server.ask(json!({ "settings": [steps] }))["error"], Json::Null);
}

#[test]
fn a_newer_question_stops_an_older_one_and_too_much_work_is_refused() {
    let lab = files();
    let server = Server::start(&lab, &["day.toml", "--engine", "request"]);
    // Ten runs of 35 million requests each would last until the server's limit of 20 seconds.
    std::thread::scope(|threads| {
        let older = threads.spawn(|| server.ask(json!({ "topic": "figures" })));
        while !older.is_finished() {
            assert_eq!(server.ask(json!({ "turn": 2, "settings": ["scenario.duration=10s"] }))["chart"]["end"], 10.0);
        }
        assert_eq!(older.join().unwrap(), json!({ "stale": true }));
    });
    let answer = server.ask(json!({ "settings": ["scenario.duration=30d"] }));
    assert_has(answer["error"].as_str().unwrap(), &["too many for the page"]);
}

#[test]
fn the_controls_have_the_values_of_the_files_and_the_ranges_of_the_readers() {
    let lab = files();
    let answer = Server::start(&lab, &["day.toml"]).ask(json!({ "topic": "controls", "keys": ["policy.guard.kind"] }));
    let main = answer["main"].as_array().unwrap();
    let given = Vec::from_iter(main.iter().map(|it| format!("{}={}", it["key"], it["given"]).replace('"', "")));
    let expected = "policy.spec.minReplicas=4 policy.spec.maxReplicas=40 \
        policy.spec.behavior.scaleDown.stabilizationWindowSeconds=300 \
        policy.spec.metrics.0.resource.target.averageUtilization=50 scenario.growth=1 scenario.workload.capacity=100 \
        scenario.cold_start.stages=1m scenario.slo.availability= scenario.slo.latency=";
    assert_eq!(given.join(" "), expected);
    // Kubernetes takes no maximum of 0.
    assert_eq!(main[1]["steps"][0], "1");
    assert!(answer["added"][0]["choices"].as_array().unwrap().contains(&json!("create-health")));
}

#[test]
fn every_lesson_opens_with_no_arguments_and_takes_the_next_step_of_each_slider() {
    let lab = Lab::new();
    let server = Server::start(&lab, &[]);
    let catalogue = server.ask(json!({ "topic": "catalogue" }));
    let lessons = catalogue["scenarios"].as_array().unwrap();
    assert_eq!(lessons.len(), files_below(project("scenarios"), "toml").len());
    for name in lessons.iter().map(|lesson| &lesson["name"]) {
        let controls = server.ask(json!({ "topic": "controls", "scenario": name }));
        for control in controls["main"].as_array().unwrap() {
            let (key, steps) = (control["key"].as_str().unwrap(), control["steps"].as_array().unwrap());
            let given = steps.iter().position(|step| *step == control["given"]).unwrap_or(steps.len() / 2);
            let is_valid = |step: &Json| {
                let settings = [
                    format!("{key}={}", step.as_str().unwrap()),
                    "scenario.measure_from=0s".into(),
                    "scenario.duration=1m".into(),
                ];
                server.ask(json!({ "scenario": name, "settings": settings }))["error"].is_null()
            };
            let neighbours = [given.wrapping_sub(1), given + 1].map(|index| steps.get(index));
            assert!(neighbours.into_iter().flatten().any(is_valid), "{name}: {control}");
        }
    }
}

#[test]
fn the_diff_gives_the_figures_of_the_page_and_no_file_is_changed() {
    let lab = files();
    lab.write("crash.toml", "base = 'day.toml'\n\n[[fault]] # at night\nkind = 'crash'\nfrom = '2h'\n");
    let contents = || ["crash.toml", "day.toml", "hpa.yaml"].map(|name| lab.read(name));
    let (before, server) = (contents(), Server::start(&lab, &["crash.toml"]));
    let settings = ["policy.spec.maxReplicas=9", "scenario.workload.capacity=80", "scenario.slo.availability=99%"];
    let spike = json!({ "kind": "load-surge", "from": "1h", "lasts": "10m", "factor": "2" });
    let text = |html: &Json| {
        let first = html.as_str().unwrap().split("<pre>").nth(1).unwrap().split("</pre>").next().unwrap();
        first.replace("&quot;", "\"") + "\n"
    };
    let diff = text(&server.ask(json!({ "topic": "diff", "settings": settings, "faults": [spike] }))["diff"]);
    let command = text(&server.ask(json!({ "settings": settings, "faults": [spike] }))["figures"]["commands"]);
    assert_eq!(contents(), before);

    let words = shlex::split(&format!("{command} --format csv --no-report")).unwrap();
    let offered = lab.run(&Vec::from_iter(words[1..].iter().map(String::as_str))).stdout;
    lab.write("page.patch", diff);
    assert!(Command::new("git").args(["apply", "page.patch"]).current_dir(lab.path("")).status().unwrap().success());
    assert_eq!(lab.run(&["run", "crash.toml", "--seeds", "1", "--format", "csv", "--no-report"]).stdout, offered);
}

#[test]
fn both_runs_share_their_prices_and_their_clock() {
    let lab = files();
    let settings = ["scenario.skip=1h", "scenario.price=1", "scenario.currency=EUR"];
    let spike = json!({ "kind": "load-surge", "from": "30m", "lasts": "10m", "factor": "2" });
    let answer = Server::start(&lab, &["day.toml"]).ask(json!({ "settings": settings, "faults": [spike] }));
    assert_eq!(answer["chart"]["faults"], json!([[1800.0, 2400.0]]));
    assert_has(answer["figures"]["answer"].as_str().unwrap(), &["EUR a month", "world as given"]);
    assert_eq!(answer["figures"]["commands"].as_str().unwrap().matches("scenario.skip=1h").count(), 2);
}

#[test]
fn the_figures_do_not_depend_on_earlier_questions() {
    let lab = files();
    let start = || Server::start(&lab, &["recorded.toml", "--seeds", "2"]);
    let (server, max) = (start(), "policy.spec.maxReplicas=9");
    for settings in [vec![], vec![max], vec![max, "scenario.growth=2"], vec!["scenario.growth=2"]] {
        let question = json!({ "topic": "figures", "settings": settings });
        let answer = server.ask(question.clone());
        assert!(answer["answer"].is_string(), "{answer}");
        assert_eq!(answer, start().ask(question));
    }
}

#[test]
fn a_diff_changes_a_list_of_the_base_and_names_what_it_leaves_out() {
    let lab = files();
    lab.write("variant.toml", "base = 'day.toml'\n");
    let settings = ["scenario.load.0.points.1.1=700", "policy.guard.kind=create-health", "policy.spec.maxReplicas=9"];
    let answer = Server::start(&lab, &["variant.toml"]).ask(json!({ "topic": "diff", "settings": settings }));
    let words =
        ["+set = [&quot;scenario.load.0.points.1.1=700&quot;]", "+  maxReplicas: 9", "found for <code>policy.guard"];
    assert_has(answer["diff"].as_str().unwrap(), &words);
}

#[test]
fn a_start_that_cannot_work_is_refused() {
    let lab = files();
    lab.write("broken.toml", "load = 3");
    lab.refuses(&["serve", "broken.toml"], &["broken.toml"]);
    lab.refuses(&["serve", "-p", "hpa.yaml"], &["`-p` needs a scenario"]);
    let server = Server::start(&lab, &["."]);
    assert_has(server.ask(json!({ "scenario": "broken" }))["error"].as_str().unwrap(), &["broken.toml"]);
    lab.refuses(&["serve", "day.toml", "--port", server.address.split(':').nth(1).unwrap()], &["cannot listen"]);
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn the_page_works_in_a_browser() {
    let lab = files();
    let server = Server::start(&lab, &["."]);
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_scalesim"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut node = Command::new("node");
    node.args([project("tests/browser/serve.js"), format!("http://{}/", server.address)]).env("PATH", path);
    let Finished { code, stdout, stderr } = Finished::of(node.current_dir(lab.path("")));
    assert_eq!(code, 0, "{stdout}{stderr}");
    assert_has(&stdout, &["pass 5"]);
}

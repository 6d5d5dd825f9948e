//! Tests of policies as a repository keeps them, of writing a winner back, and of the gate on pull requests.
//!
//! The ignored ones need helm, kustomize, actionlint, curl or jq.

mod against;
mod folders;
mod helm;
mod kustomize;
mod recipes;
mod terraform;
mod terraform_json;
mod write_back;

use std::process::Command;

use crate::docs::{Needs, run_script, scripts};
use crate::lab::{Finished, Lab, rows};

/// The load rises fivefold and falls again, so that both bounds, the target and the windows all matter.
const SCENARIO: &str = "duration = '3h'
    load = [{ shape = 'steps', points = [['0s', 100], ['30m', 1500], ['90m', 500], ['2h', 100]] }]
    cold_start.stages = [{ time = '60s' }]
    workload = { capacity = 100, arrivals = 'even', service_cv = 0, cpu.per_request = 0.004 }";

fn deployment(name: &str, cpu: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels: {{app: shop}}
  template:
    metadata:
      labels: {{app: shop}}
    spec:
      containers:
        - name: main
          image: example/main:1
          resources: {{requests: {{cpu: {cpu}}}}}
"
    )
}

fn hpa(name: &str, [min, max, percent]: [u32; 3]) -> String {
    format!(
        "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {name}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {name}}}
  minReplicas: {min}
  maxReplicas: {max}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: {percent}
"
    )
}

fn plain(name: &str, cpu: &str, figures: [u32; 3]) -> String {
    format!("{}---\n{}", deployment(name, cpu), hpa(name, figures))
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("s.toml", SCENARIO);
    lab
}

/// Every measure of a run of `s.toml`.
#[track_caller]
fn measures(lab: &Lab, policy: &str, flags: &[&str]) -> String {
    let run = ["run", "s.toml", "-p", &format!("p={policy}"), "--no-report", "--no-cross-check", "--format", "csv"];
    lab.run(&[&run, flags].concat()).stdout
}

/// Checks that a policy gives the same run as a plain file with this text, and that this run scales.
#[track_caller]
fn assert_runs_like(lab: &Lab, policy: &str, flags: &[&str], plain: &str) {
    lab.write("plain/same.yaml", plain);
    let expected = measures(lab, "plain/same.yaml", &[]);
    assert!(rows(&expected)[0]["changes"] > 1.0);
    assert_eq!(measures(lab, policy, flags), expected);
}

fn try_git(lab: &Lab, arguments: &[&str]) -> Finished {
    let mut git = Command::new("git");
    git.current_dir(lab.path("")).args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    Finished::of(git.args(arguments).envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]))
}

#[track_caller]
fn git(lab: &Lab, arguments: &[&str]) -> String {
    let finished = try_git(lab, arguments);
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    finished.stdout
}

/// Commits everything to `main`, in a new repository if there is none.
pub fn commit(lab: &Lab) {
    git(lab, &["init", "--quiet", "--initial-branch=main"]);
    git(lab, &["add", "--all"]);
    git(lab, &["commit", "--quiet", "--message", "A change"]);
}

/// Tunes a light load with one value for each of some keys. If one of them lowers the minimum, they are the winner.
fn tune(lab: &Lab, policy: &str, settings: &[&str], flags: &[&str]) -> Finished {
    let varies = settings.iter().flat_map(|setting| ["--vary", setting]);
    let light = "--set=scenario.load.0.points=[['0s', 10]]";
    let tune = ["tune", "s.toml", light, "-p", policy, "--margin", "0", "--no-report", "--out", "out"];
    lab.try_run(&Vec::from_iter(tune.into_iter().chain(varies).chain(flags.iter().copied())))
}

/// Commits the files, tunes with `--write`, and returns the lines that `git diff` then removes and adds.
#[track_caller]
fn written(lab: &Lab, policy: &str, settings: &[&str]) -> Vec<String> {
    commit(lab);
    let finished = tune(lab, policy, settings, &["--write"]);
    assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
    let diff = git(lab, &["diff", "--unified=0", "--", ":!out"]);
    let is_shown = |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("--- ");
    diff.split('\n').filter(is_shown).map(|line| line.replace("+++ b/", "")).collect()
}

#[test]
#[ignore = "needs helm"]
fn the_commands_of_the_manual_run() {
    scripts(Needs::Helm).iter().for_each(|script| run_script(&Lab::new(), script));
}

//! `tune` with no flags: the scenario's SLO, the usual keys and the safety margin.

use crate::lab::{Lab, assert_has, clockwork, project, rows};

/// The target is what one replica is asked to serve, of the 100 a second that it can.
fn by_rate(target: u32) -> String {
    format!("max = 99\nrule = [{{ kind = 'proportional', signal = 'rate', target = {target} }}]")
}

/// The winner's machine-hours on an hour of 1,000 requests a second, and what was printed.
fn tune_flat_load(target: u32, flags: &[&str]) -> (f64, String) {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("1h", "['0s', 1000]", "queue = 0\n[slo]\navailability = '99.99%'"))
        .write("p.toml", by_rate(target));
    let vary = ["--vary", "policy.rule.0.target=50..100:1", "--budget", "25"];
    let said =
        lab.run(&[&["tune", "s.toml", "-p", "p.toml", "--out", "out", "--no-report"], &vary[..], flags].concat());
    (rows(&lab.read("out/summary.csv"))[1]["machine_hours"], said.stdout)
}

#[test]
fn the_winner_survives_a_sudden_rise_and_the_cost_of_that_is_given() {
    let (hours, said) = tune_flat_load(50, &[]);
    assert_eq!(hours, 13.0);
    assert_has(&said, &["a sudden 30% rise in load", "The margin adds 30% to the cost", "`--margin"]);
    assert_eq!(tune_flat_load(50, &["--margin", "50%"]).0, 15.0);
    let (hours, said) = tune_flat_load(50, &["--margin", "0"]);
    assert_eq!(hours, 10.0);
    assert_has(&said, &["There is no safety margin"]);
}

#[test]
fn the_default_margin_is_no_more_than_the_policy_as_given_survives() {
    // A target of 84 gives twelve replicas.
    let (hours, said) = tune_flat_load(84, &[]);
    assert_eq!(hours, 12.0);
    assert_has(&said, &["Keep p as it is", "a sudden 20% rise in load"]);
    assert_has(&tune_flat_load(100, &[]).1, &["no safety margin, because p itself survives no sudden rise"]);
}

#[test]
fn a_margin_that_nothing_meets_is_named_as_the_obstacle() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("1h", "['0s', 1000]", "queue = 0")).write("p.toml", by_rate(50));
    let tune =
        ["tune", "s.toml", "-p", "p.toml", "--no-report", "--vary", "policy.rule.0.target=50..100:10", "--margin"];
    let said = lab.try_run(&[&tune[..], &["150%"]].concat());
    assert_eq!(said.code, 1);
    assert_has(&said.stdout, &["No setting meets the assumed SLO with the safety margin", "a smaller `--margin`"]);
    lab.refuses(&[&tune[..], &["30"]].concat(), &["give a percentage"]);
}

#[test]
fn it_works_on_what_init_wrote_with_no_flag() {
    let lab = Lab::new();
    lab.write("t.csv", "minute,rps\n0,400\n10,450\n20,400\n")
        .write("hpa.yaml", std::fs::read(project("policies/hpa.yaml")).unwrap());
    lab.run(&[
        "init",
        "scaling",
        "--load",
        "t.csv",
        "--policy",
        "hpa.yaml",
        "--capacity",
        "20",
        "--availability",
        "99.5%",
    ]);
    let said = lab.run(&["tune", "scaling/scenario.toml", "--budget", "15", "--no-report"]).stdout;
    assert_has(
        &said,
        &["averageUtilization", "30 to 90", "stabilizationWindowSeconds", "minReplicas", "`availability >= 99.5%`"],
    );
    let tuned = ["run", "scaling/scenario.toml", "-p", "outputs/tune-scenario/hpa-tuned.yaml", "--no-report"];
    assert_has(&lab.run(&tuned).stdout, &["hpa-tuned meets the SLO"]);
}

#[test]
fn each_platform_has_usual_keys() {
    let lab = Lab::new();
    for (policy, keys) in [
        ("cpu.toml", &["policy.min ", "policy.down.window", "policy.rule.0.target", "0.3 to 0.9"][..]),
        ("rate.toml", &["policy.rule.0.target"]),
        ("platforms/keda.yaml", &["minReplicaCount", "policy.spec.triggers.0.metadata"]),
        ("platforms/knative.yaml", &["scale-down-delay", "autoscaling.knative.dev/target"]),
        ("platforms/aws.json", &["MinSize", "TargetValue", "30 to 90"]),
    ] {
        let (scenario, policy) = (project("scenarios/platforms.toml"), project(&format!("policies/{policy}")));
        let flags = ["--set", "scenario.duration=20m", "--seeds", "1", "--budget", "1", "--margin", "0", "--no-report"];
        let said = lab.try_run(&[&["tune", &scenario, "-p", &policy], &flags[..]].concat()).stdout;
        assert_has(&said, keys);
        assert_eq!(said.contains("policy.min "), policy.ends_with(".toml"), "{said}");
    }
}

#[test]
fn a_fixed_count_is_searched_beyond_its_own_bounds() {
    let lab = Lab::new();
    lab.write("s.toml", clockwork("10m", "['0s', 650]", "") + "\n[slo]\navailability = '99.9%'")
        .write("p.toml", "min = 12\nmax = 12\nrule = [{ kind = 'fixed', replicas = 12 }]");
    lab.run(&["tune", "s.toml", "-p", "p.toml", "--margin", "0", "--no-report", "--out", "out"]);
    assert_has(&lab.read("out/p-tuned.toml"), &["replicas = 7", "min = 1\n"]);
}

#[test]
fn with_a_suite_the_winner_passes_its_checks_of_that_policy() {
    let (lab, workload) = (Lab::new(), "queue = 0\n[slo]\navailability = '99.99%'");
    let suite = |require: &str| {
        format!(
            "check = [
               {{ name = 'step', scenario = '../step.toml', policy = '../p.toml', require = '{require}', slo = false }},
               {{ name = 'other', scenario = '../s.toml', policy = '../q.toml', require = 'machine_hours < 1h' }},
             ]"
        )
    };
    lab.write("s.toml", clockwork("1h", "['0s', 1000]", workload))
        .write("step.toml", clockwork("1h", "['0s', 1000], ['30m', 1700]", workload))
        .write("gate/suite.toml", suite("error_rate <= baseline"));
    ["p.toml", "q.toml", "r.toml"].iter().for_each(|name| _ = lab.write(name, by_rate(50)));
    let flags = ["--vary=policy.rule.0.target=50..100:1", "--budget=25", "--margin=0", "--out=out", "--no-report"];
    let tune = |policy| [&["tune", "s.toml", "-p", policy, "--check", "gate/suite.toml"], &flags[..]].concat();

    // The step needs 17 replicas to be there already, where the flat load needs 10.
    assert_has(&lab.run(&tune("p.toml")).stdout, &["1 check of the suite"]);
    assert_eq!(rows(&lab.read("out/summary.csv"))[1]["machine_hours"], 17.0);

    lab.write("gate/suite.toml", suite("machine_hours < 1h"));
    let missed = lab.try_run(&tune("p.toml"));
    assert_eq!(missed.code, 1);
    assert_has(&missed.stdout, &["No setting", "misses `machine_hours < 1h` in the check `step`"]);
    lab.refuses(&tune("r.toml"), &["no check of gate/suite.toml has the policy r.toml"]);
}

//! How scenarios and policies of several services are read.

use super::{NO_POLICY, constant, service};
use crate::histories::{by, recording};
use crate::lab::{Lab, assert_has, assert_near};

fn two_tiers() -> String {
    let entry = constant(50.0) + "calls = [{ to = 'b' }]";
    format!("duration = '10m'\n{}{}", service("a", 8, 10.0, &entry), service("b", 4, 10.0, ""))
}

fn hpa(workload: &str, min: u32) -> String {
    format!(
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: hpa-{min}}}\nspec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: {workload}}}\n  minReplicas: {min}\n  maxReplicas: 20\n"
    )
}

#[test]
fn a_mistake_in_the_graph_is_named() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("p.toml", NO_POLICY);
    for (setting, words) in [
        ("scenario.service.b.calls=[{to='a'}]", &["cycle: a -> b -> a"][..]),
        ("scenario.service.a.calls.0.to=a", &["cycle: a -> a"]),
        ("scenario.service.a.calls.0.to=bb", &["no service `bb`", "`b`"]),
        ("scenario.service.a.calls=[]", &["`b` has no `load`, and no service calls it"]),
        ("scenario.service.a.calls.0.per_request=-1", &["per_request"]),
        ("scenario.fault=[{kind='broken',service='c'}]", &["no service `c`"]),
        ("policy.service.c={max=3,rule=[{kind='fixed',replicas=2}]}", &["policy for `c`", "no such service"]),
    ] {
        lab.refuses(&["run", "s.toml", "-p", "p.toml", "--set", setting], words);
    }
}

#[test]
fn manifests_go_to_the_services_that_they_scale() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("first.yaml", hpa("b", 5)).write("second.yaml", hpa("a", 3));
    lab.write("both.yaml", hpa("b", 5) + "---\n" + &hpa("a", 3)).write("other.yaml", hpa("staging", 5));
    lab.write("group.yaml", "AutoScalingGroups: [{AutoScalingGroupName: web, MinSize: 5, MaxSize: 5}]");
    lab.write("like-a.yaml", hpa("a", 5));
    for policies in [
        &["-p", "first.yaml", "-p", "second.yaml"][..],
        &["-p", "both.yaml"],
        &["-p", "b=other.yaml", "-p", "second.yaml"],
        &["-p", "b=like-a.yaml", "-p", "second.yaml"],
        &["-p", "b=group.yaml#web", "-p", "second.yaml"],
    ] {
        lab.run(&[&["run", "s.toml", "--no-report", "--out", "out"], policies].concat());
        let services = by("service", &lab.read("out/services.csv"));
        assert_eq!([services["a"]["final_replicas"], services["b"]["final_replicas"]], [3.0, 5.0], "{policies:?}");
    }
    lab.refuses(&["run", "s.toml", "-p", "other.yaml"], &["does not say which service", "`a`"]);
}

#[test]
fn a_toml_policy_is_not_given_to_a_service_by_its_label() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("p.toml", crate::lab::fixed(5));
    lab.refuses(&["run", "s.toml", "-p", "b=p.toml"], &["is a TOML policy", "[service.b]"]);
}

#[test]
fn the_command_that_repeats_a_check_gives_a_manifest_to_the_same_service() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("like-a.yaml", hpa("a", 5));
    lab.write(
        "c.toml",
        "[[check]]\nname = 'x'\nscenario = 's.toml'\npolicy = 'b=like-a.yaml'\nrequire = ['offered <= 1']",
    );
    assert_has(&lab.try_run(&["check", "c.toml"]).stdout, &["scalesim run s.toml", "b=like-a.yaml"]);
}

#[test]
fn a_saved_case_gives_a_manifest_to_the_same_service() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("like-a.yaml", hpa("a", 5));
    lab.run(&[
        "stress",
        "s.toml",
        "-p",
        "b=like-a.yaml",
        "--budget",
        "0",
        "--seeds",
        "2",
        "--no-report",
        "--out",
        "out",
    ]);
    let cases = crate::lab::files_below(lab.path("out/cases"), "toml");
    lab.run(&["run", cases[0].to_str().unwrap(), "--no-report", "--out", "again"]);
    let services = by("service", &lab.read("again/services.csv"));
    assert!(services["b"]["peak_replicas"] >= 5.0, "the HPA's minimum, where `b` alone keeps 4");
    assert_has(&lab.read("out/stress-checks.toml"), &["b=../like-a.yaml"]);
}

#[test]
fn a_suggested_command_gives_a_manifest_to_the_same_service() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers()).write("other.yaml", hpa("staging", 5));
    let done = lab.run(&["run", "s.toml", "-p", "b=other.yaml", "--no-report"]);
    assert_has(&done.stdout, &["scalesim tune s.toml", "b=other.yaml"]);
}

#[test]
fn a_node_autoscaler_that_replaces_another_is_warned_of() {
    let lab = Lab::new();
    lab.write("s.toml", two_tiers() + "\n[nodes]\ncpu = 4\nmemory = '16GiB'\nboot = ['1m']");
    for (spare, is_replaced) in [(1, false), (5, true)] {
        lab.write("p.toml", format!("nodes.spare = {spare}\nservice.a.nodes.spare = 1"));
        let warnings = lab.run(&["run", "s.toml", "-p", "p.toml", "--no-report"]).stderr;
        assert_eq!(warnings.contains("that of `a` replaces"), is_replaced, "{warnings}");
    }
}

#[test]
fn a_service_with_no_count_and_no_policy_is_warned_of() {
    let (lab, scenario) = (Lab::new(), two_tiers().replacen("workload.replicas = 1", "", 1));
    let done = lab.write("s.toml", scenario).run(&["run", "s.toml", "--no-report"]);
    assert_has(&done.stderr, &["`a`: fixed does not scale it", "service.a.workload.replicas"]);
    assert!(!done.stderr.contains("`b`"), "{}", done.stderr);
}

#[test]
fn a_called_base_drops_its_load_and_brings_its_own_callees() {
    let alone = |more: &str| {
        format!(
            "duration = '10m'\n{}workload = {{ capacity = 100, replicas = 2 }}\ncold_start.stages = []\n{more}",
            constant(7.0)
        )
    };
    let lab = Lab::new();
    lab.write("store.toml", alone(""))
        .write("back.toml", alone("calls = [{ to = 'db', per_request = 2 }]\nservice.db.base = 'store.toml'"));
    let front = format!(
        "service.back.base = 'back.toml'\n{}",
        service("front", 50, 1.0, &(constant(30.0) + "calls = [{ to = 'back' }]"))
    );
    lab.simulate(&front.replace("service.back.base", "[service.back]\nbase"), NO_POLICY, &["--no-report"]);
    let services = by("service", &lab.read("out/services.csv"));
    assert_near(services["back"]["offered"], 30.0 * 600.0, 1e-3);
    assert_near(services["back-db"]["offered"], 60.0 * 600.0, 1e-3);

    lab.write("store.toml", alone("service.again.base = 'back.toml'"));
    lab.refuses(&["run", "s.toml"], &["no base leads back"]);
}

#[test]
fn calibrate_names_what_is_wrong_with_a_callee() {
    let lab = Lab::new();
    let inputs = |name: &str| [recording(name, "history.csv"), "-p".into(), recording(name, "hpa.yaml")];
    let [back, front] = ["chain-back-a", "chain-front-a"].map(inputs);
    lab.run(&["calibrate", &back[0], &back[1], &back[2], "--until", "20m", "--no-report", "--out", "back"]);
    let calibrate = ["calibrate", &front[0], &front[1], &front[2], "--no-report"];
    lab.refuses(&[&calibrate[..], &["--calls", "back"]].concat(), &["has a load for only", "--until"]);
    let cut = [&calibrate[..], &["--until", "20m"]].concat();
    lab.refuses(&[&cut[..], &["--calls", "back", "--out", "back"]].concat(), &["would overwrite"]);
    lab.refuses(&[&cut[..], &["--calls", "chain-front-a=back"]].concat(), &["two services would be called"]);
    lab.refuses(
        &[&cut[..], &["--calls", "back", "--set", "scenario.calls.0.per_request=3"]].concat(),
        &["its calls alone would take"],
    );
    lab.write("own.toml", two_tiers()).refuses(&[&cut[..], &["--calls", "own.toml"]].concat(), &["has no history"]);
}

#[test]
fn bases_keep_their_load_faults_to_themselves_and_must_agree_on_prices() {
    let alone = |price: u32| {
        format!(
            "duration = '10m'\nprice = {price}\nmeasure_from = '5m'\n{}workload = {{ capacity = 400, replicas = 3 }}
             fault = [{{ kind = 'load-surge', factor = 3 }}]",
            constant(50.0)
        )
    };
    let lab = Lab::new();
    lab.write("a.toml", alone(2)).write("b.toml", alone(2));
    let scenario = "service.a = { base = 'a.toml', calls = [{ to = 'b' }] }\nservice.b.base = 'b.toml'";
    let total = lab.simulate(scenario, NO_POLICY, &["--no-report"]);
    assert_near(total["cost"], 6.0 / 6.0 * 2.0, 1e-6);
    assert_near(by("service", &lab.read("out/services.csv"))["b"]["offered"], 150.0 * 600.0, 1e-3);
    lab.write("b.toml", alone(10)).refuses(&["run", "s.toml"], &["base of `b` has another `price`"]);
}

#[test]
fn a_trace_of_users_is_not_taken_as_counts_per_step() {
    let lab = Lab::new();
    lab.write("users.csv", "t,users\n0,10\n300,10\n600,10\n");
    let scenario = |more: &str| {
        let load = format!("load = {{ shape = 'trace', file = 'users.csv', think = '1s'{more} }}");
        format!("duration = '10m'\n{}", service("a", 100, 250.0, &load))
    };
    let total = lab.simulate(&scenario(", values = 'per-second'"), NO_POLICY, &["--no-report"]);
    assert_near(total["served"], 10.0 / 1.25 * 600.0, 0.01);
    lab.write("s.toml", scenario("")).refuses(&["run", "s.toml"], &["numbers of users", "per-second"]);
}

#[test]
fn a_service_with_connections_that_can_scale_to_zero_is_warned_of() {
    let scenario = two_tiers().replace("to = 'b'", "to = 'b', pool = 5") + "workload.max_connections = 100";
    let policy = "service.b = { min = 0, max = 5, rule = [{ kind = 'proportional', signal = 'busy', target = 0.5 }] }";
    let lab = Lab::new();
    let done = lab.write("s.toml", scenario).write("p.toml", policy).run(&["run", "s.toml", "-p", "p.toml"]);
    assert_has(&done.stderr, &["`b`", "cannot connect or wake it"]);
}

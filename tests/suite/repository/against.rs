//! `check --against`, in a real git repository, and the suite that `init` writes.

use super::{commit, git, plain};
use crate::lab::{Finished, Lab, assert_has, assert_near, clockwork, rows};

const SUITE: &str = "[[check]]\nname = 'a day'\nscenario = 's.toml'\npolicy = '../deploy/web.yaml'\nrequire = ['cost <= 1.05 * baseline']\n";

/// 400 requests a second need four replicas, and the minimum is six, which the CPU target never raises. A replica costs 0.10 an hour.
pub(super) fn repository() -> Lab {
    let (lab, scenario) = (Lab::new(), clockwork("2h", "['0s', 400]", "cpu.per_request = 0.001"));
    lab.write("scaling/s.toml", format!("price = 0.1\n{scenario}[slo]\navailability = '99.9%'"))
        .write("scaling/checks.toml", SUITE);
    lab.write("deploy/web.yaml", plain("web", "500m", [6, 20, 60]));
    commit(&lab);
    git(&lab, &["switch", "--quiet", "--create", "change"]);
    lab
}

fn check(lab: &Lab, reference: &str, format: &str) -> Finished {
    lab.try_run(&["check", "scaling/checks.toml", "--against", reference, "--format", format])
}

/// The text with no padding in its tables.
fn unpadded(text: &str) -> String {
    Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ")
}

#[test]
fn a_branch_that_lowers_the_maximum_fails_and_the_comment_says_what_it_does() {
    let lab = repository();
    lab.write("deploy/web.yaml", plain("web", "500m", [3, 3, 60]));
    let status = git(&lab, &["status", "--porcelain"]);
    let checked = check(&lab, "main", "markdown");
    assert!(
        checked.code == 1 && checked.stdout.starts_with("**FAIL: 1 of 1 check failed against main.**"),
        "{}",
        checked.stdout
    );
    let rows = [
        "| policy.spec.maxReplicas | 20 | 3 |",
        "| requests that fail | 0% | 25% |",
        "| USD a month | 438 | 219 |",
        "traffic | 1.5x | 0.75x |",
    ];
    assert_has(&unpadded(&checked.stdout), &rows);
    assert_eq!(git(&lab, &["status", "--porcelain"]), status);
}

#[test]
fn a_branch_that_changes_a_comment_passes() {
    let lab = repository();
    lab.write("deploy/web.yaml", format!("# Reviewed.\n{}", plain("web", "500m", [6, 20, 60])));
    commit(&lab);
    let checked = check(&lab, "main", "markdown");
    assert_has(&checked.stdout, &["**PASS", "No setting of a policy has changed."]);
    assert_eq!(checked.code, 0);
}

#[test]
fn a_branch_that_doubles_the_cpu_request_costs_twice_as_much() {
    let lab = repository();
    lab.write("deploy/web.yaml", plain("web", "1", [6, 20, 60]));
    let cost = rows(&check(&lab, "main", "csv").stdout).pop().unwrap();
    // Six replicas for two hours.
    assert_near(cost["baseline"], 1.2, 1e-9);
    assert_near(cost["value"], 2.4, 1e-9);
    assert_has(&check(&lab, "main", "table").stdout, &["FAIL", "costs a further 438 USD a month (100%)"]);
}

#[test]
fn a_moved_policy_is_compared_and_a_new_one_is_held_to_its_slo() {
    let lab = repository();
    git(&lab, &["mv", "deploy/web.yaml", "deploy/shop.yaml"]);
    lab.write("deploy/shop.yaml", plain("web", "500m", [9, 20, 60]))
        .write("scaling/checks.toml", SUITE.replace("web", "shop"));
    assert_has(&check(&lab, "main", "table").stdout, &["FAIL", "(50%)"]);
    lab.write("scaling/checks.toml", SUITE.replace("web", "shop").replace("a day", "new"));
    assert_has(&check(&lab, "main", "table").stdout, &["PASS", "main does not have deploy/shop.yaml"]);
    assert_eq!(
        lab.write("deploy/shop.yaml", plain("web", "500m", [3, 3, 60]))
            .try_run(&["check", "scaling/checks.toml", "--against", "main"])
            .code,
        1
    );
}

#[test]
fn a_ref_that_cannot_be_had_or_read_is_explained() {
    let lab = repository();
    let refuses = |suite, reference, words| lab.refuses(&["check", suite, reference], words);
    refuses("scaling/checks.toml", "--against=mian", &["no commit `mian`"]);
    refuses("scaling/checks.toml", "--against=--all", &["no commit `--all`"]);
    let url = format!("file://{}", lab.path("").display());
    git(&lab, &["clone", "--quiet", "--depth=1", "--branch=change", &url, "shallow"]);
    refuses(
        "shallow/scaling/checks.toml",
        "--against=main",
        &["shallow", "git fetch --depth=1 origin main", "FETCH_HEAD"],
    );
    git(&lab, &["-C", "shallow", "fetch", "--quiet", "--depth=1", "origin", "main"]);
    lab.run(&["check", "shallow/scaling/checks.toml", "--against", "FETCH_HEAD"]);
    lab.write("deploy/web.yaml", plain("web", "500m", [30, 20, 60]));
    git(&lab, &["commit", "--quiet", "--all", "--message", "Break it"]);
    lab.write("deploy/web.yaml", plain("web", "500m", [6, 20, 60]));
    refuses("scaling/checks.toml", "--against=HEAD", &["cannot be read at HEAD"]);
}

#[test]
fn the_suite_that_init_writes_fails_a_low_memory_limit_and_a_minimum_with_no_headroom() {
    let (lab, today) = (Lab::new(), plain("web", "500m, memory: 512Mi", [12, 60, 60]));
    lab.write("web.yaml", &today).run(&["init", "scaling", "--policy", "web.yaml", "--capacity", "50"]);
    let failed = |text: String| {
        let checked = lab.write("web.yaml", text).try_run(&["check", "scaling/checks.toml", "--format", "csv"]);
        let failures = rows(&checked.stdout).into_iter().filter(|row| row.text("result") == "fail");
        (
            checked.code,
            Vec::from_iter(failures.map(|row| format!("{}: {}", row.text("check"), row.text("requirement")))),
        )
    };
    let limited = |limit| today.replace("512Mi}", &format!("256Mi}}, limits: {{memory: {limit}}}"));
    assert_eq!(failed(limited("1Gi")), (0, Vec::new()));
    let (code, failures) = failed(limited("256Mi"));
    assert!(code == 1 && failures[0].starts_with("ordinary traffic: unserved_rate"), "{failures:?}");
    let (code, failures) = failed(today.replace("minReplicas: 12", "minReplicas: 1"));
    assert!(code == 1 && failures.iter().any(|it| it.starts_with("a quiet time: unserved_rate")), "{failures:?}");
}

#[test]
fn an_autoscaler_that_has_lost_its_workload_does_not_pass() {
    let lab = repository();
    lab.write("deploy/web.yaml", plain("web", "500m", [6, 20, 60]).replace("name: web}", "name: wbe}"));
    let checked = check(&lab, "main", "table");
    assert_has(&checked.stderr, &["no longer points at the Deployment `web`"]);
    assert_eq!(checked.code, 2);
}

#[test]
fn a_policy_is_not_silently_compared_with_itself() {
    let lab = repository();
    lab.write("scaling/checks.toml", SUITE.replace("../deploy", lab.path("deploy").to_str().unwrap()));
    commit(&lab);
    assert_has(&check(&lab, "HEAD", "table").stderr, &["reached by an absolute path"]);
    lab.write(".gitignore", "local.yaml").write("deploy/local.yaml", plain("web", "500m", [6, 20, 60]));
    lab.write("scaling/checks.toml", SUITE.replace("web", "local"));
    commit(&lab);
    assert_has(&check(&lab, "HEAD", "table").stdout, &["git ignores `deploy/local.yaml`"]);
}

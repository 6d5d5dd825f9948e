//! The shell steps of the recipes for GitHub Actions and GitLab, in a shallow clone.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::against::repository;
use super::{commit, git, plain};
use crate::lab::{Finished, Lab, assert_has, project};

fn recipe(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(project(&format!("docs/how-to/{name}.yml"))).unwrap()).unwrap()
}

/// A runner, with a shallow clone of a change that lowers the maximum.
struct Runner {
    home: Lab,
    origin: Lab,
    /// A repository with a package that starts the scalesim under test. Building the real one would take minutes.
    package: Lab,
}

impl Runner {
    fn new() -> Self {
        let (home, origin, package) = (Lab::new(), repository(), Lab::new());
        commit(origin.write("deploy/web.yaml", plain("web", "500m", [3, 3, 60])));
        git(&home, &["clone", "--quiet", "--depth=2", &format!("file://{}", origin.path("").display()), "work"]);
        let start = format!(
            "std::process::Command::new({:?}).args(std::env::args().skip(1)).status()",
            env!("CARGO_BIN_EXE_scalesim")
        );
        package.write("src/main.rs", format!("fn main() {{ std::process::exit({start}.unwrap().code().unwrap()) }}"));
        package.write("Cargo.toml", "package = { name = 'scalesim', version = '0.1.0', edition = '2024' }");
        commit(package.write("Cargo.lock", "version = 4\n[[package]]\nname = 'scalesim'\nversion = '0.1.0'"));
        Self { home, origin, package }
    }

    fn run(&self, script: &str, variables: &[(&str, &str)]) -> Finished {
        let (mut bash, home) = (Command::new("bash"), self.home.path(""));
        let rustup = std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);
        bash.args(["-e", "-c", script])
            .current_dir(home.join("work"))
            .env("RUSTUP_HOME", rustup)
            .env_remove("CARGO_TARGET_DIR");
        bash.envs(["HOME", "CARGO_HOME", "RUNNER_TEMP"].map(|name| (name, &home))).envs(variables.iter().copied());
        bash.env("SCALESIM_GIT", format!("file://{}", self.package.path("").display())).env("no_proxy", "127.0.0.1");
        Finished::of(
            bash.env("SCALESIM_REV", git(&self.package, &["rev-parse", "HEAD"]).trim())
                .env("SUITE", "scaling/checks.toml"),
        )
    }
}

/// Answers as GitHub's API does for the comments of pull request 7.
fn answer(stream: &TcpStream, comments: &mut Vec<Value>) -> Value {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter(reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
    assert!(head.contains(&"Authorization: Bearer secret".into()));
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).map_or(0, |it| it.parse().unwrap());
    let body = serde_json::from_reader::<_, Value>(reader.take(length)).unwrap_or_default();
    let request = head[0].trim_end_matches(" HTTP/1.1").replace("/repos/shop/web/issues/", "");
    let number = |prefix| request.strip_prefix(prefix).map(|it: &str| it.parse::<usize>().unwrap());
    match (number("GET 7/comments?per_page=100&page="), number("PATCH comments/")) {
        (Some(page), _) => return comments.iter().skip(100 * (page - 1)).take(100).cloned().collect(),
        (_, Some(id)) => comments[id]["body"] = body["body"].clone(),
        _ => {
            assert_eq!(request, "POST 7/comments");
            comments.push(json!({ "id": comments.len(), "user": { "type": "Bot" }, "body": body["body"] }));
        }
    }
    json!({})
}

#[test]
#[ignore = "needs curl and jq"]
fn the_github_recipe_fails_a_bad_change_and_keeps_one_comment_up_to_date() {
    let quoting = |id| json!({ "id": id, "user": { "type": "User" }, "body": "<!-- scalesim scaling/checks.toml -->" });
    let (listener, comments) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::from_iter((0..120).map(quoting)))));
    let (url, served) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&comments));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let body = answer(&stream, &mut served.lock().unwrap()).to_string();
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    let (runner, workflow) = (Runner::new(), recipe("github-actions"));
    let scripts = Vec::from_iter(
        workflow["jobs"]["check"]["steps"].as_array().unwrap().iter().filter_map(|step| step["run"].as_str()),
    );
    let variables = [
        ("GITHUB_API_URL", url.as_str()),
        ("GITHUB_BASE_REF", "main"),
        ("GITHUB_REPOSITORY", "shop/web"),
        ("GITHUB_STEP_SUMMARY", "../summary.md"),
        ("PULL_REQUEST", "7"),
        ("TOKEN", "secret"),
    ];
    let job = || {
        let steps = Vec::from_iter(scripts.iter().map(|script| runner.run(script, &variables)));
        assert_eq!([steps[0].code, steps[2].code], [0, 0], "{}{}", steps[0].stderr, steps[2].stderr);
        let comments = comments.lock().unwrap();
        assert_eq!(comments.len(), 121);
        (steps[1].code, comments[120]["body"].as_str().unwrap().lines().nth(1).unwrap().to_owned())
    };
    assert_eq!(job(), (1, "**FAIL: 1 of 1 check failed against main.**".into()));
    assert_has(&runner.home.read("summary.md"), &["maxReplicas"]);
    runner.home.write("work/deploy/web.yaml", plain("web", "500m", [6, 30, 60]));
    assert_eq!(job(), (0, "**PASS: 1 of 1 check passed against main.**".into()));
    runner.home.write("work/deploy/web.yaml", "");
    assert!(matches!(job(), (2, comment) if comment.contains("could not be run")));
}

#[test]
fn the_gitlab_recipe_fails_a_bad_change_and_writes_its_report() {
    let (runner, job) = (Runner::new(), recipe("gitlab-ci"));
    let script =
        Vec::from_iter(job["scaling"]["script"].as_array().unwrap().iter().filter_map(Value::as_str)).join("\n");
    let finished =
        runner.run(&script, &[("CI_MERGE_REQUEST_DIFF_BASE_SHA", git(&runner.origin, &["rev-parse", "main"]).trim())]);
    assert_eq!(finished.code, 1, "{}", finished.stderr);
    assert_has(&runner.home.read("work/scaling.xml"), &["failures=\"1\""]);
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_passes_the_workflow() {
    let linted = Finished::of(Command::new("actionlint").arg(project("docs/how-to/github-actions.yml")));
    assert_eq!(linted.code, 0, "{}", linted.stdout);
}

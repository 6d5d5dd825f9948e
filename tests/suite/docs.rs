//! The commands in the documentation run, and its links resolve.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::lab::{Finished, Lab, files_below, project};
use crate::repository::commit;
use crate::serve::Server;

pub fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files_below(project("docs"), "md").into_iter().chain([project("README.md").into()]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// What a block of commands needs besides scalesim and git.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Prometheus,
    Helm,
}

/// For each page, the commands of those blocks that have a need.
pub fn scripts(wanted: Needs) -> Vec<String> {
    let needs = |block: &str| match () {
        () if block.contains("scalesim pull") => Needs::Prometheus,
        () if block.contains("helm ") => Needs::Helm,
        () => Needs::Nothing,
    };
    let script = |(_, page): (PathBuf, String)| String::from_iter(blocks(&page, "sh").filter(|it| needs(it) == wanted));
    let scripts = Vec::from_iter(pages().map(script).filter(|script| !script.is_empty()));
    assert!(!scripts.is_empty());
    scripts
}

/// Runs commands in a git repository with the bundled files and the samples that they name. A command that is meant to fail says
/// `# exits 1`.
pub fn run_script(lab: &Lab, script: &str) {
    let script = script.replace("\\\n", "").replace("cargo run --release --", "scalesim");
    lab.run(&["init", "."]);
    for word in script.split_whitespace().filter(|word| word.starts_with("docs/") || word.starts_with("tests/")) {
        lab.write(word, std::fs::read(project(word)).unwrap());
    }
    commit(lab);
    for line in script.lines() {
        let words = shlex::split(line).unwrap();
        let finished = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            // `.ci/run` builds, tests and installs.
            ["cargo" | "pip", ..] => continue,
            ["scalesim", "serve", ref arguments @ ..] => {
                assert_eq!(Server::start(lab, arguments).send("GET /", "Host: localhost\r\n", "").0, 200, "{line}");
                continue;
            }
            ["scalesim", ref arguments @ ..] => lab.try_run(arguments),
            _ => Finished::of(Command::new(&words[0]).args(&words[1..]).current_dir(lab.path(""))),
        };
        let expected = i32::from(line.ends_with("# exits 1"));
        assert_eq!(finished.code, expected, "{line}\n{}{}", finished.stdout, finished.stderr);
    }
}

#[test]
fn every_command_runs() {
    scripts(Needs::Nothing).iter().for_each(|script| run_script(&Lab::new(), script));
}

#[test]
fn only_the_synopsis_has_commands_that_are_not_run() {
    for (path, page) in pages().filter(|(path, _)| !path.ends_with("commands.md")) {
        let others = page.split("```").skip(1).step_by(2).filter(|block| !block.starts_with("sh\n"));
        assert_eq!(others.flat_map(str::lines).find(|line| line.starts_with("scalesim ")), None, "{path:?}");
    }
}

#[test]
fn every_page_is_in_the_index() {
    let index = std::fs::read_to_string(project("docs/README.md")).unwrap();
    for path in files_below(project("docs"), "md").iter().filter(|path| !path.ends_with("README.md")) {
        assert!(index.contains(&format!("]({})", path.strip_prefix(project("docs")).unwrap().display())), "{path:?}");
    }
}

#[test]
fn the_readme_shows_what_is_printed() {
    let lab = Lab::new();
    lab.run(&["init", "."]);
    let printed = lab.run(&["run", "scenarios/brief-dips.toml"]).stdout;
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    assert_eq!(blocks(&readme, "text").next(), Some(printed.as_str()));
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let slug = |heading: &str| {
        let kept = heading.trim_start_matches(['#', ' ']).chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    std::fs::read_to_string(page).unwrap().lines().any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists() && (anchor.is_empty() || has_heading(&target, anchor)), "{path:?}: {link}");
        }
    }
}

#[test]
fn every_bundled_scenario_is_in_the_index() {
    let index = std::fs::read_to_string(project("docs/lessons.md")).unwrap();
    for path in files_below(project("scenarios"), "toml") {
        assert!(index.contains(&format!("`{}`", path.file_stem().unwrap().display())), "{path:?}");
    }
}

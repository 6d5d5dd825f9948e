//! The files of a git repository as they are at another commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::doc::file;
use super::doc::names::path_within;
use super::manifests::program::{self, Failure};
use crate::error::{Error, Result};

/// A commit, checked out into a temporary folder. The repository's working tree and index are not touched.
pub(crate) struct Revision {
    /// The ref as git knows it.
    pub name: String,
    top: PathBuf,
    temporary: TempDir,
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).args([
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "core.splitIndex=false",
        "--literal-pathspecs",
    ]);
    command.args(arguments).env("GIT_LFS_SKIP_SMUDGE", "1");
    command
}

fn output(command: &mut Command) -> Result<String> {
    program::output(command, "").map(|text| text.trim_end().into()).map_err(|failure| match failure {
        Failure::NotInstalled => Error::new("`--against` needs git, which is not installed").remedy("install it"),
        Failure::Failed(message) => Error::new(format!("git failed: {message}")),
    })
}

impl Revision {
    /// Checks out `reference` of the repository that the file `near` is in.
    pub fn check_out(reference: &str, near: &Path) -> Result<Self> {
        let near = near.canonicalize().map_err(|error| file::unreadable(near, &error))?;
        let top = PathBuf::from(output(&mut git(&near.with_file_name(""), &["rev-parse", "--show-toplevel"]))?);
        // A clone for CI often has a branch only as that of its remote.
        let found = [reference.to_owned(), format!("origin/{reference}")].into_iter().find_map(|name| {
            let commit = format!("{name}^{{commit}}");
            Some((
                output(&mut git(&top, &["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])).ok()?,
                name,
            ))
        });
        let (commit, name) = found.ok_or_else(|| unknown(reference, &top))?;
        let temporary = TempDir::new().map_err(|error| Error::new(format!("cannot check out {name}: {error}")))?;
        let revision = Self { name, top, temporary };
        let prefix = format!("--prefix={}/", revision.root().display());
        for arguments in [["read-tree", "--no-sparse-checkout", &commit], ["checkout-index", "--all", &prefix]] {
            output(git(&revision.top, &arguments).env("GIT_INDEX_FILE", revision.temporary.path().join("index")))?;
        }
        Ok(revision)
    }

    fn root(&self) -> PathBuf {
        self.temporary.path().join("files")
    }

    /// Where a path of the working tree is in the checkout. A path outside the repository stays as it is.
    pub fn path_of(&self, path: &Path) -> Result<PathBuf> {
        let folder =
            if path.is_dir() { Path::new(".").join(path) } else { Path::new(".").join(path).with_file_name("") };
        let folder = folder.canonicalize().map_err(|error| file::unreadable(path, &error))?;
        let absolute = path_within(&folder, path.file_name().filter(|_| !path.is_dir()).unwrap_or_default());
        let Ok(relative) = absolute.strip_prefix(&self.top) else { return Ok(path.into()) };
        if absolute.ancestors().take_while(|it| *it != self.top).any(|it| it.join(".git").exists()) {
            let cause = format!("{} is in a submodule, which {} does not hold", path.display(), self.name);
            return Err(Error::new(cause).remedy("check without `--against`, or in that repository"));
        }
        Ok(self.root().join(relative))
    }

    /// Copies the git-ignored files at or below `paths` into the checkout, and returns their names. A chart's
    /// dependencies and Terraform's variables are often ignored.
    pub fn add_ignored(&self, paths: &[PathBuf]) -> Result<Vec<String>> {
        let in_checkout = paths.iter().map(|path| self.path_of(path)).collect::<Result<Vec<_>>>()?;
        let relative = Vec::from_iter(
            in_checkout.iter().filter_map(|it| Some(Path::new(".").join(it.strip_prefix(self.root()).ok()?))),
        );
        let mut list = git(&self.top, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"]);
        let ignored = if relative.is_empty() { String::new() } else { output(list.args(relative))? };
        let mut names = Vec::from_iter(ignored.split_terminator('\0').map(String::from));
        names.retain(|name| !self.root().join(name).exists());
        for name in &names {
            let (from, to) = (self.top.join(name), self.root().join(name));
            self.check_dependency(Path::new(name))?;
            let copied = fs::create_dir_all(to.with_file_name("")).and_then(|()| fs::copy(&from, to));
            copied.map_err(|error| file::unreadable(&from, &error))?;
        }
        Ok(names)
    }

    /// Refuses to copy a chart's dependency into a commit whose `Chart.lock` has other versions.
    fn check_dependency(&self, name: &Path) -> Result<()> {
        let Some(charts) = name.parent().filter(|folder| folder.ends_with("charts")) else { return Ok(()) };
        let lock = charts.with_file_name("Chart.lock");
        let digest = |root: &Path| {
            let text = fs::read_to_string(root.join(&lock)).ok()?;
            text.lines().find(|line| line.starts_with("digest:")).map(String::from)
        };
        match digest(&self.top).zip(digest(&self.root())) {
            Some((now, before)) if now != before => {
                let cause = format!(
                    "{} has changed, and {} does not hold the dependencies that it locked",
                    lock.display(),
                    self.name
                );
                Err(Error::new(cause).remedy("check this change without `--against`, or commit the folder `charts`"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a file that was meant to come from the checkout, and that is in the working tree.
    pub fn check_is_not_todays(&self, path: &Path) -> Result<()> {
        let [real, root] = [path, &self.root()].map(|it| it.canonicalize().unwrap_or_default());
        if real.starts_with(&self.top) && !real.starts_with(root) {
            let cause = format!(
                "{} is reached by an absolute path, which leads to today's file at {} too",
                real.display(),
                self.name
            );
            return Err(Error::new(cause).remedy("make that path or link relative"));
        }
        Ok(())
    }

    /// A message with each path in the checkout spelled as git does, as in `main:deploy/hpa.yaml`.
    pub fn with_git_paths(&self, message: &str) -> String {
        message.replace(&format!("{}/", self.root().display()), &format!("{}:", self.name))
    }
}

fn unknown(reference: &str, top: &Path) -> Error {
    let is_shallow = output(&mut git(top, &["rev-parse", "--is-shallow-repository"])).is_ok_and(|it| it == "true");
    let (branch, of_earlier) = (reference.trim_start_matches("origin/"), reference.contains(['~', '^']));
    match (is_shallow, of_earlier) {
        (false, _) => Error::new(format!("git knows no commit `{reference}`")).remedy("check its name, or fetch it"),
        (true, _) => {
            Error::new(format!("this clone is shallow, and does not have `{reference}`")).remedy(match of_earlier {
                true => "fetch more of its history with `git fetch --deepen=N`".into(),
                false => format!("run `git fetch --depth=1 origin {branch}`, and then give `--against FETCH_HEAD`"),
            })
        }
    }
}

//! Keeps an output folder to the results of one command.
//!
//! A hidden list in the folder has the files that the last command wrote, with their sizes. The next command removes those
//! that it has not written again. Any other file that looks like a result is only named, since it may be the user's.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::folder::{AtomicFile, Folder};

const LIST: &str = ".scalesim-files";
const RESULT_FILES: [&str; 22] = [
    "runs.csv",
    "summary.csv",
    "differences.csv",
    "review.csv",
    "review.json",
    "review.md",
    "report.html",
    "services.csv",
    "summary.json",
    "front.csv",
    "skipped.csv",
    "suggestions.csv",
    "backtest.csv",
    "backtest.json",
    "fit.json",
    "stress.csv",
    "stress.json",
    "stress-checks.toml",
    "finds.csv",
    "finds.json",
    "plan.csv",
    "plan.json",
];
const RESULT_FOLDERS: [&str; 7] = ["patches", "charts", "timelines", "decisions", "removals", "ledgers", "nodes"];

/// Removes the files of the last command that this one has not replaced. Returns the other stale results, which stay.
pub(crate) fn clear(folder: &Folder) -> io::Result<Vec<PathBuf>> {
    let (root, written) = (folder.path(), folder.written().clone());
    let size =
        |file: &Path| fs::symlink_metadata(root.join(file)).ok().filter(fs::Metadata::is_file).map(|it| it.len());
    let list = fs::read(root.join(LIST)).unwrap_or_default();
    for (file, listed_size) in serde_json::from_slice::<Vec<(PathBuf, u64)>>(&list).unwrap_or_default() {
        if is_result(&file) && !written.contains(&file) && size(&file) == Some(listed_size) {
            fs::remove_file(root.join(&file))?;
            // Removing a folder fails, harmlessly, while it holds anything.
            let folders = file.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            folders.for_each(|folder| _ = fs::remove_dir(root.join(folder)));
        }
    }
    let list =
        Vec::from_iter(written.iter().filter(|file| is_result(file)).filter_map(|file| Some((file, size(file)?))));
    AtomicFile::new(root.join(LIST))?.write_and_publish(serde_json::to_string(&list)? + "\n")?;

    let mut present = BTreeSet::new();
    for name in RESULT_FILES.into_iter().chain(RESULT_FOLDERS) {
        add_files(root, name.into(), &mut present);
    }
    Ok(present.difference(&written).cloned().collect())
}

/// Whether a relative path may be removed. A tuned policy or a fitted scenario may not, since later commands read it.
fn is_result(file: &Path) -> bool {
    file.components().all(|part| matches!(part, Component::Normal(_)))
        && RESULT_FILES.into_iter().chain(RESULT_FOLDERS).any(|name| file.starts_with(name))
}

/// Adds the file at a relative path, or the files below it.
fn add_files(root: &Path, path: PathBuf, files: &mut BTreeSet<PathBuf>) {
    match fs::symlink_metadata(root.join(&path)) {
        Ok(metadata) if metadata.is_dir() => {
            let entries = fs::read_dir(root.join(&path)).into_iter().flatten().flatten();
            entries.for_each(|entry| add_files(root, path.join(entry.file_name()), files));
        }
        Ok(_) => _ = files.insert(path),
        Err(_) => {}
    }
}

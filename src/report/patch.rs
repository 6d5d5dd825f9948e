//! Edits of a user's files, as a patch that `git apply` takes.

use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::text::arguments;
use crate::input::write_back::FileEdit;

/// The top of the git repository that a file is in, or else the nearest folder that holds both it and the current one.
fn patch_root(file: &Path) -> PathBuf {
    let in_repository = file.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    let shared_with =
        |current: PathBuf| current.ancestors().find(|folder| file.starts_with(folder)).map(Path::to_owned);
    in_repository.or_else(|| shared_with(Path::new(".").canonicalize().ok()?)).unwrap_or_default()
}

fn real_path(edit: &FileEdit) -> PathBuf {
    edit.path.canonicalize().unwrap_or_else(|_| edit.path.clone())
}

pub(crate) fn text(edits: &[FileEdit]) -> String {
    let diff = |edit: &FileEdit| {
        let path = real_path(edit);
        let name = path.strip_prefix(patch_root(&real_path(&edits[0]))).unwrap_or(&path).display().to_string();
        // git reads a name in quotes as C does, and needs them around one with a space, a quote or a line break.
        let is_plain = !name.contains(|it: char| it.is_whitespace() || it == '"' || it == '\\');
        let [old, new] = ["a", "b"]
            .map(|side| format!("{side}/{name}"))
            .map(|it| if is_plain { it } else { serde_json::Value::from(it).to_string() });
        format!(
            "diff --git {old} {new}\n{}",
            TextDiff::from_lines(&edit.before, &edit.after).unified_diff().header(&old, &new)
        )
    };
    edits.iter().map(diff).collect()
}

/// The command that applies a saved patch. git would silently skip a file that is outside the folder that it runs in.
pub(crate) fn apply_command(edits: &[FileEdit], patch: &Path) -> String {
    let current = Path::new(".").canonicalize().unwrap_or_default();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let is_in_place =
        |edit: &FileEdit| real_path(edit).starts_with(&current) && current.starts_with(patch_root(&real_path(edit)));
    arguments(match edits.iter().all(is_in_place) {
        true => vec!["git".into(), "apply".into(), text(patch)],
        false => vec![
            "git".into(),
            "-C".into(),
            text(&patch_root(&real_path(&edits[0]))),
            "apply".into(),
            text(&current.join(patch)),
        ],
    })
}

//! Saves new values of a policy's keys as a patch of the user's own files, and can apply it.

use std::fs;
use std::io;

use super::failure::Failure;
use crate::input::doc::overrides::Override;
use crate::input::grid::Vary;
use crate::input::sources::InputPair;
use crate::input::write_back::{self, FileEdit, WriteBack};
use crate::report::folder::{AtomicFile, Folder, file_name};
use crate::report::patch;
use crate::report::tune::Delivery;

/// Saves the patch for `settings` in `folder`, at the path that `names` gives. With `writes`, also edits the files.
pub(super) fn deliver(
    (pair, overrides): (&InputPair, &[Override]),
    settings: &[Override],
    (folder, names): (&Folder, &[&str]),
    writes: bool,
) -> Result<Delivery, Failure> {
    let edits = match write_back::plan(pair, overrides, settings)? {
        WriteBack::Edits(edits) if !edits.is_empty() => edits,
        WriteBack::Edits(_) => return Ok(Delivery::NoChange),
        WriteBack::Impossible(left, cause) => {
            let changes =
                settings.iter().filter(|it| is_change(pair, overrides, it)).map(ToString::to_string).collect();
            return Ok(Delivery::ByHand { changes, obstacles: left.into_iter().map(|it| it.key).collect(), cause });
        }
    };
    let diff = patch::text(&edits);
    folder.write(names, "patch", &diff)?;
    if writes {
        let drafts = edits.iter().map(draft).collect::<io::Result<Vec<_>>>()?;
        drafts.into_iter().try_for_each(AtomicFile::publish)?;
        return Ok(Delivery::Written {
            diff,
            files: edits.iter().map(|edit| edit.path.display().to_string()).collect(),
        });
    }
    let path = names.iter().fold(folder.path().to_owned(), |path, name| path.join(file_name(name)));
    let command = patch::apply_command(&edits, &path.with_added_extension("patch"));
    Ok(Delivery::Patch { diff, command })
}

/// The edited file, ready to take the place of the original with its permissions. A link to it stays a link.
fn draft(edit: &FileEdit) -> io::Result<AtomicFile> {
    let path = edit.path.canonicalize()?;
    let (permissions, draft) = (path.metadata()?.permissions(), AtomicFile::new(path)?);
    fs::write(draft.path(), &edit.after)?;
    fs::set_permissions(draft.path(), permissions)?;
    Ok(draft)
}

/// Whether an edit of the files can set a key. One valid value that differs from the present one is tried.
pub(super) fn can_write(pair: &InputPair, overrides: &[Override], key: &Vary) -> bool {
    let mut values = [key.len() / 2, 0, key.len() - 1].into_iter().map(|index| key.at(index));
    let is_valid = |it: &Override| pair.read(&[overrides, std::slice::from_ref(it)].concat()).is_ok();
    let tried = values.find(|it| is_change(pair, overrides, it) && is_valid(it));
    tried.is_none_or(|setting| matches!(write_back::plan(pair, overrides, &[setting]), Ok(WriteBack::Edits(_))))
}

fn is_change(pair: &InputPair, overrides: &[Override], setting: &Override) -> bool {
    pair.policy.value_before(overrides, setting).as_ref() != Some(&setting.value)
}

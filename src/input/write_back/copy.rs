//! A temporary copy of a policy's files, in which edits are tried.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Error, Result, SourceSpan};
use crate::input::doc::file;
use crate::input::doc::names::{FileArg, path_within};
use crate::input::doc::overrides::Override;
use crate::input::policy::PolicyFile;
use crate::input::sources::InputPair;

pub(crate) struct FileEdit {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

/// Each file is copied to its absolute path below one folder, so that relative paths in it lead to the other copies.
pub(super) struct ScratchCopy<'a> {
    pair: &'a InputPair,
    folder: TempDir,
    /// The user's path of each copy.
    originals: BTreeMap<PathBuf, PathBuf>,
    edits: BTreeMap<PathBuf, FileEdit>,
}

impl<'a> ScratchCopy<'a> {
    /// Fails for a policy that is not in files, such as one from a pipe.
    pub fn of(pair: &'a InputPair, overrides: &[Override]) -> Result<Self> {
        let failed = |error: io::Error| Error::new(error.to_string());
        let mut copy =
            Self { pair, folder: TempDir::new().map_err(failed)?, originals: BTreeMap::new(), edits: BTreeMap::new() };
        for path in file::all_below(pair.policy.paths(overrides)?)? {
            let target = copy.path_of(&path).map_err(failed)?;
            // The copy is written anew, so that it can be edited even if the original is read-only.
            let written =
                fs::create_dir_all(target.with_file_name("")).and_then(|()| fs::write(&target, fs::read(&path)?));
            written.map_err(failed)?;
            copy.originals.insert(target, path);
        }
        Ok(copy)
    }

    fn path_of(&self, original: &Path) -> io::Result<PathBuf> {
        let absolute = path_within(&std::env::current_dir()?, original);
        Ok(self
            .folder
            .path()
            .join(PathBuf::from_iter(absolute.components().filter(|it| matches!(it, Component::Normal(_))))))
    }

    pub fn policy(&self, overrides: &[Override]) -> Result<PolicyFile> {
        let files = self.pair.policy.files.iter().map(|file| file.map_paths(|path| self.path_of(path)));
        let files: Vec<FileArg> = files.collect::<io::Result<_>>().map_err(|error| Error::new(error.to_string()))?;
        Ok(self.pair.with_policy(&files, overrides)?.policy)
    }

    /// Gives one of the copies a new text, and undoes that unless the result `is_wanted`.
    pub fn try_edit(&mut self, file: &SourceSpan, text: &str, is_wanted: impl FnOnce(&Self) -> bool) -> bool {
        let path = Path::new(&file.source.name);
        // This leaves alone a file that is no copy, and one that is not in UTF-8.
        let (Some(original), Ok(before)) = (self.originals.get(path).cloned(), fs::read_to_string(path)) else {
            return false;
        };
        let Some(byte_order_mark) = before.strip_suffix(&file.source.text) else { return false };
        let after = format!("{byte_order_mark}{text}");
        if fs::write(path, &after).is_err() || !is_wanted(self) {
            _ = fs::write(path, before);
            return false;
        }
        self.edits.entry(path.into()).or_insert(FileEdit { path: original, before, after: String::new() }).after =
            after;
        true
    }

    pub fn edits(self) -> Vec<FileEdit> {
        self.edits.into_values().collect()
    }
}

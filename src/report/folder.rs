//! The output folder. Files in it are written atomically, and names are escaped so that no path leaves it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

pub(crate) struct Folder {
    path: PathBuf,
    /// The files that this command has written, relative to the folder.
    written: Mutex<BTreeSet<PathBuf>>,
    /// The folder itself, opened to hold a lock. `None` on a system that cannot open a folder.
    handle: Option<File>,
}

/// A file that is written as a temporary draft, and renamed to its final path once it is complete.
pub(crate) struct AtomicFile {
    file: NamedTempFile,
    path: PathBuf,
    _registration: DraftRegistration,
}

/// Keeps a draft's path in [`drafts`] until dropped.
struct DraftRegistration(PathBuf);

impl Drop for DraftRegistration {
    fn drop(&mut self) {
        drafts().remove(&self.0);
    }
}

/// Locks the set of unfinished temporary files, which an interrupt must delete.
fn drafts() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static DRAFTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deletes every draft and exits. The set of drafts stays locked, so that no other thread starts one meanwhile.
pub(crate) fn discard_drafts_and_exit(code: i32) -> ! {
    let drafts = drafts();
    drafts.iter().for_each(|path| _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) });
    std::process::exit(code)
}

/// A temporary folder, which an interrupt deletes too.
pub(crate) fn temporary() -> io::Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix("scalesim-").inspect(|folder| _ = drafts().insert(folder.path().into()))
}

impl Folder {
    /// Creates the folder and tests that it is writable, so that a failure comes before a long run and not after.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        AtomicFile::new(path.join("runs.csv"))?;
        Ok(Self { handle: File::open(&path).ok(), written: Mutex::default(), path })
    }

    /// Keeps other commands from writing their results here until this value is dropped. Calls `on_wait` if one is doing so
    /// now. On a file system that has no locks, it does nothing.
    pub fn lock(&self, on_wait: impl FnOnce()) {
        if let Some(handle) = &self.handle
            && let Err(fs::TryLockError::WouldBlock) = handle.try_lock()
        {
            on_wait();
            _ = handle.lock();
        }
    }

    pub(super) fn written(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Starts a file in the folder. `names` are its subfolders and then its stem, and may be any text.
    pub fn draft(&self, names: &[&str], extension: &str) -> io::Result<AtomicFile> {
        let relative = PathBuf::from_iter(names.iter().map(|name| file_name(name))).with_added_extension(extension);
        let path = self.path.join(&relative);
        self.written().insert(relative);
        AtomicFile::new(path)
    }

    pub fn write(&self, names: &[&str], extension: &str, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.draft(names, extension)?.write_and_publish(bytes)
    }
}

impl AtomicFile {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // The draft keeps the extension, because the PNG encoder picks the format from it.
        let suffix = format!(".{}", path.extension().unwrap_or_default().display());
        let create = |draft: &Path| fs::File::create_new(draft);
        let mut drafts = drafts();
        let file = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(".draft-").suffix(&suffix).make_in(folder, create));
        let file = file.map_err(|error| write_error(&path, &error))?;
        drafts.insert(file.path().into());
        Ok(Self { _registration: DraftRegistration(file.path().into()), file, path })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn write_and_publish(mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.write_all(bytes.as_ref())?;
        self.publish()
    }

    /// Renames the draft to its final path.
    pub fn publish(self) -> io::Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|failure| write_error(&self.path, &failure.error))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes).map_err(|error| write_error(&self.path, &error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(super) fn write_error(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

/// Escapes a name as one path component. Characters that some file system forbids or treats specially are
/// percent-encoded, so that different names stay different.
pub(crate) fn file_name(name: &str) -> String {
    const MAX_BYTES: usize = 180;
    let mut encoded = String::new();
    for (index, character) in name.char_indices() {
        if character.is_control() || "/\\:*?\"<>|%".contains(character) || (index, character) == (0, '.') {
            encoded += &format!("%{:02X}", u32::from(character));
        } else {
            encoded.push(character);
        }
    }
    if encoded.is_empty() || encoded.len() > MAX_BYTES {
        encoded.truncate(encoded.floor_char_boundary(MAX_BYTES));
        encoded += &format!("%{:016x}", crate::random::fingerprint(name.as_bytes()));
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_its_folder() {
        let names = ["calm", "../up", "/etc/x", "..", "a%2Fb", "größe 1.5"].map(file_name);
        assert_eq!(names, ["calm", "%2E.%2Fup", "%2Fetc%2Fx", "%2E.", "a%252Fb", "größe 1.5"]);
        assert_ne!(file_name(&"a".repeat(300)), file_name(&"a".repeat(301)));
    }
}

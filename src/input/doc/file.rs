//! Opens users' files as text.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::names::{STANDARD_INPUT, path_within};
use crate::error::{Error, Result, SourceSpan};

/// The largest scenario or policy file. Traces are streamed, and have limits of their own.
pub(crate) const MAX_BYTES: u64 = 4 << 20;

/// Opens a file as UTF-8 text. UTF-16 with a byte order mark is converted.
pub(crate) fn open(path: &Path) -> Result<impl Read + use<>> {
    File::open(path).map(decoded).map_err(|error| unreadable(path, &error))
}

pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}

/// Reads at most `bytes` bytes from the start of the text of the file at `path`.
pub(crate) fn head(path: &Path, text: impl Read, bytes: u64) -> Result<String> {
    let mut head = Vec::new();
    text.take(bytes).read_to_end(&mut head).map_err(|error| unreadable(path, &error))?;
    Ok(String::from_utf8_lossy(&head).into_owned())
}

pub(crate) fn read(path: &Path) -> Result<SourceSpan> {
    read_up_to(path, |_| MAX_BYTES)
}

/// Reads a file, or standard input for `-`. `limit` gives the size limit in bytes, from the start of the text.
pub(crate) fn read_up_to(path: &Path, limit: fn(&str) -> u64) -> Result<SourceSpan> {
    static PIPED: OnceLock<Result<SourceSpan>> = OnceLock::new();
    match path == Path::new(STANDARD_INPUT) {
        true => PIPED.get_or_init(|| read_from(path, decoded(io::stdin()), limit)).clone(),
        false => read_from(path, open(path)?, limit),
    }
}

fn read_from(path: &Path, mut text: impl Read, limit: fn(&str) -> u64) -> Result<SourceSpan> {
    let mut start = Vec::new();
    text.by_ref().take(1024).read_to_end(&mut start).map_err(|error| unreadable(path, &error))?;
    let limit = limit(&String::from_utf8_lossy(&start));
    let text = head(path, start.chain(text), limit + 1)?;
    if text.len() as u64 > limit {
        let cause = format!("{} is over the limit of {} MiB", path.display(), limit >> 20);
        return Err(Error::new(cause).remedy("if it is a trace, name it in a scenario's `[[load]]`"));
    }
    Ok(SourceSpan::whole(path.display(), 1, text))
}

/// The paths in a folder, sorted by name, without hidden ones.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let names =
        std::fs::read_dir(Path::new(".").join(folder)).and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(|error| unreadable(folder, &error))?;
    names.sort();
    Ok(names
        .iter()
        .filter(|name| !name.to_string_lossy().starts_with('.'))
        .map(|name| path_within(folder, name))
        .collect())
}

/// The first non-empty line at or after the byte `offset` in a file's text, for an error to point at.
pub(crate) fn line_at(path: &Path, text: impl Read, offset: u64) -> SourceSpan {
    const MAX_SHOWN: usize = 400;
    let mut bytes = BufReader::new(text).bytes().map_while(io::Result::ok);
    let (mut number, mut previous, mut line) = (1, 0, Vec::new());
    for (index, byte) in (0..).zip(&mut bytes) {
        match byte {
            b'\n' | b'\r' if !line.is_empty() => break,
            b'\n' | b'\r' => number += usize::from((previous, byte) != (b'\r', b'\n')),
            _ if line.len() == MAX_SHOWN => break,
            _ if index >= offset => line.push(byte),
            _ => {}
        }
        previous = byte;
    }
    SourceSpan::whole(path.display(), number, String::from_utf8_lossy(&line).into_owned())
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot read {}: {error}", path.display()))
        .remedy("check the path; one that is written in a file is relative to that file")
}

/// The files among `paths`, and those anywhere in the folders among them.
pub(crate) fn all_below(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let below = |path: PathBuf| if path.join(".").is_dir() { all_below(list(&path)?) } else { Ok(vec![path]) };
    Ok(paths.into_iter().map(below).collect::<Result<Vec<_>>>()?.concat())
}

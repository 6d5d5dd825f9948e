//! File arguments of the form `NAME=FILE+INPUT#OBJECT`, and the names that files get in results.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};

pub(crate) const STANDARD_INPUT: &str = "-";

/// A file or a folder, and the name that the user gave it, if any.
#[derive(Clone, Debug)]
pub(crate) struct FileArg {
    pub name: Option<String>,
    pub path: PathBuf,
    /// The files after `+`: values files for a Helm chart, or variable files for Terraform.
    pub inputs: Vec<PathBuf>,
    /// The name after `#`, which picks one object from a file of several.
    pub object: Option<String>,
}

fn exists(path: &Path) -> bool {
    path.exists() || path == Path::new(STANDARD_INPUT)
}

impl FileArg {
    /// A path taken literally, with no name and no object.
    pub fn plain(path: impl Into<PathBuf>) -> Self {
        Self { name: None, path: path.into(), inputs: Vec::new(), object: None }
    }

    /// Parses `FILE+INPUT#OBJECT`. A path that exists is taken literally, even if it has a `+` or a `#`.
    pub fn of(path: &Path) -> Self {
        Self::resolved(path, &Path::to_owned)
    }

    /// Like [`Self::of`], with paths that are relative to `folder`.
    pub fn within(folder: &Path, text: &str) -> Self {
        Self::resolved(text.as_ref(), &|path| {
            Some(path_within(folder, path)).filter(|it| it != "").unwrap_or(".".into())
        })
    }

    fn resolved(whole: &Path, resolve: &dyn Fn(&Path) -> PathBuf) -> Self {
        let Some(text) = whole.to_str() else { return Self::plain(resolve(whole)) };
        let reading = |(mut files, object): (&str, Option<&str>)| {
            let mut paths = Vec::new();
            while !files.is_empty() {
                let mut ends = files.match_indices('+').map(|it| it.0).chain([files.len()]).rev();
                let end = ends.find(|&end| end > 0 && exists(&resolve(files[..end].as_ref()))).unwrap_or(files.len());
                paths.push(resolve(files[..end].as_ref()));
                files = files.get(end + 1..).unwrap_or_default();
            }
            let (path, inputs) = paths.split_first().filter(|(path, _)| exists(path))?;
            Some(Self { name: None, path: path.clone(), inputs: inputs.into(), object: object.map(str::to_owned) })
        };
        let with_object = text.rsplit_once('#').and_then(|(files, object)| reading((files, Some(object))));
        let literal =
            reading((text, None)).filter(|it| with_object.is_none() || it.inputs.iter().all(|path| exists(path)));
        literal.or(with_object).unwrap_or_else(|| Self::plain(resolve(whole)))
    }

    /// The whole argument, with any `NAME=`.
    pub fn with_its_name(&self) -> String {
        self.name.as_ref().map_or_else(|| self.to_string(), |name| format!("{name}={self}"))
    }

    /// The argument without its name and its object.
    pub fn without_object(&self) -> String {
        Vec::from_iter([&self.path].into_iter().chain(&self.inputs).map(|path| path.to_string_lossy())).join("+")
    }

    /// A copy of the file argument, with each of its paths changed.
    pub fn map_paths<E>(&self, change: impl Fn(&Path) -> Result<PathBuf, E>) -> Result<Self, E> {
        let inputs = self.inputs.iter().map(|path| change(path)).collect::<Result<_, E>>()?;
        Ok(Self { path: change(&self.path)?, inputs, ..self.clone() })
    }

    /// Like [`Self::of`], with an optional `NAME=` first.
    pub fn parse(text: &str) -> Self {
        Self::with_name(text, &|file| Self::of(Path::new(file)))
    }

    /// Like [`Self::within`], with an optional `NAME=` first.
    pub fn parse_within(folder: &Path, text: &str) -> Self {
        Self::with_name(text, &|file| Self::within(folder, file))
    }

    fn with_name(text: &str, unnamed: &dyn Fn(&str) -> Self) -> Self {
        // A name may hold `=` too, so split where a file follows.
        let splits = text.match_indices('=').map(|(index, _)| (&text[..index], &text[index + 1..]));
        let interpretations = [("", text)]
            .into_iter()
            .chain(splits)
            .map(|(name, file)| Self { name: Some(name.to_owned()).filter(|name| !name.is_empty()), ..unnamed(file) });
        let mut interpretations: Vec<_> = interpretations.collect();
        let found = interpretations.iter().position(|it| exists(&it.path));
        interpretations.swap_remove(found.unwrap_or(usize::from(interpretations.len() > 1)))
    }
}

/// The argument without its name.
impl fmt::Display for FileArg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.without_object())?;
        self.object.iter().try_for_each(|object| write!(f, "#{object}"))
    }
}

/// A path that a file in `folder` names, with `a/../b` shortened to `b` unless `a` is a symbolic link.
pub(crate) fn path_within(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in folder.join(path).components() {
        let is_plain_folder = || joined.file_name().is_some() && joined.symlink_metadata().is_ok_and(|it| it.is_dir());
        match component {
            Component::ParentDir if is_plain_folder() => _ = joined.pop(),
            Component::CurDir => {}
            other => joined.push(other),
        }
    }
    joined
}

/// A file's name without its extension, or a folder's name.
pub(crate) fn stem(path: &Path) -> String {
    let absolute = path_within(&std::env::current_dir().unwrap_or_default(), path);
    let name = match path {
        _ if path == Path::new(STANDARD_INPUT) => Some("stdin".as_ref()),
        _ if path.is_dir() => absolute.file_name(),
        _ => path.file_stem(),
    };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// A name for each file: its stem, with as many parent folders as it takes to tell it from the others.
pub(crate) fn distinct(files: &[FileArg]) -> Result<Vec<String>> {
    let mut candidates: Vec<_> = files.iter().map(candidate_names).collect();
    loop {
        let names: Vec<_> = candidates.iter().map(|candidates| candidates[0].clone()).collect();
        let clashes = |name: &String| names.iter().filter(|other| *other == name).count() > 1;
        let Some(clash) = names.iter().find(|name| clashes(name)) else { return Ok(names) };
        let mut longer =
            candidates.iter_mut().filter(|candidates| candidates[0] == *clash && candidates.len() > 1).peekable();
        if longer.peek().is_none() {
            let cause = format!("two of the files given would both be called `{clash}`");
            return Err(Error::new(cause).remedy("give each file once, or name a policy with `-p NAME=FILE`"));
        }
        longer.for_each(|candidates| drop(candidates.remove(0)));
    }
}

/// The names that a file can take, shortest first.
fn candidate_names(file: &FileArg) -> Vec<String> {
    if let Some(name) = &file.name {
        return vec![name.clone()];
    }
    let mut candidates = vec![stem(&file.path)];
    candidates.extend(file.inputs.last().map(|input| stem(input)).into_iter().chain(file.object.clone()));
    let folders = file.path.parent().into_iter().flat_map(Path::components).rev();
    for folder in folders.filter(|folder| matches!(folder, Component::Normal(_))) {
        candidates.push(format!("{}-{}", folder.as_os_str().to_string_lossy(), candidates[candidates.len() - 1]));
    }
    candidates.push(file.path.file_name().unwrap_or_default().to_string_lossy().into_owned());
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clashing_stems_gain_their_folders() {
        let files = ["prod/hpa.yaml", "stage/hpa.yaml", "p/calm.toml", "p/a.toml", "p/a.yaml"].map(FileArg::plain);
        assert_eq!(distinct(&files).unwrap(), ["prod-hpa", "stage-hpa", "calm", "a.toml", "a.yaml"]);
        assert!(distinct(&["p/a.toml", "p/a.toml"].map(FileArg::plain)).is_err());
    }
}

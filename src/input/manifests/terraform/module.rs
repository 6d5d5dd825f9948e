//! Parses the `.tf` files of a folder, and those of the local modules that they call.

use std::path::{Path, PathBuf};

use hcl_edit::structure::{Block, Body};

use crate::error::{Error, Result, SourceSpan};
use crate::input::doc::file;
use crate::input::doc::names::path_within;

const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 2000;
pub(super) const GIVE_JSON: &str = "give the output of `terraform show -json` in place of these files";

pub(super) struct Module {
    files: Vec<(SourceSpan, Body)>,
    /// The modules in local folders, by the name of the block that calls each.
    pub children: Vec<(String, Self)>,
}

pub(super) fn parse(file: &SourceSpan) -> Result<Body> {
    hcl_edit::parser::parse_body(&file.source.text).map_err(|error| {
        let at = error.location().offset();
        file.at(at..at + 1)
            .error(format!("this is not valid HCL: {}", error.message()))
            .remedy("`terraform validate` may say more")
    })
}

pub(crate) fn is_configuration(path: &Path) -> bool {
    [".tf", ".tofu", ".tf.json"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

impl Module {
    /// Adds the files that it reads to `paths`.
    pub fn read(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) -> Result<Self> {
        let mut module = Self { files: Vec::new(), children: Vec::new() };
        // OpenTofu prefers a `.tofu` file to the `.tf` file of the same name.
        let is_replaced =
            |path: &Path| path.extension().is_some_and(|it| it == "tf") && path.with_extension("tofu").exists();
        for path in
            file::list(folder)?.into_iter().filter(|it| it.is_file() && is_configuration(it) && !is_replaced(it))
        {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            if stem.ends_with(".tf") || stem == "override" || stem.ends_with("_override") {
                let cause =
                    format!("{} is in JSON or overrides other files, which scalesim does not read", path.display());
                return Err(Error::new(cause).remedy(GIVE_JSON));
            } else if depth > MAX_DEPTH || paths.len() == MAX_FILES {
                let cause = format!("the modules go more than {MAX_DEPTH} deep, or have more than {MAX_FILES} files");
                return Err(Error::new(cause).remedy("check that no module calls itself"));
            }
            let file = file::read(paths.push_mut(path))?;
            module.files.push((file.clone(), parse(&file)?));
        }
        let mut children = Vec::new();
        for (file, call) in module.blocks("module") {
            if let Some(source) = source(call).filter(|it| it.starts_with("./") || it.starts_with("../")) {
                let child = Self::read(&path_within(folder, source), depth + 1, paths);
                let place = file.at(hcl_edit::Span::span(call).unwrap_or_default());
                children.push((label(call, 0).to_owned(), child.map_err(|error| error.or_at(&place))?));
            }
        }
        Ok(Self { children, ..module })
    }

    /// The top-level blocks of one type, each with its file.
    pub fn blocks(&self, kind: &'static str) -> impl Iterator<Item = (&SourceSpan, &Block)> {
        self.files.iter().flat_map(move |(file, body)| body.get_blocks(kind).map(move |block| (file, block)))
    }

    pub fn block(&self, kind: &'static str, labels: &[&str]) -> Option<(&SourceSpan, &Block)> {
        self.blocks(kind).find(|(_, block)| block.labels.iter().map(|it| it.as_str()).eq(labels.iter().copied()))
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|it| it.0 == name).map(|it| &it.1)
    }

    /// Whether this module, or one that it calls, has a resource of a type that `is_wanted`.
    pub fn has_resource(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        self.blocks("resource").any(|(_, block)| is_wanted(label(block, 0)))
            || self.children.iter().any(|(_, child)| child.has_resource(is_wanted))
    }

    /// The calls of modules that are not in a local folder, here and in those that are.
    pub fn remote_calls(&self) -> Vec<(&SourceSpan, &Block)> {
        let own = self.blocks("module").filter(|(_, call)| self.child(label(call, 0)).is_none());
        own.chain(self.children.iter().flat_map(|(_, child)| child.remote_calls())).collect()
    }

    pub fn sources(&self) -> impl Iterator<Item = &SourceSpan> {
        self.files.iter().map(|(file, _)| file)
    }
}

pub(super) fn label(block: &Block, nth: usize) -> &str {
    block.labels.get(nth).map_or("", |label| label.as_str())
}

fn source(call: &Block) -> Option<&str> {
    call.body.get_attribute("source")?.value.as_str()
}

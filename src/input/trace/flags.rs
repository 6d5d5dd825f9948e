//! The keys of a trace, given as flags on the command line.

use std::path::Path;

use crate::error::{Result, SourceSpan, WithNotes};
use crate::input::doc::node::{ConfigNode, Data, Entry};
use crate::input::doc::overrides::Target;
use crate::input::doc::read::read_with;
use crate::input::doc::table::Table;

/// Calls `read` with the table that a scenario would have for the file and the flags (`keys`). A key that comes several
/// times in a row is a list.
pub(in crate::input) fn read_with_flags<T>(
    path: &Path,
    keys: &[(&str, String)],
    read: impl FnOnce(&Table<'_>) -> Result<T>,
) -> Result<WithNotes<T>> {
    let place = |text| SourceSpan::whole("the command line", 1, text);
    let entry = |key: &str, text: &str, place: SourceSpan| {
        let value = ConfigNode::text(text, &place);
        Entry { key: key.into(), place, value }
    };
    let file = path.to_string_lossy();
    let flag = |(key, text): &(&str, String)| entry(key, text, place(format!("--{} {text}", key.replace('_', "-"))));
    let flags = keys.chunk_by(|a, b| a.0 == b.0).map(|repeated| {
        let mut first = flag(&repeated[0]);
        if repeated.len() > 1 {
            first.value.data = Data::List(repeated.iter().map(|it| flag(it).value).collect());
        }
        first
    });
    let entries = flags.chain([entry("file", &file, place(file.to_string()))]).collect();
    let root = ConfigNode { place: place(file.to_string()), data: Data::Table(entries) };
    read_with(&root, Target::Scenario, &[], |root| root.table(read)).map_err(|error| {
        let keys = [
            "values",
            "column",
            "series",
            "step",
            "window",
            "time_",
            "date_order",
            "decimal",
            "gaps",
            "scale",
            "from",
            "sheet",
        ];
        error.remedy_for(&keys, "on the command line, `some_key = \"value\"` is written `--some-key value`")
    })
}

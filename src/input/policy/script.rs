//! Reads a `script` rule.

use rhai::{Dynamic, Map};

use crate::error::{Diagnostic, Result};
use crate::input::doc::keys::ValueType;
use crate::input::doc::node::Data;
use crate::input::doc::table::Table;
use crate::input::doc::value::{MAX_NUMBER, Value, parse_number, parse_span};
use crate::policy::rule::sandbox::ScriptSource;
use crate::policy::rule::script::Script;
use crate::scenario::metrics::Signal;

/// Reads a `script` rule, whose `file` has already been replaced with `source` by `file::embed_scripts`.
pub(super) fn read(table: &Table<'_>) -> Result<Script> {
    table.declare(("file", "For `script`: a Rhai file, relative to this one."), &[ValueType::Text]);
    let source = table
        .get(("source", "For `script`: the text of the script, in place of `file`."))
        .ok_or_else(|| table.missing("file", "add a line such as `file = \"pid.rhai\"`"))?;
    let (text, place) = (source.text()?, &source.node.place);
    table.notes.add(Diagnostic::input(place));
    let name = if place.source.text == text { place.source.name.clone() } else { format!("`{}`", source.path) };
    let signals = table.optional(
        ("signals", "For `script`: the signals to sample. The default is those that the script names."),
        |list| list.each(|signal| signal.choice(&Signal::NAMED)),
    )?;
    // Sampling a signal that the script only mentions costs a little time, and changes no result.
    let is_used = |(name, _): &(&str, Signal)| text.contains(&format!("seen.{name}"));
    let used = || Signal::NAMED.into_iter().filter(is_used).map(|(_, signal)| signal).collect();
    let (params, state) = (
        table.section(("params", "For `script`: its second argument."), rhai_map)?,
        table.section(("state", "For `script`: the first value of `this`."), rhai_map)?,
    );
    Script::new(ScriptSource { name, text: text.into() }, signals.unwrap_or_else(used), params, state)
}

fn rhai_map(table: &Table<'_>) -> Result<Map> {
    let entry = |(key, value): (&str, Value<'_>)| match table.is_only_overridden(key) {
        true => Err(value.error("is not in the file").remedy("add the key to the policy file before you override it")),
        false => Ok((key.into(), to_rhai(&value)?)),
    };
    table.all().into_iter().map(entry).collect()
}

/// Converts a value for Rhai. Numbers, percentages and durations all become floats, with durations in seconds.
fn to_rhai(value: &Value<'_>) -> Result<Dynamic> {
    Ok(match &value.node.data {
        Data::Bool(flag) => (*flag).into(),
        Data::Text(text) if parse_number(text).is_none() => {
            parse_span(text).map_or_else(|| text.clone().into(), |span| span.seconds().into())
        }
        Data::Number(_) | Data::Text(_) => value.number_in(-MAX_NUMBER..=MAX_NUMBER)?.into(),
        Data::List(_) => value.each(to_rhai)?.into(),
        Data::Table(_) => value.table(rhai_map)?.into(),
    })
}

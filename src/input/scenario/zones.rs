//! Reads a scenario's `zones`, and the zones that other keys name.

use crate::error::{Result, suggest};
use crate::input::doc::node::Data;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::zones::{MAX_ZONES, ZoneSet, Zones};

pub(super) fn read(file: &Table<'_>) -> Result<Zones> {
    let lettered = |count| Zones { names: ('a'..).take(count).map(String::from).collect(), are_named: false };
    let key = ("zones", "How many zones the replicas and nodes are spread over, or their names. The default is one.");
    match file.get(key) {
        None => Ok(lettered(1)),
        Some(value) if is_count(&value) => Ok(lettered(value.whole(1..=MAX_ZONES)? as usize)),
        Some(list) => {
            let names = list.each(|name| name.text().map(String::from))?;
            let has_repeat = (0..names.len()).any(|index| names[..index].contains(&names[index]));
            if has_repeat || !(2..=MAX_ZONES as usize).contains(&names.len()) {
                return Err(
                    list.expected(format!("a count, or 2 to {MAX_ZONES} different names"), r#"["a", "b", "c"]"#)
                );
            }
            Ok(Zones { names, are_named: true })
        }
    }
}

/// Whether a value says how many zones, and not which.
pub(super) fn is_count(value: &Value<'_>) -> bool {
    !matches!(value.node.data, Data::List(_)) && value.as_text().is_none_or(|text| text.trim().parse::<u32>().is_ok())
}

/// Reads the name of a zone, or a list of them.
pub(super) fn named(list: &Value<'_>, zones: &Zones) -> Result<ZoneSet> {
    Ok(positions(list, "zone", &Vec::from_iter(zones.names.iter().map(String::as_str)))?.into_iter().collect())
}

/// Reads one name or several, and returns the positions in `known` that have them. `noun` says what they are names of.
pub(super) fn positions(list: &Value<'_>, noun: &str, known: &[&str]) -> Result<Vec<usize>> {
    let names = list.each(|item| match item.text()? {
        name if known.contains(&name) => Ok(name),
        name => Err(item.node.place.error(format!("the scenario has no {noun} `{name}`")).remedy(suggest(name, known))),
    })?;
    Ok((0..known.len()).filter(|&index| names.contains(&known[index])).collect())
}

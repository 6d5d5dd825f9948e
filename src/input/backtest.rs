//! Reads the inputs of `backtest`: a scenario without its own load, and the history that a scenario's trace comes from.

use super::doc::names::path_within;
use super::doc::node::{ConfigNode, Data, Entry};
use super::doc::overrides::{Override, followed_by};
use super::history::{HistoryFiles, Mapping};
use super::sources::InputPair;
use crate::error::{Error, Result, WithNotes};
use crate::history::role::Role;
use crate::setup::Setup;
use crate::study::backtest::playback::Playback;

/// The keys of a trace that also say how to read a history.
const HISTORY_KEYS: [&str; 14] = [
    "sheet",
    "values",
    "series",
    "time_column",
    "step",
    "window",
    "time_zone",
    "time_unit",
    "date_order",
    "decimal",
    "gaps",
    "scale",
    "from",
    "until",
];

/// The pair's setup, with the load, the first count and the timing of a history.
pub(crate) fn setup(pair: &InputPair, overrides: &[Override], playback: &Playback) -> Result<WithNotes<Setup>> {
    let history = &playback.history;
    // Faults may be written by date, so the reader needs the history's calendar and length.
    let table = service_with_clients(&pair.scenario.tree(overrides)?)
        .map_or(String::new(), |it| format!("service.\"{}\".", it.key));
    let ours = [format!("{table}load={{ shape = 'constant', rate = 1 }}"), format!("duration='{}'", history.span())];
    let ours = ours.into_iter().chain(history.start.map(|start| format!("start='{start}'")));
    let ours = ours.map(|setting| format!("scenario.{setting}"));
    let WithNotes { value, notes } = pair.read(&followed_by(overrides, ours)?)?;
    Ok(WithNotes { value: value.changed(|scenario, _| playback.apply(scenario))?, notes })
}

/// The named service that a history is of: the first that has a load. `None` if it is the top-level service.
fn service_with_clients(root: &ConfigNode) -> Option<&Entry> {
    root.entries_of("service")
        .iter()
        .find(|it| it.value.get("load").is_some())
        .filter(|_| root.get("workload").is_none())
}

/// The file of the scenario's one trace as a history. `given` has the user's mappings and keys, which come first.
pub(crate) fn own_history(pair: &InputPair, overrides: &[Override], mut given: HistoryFiles) -> Result<HistoryFiles> {
    let tree = pair.scenario.tree(overrides)?;
    let load = match service_with_clients(&tree).map_or(&tree, |service| &service.value).get("load") {
        Some(ConfigNode { data: Data::List(parts), .. }) => parts.first().filter(|_| parts.len() == 1),
        load => load,
    };
    let Some((load, file)) = load.and_then(|load| Some((load, load.text_at(&["file"])?))) else {
        let cause = format!("no history was given, and the load of {} is not one trace", pair.scenario.name);
        return Err(Error::new(cause).remedy("add the history file: `scalesim backtest SCENARIO HISTORY`"));
    };
    given.paths.push(path_within(pair.scenario.folder(), file));
    let values_of =
        |key| Vec::from_iter(load.get(key).into_iter().flat_map(ConfigNode::one_or_many).map(ConfigNode::spelled));
    match &values_of("column")[..] {
        _ if given.mappings.iter().any(|it| it.role == Role::Load) => {}
        [column] if column != "*" => given.mappings.push(Mapping { role: Role::Load, source: column.clone() }),
        [] | [_] => {}
        _ => {
            let cause = format!("the load of {} is a sum of columns, and a history needs one", pair.scenario.name);
            return Err(Error::new(cause).remedy("add a column with the sum, and name it with `--map load=COLUMN`"));
        }
    }
    for key in HISTORY_KEYS {
        if given.keys.iter().all(|(known, _)| *known != key) {
            given.keys.extend(values_of(key).into_iter().map(|value| (key, value)));
        }
    }
    Ok(given)
}

//! Merges a scenario, and each of its services, with the scenario that its `base` key names.

use std::path::Path;

use crate::error::{Result, SourceSpan};
use crate::input::doc::file;
use crate::input::doc::names::path_within;
use crate::input::doc::node::{ConfigNode, Data, Entry};
use crate::input::doc::overrides::{self, Target};

/// The keys that a scenario takes from the base of one of its services, unless it has them itself.
const DEFAULTS_FOR_THE_RUN: [&str; 3] = ["duration", "start", "zones"];

/// The keys of prices, which a scenario also takes from its services' bases. They apply to every service, so the bases
/// must agree on them.
const PRICES: [&str; 3] = ["price", "prices", "currency"];

const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 2000;

/// Returns the scenario's tree merged over those of its bases, and the bases' files. Loads and faults are appended to
/// those of a base.
pub(super) fn merge_bases(root: ConfigNode, folder: &Path) -> Result<(ConfigNode, Vec<SourceSpan>)> {
    let mut files = Vec::new();
    Ok((merge_all(root, folder, &mut files, 0)?, files))
}

/// `depth` is the number of bases that led to `root`.
fn merge_all(mut root: ConfigNode, folder: &Path, files: &mut Vec<SourceSpan>, depth: usize) -> Result<ConfigNode> {
    if let Some(base) = open_base(&mut root, folder, files, depth)? {
        root = overlay_scenario(base, root);
    }
    let (mut based, unpriced) = (Vec::new(), PRICES.map(|key| root.get(key).is_none()));
    for Entry { key: name, value: mut table, .. } in root.get("service").map_or(Vec::new(), |it| it.entries().to_vec())
    {
        let Some(base) = open_base(&mut table, folder, files, depth)? else { continue };
        let mut base = merge_all(base, folder, files, depth + 1)?;
        for (key, is_inherited) in PRICES.into_iter().zip(unpriced) {
            let Some(value) = base.take(key).filter(|_| is_inherited) else { continue };
            if root.get(key).is_some_and(|other| other.to_json() != value.to_json()) {
                let cause = format!("the base of `{name}` has another `{key}` than that of an earlier service");
                return Err(value
                    .place
                    .error(cause)
                    .remedy(format!("write one `{key}` for all services at the top of the scenario")));
            }
            root.put(&[key], value);
        }
        move_to_top_level(&mut base, &name, &mut root)?;
        based.push((name, table, base));
    }
    let tables = root.get("service").into_iter().flat_map(ConfigNode::entries).map(|entry| &entry.value);
    let calls = tables.chain([&root]).chain(based.iter().map(|(.., base)| base)).filter_map(|table| table.get("calls"));
    let called = Vec::from_iter(
        calls.flat_map(ConfigNode::one_or_many).filter_map(|call| Some(call.text_at(&["to"])?.to_owned())),
    );
    for (name, table, mut base) in based {
        if called.contains(&name) {
            base.take("load");
            drop_load_faults(&mut root, &name, &base);
        }
        overlay_service(&mut base, table);
        root.put(&["service", &name], base);
    }
    Ok(root)
}

/// What the scenario `over` is read as if it names `base`, which has already been merged with its own bases.
pub(super) fn merge(mut base: ConfigNode, mut over: ConfigNode) -> Result<ConfigNode> {
    over.take("set").iter().try_for_each(|set| apply_set(set, &mut base))?;
    Ok(overlay_scenario(base, over))
}

fn overlay_scenario(mut base: ConfigNode, mut over: ConfigNode) -> ConfigNode {
    inherit_list(&base, &mut over, &["fault"]);
    for service in base.get("service").into_iter().flat_map(ConfigNode::entries) {
        inherit_list(&base, &mut over, &["service", &service.key, "load"]);
    }
    overlay_service(&mut base, over);
    base
}

/// Takes the keys `base` and `set` out of a table, and returns the tree that they give.
fn open_base(
    table: &mut ConfigNode,
    folder: &Path,
    files: &mut Vec<SourceSpan>,
    depth: usize,
) -> Result<Option<ConfigNode>> {
    let (key, set) = match (table.take("base"), table.take("set")) {
        (Some(key), set) => (key, set),
        (None, None) => return Ok(None),
        (None, Some(set)) => {
            return Err(set
                .place
                .error("`set` changes a base, and there is none")
                .remedy("add `base`, or remove `set`"));
        }
    };
    if depth == MAX_DEPTH || files.len() == MAX_FILES {
        let cause = format!("the bases go more than {MAX_DEPTH} deep, or are more than {MAX_FILES} files");
        return Err(key.place.error(cause).remedy("check that no base leads back to the file that names it"));
    }
    let not_a_path = || key.place.error("`base` must be a path").remedy("write it like \"scenario.toml\"");
    let path = Path::new(key.text_at(&[]).ok_or_else(not_a_path)?);
    let file = files.push_mut(file::read(&path_within(folder, path)).map_err(|error| error.or_at(&key.place))?);
    let (mut base, own_folder) = (ConfigNode::from_toml(file)?, path.parent().unwrap_or(path));
    // A base with no `base` or `set` is not merged yet, since the caller's keys may replace the bases of its services.
    if set.is_some() || base.get("base").or(base.get("set")).is_some() {
        base = merge_all(base, &path_within(folder, own_folder), files, depth + 1)?;
    }
    set.iter().try_for_each(|set| apply_set(set, &mut base))?;
    let relative = |text: &str| {
        let is_one_path = path_within(folder, own_folder).join(text).exists();
        let paths = text.split(|character| character == '+' && !is_one_path).map(|path| own_folder.join(path));
        Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned())).join("+")
    };
    rebase(&mut base, &relative, false);
    Ok(Some(base))
}

fn apply_set(set: &ConfigNode, base: &mut ConfigNode) -> Result<()> {
    overrides::read(set)?.iter().try_for_each(|setting| match setting.target {
        Target::Scenario => setting.apply(base),
        Target::Policy => Err(set
            .place
            .error(format!("a scenario cannot change `{}`", setting.key))
            .remedy("change it in the policy, or with `--set`")),
    })
}

/// Leaves in `base` only what describes the service `name`. Its faults, its uncertain keys and the services that it
/// calls move to `root`, where those services are called `name-OTHER`.
fn move_to_top_level(base: &mut ConfigNode, name: &str, root: &mut ConfigNode) -> Result<()> {
    if let Some(table) = base.get("nodes").or(base.get("node_pool")).or(base.get("neighbour")) {
        let cause = format!("the base of `{name}` has a table that a named service cannot have");
        return Err(table.place.error(cause).remedy("use a base without it"));
    }
    let own_name = base.take("name").and_then(|node| Some(node.text_at(&[])?.to_owned())).unwrap_or("main".into());
    let renamed = |other: &str| if other == own_name { name.to_owned() } else { format!("{name}-{other}") };
    let rename_in = |table: &mut ConfigNode, list: &str, key: &str| {
        for mut item in table.take(list).iter().flat_map(ConfigNode::one_or_many).cloned() {
            let target = ConfigNode::text(&renamed(item.text_at(&[key]).unwrap_or(&own_name)), &item.place);
            item.put(&[key], target);
            push(table, list, item);
        }
    };
    rename_in(base, "calls", "to");
    rename_in(base, "fault", "service");
    base.take("fault").iter().flat_map(ConfigNode::one_or_many).for_each(|fault| push(root, "fault", fault.clone()));
    for Entry { key, value, .. } in base.take("service").iter().flat_map(ConfigNode::entries) {
        let (mut service, path) = (value.clone(), ["service", &renamed(key)]);
        rename_in(&mut service, "calls", "to");
        root.at(&path).into_iter().for_each(|changes| overlay_service(&mut service, changes.clone()));
        root.put(&path, service);
    }
    for Entry { key, value, .. } in base.take("uncertainty").iter().flat_map(ConfigNode::entries) {
        let (service, rest) =
            key.strip_prefix("service.").and_then(|it| it.split_once('.')).unwrap_or((&own_name, key));
        root.put(&["uncertainty", &format!("service.{}.{rest}", renamed(service))], value.clone());
    }
    for key in DEFAULTS_FOR_THE_RUN {
        base.take(key).filter(|_| root.get(key).is_none()).into_iter().for_each(|value| root.put(&[key], value));
    }
    ["description", "policies", "measure_from"].into_iter().for_each(|key| drop(base.take(key)));
    Ok(())
}

/// Drops the faults that a called service's `base` brought to change its own load.
fn drop_load_faults(root: &mut ConfigNode, name: &str, base: &ConfigNode) {
    for fault in root.take("fault").iter().flat_map(ConfigNode::one_or_many) {
        let is_dropped = fault.text_at(&["kind"]).is_some_and(|kind| kind.to_lowercase().starts_with("load"))
            && fault.text_at(&["service"]) == Some(name)
            && fault.place.source.name == base.place.source.name;
        if !is_dropped {
            push(root, "fault", fault.clone());
        }
    }
}

fn push(table: &mut ConfigNode, list: &str, item: ConfigNode) {
    let earlier = table.get(list).map_or(&[][..], ConfigNode::one_or_many).to_vec();
    table.put(&[list], ConfigNode { place: item.place.clone(), data: Data::List([earlier, vec![item]].concat()) });
}

/// Puts the items of the base's list at `path` before those of the same list in `over`.
fn inherit_list(base: &ConfigNode, over: &mut ConfigNode, path: &[&str]) {
    if let (Some(inherited), Some(ConfigNode { data: Data::List(added), place })) = (base.at(path), over.at(path)) {
        over.put(
            path,
            ConfigNode { data: Data::List([inherited.one_or_many(), added].concat()), place: place.clone() },
        );
    }
}

fn overlay_service(under: &mut ConfigNode, mut over: ConfigNode) {
    inherit_list(under, &mut over, &["load"]);
    under.overlay(over);
}

/// Rewrites the paths in the base so that they are relative to the scenario that names the base.
fn rebase(node: &mut ConfigNode, relative: &dyn Fn(&str) -> String, is_path: bool) {
    match &mut node.data {
        Data::Text(path) if is_path => *path = relative(path),
        Data::List(items) => items.iter_mut().for_each(|item| rebase(item, relative, is_path)),
        Data::Table(entries) => {
            for entry in entries.iter_mut().filter(|entry| entry.key != "metrics") {
                rebase(&mut entry.value, relative, ["file", "policies", "base"].contains(&entry.key.as_str()));
            }
        }
        _ => {}
    }
}

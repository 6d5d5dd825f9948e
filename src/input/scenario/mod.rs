//! Reads a scenario file.

mod base;
mod calls;
mod cold_start;
mod faults;
mod health;
mod load;
mod losses;
mod metrics;
mod nodes;
mod prices;
mod retries;
mod service;
mod service_name;
mod slo;
mod state;
mod throughput;
mod timing;
mod uncertainty;
mod workload;
mod zones;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::doc::file;
use super::doc::keys::{KeyRecord, TEXTS, ValueType};
use super::doc::names::FileArg;
use super::doc::node::ConfigNode;
use super::doc::notes::Diagnostics;
use super::doc::overrides::{Override, Target};
use super::doc::read::{overridden, read_with, record_keys};
use super::doc::table::Table;
use super::doc::value::Value;
use super::doc::yaml::has_yaml_extension;
use super::trace::Traces;
use crate::error::{Diagnostic, Result, SourceSpan, WithNotes};
use crate::random::fingerprint;
use crate::scenario::Scenario;
use crate::scenario::call_graph::CallGraph;
use crate::scenario::cluster::ClusterSpec;
use crate::scenario::load_cursor::LoadCursor;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;
use crate::scenario::timing::Timing;
use crate::units::{Span, Time};
use calls::WrittenCall;
use load::Load;

/// The comment that marks an unmeasured figure in a scenario file. Every run warns until the comment is removed.
pub(crate) const GUESS: &str = "# GUESS";

const MAX_SERVICES: usize = 1000;
const MAX_GROWTH: f64 = 1e6;
const SET: (&str, &str) = ("set", "Changes to the keys of `base`, as `--set` makes them: a list of \"KEY=VALUE\".");

/// A parsed scenario file, which can be read many times with different overrides.
pub(crate) struct ScenarioFile {
    pub name: String,
    /// The file, as a command would name it. Empty for a scenario that is not on disk.
    pub argument: String,
    folder: PathBuf,
    root: ConfigNode,
    /// The files that `base` keys name.
    bases: Vec<SourceSpan>,
    traces: Traces,
}

impl ScenarioFile {
    pub fn open(path: &Path, name: String) -> Result<Self> {
        let (folder, file) = (path.parent().unwrap_or(path).to_owned(), file::read(path)?);
        let tree = ConfigNode::from_toml(&file).map_err(|error| match has_yaml_extension(&file.source.name) {
            true => file
                .at(0..0)
                .error("this is not a scenario, which is a TOML file")
                .remedy("give a manifest as the policy, with `-p`; `scalesim init` writes a scenario for it"),
            false => error,
        })?;
        Self { argument: path.display().to_string(), ..Self::of_tree(&name, &folder, tree) }.with_bases()
    }

    /// A scenario that is not on disk, and finds its traces in `folder`.
    pub(super) fn of_tree(name: &str, folder: &Path, root: ConfigNode) -> Self {
        Self {
            name: name.into(),
            argument: String::new(),
            folder: folder.into(),
            root,
            bases: Vec::new(),
            traces: Traces::default(),
        }
    }

    /// Merges the scenario with the files that its `base` keys name.
    pub(super) fn with_bases(self) -> Result<Self> {
        let (root, bases) = base::merge_bases(self.root, &self.folder)?;
        Ok(Self { root, bases, ..self })
    }

    /// Drops `[uncertainty]`. A scenario without draws is much quicker to read.
    pub(super) fn without_draws(mut self) -> Self {
        self.root.take("uncertainty");
        self
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn read(&self, overrides: &[Override]) -> Result<WithNotes<Scenario>> {
        read_with(&self.root, Target::Scenario, overrides, |root| root.table(|file| self.scenario(file)))
    }

    /// Reads the scenario `over`, as if it were a file beside this one that had this one as its `base`.
    pub(super) fn read_as_base_of(&self, over: ConfigNode, with_draws: bool) -> Result<Scenario> {
        let mut root = base::merge(self.root.clone(), over)?;
        if !with_draws {
            root.take("uncertainty");
        }
        Value::root(&root, &Diagnostics::default()).table(|file| self.scenario(file))
    }

    /// The policies to compare when the user names none. If the file lists them, the rest of it is not validated,
    /// because it may need further overrides to be valid.
    pub fn policies(&self, overrides: &[Override]) -> Result<Vec<FileArg>> {
        let paths = |list: Value<'_>| list.each(|path| Ok(FileArg::parse_within(&self.folder, path.text()?)));
        let read =
            read_with(&self.root, Target::Scenario, overrides, |root| root.at(&["policies"]).map(paths).transpose());
        let found = read?.value;
        // Without `policies`, read the whole file, so that a misspelling of the key is reported as one.
        found.map_or_else(|| self.read(overrides).map(|_| Vec::new()), Ok)
    }

    /// The names of the `[service.NAME]` tables, and the `name` of the top-level service beside them.
    pub fn service_names(&self) -> Vec<&str> {
        let Some(named) = self.root.get("service") else { return Vec::new() };
        self.root.text_at(&["name"]).into_iter().chain(named.entries().iter().map(|it| it.key.as_str())).collect()
    }

    /// Whether a policy that names no service goes to the service `name`.
    pub(super) fn is_only_or_top_level(&self, name: &str) -> bool {
        let has_top_level_service = self.root.get("workload").or(self.root.get("load")).is_some();
        if has_top_level_service { self.root.text_at(&["name"]) == Some(name) } else { self.service_names() == [name] }
    }

    /// Whether each service has a name, so that a manifest must say which it is for.
    pub(super) fn names_every_service(&self) -> bool {
        self.root.get("service").is_some() && self.root.get("name").is_some()
    }

    /// The keys that the reader asks for when it reads the file with `overrides`.
    pub fn keys(&self, overrides: &[Override]) -> Result<KeyRecord> {
        Ok(record_keys(&self.tree(overrides)?, |file| self.scenario(file)))
    }

    /// The file with its base, under some overrides.
    pub(super) fn tree(&self, overrides: &[Override]) -> Result<ConfigNode> {
        overridden(&self.root, Target::Scenario, overrides)
    }

    fn scenario(&self, file: &Table<'_>) -> Result<Scenario> {
        for place in [file.place].into_iter().chain(&self.bases) {
            file.notes.add(Diagnostic::input(place));
            let (name, guesses) = (&place.source.name, place.source.text.matches(GUESS).count());
            if guesses > 0 {
                file.notes
                    .warn(format!("{name} has figures marked GUESS ({guesses}): measure them, and remove the marks"));
            }
        }
        let description = file
            .optional(("description", "A line that is shown above the results."), Value::text)?
            .unwrap_or_default()
            .to_owned();
        file.allow(&["policies"]);
        file.declare(
            ("policies", "The policies that are compared when no `-p` is given, relative to this file."),
            &TEXTS,
        );
        file.declare(
            ("base", "A scenario file that this one changes. Loads and faults are added to those of the base."),
            &[ValueType::Text],
        );
        file.declare(SET, &TEXTS);
        // This does not ask for the key, so that a schema describes the top-level tables first.
        let names_services = file.entries.iter().any(|entry| entry.key == "service");
        let has_top_level_service = !names_services || file.get("workload").or(file.get("load")).is_some();
        let (zones, prices) = (zones::read(file)?, prices::read(file, nodes::has_any(file))?);
        let nodes = nodes::read(file, &zones, &prices)?;
        let services = self.services(file, has_top_level_service, nodes.as_ref())?;
        let timing = timing::read(file, &Vec::from_iter(services.iter().map(|service| &service.load)))?;
        let (specs, calls): (Vec<_>, Vec<_>) = services.into_iter().map(|it| (Arc::new(it.spec), it.calls)).unzip();
        let mut scenario = Scenario {
            name: self.name.clone(),
            description,
            timing,
            graph: CallGraph::without_calls(specs.len()),
            names_services,
            has_top_level_service,
            focus: ServiceId(specs.iter().position(|spec| spec.has_clients()).unwrap_or(0)),
            services: specs,
            prices,
            zones,
            nodes,
            faults: Vec::new(),
            growth: 1.0,
            skipped: Span::ZERO,
            written_rates: None,
            draws: Vec::new(),
        };
        let read_fault = |fault: &Table<'_>| faults::read(fault, &scenario);
        scenario.faults = file.each(("fault", "Things that go wrong during the run."), read_fault)?.concat();
        check_nodes(file, &scenario)?;
        scenario.services.extend(self.neighbour(file, &scenario)?.map(Arc::new));
        scenario.set_graph(calls::graph(&scenario, &calls)?);
        check_all_are_used(file, &scenario)?;
        grow_and_skip(file, &mut scenario)?;
        let read_draw =
            |tree: &ConfigNode| Value::root(tree, &Diagnostics::default()).table(|file| self.scenario(file));
        scenario.draws = uncertainty::drawn_trees(file)?.iter().map(read_draw).collect::<Result<_>>()?;
        Ok(scenario)
    }

    /// Reads the top-level service, if there is one, and then the named ones. There is at least one.
    fn services(
        &self,
        file: &Table<'_>,
        has_top_level_service: bool,
        cluster: Option<&ClusterSpec>,
    ) -> Result<Vec<WrittenService>> {
        let find_calendar = || timing::calendar(file, load::start_of_traces(file, &self.folder, &self.traces)?);
        let read_load = |table: &Table<'_>| load::read(table, &self.folder, &self.traces, &find_calendar);
        let mut services = Vec::new();
        if has_top_level_service {
            let load = read_load(file)?;
            if load.components.is_empty() && file.get("service").is_none() {
                return Err(load::missing(file));
            }
            services.push(WrittenService {
                spec: service::top_level(file, &load, cluster)?,
                calls: calls::read(file)?,
                load,
            });
        }
        let read_named = |name: &str, table: &Table<'_>| {
            table.declare(("base", "A scenario of one service, which this table changes."), &[ValueType::Text]);
            table.declare(SET, &TEXTS);
            let load = read_load(table)?;
            Ok(WrittenService {
                spec: service::read(name, table, Some(file), &load, cluster)?,
                calls: calls::read(table)?,
                load,
            })
        };
        file.section(("service", "Services by name, which can call each other."), |named| {
            if named.entries.len() > MAX_SERVICES {
                return Err(file
                    .error("service", format!("is over the limit of {MAX_SERVICES} services"))
                    .remedy("split the scenario"));
            }
            for (name, value) in named.all() {
                let mut service = value.table(|table| read_named(name, table))?;
                if name.is_empty() || name.contains('.') || services.first().is_some_and(|it| it.spec.name == name) {
                    let remedy = "choose a name that has no `.`, and that the top-level service does not have";
                    return Err(value.error("cannot be the name of a service").remedy(remedy));
                }
                service.spec.seed_mask = if services.is_empty() { 0 } else { fingerprint(name.as_bytes()) };
                services.push(service);
            }
            Ok(())
        })?;
        match services.is_empty() {
            true => Err(file.error("service", "is empty").remedy("add a table such as `[service.web]`")),
            false => Ok(services),
        }
    }

    fn neighbour(&self, file: &Table<'_>, scenario: &Scenario) -> Result<Option<ServiceSpec>> {
        let read = |table: &Table<'_>| {
            let (timing, duration) = (scenario.timing, scenario.timing.end.since_start());
            let load = load::read(table, &self.folder, &self.traces, &|| Ok(timing.calendar))?;
            load.check_against(table, duration)?;
            if load.components.is_empty() {
                return Err(load::missing(table));
            } else if load.traces.iter().any(|trace| trace.span < duration) {
                return Err(table
                    .error("load", "has a trace that is shorter than the run")
                    .remedy("shorten `duration`"));
            }
            service::neighbour(table, scenario.primary(), load)
        };
        let key = ("neighbour", "A second service, whose signals the policy may read.");
        match file.optional(key, |value| value.table(read))? {
            Some(_) if scenario.names_services => Err(file
                .error("neighbour", "is for a scenario of one service, and this one has `[service.NAME]` tables")
                .remedy("make the neighbour one more of those")),
            neighbour => Ok(neighbour),
        }
    }
}

/// A service whose load has yet to be checked against the length of the run, and whose callees have yet to be looked up.
struct WrittenService {
    spec: ServiceSpec,
    load: Load,
    calls: Vec<WrittenCall>,
}

/// Reads and applies `growth` and `skip`.
fn grow_and_skip(file: &Table<'_>, scenario: &mut Scenario) -> Result<()> {
    let growth =
        ("growth", "A factor on all the load. The counts that a policy scales with the load start larger too.");
    let growth = file.optional(growth, |value| value.number_in(0.001..=MAX_GROWTH))?.unwrap_or(1.0);
    let skip = (
        "skip",
        "The time before this is not simulated, and results count from it: a time since t = 0, or a calendar time.",
    );
    let Timing { calendar, end, .. } = scenario.timing;
    let skip = file.optional(skip, |value| load::time_in_run(value, &|| Ok(calendar)))?.unwrap_or(Time::ZERO);
    if skip >= end {
        let cause = format!("leaves nothing to simulate: the run ends at {end}");
        return Err(file.error("skip", cause).remedy("skip less, or run for longer"));
    } else if growth != 1.0 || skip > Time::ZERO {
        scenario.written_rates = Some(LoadCursor::first_rates(scenario, 0));
        scenario.grow(growth);
        scenario.skip(skip.since_start());
    }
    Ok(())
}

/// Refuses nodes that no service runs on, and warns if they have prices and some other service has none.
fn check_nodes(file: &Table<'_>, scenario: &Scenario) -> Result<()> {
    if scenario.nodes.is_some() && !scenario.services.iter().any(|service| service.runs_on_nodes()) {
        return Err(file.place.error("no service runs on the nodes").remedy("check each service's `node_pools`"));
    }
    let has_prices = scenario.prices.machine.is_some() || scenario.prices.resources.is_some();
    let unpriced =
        scenario.services.iter().find(|service| !has_prices && !service.runs_on_nodes() && !service.is_external);
    if let Some(ServiceSpec { name, .. }) = unpriced.filter(|_| scenario.has_node_prices()).map(Arc::as_ref) {
        file.notes
            .warn(format!("the cost leaves out `{name}`, which is on no nodes; add `price`, or make it `external`"));
    }
    Ok(())
}

/// Refuses a service that would get no request.
fn check_all_are_used(file: &Table<'_>, scenario: &Scenario) -> Result<()> {
    if let Some(call) = scenario.graph.calls().iter().find(|call| scenario.service(call.to).is_placeholder) {
        let cause = format!("`{}` is a placeholder, which answers no calls", scenario.service(call.to).name);
        return Err(file.place.error(cause).remedy("remove the call, or `placeholder`"));
    }
    let is_unused = |&id: &ServiceId| {
        !scenario.service(id).has_clients()
            && !scenario.service(id).is_placeholder
            && scenario.graph.calls_to(id).next().is_none()
    };
    let Some(name) = scenario.service_ids().find(is_unused).map(|id| &scenario.service(id).name) else { return Ok(()) };
    let table = file.get("service").and_then(|named| named.node.entries().iter().find(|entry| entry.key == *name));
    let cause = format!("`{name}` has no `load`, and no service calls it");
    let remedy = format!("give it a `load`, or add `calls = [{{ to = \"{name}\" }}]` to its caller");
    Err(table.map_or(file.place, |entry| &entry.place).error(cause).remedy(remedy))
}

/// Reads a scenario that has no file of its own, and so cannot refer to a trace.
pub(super) fn read_without_file(file: &Table<'_>) -> Result<Scenario> {
    ScenarioFile::of_tree("", Path::new("(no folder)"), ConfigNode::table(file.place)).scenario(file)
}

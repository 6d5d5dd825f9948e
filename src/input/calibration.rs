//! The scenario that `calibrate` fills in: which key each figure is, and the tree that a set of figures makes.

use std::path::Path;

use super::callee::Callee;
use super::doc::names::{FileArg, stem};
use super::doc::node::ConfigNode;
use super::doc::overrides::{Override, Target};
use super::doc::read::overridden;
use super::policy::PolicyFile;
use super::policy::export::ExportedFile;
use super::policy_hints::PolicyHints;
use super::scenario::ScenarioFile;
use super::sources::InputPair;
use crate::error::{Error, Result, SourceSpan, WithNotes};
use crate::history::History;
use crate::history::role::Role;
use crate::policy::Policy;
use crate::policy::needs::WorkloadRequirement;
use crate::setup::Setup;
use crate::study::calibrate::figure::{Figure, Figures, balancer_name};
use crate::study::calibrate::fit::{DRAWS, Fit};
use crate::study::calibrate::model::Model;
use crate::units::Span;

/// A figure's key in a scenario.
pub(crate) fn key(figure: Figure) -> &'static str {
    match figure {
        Figure::Capacity => "workload.capacity",
        Figure::ServiceTime => "workload.service_time",
        Figure::ServiceCv => "workload.service_cv",
        Figure::Queue => "workload.queue",
        Figure::CpuRequest => "workload.cpu.request",
        Figure::CpuLimit => "workload.cpu.limit",
        Figure::CpuIdle => "workload.cpu.idle",
        Figure::CpuPerRequest => "workload.cpu.per_request",
        Figure::CpuCeiling => "workload.cpu.ceiling",
        Figure::StartupCpu => "workload.cpu.startup.extra",
        Figure::StartupTime => "workload.cpu.startup.time",
        Figure::Age => "workload.age",
        Figure::MemoryRequest => "workload.memory.request",
        Figure::MemoryIdle => "workload.memory.idle",
        Figure::MemoryPerRequest => "workload.memory.per_request",
        Figure::Pause => "workload.state.overhead",
        Figure::RestoreCpu => "workload.state.restore_cpu",
        Figure::ColdStart => "cold_start.stages.0.time.median",
        Figure::ColdStartP95 => "cold_start.stages.0.time.p95",
        Figure::MetricsWindow => "metrics.window",
        Figure::MetricsDelay => "metrics.delay",
        Figure::RandomBalancer => "workload.balancer",
        Figure::SharedCapacity => "service.shared.workload.capacity",
        Figure::SharedTime => "service.shared.workload.service_time",
    }
}

/// A figure's name in `fit.csv`, which is its key except for the cold start.
pub(crate) fn name(figure: Figure) -> &'static str {
    match figure {
        Figure::ColdStart => "cold_start",
        Figure::ColdStartP95 => "cold_start.p95",
        _ => key(figure),
    }
}

/// The scenario before any figure is known. The load is a placeholder.
const SKELETON: &str = r#"
duration = "1h"
load = { shape = "constant", rate = 1 }
workload.capacity = 10
cold_start.stages = [{ name = "start", time = { median = "60s", p95 = "60s" } }]
"#;

/// The keys that make a shared limit a dependency. It has room for every request that the replicas can hold.
const SHARED_LIMIT: [(&str, &str); 4] = [
    ("calls", "[{ to = 'shared' }]"),
    ("service.shared.external", "true"),
    ("service.shared.workload.replicas", "1"),
    ("service.shared.workload.queue", "10000"),
];

/// One key with its value as TOML.
type Setting = (&'static str, String);

/// A scenario with the user's `--set`s, and the policy that ran.
pub(crate) struct Template {
    skeleton: ConfigNode,
    overrides: Vec<Override>,
    policy: WithNotes<Policy>,
    /// The policy's file, with the policy of each callee added.
    policy_file: PolicyFile,
    pub callees: Vec<Callee>,
    /// The workload kind, unless a pause turns a queue into a stream job.
    kind: &'static str,
    /// The custom metrics whose meaning was guessed from their names.
    pub guessed_metrics: Vec<String>,
}

impl Template {
    pub fn new(history: &History, policy: &FileArg, overrides: &[Override]) -> Result<Self> {
        let overrides = overrides.iter().map(spelled_out).collect::<Result<Vec<_>>>()?;
        let name = policy.name.clone().unwrap_or_else(|| stem(&policy.path));
        let policy_file = PolicyFile::open(policy, name)?;
        let policy = policy_file.read(&overrides)?;
        let PolicyHints { kind, names, .. } = PolicyHints::of(policy.value.primary());
        let is_proxied = matches!(policy.value.primary().needs.workload, WorkloadRequirement::Proxied { .. });
        let kind =
            if kind == "service" && history.get(Role::Backlog).is_some() && !is_proxied { "queue" } else { kind };
        let place = SourceSpan::whole("the calibrated scenario", 1, SKELETON.into());
        let mut template = Self {
            skeleton: ConfigNode::from_toml(&place)?,
            overrides,
            policy,
            policy_file,
            callees: Vec::new(),
            kind,
            guessed_metrics: Vec::new(),
        };
        for guess in names {
            let path = ["metrics", "names", &guess.name];
            if !template.is_set(&path) {
                template.skeleton.put(&path, ConfigNode::from_cli_value(&guess.toml(), &place));
                template.guessed_metrics.push(guess.name);
            }
        }
        Ok(template)
    }

    /// Adds a service that this one calls, after any that were added before.
    pub fn add_callee(&mut self, callee: Callee) -> Result<()> {
        let own_name = self.policy_file.workload_name()?.unwrap_or("main".into()).replace('.', "-");
        if callee.name == own_name || self.callees.iter().any(|other| other.name == callee.name) {
            let remedy = format!("name the one that is called, as in `--calls NAME={}`", callee.scenario.display());
            return Err(Error::new(format!("two services would be called `{}`", callee.name)).remedy(remedy));
        }
        self.skeleton.put(&["name"], ConfigNode::text(&own_name, &self.skeleton.place));
        self.policy_file = self.policy_file.clone().with_service(&callee.name, &callee.policy)?;
        self.callees.push(callee);
        Ok(())
    }

    /// The policies of the service and its callees as one, in files to be saved under `stem`.
    pub fn export_policies(&self, stem: &str) -> Result<Vec<ExportedFile>> {
        self.policy_file.export(&[], stem)
    }

    /// Whether the user has set a key, a table that holds it, or something within it.
    fn is_set(&self, path: &[&str]) -> bool {
        let is_related = |setting: &Override| setting.path.iter().zip(path).all(|(ours, theirs)| ours == theirs);
        self.overrides.iter().any(|setting| setting.target == Target::Scenario && is_related(setting))
    }

    /// The keys that some figures set, apart from those that the user has set.
    fn settings(&self, figures: &Figures) -> Vec<Setting> {
        let time = |seconds: f64| format!("\"{}\"", Span::nearest(seconds));
        let interval = self.policy.value.primary().summary.interval.seconds();
        let of_figure = |(&figure, &value): (&Figure, &f64)| match figure {
            // metrics-server takes each sample over the time since the one before.
            Figure::MetricsWindow => vec![(key(figure), time(value)), ("metrics.interval", time(value))],
            // A sample then arrives just as the policy wakes, so that it is as old as its delay when it is first read.
            Figure::MetricsDelay => {
                vec![(key(figure), time(value)), ("metrics.offset", time((-value).rem_euclid(interval)))]
            }
            Figure::ServiceCv if figures.contains_key(&Figure::SharedTime) => {
                vec![(key(figure), format!("{value:?}")), ("service.shared.workload.service_cv", format!("{value:?}"))]
            }
            Figure::ServiceTime
            | Figure::SharedTime
            | Figure::StartupTime
            | Figure::Age
            | Figure::Pause
            | Figure::ColdStart
            | Figure::ColdStartP95 => {
                vec![(key(figure), time(value))]
            }
            Figure::RandomBalancer => vec![(key(figure), format!("{:?}", balancer_name(value)))],
            _ => vec![(key(figure), format!("{value:?}"))],
        };
        let fitted = figures.iter().filter(|(figure, _)| !self.is_given(**figure));
        fitted.flat_map(of_figure).filter(|(key, _)| !self.is_set(&Vec::from_iter(key.split('.')))).collect()
    }

    /// The scenario with some figures, and with the placeholder for its load. `bases` has the path to the scenario of each
    /// callee, or is empty to leave the callees out.
    pub fn tree(&self, figures: &Figures, bases: &[String]) -> Result<ConfigNode> {
        let (mut skeleton, place) = (self.skeleton.clone(), &self.skeleton.place);
        let mut calls = Vec::new();
        for (Callee { name, per_request, .. }, base) in self.callees.iter().zip(bases) {
            skeleton.put(&["service", name, "base"], ConfigNode::text(base, place));
            calls.push(format!("{{ to = {}, per_request = {per_request} }}", toml::Value::from(name.as_str())));
        }
        let calls = (!calls.is_empty()).then(|| ("calls", format!("[{}]", calls.join(", "))));
        let shared = SHARED_LIMIT.into_iter().filter(|_| figures.contains_key(&Figure::SharedCapacity));
        let calls = calls.into_iter().chain(shared.map(|(key, value)| (key, value.to_owned())));
        let is_left_out = |setting: &&Override| {
            let lacks_callees = bases.len() < self.callees.len();
            (lacks_callees && (setting.has_prefix(&["calls"]) || setting.has_prefix(&["service"])))
                || (setting.has_prefix(&["service", "shared"])
                    && !figures.contains_key(&Figure::SharedCapacity)
                    && bases.is_empty())
        };
        let is_stream = self.kind == "stream" || figures.contains_key(&Figure::Pause);
        let kind = [("workload.kind", if is_stream { "stream" } else { self.kind }.to_owned())];
        let restarts = (is_stream && !self.is_set(&["workload", "state", "rescale"]))
            .then(|| ("workload.state.rescale", "restart".into()));
        let settings = kind.into_iter().chain(calls).chain(self.settings(figures)).chain(restarts);
        let ours = settings.map(|(key, value)| Override::of(format!("scenario.{key}={value}")));
        let all = ours
            .chain(self.overrides.iter().filter(|it| !is_left_out(it)).cloned().map(Ok))
            .collect::<Result<Vec<_>>>()?;
        overridden(&skeleton, Target::Scenario, &all)
    }

    /// Each key that differs between the draws, with its value in each.
    pub fn draws(&self, fit: &Fit) -> Vec<(&'static str, Vec<String>)> {
        let draws = Vec::from_iter((0..DRAWS).map(|draw| self.settings(&fit.draw(draw))));
        let of_key = |index: usize| (draws[0][index].0, Vec::from_iter(draws.iter().map(|draw| draw[index].1.clone())));
        (0..draws[0].len()).map(of_key).filter(|(_, values)| values.iter().any(|value| *value != values[0])).collect()
    }

    /// The pair that a scenario's text makes with the policy, as if the text were a file in `folder`.
    pub fn setup_of(&self, text: String, folder: &Path) -> Result<WithNotes<Setup>> {
        let root = ConfigNode::from_toml(&SourceSpan::whole("scenario.toml", 1, text))?;
        let scenario = ScenarioFile::of_tree("scenario", folder, root).with_bases()?.read(&[])?;
        InputPair::combine(scenario, self.policy_file.read(&self.overrides)?)
    }
}

impl Model for Template {
    fn is_given(&self, figure: Figure) -> bool {
        let path = Vec::from_iter(key(figure).split('.'));
        match figure {
            // Neither figure of these pairs means anything without the other.
            Figure::ColdStart | Figure::ColdStartP95 | Figure::StartupCpu | Figure::StartupTime => {
                self.is_set(&path[..if path[0] == "cold_start" { 2 } else { 3 }])
            }
            _ => self.is_set(&path),
        }
    }

    fn may_pause(&self) -> bool {
        self.kind == "queue" && !self.is_set(&["workload", "kind"])
    }

    fn setup(&self, figures: &Figures) -> Result<WithNotes<Setup>> {
        let scenario = ScenarioFile::of_tree("scenario", Path::new(""), self.tree(figures, &[])?).read(&[])?;
        InputPair::combine(scenario, WithNotes { value: self.policy.value.clone(), notes: Vec::new() })
    }

    fn setup_with_callees(&self, figures: &Figures) -> Result<Setup> {
        if self.callees.is_empty() {
            return Ok(self.setup(figures)?.value);
        }
        let bases = Vec::from_iter(self.callees.iter().map(|callee| callee.scenario.to_string_lossy().into_owned()));
        let file = ScenarioFile::of_tree("scenario", Path::new(""), self.tree(figures, &bases)?).with_bases()?;
        Ok(InputPair::combine(file.without_draws().read(&[])?, self.policy_file.read(&self.overrides)?)?.value)
    }

    fn callees(&self) -> Vec<(&str, &History)> {
        self.callees.iter().map(|callee| (callee.name.as_str(), &callee.history)).collect()
    }
}

/// An override as the scenario's reader needs it. `scenario.cold_start=90s` stands for one stage of that length.
fn spelled_out(setting: &Override) -> Result<Override> {
    match (setting.target, setting.path[0].as_str()) {
        (Target::Scenario, "load" | "duration" | "start" | "policies" | "base" | "uncertainty") => {
            Err(Error::new(format!("`{}` cannot be set here, since `calibrate` writes it", setting.key))
                .remedy("cut the history with `--from` and `--until`, or edit the scenario afterwards"))
        }
        (Target::Scenario, "cold_start") if setting.path.len() == 1 && !setting.value.starts_with('{') => {
            let time = setting.value.trim_matches(['"', '\'']);
            let time = toml::Value::from(if time.parse::<f64>().is_ok() { format!("{time}s") } else { time.into() });
            Override::of(format!("scenario.cold_start.stages=[{{ time = {time} }}]"))
        }
        _ => Ok(setting.clone()),
    }
}

//! Writes a bad day of `stress` as a scenario that has the user's own as its `base`.
//!
//! The search reads the very text that is later saved, so a saved case cannot differ from the one that was found.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use toml::Value;

use super::doc::node::ConfigNode;
use super::doc::overrides::{self, Override, Target};
use super::levers::AdjustablePair;
use super::sources::InputPair;
use crate::error::{Result, SourceSpan};
use crate::policy::Policy;
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;
use crate::setup::Setup;
use crate::study::objective::{Objective, Standard};
use crate::study::remedy::lever::{Adjustable, Lever, LeverRole};
use crate::study::setting::Setting;
use crate::study::stress::day::{BadDay, StressFault, Stressable, Stressor};
use crate::units::{Time, significant};

/// A scenario and a policy, with the overrides of the command line.
#[derive(Clone)]
pub(crate) struct StressFiles {
    files: Arc<AdjustablePair>,
    policy: Policy,
    /// The setup with no stress.
    setup: Setup,
}

type Keys = Vec<(&'static str, Value)>;

fn lines(keys: Keys) -> String {
    keys.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}

/// The overrides that give each service without an SLO the objectives that are assumed for it.
pub(crate) fn assumed_slo(scenario: &Scenario, Standard(services): &Standard) -> Result<Vec<Override>> {
    let mut settings = Vec::new();
    for standard in services.iter().filter(|it| it.stated.is_empty()) {
        let prefix = scenario.key_prefix(scenario.service(standard.id));
        settings.extend(standard.assumed.iter().filter_map(|objective| match objective {
            Objective::Availability(share) => Some(format!("scenario.{prefix}slo.availability={share}")),
            Objective::Lag(lag) => Some(format!("scenario.{prefix}slo.lag={lag}")),
            Objective::Latency(_) | Objective::LatencyP99(_) => None,
        }));
    }
    settings.into_iter().map(Override::of).collect()
}

impl StressFiles {
    pub fn new(pair: InputPair, overrides: Vec<Override>) -> Result<Self> {
        Ok(Self {
            policy: pair.policy.read(&overrides)?.value,
            setup: pair.read(&overrides)?.value,
            files: Arc::new(AdjustablePair { pair, overrides }),
        })
    }

    /// The overrides of one kind of file, as `KEY=VALUE`.
    pub fn settings(&self, target: Target) -> Vec<String> {
        self.files.overrides.iter().filter(|it| it.target == target).map(ToString::to_string).collect()
    }

    /// The scenario of a day, apart from its `base`.
    pub fn text(&self, BadDay { stressors, window, skip }: &BadDay) -> String {
        // A file's times count from before its base's own `skip`.
        let Scenario { growth, skipped, .. } = *self.setup.scenario();
        let time = |at: Time| text(at + skipped);
        let mut keys = Vec::from_iter((!skip.is_zero()).then(|| ("skip", time(Time::ZERO + *skip))));
        keys.extend([("measure_from", time(window.start)), ("duration", time(window.end))]);
        let (mut settings, mut faults) = (self.settings(Target::Scenario), Vec::new());
        for stressor in stressors {
            match *stressor {
                Stressor::Growth(factor) => keys.push(("growth", significant(factor * growth, 12).into())),
                Stressor::Setting(ref setting) => settings.push(setting.to_string()),
                Stressor::ColdStart(factor) => {
                    let fault = vec![("kind", text("slow-start")), ("factor", factor.into())];
                    faults.extend(self.for_each(self.scaled_ids(), &fault));
                }
                Stressor::Fault { kind, from, lasts } => {
                    let (name, mut fault) = fault_keys(kind);
                    fault.splice(..0, [("kind", text(name)), ("from", time(from))]);
                    fault.extend(lasts.map(|lasts| ("lasts", text(lasts))));
                    if let (StressFault::Dip { times: times @ 2.., .. }, Some(lasts)) = (kind, lasts) {
                        let repeat = [("times", times.into()), ("every", text(lasts * 2))];
                        fault.push(("repeat", BTreeMap::from(repeat).into()));
                    }
                    faults.extend(match kind {
                        StressFault::Surge { .. } | StressFault::Dip { .. } | StressFault::ZoneLoss { .. } => {
                            vec![fault]
                        }
                        StressFault::Slowdown { .. } => {
                            self.for_each(self.setup.scenario().measured_ids().collect(), &fault)
                        }
                        _ => self.for_each(self.scaled_ids(), &fault),
                    });
                }
            }
        }
        keys.extend((!settings.is_empty()).then(|| ("set", settings.into())));
        faults.into_iter().fold(lines(keys), |file, fault| format!("{file}\n[[fault]]\n{}", lines(fault)))
    }

    /// The services that the policy scales or, if it scales none, all that the user runs.
    fn scaled_ids(&self) -> Vec<ServiceId> {
        let (scenario, policy) = (self.setup.scenario(), self.setup.policy());
        match policy.services.iter().any(|service| service.summary.scales) {
            true => policy.scaled_ids(scenario),
            false => scenario.measured_ids().filter(|&id| !scenario.service(id).is_external).collect(),
        }
    }

    /// A copy of a fault for each of the services that is not a placeholder.
    fn for_each(&self, ids: Vec<ServiceId>, fault: &Keys) -> Vec<Keys> {
        let scenario = self.setup.scenario();
        let services = ids.into_iter().map(|id| scenario.service(id)).filter(|service| !service.is_placeholder);
        let name = |name: &str| scenario.names_services.then(|| ("service", text(name)));
        services.map(|service| fault.iter().cloned().chain(name(&service.name)).collect()).collect()
    }
}

/// The kind of `[[fault]]`, and the keys that say how strong it is.
fn fault_keys(fault: StressFault) -> (&'static str, Keys) {
    match fault {
        StressFault::Surge { factor } => ("load-surge", vec![("factor", factor.into())]),
        StressFault::Dip { share, .. } => ("load-dip", vec![("share", share.into())]),
        StressFault::CreateOutage => ("create-failure", Vec::new()),
        StressFault::ReplicaLoss { share } => ("crash", vec![("share", share.into())]),
        StressFault::ZoneLoss { zones } => ("zone-loss", vec![("zones", zones.into())]),
        StressFault::Slowdown { factor } => ("slow-dependency", vec![("factor", factor.into())]),
        StressFault::MetricsGap { share } => ("metrics-gap", vec![("share", share.into())]),
        StressFault::CheckFailure { share } => ("check-failure", vec![("share", share.into())]),
        StressFault::Rollout => ("rollout", Vec::new()),
    }
}

impl Stressable for StressFiles {
    fn setup(&self, day: &BadDay, with_draws: bool) -> Result<Setup> {
        let (pair, file) = (&self.files.pair, SourceSpan::whole("a bad day", 1, self.text(day)));
        let mut scenario = pair.scenario.read_as_base_of(ConfigNode::from_toml(&file)?, with_draws)?;
        pair.price(&mut scenario);
        Setup::new(&scenario, &self.policy)
    }

    fn maximum_key(&self, setup: &Setup) -> Option<String> {
        self.files.levers(setup).into_iter().find_map(|lever| match lever {
            Lever::Number { role: LeverRole::Maximum, key, .. } => Some(key),
            _ => None,
        })
    }

    fn raised_minimum(&self, setup: &Setup, replicas: u32, during: Range<Time>) -> Result<Setting> {
        let (root, name) = (self.files.pair.policy.tree(&self.files.overrides)?, &setup.scenario().primary().name);
        let (tree, key) = match root.at(&["service", name]) {
            Some(tree) => (tree, format!("policy.service.{name}.rule")),
            None => (&root, "policy.rule".into()),
        };
        let rule = format!(
            r#"{{ kind = "schedule", steps = [["{}", {replicas}], ["{}", "off"]] }}"#,
            during.start, during.end
        );
        let Override { key, value, .. } = overrides::appending(&key, tree.get("rule"), &rule)?;
        Ok(Setting { key, value })
    }

    fn with_policy(&self, settings: &[Setting]) -> Result<Box<dyn Stressable>> {
        let policy = self.files.pair.policy.read(&overrides::followed_by(&self.files.overrides, settings)?)?.value;
        Ok(Box::new(Self { policy, ..self.clone() }))
    }
}

//! The controls of the page of `serve`: the main keys of a policy and a scenario, each with the values that it takes.

mod slider;

use serde::Serialize;

use super::doc::explore::PROBE;
use super::doc::keys::{ANY_KEY, KeyInfo, ValueType};
use super::doc::overrides::{Override, Target, key_of};
use super::levers::AdjustablePair;
use super::what_if;
use crate::error::Result;
use crate::setup::Setup;
use crate::study::remedy::lever::{Adjustable, Lever, LeverRole, Notation};
use slider::Scale;

#[derive(Serialize)]
pub(crate) struct Control {
    key: String,
    /// A plain name, for one of the main keys.
    title: Option<&'static str>,
    description: Option<&'static str>,
    /// The value in the files, or the default. Empty if there is neither.
    given: String,
    /// The positions of a slider, in rising order. Empty if the key takes no number.
    steps: Vec<String>,
    /// The words that the key takes, if it takes only some.
    choices: Vec<String>,
}

/// A key that is to have a control.
struct Wanted {
    key: String,
    title: Option<&'static str>,
    /// `None` where the key's type is all that is known.
    scale: Option<Scale>,
    /// The value that applies if neither the files nor the reader's record have one.
    implied: Option<String>,
}

impl Wanted {
    fn new(key: String, title: Option<&'static str>) -> Self {
        Self { key, title, scale: None, implied: None }
    }
}

/// Some files, and the overrides that the page has added to them.
pub(crate) struct Controls<'a> {
    pub files: &'a AdjustablePair,
    pub changes: &'a [Override],
}

impl Controls<'_> {
    /// The main keys of the service that `setup` has in focus, without those that its files do not accept.
    pub fn main(&self, setup: &Setup) -> Vec<Control> {
        let wanted = self.of_policy(setup).into_iter().chain(self.of_scenario(setup));
        let controls = wanted.filter_map(|wanted| self.control(wanted).ok());
        let AdjustablePair { pair, overrides } = self.files;
        let is_accepted = |Control { key, given, .. }: &Control| {
            let read = |setting| pair.read(&[&overrides[..], &[setting]].concat());
            given.is_empty() || Override::of(format!("{key}={given}")).and_then(read).is_ok()
        };
        controls.filter(|control| !control.steps.is_empty() && is_accepted(control)).collect()
    }

    /// The control for any key. A key that no reader knows gets a plain text field, and an error once it has a value.
    pub fn added(&self, key: &str) -> Result<Control> {
        self.control(Wanted::new(key.into(), None))
    }

    /// The keys that the readers ask for, and that the page may set.
    pub fn known_keys(&self) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for (target, prefix) in [(Target::Policy, "policy"), (Target::Scenario, "scenario")] {
            let record = self.files.pair.keys(target, &[&self.files.overrides, self.changes].concat())?;
            let is_table = |key: &KeyInfo| record.keys.iter().any(|it| it.path.starts_with(&format!("{}.", key.path)));
            let values = record.keys.iter().filter(|key| !key.path.is_empty() && !key.path.ends_with(ANY_KEY));
            keys.extend(values.filter(|key| !is_table(key)).map(|key| format!("{prefix}.{}", key.path)));
        }
        keys.retain(|key| what_if::parse(&format!("{key}=0")).is_ok());
        Ok(keys)
    }

    fn of_policy(&self, setup: &Setup) -> Vec<Wanted> {
        let bounds = setup.policy().primary().bounds;
        let wanted = |lever| {
            let Lever::Number { role, key, notation, value } = lever else { return None };
            let (title, implied) = match role {
                LeverRole::Minimum => ("Minimum", Some(bounds.min.into())),
                LeverRole::Maximum => ("Maximum", Some(bounds.max.into())),
                LeverRole::FixedCount => ("Replicas", value),
                LeverRole::Target => ("Target", value),
                LeverRole::ScaleDownWindow => ("Scale-down window", Some(0.0)),
                _ => return None,
            };
            let scale = if role == LeverRole::ScaleDownWindow {
                Scale::Time { notation, usual: 300.0 }
            } else {
                Scale::Number(notation)
            };
            Some(Wanted { key, title: Some(title), scale: Some(scale), implied: implied.map(|it| notation.write(it)) })
        };
        self.files.levers(setup).into_iter().filter_map(wanted).collect()
    }

    fn of_scenario(&self, setup: &Setup) -> Vec<Wanted> {
        let (scenario, service) = (setup.scenario(), setup.scenario().primary());
        let own = scenario.key_prefix(service);
        let Ok(root) = self.files.pair.scenario.tree(&self.files.overrides) else { return Vec::new() };
        let table = root.at(&["service", &service.name]).filter(|_| !own.is_empty()).unwrap_or(&root);
        let of_service = |path: &str, title| Wanted::new(format!("scenario.{own}{path}"), Some(title));

        let growth = Wanted::new("scenario.growth".into(), Some("Load, as a factor"));
        let mut wanted =
            vec![Wanted { implied: Some("1".into()), scale: Some(Scale::Number(Notation::Decimal)), ..growth }];
        for (key, title) in [("capacity", "Capacity of a replica"), ("service_time", "Time of a request")] {
            wanted.extend(table.at(&["workload", key]).map(|_| of_service(&format!("workload.{key}"), title)));
        }
        let (holder, prefix) = if table.get("cold_start").is_some() { (table, &*own) } else { (&root, "") };
        for (path, _) in holder.get("cold_start").map_or(Vec::new(), |it| it.scalars()) {
            let title = match path.last().map(String::as_str) {
                _ if path.first().is_some_and(|key| key == "warmup") => continue,
                Some("median") => "Cold start, median",
                Some("p95") => "Cold start, 95th percentile",
                _ => "Cold start",
            };
            wanted.push(Wanted::new(key_of(&format!("scenario.{prefix}cold_start"), &path), Some(title)));
        }
        wanted.push(Wanted { scale: Some(Scale::Availability), ..of_service("slo.availability", "SLO: availability") });
        let (path, title, usual) = match service.workload.as_queue() {
            Some(_) => ("slo.lag", "SLO: lag", 60.0),
            None => ("slo.latency", "SLO: latency", 0.5),
        };
        wanted.push(Wanted {
            scale: Some(Scale::Time { notation: Notation::Duration, usual }),
            ..of_service(path, title)
        });
        wanted
    }

    fn control(&self, Wanted { key, title, scale, implied }: Wanted) -> Result<Control> {
        let AdjustablePair { pair, overrides } = self.files;
        let probe = what_if::parse(&format!("{key}={PROBE}"))?;
        let others = self.changes.iter().filter(|it| !it.is_same_key(&probe));
        let others = Vec::from_iter(overrides.iter().chain(others).cloned());
        // Another change may be what makes the key apply, and so gives it a default.
        let given = pair.value_before(overrides, &probe).or_else(|| pair.value_before(&others, &probe));
        // A reader notes a default only in a table that is there.
        let in_empty_table = || {
            let table = Override::of(format!("{}={{}}", key_of("policy", probe.path.split_last()?.1))).ok()?;
            pair.value_before(&[&overrides[..], &[table]].concat(), &probe).filter(|_| probe.target == Target::Policy)
        };
        let given = given.or_else(in_empty_table).or(implied).unwrap_or_default();

        // A reader narrows a range only for a valid value, and tries all of its types only for an invalid one. A manifest's
        // reader refuses a text before it records a number's range, so `1` is tried last.
        let record = |value: &str| {
            let setting = Override { value: value.into(), ..probe.clone() };
            let record = pair.keys(setting.target, &[&others[..], std::slice::from_ref(&setting)].concat()).ok()?;
            record.set_by(&setting).find(|it| !it.types.is_empty()).cloned()
        };
        let known = [&given, PROBE, "1"].into_iter().filter(|value| !value.is_empty()).find_map(record);
        let KeyInfo { types, description, .. } = known.unwrap_or_default();
        let choices = types.iter().flat_map(|form| match form {
            ValueType::Choice(names) => names.clone(),
            ValueType::Flag => vec!["false".into(), "true".into()],
            _ => Vec::new(),
        });
        let steps = slider::steps(&types, scale, &given);
        Ok(Control { key, title, description, given, steps, choices: choices.collect() })
    }
}

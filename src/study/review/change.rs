//! The numbers of a policy that a review may change, and the values that it tries for them.

use crate::setup::Setup;
use crate::study::remedy::lever::{Adjustable, Lever, LeverRole, Notation};
use crate::study::setting::Setting;
use crate::units::significant;

/// One replica would leave none during a restart.
const LOWEST_COUNT: u32 = 2;

/// A new value for a key.
#[derive(Clone)]
pub(crate) struct Change {
    pub setting: Setting,
    /// `None` for a key that the diagnosis has suggested.
    pub number: Option<PolicyNumber>,
}

/// A bound, a fixed count or a target of a policy, with its present value.
#[derive(Clone)]
pub(crate) struct PolicyNumber {
    pub role: LeverRole,
    pub value: f64,
    pub notation: Notation,
    /// `None` if the scenario does not name its services.
    pub service: Option<String>,
    pub(super) key: String,
    lowest_count: u32,
}

impl PolicyNumber {
    /// The numbers of every service that the policy scales, with the counts before the targets.
    pub(super) fn all(files: &dyn Adjustable, setup: &Setup) -> Vec<Self> {
        let (scenario, mut numbers) = (setup.scenario(), Vec::<Self>::new());
        for id in setup.policy().scaled_ids(scenario) {
            let bounds = setup.policy().services[id.0].bounds;
            for lever in files.levers(&setup.focused_on(id)) {
                let Lever::Number { role, key, value, notation } = lever else { continue };
                let value = match role {
                    LeverRole::Minimum => Some(bounds.min.into()),
                    LeverRole::Maximum => Some(bounds.max.into()),
                    LeverRole::FixedCount | LeverRole::Target => value,
                    _ => None,
                };
                // The vertices of a stream job share one policy.
                let is_new = key.starts_with("policy.") && numbers.iter().all(|known| known.key != key);
                numbers.extend(value.filter(|_| is_new).map(|value| Self {
                    role,
                    value,
                    notation,
                    service: scenario.names_services.then(|| scenario.service(id).name.clone()),
                    key,
                    lowest_count: LOWEST_COUNT.max(scenario.zones.count() as u32),
                }));
            }
        }
        numbers.sort_by_key(|number| number.role == LeverRole::Target);
        numbers
    }

    pub(super) fn set_to(&self, value: f64) -> Change {
        Change {
            setting: Setting { key: self.key.clone(), value: self.notation.write(value) },
            number: Some(self.clone()),
        }
    }

    /// The changes that should cost less, the smallest first.
    pub(super) fn cheaper(&self) -> Vec<Change> {
        // Above 90% a service has no room for chance, whatever one scenario shows.
        let utilisations = || (1..=18).map(|step| f64::from(5 * step));
        let values = match (self.role, self.notation) {
            (LeverRole::Minimum | LeverRole::FixedCount, _) => {
                Vec::from_iter((self.lowest_count..self.value as u32).rev().map(f64::from))
            }
            (LeverRole::Target, Notation::Percent) => utilisations().filter(|&it| it > self.value).collect(),
            (LeverRole::Target, Notation::Share) => {
                utilisations().map(|it| it / 100.0).filter(|&it| it > self.value + 1e-9).collect()
            }
            (LeverRole::Target, _) => [1.1, 1.25, 1.5, 2.0, 3.0].map(|it| significant(it * self.value, 2)).into(),
            _ => Vec::new(),
        };
        let mut changes = Vec::from_iter(values.into_iter().map(|value| self.set_to(value)));
        changes.retain(|change| change.setting != self.set_to(self.value).setting);
        changes.dedup_by(|a, b| a.setting == b.setting);
        changes
    }
}

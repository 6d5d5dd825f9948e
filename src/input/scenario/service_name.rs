//! Looks up a service that a call or a fault names.

use crate::error::{Result, SourceSpan, suggest};
use crate::scenario::Scenario;
use crate::scenario::service_id::ServiceId;

/// The service whose name is written at `place`.
pub(super) fn service_named(scenario: &Scenario, name: &str, place: &SourceSpan) -> Result<ServiceId> {
    scenario.service_named(name).ok_or_else(|| {
        let names = Vec::from_iter(scenario.services.iter().map(|service| service.name.as_str()));
        place.error(format!("the scenario has no service `{name}`")).remedy(suggest(name, &names))
    })
}

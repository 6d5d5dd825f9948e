//! A real controller as a policy.

use std::sync::Arc;

use crate::input::error::Result;
use crate::input::kubernetes::deployment::Deployment;
use crate::input::kubernetes::hpa;
use crate::input::notes::Note;
use crate::input::table::Table;
use crate::policy::hpa::Hpa;
use crate::policy::{Bounds, Policy};

pub(super) fn read(file: &Table<'_>, deployment: Option<&Deployment<'_>>) -> Result<Policy> {
    file.allow(&["metadata", "status"]);
    if let Some(key) =
        ["min", "max", "interval", "rule", "up", "down", "limits"].into_iter().find(|key| file.get(key).is_some())
    {
        let remedy = "the manifest does the scaling: change it there, or with a key such as `policy.spec.maxReplicas`";
        return Err(file.error(key, "does not apply to a manifest").remedy(remedy));
    }
    let kind = file.need("kind", "HorizontalPodAutoscaler")?;
    file.notes.add(Note::input(&kind.node.place));
    kind.exactly(&[("HorizontalPodAutoscaler", ())])?;
    let spec = Arc::new(hpa::read(file, deployment)?);
    let metrics: Vec<_> = spec.metrics.iter().map(ToString::to_string).collect();
    file.notes.add(Note::Fact(format!(
        "{}: an HPA of {} to {} pods, {} `behavior`, on {}",
        kind.node.place.source.name,
        spec.min,
        spec.max,
        if spec.behavior.is_some() { "with" } else { "without" },
        metrics.join(" and ")
    )));
    Ok(Policy {
        bounds: Bounds { min: spec.min, max: spec.max },
        loops: vec![Arc::new(Hpa::new(Arc::clone(&spec)))],
        interval: spec.flags.sync_period,
        hesitation: spec.behavior.as_ref().map(|behavior| behavior.up.window).unwrap_or_default(),
        per_replica: true,
        custom_metrics: spec.metrics.iter().filter(|it| !it.is_resource()).map(|it| it.name.clone()).collect(),
        hpa: Some(spec),
        ..Policy::fixed(0)
    })
}

//! The JSON Schemas of our own formats, made by running their readers.

use std::path::Path;

use super::doc::explore::explore;
use super::doc::json_schema::json_schema;
use super::{policy, scenario, suite};
use crate::error::Result;

pub(crate) const FORMATS: [&str; 3] = ["scenario", "policy", "suite"];

/// A minimal scenario, from which [`explore`] finds all the other keys.
const FIRST_SCENARIO: &str = "
    duration = '1d'
    zones = 3
    load = { shape = 'constant', rate = 100 }
    workload.capacity = 100
    cold_start.stages = '1m'";

/// Minimal policies for [`explore`] to start from: the native format, and a manifest of each platform that has keys
/// under `controller`. An Auto Scaling group appears twice, since its defaults differ behind a load balancer.
const FIRST_POLICIES: [&str; 7] = [
    "max = 40 \n rule = { kind = 'fixed', replicas = 6 }",
    "kind = 'HorizontalPodAutoscaler' \n apiVersion = 'autoscaling/v2'",
    "kind = 'ScaledObject' \n apiVersion = 'keda.sh/v1alpha1'",
    "kind = 'ScaledJob' \n apiVersion = 'keda.sh/v1alpha1'",
    "kind = 'FlinkDeployment'",
    "AutoScalingGroups = [{ AutoScalingGroupName = 'web', MinSize = 2, MaxSize = 40 }]",
    "AutoScalingGroups = [{ AutoScalingGroupName = 'web', MinSize = 2, MaxSize = 40, TargetGroupARNs = ['web'] }]",
];

/// The schema of one of the [`FORMATS`], as text. `engines` are the names that a suite may give.
pub(crate) fn schema(format: &str, engines: &[&str]) -> Result<String> {
    let records = match format {
        "scenario" => explore(&[FIRST_SCENARIO], scenario::read_without_file),
        "policy" => explore(&FIRST_POLICIES, |file| policy::read(file, "")),
        _ => {
            let engines = Vec::from_iter(engines.iter().map(|&name| (name, ())));
            explore(&["check = {}"], |file| suite::checks(file, Path::new(""), &engines))
        }
    }?;
    Ok(format!("{:#}\n", json_schema(&format!("A scalesim {format}"), &records)))
}

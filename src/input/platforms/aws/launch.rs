//! Reads how a group launches its instances, which decides how often they report their CPU.

use super::inventory::Inventory;
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;

/// The settings of a launch template or a launch configuration that only describe the machine, whose capacity the
/// scenario gives. Spot purchases and CPU credits are not listed, so that they get a warning.
const INERT: [&str; 34] = [
    "AssociatePublicIpAddress",
    "BlockDeviceMappings",
    "CapacityReservationSpecification",
    "ClassicLink*",
    "CpuOptions",
    "DisableApi*",
    "EbsOptimized",
    "Elastic*",
    "EnclaveOptions",
    "HibernationOptions",
    "IamInstanceProfile",
    "ImageId",
    "InstanceId",
    "InstanceInitiatedShutdownBehavior",
    "InstanceRequirements",
    "InstanceType",
    "KernelId",
    "KeyName",
    "LaunchConfigurationName",
    "LaunchTemplateName",
    "LicenseSpecifications",
    "MaintenanceOptions",
    "MetadataOptions",
    "NetworkInterfaces",
    "NetworkPerformanceOptions",
    "Operator",
    "Placement*",
    "PrivateDnsNameOptions",
    "RamDiskId",
    "SecondaryInterfaces",
    "SecurityGroup*",
    "TagSpecifications",
    "UserData",
    "VersionDescription",
];

/// Whether the files show that the group's instances report only every five minutes.
pub(super) fn has_basic_monitoring(group: &Table<'_>, inventory: &Inventory<'_>) -> Result<bool> {
    let named = |table: &Table<'_>, key| inventory.launch_settings(table.get(key)?.as_text()?);
    let template_at = |table: &Table<'_>, key| {
        section(table, key, &["Version"], |reference| {
            Ok(named(reference, "LaunchTemplateId").or(named(reference, "LaunchTemplateName")))
        })
    };
    let mixed = section(group, "MixedInstancesPolicy", &[], |policy| {
        section(policy, "LaunchTemplate", &[], |table| template_at(table, "LaunchTemplateSpecification"))
    })?;
    // Detailed monitoring is off by default in a launch template, and on by default in a launch configuration.
    let is_detailed = match (template_at(group, "LaunchTemplate")?.or(mixed), named(group, "LaunchConfigurationName")) {
        (Some(template), _) => template.platform_table(&INERT, |table| {
            section(table, "LaunchTemplateData", &INERT, |data| {
                section(data, "Monitoring", &[], |monitoring| Ok(flag(monitoring, "Enabled", false)))
            })
        })?,
        (None, Some(launch)) => launch.platform_table(&INERT, |table| Ok(flag(table, "InstanceMonitoring", true)))?,
        (None, None) => None,
    };
    Ok(is_detailed == Some(false))
}

/// Like [`Table::platform_section`], but a value that is known only at deployment gives a warning and `None`.
fn section<T>(
    table: &Table<'_>,
    key: &'static str,
    inert: &[&str],
    read: impl FnOnce(&Table<'_>) -> Result<Option<T>>,
) -> Result<Option<T>> {
    match table.get(key).filter(|value| !value.is_table()).inspect(Value::warn_unmodelled) {
        Some(_) => Ok(None),
        None => table.platform_section(key, inert, read),
    }
}

/// A flag or its default. A value that is known only at deployment gives a warning and `None`.
fn flag(table: &Table<'_>, key: &'static str, default: bool) -> Option<bool> {
    table.get(key).map_or(Some(default), |value| value.flag().inspect_err(|_| value.warn_unmodelled()).ok())
}

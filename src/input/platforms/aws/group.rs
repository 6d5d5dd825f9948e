//! Reads an Auto Scaling group or a scalable target.

use super::inventory::{GROUP_KEYS, Inventory, Object};
use super::launch;
use super::values::{count, seconds, unmodelled_unless};
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::policy::service::RemovalOrder;
use crate::units::Span;

const INERT: [&str; 21] = [
    // Names, permissions and reporting.
    "*ARN",
    "Context",
    "DeletionProtection",
    "EnabledMetrics",
    "MetricsCollection",
    "NotificationConfiguration*",
    "Operator",
    "Tags",
    // Where instances run, and what they are copies of.
    "AvailabilityZone*",
    "CapacityReservationSpecification",
    "InstanceId",
    "PlacementGroup",
    "SkipZonalShiftValidation",
    "VPCZoneIdentifier",
    // The state of the group. A run starts from the scenario's.
    "Creat*Time",
    "DesiredCapacity",
    "Instances",
    "PredictedCapacity",
    "Status",
    // Details of health checks and lifecycle hooks, which get warnings of their own.
    "HealthCheckGracePeriod",
    "InstanceLifecyclePolicy",
];
/// The settings that are not modelled, each with the value at which it does nothing.
const UNMODELLED: [(&str, &str); 7] = [
    ("DesiredCapacityType", "units"),
    ("InstanceMaintenancePolicy", "-1"),
    ("LifecycleHookSpecificationList", ""),
    ("MaxInstanceLifetime", "0"),
    ("NewInstancesProtectedFromScaleIn", "false"),
    ("WarmPoolConfiguration", ""),
    ("WarmPoolSize", "0"),
];

/// The settings of an Auto Scaling group or a scalable target, apart from its policies.
pub(super) struct Group {
    /// The minimum and maximum size, where the file gives them.
    pub bounds: [Option<u32>; 2],
    pub cooldown: Span,
    pub default_warmup: Option<Span>,
    /// Whether the group is behind a load balancer.
    pub has_load_balancer: bool,
    /// Whether its instances report only every five minutes.
    pub has_basic_monitoring: bool,
    /// `CapacityRebalance`.
    pub rebalances: bool,
    /// The order in which scale-in takes instances, if this is an EC2 group.
    pub termination: RemovalOrder,
    /// The names of the suspended processes, and of the `SuspendedState` flags that are set.
    pub suspended: Vec<String>,
}

impl Group {
    pub const DEFAULT: Self = Self {
        bounds: [None; 2],
        cooldown: Span::of_seconds(300),
        default_warmup: None,
        has_load_balancer: false,
        has_basic_monitoring: false,
        rebalances: false,
        termination: RemovalOrder::NextBillingHour,
        suspended: Vec::new(),
    };
}

/// `has_health_section` says whether the policy has `[health]`, which models the load balancer's health checks.
pub(super) fn read(group: &Object<'_>, inventory: &Inventory<'_>, has_health_section: bool) -> Result<Group> {
    group.value.platform_table(&INERT, |table| {
        table.allow(&GROUP_KEYS);
        table.allow(&["ScheduledActions"]);
        UNMODELLED.into_iter().for_each(|(key, neutral)| unmodelled_unless(table, key, neutral));
        if table.get("HealthCheckType").is_some_and(|it| it.as_text() != Some("EC2") && !has_health_section) {
            table.notes.warn(format!(
                "{}: the group replaces instances that fail the load balancer's checks. To model that, name the file \
                 in a policy's `manifest` and add `[health]`",
                table.place.source.name
            ));
        }
        let either = |keys: [&'static str; 2]| keys.into_iter().find_map(|key| table.get(key));
        let size = |keys| either(keys).as_ref().map(count).transpose();
        let warmup = table.get("DefaultInstanceWarmup").filter(|value| value.number_in(-1.0..=-1.0).is_err());
        let has_items = |key| table.get(key).is_some_and(|value| !value.items().is_empty());
        Ok(Group {
            bounds: [size(["MinSize", "MinCapacity"])?, size(["MaxSize", "MaxCapacity"])?],
            cooldown: either(["DefaultCooldown", "Cooldown"]).as_ref().map_or(Ok(Group::DEFAULT.cooldown), seconds)?,
            default_warmup: warmup.as_ref().map(seconds).transpose()?,
            has_load_balancer: ["TargetGroupARNs", "LoadBalancerNames", "TrafficSources"]
                .map(has_items)
                .contains(&true),
            has_basic_monitoring: launch::has_basic_monitoring(table, inventory)?,
            rebalances: table.get("CapacityRebalance").is_some_and(|value| value.flag().unwrap_or(false)),
            termination: termination(table),
            suspended: suspended(table, has_health_section)?,
        })
    })
}

/// The order of the first termination policy that can tell identical instances apart.
fn termination(table: &Table<'_>) -> RemovalOrder {
    let order = |policy: &Value<'_>| match policy.as_text() {
        Some("OldestInstance") => Some(RemovalOrder::Oldest),
        Some("NewestInstance") => Some(RemovalOrder::Youngest),
        Some("Default" | "ClosestToNextInstanceHour") => Some(RemovalOrder::NextBillingHour),
        Some("OldestLaunchTemplate" | "OldestLaunchConfiguration" | "AllocationStrategy") => None,
        _ => {
            policy.warn_unmodelled();
            None
        }
    };
    let policies = table.get("TerminationPolicies").map(|list| list.items()).unwrap_or_default();
    policies.iter().find_map(order).unwrap_or(Group::DEFAULT.termination)
}

fn suspended(table: &Table<'_>, has_health_section: bool) -> Result<Vec<String>> {
    let mut suspended = Vec::new();
    for process in table.get("SuspendedProcesses").map(|list| list.items()).unwrap_or_default() {
        let name = match process.is_table() {
            true => process.platform_table(&["SuspensionReason"], |table| {
                Ok(table.get("ProcessName").and_then(|name| name.as_text()).map(str::to_owned))
            })?,
            false => None,
        };
        match name.as_deref() {
            None | Some("AddToLoadBalancer") => process.warn_unmodelled(),
            Some("HealthCheck" | "ReplaceUnhealthy") if has_health_section => process.warn_unmodelled(),
            Some(_) => {}
        }
        suspended.extend(name);
    }
    table.platform_section("SuspendedState", &[], |state| {
        for name in ["DynamicScalingInSuspended", "DynamicScalingOutSuspended", "ScheduledScalingSuspended"] {
            suspended.extend((state.optional(name, Value::flag)? == Some(true)).then(|| name.to_owned()));
        }
        Ok(())
    })?;
    Ok(suspended)
}

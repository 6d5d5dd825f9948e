//! Reads the disruption budget, from `[disruption_budget]` or else from a PodDisruptionBudget.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::kubernetes::values::int_or_percent;
use crate::input::platforms::shared::OBJECT_KEYS;
use crate::policy::bounds::{BudgetLimit, DisruptionBudget};

pub(super) fn read(file: &Table<'_>) -> Result<Option<DisruptionBudget>> {
    let from_pdb = file.optional("pdb", |object| {
        // The selector has been matched to the pods already.
        object.platform_table(OBJECT_KEYS, |table| table.platform_section("spec", &["selector"], pdb_spec))
    })?;
    let native = file.optional(("disruption_budget", "Limits evictions, as a PodDisruptionBudget does."), |value| {
        value.table(|table| {
            let limit = limit(
                table.get(("min_available", "The fewest replicas that must stay ready.")),
                table.get(("max_unavailable", "The most replicas that may be unready, in place of `min_available`.")),
            )?;
            Ok(limit.map(|limit| DisruptionBudget { limit, protects_unready: false }))
        })
    })?;
    Ok(native.or(from_pdb).flatten())
}

fn pdb_spec(spec: &Table<'_>) -> Result<Option<DisruptionBudget>> {
    const POLICIES: [(&str, bool); 2] = [("IfHealthyBudget", true), ("AlwaysAllow", false)];
    let protects_unready =
        spec.with_default("unhealthyPodEvictionPolicy", POLICIES[0].0, |it| it.exactly(&POLICIES))?;
    let limit = limit(spec.get("minAvailable"), spec.get("maxUnavailable"))?;
    Ok(limit.map(|limit| DisruptionBudget { limit, protects_unready }))
}

fn limit(min: Option<Value<'_>>, max: Option<Value<'_>>) -> Result<Option<BudgetLimit>> {
    match (min, max) {
        (Some(min), None) => int_or_percent(&min).map(|it| Some(BudgetLimit::MinAvailable(it))),
        (None, max) => max.map(|max| int_or_percent(&max).map(BudgetLimit::MaxUnavailable)).transpose(),
        (Some(min), Some(max)) => Err(min.error(format_args!("and `{}` are both set", max.path)).remedy("keep one")),
    }
}

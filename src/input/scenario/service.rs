//! Reads one service, from the top-level keys of a scenario or from a `[service.NAME]` table.

use super::load::Load;
use super::{cold_start, metrics, nodes, retries, slo, workload};
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::cluster::ClusterSpec;
use crate::scenario::cold_start::ColdStart;
use crate::scenario::placement::{Placement, PodRules};
use crate::scenario::service::ServiceSpec;
use crate::scenario::slo::Slo;

type DescribedKey = (&'static str, &'static str);

const WORKLOAD: DescribedKey = ("workload", "What one replica can do.");
const COLD_START: DescribedKey =
    ("cold_start", "What happens between asking for a replica and its serving at full capacity.");
const METRICS: DescribedKey = ("metrics", "How the signals that a policy reads are sampled, and how late they arrive.");
const CREATE_RETRY: DescribedKey = ("create_retry", "How a create that has failed is retried.");
const EXTERNAL: DescribedKey =
    ("external", "Whether someone else runs the service. Its replicas and their cost are then left out of the totals.");
const PLACEHOLDER: DescribedKey =
    ("placeholder", "Whether the replicas do no work, and only keep room on nodes for pods of a higher priority.");
const SLO: DescribedKey = ("slo", "The service level objective: what the service promises its clients.");

/// The lowest priority for which Cluster Autoscaler still adds nodes.
const PLACEHOLDER_PRIORITY: i32 = -10;

/// Reads the service that the top-level keys describe.
pub(super) fn top_level(file: &Table<'_>, load: &Load, cluster: Option<&ClusterSpec>) -> Result<ServiceSpec> {
    let name =
        file.optional(("name", "The name of the top-level service among others. The default is `main`."), Value::text)?;
    let service = read(name.unwrap_or("main"), file, None, load, cluster)?;
    required_table(file, COLD_START, "stages = [{ time = \"60s\" }]")?;
    Ok(service)
}

/// Reads a service. A table that it lacks is taken from `shared`, the top level of the file, if that has it.
pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    shared: Option<&Table<'_>>,
    load: &Load,
    cluster: Option<&ClusterSpec>,
) -> Result<ServiceSpec> {
    let inherited = |key: DescribedKey| shared.filter(|shared| shared.get(key).is_some() && table.get(key).is_none());
    let flag = |key| -> Result<bool> { Ok(shared.is_some() && table.optional(key, Value::flag)? == Some(true)) };
    let (is_external, is_placeholder) = (flag(EXTERNAL)?, flag(PLACEHOLDER)?);
    let read_workload = if is_placeholder { workload::read_placeholder } else { workload::read };
    let (workload, lag_budget) = required_table(table, WORKLOAD, "capacity = 100")?.table(read_workload)?;
    let placement = Placement {
        zones_by_type: nodes::zones_by_type(table, is_external, cluster)?,
        rules: PodRules { priority: if is_placeholder { PLACEHOLDER_PRIORITY } else { 0 }, ..PodRules::default() },
    };
    if is_placeholder && (placement.zones_by_type.is_empty() || !load.components.is_empty()) {
        return Err(table
            .error("placeholder", "is for a service on nodes that has no `load`")
            .remedy("add `[nodes]`, or remove the load"));
    } else if workload.per_machine > 1 && !placement.zones_by_type.is_empty() {
        let place = table.get(WORKLOAD).map_or(table.place, |workload| &workload.node.place);
        return Err(place.error("`nodes` and `workload.slots` both say what is billed").remedy("keep one of the two"));
    }
    if workload.as_queue().is_some() && load.components.iter().any(|component| component.think.is_some()) {
        return Err(table
            .error("load", "has `think`, and a queue or a stream job sends no answer for users to wait for")
            .remedy("remove `think`, or send the users to a service that calls this one"));
    }
    let slo = match inherited(SLO) {
        Some(shared) => shared.section(SLO, slo::read)?.for_service(&workload, !load.components.is_empty()),
        None => table.section(SLO, |table| slo::read_for(table, &workload))?,
    };
    let read_cold_start = |value: &Value<'_>| value.table(cold_start::read);
    let read_retry = |table: &Table<'_>| retries::backoff(table, "first", "5s");
    let states_request = table.get(WORKLOAD).is_some_and(|workload| workload.at(&["cpu", "request"]).is_some());
    Ok(ServiceSpec {
        name: name.into(),
        trace_step: load.longest_step(),
        load: load.components.clone(),
        slo: Slo { lag: slo.lag.or(lag_budget), ..slo },
        cold_start: match inherited(COLD_START) {
            Some(shared) => shared.optional(COLD_START, read_cold_start)?,
            None => table.optional(COLD_START, read_cold_start)?,
        }
        .unwrap_or(ColdStart::NONE),
        metrics: match inherited(METRICS) {
            Some(shared) => shared.section(METRICS, metrics::read)?,
            None => table.section(METRICS, metrics::read)?,
        },
        create_retry: match inherited(CREATE_RETRY) {
            Some(shared) => shared.section(CREATE_RETRY, read_retry)?,
            None => table.section(CREATE_RETRY, read_retry)?,
        },
        idle_call_seconds: 0.0,
        priced_cores: states_request.then_some(workload.cpu.request),
        workload,
        placement,
        is_placeholder,
        is_measured: true,
        is_external,
        seed_mask: 0,
    })
}

/// Reads the `[neighbour]`, which shares the first service's `[metrics]`. It has no faults and does not run on nodes.
pub(super) fn neighbour(table: &Table<'_>, first: &ServiceSpec, load: Load) -> Result<ServiceSpec> {
    let workload = required_table(table, ("workload", "What one replica of the neighbour can do."), "capacity = 100")?;
    let cold_start = ("cold_start", "The neighbour's cold start. The default is that of the first service.");
    Ok(ServiceSpec {
        name: "neighbour".into(),
        trace_step: load.longest_step(),
        load: load.components,
        workload: workload.table(workload::read)?.0,
        slo: Slo::NONE,
        cold_start: table
            .optional(cold_start, |value| value.table(cold_start::read))?
            .unwrap_or(first.cold_start.clone()),
        placement: Placement::default(),
        is_measured: false,
        seed_mask: u64::MAX,
        ..first.clone()
    })
}

/// Returns a required table. `line` is an example of its content, for the error message.
fn required_table<'a>(file: &Table<'a>, key: DescribedKey, line: &str) -> Result<Value<'a>> {
    let name = key.0;
    file.get(key).ok_or_else(|| file.missing(name, format!("add a `[{name}]` table with a line such as `{line}`")))
}

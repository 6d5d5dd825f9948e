//! Reads each service's `calls`, and joins the services into a graph.

use super::retries;
use super::service_name::service_named;
use super::workload::MAX_CONNECTIONS;
use crate::error::{Error, Result, SourceSpan};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::Scenario;
use crate::scenario::call::{Call, CallKind};
use crate::scenario::call_graph::CallGraph;
use crate::scenario::service_id::ServiceId;
use crate::scenario::workload::Retries;
use crate::units::Span;

/// A call as it is written, before its callee has been looked up.
pub(super) struct WrittenCall {
    to: String,
    place: SourceSpan,
    per_request: f64,
    is_parallel: bool,
    is_optional: bool,
    timeout: Option<Span>,
    retries: Option<Retries>,
    pool: Option<u32>,
}

pub(super) fn read(service: &Table<'_>) -> Result<Vec<WrittenCall>> {
    service.each(("calls", "The calls that a request makes after its own work, in order."), call)
}

fn call(table: &Table<'_>) -> Result<WrittenCall> {
    let to = table.required(("to", "The service that is called. A call to a queue puts an item on it."), "\"db\"")?;
    let flag = |key| table.optional(key, Value::flag).map(|flag| flag == Some(true));
    Ok(WrittenCall {
        to: to.text()?.into(),
        place: to.node.place.clone(),
        per_request: table.with_default(
            ("per_request", "The mean number of these calls in one request."),
            1,
            |value| value.positive().and_then(|_| value.number_in(0.0..=1000.0)),
        )?,
        is_parallel: flag((
            "parallel",
            "Whether the calls are made at once, with the parallel calls listed next to them.",
        ))?,
        is_optional: flag(("optional", "Whether the request carries on if the call fails."))?,
        timeout: table.optional(
            (
                "timeout",
                "An attempt that is not answered within this time fails. The default is the callee's `timeout`.",
            ),
            Value::positive_span,
        )?,
        retries: table.optional(("retries", "How a call that has failed is retried."), retries::read)?.flatten(),
        pool: table.optional(("pool", "The connections to the callee that each replica holds."), |value| {
            value.whole(1..=MAX_CONNECTIONS)
        })?,
    })
}

/// The graph of a scenario whose services make the `written` calls.
pub(super) fn graph(scenario: &Scenario, written: &[Vec<WrittenCall>]) -> Result<CallGraph> {
    let all =
        || scenario.service_ids().zip(written).flat_map(|(from, calls)| calls.iter().map(move |call| (from, call)));
    let calls = all().map(|(from, call)| call.resolve(scenario, from)).collect::<Result<_>>()?;
    CallGraph::new(scenario.services.len(), calls).map_err(|cycle| {
        let names = Vec::from_iter(cycle.iter().map(|&id| scenario.service(id).name.as_str()));
        let error = Error::new(format!("the calls form a cycle: {}", names.join(" -> ")))
            .remedy("remove one of these calls, or give the work that it asks for a service of its own");
        all()
            .filter(|&(from, call)| from == cycle[0] && call.to == names[1])
            .fold(error, |it, (_, call)| it.or_at(&call.place))
    })
}

impl WrittenCall {
    fn resolve(&self, scenario: &Scenario, from: ServiceId) -> Result<Call> {
        let to = service_named(scenario, &self.to, &self.place)?;
        let [caller, callee] = [from, to].map(|id| &scenario.service(id).workload);
        let kind = match callee.as_service() {
            Some(_) if self.is_optional => CallKind::Optional,
            Some(_) => CallKind::Blocking,
            None if caller.state().is_some() && callee.state().is_some() => CallKind::Stream,
            None => CallKind::Enqueue,
        };
        let only_for_services =
            [("timeout", self.timeout.is_some()), ("retries", self.retries.is_some()), ("optional", self.is_optional)];
        if let Some((key, _)) =
            only_for_services.iter().find(|(_, is_written)| *is_written && callee.as_queue().is_some())
        {
            let cause = format!("`{}` keeps a backlog, so a call to it never fails and has no `{key}`", self.to);
            return Err(self.place.error(cause).remedy(format!("remove `{key}`")));
        }
        if kind == CallKind::Stream && scenario.service(to).has_clients() {
            let cause = format!("`{}` reads from another vertex of its job, and also has `load`", self.to);
            return Err(self
                .place
                .error(cause)
                .remedy("give that load to a source vertex of its own, which calls this one"));
        }
        Ok(Call {
            from,
            to,
            kind,
            per_request: self.per_request,
            is_parallel: self.is_parallel,
            timeout: self.timeout.or(callee.as_service().map(|service| service.timeout)).unwrap_or(Span::LONGEST),
            retries: self.retries,
            pool: self.pool,
        })
    }
}

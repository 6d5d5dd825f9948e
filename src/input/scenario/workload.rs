//! Reads a scenario's `[workload]`: what one replica can serve, and the resources that it uses.

use super::throughput::{self, Throughput};
use super::{health, retries, state};
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::MAX_REPLICAS;
use crate::scenario::points::{Interpolation, Points};
use crate::scenario::scalability::{Contenders, Scalability};
use crate::scenario::workload::{
    Arrivals, Balancer, Cpu, CpuScaling, DEFAULT_CPU_REQUEST, Kind, Memory, OnTermination, QueueWorkload,
    ServiceWorkload, Skew, StartupCpu, Workload,
};
use crate::units::Span;

const MAX_QUEUE_CAPACITY: u32 = 10_000_000;
pub(super) const MAX_CONNECTIONS: u32 = 1_000_000;

/// Reads the keys of one kind of workload, given its `concurrency`.
type KindReader = fn(&Table<'_>, u32) -> Result<Kind>;

const KINDS: [(&str, KindReader); 3] = [("service", service), ("queue", queue), ("stream", stream)];
const ARRIVALS: [(&str, Arrivals); 2] = [("poisson", Arrivals::Poisson), ("even", Arrivals::Even)];
const BALANCERS: [(&str, Balancer); 3] =
    [("round-robin", Balancer::RoundRobin), ("random", Balancer::Random), ("least-busy", Balancer::LeastBusy)];

/// Returns the workload, and its `lag_budget`, which belongs to the SLO.
pub(super) fn read(table: &Table<'_>) -> Result<(Workload, Option<Span>)> {
    with_throughput(table, throughput::read(table)?)
}

/// Reads the workload of pods that get no requests, and so need no capacity.
pub(super) fn read_placeholder(table: &Table<'_>) -> Result<(Workload, Option<Span>)> {
    with_throughput(table, Throughput { capacity: 1.0, slots: 1, pool: 1 })
}

fn with_throughput(table: &Table<'_>, throughput: Throughput) -> Result<(Workload, Option<Span>)> {
    let Throughput { capacity, slots: concurrency, pool } = throughput;
    let mut kind = table.with_default(
        ("kind", "A `service` sheds the requests that it cannot hold. A `queue` and a `stream` keep a backlog."),
        "service",
        |value| value.choice(&KINDS),
    )?(table, pool)?;
    if let Kind::Service(service) = &mut kind {
        // A thread that has a request and is not running it is one more place to wait.
        service.queue += pool - concurrency;
    }
    let workload = Workload {
        on_termination: on_termination(table, &kind)?,
        kind,
        replicas: table.optional(
            ("replicas", "The replicas that are ready at t = 0. The default is the count at which the policy would hold the first load."),
            Value::replicas,
        )?,
        age: table.optional(
            ("age", "How long before t = 0 the first replicas were created. By default they are too old for it to matter."),
            Value::positive_span,
        )?,
        capacity,
        concurrency,
        threads: pool,
        scalability: table.optional(
            ("scalability", "How work slows down as more runs at once, by the universal scalability law."),
            |value| value.table(scalability),
        )?,
        max_connections: table.optional(
            ("max_connections", "The connections that one replica accepts from the `pool` of each caller's replicas."),
            |value| value.whole(1..=MAX_CONNECTIONS),
        )?,
        arrivals: table.with_default(
            ("arrivals", "How requests are spaced. With `even` and `service_cv = 0`, nothing is random."),
            "poisson",
            |value| value.choice(&ARRIVALS),
        )?,
        service_cv: table.with_default(
            ("service_cv", "The standard deviation of the service time, divided by its mean."),
            1,
            service_cv,
        )?,
        work_factor: table
            .optional(
                ("cost", "A factor on the work of a request over time, as [[\"30m\", 1], [\"1h\", 2]]."),
                work_factor,
            )?
            .unwrap_or(Points::constant(1.0)),
        skew: table
            .optional(("skew", "Uneven routing, which gives some replicas more than their share."), |value| {
                value.table(skew)
            })?,
        drain: table
            .with_default(("drain", "How long a removed replica is still paid for."), "0s", |value| value.span())?,
        per_machine: table.with_default(("slots", "How many replicas share one billed machine."), 1, |value| {
            value.whole(1..=MAX_REPLICAS)
        })?,
        cpu: table.section(("cpu", "The CPU of one replica, in cores."), |table| cpu(table, capacity))?,
        memory: table.section(("memory", "The memory of one replica."), memory)?,
        fixed_limits: false,
        health_probe: table.optional(("checks", "Health checks, which wait in the replica's queue."), |value| {
            value.table(health::checks)
        })?,
        readiness: table
            .optional(("readiness", "A readiness probe, which takes failing replicas out of traffic."), |value| {
                value.table(health::readiness)
            })?,
    };
    throughput::warn_of_long_requests(table, &workload);
    if workload.skew.is_some() && workload.as_service().is_some_and(|service| service.max_connection_age.is_some()) {
        let cause = "and `max_connection_age` both say which replica gets a request";
        return Err(table.error("skew", cause).remedy("keep one of the two"));
    }
    let key = ("lag_budget", "For a `queue` or a `stream`: another way to write `slo.lag`.");
    let lag_budget = if workload.as_queue().is_some() { table.optional(key, Value::span)? } else { None };
    Ok((workload, lag_budget))
}

/// Reads the service time's coefficient of variation. Below 0.01 it becomes 0: the spread is negligible, and so narrow
/// a gamma distribution cannot be computed accurately.
fn service_cv(value: &Value<'_>) -> Result<f64> {
    value.number_in(0.0..=10.0).map(|cv| if cv < 0.01 { 0.0 } else { cv })
}

fn scalability(table: &Table<'_>) -> Result<Scalability> {
    Ok(Scalability {
        contention: table.with_default(
            ("contention", "The share of the work that only one can do at a time, which levels throughput off."),
            0,
            |value| value.share(),
        )?,
        coherency: table.with_default(
            ("coherency", "The cost of keeping each pair in step, which makes throughput fall past a peak."),
            0,
            |value| value.share(),
        )?,
        across: table.with_default(
            ("across", "What contends: the requests that a replica is working on, or the ready replicas."),
            "requests",
            |value| value.choice(&[("requests", Contenders::Requests), ("replicas", Contenders::Replicas)]),
        )?,
    })
}

fn connection_age(value: &Value<'_>) -> Result<Span> {
    let infinite = value.choice(&[("infinite", Span::LONGEST)]);
    infinite.or_else(|_| {
        value.span_at_least(Span::of_seconds(1)).map_err(|error| error.remedy("write it like \"5m\", or \"infinite\""))
    })
}

fn service(table: &Table<'_>, concurrency: u32) -> Result<Kind> {
    let max_connection_age = table.optional(
        (
            "max_connection_age",
            "For a `service`: clients keep a connection to one replica for this long, or \"infinite\".",
        ),
        connection_age,
    )?;
    let balancer = table.with_default(
        ("balancer", "For a `service`: how the load balancer picks a replica."),
        "round-robin",
        |value| value.choice(&BALANCERS),
    )?;
    Ok(Kind::Service(ServiceWorkload {
        queue: table.with_default(
            ("queue", "For a `service`: how many requests can wait at a replica. The default is 4 x `concurrency`."),
            4 * concurrency,
            |value| value.whole(0..=MAX_QUEUE_CAPACITY),
        )?,
        timeout: table.with_default(
            ("timeout", "For a `service`: a request that is not answered within this time, by default 30s, fails."),
            "30s",
            |value| value.positive_span(),
        )?,
        // A request goes wherever its connection does, so no balancer sees it.
        balancer: if max_connection_age.is_some() { Balancer::Random } else { balancer },
        max_connection_age,
        retries: table
            .optional(("retries", "For a `service`: how clients retry a request that has failed."), retries::read)?
            .flatten(),
        buffer: None,
    }))
}

fn queue(table: &Table<'_>, _: u32) -> Result<Kind> {
    queue_workload(table).map(Kind::Queue)
}

fn stream(table: &Table<'_>, _: u32) -> Result<Kind> {
    Ok(Kind::Queue(QueueWorkload {
        state: Some(table.section(
            ("state", "For a `stream`: its state, and the pause that moving the state costs."),
            state::read,
        )?),
        ..queue_workload(table)?
    }))
}

fn queue_workload(table: &Table<'_>) -> Result<QueueWorkload> {
    Ok(QueueWorkload {
        state: None,
        partitions: table.optional(
            ("partitions", "For a `queue` or a `stream`: how many partitions it has. One worker reads each."),
            |value| value.whole(1..=1_000_000),
        )?,
        deadline: table.optional(
            ("timeout", "For a `queue` or a `stream`: an item that waits this long expires. By default none does."),
            Value::positive_span,
        )?,
    })
}

fn on_termination(table: &Table<'_>, kind: &Kind) -> Result<OnTermination> {
    let choices = [
        ("finish", OnTermination::Finish),
        ("fail", OnTermination::Fail),
        ("requeue", OnTermination::Requeue(Span::ZERO)),
    ];
    let choices = match kind {
        Kind::Service(_) => &choices[..2],
        Kind::Queue(QueueWorkload { state: None, .. }) => &choices[..],
        // A stream job's items move with its state, so a removed worker loses none.
        Kind::Queue(_) => return Ok(OnTermination::Finish),
    };
    match table.with_default(
        ("removal", "What becomes of the work that a removed replica still holds after `drain`."),
        "finish",
        |value| value.choice(choices),
    )? {
        OnTermination::Requeue(_) => table
            .with_default(
                ("requeue_after", "With `removal = \"requeue\"`: the time until the work is back in the backlog."),
                "0s",
                |value| value.span(),
            )
            .map(OnTermination::Requeue),
        other => Ok(other),
    }
}

fn work_factor(list: &Value<'_>) -> Result<Points> {
    Ok(Points { points: list.points(|factor| factor.number_in(0.001..=1000.0))?, between: Interpolation::Linear })
}

fn skew(table: &Table<'_>) -> Result<Skew> {
    let skew = Skew {
        replicas: table.required(("replicas", "The share of the replicas that are hot."), "0.2")?.share()?,
        load: table.required(("load", "The share of the load that the hot replicas get."), "0.5")?.share()?,
    };
    if skew.load < skew.replicas {
        return Err(table.error("load", "is less than the hot replicas' even share").remedy(
            "`skew` describes the busiest replicas, so `load` must be at least `replicas`, as in \
             `{ replicas = 0.2, load = 0.5 }`",
        ));
    }
    Ok(skew)
}

fn cpu(table: &Table<'_>, capacity: f64) -> Result<Cpu> {
    let request = table.with_default(
        ("request", "The CPU request. The `cpu` signal is usage divided by this."),
        DEFAULT_CPU_REQUEST,
        |value| value.cores(),
    )?;
    if request < 1e-3 {
        return Err(table.error("request", "must be at least 1m").remedy("the `cpu` signal is usage over this"));
    }
    let idle =
        table.with_default(("idle", "The CPU that a replica uses with nothing to do."), 0, |value| value.cores())?;
    if idle >= request && table.get("per_request").is_none() {
        let cause = "uses the whole request, so the CPU that a request costs cannot be worked out";
        return Err(table.error("idle", cause).remedy("add `per_request`, in core-seconds"));
    }
    let per_request = table.with_default(
        ("per_request", "The core-seconds of one request. By default a replica at full load uses just its request."),
        (request - idle) / capacity,
        |value| value.non_negative(),
    )?;
    let limit = table.optional(("limit", "The CPU limit, which caps usage and so capacity."), |value| value.cores())?;
    let ceiling = table.optional(
        ("ceiling", "The most that a replica manages to use, if that is below its limit. It caps capacity too."),
        |value| value.cores(),
    )?;
    for (key, most) in [("limit", limit), ("ceiling", ceiling)] {
        if most.is_some_and(|most| most <= idle) {
            return Err(table.error(key, "leaves no CPU for requests").remedy("raise it above `idle`"));
        }
    }
    let startup_cpu = |table: &Table<'_>| {
        Ok(StartupCpu {
            extra: table
                .required(("extra", "The cores that a replica uses on top of its work while it starts."), "0.7")?
                .cores()?,
            time: table
                .required(("time", "How long the extra use lasts, from the start of the replica."), "\"95s\"")?
                .span()?,
        })
    };
    let scaling = table
        .optional(("elastic_up_to", "Capacity grows with the CPU request, up to a request of this size."), |value| {
            value.cores()
        })?
        .filter(|&up_to| up_to > 0.0)
        .map(|up_to| CpuScaling { rated: request, up_to });
    Ok(Cpu {
        request,
        idle,
        per_request,
        limit,
        ceiling,
        scaling,
        startup: table
            .optional(("startup", "Extra CPU use while a replica starts."), |value| value.table(startup_cpu))?,
    })
}

fn memory(table: &Table<'_>) -> Result<Memory> {
    let request = table.with_default(
        ("request", "The memory request. The `memory` signal is usage divided by this."),
        "1GiB",
        |value| value.bytes(),
    )?;
    if request < 1.0 {
        return Err(table.error("request", "must be more than 0").remedy("the `memory` signal is usage over this"));
    }
    let idle = table.with_default(("idle", "The memory that a replica uses with nothing to do."), 0, |v| v.bytes())?;
    let per_request =
        table.with_default(("per_request", "The memory for each request in flight."), 0, |v| v.bytes())?;
    let growth = table.optional(
        ("growth", "How fast a replica's memory grows with its age, as in a leak."),
        Value::bytes_per_second,
    )?;
    let limit = table.optional(("limit", "A replica that uses more memory than this is killed."), Value::bytes)?;
    if limit.is_some_and(|limit| limit <= idle) {
        return Err(table.error("limit", "would kill a replica that is idle").remedy("raise it above `idle`"));
    }
    Ok(Memory { request, idle, per_request, growth: growth.unwrap_or(0.0), limit })
}

//! Reads `capacity`, `concurrency` and `service_time`, which together say how fast a replica serves.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::workload::Workload;
use crate::units::{Span, significant};

const MAX_CONCURRENCY: u32 = 10_000;

/// A `concurrency` above this is likely to be the size of a thread pool, and not what a replica runs at once.
const LARGE_POOL: u32 = 16;

pub(super) struct Throughput {
    /// Requests per second.
    pub capacity: f64,
    /// The requests that a replica runs at once at full speed, which is capacity times service time.
    pub slots: u32,
    /// The requests that a replica's threads can hold. Never less than `slots`.
    pub pool: u32,
}

pub(super) fn read(table: &Table<'_>) -> Result<Throughput> {
    let per_second = |value: &Value<'_>| value.positive().and_then(|_| value.number_in(1e-7..=1e12));
    let capacity = table.optional(("capacity", "What one warm replica serves per second at full load."), per_second)?;
    let service_time = table.optional(
        ("service_time", "The mean time of one request on an idle replica. The default is `concurrency` / `capacity`."),
        Value::positive_span,
    )?;
    let pool = |default: u32| {
        let key = ("concurrency", "How many requests a replica serves at once: the size of its pool of threads.");
        table.with_default(key, default, |value| value.whole(1..=MAX_CONCURRENCY))
    };
    match (capacity, service_time) {
        (Some(capacity), None) => pool(8).map(|pool| Throughput { capacity, slots: pool, pool }),
        (None, Some(time)) => {
            pool(8).map(|pool| Throughput { capacity: f64::from(pool) / time.seconds(), slots: pool, pool })
        }
        (Some(capacity), Some(time)) => {
            let slots = slots(table, capacity, time)?;
            match pool(slots)? {
                pool if pool >= slots => Ok(Throughput { capacity, slots, pool }),
                pool => {
                    let most = significant(f64::from(pool) / time.seconds(), 3);
                    let cause =
                        format!("allows only {most} requests a second of {time} each, which is below `capacity`");
                    Err(table.error("concurrency", cause).remedy(format!(
                        "raise it to {slots}, or remove one of `concurrency`, `capacity` and `service_time`"
                    )))
                }
            }
        }
        (None, None) => {
            Err(table.missing("capacity", "add what one replica serves per second at full load: `capacity = 100`"))
        }
    }
}

/// The whole number of requests in service that comes nearest to both figures, by Little's law.
fn slots(table: &Table<'_>, capacity: f64, service_time: Span) -> Result<u32> {
    let slots = (capacity * service_time.seconds()).round().max(1.0);
    if slots > f64::from(MAX_CONCURRENCY) {
        let cause = format!("times `capacity` is over the limit of {MAX_CONCURRENCY} requests at once");
        return Err(table.error("service_time", cause).remedy("lower `service_time` or `capacity`"));
    }
    let simulated = slots / capacity;
    if (simulated / service_time.seconds() - 1.0).abs() > 0.1 {
        table.warn(format!(
            "a request takes {} s in the model, and not {service_time}, because a replica runs a whole number of \
             requests at once ({slots}) and `workload.capacity` is kept",
            significant(simulated, 3)
        ));
    }
    Ok(slots as u32)
}

/// Warns if the time of a request follows from other keys, and is likely to be longer than the user thinks.
pub(super) fn warn_of_long_requests(table: &Table<'_>, workload: &Workload) {
    let Some(service) = workload.as_service() else { return };
    let (seconds, is_given) = (workload.service_seconds(), table.get("service_time").is_some());
    if 5.0 * seconds > service.timeout.seconds() && table.get("timeout").is_none() {
        table.warn(format!(
            "a request takes {seconds:.3} s on average (concurrency / capacity), so some pass the default timeout of {} \
             even on an idle replica; set `workload.timeout` or `workload.service_time`",
            service.timeout
        ));
    } else if workload.concurrency > LARGE_POOL && !is_given {
        table.warn(format!(
            "each request takes {} s (concurrency / capacity). If {} is the size of a thread pool, give the real time of \
             a request as `workload.service_time`",
            significant(seconds, 3),
            workload.concurrency
        ));
    }
}

//! The `flow` engine: rates and backlogs in place of requests. `docs/model.md` gives the formulas.

mod buffer;
mod fifo;
mod lane;
mod latency;
mod leavers;
mod levels;
mod pool;
mod residual;
mod retries;
mod service;
mod station;
mod table;

use super::traffic::Traffic;
use crate::scenario::Scenario;
use crate::scenario::workload::Kind;

pub(super) fn traffic(scenario: &Scenario, seed: u64) -> Box<dyn Traffic + '_> {
    match &scenario.workload.kind {
        Kind::Service(service) => Box::new(service::ServiceFlow::new(scenario, service, seed)),
        Kind::Pool(pool) => Box::new(pool::PoolFlow::new(scenario, pool, seed)),
    }
}

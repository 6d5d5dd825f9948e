//! The `request` engine: every request arrives, waits and is served. It is the referee for `flow`.

mod agenda;
mod arrivals;
mod books;
mod clients;
mod pool;
mod rota;
mod servers;
mod service;

use super::traffic::Traffic;
use crate::scenario::Scenario;
use crate::scenario::workload::Kind;

/// `progress` is told the share of the run that each step was.
pub(super) fn traffic<'a>(scenario: &'a Scenario, seed: u64, progress: &'a dyn Fn(f64)) -> Box<dyn Traffic + 'a> {
    let books = books::Books::new(scenario, progress);
    match &scenario.workload.kind {
        Kind::Service(service) => Box::new(service::Requests::new(scenario, service, seed, books)),
        Kind::Pool(pool) => Box::new(pool::Items::new(scenario, pool, seed, books)),
    }
}

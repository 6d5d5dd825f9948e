//! The simulator: one event loop over a fleet, its control plane, its metrics and a traffic model.
//! It opens no file, reads no clock, and knows nothing of any platform.

mod bins;
mod checks;
mod control_plane;
mod fleet;
mod flow;
mod meter;
mod mishaps;
mod noise;
mod provider;
mod replica;
mod request;
mod rescaler;
mod run;
mod share;
mod traffic;
mod view;

use crate::measure::Measures;
use crate::measure::record::Watcher;
use crate::policy::Policy;
use crate::scenario::Scenario;

/// How traffic is modelled. Everything else in a run is the same for every engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Rates and backlogs, with queueing formulas and sampling noise. Its cost does not grow with
    /// the request rate.
    #[default]
    Flow,
    /// Every request arrives, waits and is served. It is exact, and its cost grows with the requests.
    Request,
}

impl Engine {
    pub(crate) const ALL: [Self; 2] = [Self::Flow, Self::Request];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Request => "request",
        }
    }
}

/// Those who follow a run. They never change it.
pub(crate) struct Audience<'a> {
    pub watchers: Vec<&'a mut dyn Watcher>,
    /// It is told of each share of the run that gets done.
    pub progress: &'a dyn Fn(f64),
}

impl Audience<'_> {
    pub const NONE: Self = Self { watchers: Vec::new(), progress: &|_| {} };
}

pub(crate) fn simulate(
    scenario: &Scenario,
    policy: &Policy,
    engine: Engine,
    seed: u64,
    audience: Audience<'_>,
) -> Measures {
    let run = |traffic| run::Run::new(scenario, policy, seed, traffic, audience.watchers).finish();
    match engine {
        Engine::Request => run(request::traffic(scenario, seed, audience.progress)),
        Engine::Flow => {
            let measures = run(flow::traffic(scenario, seed));
            (audience.progress)(1.0);
            measures
        }
    }
}

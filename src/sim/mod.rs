//! The simulator: one event loop over a fleet, its control plane, its metrics and a traffic model.
//! It opens no file, reads no clock, and knows nothing of any platform.

mod checks;
mod control_plane;
mod fleet;
mod flow;
mod meter;
mod mishaps;
mod noise;
mod provider;
mod replica;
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
}

impl Engine {
    pub(crate) const ALL: [Self; 1] = [Self::Flow];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
        }
    }
}

pub(crate) fn simulate(
    scenario: &Scenario,
    policy: &Policy,
    engine: Engine,
    seed: u64,
    watcher: Option<&mut dyn Watcher>,
) -> Measures {
    let traffic = match engine {
        Engine::Flow => flow::traffic(scenario, seed),
    };
    run::Run::new(scenario, policy, seed, traffic, watcher).finish()
}

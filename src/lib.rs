//! A discrete-event simulator for autoscaling policies.
//!
//! A [`Scenario`] is the world and a [`Policy`] is what the operator chooses. [`run`] takes one of each
//! and a seed, and yields [`Measures`].
//!
//! ```
//! use scalesim::{Engine, Measure, Policy, Scenario};
//!
//! let scenario = Scenario::load("scenarios/flapping.toml")?;
//! let policy = Policy::load("policies/flapping/fixed-12.toml")?;
//! let measures = scalesim::run(&scenario, &policy, Engine::Flow, 1)?;
//! assert_eq!(measures[Measure::Reversals], Some(0.0));
//! # Ok::<(), scalesim::Error>(())
//! ```
//!
//! A policy can also be written in Rust, as a [`Controller`]:
//!
//! ```
//! use scalesim::{Actions, Controller, Decision, Engine, Measure, Observation, Policy, Scenario, Signal, Span, Time};
//!
//! /// One replica for every 50 requests a second.
//! #[derive(Clone)]
//! struct ByRate;
//!
//! impl Controller for ByRate {
//!     fn signals(&self) -> Vec<Signal> {
//!         vec![Signal::Rate]
//!     }
//!
//!     fn wake(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Time {
//!         if let Some(rate) = seen.reading(Signal::Rate) {
//!             actions.scale(Decision::recommend((rate.value / 50.0).ceil() as u32));
//!         }
//!         seen.now() + Span::of_seconds(30)
//!     }
//! }
//!
//! let scenario = Scenario::load("scenarios/flapping.toml")?; // 470 requests a second
//! let measures = scalesim::run(&scenario, &Policy::custom("by-rate", 1..=40, ByRate), Engine::Flow, 1)?;
//! assert_eq!(measures[Measure::FinalReplicas], Some(10.0));
//! # Ok::<(), scalesim::Error>(())
//! ```
//!
//! To make the decisions from your own loop, step a [`Simulation`].
//!
//! The default feature `cli` builds the `scalesim` command. Without it, the library needs no argument parser, plotting
//! library or font.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
// Only the command line uses the studies and some readers. The default build still finds all dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

mod bisect;
#[cfg(feature = "cli")]
mod cli;
mod error;
mod history;
mod input;
mod measure;
mod policy;
mod random;
#[cfg(feature = "cli")]
mod report;
mod scenario;
#[cfg(feature = "cli")]
mod serve;
mod setup;
mod sim;
mod statistics;
mod study;
mod units;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{main, main_with};
pub use error::Error;
pub use measure::outcome::{Outcome, ServiceTimeline};
pub use measure::running::RunningTotals;
pub use measure::{Measure, Measures};
pub use policy::Policy;
pub use policy::actions::{Actions, Decision, Reason};
pub use policy::controller::Controller;
pub use policy::observation::{Observation, Reading};
pub use scenario::Scenario;
pub use scenario::metrics::Signal;
pub use setup::Setup;
pub use sim::engine::Engine;
pub use sim::simulation::{DecisionPoint, Pause, Simulation};
pub use units::{Span, Time};

/// Simulates one scenario under one policy. The same inputs and seed always give the same measures.
///
/// # Errors
/// If the two do not fit together, as when the policy reads a custom metric that the scenario does not explain,
/// if the run is too large for the engine, or if a script fails.
///
/// # Panics
/// If a [`Controller`] returns a wake-up time that is not in the future.
pub fn run(scenario: &Scenario, policy: &Policy, engine: Engine, seed: u64) -> Result<Measures, Error> {
    let setup = Setup::new(scenario, policy)?;
    Ok(Simulation::new(&setup, engine, seed)?.finish()?.into_measures().with_fixed_width(&setup, seed))
}

impl Scenario {
    /// Makes the scenario's `price` that of a replica of `policy`, unless the scenario states a CPU request. Use it before
    /// comparing the costs of several policies: without it, each policy's replica has that price, whatever its size.
    #[must_use]
    pub fn priced_by(mut self, policy: &Policy) -> Self {
        setup::binding::price_by(&mut self, policy);
        self
    }
}

impl Measures {
    /// Adds the measures that compare a queue or a stream job with the best fixed number of workers, as [`run`] does. That
    /// takes further runs, of the setup and the seed that gave these measures.
    #[must_use]
    pub fn with_fixed_width(mut self, setup: &Setup, seed: u64) -> Self {
        study::fixed::add_fixed_width_measures(&setup.for_seed(seed), seed, &mut self);
        self
    }
}

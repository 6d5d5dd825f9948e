//! Tries a step of one service without taking it, so that a graph of services can find rates that agree.

mod finite_population;
pub(super) mod queue;
pub(super) mod service;
pub(super) mod station;

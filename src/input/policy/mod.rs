//! Reads a policy: scalesim's own TOML, a Kubernetes or AWS file, or TOML that names such files in `manifest`.

mod dampers;
mod disruption_budget;
pub(crate) mod export;
pub(crate) mod file;
mod guard;
pub(super) mod lifecycle;
mod minimum;
mod nodes;
mod placement;
mod removal;
mod rules;
pub(super) mod schedule;
mod script;
mod service;
mod vertical;
mod workload;

pub(crate) use file::PolicyFile;
pub(super) use service::read;

//! Reads files into scenarios, policies and traces. Any mistake in a file is an error that points to its location.

pub(crate) mod backtest;
pub(crate) mod bad_day;
pub(crate) mod calibration;
pub(crate) mod callee;
pub(crate) mod controls;
pub(crate) mod doc;
pub(crate) mod fleet;
#[cfg(feature = "cli")]
pub(crate) mod git;
pub(crate) mod grid;
pub(crate) mod history;
pub(crate) mod init_estimates;
pub(crate) mod inspect;
pub(crate) mod key_range;
pub(crate) mod levers;
mod load;
mod manifests;
pub(crate) mod metric_guess;
mod platforms;
pub(crate) mod policy;
pub(crate) mod policy_diff;
mod policy_files;
mod policy_hints;
#[cfg(feature = "cli")]
pub(crate) mod prometheus;
pub(crate) mod requirement;
pub(crate) mod scenario;
pub(crate) mod schema;
pub(crate) mod sources;
pub(crate) mod space;
pub(crate) mod suite;
pub(crate) mod syncs;
mod trace;
pub(crate) mod usual_keys;
pub(crate) mod what_if;
#[cfg(feature = "cli")]
pub(crate) mod write_back;

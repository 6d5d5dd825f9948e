//! Studies: sets of runs made in parallel, such as comparisons, sweeps, checks and tuning. Each gives a result that is
//! plain data and can be serialised. No result depends on the number of threads.

pub(crate) mod backlog;
pub(crate) mod backtest;
pub(crate) mod bottleneck;
pub(crate) mod calibrate;
pub(crate) mod case;
pub(crate) mod caveat;
pub(crate) mod check;
pub(crate) mod choice;
pub(crate) mod comparison;
pub(crate) mod cost;
pub(crate) mod cross_check;
mod diagnosis;
pub(crate) mod estimate;
pub(crate) mod fixed;
pub(crate) mod incident;
pub(crate) mod judge;
mod memo;
pub(crate) mod objective;
pub(crate) mod oracle;
pub(crate) mod pareto;
pub(crate) mod policy_change;
pub(crate) mod reaction_time;
pub(crate) mod recording;
pub(crate) mod remedy;
pub(crate) mod review;
pub(crate) mod runs;
mod search;
pub(crate) mod setting;
pub(crate) mod space;
pub(crate) mod stress;
pub(crate) mod surge;
pub(crate) mod sweep;
pub(crate) mod tune;
pub(crate) mod what_if;

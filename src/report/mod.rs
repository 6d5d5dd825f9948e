//! Renders results as tables, files, charts and HTML pages. Nothing here computes a measure.

pub(crate) mod backtest;
pub(crate) mod calibration;
pub(crate) mod caveat;
mod chart;
pub(crate) mod check;
mod cost;
pub(crate) mod document;
pub(crate) mod facts;
pub(crate) mod folder;
pub(crate) mod html;
pub(crate) mod journal;
pub(crate) mod logs;
mod objective;
pub(crate) mod patch;
pub(crate) mod policy_change;
pub(crate) mod pull;
mod recommendation;
pub(crate) mod remedy;
mod results;
pub(crate) mod review;
pub(crate) mod run_report;
pub(crate) mod scaffold;
pub(crate) mod sheet;
pub(crate) mod stale;
pub(crate) mod stress;
pub(crate) mod sweep;
mod tables;
mod text;
mod trade;
pub(crate) mod tune;
mod verdict;
pub(crate) mod what_if;

pub(crate) use text::{command, flags, printable};

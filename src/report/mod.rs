//! Results as tables, files and pictures. Nothing here works out a measure.

mod caveat;
mod chart;
pub(crate) mod comparison;
pub(crate) mod facts;
pub(crate) mod folder;
pub(crate) mod recorder;
pub(crate) mod results;
pub(crate) mod sheet;
mod text;

pub(crate) use chart::overview::overview;
pub(crate) use text::printable;

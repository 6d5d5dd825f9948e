//! Charts. Each is built as a [`figure::Figure`], which is plain data, and `draw` renders that as SVG or PNG.

pub(super) mod axis;
pub(super) mod call_graph;
pub(super) mod cluster;
pub(super) mod draw;
pub(super) mod figure;
pub(super) mod heat;
pub(super) mod overlay;
pub(super) mod overview;
pub(super) mod tradeoff;

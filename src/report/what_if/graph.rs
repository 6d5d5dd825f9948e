//! The call graph, as data for the page to draw.

use serde::Serialize;

use crate::report::chart::call_graph::{calls, places};
use crate::study::comparison::Comparison;

#[derive(Serialize)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    /// The indexes of each caller and its callee.
    calls: Vec<[usize; 2]>,
}

#[derive(Serialize)]
struct Node {
    name: String,
    /// From 0 at the left to 1 at the right.
    x: f64,
    row: u32,
    is_bottleneck: bool,
}

/// `None` if no service calls another, or if there are too many.
pub(crate) fn of(comparison: &Comparison) -> Option<Graph> {
    let (services, bottleneck) = (&comparison.services, comparison.first().bottleneck.as_ref());
    let calls = calls(comparison)?;
    let node = |(index, (x, y)): (usize, (f64, f64))| Node {
        name: services[index].scenario.service.clone(),
        x,
        row: -y as u32,
        is_bottleneck: bottleneck.is_some_and(|it| it.id.0 == index),
    };
    Some(Graph {
        nodes: places(services.len(), &calls).into_iter().enumerate().map(node).collect(),
        calls: calls.iter().map(|call| [call.from.0, call.to.0]).collect(),
    })
}

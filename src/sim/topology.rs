//! The services of one call group and the calls between them, numbered within the group.

use std::ops::Range;
use std::sync::Arc;

use crate::scenario::Scenario;
use crate::scenario::call::Call;
use crate::scenario::service::ServiceSpec;
use crate::scenario::service_id::ServiceId;

pub(super) struct Topology {
    /// In topological order: callers come before their callees.
    pub members: Vec<Member>,
    /// In the order of their callers.
    pub edges: Vec<Edge>,
}

pub(super) struct Member {
    pub id: ServiceId,
    pub spec: Arc<ServiceSpec>,
    /// The edges that the member makes calls on, in order.
    pub outgoing: Range<usize>,
    pub incoming: Vec<usize>,
}

/// A call, with the indexes of its two members.
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub call: Call,
}

impl Topology {
    /// `ids` is one of the groups of the scenario's graph.
    pub fn new(scenario: &Scenario, ids: &[ServiceId]) -> Self {
        let index = |id: ServiceId| ids.iter().position(|&member| member == id);
        let edge = |&call: &Call| Some(Edge { from: index(call.from)?, to: index(call.to)?, call });
        let edges = Vec::from_iter(scenario.graph.calls().iter().filter_map(edge));
        let member = |(index, &id): (usize, &ServiceId)| Member {
            id,
            spec: Arc::clone(scenario.service(id)),
            outgoing: edges.partition_point(|edge| edge.from < index)..edges.partition_point(|edge| edge.from <= index),
            incoming: (0..edges.len()).filter(|&edge| edges[edge].to == index).collect(),
        };
        Self { members: ids.iter().enumerate().map(member).collect(), edges }
    }

    /// The group's only service, if its load does not depend on how it responds. Engines have a quicker model for that.
    pub fn open_loop(&self) -> Option<&Member> {
        self.members.first().filter(|only| self.members.len() == 1 && !only.spec.has_feedback())
    }
}

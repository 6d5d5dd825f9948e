//! Where a fleet's replicas run, and how much they ask for there.

use super::fleet::Fleet;
use super::replica::Replica;
use crate::policy::roster::{Id, Member, NodeId, Stage};
use crate::scenario::nodes::Size;
use crate::units::Time;

impl Fleet<'_> {
    /// Gives a node to each pending pod that fits on one, oldest first.
    pub fn place_pending(&mut self, now: Time) {
        let pending = self.replicas().filter(|replica| replica.member.stage == Stage::Pending);
        let mut too_large = None;
        for Replica { member, doomed, .. } in pending.take(self.count.pending as usize).copied().collect::<Vec<_>>() {
            let nodes = self.nodes.as_mut().filter(|_| too_large != Some(member.size));
            let Some((node, launched)) = nodes.and_then(|nodes| nodes.place(now, member.size)) else {
                too_large = Some(member.size);
                continue;
            };
            self.update(now, member.id, |replica| {
                replica.member = Member { stage: Stage::Starting, since: now, launched, node: Some(node), ..member };
            });
            if !doomed {
                self.launch(member.id, member.created, launched);
            }
        }
        if let Some(nodes) = self.nodes.as_ref().filter(|_| cfg!(debug_assertions)) {
            let pods = self.replicas().map(|replica| replica.member);
            let placed = pods.filter(|pod| !matches!(pod.stage, Stage::Hung | Stage::Pending));
            nodes.assert_holds(
                placed.map(|pod| (pod.node.expect("a pod runs on no node"), pod.size)).chain(self.lingering()),
            );
        }
    }

    pub fn release(&mut self, now: Time, held: Option<(NodeId, Size)>) {
        if let (Some(nodes), Some((node, size))) = (&mut self.nodes, held) {
            nodes.exchange(now, node, size, Size::default());
        }
    }

    /// Gives a replica the template's requests where it stands, and says whether there was room.
    pub fn resize(&mut self, now: Time, id: Id) -> bool {
        let Some(&Replica { member, .. }) = self.get(id) else { return false };
        let (size, millicores) = (self.template, self.millicores());
        let fits = self
            .nodes
            .as_mut()
            .zip(member.node)
            .is_none_or(|(nodes, node)| nodes.exchange(now, node, member.size, size));
        fits && self
            .update(now, id, |replica| (replica.member.size, replica.class.millicores) = (size, millicores))
            .is_some()
    }

    /// The template's CPU request, as a replica's class has it.
    pub fn millicores(&self) -> u32 {
        if self.resized { (self.template.cores() * 1000.0).round().max(1.0) as u32 } else { 0 }
    }
}

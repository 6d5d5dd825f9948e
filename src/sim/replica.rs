//! One replica, and the counts that sum up a fleet of them.

use super::traffic::Class;
use crate::policy::roster::{Member, Role, Stage};
use crate::scenario::nodes::Size;

#[derive(Clone, Copy)]
pub(super) struct Replica {
    pub member: Member,
    pub class: Class,
    /// Whether the balancer uses it even when it is unready.
    pub failing_open: bool,
    /// Readiness checks in a row that went against its stage.
    pub streak: u32,
    /// Whether its create is bound to fail.
    pub doomed: bool,
}

impl Replica {
    /// Its class, if it is taking traffic.
    pub fn serving(&self) -> Option<Class> {
        let stage = self.member.stage;
        (stage == Stage::Ready || (stage == Stage::Unready && self.failing_open)).then_some(self.class)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Headcount {
    pub hung: u32,
    pub pending: u32,
    pub starting: u32,
    /// Taking traffic.
    pub ready: u32,
    pub unready: u32,
    pub drained: u32,
    /// Ready, and still using their start-up CPU.
    pub burning: u32,
    pub warming: u32,
    pub hot: u32,
    pub broken: u32,
    /// Those of each version that count toward the desired number.
    pub owned: [u32; 2],
    /// Those of them that exist.
    pub alive: u32,
    /// All that exist, but for probes.
    pub existing: u32,
    /// Removed, and still paid for.
    pub terminating: u32,
    /// The sum of the requests of the ready ones.
    pub allotted: Size,
}

impl Headcount {
    #[inline(always)]
    pub fn add(&mut self, replica: &Replica, sign: i32) {
        let add = |count: &mut u32, applies: bool| *count = count.strict_add_signed(sign * i32::from(applies));
        let (Member { stage, role, version, .. }, serving) = (replica.member, replica.serving());
        add(&mut self.hung, stage == Stage::Hung);
        if serving.is_some() {
            self.allotted =
                if sign > 0 { self.allotted + replica.member.size } else { self.allotted - replica.member.size };
        }
        add(&mut self.pending, stage == Stage::Pending);
        add(&mut self.starting, stage == Stage::Starting);
        add(&mut self.ready, serving.is_some());
        add(&mut self.unready, stage == Stage::Unready);
        add(&mut self.drained, stage == Stage::Drained);
        add(&mut self.existing, role != Role::Probe && stage != Stage::Hung);
        add(&mut self.burning, serving.is_some_and(|class| class.burning));
        add(&mut self.warming, serving.is_some_and(|class| class.warming > 0));
        add(&mut self.hot, serving.is_some_and(|class| class.hot));
        add(&mut self.broken, replica.class.broken);
        add(&mut self.owned[version], role == Role::Owned);
        add(&mut self.alive, role == Role::Owned && stage != Stage::Hung);
    }
}

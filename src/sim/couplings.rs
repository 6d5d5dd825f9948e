//! Steps the services of a call group together, and keeps what they share: connection limits and blame.

use super::bottleneck::GroupStep;
use super::call_group::CallGroup;
use super::connection_pools::{ConnectionLimits, ConnectionRoom};
use super::service::Service;
use super::traffic::{LoadFactors, Step};
use crate::measure::record::{Observers, StepBlame};
use crate::units::Time;

/// The state of a call group of several services. `services` are always its members, in order.
pub(super) struct Couplings {
    connection_limits: ConnectionLimits,
    factors: Vec<LoadFactors>,
    steps: Vec<Step>,
    blames: Vec<StepBlame>,
}

impl Couplings {
    pub fn new(connection_limits: ConnectionLimits, members: usize) -> Self {
        let (steps, blames) = (vec![Step::default(); members], vec![StepBlame::default(); members]);
        Self { connection_limits, factors: Vec::new(), steps, blames }
    }

    pub fn connection_room(&self, services: &[Service], member: usize) -> Option<ConnectionRoom> {
        self.connection_limits.room_for(member, |it| services[it].status().ready, |it| services[it].connected())
    }

    /// Phase 6: one step of all the members' traffic from `now`. Returns where it ended, which may be before `until`.
    pub fn step(
        &mut self,
        now: Time,
        mut until: Time,
        services: &mut [Service],
        group: &mut CallGroup,
        observers: &mut dyn Observers,
    ) -> Time {
        if group.try_repeat(now, until) {
            services.iter_mut().for_each(|service| service.repeat_step(until));
        } else {
            self.factors.clear();
            self.factors.extend(services.iter_mut().map(|service| service.begin_step(now, until)));
            group.advance(now, until, &self.factors, &mut self.steps);
            self.trace_blame(services, group);
            for ((service, step), blame) in services.iter_mut().zip(&self.steps).zip(&self.blames) {
                (service.step, until) = (*step, step.until);
                service.end_step(now, Some(blame), group, observers);
            }
        }
        services.iter_mut().zip(&self.blames).for_each(|(service, blame)| service.add_blame(blame));
        until
    }

    fn trace_blame(&mut self, services: &[Service], group: &CallGroup) {
        let mut blames = std::mem::take(&mut self.blames);
        let status = |member: usize| services[member].status();
        let refused_by =
            |member| Some(self.connection_room(services, member).filter(|_| status(member).unconnected > 0)?.callee);
        let (topology, calls) = (&*group.topology, group.traffic.calls());
        GroupStep { topology, steps: &self.steps, calls, status: &status, refused_by: &refused_by }.trace(&mut blames);
        self.blames = blames;
    }
}

//! The fleet and its meters, as a loop may see them.

use super::fleet::Fleet;
use super::flow;
use super::meter::Meter;
use super::rescaler::Rescaler;
use super::traffic::Conditions;
use crate::policy::observation::Readings;
use crate::policy::roster::{Cluster, Job, Member, Role, Roster, Sample, Stage};
use crate::scenario::metrics::Signal;
use crate::units::{Span, Time};

pub(super) struct View<'a> {
    pub now: Time,
    pub fleet: &'a Fleet<'a>,
    pub meters: &'a [Meter<'a>],
    pub readings: &'a Readings,
    pub rescaler: &'a Option<Rescaler<'a>>,
}

impl Roster for View<'_> {
    fn members(&self) -> Box<dyn Iterator<Item = Member> + '_> {
        Box::new(self.fleet.replicas().map(|replica| replica.member))
    }

    fn groups(&self, young: Span, visit: &mut dyn FnMut(&Member, u32)) {
        let burn = self.fleet.scenario.workload.cpu.startup.map_or(Span::ZERO, |burn| burn.time);
        let sampled = self.meters.iter().map(Meter::reach).max().unwrap_or_default();
        let alike = self.fleet.steady_since(self.now - sampled - young.max(burn));
        if let Some(oldest) = self.fleet.replicas().next().filter(|_| alike > 0) {
            visit(&oldest.member, alike as u32);
        }
        let others = self.fleet.replicas().skip(alike).map(|replica| &replica.member);
        others.filter(|member| member.stage != Stage::Hung && member.role != Role::Probe).for_each(|it| visit(it, 1));
    }

    fn existing(&self) -> u32 {
        self.fleet.count.existing
    }

    fn sample(&self, signal: Signal, member: &Member) -> Option<Sample> {
        let serving = member.stage == Stage::Ready || self.fleet.get(member.id)?.serving().is_some();
        let service = match member.stage {
            Stage::Ready => member.since..Time::NEVER,
            Stage::Unready | Stage::Drained => member.created..if serving { Time::NEVER } else { member.since },
            Stage::Starting => Time::NEVER..Time::NEVER,
            Stage::Hung | Stage::Pending => return None,
        };
        self.meters.iter().find(|meter| meter.signal == signal)?.of_replica(
            self.readings[signal as usize]?,
            member.launched,
            service,
        )
    }

    fn past_usage(&self, signal: Signal) -> Option<f64> {
        // Whichever engine runs, a long past is its mean, and that is what `flow` gives.
        let (scenario, seed) = (self.fleet.scenario, self.fleet.seed);
        let mut fleet = Fleet::new(scenario, seed, flow::traffic(scenario, seed), self.fleet.count.ready);
        let second = fleet.traffic.settle(Conditions::first(scenario));
        self.meters.iter().find(|meter| meter.signal == signal).map(|meter| meter.usage(&second, &fleet))
    }

    fn cluster(&self) -> Option<Cluster<'_>> {
        self.fleet.nodes.as_ref().map(|nodes| nodes.view(self.fleet.template))
    }

    fn job(&self) -> Option<Job> {
        self.rescaler.as_ref().map(Rescaler::view)
    }

    fn partitions(&self) -> Option<u32> {
        self.fleet.scenario.workload.pool()?.partitions
    }

    fn out_of_memory(&self) -> Option<(Time, Member)> {
        self.fleet.out_of_memory
    }

    fn usual_start(&self) -> Span {
        self.fleet.scenario.cold_start.allowance()
    }

    fn failing(&self) -> Vec<Member> {
        self.fleet.failing(self.now)
    }
}

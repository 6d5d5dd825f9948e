//! The calls that one request makes: their order, their connection pools, and the request's wait for them.

use super::{Caller, CallerId, Pool, RequestGraph};
use crate::scenario::call::CallKind;
use crate::sim::request::clients::Attempt;
use crate::sim::request::servers::Job;
use crate::sim::request::station::Station;
use crate::sim::topology::Edge;
use crate::units::Time;

impl RequestGraph {
    /// Keeps a request that has done its own work on its server, and makes its first calls.
    pub(super) fn begin_calls(&mut self, now: Time, member: usize, server: usize, job: Job) {
        self.stations[member].block(now, server);
        let next_edge = self.topology.members[member].outgoing.start;
        let caller = Caller {
            member,
            server,
            job,
            next_edge,
            repeats_left: 0,
            outstanding: 0,
            has_failed: false,
            is_killed: false,
        };
        let id = self.callers.insert(caller);
        self.proceed(now, id as CallerId);
    }

    /// Resumes the requests whose calls have just ended.
    pub(super) fn end_calls(&mut self, now: Time) {
        while let Some((edge, caller, is_served)) = self.ended_calls.pop_front() {
            self.end_call(now, edge, caller, is_served);
        }
    }

    /// Ends the requests that wait for their calls on servers whose grace period is over.
    #[cold]
    pub(super) fn kill_callers(&mut self, now: Time, member: usize) {
        let due = self.stations[member].servers().due_to_be_killed(now);
        for (_, caller) in self.callers.iter_mut().filter(|(_, caller)| caller.member == member && !caller.is_killed) {
            let Some(&on_termination) = due.get(&caller.server) else { continue };
            caller.is_killed = true;
            match &mut self.stations[member] {
                Station::Service(service) => service.expired.push(caller.job),
                Station::Queue(queue) => queue.lose(now, caller.job, on_termination),
            }
        }
    }

    fn end_call(&mut self, now: Time, edge: usize, id: CallerId, is_served: bool) {
        self.add_outstanding(now, edge, -1.0);
        self.calls[edge].failed += f64::from(u8::from(!is_served));
        let caller = &mut self.callers[id as usize];
        caller.outstanding -= 1;
        caller.has_failed |= !is_served && self.topology.edges[edge].call.kind == CallKind::Blocking;
        if let Some(pool) = self.edges[edge].pools.get_mut(caller.server) {
            match pool.waiting.pop_front() {
                Some(next) => self.begin_call(now, edge, next),
                None => pool.in_use -= 1,
            }
        }
        self.proceed(now, id);
    }

    /// Makes a request's next calls until it has to wait, or answers it if it has none left or has failed.
    fn proceed(&mut self, now: Time, id: CallerId) {
        while let caller @ Caller { outstanding: 0, .. } = &mut self.callers[id as usize] {
            let is_done =
                caller.repeats_left == 0 && caller.next_edge == self.topology.members[caller.member].outgoing.end;
            if is_done || caller.has_failed || caller.is_killed {
                let Caller { member, server, job, has_failed, is_killed, .. } = self.callers.remove(id as usize);
                if !is_killed {
                    self.stations[member].unblock(now, server);
                    self.answer(now, member, server, job, !has_failed);
                    self.reschedule_station(now, member);
                }
                return;
            } else if caller.repeats_left > 0 {
                caller.repeats_left -= 1;
                let edge = caller.next_edge - 1;
                self.make_call(now, edge, id);
            } else {
                self.begin_stage(now, id);
            }
        }
    }

    /// Begins a request's next call, with any that are made at the same time.
    fn begin_stage(&mut self, now: Time, id: CallerId) {
        for edge in self.callers[id as usize].next_edge.. {
            let call = self.topology.edges[edge].call;
            let (whole, fraction) = (call.per_request as u32, call.per_request - f64::from(call.per_request as u32));
            let count = whole + u32::from(fraction > 0.0 && self.edges[edge].rng.chance(fraction));
            self.callers[id as usize].next_edge = edge + 1;
            match call.is_parallel {
                true => (0..count).for_each(|_| self.make_call(now, edge, id)),
                false => self.callers[id as usize].repeats_left = count,
            }
            if !self.topology.edges.get(edge + 1).is_some_and(|next| call.is_made_with(&next.call)) {
                return;
            }
        }
    }

    fn make_call(&mut self, now: Time, edge: usize, id: CallerId) {
        let Edge { to, ref call, .. } = self.topology.edges[edge];
        let (pool_size, caller) = (call.pool, &mut self.callers[id as usize]);
        if let Station::Queue(queue) = &mut self.stations[to] {
            queue.push(now);
            self.calls[edge].made += 1.0;
            if call.kind == CallKind::Stream && queue.is_full() {
                caller.outstanding += 1;
                self.edges[edge].stalled.push_back(id);
                self.add_outstanding(now, edge, 1.0);
            }
            return self.reschedule_station(now, to);
        }
        caller.outstanding += 1;
        let server = caller.server;
        if let Some(size) = pool_size {
            let pools = &mut self.edges[edge].pools;
            pools.resize_with(pools.len().max(server + 1), Pool::default);
            if pools[server].in_use == size {
                return pools[server].waiting.push_back(id);
            }
            pools[server].in_use += 1;
        }
        self.begin_call(now, edge, id);
    }

    fn begin_call(&mut self, now: Time, edge: usize, caller: CallerId) {
        self.calls[edge].made += 1.0;
        self.add_outstanding(now, edge, 1.0);
        self.send(now, edge, Attempt::first(caller), false);
    }

    fn add_outstanding(&mut self, now: Time, edge: usize, change: f64) {
        self.edges[edge].outstanding += change;
        self.calls[edge].seconds += change * (self.step_end - now).approx_seconds();
    }
}

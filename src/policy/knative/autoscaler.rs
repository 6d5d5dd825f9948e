//! How many pods Knative wants for the load in its two windows, before the bounds and the rules for zero.

use super::buckets::Buckets;
use super::spec::{Spec, TICK};
use crate::policy::actions::{Decision, Reason};
use crate::policy::window::Window;
use crate::units::{Time, round_for_log};

/// What the autoscaler tells the reconciler.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    pub wanted: u32,
    /// Whether the ready pods could take the target burst without the activator.
    pub has_burst_capacity: bool,
}

#[derive(Clone)]
pub(super) struct Autoscaler {
    /// The stable window and the panic window.
    windows: [Buckets; 2],
    /// The averages of the two windows at the last decision.
    loads: [f64; 2],
    /// In panic mode: when the threshold was last breached, and the highest count since the panic began.
    panic: Option<(Time, u32)>,
    /// The window of `scale-down-delay`.
    delay: Window,
    pub decision: Decision,
    pub status: Status,
}

impl Autoscaler {
    pub fn new(spec: &Spec) -> Self {
        let delay = (Time::ZERO + spec.down_delay).round_up(Time::ZERO, TICK).since_start();
        Self {
            windows: [spec.stable_window, spec.panic_window].map(|window| Buckets::new(window, spec.weighted)),
            loads: [0.0; 2],
            panic: None,
            delay: Window::new(delay),
            decision: Decision::abstain(0),
            status: Status::default(),
        }
    }

    /// Fills both windows with a constant load before t = 0.
    pub fn fill(&mut self, load: f64) {
        self.windows.iter_mut().for_each(|window| window.fill(load));
    }

    pub fn start(&mut self, spec: &Spec, wanted: u32, ready: u32, load: f64) {
        self.decision = Decision::abstain(wanted);
        self.status = Status { wanted, has_burst_capacity: has_burst_capacity(spec, ready, load) };
    }

    pub fn record(&mut self, now: Time, load: f64) {
        self.windows.iter_mut().for_each(|window| window.record(now, load));
    }

    /// Updates `decision` and `status`, and returns whether there was data to do so.
    pub fn decide(&mut self, spec: &Spec, now: Time, ready_pods: u32) -> bool {
        // Where only the activator reports, its silence means that there is no load.
        if self.windows[0].is_empty(now) && !spec.is_always_proxied() {
            return false;
        }
        self.loads = self.windows.each_ref().map(|window| window.average(now));
        let (raw, ready) = (self.pods_for_loads(spec), f64::from(ready_pods.max(1)));
        let [stable, panicked] = raw.map(|raw| {
            let limited = raw.clamp((ready / spec.down_rate).floor(), (ready * spec.up_rate).ceil()) as u32;
            if raw > 0.0 { limited.max(spec.activation_scale) } else { limited }
        });
        if raw[1] / ready >= spec.panic_threshold {
            self.panic = Some((now, self.panic.map_or(0, |(_, highest)| highest)));
        }
        self.panic = self.panic.filter(|&(breach, _)| now <= breach + spec.stable_span());

        let decision = match &mut self.panic {
            None => {
                Decision::recommend(raw[0] as u32).with_platform_reason("stable").held_to(stable, Reason::RateLimit)
            }
            Some((_, highest)) => {
                *highest = stable.max(panicked).max(*highest);
                Decision::recommend(raw[0].max(raw[1]) as u32)
                    .held_to(*highest, Reason::Window)
                    .with_platform_reason("panic")
            }
        };
        let wanted = self.delay.highest(now.round_down(Time::ZERO, TICK), decision.desired);
        self.decision = decision.held_to(wanted, Reason::Window);
        self.status = Status { wanted, has_burst_capacity: has_burst_capacity(spec, ready_pods, self.loads[1]) };
        true
    }

    pub fn explain(&self, spec: &Spec) -> String {
        let ([stable, panic], [for_stable, for_panic]) = (self.loads.map(round_for_log), self.pods_for_loads(spec));
        format!(
            "{} {stable} (stable) and {panic} (panic) / target {} ask for {for_stable} and {for_panic}",
            spec.signal.name(),
            round_for_log(spec.target)
        )
    }

    fn pods_for_loads(&self, spec: &Spec) -> [f64; 2] {
        self.loads.map(|load| (load / spec.target).ceil())
    }
}

fn has_burst_capacity(spec: &Spec, ready: u32, load: f64) -> bool {
    spec.burst_capacity == 0.0
        || (!spec.is_always_proxied() && f64::from(ready) * spec.capacity - spec.burst_capacity - load >= 0.0)
}

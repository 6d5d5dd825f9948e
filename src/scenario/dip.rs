//! Load that a fault holds back, and the herd in which it may come afterwards.

use std::ops::Range;

use crate::units::Time;

pub(super) struct Dip {
    pub during: Range<Time>,
    pub share: f64,
    pub herd_until: Time,
    /// Requests per second from the end of the dip.
    pub herd_rate: f64,
}

/// What all the dips do to the load for a while: it becomes `load * kept + herd`.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    pub kept: f64,
    pub herd: f64,
    pub until: Time,
}

impl Effect {
    pub fn at(now: Time, dips: &[Dip]) -> Self {
        let mut effect = Self { kept: 1.0, herd: 0.0, until: Time::NEVER };
        for dip in dips {
            if dip.during.contains(&now) {
                effect.kept *= 1.0 - dip.share;
            } else if (dip.during.end..dip.herd_until).contains(&now) {
                effect.herd += dip.herd_rate;
            }
            let edges = [dip.during.start, dip.during.end, dip.herd_until];
            effect.until = edges.into_iter().filter(|&edge| edge > now).fold(effect.until, Time::min);
        }
        effect
    }
}

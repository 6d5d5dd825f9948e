//! The runs of a bad day that fail their requirements.

use std::ops::Range;

use super::day::BadDay;
use crate::measure::Measure;
use crate::measure::requirement::Requirement;
use crate::study::runs::Runs;

/// The way in which a bad day breaks a policy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Symptom {
    /// The SLO is missed in the window around the incident.
    Miss,
    /// The SLO is still missed well after the trigger has ended, and to the end of the window.
    Collapse,
    /// The count still swings well after the trigger has ended.
    Flapping,
}

/// The runs that a bad day is given.
#[derive(Clone)]
pub(super) struct Sample {
    pub seeds: Range<u64>,
    pub with_draws: bool,
}

/// A bad day whose runs fail some requirements.
pub(super) struct Breach {
    pub day: BadDay,
    pub symptom: Symptom,
    pub requirements: Vec<Requirement>,
    pub sample: Sample,
    pub runs: Runs,
}

/// Whether runs meet every requirement. A measure that has no value, such as the latency of no request, does not.
pub(super) fn meet(runs: &Runs, requirements: &[Requirement]) -> bool {
    requirements.iter().all(|requirement| runs.meets(requirement))
}

impl Breach {
    /// A seed that shows the breach as it usually is: of those that fail, the one with the median of errors.
    pub fn seed(&self) -> u64 {
        let (mut seeds, first) = (self.failing_seeds(), self.sample.seeds.start);
        let errors = |seed: u64| self.runs.0[(seed - first) as usize].or_zero(Measure::ErrorRate);
        seeds.sort_by(|&a, &b| errors(a).total_cmp(&errors(b)));
        seeds.get(seeds.len() / 2).copied().unwrap_or(first)
    }

    /// The first requirement that is not met. `slo_met` says least, so it is taken only if there is no other.
    pub fn missed(&self) -> &Requirement {
        let missed = self.requirements.iter().filter(|requirement| !self.runs.meets(requirement));
        missed.min_by_key(|it| it.measure() == Some(Measure::SloMet)).unwrap_or(&self.requirements[0])
    }

    /// The seeds that fail by themselves.
    pub fn failing_seeds(&self) -> Vec<u64> {
        let runs = self.sample.seeds.clone().zip(&self.runs.0);
        runs.filter(|&(_, run)| !meet(&Runs(vec![run.clone()]), &self.requirements)).map(|(seed, _)| seed).collect()
    }
}

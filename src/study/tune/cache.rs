//! Keeps the runs that more than one evaluator needs: those of the policy as given, and of each setting that is confirmed.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::seeds::Split;
use crate::study::case::ReferenceRuns;
use crate::study::runs::Runs;
use crate::study::space::Point;

/// A policy whose runs are kept.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Candidate {
    Given,
    At(Point),
}

/// Everything that a run depends on, apart from its seed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RunKey {
    pub candidate: Candidate,
    pub split: Split,
    /// The index of the trial, among the scenarios and then the surges.
    pub trial: usize,
    pub is_request_engine: bool,
    pub references: ReferenceRuns,
}

#[derive(Default)]
pub(super) struct RunCache(Mutex<BTreeMap<RunKey, Runs>>);

impl RunCache {
    /// Adds the known runs that follow `runs`, up to `count` in all.
    pub fn fill(&self, key: &RunKey, runs: &mut Runs, count: usize) {
        if let Some(known) = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key) {
            let present = runs.0.len();
            runs.0.extend(known.0.iter().take(count).skip(present).cloned());
        }
    }

    pub fn store(&self, key: RunKey, runs: &Runs) {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Runs(known) = cache.entry(key).or_insert(Runs(Vec::new()));
        let present = known.len();
        known.extend(runs.0.iter().skip(present).cloned());
    }
}

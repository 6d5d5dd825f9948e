//! Keeps the runs of the baseline, which stay the same while a control is moved.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Diagnostic, Result};
use crate::study::runs::Runs;

/// Everything that can differ between two baselines of one scenario.
#[derive(PartialEq)]
pub(super) struct BaselineKey {
    pub policy: String,
    pub service: Option<String>,
    pub overrides: Vec<String>,
    pub seeds: Range<u64>,
    /// These have the fingerprint of each file that was read, so an edited trace is a new baseline.
    pub notes: Arc<[Diagnostic]>,
}

/// The runs of the last baseline.
#[derive(Default)]
pub(super) struct BaselineCache(Mutex<Option<(BaselineKey, Runs)>>);

impl BaselineCache {
    /// The lock is not held during `run`, so that a newer question need not wait for an older one.
    pub fn get_or_run(&self, key: BaselineKey, run: impl FnOnce() -> Result<Runs>) -> Result<Runs> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock().as_ref().filter(|(last, _)| *last == key).map(|(_, runs)| runs.clone());
        cached.map_or_else(|| run().inspect(|runs| *lock() = Some((key, runs.clone()))), Ok)
    }
}

//! A cache of results that take simulation runs to compute.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

/// Two threads may compute one value at the same time, so a value must depend on its key alone.
pub(super) struct Memo<K, V>(Mutex<BTreeMap<K, V>>);

impl<K: Ord, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get_or(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let Ok(value) = self.get_or_try(key, || Ok::<_, Infallible>(compute()));
        value
    }

    /// Like [`Self::get_or`], for a computation that can fail. An error is not cached.
    pub fn get_or_try<E>(&self, key: K, compute: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        // The lock is not held during the runs, since rayon may give a waiting thread another call of this function.
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(&key) {
            return Ok(known.clone());
        }
        let value = compute()?;
        Ok(lock().entry(key).or_insert(value).clone())
    }
}

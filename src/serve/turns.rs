//! Stops the work on a question that has taken too long, or that a newer one has replaced.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The latest turn of each browser tab that has a question open.
#[derive(Default)]
pub(super) struct Turns(Mutex<Vec<(u32, Arc<AtomicU64>)>>);

pub(super) struct Turn {
    number: u64,
    latest: Arc<AtomicU64>,
    deadline: Instant,
}

impl Turns {
    /// Begins a question's turn, which makes the tab's questions of earlier turns stale.
    pub fn begin(&self, tab: u32, number: u64) -> Turn {
        let mut tabs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tabs.retain(|(_, latest)| Arc::strong_count(latest) > 1);
        let known = tabs.iter().find(|(other, _)| *other == tab).map(|(_, latest)| Arc::clone(latest));
        let latest = known.unwrap_or_else(|| Arc::clone(&tabs.push_mut((tab, Arc::default())).1));
        latest.fetch_max(number, Ordering::Relaxed);
        Turn { number, latest, deadline: Instant::now() + TIME_LIMIT }
    }
}

impl Turn {
    pub fn is_stale(&self) -> bool {
        self.latest.load(Ordering::Relaxed) > self.number
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_stale() || Instant::now() > self.deadline {
            let cause = format!("this takes over {} seconds, which is too long for the page", TIME_LIMIT.as_secs());
            return Err(Error::new(cause).remedy("shorten `scenario.duration`, or use `scalesim run`"));
        }
        Ok(())
    }
}

//! A stream job's width, which follows the desired count one pause at a time.

use crate::scenario::state::State;
use crate::units::Time;

pub(super) struct Rescaler<'a> {
    state: &'a State,
    width: u32,
    /// The width that the job is moving to, and when it resumes.
    pause: Option<(u32, Time)>,
}

impl<'a> Rescaler<'a> {
    pub fn new(state: &'a State, width: u32) -> Self {
        Self { state, width, pause: None }
    }

    pub fn next_event(&self) -> Time {
        self.pause.map_or(Time::NEVER, |(_, until)| until)
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// The workers that are taking items.
    pub fn working(&self) -> u32 {
        if self.is_paused() { 0 } else { self.width }
    }

    /// The workers that hold state or are receiving it, and so cannot be removed.
    pub fn needs(&self) -> u32 {
        self.pause.map_or(self.width, |(to, _)| to.max(self.width))
    }

    /// Ends a pause that is due and starts one if the workers for it are ready. Says whether it did.
    pub fn follow(&mut self, now: Time, desired: u32, ready: u32) -> bool {
        if let Some((to, _)) = self.pause.take_if(|(_, until)| *until <= now) {
            self.width = to;
        }
        let starts = !self.is_paused() && desired != self.width && ready >= desired;
        if starts {
            self.pause = Some((desired, now + self.state.pause(self.width, desired)));
        }
        starts
    }
}

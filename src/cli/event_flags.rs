//! The flags that describe an expected event to `stress`.

use clap::Args;

use super::options::parse_timestamp;
use crate::error::{Error, Result};
use crate::input::doc::value::{parse_number, parse_span};
use crate::scenario::timing::Timing;
use crate::study::stress::event::{Event, EventLoad};
use crate::units::{Span, Time};

#[derive(Args)]
pub(super) struct EventFlags {
    /// Plan for an event that begins at this time since t = 0, or calendar time, and find no limits
    #[arg(long, value_name = "TIME", conflicts_with_all = ["axes", "vary", "budget"])]
    event: Option<String>,
    /// The load in the event: a factor on the scenario's, as in 3x, or the peak in requests per second [default: the
    /// scenario's own]
    #[arg(long, value_name = "LOAD", requires = "event", value_parser = parse_load)]
    event_load: Option<EventLoad>,
    /// How long the event lasts
    #[arg(long, value_name = "TIME", requires = "event", default_value = "1h", value_parser = parse_length)]
    event_lasts: Span,
}

fn parse_load(text: &str) -> Result<EventLoad, &'static str> {
    let number = |text: &str| parse_number(text).filter(|number| number.is_finite() && !text.contains('%'));
    let load = match text.trim().strip_suffix(['x', 'X', '×']) {
        Some(factor) => number(factor).map(EventLoad::Factor),
        None => number(text.trim().trim_end_matches("/s")).map(EventLoad::Peak),
    };
    load.ok_or("give a factor, such as 3x, or requests per second, such as 5000")
}

fn parse_length(text: &str) -> Result<Span, &'static str> {
    parse_span(text).filter(|&span| span >= Span::of_seconds(1)).ok_or("give a length of time, such as 90m")
}

impl EventFlags {
    /// The event, cut off at the end of the run.
    pub fn read(&self, timing: &Timing) -> Result<Option<Event>> {
        let Some(text) = &self.event else { return Ok(None) };
        let on_calendar = parse_timestamp(text).map(|at| timing.calendar.time(at));
        // `09:00` would be read as a length of time, and is more likely meant as a time of day.
        let since_start = parse_span(text).filter(|_| !text.contains(':')).map(|span| Time::ZERO + span);
        let [first, last] = [Time::ZERO, timing.end].map(|at| timing.calendar.timestamp(at));
        let remedy = format!("give a time from 1s to {}, or a calendar time between {first} and {last}", timing.end);
        match on_calendar.or(since_start) {
            Some(from) if Time::ZERO < from && from < timing.end => {
                Ok(Some(Event { during: from..(from + self.event_lasts).min(timing.end), load: self.event_load }))
            }
            Some(_) => Err(Error::new(format!("the event at {text} is not within the scenario")).remedy(remedy)),
            None => Err(Error::new(format!("`--event {text}` is not a time")).remedy(remedy)),
        }
    }
}

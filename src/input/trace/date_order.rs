//! Decides whether a file's dates have the day or the month first.

use std::ops::Range;

use super::layout::Layout;
use super::micros::Micros;
use super::options::Options;
use crate::error::Result;
use crate::input::doc::dates::DateOrder;

const AMBIGUOUS: &str = "its dates could be day first or month first. The load is the same, and month first was taken \
    for the calendar; set `date_order` to choose";

/// Reads a file in the order that the user gave, or else in both. The wrong order fails, or jumps a month at each
/// midnight, so the reading with the shorter `extent` is taken.
///
/// If both are as long, the month-first reading is taken, with a warning if the other starts on another day.
pub(super) fn read_in_likelier_order<T>(
    layout: &Layout,
    options: &Options,
    read: impl Fn(DateOrder) -> Result<T>,
    extent: impl Fn(&T) -> Range<Micros>,
) -> Result<(T, Option<&'static str>)> {
    if options.date_order.is_some() || !layout.order_matters {
        return Ok((read(options.date_order.unwrap_or(DateOrder::DayFirst))?, None));
    }
    let length = |reading: &T| extent(reading).end - extent(reading).start;
    match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
        (Ok(day), Ok(month)) if length(&day) == length(&month) => {
            let warning = (extent(&day) != extent(&month)).then_some(AMBIGUOUS);
            Ok((month, warning))
        }
        (Ok(day), Ok(month)) => Ok((if length(&day) < length(&month) { day } else { month }, None)),
        (Ok(reading), Err(_)) | (Err(_), Ok(reading)) => Ok((reading, None)),
        (Err(day), Err(month)) => Err(if layout.day_first_fits { day } else { month }),
    }
}

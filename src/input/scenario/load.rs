//! Reads a scenario's `[[load]]` tables, whose rates add up to its traffic.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{Error, Result, SourceSpan};
use crate::input::doc::notes::Diagnostics;
use crate::input::doc::table::Table;
use crate::input::doc::value::{MAX_RATE, Value};
use crate::input::trace::{Trace, Traces};
use crate::scenario::load::{Bursts, Daily, LoadComponent, Noise, Shape, Sine, Square};
use crate::scenario::points::{Interpolation, Points};
use crate::scenario::timing::Calendar;
use crate::setup::limits::check_tick_limit;
use crate::units::{Span, Time};

/// The components of a service's load, and the traces that they replay.
pub(super) struct Load {
    pub components: Vec<LoadComponent>,
    pub traces: Vec<Arc<Trace>>,
    /// Where each component is written, and whether it has an `at`.
    written: Vec<(SourceSpan, bool)>,
}

/// Gives the run's calendar. That may depend on a trace, so it is worked out only for a load that has a calendar time.
pub(super) type LazyCalendar<'a> = &'a dyn Fn() -> Result<Calendar>;

type ShapeReader = fn(&Table<'_>, LazyCalendar<'_>) -> Result<Shape>;

/// The reader of each shape. `trace` has none, because it also needs the scenario's folder and the trace cache.
const SHAPES: [(&str, Option<ShapeReader>); 9] = [
    ("constant", Some(constant)),
    ("steps", Some(steps)),
    ("ramp", Some(ramp)),
    ("sine", Some(sine)),
    ("daily", Some(daily)),
    ("square", Some(square)),
    ("spike", Some(spike)),
    ("bursts", Some(bursts)),
    ("trace", None),
];

pub(super) fn read(file: &Table<'_>, folder: &Path, trace_cache: &Traces, calendar: LazyCalendar<'_>) -> Result<Load> {
    let mut traces = Vec::new();
    let components =
        file.each(("load", "The traffic, in requests per second. Several parts add up."), |component| {
            let reader =
                component.required(("shape", "How the rate changes over time."), "\"constant\"")?.choice(&SHAPES)?;
            let think = component.optional(
                ("think", "With this the values count users, who wait for their answer and then for this mean time."),
                |value| value.span_at_least(Span::of_millis(1)),
            )?;
            let (shape, log) = match reader {
                None if think.is_some()
                    && component.get("values").is_none_or(|it| it.as_text() != Some("per-second")) =>
                {
                    return Err(component
                        .error(
                            "think",
                            "makes the trace's values numbers of users, which must not be divided by its step",
                        )
                        .remedy("add `values = \"per-second\"`, which takes them as they are"));
                }
                Some(read) => (read(component, calendar)?, None),
                None => {
                    let trace = traces.push_mut(trace_cache.read(component, folder)?);
                    (Shape::Points(Arc::clone(&trace.rates)), trace.log.clone())
                }
            };
            Ok(LoadComponent {
                shape,
                log: log.filter(|_| think.is_none()),
                think,
                noise: component.optional(("noise", "A random factor on the rate, with a mean of 1."), |value| {
                    value.table(noise)
                })?,
            })
        })?;
    let describe = |part: Value<'_>| (part.node.place.clone(), part.node.get("at").is_some());
    let written = file.get("load").iter().flat_map(Value::items).map(describe).collect();
    Ok(Load { components, traces, written })
}

/// The error for a service that has neither load nor a caller.
pub(super) fn missing(table: &Table<'_>) -> Error {
    table.missing("load", "add a `[[load]]` table, such as `shape = \"constant\"` with `rate = 470`")
}

/// The calendar time at which the first trace with dates begins.
pub(super) fn start_of_traces(file: &Table<'_>, folder: &Path, trace_cache: &Traces) -> Result<Option<Timestamp>> {
    // The traces' notes are kept when the load itself is read.
    let notes = Diagnostics::default();
    let named = file.get("service").map_or(&[][..], |services| services.node.entries());
    let loads = named.iter().filter_map(|service| Some(Value::root(service.value.get("load")?, &notes)));
    let parts = Vec::from_iter(file.get("load").into_iter().chain(loads).flat_map(|load| load.items()));
    let read = |part: &Value<'_>| {
        Value::root(part.node, &notes).table(|table| {
            table.allow(&["shape", "noise", "think"]);
            trace_cache.read(table, folder)
        })
    };
    let is_trace = |part: &&Value<'_>| {
        part.node.get("shape").is_some_and(|shape| Value::root(shape, &notes).choice(&[("trace", ())]).is_ok())
    };
    let traces = parts.iter().filter(is_trace).map(read);
    Ok(traces.collect::<Result<Vec<_>>>()?.into_iter().find_map(|trace| trace.start))
}

/// Reads a time since t = 0, or a calendar time that is not before it.
pub(super) fn time_in_run(value: &Value<'_>, calendar: LazyCalendar<'_>) -> Result<Time> {
    let Ok(at) = value.timestamp(&TimeZone::UTC) else { return value.time() };
    match calendar()? {
        calendar if at >= calendar.start => Ok(calendar.time(at)),
        calendar => Err(value
            .error(format!("is before the run starts, at {}", calendar.start))
            .remedy("give a later time, or the scenario's `start`")),
    }
}

impl Load {
    /// The coarsest resolution among the traces. `None` if the load has no trace.
    pub fn longest_step(&self) -> Option<Span> {
        self.traces.iter().map(|trace| trace.step).max()
    }

    /// Fails if a component changes so often that a run of `duration` would take too many steps, and warns of one
    /// that begins too late.
    pub fn check_against(&self, file: &Table<'_>, duration: Span) -> Result<()> {
        for (component, (place, has_start)) in self.components.iter().zip(&self.written) {
            let period = match &component.shape {
                Shape::Sine(sine) => sine.period / 48,
                Shape::Square(square) => square.period / 2,
                Shape::Bursts(bursts) => bursts.every / 2,
                Shape::Points(_) | Shape::Daily(_) => duration,
            };
            if let Shape::Points(points) = &component.shape
                && *has_start
                && points.points[0].0.since_start() >= duration
            {
                file.notes.warn(format!("a load begins at {}, when the run of {duration} is over", points.points[0].0));
            }
            let period = component.noise.map_or(period, |noise| period.min(noise.time / 4));
            check_tick_limit(duration, period).map_err(|error| error.or_at(place))?;
        }
        Ok(())
    }
}

fn rate(component: &Table<'_>, key: (&'static str, &'static str)) -> Result<f64> {
    component.required(key, "470")?.number_in(0.0..=MAX_RATE)
}

fn low_and_high(component: &Table<'_>) -> Result<(f64, f64)> {
    let low = rate(component, ("low", "For `sine`, `daily` and `square`: the lowest rate, per second."))?;
    let high = rate(component, ("high", "For `sine`, `daily` and `square`: the highest rate, per second."))?;
    if high < low {
        return Err(component.error("high", "is below `low`").remedy("raise `high` or lower `low`"));
    }
    Ok((low, high))
}

fn from_points(points: Vec<(Time, f64)>, between: Interpolation) -> Shape {
    Shape::Points(Arc::new(Points { points, between }))
}

fn constant(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    Ok(Shape::Points(Arc::new(Points::constant(rate(component, ("rate", "For `constant`: requests per second."))?))))
}

fn steps(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    let written = component.required(
        ("points", "For `steps`: times with rates, as [[\"0s\", 110], [\"2m\", 430]]."),
        r#"[["0s", 110], ["2m", 430]]"#,
    )?;
    let mut points = written.points(|rate| rate.number_in(0.0..=MAX_RATE))?;
    if points[0].0 > Time::ZERO {
        points.splice(0..0, [(Time::ZERO, 0.0), (points[0].0, 0.0)]);
    }
    Ok(from_points(
        points,
        component.with_default(
            ("between", "For `steps`: whether the rate holds, as by default, or moves in a line between points."),
            "hold",
            |value| value.choice(&Interpolation::NAMED),
        )?,
    ))
}

fn ramp(component: &Table<'_>, calendar: LazyCalendar<'_>) -> Result<Shape> {
    let from = rate(component, ("from", "For `ramp`: the first rate."))?;
    let to = rate(component, ("to", "For `ramp`: the last rate."))?;
    let at = component.with_default(
        ("at", "For `ramp`: when it begins, as a time since t = 0 or a calendar time."),
        "0s",
        |value| time_in_run(value, calendar),
    )?;
    let over = component.required(("over", "For `ramp`: how long it takes."), "\"30m\"")?.span()?;
    Ok(from_points(vec![(at, from), (at + over, to)], Interpolation::Linear))
}

fn spike(component: &Table<'_>, calendar: LazyCalendar<'_>) -> Result<Shape> {
    let rate = rate(component, ("rate", "For `spike`: the rate at its top."))?;
    let at = time_in_run(
        &component
            .required(("at", "For `spike`: when it begins, as a time since t = 0 or a calendar time."), "\"30m\"")?,
        calendar,
    )?;
    let rise_end = at
        + component
            .with_default(("rise", "For `spike`: how long it takes to reach its top."), "0s", |value| value.span())?;
    let fall_start =
        rise_end + component.required(("lasts", "For `spike`: how long it stays at its top."), "\"5m\"")?.span()?;
    let fall_end = fall_start
        + component
            .with_default(("fall", "For `spike`: how long it takes to fall back."), "0s", |value| value.span())?;
    Ok(from_points(vec![(at, 0.0), (rise_end, rate), (fall_start, rate), (fall_end, 0.0)], Interpolation::Linear))
}

fn sine(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    let (low, high) = low_and_high(component)?;
    let period =
        component.required(("period", "For `sine`: the time from one peak to the next."), "\"1h\"")?.period()?;
    Ok(Shape::Sine(Sine {
        low,
        high,
        period,
        peak: component.with_default(
            ("peak", "For `sine`: the time of a peak since t = 0, by default half a period."),
            period / 2,
            |value| value.time(),
        )?,
    }))
}

fn daily(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    let (low, high) = low_and_high(component)?;
    let weekly = component.with_default(
        ("weekly", "For `daily`: seven factors on the rate, Monday first."),
        "[1, 1, 1, 1, 1, 1, 1]",
        |list| {
            let factors = list.each(|factor| factor.number_in(0.0..=1000.0))?;
            factors.try_into().map_err(|_| list.expected("seven factors, Monday first", "[1, 1, 1, 1, 1, 0.6, 0.5]"))
        },
    )?;
    let peak = component.with_default(
        ("peak", "For `daily`: the time of day of the peak, by default 14:00."),
        "\"14:00\"",
        |value| value.time_of_day(),
    )?;
    Ok(Shape::Daily(Daily {
        low,
        high,
        peak,
        weekly,
        time_zone: component.with_default(
            ("time_zone", "For `daily`: the zone of its days, by default UTC."),
            "UTC",
            |v| v.time_zone(),
        )?,
    }))
}

fn square(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    let (low, high) = low_and_high(component)?;
    let period = component
        .required(("period", "For `square`: the length of one high and one low phase together."), "\"10m\"")?
        .period()?;
    let high_for = component.with_default(
        ("high_for", "For `square`: the length of the high phase. The default is half a period."),
        period / 2,
        |value| value.positive_span(),
    )?;
    if high_for >= period {
        return Err(component
            .error("high_for", "must be shorter than `period`")
            .remedy("lower `high_for` or raise `period`, which covers both the high and the low phase"));
    }
    Ok(Shape::Square(Square { low, high, period, high_for, origin: Time::ZERO }))
}

fn bursts(component: &Table<'_>, _: LazyCalendar<'_>) -> Result<Shape> {
    const MAX_OVERLAPPING: i64 = 10_000;
    let every = component.required(("every", "For `bursts`: the mean time between bursts."), "\"10m\"")?.period()?;
    let lasts = component.required(("lasts", "For `bursts`: the length of a burst."), "\"1m\"")?.positive_span()?;
    if lasts / MAX_OVERLAPPING > every {
        let cause = format!("makes over {MAX_OVERLAPPING} bursts overlap");
        return Err(component.error("lasts", cause).remedy("use `shape = \"constant\"` with `noise` instead"));
    }
    Ok(Shape::Bursts(Bursts { rate: rate(component, ("rate", "For `bursts`: the rate of one burst."))?, every, lasts }))
}

fn noise(table: &Table<'_>) -> Result<Noise> {
    Ok(Noise {
        sd: table.required(("sd", "The standard deviation of the factor."), "0.1")?.number_in(0.0..=3.0)?,
        time: table.with_default(
            ("time", "The correlation time: about how long the factor stays high or low."),
            "1m",
            |v| v.period(),
        )?,
    })
}

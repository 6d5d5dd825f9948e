//! Reads a trace from the JSON with which a monitoring system answered a query.

mod azure;
mod cloudwatch;
mod contents;
mod datadog;
pub(in crate::input) mod prometheus;
mod statistics;

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use serde_json::from_reader;

use super::clock::TimeFormat;
use super::micros::Micros;
use super::number::{Decimal, ParsedNumber};
use super::options::{MAX_VALUES, NO_ROW, Options, too_many_values};
use super::samples::{Sample, Samples};
use crate::error::{Error, Result, listed, suggest};
use contents::{Contents, Series};

const MAX_BYTES: u64 = 100 << 20;

#[derive(Clone, Copy)]
pub(super) enum Source {
    Prometheus,
    /// The array in Prometheus's `data.result`.
    PrometheusResult,
    CloudWatch,
    Datadog,
    Azure,
}

impl Source {
    /// The source of the answer that a file starts with, if it is one.
    pub fn of(head: &str) -> Option<Self> {
        let has = |keys: &[&str]| keys.iter().any(|key| head.contains(&format!("\"{key}\"")));
        match head.trim_start().chars().next()? {
            '{' if has(&["resultType", "errorType"]) => Some(Self::Prometheus),
            '{' if has(&["Datapoints", "MetricDataResults"]) => Some(Self::CloudWatch),
            '{' if has(&["pointlist", "res_type", "timeseries_response", "group_tags"]) => Some(Self::Datadog),
            '{' if has(&["timeseries"]) && has(&["timespan", "timeStamp"]) => Some(Self::Azure),
            '{' if has(&["result"]) && has(&["metric"]) && has(&["values"]) => Some(Self::Prometheus),
            '[' if has(&["metric"]) && has(&["values", "value"]) => Some(Self::PrometheusResult),
            _ => None,
        }
    }

    fn parse(self, text: impl Read, options: &Options) -> serde_json::Result<Contents> {
        Ok(match self {
            Self::Prometheus => from_reader::<_, prometheus::Answer>(text)?.into_contents(),
            Self::PrometheusResult => prometheus::Answer::of_result(from_reader(text)?).into_contents(),
            Self::CloudWatch => from_reader::<_, cloudwatch::Answer>(text)?.into_contents(options),
            Self::Datadog => from_reader::<_, datadog::Answer>(text)?.into_contents(),
            Self::Azure => from_reader::<_, azure::Answer>(text)?.into_contents(options),
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Prometheus | Self::PrometheusResult => "`query_range`",
            Self::CloudWatch => "CloudWatch",
            Self::Datadog => "Datadog",
            Self::Azure => "Azure Monitor",
        }
    }
}

/// Reads the selected series of a saved answer.
pub(super) fn samples(source: Source, options: &Options) -> Result<Samples> {
    let mut text = BufReader::new(options.open()?.take(MAX_BYTES));
    let file_error = |cause: String, remedy: &str| Error::new(format!("{} {cause}", options.name())).remedy(remedy);
    let contents = source.parse(&mut text, options).map_err(|error| match text.get_ref().limit() {
        0 => file_error(format!("is over the limit of {} MiB for JSON", MAX_BYTES >> 20), "ask for a longer step"),
        _ => file_error(
            format!("is not an answer of {}: {error}", source.name()),
            "save one complete answer in the file",
        ),
    })?;
    let Contents { mut series, error, warnings, is_instant, omits_zeros, hides_query } = contents;
    if let Some(error) = error {
        return Err(file_error(
            format!("holds an error, and no data: {error}"),
            "correct the query, and save its answer",
        ));
    } else if is_instant {
        return Err(file_error("holds the values of one instant".into(), "ask `/api/v1/query_range`"));
    }
    series.retain(|series| !series.points.is_empty());
    let chosen = select_series(series, options)?;
    if chosen.iter().map(|series| series.points.len()).sum::<usize>() > MAX_VALUES {
        return Err(too_many_values(options));
    }
    let hint = chosen[0].hint.filter(|_| chosen.iter().all(|series| series.hint == chosen[0].hint));
    Ok(Samples {
        columns: chosen.into_iter().map(|series| into_column(series, options)).collect::<Result<_>>()?,
        labels: vec![String::new()],
        time_format: Some(TimeFormat::Dates),
        has_headings: true,
        assumed_utc: false,
        unit: None,
        hint,
        default_decimal: Some(Decimal::Point),
        warnings,
        omits_zeros,
        hides_query,
        thinned: None,
    })
}

/// The series that `column` or `series` names. With neither, all the series, provided that they are parts of one total.
fn select_series(mut all: Vec<Series>, options: &Options) -> Result<Vec<Series>> {
    let wanted: Vec<_> = options.columns.iter().chain(&options.series).collect();
    let has_name =
        |series: &Series, name: &str| name == "*" || series.names.iter().any(|it| it.eq_ignore_ascii_case(name));
    let names: Vec<_> = all.iter().map(|series| series.names[0].as_str()).collect();
    if all.is_empty() {
        let cause = format!("{} has no values: the query matched nothing", options.name());
        return Err(Error::new(cause).remedy("check its labels and its range of time"));
    } else if let Some(name) = wanted.iter().find(|name| !all.iter().any(|series| has_name(series, name))) {
        return Err(Error::new(format!("{} has no series `{name}`", options.name())).remedy(suggest(name, &names)));
    } else if wanted.is_empty()
        && !options.reads_all_columns
        && BTreeSet::from_iter(all.iter().map(|series| &series.group)).len() > 1
    {
        let cause = format!("{} has series that may measure different things: {}", options.name(), listed(&names));
        return Err(Error::new(cause).remedy("name one with `column`, or add them up with `column = \"*\"`"));
    }
    all.retain(|series| wanted.is_empty() || wanted.iter().any(|name| has_name(series, name)));
    Ok(all)
}

/// Checks a series' points, and converts it to a named column of samples.
fn into_column(Series { mut names, points, .. }: Series, options: &Options) -> Result<(String, Vec<Sample>)> {
    if let Some((at, value)) = points.iter().find(|(at, value)| *value < 0.0 || value.is_infinite() || at.abs() > 1e11)
    {
        let cause = format!("`{}` has the value {value} at the time {at}", names[0]);
        return Err(options
            .error_at(NO_ROW, cause)
            .remedy("export values that are finite and not negative, with times in seconds"));
    }
    let sample = |(at, value): (f64, f64)| Sample {
        at: (at * 1e3).round() as Micros * 1000,
        number: ParsedNumber::exactly(value),
        offset: NO_ROW,
        series: 0,
        rows: 1,
    };
    Ok((names.swap_remove(0), points.into_iter().map(sample).collect()))
}

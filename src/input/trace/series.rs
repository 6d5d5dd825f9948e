//! Turns a file's samples into a trace, and checks the names of its series for signs of a mistake.

use std::collections::BTreeSet;

use super::clock::TimeFormat;
use super::heading::{increase_range, is_not_traffic, names_a_total, total_among_parts};
use super::micros::{Micros, span};
use super::options::{Gaps, Options};
use super::parsed::ParsedTrace;
use super::rates::RateBuilder;
use super::samples::{Sample, Samples};
use super::step_function::StepFunction;
use super::value_kind::ValueKind;
use super::window;
use crate::error::{Error, Result, listed};
use crate::units::Span;

impl Samples {
    pub fn into_parsed(mut self, options: &Options) -> Result<ParsedTrace> {
        let (decimal, values) = (self.infer_decimal(options)?, self.value_kind(options)?);
        self.rebuild_rounded_times(options)?;
        let columns = Vec::from_iter(self.columns.iter().map(|(name, _)| name.clone()));
        let mut all = Vec::new();
        for (_, samples) in std::mem::take(&mut self.columns) {
            all.extend(self.split_series(samples, options)?);
        }
        let (stacked, merged) = (self.series_labels(&all), self.merge(&mut all, options));
        let spacing = merged.map_or_else(|| self.infer_step(&mut all, options), |it| Ok(it.spacing))?;
        let step = options.step.unwrap_or(spacing);
        self.check_names(&columns, &stacked, values, spacing, options)?;
        let extent = self.thinned.map(|_| self.note_extent(all.iter().flatten().map(|sample| sample.at)));
        let extent = extent.map(|rows| rows.start..rows.end + spacing);
        let sums = merged.filter(|_| values != ValueKind::Counter);
        let mut builder = RateBuilder::new(options, sums.map_or(values, |_| ValueKind::PerSecond), decimal, step);
        let mut parts = Vec::new();
        for mut series in all {
            let (end, missing) = sums.and_then(|it| it.to_rates(&mut series, values, options)).unzip();
            builder.missing += missing.unwrap_or(0);
            let rates = builder.step_function(series)?;
            parts.extend(rates.map(|rates| StepFunction { end: end.unwrap_or(rates.end), ..rates }));
        }
        if options.gaps == Gaps::Refuse && builder.missing > 0 {
            let cause = format!("{} lacks {} of its rows", options.name(), builder.missing);
            return Err(Error::new(cause).remedy("fill the gaps, or change `gaps`"));
        }
        let step_function = StepFunction::sum(parts).ok_or_else(|| {
            Error::new(format!("{} has too few values to give a rate", options.name())).remedy("check `column`")
        })?;
        if self.assumed_utc && builder.longest_gap == 3_600_000_000 {
            self.warnings.push("just one hour is missing; if the clocks went forward, name the `time_zone`".into());
        } else if self.omits_zeros && builder.missing > 0 && options.gaps == Gaps::Interpolate {
            self.warnings
                .push("a load balancer publishes nothing while it is idle; if so, write `gaps = \"zero\"`".into());
        } else if builder.missing * 10 > step_function.steps.len() as u64 {
            let outcome = options.gaps.outcome();
            self.warnings.push(format!("over a tenth of it is missing ({outcome}); check `step` and `gaps`"));
        }
        self.warnings.extend(window::advice(&step_function, step, values, self.hides_query, options));
        let dated = self.time_format.is_some_and(TimeFormat::is_dated);
        Ok(ParsedTrace {
            step_function,
            step,
            values,
            dated,
            extent,
            source: describe_source(&columns, &stacked, builder.resets)
                + &merged.map_or(String::new(), |_| format!(", merged from rows of {}", span(spacing))),
            missing: builder.missing,
            warnings: self.warnings,
            log_format: None,
        })
    }

    /// The distinct labels of the series in `all`. A series whose rows have differing labels has none.
    fn series_labels(&self, all: &[Vec<Sample>]) -> Vec<String> {
        let labelled = all.iter().filter(|series| series.iter().all(|sample| sample.series == series[0].series));
        let series = BTreeSet::from_iter(labelled.map(|series| series[0].series));
        series.into_iter().map(|series| self.labels[series as usize].clone()).collect()
    }

    /// Checks the names of columns and series for signs of a mistake: a total added to its parts, an `increase` over
    /// the wrong range, or a metric that is not traffic.
    fn check_names(
        &mut self,
        columns: &[String],
        stacked: &[String],
        values: ValueKind,
        step: Micros,
        options: &Options,
    ) -> Result<()> {
        for (names, key, chosen) in [(columns, "column", &options.columns), (stacked, "series", &options.series)] {
            if let Some(total) = total_among_parts(names).filter(|_| chosen.len() < 2) {
                let cause = format!(
                    "`{total}` in {} looks like the sum of the others, and would count them twice",
                    options.name()
                );
                return Err(Error::new(cause)
                    .remedy(format!("name it alone with `{key}`, or list in `{key}` only the parts to add up")));
            }
        }
        let mut names = columns.iter().chain(stacked);
        let assumed_range = match values {
            ValueKind::PerSecond => Span::of_seconds(1),
            ValueKind::PerMinute => Span::of_seconds(60),
            _ => span(options.window.unwrap_or(step)),
        };
        if let Some(range) = names.clone().filter_map(|name| increase_range(name)).find(|&it| it != assumed_range) {
            let cause = format!("counts {range}, and is read as a count of {assumed_range}");
            let scale = assumed_range.seconds() / range.seconds();
            if options.scale == 1.0 {
                let remedy = match values {
                    ValueKind::PerBucket => format!("add `window = \"{range}\"`, or export `rate(...)`"),
                    _ => format!("add `scale = {scale}`, or export `rate(...)`"),
                };
                return Err(Error::new(format!("each value of {} {cause}", options.name())).remedy(remedy));
            } else if (options.scale / scale - 1.0).abs() > 0.01 {
                self.warnings.push(format!("each value {cause}, so `scale` must hold a factor of {scale} for that"));
            }
        }
        if let Some(name) = names.find(|name| is_not_traffic(name)) {
            self.warnings.push(format!("`{name}` does not sound like a number of requests, and is taken as one"));
        }
        Ok(())
    }

    /// The value kind, from the `values` option, or else the cells' unit, or else the headings.
    fn value_kind(&mut self, options: &Options) -> Result<ValueKind> {
        match (options.values, self.unit, self.hint) {
            (Some(given), Some(unit), _) if given != unit => {
                let cause = format!("the cells of {} say that they are {}", options.name(), unit.name());
                Err(Error::new(cause).remedy("remove `values`"))
            }
            (Some(given), None, Some(hint)) if given != hint => {
                let (given_name, hint) = (given.name(), hint.name());
                self.warnings.push(format!("it was read as {given_name}, but its heading suggests {hint}"));
                Ok(given)
            }
            (given, unit, hint) => given.or(unit).or(hint).ok_or_else(|| {
                Error::new(format!("nothing in {} says what its values are", options.name())).remedy(
                    "add `values`: \"per-second\", \"per-minute\", \"per-bucket\" for a count in each step, \
                     \"counter\" for a running total, or \"one-per-row\" for a request log",
                )
            }),
        }
    }
}

/// Describes, for the user, the columns and series that were read.
fn describe_source(columns: &[String], stacked: &[String], resets: usize) -> String {
    let some_of = |names: &[String]| match names.len() {
        ..=4 => listed(names),
        count => format!("{} and {} more", listed(&names[..2]), count - 2),
    };
    format!(
        "{} {}{}{}",
        if columns.len() > 1 { "the sum of columns" } else { "column" },
        some_of(columns),
        match stacked {
            [only] if names_a_total(only) => format!(" of the series `{only}`"),
            [] | [_] => String::new(),
            _ => format!(" summed over {}", some_of(stacked)),
        },
        if resets > 0 { format!(" with resets ({resets})") } else { String::new() }
    )
}

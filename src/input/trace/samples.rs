//! The values of a file, and what only the whole file shows: its decimal mark, its series and its step.

use std::collections::HashMap;

use super::clock::{TimeFormat, assumed_seconds_warning, clock_change_error, is_clock_change};
use super::micros::{Micros, span};
use super::number::{Decimal, ParsedNumber};
use super::options::Options;
use super::value_kind::ValueKind;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub at: Micros,
    pub number: ParsedNumber,
    /// The byte offset of the sample's row in the file, or [`NO_ROW`](super::options::NO_ROW).
    pub offset: u64,
    /// An index into the file's labels.
    pub series: u32,
    /// How many rows have been added up in `number`.
    pub rows: u32,
}

/// The values of a file in file order, with the clues to how they should be read.
pub(super) struct Samples {
    /// Each value column's name and samples.
    pub columns: Vec<(String, Vec<Sample>)>,
    /// The names of stacked series, indexed by [`Sample::series`].
    pub labels: Vec<String>,
    /// `None` if the file has no times, in which case rows are numbered one second apart.
    pub time_format: Option<TimeFormat>,
    pub has_headings: bool,
    /// Whether any time had no zone, and was assumed to be UTC.
    pub assumed_utc: bool,
    /// The value kind that the cells state, as in `5 req/s`.
    pub unit: Option<ValueKind>,
    /// The value kind that the headings or the names of series suggest.
    pub hint: Option<ValueKind>,
    /// The decimal mark to assume if the numbers fit both.
    pub default_decimal: Option<Decimal>,
    pub warnings: Vec<String>,
    /// Whether the source, like CloudWatch, writes nothing for a step that had no requests.
    pub omits_zeros: bool,
    /// Whether the values answer a PromQL query that the file does not show.
    pub hides_query: bool,
    pub thinned: Option<Thinned>,
}

/// What is known of a file some of whose rows have been dropped or merged.
#[derive(Clone, Copy)]
pub(super) struct Thinned {
    /// The times of the first and the last row of the whole file.
    pub first: Micros,
    pub last: Micros,
    /// The time between the rows, if they were merged.
    pub spacing: Option<Micros>,
}

impl Samples {
    fn known_samples(&self) -> impl Iterator<Item = &Sample> {
        self.columns.iter().flat_map(|(_, samples)| samples).filter(|sample| sample.number.is_known())
    }

    /// Infers one decimal mark for the whole file.
    pub fn infer_decimal(&self, options: &Options) -> Result<Decimal> {
        let first_invalid =
            |decimal| self.known_samples().find(|sample| !sample.number.with_decimal(decimal).is_finite());
        let remedy = "add `decimal = \"point\"` or `decimal = \"comma\"`";
        if let Some(decimal) = options.decimal {
            let error = |sample: &Sample| options.error_at(sample.offset, "this number does not fit `decimal`");
            return first_invalid(decimal)
                .map_or(Ok(decimal), |sample| Err(error(sample).remedy("correct the number, or change `decimal`")));
        }
        match (first_invalid(Decimal::Point), first_invalid(Decimal::Comma)) {
            (None, Some(_)) => return Ok(Decimal::Point),
            (Some(_), None) => return Ok(Decimal::Comma),
            (Some(one), Some(other)) => {
                let cause = "this number has another decimal mark than those before it";
                return Err(options.error_at(one.offset.max(other.offset), cause).remedy("use one mark throughout"));
            }
            (None, None) => {}
        }
        let differs =
            |sample: &&Sample| sample.number.with_decimal(Decimal::Point) != sample.number.with_decimal(Decimal::Comma);
        let Some(ambiguous) = self.known_samples().find(differs) else { return Ok(Decimal::Point) };
        let is_dotted = ambiguous.number.with_decimal(Decimal::Point) < ambiguous.number.with_decimal(Decimal::Comma);
        // Beside `995`, `1,003` is a thousand and three: the wrong mark makes the load jump a thousandfold.
        let jumps = |decimal| {
            let values =
                || self.known_samples().map(|sample| sample.number.with_decimal(decimal)).filter(|&value| value > 0.0);
            values().zip(values().skip(1)).filter(|(a, b)| a.max(*b) > 100.0 * a.min(*b)).count()
        };
        match (self.default_decimal, jumps(Decimal::Point), jumps(Decimal::Comma)) {
            (Some(default), _, _) if is_dotted => Ok(default),
            (_, 0, 1..) => Ok(Decimal::Point),
            (_, 1.., 0) => Ok(Decimal::Comma),
            (Some(default), _, _) => Ok(default),
            (None, _, _) => {
                let [one, other] =
                    [Decimal::Point, Decimal::Comma].map(|decimal| ambiguous.number.with_decimal(decimal));
                Err(options.error_at(ambiguous.offset, format!("this number could be {one} or {other}")).remedy(remedy))
            }
        }
    }

    /// Renumbers the rows if they all have the same time. A spreadsheet that saves 1729987200000 as 1.72999E+12 leaves
    /// nothing of the times but their order.
    pub fn rebuild_rounded_times(&mut self, options: &Options) -> Result<()> {
        let first = &self.columns[0].1;
        if first.len() < 2 || self.labels.len() > 1 || first.iter().any(|sample| sample.at != first[0].at) {
            return Ok(());
        }
        if options.step.is_none() {
            return Err(options.error_at(first[1].offset, "every row has the same time").remedy(
                "a spreadsheet may have rounded them; export again, or give the time between rows: `step = \"1m\"`",
            ));
        }
        for (_, samples) in &mut self.columns {
            (0..).zip(samples).for_each(|(row, sample)| sample.at = row * 1_000_000);
        }
        self.time_format = None;
        Ok(())
    }

    /// Splits one column into series, each in order of time. Labels may be free text, so they split the column only if
    /// times repeat or the labels interleave.
    pub fn split_series(&self, mut samples: Vec<Sample>, options: &Options) -> Result<Vec<Vec<Sample>>> {
        let first_duplicate =
            |samples: &[Sample]| samples.windows(2).find(|pair| pair[0].at == pair[1].at).map(|pair| pair[1]);
        let mut backward_steps =
            samples.windows(2).filter(|pair| pair[0].series == pair[1].series && pair[1].at < pair[0].at);
        if let (Some(pair), None) = (backward_steps.next(), backward_steps.next())
            && self.assumed_utc
            && samples.len() > 2
            && is_clock_change(pair[0].at - pair[1].at)
        {
            return Err(clock_change_error(options, pair[1].offset));
        }
        samples.sort_unstable_by_key(|sample| (sample.at, sample.offset));
        if first_duplicate(&samples).is_none() && (self.labels.len() < 2 || !series_interleave(&samples)) {
            return Ok(Vec::from_iter((!samples.is_empty()).then_some(samples)));
        }
        samples.sort_by_key(|sample| sample.series);
        let series = samples.chunk_by(|a, b| a.series == b.series);
        let Some(second) = series.clone().find_map(first_duplicate) else {
            return Ok(series.map(<[_]>::to_vec).collect());
        };
        let clocks = "if the clocks went back, name the zone, such as `time_zone = \"Europe/Berlin\"`; ";
        Err(options.error_at(second.offset, "this row's time appears twice").remedy(format!(
            "{}if each row is one request, use `values = \"one-per-row\"`; else remove one of the two",
            if self.assumed_utc { clocks } else { "" }
        )))
    }

    /// The time that each value covers: `step`, or else the median spacing. Times with no known unit are rescaled to
    /// `step`.
    pub fn infer_step(&mut self, all: &mut [Vec<Sample>], options: &Options) -> Result<Micros> {
        let median = median_spacing(all);
        let fail = |cause: &str, remedy: &str| Err(Error::new(format!("{} {cause}", options.name())).remedy(remedy));
        match (self.time_format, median, options.step) {
            (None, _, None) => {
                fail("has no column of times", "give the time between rows, `step = \"1m\"`, or `time_column`")
            }
            (_, None, None) => fail("has only one time", "give the time that it stands for: `step = \"1m\"`"),
            (_, None, Some(step)) => Ok(step),
            (None | Some(TimeFormat::Elapsed(None)), Some(median), Some(step)) => {
                let factor = step as f64 / median as f64;
                all.iter_mut()
                    .flatten()
                    .for_each(|sample| sample.at = (sample.at as f64 * factor).round().clamp(-1e18, 1e18) as Micros);
                Ok(step)
            }
            (Some(TimeFormat::Elapsed(None)), Some(median), None)
                if median < 1_000_000 || (median == 1_000_000 && !self.has_headings) =>
            {
                fail(
                    "gives no unit for its times",
                    "give the time between rows, such as `step = \"1h\"`, or `time_unit`",
                )
            }
            (Some(TimeFormat::Elapsed(None)), Some(median), None) => {
                self.warnings.push(assumed_seconds_warning(all[0][0].at, options)?);
                Ok(median)
            }
            (_, Some(median), Some(step)) if step > median + median / 2 => fail(
                &format!("has a row every {}, which is less than `step`", span(median)),
                "remove `step`, or export a longer one",
            ),
            (_, Some(median), step) => Ok(step.unwrap_or(median)),
        }
    }
}

/// The median time between two rows of a series. `None` if no series has two.
pub(super) fn median_spacing(all: &[Vec<Sample>]) -> Option<Micros> {
    let mut spacings = Vec::from_iter(all.iter().flat_map(|series| series.windows(2).map(|two| two[1].at - two[0].at)));
    let middle = spacings.len().checked_sub(1)? / 2;
    Some(*spacings.select_nth_unstable(middle).1)
}

/// Whether the labels alternate, each at a regular interval, like pods that are scraped at different seconds. An
/// interval of about a day or more does not count, since such labels are the names of weekdays.
fn series_interleave(samples: &[Sample]) -> bool {
    const DAY: Micros = 86_400_000_000;
    let label_changes = samples.windows(2).filter(|pair| pair[0].series != pair[1].series).count();
    let mut latest = HashMap::new();
    let mut intervals = Vec::from_iter(samples.iter().filter_map(|it| Some(it.at - latest.insert(it.series, it.at)?)));
    intervals.sort_unstable();
    let is_regular = |median: &Micros| {
        *median < DAY - DAY / 20
            && 10 * intervals.iter().filter(|interval| (*interval - median).abs() <= median / 10).count()
                >= 9 * intervals.len()
    };
    2 * label_changes > samples.len()
        && 2 * intervals.len() >= samples.len()
        && intervals.get(intervals.len() / 2).is_some_and(is_regular)
}

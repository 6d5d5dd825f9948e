//! `scalesim inspect`.

use std::process::ExitCode;

use clap::Args;

use super::options::Format;
use super::{Failure, console};
use crate::input::inspect::inspect;
use crate::input::names::Named;
use crate::input::setting::Setting;
use crate::report::facts;

/// Show what a trace, a policy or a scenario was understood to say
#[derive(Args)]
#[command(after_help = "Examples:
  scalesim inspect traffic.csv --values per-bucket
  scalesim inspect hpa.yaml --format json")]
pub(super) struct Inspect {
    /// The file, or FILE#NAME for one object of several
    file: String,
    /// Change a key of a policy or a scenario first
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Setting>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten, next_help_heading = "For a trace, as the keys of the same names in a scenario")]
    trace: TraceKeys,
}

#[derive(Args)]
struct TraceKeys {
    /// per-second, per-minute, per-bucket, counter or one-per-row
    #[arg(long, value_name = "V")]
    values: Option<String>,
    /// The column of values, or * to add up all
    #[arg(long, value_name = "C")]
    column: Option<String>,
    /// One of several stacked series
    #[arg(long, value_name = "NAME")]
    series: Option<String>,
    /// The column of times
    #[arg(long, value_name = "C")]
    time_column: Option<String>,
    /// The time that each value stands for
    #[arg(long, value_name = "DURATION")]
    step: Option<String>,
    /// The zone of times that have no offset
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// The unit of numeric times: ns, us, ms, s, m, h or d
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<String>,
    /// day-first or month-first
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// interpolate, zero, hold or refuse
    #[arg(long, value_name = "HOW")]
    gaps: Option<String>,
}

impl TraceKeys {
    fn given(self) -> Vec<(&'static str, String)> {
        let keys = [
            ("values", self.values),
            ("column", self.column),
            ("series", self.series),
            ("time_column", self.time_column),
            ("step", self.step),
            ("time_zone", self.time_zone),
            ("time_unit", self.time_unit),
            ("date_order", self.date_order),
            ("decimal", self.decimal),
            ("gaps", self.gaps),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

impl Inspect {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let read = inspect(&Named::of(self.file.as_ref()), &self.trace.given(), &self.settings)?;
        console::tell(&read.notes);
        let facts = facts::of(&read);
        match self.format {
            Format::Table | Format::Markdown => console::print(facts.list()),
            Format::Csv => console::print(facts.sheet().csv()?),
            Format::Json => console::print(facts.json()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

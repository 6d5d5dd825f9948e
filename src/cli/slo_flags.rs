//! Flags that give an SLO to a scenario that has none.

use clap::Args;

use crate::input::doc::overrides::Override;

#[derive(Args)]
#[command(next_help_heading = "Your SLO, for a scenario that has none yet")]
pub(super) struct SloFlags {
    /// The share of the requests that must be served, such as 99.9%
    #[arg(long, value_name = "SHARE", visible_alias = "slo")]
    availability: Option<String>,
    /// The time within which requests must be answered, such as 300ms
    #[arg(long, value_name = "DURATION")]
    latency: Option<String>,
    /// The share of the requests that must be answered within --latency [default: 99%]
    #[arg(long, value_name = "SHARE", requires = "latency")]
    latency_share: Option<String>,
    /// For a queue or a stream job: the most lag that is acceptable, such as 2m
    #[arg(long, value_name = "DURATION")]
    lag: Option<String>,
}

impl SloFlags {
    /// The keys of `[slo]` that were given, with their values.
    pub fn given(&self) -> Vec<(&'static str, &str)> {
        let keys = [
            ("availability", &self.availability),
            ("latency", &self.latency),
            ("latency_share", &self.latency_share),
            ("lag", &self.lag),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?))).collect()
    }

    pub fn overrides(&self) -> impl Iterator<Item = Override> {
        let setting = |(key, value)| format!("scenario.slo.{key}={}", toml::Value::from(value)).parse().ok();
        self.given().into_iter().filter_map(setting)
    }
}

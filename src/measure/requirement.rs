//! Requirements that a result must meet, such as `error_rate <= 0.1%`.

use serde::Serialize;

use super::verdict::Verdict;
use super::{Measure, MeasureSource, Unit};
use crate::units::{Span, significant};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Requirement {
    /// The requirement as the user wrote it.
    pub text: String,
    /// The service whose measures are checked. `None` for those of the whole scenario.
    #[serde(skip)]
    pub service: Option<String>,
    #[serde(skip)]
    pub test: Condition,
    /// Why the requirement may not mean what its author intended.
    #[serde(skip)]
    pub warning: Option<String>,
}

/// The condition that a requirement checks.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Limit(Limit),
    /// The verdict must be one of those listed.
    Verdict(Vec<Verdict>),
}

/// A bound on a measure, of the form `measure relation times_baseline * baseline + plus`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub measure: Measure,
    pub relation: Relation,
    pub times_baseline: Option<f64>,
    pub plus: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Exactly,
    AtLeast,
    Above,
}

impl Relation {
    pub fn holds(self, value: f64, limit: f64) -> bool {
        match self {
            Self::Below => value < limit,
            Self::AtMost => value <= limit,
            Self::Exactly => value == limit,
            Self::AtLeast => value >= limit,
            Self::Above => value > limit,
        }
    }

    /// Whether the relation sets a lower bound.
    pub fn is_floor(self) -> bool {
        matches!(self, Self::AtLeast | Self::Above)
    }
}

/// The requirement that a user would write for a limit.
impl From<Limit> for Requirement {
    fn from(limit: Limit) -> Self {
        let relation = match limit.relation {
            Relation::Below => "<",
            Relation::AtMost => "<=",
            Relation::Exactly => "==",
            Relation::AtLeast => ">=",
            Relation::Above => ">",
        };
        let amount = match limit.measure.unit() {
            Unit::Share => format!("{}%", significant(100.0 * limit.plus, 12)),
            Unit::Seconds => Span::nearest(limit.plus).to_string(),
            Unit::Count | Unit::Hours | Unit::Plain => limit.plus.to_string(),
        };
        let baseline = |times| if times == 1.0 { "baseline".into() } else { format!("{times} * baseline") };
        let bound = match limit.times_baseline {
            None => amount,
            Some(times) if limit.plus == 0.0 => baseline(times),
            Some(times) => format!("{} + {amount}", baseline(times)),
        };
        Self {
            text: format!("{} {relation} {bound}", limit.measure.name()),
            service: None,
            test: Condition::Limit(limit),
            warning: None,
        }
    }
}

impl Requirement {
    /// This requirement on the measures of one named service.
    pub fn for_service(self, name: &str) -> Self {
        Self { text: format!("service.{name}.{}", self.text), service: Some(name.into()), ..self }
    }

    pub fn limit(&self) -> Option<Limit> {
        if let Condition::Limit(limit) = self.test { Some(limit) } else { None }
    }

    pub fn measure(&self) -> Option<Measure> {
        self.limit().map(|limit| limit.measure)
    }

    /// The measure to look up in a baseline. A baseline has no figures for single services.
    pub fn baseline_measure(&self) -> Option<Measure> {
        self.measure().filter(|_| self.service.is_none())
    }

    pub fn needs_diagnosis(&self) -> bool {
        self.measure().is_none_or(|measure| measure.source() == MeasureSource::Diagnosis)
    }

    pub fn needs_fixed_width(&self) -> bool {
        self.measure().is_some_and(|measure| measure.source() == MeasureSource::FixedWidthSearch)
    }

    pub fn needs_baseline(&self) -> bool {
        self.limit().is_some_and(|limit| limit.times_baseline.is_some())
    }
}

/// How the results of several seeds are combined before a requirement is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Aggregation {
    Mean,
    /// Every seed must meet the requirement.
    Worst,
}

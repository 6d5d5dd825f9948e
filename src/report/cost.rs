//! The words and headings for costs.

use super::text::{amount, supported};
use crate::measure::{Measure, Unit};
use crate::scenario::resources::GIB_PER_CORE;
use crate::study::cost::{CostBasis, Resource};
use crate::study::runs::Runs;

pub(super) const DEFAULT_CURRENCY: &str = "USD";

/// A measure of cost, with the currency that a scenario names.
#[derive(Clone, Copy)]
pub(super) struct CostWords<'a> {
    pub basis: CostBasis,
    currency: &'a str,
}

impl<'a> CostWords<'a> {
    pub fn new(basis: CostBasis, currency: Option<&'a str>) -> Self {
        Self { basis, currency: currency.unwrap_or(DEFAULT_CURRENCY) }
    }

    /// The unit of one of the measures that show cost.
    pub fn unit(self, measure: Measure) -> String {
        match measure {
            Measure::MonthlyCost => format!("{} a month", self.currency),
            Measure::CoreHours => "core-hours".into(),
            Measure::GibHours => "GiB-hours".into(),
            _ => "machine-hours".into(),
        }
    }

    /// The headings and the measures of the columns that show cost.
    pub fn columns(self) -> Vec<(String, Measure)> {
        self.basis.measures().iter().map(|&measure| (self.unit(measure), measure)).collect()
    }

    /// The unit of [`CostBasis::of_run`], for an axis.
    pub fn ranking_unit(self) -> String {
        match self.basis {
            CostBasis { is_money: true, .. } => format!("cost of the run ({})", self.currency),
            CostBasis { resource: Resource::CoresAndMemory, .. } => format!("core-hours + GiB-hours / {GIB_PER_CORE}"),
            _ => self.unit(self.basis.measures()[0]),
        }
    }

    /// What some runs cost, as in `1,200 EUR a month` or `24 machine-hours`.
    pub fn of(self, runs: &Runs) -> String {
        self.each(|measure| runs.estimate(measure).map_or("0".into(), |it| supported(it, Unit::Plain)))
    }

    /// The size of the difference in cost between two policies that ran on the same seeds.
    pub fn between(self, runs: &Runs, other: &Runs) -> String {
        self.each(|measure| match runs.difference(other, measure) {
            Some(difference) => supported(difference, Unit::Plain).trim_start_matches('-').into(),
            None => amount(0.0, Unit::Plain),
        })
    }

    fn each(self, figure: impl Fn(Measure) -> String) -> String {
        let parts = self.basis.measures().iter().map(|&measure| format!("{} {}", figure(measure), self.unit(measure)));
        Vec::from_iter(parts).join(" and ")
    }

    /// Why machine-hours are not the measure, where that may surprise.
    pub fn note(self) -> Option<String> {
        let ranking = match self.basis {
            CostBasis { is_money: true, .. } | CostBasis { resource: Resource::Machines, .. } => return None,
            CostBasis { resource: Resource::Cores, .. } => "the cores that they request".into(),
            _ => format!("their requests, with {GIB_PER_CORE} GiB counted as one core"),
        };
        Some(format!("The pods differ in size, so they are compared by {ranking}. To compare money, add `[prices]`."))
    }
}

/// The size of a change in cost, as a share of the cost `before` it.
pub(super) fn change(before: f64, after: f64, may_be_chance: bool) -> String {
    let share = super::text::percent((after - before).abs() / before.max(1e-9));
    if may_be_chance { share + ", which may be chance" } else { share }
}

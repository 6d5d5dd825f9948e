//! The reviewed services in the order of their urgency, and their totals.

use std::path::PathBuf;

use crate::error::{Diagnostic, Error};
use crate::measure::Unit;
use crate::report::cost::DEFAULT_CURRENCY;
use crate::report::text::{amount, and_list};
use crate::report::tune::Delivery;
use crate::study::backtest::score::{Score, Scored};
use crate::study::review::Review;
use crate::study::review::margins::Margins;
use crate::study::stress::axis::Axis;

const HOURS: &str = "machine-hours";

pub(crate) struct Fleet {
    /// The services at risk, the most urgent first, and then the others by their saving.
    pub(super) services: Vec<Reviewed>,
    pub(super) not_run: Vec<(String, Error)>,
    pub(super) margins: Margins,
    /// What was left out, and why.
    pub(super) notes: Vec<String>,
}

pub(crate) struct Reviewed {
    pub name: String,
    pub review: Review,
    pub delivery: Delivery,
    pub policy_files: Vec<PathBuf>,
    pub stress_command: String,
    /// What the service's calibration noticed.
    pub notes: Vec<Diagnostic>,
    /// The changes that `--set` made to the service's policy.
    pub overrides: Vec<String>,
    /// Whether the command line gave an SLO, and the scenario's own was used.
    pub keeps_own_slo: bool,
}

impl Reviewed {
    pub(super) fn currency(&self) -> Option<&str> {
        self.review.is_priced.then(|| self.review.scenario.currency.as_deref().unwrap_or(DEFAULT_CURRENCY))
    }

    pub(super) fn unit(&self) -> &str {
        self.currency().unwrap_or(HOURS)
    }

    pub(super) fn cost(&self, cost: f64) -> String {
        format!("{} {}", amount(cost, Unit::Plain), self.unit())
    }

    pub(super) fn score(&self, score: Score) -> Option<&Scored> {
        self.review.backtest.iter().find(|scored| scored.score == score)
    }

    /// The warnings from reading the service's files.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        Diagnostic::warnings(self.notes.iter().chain(&self.review.assumptions.notes))
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = String> {
        Diagnostic::facts(self.notes.iter().chain(&self.review.assumptions.notes))
    }

    /// The growth of the traffic at which the SLO fails or the count reaches its maximum.
    fn room_to_grow(&self) -> f64 {
        let today = &self.review.today;
        let limit = today.limit(&Axis::Growth).map_or(f64::INFINITY, |limit| limit.amount);
        today.maximum.as_ref().map_or(limit, |maximum| maximum.growth.min(limit))
    }
}

impl Fleet {
    pub fn new(
        mut services: Vec<Reviewed>,
        not_run: Vec<(String, Error)>,
        margins: Margins,
        notes: Vec<Diagnostic>,
    ) -> Self {
        services.sort_by(|a, b| {
            let group =
                |it: &Reviewed| (it.review.today.risk.is_none(), it.review.today.risk, it.review.action.is_none());
            let within_group = match a.review.today.risk {
                Some(_) => a.room_to_grow().total_cmp(&b.room_to_grow()),
                None => {
                    b.review.is_priced.cmp(&a.review.is_priced).then(b.review.saving().total_cmp(&a.review.saving()))
                }
            };
            group(a)
                .cmp(&group(b))
                .then(within_group)
                .then(b.review.today.monthly_cost.total_cmp(&a.review.today.monthly_cost))
        });
        Self { services, not_run, margins, notes: notes.iter().filter_map(Diagnostic::text).collect() }
    }

    pub(super) fn at_risk(&self) -> impl Iterator<Item = &Reviewed> {
        self.services.iter().filter(|service| service.review.today.risk.is_some())
    }

    /// The sum of a figure in each currency, and in machine-hours for the services that have no price.
    pub(super) fn totals(&self, figure: impl Fn(&Review) -> f64) -> Vec<(&str, f64)> {
        let mut totals: Vec<(&str, f64)> = Vec::new();
        for service in &self.services {
            match totals.iter_mut().find(|(unit, _)| *unit == service.unit()) {
                Some((_, total)) => *total += figure(&service.review),
                None => totals.push((service.unit(), figure(&service.review))),
            }
        }
        totals.sort_by_key(|&(unit, _)| (unit == HOURS, unit));
        totals
    }

    /// The totals as text. `None` if all are zero.
    pub(super) fn total(&self, figure: impl Fn(&Review) -> f64) -> Option<String> {
        let totals = self.totals(figure).into_iter().filter(|&(_, total)| total != 0.0);
        let totals = Vec::from_iter(totals.map(|(unit, total)| format!("{} {unit}", amount(total, Unit::Plain))));
        (!totals.is_empty()).then(|| and_list(&totals))
    }

    /// The other services that a patch for this one would change too.
    pub(super) fn sharing_a_policy_with(&self, service: &Reviewed) -> Vec<String> {
        let files = &service.policy_files;
        let shares =
            |other: &&Reviewed| other.name != service.name && !files.is_empty() && other.policy_files == *files;
        self.services.iter().filter(shares).map(|other| other.name.clone()).collect()
    }
}

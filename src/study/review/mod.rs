//! The capacity review of one service: how it does today, and the one change that is most worth making.

pub(crate) mod assessment;
pub(crate) mod change;
mod fix;
pub(crate) mod margins;
mod saving;
pub(crate) mod subject;

use super::backtest::score::Scored;
use super::comparison::{Assumptions, ScenarioSummary};
use super::cost::CostBasis;
use super::objective::Standard;
use crate::error::Result;
use assessment::{Assessment, charted};
use subject::{Action, Subject};

pub(crate) struct Review {
    /// With the service in focus whose replicas are charted.
    pub scenario: ScenarioSummary,
    pub assumptions: Assumptions,
    pub standard: Standard,
    /// Whether costs are in money, and not in machine-hours.
    pub is_priced: bool,
    pub today: Assessment,
    /// A fix if the service is at risk, and otherwise a saving. `None` if none was found.
    pub action: Option<Action>,
    /// How the model matches the history that its load comes from. Empty if that has no replica count.
    pub backtest: Vec<Scored>,
}

impl Review {
    pub fn of(subject: &Subject<'_>, backtest: Vec<Scored>) -> Result<Self> {
        let case = subject.case;
        let today = Assessment::of(subject.stressable, case, subject.standard, subject.margins)?;
        Ok(Self {
            scenario: ScenarioSummary::of(case.setup.focused_on(charted(case)).scenario()),
            assumptions: Assumptions::of(case),
            standard: subject.standard.clone(),
            is_priced: CostBasis::of([&case.setup]).is_money,
            action: if today.risk.is_some() { fix::find(subject, &today)? } else { saving::find(subject, &today)? },
            today,
            backtest,
        })
    }

    /// What the action adds to the cost of a month. Negative for a saving.
    pub fn cost_change(&self) -> f64 {
        self.action.as_ref().map_or(0.0, |action| action.after.monthly_cost - self.today.monthly_cost)
    }

    /// What can be saved in a month. A fix for a risk counts as no saving, whatever it costs.
    pub fn saving(&self) -> f64 {
        if self.today.risk.is_none() { self.cost_change().abs() } else { 0.0 }
    }

    /// What the fix for a risk adds to the cost of a month.
    pub fn cost_of_fix(&self) -> f64 {
        if self.today.risk.is_some() { self.cost_change() } else { 0.0 }
    }
}

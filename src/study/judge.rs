//! Checks the runs of a case against a requirement.

use std::borrow::Cow;

use serde::Serialize;

use super::estimate::Estimate;
use super::runs::Runs;
use crate::measure::requirement::{Aggregation, Condition, Limit, Relation, Requirement};
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::scenario::service_id::ServiceId;
use crate::statistics::central_range;
use crate::units::significant;

/// The significant digits that a baseline stores. Values and limits are rounded to match before they are compared.
pub(crate) const DIGITS: usize = 6;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Judgement {
    pub passes: bool,
    pub observed: Observed,
}

/// The value or verdict that a requirement was checked against.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Observed {
    Value { value: f64, limit: f64, baseline: Option<f64> },
    Verdict(Verdict),
}

/// Why a requirement can neither pass nor fail.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CannotEvaluate {
    NoValue,
    NoBaseline,
    /// The requirement fails against a baseline that the same policy gave, so the fault cannot lie with the policy.
    StaleBaseline,
}

impl Runs {
    /// The lowest and the highest value to check: the mean twice, or the extremes over the seeds. `None` if any seed
    /// lacks the measure, since that seed may be the worst.
    pub fn value_range(&self, measure: Measure, over: Aggregation) -> Option<[f64; 2]> {
        let values = self.0.iter().map(|run| run[measure]).collect::<Option<Vec<_>>>()?;
        let range = match over {
            Aggregation::Mean => [self.mean(measure)?; 2],
            Aggregation::Worst => [f64::min, f64::max].map(|extreme| values.iter().copied().fold(values[0], extreme)),
        };
        Some(range.map(|value| significant(value, DIGITS)))
    }

    /// The runs that a requirement is about. `None` if it names a service that these do not have.
    fn within(&self, requirement: &Requirement) -> Option<Cow<'_, Self>> {
        let Some(name) = &requirement.service else { return Some(Cow::Borrowed(self)) };
        let index = self.0[0].services.iter().position(|(service, _)| service == name)?;
        Some(Cow::Owned(self.of_service(ServiceId(index))))
    }

    pub fn judge(
        &self,
        requirement: &Requirement,
        over: Aggregation,
        baseline: Option<[f64; 2]>,
    ) -> Result<Judgement, CannotEvaluate> {
        let runs = self.within(requirement).ok_or(CannotEvaluate::NoValue)?;
        match &requirement.test {
            Condition::Limit(limit) => {
                judge(*limit, runs.value_range(limit.measure, over).ok_or(CannotEvaluate::NoValue)?, baseline)
            }
            Condition::Verdict(allowed) => {
                let worst = runs.0.iter().filter_map(|run| run.verdict).find(|verdict| !allowed.contains(verdict));
                let verdict = worst.filter(|_| over == Aggregation::Worst).or_else(|| Some(runs.verdict()?.0));
                let verdict = verdict.ok_or(CannotEvaluate::NoValue)?;
                Ok(Judgement { passes: allowed.contains(&verdict), observed: Observed::Verdict(verdict) })
            }
        }
    }

    /// Whether the mean meets a requirement that has no baseline. A measure with no value meets none.
    pub(super) fn meets(&self, requirement: &Requirement) -> bool {
        self.judge(requirement, Aggregation::Mean, None).is_ok_and(|judgement| judgement.passes)
    }

    /// Judges the mean, against any `baseline` on the same seeds. With `by_interval`, the value is the worse end of the
    /// mean's 95% interval, or of the range over the scenario's draws if that is worse.
    pub fn judge_paired(
        &self,
        requirement: &Requirement,
        baseline: Option<&Self>,
        by_interval: bool,
    ) -> Result<Judgement, CannotEvaluate> {
        let before = requirement.measure().and_then(|measure| baseline?.value_range(measure, Aggregation::Mean));
        let on_average = self.judge(requirement, Aggregation::Mean, before)?;
        let rule = requirement.limit().filter(|rule| by_interval && rule.relation != Relation::Exactly);
        let (Some(rule), Observed::Value { value, .. }) = (rule, on_average.observed) else { return Ok(on_average) };
        let sign = if rule.relation.is_floor() { -1.0 } else { 1.0 };
        let excess = |(nth, run): (usize, &Measures)| {
            let before = baseline.map_or(0.0, |baseline| baseline.0[nth].or_zero(rule.measure));
            sign * (run.or_zero(rule.measure) - rule.times_baseline.unwrap_or(0.0) * before)
        };
        let runs = self.within(requirement).ok_or(CannotEvaluate::NoValue)?;
        let excesses = runs.0.iter().enumerate().map(excess);
        // Losses have a long tail, for which Student's interval is too short. One more seed like the worst makes up for that.
        let worst = excesses.clone().fold(f64::NEG_INFINITY, f64::max);
        let mean = Estimate::mean_of(excesses.clone()).unwrap_or(worst);
        let over_draws = central_range(&self.means_by_draw(excesses.clone().map(Some)));
        let upper = Estimate::of(excesses.chain([worst])).map_or(worst, |it| it.mean + it.half_width.unwrap_or(0.0));
        let upper = over_draws.map_or(upper, |[_, high]| upper.max(high));
        judge(rule, [significant(value + sign * (upper - mean), DIGITS); 2], before)
    }
}

fn judge(rule: Limit, value_range: [f64; 2], baseline: Option<[f64; 2]>) -> Result<Judgement, CannotEvaluate> {
    let at_end = |end: usize| {
        let (value, baseline) = (value_range[end], baseline.map(|baseline| baseline[end]));
        let relative = rule.times_baseline.map_or(Some(0.0), |times| Some(times * baseline?));
        let limit = significant(relative.ok_or(CannotEvaluate::NoBaseline)? + rule.plus, DIGITS);
        Ok(Judgement {
            passes: rule.relation.holds(value, limit),
            observed: Observed::Value { value, limit, baseline },
        })
    };
    let judgement = at_end(usize::from(!rule.relation.is_floor()))?;
    if rule.relation == Relation::Exactly && judgement.passes { at_end(0) } else { Ok(judgement) }
}

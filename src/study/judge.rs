//! Holds runs to a requirement.

use super::runs::Runs;
use crate::input::suite::Over;
use crate::measure::requirement::{Limit, Relation, Requirement, Test};
use crate::measure::{Measure, Verdict};
use crate::units::significant;

/// The digits that a baseline keeps, and so that every comparison goes by.
pub(crate) const DIGITS: usize = 6;

#[derive(Clone, Copy)]
pub(crate) struct Judgement {
    pub passes: bool,
    pub found: Found,
}

#[derive(Clone, Copy)]
pub(crate) enum Found {
    Value { value: f64, limit: f64, baseline: Option<f64> },
    Verdict(Verdict),
}

/// Why a requirement can neither pass nor fail.
#[derive(Clone, Copy)]
pub(crate) enum Unjudged {
    NoValue,
    NoBaseline,
}

impl Runs {
    /// The lowest and the highest figure to be judged: the mean twice, or the extremes of the seeds. A
    /// measure that any seed lacks has none, since that seed may be the worst.
    pub fn extent(&self, measure: Measure, over: Over) -> Option<[f64; 2]> {
        let values = self.0.iter().map(|run| run[measure]).collect::<Option<Vec<_>>>()?;
        let extent = match over {
            Over::Mean => [self.mean(measure)?; 2],
            Over::Worst => [f64::min, f64::max].map(|extreme| values.iter().copied().fold(values[0], extreme)),
        };
        Some(extent.map(|value| significant(value, DIGITS)))
    }

    pub fn judge(
        &self,
        requirement: &Requirement,
        over: Over,
        baseline: Option<[f64; 2]>,
    ) -> Result<Judgement, Unjudged> {
        match &requirement.test {
            Test::Limit(limit) => judge(*limit, self.extent(limit.measure, over).ok_or(Unjudged::NoValue)?, baseline),
            Test::Verdict(allowed) => {
                let worst = self.0.iter().filter_map(|run| run.verdict).find(|verdict| !allowed.contains(verdict));
                let verdict = worst.filter(|_| over == Over::Worst).or_else(|| Some(self.verdict()?.0));
                let verdict = verdict.ok_or(Unjudged::NoValue)?;
                Ok(Judgement { passes: allowed.contains(&verdict), found: Found::Verdict(verdict) })
            }
        }
    }
}

fn judge(rule: Limit, extent: [f64; 2], baseline: Option<[f64; 2]>) -> Result<Judgement, Unjudged> {
    let at_end = |end: usize| {
        let (value, baseline) = (extent[end], baseline.map(|baseline| baseline[end]));
        let relative = rule.times_baseline.map_or(Some(0.0), |times| Some(times * baseline?));
        let limit = significant(relative.ok_or(Unjudged::NoBaseline)? + rule.plus, DIGITS);
        Ok(Judgement { passes: rule.relation.holds(value, limit), found: Found::Value { value, limit, baseline } })
    };
    let judgement = at_end(usize::from(!rule.relation.is_floor()))?;
    if rule.relation == Relation::Exactly && judgement.passes { at_end(0) } else { Ok(judgement) }
}

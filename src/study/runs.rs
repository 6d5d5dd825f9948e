//! The measures of one case, seed by seed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::estimate::Estimate;
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::scenario::service_id::ServiceId;
use crate::statistics::central_range;

/// The measures of each seed of a case, in seed order. Never empty.
#[derive(Clone, Serialize)]
pub(crate) struct Runs(pub Vec<Measures>);

impl Runs {
    /// A measure's mean and interval, over the seeds in which it has a value.
    pub fn estimate(&self, measure: Measure) -> Option<Estimate> {
        self.estimate_of(self.0.iter().map(|run| run[measure]))
    }

    /// `values` has an entry for each run.
    fn estimate_of(&self, values: impl Iterator<Item = Option<f64>> + Clone) -> Option<Estimate> {
        let by_seed = Estimate::of(values.clone().flatten())?;
        let over_draws = Estimate::over_draws(&self.means_by_draw(values));
        Some(over_draws.map_or(by_seed, |over_draws| Estimate { mean: by_seed.mean, ..over_draws }))
    }

    /// The mean of `values`, which has an entry for each run, in each draw. Empty if the scenario has no draws.
    pub(super) fn means_by_draw(&self, values: impl Iterator<Item = Option<f64>>) -> Vec<f64> {
        let draws = self.group_by_draw(values).into_values();
        draws.filter_map(|values| Estimate::mean_of(values.iter().copied().flatten())).collect()
    }

    /// The runs of each draw. Empty if the scenario has no draws.
    pub fn by_draw(&self) -> Vec<Self> {
        self.group_by_draw(self.0.iter().cloned()).into_values().map(Self).collect()
    }

    fn group_by_draw<T>(&self, values: impl Iterator<Item = T>) -> BTreeMap<usize, Vec<T>> {
        let mut groups = BTreeMap::<_, Vec<T>>::new();
        for (draw, value) in self.0.iter().map_while(|run| run.draw).zip(values) {
            groups.entry(draw).or_default().push(value);
        }
        groups
    }

    /// The range in which a measure lies in 90% of the draws. `None` if the scenario has no draws.
    pub fn range_over_draws(&self, measure: Measure) -> Option<[f64; 2]> {
        central_range(&self.means_by_draw(self.0.iter().map(|run| run[measure])))
    }

    pub fn mean(&self, measure: Measure) -> Option<f64> {
        Estimate::mean_of(self.0.iter().filter_map(|run| run[measure]))
    }

    /// The mean of a figure that is worked out from each run.
    pub fn mean_of(&self, figure: impl Fn(&Measures) -> f64) -> f64 {
        Estimate::mean_of(self.0.iter().map(&figure)).unwrap_or(0.0)
    }

    /// A measure's mean, or zero if it has no value.
    pub fn or_zero(&self, measure: Measure) -> f64 {
        self.mean(measure).unwrap_or(0.0)
    }

    /// The mean of every measure.
    pub fn means(&self) -> Measures {
        let mut means = Measures::EMPTY;
        Measure::ALL.iter().for_each(|&measure| means[measure] = self.mean(measure));
        means.services = self.services().map(|(name, runs)| (name.into(), runs.means())).collect();
        means
    }

    /// The runs of one service. Those of a scenario that does not name its services are the runs themselves.
    pub fn of_service(&self, id: ServiceId) -> Self {
        Self(self.0.iter().map(|run| run.of_service(id).clone().with_draw(run.draw)).collect())
    }

    /// The name and the runs of each named service.
    pub fn services(&self) -> impl Iterator<Item = (&str, Self)> {
        self.0[0]
            .services
            .iter()
            .enumerate()
            .map(|(index, (name, _))| (name.as_str(), self.of_service(ServiceId(index))))
    }

    /// The paired difference `self - other`, for runs on the same seeds. Pairing cancels the variance that they share.
    pub fn difference(&self, other: &Self, measure: Measure) -> Option<Estimate> {
        self.estimate_of(self.differences(other, measure))
    }

    /// Whether the mean paired difference could come from the choice of seeds alone.
    pub fn differs_by_chance(&self, other: &Self, measure: Measure) -> Option<bool> {
        Estimate::of(self.differences(other, measure).flatten()).map(Estimate::is_within_noise)
    }

    /// [`Self::differs_by_chance`] for a figure that every run has.
    pub fn figure_differs_by_chance(&self, other: &Self, figure: impl Fn(&Measures) -> f64 + Copy) -> bool {
        let differences = self.0.iter().zip(&other.0).map(move |(ours, theirs)| figure(ours) - figure(theirs));
        Estimate::of(differences).is_some_and(Estimate::is_within_noise)
    }

    fn differences(&self, other: &Self, measure: Measure) -> impl Iterator<Item = Option<f64>> + Clone {
        self.0.iter().zip(&other.0).map(move |(ours, theirs)| Some(ours[measure]? - theirs[measure]?))
    }

    pub fn loss_measure(&self) -> Measure {
        self.0[0].loss_measure()
    }

    /// The mean share of work lost: the unserved rate of a queue workload, or the error rate of a service.
    pub fn loss(&self) -> f64 {
        self.or_zero(self.loss_measure())
    }

    /// The most frequent verdict, with the runs that have it. A tie goes to the more serious verdict.
    pub fn verdict(&self) -> Option<(Verdict, Self)> {
        let with = |verdict| self.0.iter().filter(move |run| run.verdict == Some(verdict));
        let (_, verdict) = Verdict::NAMED.into_iter().max_by_key(|&(_, verdict)| with(verdict).count())?;
        with(verdict).next().map(|_| (verdict, Self(with(verdict).cloned().collect())))
    }
}

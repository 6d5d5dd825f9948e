//! Searches for the smallest bad day of each cause.
//!
//! More stress does not always do more harm, so the search keeps the smallest day that it has seen for each cause, and tries
//! variants of those among new random days. It then shrinks each one, as a property-based tester does.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::breach::{Breach, Symptom};
use super::confirm;
use super::diagnosis::diagnose;
use super::failure::{Confirmed, Failure};
use super::parts::{DaySpace, Point};
use super::proposals::{Proposals, survey};
use super::trial::Trials;
use crate::bisect::lowest_failing;
use crate::error::Result;
use crate::scenario::service_id::ServiceId;
use crate::study::case::{Progress, collect_in_order};
use crate::study::memo::Memo;

/// How many days are tried at once. A fixed number keeps the result the same on any number of threads.
const BATCH: usize = 16;

/// How many days of one signature are kept.
const FORMS: usize = 4;

/// Days with the same signature are forms of one find.
type Signature = (Symptom, ServiceId, &'static str);

/// A smallest bad day.
#[derive(Clone)]
pub(crate) struct Find {
    pub size: f64,
    pub found: Confirmed,
}

pub(super) struct Search<'a> {
    trials: &'a Trials<'a>,
    space: &'a DaySpace,
    proposals: Proposals<'a>,
    survey: VecDeque<Point>,
    proposed: BTreeSet<Point>,
    /// For each signature, the smallest day of each set of parts.
    smallest: BTreeMap<Signature, BTreeMap<Vec<usize>, Point>>,
    /// What became of each day that has been shrunk.
    finished: BTreeMap<(Signature, Point), Option<Find>>,
    /// The days that have been tried, those of shrinking included.
    pub tried: AtomicU32,
}

impl<'a> Search<'a> {
    pub fn new(trials: &'a Trials<'a>, space: &'a DaySpace) -> Self {
        let (proposed, smallest, finished, tried) = Default::default();
        let (proposals, survey) = (Proposals::new(space, trials.given.seeds.start), survey(space).into());
        Self { trials, space, proposals, survey, proposed, smallest, finished, tried }
    }

    /// Tries up to `days` more days. `progress` is told of each.
    pub fn explore(&mut self, days: u32, progress: Progress<'_>) -> Result<()> {
        for first in (0..days as usize).step_by(BATCH) {
            let count = BATCH.min(days as usize - first);
            let batch = Vec::from_iter((0..count).filter_map(|_| self.propose()));
            let improvements = collect_in_order(batch.par_iter().map(|point| self.improvements(point)))?;
            for (point, signatures) in batch.iter().zip(improvements) {
                for signature in signatures {
                    if self.is_smallest(signature, point) {
                        self.smallest.entry(signature).or_default().insert(point.part_indexes(), point.clone());
                    }
                }
            }
            progress(count as f64);
        }
        Ok(())
    }

    /// A day that has not been tried. `None` if a few tries give none, as when the space is small.
    fn propose(&mut self) -> Option<Point> {
        let mut parents = Vec::from_iter(self.smallest.keys().map(|&signature| self.forms(signature)));
        parents.sort_by(|a, b| self.space.size(&a[0]).total_cmp(&self.space.size(&b[0])));
        (0..20).find_map(|_| {
            let point = match (self.survey.pop_front(), self.proposals.index_below(4)) {
                (Some(point), _) => point,
                (_, kind @ 1..) if !parents.is_empty() => {
                    let forms = &parents[if kind == 1 { 0 } else { self.proposals.index_below(parents.len()) }];
                    let nth = self.proposals.index_below(forms.len()).min(self.proposals.index_below(forms.len()));
                    self.proposals.variant(&forms[nth])?
                }
                _ => self.proposals.random(),
            };
            self.proposed.insert(point.clone()).then_some(point)
        })
    }

    /// The few smallest days of a signature, each of other parts. The smallest is first.
    fn forms(&self, signature: Signature) -> Vec<Point> {
        let mut forms = Vec::from_iter(self.smallest[&signature].values());
        forms.sort_by(|a, b| self.space.size(a).total_cmp(&self.space.size(b)));
        forms.into_iter().take(FORMS).cloned().collect()
    }

    fn is_smallest(&self, signature: Signature, point: &Point) -> bool {
        let Some(forms) = self.smallest.get(&signature) else { return true };
        let size = self.space.size(point);
        forms.get(&point.part_indexes()).is_none_or(|known| size <= self.space.size(known))
            && forms.values().filter(|known| self.space.size(known) < size).count() < FORMS
    }

    fn signature(&self, breach: &Breach) -> Result<Signature> {
        let (service, cause) = diagnose(self.trials, breach)?;
        Ok((breach.symptom, service, cause.name()))
    }

    /// The signatures of which a day is the smallest so far. One seed screens it, and a few more must agree.
    fn improvements(&self, point: &Point) -> Result<Vec<Signature>> {
        self.tried.fetch_add(1, Relaxed);
        let mut signatures = Vec::new();
        for breach in self.trials.test_all(self.space.stressors(point), &self.trials.first_seeds(1))? {
            let signature = self.signature(&breach)?;
            if self.is_smallest(signature, point) && self.breach(point, breach.symptom)?.is_some() {
                signatures.push(signature);
            }
        }
        Ok(signatures)
    }

    /// The breach of a day that fails on each of a few seeds.
    fn breach(&self, point: &Point, symptom: Symptom) -> Result<Option<Breach>> {
        let breach = self.trials.test(self.space.stressors(point), symptom, &self.trials.few_seeds())?;
        Ok(breach.filter(|breach| breach.failing_seeds().len() == breach.runs.0.len()))
    }

    /// The confirmed finds so far, smallest first.
    pub fn finds(&mut self) -> Result<Vec<Find>> {
        // A day may shrink into one of another cause. The next form of its signature then gets its turn.
        let finish_forms = |&signature: &Signature| {
            let mut finished = Vec::new();
            for point in self.forms(signature) {
                let known = self.finished.get(&(signature, point.clone())).cloned();
                let find = known.map_or_else(|| self.finish(signature, &point), Ok)?;
                let is_done = find.as_ref().is_some_and(|find| find.found.failure.cause.name() == signature.2);
                finished.push(((signature, point), find));
                if is_done {
                    break;
                }
            }
            Ok(finished)
        };
        let signatures = Vec::from_iter(self.smallest.keys());
        let finished = collect_in_order(signatures.into_par_iter().with_max_len(1).map(finish_forms))?;
        self.finished.extend(finished.into_iter().flatten());
        let mut finds = Vec::from_iter(self.finished.values().flatten().cloned());
        // A collapse comes before a miss of the same size and cause, of which it says more.
        finds.sort_by(|a, b| a.size.total_cmp(&b.size).then(b.found.failure.symptom.cmp(&a.found.failure.symptom)));
        let mut seen = BTreeSet::new();
        finds.retain(|Find { found: Confirmed { failure, .. }, .. }| {
            let key = |symptom| (symptom, failure.service.clone(), failure.cause.name());
            !seen.contains(&key(Symptom::Collapse)) && seen.insert(key(failure.symptom))
        });
        Ok(finds)
    }

    /// Shrinks a day and confirms it.
    fn finish(&self, signature: Signature, point: &Point) -> Result<Option<Find>> {
        let (symptom, space) = (signature.0, self.space);
        // Each pass of shrinking tries many of the days that the pass before it did.
        let (breaches, signatures) = (Memo::new(), Memo::new());
        let breach = |point: &Point| {
            self.tried.fetch_add(1, Relaxed);
            breaches.get_or_try(point.clone(), || self.breach(point, symptom).map(|breach| breach.map(Arc::new)))
        };
        // Shrinking with the cause held first keeps a day from turning into a simpler one of another cause.
        let has_same_cause = |point: &Point| -> Result<bool> {
            let Some(breach) = breach(point)? else { return Ok(false) };
            Ok(signatures.get_or_try(point.clone(), || self.signature(&breach))? == signature)
        };
        let point = shrink(shrink(point.clone(), &has_same_cause)?, &|point| Ok(breach(point)?.is_some()))?;

        let amounts = point.amounts();
        let mut close = Vec::from_iter(amounts.iter().map(|&amount| space.raised(&point, &[amount], 1)));
        close.sort_by(|a, b| space.size(a).total_cmp(&space.size(b)));
        let close = [point.clone()].into_iter().chain(close).map(|point| (point, true));
        let harsher =
            Vec::from_iter(close.chain([1, 2, 4].map(|levels| (space.raised(&point, &amounts, levels), false))));
        let candidates = harsher.iter().map(|(point, is_close)| (space.stressors(point), *is_close));
        let Some((attempt, breach)) = confirm::first_reliable(self.trials, symptom, candidates)? else {
            return Ok(None);
        };

        let point = &harsher[attempt].0;
        let request =
            confirm::check_breach(self.trials, &breach, None, space.stressors(&space.raised(point, &amounts, 1)))?;
        let found = Confirmed { failure: Arc::new(Failure::of(self.trials, &breach)?), request };
        Ok(Some(Find { size: space.size(point), found }))
    }
}

/// Drops parts and lowers amounts, until no part can go and no amount can be one level lower.
fn shrink(mut point: Point, fails: &dyn Fn(&Point) -> Result<bool>) -> Result<Point> {
    loop {
        let before = point.clone();
        for &part in before.parts.keys() {
            if point.parts.len() > 1 && fails(&point.without(part))? {
                point = point.without(part);
            }
        }
        for amount in point.amounts() {
            let lower = point.level(amount) as usize - 1;
            if lower > 0 {
                let level = lowest_failing(lower, lower, |level| fails(&point.with_level(amount, level as u32)))?;
                point = level.map_or(point.clone(), |level| point.with_level(amount, level as u32));
            }
        }
        if point == before {
            return Ok(point);
        }
    }
}

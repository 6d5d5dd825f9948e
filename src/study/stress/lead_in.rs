//! Decides whether a bad day late in a long scenario can be simulated from shortly before it begins.

use rayon::prelude::*;

use super::day::WINDOW;
use super::profile::Profile;
use super::trial::Trials;
use crate::error::Result;
use crate::policy::guard::GuardKind;
use crate::policy::service::ServicePolicy;
use crate::scenario::service::ServiceSpec;
use crate::study::case::collect_in_order;
use crate::units::{Span, Time};

/// Sets a lead-in, if the fleet is then at each of `times` much as it is in the `whole` run from t = 0.
pub(super) fn choose(trials: &mut Trials<'_>, whole: &Profile, times: &[Time]) -> Result<()> {
    let (scenario, policy) = (trials.given.scenario(), trials.given.policy());
    if scenario.services.iter().zip(&policy.services).any(|(service, policy)| depends_on_the_start(service, policy)) {
        return Ok(());
    }
    trials.lead_in = Some(Span::of_seconds(3600).max(trials.reaction * 12));
    let days = times.iter().map(|&at| trials.day_in(Vec::new(), at..(at + WINDOW).min(whole.during.end)));
    let days = Vec::from_iter(days.filter(|day| !day.skip.is_zero()));
    let compared = collect_in_order(days.par_iter().map(|day| {
        let (_, short) = trials.observe(day, &trials.all_seeds())?;
        Ok([&short, whole].map(|profile| (profile.mean_ready(&day.window), profile.used(&day.window))))
    }))?;
    let is_close = |short: f64, whole: f64, share: f64| (short - whole).abs() <= (share * whole).max(1.0);
    let is_alike = |[(ready, used), (in_whole, used_in_whole)]: &[(f64, f64); 2]| {
        is_close(*ready, *in_whole, 0.15) && (used.max(*used_in_whole) <= 1.0 || used.min(*used_in_whole) > 0.1)
    };
    let [short, whole] = [0, 1].map(|side| compared.iter().map(|it| it[side].0).sum());
    if compared.is_empty() || !compared.iter().all(is_alike) || !is_close(short, whole, 0.03) {
        trials.lead_in = None;
    }
    Ok(())
}

/// Whether something happens at a time since t = 0 or at an age, or is learnt over days.
fn depends_on_the_start(service: &ServiceSpec, policy: &ServicePolicy) -> bool {
    let memoryless = usize::from(policy.scaler.is_some()) + usize::from(policy.summary.checks_health);
    let has_freeze = policy.removal.guard.as_ref().is_some_and(|guard| matches!(guard.kind, GuardKind::Manual(_)));
    policy.controllers.len() > memoryless || has_freeze || service.workload.memory.growth > 0.0
}

//! The keys that `tune` searches when it is given none: the targets, the scale-down window and the minimum.

use super::doc::overrides::Override;
use super::grid::Vary;
use super::levers::AdjustablePair;
use super::sources::InputPair;
use crate::scenario::load_cursor::LoadCursor;
use crate::setup::Setup;
use crate::study::remedy::lever::{Adjustable, Lever, LeverRole, Notation};
use crate::units::{round_up, significant};

/// The utilisations to search, in percent. Above 90% a service has no headroom for random bursts, whatever one scenario shows.
const UTILISATION_PERCENT: [f64; 2] = [30.0, 90.0];

/// The lowest minimum to search, unless the policy's own is lower. One replica would leave none during a restart.
const LOWEST_MINIMUM: u32 = 2;

/// The usual keys of a policy with their ranges. `setups` has the policy as given in each scenario. A key that the user has
/// fixed with `--set` is left out.
pub(crate) fn of(pair: &InputPair, overrides: &[Override], setups: &[&Setup]) -> Vec<Vary> {
    let mut keys: Vec<Vary> = Vec::new();
    for id in setups[0].policy().scaled_ids(setups[0].scenario()) {
        let name = &setups[0].scenario().service(id).name;
        let focused =
            |setup: &&Setup| setup.focused_on(setup.scenario().service_named(name).unwrap_or(setup.scenario().focus));
        for vary in of_service(pair, overrides, &Vec::from_iter(setups.iter().map(focused))) {
            // The vertices of a stream job share one policy.
            keys.extend(keys.iter().all(|known| !known.setting().is_same_key(vary.setting())).then_some(vary));
        }
    }
    keys
}

/// The usual keys of the service that `setups` have in focus.
fn of_service(pair: &InputPair, overrides: &[Override], setups: &[Setup]) -> Vec<Vary> {
    let mut levers = AdjustablePair { pair: pair.clone(), overrides: overrides.into() }.levers(&setups[0]);
    levers.retain(|lever| matches!(lever, Lever::Number { key, .. } if key.starts_with("policy.")));
    let value_of = |wanted| {
        levers.iter().find_map(|lever| match *lever {
            Lever::Number { role, value, .. } if role == wanted => value,
            _ => None,
        })
    };
    let (fixed_count, has_target) = (value_of(LeverRole::FixedCount), value_of(LeverRole::Target).is_some());
    let (is_only_fixed, bounds) = (fixed_count.is_some() && !has_target, setups[0].policy().primary().bounds);
    let most_fixed = |count: f64| peak_replicas(setups).max(2 * count as u32);
    let vary = |lever: &Lever| {
        let Lever::Number { role, ref key, value, notation } = *lever else { return None };
        let range = match role {
            LeverRole::Target => targets(value?, notation),
            LeverRole::FixedCount if has_target => format!("1..{}", bounds.clamp(most_fixed(value?))),
            LeverRole::FixedCount => format!("1..{}", most_fixed(value?)),
            // The bounds of a fixed count would cancel the counts that are tried.
            LeverRole::Minimum if is_only_fixed => (bounds.min > 1).then(|| "1".to_owned())?,
            LeverRole::Maximum if is_only_fixed => {
                Some(most_fixed(fixed_count?)).filter(|&most| most > bounds.max)?.to_string()
            }
            _ if is_only_fixed => return None,
            LeverRole::Minimum => minimums(setups)?,
            LeverRole::ScaleDownWindow => windows(value.unwrap_or(0.0), notation),
            _ => return None,
        };
        format!("{key}={range}").parse::<Vary>().ok()
    };
    // A lever may be for a key that this platform does not have.
    let is_accepted = |vary: &Vary| {
        let is_valid = |index| pair.read(&[overrides, &[vary.at(index)]].concat()).is_ok();
        [0, vary.len() / 2, vary.len() - 1].into_iter().any(is_valid)
    };
    let is_fixed = |vary: &Vary| overrides.iter().any(|setting| setting.is_same_key(vary.setting()));
    levers.iter().filter_map(vary).filter(|vary| !is_fixed(vary) && is_accepted(vary)).collect()
}

fn targets(value: f64, notation: Notation) -> String {
    let [low, high] = UTILISATION_PERCENT;
    match notation {
        Notation::Percent => format!("{}..{}:1", low.min(value.floor()), high.max(value.ceil())),
        Notation::Share => {
            let percent = significant(100.0 * value, 9);
            format!("{}..{}:0.01", low.min(percent.floor()) / 100.0, high.max(percent.ceil()) / 100.0)
        }
        // The best value of a rate or a backlog may be far from the present one, so the values are spaced by ratio.
        _ => {
            let mut values =
                Vec::from_iter((-16..=16).map(|step| notation.write(value * libm::exp2(f64::from(step) / 8.0))));
            values.dedup();
            values.retain(|value| value != "0");
            values.join(",")
        }
    }
}

/// From the lowest safe minimum up to the count that would never need to scale.
fn minimums(setups: &[Setup]) -> Option<String> {
    let bounds = setups[0].policy().primary().bounds;
    let (lowest, highest) = (bounds.min.min(LOWEST_MINIMUM), bounds.clamp(peak_replicas(setups)));
    (lowest < highest).then(|| format!("{lowest}..{highest}"))
}

/// The replicas that the highest load of any scenario keeps 70% busy.
fn peak_replicas(setups: &[Setup]) -> u32 {
    let in_scenario =
        |setup: &Setup| round_up(LoadCursor::peak_replicas(setup.scenario(), setup.scenario().focus) / 0.7);
    setups.iter().map(in_scenario).max().unwrap_or(1)
}

/// Windows of a minute or more: with none, a policy gives up replicas at one low reading.
fn windows(seconds: f64, notation: Notation) -> String {
    let minutes = (seconds / 60.0).ceil();
    match notation {
        Notation::Whole => format!("60..{}:60", 60.0 * minutes.max(30.0)),
        // A stream job pauses to scale down, so it waits much longer. Flink reads no time with two units.
        Notation::Minutes => {
            Vec::from_iter([10, 20, 30, 45, 60, 90, 120, 180, 240].map(|it| format!("{it}m"))).join(",")
        }
        _ => format!("1m..{}m:1m", minutes.max(30.0)),
    }
}

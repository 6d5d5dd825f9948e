//! The values that `stress --vary` gives to a key, in order of their distance from the scenario's own.

use super::doc::overrides::{Override, Target};
use super::grid::Vary;
use super::sources::InputPair;
use super::space::FileSpace;
use crate::error::{Error, Result};
use crate::study::stress::axis::KeyRange;

/// The most values on one side of the scenario's own. A longer list is sampled evenly.
const MAX_VALUES: usize = 200;

/// For each key, a range of the values above the scenario's own and one of those below, if it has such values. Values
/// that cannot be compared with the scenario's own make one range, in the order given.
pub(crate) fn read(pair: &InputPair, overrides: &[Override], varies: &[Vary]) -> Result<Vec<KeyRange>> {
    varies.iter().try_for_each(|vary| check_key(vary.setting()))?;
    let space = |varies: &[Vary]| FileSpace::new(vec![pair.clone()], overrides.into(), varies);
    let mut ranges = Vec::new();
    for vary in &space(varies)?.grid.0 {
        space(std::slice::from_ref(vary))?.probe(0)?;
        let own = pair.value_before(overrides, vary.setting());
        // The key's own type says what a suffix such as `m` means.
        let alone = own.as_ref().and_then(|own| format!("{}={own}", vary.setting().key).parse().ok());
        let own_number = alone.and_then(|alone| space(&[alone]).ok()?.grid.0[0].number_at(0));
        let own = (own.unwrap_or("its default".into()), own_number);
        let values = Vec::from_iter((0..vary.len()).map(|index| (vary.at(index).value, vary.number_at(index))));
        let before = ranges.len();
        for side in sides(&own, values).into_iter().filter(|side| !side.is_empty()) {
            let kept = side.iter().rev().step_by(side.len().div_ceil(MAX_VALUES)).rev().cloned();
            ranges.push(KeyRange {
                key: vary.setting().key.clone(),
                values: [own.clone()].into_iter().chain(kept).collect(),
            });
        }
        if ranges.len() == before {
            let cause = format!("`{}` has no value but the scenario's own", vary.setting());
            return Err(Error::new(cause).remedy("give a range, as in KEY=FROM..TO"));
        }
    }
    Ok(ranges)
}

type KeyValue = (String, Option<f64>);

fn sides(own: &KeyValue, mut values: Vec<KeyValue>) -> Vec<Vec<KeyValue>> {
    values.retain(|value| value.0 != own.0 && (value.1.is_none() || value.1 != own.1));
    let Some(own) = own.1.filter(|_| values.iter().all(|value| value.1.is_some())) else { return vec![values] };
    let distance = |value: &KeyValue| value.1.map_or(0.0, |number| number - own);
    values.sort_by(|a, b| distance(a).abs().total_cmp(&distance(b).abs()));
    let (above, below) = values.into_iter().partition(|value| distance(value) > 0.0);
    vec![above, below]
}

fn check_key(setting: &Override) -> Result<()> {
    let refuse = |why: &str, remedy: &str| Err(Error::new(format!("`{}` {why}", setting.key)).remedy(remedy));
    match (setting.target, setting.path[0].as_str()) {
        (Target::Policy, _) => {
            refuse("is part of the policy, which a bad day cannot change", "vary it with `tune` or `sweep`")
        }
        (_, "duration" | "measure_from") => {
            refuse("says what is measured, which `stress` chooses", "give it with `--set`")
        }
        _ => Ok(()),
    }
}

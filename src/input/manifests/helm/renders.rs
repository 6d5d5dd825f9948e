//! Keeps a sweep over a chart's values from running helm for every combination.
//!
//! Most values are only copied into the manifests. If each of several changes does just that by itself, they are made
//! together without helm. The first such combinations are also rendered, to test that the values do not interact.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;
use crate::input::doc::difference::{Difference, between_lists};
use crate::input::manifests::documents::Documents;
use crate::input::manifests::parameter::Parameter;

/// How many combinations must come out as helm renders them before the rest are trusted.
const CHECKS: usize = 8;
/// Some values also change which objects there are, as a minimum above 1 may add a disruption budget.
const MAX_BASES: usize = 6;
const MAX_KEPT: usize = 2000;

type Render<'a> = &'a dyn Fn(&[Parameter]) -> Result<Documents>;

#[derive(Default)]
pub(super) struct Renders(Mutex<Known>);

#[derive(Default)]
struct Known {
    rendered: BTreeMap<String, Arc<OnceLock<Result<Documents>>>>,
    /// By the keys that they set.
    families: BTreeMap<Vec<Vec<String>>, Family>,
}

/// The settings that have the same keys, as the points of one sweep do.
#[derive(Clone, Default)]
struct Family {
    bases: Vec<Base>,
    interacts: bool,
}

/// A rendered setting, from which others are made.
#[derive(Clone)]
struct Base {
    parameters: Vec<Parameter>,
    /// The combinations that were made from it and came out as helm renders them.
    confirmed: BTreeSet<String>,
}

fn spelled(parameters: &[Parameter]) -> String {
    parameters.iter().map(|it| format!("{}{:?}={};", it.group as u8, it.path, it.value.to_json())).collect()
}

fn changed(first: &[Parameter], other: &[Parameter]) -> Vec<usize> {
    (0..first.len()).filter(|&nth| first[nth].value.to_json() != other[nth].value.to_json()).collect()
}

pub(super) fn differences<'a>(before: &'a Documents, after: &'a Documents) -> Vec<Difference<'a>> {
    between_lists(&before.all, &after.all)
}

impl Renders {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, parameters: &[Parameter], render: Render<'_>) -> Result<Documents> {
        let keys = Vec::from_iter(parameters.iter().map(|it| it.path.clone()));
        let bases =
            self.known().families.get(&keys).filter(|it| !it.interacts).map_or(Vec::new(), |it| it.bases.clone());
        let combine = |(nth, base): (usize, &Base)| Some((nth, self.combine(&base.parameters, parameters, render)?));
        let combined = match bases.iter().enumerate().find_map(combine) {
            Some((nth, combined)) if bases[nth].confirmed.len() >= CHECKS => return Ok(combined),
            unconfirmed => unconfirmed,
        };
        let rendered = self.rendered(parameters, render)?;
        let mut known = self.known();
        let family = known.families.entry(keys).or_default();
        match combined {
            Some((nth, combined)) if changed(&bases[nth].parameters, parameters).len() > 1 => {
                family.interacts |= !differences(&combined, &rendered).is_empty();
                family.bases[nth].confirmed.insert(spelled(parameters));
            }
            None if family.bases.len() < MAX_BASES => {
                family.bases.push(Base { parameters: parameters.into(), confirmed: BTreeSet::new() });
            }
            _ => {}
        }
        Ok(rendered)
    }

    /// Runs helm once for each setting, however many threads ask for it.
    fn rendered(&self, parameters: &[Parameter], render: Render<'_>) -> Result<Documents> {
        let mut known = self.known();
        if known.rendered.len() == MAX_KEPT {
            known.rendered.clear();
        }
        let slot = Arc::clone(known.rendered.entry(spelled(parameters)).or_default());
        drop(known);
        slot.get_or_init(|| render(parameters)).clone()
    }

    /// `None` unless each value that differs from the `first` is only copied, to places of its own.
    fn combine(&self, first: &[Parameter], wanted: &[Parameter], render: Render<'_>) -> Option<Documents> {
        let before = self.rendered(first, render).ok()?;
        let (mut combined, mut places) = (before.clone(), BTreeSet::new());
        for nth in changed(first, wanted) {
            let alone = self.rendered(&[&first[..nth], &wanted[nth..=nth], &first[nth + 1..]].concat(), render).ok()?;
            let changes = Some(differences(&before, &alone)).filter(|changes| !changes.is_empty())?;
            for Difference { path, before, after } in changes {
                let copy = before
                    .and(after)
                    .filter(|it| it.is_same_scalar(&wanted[nth].value) && places.insert(path.clone()))?;
                *combined.all.get_mut(path[0].parse::<usize>().ok()?)?.at_path_mut(&path[1..])? = copy.clone();
            }
        }
        Some(combined)
    }
}

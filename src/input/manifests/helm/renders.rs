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
const MIN_CONFIRMED: usize = 8;
/// A family may need several bases, since a value can change which objects there are: a minimum above 1 may add a
/// disruption budget.
const MAX_BASES: usize = 6;
const MAX_CACHED: usize = 2000;

type Render<'a> = &'a dyn Fn(&[Parameter]) -> Result<Documents>;

#[derive(Default)]
pub(super) struct Renders(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    rendered: BTreeMap<String, Arc<OnceLock<Result<Documents>>>>,
    /// The families, by the keys that their settings have.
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

fn changed(base: &[Parameter], other: &[Parameter]) -> Vec<usize> {
    (0..base.len()).filter(|&nth| base[nth].value.to_json() != other[nth].value.to_json()).collect()
}

pub(super) fn differences<'a>(before: &'a Documents, after: &'a Documents) -> Vec<Difference<'a>> {
    between_lists(&before.all, &after.all)
}

impl Renders {
    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, parameters: &[Parameter], render: Render<'_>) -> Result<Documents> {
        let keys = Vec::from_iter(parameters.iter().map(|it| it.path.clone()));
        let bases =
            self.cache().families.get(&keys).filter(|it| !it.interacts).map_or(Vec::new(), |it| it.bases.clone());
        let combine = |(nth, base): (usize, &Base)| Some((nth, self.combine(&base.parameters, parameters, render)?));
        let combined = match bases.iter().enumerate().find_map(combine) {
            Some((nth, combined)) if bases[nth].confirmed.len() >= MIN_CONFIRMED => return Ok(combined),
            unconfirmed => unconfirmed,
        };
        let rendered = self.rendered(parameters, render)?;
        let mut cache = self.cache();
        let family = cache.families.entry(keys).or_default();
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
        let mut cache = self.cache();
        if cache.rendered.len() == MAX_CACHED {
            cache.rendered.clear();
        }
        let slot = Arc::clone(cache.rendered.entry(spelled(parameters)).or_default());
        drop(cache);
        slot.get_or_init(|| render(parameters)).clone()
    }

    /// `None` unless each value that differs from `base` is only copied, to places of its own.
    fn combine(&self, base: &[Parameter], wanted: &[Parameter], render: Render<'_>) -> Option<Documents> {
        let before = self.rendered(base, render).ok()?;
        let (mut combined, mut places) = (before.clone(), BTreeSet::new());
        for nth in changed(base, wanted) {
            let alone = self.rendered(&[&base[..nth], &wanted[nth..=nth], &base[nth + 1..]].concat(), render).ok()?;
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

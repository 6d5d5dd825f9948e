//! The plan of a sweep, as the first line of its journal stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::doc::overrides::Override;
use crate::input::grid::{Grid, SuffixM, Vary};
use crate::random::fingerprint;
use crate::report::run_report::Provenance;
use crate::study::cost::CostBasis;

/// What a sweep runs. Case numbers go through the grid for each pair in turn.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The names of each pair of scenario and policy.
    pub pairs: Vec<(String, String)>,
    pub vary: Vec<String>,
    /// What `m` means under each varied key, where that is not what [`implied_suffix_m`] gives.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, SuffixM>,
    /// How each scenario is judged, by its name. Empty in a journal of format 1.
    #[serde(default)]
    pub terms: BTreeMap<String, Terms>,
    pub cases: u32,
    pub first_seed: u64,
    pub assumptions: Vec<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// What a sweep's report must know of a scenario to compare its cases.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub basis: CostBasis,
    pub currency: Option<String>,
    pub has_slo: bool,
}

/// What `m` means under a key for which a plan states no unit. This list is part of format 1, and must not change.
fn implied_suffix_m(setting: &Override) -> SuffixM {
    const KEYS: [&str; 8] = ["cpu", "request", "limit", "idle", "extra", "value", "averageValue", "tolerance"];
    if setting.path.last().is_some_and(|key| KEYS.contains(&key.as_str())) {
        SuffixM::Thousandths
    } else {
        SuffixM::Minutes
    }
}

impl Plan {
    /// The `units` of a plan for this grid.
    pub fn units_of(grid: &Grid) -> BTreeMap<String, SuffixM> {
        let stated = |vary: &Vary| {
            Some((vary.setting().key.clone(), vary.suffix_m().filter(|&it| it != implied_suffix_m(vary.setting()))?))
        };
        grid.0.iter().filter_map(stated).collect()
    }

    /// The grid that the sweep ran.
    pub(in crate::report) fn grid(&self) -> Result<Grid, String> {
        let vary = |text: &String| {
            let setting: Override = text.parse()?;
            let suffix_m = self.units.get(&setting.key).copied().unwrap_or(implied_suffix_m(&setting));
            Vary::new(setting, suffix_m)
        };
        self.vary.iter().map(vary).collect::<Result<_, _>>().map(Grid)
    }

    /// Hashes everything that determines a sweep's results. `files` are the fingerprints of the files that it reads.
    ///
    /// Stored shards and journals carry this number, so the text that is hashed must never change.
    pub fn fingerprint(&self, settings: &[String], options: &str, files: impl Iterator<Item = u64>) -> u64 {
        let files = Vec::from_iter(files.map(|file| format!("Input({file})"))).join(", ");
        let (version, pairs, vary) = (&self.provenance.version, &self.pairs, &self.vary);
        fingerprint(format!("({version:?}, {pairs:?}, {vary:?}, {settings:?}, {options}, [{files}])").as_bytes())
    }
}

//! The space that `--vary` spans over some scenario and policy files.

use super::doc::keys::ValueType;
use super::doc::overrides::Override;
use super::grid::{Grid, SuffixM, Vary};
use super::sources::InputPair;
use crate::error::{Error, Result, WithNotes};
use crate::setup::Setup;
use crate::study::cost::CostBasis;
use crate::study::setting::Setting;
use crate::study::space::{Point, Space};

/// A [`Space`] whose points are read from files, with the varied keys applied as overrides.
pub(crate) struct FileSpace {
    pub pairs: Vec<InputPair>,
    /// The overrides that apply at every point.
    pub overrides: Vec<Override>,
    pub grid: Grid,
}

impl FileSpace {
    pub fn new(pairs: Vec<InputPair>, overrides: Vec<Override>, varies: &[Vary]) -> Result<Self> {
        for (index, vary) in varies.iter().enumerate() {
            if varies[..index].iter().any(|earlier| earlier.setting().is_same_key(vary.setting())) {
                return Err(Error::new(format!("`{}` is varied twice", vary.setting().key)).remedy("give it one list"));
            }
        }
        let mut space = Self { pairs, overrides, grid: Grid(varies.to_vec()) };
        for (index, vary) in varies.iter().enumerate().filter(|(_, vary)| vary.suffix_m().is_some()) {
            let (setting, suffix_m) = (vary.setting(), SuffixM::under(&space.types_of(index)));
            let invalid = |remedy| Error::new(format!("cannot vary `{setting}`")).remedy(remedy);
            space.grid.0[index] = Vary::new(setting.clone(), suffix_m).map_err(invalid)?;
        }
        Ok(space)
    }

    /// The forms that the readers accept for one of the varied keys. A reader may fail on another key before it gets to
    /// this one, so several points are tried.
    fn types_of(&self, key: usize) -> Vec<ValueType> {
        let at_point = |point: Point| {
            let (overrides, setting) = (self.overrides_at(&point), self.grid.0[key].at(point[key]));
            let types_in = |pair: &InputPair| pair.keys(setting.target, &overrides);
            self.pairs.iter().flat_map(types_in).map(|record| record.types_of(&setting)).find(|types| !types.is_empty())
        };
        self.spread_points().find_map(at_point).unwrap_or_default()
    }

    /// A bounded sample of points from all over the grid, starting with point 0.
    fn spread_points(&self) -> impl Iterator<Item = Point> {
        const MAX_POINTS: u64 = 2000;
        // A prime stride spreads the points over every key.
        let count = self.grid.points();
        (0..count.min(MAX_POINTS)).map(move |index| self.grid.point(index * 1_000_003 % count))
    }

    pub fn overrides_at(&self, point: &[u32]) -> Vec<Override> {
        self.overrides.iter().cloned().chain(self.grid.settings(point)).collect()
    }

    /// Reads a pair at its first valid point, then at each listed value of each key while the other keys stay at that
    /// point. Fails if no sampled point is valid, as when a key does not fit the files.
    pub fn probe(&self, pair: usize) -> Result<Vec<WithNotes<Setup>>> {
        let (grid, read) = (&self.grid, |point: &[u32]| self.setup(pair, point));
        let Some(valid) = self.spread_points().find(|point| read(point).is_ok()) else {
            return read(&grid.point(0)).map(|only| vec![only]);
        };
        let mut probes = vec![read(&valid)?];
        for (key, vary) in grid.0.iter().enumerate().filter(|(_, vary)| vary.is_list()) {
            let at = |index| [&valid[..key], &[index], &valid[key + 1..]].concat();
            probes.extend((0..vary.len()).filter_map(|index| read(&at(index)).ok()));
        }
        Ok(probes)
    }

    /// How the costs of a scenario's points are compared, which depends on whether any key or policy changes the size of
    /// the pods.
    pub fn cost_basis(&self, scenario: &str) -> CostBasis {
        let mut setups = Vec::new();
        for (index, pair) in self.pairs.iter().enumerate().filter(|(_, pair)| pair.scenario.name == scenario) {
            let Some(valid) = self.spread_points().find(|point| self.setup(index, point).is_ok()) else { continue };
            let changed = self.grid.0.iter().enumerate().flat_map(|(key, vary)| {
                let values = (0..vary.len()).step_by(if vary.is_list() { 1 } else { vary.len().div_ceil(4) as usize });
                let valid = &valid;
                values.map(move |value| self.setup(index, &[&valid[..key], &[value], &valid[key + 1..]].concat()))
            });
            setups.extend(changed.chain([pair.read(&self.overrides)]).flatten().map(|read| read.value));
        }
        if setups.is_empty() { CostBasis::default() } else { CostBasis::of(&setups) }
    }
}

impl Space for FileSpace {
    fn sizes(&self) -> Vec<u32> {
        self.grid.sizes()
    }

    fn is_range(&self, parameter: usize) -> bool {
        !self.grid.0[parameter].is_list()
    }

    fn settings(&self, point: &[u32]) -> Vec<Setting> {
        self.grid.settings(point).into_iter().map(|Override { key, value, .. }| Setting { key, value }).collect()
    }

    fn setup(&self, pair: usize, point: &[u32]) -> Result<WithNotes<Setup>> {
        self.pairs[pair].read(&self.overrides_at(point))
    }
}

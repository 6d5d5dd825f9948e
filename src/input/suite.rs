//! Reads a suite of checks, and its baseline.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::doc::file;
use super::doc::names::{FileArg, path_within};
use super::doc::node::ConfigNode;
use super::doc::overrides::{self, Override, Target};
use super::doc::read::read_with;
use super::doc::table::Table;
use super::doc::value::{MAX_NUMBER, Value};
use super::requirement;
use crate::error::{Result, SourceSpan, suggest};
use crate::measure::Measure;
use crate::measure::requirement::{Aggregation, Requirement};

pub(crate) const MAX_SEEDS: u32 = 100_000;

/// One `[[check]]` of a suite. `E` is the engine type, which is generic because the reader knows engines only by name.
pub(crate) struct Check<E> {
    pub name: String,
    pub place: SourceSpan,
    pub scenario: PathBuf,
    /// One policy file, or a manifest for each of some services.
    pub policies: Vec<FileArg>,
    pub settings: Vec<Override>,
    pub seeds: Option<u32>,
    pub engine: Option<E>,
    pub over: Aggregation,
    pub requirements: Vec<Requirement>,
    /// Whether the scenario's SLO is required too.
    pub requires_slo: bool,
}

pub(crate) fn read<E: Copy>(path: &Path, engines: &[(&str, E)]) -> Result<Vec<Check<E>>> {
    let folder = path.parent().unwrap_or(path);
    read_toml(path, |file| checks(file, folder, engines))
}

pub(super) fn checks<E: Copy>(file: &Table<'_>, folder: &Path, engines: &[(&str, E)]) -> Result<Vec<Check<E>>> {
    file.optional(("description", "A note for people, which changes no result."), Value::text)?;
    let checks = file
        .each(("check", "The checks. Each holds one policy in one scenario to some requirements."), |table| {
            check(table, folder, engines)
        })?;
    if checks.is_empty() {
        return Err(file.missing("check", "a suite with no checks cannot pass: add a `[[check]]` table"));
    }
    let mut seen_names = HashSet::new();
    match checks.iter().find(|check| !seen_names.insert(check.name.clone())) {
        Some(duplicate) => {
            Err(duplicate.place.error("two checks have this name").remedy("the baseline goes by it: rename one"))
        }
        None => Ok(checks),
    }
}

fn read_toml<T>(path: &Path, read: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
    Ok(read_with(&ConfigNode::from_toml(&file::read(path)?)?, Target::Scenario, &[], |root| root.table(read))?.value)
}

fn check<E: Copy>(table: &Table<'_>, folder: &Path, engines: &[(&str, E)]) -> Result<Check<E>> {
    const AGGREGATIONS: [(&str, Aggregation); 3] =
        [("mean", Aggregation::Mean), ("worst", Aggregation::Worst), ("worst-seed", Aggregation::Worst)];
    let name = table.required(
        ("name", "The name of the check, under which the baseline has its figures."),
        "\"survives the evening peak\"",
    )?;
    let requirements = table.optional(
        (
            "require",
            "Requirements on top of the scenario's SLO, such as `error_rate <= 0.1%` or `cost <= 1.05 * baseline`.",
        ),
        |list| list.each(|text| requirement::parse(text.text()?).map_err(|error| error.or_at(&text.node.place))),
    )?;
    Ok(Check {
        name: name.text()?.into(),
        place: name.node.place.clone(),
        scenario: path_within(
            folder,
            table.required(("scenario", "The scenario file, relative to this one."), "\"evening.toml\"")?.text()?,
        ),
        policies: table
            .required(
                ("policy", "The policy file, relative to this one, or a list of manifests for several services."),
                "\"hpa.yaml\"",
            )?
            .each(|file| Ok(FileArg::parse_within(folder, file.text()?)))?,
        settings: table
            .optional(
                ("set", "Changes to keys, as `--set` makes them: a table, or a list of \"KEY=VALUE\"."),
                |value| overrides::read(value.node),
            )?
            .unwrap_or_default(),
        seeds: table.optional(
            ("seeds", "How many seeds to run. The default is 10, one for each draw of a calibrated scenario, or 1 where nothing is random."),
            |value| value.whole(1..=MAX_SEEDS),
        )?,
        engine: table
            .optional(("engine", "How traffic is modelled. The default is `flow`."), |value| value.choice(engines))?,
        over: table.with_default(
            ("over", "Whether the mean of the seeds or the worst seed must meet the requirements."),
            "mean",
            |value| value.choice(&AGGREGATIONS),
        )?,
        requirements: requirements.unwrap_or_default(),
        requires_slo: table.with_default(
            ("slo", "Whether the policy must meet the scenario's SLO."),
            true,
            |value| value.flag(),
        )?,
    })
}

/// The recorded measures of each check, by the check's name.
#[derive(Default)]
pub(crate) struct Baseline(pub Vec<(String, CheckBaseline)>);

/// One check's part of a baseline.
pub(crate) struct CheckBaseline {
    /// `None` in a file of format 1, which does not say.
    pub origin: Option<Origin>,
    pub measures: Vec<Recorded>,
}

/// The runs that a baseline's figures came from.
pub(crate) struct Origin {
    pub engine: String,
    pub first_seed: u32,
    pub seeds: u32,
    /// Identifies the policy's files and the overrides.
    pub policy_fingerprint: String,
}

/// One measure in a baseline.
#[derive(Clone, Copy)]
pub(crate) struct Recorded {
    pub measure: Measure,
    pub over: Aggregation,
    /// The values of the lowest and the highest seed, or the mean twice.
    pub range: [f64; 2],
}

impl Baseline {
    /// The path of a suite's baseline file.
    pub fn path(suite: &Path) -> PathBuf {
        suite.with_extension("baseline.toml")
    }

    pub fn read(path: &Path) -> Result<Self> {
        read_toml(path, |file| {
            file.all().into_iter().map(|(name, value)| Ok((name.into(), value.table(read_check_baseline)?))).collect()
        })
        .map(Self)
    }

    pub fn of(&self, check: &str) -> Option<&CheckBaseline> {
        self.0.iter().find(|(name, _)| name == check).map(|(_, baseline)| baseline)
    }
}

impl CheckBaseline {
    pub fn get(&self, measure: Measure, over: Aggregation) -> Option<[f64; 2]> {
        self.measures.iter().find(|it| (it.measure, it.over) == (measure, over)).map(|it| it.range)
    }
}

fn read_check_baseline(table: &Table<'_>) -> Result<CheckBaseline> {
    let read_origin = |table: &Table<'_>| {
        Ok(Origin {
            engine: table.required("engine", "\"flow\"")?.text()?.into(),
            first_seed: table.required("first_seed", "1")?.whole(0..=u32::MAX)?,
            seeds: table.required("seeds", "10")?.whole(1..=MAX_SEEDS)?,
            policy_fingerprint: table.required("policy", "\"0\"")?.text()?.into(),
        })
    };
    let origin = table.optional("from", |value| value.table(read_origin))?;
    let measures = table.all().into_iter().filter(|(name, _)| *name != "from");
    Ok(CheckBaseline {
        origin,
        measures: measures.map(|(name, value)| read_recorded(name, &value)).collect::<Result<_>>()?,
    })
}

fn read_recorded(name: &str, value: &Value<'_>) -> Result<Recorded> {
    let names: Vec<_> = Measure::ALL.iter().map(|measure| measure.name()).collect();
    let measure = Measure::named(name).ok_or_else(|| value.error("is no measure").remedy(suggest(name, &names)))?;
    match value.each(|number| number.number_in(-MAX_NUMBER..=MAX_NUMBER))?[..] {
        [mean] => Ok(Recorded { measure, over: Aggregation::Mean, range: [mean; 2] }),
        [low, high] => Ok(Recorded { measure, over: Aggregation::Worst, range: [low, high] }),
        _ => Err(value.expected("a number or a pair", "24.5; `check --update` writes it")),
    }
}

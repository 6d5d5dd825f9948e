//! Answers the page's questions about the scenarios that were named at the start.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::baseline::{BaselineCache, BaselineKey};
use super::question::{Question, Topic};
use crate::error::{Error, Result, choose};
use crate::history::History;
use crate::input::backtest::own_history;
use crate::input::controls::Controls;
use crate::input::doc::overrides::{Override, Target};
use crate::input::history::HistoryFiles;
use crate::input::levers::AdjustablePair;
use crate::input::sources::InputPair;
use crate::input::write_back::{self, WriteBack};
use crate::report::what_if::{Changed, chart, graph};
use crate::report::{self, command, flags};
use crate::study::case::{Case, RunOptions};
use crate::study::comparison::Comparison;
use crate::study::what_if::{self, CancelCheck};
use crate::units::{Span, Time};

/// The shortest time that a chart shows.
const MIN_ZOOM: Span = Span::of_seconds(10);
const MAX_ADDED_CONTROLS: usize = 100;

pub(crate) struct Catalogue {
    pub entries: Vec<Entry>,
    /// The overrides of the command line.
    pub overrides: Vec<Override>,
    pub options: RunOptions,
    /// The flags that give `scalesim run` the same engine and first seed.
    pub run_flags: Vec<String>,
    /// The command that writes the files, if they are the bundled lessons.
    pub first_step: Option<&'static str>,
}

/// A scenario with each of its policies, or the reason that it cannot be opened.
pub(crate) struct Entry {
    name: String,
    pairs: Result<Vec<InputPair>>,
    history: OnceLock<Option<History>>,
    baseline: BaselineCache,
}

impl Entry {
    pub fn new(name: String, pairs: Result<Vec<InputPair>>) -> Self {
        Self { name, pairs, history: OnceLock::new(), baseline: BaselineCache::default() }
    }
}

/// The item called `name`, or the first if `name` is `None`. `items` must not be empty.
fn named<'a, T>(items: &'a [T], name_of: impl Fn(&'a T) -> &'a str, kind: &str, name: Option<&str>) -> Result<&'a T> {
    let choices = Vec::from_iter(items.iter().map(|item| (name_of(item), item)));
    choose(kind, name.unwrap_or(choices[0].0), &choices)
}

impl Catalogue {
    pub(super) fn answer(&self, question: &Question, check_cancelled: CancelCheck<'_>) -> Result<Json> {
        let what_if = || WhatIf::new(self, question, check_cancelled);
        match question.topic {
            Topic::Catalogue => Ok(json!({ "scenarios": Vec::from_iter(self.entries.iter().map(listing)) })),
            Topic::Controls { ref keys } => what_if()?.controls(keys),
            Topic::Run { zoom } => what_if()?.run(zoom),
            Topic::Figures => what_if()?.all_seeds(),
            Topic::Decision { at } => what_if()?.decision(at),
            Topic::Diff => what_if()?.diff(),
        }
    }
}

fn listing(entry: &Entry) -> Json {
    json!({ "name": entry.name, "policies": Vec::from_iter(entry.pairs.iter().flatten().map(|it| &it.policy.name)) })
}

fn rendered(html: io::Result<String>) -> Result<String> {
    html.map_err(|error| Error::new(error.to_string()))
}

/// A time from the page, which may be any number.
fn time(seconds: f64) -> Time {
    Time::ZERO + Span::nearest(seconds.clamp(0.0, Span::LONGEST.seconds()))
}

/// One scenario and one policy, with the page's changes.
struct WhatIf<'a> {
    catalogue: &'a Catalogue,
    entry: &'a Entry,
    pair: &'a InputPair,
    service: Option<&'a str>,
    changes: Vec<Override>,
    check_cancelled: CancelCheck<'a>,
}

impl<'a> WhatIf<'a> {
    fn new(catalogue: &'a Catalogue, question: &'a Question, check_cancelled: CancelCheck<'a>) -> Result<Self> {
        check_cancelled()?;
        let entry = named(&catalogue.entries, |it| &it.name, "scenario", question.scenario.as_deref())?;
        let pairs = entry.pairs.as_ref().map_err(Error::clone)?;
        let pair = named(pairs, |it| &it.policy.name, "policy", question.policy.as_deref())?;
        let changes = question.changes.overrides(pair, &catalogue.overrides)?;
        Ok(Self { catalogue, entry, pair, service: question.service.as_deref(), changes, check_cancelled })
    }

    fn changed(&self) -> Changed {
        let changes = |target| self.changes.iter().any(|it| it.target == target && !applies_to_both(it));
        match [Target::Scenario, Target::Policy].map(changes) {
            [false, false] => Changed::Nothing,
            [true, false] => Changed::World,
            [false, true] => Changed::Policy,
            [true, true] => Changed::Both,
        }
    }

    /// The overrides of each of [`Changed::labels`].
    fn overrides(&self) -> Vec<Vec<Override>> {
        let (given, changed) = (&self.catalogue.overrides, self.changed());
        let is_shared =
            |it: &&Override| applies_to_both(it) || (changed == Changed::Both && it.target == Target::Scenario);
        let baseline = given.iter().chain(self.changes.iter().filter(is_shared)).cloned();
        let baseline = (changed != Changed::Nothing).then(|| baseline.collect());
        baseline.into_iter().chain([[&given[..], &self.changes].concat()]).collect()
    }

    /// The case of some overrides, with the page's service in focus.
    fn case(&self, overrides: &[Override]) -> Result<Case> {
        let mut case = self.catalogue.options.case(self.pair.read(overrides)?);
        if self.service.is_some() {
            let scenario = case.scenario();
            let services = Vec::from_iter(scenario.measured_ids().map(|id| (id, &scenario.service(id).name)));
            case.setup = case.setup.focused_on(named(&services, |it| it.1, "service", self.service)?.0);
        }
        Ok(case)
    }

    /// The case of each of [`Changed::labels`], on the same seeds. The changed one is read first, for its errors.
    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = self.overrides().iter().rev().map(|it| self.case(it)).collect::<Result<Vec<_>>>()?;
        let seeds = cases[0].seeds.clone();
        cases.iter_mut().for_each(|case| case.seeds = seeds.clone());
        cases.reverse();
        Ok(cases)
    }

    fn controls(&self, keys: &[String]) -> Result<Json> {
        let files = AdjustablePair { pair: self.pair.clone(), overrides: self.catalogue.overrides.clone() };
        let (case, controls) = (self.case(&files.overrides)?, Controls { files: &files, changes: &self.changes });
        let added =
            keys.iter().take(MAX_ADDED_CONTROLS).map(|key| (self.check_cancelled)().and_then(|()| controls.added(key)));
        let scenario = case.scenario();
        let services = scenario.measured_ids().filter(|_| scenario.names_services);
        Ok(json!({
            "description": scenario.description,
            "services": Vec::from_iter(services.map(|id| &scenario.service(id).name)),
            "service": scenario.primary().name,
            "main": controls.main(&case.setup),
            "added": added.collect::<Result<Vec<_>>>()?,
            "known_keys": controls.known_keys().unwrap_or_default(),
        }))
    }

    fn run(&self, zoom: Option<[f64; 2]>) -> Result<Json> {
        let cases = self.cases()?;
        let own = &cases[cases.len() - 1];
        let (during, focus) = (within(zoom, own.scenario().timing.end), own.scenario().focus);
        let runs = cases.par_iter().map(|case| what_if::first_seed(case, during.clone(), self.check_cancelled));
        let (comparisons, plotted): (Vec<_>, Vec<_>) = runs.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let comparison = &comparisons[comparisons.len() - 1];
        let service = &comparison.by_service()[focus.0].scenario;
        let chart = chart::of(self.changed(), service, &plotted, (self.history(own), own.scenario().skipped));
        let graph = graph::of(comparison);
        let figures = self.figures(comparisons)?;
        Ok(json!({ "chart": chart, "graph": graph, "figures": figures, "seeds": own.seed_count() }))
    }

    /// The history that the scenario's trace comes from, if it is of the service in focus.
    fn history(&self, case: &Case) -> Option<&History> {
        let scenario = case.scenario();
        let read = || own_history(self.pair, &self.catalogue.overrides, HistoryFiles::default()).ok()?.read().ok();
        let history = self.entry.history.get_or_init(|| read().map(|read| read.value));
        history
            .as_ref()
            .filter(|_| scenario.service_ids().find(|&id| scenario.service(id).has_clients()) == Some(scenario.focus))
    }

    fn all_seeds(&self) -> Result<Json> {
        let comparison = |(index, case): (usize, Case)| {
            let run = || what_if::all_seeds(&case, self.check_cancelled);
            let runs = if index == 0 { self.entry.baseline.get_or_run(self.baseline_key(&case), run) } else { run() }?;
            what_if::comparison(case, runs)
        };
        self.figures(self.cases()?.into_iter().enumerate().map(comparison).collect::<Result<_>>()?)
    }

    /// `baseline` is the first of [`Self::cases`].
    fn baseline_key(&self, baseline: &Case) -> BaselineKey {
        BaselineKey {
            policy: self.pair.policy.name.clone(),
            service: self.service.map(str::to_owned),
            overrides: self.overrides()[0].iter().map(ToString::to_string).collect(),
            seeds: baseline.seeds.clone(),
            notes: baseline.notes.clone(),
        }
    }

    fn figures(&self, comparisons: Vec<Comparison>) -> Result<Json> {
        let seeds = comparisons[0].first().runs.0.len();
        let command = |overrides: &Vec<Override>| {
            let words = ["run".into(), self.pair.scenario.argument.clone()].into_iter();
            let words = words.chain(flags("-p", self.pair.policy.arguments())).chain(flags("--set", overrides));
            command(words.chain(self.catalogue.run_flags.clone()).chain(flags("--seeds", [seeds])))
        };
        let commands = self.overrides().iter().map(command).collect();
        Ok(json!({
            "answer": rendered(report::what_if::figures(self.changed(), comparisons))?,
            "commands": rendered(report::what_if::commands(self.changed(), commands, self.catalogue.first_step))?,
            "seeds": seeds,
        }))
    }

    fn decision(&self, at: f64) -> Result<Json> {
        // The time of a decision may come back from the page a little rounded.
        let at = time(at + 1e-3);
        let last = |case: &Case| Ok((case.scenario().timing, what_if::last_decision(case, at, self.check_cancelled)?));
        let runs = self.cases()?.par_iter().map(last).collect::<Result<Vec<_>>>()?;
        let (_, own) = &runs[runs.len() - 1];
        Ok(json!({
            "table": rendered(report::what_if::decisions(self.changed(), &runs))?,
            "previous": own.previous_change,
            "next": own.next_change,
        }))
    }

    fn diff(&self) -> Result<Json> {
        let all = self.catalogue.overrides.iter().chain(&self.changes).cloned();
        let (of_policy, of_scenario): (Vec<_>, Vec<_>) = all.partition(|setting| setting.target == Target::Policy);
        let (mut edits, mut unwritten) = (Vec::new(), Vec::new());
        let plan_for = |target, settings: &[Override]| match target {
            Target::Scenario => write_back::scenario::plan(&self.pair.scenario, settings),
            Target::Policy => write_back::plan(self.pair, &[], settings),
        };
        for (target, mut settings) in [(Target::Scenario, of_scenario), (Target::Policy, of_policy)] {
            while !settings.is_empty() {
                (self.check_cancelled)()?;
                match plan_for(target, &settings) {
                    Ok(WriteBack::Edits(found)) => {
                        edits.extend(found);
                        break;
                    }
                    Ok(WriteBack::Impossible(left, _)) => {
                        unwritten.extend(settings.extract_if(.., |it| left.iter().any(|other| other.is_same_key(it))));
                    }
                    // The settings that remain are not valid without those that were left out.
                    Err(_) if !unwritten.is_empty() => unwritten.append(&mut settings),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(json!({ "diff": rendered(report::what_if::diff(&edits, &unwritten))? }))
    }
}

/// Whether a change is of the prices or of the time that is simulated. Two runs can be compared only if they share those.
fn applies_to_both(setting: &Override) -> bool {
    const KEYS: [&str; 7] = ["price", "prices", "currency", "start", "skip", "measure_from", "duration"];
    setting.target == Target::Scenario && KEYS.contains(&setting.path[0].as_str())
}

/// The part of a run that a zoom shows. The whole run, if the zoom lies outside it.
fn within(zoom: Option<[f64; 2]>, end: Time) -> Range<Time> {
    let zoom = zoom.map(|[from, until]| time(from)..time(until).max(time(from) + MIN_ZOOM).min(end));
    zoom.filter(|zoom| !zoom.is_empty()).unwrap_or(Time::ZERO..end)
}

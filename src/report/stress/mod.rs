//! Reports on `stress`: each policy's limits, its smallest bad days, and how far they can be trusted.

pub(crate) mod cases;
pub(crate) mod plan;
pub(super) mod words;

use std::io;

use super::chart::overview::{self, PolicyTimeline};
use super::document::{Block, Document, Grid};
use super::folder::Folder;
use super::objective;
use super::text::{and_list, command, counted, flags, moment};
use crate::input::doc::overrides::Target;
use crate::measure::requirement::Requirement;
use crate::scenario::timing::Timing;
use crate::study::objective::Standard;
use crate::study::stress::Stress;
use crate::study::stress::axis::Axis;
use crate::study::stress::breach::Symptom;
use crate::study::stress::confirm::RequestCheck;
use crate::study::stress::day::WINDOW;
use crate::study::stress::failure::DayRecording;
use crate::study::stress::parts::Part;
use crate::units::grouped;
use cases::{CaseWriter, SavedCase};

/// What all the policies of one command share.
pub(crate) struct StressReport<'a> {
    /// The scenario's name, and its file as a command would name it.
    pub scenario: [&'a str; 2],
    /// Whether the user overrides keys of the scenario. Given again to a case, they could undo its stress.
    pub changes_scenario: bool,
    pub timing: Timing,
    pub standard: &'a Standard,
    /// The user's requirements, which replace `standard` if there are any.
    pub requirements: &'a [Requirement],
    pub engine: &'static str,
    /// How many draws of uncertain figures the scenario has.
    pub draws: usize,
    /// Each policy's writer, and the policy's files as a command would name them.
    pub writers: &'a [(CaseWriter, Vec<String>)],
    pub folder: &'a Folder,
}

impl StressReport<'_> {
    fn with_writers<'a>(&'a self, results: &'a [Stress]) -> impl Iterator<Item = (&'a Stress, &'a CaseWriter)> {
        results
            .iter()
            .filter_map(|stress| Some((stress, &self.writers.iter().find(|it| it.0.policy == stress.policy)?.0)))
    }

    /// Writes the cases, their suite and the tables. `results` may be unfinished, and need not have every policy.
    pub fn write(&self, results: &[Stress], json: bool) -> io::Result<()> {
        cases::write(self.with_writers(results), (&self.timing, self.requirements, self.engine), self.folder)?;
        for (_, writer) in self.with_writers(results).filter(|_| self.changes_scenario) {
            writer.write_usual(&self.timing, self.folder)?;
        }
        cases::limit_rows(self.with_writers(results)).save(self.folder, "stress", json)?;
        cases::find_rows(self.with_writers(results), &self.timing).save(self.folder, "finds", json)
    }

    pub fn summary(&self, results: &[Stress]) -> Document {
        let mut blocks = Vec::from_iter(results.iter().map(|stress| Block::Lead(self.lead(stress))));
        blocks.push(Block::List(results.iter().flat_map(|stress| self.warnings(stress)).collect()));
        if results.len() > 1 && !results[0].limits.is_empty() {
            let headings = ["limit"].into_iter().chain(results.iter().map(|stress| stress.policy.as_str()));
            let row = |nth: usize| {
                let cells = results.iter().map(|stress| words::cell(&stress.limits[nth]));
                [results[0].limits[nth].axis.name().to_owned()].into_iter().chain(cells).collect()
            };
            blocks.push(Block::Grid(Grid::new(headings, (0..results[0].limits.len()).map(row))));
        }
        for stress in results.iter().filter(|stress| stress.unstressed.is_none()) {
            let limits = stress.limits.iter().map(|limit| words::limit(limit, &self.timing));
            blocks.extend([Block::Heading(format!("Limits of {}", stress.policy)), Block::List(limits.collect())]);
            let days = cases::of_finds(stress).into_iter().map(|case| words::day(&case.found.failure, &self.timing));
            let days = Vec::from_iter(days);
            if !days.is_empty() {
                blocks.extend([Block::Heading(format!("Smallest bad days of {}", stress.policy)), Block::List(days)]);
            }
        }
        blocks.extend(match results.iter().find(|stress| stress.unstressed.is_none()) {
            Some(first) => vec![Block::Heading("How this was found".into()), Block::List(self.method(first, results))],
            None => vec![Block::Text(self.standard())],
        });
        blocks.extend(self.next_steps(results));
        Document(blocks)
    }

    /// The summary, and then a chart of each case.
    pub fn page(&self, results: &[Stress]) -> Document {
        let mut blocks = vec![Block::Title(format!("What breaks {}", self.scenario[0]))];
        blocks.extend(self.summary(results).0);
        for (stress, writer) in self.with_writers(results) {
            for SavedCase { name, found } in cases::all(stress) {
                let (failure, [failing, runs]) = (&found.failure, found.failure.failing);
                let [from, until] =
                    [failure.day.window.start, failure.day.window.end].map(|at| moment(&self.timing, at));
                let evidence = format!(
                    "From {from} to {until}, {}. {failing} of {} fail. {}",
                    words::missed(failure),
                    counted(runs as f64, "run"),
                    request_sentence(found.request)
                );
                blocks.extend([
                    Block::Heading(format!("{}: {name}", stress.policy)),
                    Block::Text(words::day(failure, &self.timing)),
                    Block::Text(evidence),
                    chart(&stress.policy, &name, &failure.recording),
                    Block::Command(command(self.arguments(
                        "run",
                        &[self.in_folder(&writer.path(&name))],
                        &stress.policy,
                    ))),
                ]);
            }
        }
        Document(blocks)
    }

    /// What a policy is held to, as a noun.
    fn goal(&self) -> &'static str {
        if self.requirements.is_empty() { "the SLO" } else { "your requirements" }
    }

    fn lead(&self, stress: &Stress) -> String {
        let limit = |axis| stress.limits.iter().find(|limit| limit.axis == axis);
        let (policy, goal) = (&stress.policy, self.goal());
        if let Some(found) = &stress.unstressed {
            let growth = limit(Axis::Growth).filter(|limit| limit.amount > 0.0);
            let growth = growth.map_or(String::new(), |limit| format!(" It survives {}.", words::survived(limit)));
            return format!("{policy} misses {goal} with no stress at all: {}.{growth}", words::cause(&found.failure));
        }
        let headline = stress.limits.iter().filter(|it| it.breaking.is_some() || !matches!(it.axis, Axis::Key(_)));
        let headline = headline.take(2).map(|limit| match limit.breaking {
            None => format!("{} or more", words::survived(limit)),
            Some(_) => words::survived(limit),
        });
        let limits = match and_list(&Vec::from_iter(headline)) {
            none if none.is_empty() => format!("{policy} meets {goal} with no stress."),
            headline => format!("{policy} survives {headline}."),
        };
        match &stress.searched {
            None => limits,
            Some(searched) if searched.finds.is_empty() => {
                format!("{limits} None of the {} bad days that were tried breaks it.", grouped(searched.tried.into()))
            }
            Some(searched) if searched.finds.len() == 1 => format!("{limits} One kind of bad day breaks it."),
            Some(searched) => format!("{limits} {} kinds of bad day break it.", searched.finds.len()),
        }
    }

    /// What a reader must know before trusting a policy's figures.
    fn warnings(&self, stress: &Stress) -> Vec<String> {
        let (policy, mut warnings) = (&stress.policy, Vec::new());
        warnings.extend(stress.flaps.then(|| format!("{policy} flaps with no stress; `scalesim run` says why.")));
        warnings.extend(stress.excused.map(|from| {
            format!(
                "{policy} already misses {} in the {WINDOW} from {}, although the whole run passes. Stress at such \
                 times must only leave the whole run passing, which makes its limits look better.",
                self.goal(),
                moment(&self.timing, from)
            )
        }));
        for limit in stress.limits.iter().filter(|limit| limit.breaking.as_ref().is_some_and(|it| !it.is_reliable)) {
            warnings.push(format!(
                "Past its `{}` limit, {policy} fails in only some runs on fresh seeds, so that limit has no saved case.",
                limit.axis.name()
            ));
        }
        for check in [RequestCheck::IsWorse, RequestCheck::IsBetter] {
            let cases = cases::all(stress).filter(|case| case.found.request == check);
            let names = and_list(&Vec::from_iter(cases.map(|case| format!("`{}`", case.name))));
            let finding = match check {
                _ if names.is_empty() => continue,
                RequestCheck::IsWorse => format!("the exact engine gives {policy} a lower limit for {names}"),
                _ => format!("in the exact engine, {policy} survives {names}, even with a little more stress"),
            };
            warnings.push(format!("{finding}. Check with `--engine request`."));
        }
        warnings.into_iter().map(|warning| format!("Warning: {warning}")).collect()
    }

    /// What a policy is held to, as sentences.
    fn standard(&self) -> String {
        match self.requirements {
            [] => objective::standard(self.standard),
            own => format!("Required: {}.", and_list(&Vec::from_iter(own.iter().map(|it| format!("`{}`", it.text))))),
        }
    }

    /// How the results were judged, what was searched, and how the cases were confirmed.
    /// `first` is the first of the results that was stressed.
    fn method(&self, first: &Stress, results: &[Stress]) -> Vec<String> {
        let mut lines = vec![self.standard()];
        let judged = match self.timing.measured() > WINDOW {
            true => format!(
                "A sudden rise and slower requests last {WINDOW}. Stress is judged over the {WINDOW} from its start or, if it \
                 lasts longer, over its worst {WINDOW} too."
            ),
            false => "Stress is judged from its start to the end of the run.".into(),
        };
        let times = counted(first.times as f64, "time");
        lines.push(format!("{judged} It was tried at {times} of the scenario, and around the worst of them."));
        lines.extend(first.lead_in.map(|it| format!("Each case is simulated from at least {it} before it begins.")));
        lines.extend(
            (self.draws > 0)
                .then(|| format!("The limits allow for all {} plausible sets of the calibrated figures.", self.draws)),
        );
        let searches = Vec::from_iter(results.iter().filter_map(|stress| stress.searched.as_ref()));
        if let Some(most) = searches.iter().max_by_key(|searched| searched.parts.len()) {
            let tried = grouped(searches.iter().map(|searched| f64::from(searched.tried)).sum());
            let bounds = Vec::from_iter(most.parts.iter().map(Part::harshest).map(|it| words::stressor(&it)));
            lines.push(format!(
                "{tried} bad days were tried, with up to three parts each, of at most: {}. Other days may break a policy too.",
                bounds.join("; ")
            ));
        }
        let saved = results.iter().filter(|stress| stress.unstressed.is_none()).flat_map(cases::all);
        let checks = Vec::from_iter(saved.map(|case| case.found.request));
        let count = |wanted: &[RequestCheck]| checks.iter().filter(|check| wanted.contains(check)).count();
        let outcomes = [
            ("agrees on", count(&[RequestCheck::Agrees, RequestCheck::IsExact])),
            ("differs on", count(&[RequestCheck::IsWorse, RequestCheck::IsBetter])),
            ("would take too long for", count(&[RequestCheck::TooLarge])),
        ];
        let outcomes = outcomes.iter().filter(|it| it.1 > 0).map(|(words, count)| format!("{words} {count}"));
        let exact = Some(and_list(&Vec::from_iter(outcomes))).filter(|it| !it.is_empty());
        let exact = format!("The exact engine {}.", exact.as_deref().unwrap_or("was not run"));
        lines.extend(match checks.len() {
            0 => None,
            1 => Some(format!("One case is saved, and it failed again on fresh seeds. {exact}")),
            count => Some(format!("{count} cases are saved, and each failed again on fresh seeds. {exact}")),
        });
        lines
    }

    fn in_folder(&self, path: &str) -> String {
        self.folder.path().join(path).to_string_lossy().into_owned()
    }

    /// The arguments of a command on some scenarios, with a policy and its overrides.
    fn arguments(&self, verb: &str, scenarios: &[String], policy: &str) -> Vec<String> {
        let mut words = [&[verb.to_owned()], scenarios].concat();
        for (writer, files) in self.writers.iter().filter(|it| it.0.policy == policy) {
            words.extend(flags("-p", files).chain(flags("--set", writer.files.settings(Target::Policy))));
        }
        words
    }

    fn next_steps(&self, results: &[Stress]) -> Vec<Block> {
        let Some((stress, writer)) = self.with_writers(results).find(|it| cases::all(it.0).next().is_some()) else {
            return Vec::new();
        };
        let path = |case: SavedCase<'_>| self.in_folder(&writer.path(&case.name));
        let first = cases::of_finds(stress).into_iter().chain(cases::of_limits(stress)).take(1).map(path);
        let run = command(self.arguments("run", &Vec::from_iter(first), &stress.policy));
        // `run` judges by the SLO alone.
        let run = self.requirements.is_empty().then(|| Block::NextStep("To see what would help:".into(), run));
        let mut blocks = Vec::from_iter(run);
        if let Some(day) = cases::of_finds(stress).into_iter().find(|it| it.found.failure.symptom != Symptom::Flapping)
        {
            let usual = match self.changes_scenario {
                true => self.in_folder(&writer.path(cases::USUAL)),
                false => self.scenario[1].into(),
            };
            let words = self.arguments("tune", &[usual, path(day)], &stress.policy);
            let requirements = flags("--require", self.requirements.iter().map(|it| &it.text));
            let tune = command(words.into_iter().chain(requirements));
            blocks.push(Block::NextStep("To tune against a bad day, or against several:".into(), tune));
        }
        let suite = command(["check".into(), self.in_folder(&format!("{}.toml", cases::SUITE))]);
        blocks.push(Block::NextStep("To hold this policy, or another with `-p`, to all the cases:".into(), suite));
        blocks
    }
}

fn request_sentence(check: RequestCheck) -> &'static str {
    match check {
        RequestCheck::IsExact => "These runs are of the exact engine.",
        RequestCheck::NotMade => "The exact engine was not run.",
        RequestCheck::TooLarge => "The exact engine would take too long.",
        RequestCheck::Agrees => "The exact engine agrees.",
        RequestCheck::IsWorse => "The exact engine fails with less stress.",
        RequestCheck::IsBetter => "The exact engine does not fail.",
    }
}

fn chart(policy: &str, name: &str, DayRecording { scenario, timeline, seed }: &DayRecording) -> Block {
    let line = PolicyTimeline { index: 0, name: policy, resizes_pods: false, timeline };
    let service = if scenario.names_services { format!(", at {}", scenario.service) } else { String::new() };
    let title = format!("{policy}: {name}{service} (seed {seed})");
    Block::Chart(overview::figure(format!("{policy}-{name}"), title, scenario, &[line]))
}

//! The files that `stress` keeps: a scenario for each case, a suite of them, and the tables of limits and finds.

use std::io;
use std::path::PathBuf;

use toml::Value;

use super::words;
use crate::input::bad_day::StressFiles;
use crate::input::doc::overrides::Target;
use crate::measure::requirement::Requirement;
use crate::report::folder::{Folder, file_name};
use crate::report::printable;
use crate::report::sheet::{Cell, RowSet};
use crate::scenario::timing::Timing;
use crate::study::stress::Stress;
use crate::study::stress::axis::Axis;
use crate::study::stress::breach::Symptom;
use crate::study::stress::confirm::RequestCheck;
use crate::study::stress::day::BadDay;
use crate::study::stress::failure::Confirmed;
use crate::study::stress::limit::Limit;
use crate::units::Span;

pub(super) const SUITE: &str = "stress-checks";
/// The name of the user's scenario with its overrides, and no stress.
pub(super) const USUAL: &str = "usual";

/// The folder of a policy's cases, relative to the output folder.
pub(crate) fn folder_of(policy: &str) -> PathBuf {
    PathBuf::from("cases").join(file_name(policy))
}

/// What is needed to write the cases of one policy.
pub(crate) struct CaseWriter {
    pub policy: String,
    pub files: StressFiles,
    /// The user's scenario and the policy's files, as paths from [`folder_of`] the policy.
    pub base: String,
    pub policies: Vec<String>,
    /// The policy's files, as paths from the output folder.
    pub policies_for_suite: Vec<String>,
}

/// A failure that is saved, and its name among those of its policy.
pub(super) struct SavedCase<'a> {
    pub name: String,
    pub found: &'a Confirmed,
}

impl CaseWriter {
    /// A case's path from the output folder.
    pub(super) fn path(&self, name: &str) -> String {
        folder_of(&self.policy).join(file_name(name)).with_added_extension("toml").to_string_lossy().into_owned()
    }

    pub(super) fn write(&self, name: &str, description: &str, day: &BadDay, folder: &Folder) -> io::Result<()> {
        let keys = [
            ("description", Value::from(description)),
            ("base", self.base.as_str().into()),
            ("policies", self.policies.clone().into()),
        ];
        let settings = self.files.settings(Target::Policy).into_iter();
        let comments = settings.map(|setting| format!("# Run this with --set {}\n", printable(&setting)));
        let heading = String::from_iter(comments.chain(keys.map(|(key, value)| format!("{key} = {value}\n"))));
        folder.write(&["cases", &self.policy, name], "toml", heading + &self.files.text(day))
    }

    pub(super) fn write_usual(&self, timing: &Timing, folder: &Folder) -> io::Result<()> {
        let day = BadDay { stressors: Vec::new(), window: timing.measure_from..timing.end, skip: Span::ZERO };
        self.write(USUAL, "The scenario as it was given, with no stress.", &day, folder)
    }

    fn check(&self, case: &SavedCase<'_>, requirements: &[Requirement], engine: &str) -> toml::Table {
        let failure = &case.found.failure;
        let requirements =
            if failure.symptom == Symptom::Flapping { std::slice::from_ref(&failure.missed.0) } else { requirements };
        let mut check = toml::Table::new();
        let mut put = |key: &str, value: Value| _ = check.insert(key.into(), value);
        put("name", format!("{}: {}", self.policy, case.name).into());
        put("scenario", self.path(&case.name).into());
        match &self.policies_for_suite[..] {
            [only] => put("policy", only.as_str().into()),
            all => put("policy", all.to_vec().into()),
        }
        if !requirements.is_empty() {
            put("require", Vec::from_iter(requirements.iter().map(|it| it.text.clone())).into());
            put("slo", false.into());
        }
        let settings = self.files.settings(Target::Policy);
        (!settings.is_empty()).then(|| put("set", settings.into()));
        (engine != "flow").then(|| put("engine", engine.into()));
        check
    }
}

/// The name of the case that is just past a limit. `None` if it has none that fails reliably.
fn name_of_limit(stress: &Stress, limit: &Limit) -> Option<String> {
    let failure = &limit.breaking.as_ref().filter(|it| it.is_reliable)?.found.failure;
    Some(match &limit.axis {
        _ if failure.day.stressors.is_empty() => "no-stress".into(),
        // A key may be varied in both directions.
        Axis::Key(range) => {
            let mut earlier = stress.limits.iter().take_while(|it| it.axis != limit.axis);
            let suffix = if earlier.any(|it| it.axis.name() == range.key) { "-lower" } else { "" };
            format!("{}{suffix}", range.key.trim_start_matches("scenario."))
        }
        axis => axis.name().into(),
    })
}

fn name_of_find(Confirmed { failure, .. }: &Confirmed) -> String {
    let cause = match failure.symptom {
        Symptom::Miss => failure.cause.name().into(),
        Symptom::Collapse => format!("collapse-{}", failure.cause.name()),
        Symptom::Flapping => "flapping".into(),
    };
    Vec::from_iter(["day".into(), cause].into_iter().chain(failure.service.clone())).join("-")
}

pub(super) fn of_limits(stress: &Stress) -> Vec<SavedCase<'_>> {
    let case = |limit| Some(SavedCase { name: name_of_limit(stress, limit)?, found: &limit.breaking.as_ref()?.found });
    let mut cases = Vec::from_iter(stress.limits.iter().filter_map(case));
    cases.dedup_by(|a, b| a.name == b.name);
    cases
}

pub(super) fn of_finds(stress: &Stress) -> Vec<SavedCase<'_>> {
    let finds = stress.searched.iter().flat_map(|searched| &searched.finds);
    finds.map(|find| SavedCase { name: name_of_find(&find.found), found: &find.found }).collect()
}

pub(super) fn all(stress: &Stress) -> impl Iterator<Item = SavedCase<'_>> {
    of_limits(stress).into_iter().chain(of_finds(stress))
}

/// Writes each case, and a suite with a check for each.
pub(super) fn write<'a>(
    results: impl Iterator<Item = (&'a Stress, &'a CaseWriter)>,
    (timing, requirements, engine): (&Timing, &[Requirement], &str),
    folder: &Folder,
) -> io::Result<()> {
    let mut checks = Vec::new();
    for (stress, writer) in results {
        for case in all(stress) {
            let failure = &case.found.failure;
            let missed = (!requirements.is_empty()).then(|| format!(" {}.", words::missed(failure)));
            let description = words::day(failure, timing) + &missed.unwrap_or_default();
            writer.write(&case.name, &description, &failure.day, folder)?;
            checks.push(Value::from(writer.check(&case, requirements, engine)));
        }
    }
    if checks.is_empty() {
        return Ok(());
    }
    let suite = toml::Table::from_iter([("check".into(), checks.into())]);
    let comment =
        "# Each of these checks failed when `scalesim stress` wrote it. Keep those that your policy should pass.";
    folder.write(&[SUITE], "toml", format!("{comment}\n\n{suite}"))
}

pub(super) fn limit_rows<'a>(results: impl Iterator<Item = (&'a Stress, &'a CaseWriter)>) -> RowSet {
    let row = |stress: &Stress, writer: &CaseWriter, limit: &Limit| {
        let amount = match &limit.axis {
            Axis::Key(range) => {
                let (text, number) = &range.values[limit.amount as usize];
                number.map_or(Cell::from(text.as_str()), Cell::from)
            }
            _ => limit.amount.into(),
        };
        let cause = limit.breaking.as_ref().map(|it| words::cause(&it.found.failure));
        let case = name_of_limit(stress, limit).map(|name| writer.path(&name));
        let [cause, case] = [cause, case].map(|text| Cell::from(text.as_deref()));
        let amount = if limit.breaking.is_some() { amount } else { Cell::Empty };
        vec![stress.policy.as_str().into(), limit.axis.name().into(), amount, cause, case]
    };
    let rows = results.flat_map(|(stress, writer)| stress.limits.iter().map(move |it| row(stress, writer, it)));
    RowSet::new(&["policy", "axis", "limit", "cause", "case"], rows)
}

pub(super) fn find_rows<'a>(results: impl Iterator<Item = (&'a Stress, &'a CaseWriter)>, timing: &Timing) -> RowSet {
    let mut rows = Vec::new();
    for (stress, writer) in results {
        for find in stress.searched.iter().flat_map(|searched| &searched.finds) {
            let Confirmed { failure, request } = &find.found;
            let symptom = match failure.symptom {
                Symptom::Miss => "miss",
                Symptom::Collapse => "collapse",
                Symptom::Flapping => "flapping",
            };
            let request = match request {
                RequestCheck::IsExact | RequestCheck::Agrees | RequestCheck::IsWorse => "fails",
                RequestCheck::IsBetter => "passes",
                RequestCheck::NotMade | RequestCheck::TooLarge => "not run",
            };
            let (day, path) =
                (words::stressors(&failure.day.stressors, timing), writer.path(&name_of_find(&find.found)));
            let texts = [&stress.policy, symptom, failure.cause.name(), &day, &words::cause(failure), &path, request];
            let numbers = [find.size, failure.failing[0] as f64, failure.failing[1] as f64];
            rows.push(texts.map(Cell::from).into_iter().chain(numbers.map(Cell::from)).collect());
        }
    }
    let columns =
        ["policy", "symptom", "kind", "day", "cause", "case", "request_engine", "size", "failing_runs", "runs"];
    RowSet::new(&columns, rows)
}

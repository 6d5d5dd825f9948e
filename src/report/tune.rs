//! The report of a tuning search: the winner or the nearest miss, its margin, and the rejected candidates.

use super::check::check_text;
use super::cost::{self, CostWords};
use super::document::{Block, Detail, Document, Grid};
use super::recommendation::place;
use super::run_report::{overview, problems, summary};
use super::text::{amount, and_list, counted, percent};
use super::trade;
use crate::measure::{Measure, Unit};
use crate::study::choice::common_basis;
use crate::study::comparison::Comparison;
use crate::study::judge::Observed;
use crate::study::objective::Standard;
use crate::study::surge::Surge;
use crate::study::tune::evaluator::Finding;
use crate::study::tune::result::{Margin, Rejected, Tuned, flapping, lacks_headroom};
use crate::study::tune::seeds::Split;
use crate::units::grouped;

/// The positions of two policies in each comparison.
const GIVEN: usize = 0;
const FOUND: usize = 1;

pub(crate) struct TuneReport<'a> {
    pub tuned: &'a Tuned,
    /// For each scenario: the policy as given, the point that was found, and the baselines.
    pub comparisons: &'a [Comparison],
    /// For each key, its value in the policy as given, where that is known, and the values that were searched.
    pub keys: Vec<(Option<String>, String)>,
    /// The user's policy file.
    pub given_file: &'a str,
    /// The file that was written, for a winner.
    pub tuned_file: Option<String>,
    pub delivery: Delivery,
}

/// How the winner reaches the user's own files.
pub(crate) enum Delivery {
    /// There is no winner, or the files already have its values.
    NoChange,
    Written {
        diff: String,
        files: Vec<String>,
    },
    /// `command` applies the saved patch.
    Patch {
        diff: String,
        command: String,
    },
    /// No edit was found for the keys in `obstacles`.
    ByHand {
        changes: Vec<String>,
        obstacles: Vec<String>,
        cause: String,
    },
}

impl TuneReport<'_> {
    /// The index of the policy to deploy, if any qualifies.
    pub fn recommended(tuned: &Tuned) -> Option<usize> {
        tuned.has_winner.then_some(if tuned.keeps_given { GIVEN } else { FOUND })
    }

    /// What a terminal shows.
    pub fn summary(&self, detail: Detail) -> Document {
        let standards = Vec::from_iter(self.comparisons.iter().map(Standard::stated));
        let standards = Vec::from_iter(standards.iter().map(Option::as_ref));
        let mut blocks = self.answer(detail);
        match detail {
            Detail::Brief => {
                blocks.extend(overview::blocks(self.comparisons, &standards));
                blocks.extend(problems::engine_warning(self.comparisons).map(Block::Text));
            }
            Detail::Full => blocks.extend(summary::details(self.comparisons, &standards)),
        }
        blocks.extend(self.closing());
        Document(blocks)
    }

    /// The opening of the page.
    pub fn opening(&self) -> Document {
        let title = Block::Title(format!("Tuning {}", self.comparisons[0].first().name));
        Document([title].into_iter().chain(self.answer(Detail::Full)).chain(self.closing()).collect())
    }

    fn answer(&self, detail: Detail) -> Vec<Block> {
        let tuned = self.tuned;
        let rows = tuned.settings.iter().zip(&self.keys).map(|(setting, (before, searched))| {
            vec![setting.key.clone(), before.clone().unwrap_or("unset".into()), setting.value.clone(), searched.clone()]
        });
        let found = match Self::recommended(tuned) {
            Some(FOUND) => "tuned",
            Some(_) => "next best",
            None => "nearest miss",
        };
        let headings = ["key", "as given", found, "searched"];
        let mut notes = vec![self.describe_margin(), self.describe_search()];
        notes.extend((detail == Detail::Full).then(|| self.findings()).into_iter().flatten());
        notes.extend(self.warnings());
        vec![Block::Lead(self.lead()), Block::Grid(Grid::new(headings, rows)), Block::List(notes)]
    }

    fn goal(&self) -> &'static str {
        let states_lag = self.comparisons.iter().all(|comparison| comparison.scenario.slo.lag.is_some());
        match (self.tuned.has_own_requirements || self.tuned.gate_checks > 0, self.tuned.assumes_slo && !states_lag) {
            (true, _) => "the requirements",
            (false, true) => "the assumed SLO",
            (false, false) => "the SLO",
        }
    }

    fn lead(&self) -> String {
        let (tuned, goal, given) = (self.tuned, self.goal(), &self.comparisons[0].first().name);
        if !tuned.has_winner {
            let margin = if tuned.margin.is_only_obstacle { " with the safety margin" } else { "" };
            return format!("No setting meets {goal}{margin}. {}", describe_misses("The nearest", &tuned.findings));
        } else if tuned.keeps_given {
            return format!("Keep {given} as it is: it meets {goal}, and no setting that was tried does so for less.");
        }
        let basis = common_basis(self.comparisons);
        // Scenarios are other days or other services, so their savings do not add up.
        let saving = |(index, comparison): (usize, &Comparison)| {
            let [before, after] = [GIVEN, FOUND].map(|policy| &comparison.policies[policy].runs);
            let [old, new] = [before, after].map(|runs| runs.mean_of(|run| basis.of_run(run)));
            if (old - new).abs() <= 0.0005 * old {
                return format!("costs the same{}", place(self.comparisons, index));
            }
            format!(
                "{} {} ({}){}",
                if new <= old { "saves" } else { "costs a further" },
                CostWords::new(basis, comparison.scenario.currency.as_deref()).between(before, after),
                cost::change(old, new, after.figure_differs_by_chance(before, |run| basis.of_run(run))),
                place(self.comparisons, index)
            )
        };
        let savings = and_list(&Vec::from_iter(self.comparisons.iter().enumerate().map(saving)));
        let worse = trade::worse_figures(self.comparisons, basis, FOUND, GIVEN);
        let trade = if worse.is_empty() { String::new() } else { trade::clause(&worse) };
        format!("The setting below is the cheapest found that meets {goal}. Against {given}, it {savings}{trade}.")
    }

    fn describe_margin(&self) -> String {
        let margin @ Margin { is_default, rises, extra_cost, .. } = &self.tuned.margin;
        let given = &self.comparisons[0].first().name;
        if margin.is_none() {
            return match is_default {
                true => format!(
                    "warning: there is no safety margin, because {given} itself survives no sudden rise in load. To ask \
                     for one, add `--margin 30%`."
                ),
                false => "There is no safety margin, so a sudden rise in load may cause errors.".into(),
            };
        }
        let rises = describe_rises(rises, given);
        match *extra_cost {
            None => format!("Safety margin: a setting must also survive {rises}."),
            Some(extra) => format!(
                "Safety margin: it also survives {rises}. The margin {}. To change it, add `--margin 50%` or `--margin 0`.",
                if extra < 0.001 { "costs nothing".into() } else { format!("adds {} to the cost", percent(extra)) }
            ),
        }
    }

    fn describe_search(&self) -> String {
        let tuned = self.tuned;
        let effort =
            format!("{} in {}", counted(tuned.points_tried as f64, "setting"), counted(tuned.runs as f64, "run"));
        let mut required =
            Vec::from_iter(tuned.requirements.iter().map(|requirement| format!("`{}`", requirement.text)));
        required.extend(
            (tuned.gate_checks > 0).then(|| format!("{} of the suite", counted(tuned.gate_checks as f64, "check"))),
        );
        let holdouts = tuned.held_out.iter().map(|(name, length)| format!(", and on the last {length} of {name}"));
        let confirmation = match tuned.has_winner && !tuned.keeps_given {
            true => format!(
                " The winner also passes on random traffic that the search never saw{}.",
                holdouts.collect::<String>()
            ),
            false => String::new(),
        };
        format!("The search tried {effort}, and required {}.{confirmation}", and_list(&required))
    }

    /// How the winner did against each requirement, and what was ruled out on the way.
    fn findings(&self) -> Vec<String> {
        let tuned = self.tuned;
        let confirmed =
            tuned.findings.iter().filter(|it| tuned.has_winner && it.seeds > 1 && it.surge.is_none()).map(|finding| {
                format!(
                    "In {} it meets `{}`, with {}.",
                    describe_place(finding),
                    finding.requirement.text,
                    describe_value(finding)
                )
            });
        let rejected = tuned.rejected.iter().map(|Rejected { settings, failed_on, findings, .. }| {
            let settings = Vec::from_iter(settings.iter().map(ToString::to_string)).join(" ");
            let split = if *failed_on == Split::Holdout { "the end of the trace" } else { "new random traffic" };
            format!("{settings} won the search, and failed on {split}. {}", describe_misses("It", findings))
        });
        let work_floor = tuned.work_floor.iter().map(|floor| {
            format!(
                "Settings that do much less of the work than the policy as given were ruled out, by `{}`.",
                floor.text
            )
        });
        confirmed.chain(rejected).chain(work_floor).collect()
    }

    fn describe_baselines(&self) -> String {
        const ORACLE: &str = "a perfect forecast (`foresight`)";
        match (self.tuned.has_fixed_baseline, self.tuned.has_oracle_baseline) {
            (true, _) => format!("For comparison, with no safety margin: a fixed replica count, and {ORACLE}."),
            (false, true) => format!("For comparison, with no safety margin: {ORACLE}. No fixed replica count passes."),
            (false, false) => format!("Neither a fixed replica count nor a perfect forecast meets {}.", self.goal()),
        }
    }

    /// What the result was compared with, and what to do next.
    fn closing(&self) -> Vec<Block> {
        let whole = format!("The whole tuned policy is in {}.", self.tuned_file.as_deref().unwrap_or_default());
        let mut blocks = vec![Block::Text(self.describe_baselines())];
        blocks.extend(match &self.delivery {
            Delivery::NoChange => vec![Block::Text(self.advice().into())],
            Delivery::Written { diff, files } => vec![
                Block::Diff(diff.clone()),
                Block::Text(format!("Wrote the tuned values into {}, and read back the winner. Next, review and commit the change.", and_list(files))),
            ],
            Delivery::Patch { diff, command } => vec![
                Block::Diff(diff.clone()),
                Block::NextStep(format!("{whole} To make this change, add `--write`, or run:"), command.clone()),
            ],
            Delivery::ByHand { changes, obstacles, cause } => vec![
                Block::Text(format!(
                    "No file was changed, since no edit of {} was found that changes only {}. {cause} {whole} Next, make these changes by hand:",
                    self.given_file,
                    and_list(&Vec::from_iter(obstacles.iter().map(|key| format!("`{key}`"))))
                )),
                Block::List(changes.clone()),
            ],
        });
        blocks
    }

    fn advice(&self) -> &'static str {
        match self.tuned.has_winner {
            true => "To search other keys or ranges, add `--vary`.",
            false if self.tuned.margin.is_only_obstacle => {
                "Next, ask for a smaller `--margin`, or widen the search with `--vary`."
            }
            false => {
                "Next, see why it misses with `scalesim run`, try more settings with `--budget`, or search other keys, such \
                 as the maximum, with `--vary`."
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        let tuned = self.tuned;
        let mut warnings = Vec::from_iter(tuned.at_edge.iter().map(|&index| {
            format!(
                "warning: {} is at the edge of its range, so a wider range may hold a better setting",
                tuned.settings[index]
            )
        }));
        if Self::recommended(tuned) != Some(FOUND) {
            return warnings;
        }
        warnings.extend(self.comparisons[0].policies[FOUND].cpu_target.filter(|&target| target > 1.0).map(|target| {
            format!(
                "warning: the winner's pods use {} of the CPU that they request, and a full node does not have that to spare",
                amount(target, Unit::Share)
            )
        }));
        for comparison in self.comparisons {
            let scenario = &comparison.scenario.name;
            warnings.extend(flapping(comparison).map(|reversals| {
                format!(
                    "warning: the winner flaps, with {} in {scenario}. Add `--require 'reversals <= baseline'`",
                    counted(reversals.round(), "reversal")
                )
            }));
            warnings.extend(lacks_headroom(comparison).filter(|_| tuned.margin.is_none()).map(|busy| {
                format!(
                    "warning: the winner leaves little headroom: its replicas are {:.0}% busy in {scenario}",
                    100.0 * busy
                )
            }));
        }
        warnings
    }
}

fn describe_rises(rises: &[f64], given: &str) -> String {
    let largest = rises.iter().copied().fold(0.0, f64::max);
    let rise = format!("a sudden {} rise in load", amount(largest, Unit::Share));
    match (rises.iter().filter(|&&rise| rise == largest).count(), rises.len()) {
        (_, 1) => rise,
        (times, all) if times == all => format!("{rise}, at each of {all} times from peak to low load"),
        (times, all) => {
            format!(
                "{rise} at {times} of the {all} times that were tried, and at the others the smaller rise that {given} survives"
            )
        }
    }
}

/// A sentence for each of the first two requirements that are missed.
fn describe_misses(subject: &str, findings: &[Finding]) -> String {
    let miss = |(subject, finding): (&str, &Finding)| {
        format!(
            "{subject} misses `{}` in {}, with {}.",
            finding.requirement.text,
            describe_place(finding),
            describe_value(finding)
        )
    };
    let mut missed = Vec::from_iter(findings.iter().filter(|finding| !finding.passes));
    // A miss of `slo_met` says less than that of the objective behind it.
    missed.sort_by_key(|finding| finding.requirement.measure() == Some(Measure::SloMet));
    Vec::from_iter([subject, "It also"].into_iter().zip(missed).map(miss)).join(" ")
}

fn describe_place(Finding { scenario, surge, .. }: &Finding) -> String {
    match surge {
        Some(Surge { rise, during, .. }) => {
            format!("{scenario} with {} more load from {}", amount(*rise, Unit::Share), during.start)
        }
        None => scenario.clone(),
    }
}

fn describe_value(finding: &Finding) -> String {
    let Some(observed) = finding.observed else { return "no value".into() };
    let value = check_text(&finding.requirement, observed).sentence();
    match (finding.by_interval, observed) {
        (true, Observed::Value { .. }) if finding.seeds > 1 => {
            format!("{value} (the worse end of the 95% interval, over {} runs)", grouped(finding.seeds as f64))
        }
        _ => value,
    }
}

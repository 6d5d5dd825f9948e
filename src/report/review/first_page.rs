//! The first page of a review: the totals, the risks and the top actions. It prints on one sheet.

use super::fleet::{Fleet, Reviewed};
use super::words;
use crate::error::listed;
use crate::report::document::Block;
use crate::report::text::{and_list, counted, percent};
use crate::study::review::Review;
use crate::units::Span;

const MAX_RISKS: usize = 3;
const MAX_ACTIONS: usize = 5;
const MAX_NAMES: usize = 5;

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut names = Vec::from_iter(names.cloned());
    if names.len() > MAX_NAMES + 1 {
        let rest = names.split_off(MAX_NAMES).len();
        names.push(format!("{rest} more"));
    }
    and_list(&names)
}

fn cost(fleet: &Fleet) -> String {
    fleet.total(|review| review.today.monthly_cost).unwrap_or("nothing".into())
}

pub(super) fn lead(fleet: &Fleet) -> Block {
    let subject = match fleet.services.len() {
        1 => "The service costs".into(),
        count => format!("The {count} services cost"),
    };
    let share = match (&fleet.totals(Review::saving)[..], &fleet.totals(|review| review.today.monthly_cost)[..]) {
        ([(_, saving)], [(_, cost)]) => format!(" ({})", percent(saving / cost)),
        _ => String::new(),
    };
    let saving = fleet.total(Review::saving);
    let saving =
        saving.map_or("No safe saving was found.".into(), |it| format!("{it}{share} of that can be saved safely."));
    let risk = match fleet.at_risk().count() {
        0 => "None is at risk.".into(),
        count => {
            let verb = if count == 1 { "is" } else { "are" };
            format!("{count} {verb} at risk: {}.", names(fleet.at_risk().map(|service| &service.name)))
        }
    };
    let not_run = (!fleet.not_run.is_empty()).then(|| format!(" {} more could not be run.", fleet.not_run.len()));
    Block::Lead(format!("{subject} {} a month. {saving} {risk}{}", cost(fleet), not_run.unwrap_or_default()))
}

pub(super) fn key_figures(fleet: &Fleet) -> Block {
    Block::KeyFigures(vec![
        (cost(fleet), "cost a month".into()),
        (fleet.total(Review::saving).unwrap_or("0".into()), "can be saved a month".into()),
        (format!("{} of {}", fleet.at_risk().count(), fleet.services.len()), "services at risk".into()),
    ])
}

/// The most urgent risks, and then the largest savings. Neither kind can crowd the other out of the list.
pub(super) fn actions(fleet: &Fleet) -> Vec<Block> {
    let savings = Vec::from_iter(fleet.services.iter().filter(|service| service.review.saving() > 0.0));
    let risks = Vec::from_iter(fleet.at_risk());
    let shown_risks = risks.iter().take(MAX_RISKS.max(MAX_ACTIONS.saturating_sub(savings.len())));
    let item = |service: &&Reviewed| {
        let patch = words::patch_path(service).map(|path| format!(" Patch: `{path}`"));
        let order = format!("{}: {}.", service.name, words::action(service).unwrap_or_default());
        (order, words::evidence(fleet, service) + &patch.unwrap_or_default())
    };
    let items = Vec::from_iter(shown_risks.chain(&savings).take(MAX_ACTIONS).map(item));
    let more = match risks.len() + savings.len() - items.len() {
        0 => String::new(),
        count => format!("`review.csv` has {}.", counted(count as f64, "further action")),
    };
    if items.is_empty() {
        Vec::new()
    } else {
        vec![Block::Heading("What to do".into()), Block::Ranking(items), Block::Text(more)]
    }
}

/// What a reader must know before acting on the figures.
pub(super) fn caveats(fleet: &Fleet) -> Vec<String> {
    let about = |applies: &dyn Fn(&Reviewed) -> bool, sentence: &dyn Fn(String) -> String| {
        let services = Vec::from_iter(fleet.services.iter().filter(|it| applies(it)).map(|it| &it.name));
        match services.len() {
            0 => None,
            count if count == fleet.services.len() && count > 1 => Some(sentence("all services".into())),
            _ => Some(sentence(names(services.into_iter()))),
        }
    };
    let not_run = names(fleet.not_run.iter().map(|(name, _)| name));
    let caveats = [
        (!not_run.is_empty()).then(|| format!("Could not be run, and left out of the totals: {not_run}.")),
        about(&|it| it.review.backtest.is_empty(), &|names| {
            format!("Never checked against a recorded history: {names}.")
        }),
        about(&|it| words::doubtful_error(it).is_some(), &|names| {
            format!("Over 20% off the recorded replica count, and so not to be trusted yet: {names}.")
        }),
        about(&|it| it.review.standard.0.iter().any(|it| it.stated.is_empty()), &|names| {
            format!("Judged by an assumed SLO, for lack of `[slo]` or `--availability`: {names}.")
        }),
        about(&|it| it.keeps_own_slo, &|names| format!("Judged by their own `[slo]`, and not by the flags: {names}.")),
        about(&|it| it.review.scenario.timing.measured() < Span::of_seconds(86_400), &|names| {
            format!("Simulated for under a day, which the monthly figures repeat for a whole month: {names}.")
        }),
        fleet
            .services
            .first()
            .filter(|it| !it.overrides.is_empty())
            .map(|it| format!("All figures assume {}. The patches do not make that change.", listed(&it.overrides))),
        about(&|it| !it.review.is_priced, &|names| {
            format!("Counted in machine-hours, for lack of `[prices]` or `--price`: {names}.")
        }),
    ];
    caveats.into_iter().flatten().collect()
}

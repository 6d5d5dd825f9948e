//! The table of a review's services, and the section on each.

use super::fleet::{Fleet, Reviewed};
use super::words;
use crate::measure::{Measure, Unit};
use crate::report::chart::overview;
use crate::report::document::{Block, Grid};
use crate::report::stress::words as stress_words;
use crate::report::text::{amount, capitalised, moment, percent};
use crate::report::tune::Delivery;
use crate::report::{backtest, caveat, objective, verdict};
use crate::study::backtest::score::Score;
use crate::study::review::Review;
use crate::study::review::assessment::Assessment;
use crate::study::review::margins::Margins;
use crate::study::stress::axis::Axis;

fn at_maximum(assessment: &Assessment, margins: Margins) -> String {
    assessment.maximum.as_ref().map_or("-".into(), |maximum| words::when(margins, maximum.growth))
}

pub(super) fn table(fleet: &Fleet) -> Block {
    let units = fleet.totals(|review| review.today.monthly_cost);
    let shared_unit = if let [(unit, _)] = units[..] { Some(unit) } else { None };
    let row = |service: &Reviewed| {
        let today = &service.review.today;
        let cost = |cost: f64| if shared_unit.is_some() { amount(cost, Unit::Plain) } else { service.cost(cost) };
        let limit = |axis| today.limit(&axis).filter(|_| today.grade.is_met()).map_or("-".into(), stress_words::cell);
        vec![
            service.name.clone(),
            words::status(service).into(),
            cost(today.monthly_cost),
            Some(service.review.saving()).filter(|&saving| saving > 0.0).map_or("-".into(), cost),
            objective::cell(today.grade),
            limit(Axis::Growth),
            limit(Axis::Step),
            at_maximum(today, fleet.margins),
            service.score(Score::CountError).map_or("-".into(), |scored| percent(scored.error)),
        ]
    };
    let mut rows = Vec::from_iter(fleet.services.iter().map(row));
    if shared_unit.is_some() && rows.len() > 1 {
        let [cost, saving] = [units[0].1, fleet.totals(Review::saving)[0].1].map(|it| amount(it, Unit::Plain));
        rows.push(["total", "", &cost, &saving, "", "", "", "", ""].map(Into::into).into());
    }
    let cost = format!("{} a month", shared_unit.unwrap_or("cost"));
    let headings = ["service", "status", &cost, "saving", "SLO met", "growth", "surge", "at maximum", "model error"];
    let passes = fleet.services.iter().map(|service| service.review.today.risk.is_none()).chain([true]);
    Block::Grid(Grid { results: Some((1, passes.collect())), ..Grid::new(headings, rows) })
}

pub(super) fn legend(fleet: &Fleet) -> Block {
    Block::Text(format!(
        "Growth and surge are the most traffic and the largest sudden rise with which a service meets its SLO. The time \
         until its maximum is for growth of {}. The model error is how far the simulated replica count is from the \
         recorded one, on average.",
        words::growth_rate(fleet.margins)
    ))
}

/// Each service that could not be run, with the cause.
pub(super) fn not_run(fleet: &Fleet) -> Vec<Block> {
    let causes = fleet.not_run.iter().flat_map(|(name, error)| {
        [Block::Heading(format!("{name}: could not be run")), Block::Preformatted(error.to_string())]
    });
    causes.collect()
}

pub(super) fn section(fleet: &Fleet, service: &Reviewed) -> Vec<Block> {
    let (review, name) = (&service.review, &service.name);
    let answer = match words::action(service) {
        Some(action) => format!("{}. {}", capitalised(&action), words::evidence(fleet, service)),
        None => "It meets its SLO, and no cheaper minimum or target keeps the margins.".into(),
    };
    let mut timelines = vec![("today", &review.today.timeline)];
    timelines.extend(review.action.iter().map(|action| ("suggested", &action.after.timeline)));
    let subject = if review.scenario.names_services { &review.scenario.service } else { name };
    let title = format!("The replicas of {subject} (seed {})", review.assumptions.seeds.start);
    let mut blocks = vec![
        Block::Heading(format!("{name}: {}", words::status(service))),
        Block::Text(answer),
        Block::Grid(figures(service, fleet.margins)),
        Block::Chart(overview::replicas(name.clone(), title, &review.scenario, &timelines)),
        Block::List(findings(service, fleet.margins)),
    ];
    match &service.delivery {
        Delivery::Patch { diff, command } => {
            blocks.extend([Block::Diff(diff.clone()), Block::Command(command.clone())])
        }
        Delivery::ByHand { changes, .. } => blocks.extend([
            Block::Text("The policy's files have no single place for these values, so change them by hand:".into()),
            Block::List(changes.iter().map(|change| format!("`{change}`")).collect()),
        ]),
        _ => {}
    }
    let more = vec![
        Block::List(service.facts().collect()),
        Block::NextStep("To see every limit, and the bad days that break it:".into(), service.stress_command.clone()),
    ];
    blocks.push(Block::Details("How its files were read".into(), more));
    blocks
}

/// Today's setting and figures, beside the suggested ones.
fn figures(service: &Reviewed, margins: Margins) -> Grid {
    let review = &service.review;
    let columns = Vec::from_iter([&review.today].into_iter().chain(review.action.iter().map(|action| &action.after)));
    let row = |name: &str, cell: &dyn Fn(&Assessment) -> String| {
        Vec::from_iter([name.to_owned()].into_iter().chain(columns.iter().map(|column| cell(column))))
    };
    let measured = |name, measure: Measure| row(name, &|it| amount(it.runs.or_zero(measure), measure.unit()));
    let changes = review.action.iter().flat_map(|action| &action.changes);
    let mut rows = Vec::from_iter(changes.map(|change| words::change_cells(change).into()));
    rows.extend([
        row(&format!("{} a month", service.unit()), &|it| amount(it.monthly_cost, Unit::Plain)),
        row("SLO met", &|it| objective::cell(it.grade)),
        measured("requests not served", review.today.runs.loss_measure()),
        match review.scenario.keeps_backlog {
            true => measured("worst lag", Measure::MaxLag),
            false => measured("p99 latency", Measure::ClientLatencyP99),
        },
        measured("most replicas", Measure::PeakReplicas),
        row("at its maximum", &|it| at_maximum(it, margins)),
    ]);
    rows.extend(review.today.limits.iter().map(|limit| {
        let cell = |it: &Assessment| {
            it.limit(&limit.axis).filter(|_| it.grade.is_met()).map_or("-".into(), stress_words::cell)
        };
        row(&stress_words::limit_name(&limit.axis), &cell)
    }));
    Grid::new(["", "today", "suggested"].into_iter().take(1 + columns.len()), rows)
}

fn findings(service: &Reviewed, margins: Margins) -> Vec<String> {
    let (review, today) = (&service.review, &service.review.today);
    let mut findings = vec![objective::standard(&review.standard), words::growth(today, margins)];
    findings.push(match review.backtest[..] {
        [] => "The model was never checked against a recorded history. `scalesim backtest` does that.".into(),
        _ => backtest::lead(&review.backtest, "the history that its load comes from", 0.0),
    });
    let unsound = today.runs.verdict().map(|(verdict, _)| verdict).filter(|verdict| !verdict.is_sound());
    findings.extend(unsound.map(|it| format!("Today's policy {}.", verdict::behaviour(it))));
    findings.extend(today.failing_window.map(|at| {
        let at = moment(&review.scenario.timing, at);
        format!("The half hour from {at} misses the SLO, although the whole run meets it. The limits leave that out.")
    }));
    findings.extend(today.caveats.iter().map(|it| format!("{}.", capitalised(&caveat::sentence(it)))));
    findings.extend(service.warnings().map(|warning| capitalised(&warning)));
    findings.retain(|finding| !finding.is_empty());
    findings
}

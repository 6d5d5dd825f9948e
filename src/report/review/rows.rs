//! The rows of `review.csv`.

use super::fleet::{Fleet, Reviewed};
use super::words;
use crate::report::sheet::{Cell, RowSet};
use crate::study::backtest::score::Score;
use crate::study::stress::axis::Axis;

const COLUMNS: [&str; 18] = [
    "service",
    "monthly_cost",
    "monthly_saving",
    "slo_met",
    "growth_limit",
    "step_limit",
    "backtest_error",
    "verdict",
    "action",
    "status",
    "currency",
    "monthly_cost_of_fix",
    "monthly_machine_hours",
    "monthly_machine_hours_after",
    "months_to_maximum",
    "set",
    "patch",
    "error",
];

pub(super) fn of(fleet: &Fleet) -> RowSet {
    let not_run = fleet.not_run.iter().map(|(name, error)| {
        let cell = |column| match column {
            "service" => name.as_str().into(),
            "status" => "not run".into(),
            "error" => error.cause().into(),
            _ => Cell::Empty,
        };
        COLUMNS.map(cell).into()
    });
    let rows = fleet.services.iter().map(|service| row(fleet, service).into()).chain(not_run);
    RowSet::new(&COLUMNS, rows)
}

fn row(fleet: &Fleet, service: &Reviewed) -> [Cell; COLUMNS.len()] {
    let (review, today) = (&service.review, &service.review.today);
    let money = |amount: f64| review.is_priced.then_some(amount).into();
    let limit = |axis| today.limit(&axis).filter(|limit| limit.breaking.is_some()).map(|limit| limit.amount).into();
    let changes = review.action.iter().flat_map(|action| &action.changes);
    [
        service.name.as_str().into(),
        money(today.monthly_cost),
        money(review.saving()),
        (today.grade.seeds_met as f64 / today.grade.seeds as f64).into(),
        limit(Axis::Growth),
        limit(Axis::Step),
        service.score(Score::CountError).map(|scored| scored.error).into(),
        today.runs.verdict().map(|(verdict, _)| verdict.name()).into(),
        words::action(service).as_deref().into(),
        words::status(service).into(),
        service.currency().into(),
        money(review.cost_of_fix()),
        today.monthly_machine_hours.into(),
        review.action.as_ref().map(|action| action.after.monthly_machine_hours).into(),
        today.maximum.as_ref().and_then(|maximum| fleet.margins.months_until(maximum.growth)).into(),
        Vec::from_iter(changes.map(|change| change.setting.to_string())).join(" ").as_str().into(),
        words::patch_path(service).as_deref().into(),
        Cell::Empty,
    ]
}

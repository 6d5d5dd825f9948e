//! The sentences of a review: what to change, why, and what that does.

use super::fleet::{Fleet, Reviewed};
use crate::measure::Unit;
use crate::report::folder::file_name;
use crate::report::objective;
use crate::report::stress::words;
use crate::report::text::{amount, and_list, counted, percent};
use crate::report::tune::Delivery;
use crate::study::backtest::score::Score;
use crate::study::remedy::lever::{LeverRole, Notation};
use crate::study::review::assessment::{Assessment, Risk};
use crate::study::review::change::{Change, PolicyNumber};
use crate::study::review::margins::Margins;
use crate::study::stress::axis::Axis;
use crate::units::{Time, significant};

/// The furthest that growth is extrapolated.
const MAX_MONTHS: f64 = 36.0;

pub(super) fn status(service: &Reviewed) -> &'static str {
    match (service.review.today.risk, &service.review.action) {
        (Some(_), _) => "at risk",
        (None, Some(_)) => "can save",
        (None, None) => "fine",
    }
}

/// The name of a number, its present value and its new one.
pub(super) fn change_cells(Change { setting, number }: &Change) -> [String; 3] {
    let Some(PolicyNumber { role, value, notation, service, .. }) = number else {
        return [setting.key.clone(), "as it is".into(), setting.value.clone()];
    };
    let name = match role {
        LeverRole::Minimum => "minimum",
        LeverRole::Maximum => "maximum",
        LeverRole::FixedCount => "fixed count",
        _ => "target",
    };
    let sign = if matches!(notation, Notation::Percent) { "%" } else { "" };
    let before = if matches!(notation, Notation::Quantity) { notation.write(*value) } else { value.to_string() };
    let name = service.as_ref().map_or(name.into(), |service| format!("{name} of {service}"));
    [name, before + sign, setting.value.clone() + sign]
}

/// What to do, as an imperative with no full stop. `None` if there is nothing to do.
pub(super) fn action(service: &Reviewed) -> Option<String> {
    let clause = |change: &Change| {
        let [name, before, after] = change_cells(change);
        match (&change.number, change.setting.value.parse::<f64>()) {
            (None, _) => format!("set `{}`", change.setting),
            (Some(number), Ok(new)) if new > number.value => format!("raise the {name} from {before} to {after}"),
            (Some(_), Ok(_)) => format!("lower the {name} from {before} to {after}"),
            (Some(_), Err(_)) => format!("change the {name} from {before} to {after}"),
        }
    };
    match &service.review.action {
        Some(action) => Some(and_list(&Vec::from_iter(action.changes.iter().map(clause)))),
        None => service.review.today.risk.map(|_| {
            "investigate with `scalesim run` and `scalesim stress`, since no change that was tried ends the risk".into()
        }),
    }
}

/// When traffic will have grown by a factor, as in `in 4 months`.
pub(super) fn when(margins: Margins, growth: f64) -> String {
    match margins.months_until(growth) {
        _ if growth <= 1.0 => "now".into(),
        None => format!("at {growth}x today's traffic"),
        Some(..1.0) => "within a month".into(),
        Some(MAX_MONTHS..) => "in over 3 years".into(),
        Some(months) => format!("in {}", counted(months.floor(), "month")),
    }
}

pub(super) fn growth_rate(margins: Margins) -> String {
    format!("{}% a month", significant(100.0 * margins.monthly_growth, 6))
}

/// When growth brings the count to its maximum, as a clause.
fn maximum(assessment: &Assessment, margins: Margins) -> Option<String> {
    let maximum = assessment.maximum.as_ref()?;
    let (subject, max) = (maximum.service.as_deref().unwrap_or("it"), maximum.max);
    Some(match maximum.growth {
        ..=1.0 => format!("{subject} already reaches its maximum of {max}"),
        growth => format!("{subject} reaches its maximum of {max} {}", when(margins, growth)),
    })
}

/// What growth does, as a sentence.
pub(super) fn growth(assessment: &Assessment, margins: Margins) -> String {
    let limit = assessment.limit(&Axis::Growth).filter(|limit| limit.breaking.is_some() && assessment.grade.is_met());
    let miss = limit.map(|limit| format!("the SLO is missed {}", when(margins, limit.amount.max(1.001))));
    match Vec::from_iter(maximum(assessment, margins).into_iter().chain(miss)).join(", and ") {
        clauses if clauses.is_empty() => String::new(),
        clauses => format!("With growth of {}, {clauses}.", growth_rate(margins)),
    }
}

/// An amount of stress along an axis, as a noun.
fn stress((axis, amount): (Axis, f64)) -> String {
    words::stressor(&axis.stressor(significant(amount, 3), Time::ZERO))
}

/// Why a service is at risk, as a sentence or two.
pub(super) fn risk(service: &Reviewed, assessment: &Assessment, margins: Margins) -> Option<String> {
    let (step, timing) = (assessment.limit(&Axis::Step)?, &service.review.scenario.timing);
    let cause = |axis: &Axis| Some(words::cause(&assessment.limit(axis)?.breaking.as_ref()?.found.failure));
    let because = |axis: &Axis| cause(axis).map_or(String::new(), |cause| format!(" The cause is that {cause}."));
    Some(match assessment.risk? {
        Risk::MissesSlo => {
            format!(
                "It misses its SLO: {}.{}",
                objective::miss(assessment.grade, &assessment.runs),
                because(&Axis::Step)
            )
        }
        Risk::Growth => growth(assessment, margins) + &because(&Axis::Growth),
        Risk::Maximum => growth(assessment, margins),
        Risk::Surge => {
            let [_, least_step] = margins.least();
            format!("It does not survive {}. {}", stress(least_step), words::limit(step, timing))
        }
    })
}

/// Why a service can do with less.
fn waste(service: &Reviewed) -> String {
    let rows = service.review.today.timeline.rows();
    let busy = rows.iter().map(|row| row.demand).sum::<f64>()
        / rows.iter().map(|row| f64::from(row.status.ready)).sum::<f64>().max(1.0);
    let subject = if service.review.scenario.names_services { &service.review.scenario.service } else { "it" };
    let changes = service.review.action.iter().flat_map(|action| &action.changes);
    let is_charted = |number: &&PolicyNumber| number.service.as_deref().is_none_or(|name| name == subject);
    let minimum =
        changes.filter_map(|it| it.number.as_ref()).filter(is_charted).find(|it| it.role == LeverRole::Minimum);
    let time_at = |count: f64| {
        rows.iter().filter(|row| f64::from(row.status.desired) <= count).count() as f64 / rows.len() as f64
    };
    let at_minimum =
        minimum.map(|it| format!("is at its minimum for {} of the time, and ", percent(time_at(it.value))));
    let subject = if service.review.scenario.names_services { subject } else { "It" };
    format!("{subject} {}uses {} of its capacity on average.", at_minimum.unwrap_or_default(), percent(busy))
}

/// What an action costs or saves, and what the service then survives.
fn effect(service: &Reviewed, after: &Assessment, margins: Margins) -> String {
    let (change, today) = (service.review.cost_change(), &service.review.today);
    let size =
        format!("{} a month ({})", service.cost(change.abs()), percent(change.abs() / today.monthly_cost.max(1e-9)));
    let cost = match change / today.monthly_cost.max(1e-9) {
        0.0005.. => format!("costs a further {size}"),
        ..-0.0005 => format!("saves {size}"),
        _ => "costs the same at today's traffic".into(),
    };
    let survived = [Axis::Growth, Axis::Step].map(|axis| after.limit(&axis).map(words::survived).unwrap_or_default());
    let maximum = maximum(after, margins).filter(|_| today.risk == Some(Risk::Maximum));
    match (risk(service, after, margins), maximum) {
        (Some(risk), _) => format!("The change {cost}, and leaves a smaller risk. {risk}"),
        (None, Some(maximum)) => format!("The change {cost}. After that, {maximum}."),
        (None, None) => format!("The change {cost}. It then meets its SLO, and survives {}.", and_list(&survived)),
    }
}

pub(super) fn patch_path(service: &Reviewed) -> Option<String> {
    matches!(service.delivery, Delivery::Patch { .. }).then(|| format!("patches/{}.patch", file_name(&service.name)))
}

/// The reason for an action, its effect, and what to know before taking it.
pub(super) fn evidence(fleet: &Fleet, service: &Reviewed) -> String {
    let review = &service.review;
    let mut sentences = vec![risk(service, &review.today, fleet.margins).unwrap_or_else(|| waste(service))];
    if let Some(action) = &review.action {
        sentences.push(effect(service, &action.after, fleet.margins));
        sentences.extend(doubtful_error(service).map(|error| {
            format!("Check the model first: its replica count is {} off the recorded one.", percent(error))
        }));
        sentences.extend(match &fleet.sharing_a_policy_with(service)[..] {
            [] => None,
            [other] => Some(format!("{other} has the same policy file, so give this service a file of its own first.")),
            others => Some(format!(
                "{} have the same policy file, so give this service a file of its own first.",
                counted(others.len() as f64, "other service")
            )),
        });
    }
    sentences.join(" ")
}

/// The error of a model whose count is too far from the recorded one to trust.
pub(super) fn doubtful_error(service: &Reviewed) -> Option<f64> {
    let scored = service.score(Score::CountError)?;
    (scored.error > 0.2 && scored.simulated > 0.5).then_some(scored.error)
}

/// What a saving keeps, and when a service is at risk.
pub(super) fn rules(margins: Margins) -> [String; 2] {
    let ([_, least_step], [_, step, (_, outage), replicas, _]) = (margins.least(), margins.kept_by_a_saving());
    [
        format!(
            "A service is at risk if it misses its SLO, if it does not survive {}, or if growth of {} takes it to its \
             maximum or past its SLO within {}.",
            stress(least_step),
            growth_rate(margins),
            counted(margins.months.into(), "month")
        ),
        format!(
            "A saving keeps the SLO, and leaves room for {} months of that growth, {}, a create outage of {} minutes, {} and the loss of a zone, \
             each by itself. Where a service survives less than that today, it keeps what it has.",
            amount((2 * margins.months).into(), Unit::Count),
            stress(step),
            outage / 60.0,
            stress(replicas)
        ),
    ]
}

//! The words for an SLO, and for how a policy misses one.

use super::text::{amount, and_list, grouped_by_sentence, supported};
use crate::measure::{Measure, Unit};
use crate::study::estimate::Estimate;
use crate::study::objective::{Grade, Objective, ServiceStandard, Standard};
use crate::study::runs::Runs;
use crate::units::significant;

/// A share exactly as an SLO states it.
fn stated(share: f64) -> String {
    format!("{}%", significant(100.0 * share, 9))
}

fn objective(objective: Objective) -> String {
    match objective {
        Objective::Availability(share) => format!("{} of requests served", stated(share)),
        Objective::Latency(latency) => {
            format!("{} answered within {}", stated(latency.share), amount(latency.limit.seconds(), Unit::Seconds))
        }
        Objective::LatencyP99(seconds) => format!("p99 latency under {}", amount(seconds, Unit::Seconds)),
        Objective::Lag(lag) => format!("lag under {}", amount(lag.seconds(), Unit::Seconds)),
    }
}

/// Sentences that state the objectives, and which of them are assumed. Services are named if their objectives differ.
pub(super) fn standard(Standard(services): &Standard) -> String {
    let groups = grouped_by_sentence(services.iter().map(|service| (of_service(service), service.name.clone())));
    let is_shared = groups.len() == 1;
    let sentences = groups.into_iter().map(|(sentence, names)| match is_shared {
        true => sentence,
        false => sentence.replacen("SLO:", &format!("SLO of {}:", and_list(&names)), 1),
    });
    let mut text = Vec::from_iter(sentences).join(" ");
    if services.iter().any(|service| service.stated.is_empty()) {
        text += " To set yours, add `[slo]`.";
    }
    text
}

fn of_service(ServiceStandard { stated, assumed, .. }: &ServiceStandard) -> String {
    let [stated_text, assumed_text] =
        [stated, assumed].map(|it| and_list(&Vec::from_iter(it.iter().copied().map(objective))));
    match (stated.is_empty(), assumed.is_empty()) {
        (true, _) => format!("Assumed SLO: {assumed_text}."),
        (false, true) => format!("SLO: {stated_text}."),
        (false, false) => format!("SLO: {stated_text}. Also assumed: {assumed_text}."),
    }
}

/// One minus a share of good requests, such as the availability.
pub(super) fn bad_share(runs: &Runs, good: Measure) -> Option<Estimate> {
    runs.estimate(good).map(|estimate| Estimate { mean: 1.0 - estimate.mean, ..estimate })
}

/// How a policy misses its SLO, as a clause.
pub(super) fn miss(grade: Grade, runs: &Runs) -> String {
    let place = runs.0[0].services.get(grade.service.0).map_or(String::new(), |(name, _)| format!("at {name}, "));
    let runs = &runs.of_service(grade.service);
    let share = |good| bad_share(runs, good).map_or(String::new(), |it| supported(it, Unit::Share));
    let time = |measure| runs.estimate(measure).map_or(String::new(), |it| supported(it, Unit::Seconds));
    let (what, allowed) = match grade.hardest {
        _ if grade.is_met_on_average() => {
            return format!("it meets the SLO on average, but in only {} of {} runs", grade.seeds_met, grade.seeds);
        }
        Objective::Availability(objective) => {
            (format!("{} of requests are not served", share(Measure::Availability)), stated(1.0 - objective))
        }
        Objective::Latency(latency) => {
            let limit = amount(latency.limit.seconds(), Unit::Seconds);
            (
                format!("{} of requests take over {limit} or fail", share(Measure::WithinLatency)),
                stated(1.0 - latency.share),
            )
        }
        Objective::LatencyP99(seconds) => {
            (format!("its p99 latency is {}", time(Measure::ClientLatencyP99)), amount(seconds, Unit::Seconds))
        }
        Objective::Lag(lag) => {
            (format!("its lag reaches {}", time(Measure::MaxLag)), amount(lag.seconds(), Unit::Seconds))
        }
    };
    format!("{place}{what}, and the SLO allows {allowed}")
}

/// The cell of the column `SLO met`.
pub(super) fn cell(grade: Grade) -> String {
    let word = if grade.is_met() { "yes" } else { "no" };
    match grade.seeds_met {
        met if met == 0 || met == grade.seeds => word.into(),
        met => format!("{word} ({met}/{})", grade.seeds),
    }
}

//! The drawing of who calls whom, from the top down, with the bottlenecks marked.

use super::axis::Axis;
use super::figure::{Figure, GREY, Mark, Panel, Series, colour};
use crate::scenario::call::Call;
use crate::study::comparison::Comparison;
use crate::units::grouped;

/// A larger graph would be unreadable.
const MAX_SERVICES: usize = 40;
const ROW_HEIGHT: u32 = 76;

/// The calls to draw. `None` if there are none, or if there are too many services.
pub(in crate::report) fn calls(Comparison { services, .. }: &Comparison) -> Option<Vec<&Call>> {
    let calls = Vec::from_iter(services.iter().flat_map(|service| &service.scenario.calls));
    (!calls.is_empty() && services.len() <= MAX_SERVICES).then_some(calls)
}

pub(in crate::report) fn figure(comparison: &Comparison) -> Option<Figure> {
    let (services, calls) = (&comparison.services, calls(comparison)?);
    let places = places(services.len(), &calls);
    let rows = places.iter().map(|&(_, y)| 1 + -y as u32).max()?;
    let arrow = |call: &&Call| {
        let count = if call.per_request == 1.0 { String::new() } else { format!("x{}", grouped(call.per_request)) };
        let (label, colour) = if call.waits() { ("waits for", GREY) } else { ("queues work for", colour(0)) };
        Series {
            label: label.into(),
            colour,
            mark: Mark::Arrow(count),
            points: vec![places[call.from.0], places[call.to.0]],
        }
    };
    let node = |(index, service): (usize, &Comparison)| {
        let mut bottlenecks = comparison.policies.iter().filter_map(|policy| policy.bottleneck.as_ref());
        let (label, colour) =
            if bottlenecks.any(|it| it.id.0 == index) { ("bottleneck", colour(1)) } else { ("", GREY) };
        Series {
            label: label.into(),
            colour,
            mark: Mark::Box(service.scenario.service.clone()),
            points: vec![places[index]],
        }
    };
    let mut series = Vec::from_iter(calls.iter().map(arrow).chain(services.iter().enumerate().map(node)));
    // The legend has each label once.
    for index in (0..series.len()).rev() {
        if series[..index].iter().any(|earlier| earlier.label == series[index].label) {
            series[index].label.clear();
        }
    }
    let y = Axis::hidden(0.7 - f64::from(rows)..0.3);
    let panels = vec![Panel { title: "Calls".into(), y, height: ROW_HEIGHT * rows, series }];
    let name = &comparison.scenario.name;
    Some(Figure {
        name: format!("{name}-calls"),
        title: format!("{name}: who calls whom"),
        x: Axis::hidden(0.0..1.0),
        panels,
    })
}

/// The position of each service: a row below its lowest caller, and in that row as near as possible to its callers.
pub(in crate::report) fn places(services: usize, calls: &[&Call]) -> Vec<(f64, f64)> {
    let mut rows = vec![0_u32; services];
    for _ in 0..services {
        calls.iter().for_each(|call| rows[call.to.0] = rows[call.to.0].max(rows[call.from.0] + 1));
    }
    let mut places = vec![(0.0, 0.0); services];
    for row in 0..services as u32 {
        let callers_at = |service: usize| {
            let callers =
                Vec::from_iter(calls.iter().filter(|call| call.to.0 == service).map(|call| places[call.from.0].0));
            callers.iter().sum::<f64>() / callers.len().max(1) as f64
        };
        let mut members = Vec::from_iter((0..services).filter(|&it| rows[it] == row).map(|it| (it, callers_at(it))));
        members.sort_by(|a, b| a.1.total_cmp(&b.1));
        // A call that passes this row keeps the left of it free, so that its arrow is not hidden behind a box.
        let lanes = f64::from(calls.iter().any(|call| rows[call.from.0] < row && row < rows[call.to.0]));
        for (column, &(service, _)) in members.iter().enumerate() {
            places[service] = ((column as f64 + 0.5 + lanes) / (members.len() as f64 + lanes), -f64::from(row));
        }
    }
    places
}

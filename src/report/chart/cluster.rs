//! The chart of a cluster under one policy: its ready nodes by type and by zone, and its pending pods.

use super::axis::Axis;
use super::figure::{Figure, Mark, Panel, Series, TEXT_COLOUR, colour};
use super::overview::shade_faults;
use crate::measure::cluster_log::{ClusterLog, ClusterRow, OfferingName};
use crate::study::comparison::ScenarioSummary;
use crate::units::Time;

pub(in crate::report) fn figure(name: String, title: String, scenario: &ScenarioSummary, log: &ClusterLog) -> Figure {
    let type_name = |OfferingName { pool, node_type, is_spot, .. }: &OfferingName| {
        let is_ambiguous = log.offerings.iter().any(|other| other.node_type == *node_type && other.pool != *pool);
        let name = if is_ambiguous { format!("{pool} {node_type}") } else { node_type.clone() };
        if *is_spot && !name.contains("spot") { format!("{name} (spot)") } else { name }
    };
    let mut panels = vec![stacked("Ready nodes by type", log, &type_name)];
    if log.offerings.iter().any(|offering| offering.zone != log.offerings[0].zone) {
        panels.push(stacked("Ready nodes by zone", log, &|offering| offering.zone.clone()));
    }
    let points = steps(log, &|row| row.pending);
    let series = vec![Series { label: String::new(), colour: TEXT_COLOUR, mark: Mark::Line, points }];
    panels.push(Panel::from_zero("Pending pods", "pods", 1.0, 110, series));
    let x = Axis::time(&scenario.timing, Time::ZERO..scenario.timing.end);
    shade_faults(&mut panels, scenario, &x);
    Figure { name, title, x, panels }
}

/// A panel with a layer for each group of offerings that ever has a ready node.
fn stacked(title: &str, log: &ClusterLog, group_of: &dyn Fn(&OfferingName) -> String) -> Panel {
    let groups = Vec::from_iter(log.offerings.iter().map(group_of));
    let (mut series, mut below) = (Vec::<Series>::new(), Vec::new());
    for (first, group) in groups.iter().enumerate().filter(|&(index, group)| !groups[..index].contains(group)) {
        let members = Vec::from_iter((first..groups.len()).filter(|&index| groups[index] == *group));
        let ready =
            |row: &ClusterRow, offerings: &[usize]| offerings.iter().map(|&index| row.nodes[index][1]).sum::<u32>();
        if log.rows.iter().any(|row| ready(row, &members) > 0) {
            let mut points = steps(log, &|row| ready(row, &below));
            below.extend(members);
            points.extend(steps(log, &|row| ready(row, &below)));
            series.push(Series { label: group.clone(), colour: colour(series.len()), mark: Mark::Layer, points });
        }
    }
    Panel::from_zero(title, "nodes", 1.0, 130, series)
}

/// The corners of a line that keeps each row's value until the next row.
fn steps(log: &ClusterLog, value: &dyn Fn(&ClusterRow) -> u32) -> Vec<(f64, f64)> {
    log.rows.windows(2).flat_map(|pair| pair.iter().map(|end| (end.at.seconds(), value(&pair[0]).into()))).collect()
}
